"""Real firmware as a simulated fleet. These need HEXPATROL_ARDUCOPTER or HEXPATROL_PX4."""

import math
import re
import threading
import time
from contextlib import ExitStack
from functools import partial

import pytest

from hexpatrol.errors import UserError
from hexpatrol.flight.link import Mode, Request
from hexpatrol.simulation.firmware import FirmwareFleet
from hexpatrol.simulation.firmware.station import decode
from wire import AUTOPILOTS, DATUM_AMSL_M, Wire, make_fleet

both = pytest.mark.parametrize("autopilot", AUTOPILOTS)


@pytest.fixture
def ready(sitl_program, monkeypatch):
    """Gives a `Wire` to real firmware that knows its position, and its first vehicle."""
    with ExitStack() as cleanup:

        def start(fleet, **options):
            programs = [sitl_program(vehicle.autopilot) for vehicle in fleet.vehicles]
            monkeypatch.setattr("wire.EmulatedFleet", partial(FirmwareFleet, programs))
            wire = cleanup.enter_context(Wire(fleet, **options)).connect()
            settle(wire)
            return wire, wire.vehicles[0]

        yield start


def settle(wire):
    wire.run(8)
    wire.until(lambda: all(seen.position_ok for seen in wire.seen), 90)
    wire.run(8)


def climb(wire):
    wire.disconnect()
    wire.commission().connect().take_off()
    wire.fly((0, 0, 2), 4)
    wire.run(3, wire.hover)


@both
def test_two_fly_from_their_pads_and_land_and_a_battery_is_swapped(ready, autopilot):
    high = {"autopilot": autopilot, "system_id": 17, "pad": {"x": 20, "y": 5, "height_m": 2}}
    wire, vehicle = ready(make_fleet(autopilot, high, endurance_s=200, battery_cells=6))
    assert re.fullmatch(r"\w+ \d+\.\d+\.\d+\S* \([0-9a-f]{8,}\)", *wire.emulator.firmware)
    assert wire.vehicles[1].position == pytest.approx((20, 5, 2), abs=0.5)
    climb(wire)
    charge, began_s = vehicle.charge, wire.now_s
    wire.fly((2, 1, 0), 8)
    for truth, seen in zip(wire.vehicles, wire.seen, strict=True):
        assert truth.airborne
        assert truth.velocity == pytest.approx((2, 1, 0), abs=0.6)
        assert truth.position == pytest.approx(seen.position, abs=1.5)
        assert truth.mode_name == seen.mode_name
    wire.run(32, wire.hover)
    assert charge - vehicle.charge == pytest.approx((wire.now_s - began_s) / 200, rel=0.15)
    for link in wire.links:
        link.request(Request.LAND)
    wire.until(lambda: not any(truth.armed for truth in wire.vehicles))
    wire.run(5)
    assert not (vehicle.airborne or vehicle.crashed)
    assert wire.seen[0].battery == pytest.approx(vehicle.charge, abs=0.05)

    landed_at = vehicle.position
    vehicle.swap_battery()
    settle(wire)
    assert [seen.boots for seen in wire.seen] == [1, 0]
    assert wire.seen[0].battery > 0.97 > 0.8 > wire.seen[1].battery
    assert vehicle.position[:2] == pytest.approx(landed_at[:2], abs=0.6)
    kept = "COM_OBL_RC_ACT" if autopilot == "px4" else "FENCE_ENABLE"
    assert vehicle.parameters[kept] == wire.vehicles[1].parameters[kept] != 0


@both
def test_time_waits_for_the_clock_and_the_time_outs_are_stock(ready, autopilot):
    wire, vehicle = ready(make_fleet(autopilot))
    name, stock = ("COM_OF_LOSS_T", 1) if autopilot == "px4" else ("GUID_TIMEOUT", 3)
    assert vehicle.parameters[name] == stock
    assert "NO_SUCH_NAME" not in vehicle.parameters
    wire.run(2)
    before_ms = wire.links[0].status.latest[33].time_boot_ms
    wire.run(1, lambda: time.sleep(0.05))  # in which it could run for seconds
    after_ms = wire.links[0].status.latest[33].time_boot_ms
    assert after_ms - before_ms == pytest.approx(1000, abs=250)


@both
def test_the_wind_blows_the_right_way_and_a_pilot_can_take_over(ready, autopilot):
    wire, vehicle = ready(make_fleet(autopilot), wind_m_s=(3, -2))
    climb(wire)
    level, holding = ("Altitude", "Position") if autopilot == "px4" else ("ALT_HOLD", "LOITER")
    height_m = vehicle.position[2]
    vehicle.pilot_takes_over(mode=level)
    wire.run(6)
    assert vehicle.mode_name == level
    assert math.atan2(*vehicle.velocity[1::-1]) == pytest.approx(math.atan2(-2, 3), abs=0.3)
    vehicle.pilot_takes_over((-1.5, 3, 0))
    wire.run(12)
    assert (vehicle.mode_name, wire.seen[0].mode) == (holding, Mode.MANUAL)
    assert vehicle.velocity == pytest.approx((-1.5, 3, 0), abs=1.2)
    assert vehicle.position[2] == pytest.approx(height_m, abs=2)
    vehicle.rc_lost = True
    wire.until(lambda: wire.seen[0].mode is Mode.RETURN, 15)


@both
def test_faults_of_the_link_and_the_sensors(ready, autopilot):
    wire, vehicle = ready(make_fleet(autopilot))
    status, heard, link_bytes = wire.links[0].status, vehicle.heard.total(), vehicle.link_bytes
    vehicle.link_cut = True
    wire.run(3)
    assert wire.now_s - status.heard_s > 2.5
    assert (vehicle.heard.total(), vehicle.orders) == (heard, 0)
    assert vehicle.link_bytes > link_bytes
    vehicle.link_cut, vehicle.gps_lost = False, True
    wire.until(lambda: not status.has_fix, 8)
    vehicle.gps_lost = False
    vehicle.sag_battery(0.1)
    wire.until(lambda: status.has_fix and status.battery < 0.2, 20)

    vehicle.offset_gps_height(5)
    vehicle.swap_battery()
    settle(wire)
    assert status.latest[33].alt / 1000 == pytest.approx(DATUM_AMSL_M + 5, abs=1)
    assert vehicle.position[2] == pytest.approx(0, abs=0.3)
    if autopilot == "px4":
        with pytest.raises(UserError, match="PX4 SITL cannot"):
            vehicle.jump_gps(8, 0)
        vehicle.carry_to(10, 20)
        wire.until(lambda: math.dist(status.position[:2], (10, 20)) < 2, 30)
        assert vehicle.position[:2] == pytest.approx((10, 20), abs=0.5)
    else:
        vehicle.jump_gps(8, -6)
        wire.run(2)
        east, north = status.frame.to_map(status.latest[24].lat, status.latest[24].lon)
        assert (east, north) == pytest.approx((-12, -41), abs=0.5)


@both
def test_a_false_barometer_moves_only_the_pressure(ready, autopilot):
    wire, vehicle = ready(make_fleet(autopilot))
    pressures_hpa = []
    vehicle.radio.write = lambda data: pressures_hpa.extend(pressures_in(data))
    for up_m in (0, 50):
        vehicle.offset_barometer(up_m)
        wire.run(2)
        wire.links[0].channel.send_command(512, 29)  # SCALED_PRESSURE, once
        wire.run(1)
    assert pressures_hpa[0] - pressures_hpa[-1] == pytest.approx(4.9, abs=0.3)
    assert vehicle.position[2] == pytest.approx(0, abs=0.3)


def pressures_in(data):
    message = decode(data)
    return [message.press_abs] if message and message.get_msgId() == 29 else []


def test_px4_thins_its_streams_and_counts_only_a_ground_station(ready):
    wire, vehicle = ready(make_fleet("px4"))
    vehicle.parameters["NAV_DLL_ACT"] = 2

    def may_arm():
        return wire.links[0].status.latest[1].onboard_control_sensors_health & 0x1000_0000

    wire.until(lambda: not may_arm(), 10)
    vehicle.ground_station = True
    wire.until(may_arm, 10)

    wire.disconnect()
    vehicle.limit_streams(1200)
    wire.run(15)
    link_bytes = vehicle.link_bytes
    wire.run(10)
    assert 300 < (vehicle.link_bytes - link_bytes) / 10 < 1400


@both
def test_signing_shuts_out_a_link_without_the_key(ready, autopilot, tmp_path):
    wire, vehicle = ready(make_fleet(autopilot))
    key = bytes(range(32))
    (tmp_path / "key").write_text(key.hex())
    vehicle.require_signing(key)
    wire.run(1)
    assert "ignores ours" in " ".join(wire.complete(wire.inspectors[0].inspect()).reasons)
    wire.disconnect()
    wire.connect(signing_key_file=tmp_path / "key")
    assert wire.complete(wire.inspectors[0].inspect()).may_change
    vehicle.gps_lost = True  # the second link still works
    wire.until(lambda: not wire.links[0].status.has_fix, 8)


@both
def test_it_follows_the_real_clock_from_another_thread(sitl_program, autopilot):
    fleet, stop = make_fleet(autopilot), threading.Event()
    firmware = FirmwareFleet(sitl_program(autopilot), fleet, [(0, 0)], (47, 8), time.monotonic)
    [vehicle] = firmware.vehicles

    def step():
        while not stop.wait(0.02):
            firmware.step()

    thread = threading.Thread(target=step)
    thread.start()
    try:
        name = "RTL_RETURN_ALT" if autopilot == "px4" else "FENCE_RADIUS"
        vehicle.parameters[name] = 77
        first = vehicle.instance.process
        vehicle.reboot()
        while vehicle.instance.process is first or not vehicle.instance.up:
            assert thread.is_alive()
            time.sleep(0.1)
        assert vehicle.parameters[name] == 77
    finally:
        stop.set()
        thread.join()
        firmware.close()
