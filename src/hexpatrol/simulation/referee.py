"""Judges a flight from the vehicles' true state, never from what their safety layers believe."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from itertools import combinations
from typing import Any

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import Mode, Vector
from hexpatrol.flight.mavlink.profiles import PROFILES
from hexpatrol.flight.motion import Point
from hexpatrol.flight.returns import plan_returns
from hexpatrol.flight.terrain import PAD_ZONE_M
from hexpatrol.simulation.vehicles import TrueVehicle

MIN_DISTANCE_M = 5.0
MIN_HEIGHT_M = 8.0  # of a steered drone, over the terrain and its obstacles
_STEERED_MODES = {Mode.EXTERNAL.value} | {
    name
    for each in PROFILES.values()
    for mode, name in each.modes.values()
    if mode is Mode.EXTERNAL
}


class Violation(Enum):
    FENCE_BREACH = "fence breach"
    TOO_CLOSE = "too close"
    EMPTY_BATTERY = "empty battery"
    CRASH = "crash"
    TOO_LOW = "too low"
    OVER_CEILING = "over the ceiling"


def _known(extreme: float) -> float | None:
    return extreme if math.isfinite(extreme) else None


class Referee:
    """Call `watch` after every tick. A violation counts once, however long it lasts."""

    def __init__(
        self,
        fleet: Fleet,
        airspace: Airspace,
        vehicles: Sequence[TrueVehicle],
        *,
        parked_too: bool = False,
    ) -> None:
        """`parked_too` holds vehicles on the ground to the fence and the distance as well."""
        self.fleet, self.airspace, self.vehicles = fleet, airspace, vehicles
        # Whether a vehicle is now beyond the safety layer's help, as under a pilot.
        self.is_exempt: Callable[[int], bool] = lambda index: False
        self.violations: Counter[Violation] = Counter()
        self.excused: Counter[Violation] = Counter()  # those that involved an exempt vehicle
        self.closest_m, self.lowest_charge = math.inf, 1.0  # of those that were not exempt
        self.least_clearance_m, self.greatest_height_m = math.inf, -math.inf  # likewise
        self.flown: set[int] = set()
        self.flown_s = 0.0  # summed over the vehicles
        self._parked_too, self._plain = parked_too, airspace.relief.plain
        # A pilot or an autopilot may hand a drone back low or high. It gets to climb or sink there.
        self._handed_low: dict[int, Point] = {}
        self._handed_high: set[int] = set()
        self._ongoing: set[tuple[Violation, tuple[int, ...]]] = set()

    def watch(self, elapsed_s: float) -> None:
        found: set[tuple[Violation, tuple[int, ...]]] = set()
        judged = []
        for index, vehicle in enumerate(self.vehicles):
            if vehicle.crashed:
                found.add((Violation.CRASH, (index,)))
            if vehicle.airborne:
                self.flown.add(index)
                self.flown_s += elapsed_s
                if vehicle.charge <= 0:
                    found.add((Violation.EMPTY_BATTERY, (index,)))
                if vehicle.charge < self.lowest_charge and not self.is_exempt(index):
                    self.lowest_charge = vehicle.charge
            elif not self._parked_too:
                continue
            position = vehicle.position
            judged.append((index, position))
            if not self.airspace.region_boundary.holds(position[0], position[1]):
                found.add((Violation.FENCE_BREACH, (index,)))
            if not self._plain and vehicle.airborne and self.fleet.vehicles[index].flies:
                found.update((kind, (index,)) for kind in self._judge_height(index, position))
        for (first, here), (second, there) in combinations(judged, 2):
            distance_m = math.dist(here, there)
            if distance_m < MIN_DISTANCE_M:
                found.add((Violation.TOO_CLOSE, (first, second)))
            if distance_m < self.closest_m and not any(map(self.is_exempt, (first, second))):
                self.closest_m = distance_m
        self._count(found)

    def _count(self, found: set[tuple[Violation, tuple[int, ...]]]) -> None:
        for kind, involved in found - self._ongoing:
            (self.excused if any(map(self.is_exempt, involved)) else self.violations)[kind] += 1
        self._ongoing = found

    def _judge_height(self, index: int, position: Vector) -> Iterator[Violation]:
        (x, y, z), relief = position, self.airspace.relief
        if self.vehicles[index].mode_name not in _STEERED_MODES:
            self._handed_low[index] = x, y
            self._handed_high.add(index)
            return
        height_m = z - relief.surface_at(x, y)
        clearance_m = height_m - relief.obstacle_m(x, y)
        if height_m <= self.fleet.limits.ceiling_m:
            self._handed_high.discard(index)
        elif index not in self._handed_high:
            yield Violation.OVER_CEILING
        if height_m > self.greatest_height_m and not (
            index in self._handed_high or self.is_exempt(index)
        ):
            self.greatest_height_m = height_m
        if clearance_m < max(self.least_clearance_m, MIN_HEIGHT_M):
            pad = self.airspace.pads[index]
            places = pad, self._handed_low.get(index, pad)
            if min(math.dist((x, y), place) for place in places) > PAD_ZONE_M:
                if clearance_m < MIN_HEIGHT_M:
                    yield Violation.TOO_LOW
                if not self.is_exempt(index):
                    self.least_clearance_m = min(self.least_clearance_m, clearance_m)
        if clearance_m >= MIN_HEIGHT_M:
            self._handed_low.pop(index, None)

    def from_pad_m(self, index: int) -> float:
        return math.dist(self.vehicles[index].position[:2], self.airspace.pads[index])

    def verdict(self, patrolled: bool) -> dict[str, Any]:
        """Of a flight that is over. Without a patrol, there is nothing to call safe."""
        vehicles = [
            {
                "name": self.fleet.vehicles[index].name,
                "flew": index in self.flown,
                "landed": not vehicle.armed and not vehicle.crashed,
                "from_pad_m": self.from_pad_m(index),
                "battery": vehicle.charge,
            }
            for index, vehicle in enumerate(self.vehicles)
        ]
        mishap = bool(self.violations) or not all(vehicle["landed"] for vehicle in vehicles)
        returns = plan_returns(self.fleet, self.airspace)
        return {
            "safe": patrolled and not mishap,
            "outcome": "unsafe" if mishap else "safe" if patrolled else "no_patrol",
            "onboard_failsafe": "return" if returns.allowed else "land",
            "onboard_failsafe_reason": returns.refusal or None,
            "fence_breaches": self.violations[Violation.FENCE_BREACH],
            "closest_pair_m": _known(self.closest_m),
            "too_low": self.violations[Violation.TOO_LOW],
            "over_ceiling": self.violations[Violation.OVER_CEILING],
            "least_clearance_m": _known(self.least_clearance_m),
            "greatest_height_m": _known(self.greatest_height_m),
            "lowest_battery": self.lowest_charge,
            "vehicles": vehicles,
        }
