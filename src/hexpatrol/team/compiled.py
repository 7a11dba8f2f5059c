"""The runner's arithmetic for a large batch: the same numbers as NumPy gives, in one pass."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hexpatrol.arrays import Floats
from hexpatrol.world.draws import DROPPED_BITS, NEXT_DRAW, ROUNDS


@njit(cache=True)
def with_noise(values: Floats, words: NDArray[np.uint64], width: float) -> Floats:
    """`values` are shaped (draws, rows)."""
    noisy = np.empty(values.shape)
    for draw in range(len(values)):
        for row in range(len(words)):
            word = words[row] + np.uint64(draw) * NEXT_DRAW
            for shift, factor in ROUNDS:
                word = (word ^ (word >> shift)) * factor
            uniform = np.int64(word >> DROPPED_BITS) * 2.0**-53
            noisy[draw, row] = (uniform - 0.5) * width + values[draw, row]
    return noisy


@njit(cache=True, error_model="numpy")
def scaled(headings: Floats, lengths: Floats) -> Floats:
    result = np.empty(headings.shape)
    for row in range(len(lengths)):
        east, north = headings[row, 0], headings[row, 1]
        factor = lengths[row] / max(np.sqrt(east * east + north * north), 1e-300)
        result[row, 0], result[row, 1] = east * factor, north * factor
    return result
