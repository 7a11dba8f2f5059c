"""The mount and the camera obey, and a vehicle without them flies as before."""

import math

import pytest

from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.emulator.payload import Gimbal, MountCamera, ShutterCamera
from hexpatrol.flight.reasons import Code
from hexpatrol.simulation.firmware.arducopter import ArduCopterVehicle
from hexpatrol.simulation.firmware.payload import SERVO_PAYLOAD, ServoPayload
from recorded_patrol import Recorded
from wire import AUTOPILOTS, make_fleet

both = pytest.mark.parametrize("autopilot", AUTOPILOTS)
case = pytest.mark.case
UNTROUBLED = {State.BLIND, State.OVERRIDDEN, State.HOLD}.isdisjoint


@case("the mount points down and the camera records on station")
@pytest.mark.parametrize("autopilot", ["arducopter"])
def test_the_mount_and_the_camera_obey(stock, on_firmware, tmp_path, tell):
    patrol = stock()
    [vehicle] = patrol.vehicles
    if on_firmware:
        mount = camera = ServoPayload(vehicle)
    else:
        vehicle.refit(mount := Gimbal(strict=False), camera := ShutterCamera())
        patrol.await_positions()
    flight = Recorded(patrol.commission().start_nodes(), tmp_path)
    assert all(patrol.order(Order.START))
    patrol.reach(State.PATROL, limit_s=150)
    assert camera.pictures == 0
    looking_away = []
    patrol.run(5)
    patrol.run(25, lambda: looking_away.append(flight.recorder.looks_away))
    patrol.order(Order.HOLD)
    patrol.run(6)
    down_deg = mount.pitch_deg
    assert down_deg == pytest.approx(-90, abs=8)
    assert not any(looking_away)

    patrol.order(Order.RETURN)
    patrol.run(3)
    taken = camera.pictures
    assert patrol.down() < 2
    [recording] = flight.recordings
    tell(f"mount at {down_deg:.0f}°, {taken} pictures taken, {len(recording.pictures)} logged")
    assert camera.pictures == taken == len(recording.pictures) >= 17
    assert mount.pitch_deg == pytest.approx(0, abs=8)
    assert recording.ended
    assert not flight.alerts


@case("a mount's own camera, which accepts video and never confirms it")
@pytest.mark.parametrize("autopilot", ["arducopter"])
def test_video_that_is_not_confirmed_is_logged_as_such(stock, on_firmware, tmp_path, monkeypatch):
    if on_firmware:  # its simulated Viewpro turns, and ignores the order to record
        launch = ArduCopterVehicle._launch

        def with_viewpro(vehicle):
            usual = launch(vehicle)
            return usual._replace(command=[*usual.command, "--serial5=sim:viewpro:"])

        monkeypatch.setattr(ArduCopterVehicle, "_launch", with_viewpro)
        for name, value in {"MNT1_TYPE": 11, "CAM1_TYPE": 4, "SERIAL5_PROTOCOL": 8}.items():
            monkeypatch.setitem(SERVO_PAYLOAD, name, value)
    patrol = stock()
    if not on_firmware:
        patrol.vehicles[0].refit(Gimbal(strict=False), MountCamera(tells=False))
        patrol.await_positions()
    flight = Recorded(patrol.commission().start_nodes(), tmp_path)
    patrol.start().until(lambda: flight.alerts, 5)
    assert flight.alerts == [Code.CAMERA_FAILS]
    assert not flight.recorder.looks_away
    patrol.order(Order.RETURN)
    patrol.until(lambda: not flight.recorder.log.recording, 10)
    [recording] = flight.recordings
    assert math.isnan(recording.confirmed_s)
    assert recording.offsets_s[-1] == pytest.approx(11, abs=2)


@case("a signed thin link with the payload at work")
@both
def test_the_payload_fits_a_signed_thin_link(stock, autopilot, on_firmware, tmp_path, tell):
    patrol, key = stock(make_fleet({"autopilot": autopilot, "thin_link": True})), bytes(range(32))
    [vehicle] = patrol.commission().vehicles
    vehicle.require_signing(key)
    (tmp_path / "key").write_text(key.hex())
    flight = Recorded(patrol.start_nodes(signing_key_file=tmp_path / "key"), tmp_path)
    patrol.start().run(5)
    before = vehicle.link_bytes
    patrol.run(60)
    rate_b_s = (vehicle.link_bytes - before) / 60
    tell(f"{rate_b_s:.0f} B/s")
    assert rate_b_s <= 900
    # PX4's SITL has no camera, and the emulated one cannot sign.
    assert len(flight.recordings) == (autopilot == "arducopter")
    assert not (flight.alerts or flight.recorder.looks_away)
    assert UNTROUBLED(patrol.visited())


@case("no gimbal and no camera")
@both
def test_a_vehicle_without_them_flies_untroubled(stock, autopilot, on_firmware, tmp_path):
    patrol = stock()
    [vehicle] = patrol.vehicles
    if not on_firmware:
        vehicle.refit(None, None)
    elif autopilot == "arducopter":
        vehicle.parameters.update(MNT1_TYPE=0, CAM1_TYPE=0)
        vehicle.reboot()
        patrol.run(6)
    patrol.await_positions()
    flight = Recorded(patrol.commission().start_nodes(), tmp_path)
    patrol.start().run(10)
    patrol.order(Order.RETURN)
    assert patrol.down() < 2
    assert not (flight.alerts or flight.recordings or flight.recorder.looks_away)
    assert UNTROUBLED(patrol.visited())
