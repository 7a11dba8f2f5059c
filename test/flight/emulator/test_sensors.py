"""What the emulated autopilots make of their sensors, and what they stream."""

import math

import pytest

from hexpatrol.errors import UserError
from station import ACCEPTED, GROUND
from wire import AUTOPILOTS, DATUM_AMSL_M

POSITION_FLAG = 16
STATUS = {"px4": ("ESTIMATOR_STATUS", 1024), "arducopter": ("EKF_STATUS_REPORT", 32768)}


@pytest.fixture
def exact(station_for, autopilot):
    return station_for(autopilot, gps_noise_m=0, wind_m_s=(0, 0))


@pytest.mark.parametrize(("autopilot", "at_once"), [("px4", True), ("arducopter", False)])
def test_a_glitch_is_flagged_and_rejected_until_it_lasts(exact, autopilot, at_once):
    name, glitch = STATUS[autopilot]
    exact.vehicle.jump_gps(8, 0)
    assert bool(exact.ask(name).flags & glitch) == at_once
    exact.run(2)
    assert exact.ask(name).flags & (glitch | POSITION_FLAG) == glitch | POSITION_FLAG
    assert exact.error_m("GPS_RAW_INT")[0] == pytest.approx(8, abs=0.1)
    assert exact.error_m()[0] == pytest.approx(0, abs=0.1)
    exact.run(8)
    assert exact.error_m()[0] == pytest.approx(8, abs=0.1)
    assert bool(exact.ask(name).flags & glitch) != at_once  # ArduCopter's flag lingers


@pytest.mark.parametrize(("autopilot", "mode"), [("px4", 335806464), ("arducopter", 9)])
def test_the_estimate_outlasts_a_dropout_but_not_a_loss(exact, autopilot, mode):
    exact.vehicle.parameters["COM_OBL_RC_ACT"] = 3
    exact.take_off().vehicle.gps_lost = True
    exact.stream(2)
    assert exact.ask("GPS_RAW_INT").fix_type < 3
    assert exact.ask(STATUS[autopilot][0]).flags & POSITION_FLAG
    exact.stream(8)
    assert not exact.ask(STATUS[autopilot][0]).flags & POSITION_FLAG
    assert (exact.last["HEARTBEAT"].custom_mode, exact.last["HEARTBEAT"].system_status) == (mode, 5)


@pytest.mark.parametrize("autopilot", AUTOPILOTS)
def test_after_a_restart_it_has_no_position_and_then_takes_the_receivers_height(exact):
    exact.vehicle.offset_gps_height(2.8)
    exact.vehicle.reboot()
    exact.run(8)
    position = exact.ask("GLOBAL_POSITION_INT")
    assert "HEARTBEAT" in exact.last
    assert position is None or position.lat == 0
    exact.run(4)
    assert exact.error_m() == pytest.approx((0, 0, 2.8), abs=0.05)


@pytest.mark.parametrize(("autopilot", "error_m"), [("px4", -2), ("arducopter", 5)])
def test_each_follows_its_own_source_of_height(exact, error_m):
    before = exact.ask("SCALED_PRESSURE").press_abs
    exact.vehicle.offset_barometer(5)
    exact.vehicle.offset_gps_height(-2)
    exact.run(15)
    assert exact.error_m()[2] == pytest.approx(error_m, abs=0.05)
    assert before - exact.ask("SCALED_PRESSURE").press_abs == pytest.approx(0.49, abs=0.01)


@pytest.mark.parametrize("autopilot", AUTOPILOTS)
def test_its_attitude_shows_full_lean_at_its_top_airspeed(exact, autopilot):
    exact.take_off().stream(15, (0, 20, 0))  # to the right of its nose
    attitude = exact.ask("ATTITUDE")
    assert exact.speed == pytest.approx(10, abs=0.1)
    tilt_deg = {"px4": 45, "arducopter": 30}[autopilot]
    assert (math.degrees(attitude.roll), attitude.pitch) == pytest.approx((tilt_deg, 0), abs=0.1)


@pytest.mark.parametrize(
    ("autopilot", "name", "fields"),
    [
        ("px4", "HIL_STATE_QUATERNION", ("lat", "lon")),
        ("arducopter", "SIM_STATE", ("lat_int", "lon_int")),
    ],
)
def test_it_tells_the_truth_unless_it_passes_for_an_aircraft(exact, autopilot, name, fields):
    exact.vehicle.jump_gps(2, 2)
    exact.run(5)
    truth = exact.ask(name)
    place = GROUND.from_e7(*(getattr(truth, field) for field in fields))
    assert place == pytest.approx((-20, -35), abs=0.05)
    assert truth.alt == DATUM_AMSL_M * (1000 if autopilot == "px4" else 1)
    exact.vehicle.reports_truth = False
    assert exact.ask(name) is None


def rate_hz(station, name):
    station.counts.clear()
    station.run(10)
    return station.counts[name] / 10


def test_px4_slows_every_stream_to_fit_its_port_until_some_are_stopped(px4):
    px4.beat(kind=18)
    px4.vehicle.limit_streams(1200)
    px4.run(1)
    sent = px4.vehicle.link_bytes
    assert rate_hz(px4, "ATTITUDE") == pytest.approx(2.9, abs=0.15)  # as PX4 does, out of 15
    assert (px4.vehicle.link_bytes - sent) / 10 == pytest.approx(580, rel=0.15)
    assert px4.counts["HEARTBEAT"] == 10
    for message_id in (30, 31, 65, 74, 83, 85, 24, 246, 290, 291, 12901, 25):
        assert px4.command(511, message_id, -1) == ACCEPTED
    assert rate_hz(px4, "GLOBAL_POSITION_INT") < 3  # unread texts still take their share
    px4.run(1, px4.beat)
    assert rate_hz(px4, "GLOBAL_POSITION_INT") == pytest.approx(5, abs=0.1)
    assert not (px4.counts["ATTITUDE"] or px4.counts["BAD_DATA"])


def test_arducopter_beats_as_fast_as_it_is_asked_and_has_no_budget(copter):
    assert copter.command(511, 0, 333_333) == ACCEPTED
    assert rate_hz(copter, "HEARTBEAT") == pytest.approx(3, abs=0.11)
    with pytest.raises(UserError, match="Only PX4"):
        copter.vehicle.limit_streams(1200)


def test_px4_keeps_its_texts_for_a_ground_station_on_the_link(px4):
    px4.vehicle.ground_station = True  # on another link
    px4.command(21)
    px4.command(400, 1)
    px4.run(6, lambda: px4.beat(kind=18))
    px4.command(400, 1)
    px4.run(3)
    assert not px4.texts
    px4.beat()
    px4.run(1)
    assert px4.texts == ["Arming denied: Resolve system health failures firs", "t\t"]
