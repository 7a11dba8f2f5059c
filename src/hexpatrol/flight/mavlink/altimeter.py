"""A vehicle's height without the error that it showed on its pad, and the drift of its sources."""

import math

from hexpatrol.flight.link import NEVER, Vector

MAX_ERROR_M = 3.0  # beyond this, a wrong datum or pad height is as likely as a wrong vehicle
_ON_PAD_M = 5.0
_SETTLING_S = 2.0
_DRIFT_MEMORY_S = 8.0
AIR_SHARE = 0.05  # by which pressure misjudges a climb, in air 15 K from the standard


class _Smoothed:
    def __init__(self) -> None:
        self.value, self._time_s = 0.0, NEVER

    def add(self, value: float, now_s: float, memory_s: float) -> float:
        self.value += (value - self.value) * (1 - math.exp((self._time_s - now_s) / memory_s))
        self._time_s = now_s
        return self.value


class Altimeter:
    def __init__(self, pad: Vector | None) -> None:
        """Without a pad, heights pass uncorrected."""
        self._pad = pad
        self.read_m = 0.0  # the estimate, as the vehicle gave it
        self._error = _Smoothed()
        self._excess = {"gps": _Smoothed(), "pressure": _Smoothed()}  # over the estimate
        self._on_ground_m: dict[str, float] = {}
        self._ground_m = 0.0

    def correct(self, position: Vector, armed: bool, now_s: float) -> Vector:
        x, y, self.read_m = position
        if not armed:
            self._ground_m = self.read_m
            if self._pad and math.dist((x, y), self._pad[:2]) < _ON_PAD_M:
                self._error.add(self.read_m - self._pad[2], now_s, _SETTLING_S)
        return x, y, self.read_m - max(-MAX_ERROR_M, min(MAX_ERROR_M, self._error.value))

    def compare(self, source: str, height_m: float, armed: bool, now_s: float) -> None:
        """Take a height from one source, above any fixed level."""
        memory_s = _DRIFT_MEMORY_S if armed else _SETTLING_S
        excess_m = self._excess[source].add(height_m - self.read_m, now_s, memory_s)
        if not armed:
            self._on_ground_m[source] = excess_m

    @property
    def drift_m(self) -> float:
        """How far the estimate, the GPS and the barometer have parted since it armed."""
        drifts_m = [0.0, *(self._excess[s].value - m for s, m in self._on_ground_m.items())]
        allowed_m = AIR_SHARE * abs(self.read_m - self._ground_m)
        return max(0.0, max(drifts_m) - min(drifts_m) - allowed_m)


def pressure_height_m(pressure_hpa: float) -> float:
    """In the standard atmosphere."""
    return float(44_330.8 * (1 - (pressure_hpa / 1013.25) ** 0.190_263))
