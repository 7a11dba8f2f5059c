"""One vehicle's state machine. It needs its link and its team-mates' beacons, and nothing else.

On every tick the guards run first, and can end any state. Then the state's deadline is checked,
and the state does its own work.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.alarms.messages import Callout
from hexpatrol.flight.beacon import (
    ON_GROUND,
    SILENCE_S,
    STEERED,
    UNKNOWN_AGE_S,
    WAITING,
    Beacon,
    Call,
    Order,
    Signal,
    State,
)
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import NEVER, STILL, Clock, Preflight, Telemetry, Vector, VehicleLink
from hexpatrol.flight.motion import Point
from hexpatrol.flight.reasons import Answer, Code, Event, Reason, accept, refuse
from hexpatrol.flight.safety import handover
from hexpatrol.flight.safety.deadlines import give_up_waiting
from hexpatrol.flight.safety.drone import PLANNING_S, Decision, Drone
from hexpatrol.flight.safety.fitness import mind_fitness
from hexpatrol.flight.safety.guards import guard_flight
from hexpatrol.flight.safety.launching import Launching
from hexpatrol.flight.safety.orders import obey
from hexpatrol.flight.safety.responding import Responding
from hexpatrol.flight.safety.sortie import Goal
from hexpatrol.flight.safety.states import TABLE, deadlines_s
from hexpatrol.flight.safety.steering import Steering

KILL_WINDOW_S = 5.0
_FLYING_FOR_US = STEERED | {State.LAUNCH, State.TAKEOFF, State.BLIND, State.GLITCH}
_ASKING_THE_POLICY = State.PATROL, State.HOLD
_LEFT_ALONE = State.OVERRIDDEN, State.FAILSAFE, State.LANDING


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
        obstacles: Callable[[], list[str]] = list,
    ) -> None:
        """`obstacles` gives the host's own reasons for a no-go."""
        fleet, relief = airspace.settled(fleet), airspace.relief
        self._drone = drone = Drone(index, fleet, airspace, link, clock, log)
        self._launching = launching = Launching(drone, preflight, obstacles)
        self._steering = steering = Steering(drone)
        self._responding = Responding(drone)
        west, south, east, north = airspace.region.bounds
        extent_m = math.hypot(east - west, north - south)
        self._deadlines_s = deadlines_s(
            fleet, index, extent_m, relief.floors_m[1] - relief.lowest_m
        )
        self.beacon = Beacon(index, drone.state, drone.reason_text)
        self._unlocked_s = NEVER
        self._work: dict[State, Callable[[], None]] = {
            State.GROUNDED: lambda: None,
            State.CHECKING: launching.check,
            State.STANDBY: launching.stand_by,
            State.LAUNCH: launching.launch,
            State.TAKEOFF: launching.take_off,
            State.CLIMB: steering.climb,
            State.TRANSIT: steering.transit,
            State.PATROL: steering.patrol,
            State.INVESTIGATE: steering.investigate,
            State.HOLD: steering.hold,
            State.RETURN: steering.fly_home,
            State.DESCEND: steering.descend,
            State.GLITCH: steering.ride_out_glitch,
            State.LANDING: partial(handover.land, drone),
            State.BLIND: partial(handover.wait_blind, drone),
            State.FAILSAFE: partial(handover.await_failsafe, drone),
            State.OVERRIDDEN: partial(handover.stand_aside, drone),
            State.RESUMING: partial(handover.resume, drone),
        }

    @property
    def state(self) -> State:
        return self._drone.state

    @property
    def code(self) -> Code:
        return self._drone.reason.code

    @property
    def reason(self) -> str:
        return self._drone.reason_text

    @property
    def telemetry(self) -> Telemetry:
        return self._drone.seen

    @property
    def link_age_s(self) -> float:
        """Since the vehicle was last heard."""
        seen = self._drone.seen
        return min(self._drone.now_s - max(seen.heard_s, seen.pose_s), UNKNOWN_AGE_S)

    @property
    def gps_trouble(self) -> str:
        senses = self._drone.senses
        return senses.seen.gps_trouble or senses.doubt

    @property
    def setpoint(self) -> Vector | None:
        """What the last tick sent."""
        return self._drone.setpoint

    @property
    def step_s(self) -> float:
        """How long the policy's commands are meant to be held."""
        return self._steering.step_s

    @step_s.setter
    def step_s(self, step_s: float) -> None:
        self._steering.step_s = step_s

    @property
    def finished(self) -> bool:
        """Nothing more can be done for the vehicle: it is down, or beyond our help."""
        drone = self._drone
        down = drone.state is State.OVERRIDDEN and drone.seen.touched_down
        beyond_help = down or drone.sortie.given_up or not drone.senses.heard
        return drone.state is State.GROUNDED or (drone.state in _LEFT_ALONE and beyond_help)

    def own_objections(self) -> list[str]:
        """Reasons for a no-go that need no pre-flight checks."""
        return self._launching.objections()

    def hear(self, *beacons: Beacon) -> None:
        team, now_s = self._drone.team, self._drone.senses.clock()
        for beacon in beacons:
            team.hear(beacon, now_s)

    def hear_alarms(self, callouts: Sequence[Callout]) -> None:
        """All that are open. They lapse unless they are heard again and again."""
        self._responding.hear(callouts, self._drone.senses.clock())

    def propose(self, east_m_s: float, north_m_s: float, route: Sequence[Point] = ()) -> None:
        """A policy's velocity, and any waypoints to fly at that speed in place of its heading.

        A velocity that is not a number counts as none.
        """
        if math.isfinite(speed_m_s := math.hypot(east_m_s, north_m_s)):
            sortie = self._drone.sortie
            sortie.command, sortie.unanswered_s = (east_m_s, north_m_s), 0.0
            step_m = min(speed_m_s, self._drone.airframe.max_speed_m_s) * self.step_s
            sortie.navigator.follower.follow(route if speed_m_s else (), step_m)

    def tick(self) -> Beacon:
        drone = self._drone
        following, drone.setpoint = drone.setpoint, None
        self._sense()
        if drone.state in STEERED:
            drone.sortie.wind.update(drone.seen, following)
            if drone.now_s - drone.sortie.planned_s >= PLANNING_S:
                drone.sortie.planned_s = drone.now_s
                mind_fitness(drone, self.beacon)
        self._responding.mind()
        if drone.waited_s > self._deadlines_s.get(drone.state, math.inf):
            give_up_waiting(drone)
        self._work[drone.state]()
        self.beacon = self._announce()
        return self.beacon

    def serve(self, call: Call) -> Answer:
        """Answer a fleet client. A kill from outside must have been unlocked just before."""
        drone, window = self._drone, f"{KILL_WINDOW_S:g}"
        if call is Signal.UNLOCK_KILL:
            self._unlocked_s = drone.senses.clock()
            drone.record(Event.ORDER, Reason(Code.KILL_UNLOCKED, window))
            return accept(Code.KILL_UNLOCKED, window)
        if call is Signal.RESUME_IF_OURS:
            return self.order(Order.RESUME, named=False)
        if call is Order.KILL and drone.senses.clock() - self._unlocked_s > KILL_WINDOW_S:
            drone.record_answer(call, locked := refuse(Code.KILL_LOCKED, window))
            return locked
        return self.order(call)

    def order(self, order: Order, named: bool = True) -> Answer:
        """`named` is false for an order that was given to the fleet with no names."""
        self._sense()  # a pilot may have taken over since the last tick
        answer = obey(self._drone, self._launching, order, named)
        self._drone.record_answer(order, answer)
        return answer

    def alert(self, reason: Reason) -> None:
        """Of the host's own. Call it for as long as the cause stands."""
        self._drone.alert(reason)

    def close_down(self) -> None:
        """The host wants to exit. Go home, never take off again, and see `finished`."""
        self._sense()
        drone, reason = self._drone, Reason(Code.CLOSING)
        drone.closing, drone.started = True, False
        if drone.state in WAITING:
            drone.enter(State.GROUNDED, reason)
        elif drone.state is not State.GROUNDED and drone.sortie.goal is not Goal.LAND:
            drone.pursue(Goal.HOME, reason)

    def _sense(self) -> None:
        drone = self._drone
        drone.sense()
        if drone.state in _ASKING_THE_POLICY:
            drone.sortie.unanswered_s += drone.senses.elapsed_s
        if drone.state in ON_GROUND:
            self._launching.guard()
        else:
            guard_flight(drone)

    def _announce(self) -> Beacon:
        drone = self._drone
        state, sortie, pose = drone.state, drone.sortie, drone.senses.pose
        watching = state is State.PATROL or (
            state is State.HOLD
            and sortie.level_m == drone.vehicle.altitude_m
            and sortie.navigator.area.holds(*pose.position[:2])
        )
        unseen = state in (State.BLIND, State.FAILSAFE) or pose.age_s(drone.now_s) > SILENCE_S
        alert = drone.standing_alert
        return Beacon(
            drone.index,
            state,
            drone.reason_text,
            pose.position,
            pose.velocity,
            drone.seen.yaw,
            pose.age_s(drone.now_s),
            sortie.level_m,
            drone.seen.mode,
            drone.senses.battery.charge,
            drone.airframe.endurance_s if state is State.LAUNCH else sortie.reserve.slack_s,
            started=drone.started,
            ready=state is State.STANDBY and sortie.way_up_clear,
            on_duty=state in _FLYING_FOR_US and sortie.on_duty,
            on_station=watching,
            relieves=sortie.relieves,
            code=drone.reason.code,
            waits_for=TABLE[state].waits_for,
            alert=str(alert) if alert else "",
            course=self.beacon.course if unseen else (drone.setpoint or STILL)[:2],
            alert_code=alert.code if alert else None,
            alarm=sortie.callout.alarm if sortie.callout else None,
            offers=self._responding.offers,
        )
