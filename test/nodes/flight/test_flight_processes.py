"""Real processes and real signals, in real time."""

import json
import math
import re
import signal
import time

import pytest

from browsers import fetch
from flight_graph import LiveVehicles, small_fleet, write_fleet, write_site
from hexpatrol.flight.beacon import State
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.reasons import Code
from hexpatrol.flight.records import read_journal

pytestmark = pytest.mark.slow


def beacons_of(graph):
    """The newest beacon of each vehicle, kept up to date while the graph waits."""
    from hexpatrol.nodes.flight import protocol

    newest = {}

    def keep(message):
        beacon = protocol.read_report(message.data).beacon
        newest[beacon.agent] = beacon

    protocol.BEACONS.subscribe(graph.probe, keep, "/flight")
    return newest


def await_world(graph):
    from hexpatrol.nodes.flight import protocol

    pulses = graph.listen(protocol.PULSE, "/flight")
    graph.until(lambda: len(pulses) > 2)


def test_rehearse_flies_a_fleet_file_without_touching_its_connections(graph, hexpatrol, tmp_path):
    import socket

    from pymavlink import mavutil

    with socket.create_server(("127.0.0.1", 0)) as aircraft:
        data = small_fleet("px4", "arducopter").model_dump()
        for vehicle in data["vehicles"]:
            vehicle["connection"] = f"tcp:127.0.0.1:{aircraft.getsockname()[1]}"
        fleet, site = write_fleet(tmp_path, Fleet.model_validate(data)), write_site(tmp_path)
        flags = ["--policy", "greedy", "--duration", 30, "--speedup", 0, "--out", "out", "--json"]
        summary = graph.hexpatrol("rehearse", "--site", site, "--fleet", fleet, *flags).summary
        aircraft.setblocking(False)
        with pytest.raises(BlockingIOError):
            aircraft.accept()

    assert summary["safe"]
    assert summary["steady"] > 50
    assert all(vehicle["flew"] and vehicle["from_pad_m"] < 3 for vehicle in summary["vehicles"])
    log = mavutil.mavlink_connection(str(tmp_path / "out" / "uav1.tlog"))
    assert log.recv_match(type="SET_POSITION_TARGET_LOCAL_NED").target_system == 2
    log.close()

    with (tmp_path / "out" / "coverage.jsonl").open("a") as journal:
        journal.write('{"xy": [[1.0, ')
    (tmp_path / "out" / "coverage.html").unlink()
    assert hexpatrol("fleet", "report", tmp_path / "out", "--json").json["peak"] == summary["peak"]
    assert (tmp_path / "out" / "coverage.html").is_file()


def test_a_flight_beside_a_simulation_survives_its_processes_dying(graph, tmp_path):
    with LiveVehicles(tmp_path, write_site(tmp_path), small_fleet("px4", "arducopter")) as live:
        options, beacons = live.options | {"policy": "greedy"}, beacons_of(graph)
        world = graph.node("flight_world", "/flight", **options)
        policies = [graph.node("agent", f"/flight/agent_{k}") for k in range(2)]
        nodes = [graph.node("vehicle", f"/flight/agent_{k}", **options) for k in range(2)]
        simulation = graph.hexpatrol(
            "sim", "--agents", 2, "--steps", 10_000, "--rate", 10, "--json"
        )
        await_world(graph)
        graph.until(lambda: len(beacons) == 2 and all(b.pose_age_s < 1 for b in beacons.values()))
        graph.until(lambda: graph.probe.count_publishers("/agent_0/cmd_vel"))
        graph.until(
            lambda: all(graph.probe.count_publishers(f"/flight/agent_{k}/cmd_vel") for k in (0, 1))
        )
        graph.until(lambda: all(b.code is Code.READY for b in beacons.values()))
        assert not any(vehicle.armed for vehicle in live.vehicles)

        assert graph.hexpatrol("fleet", "start", "--json").summary["accepted"]
        refused = {
            "already running": graph.node("world", "/flight"),
            "/vehicle is already running": graph.node("vehicle", "/flight/agent_0", **options),
            "real time only": graph.run(*nodes[0].process.args, "-p", "use_sim_time:=true"),
        }
        for message, child in refused.items():
            assert child.wait() == 2
            assert message in child.err
        graph.until(lambda: all(beacon.state is State.PATROL for beacon in beacons.values()))

        # The simulation's agent_0 goes on commanding, and the aircraft holds all the same.
        policies[0].send(signal.SIGSTOP)
        graph.until(lambda: beacons[0].state is State.HOLD)
        assert simulation.process.poll() is None
        policies[0].send(signal.SIGCONT)
        graph.until(lambda: beacons[0].state is State.PATROL)

        world.kill()
        nodes[0].kill()
        nodes[1].send(signal.SIGINT)
        graph.node("vehicle", "/flight/agent_0", **options)
        graph.until(lambda: live.on_pad(0) and live.on_pad(1))
        assert nodes[1].wait() == 0
        assert "Traceback" not in nodes[1].err
        rows = graph.hexpatrol("fleet", "status", "uav0", "--json").summary["vehicles"]
        assert [row["name"] for row in rows] == ["uav0"]

    records = live.options["out"]
    reasons = [entry.get("reason") for entry in read_journal(records / "uav1.decisions.jsonl")]
    assert "its node was told to stop" in reasons
    after_restart = read_journal(records / "uav0.decisions.2.jsonl")
    assert {entry.get("state") for entry in after_restart} <= {None, "overridden", "grounded"}
    assert len(list(read_journal(records / "coverage.jsonl", newest=3))) > 3


class Rover:
    """Gives `pose` and obeys `safe_cmd_vel`, at `pace` times the speed asked for."""

    def __init__(self, graph):
        from hexpatrol.nodes import topics
        from hexpatrol.nodes.flight import protocol

        self.position, self.pace, self._moved_s = [20.0, 20.0], 1.0, time.monotonic()
        self._commands = graph.listen(protocol.SAFE_CMD_VEL, "/flight/agent_0")
        self._pose = topics.POSE.publisher(graph.probe, "/flight/agent_0")
        graph.probe.create_timer(0.05, self._move)

    def _move(self):
        from geometry_msgs.msg import PoseStamped

        elapsed_s, self._moved_s = min(time.monotonic() - self._moved_s, 0.2), time.monotonic()
        if self._commands:
            linear = self._commands[-1].twist.linear
            self.position[0] += self.pace * linear.x * elapsed_s
            self.position[1] += self.pace * linear.y * elapsed_s
        pose = PoseStamped()
        pose.pose.position.x, pose.pose.position.y = self.position
        self._pose.publish(pose)

    @property
    def from_pad_m(self):
        return math.dist(self.position, (20, 20))


def test_ctrl_c_under_ros2_launch_waits_for_a_topics_robot_to_come_home(launcher, tmp_path):
    from std_srvs.srv import Trigger

    fleet = tmp_path / "rover.yaml"
    rover_entry = {"name": "rover", "altitude_m": 0, "pad": {"x": 20, "y": 20}}
    fleet.write_text(json.dumps({"vehicles": [rover_entry]}))
    rover, beacons = Rover(launcher), beacons_of(launcher)
    launch = launcher.launch(
        "uav.launch.py", fleet=fleet, backend="topics", policy="trail", console=True
    )
    address, secret = launcher.until(lambda: re.search(r"orders: (\S+)#(\S+)", launch.out)).groups()
    launcher.until(lambda: launcher.call(Trigger, "/flight/fleet/start").success)
    launcher.until(lambda: rover.from_pad_m > 20)

    rover.pace = 0.0
    launch.send(signal.SIGINT)
    escalated_s = time.monotonic() + 11  # by when launch would have sent SIGTERM and SIGKILL
    launcher.until(lambda: time.monotonic() > escalated_s)
    assert beacons[0].state is State.RETURN
    with fetch(f"{address}api/state", headers={"Authorization": f"Bearer {secret}"}) as reply:
        assert json.load(reply)["drones"][0]["state"] == "return"
    rover.pace = 1.0
    launcher.until(lambda: launch.process.poll() is not None)
    assert rover.from_pad_m < 2.5
    assert "Traceback" not in launch.out + launch.err
    assert not launch.survivors()
    assert list(tmp_path.glob("flights/*/coverage.html"))
    assert not any(secret in log.read_text() for log in tmp_path.glob("ros_log/**/*.log"))
