"""Why the safety layer did something: a code for programs, and words for people."""

from enum import Enum, unique
from typing import NamedTuple


class Event(str, Enum):
    """The kinds of entry in a vehicle's decision journal."""

    STATE = "state"
    ORDER = "order"
    REFUSED = "refused"
    LIMIT = "limit"
    ALERT = "alert"
    FAILSAFE = "failsafe"
    AUTOPILOT = "autopilot"
    COMMANDS = "commands"


@unique  # two codes with the same words would be one
class Code(Enum):
    """Why a vehicle does something. Each value is the words, where `{}` stands for a detail."""

    # On the ground
    UNORDERED = "waiting for an operator"
    READY = "ready for an order"
    NOT_READY = "not ready: {}"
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
    RESPONDING = "sent to alarm {}"
    WATCHING = "watching alarm {}"
    REJOINING = "back from an alarm"
    COMMAND_EXPIRED = "the policy's command has expired"
    COMMANDS_BACK = "the policy's commands are back"
    ROUTE_BLOCKED = "it cannot get to the next waypoint of its policy"
    POLICY_SILENT = "no command from the policy"
    RELIEVED = "relieved by {}"
    SURPLUS = "every station is taken"
    STAGGERED = "battery: leaving early, so that returns are staggered"
    RESERVE = "battery at {}"
    STRANDED = "battery at {}: too little to reach the pad"
    PAD_TAKEN = "{} stands on its pad, so it lands beside it"
    TOO_WINDY = "the wind leaves it {} m/s against it"
    HEIGHT_DRIFT = "its height sources have drifted {} m apart"
    CONFLICT = "conflict on its link: {}"
    OVERDUE = "waited too long for {}"
    NEAR_FENCE = "velocity changed to keep clear of the fence"
    NEAR_TEAMMATE = "velocity changed to keep clear of {}"
    IGNORING_POLICY = "ignoring its policy: {}"
    OBEYING_POLICY = "obeying its policy"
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
    GIMBAL_ASTRAY = "its gimbal {}"
    CAMERA_FAILS = "its camera {}"
    CAMERA_WORSE = "its camera is worse than the fleet file says: {}"
    AUTOPILOT_WARNS = "{}"
    FAILSAFE_REPORTED = "the autopilot reports a failsafe, in {}"
    # An order is accepted
    CHECKING = "running pre-flight checks"
    SPARE = "a spare: flies when it is released and needed"
    STAYS_DOWN = "stays on the ground"
    STAYS_DOWN_UNTIL = "stays on the ground until {}"
    STOOD_DOWN = "release withdrawn: stays on the ground until released again"
    PATROLLING = "patrolling"
    HOLDING = "holding"
    FLYING_HOME = "flying home"
    RETIRED = "flying home: {}"
    LANDING_HERE = "landing where it is"
    ALREADY_LANDING = "already landing"
    KILL_UNLOCKED = "kill is unlocked for {} s"
    STOPPING_MOTORS = "stopping the motors"
    # An order is refused
    STARTING_UP = "its node has only just started"
    SHUTTING_DOWN = "its node is shutting down"
    ALREADY_FLYING = "it is already flying"
    NOT_OURS = "not ours to command ({}): resume it by name first"
    CANNOT_TAKE_BACK = "cannot take it back: {}"
    POSITION_UNKNOWN = "its position is unknown, so it is left to its onboard failsafe"
    BATTERY_TOO_LOW = "its battery is too low"
    BATTERY_AT_RESERVE = "its battery is down to the reserve"
    KILL_LOCKED = "call unlock_kill first, then kill within {} s"
    # Said of an alarm
    ASKING_DRONES = "asking the drones"
    DRONE_SENT = "{} s away"
    DRONE_WATCHES = "{} is watching"
    NONE_FREE = "waiting: no drone is free, with the battery to go"
    NEEDED_ON_PATROL = "waiting: {} must stay on patrol"
    RESPONDER_LOST = "looking for another drone, in place of {}"
    ALARM_REPEATED = "it is open already ({})"
    WATCH_OVER = "watched for its whole time"
    DISMISSED = "dismissed by the operator"
    NONE_IN_TIME = "no drone could go for {} minutes"
    PATROL_ENDED = "the patrol was ended"
    BAD_PLACE = "no drone can be sent: {}"
    NO_PATROL = "no patrol is under way"
    TOO_MANY_ALARMS = "{} alarms are open already"
    NOT_OPEN = "no such alarm is open"
    NO_WORLD = "the world node does not answer"
    # Said for a vehicle that says nothing
    NOT_HEARD = "its node is not heard"
    FELL_SILENT = "its node was last heard {}"
    NO_ANSWER = "its node does not answer"
    NO_VERDICT = "no verdict was heard"

    @property
    def key(self) -> str:
        """The code as records, JSON and services spell it."""
        return self.name.lower()


# Worth an operator's notice, though they raise no alert on the vehicle.
MISHAPS = frozenset(
    {Code.NO_GO, Code.TAKEOFF_FAILED, Code.KILLED, Code.POLICY_SILENT, Code.FELL_SILENT}
)


class Reason(NamedTuple):
    code: Code
    detail: str = ""

    def __str__(self) -> str:
        return self.code.value.format(self.detail)


class Answer(NamedTuple):
    """What a vehicle says to an order.

    Attributes:
        accepted: False for a refusal, a no-go, or a vehicle that did not answer.
        code: What it does, or why not. Decide on this.
        reason: The same in words, which may change.
    """

    accepted: bool
    code: Code
    reason: str


def accept(code: Code, detail: str = "") -> Answer:
    return Answer(True, code, str(Reason(code, detail)))


def refuse(code: Code, detail: str = "") -> Answer:
    return Answer(False, code, str(Reason(code, detail)))
