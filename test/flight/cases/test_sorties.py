"""Every state ends, the way home counts the wind, and nothing leaks into the next sortie."""

import pytest
import shapely

from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.reasons import Code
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
