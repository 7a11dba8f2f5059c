"""What an operator, the dispatcher and the vehicles tell each other about alarms."""

import secrets
from enum import Enum
from typing import Annotated, NamedTuple

from pydantic import Field

from hexpatrol.flight.fleet import MAX_VEHICLES
from hexpatrol.flight.motion import Point
from hexpatrol.flight.reasons import Code
from hexpatrol.settings import Settings

WATCH_S = 60.0
MAX_WATCH_S = 86_400
# It goes into logs, where a terminal would obey control characters.
Typed = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x08\x0e-\x1f\x7f-\x9f]*$")]


class Source(str, Enum):
    OPERATOR = "operator"
    CONSOLE = "console"
    PANEL = "panel"
    TOPIC = "topic"
    DRILL = "drill"


class _Request(Settings):
    # A request is repeated until it is answered, and this makes it count once.
    id: str = Field(default_factory=lambda: secrets.token_hex(8), max_length=32)


class Summons(_Request):
    """Raises an alarm."""

    place: Typed | Point  # or in metres
    watch_s: float | None = Field(default=WATCH_S, ge=1, le=MAX_WATCH_S)  # None: until dismissed
    stay: int | None = Field(default=None, ge=0, le=MAX_VEHICLES)  # None: the fleet's own rule
    source: Source = Source.OPERATOR


class Dismissal(_Request):
    alarm: int | None = Field(ge=1)  # None for all


AlarmRequest = Summons | Dismissal


class Receipt(NamedTuple):
    """What the fleet says to an alarm, or to its dismissal.

    Attributes:
        accepted: False if the alarm was refused, or if the world node did not answer.
        code: What happens, or why not. Decide on this.
        reason: The same in words, which may change.
        alarm: The alarm's number, if it has one.
    """

    accepted: bool
    code: Code
    reason: str
    alarm: int | None = None


class Callout(NamedTuple):
    """An open alarm, as every vehicle hears it. Without a responder, it asks for offers."""

    alarm: int
    post: Point  # from where its spot is watched
    watch_s: float  # that a responder's battery must allow
    responder: int | None
