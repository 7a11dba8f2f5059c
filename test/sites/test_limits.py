"""Revisit limits and obstacle heights, from flags and from files."""

import json
from dataclasses import replace

import pytest

from hexpatrol.errors import UserError
from hexpatrol.settings import validate
from hexpatrol.sites.site import Site
from hexpatrol.world.scenario import Scenario, load_scenario, with_settings
from site_drawings import (
    box,
    circle,
    ed_318,
    ed_circle,
    feature,
    geojson,
    kml,
    kml_pin,
    kml_polygon,
    lat_lon,
    line,
    placemark,
    read,
    save,
)

FIELD = box(-100, -60, 100, 60)
AREA = feature(FIELD, name="Field", role="area")
GATE = box(-20, -60, 0, -45)


@pytest.fixture
def site(tmp_path):
    return lambda *features, **settings: read(
        save(tmp_path / "site.geojson", geojson(*features)), **settings
    )


def limits(site):
    return site.revisit_s, {zone.name: zone.revisit_s for zone in site.watched}


@pytest.mark.parametrize(
    "written",
    [
        "600,Gate=120",
        "Gate = 120, 600",
        "[600, Gate=120]",
        "600s,Gate=120 s",
        "[600, Gate: 120]",
        "{default: 600, Gate: 120}",
        "[600, 600.0, {name: Gate, limit_s: 120}]",
    ],
)
def test_every_way_to_write_limits_means_the_same(tmp_path, written):
    path = save(tmp_path / "scenario.yaml", f"site: example\nrevisit: {written}\n")
    scenario = with_settings(load_scenario(str(path)), agents=2)
    assert scenario.revisit_s == 600
    assert [(zone.name, zone.limit_s) for zone in scenario.zone_limits] == [("Gate", 120)]
    assert validate(Scenario, json.loads(scenario.model_dump_json())) == scenario


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("2 min", "plain number of seconds.*'2 min'"),
        ("Gate=2min", "'Gate' must be a plain number"),
        ("Gate", "plain number"),
        (0, "above 0"),
        ("Gate=nan", "above 0"),
        ([True], "plain number"),
        ("Gate=1,200", "without a comma"),
        ("=60", "name before"),
        (["600", "300"], "two limits"),
        ("Gate=60,Gate=90", "two limits"),
        ("Gate=60,gate=90", "'Gate' is given two limits"),
        ("600,Field=90", "whole area"),
        ("Gait=60", "no shape is named 'Gait'"),
    ],
)
def test_a_bad_limit_is_refused_with_its_cause(site, written, message):
    with pytest.raises(UserError, match=message):
        site(AREA, feature(GATE, name="Gate", role="priority"), revisit=written)


def test_a_rectangle_takes_a_plain_limit_only():
    assert load_scenario(revisit=90).revisit_s == 90
    with pytest.raises(UserError, match="'Gate' needs a site"):
        load_scenario(revisit="Gate=90")


def test_any_shape_may_have_a_limit_and_keeps_its_role(site):
    found = site(
        feature(FIELD, name="Field", role="area", revisit_s=600),
        feature(GATE, name="Gate", role="priority", revisit_s=120),
        circle((50, 0), name="Crane", role="no_fly", radius=8, **{"Revisit (s)": "200"}),
        circle((0, 30), name="Pump, north", revisit_s=1),
        line([*FIELD, FIELD[0]], name="Fence", revisit_s=300),
        revisit="Pump, north=60",
    )
    assert limits(found) == (600, {"Gate": 120, "Crane": 200, "Pump, north": 60, "Fence": 300})
    gate, crane, pump, fence = (zone.shape for zone in found.watched)
    assert gate.area == pytest.approx(300, rel=1e-3) and crane.equals(found.no_fly[0].shape)
    assert pump.geom_type == "Point"
    assert (fence.area, fence.length) == (0, pytest.approx(640, rel=1e-3))
    assert [zone.name for zone in found.priority] == ["Gate"] and not found.left_out
    assert Site.from_json(json.loads(json.dumps(found.to_json()))) == found


def test_the_flag_wins_and_areas_that_differ_are_zones(site):
    assert limits(site(feature(FIELD, revisit_s=600), revisit=300)) == (300, {})
    assert limits(site(AREA, revisit="Field=200")) == (200, {})
    east = feature(box(100, -60, 200, 60), name="East", role="area", revisit_s=100)
    assert limits(site(AREA, east, revisit=500)) == (500, {"East": 100})


def test_a_limit_marks_a_zone_but_never_makes_a_small_shape_the_area(site):
    found = site(feature(FIELD), feature(GATE, name="Gate"), revisit="Gate=60")
    assert found.area.area == pytest.approx(24_000, rel=1e-3)
    with pytest.raises(UserError, match="does not say what each is for"):
        site(feature(FIELD, revisit_s=600), feature(GATE, name="Pond"))
    with pytest.raises(UserError, match="may be obstacles"):
        site(AREA, feature(GATE, name="Mast", role="obstacle", revisit_s=60))


def test_ground_that_no_drone_could_see_is_refused_or_named(site):
    far = circle((400, 0), name="Barn", revisit_s=60)
    with pytest.raises(UserError, match="'Barn' lies over 100 m from the area"):
        site(AREA, far)
    assert not site(AREA, far, ignore="Barn").watched
    assert "'Barn'" in site(AREA, far, site_area="Field").left_out[0]
    with pytest.raises(UserError, match="is ignored"):
        site(AREA, far, ignore="Barn", revisit="Barn=60")
    found = site(AREA, line([(0, 0), (5_000, 0)], name="Road", revisit_s=60))
    assert found.watched[0].shape.length == pytest.approx(200, rel=1e-3)
    assert "'Road'" in found.left_out[0]


@pytest.mark.parametrize("labels", [{"revisit_s": "2 min"}, {"revisit_s": 0}, {"revisit_min": 2}])
def test_a_bad_limit_in_a_file_is_refused(site, labels):
    with pytest.raises(UserError, match=r"'Gate': .*seconds"):
        site(AREA, feature(GATE, name="Gate", **labels))


def test_a_stray_corner_of_the_area_is_not_taken_for_a_zone(site):
    corner = circle((100, 65), name="Feild", role="area", revisit_s=600)
    with pytest.raises(UserError, match="Feild"):
        site(feature(FIELD, role="area", revisit_s=600), corner)


def test_kml_and_csv_carry_limits(tmp_path):
    data = '<ExtendedData><Data name="revisit_s"><value> 90 </value></Data></ExtendedData>'
    text = kml(placemark("Field", kml_polygon(FIELD)), placemark("Pump", data, kml_pin(5, 5)))
    assert limits(read(save(tmp_path / "site.kml", text))) == (None, {"Pump": 90})
    cells = ["Field;", "Field;600", "Field;", "Field;", "Pump;90,5"]
    places = (f"{lat};{lon};".replace(".", ",") for lat, lon in lat_lon([*FIELD, (5, 5)]))
    text = "lat;lon;name;revisit_s\n" + "\n".join(map(str.__add__, places, cells))
    assert limits(read(save(tmp_path / "site.csv", text))) == (600, {"Pump": 90.5})
    with pytest.raises(UserError, match="two limits"):
        read(save(tmp_path / "site.csv", text.replace("Field;\n", "Field;60\n")))


def test_a_site_saved_before_there_were_limits_still_opens(site):
    found = site(AREA, revisit=60)
    old = {k: v for k, v in found.to_json().items() if k not in ("watched", "revisit_s", "terrain")}
    assert Site.from_json(old) == replace(found, revisit_s=None)


@pytest.mark.parametrize(
    ("labels", "height_m"),
    [
        ({"height_m": 25}, 25),
        ({"Height (metres)": "25.5"}, 25.5),
        ({"height": "25 m"}, 25),
        ({"HEIGHT_FT": 100}, 30.48),
        ({"height": 10, "obstacle_height_m": 25}, 25),
        ({"height": "3 storeys"}, None),
        ({"height_m": 0}, None),
        ({"max_height": 25, "altitude": 25, "height_amsl": 25}, None),
    ],
)
def test_an_obstacle_may_have_a_height_and_stays_a_no_fly_zone(site, labels, height_m):
    found = site(AREA, feature(GATE, name="Shed", **labels), avoid="Shed")
    assert found.no_fly[0].height_m == pytest.approx(height_m)
    assert found.area.area == pytest.approx(24_000 - 300, rel=1e-3)


def test_what_is_not_an_obstacles_height_is_never_taken_for_one(site, tmp_path):
    dji = feature(GATE, height=30) | {"geofence_type": "nfz"}
    found = site(AREA, ed_318("Zone", ed_circle((50, 0), 10, upper=20), height_m=20), dji)
    assert [zone.height_m for zone in found.no_fly] == [None, None]
    for column, heights, height_m in (
        ("height", "5555", None),
        ("height_m", "5656", None),
        ("height_m", "5555", 5),
    ):
        rows = (f"{y},{x},{h}\n" for (y, x), h in zip(lat_lon(GATE), heights, strict=True))
        zones = save(tmp_path / "zones.csv", f"lat,lon,{column}\n{''.join(rows)}")
        assert site(AREA, no_fly=zones).no_fly[0].height_m == height_m
    with pytest.raises(UserError, match="height of these no-fly zones"):
        site(AREA, feature(GATE, role="no_fly", height_m=-3))


@pytest.mark.parametrize(
    ("mast", "refusal"),
    [
        (circle((0, 0), name="Mast", role="no_fly"), "have no size"),
        (circle((0, 0), name="Mast"), "may be obstacles"),
        (feature(box(-3, -3, 3, 3), name="Mast"), "may be obstacles"),
    ],
)
def test_what_stands_on_an_obstacle_is_not_overflown_unasked(site, mast, refusal):
    barn, walls = {"name": "Barn", "role": "no_fly"}, box(-40, -40, 40, 40)
    site(AREA, feature(walls, **barn), mast)
    with pytest.raises(UserError, match=f"(?s){refusal}.*Mast"):
        site(AREA, feature(walls, height_m=5, **barn), mast)
