"""Random numbers that depend on (seed, episode, agent, step) alone.

Each is a hash of those four and of its purpose, so no batch size, worker count or message
order can change it. The hash is SplitMix64's output function (Steele, Lea and Flood, "Fast
Splittable Pseudorandom Number Generators").
"""

from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hexpatrol.arrays import Floats, Ints

MAX_DRAWS_PER_CALL = 1 << 16
_GAMMA = 0x9E3779B97F4A7C15
_ALL = slice(None)
_MASK = (1 << 64) - 1
ROUNDS = (
    (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)),
    (np.uint64(27), np.uint64(0x94D049BB133111EB)),
)
DROPPED_BITS = np.uint64(11)
# What takes a word of `Draws.words` to the next draw of its step, and to the next step.
NEXT_DRAW = np.uint64(_GAMMA)
NEXT_STEP = np.uint64((_GAMMA << 24) & _MASK)


class Stream(IntEnum):
    """What a draw is for. Streams are independent, so adding noise moves no other draw."""

    START = 0
    STATE_NOISE = 1
    ACTION_NOISE = 2
    POLICY = 3
    BOUNCE = 4
    MESSAGE_LOSS = 5
    POSITION_ERROR = 6
    GUST = 7
    LINK_LOSS = 8


def mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    # SplitMix64's last shift changes only low bits, which a uniform hardly uses.
    for shift, factor in ROUNDS:
        words ^= words >> shift
        words *= factor
    return words


@cache
def _offsets(count: int) -> NDArray[np.uint64]:
    return (np.arange(count, dtype=np.uint64) * np.uint64(_GAMMA))[:, None]


class Draws:
    """The draws of some rows, each an agent in an episode. The arguments broadcast."""

    def __init__(self, seed: ArrayLike, episodes: ArrayLike, agents: ArrayLike) -> None:
        keys = np.zeros(1, np.uint64)
        for part in (seed, episodes, agents):
            keys = mix(keys + (np.array(part, np.uint64, ndmin=1) + 1) * np.uint64(_GAMMA))
            keys ^= keys >> np.uint64(31)
        self._keys = keys.ravel()

    def __len__(self) -> int:
        return len(self._keys)

    def words(self, stream: Stream, step: int = 0, draw: int = 0) -> NDArray[np.uint64]:
        """What `mix` turns into each row's draw, for compiled loops that count on from there."""
        counter = (step << 24) + (stream << 16) + draw + 1
        return self._keys + np.uint64(counter * _GAMMA & _MASK)

    def uniform(
        self, stream: Stream, step: int, count: int, first: int = 0, rows: Ints | slice = _ALL
    ) -> Floats:
        """Draws `first` to `first + count` of this step, in [0, 1), shaped (rows, count)."""
        if first + count > MAX_DRAWS_PER_CALL:
            raise ValueError(f"at most {MAX_DRAWS_PER_CALL} draws a step")
        words = mix(_offsets(count) + self.words(stream, step, first)[rows])
        words >>= DROPPED_BITS
        return np.asarray(words.view(np.int64) * 2.0**-53).T

    def normal_pairs(self, stream: Stream, step: int) -> Floats:
        """Two independent standard normal draws a row."""
        radius, turn = self.uniform(stream, step, 2).T
        angle = 2 * np.pi * turn
        return np.sqrt(-2 * np.log1p(-radius))[:, None] * np.stack(
            [np.cos(angle), np.sin(angle)], axis=1
        )
