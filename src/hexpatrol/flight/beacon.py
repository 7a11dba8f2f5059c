"""The states of a vehicle, the orders it takes, and what it tells its team-mates."""

from enum import Enum
from typing import NamedTuple

from hexpatrol.flight.link import STILL, Mode, Vector
from hexpatrol.flight.motion import Point
from hexpatrol.flight.reasons import Code

SILENCE_S = 1.0  # a beacon or a pose older than this no longer says where a vehicle is
UNKNOWN_AGE_S = 1e9  # finite, so that it survives JSON


class State(str, Enum):
    """Where a vehicle is in its sortie. docs/safety.md says what each state waits for."""

    GROUNDED = "grounded"  # will not arm
    CHECKING = "checking"  # started or released: pre-flight is running
    STANDBY = "standby"  # a go; waits until it is needed
    LAUNCH = "launch"  # needed; waits for its turn and a fresh go
    TAKEOFF = "takeoff"
    CLIMB = "climb"  # to its layer
    TRANSIT = "transit"  # to the area, or to the vehicle it relieves
    PATROL = "patrol"
    INVESTIGATE = "investigate"  # flies to an alarm, and watches it
    HOLD = "hold"
    RETURN = "return"
    DESCEND = "descend"
    LANDING = "landing"  # the autopilot's own
    GLITCH = "glitch"  # its GPS is in doubt: holds, with wider margins
    BLIND = "blind"  # no fresh pose: told to stand still
    FAILSAFE = "failsafe"  # blind for too long: left to the autopilot
    OVERRIDDEN = "overridden"  # a pilot, an onboard failsafe or someone else has it
    RESUMING = "resuming"


WAITING = frozenset({State.CHECKING, State.STANDBY, State.LAUNCH})
ON_GROUND = WAITING | {State.GROUNDED}
STEERED = frozenset(
    {State.CLIMB, State.TRANSIT, State.PATROL, State.INVESTIGATE}
    | {State.HOLD, State.RETURN, State.DESCEND}
)
TROUBLED = frozenset({State.GLITCH, State.BLIND, State.FAILSAFE, State.OVERRIDDEN})
RESPONDING = frozenset({State.LAUNCH, State.TAKEOFF, State.CLIMB, State.INVESTIGATE})


class Order(str, Enum):
    """What an operator can tell a vehicle to do. Each is also a `hexpatrol fleet` command."""

    START = "start"
    RELEASE = "release"
    HOLD = "hold"
    RESUME = "resume"
    RETURN = "return"
    LAND = "land"
    KILL = "kill"


class Signal(str, Enum):
    """What else a fleet client may ask of a vehicle."""

    UNLOCK_KILL = "unlock_kill"
    RESUME_IF_OURS = "resume_if_ours"  # the vehicle decides: a pilot may be faster than a beacon


Call = Order | Signal


class Beacon(NamedTuple):
    """A vehicle's account of itself, sent to every team-mate on every tick."""

    agent: int
    state: State
    reason: str = ""
    position: Vector = STILL  # the last that could be trusted
    velocity: Vector = STILL
    yaw: float = 0.0
    pose_age_s: float = UNKNOWN_AGE_S
    level_m: float = 0.0  # the height it is making for
    mode: Mode = Mode.MANUAL
    battery: float = 0.0
    slack_s: float = 0.0  # until it must leave for home
    started: bool = False  # an operator has started the patrol, and not ended it
    ready: bool = False  # in STANDBY, with a clear way up
    on_duty: bool = False  # patrols, or is on its way to
    on_station: bool = False  # watches the area from its layer, so it scores
    relieves: int | None = None
    code: Code = Code.UNORDERED  # of `reason`
    waits_for: str = ""
    alert: str = ""  # what an operator should look at now
    course: Point = (0.0, 0.0)  # its last set-point before any silence: it may yet reach it
    looks_away: bool = False  # it has a gimbal, which is not known to point down
    alert_code: Code | None = None
    alarm: int | None = None  # the one that it answers
    # For each alarm that waits: how soon it could be there, or None if it cannot go.
    offers: tuple[tuple[int, float | None], ...] = ()

    @property
    def films(self) -> bool:
        """Its camera is to record, and what that sees counts."""
        return self.on_station or self.state is State.INVESTIGATE
