"""GeoPackages and shapefiles, through pyogrio.

GDAL follows what a file says, to other files and to addresses. So it gets only scratch copies,
which no other driver can claim, without their coordinate systems and without anything that runs.
"""

import json
import sqlite3
import struct
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path, PurePosixPath

import numpy as np
import shapely

from hexpatrol.errors import UserError
from hexpatrol.sites.formats.geojson import add_feature
from hexpatrol.sites.geometry.drawing import Drawing
from hexpatrol.sites.geometry.shapes import MAX_FILE_POLYGONS, clean_name
from hexpatrol.sites.geometry.systems import EXPORT, System, defined_system, named_system

SQLITE_MAGIC = b"SQLite format 3\0"
SHAPEFILE_MAGIC = b"\0\0\x27\x0a"
MAX_LAYERS = 100
_SHAPEFILE_HEADER_BYTES = 100
_LAYERS = """
    SELECT table_name, upper(organization), organization_coordsys_id, definition
    FROM gpkg_geometry_columns LEFT JOIN gpkg_spatial_ref_sys USING (srs_id) LIMIT ?
"""
_COMPUTED = """
    SELECT 1 FROM sqlite_master AS tables, pragma_table_xinfo(tables.name)
    WHERE tables.type = 'table' AND hidden
"""


def read_geopackage(content: bytes, source: Path, drawing: Drawing) -> None:
    # While a GIS has it open, its latest edits lie in a log beside it.
    if (log := Path(f"{source.resolve()}-wal")).is_file() and log.stat().st_size:
        raise UserError("another program is editing it, so zones may be missing. Close it there.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "copy.gpkg")
        path.write_bytes(content)
        try:
            systems = _make_inert(path)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise UserError(f"not a GeoPackage, or a damaged one: {clean_name(error)}") from None
        for layer, system in systems.items():
            _read_layer(f'GPKG:"{path}"', layer, clean_name(layer), system, drawing)


def _make_inert(path: Path) -> dict[str, System]:
    """Leave only plain tables in a GeoPackage, and give the coordinate system of each layer."""
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("SELECT count(*) FROM sqlite_master")  # checks the schema while it is shut
        database.execute("PRAGMA writable_schema = ON")
        database.execute("DELETE FROM sqlite_master WHERE sql NOT LIKE 'CREATE TABLE %'")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        if database.execute(_COMPUTED).fetchone():
            raise UserError(f"it has a column that is computed, which is not run. {EXPORT}")
        tables = {
            str(name).lower() for (name,) in database.execute("SELECT name FROM sqlite_master")
        }
        layers = database.execute(_LAYERS, [MAX_LAYERS + 1]).fetchall()
        database.execute("DELETE FROM gpkg_spatial_ref_sys")
    _check_layers(len(layers))
    systems = {}
    for layer, authority, code, definition in layers:
        if str(layer).lower() not in tables:
            raise UserError(
                f"the layer '{clean_name(layer)}' is an SQL view or a link, which is not run. "
                "Save it as a plain layer."
            )
        if authority in ("EPSG", "ESRI"):
            systems[str(layer)] = named_system(f"{authority}:{code}")
        elif definition in (None, "undefined"):
            raise UserError(f"the layer '{clean_name(layer)}' states no coordinate system")
        else:
            systems[str(layer)] = defined_system(str(definition))
    return systems


def read_shapefiles(members: Mapping[str, bytes], drawing: Drawing) -> None:
    parts = {name.lower(): content for name, content in members.items()}
    if len(parts) < len(members):
        raise UserError("it holds files whose names differ only in case")
    names = [name[:-4] for name in members if name.lower().endswith(".shp")]
    _check_layers(len(names))
    for name in names:
        files = {end: parts.get(f"{name.lower()}.{end}") for end in ("shp", "shx", "dbf", "prj")}
        if missing := [f".{end}" for end, content in files.items() if not content]:
            raise UserError(f"'{clean_name(name)}.shp' lacks its {' and '.join(missing)} file")
        shp, shx, dbf, prj = (content or b"" for content in files.values())
        if not _is_whole(shp, shx, dbf):
            raise UserError(f"'{clean_name(name)}.shp' is damaged, or its parts do not match")
        system = defined_system(prj.decode("utf-8-sig", "replace"))
        copies = {"shp": shp, "shx": shx, "dbf": dbf, "cpg": parts.get(f"{name.lower()}.cpg")}
        with tempfile.TemporaryDirectory() as folder:
            for end, content in copies.items():
                if content:
                    Path(folder, f"copy.{end}").write_bytes(content)
            layer = clean_name(PurePosixPath(name).name)
            _read_layer(str(Path(folder, "copy.shp")), "copy", layer, system, drawing)


def _is_whole(shp: bytes, shx: bytes, dbf: bytes) -> bool:
    """GDAL reads as far as the shortest part goes, and a record as often as the index lists it."""
    records, rest = divmod(len(shx) - _SHAPEFILE_HEADER_BYTES, 8)
    if not shp.startswith(SHAPEFILE_MAGIC) or records < 0 or rest or len(dbf) < 32:
        return False
    words = np.frombuffer(shx[_SHAPEFILE_HEADER_BYTES:], ">u4")[1::2]
    rows, header_bytes, row_bytes = struct.unpack_from("<IHH", dbf, 4)
    return (
        rows == records
        and header_bytes + rows * row_bytes <= len(dbf)
        and _SHAPEFILE_HEADER_BYTES + 2 * int(words.sum(dtype=np.int64)) + 8 * records <= len(shp)
    )


def _check_layers(count: int) -> None:
    if count > MAX_LAYERS:
        raise UserError(f"more than the limit of {MAX_LAYERS} layers in a file")


def _read_layer(source: str, layer: str, name: str, system: System, drawing: Drawing) -> None:
    from pyogrio import errors, raw  # slow to import, and few sites need it

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of the coordinate system that the copy lacks
            about, _, blobs, columns = raw.read(
                source,
                layer=layer,
                force_2d=True,
                max_features=MAX_FILE_POLYGONS + 1,
                datetime_as_string=True,
            )
        geometries = shapely.from_wkb(blobs, on_invalid="fix")
    except (errors.DataSourceError, errors.DataLayerError, ValueError, shapely.GEOSException) as e:
        raise UserError(f"the layer '{name}' cannot be read: {clean_name(e)}") from None
    if blobs is None:
        raise UserError(f"the layer '{name}' has no geometry")
    drawing.check_room(shapely.get_num_coordinates(geometries).sum(), len(geometries))
    values = [column.tolist() for column in columns]
    for index, geometry in enumerate(geometries):
        if geometry is None:
            raise UserError(
                f"feature {index + 1} of the layer '{name}' has no geometry, or a damaged one"
            )
        properties = {key: v[index] for key, v in zip(about["fields"], values, strict=True)}
        feature = {"properties": properties, "geometry": json.loads(shapely.to_geojson(geometry))}
        add_feature(feature, system, drawing, (name,))
