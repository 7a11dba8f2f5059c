"""The clock of a flight whose robots are simulated."""

import time

from rclpy.clock import Clock

_STOPPED_S = 3.0


class SimulatedTime:
    """Seconds that have passed on /clock. A simulator's reset does not turn them back."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._read_ns, self._passed_ns = clock, 0, 0
        self._moved_s = time.monotonic()

    def __call__(self) -> float:
        before_ns, self._read_ns = self._read_ns, self._clock.now().nanoseconds
        if self._read_ns != before_ns:
            self._moved_s = time.monotonic()
        if 0 < before_ns < self._read_ns:  # ROS time is 0 until /clock is heard
            self._passed_ns += self._read_ns - before_ns
        return self._passed_ns / 1e9

    @property
    def stands_still(self) -> bool:
        self()
        return time.monotonic() - self._moved_s > _STOPPED_S
