"""Decides whether a vehicle's position can be believed."""

import math

from hexpatrol.flight.beacon import UNKNOWN_AGE_S
from hexpatrol.flight.link import NEVER, STILL, Telemetry

_JUMP_M = 6.0
_JUMP_GROWTH_M_S = 10.0  # of the allowance, for manoeuvres and delays between two poses
_UNSEEN_S = 3.0  # after so long, its autopilot may have flown it anywhere
_BACK_M = 4.0  # of its jumps, that may be left when they have undone each other


class PoseMonitor:
    """Keeps the last position that was believable, and says what is wrong with a later one."""

    def __init__(self) -> None:
        self.position = self.velocity = STILL
        self.time_s = NEVER
        self.failed = False  # the autopilot's estimator has no position
        self.glitch = ""
        self.jumped = False
        self._jumps = STILL  # their sum
        self._last = Telemetry()

    @property
    def fault(self) -> str:
        return "it has no position" if self.failed else self.glitch

    def age_s(self, now_s: float) -> float:
        age_s = now_s - self.time_s
        return age_s if age_s < UNKNOWN_AGE_S else UNKNOWN_AGE_S

    def update(self, seen: Telemetry) -> None:
        if not seen.armed:
            # Someone may carry it; pre-flight compares it with its pad.
            self.jumped, self._jumps = False, STILL
        self.failed = not seen.position_ok
        fresh = not self.failed and seen.pose_s != self._last.pose_s
        if fresh and math.isfinite(sum(seen.position) + sum(seen.velocity)):
            if seen.armed and seen.pose_s - self._last.pose_s < _UNSEEN_S:
                self._add_jump(seen)
            self._last = seen
            if not self.jumped:
                self.position, self.velocity = seen.position, seen.velocity
                self.time_s = seen.pose_s
        self.glitch = seen.gps_trouble
        if self.jumped:
            self.glitch = f"its position jumped by {math.hypot(*self._jumps):.0f} m"

    def _add_jump(self, seen: Telemetry) -> None:
        elapsed_s = seen.pose_s - self._last.pose_s
        # The velocity that came with a false position may be false too.
        vx, vy, vz = (seen if self.jumped else self._last).velocity
        (x, y, z), (east, north, up) = self._last.position, seen.position
        jump = east - x - vx * elapsed_s, north - y - vy * elapsed_s, up - z - vz * elapsed_s
        # Poses can arrive in a burst after a stall, a second of travel apart.
        allowed_m = _JUMP_M + _JUMP_GROWTH_M_S * elapsed_s + 0.5 * math.hypot(vx, vy)
        if self.jumped or math.hypot(*jump) > allowed_m:
            total = self._jumps[0] + jump[0], self._jumps[1] + jump[1], self._jumps[2] + jump[2]
            self.jumped = math.hypot(*total) >= _BACK_M
            self._jumps = total if self.jumped else STILL
