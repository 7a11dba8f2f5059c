"""Decides which commands reach the safety layer. Needs no ROS.

A command counts only as the one answer to the newest observation of the flight's own world.
That shuts out a simulation, whose world has no pulse, and a stale, repeating or second commander.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hexpatrol.flight.link import NEVER, Clock
from hexpatrol.flight.motion import Point

PULSE_S = 0.5
WORLD_TIMEOUT_S = 3.0


class Command(NamedTuple):
    velocity: Point
    route: Sequence[Point] = ()


class Gate:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.step_s = 0.0
        self._worlds_s: dict[int, float] = {}  # when each run was last heard
        self._stranger_s = self._contested_s = NEVER
        self._observed: int | None = None
        self._answered: tuple[int | None, bool] | None = None  # and whether it had its route
        self._observed_s = NEVER
        self._answers: dict[int, list[Point]] = {}
        self._route: tuple[int | None, Sequence[Point]] = None, ()
        self._route_due = False

    def hear_world(self, run_id: int, step_s: float, same_setup: bool) -> None:
        now_s = self._clock()
        if not same_setup:
            self._stranger_s = now_s
            return
        self._worlds_s = {run: self._worlds_s[run] for run in self._live_worlds()}
        self._worlds_s[run_id], self.step_s = now_s, step_s

    def hear_observation(self, run_id: int, stamp_ns: int) -> Command | None:
        """Returns a command, if its answer has overtaken the observation on the way here."""
        if run_id in self._worlds_s and stamp_ns != self._observed:
            self._route_due = self._observed is not None and self._route[0] == self._observed
            self._observed, self._observed_s = stamp_ns, self._clock()
            self._answers = {stamp_ns: self._answers.get(stamp_ns, [])}
        return self._admit()

    def hear_command(self, stamp_ns: int, velocity: Point) -> Command | None:
        if stamp_ns not in self._answers:
            self._answers = {s: a for s, a in self._answers.items() if s == self._observed}
        self._answers[stamp_ns] = [*self._answers.get(stamp_ns, [])[:1], velocity]
        return self._admit()

    def hear_route(self, stamp_ns: int, route: Sequence[Point]) -> Command | None:
        """A policy that gave a route last time is waited for. Else its route amends its command."""
        self._route = stamp_ns, route
        return self._admit()

    def objection(self) -> str:
        """Why commands are being refused, if they are."""
        now_s, worlds = self._clock(), len(self._live_worlds())
        if now_s - self._stranger_s < WORLD_TIMEOUT_S:
            return "a world node has another site or fleet file than this node"
        if worlds != 1:
            return "there are two world nodes" if worlds else "no world node is heard"
        if now_s - self._contested_s < 2.5 * self.step_s:
            return "two commanders answer on cmd_vel"
        return ""

    def _live_worlds(self) -> list[int]:
        now_s = self._clock()
        return [run for run, heard_s in self._worlds_s.items() if now_s - heard_s < WORLD_TIMEOUT_S]

    def _admit(self) -> Command | None:
        answers = [] if self._observed is None else self._answers[self._observed]
        if len(answers) > 1:
            self._contested_s = self._observed_s
        late = self._clock() - self._observed_s > self.step_s
        routed = self._route[0] == self._observed
        if not answers or late or self.objection() or (self._route_due and not routed):
            return None
        if self._answered in ((self._observed, routed), (self._observed, True)):
            return None
        self._answered = self._observed, routed
        return Command(answers[0], self._route[1] if routed else ())
