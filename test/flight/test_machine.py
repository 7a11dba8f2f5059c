import math
from itertools import pairwise

import pytest

from airfield import Airfield
from hexpatrol.flight.alarms.messages import Callout
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.link import Mode


def test_nothing_arms_until_the_fleet_is_started():
    field = Airfield(3, spares=1)
    assert field.machines[2].order(Order.RELEASE).accepted
    field.order_all(Order.RESUME)
    field.run(60)
    assert [vehicle.commands_received for vehicle in field.vehicles] == [0, 0, 0]


def test_take_offs_are_staggered_and_end_on_each_vehicles_layer():
    field = Airfield(4).launch()
    times_s = [decision.time_s for _, decision in field.entered(State.TAKEOFF)]
    assert len(times_s) == 4
    assert min(later - earlier for earlier, later in pairwise(times_s)) >= 5
    field.run(5)
    assert [v.position[2] for v in field.vehicles] == pytest.approx([15, 23, 31, 39], abs=1)


def test_a_no_go_keeps_that_vehicle_on_the_ground_and_says_why():
    field = Airfield(3)
    field.vehicles[0].objections = ["the fence is off"]
    field.vehicles[1].charge = 0.4
    field.run(1)
    assert "battery at 40%" in field.order_all(Order.START)[1].reason
    field.reach(State.PATROL, 2)
    assert field.machines[0].reason == "no-go: the fence is off"
    assert [vehicle.armed for vehicle in field.vehicles] == [False, False, True]


def test_a_spare_is_checked_again_just_before_it_arms():
    field = Airfield(2, spares=1).launch()
    field.machines[1].order(Order.RELEASE)
    field.run(60)
    field.vehicles[1].objections = ["no GPS"]
    field.machines[0].order(Order.RETURN)
    field.run(30)
    assert field.machines[1].reason == "no-go: no GPS"
    assert field.vehicles[1].commands_received == 0


def test_a_hold_says_that_it_cost_the_spare_its_release():
    field = Airfield(2, spares=1)
    field.machines[1].order(Order.RELEASE)
    assert field.order_all(Order.HOLD)[1].reason.startswith("release withdrawn")
    assert field.order_all(Order.RESUME)[1].reason.endswith("until it is released")


def test_a_team_mate_that_was_never_heard_is_a_no_go():
    field = Airfield(2)
    field.kill_node(1)
    field.run(1)
    field.start_node(0)
    field.run(1)
    assert "drone1" in field.machines[0].order(Order.START).reason


def test_hold_resume_return_and_land():
    field = Airfield(2).launch()
    field.policies = {0: (0.0, 5.0), 1: (3.0, 4.0)}
    field.run(10)
    field.order_all(Order.HOLD)
    field.run(8)
    held = field.vehicles[0].position
    field.run(60)
    assert math.dist(held, field.vehicles[0].position) < 2
    field.order_all(Order.RESUME)
    field.run(8)
    assert field.vehicles[0].position[1] > held[1] + 20
    there = field.vehicles[1].position
    field.machines[0].order(Order.RETURN)
    field.machines[1].order(Order.LAND)
    field.run(90)
    assert field.on_pad(0)
    assert not field.vehicles[1].armed
    assert math.dist(field.vehicles[1].position[:2], there[:2]) < 12


def test_kill_stops_the_motors_in_the_air():
    field = Airfield(1).launch()
    field.machines[0].order(Order.KILL)
    field.run(0.6)
    assert field.vehicles[0].airborne
    assert not field.vehicles[0].armed


def test_a_kill_that_cannot_be_delivered_expires():
    field = Airfield(1).launch()
    vehicle = field.vehicles[0]
    vehicle.downlink_cut = True
    field.machines[0].order(Order.KILL)
    field.run(8)
    vehicle.downlink_cut = False
    assert not field.run(60, lambda: vehicle.airborne and not vehicle.armed)


def bring_to(state):
    field = Airfield(1, pad_y=-30.0)
    vehicle, machine = field.vehicles[0], field.machines[0]
    machine.order(Order.START)
    if state not in (State.STANDBY, State.LAUNCH, State.TAKEOFF, State.CLIMB, State.TRANSIT):
        field.reach(State.PATROL)
        if state is State.BLIND:
            vehicle.downlink_cut = True
        elif state is State.GLITCH:
            vehicle.gps_lost = True
        elif state is State.INVESTIGATE:
            machine.hear_alarms([Callout(1, field.airspace.entry(0), 10, 0)])
        elif state is State.RESUMING:
            vehicle.pilot_takes_over()
            field.reach(State.OVERRIDDEN)
            machine.order(Order.RESUME)
        elif state is not State.PATROL:
            machine.order(Order.HOLD if state is State.HOLD else Order.RETURN)
    field.reach(state)
    vehicle.downlink_cut = False
    return field


@pytest.mark.parametrize(
    "state", sorted(set(State) - {State.GROUNDED, State.CHECKING, State.FAILSAFE, State.OVERRIDDEN})
)
def test_the_pilot_wins_in_every_state(state):
    field = bring_to(state)
    vehicle = field.vehicles[0]
    if state in (State.TAKEOFF, State.LAUNCH):
        field.run(3, lambda: vehicle.airborne)
    vehicle.pilot_takes_over()
    field.run(0.8)  # the news takes two ticks
    commands = vehicle.commands_received
    vehicle.charge = 0.1
    for order in (Order.RETURN, Order.LAND, Order.HOLD, Order.KILL):
        assert field.machines[0].order(order).accepted == (not vehicle.armed)
        if not vehicle.armed:
            break
    field.machines[0].close_down()
    field.run(30)
    assert vehicle.commands_received == commands
    assert vehicle.mode is Mode.MANUAL


def test_an_operator_resumes_after_a_pilot_but_not_outside_the_fence():
    field = Airfield(1).launch()
    vehicle = field.vehicles[0]
    vehicle.pilot_takes_over((0.0, -3.0, 1.0))
    field.run(10)
    assert "outside the fence" in field.machines[0].order(Order.RESUME).reason
    vehicle.stick = (0.0, 3.0, 0.0)
    field.run(15)
    assert field.machines[0].order(Order.RESUME).accepted
    field.reach(State.PATROL)
    assert vehicle.position[2] == pytest.approx(15, abs=1.5)


@pytest.mark.parametrize("last_words", [None, (math.nan, 1.0), (math.inf, 0.0)])
def test_an_expired_command_means_hold_then_return(last_words):
    field = Airfield(1).launch()
    field.policies = {0: (3.0, 4.0)}
    field.run(10)
    field.policies = {0: last_words} if last_words else {}
    field.reach(State.HOLD, within_s=2.5)
    field.run(10)
    assert math.hypot(*field.vehicles[0].velocity) < 0.7
    field.reach(State.RETURN, within_s=6)
    field.run(80)
    assert field.on_pad()


def test_a_flickering_pose_does_not_keep_a_dead_policys_drone_out():
    field = Airfield(1).launch()
    field.policies = {}
    for _ in range(20):
        field.vehicles[0].downlink_cut = True
        field.run(1.6)
        field.vehicles[0].downlink_cut = False
        field.run(1.6)
    assert field.on_pad()


@pytest.mark.parametrize("autopilot", ["px4", "arducopter"])
def test_an_expired_pose_means_hold_then_the_onboard_return(autopilot):
    field = Airfield(1, autopilot=autopilot).launch()
    field.policies = {0: (3.0, 4.0)}
    field.run(15)
    field.vehicles[0].downlink_cut = True
    field.run(10)
    assert field.state() is State.BLIND
    assert math.hypot(*field.vehicles[0].velocity) < 0.7
    field.run(90)
    assert field.on_pad()
    assert field.machines[0].finished


@pytest.mark.parametrize("fault", [{"gps_lost": True}, {"gps_offset": (25.0, 0.0)}])
def test_without_a_true_position_it_holds_and_then_lands(fault):
    field = Airfield(1).launch()
    vars(field.vehicles[0]).update(fault)
    field.run(4)
    assert field.state() is State.GLITCH
    field.run(3.2)
    assert field.vehicles[0].mode is Mode.LAND


@pytest.mark.parametrize("autopilot", ["px4", "arducopter"])
def test_a_restarted_node_neither_takes_over_nor_holds_off_the_failsafe(autopilot):
    field = Airfield(1, autopilot=autopilot).launch()
    field.fly_to(0, (100.0, 100.0))
    field.kill_node(0)
    field.start_node(0)
    commands = field.vehicles[0].commands_received
    field.run(1)
    assert not field.machines[0].order(Order.START).accepted
    field.run(200)
    assert field.on_pad()
    assert field.vehicles[0].commands_received == commands


def test_closing_down_flies_home_and_launches_no_spare():
    field = Airfield(2, spares=1).launch()
    field.machines[1].order(Order.RELEASE)
    field.fly_to(0, (100.0, 100.0))
    for machine in field.machines.values():
        machine.close_down()
    assert not field.machines[0].finished
    assert not field.machines[1].order(Order.RELEASE).accepted
    assert field.run(90, lambda: field.machines[0].finished)
    assert field.on_pad()
    assert field.vehicles[1].commands_received == 0


def test_every_decision_is_logged_with_a_reason():
    field = Airfield(1).launch()
    field.policies = {0: (-5.0, 0.0)}
    field.run(10)
    field.machines[0].order(Order.START)
    assert all(decision.reason for _, decision in field.decisions)
    assert {d.event for _, d in field.decisions} == {"state", "order", "limit", "refused"}


def test_a_landing_for_want_of_battery_is_not_resumed():
    field = Airfield(1).launch()
    field.fly_to(0, (180, 180))
    field.vehicles[0].charge = 0.03
    field.reach(State.LANDING)
    assert not field.machines[0].order(Order.RESUME).accepted
    assert field.state() is State.LANDING
