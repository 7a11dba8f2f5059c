import math

import pytest

from flight_graph import write_site
from hexpatrol.errors import UserError
from hexpatrol.experiments.run import prepare
from hexpatrol.flight.deployment import deploy, made_up_arena, made_up_layer_m
from hexpatrol.flight.fleet import Fleet
from hexpatrol.nodes.patrol.run_info import RunInfo, read_run_info
from hexpatrol.world.scenario import load_scenario

WIDTH = 2 * math.tan(math.radians(30))  # of the default camera's view, for each metre of height


@pytest.fixture
def deployed(tmp_path):
    def make(layers_m=(48, 40), camera=None, **settings):
        vehicles = [
            {"name": f"d{k}", "altitude_m": layer_m, "pad": {"x": 20 * k, "y": 0}}
            for k, layer_m in enumerate(layers_m)
        ]
        airframes = {"quad": {"camera": camera}} if camera else {}
        fleet = Fleet.model_validate({"airframes": airframes, "vehicles": vehicles})
        return deploy(load_scenario(site=write_site(tmp_path, 90), **settings), fleet)

    return make


@pytest.mark.parametrize(
    ("given", "hex_size_m", "fov_deg"),
    [
        ({}, 40 * WIDTH * 0.8, 60),
        ({"overlap": 0.5}, 40 * WIDTH * 0.5, 60),
        ({"camera": {"fov_deg": 90}}, 64, 90),
        ({"fov_deg": 90}, 64, 90),
        ({"fov_deg": 90, "altitude_m": 40, "camera": {"fov_deg": 90}}, 64, 90),
        ({"fov_deg": 90, "altitude_m": 20, "camera": {"pixels": 4000}}, 32, 90),
        ({"hex_size_m": 15}, 15, 60),
    ],
)
def test_the_lowest_layer_and_its_camera_set_the_cells(deployed, given, hex_size_m, fov_deg):
    flown = deployed(**given)
    assert flown.arena.rules.hex_size_m == pytest.approx(hex_size_m)
    assert flown.arena.lookout.layers_m == (48, 40)
    assert {camera.fov_deg for camera in flown.arena.lookout.cameras} == {fov_deg}
    assert deploy(flown.scenario, flown.fleet).arena.rules == flown.arena.rules


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fov_deg": 60, "altitude_m": 60}, "altitude: 60 m is above d1's layer at 40 m"),
        ({"fov_deg": 90, "camera": {"fov_deg": 60}}, "fov: 90° is not the 60°"),
        ({"camera": {"resolution_m": 0.024}}, "d0 would fly 48 m .* from 45 m or less"),
        ({"layers_m": (0,), "revisit": 60}, "ground robots have no camera"),
    ],
)
def test_what_the_fleet_would_belie_is_refused(deployed, given, message):
    with pytest.raises(UserError, match=message):
        deployed(**given)


@pytest.mark.parametrize(
    ("given", "vehicles", "layer_m"),
    [
        ({}, 3, 30),
        ({}, 14, 16),
        ({"altitude_m": 60}, 14, 60),
        ({"hex_size_m": 36}, 3, 39),
        ({"hex_size_m": 100}, 3, 104),
        ({"ceiling_m": 40}, 3, 24),
    ],
)
def test_a_made_up_fleet_flies_as_high_as_its_cells_need_if_it_fits(given, vehicles, layer_m):
    scenario = load_scenario(site="example", **given)
    assert made_up_layer_m(scenario, made_up_arena(scenario), vehicles) == layer_m


def test_ground_robots_are_scored_by_their_cells(deployed):
    arena = deployed(layers_m=(0, 0)).arena
    assert (arena.lookout, arena.rules.hex_size_m) == (None, 15)


def test_a_policys_node_gets_the_worlds_spots_and_limits(deployed):
    flown = deployed(camera={"fov_deg": 45}, revisit=200)
    run = prepare(flown.scenario, flown.arena)
    theirs, ours = read_run_info(RunInfo.of(run, 0, 2).to_json()).arena(), flown.arena
    assert theirs.rules == ours.rules
    assert (theirs.spots.viewpoints_m == ours.spots.viewpoints_m).all()
    assert set(theirs.spots.limits_s) == {200}
