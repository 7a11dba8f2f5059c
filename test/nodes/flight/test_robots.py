"""The topics backend, with robots as people have them."""

import json
import math
import signal
import sys
import time
from itertools import combinations

import pytest

pytest.importorskip("rclpy")
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, TransformStamped, Twist
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rosbags.highlevel import AnyReader
from std_srvs.srv import Trigger

from hexpatrol.flight.fleet import Vehicle
from hexpatrol.flight.link import Request
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.plans import plan_flight
from hexpatrol.nodes.flight.robot import RobotTopics
from hexpatrol.nodes.messages import set_pose, to_stamp
from hexpatrol.nodes.robot_state import RobotState
from hexpatrol.nodes.topics import Topic
from ros_graph import ROOT

pytestmark = pytest.mark.ros
EXAMPLES = ROOT / "examples"


class Wired:
    """A robot whose pad is at (20, 10), and the topics that a vehicle node has for it."""

    def __init__(self, host, kind=PoseStamped, name="pose", qos=qos_profile_sensor_data, **robot):
        self.host, self._kind, self._arrived = host, kind, []
        self.node = node = host.add(HexNode("robot", namespace="/flight/agent_0"))
        vehicle = Vehicle(name="rover", altitude_m=0, pad={"x": 20, "y": 10}, robot=robot)
        self.topics = RobotTopics(node, vehicle, (20, 10), time.monotonic, lambda x, y: 0.0, 5.0)
        self._publisher = Topic(name, kind, qos).publisher(node)
        Topic(name, kind, qos).subscribe(node, self._arrived.append)
        host.spin(lambda: self._publisher.get_subscription_count() == 2)

    def tell(self, x_m, y_m=0.0, yaw=0.0, frame="map", stamp_ns=None):
        """Returns where the robot is then believed to be."""
        message, count = self._kind(), len(self._arrived)
        message.header.stamp = to_stamp(time.time_ns() if stamp_ns is None else stamp_ns)
        message.header.frame_id = frame
        set_pose(getattr(message.pose, "pose", message.pose), float(x_m), float(y_m), yaw)
        self._publisher.publish(message)
        while len(self._arrived) == count:
            self.host.spin_briefly(0.01)
        seen = self.topics.link.poll()
        return *seen.position[:2], seen.yaw

    def command(self, topic, velocity):
        heard, link = [], self.topics.link
        topic.subscribe(self.node, heard.append)
        link.request(Request.CONTROL)
        self.host.spin(lambda: heard or link.send_velocity(velocity, 0.0))
        return heard[0]


@pytest.mark.parametrize("qos", [qos_profile_sensor_data, topics.STREAM, topics.LATCHED])
@pytest.mark.parametrize(
    ("kind", "name", "robot"),
    [
        (PoseStamped, "pose", {}),
        (Odometry, "odom", {}),
        (PoseWithCovarianceStamped, "/amcl_pose", {"pose_with_covariance": "/amcl_pose"}),
    ],
)
def test_any_kind_of_pose_is_heard_with_any_qos(ros_host, qos, kind, name, robot):
    assert Wired(ros_host, kind, name, qos, **robot).tell(3, 4, 1) == pytest.approx((3, 4, 1))


def test_a_pose_is_taken_only_in_a_known_frame_and_in_real_time(ros_host):
    robot, now_ns = Wired(ros_host), time.time_ns()
    stamps = [0, 3 * 10**9, now_ns, now_ns, 0]
    assert [robot.tell(k, stamp_ns=stamp)[0] for k, stamp in enumerate(stamps)] == [0, 0, 2, 2, 2]
    assert "use_sim_time" in robot.topics.trouble
    for off_s, trouble in [(-60, "behind"), (60, "ahead"), (-0.1, "ahead")]:
        assert robot.tell(5, stamp_ns=now_ns + round(off_s * 1e9))[0] == 2
        assert trouble in robot.topics.trouble
    assert robot.tell(5, frame="odom")[0] == 2
    assert "from 'odom' to 'map'" in robot.topics.trouble
    assert (robot.tell(6)[0], robot.topics.trouble) == (6, "")


def test_a_robot_that_counts_from_its_pad_is_heard_and_driven_in_its_own_frame(ros_host):
    robot = Wired(ros_host, Odometry, "odom", origin="pad", origin_yaw_deg=90)
    assert robot.tell(5, 1, 0.5, "odom") == pytest.approx((19, 15, math.pi / 2 + 0.5))
    command = robot.command(protocol.SAFE_CMD_VEL, (0.0, 2.0, 0.0))
    linear = command.twist.linear
    assert (command.header.frame_id, linear.x, linear.y) == ("odom", 2, pytest.approx(0))


def test_a_differential_base_turns_before_it_drives(ros_host):
    robot = Wired(ros_host, drive="differential", cmd_vel="/cmd_vel", stamped=False)
    robot.tell(20, 10, math.pi / 2)
    ahead = robot.command(Topic("/cmd_vel", Twist, topics.NEWEST), (0.0, 1.0, 0.0))
    right = robot.command(Topic("/cmd_vel", Twist, topics.NEWEST), (1.0, 0.0, 0.0))
    assert (ahead.linear.x, ahead.linear.y, ahead.angular.z) == pytest.approx((1, 0, 0))
    assert (right.linear.x, right.linear.y, right.angular.z) == (0, 0, -1)


@pytest.mark.parametrize("wiring", [{}, {"tf_namespace": "/rover"}])
def test_a_pose_in_another_frame_is_transformed_while_tf_is_recent(ros_host, wiring):
    pytest.importorskip("tf2_ros")
    robot, odom = (
        Wired(ros_host, Odometry, "odom", **wiring),
        TransformStamped(child_frame_id="odom"),
    )
    odom.header.frame_id, odom.transform.translation.x = "map", 7.0
    odom.transform.rotation.z, odom.transform.rotation.w = 1.0, 0.0
    sender = topics.TF._replace(name=f"{wiring.get('tf_namespace', '')}/tf").publisher(robot.node)
    while not sender.get_subscription_count():
        robot.tell(2, 1, frame="odom")
    for age_s, place in [(9, (0, 0)), (0, (5, -1))]:
        odom.header.stamp = to_stamp(time.time_ns() - age_s * 10**9)
        sender.publish(topics.TF.kind(transforms=[odom]))
        ros_host.spin_briefly()
        assert robot.tell(2, 1, frame="odom")[:2] == pytest.approx(place)


def test_the_odom_frame_takes_a_jump_so_that_the_body_moves_smoothly(ros_host):
    node = ros_host.add(HexNode("vehicle"))
    state, heard = RobotState(node, "/lab/agent_0", None), []
    for time_s, east_m in enumerate([0.0, 1.0, 32.0, 33.0]):
        state.publish_motion(time_s + 1, time_s, (east_m, 0.0, 9.0), (1.0, 0.0, 0.0), 0.0)
    assert [
        (t.header.frame_id, t.child_frame_id, t.transform.translation.x) for t in state.transforms()
    ] == [
        ("map", "lab/agent_0/odom", 30),
        ("lab/agent_0/odom", "lab/agent_0/base_link", 3),
    ]
    if topics.TF:
        topics.TF.subscribe(node, heard.append)
        ros_host.spin(
            lambda: heard or state.publish_motion(9, 9, (39.0, 0.0, 9.0), (1.0, 0.0, 0.0), 0.0)
        )
        assert len(heard[0].transforms) == 2


def patrol_with_rovers(graph):
    """Until each has left its pad and most cells are visited. Returns the rovers' least gap."""
    newest, gaps_m, scores = {}, [], graph.listen(topics.TOTAL_SCORE, "/flight")

    def keep(message):
        beacon = protocol.read_report(message.data).beacon
        newest[beacon.agent] = beacon
        places = [each.position for each in newest.values()]
        gaps_m.extend(math.dist(*pair) for pair in combinations(places, 2) if all(map(any, pair)))
        assert (
            not any(beacon.position) or 0 < min(beacon.position[:2]) <= max(beacon.position) < 100
        )

    protocol.BEACONS.subscribe(graph.probe, keep, "/flight")
    graph.until(lambda: len(newest) == 3 and all(b.code.key == "ready" for b in newest.values()))
    assert graph.call(Trigger, "/flight/fleet/start").success
    graph.until(lambda: scores and scores[-1].data > 200)
    assert all(b.on_station for b in newest.values())
    return min(gaps_m)


@pytest.mark.slow
def test_three_rovers_patrol_on_a_simulated_clock_and_are_recorded(graph):
    yard = graph.run(sys.executable, EXAMPLES / "rovers.py")
    options = {"fleet": EXAMPLES / "rovers.yaml", "backend": "topics", "use_sim_time": True}
    options |= {"policy": "tour", "speed": 1.5, "tick": 2, "out": graph.folder / "out"}
    nodes = graph.start(plan_flight(options | {"record": graph.folder / "bag"}))
    assert patrol_with_rovers(graph) > 8

    yard.kill()  # as Ctrl-C ends a simulator, before the robots can be home
    for node in nodes.values():
        node.send(signal.SIGINT)
    assert {name: node.wait() for name, node in nodes.items()} == dict.fromkeys(nodes, 0)
    assert json.loads((graph.folder / "out" / "coverage.json").read_text())["never_visited"] < 50
    with AnyReader([graph.folder / "bag"]) as reader:
        recorded = {name for name, topic in reader.topics.items() if topic.msgcount}
    own = {f"agent_2/{name}" for name in ("odometry", "battery_state", "cmd_vel", "route")}
    team = {"fleet/beacons", "world/idleness", "world/markers", "world/run"}
    assert recorded > {"/clock", *(f"/flight/{name}" for name in own | team)}


def test_the_rovers_launch_file_runs(launcher):
    launch = launcher.run("ros2", "launch", EXAMPLES / "rovers.launch.py")
    assert patrol_with_rovers(launcher) > 8
    launch.send(signal.SIGINT)
    launch.wait()
    assert "Traceback" not in launch.out + launch.err
    assert not launch.survivors()
