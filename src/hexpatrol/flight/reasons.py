"""Why the safety layer did something: a code for programs, and words for people."""

from enum import Enum
from typing import NamedTuple


class Code(Enum):
    """Each value is the code's words. `{}` stands for the detail."""

    # On the ground
    UNORDERED = "waiting for an operator"
    GO = "go"
    NO_GO = "no-go: {}"
    RELEASE_WITHDRAWN = "release withdrawn: {}"
    WAY_UP_BLOCKED = "the way up is not clear"
    FILLING = "filling station {}"
    RELIEVING = "relieving {}"
    TAKEOFF_FAILED = "take-off failed: {}"
    DOWN = "down and disarmed ({})"
    # Steered by us
    ORDERED = "ordered to {}"
    CLOSING = "its node was told to stop"
    ON_STATION = "on station"
    COMMAND_EXPIRED = "the policy's command has expired"
    COMMANDS_BACK = "the policy's commands are back"
    POLICY_SILENT = "no command from the policy"
    RELIEVED = "relieved by {}"
    SURPLUS = "every station is taken"
    STAGGERED = "battery: leaving early, so that returns are staggered"
    RESERVE = "battery at {}"
    STRANDED = "battery at {}: too little to reach the pad"
    TOO_WINDY = "the wind leaves it {} m/s against it"
    HEIGHT_DRIFT = "its height sources have drifted {} m apart"
    CONFLICT = "conflict on its link: {}"
    OVERDUE = "waited too long for {}"
    # Its position
    POSE_EXPIRED = "its position has expired"
    POSE_BACK = "its position is back"
    GPS_GLITCH = "GPS glitch: {}"
    GLITCH_LASTS = "the GPS glitch has lasted: {}"
    GLITCHES_RECUR = "its GPS keeps glitching"
    ESTIMATE_FAILED = "its estimator has no position"
    # Not steered by us
    LEFT_TO_FAILSAFE = "{}: left to the onboard failsafe"
    FAILSAFE_IDLE = "the onboard failsafe did not act"
    FAILSAFE_ACTED = "its onboard failsafe selected {}"
    MODE_CHANGED = "a pilot or an onboard failsafe selected {}"
    SWITCH_MOVED = "the pilot moved the mode switch"
    PILOT_OVERRULED = "our {} command overruled the pilot, who must switch again"
    LANDING_KEPT = "its failsafe selected {} during an emergency landing, which goes on"
    RECLAIMING = "the link is back: taking it from its link-loss failsafe"
    NOT_REGAINED = "could not take control: {}"
    ARMED_BY_OTHERS = "it is armed, and not by us"
    UNCHECKED = "this node did not check it before take-off"
    RESTARTED = "the autopilot restarted in flight"
    KILLED = "motors killed by the operator"
    KILL_EXPIRED = "the kill did not get through in time"
    MOTORS_RUN_ON = "it is on the ground, but its land detector has not stopped the motors"
    THROTTLE_DOWN = "the pilot's throttle stick is down: centre it, or a takeover will descend"
    # Anywhere
    NOT_RECORDING = "its records are held up: {}"


class Reason(NamedTuple):
    code: Code
    detail: str = ""

    def __str__(self) -> str:
        return self.code.value.format(self.detail)
