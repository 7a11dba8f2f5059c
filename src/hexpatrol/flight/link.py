"""What the safety layer needs of a vehicle, whatever its autopilot.

Everything is in the fleet's frame: metres east and north in the site's projection, and metres
above the fleet's datum. Yaw is in radians, anticlockwise from east. No call may block.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Protocol

Vector = tuple[float, float, float]
Clock = Callable[[], float]
"""Monotonic seconds. A rehearsal injects one that runs fast."""

STILL: Vector = (0.0, 0.0, 0.0)
NEVER = -math.inf


class Mode(Enum):
    """Who steers, by the vehicle's own account."""

    EXTERNAL = "external"  # follows our set-points: Offboard, GUIDED
    TAKEOFF = "takeoff"
    HOLD = "hold"
    RETURN = "return"
    LAND = "land"
    MANUAL = "manual"  # every other mode


class Request(Enum):
    """A goal that the link pursues, with retries, until telemetry shows it reached."""

    TAKE_OFF = "take off"  # arm, climb TAKEOFF_HEIGHT_M above the pad, end in EXTERNAL
    CONTROL = "control"  # bring a flying vehicle into EXTERNAL; never arms
    RECLAIM = "reclaim"  # end a link-loss failsafe by set-points alone, which overrule nobody
    LAND = "land"  # the autopilot's own landing, where it is
    DISARM = "disarm"  # refused in the air
    KILL = "kill"  # stop the motors, even in the air


TAKEOFF_HEIGHT_M = 4.0
GRAVITY_M_S2 = 9.81


class Lean(NamedTuple):
    """The level part of a multicopter's thrust, east and north, and the most that it may be."""

    time_s: float
    east_m_s2: float
    north_m_s2: float
    limit_m_s2: float


@dataclass(slots=True)  # never changed, but freezing it would make every poll several times slower
class Telemetry:
    """The latest that is known of a vehicle. Times are the link's clock at reception."""

    heard_s: float = NEVER  # its last heartbeat
    pose_s: float = NEVER  # its last position
    position: Vector = STILL
    velocity: Vector = STILL
    yaw: float = 0.0
    position_ok: bool = False  # its estimator has a position
    gps_trouble: str = ""  # its receiver has no fix, or its estimator rejects the fix
    height_drift_m: float = 0.0  # between its height sources, since it left the ground
    geoid_m: float = math.nan  # sea level over the WGS 84 ellipsoid, if its receiver says
    lean: Lean | None = None
    in_touch: bool = True  # False from a silence until we have heard its mode again
    lag_s: float = 0.0  # what slow rates on its link add to its reaction time
    armed: bool = False
    airborne: bool = False
    mode: Mode = Mode.MANUAL
    mode_name: str = ""  # the autopilot's own word, for people
    mode_asked: bool = True  # False from a mode change we did not request until our next request
    failsafe_s: float = NEVER  # when it last told of a failsafe, by its flag or in words
    switched_s: float = NEVER  # when the pilot last moved the mode switch
    reclaimable: bool = False  # it returns in a failsafe that RECLAIM may end
    overruled: bool = False  # our command undid a pilot's takeover; cleared by the next request
    touched_down: bool = False  # on the ground with its motors on, unknown to its land detector
    throttle_down: bool = False  # the pilot's stick
    warnings: tuple[str, ...] = ()  # the autopilot's own words, since the last poll
    battery: float | None = None  # charge left, 0 to 1: the lower of the gauge and the voltage
    boots: int = 0  # goes up when the autopilot is seen to have restarted
    pending: Request | None = None
    failure: str = ""  # why the last request was given up; cleared by the next
    conflict: str = ""  # a duplicate system id or a second commander, while one is heard


class VehicleLink(Protocol):
    def poll(self) -> Telemetry:
        """Read what has arrived and send what is due. Called at 10 to 20 Hz."""

    def request(self, request: Request) -> None:
        """Replace the pending request. The link drops it on a mode change it did not ask for."""

    def cancel(self) -> None:
        """Drop the pending request: from now on nothing is sent that could move the vehicle."""

    def send_velocity(self, velocity: Vector, yaw: float) -> None:
        """Send one set-point. It is never repeated, and is dropped unless the vehicle is ours."""

    def vouch(self, alive: bool) -> None:
        """Start or stop the heartbeat that keeps the onboard link-loss failsafe quiet.

        Off at first, so that a restarted node does not cancel the failsafe of a vehicle it is
        not flying.
        """

    def close(self) -> None: ...


class Preflight(Protocol):
    """The checks that stand between an operator's order and arming."""

    def begin(self) -> None:
        """Start afresh. The work is done during the link's `poll`, and changes no setting."""

    def verdict(self) -> list[str] | None:
        """The reasons for no-go: empty for a go, None while the checks still run."""
