"""The topics of a robot on the topics backend: its pose and battery in, and its velocity out."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import BatteryState
from std_msgs.msg import String
from transforms3d.affines import compose
from transforms3d.euler import euler2mat, mat2euler
from transforms3d.quaternions import quat2mat

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.flight.differential import drive
from hexpatrol.flight.fleet import Vehicle
from hexpatrol.flight.link import NEVER, Clock, Vector
from hexpatrol.flight.motion import Point
from hexpatrol.flight.velocity_link import VelocityLink
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.messages import new_header, stamp_ns
from hexpatrol.nodes.names import MAP_FRAME, frame_name, split_agent_namespace
from hexpatrol.nodes.patrol.run_info import read_run_info
from hexpatrol.nodes.topics import Topic
from hexpatrol.world.ground.relief import HeightAt

_REAL_TIME_NS = 10**18  # the year 2001. Simulated time counts from zero.
_IN_STEP_NS = 5 * 10**9  # how far a stamp may be ahead of our clock, or a transform behind it
_SWITCH_S = 5.0  # after so long without a pose, another topic's will do


class _UnusableError(Exception):
    """Says why a pose cannot be used."""


def _matrix(shift: Any, turn: Any) -> Floats:
    rotation = quat2mat([turn.w, turn.x, turn.y, turn.z])
    return np.asarray(compose([shift.x, shift.y, shift.z], rotation, np.ones(3)))


class RobotTopics:
    """A simulated world publishes `pose` too, and its poses must never steer a robot."""

    def __init__(
        self,
        node: HexNode,
        vehicle: Vehicle,
        pad: Point,
        clock: Clock,
        ground_at: HeightAt,
        pose_timeout_s: float,
    ) -> None:
        self._node, self._clock, self._robot = node, clock, (robot := vehicle.robot)
        self.link = link = VelocityLink(vehicle, pad, clock, self._send, ground_at)
        self.trouble = "no pose has come"
        self._simulated = node.get_parameter("use_sim_time").value
        self._source, self._taken_s, self._stamp_ns, self._yaw = "", NEVER, 0, 0.0
        self._body_frame = frame_name(node.get_namespace(), "base_link")
        self._pose_frame = MAP_FRAME
        self._simulation_heard, self._pose_timeout_s = False, pose_timeout_s
        turn = euler2mat(0, 0, math.radians(robot.origin_yaw_deg))
        self._pad_frame = compose([*pad, vehicle.pad.height_m], turn, np.ones(3))

        named = {
            Odometry: robot.odom,
            PoseStamped: robot.pose,
            PoseWithCovarianceStamped: robot.pose_with_covariance,
        }
        sources = named if any(named.values()) else {Odometry: "odom", PoseStamped: "pose"}
        for kind, name in sources.items():
            if name:
                self._listen(name, kind, partial(self._on_pose, name))
        self._listen(robot.battery, BatteryState, lambda state: link.hear_battery(state.percentage))
        kind = TwistStamped if robot.stamped else Twist
        self._commands = Topic(robot.cmd_vel, kind, topics.NEWEST).publisher(node)
        topics.RUN.subscribe(node, self._on_run, split_agent_namespace(node.get_namespace())[0])

    def _listen(self, name: str, kind: Any, callback: Callable[[Any], None]) -> None:
        # Best effort and volatile match any publisher, and a latched pose would be an old one.
        Topic(name, kind, qos_profile_sensor_data).subscribe(self._node, callback)

    def _send(self, velocity: Vector) -> None:
        twist, frame, robot = Twist(), MAP_FRAME, self._robot
        if robot.drive == "differential":
            twist.linear.x, twist.angular.z = drive(velocity[:2], self._yaw, robot.max_turn_rad_s)
            frame = self._body_frame
        else:  # along the axes that it reports its own pose in
            axes = self._pad_frame[:3, :3] if robot.origin == "pad" else np.eye(3)
            twist.linear.x, twist.linear.y, twist.linear.z = (velocity @ axes).tolist()
            frame = self._pose_frame if robot.origin == "pad" else frame
        header = new_header(self._node.get_clock().now().nanoseconds, frame)
        self._commands.publish(TwistStamped(header=header, twist=twist) if robot.stamped else twist)

    def _on_run(self, message: String) -> None:
        try:
            self._simulation_heard |= read_run_info(message.data).lock_step
        except UserError:  # another task's world
            self._simulation_heard = True

    def _on_pose(self, source: str, message: Any) -> None:
        stamp = stamp_ns(message)
        if source != self._source and self._clock() - self._taken_s < _SWITCH_S:
            return
        if stamp and 0 <= self._stamp_ns - stamp < _IN_STEP_NS:  # no news of the robot
            return
        pose = getattr(message.pose, "pose", message.pose)
        try:
            self._check_stamp(stamp)
            in_map = self._frame_in_map(message) @ _matrix(pose.position, pose.orientation)
        except _UnusableError as error:
            self.trouble = f"its poses on {source} are ignored: {error}"
            self._node.get_logger().error(self.trouble, throttle_duration_sec=5.0)
            return
        if np.isfinite(in_map).all():
            self._source, self._taken_s, self._stamp_ns = source, self._clock(), stamp
            self.trouble, self._yaw = "", float(mat2euler(in_map)[2])
            self._pose_frame = message.header.frame_id
            self._body_frame = getattr(message, "child_frame_id", "") or self._body_frame
            x, y, z = in_map[:3, 3].tolist()
            self.link.hear_pose((x, y, z), self._yaw)

    def _check_stamp(self, stamp: int) -> None:
        if self._simulated and self._simulation_heard:
            raise _UnusableError("a simulated world runs in this flight's namespace")
        if not (stamp or self._stamp_ns or self._simulated or self._simulation_heard):
            return  # it stamps nothing
        if stamp < _REAL_TIME_NS and not self._simulated:
            raise _UnusableError(
                "their stamps are not the real time. For simulated robots, give use_sim_time:=true"
            )
        age_ns = self._node.get_clock().now().nanoseconds - stamp
        if not -_IN_STEP_NS < age_ns <= self._pose_timeout_s * 1e9:
            clock = "/clock" if self._simulated else "this computer's clock"
            side = "behind" if age_ns > 0 else "ahead of"
            raise _UnusableError(f"their stamps are {abs(age_ns) / 1e9:.2g} s {side} {clock}")

    @cached_property
    def _tf(self) -> Any:
        """Only a robot that needs tf pays for hearing it."""
        from tf2_ros import Buffer

        buffer = Buffer()

        def keep(store: Callable[[Any, str], None], message: Any) -> None:
            for transform in message.transforms:
                store(transform, "tf")

        assert topics.TF and topics.TF_STATIC
        stores = buffer.set_transform, buffer.set_transform_static
        for topic, store in zip((topics.TF, topics.TF_STATIC), stores, strict=True):
            name = f"{self._robot.tf_namespace or ''}{topic.name}"
            topic._replace(name=name).subscribe(self._node, partial(keep, store))
        return buffer

    def _frame_in_map(self, message: Any) -> Floats:
        frame = message.header.frame_id
        if self._robot.origin == "pad":
            return np.asarray(self._pad_frame)
        if frame in ("", MAP_FRAME):
            return np.eye(4)
        why = "tf2_ros is not installed to transform them"
        if find_spec("tf2_ros"):
            why = "tf has no recent transform"
            # The newest, as that of the pose's own time may not have come yet.
            if self._tf.can_transform(MAP_FRAME, frame, Time()):
                found = self._tf.lookup_transform(MAP_FRAME, frame, Time())
                if not 0 < stamp_ns(found) < stamp_ns(message) - _IN_STEP_NS:  # 0 if it is static
                    return _matrix(found.transform.translation, found.transform.rotation)
        raise _UnusableError(
            f"{why} from '{frame}' to '{MAP_FRAME}'. If they count from where the robot starts, "
            "give it robot: {origin: pad} in the fleet file"
        )
