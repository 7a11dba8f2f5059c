"""What each autopilot refuses, asked through pymavlink alone, with numbers from their manuals."""

import ast
import math
import struct
from pathlib import Path

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pyproj import Geod

from hexpatrol.flight import emulator
from hexpatrol.flight.emulator.geodesy import Ground
from station import ACCEPTED, FAILED, NAN, TRY_LATER, UNSUPPORTED


def test_the_emulator_imports_nothing_of_the_client_or_the_projection():
    imported = {
        node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
        for path in Path(emulator.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    ours = {name for name in imported if name.startswith("hexpatrol")}
    assert {name for name in ours if "flight.emulator" not in name} == {
        "hexpatrol.errors",
        "hexpatrol.flight.fleet",
        "hexpatrol.flight.link",
        "hexpatrol.flight.motion",
        "hexpatrol.flight.multicopter",
        "hexpatrol.world.ground.relief",  # the ground that it stands on
    }
    assert not imported & {"pyproj", "pymavlink.mavutil", "pymavlink"}
    client = Path(emulator.__file__).parent.parent / "mavlink"
    assert not any("flight.emulator" in path.read_text() for path in client.glob("*.py"))


@pytest.mark.parametrize("latitude", [-70, 0, 47])
@pytest.mark.parametrize("bearing", [0, 50, 90, 200])
def test_its_geodesy_agrees_with_a_geodesic(latitude, bearing):
    longitude, found_latitude, _ = Geod(ellps="WGS84").fwd(179.99, latitude, bearing, 3000)
    point = 3000 * math.sin(math.radians(bearing)), 3000 * math.cos(math.radians(bearing))
    ground = Ground(latitude, 179.99, 0)
    assert ground.from_e7(found_latitude * 1e7, longitude * 1e7) == pytest.approx(point, abs=0.02)
    assert ground.from_e7(*ground.to_e7(*point)) == pytest.approx(point, abs=0.02)


def test_other_systems_commands_and_unknown_ones(either):
    assert either.command(400, 1, system=2) is None
    assert either.command(31010) == UNSUPPORTED
    assert not either.vehicle.armed


def test_it_disarms_after_ten_idle_seconds(either):
    assert either.command(400, 1) == ACCEPTED
    either.run(9)
    assert either.vehicle.armed
    either.run(2)
    assert not either.vehicle.armed


def test_it_will_not_arm_without_gps_or_in_land(either):
    either.vehicle.parameters["FENCE_ENABLE"] = 1
    either.vehicle.gps_lost = True
    either.run(8)
    assert either.command(400, 1) != ACCEPTED
    either.vehicle.gps_lost = False
    either.run(2)
    assert either.command(21) == ACCEPTED
    assert either.command(400, 1) != ACCEPTED
    assert not either.vehicle.armed


def test_only_force_disarms_in_the_air(either):
    assert either.take_off().command(400, 0) != ACCEPTED
    assert either.command(400, 0, 21196) == ACCEPTED
    either.run(2)
    assert either.vehicle.crashed


def test_it_lags_and_accelerates_within_its_limit(either):
    either.take_off().stream(0.1, (10, 0, 0))
    assert either.speed < 0.5
    either.stream(1, (10, 0, 0))
    assert 1 < either.speed < 2.5


def test_without_gps_it_lands_adrift(either):
    either.vehicle.parameters["COM_OBL_RC_ACT"] = 3
    either.take_off().vehicle.gps_lost = True
    either.stream(45)
    assert not either.vehicle.armed
    assert either.vehicle.position[0] > -10  # the wind has taken it from x = -20


def test_a_broken_fence_is_refused_and_a_long_one_has_no_space(either):
    either.mav.mission_count_send(1, 1, 500, 1)
    assert either.answer("MISSION_ACK").type == mavlink.MAV_MISSION_NO_SPACE
    either.mav.mission_count_send(1, 1, 2, 1)
    for index in range(2):
        assert either.answer("MISSION_REQUEST_INT").seq == index
        either.mav.mission_item_int_send(1, 1, index, 0, 5001, 0, 0, 4, 0, 0, 0, 1, 1, 0, 1)
    assert either.answer("MISSION_ACK").type == mavlink.MAV_MISSION_ERROR
    assert not either.vehicle.missions.fence


def test_px4_needs_set_points_before_offboard(px4):
    assert px4.command(176, 1, 6) == ACCEPTED  # any mode, while disarmed
    assert px4.command(400, 1) == TRY_LATER
    px4.stream(1.5, frame=7)
    assert px4.command(400, 1) == TRY_LATER
    px4.stream(1.5)
    assert px4.command(400, 1) == ACCEPTED


def test_px4_takes_off_to_a_height_above_sea_level(px4):
    px4.command(400, 1)
    px4.command(22, 0, 0, 0, NAN, NAN, NAN, 10)
    px4.run(5)
    assert not px4.vehicle.airborne


def test_px4_leaves_offboard_in_silence_and_returns_with_the_set_points(px4):
    px4.take_off().run(2)
    assert px4.last["HEARTBEAT"].custom_mode == 0x30000  # Position: it would hover for ever
    px4.vehicle.parameters["COM_OBL_RC_ACT"] = 3
    px4.run(0.1)
    assert px4.vehicle.mode_name == "Return"
    px4.stream(0.3)
    assert px4.vehicle.mode_name == "Offboard"


def test_px4_integers_travel_bytewise_and_its_heartbeat_rate_is_fixed(px4):
    px4.mav.param_set_send(1, 1, b"GF_ACTION", 3.0, 9)
    assert struct.pack("<f", px4.answer("PARAM_VALUE").param_value) == b"\2\0\0\0"
    assert px4.command(511, 0, 100_000) != ACCEPTED


def test_px4_holds_before_it_acts_on_a_breach(px4):
    px4.vehicle.parameters.update(GF_MAX_HOR_DIST=5.0, GF_ACTION=3)
    px4.take_off().stream(4, (3, 0, 0))
    assert px4.vehicle.mode_name == "Hold"
    px4.stream(5, (3, 0, 0))
    assert px4.vehicle.mode_name == "Return"


def test_arducopter_streams_only_what_is_asked_for(copter):
    copter.command(31010)
    copter.run(3)
    assert set(copter.last) == {"HEARTBEAT", "COMMAND_ACK"}


def test_arducopter_takes_off_only_armed_in_guided_and_once(copter):
    take_off = 22, *[0] * 6, 10
    assert copter.command(*take_off) == FAILED
    copter.command(400, 1)
    assert copter.command(*take_off) == FAILED
    copter.command(176, 1, 4)
    copter.stream(2, (0, 0, -2))
    assert not copter.vehicle.airborne
    assert copter.command(*take_off) == ACCEPTED
    copter.run(1)
    assert copter.command(*take_off) == FAILED
    copter.stream(5)  # a set-point ends the climb
    assert copter.vehicle.position[2] < 6


@pytest.mark.parametrize("bad", [{"mask": 3527 | 32}, {"frame": 0}, {"velocity": (3, 0, NAN)}])
def test_arducopter_stops_on_a_bad_set_point(copter, bad):
    copter.take_off().stream(2.5, (3, 0, 0))
    assert copter.speed > 2.5
    copter.stream(3, **{"velocity": (3, 0, 0), **bad})
    assert copter.speed < 0.7


def test_arducopter_hovers_in_guided_until_its_battery_is_empty(copter):
    copter.take_off().stream(1, (3, 0, 0))
    copter.run(2.5)
    assert copter.speed > 2.5
    copter.vehicle.sag_battery(0.02)
    copter.run(30)
    assert (copter.vehicle.mode_name, copter.vehicle.crashed) == ("GUIDED", True)


@pytest.mark.parametrize(("options", "mode"), [(16, "RTL"), (24, "LAND")])
def test_arducopter_link_loss_watches_one_system_and_can_undo_a_landing(copter, options, mode):
    copter.vehicle.parameters.update(FS_GCS_ENABLE=1, FS_OPTIONS=options)
    copter.take_off().run(6)
    assert copter.vehicle.mode_name == "GUIDED"  # it has never seen a ground station
    copter.mav.heartbeat_send(6, 8, 0, 0, 4)
    copter.mav.srcSystem = 254
    copter.command(21)
    copter.run(6, lambda: copter.mav.heartbeat_send(6, 8, 0, 0, 4))
    assert copter.vehicle.mode_name == mode


def test_local_positions_count_from_its_own_origin(either):
    either.take_off().stream(10, mask=3576, position=(8, -3, -6))
    assert either.vehicle.position == pytest.approx((-23, -27, 6), abs=1.2)
