"""A zone is never lost, and never becomes the area."""

import json
import math

import numpy as np
import pytest
import shapely

import site_drawings as draw
from hexpatrol.errors import UserError
from hexpatrol.world.arena import load_arena
from hexpatrol.world.scenario import load_scenario
from site_drawings import box, circle, ed_318, ed_circle, feature, geojson, line, read, save

FIELD = box(-100, -50, 100, 50)
SHED = box(-80, -30, -60, -10)
DISC_M2 = math.pi * 30**2


def about(area_m2):
    return pytest.approx(area_m2, rel=0.002)


@pytest.fixture
def site(tmp_path):
    """Reads a site file of these features."""
    return lambda *features, **settings: read(
        save(tmp_path / "site.geojson", geojson(*features)), **settings
    )


@pytest.fixture
def under(site, tmp_path):
    """Reads the field with this no-fly file."""
    return lambda text, name="zones.json", **settings: site(
        feature(FIELD), no_fly=save(tmp_path / name, text), **settings
    )


def test_dji_flight_areas(site):
    work = circle((0, 0), subType="Circle", radius=150, enable=True) | {"geofence_type": "dfence"}
    shed = feature(SHED, radius=0, enable=True) | {"geofence_type": "nfz"}
    old = feature(box(0, 0, 9, 9), enable=False) | {"geofence_type": "nfz", "id": "old"}
    result = site(work, shed, old)
    assert result.area.area == pytest.approx(math.pi * 150**2 - 400, rel=0.003)
    assert "'old'" in result.left_out[0]
    with pytest.raises(UserError, match="only zones"):
        site(shed)


@pytest.mark.parametrize(
    "others",
    [
        [line([*FIELD, (-100, -48.5)])],
        [line(FIELD)],
        [line(FIELD[:2])],
        [circle((0, 0), radius=200)],
        [circle(corner) for corner in FIELD],
        [feature(FIELD, role="boundary")],
    ],
    ids=["ring", "open path", "line", "circle", "corner pins", "unknown role"],
)
def test_a_lone_polygon_is_not_the_area_if_something_else_could_be(site, others):
    with pytest.raises(UserError, match="does not say what each is for"):
        site(feature(SHED), *others)


def test_an_open_path_is_closed_only_on_request(site):
    with pytest.raises(UserError, match="does not end where it began"):
        site(line(FIELD))
    both = line(FIELD, name="Edge"), feature(SHED, name="Shed")
    assert site(*both, site_area="Edge", avoid="Shed").area.area == about(19_600)


def test_a_walk_may_overshoot_its_start_but_not_cross_the_field(site):
    walk = [(-105, -50), *FIELD[1:], (-100, -56)]
    assert site(line(walk)).area.area == about(20_000)
    with pytest.raises(UserError, match="crosses or touches itself"):
        site(line([(0, 0), (200, 90), (200, 0), (0, 40), (0, 1)]))


def test_points_and_lines_are_zones(site):
    crane = circle((50, 10), name="Crane", role="no_fly", radius="30")
    lane = line([(-120, -45), (120, -45)], name="Lane", role="no_fly")
    with pytest.raises(UserError, match=r"no size:\n  'Lane'\n.*--clearance"):
        site(feature(FIELD), crane, lane)
    assert site(feature(FIELD), crane, lane, clearance_m=10).area.area == about(
        17_000 - DISC_M2 - 35
    )
    lane["properties"]["Width (m)"] = 20
    assert site(feature(FIELD), crane, lane).area.area == about(17_000 - DISC_M2 - 35)


@pytest.mark.parametrize("seed", range(12))
def test_the_whole_clearance_is_kept(site, seed):
    generator = np.random.default_rng(seed)
    points_m = sorted(generator.uniform(-40, 40, (1 + seed % 6, 2)).tolist())
    clearance_m = generator.uniform(1, 45)
    wire = line([*points_m, points_m[-1]], role="no_fly")
    area = site(feature(box(-100, -100, 100, 100)), wire, clearance_m=clearance_m).area
    distance_m = area.distance(shapely.LineString([*points_m, points_m[-1]]))
    assert clearance_m - 0.001 <= distance_m <= 1.02 * clearance_m


def test_a_line_that_nearly_closes_keeps_its_clearance_too(under):
    hairpin = geojson(line([(-90, 0), (50, 0), (50, 8), (-90, 8)]))
    assert not under(hairpin, clearance_m=20).area.intersects(shapely.Point(0, 27))


def test_a_scribble_is_refused_before_it_is_widened(under):
    scribble = line(np.random.default_rng(0).uniform(-900, 900, (400, 2)).tolist())
    with pytest.raises(UserError, match="crosses itself past the limit"):
        under(geojson(scribble), clearance_m=5)


def test_a_line_that_goes_out_and_back_is_no_ring(under):
    wire = geojson(line([(-50, 0), (0, 20), (50, 0), (0, 20), (-50, 0)]))
    assert not under(wire, clearance_m=5).area.intersects(shapely.Point(0, 24))


@pytest.mark.parametrize("mark", [circle((0, 0), name="X"), circle((105, 0), name="X")])
def test_a_pin_without_a_role_must_be_given_one(site, mark):
    with pytest.raises(UserError, match="may be obstacles:\n  'X'"):
        site(feature(FIELD), mark)
    assert "'X'" in site(feature(FIELD), mark, ignore="X").left_out[0]
    assert [zone.name for zone in site(feature(FIELD), mark, avoid="X", clearance_m=9).no_fly] == [
        "X"
    ]


def test_pins_in_a_file_of_zones(under):
    label, mast = circle((-70, -20), name="Label"), circle((0, 0), name="Mast")
    text = geojson(feature(SHED, name="Shed"), label, mast)
    with pytest.raises(UserError, match="no size:\n  'Mast'\nSay"):
        under(text)
    assert under(text, ignore="Mast").area.area == about(19_600)
    with pytest.raises(UserError, match="no option undoes"):
        under(text, ignore="Shed,Mast")


@pytest.mark.parametrize("place_m", [(3, 4), (100, 50), (-100, 7), (41, -50)])
@pytest.mark.parametrize("as_polygon", [False, True])
def test_a_small_place_to_watch_gets_its_nearest_cell(tmp_path, place_m, as_polygon):
    x, y = place_m
    gate = feature(box(x - 0.1, y - 0.1, x + 0.1, y + 0.1)) if as_polygon else circle(place_m)
    gate["properties"] = {"role": "priority"}
    path = save(tmp_path / "a.geojson", geojson(feature(FIELD), gate))
    arena = load_arena(load_scenario(site=path))
    nearest = np.linalg.norm(arena.grid.centres_m - place_m, axis=1).argmin()
    assert np.flatnonzero(arena.priority > 1).tolist() == [nearest]


def test_an_unknown_role_does_not_become_a_place_to_visit(site, tmp_path):
    zones = save(tmp_path / "b.geojson", geojson(feature(SHED, role="keep out")))
    with pytest.raises(UserError, match="may be obstacles"):
        site(feature(FIELD), priority_zones=zones)


def test_a_zone_without_geometry_is_refused_and_a_note_is_named(under):
    lost = circle((0, 0), name="Mast") | {"geometry": None}
    with pytest.raises(UserError, match="the zone 'Mast' has no geometry"):
        under(geojson(feature(SHED), lost))
    text = draw.kml(draw.placemark("Shed", draw.kml_polygon(SHED)), draw.placemark("Legend"))
    assert "'Legend'" in under(text, "zones.kml").left_out[0]


def test_an_inclusion_fence_among_zones_must_hold_the_site(under):
    text = draw.plan([(True, box(-50, -50, 300, 300)), (False, SHED)])
    with pytest.raises(UserError, match="outside its inclusion fence 'fence 1'"):
        under(text)
    assert under(text, ignore="fence 1").area.area == about(19_600)


def test_a_table_of_zones(under):
    def rows(name, points_m, radius=""):
        return "".join(f"{name},{y},{x},{radius}\n" for y, x in draw.lat_lon(points_m))

    header = "name,lat,lon,radius_m\n"
    result = under(header + rows("Shed", SHED) + rows("Mast", [(0, 0)], 30), "a.csv")
    assert result.area.area == about(19_600 - DISC_M2)
    masts = "".join(rows(f"Mast {i}", [corner]) for i, corner in enumerate(SHED))
    with pytest.raises(UserError, match="corners or separate places"):
        under(header + masts, "a.csv")


def as_ed_269(geometry, wrapper):
    layer = geometry["layer"]
    disc = {"type": "Circle", "center": geometry["coordinates"], "radius": 30}
    volume = {
        "uomDimensions": layer.get("uom", "m").upper(),
        "lowerLimit": layer["lower"],
        "lowerVerticalReference": layer["lowerReference"],
        "horizontalProjection": disc,
    }
    zone = {"identifier": "Z1", "name": "Pad", "restriction": "PROHIBITED", "geometry": [volume]}
    return json.dumps({wrapper: [zone]})


@pytest.mark.parametrize("form", ["ED-318", "features", "UASZoneList"])
@pytest.mark.parametrize(
    ("layer", "settings", "counts"),
    [
        ({}, {}, True),
        ({"lower": 149}, {}, True),
        ({"lower": 150}, {}, False),
        ({"lower": 400, "uom": "ft"}, {}, True),
        ({"lower": 500, "uom": "ft"}, {}, False),
        ({"lower": 500, "uom": "FL"}, {}, True),
        ({"lower": 800, "lowerReference": "AMSL"}, {}, True),
        ({"lower": 800, "lowerReference": "WGS84"}, {}, True),
        ({"lower": 800, "lowerReference": None}, {}, True),
        ({"lower": None}, {}, True),
        ({"lower": 150}, {"ceiling_m": 121}, True),
        ({"lower": 150}, {"fov_deg": 10, "altitude_m": 140}, True),
        ({"lower": 150}, {"avoid": "Pad"}, True),
        ({"lower": 90}, {"ceiling_m": 60}, False),
    ],
)
def test_a_geozone_counts_unless_provably_overhead(under, form, layer, settings, counts):
    disc = ed_circle((0, 0), 30, **layer)
    result = under(
        geojson(ed_318("Pad", disc)) if form == "ED-318" else as_ed_269(disc, form), **settings
    )
    assert result.area.area == about(20_000 - DISC_M2 * counts)
    assert [zone.name for zone in result.no_fly] == ["Pad"] * counts
    assert any("overhead" in text and "'Pad'" in text for text in result.left_out) != counts


def test_each_volume_has_its_own_floor_and_times_are_not_trusted(under):
    volumes = ed_circle((0, 0), 900, lower=200), ed_circle((0, 0), 30)
    ended = [{"endDateTime": "2001-01-01T00:00:00Z", "schedule": [{"day": ["SUN"]}]}]
    text = geojson(ed_318("Airfield", *volumes, limitedApplicability=ended))
    assert under(text).area.area == about(20_000 - DISC_M2)


def test_a_permit_lifts_only_what_is_not_prohibited(under):
    disc = ed_circle((0, 0), 900, lower=500, lowerReference="AMSL")
    text = geojson(ed_318("CTR", disc, type="REQ_AUTHORIZATION"))
    with pytest.raises(UserError, match=r"cover all of it:\n  'CTR', from 500 m AMSL"):
        under(text)
    assert under(text, ignore="CTR").area.area == about(20_000)
    with pytest.raises(UserError, match="no option undoes"):
        under(geojson(ed_318("CTR", disc)), ignore="CTR")


def test_all_that_is_not_used_is_named(site):
    result = site(
        feature(FIELD, name="Field", role="area"),
        feature(box(200, 0, 300, 50), name="Other field", role="area"),
        feature(box(-300, 0, -200, 50), name="Wood"),
        feature(box(-900, -900, 900, 900), name="Parish"),
        circle((20_000, 0), name="Far mast", role="no_fly"),
        circle((500, 0), name="Far gate", role="priority"),
        circle((0, 0), name="Remark") | {"geometry": None},
        site_area="Field",
    )
    for name in ("Other field", "Wood", "Parish", "Far mast", "Far gate", "Remark"):
        assert sum(f"'{name}'" in sentence for sentence in result.left_out) == 1
