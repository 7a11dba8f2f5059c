import math
import random
import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import shapely

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.fleet import Fleet, Limits, load_fleet
from hexpatrol.flight.returns import plan_returns
from hexpatrol.sites.assembly import load_site
from hexpatrol.world.scenario import Scenario
from hexpatrol.world.site_options import site_options
from wire import AUTOPILOTS, FIELD, NO_ZONES, Wire, make_fleet

CONFIG = Path(__file__).parents[2] / "config"
TIMES_S = np.arange(0, 260, 0.25)


def airspace_of(fleet, area=FIELD):
    return Airspace(area, NO_ZONES, [(v.pad.x, v.pad.y) for v in fleet.vehicles], fleet.limits)


def random_fleet(draw):
    """Four drones with scattered pads and uneven layers, on a convex site."""
    corners = [(draw.uniform(-130, 130), draw.uniform(-130, 130)) for _ in range(12)]
    area, pads = shapely.MultiPoint(corners).convex_hull, []
    while len(pads) < 4:
        pad = random_point(draw, area.buffer(-6))
        if all(math.dist(pad, other) >= 12 for other in pads):
            pads.append(pad)
    layers_m = np.cumsum([draw.choice([8, 8, 12, 40]) for _ in pads]) + 4
    vehicles = [
        {"altitude_m": float(layer_m), "pad": {"x": x, "y": y}}
        for layer_m, (x, y) in zip(draw.sample(list(layers_m), 4), pads, strict=True)
    ]
    return make_fleet(*vehicles, limits={"ceiling_m": 200}), area


def random_point(draw, shape):
    west, south, east, north = shape.bounds
    while True:
        point = draw.uniform(west, east), draw.uniform(south, north)
        if shapely.contains_xy(shape, *point):
            return point


def onboard_return(draw, vehicle, area, wait_s):
    """Its path, from a place and with a pace that are drawn mostly from the extremes."""
    pad = np.array([vehicle.pad.x, vehicle.pad.y])
    edge = area.exterior.interpolate(draw.random(), normalized=True).coords[0]
    start = np.array(draw.choice([pad, edge, edge, random_point(draw, area)]))
    leaves_s, speed_m_s = draw.choice([(0, 10), (20, 3), (20, 3)])
    trip_s = max(math.dist(start, pad) / speed_m_s, 1e-6)
    done = np.clip((TIMES_S - leaves_s) / trip_s, 0, 1)[:, None]
    sunk_m = draw.choice([0.7, 3, 3]) * np.maximum(0, TIMES_S - leaves_s - trip_s - wait_s)
    return np.c_[start + done * (pad - start), np.maximum(0, vehicle.altitude_m - sunk_m)]


def conflicts(share_of_wait):
    """How often two drones come within the separation and the layer spacing at once."""
    draw, limits, count = random.Random(0), Limits(), 0
    for _ in range(25):
        fleet, area = random_fleet(draw)
        returns = plan_returns(fleet, airspace_of(fleet, area))
        assert returns.allowed
        for _ in range(60):
            paths = [
                onboard_return(draw, vehicle, area, share_of_wait * wait_s)
                for vehicle, wait_s in zip(fleet.vehicles, returns.waits_s, strict=True)
            ]
            for gap in (first - second for first, second in combinations(paths, 2)):
                beside = np.hypot(gap[:, 0], gap[:, 1]) < limits.separation_m
                count += (beside & (abs(gap[:, 2]) < limits.layer_spacing_m - 1e-6)).any()
    return count


def test_returns_at_the_same_time_stay_apart():
    assert conflicts(1) == 0


@pytest.mark.parametrize("share_of_wait", [0, 0.9])
def test_with_shorter_waits_they_do_not(share_of_wait):
    assert conflicts(share_of_wait) > 0


@pytest.mark.parametrize("autopilot", AUTOPILOTS)
def test_a_drone_over_its_pad_lets_a_lower_one_pass(autopilot):
    with Wire(make_fleet(autopilot, autopilot)) as wire:
        lower, upper = wire.commission().connect().take_off().vehicles

        def steer(*goals):
            for link, seen, goal in zip(wire.links, wire.seen, goals, strict=True):
                link.send_velocity(tuple(np.clip(np.subtract(goal, seen.position) / 2, -4, 4)), 0)

        wire.run(12, lambda: steer((-20, -35, 12), (0, -35, 20)))
        wire.run(22, lambda: steer((42, -35, 12), (0, -35, 20)))
        lower.link_cut = upper.link_cut = True
        gaps_m = []
        wire.until(
            lambda: not (lower.armed or upper.armed),
            120,
            lambda: gaps_m.append(math.dist(lower.position, upper.position)),
        )
        assert 6.5 < min(gaps_m) < 10  # it passed right below
        assert math.dist(lower.position, (-20, -35, 0)) < 3
        assert math.dist(upper.position, (0, -35, 0)) < 3


def test_a_wait_that_the_battery_cannot_afford_is_refused_with_its_cures():
    area = shapely.box(-50, -50, 500, 50)
    fleet = make_fleet("px4", "px4")
    returns = plan_returns(fleet, airspace_of(fleet, area))
    assert returns.waits_s == (0, 0)
    assert re.match(r"uav1 would have to wait \d+ s over its pad for uav0", returns.refusal)

    with_reserve = make_fleet("px4", "px4", limits={"landing_battery": 0.25})
    moved = make_fleet("px4", {"pad": {"x": -40, "y": -35}})
    for cured in (with_reserve, moved):
        assert plan_returns(cured, airspace_of(cured, area)).allowed


def test_nobody_waits_for_a_ground_robot():
    fleet = make_fleet({"altitude_m": 0}, "px4")
    assert plan_returns(fleet, airspace_of(fleet)).waits_s == (0, 0)


def test_the_example_fleet_gets_a_go_and_lands_because_of_the_zone():
    site = load_site(site_options(Scenario(site=CONFIG / "sites" / "example.geojson")))
    fleet = load_fleet(CONFIG / "fleets" / "example.yaml")
    airspace, data = Airspace.of(site, fleet), fleet.model_dump()
    for vehicle, (x, y) in zip(data["vehicles"], airspace.pads, strict=True):
        vehicle["pad"] |= {"lat": None, "lon": None, "x": x, "y": y}
    with Wire(Fleet.model_validate(data), site.outline, airspace.no_fly, site.frame) as wire:
        assert [each.needs.may_return for each in wire.commission().connect().inspectors] == [
            False
        ] * 4
