"""The true state that a running simulator sends beside its autopilot's estimate."""

import math
from typing import Any, NamedTuple

from hexpatrol.flight.link import Vector

TRUTH_MESSAGES = {"arducopter": 108, "px4": 115}  # SIM_STATE and HIL_STATE_QUATERNION


class TrueState(NamedTuple):
    latitude_e7: int
    longitude_e7: int
    amsl_m: float
    velocity: Vector  # east, north and up
    heading: float  # radians clockwise from north


def read_true_state(message: Any) -> TrueState | None:
    """None for any other message, and for the zeros that come before the simulator has run."""
    if message.get_msgId() == TRUTH_MESSAGES["arducopter"]:
        velocity = message.ve, message.vn, -message.vd
        state = TrueState(message.lat_int, message.lon_int, message.alt, velocity, message.yaw)
    elif message.get_msgId() == TRUTH_MESSAGES["px4"]:
        w, x, y, z = message.attitude_quaternion
        heading = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        velocity = message.vy / 100, message.vx / 100, -message.vz / 100
        state = TrueState(message.lat, message.lon, message.alt / 1000, velocity, heading)
    else:
        return None
    return state if state.latitude_e7 or state.longitude_e7 else None
