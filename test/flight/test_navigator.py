import math
import random
from itertools import pairwise

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from airfield import SQUARE, Airfield, fleet_data
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.fence import Boundary, Fence
from hexpatrol.flight.link import Telemetry
from hexpatrol.flight.motion import (
    Brakes,
    SpeedLimit,
    first_broken,
    nearest_allowed,
    offset_to_segment,
)
from hexpatrol.flight.safety.navigator import Navigator
from hexpatrol.flight.safety.team import Team

WALLED = SQUARE - shapely.box(15, 90, 185, 90.5)
angles = st.floats(0, math.tau)


@given(angles, st.lists(st.tuples(st.floats(0, 6), angles), max_size=6))
def test_the_nearest_allowed_velocity_keeps_every_limit_and_no_nearer_one_does(heading, bounds):
    limits = [SpeedLimit(speed, math.cos(angle), math.sin(angle)) for speed, angle in bounds]
    wanted = 5 * math.cos(heading), 5 * math.sin(heading)
    velocity = nearest_allowed(wanted, limits, 6)
    assert all(velocity[0] * k.x + velocity[1] * k.y <= k.speed + 1e-5 for k in limits)
    grid = [(x / 2, y / 2) for x in range(-8, 9) for y in range(-8, 9)]
    best = min(math.dist(v, wanted) for v in grid if first_broken(v, limits) is None)
    assert math.dist(velocity, wanted) <= best + 1e-5


def test_of_two_limits_that_conflict_the_first_is_kept():
    limits = [SpeedLimit(0.0, 1, 0), SpeedLimit(-3.0, -1, 0, "a team-mate")]
    assert nearest_allowed((5.0, 0.0), limits, 6)[0] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("degrees", range(0, 360, 45))
def test_a_policy_that_aims_at_the_fence_is_braked_inside_it(degrees):
    field = Airfield(1, area=WALLED).launch()
    field.fly_to(0, (100.0, 45.0))
    field.policies = {
        0: (99 * math.cos(math.radians(degrees)), 99 * math.sin(math.radians(degrees)))
    }
    field.run(40)
    assert 2 < field.clearance_m < 6


@pytest.mark.parametrize("autopilot", ["px4", "arducopter"])
@pytest.mark.parametrize("distance_m", [30, 20, 14, 8])
def test_a_link_cut_on_the_way_to_the_fence_still_stops_inside(autopilot, distance_m):
    field = Airfield(1, autopilot=autopilot).launch()
    vehicle = field.vehicles[0]
    field.policies = {0: (99.0, 0.0)}
    field.run(60, lambda: vehicle.position[0] > 200 - distance_m)
    vehicle.uplink_cut = vehicle.downlink_cut = True
    field.run(10)
    assert field.clearance_m > 1


def test_the_way_home_goes_round_a_zone():
    field = Airfield(1, area=WALLED).launch()
    for point in [(193.0, 60.0), (193.0, 130.0), (100.0, 130.0)]:
        field.fly_to(0, point)
    field.machines[0].order(Order.RETURN)
    field.run(90)
    assert field.on_pad()
    assert field.clearance_m > 2


def test_a_pad_behind_a_zone_is_left_and_found_again():
    area = SQUARE - shapely.box(5, 3, 60, 30)
    field = Airfield(1, area=area, pad_y=-10.0).launch()
    field.machines[0].order(Order.RETURN)
    field.run(90)
    assert field.on_pad()
    assert field.clearance_m > 2


def test_policies_that_aim_at_each_other_stay_apart_even_seen_from_above():
    field = Airfield(2).launch()
    field.fly_to(1, (150.0, 150.0))
    field.aim(0, field.vehicles[1])
    field.aim(1, field.vehicles[0])
    gaps_m = []
    field.run(60, lambda: gaps_m.append(math.dist(*(v.position[:2] for v in field.vehicles))))
    assert 8 < min(gaps_m) < 25


def test_a_drone_that_sits_over_a_pad_gives_way_to_a_climb_and_a_descent():
    field = Airfield(2)
    field.machines[0].order(Order.START)
    field.reach(State.PATROL)
    field.fly_to(0, field.airspace.pads[1])
    field.machines[1].order(Order.START)
    field.reach(State.PATROL, 1, within_s=60)
    field.fly_to(1, (120.0, 60.0))
    field.machines[1].order(Order.RETURN)
    field.run(90)
    assert field.on_pad(1)
    assert field.referee.closest_m > 6


def test_two_drones_pass_in_a_corridor_too_narrow_to_go_round():
    area = shapely.box(0, 0, 60, 40) | shapely.box(20, 0, 34, 200)
    field = Airfield(2, area=area).launch()
    field.fly_to(0, (27.0, 180.0))
    field.fly_to(1, (27.0, 100.0))
    field.machines[0].order(Order.RETURN)
    field.run(120)
    assert field.on_pad(0)
    assert field.referee.closest_m > 6


@pytest.mark.parametrize("fault", ["silent", "piloted"])
def test_the_keep_out_around_a_drone_that_we_do_not_steer_grows(fault):
    field = Airfield(2).launch()
    field.fly_to(1, (100.0, 100.0))
    field.aim(0, (100.0, 100.0))
    field.run(30)
    field.vehicles[1].pilot_takes_over()
    if fault == "silent":
        field.kill_node(1)
    gaps_m = []
    for _ in range(3):
        field.run(10)
        gaps_m.append(math.dist(field.vehicles[0].position[:2], (100, 100)))
    assert gaps_m[0] + 8 < gaps_m[1] < gaps_m[2] - 5


@pytest.mark.parametrize("speed", [10, 20])
def test_a_fast_drone_that_turns_back_along_the_fence_still_brakes_for_it(speed):
    data = fleet_data(1, pad_y=80.0) | {"airframes": {"fast": {"max_speed_m_s": speed}}}
    data["vehicles"][0]["pad"]["x"] = 90.0
    field = Airfield(area=shapely.box(0, 0, 600, 600), data=data).launch()
    field.policies[0] = (-0.45 * speed, 0.89 * speed)
    assert field.run(60, lambda: field.vehicles[0].position[0] < 2.2 * speed)
    field.policies[0] = (0.0, -speed)
    field.run(12)
    assert field.clearance_m > 3


def test_a_slow_link_brakes_as_if_it_were_nearer_by_its_lag():
    field = Airfield(1)

    def allowed_m_s(x, lag_s):
        navigator = Navigator(0, field.fleet, field.airspace, Team(0, 1), lag_s)
        seen = Telemetry(pose_s=0.0, position=(x, 100.0, 15.0), velocity=(5.0, 0.0, 0.0))
        return navigator.cruise(seen, (6.0, 0.0), 15.0, 0.0)[0]

    assert allowed_m_s(183, 0.4) == pytest.approx(allowed_m_s(185, 0.0))
    assert allowed_m_s(183, 0.4) < allowed_m_s(183, 0.0) - 0.5


@pytest.mark.parametrize("gap_m", [22, 17, 12])
def test_a_link_cut_on_a_fast_slant_towards_the_fence_still_stops_inside(gap_m):
    airframes = {"fast": {"max_speed_m_s": 18, "airspeed_m_s": 25}}
    data = fleet_data(1, pad_y=120.0, onboard_returns=False) | {"airframes": airframes}
    field = Airfield(area=shapely.box(0, 0, 1500, 200), data=data).launch()
    vehicle, field.policies[0] = field.vehicles[0], (17.0, -6.0)
    assert field.run(60, lambda: vehicle.position[1] < gap_m)
    vehicle.uplink_cut = vehicle.downlink_cut = True
    field.run(15)
    assert field.clearance_m > 0


def test_a_boundarys_remembered_squares_give_the_answers_of_its_shape():
    shape = shapely.box(-70, -70, 70, 70) - shapely.Point(9, 9).buffer(20)
    shape -= shapely.box(-60, -31, 40, -30.5)
    boundary, draw = Boundary(shape), random.Random(1)
    rings = shapely.get_rings(shapely.orient_polygons(shape.simplify(0.2)))
    corners = [shapely.get_coordinates(ring) for ring in rings]
    edges = [(tuple(a), tuple(b)) for ring in corners for a, b in pairwise(ring.tolist())]
    for _ in range(2000):
        x, y = draw.uniform(-80, 80), draw.uniform(-80, 80)
        assert boundary.holds(x, y) == shapely.contains_xy(shape, x, y)
        near = {edge for edge in edges if math.hypot(*offset_to_segment(x, y, *edge)) < 25}
        assert near <= set(boundary.edges_near(x, y, 25))
    assert not boundary.holds(math.nan, 0)


@pytest.mark.parametrize("outside_m", [-0.15, -1e-9, 0, 1e-9, 0.15, 0.3])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_drone_on_the_very_edge_is_led_inside(outside_m, reverse):
    shape = shapely.box(0, 0, 100, 100) - shapely.box(40, 40, 60, 60)
    fence = Fence(Boundary(shape.reverse() if reverse else shape), 4, Brakes(2, 0.8, 1), 6)
    for x_m, inward in ((100 + outside_m, -1), (60 - outside_m, 1)):
        east_m_s, _ = nearest_allowed((-6 * inward, 0), fence.limits(x_m, 50, 0, 0, 6), 6)
        assert east_m_s * inward > 2
        assert not fence.holds_surely(x_m, 50)
