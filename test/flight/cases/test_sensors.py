"""A glitch is not an emergency, and layers are where they are shown."""

import pytest

from hexpatrol.errors import UserError
from hexpatrol.flight.beacon import State
from hexpatrol.flight.reasons import Code
from wire import AUTOPILOTS, make_fleet

pytestmark = pytest.mark.parametrize("autopilot", AUTOPILOTS)
case = pytest.mark.case


def patrols_on(patrol):
    patrol.run(15)
    assert patrol.machines[0].state is State.PATROL
    assert not patrol.visited() & {State.LANDING, State.RETURN, State.OVERRIDDEN}


@case("GPS dropouts of 1 s and 3 s")
def test_it_holds_through_a_dropout(ready):
    patrol = ready().start()
    for seconds in (1, 3):
        patrol.vehicles[0].gps_lost = True
        patrol.run(seconds)
        patrol.vehicles[0].gps_lost = False
        patrols_on(patrol)
    assert State.GLITCH in patrol.visited()


@case("GPS glitches of 8 m for 0.7 s, and 20 m for 3 s")
def test_it_holds_through_a_false_fix(ready, autopilot, on_firmware):
    if on_firmware and autopilot == "px4":
        pytest.skip("its simulator cannot shift the receiver's position")
    patrol = ready().start()
    for seconds, false_m in ((0.7, 8), (3, 20)):
        patrol.vehicles[0].jump_gps(false_m, 0)
        patrol.run(seconds)
        patrol.vehicles[0].jump_gps(0, 0)
        patrols_on(patrol)
    assert State.GLITCH in patrol.visited()


@case("GPS off")
def test_it_lands_when_the_gps_stays_off_and_every_mode_has_a_name(ready, tell):
    patrol = ready().start()
    patrol.fly_to(0, 0, 0)
    patrol.exempt.add(0)
    [vehicle], modes = patrol.vehicles, set()
    vehicle.gps_lost = True
    took_s = patrol.until(lambda: vehicle.mode_name.lower() in ("land", "descend"), 9)
    tell(f"landing after {took_s:.1f} s")
    patrol.until(
        lambda: not vehicle.armed, 120, lambda: modes.add(patrol.machines[0].telemetry.mode_name)
    )
    assert modes <= {"GUIDED", "LAND", "Offboard", "Land", "Descend"}


@case("heights that are 2.4 m off on the pad")
def test_the_error_on_the_pad_is_taken_off(stock, autopilot, tell):
    patrol = stock(make_fleet(autopilot, autopilot))
    for vehicle, false_m in zip(patrol.vehicles, (-2.4, 2.4), strict=True):
        vehicle.offset_gps_height(false_m)
        vehicle.reboot()
    patrol.await_positions()
    patrol.commission().start_nodes().start()
    heights_m = [vehicle.position[2] for vehicle in patrol.vehicles]
    tell("layers of 12 and 20 m flown at {:.1f} and {:.1f} m".format(*heights_m))
    assert heights_m == pytest.approx([12, 20], abs=1.1)


def test_a_larger_error_is_a_no_go(stock):
    patrol = stock()
    patrol.vehicles[0].offset_gps_height(7)
    patrol.vehicles[0].reboot()
    patrol.await_positions()
    with pytest.raises(UserError, match="layers would shift"):
        patrol.commission()


@case("a barometer that drifts")
def test_height_sources_that_part_send_it_home(ready, autopilot):
    patrol = ready(make_fleet({"autopilot": autopilot, "altitude_m": 20})).start()
    patrol.run(20)
    assert not patrol.codes(event="alert")
    for step in range(1, 41):
        patrol.vehicles[0].offset_barometer(-0.2 * step)
        patrol.run(1)
    patrol.until(lambda: Code.HEIGHT_DRIFT in patrol.codes(), 30)
    assert Code.HEIGHT_DRIFT in patrol.codes(event="alert")
    assert patrol.down() < 3
