"""Every state ends, the way home counts the wind, and nothing leaks into the next sortie."""

import random
from itertools import pairwise

import pytest
import shapely

from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.reasons import Code
from hexpatrol.flight.safety.states import TABLE
from wire import AUTOPILOTS, make_fleet

pytestmark = pytest.mark.parametrize("autopilot", AUTOPILOTS)
case = pytest.mark.case


@case("a second sortie")
def test_a_second_sortie_keeps_every_drone_on_station(ready, autopilot):
    patrol = ready(make_fleet(autopilot, autopilot, autopilot)).start()
    patrol.order(Order.RETURN)
    patrol.reach(State.GROUNDED, limit_s=120)
    patrol.start().run(20)
    assert [machine.state for machine in patrol.machines.values()] == [State.PATROL] * 3
    assert not any(Code.RELIEVED in patrol.codes(index) for index in range(3))


@case("hold and resume during a relief")
def test_a_relieved_drone_does_not_rejoin(ready, autopilot):
    fleet = make_fleet(autopilot, {"autopilot": autopilot, "spare": True}, endurance_s=400)
    patrol = ready(fleet).start()
    patrol.aim(0, 30, 30)
    patrol.order(Order.RELEASE, 1)
    patrol.reach(State.RETURN, 0, limit_s=400)
    assert patrol.machines[0].code is Code.RELIEVED
    patrol.order(Order.HOLD)
    patrol.run(6)
    patrol.order(Order.RESUME)
    patrol.run(1)
    assert [machine.state for machine in patrol.machines.values()] == [State.RETURN, State.PATROL]
    assert patrol.down(0) < 2


@case("8 m/s of wind, 416 m downwind")
def test_it_leaves_in_time_to_fly_home_into_the_wind(ready, autopilot, tell):
    fleet, strip = make_fleet(autopilot, endurance_s=700), shapely.box(-50, -50, 420, 0)
    patrol = ready(fleet, area=strip, wind_m_s=(8.0, 0.0)).start()
    patrol.fly_to(0, 396, -35)
    off_m, [vehicle] = patrol.down(limit_s=700), patrol.vehicles
    left = next(each for each in patrol.decisions[0] if each.state is State.RETURN)
    tell(f"left at {left.battery:.0%}, landed {off_m:.1f} m from its pad with {vehicle.charge:.0%}")
    assert off_m < 3
    assert 0.1 < vehicle.charge < 0.5


@case("take-offs from neighbouring pads in 7 m/s of wind")
def test_a_drone_waits_until_its_neighbour_has_climbed_away(ready, autopilot, tell):
    pads = [{"x": -20, "y": -35}, {"x": -5, "y": -35}]
    fleet = make_fleet(*({"autopilot": autopilot, "pad": pad} for pad in pads))
    patrol = ready(fleet, wind_m_s=(7.0, 0.0))
    first, second = patrol.vehicles
    patrol.exempt.add(1)  # PX4 can be blown most of the way to it, as it stands on its pad
    patrol.order(Order.START)
    patrol.until(lambda: second.armed, 90)
    patrol.exempt.clear()
    assert first.position[2] > 9
    patrol.reach(State.PATROL)
    tell(f"closest {patrol.referee.closest_m:.1f} m")
    assert patrol.referee.closest_m > 8


@case("a landing in 7 m/s of wind")
def test_the_motors_stop_after_a_landing_in_wind(ready, tell):
    patrol = ready(wind_m_s=(7.0, 0.0)).start()
    [vehicle], machine = patrol.vehicles, patrol.machines[0]
    machine.close_down()
    patrol.until(lambda: not (vehicle.airborne and vehicle.armed), 120)
    assert not vehicle.airborne
    took_s = patrol.until(lambda: not vehicle.armed, 25)
    tell(f"disarmed {took_s:.0f} s after touch-down")
    patrol.until(lambda: machine.finished, 3)


@pytest.mark.parametrize("cut_during", [State.PATROL, State.LANDING])
def test_the_motors_also_stop_when_a_link_cut_came_between(ready, cut_during):
    patrol = ready(wind_m_s=(7.0, 0.0)).start()
    [vehicle] = patrol.vehicles
    if cut_during is State.LANDING:
        patrol.order(Order.RETURN)
    patrol.reach(cut_during)
    patrol.run(1)
    vehicle.link_cut = True
    patrol.run(6)
    vehicle.link_cut = False
    patrol.run(3)
    patrol.order(Order.RETURN)
    assert patrol.down() < 3


def test_a_flight_that_this_node_did_not_check_is_only_brought_home(ready):
    patrol = ready().start()
    patrol.fly_to(0, 30, 30)
    patrol.vehicles[0].pilot_takes_over()
    patrol.run(2)
    patrol.restart_node(0)
    patrol.run(3)
    answer = patrol.machines[0].order(Order.RESUME)
    assert answer.accepted
    assert answer.reason == "flying home: this node did not check it before take-off"
    assert patrol.down() < 3


@pytest.mark.parametrize("seed", range(3))
def test_no_run_of_orders_and_faults_leaves_the_table_of_states(ready, seed):
    patrol, draw = ready().start(), random.Random(seed)
    [vehicle] = patrol.vehicles
    patrol.exempt.add(0)
    mishaps = [
        lambda: patrol.order(draw.choice(sorted(set(Order) - {Order.KILL}))),
        lambda: patrol.order(Order.RESUME),
        lambda: setattr(vehicle, draw.choice(["link_cut", "gps_lost", "rc_lost"]), True),
        lambda: [setattr(vehicle, name, False) for name in ("link_cut", "gps_lost", "rc_lost")],
        lambda: patrol.order(Order.START),
        vehicle.pilot_takes_over,
    ]
    for _ in range(60):
        draw.choices(mishaps, [4, 2, 2, 4, 1, 0.5])[0]()
        patrol.run(draw.choice([0.1, 0.5, 2, 6]))
    states = [decision.state for decision in patrol.decisions[0] if decision.event == "state"]
    assert len(set(states)) > 7
    assert all(b is a or b in TABLE[a].leads_to for a, b in pairwise(states))
