"""The kinds of rule that a parameter can be held to."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from hexpatrol.flight.mavlink.parameters import Parameter
from hexpatrol.flight.preflight.plan import Plan

HEADROOM_M = 5.0  # between a layer and an onboard ceiling
NODE_DIES = "the flight must end if our node dies"
BREACH = "a breach of the onboard fence must end the flight"
EMPTY = "a low battery must end the flight"
RADIO = "losing the pilot's radio must not leave it hovering or falling"
_COAST = "our braking distance allows no longer on the last set-point"
OWN_LAYER = "it must return on its own layer"
_STRAIGHT = "its straight return can cross a no-fly zone or leave the airspace, so it must land"
LANDS = "its return must end in a landing"
_HOLDS_AIRSPACE = "the onboard fence must hold the whole airspace"


@dataclass(frozen=True)
class Unsafe:
    found: Parameter
    safe: Parameter
    why: str

    def __str__(self) -> str:
        return (
            f"{self.found.name} is {self.found.value:g}, should be {self.safe.value:g}: {self.why}"
        )


class Findings:
    """Judges parameters. Run it on none, and `missing` lists those to read.

    A name such as "OLD|NEW" stands for one parameter that was renamed between releases.
    """

    def __init__(self, plan: Plan, parameters: Mapping[str, Parameter]) -> None:
        self.plan, self._parameters = plan, parameters
        self.unsafe: list[Unsafe] = []
        self.missing: list[tuple[str, ...]] = []
        self.optional: list[tuple[str, ...]] = []
        self.may_return = plan.may_return
        self.max_lean_rad: float | None = None  # while it follows our set-points
        self.mode_channel = self.throttle_channel = 0  # RC channels count from 1; 0 is none

    def has(self, name: str) -> bool:
        return name in self._parameters

    def read(self, names: str, optional: bool = False) -> Parameter | None:
        group = tuple(names.split("|"))
        found = next((self._parameters[name] for name in group if self.has(name)), None)
        wanted = self.optional if optional else self.missing
        if found is None and group not in wanted:
            wanted.append(group)
        return found

    def value(self, names: str, optional: bool = False) -> float:
        found = self.read(names, optional)
        return found.value if found and math.isfinite(found.value) else 0.0

    def require(self, names: str, is_safe: Callable[[float], bool], safe: float, why: str) -> None:
        found = self.read(names)
        if found and not (math.isfinite(found.value) and is_safe(found.value)):
            self.unsafe.append(Unsafe(found, replace(found, value=safe), why))

    def one_of(self, names: str, allowed: tuple[float, ...], why: str) -> None:
        self.require(names, allowed.__contains__, allowed[0], why)

    def within(self, names: str, low: float, high: float, safe: float, why: str) -> None:
        self.require(names, lambda value: low <= value <= high + 1e-6, safe, why)

    def bits(self, name: str, needed: int, why: str) -> None:
        safe = int(self.value(name)) | needed
        self.require(name, lambda value: value == safe, safe, why)

    def ends_flight(self, name: str, returns: int, lands: int, why: str, *also: int) -> None:
        """A failsafe action. It may return only where the straight line is safe."""
        if self.may_return:
            self.one_of(name, (returns, lands, *also), why)
        elif self.value(name) == returns:
            self.one_of(name, (lands,), _STRAIGHT)
        else:
            self.one_of(name, (lands, *also), why)

    def returns_on_layer(self, names: str, per_metre: int) -> None:
        safe = round(self.plan.vehicle.return_height_m * per_metre, 1)
        safe = round(safe) if per_metre > 1 else safe
        self.within(names, safe - per_metre, safe + per_metre, safe, OWN_LAYER)

    def reaches(self, name: str, metres: float, off: bool) -> None:
        needed_m = math.ceil(metres)
        self.require(name, lambda value: off or value >= needed_m, needed_m, _HOLDS_AIRSPACE)

    def drops_setpoints(self, name: str) -> None:
        coast_s = self.plan.limits.coast_s
        self.within(name, 0, coast_s, coast_s, _COAST)
        if self.has(name) and 0 <= self.value(name) < min(0.5, coast_s):
            self.within(name, 0.5, coast_s, coast_s, "a few lost set-points must not stop it")
