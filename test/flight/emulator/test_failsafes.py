"""The emulated autopilots' arming checks, failsafes, landings and pilots."""

from itertools import groupby

import pytest

from station import ACCEPTED, FAILED, TRY_LATER

CRITICAL = 5
PREARM = 0x1000_0000


def test_px4_leaves_its_failsafe_landing_when_set_points_return(px4):
    px4.vehicle.parameters["COM_OBL_RC_ACT"] = 4
    px4.take_off().run(7)
    assert px4.last["HEARTBEAT"].system_status == CRITICAL
    assert px4.last["EXTENDED_SYS_STATE"].landed_state == 4
    px4.stream(5, (0, 0, -2))
    assert (px4.vehicle.mode_name, px4.last["HEARTBEAT"].system_status) == ("Offboard", 4)
    assert px4.vehicle.position[2] > 9


def test_px4_can_need_a_ground_station_to_arm_and_to_fly(px4):
    px4.vehicle.parameters["NAV_DLL_ACT"] = 2
    assert px4.command(400, 1) == TRY_LATER
    px4.beat()
    px4.run(0.5)
    assert "Preflight Fail: No connection to the GCS" in px4.texts
    px4.vehicle.ground_station = True
    px4.take_off().vehicle.ground_station = False
    px4.stream(12)
    assert px4.vehicle.mode_name == "Hold"
    px4.stream(4)
    assert px4.vehicle.mode_name == "Return"


def test_the_pre_arm_checks_speak_again_on_request(either):
    either.vehicle.sag_battery(0.02)
    either.vehicle.parameters["BATT_LOW_VOLT"] = 14.4
    either.run(6)
    either.beat()
    assert either.command(401) == ACCEPTED
    assert either.texts in (["Critical battery\t"], ["PreArm: Battery 1 low voltage failsafe"])


def test_arducopter_checks_the_throttle_stick_only_on_arming(copter):
    copter.vehicle.throttle_stick = 0.5
    copter.command(176, 1, 4)
    assert copter.ask("SYS_STATUS").onboard_control_sensors_health & PREARM
    assert copter.command(400, 1) == FAILED
    assert copter.texts == ["Arm: Throttle (RC3) is not neutral"]
    copter.vehicle.parameters["RC_OPTIONS"] = 0
    assert copter.command(400, 1) == ACCEPTED


@pytest.mark.parametrize(("stick", "flying"), [(0.0, False), (0.5, True)])
def test_a_takeover_moves_the_switch_and_obeys_the_throttle_stick(either, stick, flying):
    either.take_off().vehicle.throttle_stick = stick
    before = either.ask("RC_CHANNELS")
    assert before.chan3_raw == 1000 + 1000 * stick
    either.vehicle.pilot_takes_over(mode=either.vehicle.autopilot.PILOT_MODE)
    assert either.ask("RC_CHANNELS").chan5_raw == before.chan5_raw
    either.vehicle.pilot_takes_over()
    assert either.ask("RC_CHANNELS").chan5_raw != before.chan5_raw
    either.run(10)
    assert either.vehicle.airborne == flying


@pytest.mark.parametrize("excepted", [False, True])
def test_without_its_transmitter_it_returns_unless_told_otherwise(either, excepted):
    if excepted:
        either.vehicle.parameters.update(FS_OPTIONS=4, COM_RCL_EXCEPT=4)
    either.take_off().vehicle.rc_lost = True
    either.stream(7)
    assert (either.vehicle.mode_name in ("RTL", "Return")) != excepted
    assert not either.ask("SYS_STATUS").onboard_control_sensors_health & 0x1_0000


@pytest.mark.parametrize(("in_land", "mode"), [(False, "RTL"), (True, "LAND")])
def test_arducopters_battery_failsafe_spares_only_its_own_landing(copter, in_land, mode):
    copter.vehicle.parameters.update(BATT_LOW_VOLT=14.4, BATT_FS_LOW_ACT=2, FS_OPTIONS=8)
    copter.take_off().vehicle.sag_battery(0.1)
    if in_land:
        copter.command(21)
    copter.stream(12, (0, 0, 0.4))
    assert (copter.vehicle.mode_name, copter.last["HEARTBEAT"].system_status) == (mode, CRITICAL)


@pytest.mark.parametrize(("highest", "mode"), [(0, "RTL"), (255, "GUIDED")])
def test_a_range_of_ids_lets_a_ground_station_hide_our_silence(copter, highest, mode):
    copter.vehicle.parameters.update(FS_GCS_ENABLE=1, MAV_GCS_SYSID=254, MAV_GCS_SYSID_HI=highest)
    copter.vehicle.ground_station, copter.mav.srcSystem = True, 254
    copter.take_off().beat()
    copter.run(6)
    assert copter.vehicle.mode_name == mode


def test_arducopters_link_failsafe_stays_on_once_it_is_switched_off(copter):
    copter.vehicle.parameters["FS_GCS_ENABLE"] = 1
    copter.beat()
    copter.run(6)
    copter.vehicle.parameters["FS_GCS_ENABLE"] = 0
    copter.run(2, copter.beat)
    assert copter.command(400, 1) == FAILED
    assert copter.texts[-1] == "Arm: GCS failsafe on"
    copter.vehicle.parameters["FS_GCS_ENABLE"] = 1
    copter.run(1, copter.beat)
    assert copter.command(400, 1) == ACCEPTED


@pytest.mark.parametrize(("wind_m_s", "runs_on"), [(6.0, False), (6.5, True)])
def test_arducopter_does_not_notice_a_landing_in_a_strong_wind(station_for, wind_m_s, runs_on):
    copter = station_for("arducopter", wind_m_s=(wind_m_s, 0)).take_off()
    assert copter.ask("VFR_HUD").throttle > 30
    copter.command(21)
    copter.run(60)
    assert (copter.vehicle.airborne, copter.vehicle.armed) == (False, runs_on)
    assert copter.ask("EXTENDED_SYS_STATE").landed_state == (4 if runs_on else 1)
    assert copter.ask("VFR_HUD").throttle < 5
    assert copter.command(400, 0) == (FAILED if runs_on else ACCEPTED)
    assert copter.command(400, 0, 21196) == ACCEPTED
    assert not (copter.vehicle.armed or copter.vehicle.crashed)


def test_it_reports_its_take_off_and_its_landing(either):
    either.command(511, 245, 100_000)
    seen, run = [], either.run
    either.run = lambda seconds, each=lambda: None: run(
        seconds, lambda: (each(), seen.append(either.last["EXTENDED_SYS_STATE"].landed_state))
    )
    either.take_off().command(21)
    either.run(30)
    assert [state for state, _ in groupby(seen)] == [1, 3, 2, 4, 1]


@pytest.mark.parametrize(
    ("autopilot", "parameters", "height_m"),
    [
        ("px4", {"RTL_LAND_DELAY": 20.0, "RTL_DESCEND_ALT": 6.0}, 6),
        ("arducopter", {"RTL_LOIT_TIME": 20_000}, 15),
    ],
)
def test_a_return_waits_over_home(station_for, autopilot, parameters, height_m):
    station = station_for(autopilot)
    vehicle, heights = station.vehicle, []
    vehicle.parameters.update(parameters)
    station.take_off().stream(5, (3, 0, 0))
    station.command(20)
    station.run(90, lambda: vehicle.position[1] < -33 and heights.append(vehicle.position[2]))
    assert 20 < sum(abs(height - height_m) < 1.5 for height in heights) / 10 < 25
    assert not vehicle.armed


@pytest.mark.parametrize(
    ("autopilot", "parameters", "seconds", "speed_m_s"),
    [
        ("arducopter", {"WP_ACC": 1.0}, 4, 3.8),
        ("arducopter", {"ATC_ANGLE_MAX": 15.0}, 20, 6.4),
        ("px4", {"MPC_XY_VEL_MAX": 3.0}, 5, 3),
        ("px4", {"MPC_TILTMAX_AIR": 20.0}, 20, 5.5),
    ],
)
def test_parameters_limit_its_motion(station_for, autopilot, parameters, seconds, speed_m_s):
    station = station_for(autopilot, wind_m_s=(0, 0))
    station.vehicle.parameters.update(parameters)
    station.take_off().stream(seconds, (9, 0, 0))
    assert station.speed == pytest.approx(speed_m_s, abs=0.2)


def test_it_lands_at_the_speed_of_its_parameter(either):
    either.vehicle.parameters.update(LAND_SPD_MS=0.9, MPC_LAND_SPEED=0.9)
    either.take_off().command(21)
    either.run(7)
    assert either.vehicle.velocity[2] == pytest.approx(-0.9, abs=0.05)


def test_arducopters_speed_parameters_do_not_limit_a_velocity_that_it_is_told(copter):
    copter.vehicle.parameters["WP_SPD"] = 3.0
    copter.take_off().stream(6, (5, 0, -4))
    assert copter.vehicle.velocity[1:] == pytest.approx((5, 4), abs=0.4)
