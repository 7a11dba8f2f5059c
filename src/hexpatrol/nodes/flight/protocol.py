"""The topics of a flight, the versioned JSON on two of them, and the text of an answer."""

import json
import math
from functools import lru_cache
from typing import NamedTuple

from geometry_msgs.msg import TwistStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import String

from hexpatrol.flight.beacon import Beacon, State
from hexpatrol.flight.link import Mode
from hexpatrol.flight.reasons import Answer, Code
from hexpatrol.nodes.topics import NEWEST, Topic

PROTOCOL_VERSION = 2
# A late copy would pass for a fresh one, and a slow listener must never hold up a vehicle.
LOSSY = QoSProfile(depth=30, reliability=ReliabilityPolicy.BEST_EFFORT)

BEACONS = Topic("fleet/beacons", String, LOSSY)
PULSE = Topic("world/pulse", String, LOSSY)
# In each agent's namespace.
SAFE_CMD_VEL = Topic("safe_cmd_vel", TwistStamped, NEWEST)


class Report(NamedTuple):
    """A vehicle node's beacon, and what tells that node from any other."""

    beacon: Beacon
    names: tuple[str, ...]  # of the whole fleet
    fingerprint: str
    node_id: int
    uptime_s: float
    mode_name: str

    @property
    def name(self) -> str:
        return self.names[self.beacon.agent]


class Pulse(NamedTuple):
    """A flight's world is alive. A simulated world never says this."""

    run_id: int
    fingerprint: str
    uptime_s: float
    step_s: float
    records_trouble: str = ""


def encode(item: Report | Pulse) -> String:
    fields = item._asdict()
    if isinstance(item, Report):
        names = {"mode": item.beacon.mode.value, "code": item.beacon.code.key}
        fields["beacon"] = item.beacon._asdict() | names
    return String(data=json.dumps({"version": PROTOCOL_VERSION, **fields}))


def answer_text(answer: Answer) -> str:
    """A Trigger's reply has one string, so the code follows the words in brackets."""
    return f"{answer.reason} [{answer.code.key}]"


def read_answer(accepted: bool, text: str) -> Answer | None:
    reason, _, key = text.removesuffix("]").rpartition(" [")
    code = Code.__members__.get(key.upper())
    return Answer(accepted, code, reason) if code else None


def _finite(*values: float) -> None:
    if not all(map(math.isfinite, values)):
        raise ValueError


@lru_cache(maxsize=64)  # the nodes of one process all get the same text
def read_report(text: str) -> Report | None:
    """None for anything that is not a sound report: it must not bring a flying node down."""
    try:
        fields = json.loads(text)
        if fields.pop("version") != PROTOCOL_VERSION:
            return None
        raw = Beacon(**fields["beacon"])
        (x, y, z), (vx, vy, vz), (east, north) = raw.position, raw.velocity, raw.course
        beacon = raw._replace(
            code=Code[str(raw.code).upper()],
            state=State(raw.state),
            mode=Mode(raw.mode),
            position=(x, y, z),
            velocity=(vx, vy, vz),
            course=(east, north),
        )
        report = Report(**fields | {"beacon": beacon, "names": tuple(map(str, fields["names"]))})
        _finite(x, y, z, vx, vy, vz, raw.yaw, raw.pose_age_s, raw.level_m, raw.battery, raw.slack_s)
        _finite(report.uptime_s, east, north)
        agents = [raw.agent] if raw.relieves is None else [raw.agent, raw.relieves]
        known = all(isinstance(a, int) and 0 <= a < len(report.names) for a in agents)
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
        return None
    return report if known else None


def read_pulse(text: str) -> Pulse | None:
    try:
        fields = json.loads(text)
        if fields.pop("version") != PROTOCOL_VERSION:
            return None
        pulse = Pulse(**fields)
        _finite(pulse.run_id, pulse.uptime_s, pulse.step_s)
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
        return None
    return pulse
