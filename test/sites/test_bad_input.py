"""A bad file is refused with its name and the cause."""

import contextlib
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import site_drawings as draw
from hexpatrol.errors import UserError
from hexpatrol.sites.geometry.shapes import MAX_FILE_BYTES, MAX_FILE_VERTICES
from site_drawings import box, feature, geojson, kml, kml_polygon, placemark, read, save

FIELD = box(-100, -50, 100, 50)
FIELD_KML = kml(placemark("Field", kml_polygon(FIELD)))
UTM = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32630"}}
NESTED = f"<MultiGeometry>{kml_polygon(FIELD)}{kml_polygon(box(0, 0, 9, 9))}</MultiGeometry>"
LINK = "<NetworkLink><Link><href>zones.kml</href></Link></NetworkLink>"


def polygon(*corners):
    return json.dumps({"type": "Polygon", "coordinates": [corners]})


def many_corners(count):
    corners = np.exp(2j * np.pi * np.arange(count + 1) / (count + 1)) / 100
    return polygon(*np.stack([corners.real, corners.imag], axis=1).round(8).tolist())


REFUSED = {
    "empty.kml": ("", "is empty"),
    "photo.jpg": (b"\xff\xd8\xff\xe0", "unknown format. hexpatrol reads GeoJSON, KML"),
    "cut_short.geojson": (geojson(feature(FIELD))[:-9], "not valid JSON.*line 1"),
    "other.json": ('{"a": 1}', "unknown format"),
    "twice.geojson": ('{"type": "Polygon", "type": "Point"}', "appears twice"),
    "bow_tie.geojson": (
        geojson(feature([(-50, -50), (50, 50), (50, -50), (-50, 50)], name="Tie")),
        r"'Tie' crosses .* latitude 52\.410000, longitude -3\.620000",
    ),
    "stray_hole.geojson": (geojson(feature(FIELD, box(200, 0, 210, 10))), "hole that lies outside"),
    "hole_first.geojson": (geojson(feature(box(0, 0, 9, 9), FIELD)), "outer ring must come first"),
    "nested.kml": (kml(placemark("Both", NESTED)), "one polygon inside another"),
    "line.geojson": (polygon([1, 1], [2, 2], [1, 1]), "3 different corners"),
    "swapped.geojson": (polygon(*box(-35.36, 149.16, -35.35, 149.17)), "look swapped"),
    "swapped.poly": ("149.16 -35.36\n149.17 -35.36\n149.17 -35.35\n", "look swapped"),
    "metres.geojson": (polygon(*box(457_000, 5_806_000, 458_000, 5_807_000)), "like metres"),
    "utm.geojson": (geojson(feature(FIELD), crs=UTM), "like degrees.*UTM zone 30N"),
    "nan.geojson": (polygon([1, 1], [2, float("nan")], [1, 2]), "finite number"),
    "typo.geojson": (polygon([10, 50], [10.01, 50], [10.01, 5.01]), "km across"),
    "priority.geojson": (geojson(feature(FIELD, role="priority", priority=0)), "from 1 to 100"),
    "deep.geojson": ('{"a":' + "[" * 40 + "]" * 40 + "}", "nested deeper"),
    "deeper.geojson": ("[" * 100_000, "nested deeper"),
    "deep.kml": ("<kml>" + "<Folder>" * 100_000, "nested deeper"),
    "entity.kml": (f'<!DOCTYPE kml [<!ENTITY a "b">]>{FIELD_KML}', "XML entity"),
    "entity.kmz": (f'<!DOCTYPE kml [<!ENTITY a SYSTEM "notes.txt">]>{FIELD_KML}', "XML entity"),
    "link.kml": (kml(placemark("Field", kml_polygon(FIELD)), LINK), "not fetched"),
    "empty.gpx": ("<gpx/>", "holds no area"),
    "map.gml": ("<FeatureCollection/>", "unknown format"),
    "notes.txt": ("Meet at the gate", "unknown format"),
    "layer.gpkg": ("<OGRVRTDataSource/>", "unknown format"),
    "alone.shp": (b"\0\0\x27\x0a" + bytes(96), "Zip the .shp with"),
    "latin.csv": ("name,lat,lon\nCafé,1,2".encode("latin-1"), "again as UTF-8"),
    "bare.csv": (draw.point_lines([*FIELD, FIELD[0]], ","), "no header says which column"),
    "bare.txt": (draw.point_lines([*FIELD, FIELD[0]], ","), "no header says which column"),
    "grid.csv": ("X,Y\n1,2\n3,4\n5,7\n", "no header says which column"),
    "twice.csv": ("lat,lon,Latitude\n1,2,3\n", "two columns are named latitude"),
    "commas.csv": ("lat,lon\n52,41,-3,62\n", "line 2.*decimal commas"),
    "gap.csv": ("lat,lon\n52.4,-3.6\n52.5,\n52.4,-3.5\n", "line 3.*finite number"),
    "feet.csv": ("lat,lon,Radius (ft)\n52.4,-3.6,90\n", "radius in metres"),
    "pins.kml": (kml(placemark("A", draw.kml_pin(0, 0))), "only points"),
    "unknown_role.geojson": (geojson(feature(FIELD, role="keep out")), "an unknown role"),
    "lost.geojson": (geojson(feature(FIELD, role="no_fly") | {"geometry": None}), "no geometry"),
    "local.geojson": (geojson(feature(FIELD), crs=draw.crs("Site grid")), "'Site grid' is unknown"),
    "init.geojson": (geojson(feature(FIELD), crs=draw.crs("+init=notes.txt:1")), "is unknown"),
    "link.geojson": (
        geojson(feature(FIELD), crs={"type": "link", "properties": {"href": "notes.txt"}}),
        "not followed",
    ),
    "commas.kml": (FIELD_KML.replace(".6", ",6").replace("52.", "52,"), "longitude,latitude"),
    "broken.zip": (b"PK\x03\x04 and no more", "damaged archive"),
    "mission.plan": (draw.plan(), "holds no area"),
    "future.plan": ('{"fileType": "Plan", "version": 2}', "version 2"),
    "apart.plan": (draw.plan([(True, FIELD), (True, box(200, 0, 300, 50))]), "share no ground"),
    "radius.plan": (draw.plan(circles=[(True, (0, 0), -5)]), "radius"),
    "unsaid.plan": (draw.plan([(None, FIELD)]), "'inclusion' is missing"),
    "commas.poly": ("52,41 -3,62\n52,42 -3,62\n52,42 -3,61\n", "line 1.*decimal commas"),
    "open.txt": (draw.point_lines(FIELD), "corner or a fence's return point"),
    "mission.waypoints": (draw.waypoints((16, 0, FIELD)), "holds no area"),
    "short.waypoints": (draw.waypoints((5001, 5, FIELD)), "line 2.*5 vertices"),
    "zones.waypoints": (draw.waypoints((5002, 4, FIELD)), "only zones"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(tmp_path, name):
    text, cause = REFUSED[name]
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        read(save(tmp_path / name, text))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.geojson", lambda: many_corners(5_000), "past the limit of 5,000"),
        ("a.geojson", lambda: many_corners(MAX_FILE_VERTICES), "limit of 200,000 vertices"),
        ("a.geojson", lambda: geojson(*[feature(FIELD)] * 5_001), "limit of 5,000 polygons"),
        ("a.geojson", lambda: " " * (MAX_FILE_BYTES + 1), "larger than the limit of 10 MB"),
        ("a.kmz", lambda: FIELD_KML + " " * MAX_FILE_BYTES, "unpacks past the limit of 10 MB"),
    ],
)
def test_limits(tmp_path, name, make, cause):
    with pytest.raises(UserError, match=cause):
        read(save(tmp_path / name, make()))


def test_an_archive_that_understates_its_size(tmp_path):
    path = tmp_path / "a.kmz"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("doc.kml", FIELD_KML + " " * MAX_FILE_BYTES)
        archive.getinfo("doc.kml").file_size = len(FIELD_KML)
    with pytest.raises(UserError, match="damaged archive"):
        read(path)


def test_a_name_cannot_steer_a_terminal(tmp_path):
    text = geojson(
        feature(FIELD), feature(box(0, 0, 9, 9), role="no_fly", name="\x1b[2J\ud800Ré\n")
    )
    assert read(save(tmp_path / "a.geojson", text)).no_fly[0].name == "[2J Ré"


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize(
    "text",
    [
        geojson(feature(FIELD), feature(box(0, 0, 9, 9), role="priority", priority=2)),
        draw.plan([(True, FIELD)], [(False, (0, 0), 9)], [("survey", FIELD)]),
        geojson(draw.circle((0, 0), radius=90), draw.ed_318("A", draw.ed_circle((0, 0), 9))),
    ],
    ids=["geojson", "plan", "geozone"],
)
def test_a_wrong_value_anywhere_never_crashes(tmp_path, text):
    refused = 0
    for *parents, key in filter(None, places(json.loads(text))):
        for wrong in (None, True, "x", 10**400, [], {}, [[]]):
            holder = document = json.loads(text)
            for parent in parents:
                holder = holder[parent]
            holder[key] = wrong
            try:
                assert read(save(tmp_path / "a.json", json.dumps(document))).area.is_valid
            except UserError:
                refused += 1
    assert refused > 100


@settings(max_examples=300)
@given(
    st.sampled_from(["a.kml", "a.kmz", "a.fen", "a.waypoints", "a.csv", "a.gpx"]),
    st.floats(0, 1),
    st.integers(0, 6),
    st.binary(max_size=2) | st.sampled_from([b"nan", b"-", b",", b" ", b"\n", b"e9"]),
)
def test_a_damaged_file_never_crashes(tmp_path_factory, name, share, cut, inserted):
    text = {
        "a.csv": "lat,lon\n" + draw.point_lines(FIELD, ","),
        "a.gpx": draw.gpx([*FIELD, FIELD[0]]),
        "a.fen": draw.point_lines([(0, 0), *FIELD]),
        "a.waypoints": draw.waypoints((5001, 4, FIELD), (5004, 9, [(0, 0)])),
    }.get(name, FIELD_KML)
    path = save(tmp_path_factory.getbasetemp() / name, text)
    content = path.read_bytes()
    place = int(share * len(content))
    path.write_bytes(content[:place] + inserted + content[place + cut :])
    with contextlib.suppress(UserError):
        assert read(path).area.is_valid
