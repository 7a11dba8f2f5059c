"""Who takes off and who goes home, so that the patrol outlasts its batteries.

There is no dispatcher: every vehicle applies these rules to the beacons that it hears.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.beacon import SILENCE_S, Beacon, State
from hexpatrol.flight.fleet import MIN_CLEARANCE_M, Fleet
from hexpatrol.flight.reasons import Code, Reason
from hexpatrol.flight.safety.team import Team

HANDOVER_M = 20.0  # beyond the separation distance
_VACANCY_S = 3.0  # an order to the whole fleet does not reach everyone at once
LAUNCH_S = 20.0  # checks and arming
_EARLY_S = 60.0  # a late relief leaves a gap, which costs a patrol far more than an early one
_LOST_AFTER_S = 3.0
_NEAR_THE_GROUND = State.TAKEOFF, State.CLIMB, State.DESCEND, State.LANDING


class Call(NamedTuple):
    """A reason to take off."""

    reason: Reason
    relieves: int | None


class Rotation:
    def __init__(self, index: int, fleet: Fleet, airspace: Airspace, team: Team) -> None:
        self._index, self._fleet, self._airspace, self._team = index, fleet, airspace, team
        self._vehicle = fleet.vehicles[index]
        self._airframe = fleet.airframe_of(self._vehicle)
        self._relief_gap_s = self._plan_relief_gap_s()
        self._short_since_s: float | None = None
        self._surplus_since_s: float | None = None

    def call(self, started: bool, now_s: float) -> Call | None:
        """Whether this vehicle, which stands by, should take off now."""
        heard = self._team.heard(now_s)
        staff = _unrelieved(heard)
        if not self.may_be_called(started, now_s):
            self._short_since_s = None
            return None
        # A drone at an alarm will be back, so it leaves a vacancy only if too few are left.
        patrollers, stations = sum(beacon.alarm is None for beacon in staff), self._fleet.on_station
        if len(staff) >= stations and patrollers >= min(self._fleet.stay_on_patrol, stations):
            self._short_since_s = None
        elif self._short_since_s is None:
            self._short_since_s = now_s
        if any(self._goes_first(beacon) for beacon in heard):
            return None
        if self._short_since_s is not None:
            if now_s - self._short_since_s < _VACANCY_S:
                return None
            return Call(Reason(Code.FILLING, f"{patrollers + 1} of {stations}"), None)
        first, due_s = _next_to_leave(staff, self._relief_gap_s)
        if first.films and due_s < self._travel_s(first):
            return Call(Reason(Code.RELIEVING, self._fleet.vehicles[first.agent].name), first.agent)
        return None

    def may_be_called(self, started: bool, now_s: float) -> bool:
        under_way = started or any(beacon.started for beacon in self._team.heard(now_s))
        return under_way and not self._cut_off(now_s)

    def lets_others_launch(self, alarm: int, waited_s: float, now_s: float) -> bool:
        """A launch for an alarm is out of turn, so it first listens for any other."""
        return waited_s < SILENCE_S or any(
            beacon.state is State.LAUNCH and (beacon.alarm or 0) < alarm
            for beacon in self._team.heard(now_s)
        )

    def may_take_off(self, now_s: float) -> bool:
        """A wind can carry a drone most of the way to the next pad before it holds its place."""
        limits, pad = self._fleet.limits, self._airspace.pads[self._index]
        return now_s - self._team.last_takeoff_s >= limits.takeoff_interval_s and not any(
            beacon.state in _NEAR_THE_GROUND
            and beacon.position[2] < self._vehicle.pad.height_m + MIN_CLEARANCE_M
            and math.dist(beacon.position[:2], pad) < 2.5 * limits.separation_m
            for beacon in self._team.heard(now_s)
            if self._fleet.vehicles[beacon.agent].flies
        )

    def reason_to_leave(self, own: Beacon, now_s: float) -> Reason | None:
        """Why this vehicle, which patrols, should go home before its reserve makes it."""
        heard = self._team.heard(now_s)
        for beacon in heard:
            if beacon.relieves == self._index and beacon.on_station:
                return Reason(Code.RELIEVED, self._fleet.vehicles[beacon.agent].name)
        if self._is_surplus(own, heard, now_s):
            return Reason(Code.SURPLUS)
        interval_s = self._fleet.limits.return_interval_s
        staff = [own, *(beacon for beacon in heard if beacon.on_duty)]
        first, due_s = _next_to_leave(staff, interval_s)
        if first is own and due_s <= 0 and now_s - self._team.last_departure_s >= interval_s / 2:
            return Reason(Code.STAGGERED)
        return None

    def _is_surplus(self, own: Beacon, heard: Sequence[Beacon], now_s: float) -> bool:
        """One that came back from a pilot or a silence may find that it has been replaced."""
        staff = [beacon for beacon in _unrelieved([own, *heard]) if beacon.on_station]
        if len(staff) <= self._fleet.on_station:
            self._surplus_since_s = None
            return False
        if self._surplus_since_s is None:
            self._surplus_since_s = now_s
        # Each waits its turn, so that two with the same charge do not both leave.
        place = sorted(staff, key=lambda beacon: (beacon.battery, beacon.agent))
        turn_s = _VACANCY_S * (1 + next((k for k, b in enumerate(place) if b is own), math.inf))
        return now_s - self._surplus_since_s >= turn_s

    def _goes_first(self, beacon: Beacon) -> bool:
        if beacon.state is State.LAUNCH:
            return True
        waits = beacon.ready or beacon.state is State.CHECKING
        rank = self._fleet.vehicles[beacon.agent].spare, beacon.agent
        return waits and rank < (self._vehicle.spare, self._index)

    def _cut_off(self, now_s: float) -> bool:
        """When most of the team falls silent, the fault may be ours, and they may all be flying."""
        balance = 0
        for agent, peer in self._team.peers.items():
            silent_s = now_s - peer.heard_s
            endurance_s = self._fleet.airframe_of(self._fleet.vehicles[agent]).endurance_s
            if silent_s <= _LOST_AFTER_S:
                balance += 1
            elif peer.beacon.state is not State.GROUNDED and silent_s < endurance_s:
                balance -= 1
        return balance < 0

    def _travel_s(self, target: Beacon) -> float:
        """From the pad to a team-mate, whose slack meanwhile falls faster if it flies away."""
        distance_m = self._airspace.distance_home_m(self._index, target.position[:2])
        climb_m = self._vehicle.return_height_m + self._airspace.pad_floors_m[self._index]
        climb_s = climb_m / self._airframe.climb_m_s
        return LAUNCH_S + _EARLY_S + climb_s + 1.5 * distance_m / self._airframe.max_speed_m_s

    def _plan_relief_gap_s(self) -> float:
        """How far apart reliefs must be for a spare to be ready each time.

        Vehicles that took off together would otherwise all need one in the same minute.
        """
        fleet, airframe = self._fleet, self._airframe
        spares = len(fleet.vehicles) - fleet.on_station
        # Most of an area lies nearer to a pad than its corners do.
        pad, corners = self._airspace.pads[self._index], self._airspace.area.convex_hull.exterior
        trip_m = 0.7 * max(math.dist(pad, corner) for corner in corners.coords)
        top_m = max(
            vehicle.return_height_m + floor_m
            for vehicle, floor_m in zip(fleet.vehicles, self._airspace.pad_floors_m, strict=True)
        )
        turnaround_s = (
            fleet.limits.swap_s
            + LAUNCH_S
            + 2 * trip_m / airframe.max_speed_m_s
            + top_m * (1 / airframe.climb_m_s + 1 / airframe.descent_m_s)
        )
        usable_s = airframe.endurance_s * (1 - fleet.limits.landing_battery)
        return min(turnaround_s / max(spares, 1), 0.7 * usable_s / fleet.on_station)


def _unrelieved(heard: Sequence[Beacon]) -> list[Beacon]:
    relieved = {beacon.relieves for beacon in heard if beacon.on_duty}
    return [beacon for beacon in heard if beacon.on_duty and beacon.agent not in relieved]


def _next_to_leave(staff: Sequence[Beacon], gap_s: float) -> tuple[Beacon, float]:
    """The first to leave, and in how long, if all are to leave in time and `gap_s` apart."""
    queue = sorted(staff, key=lambda beacon: (beacon.slack_s, beacon.agent))
    return queue[0], min(beacon.slack_s - place * gap_s for place, beacon in enumerate(queue))
