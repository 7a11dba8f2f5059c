"""The kinds of rule that a parameter can be held to, and the bounds that both autopilots share."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.link import GRAVITY_M_S2
from hexpatrol.flight.mavlink.altimeter import AIR_SHARE
from hexpatrol.flight.mavlink.parameters import Parameter
from hexpatrol.flight.preflight.requirements import Requirements
from hexpatrol.flight.returns import fastest_descent_m_s, slowest_return_m_s
from hexpatrol.world.ground.relief import HEIGHT_ERROR_M

HEADROOM_M = 5.0  # between a layer and an onboard ceiling
_LAYER_TOLERANCE_M = 0.5
_EXTRA_WAIT_S = 30.0
_HARDEST_LANDING_M_S = 2.0

NODE_DIES = "the flight must end if our node dies"
BREACH = "a breach of the onboard fence must end the flight"
EMPTY = "a low battery must end the flight"
RADIO = "losing the pilot's radio must not leave it hovering or falling"
NO_POSITION = "it must land when it loses its position"
OWN_LAYER = "it must return on its own layer"
OWN_PAD = "it must come straight down on its own pad"
TRAFFIC = "dodging air traffic by itself, it would leave its layer or give up a landing"
HEIGHT = "the layers need a height that does not follow the ground"
SETS_OFF = "its return must get under way in the time that its team-mates wait"
LANDS = "its return must end in a landing"
_AGREES = (
    "it would land among team-mates that return. For landings everywhere, set onboard_returns "
    "to false in the fleet file's limits"
)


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
    """Holds parameters to rules, and collects what is unsafe or unread.

    "NEW|OLD*100" names one parameter that was renamed, and whose old name counts in hundredths.
    Rules see it in the unit of the fleet file. A final "?" marks one that some releases or boards
    lack. A rule sees the safe values that earlier rules named, so setting them all gives a go.

    Parameters are read once, so the rules must mention every name even when given none.
    """

    def __init__(self, needs: Requirements, parameters: Mapping[str, Parameter]) -> None:
        self.needs, self._parameters = needs, parameters
        self.missing: list[tuple[str, ...]] = []
        self.optional: list[tuple[str, ...]] = []
        self.may_return = needs.may_return
        self.max_lean_rad: float | None = None  # while it follows our set-points
        self.mode_channel = self.throttle_channel = 0  # RC channels count from 1; 0 is none
        self._unsafe: dict[str, Unsafe] = {}

    @property
    def unsafe(self) -> list[Unsafe]:
        return list(self._unsafe.values())

    def spelling(self, names: str) -> str:
        """The name that the vehicle knows, or none."""
        read = self._read(names)
        return read[0].name if read else ""

    def value(self, names: str) -> float:
        """Zero for what is unread or no number."""
        found, scale = self._read(names) or (None, 1)
        return found.value / scale if found and math.isfinite(found.value) else 0.0

    def require(self, names: str, is_safe: Callable[[float], bool], safe: float, why: str) -> None:
        found, scale = self._read(names) or (None, 1)
        if found is None or (math.isfinite(found.value) and is_safe(found.value / scale)):
            return
        digits = 2 if found.kind == mavlink.MAV_PARAM_TYPE_REAL32 else 0
        mended = replace(found, value=round(safe * scale, digits))
        if earlier := self._unsafe.get(found.name):
            found, why = earlier.found, f"{earlier.why}, and {why}"
        self._unsafe[found.name] = Unsafe(found, mended, why)

    def one_of(self, names: str, allowed: tuple[float, ...], why: str) -> None:
        self.require(names, allowed.__contains__, allowed[0], why)

    def within(self, names: str, low: float, high: float, safe: float, why: str) -> None:
        self.require(names, lambda value: low - 1e-6 <= value <= high + 1e-6, safe, why)

    def at_least(self, names: str, low: float, why: str, off: bool = False) -> None:
        """`off` says that the limit is not in force."""
        safe = math.ceil(round(low * 100, 6)) / 100
        self.within(names, -math.inf if off else low, math.inf, safe, why)

    def bits(self, names: str, why: str, on: int = 0, off: int = 0) -> None:
        safe = (int(self.value(names)) | on) & ~off
        self.require(names, lambda value: value == safe, safe, why)

    def ends_flight(self, names: str, returns: int, lands: int, why: str, *also: int) -> None:
        """A failsafe's action. It may return only where that is proved safe."""
        if self.may_return:
            self.one_of(names, (returns, lands, *also), why)
        else:
            refused = self.value(names) == returns
            self.one_of(names, (lands, *also), self.needs.return_refusal if refused else why)

    def ends_all_flights(self, names: str, returns: int, lands: int, why: str, *also: int) -> None:
        """The action of a failsafe that can strike the whole fleet at once, like a lost link."""
        if self.may_return and not self.needs.alone:
            self.one_of(names, (returns, *also), _AGREES if self.value(names) == lands else why)
        else:
            self.ends_flight(names, returns, lands, why, *also)

    def only_safe_returns(self, names: str, returns: int, instead: int) -> None:
        """A failsafe whose action is the operator's choice, unless that is a forbidden return."""
        if not self.may_return:
            self.require(names, lambda value: value != returns, instead, self.needs.return_refusal)

    def drops_setpoints(self, names: str) -> None:
        coast_s = self.needs.limits.coast_s
        why = "our braking distance allows no longer on the last set-point"
        self.within(names, 0, coast_s, coast_s, why)
        self.within(names, 0.5, coast_s, coast_s, "a few lost set-points must not stop it")

    def brakes(self, acceleration: str, jerk: str) -> None:
        braking_m_s2 = self.needs.airframe.braking_m_s2
        self.at_least(acceleration, braking_m_s2, f"we count on braking_m_s2: {braking_m_s2:g}")
        self.at_least(jerk, self.least_jerk_m_s3, self.slow_to_brake)

    @property
    def least_jerk_m_s3(self) -> float:
        """Braking builds up in two thirds of the reaction time. The rest is for lags."""
        return 1.5 * self.needs.airframe.braking_m_s2 / self.needs.airframe.reaction_s

    @property
    def slow_to_brake(self) -> str:
        return f"it must reach full braking within reaction_s: {self.needs.airframe.reaction_s:g}"

    def leans(self, names: str, off: bool = False) -> None:
        """A tailwind may take half of the lean."""
        braking_m_s2 = self.needs.airframe.braking_m_s2
        lean_deg = math.ceil(math.degrees(math.atan(2 * braking_m_s2 / GRAVITY_M_S2)))
        why = f"it must lean enough for braking_m_s2: {braking_m_s2:g} in a tailwind"
        self.at_least(names, lean_deg, why, off)

    def keeps_up(self, speed: str, climb: str, descent: str) -> None:
        limits = {"max_speed_m_s": speed, "climb_m_s": climb, "descent_m_s": descent}
        for key, names in limits.items():
            needed_m_s = getattr(self.needs.airframe, key)
            self.at_least(names, needed_m_s, f"the way home is planned with {key}: {needed_m_s:g}")

    def reaches(self, names: str, metres: float, off: bool) -> None:
        why = "the onboard fence must hold the whole airspace"
        self.at_least(names, math.ceil(metres), why, off)

    def measures_height(self, names: str, allowed: tuple[int, ...], gps: int) -> None:
        """The floor allows for a fixed error, but a barometer's grows with the climb."""
        if (error_m := AIR_SHARE * self.needs.rise_m) > HEIGHT_ERROR_M:
            why = f"in warm or cold air, a barometer misjudges this terrain by {error_m:.1f} m"
            self.one_of(names, (gps,), why)
        else:
            self.one_of(names, allowed, HEIGHT)

    def returns_on_layer(self, names: str) -> None:
        height_m = self.needs.return_height_m
        low_m, high_m = height_m - _LAYER_TOLERANCE_M, height_m + _LAYER_TOLERANCE_M
        self.within(names, low_m, high_m, height_m, OWN_LAYER)

    def returns_without_cone(self, names: str) -> None:
        if not self.needs.relief.plain:
            self.one_of(names, (0,), "near its pad it would return too low for the ground there")

    def returns_briskly(self, names: str, off: bool = False) -> None:
        why = "it must be home in the time that its team-mates wait"
        self.at_least(names, slowest_return_m_s(self.needs.airframe), why, off)

    def waits_over_pad(self, names: str) -> None:
        wait_s = self.needs.return_wait_s
        self.within(names, 0, wait_s + _EXTRA_WAIT_S, wait_s, LANDS)
        self.at_least(names, wait_s, "it must wait on its layer until the lower drones are home")

    def descends(self, names: str) -> None:
        """The speed of the upper part of an onboard landing."""
        airframe = self.needs.airframe
        why = f"a landing is planned with descent_m_s: {airframe.descent_m_s:g}"
        self.at_least(names, airframe.descent_m_s, why)
        if self.may_return and not self.needs.alone:
            fastest_m_s = fastest_descent_m_s(airframe)
            why = "it would come down on team-mates that still return below it"
            self.within(names, 0, fastest_m_s, fastest_m_s, why)
        if not self.needs.relief.plain:
            fastest_m_s = max(airframe.descent_m_s, _HARDEST_LANDING_M_S)
            why = "it slows down only near its pad's height, and may land on higher ground"
            self.within(names, 0, fastest_m_s, fastest_m_s, why)

    def touches_down(self, speed: str, from_height: str) -> None:
        fastest_m_s = min(_HARDEST_LANDING_M_S, fastest_descent_m_s(self.needs.airframe))
        self.within(speed, 0.3, fastest_m_s, 0.7, "it must touch down gently, and soon")
        self.within(from_height, 1, 20, 10, "it must slow down for the last metres only")

    def disarms_unflown(self, names: str) -> None:
        why = "it must have time to take off, and stop its motors if it does not"
        self.within(names, 5, 60, 10, why)

    def _read(self, names: str) -> tuple[Parameter, int] | None:
        """A parameter, and how many of its units make one of ours."""
        spellings = [each.partition("*") for each in names.rstrip("?").split("|")]
        for name, _, scale in spellings:
            if name in self._parameters:
                unsafe = self._unsafe.get(name)
                return unsafe.safe if unsafe else self._parameters[name], int(scale or 1)
        group = tuple(name for name, _, _ in spellings)
        wanted = self.optional if names.endswith("?") else self.missing
        if group not in wanted:
            wanted.append(group)
        return None
