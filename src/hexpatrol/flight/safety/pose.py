"""Decides whether a vehicle's position can be believed."""

import math

from hexpatrol.flight.beacon import UNKNOWN_AGE_S
from hexpatrol.flight.link import NEVER, STILL, Telemetry

_JUMP_M = 6.0
_JUMP_GROWTH_M_S = 10.0  # of the allowance, for manoeuvres and delays between two poses


class PoseMonitor:
    """Keeps the last position that was believable, and the reason why a later one is not."""

    def __init__(self) -> None:
        self.position = self.velocity = STILL
        self.time_s = NEVER
        self.fault = ""
        self._jumped = False
        self._read_s = NEVER

    def age_s(self, now_s: float) -> float:
        return min(now_s - self.time_s, UNKNOWN_AGE_S)

    def update(self, seen: Telemetry) -> None:
        if not seen.armed:
            self._jumped = False  # someone may carry it; pre-flight compares it with its pad
        if self._jumped:
            return
        self.fault = "" if seen.position_ok else "no GPS position"
        if self.fault or seen.pose_s == self._read_s:
            return
        self._read_s = seen.pose_s
        if not math.isfinite(sum(seen.position) + sum(seen.velocity)):
            return
        if seen.armed and self.time_s != NEVER:
            elapsed_s = seen.pose_s - self.time_s
            (x, y, z), (vx, vy, vz) = self.position, self.velocity
            expected = x + vx * elapsed_s, y + vy * elapsed_s, z + vz * elapsed_s
            error_m = math.dist(expected, seen.position)
            # Poses can arrive in a burst after a stall, a second of travel apart.
            allowed_m = _JUMP_M + _JUMP_GROWTH_M_S * elapsed_s + 0.5 * math.hypot(vx, vy)
            if error_m > allowed_m:
                self._jumped, self.fault = True, f"its position jumped by {error_m:.0f} m"
                return
        self.position, self.velocity, self.time_s = seen.position, seen.velocity, seen.pose_s
