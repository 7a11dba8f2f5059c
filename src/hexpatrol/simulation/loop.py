"""The run loop of every simulated flight."""

from abc import ABC, abstractmethod
from collections.abc import Callable


class Simulation(ABC):
    """Owns a clock that only its ticks advance, so time waits for the work."""

    now_s = 0.0

    def clock(self) -> float:
        return self.now_s

    @abstractmethod
    def tick(self) -> None:
        """Advance the clock, and everything that runs on it."""

    def run(self, seconds: float, until: Callable[[], object] = bool) -> bool:
        """Tick for that long, or until the condition holds. Says whether it did."""
        end_s = self.now_s + seconds - 1e-6  # a sum of ticks can fall just short
        while self.now_s < end_s:
            self.tick()
            if until():
                return True
        return False
