"""Judges a flight from the vehicles' true state, never from what their safety layers believe."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from itertools import combinations
from typing import Any, NamedTuple

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.fleet import MIN_CLEARANCE_M, Fleet
from hexpatrol.flight.link import Mode
from hexpatrol.flight.mavlink.profiles import PROFILES
from hexpatrol.flight.motion import Point
from hexpatrol.flight.returns import plan_returns
from hexpatrol.flight.terrain import PAD_ZONE_M
from hexpatrol.simulation.vehicles import TrueVehicle

MIN_DISTANCE_M = 5.0
MIN_HEIGHT_M = 8.0  # of a steered drone, over the terrain and its obstacles
_ARRESTING_S = 2.0  # to end a climb or a descent
_RECOVERING_S = 20.0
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


class _Finding(NamedTuple):
    kind: Violation
    involved: tuple[int, ...]
    pardoned: bool = False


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
        self.excused: Counter[Violation] = Counter()  # of exempt vehicles, or pardoned
        self.closest_m, self.lowest_charge = math.inf, 1.0  # of those that were not exempt
        self.least_clearance_m, self.greatest_height_m = math.inf, -math.inf  # likewise
        self.flown: set[int] = set()
        self.flown_s = 0.0  # summed over the vehicles
        self._parked_too, self._plain = parked_too, airspace.relief.plain
        # Where and when each was taken from a pilot or an autopilot, until it has recovered.
        self._taken: dict[int, tuple[Point, float]] = {}
        self._now_s = 0.0
        self._ongoing: set[_Finding] = set()

    def watch(self, elapsed_s: float) -> None:
        found: set[_Finding] = set()
        judged = []
        self._now_s += elapsed_s
        for index, vehicle in enumerate(self.vehicles):
            if vehicle.crashed:
                found.add(_Finding(Violation.CRASH, (index,)))
            if vehicle.airborne:
                self.flown.add(index)
                self.flown_s += elapsed_s
                if vehicle.charge <= 0:
                    found.add(_Finding(Violation.EMPTY_BATTERY, (index,)))
                if vehicle.charge < self.lowest_charge and not self.is_exempt(index):
                    self.lowest_charge = vehicle.charge
            elif not self._parked_too:
                continue
            position = vehicle.position
            judged.append((index, position))
            if not self.airspace.region_boundary.holds(position[0], position[1]):
                found.add(_Finding(Violation.FENCE_BREACH, (index,)))
            if not self._plain and vehicle.airborne and self.fleet.vehicles[index].flies:
                found.update(self._judge_height(index))
        for (first, here), (second, there) in combinations(judged, 2):
            distance_m = math.dist(here, there)
            if distance_m < MIN_DISTANCE_M:
                found.add(_Finding(Violation.TOO_CLOSE, (first, second)))
            if distance_m < self.closest_m and not any(map(self.is_exempt, (first, second))):
                self.closest_m = distance_m
        self._count(found)

    def _count(self, found: set[_Finding]) -> None:
        for kind, involved, pardoned in found - self._ongoing:
            excused = pardoned or any(map(self.is_exempt, involved))
            (self.excused if excused else self.violations)[kind] += 1
        self._ongoing = found

    def _judge_height(self, index: int) -> Iterator[_Finding]:
        """A drone that is taken back low or high is pardoned while it climbs or sinks there."""
        vehicle, relief = self.vehicles[index], self.airspace.relief
        x, y, z = vehicle.position
        if vehicle.mode_name not in _STEERED_MODES:
            self._taken[index] = (x, y), self._now_s
            return
        height_m, ceiling_m = z - relief.surface_at(x, y), self.fleet.limits.ceiling_m
        clearance_m = math.inf
        if self.from_pad_m(index) > PAD_ZONE_M:
            clearance_m = height_m - relief.obstacle_m(x, y)
        taken_at, taken_s = self._taken.get(index, ((x, y), -math.inf))
        in_time = self._now_s - taken_s <= _RECOVERING_S
        pardoned = in_time and math.dist((x, y), taken_at) <= PAD_ZONE_M
        if clearance_m < MIN_HEIGHT_M:
            yield _Finding(Violation.TOO_LOW, (index,), pardoned)
        if height_m > ceiling_m:
            yield _Finding(Violation.OVER_CEILING, (index,), pardoned)
        if not (pardoned or self.is_exempt(index)):
            self.least_clearance_m = min(self.least_clearance_m, clearance_m)
            self.greatest_height_m = max(self.greatest_height_m, height_m)
        if in_time:
            soon_m = _ARRESTING_S * vehicle.velocity[2]
            lowest_m, highest_m = clearance_m + min(soon_m, 0), height_m + max(soon_m, 0)
            if lowest_m >= MIN_CLEARANCE_M and highest_m <= ceiling_m:
                del self._taken[index]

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
            "too_low": None if self._plain else self.violations[Violation.TOO_LOW],
            "over_ceiling": None if self._plain else self.violations[Violation.OVER_CEILING],
            "least_clearance_m": _known(self.least_clearance_m),
            "greatest_height_m": _known(self.greatest_height_m),
            "lowest_battery": self.lowest_charge,
            "vehicles": vehicles,
        }
