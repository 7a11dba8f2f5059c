"""One vehicle's state machine. It needs its link and its team-mates' beacons, and nothing else.

On every tick the guards run first, and can end any state. Then the state does its own work.
"""

import math
from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.beacon import ON_GROUND, STEERED, WAITING, Beacon, Order, State
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import (
    NEVER,
    STILL,
    TAKEOFF_HEIGHT_M,
    Clock,
    Mode,
    Preflight,
    Request,
    Telemetry,
    Vector,
    VehicleLink,
)
from hexpatrol.flight.motion import Point
from hexpatrol.flight.safety.battery import Battery, Reserve
from hexpatrol.flight.safety.navigator import Navigator
from hexpatrol.flight.safety.pose import PoseMonitor
from hexpatrol.flight.safety.rotation import HANDOVER_M, Rotation
from hexpatrol.flight.safety.team import Team

HEARTBEAT_TIMEOUT_S = 4.0
UNORDERED = "waiting for an operator"
_CHECK_TIMEOUT_S = 120.0
_GO_LIFETIME_S = 30.0
_TAKEOFF_TIMEOUT_S = 45.0
_RETRY_S = 2.0  # also lets a command that was already on its way show its effect
_KILL_LIFETIME_S = 5.0  # a kill that arrives when a link comes back is no longer wanted
_PLANNING_S = 1.0
_OVER_PAD_M = 2.0
_NEAR_PAD_M = 6.0
_ON_LAYER_M = 1.0
_OFF_LAYER_M = 3.0
_LANDING_S = 12.0
_ANNOUNCE_RELIEF_S = 5.0
_LIMIT_LOG_S = 10.0
_OUR_MODES = (Mode.EXTERNAL, Mode.TAKEOFF)  # in which a vehicle waits for us, for ever


class Goal(Enum):
    """What the vehicle is to do, once nothing more pressing is in the way."""

    PATROL = "patrolling"
    HOLD = "holding"
    HOME = "flying home"
    LAND = "landing where it is"


class Decision(NamedTuple):
    time_s: float
    state: State
    event: str  # "state", "order", "refused" or "limit"
    reason: str
    position: Vector
    battery: float


class Answer(NamedTuple):
    accepted: bool
    reason: str


class SafetyMachine:
    def __init__(
        self,
        index: int,
        fleet: Fleet,
        airspace: Airspace,
        link: VehicleLink,
        preflight: Preflight,
        clock: Clock,
        log: Callable[[Decision], None] = lambda decision: None,
    ) -> None:
        self._index, self._fleet, self._airspace = index, fleet, airspace
        self._link, self._preflight, self._clock, self._log = link, preflight, clock, log
        self._vehicle = fleet.vehicles[index]
        self._airframe = fleet.airframe_of(self._vehicle)
        self._limits = fleet.limits
        self._pad = airspace.pads[index]
        self._team = Team(index, len(fleet.vehicles))
        self._navigator = Navigator(index, fleet, airspace, self._team)
        self._rotation = Rotation(index, fleet, airspace, self._team)
        self._battery = Battery(self._airframe, fleet.limits)
        self._pose = PoseMonitor()

        self.state, self.reason = State.GROUNDED, UNORDERED
        self.step_s = 0.0  # how long the policy's commands are meant to be held
        self.obstacles: Callable[[], list[str]] = list  # the host's own reasons for no-go
        self.beacon = Beacon(index, self.state, self.reason)
        self.setpoint: Vector | None = None  # what the last tick sent
        self.telemetry = self._at_entry = Telemetry()
        self._now_s = self._entered_s = clock()
        self._goal, self._goal_reason = Goal.HOME, ""
        self._started = self._closing = self._vouching = self._ready = self._held_low = False
        self._checking, self._go_s = False, NEVER
        self._joining = True
        self._relieves: int | None = None
        self._last_request: Request | None = None
        self._command: Point = (0.0, 0.0)
        self._command_s = self._requested_s = self._planned_s = NEVER
        self._spot, self._level_m, self._yaw = self._pad, self._vehicle.altitude_m, 0.0
        self._reserve = Reserve(0.0, urgent=False, stranded=False)
        self._limit_logged_s: dict[str, float] = {}
        self._work = {
            State.GROUNDED: lambda: None,
            State.CHECKING: self._check,
            State.STANDBY: self._stand_by,
            State.LAUNCH: self._launch,
            State.TAKEOFF: self._take_off,
            State.CLIMB: self._climb,
            State.TRANSIT: self._transit,
            State.PATROL: self._patrol,
            State.HOLD: self._hold,
            State.RETURN: self._return,
            State.DESCEND: self._descend,
            State.LANDING: self._land,
            State.BLIND: self._wait_blind,
            State.FAILSAFE: self._await_failsafe,
            State.OVERRIDDEN: self._stand_aside,
            State.RESUMING: self._resume,
        }

    # What the host calls

    def hear(self, beacon: Beacon) -> None:
        self._team.hear(beacon, self._clock())

    def propose(self, east_m_s: float, north_m_s: float) -> None:
        """A policy's velocity. One that is not a number counts as none."""
        if math.isfinite(math.hypot(east_m_s, north_m_s)):
            self._command, self._command_s = (east_m_s, north_m_s), self._clock()

    def tick(self) -> Beacon:
        self.setpoint = None
        self._sense()
        if self.state in STEERED and self._now_s - self._planned_s >= _PLANNING_S:
            self._planned_s = self._now_s
            self._mind_battery()
        self._work[self.state]()
        self.beacon = self._announce()
        return self.beacon

    def order(self, order: Order) -> Answer:
        self._sense()  # a pilot may have taken over since the last tick
        if self.state is State.OVERRIDDEN and order is not Order.RESUME:
            answer = Answer(False, f"not ours to command ({self.reason}): resume it first")
        elif order is Order.KILL:
            self._request(Request.KILL)
            self._started = False
            self._enter(State.LANDING, "motors killed by the operator")
            answer = Answer(True, "stopping the motors")
        elif self.state in ON_GROUND:
            answer = self._order_on_ground(order)
        else:
            answer = self._order_in_flight(order)
        self._record("order" if answer.accepted else "refused", f"{order.value}: {answer.reason}")
        return answer

    def close_down(self, reason: str) -> None:
        """The host wants to exit. Go home, never take off again, and see `finished`."""
        self._sense()
        self._closing, self._started = True, False
        if self.state in WAITING:
            self._enter(State.GROUNDED, reason)
        elif self.state not in (State.GROUNDED, State.OVERRIDDEN) and self._goal is not Goal.LAND:
            self._pursue(Goal.HOME, reason)

    @property
    def finished(self) -> bool:
        """Nothing more can be done for the vehicle: it is down, or beyond our hearing."""
        left_alone = self.state in (State.OVERRIDDEN, State.FAILSAFE, State.LANDING)
        return self.state is State.GROUNDED or (left_alone and not self._heard)

    # Guards

    def _sense(self) -> None:
        self.telemetry = seen = self._link.poll()
        self._now_s = self._clock()
        self._pose.update(seen)
        self._battery.update(seen.battery, self.state not in ON_GROUND, self._now_s)
        if self.state in ON_GROUND:
            self._guard_on_ground(seen)
        else:
            self._guard_in_flight(seen)

    def _guard_on_ground(self, seen: Telemetry) -> None:
        if seen.armed or seen.airborne:
            self._override("it is armed, and not by us")
            return
        if self._heard:
            self._vouch(True)
        if self.state in (State.STANDBY, State.LAUNCH) and not self._heard:
            self._enter(State.GROUNDED, "release withdrawn: the link went silent")
        elif self.state in WAITING and seen.boots != self._at_entry.boots:
            self._enter(State.GROUNDED, "release withdrawn: the autopilot restarted")
        elif self.state in WAITING and seen.mode_name != self._at_entry.mode_name:
            self._enter(State.GROUNDED, f"release withdrawn: someone selected {seen.mode_name}")

    def _guard_in_flight(self, seen: Telemetry) -> None:
        settling = self.state in (State.TAKEOFF, State.LANDING) and (
            seen.pending is Request.TAKE_OFF or self._now_s - self._entered_s < _RETRY_S
        )
        if not (seen.armed or seen.airborne or settling):
            self._link.cancel()
            self._enter(State.GROUNDED, f"down and disarmed ({self.reason})")
        elif self.state is State.OVERRIDDEN:
            return
        elif seen.boots != self._at_entry.boots:
            self._override("the autopilot restarted in flight")
        elif not seen.mode_asked and (seen.armed or self.state is not State.LANDING):
            self._override(f"a pilot or an onboard failsafe selected {seen.mode_name}")
        elif self.state in STEERED or self.state is State.BLIND:
            self._guard_pose(seen)

    def _guard_pose(self, seen: Telemetry) -> None:
        if self._pose.fault and self._heard:
            self._land_now(self._pose.fault)
        elif not self._located and self.state is not State.BLIND:
            self._enter(State.BLIND, "its position has expired")
        elif seen.conflict and self._goal in (Goal.PATROL, Goal.HOLD):
            self._pursue(Goal.HOME, seen.conflict)

    def _mind_battery(self) -> None:
        x, y, z = self._pose.position
        trip_s = self._airspace.distance_home_m(self._index, (x, y)) / self._airframe.max_speed_m_s
        height_m = max(z, self._level_m) - self._vehicle.pad.height_m
        home_s = trip_s + height_m / self._airframe.descent_m_s + _LANDING_S
        self._reserve = reserve = self._battery.reserve(home_s)
        self._navigator.urgent = reserve.urgent
        charge = f"battery at {self._battery.charge:.0%}"
        if reserve.stranded and self._goal is not Goal.LAND and self.state is not State.DESCEND:
            self._pursue(Goal.LAND, f"{charge}: too little to reach the pad")
        elif self._goal in (Goal.PATROL, Goal.HOLD):
            if reserve.urgent or (reserve.slack_s <= 0 and not self._held_low):
                self._pursue(Goal.HOME, f"{charge}: the reserve for {home_s:.0f} s home")
            elif self.beacon.on_station and self._goal is Goal.PATROL:
                reason = self._rotation.reason_to_leave(self.beacon, self._now_s)
                if reason:
                    self._pursue(Goal.HOME, reason)

    # Orders

    def _order_on_ground(self, order: Order) -> Answer:
        if order is Order.RESUME:
            until = "needed" if self.state in WAITING else "it is released"
            return Answer(True, f"stays on the ground until {until}")
        if order not in (Order.START, Order.RELEASE):
            self._started &= order is Order.HOLD
            if self.state in WAITING:
                self._enter(State.GROUNDED, f"release withdrawn: ordered to {order.value}")
                return Answer(True, "release withdrawn: stays on the ground until released again")
            return Answer(True, "stays on the ground")
        if self._closing:
            return Answer(False, "its node is shutting down")
        if order is Order.START and self._vehicle.spare:
            self._started = True
            return Answer(True, "a spare: flies when it is released and needed")
        if self.state is State.GROUNDED:
            self._battery.replace()
            self._battery.update(self.telemetry.battery, False, self._now_s)
            if problems := self.own_objections():
                return Answer(False, f"no-go: {'; '.join(problems)}")
            self._enter(State.CHECKING, f"ordered to {order.value}")
        self._started |= order is Order.START
        return Answer(True, "running pre-flight checks")

    def _order_in_flight(self, order: Order) -> Answer:
        if order in (Order.START, Order.RELEASE):
            return Answer(False, "it is already flying")
        if refusal := self._refusal(order):
            return Answer(False, refusal)
        reason = f"ordered to {order.value}"
        if order is Order.RESUME:
            self._started, self._joining = not self._closing, True
            goal = Goal.HOME if self._closing else Goal.PATROL
        else:
            self._started &= order is Order.HOLD
            goal = {Order.HOLD: Goal.HOLD, Order.RETURN: Goal.HOME, Order.LAND: Goal.LAND}[order]
        self._held_low = order is Order.HOLD and self._reserve.slack_s <= 0
        if self.state in (State.OVERRIDDEN, State.LANDING):
            if order is Order.LAND:
                return Answer(True, "already landing")
            self._request(Request.CONTROL)
            self._enter(State.RESUMING, reason)
        self._pursue(goal, reason)
        return Answer(True, self._goal.value)

    def _refusal(self, order: Order) -> str:
        if self.state is State.FAILSAFE:
            return "its position is unknown, so it is left to its onboard failsafe"
        if order is Order.LAND:
            return ""
        if self.state in (State.OVERRIDDEN, State.LANDING):
            if not (self.telemetry.airborne and self.telemetry.armed):
                return "it is not in the air"
            if self._pose.fault or not self._located:
                return self._pose.fault or "its position has expired"
            if not self._navigator.region.holds(*self._pose.position[:2]):
                return "it is outside the fence: fly it back in first"
            if self.telemetry.conflict:
                return self.telemetry.conflict
        elif order is not Order.RETURN and self._reserve.urgent:
            return "its battery is too low"
        elif order is Order.RESUME and self._goal is not Goal.HOLD and self._reserve.slack_s < 0:
            return "its battery is down to the reserve"
        return ""

    # On the ground

    def own_objections(self) -> list[str]:
        """Reasons for a no-go that need no pre-flight checks."""
        problems = list(self.obstacles())
        if not self._heard:
            problems.append("the vehicle is not heard")
        elif self._battery.charge < self._limits.takeoff_battery:
            needed = self._limits.takeoff_battery
            problems.append(f"battery at {self._battery.charge:.0%}, below {needed:.0%}")
        if self.telemetry.conflict:
            problems.append(self.telemetry.conflict)
        if unheard := [self._fleet.vehicles[i].name for i in self._team.never_heard()]:
            problems.append(f"no word yet from the node of {', '.join(unheard)}")
        return problems

    def _has_go(self) -> bool:
        """Run the checks unless a go is recent. A no-go grounds the vehicle."""
        problems: list[str] | None = []
        if self._now_s - self._go_s > _GO_LIFETIME_S:
            if not self._checking:
                self._checking = True
                self._preflight.begin()
            problems = self._preflight.verdict()
            if problems is None:
                if self._now_s - self._entered_s < _CHECK_TIMEOUT_S:
                    return False
                problems = ["the checks did not finish"]
            self._checking, self._go_s = False, self._now_s
        problems = [*(problems or []), *self.own_objections()]
        if not problems and (self._pose.fault or not self._located):
            problems.append(self._pose.fault or "its position has expired")
        if problems:
            self._enter(State.GROUNDED, f"no-go: {'; '.join(problems)}")
        return not problems

    def _check(self) -> None:
        if self._has_go():
            self._rotation.stand_down()
            self._enter(State.STANDBY, "go")

    def _stand_by(self) -> None:
        if self._now_s - self._planned_s < _PLANNING_S:
            return
        self._planned_s = self._now_s
        self._ready = self._navigator.way_up_is_clear(self._pose.position, self._now_s)
        call = self._rotation.call(self._started, self._now_s)
        if call and self._ready:
            self._goal, self._goal_reason, self._held_low = Goal.PATROL, call.reason, False
            self._relieves = call.relieves
            self._enter(State.LAUNCH, call.reason)

    def _launch(self) -> None:
        if not (self._has_go() and self._rotation.may_take_off(self._now_s)):
            return
        if not self._navigator.way_up_is_clear(self._pose.position, self._now_s):
            self._enter(State.STANDBY, "the way up is not clear")
            return
        self._started, self._joining, self._yaw = True, True, self.telemetry.yaw
        self._level_m = self._vehicle.altitude_m
        self._reserve = self._battery.reserve(0.0)
        self._request(Request.TAKE_OFF)
        self._enter(State.TAKEOFF, self.reason)

    def _take_off(self) -> None:
        seen = self.telemetry
        if seen.failure or self._pose.fault:
            self._land_now(f"take-off failed: {seen.failure or self._pose.fault}")
        elif seen.pending is None and seen.airborne:
            self._continue()
            self._send(STILL)
        elif not self._heard:
            self._abandon("the link went silent during take-off")
        elif self._now_s - self._entered_s > _TAKEOFF_TIMEOUT_S:
            self._land_now("take-off took too long")

    # Steered by us

    def _pursue(self, goal: Goal, reason: str) -> None:
        self._goal, self._goal_reason = goal, reason
        if goal is not Goal.PATROL:
            self._relieves = None
        if self.state in STEERED:
            self._continue()
        elif self.state is State.TAKEOFF and goal is not Goal.PATROL:
            if goal is not Goal.HOLD or not self.telemetry.airborne:
                self._land_now(reason)
        elif self.state is State.BLIND and goal is Goal.LAND and self._heard:
            self._land_now(reason)

    def _continue(self, reason: str = "") -> None:
        """Enter the state that leads to the goal from where the vehicle is."""
        x, y, z = self._pose.position
        goal, layer_m = self._goal, self._vehicle.altitude_m
        off_layer = self._vehicle.flies and abs(z - layer_m) > _OFF_LAYER_M
        self._spot, self._level_m = self._stopping_point(), layer_m
        if goal is Goal.HOLD:
            state, self._level_m = State.HOLD, z if off_layer else layer_m
        elif goal is Goal.LAND:
            state = State.DESCEND
        elif goal is Goal.HOME and math.dist((x, y), self._pad) < _NEAR_PAD_M:
            state, self._spot = State.DESCEND, self._pad
        elif off_layer and not (goal is Goal.HOME and self._reserve.urgent and z < layer_m):
            state = State.CLIMB
        elif goal is Goal.HOME:
            state, self._level_m = State.RETURN, min(z, layer_m) if off_layer else layer_m
        else:
            state = State.TRANSIT
        self._enter(state, reason or self._goal_reason)

    def _stopping_point(self) -> Point:
        (x, y, _), (vx, vy, _) = self._pose.position, self.telemetry.velocity
        braking_s = math.hypot(vx, vy) / (2 * self._airframe.braking_m_s2)
        return x + vx * braking_s, y + vy * braking_s

    def _climb(self) -> None:
        if abs(self._pose.position[2] - self._level_m) < _ON_LAYER_M:
            self._continue()
        self._stay(berths=False)

    def _transit(self) -> None:
        here = self._pose.position[:2]
        post = None if self._relieves is None else self._team.posts.get(self._relieves)
        if post is None:
            post = self._airspace.entry(self._index)
            arrived = True
        else:
            near = math.dist(here, post) < self._limits.separation_m + HANDOVER_M
            arrived = near or self._navigator.stalls > 1
        if arrived and self._navigator.area.holds(*here):
            if self._joining and self._command_age_s() > 0:  # no policy decides before this
                self._command, self._command_s = (0.0, 0.0), self._now_s
            self._joining = False
            self._enter(State.PATROL, "on station")
            self._patrol()
        else:
            self._fly(self._navigator.travel(self.telemetry, post, self._level_m, self._now_s))

    def _patrol(self) -> None:
        if self._now_s - self._entered_s > _ANNOUNCE_RELIEF_S:
            self._relieves = None
        if self._command_age_s() > 0:
            self._spot = self._stopping_point()
            self._enter(State.HOLD, "the policy's command has expired")
            self._stay(berths=True)
        else:
            self._fly(
                self._navigator.cruise(self.telemetry, self._command, self._level_m, self._now_s)
            )

    def _hold(self) -> None:
        if self._goal is Goal.PATROL:
            if self._command_age_s() <= 0:
                self._enter(State.PATROL, "the policy's commands are back")
            elif self._command_age_s() > self._limits.hold_timeout_s:
                self._pursue(Goal.HOME, "no command from the policy")
        self._stay(berths=True)

    def _command_age_s(self) -> float:
        """How long ago the last command expired."""
        return self._now_s - self._command_s - self.step_s - self._limits.command_timeout_s

    def _return(self) -> None:
        if math.dist(self._pose.position[:2], self._pad) < _NEAR_PAD_M:
            self._spot = self._pad
            self._enter(State.DESCEND, self.reason)
            self._descend()
        else:
            self._fly(self._navigator.travel(self.telemetry, self._pad, self._level_m, self._now_s))

    def _descend(self) -> None:
        """We fly it down through the layers. Only the last metres are the autopilot's."""
        x, y, z = self._pose.position
        if self._goal is Goal.LAND or self._reserve.stranded:
            ground_m = max(0.0, *(vehicle.pad.height_m for vehicle in self._fleet.vehicles))
            placed = True
        else:
            ground_m = self._vehicle.pad.height_m
            placed = math.dist((x, y), self._spot) < _OVER_PAD_M
        self._level_m = ground_m + (TAKEOFF_HEIGHT_M - 1 if placed else 2 * TAKEOFF_HEIGHT_M)
        if not placed and math.dist((x, y), self._spot) < _NEAR_PAD_M:
            self._level_m = max(ground_m + TAKEOFF_HEIGHT_M, min(z, self._level_m))
        low = z < ground_m + TAKEOFF_HEIGHT_M + 1 or not self._vehicle.flies
        if (placed and low) or not self.telemetry.airborne:
            self._land_now(self.reason)
            self._land()
        else:
            self._stay(berths=False)

    def _stay(self, *, berths: bool) -> None:
        self._fly(
            self._navigator.stay(
                self.telemetry, self._spot, self._level_m, self._now_s, berths=berths
            )
        )

    def _fly(self, velocity: Vector) -> None:
        if math.hypot(velocity[0], velocity[1]) > 0.5:
            self._yaw = math.atan2(velocity[1], velocity[0])
        self._send(velocity)
        cause = self._navigator.limited_by
        if cause and self._now_s - self._limit_logged_s.get(cause, NEVER) > _LIMIT_LOG_S:
            self._limit_logged_s[cause] = self._now_s
            self._record("limit", f"velocity changed to keep clear of {cause}")

    # Not steered by us

    def _land_now(self, reason: str) -> None:
        self._goal, self._relieves = Goal.LAND, None
        self._request(Request.LAND if self.telemetry.airborne else Request.DISARM)
        self._enter(State.LANDING, reason)

    def _land(self) -> None:
        seen = self.telemetry
        if self._last_request is Request.KILL:
            if seen.armed and self._now_s - self._entered_s > _KILL_LIFETIME_S:
                self._land_now("the kill did not get through in time")
            elif seen.armed and seen.pending is None:
                self._request(Request.KILL)
        elif not self._heard:
            self._abandon("the link went silent during landing")
        elif seen.airborne and seen.mode is not Mode.LAND:
            if seen.pending is not Request.LAND and self._now_s - self._requested_s > _RETRY_S:
                self._request(Request.LAND)
            if seen.mode is Mode.EXTERNAL and self._now_s - self._entered_s < 3 * _RETRY_S:
                self._send(STILL)  # or PX4 would start its own return
        elif seen.armed and not seen.airborne and self._now_s - self._requested_s > _RETRY_S:
            self._request(Request.DISARM)

    def _wait_blind(self) -> None:
        if self._located:
            self._continue("its position is back")
        elif self._now_s - self._entered_s > self._limits.hold_timeout_s:
            self._abandon("no position for too long")
            return
        self._send(STILL)

    def _abandon(self, reason: str) -> None:
        """Go quiet, which sets off the failsafe that pre-flight checked.

        A mode command sent blind could take the vehicle from a pilot whom we cannot see.
        """
        self._link.cancel()
        self._vouch(False)
        self._goal = Goal.LAND if self._goal is Goal.LAND else Goal.HOME
        self._goal_reason, self._relieves = reason, None
        self._enter(State.FAILSAFE, f"{reason}: left to the onboard failsafe")

    def _await_failsafe(self) -> None:
        seen = self.telemetry
        if not self._heard or seen.mode not in _OUR_MODES:
            return
        if self._located and seen.airborne and not self._pose.fault:
            self._request(Request.CONTROL)
            self._enter(State.RESUMING, "its position is back")
        elif self._now_s - self._entered_s > self._limits.hold_timeout_s:
            self._land_now("the onboard failsafe did not act")

    def _override(self, reason: str) -> None:
        self._link.cancel()
        self._relieves = None
        self._enter(State.OVERRIDDEN, reason)

    def _stand_aside(self) -> None:
        # Our heartbeat spares a pilot the link-loss failsafe. But in one of our modes, with
        # nobody steering, that failsafe is what ends the flight.
        if self.telemetry.mode in _OUR_MODES:
            self._vouch(False)

    def _resume(self) -> None:
        seen = self.telemetry
        self._vouch(True)
        if seen.failure or not self._heard:
            self._override(f"could not take control: {seen.failure or 'the link went silent'}")
        elif seen.pending is None and seen.mode is Mode.EXTERNAL:
            self._yaw = seen.yaw
            self._continue()
            self._send(STILL)

    # Bookkeeping

    @property
    def _heard(self) -> bool:
        return self._now_s - self.telemetry.heard_s < HEARTBEAT_TIMEOUT_S

    @property
    def _located(self) -> bool:
        return self._now_s - self._pose.time_s <= self._limits.pose_timeout_s

    def _vouch(self, alive: bool) -> None:
        if alive != self._vouching:
            self._vouching = alive
            self._link.vouch(alive)

    def _send(self, velocity: Vector) -> None:
        self.setpoint = velocity
        self._link.send_velocity(velocity, self._yaw)

    def _request(self, request: Request) -> None:
        self._last_request, self._requested_s = request, self._now_s
        self._link.request(request)

    def _enter(self, state: State, reason: str) -> None:
        if state is State.GROUNDED:
            self._checking, self._go_s, self._relieves = False, NEVER, None
        elif state is State.STANDBY:
            self._planned_s, self._ready, self._relieves = self._now_s, True, None
        self._navigator.forget_route()
        changed = (state, reason) != (self.state, self.reason)
        self.state, self.reason = state, reason
        self._entered_s, self._at_entry = self._now_s, self.telemetry
        if changed:
            self._record("state", reason)

    def _record(self, event: str, reason: str) -> None:
        position, charge = self._pose.position, self._battery.charge
        self._log(Decision(self._now_s, self.state, event, reason, position, charge))

    def _announce(self) -> Beacon:
        state, pose = self.state, self._pose
        flying_for_us = state in STEERED or state in (State.LAUNCH, State.TAKEOFF, State.BLIND)
        watching = state is State.PATROL or (
            state is State.HOLD
            and self._level_m == self._vehicle.altitude_m
            and self._navigator.area.holds(*pose.position[:2])
        )
        return Beacon(
            self._index,
            state,
            self.reason,
            pose.position,
            pose.velocity,
            self.telemetry.yaw,
            pose.age_s(self._now_s),
            self._level_m,
            self.telemetry.mode,
            self._battery.charge,
            self._airframe.endurance_s if state is State.LAUNCH else self._reserve.slack_s,
            started=self._started,
            ready=state is State.STANDBY and self._ready,
            on_duty=flying_for_us and self._goal in (Goal.PATROL, Goal.HOLD),
            on_station=watching,
            relieves=self._relieves,
        )
