"""Awkward places and shapes work, or are refused with the reason."""

import json

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import site_drawings as draw
from hexpatrol.errors import UserError
from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.world.arena import load_arena
from hexpatrol.world.scenario import load_scenario
from site_drawings import box, feature, geojson, read, save

FIELD = box(-100, -50, 100, 50)


def multipolygon(*rings):
    return json.dumps({"type": "MultiPolygon", "coordinates": [[ring] for ring in rings]})


@settings(max_examples=60)
@given(
    st.floats(-90, 90) | st.sampled_from([-90, -89.9995, 78.2, 88.9]),
    st.floats(-180, 180) | st.sampled_from([179.9999, -180]),
)
def test_a_field_has_its_area_anywhere_on_earth(tmp_path_factory, latitude, longitude):
    text = geojson(feature(FIELD, box(10, 10, 30, 20), origin=(latitude, longitude)))
    site = read(save(tmp_path_factory.getbasetemp() / "anywhere.geojson", text))
    assert site.area.area == pytest.approx(19_800, rel=0.001)


@pytest.mark.parametrize(
    "rings",
    [
        [box(179.999, -16.801, -179.999, -16.8)],
        [box(179.999, -16.801, 180.001, -16.8)],
        [box(179.999, -16.801, 180, -16.8), box(-180, -16.801, -179.999, -16.8)],
        [
            box(179.999, -16.801, 180, -16.8),
            [*box(-180, -16.801, -179.999, -16.8), (-180, -16.8003)],
        ],
    ],
    ids=["wrapped", "counted on", "cut", "cut with another corner"],
)
def test_the_date_line(tmp_path, rings):
    area = read(save(tmp_path / "a.geojson", multipolygon(*rings))).area
    assert area.geom_type == "Polygon"
    assert not area.interiors
    assert area.area == pytest.approx(213.2 * 110.67, rel=0.001)


def test_fields_that_share_part_of_an_edge_are_one(tmp_path):
    text = multipolygon(box(10, 60, 10.01, 60.001), box(10.004, 59.999, 10.006, 60))
    assert read(save(tmp_path / "a.geojson", text)).area.geom_type == "Polygon"


def test_the_long_edge_of_a_zone_follows_its_parallel(tmp_path):
    site = save(tmp_path / "a.geojson", geojson(feature(FIELD)))
    zone = save(tmp_path / "b.geojson", multipolygon(box(-4.3, 52.41, -3.1, 53)))
    assert read(site, no_fly=zone).area.bounds[3] == pytest.approx(0, abs=0.3)


def test_distant_zones_are_left_out_even_if_broken(tmp_path):
    site = save(tmp_path / "a.geojson", geojson(feature(FIELD)))
    antipode = feature(box(-900, -900, 900, 900), origin=(-52.41, 176.38))
    bow_tie = feature([(0, 0), (90, 90), (90, 0), (0, 90)], origin=(48, 2))
    near = feature(box(500, 0, 600, 100), name="By the pads")
    result = read(site, no_fly=save(tmp_path / "b.geojson", geojson(antipode, bow_tie, near)))
    assert [zone.name for zone in result.no_fly] == ["By the pads"]


def test_zones_with_swapped_coordinates_are_not_taken_for_distant(tmp_path):
    site = save(tmp_path / "a.geojson", geojson(feature(FIELD)))
    zone = save(tmp_path / "b.geojson", multipolygon(draw.lat_lon(box(0, 0, 20, 20))))
    with pytest.raises(UserError, match="swapped"):
        read(site, no_fly=zone)


def test_separate_parts_are_refused_until_one_is_chosen(tmp_path):
    road = feature(box(20, -60, 30, 60), role="no_fly")
    path = save(tmp_path / "a.geojson", geojson(feature(FIELD), road))
    with pytest.raises(UserError, match=r"2 separate parts \(12,000 m², 7,000 m²\)"):
        load_arena(load_scenario(site=path))
    assert load_arena(load_scenario(site=path, part=2)).area.area == pytest.approx(7_000, rel=1e-4)
    with pytest.raises(UserError, match="no part 3"):
        read(path, part=3)


def test_a_narrow_neck_is_flown_through_and_a_hairline_refused(tmp_path):
    path = save(tmp_path / "a.geojson", geojson(feature(draw.dumbbell(0.5))))
    run = prepare(load_scenario(site=path, policy="trail", agents=1, episodes=2))
    assert evaluate(run).summary()["never_visited"] == 0
    save(path, geojson(feature(draw.dumbbell(0.01))))
    with pytest.raises(UserError, match="neck narrower"):
        load_arena(load_scenario(site=path))


@pytest.mark.parametrize(("overlap", "size_m"), [(0.25, 60), (0, 40 * 3**0.5)])
def test_a_camera_sets_the_hex_size(overlap, size_m):
    arena = load_arena(load_scenario(site="example", fov_deg=90, altitude_m=40, overlap=overlap))
    assert arena.rules.hex_size_m == pytest.approx(size_m)
    image = shapely.Point(arena.grid.centres_m[0]).buffer(40.1)
    assert np.all(shapely.contains_xy(image, arena.corners_m[0]))


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"overlap": 0.5, "hex_size_m": 10}, "overlap sets the hex size"),
        ({"fov_deg": 60, "altitude_m": 30, "overlap": 30}, "overlap"),
    ],
)
def test_an_overlap_that_cannot_be_used(choices, message):
    with pytest.raises(UserError, match=message):
        load_scenario(site="example", **choices)
