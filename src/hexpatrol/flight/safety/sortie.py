"""All that is remembered of one flight. Each release begins a new one, so nothing carries over."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

from hexpatrol.flight.alarms.messages import Callout
from hexpatrol.flight.link import NEVER
from hexpatrol.flight.motion import Point
from hexpatrol.flight.reasons import Code, Reason
from hexpatrol.flight.safety.battery import Reserve
from hexpatrol.flight.safety.navigator import Navigator
from hexpatrol.flight.safety.rotation import Rotation
from hexpatrol.flight.safety.wind import WindEstimator


class Goal(Enum):
    """What the vehicle is to do, once nothing more pressing is in the way."""

    PATROL = auto()
    HOLD = auto()
    HOME = auto()
    LAND = auto()


@dataclass
class Sortie:
    navigator: Navigator
    rotation: Rotation
    wind: WindEstimator
    spot: Point  # where it holds, climbs or descends
    level_m: float
    yaw: float = 0.0

    goal: Goal = Goal.HOME
    why: Reason = Reason(Code.UNORDERED)  # noqa: RUF009
    on_duty: bool = False  # a hold leaves this as it was
    retired: Reason | None = None  # why it may not patrol again before it has landed
    relieves: int | None = None
    post: Point | None = None  # of the vehicle whose vacancy it fills
    callout: Callout | None = None  # the alarm that it answers, while its goal is the patrol

    go_s: float = NEVER
    checking: bool = False
    way_up_clear: bool = True
    planned_s: float = NEVER

    command: Point = (0.0, 0.0)
    unanswered_s: float = 0.0  # time on station, where a policy is asked, since its last command

    reserve: Reserve = Reserve(0.0, urgent=False, stranded=False)  # noqa: RUF009
    held_low: bool = False  # ordered to hold though its battery is down to the reserve
    gale_since_s: float | None = None
    glitches_s: list[float] = field(default_factory=list)
    glitch_seen_s: float = NEVER
    may_reclaim: bool = False  # from the failsafe that a short silence began
    low_s: float = math.inf  # when it first hovered low over its pad
    landings_kept: int = 0
    given_up: bool = False  # a wait that we cannot end has passed its deadline
    noted_s: dict[object, float] = field(default_factory=dict)
