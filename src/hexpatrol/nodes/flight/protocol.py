"""The topics of a flight, the versioned JSON on some of them, and the text of an answer."""

import json
import math
from functools import lru_cache
from typing import Any, NamedTuple

from geometry_msgs.msg import PointStamped, TwistStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import String

from hexpatrol.flight.alarms.messages import AlarmRequest, Callout, Dismissal, Receipt, Summons
from hexpatrol.flight.beacon import Beacon, State
from hexpatrol.flight.link import Mode
from hexpatrol.flight.operator.situation import Situation
from hexpatrol.flight.reasons import Answer, Code
from hexpatrol.nodes.topics import NEWEST, STREAM, Topic

PROTOCOL_VERSION = 3
# A late copy would pass for a fresh one, and a slow listener must never hold up a vehicle.
LOSSY = QoSProfile(depth=30, reliability=ReliabilityPolicy.BEST_EFFORT)
LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)

BEACONS = Topic("fleet/beacons", String, LOSSY)
PULSE = Topic("world/pulse", String, LOSSY)
SITUATION = Topic("world/situation", String, LATEST)
ALARM = Topic("fleet/alarm", PointStamped, STREAM)
REQUESTS = Topic("fleet/alarm_requests", String, LOSSY)
RECEIPTS = Topic("fleet/alarm_receipts", String, LOSSY)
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
    link_age_s: float = 0.0
    gps_trouble: str = ""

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
    callouts: tuple[Callout, ...] = ()


# What reading anything unsound may raise. It must not bring a flying node down.
_UNSOUND = AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError


def _pack(fields: dict[str, Any]) -> String:
    return String(data=json.dumps({"version": PROTOCOL_VERSION, **fields}))


def _unpack(text: str) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(text)
    if fields.pop("version") != PROTOCOL_VERSION:
        raise ValueError
    return fields


def _code(key: object) -> Code:
    return Code[str(key).upper()]


def encode(item: Report | Pulse) -> String:
    fields = item._asdict()
    if isinstance(item, Report):
        beacon, alert_code = item.beacon, item.beacon.alert_code
        names = {"mode": beacon.mode.value, "code": beacon.code.key}
        fields["beacon"] = beacon._asdict() | names | {"alert_code": alert_code and alert_code.key}
    return _pack(fields)


def encode_request(request: AlarmRequest) -> String:
    return _pack(request.model_dump(mode="json"))


def encode_receipt(request_id: str, receipt: Receipt) -> String:
    return _pack(receipt._asdict() | {"id": request_id, "code": receipt.code.key})


def encode_situation(situation: Situation) -> String:
    return _pack(situation.model_dump())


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
    """None for anything that is not a sound report."""
    try:
        fields = _unpack(text)
        raw = Beacon(**fields["beacon"])
        (x, y, z), (vx, vy, vz), (east, north) = raw.position, raw.velocity, raw.course
        beacon = raw._replace(
            code=_code(raw.code),
            alert_code=raw.alert_code and _code(raw.alert_code),
            alarm=raw.alarm and int(raw.alarm),
            offers=tuple((int(n), None if s is None else float(s)) for n, s in raw.offers),
            state=State(raw.state),
            mode=Mode(raw.mode),
            position=(x, y, z),
            velocity=(vx, vy, vz),
            course=(east, north),
        )
        fields.update(beacon=beacon, names=tuple(map(str, fields["names"])))
        report = Report(**fields)
        _finite(x, y, z, vx, vy, vz, raw.yaw, raw.pose_age_s, raw.level_m, raw.battery, raw.slack_s)
        _finite(report.uptime_s, report.link_age_s, east, north, *(s or 0 for _, s in raw.offers))
        agents = [raw.agent] if raw.relieves is None else [raw.agent, raw.relieves]
        known = all(isinstance(a, int) and 0 <= a < len(report.names) for a in agents)
    except _UNSOUND:
        return None
    return report if known else None


def read_pulse(text: str) -> Pulse | None:
    try:
        pulse = Pulse(**_unpack(text))
        _finite(pulse.run_id, pulse.uptime_s, pulse.step_s)
        callouts = []
        for alarm, (x, y), watch_s, responder in pulse.callouts:
            _finite(x, y, watch_s)
            callouts.append(Callout(int(alarm), (x, y), watch_s, responder))
    except _UNSOUND:
        return None
    return pulse._replace(callouts=tuple(callouts))


def read_request(text: str) -> AlarmRequest | None:
    try:
        fields = _unpack(text)
        return (Summons if "place" in fields else Dismissal).model_validate(fields)
    except _UNSOUND:
        return None


def read_receipt(text: str) -> tuple[str, Receipt] | None:
    """With the id of the request that it answers."""
    try:
        fields = _unpack(text)
        fields["code"] = _code(fields["code"])
        return str(fields.pop("id")), Receipt(**fields)
    except _UNSOUND:
        return None


def read_situation(text: str) -> Situation | None:
    try:
        return Situation.model_validate(_unpack(text))
    except _UNSOUND:
        return None
