"""What every flight relies on."""

import math
from functools import partial

import pytest

from hexpatrol.flight.alarms.alarm import Stage
from hexpatrol.flight.alarms.dispatcher import Dispatcher
from hexpatrol.flight.alarms.messages import Summons
from hexpatrol.flight.alarms.targets import find_target
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.conformance import check_conformance, find_simulator
from hexpatrol.flight.reasons import Code
from hexpatrol.sites.site import Site
from wire import AUTOPILOTS, make_fleet

pytestmark = pytest.mark.parametrize("autopilot", AUTOPILOTS)
case = pytest.mark.case


@case("pre-flight, fence upload, patrol and every order")
def test_every_order(ready):
    patrol = ready().start()
    [vehicle] = patrol.vehicles
    patrol.order(Order.HOLD)
    patrol.run(8)
    held = vehicle.position
    patrol.run(5)
    assert math.dist(held, vehicle.position) < 1.5
    patrol.order(Order.RESUME)
    patrol.fly_to(0, 30, 30)
    patrol.order(Order.LAND)
    patrol.reach(State.LANDING)
    patrol.until(lambda: vehicle.mode_name.lower() == "land", 5)
    assert patrol.order(Order.RETURN) == [True]
    assert patrol.down() < 2

    patrol.await_readiness()
    patrol.start().exempt.add(0)
    patrol.order(Order.KILL)
    assert patrol.until(lambda: not vehicle.armed) < 2


@pytest.mark.parametrize("delay_s", [0.1, 0.3, 0.5, 0.7])
def test_an_order_that_chases_our_own_landing_command_takes_effect(ready, delay_s):
    patrol = ready().start()
    patrol.order(Order.LAND)
    patrol.reach(State.LANDING)
    patrol.run(delay_s)
    assert patrol.order(Order.RETURN) == [True]
    assert patrol.down() < 2


@case("pilot takeover")
def test_a_pilot_takes_it_and_hands_it_back(ready):
    patrol = ready().start()
    [vehicle] = patrol.vehicles
    patrol.fly_to(0, 0, 0)
    vehicle.pilot_takes_over()
    assert patrol.reach(State.OVERRIDDEN) < 2
    patrol.run(1)
    orders, mode = vehicle.orders, vehicle.mode_name
    assert patrol.order(Order.RETURN) == [False]
    patrol.run(12)
    assert (vehicle.orders, vehicle.mode_name, vehicle.airborne) == (orders, mode, True)
    assert patrol.order(Order.RESUME) == [True]
    patrol.reach(State.PATROL)
    assert Code.PILOT_OVERRULED not in patrol.codes()


@case("RC loss")
def test_the_pilots_radio_is_lost(ready):
    patrol = ready().start()
    patrol.vehicles[0].rc_lost = True
    assert patrol.down() < 3
    assert Code.FAILSAFE_ACTED in patrol.codes(event="alert")


@case("signing")
def test_a_signed_flight(stock, tmp_path):
    patrol, key = stock().commission(), bytes(range(32))
    (tmp_path / "key").write_text(key.hex())
    patrol.vehicles[0].require_signing(key)
    patrol.connect().inspectors[0].begin()
    patrol.until(lambda: patrol.links[0].poll() and patrol.inspectors[0].verdict() is not None)
    assert "give it a signing_key_file" in " ".join(patrol.inspectors[0].verdict())
    patrol.disconnect()
    patrol.start_nodes(signing_key_file=tmp_path / "key").start().order(Order.RETURN)
    assert patrol.down() < 2


@case("three vehicles on one port")
def test_three_vehicles_on_one_port(ready, autopilot):
    shared = {"autopilot": autopilot, "connection": "udpin:127.0.0.1:14550"}
    patrol = ready(make_fleet(shared, shared, shared)).start()
    assert len({vehicle.connection for vehicle in patrol.fleet.vehicles}) == 1
    patrol.order(Order.RETURN)
    assert patrol.down() < 2


@case("battery relief")
def test_a_spare_relieves_a_drone_whose_battery_runs_down(ready, autopilot):
    fleet = make_fleet(autopilot, {"autopilot": autopilot, "spare": True}, endurance_s=300)
    patrol = ready(fleet).start()
    assert patrol.order(Order.RELEASE, 1) == [True]
    assert patrol.down(0, limit_s=300) < 2
    assert Code.RELIEVED in patrol.codes(0)
    assert patrol.machines[1].state is State.PATROL


@case("conformance, after which it can arm")
def test_conformance_leaves_it_able_to_arm(stock, tmp_path):
    patrol = stock()
    simulator = find_simulator(patrol.fleet.vehicles[0].connection, 1, patrol.clock, patrol.wait)
    checks = check_conformance(simulator, tmp_path, patrol.clock, patrol.wait, lambda check: None)
    assert all(check.passed for check in checks), checks
    patrol.run(12)
    patrol.connect()
    patrol.until(lambda: patrol.links[0].poll() and patrol.links[0].status.latest.get(1))
    assert patrol.links[0].status.may_arm


@case("an alarm, and a responder that a pilot takes")
def test_an_alarm_is_answered_and_handed_on(pair, tell):
    spot, site = (-25, 30), Site("field", pair.airspace.area)
    dispatcher = Dispatcher(pair.fleet, partial(find_target, site, pair.airspace, None))
    tick = pair.tick

    def dispatch():
        dispatcher.tick([(machine.beacon, 0) for machine in pair.machines.values()], pair.now_s)
        for machine in pair.machines.values():
            machine.hear_alarms(dispatcher.callouts)
        tick()

    pair.tick = dispatch
    pair.aim(0, 30, -10)
    pair.fly_to(1, 30, 35)
    pair.run(10)
    shortest_s = math.dist(pair.vehicles[1].position[:2], spot) / 6
    dispatcher.serve(Summons(place=spot, watch_s=30, stay=0), pair.now_s)
    [alarm] = dispatcher.open
    pair.until(lambda: alarm.stage is Stage.WATCHING, 30)
    tell(f"answered in {alarm.response_s:.1f} s, where the bare flight takes {shortest_s:.1f} s")
    assert alarm.response_s <= 1.2 * shortest_s + 5
    pair.run(8)
    assert math.dist(pair.vehicles[1].position[:2], spot) < 2
    pair.vehicles[1].pilot_takes_over()
    pair.reach(State.OVERRIDDEN, 1)
    pair.until(lambda: alarm.responder == 0, 5)
    pair.run(3)
    assert pair.order(Order.RESUME, 1) == [True]
    pair.until(lambda: alarm.stage is Stage.WATCHED, 90)
    assert alarm.responders == ["uav1", "uav0"]
    pair.reach(State.PATROL, limit_s=10)
