"""Every topic, spelt once, beside its type and quality of service."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray, PoseStamped, TwistStamped
from nav_msgs.msg import OccupancyGrid, Odometry, Path
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.subscription import Subscription
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState, NavSatFix, PointCloud2
from std_msgs.msg import Float64, String
from visualization_msgs.msg import MarkerArray

from hexpatrol.nodes.names import agent_name, join

# All are reliable, which suits reliable and best-effort listeners alike.
NEWEST = QoSProfile(depth=1)  # an older one is of no use once there is a newer
STREAM = QoSProfile(depth=10)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Topic(NamedTuple):
    """`under` is the namespace that holds the topic, if not the node's own."""

    name: str
    kind: Any
    qos: QoSProfile

    def publisher(self, node: Node, under: str = "") -> Publisher:
        return node.create_publisher(self.kind, join(under, self.name), self.qos)

    def subscribe(
        self, node: Node, callback: Callable[..., None], under: str = "", *, raw: bool = False
    ) -> Subscription:
        name = join(under, self.name)
        return node.create_subscription(self.kind, name, callback, self.qos, raw=raw)

    def of_agent(self, agent: int) -> "Topic":
        """As it is named from the team's namespace."""
        return self._replace(name=join(agent_name(agent), self.name))


RUN = Topic("world/run", String, LATCHED)
SCORES = Topic("world/scores", PointCloud2, LATCHED)
TOTAL_SCORE = Topic("world/total_score", Float64, STREAM)
POSES = Topic("world/poses", PoseArray, STREAM)
POSITIONS = Topic("world/positions", PointCloud2, NEWEST)
INTENTS = Topic("world/intents", PointCloud2, NEWEST)
CLAIMS = Topic("world/claims", PointCloud2, NEWEST)
MARKERS = Topic("world/markers", MarkerArray, LATCHED)
IDLENESS = Topic("world/idleness", OccupancyGrid, LATCHED)
SUMMARY = Topic("world/summary", String, LATCHED)

# In each agent's namespace.
OBSERVATION = Topic("observation", PointCloud2, NEWEST)
POSE = Topic("pose", PoseStamped, NEWEST)
CMD_VEL = Topic("cmd_vel", TwistStamped, NEWEST)
INTENT = Topic("intent", Path, NEWEST)
CLAIM = Topic("claim", PointCloud2, NEWEST)
ROUTE = Topic("route", Path, NEWEST)
ODOMETRY = Topic("odometry", Odometry, STREAM)
FIX = Topic("fix", NavSatFix, STREAM)
BATTERY_STATE = Topic("battery_state", BatteryState, STREAM)

DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, STREAM)
CLOCK = Topic("/clock", Clock, STREAM)
_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# The wheels have no tf2_msgs.
_TF_MESSAGE = find_spec("tf2_msgs") and import_module("tf2_msgs.msg").TFMessage
TF = Topic("/tf", _TF_MESSAGE, QoSProfile(depth=100)) if _TF_MESSAGE else None
TF_STATIC = Topic("/tf_static", _TF_MESSAGE, _STATIC) if _TF_MESSAGE else None

PAUSE_SERVICE = "world/pause"
STEP_SERVICE = "world/step"
RESET_SERVICE = "world/reset"
