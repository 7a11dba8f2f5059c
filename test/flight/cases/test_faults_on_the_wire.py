"""The safety layer, the link and the emulator together, judged from the vehicles' true state."""

import math

import pytest
import shapely

from hexpatrol.flight.alarms.messages import Callout
from hexpatrol.flight.beacon import Order, State
from wire import AUTOPILOTS, FIELD, make_fleet

pytestmark = pytest.mark.parametrize("autopilot", AUTOPILOTS)
case = pytest.mark.case
ZONE = shapely.box(-35, -5, 0, 10)


def test_nothing_arms_until_the_order_and_take_offs_are_staggered(ready, autopilot):
    patrol = ready(make_fleet(autopilot, autopilot))
    patrol.run(10)
    assert [vehicle.orders for vehicle in patrol.vehicles] == [0, 0]
    patrol.order(Order.START)
    patrol.until(lambda: any(vehicle.airborne for vehicle in patrol.vehicles))
    assert patrol.until(lambda: all(vehicle.airborne for vehicle in patrol.vehicles)) > 4


@case("pre-flight refuses an unsafe parameter")
def test_a_no_go_keeps_it_on_the_ground(ready, autopilot):
    patrol = ready(make_fleet(autopilot))
    name = "COM_OBL_RC_ACT" if autopilot == "px4" else "FS_GCS_ENABLE"
    patrol.vehicles[0].parameters[name] = 0
    patrol.order(Order.START)
    patrol.reach(State.GROUNDED)
    assert name in patrol.machines[0].reason
    assert patrol.vehicles[0].orders == 0


@case("pads 12 m apart in height, and different origins")
def test_layers_hold_over_pads_at_different_heights(ready, autopilot):
    fleet = make_fleet(
        *(
            {"autopilot": autopilot, "altitude_m": layer_m, "pad": pad}
            for layer_m, pad in (
                (20, {"x": -30, "y": -35, "height_m": 10}),
                (28, {"x": 30, "y": -35, "height_m": -2}),
            )
        )
    )
    patrol = ready(fleet)

    def on_layers():
        heights_m = [vehicle.position[2] for vehicle in patrol.vehicles]
        assert heights_m == pytest.approx([20, 28], abs=1.5)
        for vehicle, machine in zip(patrol.vehicles, patrol.machines.values(), strict=True):
            assert math.dist(vehicle.position, machine.beacon.position) < 2

    patrol.start().run(20, on_layers)
    patrol.order(Order.RETURN)
    assert patrol.down() < 3


@pytest.mark.parametrize(
    "fault",
    [pytest.param({"loss": 0.3}, marks=case("30% loss")), {"drop_acks": True}, {"garbage": True}],
    ids=str,
)
def test_a_bad_link_changes_nothing(ready, autopilot, fault):
    patrol = ready(make_fleet(autopilot, autopilot))
    for vehicle in patrol.vehicles:
        vars(vehicle).update(fault)
    patrol.start().run(20)
    assert all(patrol.order(Order.RETURN))
    assert patrol.down() < 3
    assert State.OVERRIDDEN not in patrol.visited(0) | patrol.visited(1)


@case("a killed policy")
def test_a_frozen_policy_holds_and_then_goes_home(pair):
    del pair.policies[1]
    assert pair.reach(State.HOLD, 1) < 3
    pair.run(8)
    assert math.hypot(*pair.vehicles[1].velocity) < 1
    assert pair.down(1) < 3
    assert pair.machines[0].state is State.PATROL


@case("a killed vehicle node")
def test_a_dead_node_leaves_it_to_the_onboard_failsafe(pair):
    del pair.machines[1]
    assert pair.down(1) < 3
    assert pair.vehicles[0].airborne


@pytest.mark.parametrize("gap_s", [0.3, 8])
def test_a_restarted_node_neither_takes_over_nor_cancels_the_failsafe(pair, gap_s):
    del pair.machines[1]
    pair.run(gap_s)
    orders = pair.vehicles[1].orders
    pair.restart_node(1)
    assert pair.down(1) < 3
    pair.run(5)
    assert pair.vehicles[1].orders == orders


@pytest.mark.parametrize("airborne", [False, True])
def test_a_node_that_dies_during_take_off_leaves_nothing_hovering(ready, autopilot, airborne):
    patrol = ready(make_fleet(autopilot))
    [vehicle] = patrol.vehicles
    patrol.order(Order.START)
    patrol.until(lambda: vehicle.armed and vehicle.airborne == airborne)
    patrol.machines.clear()
    assert patrol.down(limit_s=45) < 3


@pytest.mark.parametrize("cut_s", [pytest.param(0.6, marks=case("a short link cut")), 3, 9, 200])
def test_a_cut_link_ends_at_the_pad_or_back_on_patrol(pair, cut_s):
    vehicle = pair.vehicles[1]
    vehicle.link_cut, mends_s = True, pair.now_s + cut_s
    pair.until(lambda: pair.now_s > mends_s or not vehicle.armed, 210)
    vehicle.link_cut = False
    pair.run(5)
    if cut_s < 1:
        assert pair.machines[1].state is State.PATROL
    elif pair.machines[1].state is not State.PATROL:
        assert pair.down(1) < 3


@pytest.mark.parametrize("jump_m", [None, 30])
def test_with_lost_or_false_gps_it_lands(pair, jump_m):
    vehicle = pair.vehicles[1]
    pair.exempt.add(1)
    if jump_m:
        vehicle.jump_gps(0, -jump_m)
    else:
        vehicle.gps_lost = True
    assert pair.until(lambda: vehicle.mode_name.lower() in ("land", "descend")) < 8
    pair.down(1)
    assert not vehicle.crashed
    assert pair.vehicles[0].airborne


def test_after_a_reboot_in_the_air_nothing_arms_it_again(pair):
    vehicle = pair.vehicles[1]
    pair.exempt.add(1)
    vehicle.reboot()
    pair.run(30, lambda: vehicle.armed and pytest.fail("armed again"))
    assert pair.machines[1].state is State.GROUNDED
    assert pair.vehicles[0].airborne


def test_a_sagging_battery_comes_home_and_a_fresh_one_rejoins(pair):
    vehicle = pair.vehicles[1]
    vehicle.sag_battery(0.12)
    assert pair.down(1) < 3
    assert vehicle.charge > 0.03
    vehicle.swap_battery()
    pair.run(10)
    pair.await_readiness()
    assert not vehicle.armed
    assert pair.order(Order.RELEASE, 1) == [True]
    pair.reach(State.PATROL, 1)


@pytest.mark.parametrize(
    "heading_deg", [45, pytest.param(120, marks=case("a policy that rams the fence"))]
)
def test_a_policy_cannot_push_it_through_the_fence_or_a_zone(ready, autopilot, heading_deg):
    patrol = ready(make_fleet(autopilot), no_fly=ZONE)
    heading = math.radians(heading_deg)
    patrol.policies[0] = lambda _: (50 * math.cos(heading), 50 * math.sin(heading))
    patrol.start().run(25)
    edge = patrol.airspace.area.boundary
    assert edge.distance(shapely.Point(patrol.vehicles[0].position[:2])) < 8
    assert patrol.machines[0].state is State.PATROL  # the onboard fence was never reached


def test_the_way_home_goes_round_a_zone_and_the_failsafe_lands_instead(ready, autopilot):
    patrol = ready(make_fleet(autopilot, autopilot), no_fly=ZONE)
    patrol.start()

    def behind_the_zone(index):
        x, y, _ = patrol.vehicles[index].position
        return (15 if y < 15 else -20) + 25 * index - x, 30 - y

    patrol.policies.update({0: behind_the_zone, 1: behind_the_zone})
    patrol.until(lambda: math.dist(patrol.vehicles[0].position[:2], (-20, 30)) < 3)
    patrol.order(Order.RETURN, 0)
    assert patrol.down(0) < 3
    del patrol.machines[1]
    assert patrol.down(1) > 50


@case("policies that ram each other")
def test_policies_that_ram_each_other_stay_apart(pair):
    def ram(index):
        here, there = pair.vehicles[index].position, pair.vehicles[1 - index].position
        return 20 * (there[0] - here[0]), 20 * (there[1] - here[1])

    pair.policies.update({0: ram, 1: ram})
    pair.run(20)
    assert math.dist(*(vehicle.position[:2] for vehicle in pair.vehicles)) > 7
    pair.order(Order.RETURN, 1)  # down through the other's layer, with that one on its tail
    assert pair.down(1) < 3


def bring_to(patrol, state):
    """Returns with vehicle 0 in `state`."""
    vehicle = patrol.vehicles[0]
    if state is not State.GROUNDED:
        patrol.order(Order.START)
    if state in (State.HOLD, State.RETURN, State.DESCEND, State.LANDING):
        patrol.reach(State.PATROL)
        patrol.order(Order.HOLD if state is State.HOLD else Order.RETURN)
    elif state is State.INVESTIGATE:
        patrol.reach(State.PATROL)
        patrol.machines[0].hear_alarms([Callout(1, (0, 0), 10, 0)])
    elif state is State.GLITCH:
        patrol.reach(State.PATROL)
        vehicle.gps_lost = True
    elif state in (State.BLIND, State.FAILSAFE, State.OVERRIDDEN, State.RESUMING):
        patrol.reach(State.PATROL)
        if state in (State.BLIND, State.FAILSAFE):
            vehicle.link_cut = True
        else:
            vehicle.pilot_takes_over(
                mode={"Offboard": "Hold", "GUIDED": "BRAKE"}[vehicle.mode_name]
            )
            patrol.reach(State.OVERRIDDEN)
        if state is State.RESUMING:
            patrol.until(lambda: patrol.now_s - patrol.machines[0].telemetry.heard_s > 0.15)
            patrol.order(Order.RESUME)
            return
    patrol.reach(state)
    if state is State.LANDING:
        patrol.run(1)
    elif state is State.TAKEOFF:
        patrol.until(lambda: vehicle.airborne)


@pytest.mark.parametrize("state", State, ids=lambda state: state.value)
def test_the_pilot_wins_in_every_state(ready, autopilot, state):
    fleet = make_fleet({"autopilot": autopilot, "altitude_m": 25, "pad": {"x": 0, "y": -75}})
    patrol = ready(fleet, area=FIELD)
    [vehicle], machine = patrol.vehicles, patrol.machines[0]
    bring_to(patrol, state)
    assert machine.state is state
    vehicle.pilot_takes_over()
    vehicle.link_cut, vehicle.gps_lost, flying = False, False, vehicle.airborne

    def pilot_has_it():
        assert (vehicle.mode_name, vehicle.armed) == (vehicle.autopilot.PILOT_MODE, flying)

    patrol.run(1.5, pilot_has_it)
    orders = vehicle.orders
    patrol.order(Order.RETURN)
    patrol.order(Order.LAND)
    patrol.run(8, pilot_has_it)
    assert vehicle.orders == orders
    if flying:
        assert patrol.order(Order.RESUME) == [True]
        patrol.reach(State.PATROL)
