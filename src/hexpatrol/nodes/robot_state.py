"""A robot as other ROS software expects to find it: odometry, a fix, a battery and tf."""

import cmath
import math
from typing import TYPE_CHECKING, Any

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import BatteryState, NavSatFix, NavSatStatus
from std_msgs.msg import Header

from hexpatrol.flight.link import STILL, Vector
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.messages import new_header, set_pose, to_stamp
from hexpatrol.nodes.names import MAP_FRAME, frame_name

if TYPE_CHECKING:
    from hexpatrol.sites.geo import GeoFrame

_JUMP_M = 2.0  # from where its velocity leads
_UNMEASURED = dict.fromkeys(
    ("voltage", "temperature", "current", "charge", "capacity", "design_capacity"), math.nan
)


class RobotState:
    """Publishes in `namespace`."""

    def __init__(self, node: HexNode, namespace: str, geography: "GeoFrame | None") -> None:
        self._node, self._namespace, self._geography = node, namespace, geography
        self._body_frame = frame_name(namespace, "base_link")
        self._odom_frame = frame_name(namespace, "odom")
        self._odometry = topics.ODOMETRY.publisher(node, namespace)
        self._fix = geography and topics.FIX.publisher(node, namespace)
        self._tf = topics.TF and topics.TF.publisher(node)
        self._battery: Any = None
        self._message = Odometry(header=Header(frame_id=MAP_FRAME), child_frame_id=self._body_frame)
        self._before: tuple[float, Vector, float] | None = None
        self._jumps_m = STILL  # their sum

    def publish_motion(
        self, stamp_ns: int, time_s: float, position: Vector, velocity: Vector, yaw: float
    ) -> None:
        """In the map frame. `time_s` is by the clock that the robot moves by."""
        turn_rad_s = self._note_change(time_s, position, velocity, yaw)
        message = self._message
        message.header.stamp = to_stamp(stamp_ns)
        set_pose(message.pose.pose, *position[:2], yaw, position[2])
        ahead = complex(*velocity[:2]) * cmath.rect(1, -yaw)
        linear, message.twist.twist.angular.z = message.twist.twist.linear, turn_rad_s
        linear.x, linear.y, linear.z = ahead.real, ahead.imag, float(velocity[2])
        self._odometry.publish(message)
        if self._tf and self._tf.get_subscription_count():
            self._tf.publish(self._tf.msg_type(transforms=self.transforms()))

    def transforms(self) -> list[TransformStamped]:
        """By REP 105 the odom frame is smooth, so it is that frame which takes the jumps."""
        header, pose = self._message.header, self._message.pose.pose
        odom = TransformStamped(header=header, child_frame_id=self._odom_frame)
        body = TransformStamped(child_frame_id=self._body_frame)
        body.header = Header(stamp=header.stamp, frame_id=self._odom_frame)
        body.transform.rotation = pose.orientation
        for axis, jumps_m in zip("xyz", self._jumps_m, strict=True):
            setattr(odom.transform.translation, axis, jumps_m)
            setattr(body.transform.translation, axis, getattr(pose.position, axis) - jumps_m)
        return [odom, body]

    def publish_fix(
        self, stamp_ns: int, position: Vector, ellipsoid_m: float, trusted: bool = True
    ) -> None:
        """`ellipsoid_m` is the height over WGS 84, or NaN if unknown."""
        if self._geography and self._fix and self._fix.get_subscription_count():
            fix = NavSatFix(header=new_header(stamp_ns, self._body_frame), altitude=ellipsoid_m)
            fix.latitude, fix.longitude = self._geography.to_degrees(position[:2]).tolist()
            fix.status.status = NavSatStatus.STATUS_FIX if trusted else NavSatStatus.STATUS_NO_FIX
            fix.status.service = NavSatStatus.SERVICE_GPS
            self._fix.publish(fix)

    def publish_battery(self, stamp_ns: int, charge: float, in_use: bool) -> None:
        self._battery = self._battery or topics.BATTERY_STATE.publisher(self._node, self._namespace)
        if self._battery.get_subscription_count():
            state = BatteryState(
                header=new_header(stamp_ns, self._body_frame), present=True, **_UNMEASURED
            )
            state.percentage = float(charge)
            if in_use:
                state.power_supply_status = BatteryState.POWER_SUPPLY_STATUS_DISCHARGING
            self._battery.publish(state)

    def _note_change(self, time_s: float, position: Vector, velocity: Vector, yaw: float) -> float:
        """Adds up any jump, and returns the rate of turn."""
        before, self._before = self._before, (time_s, position, yaw)
        if before is None or (elapsed_s := time_s - before[0]) <= 0:
            return 0.0
        x, y, z = (
            p - b - v * elapsed_s for p, b, v in zip(position, before[1], velocity, strict=True)
        )
        if math.hypot(x, y, z) > _JUMP_M + 2 * math.hypot(*velocity) * elapsed_s:
            self._jumps_m = self._jumps_m[0] + x, self._jumps_m[1] + y, self._jumps_m[2] + z
        return math.remainder(yaw - before[2], math.tau) / elapsed_s
