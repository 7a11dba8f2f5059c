"""Whether a camera sees a spot: in its image, sharp enough, and with nothing in between."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numba import njit
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.sites.site import Zone
from hexpatrol.sites.terrain.heights import HeightMap

_GRAZE_M = 0.3  # what rises less than this through a line of sight does not block it
_EAVES_M = 0.01  # so that a spot on the outline of an obstacle lies at its foot, outside it
_WALL_M = 10.0  # the longest piece of an obstacle's side
_MAX_SQUARES = 2_000  # along a side of a grid of buckets


class Buckets(NamedTuple):
    """Finds the points near a place. Square b holds `members[starts[b]:starts[b + 1]]`."""

    west_m: float
    south_m: float
    side_m: float
    columns: int
    rows: int
    starts: Ints
    members: Ints

    @classmethod
    def of(cls, points_m: Floats, side_m: float) -> "Buckets":
        corner_m = points_m.min(axis=0) if len(points_m) else np.zeros(2)
        side_m = max(side_m, float((points_m - corner_m).max(initial=0)) / _MAX_SQUARES)
        column, row = ((points_m - corner_m) // side_m).astype(np.int64).T
        columns, rows = int(column.max(initial=0)) + 1, int(row.max(initial=0)) + 1
        squares = row * columns + column
        starts = np.append(0, np.bincount(squares, minlength=columns * rows).cumsum())
        west_m, south_m = corner_m.tolist()
        return cls(west_m, south_m, side_m, columns, rows, starts, squares.argsort(kind="stable"))


@njit(cache=True, inline="always")
def squares_near(buckets: Buckets, x_m: float, y_m: float, reach_m: float) -> tuple[int, ...]:
    """The first column and the one after the last, and then the same for rows."""
    east, north = (x_m - buckets.west_m) / buckets.side_m, (y_m - buckets.south_m) / buckets.side_m
    reach = reach_m / buckets.side_m
    return (
        int(min(max(east - reach, 0), buckets.columns)),
        int(min(max(east + reach + 1, 0), buckets.columns)),
        int(min(max(north - reach, 0), buckets.rows)),
        int(min(max(north + reach + 1, 0), buckets.rows)),
    )


class Scene(NamedTuple):
    """What can stand between a camera and the ground."""

    surface: HeightMap
    steepest: float  # of its slopes
    walls_m: Floats  # each x and y, east and north to its end, and height; the inside is left
    wall_buckets: Buckets

    @classmethod
    def of(cls, surface: HeightMap, obstacles: Sequence[Zone] = ()) -> "Scene":
        """Obstacles are upright, and as tall as their `height_m` over the ground at each place."""
        rises_m = [_greatest_rise_m(each) for each in (surface.heights_m, surface.heights_m.T)]
        walls_m = np.vstack([np.zeros((0, 5)), *map(_walls_m, obstacles)])
        buckets = Buckets.of(walls_m[:, :2], _WALL_M)
        return cls(surface, math.hypot(*rises_m) / surface.pitch_m, walls_m, buckets)


def _greatest_rise_m(heights_m: Floats) -> float:
    rises_m = np.diff(heights_m)
    return float(np.fmax.reduce(np.abs(rises_m, out=rises_m), axis=None, initial=0))


def solid_part(obstacle: Zone) -> BaseGeometry:
    return obstacle.shape.buffer(-_EAVES_M, join_style="mitre")


def _walls_m(obstacle: Zone) -> Floats:
    shape = shapely.orient_polygons(solid_part(obstacle).segmentize(_WALL_M))
    rings = shapely.get_rings(shapely.get_parts(shape))
    corners_m, ring = shapely.get_coordinates(rings, return_index=True)
    heights_m = np.full(len(ring), obstacle.height_m)
    walls_m = np.column_stack([corners_m[:-1], np.diff(corners_m, axis=0), heights_m[1:]])
    return np.asarray(walls_m[np.diff(ring) == 0])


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


@njit(cache=True, _nrt=False)
def _is_blocked(scene: Scene, spot_m: Floats, east_m: float, north_m: float, up_m: float) -> bool:
    """Whether the ground or an obstacle cuts the line that goes this far from a spot."""
    x_m, y_m, z_m = spot_m[0], spot_m[1], spot_m[2] + _GRAZE_M
    distance_m = math.hypot(east_m, north_m)
    if scene.steepest * distance_m > up_m:
        steps = int(2 * distance_m / scene.surface.pitch_m) + 1
        for step in range(1, steps + 1):
            share = step / steps
            ground_m = height_at(scene.surface, x_m + share * east_m, y_m + share * north_m)
            if not ground_m <= z_m + share * up_m:  # unknown ground blocks it too
                return True
    buckets, walls_m = scene.wall_buckets, scene.walls_m
    near = squares_near(buckets, x_m + east_m / 2, y_m + north_m / 2, distance_m / 2 + _WALL_M)
    for row in range(near[2], near[3]):
        square = row * buckets.columns
        for place in range(buckets.starts[square + near[0]], buckets.starts[square + near[1]]):
            wall = buckets.members[place]
            from_x_m, from_y_m = walls_m[wall, 0] - x_m, walls_m[wall, 1] - y_m
            inward = walls_m[wall, 2] * north_m - walls_m[wall, 3] * east_m
            if inward <= 0:  # the line rises, so it is lowest where it enters
                continue
            share = (walls_m[wall, 2] * from_y_m - walls_m[wall, 3] * from_x_m) / inward
            along = (east_m * from_y_m - north_m * from_x_m) / inward
            if 0 <= share <= 1 and -1e-9 <= along <= 1 + 1e-9:
                ground_m = height_at(scene.surface, x_m + share * east_m, y_m + share * north_m)
                if not ground_m + walls_m[wall, 4] <= z_m + share * up_m:
                    return True
    return False


@njit(cache=True, inline="always")
def sees(scene: Scene, eye_m: Floats, spot_m: Floats, spread: float, max_height_m: float) -> bool:
    """`spread` and `max_height_m` are those of a `Camera`."""
    east_m, north_m, up_m = eye_m[0] - spot_m[0], eye_m[1] - spot_m[1], eye_m[2] - spot_m[2]
    if not (0 < up_m <= max_height_m and east_m**2 + north_m**2 <= (spread * up_m) ** 2):
        return False
    if scene.steepest * spread <= 1 and len(scene.walls_m) == 0:
        return True
    return not _is_blocked(scene, spot_m, east_m, north_m, up_m)


@njit(cache=True)
def sees_each(
    scene: Scene, eyes_m: Floats, spots_m: Floats, spread: float, max_height_m: float
) -> Bools:
    """Whether each eye sees its own spot. Both are shaped (pairs, 3)."""
    seen = np.empty(len(spots_m), np.bool_)
    for pair in range(len(spots_m)):
        seen[pair] = sees(scene, eyes_m[pair], spots_m[pair], spread, max_height_m)
    return seen
