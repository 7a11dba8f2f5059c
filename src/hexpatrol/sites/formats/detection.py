"""Tells the formats apart by their content, since fences are often saved as `.txt` or `.json`."""

import codecs
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from hexpatrol.errors import UserError
from hexpatrol.files import read_bytes
from hexpatrol.sites.formats import gis, kml, table
from hexpatrol.sites.formats.geojson import read_ed_269, read_geojson
from hexpatrol.sites.formats.geozones import ed_269_zones
from hexpatrol.sites.formats.gpx import read_gpx
from hexpatrol.sites.formats.mission_planner import read_text_file
from hexpatrol.sites.formats.qgroundcontrol import read_plan
from hexpatrol.sites.geometry.drawing import Drawing
from hexpatrol.sites.geometry.shapes import MAX_FILE_BYTES, clean_name
from hexpatrol.sites.parsing.archive import unpack
from hexpatrol.sites.parsing.json_text import parse_json
from hexpatrol.sites.parsing.xml_text import parse_xml

KNOWN = (
    "GeoJSON, KML, KMZ, GeoPackage, zipped shapefiles, GPX, CSV corners, ED-269 and ED-318 "
    "geozones, DJI flight areas, QGroundControl .plan, and Mission Planner .poly, .fen and "
    ".waypoints"
)
_JSON_SUFFIXES = (".geojson", ".json", ".plan")
_TABLE_SUFFIXES = (".csv", ".tsv")
_PLANNER_SUFFIXES = (".poly", ".fen", ".waypoints")
_FIRST_LINE = re.compile(r"^[^\S\n]*([^#\s][^#\r\n]{0,200})", re.MULTILINE)


def read_drawing(path: Path) -> Drawing:
    """The shapes of a file, at least one, each under a name of its own."""
    content, drawing = read_bytes(path, MAX_FILE_BYTES), Drawing()
    try:
        _parse(content, path, drawing)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if not drawing.shapes:
        raise UserError(f"{path}: it holds no area or zone")
    shapes = drawing.shapes
    totals, seen = Counter(shape.name for shape in shapes), Counter[str]()
    # Polygons are numbered first, so that adding a pin renames none of them.
    for index, shape in sorted(enumerate(shapes), key=lambda entry: not entry[1].polygons):
        if totals[shape.name] > 1:
            seen[shape.name] += 1
            # The shared name still chooses them all, as a folder's does.
            name, folders = f"{shape.name} #{seen[shape.name]}", (shape.name, *shape.folders)
            shapes[index] = replace(shape, name=name, folders=folders)
    return drawing


def _unknown(what: str = "") -> UserError:
    return UserError(f"unknown format{what and f' ({what})'}. hexpatrol reads {KNOWN}.")


def _parse(content: bytes, path: Path, drawing: Drawing) -> None:
    suffix = path.suffix.lower()
    if not content.strip():
        raise UserError("the file is empty")
    if content.startswith((b"PK\3\4", b"PK\5\6")):
        _read_archive(unpack(content), drawing)
    elif content.startswith(gis.SQLITE_MAGIC):
        gis.read_geopackage(content, path, drawing)
    elif content.startswith(gis.SHAPEFILE_MAGIC):
        raise UserError("a shapefile is several files. Zip the .shp with its .shx, .dbf and .prj.")
    elif content.removeprefix(codecs.BOM_UTF8).lstrip()[:1] == b"<" or suffix in (".kml", ".gpx"):
        _read_xml(content, drawing)  # XML states its own encoding
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            if suffix in (*_JSON_SUFFIXES, *_TABLE_SUFFIXES, *_PLANNER_SUFFIXES, ".txt"):
                raise UserError("not UTF-8 text. Save it again as UTF-8.") from None
            raise _unknown() from None
        if text.lstrip().startswith(("{", "[")) or suffix in _JSON_SUFFIXES:
            _read_json(text, drawing)
        else:
            _read_lines(text, suffix, drawing)


def _read_archive(members: dict[str, bytes], drawing: Drawing) -> None:
    documents = [name for name in members if name.lower().endswith(".kml")]
    if not any(name.lower().endswith((".kml", ".shp")) for name in members):
        raise _unknown("an archive with no .kml or .shp file")
    for name in documents:
        kml.read_kml(parse_xml(members[name]), drawing, documents)
    gis.read_shapefiles(members, drawing)


def _read_xml(content: bytes, drawing: Drawing) -> None:
    root = parse_xml(content)
    if root.tag == "gpx":
        read_gpx(root, drawing)
    elif root.tag in kml.ROOT_TAGS:
        kml.read_kml(root, drawing)
    else:
        raise _unknown(f"XML that starts with <{clean_name(root.tag)}>")


def _read_json(text: str, drawing: Drawing) -> None:
    document = parse_json(text)
    if document.get("fileType") == "Plan":
        read_plan(document, drawing)
    elif (zones := ed_269_zones(document)) is not None:
        read_ed_269(zones, drawing)
    elif document.get("type") not in (None, "Topology"):
        read_geojson(document, drawing)
    else:
        raise _unknown("JSON of another kind")


def _read_lines(text: str, suffix: str, drawing: Drawing) -> None:
    if suffix in _PLANNER_SUFFIXES:
        return read_text_file(text, suffix, drawing)
    found = _FIRST_LINE.search(text.replace("\r", "\n"))
    first = found[1] if found else ""
    is_numbers = re.fullmatch(r"[-+\d.,;\seE]+", first)
    if header := table.find_header(text):
        return table.read_table(text, header, drawing)
    # Ground stations part their numbers with spaces. With commas, either may come first.
    if suffix in _TABLE_SUFFIXES or (is_numbers and re.search("[,;]", first)):
        raise UserError(table.NO_HEADER)
    if is_numbers or first.upper().startswith("QGC"):
        return read_text_file(text, suffix, drawing)
    raise _unknown()
