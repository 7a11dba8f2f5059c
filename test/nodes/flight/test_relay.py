"""A flight on two computers, and a third on their network that has no keys."""

import json
import math
import signal
import subprocess
import sys
import time

import pytest

from hexpatrol.flight.beacon import Order, Signal
from hexpatrol.flight.records import read_journal
from hexpatrol.nodes.flight.plans import plan_flight, read_flight
from hexpatrol.nodes.flight.relay.keys import make_keys
from ros_graph import ROOT, node_command

pytestmark = pytest.mark.slow
# It moves as it is told, and keeps its place in a file.
ROVER = """
import json, os, sys, rclpy
from geometry_msgs.msg import PoseStamped, TwistStamped
agent, pose, command = sys.argv[1], PoseStamped(), [TwistStamped()]
at = pose.pose.position
at.x, at.y = map(float, sys.argv[2:])
rclpy.init()
node = rclpy.create_node("rover", namespace=f"/flight/agent_{agent}")
poses = node.create_publisher(PoseStamped, "pose", rclpy.qos.qos_profile_sensor_data)
node.create_subscription(TwistStamped, "safe_cmd_vel", command.append, 1)

def move():
    at.x, at.y = at.x + 0.1 * command[-1].twist.linear.x, at.y + 0.1 * command[-1].twist.linear.y
    poses.publish(pose)
    with open(f"moving{agent}", "w") as file:
        json.dump([at.x, at.y], file)
    os.replace(f"moving{agent}", f"rover{agent}.json")

node.create_timer(0.1, move)
rclpy.spin(node)
"""
PADS = (20, 20), (60, 20)


def test_only_computers_with_the_keys_take_part(graph, computers):
    ground, onboard, third = computers(3)
    folder = graph.folder
    vehicles = [
        {"name": f"rover{k}", "altitude_m": 0, "pad": {"x": x, "y": y}}
        for k, (x, y) in enumerate(PADS)
    ]
    (folder / "fleet.yaml").write_text(json.dumps({"vehicles": vehicles}))
    make_keys(keys := folder / "fleet.keys")
    options = {"fleet": folder / "fleet.yaml", "backend": "topics", "policy": "tour"}
    options |= {"keys": keys, "out": folder / "out"}
    address = "192.0.2.2/24", "dev", "cable"
    subprocess.check_call([*onboard, "ip", "address", "delete", *address])
    on_ground = graph.start(plan_flight(options | {"external": "rover0"}), ground)
    on_rover = graph.start(plan_flight(options | {"vehicle": "rover0"}), onboard)
    for agent, computer in enumerate((onboard, ground)):
        graph.run(*computer, sys.executable, "-c", ROVER, agent, *PADS[agent])

    def fleet(computer, *words):
        return graph.run(*computer, sys.executable, "-m", "hexpatrol", "fleet", *words, "--json")

    def sockets():
        return subprocess.check_output([*onboard, "ss", "-Hlntup"], text=True).splitlines()

    def place():
        return json.loads((folder / "rover0.json").read_text())

    def orders():
        entries = read_journal(folder / "out" / "rover0.decisions.jsonl")
        return [entry["order"] for entry in entries if entry.get("order")]

    vehicle_nodes = on_rover["/flight/agent_0/vehicle"], on_ground["/flight/agent_1/vehicle"]
    # As at boot, where the launch comes before the radio's address.
    graph.until(lambda: any(line.split()[4].startswith("0.0.0.0:") for line in sockets()))
    subprocess.check_call([*onboard, "ip", "address", "add", *address])
    subprocess.check_call([*onboard, "ip", "route", "replace", "default", "dev", "cable"])
    graph.until(lambda: all("ready for an order" in node.err for node in vehicle_nodes))
    assert fleet(ground, "start").summary["accepted"]
    graph.until(lambda: math.dist(place(), PADS[0]) > 10)  # led by the other computer's world

    alarm = fleet(third, "investigate", "Gate", "--keys", keys)
    assert alarm.wait() == 1
    assert json.loads(alarm.out)["code"] == "bad_place"
    dismissal = fleet(onboard, "dismiss", "all")
    assert (dismissal.wait(), json.loads(dismissal.out)["code"]) == (1, "not_open")

    intruder = graph.run(
        *third, sys.executable, ROOT / "test" / "intruder.py", read_flight(options).fingerprint
    )
    graph.until((folder / "overheard").exists)
    assert fleet(third, "return", "rover0", "--keys", keys).summary["accepted"]
    assert fleet(ground, "hold").summary["accepted"]
    make_keys(folder / "other.keys")
    stranger = fleet(third, "land", "--keys", folder / "other.keys")
    graph.until(lambda: "does not have this flight's keys" in on_rover["/flight/relay"].err)
    held = PADS[1]
    while math.dist(held, held := place()) > 0.1:
        time.sleep(1)
    (folder / "rover0.json").replace(folder / "attack")
    assert intruder.summary["orders"] >= 1
    assert intruder.summary["antennas"] >= 2
    assert intruder.summary["reached"] == 0
    assert orders() == ["start", "return", "hold"]
    assert math.dist(place(), held) < 1

    for name, node in on_rover.items():
        own = {
            line.split()[4].rsplit(":", 1)[0]
            for line in sockets()
            if f"pid={node.process.pid}," in line
        }
        assert own == {"127.0.0.1"}, name

    # A relay may restart. One that is told to stop waits for its rover.
    relay = on_rover.pop("/flight/relay")
    relay.kill()
    on_rover["/flight/relay"] = graph.run(*relay.process.args)
    graph.until(lambda: fleet(ground, "resume", "rover0").wait() == 0)
    graph.until(lambda: math.dist(place(), held) > 3)
    for node in on_rover.values():
        node.send(signal.SIGINT)
    assert [node.wait() for node in on_rover.values()] == [0] * 3
    assert math.dist(place(), PADS[0]) < 3
    assert fleet(ground, "status", "rover1").summary["vehicles"][0]["state"] == "hold"
    assert stranger.wait() == 2
    everyone = [*on_ground.values(), *on_rover.values()]
    assert not any("Traceback" in node.err for node in everyone)


def test_a_flights_node_cannot_be_opened_to_the_network(graph, computers):
    [here] = computers(1)
    for executable in ("vehicle", "fleet"):
        child = graph.run(*here, *node_command(executable, "/flight/agent_0", ["--network"]))
        assert child.wait() == 2
        assert "keys:=FILE" in child.err


def test_an_order_is_repeated_until_a_newer_one_comes_and_fails_if_unanswered(
    ros_host, tmp_path, monkeypatch
):
    from hexpatrol.nodes.base import HexNode
    from hexpatrol.nodes.flight.relay.channel import Channel

    sent, answers = [], []
    # No antenna, so every frame is lost.
    for name in ("_start_antenna", "_poll", "_mind_addresses", "_transmit"):
        monkeypatch.setattr(Channel, name, lambda *_: None)
    make_keys(tmp_path / "keys")
    channel = Channel(ros_host.add(HexNode("relay")), tmp_path / "keys", [])
    channel.send = lambda lane, subject, content: sent.append(tuple(json.loads(content)[1:]))
    for agent, call in [
        (0, Order.RESUME),
        (1, Order.RESUME),
        (0, Order.HOLD),
        (0, Signal.UNLOCK_KILL),
    ]:
        channel.order(agent, call, lambda *answer: answers.append(answer))
    ros_host.spin(lambda: len(answers) == 4)
    assert set(sent[4:]) == {(1, "resume"), (0, "hold"), (0, "unlock_kill")}
    assert answers == [(False, "its node does not answer [no_answer]")] * 4


def test_the_launch_file_spans_two_computers_and_restarts_its_relay(launcher, computers):
    ground, onboard = computers(2)
    fleet = {"vehicles": [{"name": "rover", "altitude_m": 0, "pad": {"x": 20, "y": 20}}]}
    (launcher.folder / "fleet.yaml").write_text(json.dumps(fleet))
    make_keys(launcher.folder / "keys")
    words = "ros2 launch hexpatrol uav.launch.py backend:=topics fleet:=fleet.yaml keys:=keys"
    launcher.run(*onboard, sys.executable, "-c", ROVER, 0, 20, 20)
    station = launcher.run(*ground, *words.split(), "external:=rover")
    rover = launcher.run(*onboard, *words.split(), "vehicle:=rover")
    launcher.until(lambda: "ready for an order" in rover.out)
    [relay] = (p for p in rover.survivors() if any(w.endswith("/relay") for w in p.cmdline()))
    relay.kill()
    start = *ground, sys.executable, "-m", "hexpatrol", "fleet", "start"
    launcher.until(lambda: launcher.run(*start).wait() == 0)
    launcher.until(lambda: "on station" in rover.out)
    for launch in (rover, station):
        launch.send(signal.SIGINT)
        launch.wait()
        assert "Traceback" not in launch.out + launch.err
        assert not launch.survivors()
