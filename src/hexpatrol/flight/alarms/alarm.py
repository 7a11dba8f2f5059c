"""One alarm, from being raised to its end."""

import math
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from hexpatrol.flight.alarms.messages import Source
from hexpatrol.flight.link import NEVER
from hexpatrol.flight.motion import Point
from hexpatrol.flight.reasons import Code, Reason


class Target(NamedTuple):
    label: str
    spot: Point
    post: Point  # from where the spot is watched
    in_view: bool | None  # of a camera that looks down from the post; None without cameras

    @property
    def standoff_m(self) -> float:
        return math.dist(self.spot, self.post)


class Stage(str, Enum):
    WAITING = "waiting"  # for a drone
    RESPONDING = "responding"
    WATCHING = "watching"
    # It is over:
    WATCHED = "watched"
    DISMISSED = "dismissed"
    CUT_SHORT = "cut_short"  # a drone came, and none could finish the watch
    UNANSWERED = "unanswered"
    REFUSED = "refused"


OPEN = frozenset({Stage.WAITING, Stage.RESPONDING, Stage.WATCHING})
FAILED = frozenset({Stage.REFUSED, Stage.UNANSWERED, Stage.CUT_SHORT})


@dataclass
class Alarm:
    """Times are the dispatcher's."""

    number: int
    place: str
    source: Source
    target: Target | None  # None if it was refused
    watch_s: float | None  # in all, or None until it is dismissed
    stay: int
    raised_s: float
    stage: Stage = Stage.WAITING
    reason: Reason = Reason(Code.ASKING_DRONES)  # noqa: RUF009
    repeats: int = 0
    response_s: float | None = None
    watched_s: float = 0.0
    responders: list[str] = field(default_factory=list)

    responder: int | None = None
    asked_s: float = NEVER  # since when it has had no responder
    seen_s: float = NEVER  # when the responder was last known to be at it
    due_s: float = NEVER  # when the responder should be at its post, at the latest
    repeated_s: float = NEVER
    barred_s: dict[int, float] = field(default_factory=dict)  # until when each is not sent again

    def to_json(self) -> dict[str, Any]:
        target = self.target
        return {
            "alarm": self.number,
            "place": self.place,
            "source": self.source.value,
            "stage": self.stage.value,
            "code": self.reason.code.key,
            "reason": str(self.reason),
            "spot_m": target and [round(m, 1) for m in target.spot],
            "post_m": target and [round(m, 1) for m in target.post],
            "in_view": target and target.in_view,
            "responders": list(self.responders),
            "response_s": None if self.response_s is None else round(self.response_s, 1),
            "watch_s": self.watch_s and round(self.watch_s, 1),
            "watched_s": round(self.watched_s, 1),
            "repeats": self.repeats,
        }
