"""Turns a velocity over the ground into what a base on two wheels can do."""

import math

from hexpatrol.flight.motion import Point, clamp

_TURN_GAIN = 2.0  # rad/s for each radian off course
_MOST_OFF_RAD = math.radians(30)
_STILL_M_S = 0.02


def drive(velocity: Point, yaw: float, max_turn_rad_s: float) -> tuple[float, float]:
    """The speed ahead in m/s, and the turn to the left in rad/s.

    Only the velocity's own course is known to be safe, so a base that is far off it turns first.
    """
    if (speed_m_s := math.hypot(*velocity)) < _STILL_M_S:
        return 0.0, 0.0
    off_rad = math.remainder(math.atan2(velocity[1], velocity[0]) - yaw, math.tau)
    share = max(0.0, 1 - (off_rad / _MOST_OFF_RAD) ** 2)
    return share * speed_m_s, clamp(_TURN_GAIN * off_rad, -max_turn_rad_s, max_turn_rad_s)
