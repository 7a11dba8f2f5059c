"""One vehicle as its safety layer holds it: its state, its goal, and the ways to change them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.beacon import ON_GROUND, STEERED, Order, State
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import NEVER, Clock, Request, Telemetry, Vector, VehicleLink
from hexpatrol.flight.motion import Point, clamp
from hexpatrol.flight.reasons import Answer, Code, Event, Reason
from hexpatrol.flight.safety.navigator import Navigator
from hexpatrol.flight.safety.rotation import Rotation
from hexpatrol.flight.safety.senses import Senses
from hexpatrol.flight.safety.sortie import Goal, Sortie
from hexpatrol.flight.safety.states import TABLE
from hexpatrol.flight.safety.team import Team
from hexpatrol.flight.safety.wind import WindEstimator

NEAR_PAD_M = 6.0
OFF_LAYER_M = 3.0
PLANNING_S = 1.0
RETRY_S = 2.0  # also lets a command that was already on its way show its effect
ALERT_S = 30.0  # how long an alert shows after its cause


class Decision(NamedTuple):
    time_s: float
    state: State
    event: Event
    reason: str
    position: Vector
    battery: float
    code: Code
    order: Order | None = None  # the one that was accepted or refused


class Drone:
    def __init__(
        self,
        index: int,
        fleet: Fleet,
        airspace: Airspace,
        link: VehicleLink,
        clock: Clock,
        log: Callable[[Decision], None],
    ) -> None:
        self.index, self.fleet, self.airspace = index, fleet, airspace
        self.link, self._log = link, log
        self.vehicle, self.limits = fleet.vehicles[index], fleet.limits
        self.airframe, self.pad = fleet.airframe_of(self.vehicle), airspace.pads[index]
        self.team = Team(index, len(fleet.vehicles))
        self.senses = Senses(link, clock, self.airframe, self.limits)
        self.now_s, self.seen = self.senses.now_s, self.senses.seen

        self.state, self.reason = State.GROUNDED, Reason(Code.UNORDERED)
        self.reason_text = str(self.reason)
        self.entered_s, self.at_entry = self.now_s, Telemetry()
        self.started = False  # an operator has started the patrol, and not ended it
        self.closing = False
        self.setpoint: Vector | None = None  # what this tick sent
        self.last_request: Request | None = None
        self.requested_s = NEVER
        self._vouching = False
        self._alert, self._alert_s = Reason(Code.UNORDERED), NEVER
        self.begin_sortie()

    def sense(self) -> None:
        senses = self.senses
        senses.update(self.state not in ON_GROUND)
        self.now_s, self.seen = senses.now_s, senses.seen

    @property
    def position(self) -> Vector:
        return self.senses.pose.position

    @property
    def place(self) -> Vector:
        """East, north, and the height over the floor, as layers and levels are measured."""
        return self.airspace.relief.over_floor(self.position)

    @property
    def waited_s(self) -> float:
        return self.now_s - self.entered_s

    @property
    def standing_alert(self) -> Reason | None:
        return self._alert if self.now_s - self._alert_s < ALERT_S else None

    def begin_sortie(self) -> None:
        self.sortie = Sortie(
            self.new_navigator(),
            Rotation(self.index, self.fleet, self.airspace, self.team),
            WindEstimator(self.airframe.airspeed_m_s),
            self.pad,
            self.vehicle.altitude_m,
        )
        self.last_request = None

    def new_navigator(self) -> Navigator:
        return Navigator(self.index, self.fleet, self.airspace, self.team, self.seen.lag_s)

    # Its state, and the record

    def enter(self, state: State, reason: Reason) -> None:
        changed = (state, reason) != (self.state, self.reason)
        if state is not self.state:
            if state not in TABLE[self.state].leads_to:
                raise RuntimeError(f"{self.state.value} cannot lead to {state.value}: {reason}")
            self.entered_s, self.sortie.given_up = self.now_s, False
        if state in ON_GROUND and state is not State.LAUNCH:
            self.sortie.relieves, self.sortie.callout, self.sortie.on_duty = None, None, False
        if state not in (State.PATROL, State.HOLD):
            self.sortie.navigator.follower.forget()
            self.sortie.command = 0.0, 0.0  # it was meant for where the vehicle was then
        self.sortie.navigator.forget_route()
        self.state, self.reason, self.at_entry = state, reason, self.seen
        if changed:
            self.reason_text = str(reason)
            self.record(Event.STATE, reason)

    def record(self, event: Event, reason: Reason) -> None:
        self._write(event, str(reason), reason.code)

    def record_answer(self, order: Order, answer: Answer) -> None:
        event = Event.ORDER if answer.accepted else Event.REFUSED
        self._write(event, f"{order.value}: {answer.reason}", answer.code, order)

    def _write(self, event: Event, text: str, code: Code, order: Order | None = None) -> None:
        charge = self.senses.battery.charge
        self._log(Decision(self.now_s, self.state, event, text, self.position, charge, code, order))

    def is_due(self, topic: object, interval_s: float) -> bool:
        """True at most once in each interval."""
        due = self.now_s - self.sortie.noted_s.get(topic, NEVER) >= interval_s
        if due:
            self.sortie.noted_s[topic] = self.now_s
        return due

    def alert(self, reason: Reason) -> None:
        """Ask for an operator's attention. Call it for as long as the cause stands."""
        self._alert, self._alert_s = reason, self.now_s
        if self.is_due(reason.code, ALERT_S):
            self.record(Event.ALERT, reason)
        self.sortie.noted_s[reason.code] = self.now_s  # one entry for as long as it stands

    # Its link

    def vouch(self, alive: bool) -> None:
        if alive != self._vouching:
            self._vouching = alive
            self.link.vouch(alive)

    def send(self, velocity: Vector) -> None:
        self.setpoint = velocity
        self.link.send_velocity(velocity, self.sortie.yaw)

    def request(self, request: Request) -> None:
        self.last_request, self.requested_s = request, self.now_s
        self.link.request(request)

    # Its goal

    def set_goal(self, goal: Goal, reason: Reason) -> None:
        sortie = self.sortie
        sortie.goal, sortie.why = goal, reason
        sortie.on_duty = goal is Goal.PATROL or (goal is Goal.HOLD and sortie.on_duty)
        if goal is not Goal.PATROL:
            sortie.relieves = sortie.post = sortie.callout = None

    def pursue(self, goal: Goal, reason: Reason) -> None:
        self.set_goal(goal, reason)
        if self.state in STEERED:
            self.proceed()
        elif self.state is State.TAKEOFF and goal is not Goal.PATROL:
            if goal is not Goal.HOLD or not self.seen.airborne:
                self.land_now(reason)
        elif self.state in (State.BLIND, State.GLITCH) and goal is Goal.LAND and self.senses.heard:
            self.land_now(reason)

    def retire(self, reason: Reason) -> None:
        """Send it home for a reason that a `resume` does not cure."""
        self.sortie.retired = reason
        self.pursue(Goal.HOME, reason)

    def proceed(self, reason: Reason | None = None) -> None:
        """Enter the state that leads to the goal from where the vehicle is."""
        sortie, (x, y, z) = self.sortie, self.place
        goal, layer_m = sortie.goal, self.vehicle.altitude_m
        off_layer = self.vehicle.flies and abs(z - layer_m) > OFF_LAYER_M
        sortie.spot, sortie.level_m = self.stopping_point(), layer_m
        if (
            contour := sortie.navigator.contour
        ):  # it may stay only at a height that is safe anywhere
            z = clamp(z, contour.clear_m, max(each.altitude_m for each in self.fleet.vehicles))
        if goal is Goal.HOLD:
            state, sortie.level_m = State.HOLD, z if off_layer else layer_m
        elif goal is Goal.LAND:
            state = State.DESCEND
        elif goal is Goal.HOME and math.dist((x, y), self.pad) < NEAR_PAD_M:
            state, sortie.spot = State.DESCEND, self.pad
        elif off_layer and not (goal is Goal.HOME and sortie.reserve.urgent and z < layer_m):
            state = State.CLIMB
        elif goal is Goal.HOME:
            state, sortie.level_m = State.RETURN, min(z, layer_m) if off_layer else layer_m
        else:
            state = State.INVESTIGATE if sortie.callout else State.TRANSIT
        self.enter(state, reason or sortie.why)

    def stopping_point(self) -> Point:
        (x, y, _), (vx, vy, _) = self.position, self.seen.velocity
        braking_s = math.hypot(vx, vy) / (2 * self.airframe.braking_m_s2)
        return x + vx * braking_s, y + vy * braking_s

    # Handing it over

    def land_now(self, reason: Reason) -> None:
        self.set_goal(Goal.LAND, reason)
        self.request(Request.LAND if self.seen.airborne else Request.DISARM)
        self.enter(State.LANDING, reason)

    def abandon(self, cause: str) -> None:
        """Go quiet, which sets off the failsafe that pre-flight checked.

        A mode command sent blind could take the vehicle from a pilot whom we cannot see.
        """
        self.link.cancel()
        self.vouch(False)
        reason = Reason(Code.LEFT_TO_FAILSAFE, cause)
        self.set_goal(Goal.LAND if self.sortie.goal is Goal.LAND else Goal.HOME, reason)
        self.enter(State.FAILSAFE, reason)
        self.alert(reason)

    def stand_aside(self, reason: Reason) -> None:
        self.link.cancel()
        self.sortie.relieves = self.sortie.callout = None
        self.enter(State.OVERRIDDEN, reason)
