"""Each format gives the same ground, as its own tools write it."""

import json

import pytest
import shapely

import site_drawings as draw
from hexpatrol.errors import UserError
from site_drawings import box, feature, geojson, kml, kml_polygon, placemark, read, save

FIELD = box(-100, -50, 100, 50)
POND = box(0, 0, 20, 30)
CLOSED = [*FIELD, FIELD[0]]
FENCE = [(5, 5), *CLOSED]
FIELD_KML = kml(placemark("Field", kml_polygon(FIELD)))
CRS_84 = {"type": "name", "properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}
EPSG_4326 = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::4326"}}
PATH = f"<LineString>{draw.kml_coordinates(FIELD)}</LineString>"
PIN = "<Point><coordinates>-3.62,52.41</coordinates></Point>"
WALL = kml_polygon([FIELD[0], FIELD[1], FIELD[1], FIELD[0]])

SAME_FIELD = {
    "collection.geojson": geojson(feature(FIELD)),
    "feature.geojson": json.dumps(feature(FIELD)),
    "geometry.json": json.dumps(feature(FIELD)["geometry"]),
    "clockwise.geojson": geojson(feature(FIELD[::-1])),
    "repeated_corner.geojson": geojson(feature([FIELD[0], *FIELD])),
    "crs84.geojson": geojson(feature(FIELD), crs=CRS_84),
    "epsg.geojson": geojson(feature(FIELD), crs=EPSG_4326),
    "null.geojson": geojson(
        {"type": "Feature", "properties": None, "geometry": None}, feature(FIELD)
    ),
    "bom.geojson": "\ufeff" + geojson(feature(FIELD)),
    "plain.kml": FIELD_KML,
    "UPPER.KML": FIELD_KML,
    "old_namespace.kml": FIELD_KML.replace("www.opengis.net/kml/2.2", "earth.google.com/kml/2.0"),
    "spaced.kml": FIELD_KML.replace(",", ", "),
    "utf16.kml": FIELD_KML.encode("utf-16"),
    "closed_path.kml": kml(placemark("Walk", PATH)),
    "label.kml": kml(placemark("A", f"<MultiGeometry>{PIN}{kml_polygon(FIELD)}</MultiGeometry>")),
    "almost_closed.kml": kml(placemark("Walk", draw.kml_path([*FIELD, (-100, -48.5)]))),
    "closed_line.geojson": geojson(draw.line(CLOSED)),
    "walk.gpx": draw.gpx(CLOSED),
    "paused.gpx": draw.gpx(CLOSED[:2], CLOSED[2:]),
    "corners.csv": "Latitude,Longitude\n" + draw.point_lines(FIELD, ","),
    "lon_first.csv": "Survey\n\nName;Lon (deg);LAT\n"
    + "".join(f"C{i};{x};{y}\n".replace(".", ",") for i, (x, y) in enumerate(draw.lon_lat(FIELD))),
    "grid.geojson": geojson(draw.projected(feature(FIELD), 27700), crs=draw.crs("EPSG:27700")),
    "utm.geojson": geojson(
        draw.projected(feature(FIELD), 32630), crs=draw.crs("urn:ogc:def:crs:EPSG::32630")
    ),
    "solid.kml": kml(placemark("A", f"<MultiGeometry>{WALL}{kml_polygon(FIELD)}</MultiGeometry>")),
    "packed.kmz": FIELD_KML,
    "fence.plan": draw.plan([(True, FIELD)]),
    "survey.plan": draw.plan(patterns=[("survey", FIELD)]),
    "version_1.plan": json.dumps(
        {"fileType": "Plan", "geoFence": {"version": 1, "polygon": draw.lat_lon(FIELD)}}
    ),
    "saved.poly": "#saved by Mission Planner\r\n" + draw.point_lines(CLOSED).replace("\n", "\r\n"),
    "open.poly": draw.point_lines(FIELD),
    "commas.poly": draw.point_lines(FIELD, ", "),
    "poly.txt": draw.point_lines(CLOSED),
    "saved.fen": "# comment\n" + draw.point_lines(FENCE, "\t"),
    "open.fen": draw.point_lines(FENCE[:-1]),
    "no_return_point.fen": draw.point_lines(CLOSED),
    "fence.txt": draw.point_lines(FENCE),
    "fence.waypoints": draw.waypoints((5001, 4, FIELD)),
    "homes.waypoints": draw.waypoints(
        (16, 0, [(900, 0)] * 2), (5000, 0, [(5, 5)]), (5001, 4, FIELD)
    ),
}


@pytest.mark.parametrize("name", SAME_FIELD)
def test_the_same_field_in_every_form(tmp_path, name):
    site = read(save(tmp_path / name, SAME_FIELD[name]))
    assert site.area.area == pytest.approx(20_000, rel=1e-4)
    assert site.area.bounds == pytest.approx((-100, -50, 100, 50), abs=0.01)
    assert (site.frame.latitude_deg, site.frame.longitude_deg) == draw.WALES


WITH_POND = {
    "hole.geojson": geojson(feature(FIELD, POND)),
    "role.geojson": geojson(feature(POND, Role="No-Fly"), feature(FIELD)),
    "hole.kml": kml(placemark("Field", kml_polygon(FIELD, POND))),
    "role.kml": kml(
        placemark("Field", kml_polygon(FIELD)),
        placemark(
            "Pond",
            '<ExtendedData><Data name="role"><value>no_fly</value></Data></ExtendedData>',
            kml_polygon(POND),
        ),
    ),
    "fence.plan": draw.plan([(False, POND), (True, FIELD)]),
    "survey.plan": draw.plan([(False, POND)], patterns=[("survey", FIELD)]),
    "two.waypoints": draw.waypoints(
        (5001, 4, FIELD), (5002, 4, box(0, 0, 20, 10)), (5002, 4, box(40, 0, 60, 20))
    ),
}


@pytest.mark.parametrize("name", WITH_POND)
def test_holes_and_exclusions_come_off(tmp_path, name):
    assert read(save(tmp_path / name, WITH_POND[name])).area.area == pytest.approx(19_400, rel=1e-4)


@pytest.mark.parametrize("name", SAME_FIELD)
def test_every_form_serves_as_a_no_fly_file(tmp_path, name):
    site = save(tmp_path / "site.geojson", geojson(feature(box(-200, -100, 200, 100))))
    zones = save(tmp_path / name, SAME_FIELD[name])
    assert read(site, no_fly=zones).area.area == pytest.approx(60_000, rel=1e-4)


def test_a_kmz_may_name_its_document_anything(tmp_path):
    path = save(tmp_path / "a.kmz", FIELD_KML, inner="files/Feld.KML")
    assert read(path).area.area == pytest.approx(20_000, rel=1e-4)


def test_a_corridor_has_square_ends_and_sharp_bends(tmp_path):
    text = draw.corridor_plan([(0, 0), (300, 0), (300, 100)], 50)
    assert read(save(tmp_path / "a.plan", text)).area.area == pytest.approx(20_000, rel=1e-4)


def test_fences_intersect(tmp_path):
    text = draw.plan([(True, FIELD), (True, box(50, -80, 300, 80))])
    assert read(save(tmp_path / "a.plan", text)).area.area == pytest.approx(5_000, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.plan", draw.plan(circles=[(True, (0, 0), 200), (False, (0, 0), 50)])),
        ("a.waypoints", draw.waypoints((5003, 200, [(0, 0)]), (5004, 50, [(0, 0)]))),
    ],
)
def test_circles_err_on_the_safe_side(tmp_path, name, text):
    area = read(save(tmp_path / name, text)).area
    assert area.area == pytest.approx(3.14159 * (200**2 - 50**2), rel=0.003)
    assert area.distance(shapely.Point(0, 0)) >= 50 - 1e-6
    assert area.exterior.hausdorff_distance(shapely.Point(0, 0)) <= 200 + 1e-6


@pytest.mark.parametrize(
    ("name", "area_m2"),
    [
        ("hotosm_aoi.geojson", 1_143_485),
        ("qgc_survey.plan", 1_864),
        ("mavros_fence.plan", 517_753),
        ("pymavlink_fence.txt", 393_066),
        ("pymavlink_fence-110.txt", 38_225),
    ],
)
def test_real_sites(real_sites, name, area_m2):
    assert read(real_sites / name).area.area == pytest.approx(area_m2, rel=0.001)


def test_a_real_plan_without_an_area(real_sites):
    with pytest.raises(UserError, match="holds no area"):
        read(real_sites / "qgc_sample.plan")


def test_real_no_fly_zones(real_sites, tmp_path):
    lisbon = geojson(feature(box(-6_000, -3_000, 6_000, 3_000), origin=(38.705, -9.175)))
    site = read(save(tmp_path / "a.geojson", lisbon), no_fly=real_sites / "lisboa_nofly.kmz")
    areas_m2 = [2_074_066, 2_670_227, 298_829]
    assert [zone.shape.area for zone in site.no_fly] == pytest.approx(areas_m2, rel=0.001)
    assert site.outline.area - site.area.area == pytest.approx(sum(areas_m2), rel=0.001)
