import math
import socket

import pytest
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.errors import UserError
from hexpatrol.flight.emulator import Conditions
from hexpatrol.flight.link import Mode, Request
from hexpatrol.flight.mavlink.frames import FleetFrame
from hexpatrol.flight.mavlink.profiles import ARDUCOPTER
from hexpatrol.flight.mavlink.status import Status
from hexpatrol.sites.geo import GeoFrame
from wire import AUTOPILOTS, GEOGRAPHY, Wire, is_located, make_fleet

both = pytest.mark.parametrize("autopilot", AUTOPILOTS)
CALM = Conditions(wind_m_s=(0, 0), gps_noise_m=0)
CONNECTIONS = {
    "udpin": "udpin:127.0.0.1:14550",
    "udpout": "udpout:127.0.0.1:14550",
    "tcp": "tcp:127.0.0.1:5760",
    "serial": "serial:/dev/ttyUSB0:57600",
}


@pytest.fixture(params=AUTOPILOTS)
def flying(request):
    with Wire(make_fleet(request.param)) as wire:
        yield wire.commission().connect().take_off()


@both
def test_six_headings_are_right_on_the_wire_and_in_the_air(autopilot):
    # Degrees from east, anticlockwise: north, east and compass heading for 2 m/s.
    expected = {
        0: (0, 2, 90),
        60: (1.732, 1, 30),
        120: (1.732, -1, -30),
        180: (0, -2, -90),
        240: (-1.732, -1, -150),
        300: (-1.732, 1, 150),
    }
    with Wire(make_fleet(autopilot), conditions=CALM) as wire:
        [vehicle] = wire.connect().take_off().vehicles
        for degrees, (north, east, heading) in expected.items():
            yaw = math.radians(degrees)
            wire.fly((2 * math.cos(yaw), 2 * math.sin(yaw), 0.5), 3)
            sent, [seen] = vehicle.last_setpoint, wire.seen
            assert (sent.coordinate_frame, sent.type_mask) == (1, 2503)
            assert (sent.vx, sent.vy, sent.vz) == pytest.approx((north, east, -0.5), abs=0.01)
            assert math.degrees(sent.yaw) == pytest.approx(heading, abs=0.1)
            assert vehicle.velocity == pytest.approx((east, north, 0.5), abs=0.05)
            assert seen.velocity == pytest.approx((east, north, 0.5), abs=0.05)
            assert math.remainder(seen.yaw - yaw, math.tau) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("place", [(46.55, 7.98), (-16.8, 179.9999), (78.2, 15.6), (0.0, 0.0)])
def test_vehicles_with_their_own_origins_and_pad_heights_share_one_frame(place):
    fleet = make_fleet(
        {"autopilot": "px4", "altitude_m": 30, "pad": {"x": -400, "y": 300, "height_m": -7}},
        {"autopilot": "arducopter", "altitude_m": 40, "pad": {"x": 350, "y": -90, "height_m": 12}},
    )
    with Wire(fleet, geography=GeoFrame(*place), conditions=CALM) as wire:
        wire.connect().take_off().fly((0, 0, 0), 3)
        for vehicle, seen, pad_m in zip(wire.vehicles, wire.seen, (-7, 12), strict=True):
            assert seen.position == pytest.approx(vehicle.position, abs=0.05)
            assert seen.position[2] - pad_m == pytest.approx(4, abs=1)


@pytest.mark.parametrize("kind", CONNECTIONS)
def test_ids_3_7_and_42_on_one_port_obey_only_their_own_commands(kind):
    fleet = make_fleet(
        *(
            {"autopilot": autopilot, "system_id": system_id, "connection": CONNECTIONS[kind]}
            for autopilot, system_id in (("px4", 3), ("arducopter", 7), ("px4", 42))
        )
    )
    with Wire(fleet) as wire:
        assert len({vehicle.connection for vehicle in wire.fleet.vehicles}) == 1
        wire.connect().until(lambda: all(seen.position_ok for seen in wire.seen))
        first, second, third = wire.vehicles
        wire.links[1].request(Request.TAKE_OFF)
        wire.until(lambda: not wire.seen[1].pending)
        assert second.airborne
        assert (first.orders, third.orders) == (0, 0)

        wire.links[2].request(Request.TAKE_OFF)
        wire.until(lambda: not wire.seen[2].pending)
        orders = [(wire.links[1], -2), (wire.links[2], 2)]
        wire.run(3, lambda: [link.send_velocity((0, north, 0), 0) for link, north in orders])
        assert (second.velocity[1], third.velocity[1]) == pytest.approx((-2, 2), abs=0.5)
        assert (first.orders, first.armed) == (0, False)
        assert not any(seen.conflict for seen in wire.seen)


@both
@pytest.mark.parametrize("kind", ["udpin", "tcp"])
def test_a_duplicate_system_id_is_refused(autopilot, kind):
    fleet = make_fleet(*[{"autopilot": autopilot, "connection": CONNECTIONS[kind]}] * 2)
    twins = tuple(vehicle.model_copy(update={"system_id": 7}) for vehicle in fleet.vehicles)
    with Wire(fleet.model_copy(update={"vehicles": twins})) as wire:
        wire.connect([0]).inspectors[0].begin()
        wire.until(lambda: wire.inspectors[0].verdict() is not None)
        assert "a second vehicle has system id 7" in wire.inspectors[0].verdict()
        wire.links[0].request(Request.TAKE_OFF)
        wire.run(3)
        assert "a second vehicle" in wire.seen[0].failure
        assert [vehicle.orders for vehicle in wire.vehicles] == [0, 0]


def test_a_second_commander_is_reported_but_our_own_echo_is_not():
    fleet = make_fleet({"autopilot": "px4", "system_id": 3, "connection": CONNECTIONS["udpin"]})
    with Wire(fleet) as wire, socket.socket(type=socket.SOCK_DGRAM) as router:
        channel = wire.connect().links[0].channel
        address = "127.0.0.1", int(channel.port.connection.rpartition(":")[2])

        def forward(message, system_id):
            router.sendto(message.pack(mavlink.MAVLink(None, system_id, 191)), address)
            wire.run(0.2)
            conflict = wire.seen[0].conflict
            wire.run(4)
            return conflict

        def setpoint(target):
            return mavlink.MAVLink_set_position_target_local_ned_message(0, target, *[1] * 14)

        def heartbeat(nonce):
            return mavlink.MAVLink_heartbeat_message(18, 8, 0, nonce, 4, 3)

        assert forward(heartbeat(channel._nonce), 252) == ""
        assert forward(setpoint(3), 252) == forward(setpoint(4), 251) == ""
        assert "second commander" in forward(heartbeat(channel._nonce ^ 1), 252)
        assert "second commander, system 245" in forward(setpoint(3), 245)


@pytest.mark.parametrize("kind", CONNECTIONS)
def test_a_second_link_cannot_open_the_same_port(kind):
    with Wire(make_fleet({"autopilot": "px4", "connection": CONNECTIONS[kind]})) as wire:
        wire.connect()
        with pytest.raises(UserError, match="is in use"):
            wire.connect()


def test_a_missing_serial_port_is_named(tmp_path):
    with Wire(make_fleet("px4")) as wire, pytest.raises(UserError, match=r"ttyX.*No such file"):
        wire.connect(connection=f"serial:{tmp_path}/ttyX:57600")


def test_ids_that_collide_with_ours_are_refused():
    fleet = make_fleet(*({"autopilot": "px4", "system_id": number} for number in (10, 245)))
    with Wire(fleet) as wire, pytest.raises(UserError, match="add up to 255"):
        wire.connect()


def test_tcp_reconnects():
    with Wire(make_fleet({"autopilot": "px4", "connection": CONNECTIONS["tcp"]})) as wire:
        wire.connect().run(1)
        wire.vehicles[0].radio.hang_up()
        wire.run(0.5)
        assert wire.until(lambda: wire.seen[0].pose_s == wire.now_s) < 3


@both
def test_the_wrong_autopilot_is_never_commanded(autopilot):
    # Mode 6 is Offboard on one and RTL on the other.
    [other] = set(AUTOPILOTS) - {autopilot}
    with Wire(make_fleet(autopilot)) as wire:
        wire.connect(autopilot=other).run(2)
        for request in Request:
            wire.links[0].request(request)
            wire.run(0.5, wire.hover)
            assert "its autopilot is not" in wire.seen[0].failure
        assert wire.vehicles[0].orders == 0


@both
@pytest.mark.parametrize("fault", [{"loss": 0.3}, {"drop_acks": True}, {"garbage": True}])
def test_a_whole_flight_succeeds_on_a_bad_link(autopilot, fault):
    with Wire(make_fleet({"autopilot": autopilot, "connection": CONNECTIONS["tcp"]})) as wire:
        [vehicle] = wire.vehicles
        vars(vehicle).update(fault)
        wire.commission().connect().take_off().fly((2, 0, 0), 5)
        wire.fly((0, 0, 0), 3)
        there = vehicle.position[:2]
        wire.links[0].request(Request.LAND)
        wire.until(lambda: not wire.seen[0].armed)
        assert math.dist(vehicle.position, (*there, 0)) < 2
        assert (vehicle.crashed, wire.seen[0].mode_asked, wire.seen[0].failure) == (False, True, "")


def test_a_set_point_is_never_repeated(flying):
    [vehicle] = flying.vehicles
    flying.fly((3, 0, 0), 1)
    flying.run(0.2)
    orders = vehicle.orders
    flying.run(5)
    assert vehicle.orders == orders


def test_a_velocity_that_is_no_number_is_not_sent(flying):
    flying.fly((math.nan, 0, 0), 0.3)
    assert flying.vehicles[0].last_setpoint.vy == 0


def test_a_command_cannot_undo_a_takeover_that_we_have_yet_to_hear_of(flying):
    [vehicle] = flying.vehicles
    flying.until(lambda: flying.now_s - flying.seen[0].heard_s > 0.25, each=flying.hover)
    vehicle.link_cut = True
    vehicle.pilot_takes_over()
    flying.tick()
    vehicle.link_cut = False
    flying.links[0].request(Request.LAND)
    flying.run(1, flying.hover)
    orders = vehicle.orders
    flying.run(3, flying.hover)
    assert (vehicle.mode_name, vehicle.orders) == (vehicle.autopilot.PILOT_MODE, orders)
    assert (flying.seen[0].mode_asked, flying.seen[0].pending) == (False, None)

    flying.links[0].request(Request.CONTROL)
    flying.until(lambda: not flying.seen[0].pending)
    assert (flying.seen[0].mode, flying.seen[0].mode_asked) == (Mode.EXTERNAL, True)


def test_disarm_is_refused_in_the_air_and_kill_is_not(flying):
    flying.links[0].request(Request.DISARM)
    flying.until(lambda: flying.seen[0].failure, each=flying.hover)
    assert "refused" in flying.seen[0].failure
    assert flying.vehicles[0].armed
    flying.links[0].request(Request.KILL)
    flying.until(lambda: flying.vehicles[0].crashed, 3)


@both
def test_a_refusal_to_arm_comes_with_the_autopilots_words(autopilot):
    with Wire(make_fleet(autopilot)) as wire:
        wire.commission().connect().run(2)
        wire.vehicles[0].carry_to(500, 0)
        wire.links[0].request(Request.TAKE_OFF)
        wire.until(lambda: wire.seen[0].failure)
        assert "refused" in wire.seen[0].failure
        assert "fence" in wire.seen[0].failure


@both
def test_control_never_arms(autopilot):
    with Wire(make_fleet(autopilot)) as wire:
        wire.connect().run(2)
        wire.links[0].request(Request.CONTROL)
        wire.run(2)
        assert (wire.vehicles[0].orders, wire.seen[0].pending) == (0, None)


@both
def test_streams_come_back_after_a_reboot_and_it_flies_again(autopilot):
    with Wire(make_fleet(autopilot)) as wire:
        wire.commission().connect().run(2)
        wire.vehicles[0].swap_battery()
        wire.run(12)
        poses = set()
        wire.run(2, lambda: poses.add(wire.seen[0].pose_s))
        assert (len(poses), wire.seen[0].boots) == (20, 1)
        assert wire.take_off().vehicles[0].airborne


def test_voltage_overrules_a_gauge_that_takes_any_pack_for_full():
    with Wire(make_fleet("arducopter")) as wire:
        wire.vehicles[0].swap_battery(0.3)
        wire.connect().run(6)
        assert wire.links[0].status.latest[1].battery_remaining == 100
        assert wire.seen[0].battery == pytest.approx(0.3, abs=0.1)


@both
def test_signing(autopilot, tmp_path):
    key = bytes(range(32))
    (tmp_path / "right").write_text(f"\ufeff{key.hex().upper()}\r\n")
    (tmp_path / "wrong").write_text("open sesame")

    def verdict(wire, key_file):
        wire.disconnect()
        wire.connect(tlog_dir=tmp_path, signing_key_file=key_file).inspectors[0].begin()
        wire.until(lambda: wire.inspectors[0].verdict() is not None)
        return " ".join(wire.inspectors[0].verdict())

    with Wire(make_fleet({"autopilot": autopilot, "connection": CONNECTIONS["udpin"]})) as wire:
        assert "not signed with the key" in verdict(wire, tmp_path / "right")
        wire.vehicles[0].require_signing(key)
        assert "give it a signing_key_file" in verdict(wire, None)
        assert "not signed with the key" in verdict(wire, tmp_path / "wrong")
        assert wire.vehicles[0].heard["COMMAND_LONG"] == 0
        for _ in range(2):  # a restarted node is no replay
            assert "sign" not in verdict(wire, tmp_path / "right")
        assert wire.take_off().vehicles[0].airborne
    logs = [path.read_bytes() for path in tmp_path.glob("*.tlog")]
    assert len(logs) == 5
    assert not any(key in log for log in logs)


def test_the_tlog_is_readable_without_being_closed_and_never_overwritten(tmp_path):
    with Wire(make_fleet("arducopter")) as wire:
        wire.connect(tlog_dir=tmp_path).take_off().run(10)
        log = mavutil.mavlink_connection(str(tmp_path / "uav0.tlog"), dialect="ardupilotmega")
        messages = list(iter(log.recv_msg, None))
        log.close()
        names = {message.get_type() for message in messages}
        assert {"GLOBAL_POSITION_INT", "SET_POSITION_TARGET_LOCAL_NED", "COMMAND_ACK"} <= names
        assert "BAD_DATA" not in names
        flown_s = messages[-1]._timestamp - messages[0]._timestamp
        assert flown_s == pytest.approx(wire.now_s - 1000, abs=0.3)

        wire.disconnect()
        first = (tmp_path / "uav0.tlog").read_bytes()
        wire.connect(tlog_dir=tmp_path).run(1)
        assert (tmp_path / "uav0.tlog").read_bytes() == first
        assert (tmp_path / "uav0.2.tlog").stat().st_size > 0


@pytest.mark.parametrize(
    ("throttle_percent", "positions", "down"),
    [(0, True, True), (35, True, False), (0, False, False)],
)
def test_only_a_fresh_height_that_stays_at_idle_throttle_is_a_touch_down(
    throttle_percent, positions, down
):
    status = Status(ARDUCOPTER, FleetFrame(GEOGRAPHY, 0.0, (0.0, 0.0)), None)
    status.read(mavlink.MAVLink_heartbeat_message(2, 3, 129, 9, 4, 3), 0.0)
    status.read(mavlink.MAVLink_extended_sys_state_message(0, 4), 0.0)
    for second in range(30):
        if positions or second < 10:
            place = 465_500_000, 79_800_000, 40_000, 40_000
            pose = mavlink.MAVLink_global_position_int_message(1000 * second, *place, 0, 0, 0, 0)
            status.read(pose, second)
        if second >= 10:
            status.read(mavlink.MAVLink_vfr_hud_message(0, 0, 0, throttle_percent, 40, 0), second)
    assert (status.touched_down, status.airborne) == (down, not down)


def test_px4_has_had_set_points_before_it_is_put_in_offboard():
    with Wire(make_fleet("px4")) as wire:
        [vehicle], [link] = wire.vehicles, wire.connect().links
        wire.until(lambda: is_located(wire.seen[0]))
        link.request(Request.TAKE_OFF)
        wire.until(lambda: vehicle.orders > vehicle.heard["SET_POSITION_TARGET_LOCAL_NED"])
        assert vehicle.heard["SET_POSITION_TARGET_LOCAL_NED"] >= 9
