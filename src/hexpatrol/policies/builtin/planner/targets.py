"""Finds the planner an overdue cell, which its few steps of look-ahead might never reach."""

import math

import numpy as np
from numba import njit

from hexpatrol.arrays import Floats


@njit(cache=True, _nrt=False)
def _is_nearest(anchors_m: Floats, cell: int, mates_m: Floats, own_m: float) -> bool:
    for mate in range(len(mates_m)):
        east_m, north_m = (
            anchors_m[cell, 0] - mates_m[mate, 0],
            anchors_m[cell, 1] - mates_m[mate, 1],
        )
        if east_m * east_m + north_m * north_m < own_m * own_m * (1 - 1e-9):
            return False
    return True


@njit(cache=True, _nrt=False)
def choose_target(anchors_m: Floats, overdue: Floats, peers_m: Floats, setup_m: float) -> int:
    """The cell most overdue for its distance, of those nearest the first planner, or -1."""
    best, best_rating = -1, 0.0
    for cell in range(len(overdue)):
        if overdue[cell] > best_rating * setup_m:
            own_m = math.hypot(
                anchors_m[cell, 0] - peers_m[0, 0], anchors_m[cell, 1] - peers_m[0, 1]
            )
            rating = overdue[cell] / (own_m + setup_m)
            if (
                rating > best_rating
                and np.isfinite(own_m)
                and _is_nearest(anchors_m, cell, peers_m, own_m)
            ):
                best, best_rating = cell, rating
    return best
