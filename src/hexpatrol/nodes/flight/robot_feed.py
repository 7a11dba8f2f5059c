"""The pose and battery topics of a robot on the topics backend."""

from geometry_msgs.msg import PoseStamped
from std_msgs.msg import String
from transforms3d.euler import quat2euler

from hexpatrol.errors import UserError
from hexpatrol.flight.velocity_link import VelocityLink
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.messages import stamp_ns
from hexpatrol.nodes.names import MAP_FRAME, split_agent_namespace
from hexpatrol.nodes.patrol.run_info import read_run_info

_REAL_TIME_NS = 10**18  # the year 2001. Simulated time counts from zero.


class RobotFeed:
    """A simulated world publishes `pose` too, and its poses must never steer a robot."""

    def __init__(self, node: HexNode, link: VelocityLink) -> None:
        self._log, self._link = node.get_logger(), link
        self._stamp_ns = 0
        self._simulation_heard = False
        topics.RUN.subscribe(node, self._on_run, split_agent_namespace(node.get_namespace())[0])
        topics.POSE.subscribe(node, self._on_pose)
        protocol.BATTERY.subscribe(node, lambda battery: link.hear_battery(battery.percentage))

    def _on_run(self, message: String) -> None:
        try:
            self._simulation_heard |= read_run_info(message.data).lock_step
        except UserError:  # another task's world
            self._simulation_heard = True

    def _on_pose(self, message: PoseStamped) -> None:
        stamp, frame = stamp_ns(message), message.header.frame_id
        if frame not in ("", MAP_FRAME):
            self._ignore(f"its frame is '{frame}', not '{MAP_FRAME}'")
        elif stamp < _REAL_TIME_NS and (stamp or self._stamp_ns or self._simulation_heard):
            self._ignore("its stamp is not the real time")
        elif stamp == 0 or stamp != self._stamp_ns:  # a repeat is no news of the robot
            self._stamp_ns = stamp
            at, turn = message.pose.position, message.pose.orientation
            yaw = quat2euler([turn.w, turn.x, turn.y, turn.z])[2]
            self._link.hear_pose((at.x, at.y, at.z), yaw)

    def _ignore(self, why: str) -> None:
        self._log.error(f"ignoring a pose: {why}", throttle_duration_sec=5.0)
