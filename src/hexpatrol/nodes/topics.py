"""Every topic, spelt once, beside its type and quality of service."""

from collections.abc import Callable
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray, PoseStamped, TwistStamped
from nav_msgs.msg import Path
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.subscription import Subscription
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float64, String
from visualization_msgs.msg import MarkerArray

from hexpatrol.nodes.names import join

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

    def subscribe(self, node: Node, callback: Callable[..., None], under: str = "") -> Subscription:
        return node.create_subscription(self.kind, join(under, self.name), callback, self.qos)


RUN = Topic("world/run", String, LATCHED)
SCORES = Topic("world/scores", PointCloud2, LATCHED)
TOTAL_SCORE = Topic("world/total_score", Float64, STREAM)
POSES = Topic("world/poses", PoseArray, STREAM)
INTENTS = Topic("world/intents", PointCloud2, NEWEST)
CLAIMS = Topic("world/claims", PointCloud2, NEWEST)
MARKERS = Topic("world/markers", MarkerArray, LATCHED)
SUMMARY = Topic("world/summary", String, LATCHED)

# In each agent's namespace.
OBSERVATION = Topic("observation", PointCloud2, NEWEST)
POSE = Topic("pose", PoseStamped, NEWEST)
CMD_VEL = Topic("cmd_vel", TwistStamped, NEWEST)
INTENT = Topic("intent", Path, NEWEST)
CLAIM = Topic("claim", PointCloud2, NEWEST)
ROUTE = Topic("route", Path, NEWEST)

DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, STREAM)
CLOCK = Topic("/clock", Clock, STREAM)

PAUSE_SERVICE = "world/pause"
STEP_SERVICE = "world/step"
RESET_SERVICE = "world/reset"
