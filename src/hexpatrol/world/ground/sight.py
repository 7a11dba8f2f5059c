"""Whether a camera sees a spot: in its image, sharp enough, and with nothing in between."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from hexpatrol.arrays import Bools, Floats
from hexpatrol.sites.terrain.heights import HeightMap

_GRAZE_M = 0.3  # ground that rises less than this through a line of sight does not block it


class Scene(NamedTuple):
    """What can stand between a camera and the ground."""

    solid: HeightMap  # the surface, with the obstacles on it
    steepest: float  # of its slopes

    @classmethod
    def of(cls, solid: HeightMap) -> "Scene":
        rises_m = [np.nan_to_num(np.abs(np.diff(solid.heights_m, axis=a))).max() for a in (0, 1)]
        return cls(solid, math.hypot(*rises_m) / solid.pitch_m)


@njit(cache=True, inline="always")
def height_at(ground: HeightMap, x_m: float, y_m: float) -> float:
    """`HeightMap.at`, for kernels."""
    heights_m = ground.heights_m
    rows, columns = heights_m.shape
    east = min(max((x_m - ground.west_m) / ground.pitch_m, 0.0), columns - 1.0)
    north = min(max((y_m - ground.south_m) / ground.pitch_m, 0.0), rows - 1.0)
    column, row = min(int(east), columns - 2), min(int(north), rows - 2)
    east, north = east - column, north - row
    low = heights_m[row, column] * (1 - east) + heights_m[row, column + 1] * east
    high = heights_m[row + 1, column] * (1 - east) + heights_m[row + 1, column + 1] * east
    return float(low * (1 - north) + high * north)


@njit(cache=True, inline="always")
def sees(scene: Scene, eye_m: Floats, spot_m: Floats, spread: float, max_height_m: float) -> bool:
    """`spread` and `max_height_m` are those of a `Camera`."""
    east_m, north_m, height_m = eye_m[0] - spot_m[0], eye_m[1] - spot_m[1], eye_m[2] - spot_m[2]
    if not 0 < height_m <= max_height_m or east_m**2 + north_m**2 > (spread * height_m) ** 2:
        return False
    distance_m = math.hypot(east_m, north_m)
    if scene.steepest * distance_m <= height_m:
        return True
    steps = int(2 * distance_m / scene.solid.pitch_m) + 1
    for step in range(1, steps + 1):
        share = step / steps
        solid_m = height_at(scene.solid, spot_m[0] + share * east_m, spot_m[1] + share * north_m)
        if not solid_m <= spot_m[2] + share * height_m + _GRAZE_M:  # unknown ground blocks it too
            return False
    return True


@njit(cache=True)
def sees_each(
    scene: Scene, eyes_m: Floats, spots_m: Floats, spread: float, max_height_m: float
) -> Bools:
    """Whether each eye sees its own spot. Both are shaped (pairs, 3)."""
    seen = np.empty(len(spots_m), np.bool_)
    for pair in range(len(spots_m)):
        seen[pair] = sees(scene, eyes_m[pair], spots_m[pair], spread, max_height_m)
    return seen
