"""A bounded record of one episode or flight, for pictures and reports."""

from collections import deque
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hexpatrol.arrays import Floats
from hexpatrol.world.base import BaseWorld

TRAIL_STEPS = 30
ItemT = TypeVar("ItemT")


class Thinned(Generic[ItemT]):
    """Evenly spaced samples of a series of any length: when full, every other one is dropped."""

    def __init__(self, limit: int) -> None:
        self.items: list[ItemT] = []
        self._limit = limit
        self._stride = 1
        self._offered = 0

    def offer(self, make: Callable[[], ItemT]) -> None:
        if self._offered % self._stride == 0:
            self.items.append(make())
            if len(self.items) > self._limit:
                self.items = self.items[::2]
                self._stride *= 2
        self._offered += 1


class CurvePoint(NamedTuple):
    time_s: float
    total: float
    mean_idleness_s: float
    worst_idleness_s: float


class Poses(NamedTuple):
    time_s: float
    positions_m: Floats  # NaN for an absent agent


class Frame(NamedTuple):
    time_s: float
    scores: NDArray[np.float32]
    idleness_s: NDArray[np.float32]


class Recording:
    """Follows the first episode of a world made with `details`. Call `add` after each step."""

    def __init__(self, world: BaseWorld) -> None:
        self.world = world
        self.curve = Thinned[CurvePoint](2_000)
        self.poses = Thinned[Poses](max(200, 100_000 // world.scenario.agents))
        self.frames = Thinned[Frame](min(400, max(8, 2_000_000 // len(world.arena.grid))))
        self.recent_positions_m: deque[Floats] = deque(maxlen=TRAIL_STEPS)
        self.add()

    def add(self) -> None:
        positions_m = self.world.positions_m[0]
        self.recent_positions_m.append(positions_m)
        self.poses.offer(lambda: Poses(self.world.time_s, positions_m))
        self.curve.offer(self.curve_point)
        self.frames.offer(self.frame)

    def curve_point(self) -> CurvePoint:
        idleness_s = self.world.idleness_s()[0]
        total = float(self.world.totals[0])
        return CurvePoint(self.world.time_s, total, idleness_s.mean(), idleness_s.max())

    def frame(self) -> Frame:
        scores, idleness_s = self.world.scores()[0], self.world.idleness_s()[0]
        return Frame(self.world.time_s, scores.astype(np.float32), idleness_s.astype(np.float32))
