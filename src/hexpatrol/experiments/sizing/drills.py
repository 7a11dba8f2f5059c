"""Alarms at the worst places and times that can be found, to see how soon a fleet answers."""

import numpy as np

from hexpatrol.flight.alarms.alarm import Alarm
from hexpatrol.flight.alarms.messages import WATCH_S, Source, Summons
from hexpatrol.flight.beacon import State
from hexpatrol.flight.motion import Point
from hexpatrol.navigation.roadmap import roadmap_of
from hexpatrol.simulation.patrol import FlownPatrol

RECOVERY_S = 120.0  # after the launch and after each alarm, in which the team spreads out
_PATIENCE_S = 180.0  # for a worse moment than any so far


class Drills:
    """One alarm at a time, on the ground that is furthest from every drone that could go."""

    def __init__(self, patrol: FlownPatrol, limit_s: float) -> None:
        self._patrol, self.limit_s = patrol, limit_s
        self._roadmap = roadmap_of(patrol.world.arena)
        self._alarm: Alarm | None = None
        self._quiet_from_s = 0.0
        self._furthest_steps = 0.0
        self.longest_s = 0.0  # of the responses, and of the wait for one

    def look(self) -> None:
        patrol, time_s = self._patrol, self._patrol.world.time_s
        if alarm := self._alarm:
            response_s = alarm.response_s or patrol.now_s - alarm.raised_s
            self.longest_s, self._quiet_from_s = max(self.longest_s, response_s), time_s
            self._alarm = alarm if alarm in patrol.dispatcher.open else None
        elif (waited_s := time_s - self._quiet_from_s - RECOVERY_S) > 0:
            steps, spot = self._remotest()
            if steps > self._furthest_steps or waited_s > _PATIENCE_S:
                self._furthest_steps = max(self._furthest_steps, steps)
                patrol.request(Summons(place=spot, source=Source.DRILL))
                self._alarm = next(iter(patrol.dispatcher.open), None)

    def _remotest(self) -> tuple[float, Point]:
        patrol, spots = self._patrol, self._patrol.watch.spots
        beacons = [machine.beacon for machine in patrol.machines.values()]
        able = [
            b for b in beacons if b.state is State.PATROL and b.slack_s > WATCH_S + self.limit_s
        ]
        places_m = np.array([b.position[:2] for b in able] or patrol.airspace.pads)
        cells = self._roadmap.nearest_cells(places_m).tolist()
        steps = np.min([self._roadmap.steps_from(cell) for cell in cells], axis=0)
        arena, points_m = patrol.world.arena, spots.points_m[spots.seeable, :2]
        off_m = np.hypot(*(points_m - arena.grid.centres_m[steps.argmax()]).T)
        near_m = points_m[off_m <= off_m.min() + arena.rules.hex_size_m]
        from_drones_m = np.linalg.norm(near_m[:, None] - places_m, axis=2).min(axis=1)
        x, y = near_m[from_drones_m.argmax()].tolist()
        return float(steps.max()), (x, y)
