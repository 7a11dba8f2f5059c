"""A go means that the fence, the brakes and the failsafes work, and a no-go says why not."""

import math

import pytest
import shapely

from hexpatrol.errors import UserError
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.reasons import Code
from wire import AUTOPILOTS, make_fleet

both = pytest.mark.parametrize("autopilot", AUTOPILOTS)
px4 = pytest.mark.parametrize("autopilot", ["px4"])
arducopter = pytest.mark.parametrize("autopilot", ["arducopter"])
case = pytest.mark.case


def fence_stops_a_pilot(patrol, velocity):
    """A pilot flies on until the onboard fence acts. Returns where that was."""
    [vehicle] = patrol.vehicles
    patrol.exempt.add(0)
    vehicle.pilot_takes_over(velocity)
    patrol.until(lambda: vehicle.mode_name == "Position", 5)
    patrol.until(lambda: vehicle.mode_name != "Position", 40)
    return shapely.Point(vehicle.position[:2])


def refused_until_set(patrol, name, value):
    """The parameter is a no-go by name, and pre-flight then makes it safe."""
    patrol.vehicles[0].parameters[name] = value
    assert f"{name} is {value:g}, should be" in patrol.start_nodes().no_go()
    patrol.stop_nodes()
    return patrol.commission().start_nodes()


@case("a round zone and two polygons")
@px4
def test_zones_of_both_shapes_are_fenced_and_nothing_else(ready):
    round_zone = shapely.Point(35, 30).buffer(8)
    polygons = [shapely.box(-40, 20, -25, 38), shapely.box(-5, -12, 12, 2)]
    patrol = ready(no_fly=shapely.union_all([round_zone, *polygons])).start()
    for point in [(-25, 8), (-8, 25), (15, 15), (30, -5), (30, -25), (3, -25)]:
        patrol.fly_to(0, *point)
    assert State.OVERRIDDEN not in patrol.visited()
    assert polygons[1].distance(fence_stops_a_pilot(patrol, (0, 2, 0))) < 4


@case("a fence uploaded away from the pad")
@px4
def test_a_fence_that_was_uploaded_off_the_pad_is_active_after_a_go(stock):
    patrol = stock()
    [vehicle], pad = patrol.vehicles, patrol.airspace.pads[0]
    patrol.exempt.add(0)
    vehicle.carry_to(-20, -80)
    patrol.await_positions()
    with pytest.raises(UserError, match="from its pad"):
        patrol.commission()
    vehicle.carry_to(*pad)
    patrol.run(20)
    patrol.commission().start_nodes().start().fly_to(0, 35, 0)
    assert fence_stops_a_pilot(patrol, (3, 0, 0)).x < 62


@case("an onboard acceleration limit below our braking")
@arducopter
def test_weak_onboard_braking(stock, autopilot, tell):
    patrol = stock(make_fleet(autopilot, autopilot)).commission()
    patrol.vehicles[1].parameters["WP_ACC"] = 1
    refused_until_set(patrol, "WP_ACC", 1).start()
    patrol.fly_to(0, -40, 30)
    patrol.fly_to(1, 40, 30)
    patrol.policies.update({0: lambda _: (50, 0), 1: lambda _: (-50, 0)})
    gaps_m = []
    patrol.run(20, lambda: gaps_m.append(math.dist(*(v.position[:2] for v in patrol.vehicles))))
    tell(f"{min(gaps_m):.1f} m apart")
    assert min(gaps_m) > 8


@case("a ground station that could hide our death")
@arducopter
def test_a_range_of_ground_station_ids(stock):
    patrol = refused_until_set(stock().commission(), "MAV_GCS_SYSID_HI", 255)
    patrol.vehicles[0].ground_station = True
    patrol.start().machines.clear()
    assert patrol.until(lambda: patrol.vehicles[0].mode_name == "RTL") < 7


@case("a fence with a floor")
@arducopter
def test_a_floor_in_the_fence(stock):
    patrol = stock().commission()
    patrol.vehicles[0].parameters["FENCE_ALT_MIN"] = 8
    refused_until_set(patrol, "FENCE_TYPE", 15).start().order(Order.RETURN)
    assert patrol.down(limit_s=70) < 2


@case("a throttle stick at the middle")
@arducopter
def test_it_arms_with_the_stick_centred_and_a_refusal_has_the_firmwares_words(ready):
    patrol = ready()
    [vehicle], machine = patrol.vehicles, patrol.machines[0]
    vehicle.throttle_stick, safe = 0.5, vehicle.parameters["RC_OPTIONS"]
    patrol.order(Order.START)
    patrol.reach(State.STANDBY)
    vehicle.parameters["RC_OPTIONS"] = 32  # too late for the checks to see
    patrol.reach(State.GROUNDED)
    assert machine.code is Code.TAKEOFF_FAILED
    assert "Throttle (RC3) is not neutral" in machine.reason
    vehicle.parameters["RC_OPTIONS"] = safe
    patrol.start()


@case("a missing ground station, before and after a flight")
@px4
def test_px4_says_why_it_will_not_arm_in_any_mode(ready):
    patrol = ready()
    [vehicle] = patrol.vehicles
    for flown in (False, True):
        vehicle.parameters["NAV_DLL_ACT"] = 2
        patrol.run(2)
        for _ in range(2):  # asking why must not cure it
            assert "No connection to the GCS" in patrol.no_go()
        if not flown:
            vehicle.parameters["NAV_DLL_ACT"] = 0
            patrol.start().order(Order.RETURN)
            patrol.reach(State.GROUNDED, limit_s=120)


@case("a reboot on the ground")
@both
def test_after_a_reboot_it_is_not_ready_and_old_words_are_forgotten(ready):
    patrol = ready()
    [vehicle], [link], machine = patrol.vehicles, patrol.links, patrol.machines[0]
    vehicle.gps_lost = True
    patrol.run(12)
    patrol.inspectors[0].begin()
    patrol.until(lambda: link.status.said_since(0), 60)
    patrol.until(lambda: patrol.inspectors[0].verdict() is not None)
    vehicle.gps_lost = False
    vehicle.reboot()
    rebooted_s = patrol.now_s
    patrol.until(lambda: machine.telemetry.boots == 1, 30)
    assert link.status.said_since(0) == link.status.said_since(rebooted_s)
    patrol.until(lambda: not machine.own_objections(), 120)
    assert machine.telemetry.position_ok
    assert patrol.now_s - machine.telemetry.pose_s < 1


@case("every link fails at once")
@both
def test_returns_at_the_same_time_stay_apart(ready, autopilot, tell):
    # The lower drone's straight way home passes over the higher one's pad.
    pads = [{"x": -30, "y": -35}, {"x": -15, "y": -35}]
    patrol = ready(make_fleet(*({"autopilot": autopilot, "pad": pad} for pad in pads))).start()
    patrol.fly_to(0, 40, -35)
    patrol.fly_to(1, -15, -35)
    patrol.run(3)
    patrol.machines.clear()
    assert patrol.down(limit_s=180) < 3
    tell(f"closest {patrol.referee.closest_m:.1f} m")
    assert patrol.referee.closest_m > 7
