"""The wind and the airspeed, from how a multicopter leans at the speeds that it flies.

In steady flight the lean balances the drag, so it tells what share of its top airspeed the
vehicle is using, and which way. Ground velocity is the wind plus that share of the airspeed:
flying at a few different velocities gives both.
"""

import math
from collections import deque
from collections.abc import Sequence

from hexpatrol.flight.link import NEVER, Lean, Telemetry, Vector
from hexpatrol.flight.motion import Point, clamp

# Rotor drag is linear and a body's is quadratic. The first promises less headway, so it is kept
# until the second fits better.
_DRAG_EXPONENTS = 1.7, 1.0
_TELLING_M2_S2 = 3.0  # the variance of velocity that can tell them apart, and tell the airspeed
_SPAN_S = 0.35  # velocity is compared this long before and after a lean
_STEADY_M_S2 = 0.5
_WIND_MEMORY_S = 40.0
_AIRSPEED_MEMORY_S = 180.0
_AIRSPEEDS_M_S = 3.0, 40.0
# It is at its limit if it leans this hard, and stays this far short of its set-point at one
# velocity for this long. PX4's integrator alone can take several seconds.
_LABOURING_M_S2, _SHORTFALL_M_S, _SHORTFALL_S = 2.0, 1.0, 10.0
_CRAWL_M_S = 0.3  # so that the way home takes long, but not for ever


class _Memory:
    """Of means that forget."""

    def __init__(self, memory_s: float) -> None:
        self._weight, self._memory_s = 0.0, memory_s

    def count_sample(self, elapsed_s: float) -> float:
        """The weight of all samples so far, if the newest weighs 1."""
        self._weight = self._weight * math.exp(-elapsed_s / self._memory_s) + 1
        return self._weight


class _Fit:
    """Wind and airspeed under one law of drag. East is real here, and north imaginary."""

    def __init__(self, exponent: float, stated_airspeed_m_s: float) -> None:
        self.exponent = exponent
        self.wind_m_s = 0j
        self.airspeed_m_s = stated_airspeed_m_s  # at full lean
        self.variance_m2_s2 = self.explained = 0.0
        self._recent_velocity = self._recent_share = self._velocity = self._share = 0j
        self._velocity_squared = self._share_squared = self._product = 0.0

    def add(self, velocity: complex, lean_share: complex, recent: float, lasting: float) -> None:
        """`recent` and `lasting` are the weights in the wind's memory and in the airspeed's."""
        share = lean_share * (abs(lean_share) or 1.0) ** (1 / self.exponent - 1)
        self._recent_velocity += (velocity - self._recent_velocity) / recent
        self._recent_share += (share - self._recent_share) / recent
        self._velocity += (velocity - self._velocity) / lasting
        self._share += (share - self._share) / lasting
        self._velocity_squared += (abs(velocity) ** 2 - self._velocity_squared) / lasting
        self._share_squared += (abs(share) ** 2 - self._share_squared) / lasting
        self._product += ((share * velocity.conjugate()).real - self._product) / lasting

        self.variance_m2_s2 = self._velocity_squared - abs(self._velocity) ** 2
        covariance = self._product - (self._share * self._velocity.conjugate()).real
        spread = self.variance_m2_s2 * (self._share_squared - abs(self._share) ** 2)
        self.explained = covariance**2 / spread if spread > 0 else 0.0
        # Gusts alone move it downwind as it leans harder, which would pass for endless airspeed.
        if self.variance_m2_s2 > _TELLING_M2_S2 and covariance > 0:
            self.airspeed_m_s = clamp(self.variance_m2_s2 / covariance, *_AIRSPEEDS_M_S)
        self.wind_m_s = self._recent_velocity - self.airspeed_m_s * self._recent_share


class WindEstimator:
    def __init__(self, stated_airspeed_m_s: float) -> None:
        self.measured = False
        self._fits = [_Fit(exponent, stated_airspeed_m_s) for exponent in _DRAG_EXPONENTS]
        self._best = self._fits[0]
        self._usable_lean = 1.0  # less, where it runs out of thrust before it runs out of lean
        self._recent, self._lasting = _Memory(_WIND_MEMORY_S), _Memory(_AIRSPEED_MEMORY_S)
        self._velocities: deque[tuple[float, complex]] = deque(maxlen=25)
        self._lean: Lean | None = None
        self._lean_s = self._sampled_s = NEVER
        self._keeping_up_s, self._stuck_at = math.inf, 0j

    @property
    def wind_m_s(self) -> complex:
        """Where it blows to: east is real, and north imaginary."""
        return self._best.wind_m_s

    @property
    def airspeed_m_s(self) -> float:
        return self._best.airspeed_m_s * math.pow(self._usable_lean, 1 / self._best.exponent)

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
        now_s, velocity = seen.pose_s, complex(seen.velocity[0], seen.velocity[1])
        if self._velocities and now_s == self._velocities[-1][0]:
            return
        self._velocities.append((now_s, velocity))
        keeps_up = setpoint is None or abs(complex(*setpoint[:2]) - velocity) < _SHORTFALL_M_S
        if keeps_up or abs(velocity - self._stuck_at) > _SHORTFALL_M_S:
            self._keeping_up_s, self._stuck_at = now_s, velocity
        if self._lean is not None and now_s >= self._lean.time_s + _SPAN_S:
            self._sample(self._lean, now_s, velocity)
            self._lean = None
        if self._lean is None and seen.lean and seen.lean.time_s != self._lean_s:
            self._lean, self._lean_s = seen.lean, seen.lean.time_s

    def _sample(self, lean: Lean, now_s: float, after: complex) -> None:
        for earlier in reversed(self._velocities):
            if earlier[0] <= lean.time_s - _SPAN_S:
                break
        else:
            return
        then_s, before = earlier
        if now_s - then_s > 6 * _SPAN_S:
            return
        acceleration, velocity = (after - before) / (now_s - then_s), (after + before) / 2
        if abs(acceleration) > _STEADY_M_S2:
            return
        drag = complex(lean.east_m_s2, lean.north_m_s2) - acceleration
        share = drag / lean.limit_m_s2
        labours = now_s - self._keeping_up_s > _SHORTFALL_S and abs(drag) > _LABOURING_M_S2
        if labours or abs(share) > self._usable_lean:
            self._usable_lean += 0.3 * (min(1.0, abs(share)) - self._usable_lean)
        elapsed_s = min(now_s - self._sampled_s, _WIND_MEMORY_S)
        recent, lasting = (
            self._recent.count_sample(elapsed_s),
            self._lasting.count_sample(elapsed_s),
        )
        for fit in self._fits:
            fit.add(velocity, share, recent, lasting)
        if self._best.variance_m2_s2 > _TELLING_M2_S2:
            self._best = max(self._fits, key=lambda fit: fit.explained)
        self._sampled_s, self.measured = now_s, True
