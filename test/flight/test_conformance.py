import io
import json

import pytest

from hexpatrol.cli.main import main
from hexpatrol.errors import UserError
from hexpatrol.flight.conformance import check_conformance, find_simulator
from hexpatrol.flight.mavlink.frames import FleetFrame
from wire import AUTOPILOTS, Wire, make_fleet

both = pytest.mark.parametrize("autopilot", AUTOPILOTS)


def conform(wire, out):
    simulator = find_simulator(wire.fleet.vehicles[0].connection, 1, wire.clock, wire.wait)
    checks = check_conformance(simulator, out, wire.clock, wire.wait, lambda check: None)
    return {check.name: check.passed or check.detail for check in checks}


@both
def test_the_emulator_conforms_and_gets_its_settings_back(autopilot, tmp_path):
    with Wire(make_fleet(autopilot)) as wire:
        [vehicle] = wire.vehicles
        before, rate_b_s = dict(vehicle.parameters), idle_rate_b_s(wire)
        steps = "pre-flight", "take-off", "six headings", "land and resume", "failsafe", "restore"
        assert conform(wire, tmp_path) == dict.fromkeys(steps, True)
        assert vehicle.parameters == pytest.approx(before)
        assert not (vehicle.armed or vehicle.crashed or vehicle.missions.fence)
        assert vehicle.mode_name in ("Hold", "GUIDED")
        assert idle_rate_b_s(wire) == pytest.approx(rate_b_s, rel=0.1)
        wire.connect().until(lambda: wire.links[0].status.may_arm, 10)


def idle_rate_b_s(wire):
    wire.run(50)
    link_bytes = wire.vehicles[0].link_bytes
    wire.run(10)
    return (wire.vehicles[0].link_bytes - link_bytes) / 10


@both
def test_swapped_axes_fail_and_the_vehicle_is_landed(autopilot, tmp_path, monkeypatch):
    monkeypatch.setattr(FleetFrame, "to_ned", lambda _, enu: (enu[0], enu[1], -enu[2]))
    with Wire(make_fleet(autopilot)) as wire:
        results = conform(wire, tmp_path)
        assert "were off by" in results["six headings"]
        assert results["restore"] is True
        assert not (wire.vehicles[0].armed or wire.vehicles[0].crashed)


@both
def test_a_vehicle_that_is_no_simulator_is_refused(autopilot, tmp_path):
    with Wire(make_fleet(autopilot)) as wire:
        [vehicle] = wire.vehicles
        vehicle.parameters.update(SIM_BAT_DRAIN=60.0, SIM_SPEEDUP=1.0)  # as on Linux boards
        vehicle.reports_truth = False
        assert_refused(wire, tmp_path, "a running simulator's true state")


def assert_refused(wire, out, why):
    with pytest.raises(UserError, match=f"may be a real aircraft.*{why}"):
        conform(wire, out)
    assert wire.vehicles[0].orders == wire.vehicles[0].heard["PARAM_SET"] == 0


@both
def test_a_simulator_that_the_autopilot_does_not_follow_is_refused(autopilot, tmp_path):
    with Wire(make_fleet(autopilot)) as wire:
        wire.vehicles[0].jump_gps(300, 0)
        wire.vehicles[0].reboot()
        assert_refused(wire, tmp_path, "m from where its autopilot believes")


def test_a_simulator_on_a_flight_controller_is_refused(tmp_path):
    with Wire(make_fleet("arducopter")) as wire:
        wire.vehicles[0].parameters["SIM_OH_MASK"] = 15
        assert_refused(wire, tmp_path, "real motors")
    with Wire(make_fleet("px4")) as wire:
        reports = wire.vehicles[0].autopilot.reports
        plain_heartbeat = reports[0]

        def heartbeat():
            message = plain_heartbeat()
            message.base_mode |= 32  # MAV_MODE_FLAG_HIL_ENABLED
            return message

        reports[0] = heartbeat
        assert_refused(wire, tmp_path, "hardware-in-the-loop")


@both
@pytest.mark.parametrize("moment", ["parameters", "arming", "flight"])
def test_ctrl_c_leaves_the_vehicle_as_it_was(autopilot, moment, tmp_path):
    with Wire(make_fleet(autopilot)) as wire:
        [vehicle] = wire.vehicles
        before, pressed = dict(vehicle.parameters), []
        due = {
            "parameters": lambda: vehicle.heard["MISSION_COUNT"],
            "arming": lambda: vehicle.armed,
            "flight": lambda: vehicle.position[2] > 8,
        }[moment]

        def wait():
            wire.wait()
            if due() and not pressed:
                pressed.append(True)
                raise KeyboardInterrupt

        simulator = find_simulator(vehicle.radio.connection, 1, wire.clock, wire.wait)
        checks = []
        with pytest.raises(KeyboardInterrupt):
            check_conformance(simulator, tmp_path, wire.clock, wait, checks.append)
        assert checks[-1][:2] == ("restore", True)
        assert vehicle.parameters == pytest.approx(before)
        assert not (vehicle.armed or vehicle.crashed or vehicle.missions.fence)


@both
def test_real_firmware_conforms(autopilot, sitl_program, hexpatrol, tmp_path):
    outcome = hexpatrol(
        "conformance", "--sitl", sitl_program(autopilot), "--out", tmp_path, "--json"
    )
    assert outcome.json["passed"]
    assert outcome.json["firmware"].lower().startswith(autopilot)


@pytest.mark.parametrize(
    ("connection", "message"),
    [("serial:/dev/null:57600", "simulators only"), ("udp://:14540", "expected udpin:HOST:PORT")],
)
def test_bad_connections(connection, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["conformance", "--connection", connection])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("words", [[], ["--sitl", "px4", "--connection", "tcp:127.0.0.1:1"]])
def test_it_needs_one_simulator(hexpatrol, words):
    assert "either --sitl or --connection" in hexpatrol("conformance", *words).err


def test_the_command_flies_only_after_a_yes(tmp_path, monkeypatch, capsys):
    with Wire(make_fleet("arducopter")) as wire:
        [vehicle] = wire.vehicles
        wire.drive_command("conformance", monkeypatch)
        words = ["conformance", "--connection", vehicle.radio.connection, "--out", str(tmp_path)]
        monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
        with pytest.raises(SystemExit, match="1"):
            main(words)
        assert vehicle.orders == vehicle.heard["PARAM_SET"] == 0

        capsys.readouterr()
        with pytest.raises(SystemExit, match="0"):
            main([*words, "--json", "--yes"])
        result = json.loads(capsys.readouterr().out)
        assert (result["passed"], result["autopilot"]) == (True, "arducopter")
        assert (tmp_path / "conformance.tlog").exists()
