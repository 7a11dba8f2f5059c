"""A safety pilot's transmitter: four sticks and a mode switch with six positions."""

import math
from collections.abc import Sequence

from hexpatrol.flight.link import STILL, Vector
from hexpatrol.flight.motion import clamp

FULL_STICK_M_S = 10.0, 10.0, 2.5  # about what both firmwares fly
GAIN = 2.0  # of the pilot's answer to a wrong speed
TRIM_S = 1.5  # in which the pilot learns the push that holds a speed
SWITCH_US = 1100, 1290, 1420, 1560, 1690, 1900  # both firmwares read these as positions 1 to 6


class Transmitter:
    """`modes` are what the switch selects. It starts at the first."""

    def __init__(self, modes: Sequence[str], throttle: float) -> None:
        self.throttle = throttle  # 0 is down and 1 is up
        self.steer_for(STILL)
        self._modes, self._position = modes, 0

    def steer_for(self, velocity: Vector) -> None:
        """Along an axis on which it is zero, the pilot leaves the sticks centred."""
        self._wanted = velocity
        self._trim = [speed / full for speed, full in zip(velocity, FULL_STICK_M_S, strict=True)]
        self._push = list(self._trim)

    def watch(self, velocity: Vector, passed_s: float) -> None:
        for axis, wanted in enumerate(self._wanted):
            if wanted:
                error = (wanted - velocity[axis]) / FULL_STICK_M_S[axis]
                self._trim[axis] = clamp(self._trim[axis] + error * passed_s / TRIM_S, -1, 1)
                self._push[axis] = self._trim[axis] + GAIN * error

    def select(self, mode: str) -> bool:
        """Move the switch, if another of its positions has that mode."""
        for position, name in enumerate(self._modes):
            if name == mode and position != self._position:
                self._position = position
                return True
        return False

    def pulses_us(self, heading: float) -> list[int]:
        """Roll, pitch (forward is high), throttle, yaw, the switch, and three idle channels."""
        east, north, up = self._push
        forward = east * math.sin(heading) + north * math.cos(heading)
        right = east * math.cos(heading) - north * math.sin(heading)
        sticks = right, forward, 2 * self.throttle - 1 + up, 0.0
        pulses = [round(1500 + 500 * clamp(stick, -1, 1)) for stick in sticks]
        return [*pulses, SWITCH_US[self._position], 1000, 1000, 1000]
