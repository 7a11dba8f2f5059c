"""How each emulated autopilot loads and keeps its fence. The pad is at (-20, -35)."""

import pytest

from station import ACCEPTED, GROUND

INSIDE, OUTSIDE, ROUND_ZONE = 5001, 5002, 5004


def box(command, west, south, east, north):
    return command, (west, south), (east, south), (east, north), (west, north)


@pytest.mark.parametrize(("circle_at", "mode"), [(0, "Hold"), (2, "Offboard")])
def test_px4_finds_a_zone_between_two_polygons_that_follow_a_circle(px4, circle_at, mode):
    shapes = [box(OUTSIDE, 0, -80, 10, -70), box(OUTSIDE, 0, 0, 10, 10)]
    shapes.insert(circle_at, (ROUND_ZONE, (40, 40), 5))
    px4.upload_fence(*shapes)
    px4.take_off().stream(12, (0, 3, 0))
    assert px4.vehicle.mode_name == mode


def test_px4_drops_a_polygon_without_home_and_reloads_only_a_changed_fence(px4):
    def breaches():
        px4.vehicle.carry_to(100, 0)
        px4.run(1)
        refused = not px4.ask("SYS_STATUS").onboard_control_sensors_health & 0x1000_0000
        px4.vehicle.carry_to(0, 0)
        px4.run(1)
        return refused

    fence = box(INSIDE, -10, -10, 10, 10)
    px4.upload_fence(fence)
    px4.mav.mission_request_list_send(1, 1, 1)
    assert px4.answer("MISSION_COUNT").count == 4
    assert not breaches()
    home = px4.ask("HOME_POSITION")
    assert GROUND.from_e7(home.latitude, home.longitude) == pytest.approx((0, 0), abs=2)
    px4.upload_fence(fence)
    assert not breaches()
    px4.upload_fence(fence, frame=3)
    assert breaches()


@pytest.mark.parametrize(("avoidance", "mode"), [(3, "GUIDED"), (0, "RTL")])
def test_arducopter_stops_short_of_its_fence(copter, avoidance, mode):
    copter.vehicle.parameters.update(FENCE_ENABLE=1, AVOID_ENABLE=avoidance)
    copter.upload_fence(box(INSIDE, -50, -50, 20, 50))
    copter.take_off().stream(20, (0, 6, 0))
    assert copter.vehicle.mode_name == mode
    assert mode == "RTL" or copter.vehicle.position[0] == pytest.approx(18, abs=1)


def test_px4_refuses_a_fence_item_with_an_altitude(px4):
    px4.mav.mission_count_send(1, 1, 1, 1)
    px4.run(0.3)
    px4.mav.mission_item_int_send(1, 1, 0, 0, ROUND_ZONE, 0, 0, 5, 0, 0, 0, 1, 1, 1.0, 1)
    assert px4.answer("MISSION_ACK").type == 12  # MAV_MISSION_INVALID_PARAM7


def test_arducopter_will_not_descend_through_its_floor_except_to_land(copter):
    copter.vehicle.parameters.update(FENCE_ENABLE=1, FENCE_TYPE=15, FENCE_ALT_MIN=5)
    copter.take_off().stream(20, (0, 0, 1))
    assert copter.vehicle.position[2] == pytest.approx(7, abs=1)
    assert copter.command(21) == ACCEPTED
    copter.run(20)
    assert not copter.vehicle.armed
