"""The wind and the airspeed, from how a multicopter leans at the speeds that it flies.

In steady flight the lean balances the drag, so it tells what share of its top airspeed the
vehicle is using, and which way. Ground velocity is the wind plus that share of the airspeed:
flying at a few different velocities gives both.
"""

import math
from collections.abc import Sequence

from hexpatrol.flight.link import NEVER, STILL, Lean, Telemetry, Vector
from hexpatrol.flight.motion import Point

# ArduCopter's simulated frame. Where drag grows more slowly, this understates the headway.
_DRAG_EXPONENT = 1.7
_SPAN_S = 0.35  # velocity is compared this long before and after a lean
_STEADY_M_S2 = 0.5
_WIND_MEMORY_S = 40.0
_AIRSPEED_MEMORY_S = 180.0
_STATED_WEIGHT_M2_S2 = 0.5  # the stated airspeed counts as much as this variance of velocity
_AIRSPEEDS_M_S = 3.0, 40.0
_SHORTFALL_M_S, _SHORTFALL_S, _LABOURING_M_S2 = 1.0, 4.0, 2.0
_CRAWL_M_S = 0.3  # so that the way home takes long, but not for ever


class _Mean:
    """A mean that forgets."""

    def __init__(self, memory_s: float) -> None:
        self.value, self._weight, self._memory_s = 0j, 0.0, memory_s

    def add(self, value: complex, elapsed_s: float) -> None:
        self._weight = self._weight * math.exp(-elapsed_s / self._memory_s) + 1
        self.value += (value - self.value) / self._weight


class WindEstimator:
    """Vectors are complex numbers here: east is real, and north imaginary."""

    def __init__(self, stated_airspeed_m_s: float) -> None:
        self.wind_m_s = 0j
        self.measured = False
        self._stated_m_s = self._full_lean_m_s = stated_airspeed_m_s
        self._usable_share = 1.0  # less, where it runs out of thrust before it runs out of lean
        self._recent = [_Mean(_WIND_MEMORY_S) for _ in range(2)]
        self._lasting = [_Mean(_AIRSPEED_MEMORY_S) for _ in range(4)]
        self._velocities: list[tuple[float, complex]] = []
        self._lean: Lean | None = None
        self._lean_s = self._sampled_s = NEVER
        self._keeping_up_s = math.inf

    @property
    def airspeed_m_s(self) -> float:
        return self._usable_share * self._full_lean_m_s

    @property
    def headway_m_s(self) -> float:
        """Over the ground, straight into the wind."""
        return self.airspeed_m_s - abs(self.wind_m_s)

    def seconds_over(self, legs_m: Sequence[Point], max_speed_m_s: float) -> float:
        total_s = 0.0
        for leg in (complex(*leg) for leg in legs_m if any(leg)):
            speed_m_s = max_speed_m_s
            if self.measured:
                wind = self.wind_m_s * abs(leg) / leg  # along the leg, and across it
                along_m_s = math.sqrt(max(0.0, self.airspeed_m_s**2 - wind.imag**2))
                speed_m_s = min(speed_m_s, max(_CRAWL_M_S, wind.real + along_m_s))
            total_s += abs(leg) / speed_m_s
        return total_s

    def update(self, seen: Telemetry, setpoint: Vector | None) -> None:
        """Call this in the air, with the set-point that the vehicle is following."""
        now_s, velocity = seen.pose_s, complex(*seen.velocity[:2])
        if self._velocities and now_s == self._velocities[-1][0]:
            return
        self._velocities = [*self._velocities[-24:], (now_s, velocity)]
        wanted = complex(*(setpoint or STILL)[:2])
        if setpoint is None or abs(wanted - velocity) < _SHORTFALL_M_S:
            self._keeping_up_s = now_s
        if self._lean is not None and now_s >= self._lean.time_s + _SPAN_S:
            self._sample(self._lean, now_s, velocity)
            self._lean = None
        if self._lean is None and seen.lean and seen.lean.time_s != self._lean_s:
            self._lean, self._lean_s = seen.lean, seen.lean.time_s

    def _sample(self, lean: Lean, now_s: float, after: complex) -> None:
        earlier = [each for each in self._velocities if each[0] <= lean.time_s - _SPAN_S]
        if not earlier or now_s - earlier[-1][0] > 6 * _SPAN_S:
            return
        then_s, before = earlier[-1]
        acceleration, velocity = (after - before) / (now_s - then_s), (after + before) / 2
        if abs(acceleration) > _STEADY_M_S2:
            return
        drag = complex(lean.east_m_s2, lean.north_m_s2) - acceleration
        if not drag:
            share = 0j
        else:
            share = drag / abs(drag) * (abs(drag) / lean.limit_m_s2) ** (1 / _DRAG_EXPONENT)
        labours = now_s - self._keeping_up_s > _SHORTFALL_S and abs(drag) > _LABOURING_M_S2
        if labours or abs(share) > self._usable_share:
            self._usable_share += 0.3 * (min(1.0, abs(share)) - self._usable_share)
        self._fit(velocity, share, min(now_s - self._sampled_s, _WIND_MEMORY_S))
        self._sampled_s, self.measured = now_s, True

    def _fit(self, velocity: complex, share: complex, elapsed_s: float) -> None:
        # The share is regressed on the velocity, as gusts and noise are all in the share.
        values = velocity, share, velocity * velocity.conjugate(), share * velocity.conjugate()
        for mean, value in zip(self._lasting + self._recent, values + values[:2], strict=True):
            mean.add(value, elapsed_s)
        mean_velocity, mean_share, squares, products = (mean.value for mean in self._lasting)
        variance = squares.real - abs(mean_velocity) ** 2 + _STATED_WEIGHT_M2_S2
        covariance = (products - mean_share * mean_velocity.conjugate()).real
        slope = (covariance + _STATED_WEIGHT_M2_S2 / self._stated_m_s) / variance
        slowest, fastest = _AIRSPEEDS_M_S
        self._full_lean_m_s = max(slowest, 1 / max(slope, 1 / fastest))
        self.wind_m_s = self._recent[0].value - self._full_lean_m_s * self._recent[1].value
