"""Simulations across two computers, and a computer that keeps to itself."""

import subprocess
import sys

from ros_graph import node_command

# What `ros2 topic echo` does, with no setting of ours.
LISTENER = """
import sys, rclpy
from std_msgs.msg import Float64
rclpy.init()
node, heard = rclpy.create_node("listener"), rclpy.Future()
node.create_subscription(Float64, "/world/total_score", lambda m: heard.set_result(m), 10)
rclpy.spin_until_future_complete(node, heard, timeout_sec=float(sys.argv[1]))
print("heard" if heard.done() else "silence")
"""
OPEN_PROFILE = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
<participant profile_name="open" is_default_profile="true"><rtps/></participant></profiles>"""


def test_an_agent_on_another_computer_joins_when_both_ask_for_the_network(
    graph, computers, hexpatrol
):
    here, there = computers(2)
    sim = ["-m", "hexpatrol", "sim", "--external", 1, "--network", "--rate", 0, "--json"]
    world = graph.run(*here, sys.executable, *sim)
    graph.run(*there, *node_command("agent", "/agent_1", ["--network"]))
    assert world.summary["missed_actions"] == 0
    assert world.summary["final"] == hexpatrol("eval", "--episodes", 1, "--json").json["final"]


def test_the_launch_files_span_two_computers(launcher, computers):
    here, there = computers(2)
    launch = ["ros2", "launch", "hexpatrol"]
    options = ["agents:=2", "external:=1", "rate:=0", "json:=true", "network:=true"]
    world = launcher.run(*here, *launch, "sim.launch.py", *options)
    launcher.run(*there, *launch, "agent.launch.py", "agent:=1", "network:=true")
    assert world.summary["missed_actions"] == 0


def test_by_default_only_this_computer_sees_the_nodes(graph, computers):
    here, there = computers(2)
    for name in ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"):
        (graph.folder / name).write_text(OPEN_PROFILE)
    sim = [sys.executable, "-m", "hexpatrol", "sim", "--steps", 9999, "--rate", 30]
    graph.run(*here, "FASTDDS_BUILTIN_TRANSPORTS=LARGE_DATA", *sim)

    def listen(computer, seconds, *settings):
        listener = graph.run(*computer, *settings, sys.executable, "-c", LISTENER, seconds)
        assert listener.wait() == 0, listener.err
        return listener.out.strip()

    assert listen(here, 90) == "heard"
    assert listen(there, 4, "ROS_STATIC_PEERS=192.0.2.1") == "silence"
    sockets = subprocess.check_output([*here, "ss", "-Hlntu"], text=True).splitlines()
    assert {line.split()[4].rsplit(":", 1)[0] for line in sockets} == {"127.0.0.1"}
