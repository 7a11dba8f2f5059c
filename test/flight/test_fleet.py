import numpy as np
import pytest
import shapely
import yaml

from airfield import SQUARE, fleet_data
from hexpatrol.errors import UserError
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.fleet import Limits, load_fleet
from hexpatrol.flight.layout import made_up_fleet
from hexpatrol.sites.site import Site
from hexpatrol.world.arena import build_arena
from hexpatrol.world.scenario import load_scenario


def load(tmp_path, data):
    path = tmp_path / "fleet.yaml"
    path.write_text(yaml.safe_dump(data))
    return load_fleet(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"system_id": 7}, "both have system id 7"),
        ({"system_id": 0}, "system_id"),
        ({"name": "DRONE0"}, "two vehicles are named"),
        ({"name": "all"}, "whole fleet"),
        ({"name": "../up"}, "name"),
        ({"altitude_m": 121}, "does not fit under the ceiling"),
        ({"altitude_m": 20}, "layers must be 8 m apart"),
        ({"altitude_m": 5}, "at least 10 m above"),
        ({"altitude_m": float("nan")}, "finite"),
        ({"altitude": 40}, "Did you mean 'altitude_m'"),
        ({"autopilot": "arduplane"}, "'px4' or 'arducopter'"),
        ({"connection": "/dev/ttyUSB0"}, "serial:DEVICE:BAUD"),
        ({"connection": "udpin:127.0.0.1:99999"}, "udpin:HOST:PORT"),
        ({"pad": {"lat": 47.0}}, "lat and lon, or x and y"),
        ({"pad": [47.0, 8.0]}, "write it as {lat"),
        ({"pad": yaml.safe_load("{lat: 47,4, lon: 8,5}")}, "with decimal points"),
        ({"airframe": "hexa"}, "unknown airframe"),
    ],
)
def test_a_bad_fleet_is_refused_with_the_cause(tmp_path, change, message):
    data = fleet_data()
    data["vehicles"][0]["system_id"] = 7
    data["vehicles"][1] |= change
    with pytest.raises(UserError, match=message):
        load(tmp_path, data)


@pytest.mark.parametrize(
    "limits", [{"takeoff_battery": 0.1}, {"coast_s": 0.1}, {"pose_timeout_s": 0.1}]
)
def test_limits_that_no_flight_could_keep_are_refused(tmp_path, limits):
    with pytest.raises(UserError, match=next(iter(limits))):
        load(tmp_path, fleet_data(**limits))


def test_an_emptied_section_means_its_defaults(tmp_path):
    assert load(tmp_path, fleet_data() | {"limits": None}).limits == Limits()


def test_a_newer_fleet_file_asks_for_an_upgrade(tmp_path):
    with pytest.raises(UserError, match="Upgrade"):
        load(tmp_path, fleet_data() | {"version": 2, "swarm": True})


def test_a_vehicle_never_falls_back_to_the_default_airframe_when_the_file_has_its_own(tmp_path):
    airframes = {"heavy": {"braking_m_s2": 1}}
    fleet = load(tmp_path, fleet_data() | {"airframes": airframes})
    assert fleet.airframe_of(fleet.vehicles[0]).braking_m_s2 == 1
    with pytest.raises(UserError, match="drone0: give its airframe"):
        load(tmp_path, fleet_data() | {"airframes": airframes | {"light": {}}})


def test_a_key_file_is_found_beside_the_fleet_file(tmp_path):
    data = fleet_data()
    data["vehicles"][0] |= {"signing_key_file": "one.key", "autopilot": "PX4"}
    vehicle = load(tmp_path, data).vehicles[0]
    assert (vehicle.signing_key_file, vehicle.autopilot) == (tmp_path / "one.key", "px4")


@pytest.mark.parametrize(
    ("area", "zone", "pads", "message"),
    [
        (SQUARE, None, [(10, 10), (15, 10)], "5.0 m apart"),
        (SQUARE, None, [(10, 900)], "700 m from the area"),
        (SQUARE, shapely.box(0, 0, 20, 20), [(10, 10)], "in a no-fly zone"),
        (
            SQUARE,
            shapely.Point(-60, 0).buffer(30).exterior.buffer(2),
            [(-60, 0)],
            "cut its pad off",
        ),
        (SQUARE, shapely.box(95, 6, 105, 200), [(10, 10)], "beyond a gap narrower"),
        (shapely.box(0, 0, 8, 200), None, [(4, 10)], "too narrow"),
    ],
)
def test_an_airspace_that_cannot_be_flown_is_refused(area, zone, pads, message):
    with pytest.raises(UserError, match=message):
        Airspace(area, zone or shapely.Polygon(), pads, Limits())


def test_the_region_grows_past_the_area_only_for_a_pad_outside_it():
    assert Airspace(SQUARE, shapely.Polygon(), [(8, 8)], Limits()).region.equals(SQUARE)
    zone = shapely.box(0, -40, 100, -30)
    region = Airspace(SQUARE, zone, [(50, -60)], Limits()).region
    assert region.geom_type == "Polygon"
    assert region.covers(shapely.Point(50, -60).buffer(5))
    assert region.intersection(zone).area == 0


def test_a_made_up_fleet_that_does_not_fit_under_the_ceiling_is_refused():
    assert len(made_up_fleet(SQUARE, 14).vehicles) == 14
    with pytest.raises(UserError, match="ceiling"):
        made_up_fleet(SQUARE, 15)


@pytest.mark.parametrize(("hex_size_m", "strip_m"), [(3, 2), (15, 0)])
def test_cells_that_the_fence_margin_keeps_a_drone_out_of_are_named(hex_size_m, strip_m):
    airspace = Airspace(SQUARE, shapely.Polygon(), [(50, 50)], Limits(fence_margin_m=4))
    arena = build_arena(load_scenario(hex_size_m=hex_size_m), Site("square", SQUARE))
    from_edge_m = shapely.distance(SQUARE.exterior, shapely.points(arena.grid.centres_m))
    beyond = np.isin(np.arange(len(arena.grid)), airspace.out_of_reach(arena))
    assert beyond[from_edge_m < strip_m].all()
    assert not beyond[from_edge_m > strip_m + 2].any()
    assert beyond.any() == bool(strip_m)
