"""We and the autopilot never fight, and neither do we and a pilot."""

import math

import pytest
import shapely

from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.link import Request
from hexpatrol.flight.reasons import Code
from wire import AUTOPILOTS, make_fleet

both = pytest.mark.parametrize("autopilot", AUTOPILOTS)
px4 = pytest.mark.parametrize("autopilot", ["px4"])
case = pytest.mark.case
ZONE = shapely.box(-35, -5, -15, 10)  # with it, the failsafes land on the spot


@pytest.fixture
def switched(stock, autopilot):
    """On patrol, with a transmitter whose mode switch the autopilot knows."""
    patrol = stock()
    if autopilot == "px4":
        patrol.vehicles[0].parameters["RC_MAP_FLTMODE"] = 5
    return patrol.commission().start_nodes().start()


def rise_until_down(patrol, limit_s=90):
    """The most that it climbs above the lowest that it has been."""
    vehicle, heights_m = patrol.vehicles[0], []
    patrol.until(lambda: not vehicle.armed, limit_s, lambda: heights_m.append(vehicle.position[2]))
    return max(height_m - min(heights_m[: k + 1]) for k, height_m in enumerate(heights_m))


@case("a link that comes back during a failsafe landing")
@both
def test_a_failsafe_landing_goes_on_when_the_link_returns(ready, autopilot, tell):
    patrol = ready(make_fleet({"autopilot": autopilot, "altitude_m": 20}), no_fly=ZONE).start()
    patrol.fly_to(0, 20, 20)
    [vehicle] = patrol.vehicles
    vehicle.link_cut = True
    patrol.run(11)
    assert vehicle.mode_name.lower() == "land"
    vehicle.link_cut = False
    rise_m = rise_until_down(patrol)
    tell(f"rose {rise_m:.1f} m")
    assert rise_m < 0.5
    assert {Code.FAILSAFE_ACTED, Code.MODE_CHANGED} & set(patrol.codes())
    assert Code.POLICY_SILENT not in patrol.codes()


@both
def test_only_an_order_takes_it_out_of_a_failsafe_landing(ready, autopilot):
    patrol = ready(make_fleet({"autopilot": autopilot, "altitude_m": 30}), no_fly=ZONE).start()
    [vehicle] = patrol.vehicles
    vehicle.link_cut = True
    patrol.run(8)
    vehicle.link_cut = False
    patrol.run(4)
    assert vehicle.mode_name.lower() == "land"
    assert patrol.order(Order.RESUME) == [True]
    patrol.reach(State.PATROL)


@case("a link that comes back during a failsafe return")
@px4
def test_a_return_that_a_short_silence_began_is_ended_knowingly(ready):
    patrol = ready().start()
    patrol.fly_to(0, 30, 30)
    patrol.vehicles[0].link_cut = True
    patrol.run(3)
    patrol.vehicles[0].link_cut = False
    patrol.reach(State.OVERRIDDEN, limit_s=3)
    patrol.reach(State.PATROL, limit_s=15)
    assert patrol.codes()[-4:-2] == [Code.FAILSAFE_ACTED, Code.RECLAIMING]


@case("a battery that collapses far from the pad")
@both
def test_no_failsafe_turns_an_emergency_landing_into_a_return(ready, autopilot, tell):
    fleet = make_fleet({"autopilot": autopilot, "altitude_m": 30})
    patrol = ready(fleet, area=shapely.box(-50, -50, 150, 50)).start()
    patrol.fly_to(0, 120, 20)
    [vehicle] = patrol.vehicles
    vehicle.sag_battery(0.045)
    modes = set()
    patrol.until(lambda: patrol.machines[0].state is not State.PATROL, 15)
    took_s = patrol.until(lambda: not vehicle.armed, 90, lambda: modes.add(vehicle.mode_name))
    tell(f"down in {took_s:.0f} s")
    assert not modes & {"RTL", "Return"}
    assert math.dist(vehicle.position[:2], (120, 20)) < 15


@pytest.mark.parametrize("autopilot", ["arducopter"])
@pytest.mark.parametrize(
    "rc_lost",
    [
        pytest.param(False, marks=case("a battery failsafe during an ordered landing")),
        pytest.param(True, marks=case("the same, with another failsafe already on")),
    ],
)
def test_a_failsafe_that_strikes_while_we_brake_does_not_end_the_landing(ready, autopilot, rc_lost):
    fleet = make_fleet({"autopilot": autopilot, "altitude_m": 25})
    patrol = ready(fleet, area=shapely.box(-50, -50, 200, 50)).start()
    [vehicle] = patrol.vehicles
    patrol.aim(0, 190, 20)
    vehicle.parameters["FS_OPTIONS"] = 28  # GUIDED goes on without the pilot's radio
    vehicle.rc_lost = rc_lost
    patrol.run(5)
    vehicle.parameters["BATT_LOW_VOLT"] = 17.0  # as a sag that only the autopilot minds
    patrol.run(9)
    patrol.order(Order.LAND)
    there = vehicle.position[:2]
    patrol.down()
    assert math.dist(vehicle.position[:2], there) < 20
    assert Code.LANDING_KEPT in patrol.codes(event="alert")
    assert sum(decision.event == "failsafe" for decision in patrol.decisions[0]) == 1 + rc_lost


@both
@pytest.mark.parametrize("after_s", [0.5, 8])
def test_a_cut_link_does_not_turn_an_ordered_landing_into_a_return(ready, autopilot, after_s):
    patrol = ready(make_fleet({"autopilot": autopilot, "altitude_m": 30})).start()
    patrol.fly_to(0, 30, 30)
    [vehicle] = patrol.vehicles
    patrol.order(Order.LAND)
    patrol.run(after_s)
    vehicle.link_cut = True
    patrol.run(2 if autopilot == "px4" else 6)
    vehicle.link_cut = False
    assert rise_until_down(patrol) < 3  # it may begin to climb before the link is back
    assert math.dist(vehicle.position[:2], (30, 30)) < 20


@pytest.mark.parametrize("autopilot", ["arducopter"])
def test_a_return_flown_unheard_is_no_gps_jump(ready):
    patrol = ready(area=shapely.box(-50, -50, 500, 50)).start()
    patrol.aim(0, 490, 0)
    patrol.run(70)
    patrol.vehicles[0].link_cut = True
    patrol.run(25)
    patrol.vehicles[0].link_cut = False
    patrol.run(2)
    assert math.dist(patrol.machines[0].beacon.position, patrol.vehicles[0].position) < 5
    assert patrol.order(Order.RESUME) == [True]


@px4
def test_a_failsafe_that_follows_our_command_is_no_overruled_pilot(ready):
    patrol = ready().start()
    patrol.exempt.add(0)
    patrol.vehicles[0].gps_lost = True
    patrol.run(3)
    patrol.order(Order.LAND)
    patrol.down()
    assert Code.FAILSAFE_ACTED in patrol.codes()
    assert Code.PILOT_OVERRULED not in patrol.codes()


@both
@pytest.mark.parametrize("delay_s", [0.0, 0.1, 0.2, 0.3, 0.4])
def test_a_pilot_who_races_our_command_keeps_it_or_is_told(switched, delay_s):
    patrol = switched
    [vehicle], [link] = patrol.vehicles, patrol.links
    patrol.order(Order.LAND)
    patrol.until(lambda: patrol.machines[0].state is State.LANDING)
    patrol.run(delay_s)
    vehicle.pilot_takes_over()
    patrol.run(4)
    orders = vehicle.orders
    patrol.run(1)
    assert vehicle.orders == orders
    kept = vehicle.mode_name == vehicle.autopilot.PILOT_MODE
    assert kept != (Code.PILOT_OVERRULED in patrol.codes(event="alert"))
    assert not link.authority.asked


@both
def test_an_overruled_pilot_is_noticed_though_no_heartbeat_showed_the_takeover(switched):
    patrol = switched
    [vehicle], [link] = patrol.vehicles, patrol.links
    commands = vehicle.orders - vehicle.heard["SET_POSITION_TARGET_LOCAL_NED"]
    link.request(Request.LAND)
    patrol.until(lambda: vehicle.orders - vehicle.heard["SET_POSITION_TARGET_LOCAL_NED"] > commands)
    vehicle.link_cut = True  # our command is already inside it
    vehicle.pilot_takes_over()
    patrol.run(0.3)
    vehicle.link_cut = False
    patrol.run(3)
    assert vehicle.mode_name.lower() == "land"
    assert patrol.machines[0].state is State.OVERRIDDEN
    assert "overruled the pilot" in patrol.machines[0].beacon.alert


@case("a throttle stick left down")
@pytest.mark.parametrize("autopilot", ["arducopter"])
def test_a_throttle_stick_that_is_down_raises_an_alert(ready):
    patrol = ready().start()
    patrol.vehicles[0].throttle_stick = 0.5
    patrol.run(35)
    assert not patrol.machines[0].beacon.alert
    patrol.vehicles[0].throttle_stick = 0.0
    patrol.until(lambda: "throttle stick" in patrol.machines[0].beacon.alert, 5)
