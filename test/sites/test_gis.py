"""GeoPackages and zipped shapefiles, as GDAL writes them."""

import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import numpy as np
import pytest
from pyogrio import raw
from shapely.geometry import shape

import site_drawings as draw
from hexpatrol.errors import UserError
from site_drawings import box, feature, read

FIELD = feature(box(-100, -50, 100, 50))
SHED = feature(box(0, 0, 20, 30))
LOCAL = "+proj=tmerc +lat_0=52.41 +lon_0=-3.62 +datum=WGS84 +units=ft"


def write(path, features, crs="EPSG:4326", layer=None, **columns):
    shapes = [shape(entry["geometry"]) for entry in features]
    raw.write(
        str(path),
        np.array([geometry.wkb for geometry in shapes], object),
        [
            np.array(column, object if isinstance(column[0], str) else None)
            for column in columns.values()
        ],
        list(columns),
        layer=layer,
        geometry_type=shapes[0].geom_type,
        crs=crs,
    )
    return path


def zipped(folder):
    with zipfile.ZipFile(folder / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.glob("layer.*"):
            archive.write(path, f"../Export/{path.name.upper()}")
    return folder / "all.zip"


def edited(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


@pytest.mark.parametrize("suffix", ["gpkg", "shp"])
@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:4258", "EPSG:27700", "EPSG:3857", LOCAL])
def test_the_same_field_in_any_system(tmp_path, suffix, crs):
    features = [draw.projected(polygon, crs) for polygon in (FIELD, SHED)]
    columns = {"NAME": ["Cae", "Tŷ"], "Role": ["area", "no_fly"]}
    path = write(tmp_path / f"layer.{suffix}", features, crs, **columns)
    site = read(zipped(tmp_path) if suffix == "shp" else path)
    assert site.area.area == pytest.approx(19_400, rel=1e-4)
    assert (site.frame.latitude_deg, site.frame.longitude_deg) == draw.WALES
    assert [zone.name for zone in site.no_fly] == ["Tŷ"]


def test_every_layer_is_read_and_may_be_chosen(tmp_path):
    path = write(tmp_path / "a.gpkg", [FIELD], layer="Field")
    masts = [draw.circle((0, 0)), draw.circle((50, 0))]
    write(path, masts, layer="Masts", radius=[10.0, np.nan])
    before = path.read_bytes()
    with pytest.raises(UserError, match="'point 1' in 'Masts'"):
        read(path)
    site = read(path, avoid="Masts", clearance_m=20)
    assert site.area.area == pytest.approx(20_000 - np.pi * 500, rel=1e-3)
    assert path.read_bytes() == before


ADD_LAYER = """
    INSERT INTO gpkg_contents (table_name, data_type, srs_id) VALUES ('more', 'features', 4326);
    INSERT INTO gpkg_geometry_columns VALUES ('more', 'geom', 'POLYGON', 4326, 0, 0);
"""
LINKED_TABLE = """
    PRAGMA writable_schema = ON;
    INSERT INTO sqlite_master VALUES
    ('table', 'more', 'more', 0, 'CREATE VIRTUAL TABLE more USING VirtualOGR(''b.geojson'')');
"""
GRID = """
    UPDATE gpkg_spatial_ref_sys SET organization = 'NONE', definition = 'GEOGCS["a",DATUM["b",
    SPHEROID["c",6378137,298],EXTENSION["PROJ4_GRIDS","shift.gsb"]],PRIMEM["d",0],UNIT["e",1]]'
"""


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (ADD_LAYER + "CREATE VIEW more AS SELECT * FROM a", "'more' is an SQL view or a link"),
        (ADD_LAYER + LINKED_TABLE, "'more' is an SQL view or a link"),
        ("ALTER TABLE a ADD COLUMN big AS (zeroblob(9))", "computed"),
        (GRID, "may refer to other files"),
        ("UPDATE gpkg_geometry_columns SET srs_id = 0", "states no coordinate system"),
        ("DROP TABLE gpkg_geometry_columns", "not a GeoPackage"),
    ],
    ids=["view", "link", "computed", "grid", "no system", "database"],
)
def test_a_geopackage_runs_and_opens_nothing(tmp_path, script, cause):
    with pytest.raises(UserError, match=cause):
        read(edited(write(tmp_path / "a.gpkg", [FIELD]), script))


@pytest.mark.parametrize("suffix", ["shp", "shx", "dbf", "prj"])
def test_a_shapefile_with_a_part_cut_short_or_missing(tmp_path, suffix):
    write(tmp_path / "layer.shp", [FIELD, SHED], role=["area", "no_fly"])
    part = tmp_path / f"layer.{suffix}"
    part.write_bytes(part.read_bytes()[:-8])
    with pytest.raises(UserError, match="is unknown" if suffix == "prj" else "damaged"):
        read(zipped(tmp_path))
    part.unlink()
    with pytest.raises(UserError, match=rf"(lacks its|no \.kml or) \.{suffix}"):
        read(zipped(tmp_path))


def test_nothing_in_an_archive_is_passed_over(tmp_path):
    write(tmp_path / "layer.shp", [FIELD])
    draw.save(tmp_path / "layer.geojson", draw.geojson(SHED))
    with pytest.raises(UserError, match=r"LAYER\.GEOJSON"):
        read(zipped(tmp_path))


def test_a_geopackage_with_edits_still_in_its_log(tmp_path):
    path = write(tmp_path / "a.gpkg", [FIELD])
    with closing(sqlite3.connect(path)) as editor:
        editor.executescript("PRAGMA journal_mode = WAL; CREATE TABLE zones (name)")
        with pytest.raises(UserError, match="another program is editing"):
            read(path)
    assert read(path).area.area == pytest.approx(20_000, rel=1e-4)


def test_the_limit_of_shapes_holds(tmp_path):
    with pytest.raises(UserError, match="limit of 5,000"):
        read(write(tmp_path / "a.gpkg", [draw.circle((0, 0))] * 5_001))


def test_other_formats_do_not_load_gdal(tmp_path):
    path = draw.save(tmp_path / "a.geojson", draw.geojson(FIELD))
    script = (
        "import sys; from hexpatrol.world import arena, scenario;"
        "arena.load_arena(scenario.load_scenario(site=sys.argv[1]));"
        "print('pyogrio' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "False\n"
