"""Shortest paths inside a polygon with holes, by way of its inward corners.

A finely drawn outline has millions of pairs of corners in sight of each other. So no graph of
them is kept: each search looks only at the lines that could belong to its own path.
"""

import math
from functools import cached_property

import numpy as np
import shapely
from numba import njit
from numpy.typing import ArrayLike

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.world.boundary import Boundary, in_sight, index_boundary, rings_m

# Paths round a corner this far from it. For real clearance, route in a shrunken polygon.
CORNER_CLEARANCE_M = 1e-3
_BUCKETS_ACROSS = 4  # times the square root of the number of vertices
_FIRST_DETOUR = 0.05  # of the straight distance
_LEG_M = 1e-9  # added to each leg, so that of equal paths the one with fewer wins
_BEND_SLACK = 0.01  # radians, since corners stand a little off their walls
_START, _UNREACHED = -1, -2


def _cross(first: Floats, second: Floats) -> Floats:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@njit(cache=True, inline="always")
def _brushes(corners: Floats, corner: int, east_m: float, north_m: float) -> bool:
    """Whether a line brushes past a corner. A shortest path bends at no others."""
    left = east_m * corners[corner, 3] - north_m * corners[corner, 2]
    right = east_m * corners[corner, 5] - north_m * corners[corner, 4]
    slack_m = 4 * CORNER_CLEARANCE_M
    return bool(min(left, right) > -slack_m or max(left, right) < slack_m)


@njit(cache=True, error_model="numpy")
def _search(
    boundary: Boundary, corners: Floats, start_m: Floats, goal_m: Floats, limit_m: float
) -> tuple[Ints, bool]:
    """A* among paths no longer than the limit: the corners from the goal back, or none.

    Also says whether the limit ruled anything out. A corner is its place and its two edges'
    directions.
    """
    count, limited = len(corners), False
    gone_m, to_go_m = np.empty(count), np.empty(count)
    before, waiting, size = np.empty(count, np.int64), np.empty(count, np.int64), 0
    for corner in range(count):
        x_m, y_m = corners[corner, 0], corners[corner, 1]
        gone_m[corner], before[corner] = np.inf, _UNREACHED
        to_go_m[corner] = math.sqrt((x_m - goal_m[0]) ** 2 + (y_m - goal_m[1]) ** 2)
        if math.sqrt((x_m - start_m[0]) ** 2 + (y_m - start_m[1]) ** 2) + to_go_m[corner] > limit_m:
            limited = True
        else:
            waiting[size], size = corner, size + 1

    here, x_m, y_m, so_far_m = _START, start_m[0], start_m[1], 0.0
    wall_x = wall_y = 0.0
    while True:
        best, least_m = -1, np.inf
        if here != _START:
            # A path bends only toward the wall that it rounds: the side that this normal points to.
            last = before[here]
            wall_x = (start_m[1] if last == _START else corners[last, 1]) - y_m
            wall_y = x_m - (start_m[0] if last == _START else corners[last, 0])
            side = wall_x * (corners[here, 2] + corners[here, 4])
            side += wall_y * (corners[here, 3] + corners[here, 5])
            scale = math.copysign(1 / math.hypot(wall_x, wall_y), side)
            wall_x, wall_y = wall_x * scale, wall_y * scale
        for place in range(size):
            corner = waiting[place]
            east_m, north_m = corners[corner, 0] - x_m, corners[corner, 1] - y_m
            length_m = so_far_m + math.sqrt(east_m * east_m + north_m * north_m) + _LEG_M
            if length_m + to_go_m[corner] > limit_m:
                limited = True
            elif (
                length_m < gone_m[corner]
                and east_m * wall_x + north_m * wall_y >= -_BEND_SLACK * (length_m - so_far_m)
                and _brushes(corners, corner, east_m, north_m)
                and (here == _START or _brushes(corners, here, east_m, north_m))
                and in_sight(boundary, x_m, y_m, corners[corner, 0], corners[corner, 1])
            ):
                gone_m[corner], before[corner] = length_m, here
            if gone_m[corner] + to_go_m[corner] < least_m:
                best, least_m = place, gone_m[corner] + to_go_m[corner]
        if best < 0:
            return waiting[:0], limited
        here, size = waiting[best], size - 1
        waiting[best] = waiting[size]
        x_m, y_m, so_far_m = corners[here, 0], corners[here, 1], gone_m[here]
        if _brushes(corners, here, goal_m[0] - x_m, goal_m[1] - y_m) and in_sight(
            boundary, goal_m[0], goal_m[1], x_m, y_m
        ):
            size = 0
            while here != _START:
                waiting[size], size, here = here, size + 1, before[here]
            return waiting[:size], limited


class Router:
    def __init__(self, area: shapely.Polygon) -> None:
        self.area = area
        shapely.prepare(area)
        rings = [ring[:-1] for ring in rings_m(area)]
        vertices = np.concatenate(rings)
        back = _unit(np.concatenate([np.roll(ring, 1, axis=0) for ring in rings]) - vertices)
        ahead = _unit(np.concatenate([np.roll(ring, -1, axis=0) for ring in rings]) - vertices)
        inward = _cross(back, ahead) > 1e-12
        away = -_unit(back[inward] + ahead[inward])
        corners_m = vertices[inward] + CORNER_CLEARANCE_M * away
        usable = shapely.contains_xy(area, corners_m)
        self.corners_m = corners_m[usable]
        self._corners = np.hstack([corners_m, back[inward], ahead[inward]])[usable]

    def prepare(self) -> None:
        """Index and compile now, for a caller that cannot afford a slow first path."""
        _ = self._core
        _search(self._boundary, self._corners, np.zeros(2), np.zeros(2), 0.0)

    def clear(self, starts_m: ArrayLike, ends_m: ArrayLike) -> Bools:
        """Whether each straight line stays inside the area. The two arguments broadcast."""
        lines = np.stack(np.broadcast_arrays(starts_m, ends_m), axis=-2)
        return np.asarray(shapely.contains_properly(self.area, shapely.linestrings(lines)))

    def inside(self, points_m: Floats) -> Floats:
        """The points, shaped (n, 2), with any outside the area moved to the nearest place in it."""
        outside = ~shapely.contains_xy(self.area, points_m)
        if not outside.any():
            return points_m
        moved_m = points_m.copy()
        lines = shapely.shortest_line(self._core, shapely.points(points_m[outside]))
        moved_m[outside] = shapely.get_coordinates(lines)[::2]
        return moved_m

    def path(self, start_m: Floats, goal_m: Floats) -> Floats:
        """The waypoints after `start_m`, ending on the goal. Empty if there is no way."""
        if self.clear(start_m, goal_m):
            return np.array([goal_m])
        ends_m = np.array([start_m, goal_m], float)
        straight_m = math.dist(*ends_m)
        detour_m = _FIRST_DETOUR * straight_m + CORNER_CLEARANCE_M
        limited = shapely.contains_xy(self.area, ends_m).all()
        while limited:
            route, limited = _search(
                self._boundary, self._corners, ends_m[0], ends_m[1], straight_m + detour_m
            )
            if len(route):
                return np.vstack([self.corners_m[route[::-1]], goal_m])
            detour_m *= 3
        return np.empty((0, 2))

    def distance_m(self, start_m: Floats, goal_m: Floats) -> float:
        """The length of the shortest path, infinite if there is none."""
        path_m = self.path(start_m, goal_m)
        legs_m = np.diff(np.vstack([start_m, path_m]), axis=0)
        return float(np.hypot(*legs_m.T).sum()) if len(path_m) else np.inf

    @cached_property
    def _core(self) -> shapely.Polygon:
        return self.area.buffer(-CORNER_CLEARANCE_M, join_style="mitre")

    @cached_property
    def _boundary(self) -> Boundary:
        west_m, south_m, east_m, north_m = self.area.bounds
        buckets = _BUCKETS_ACROSS * math.sqrt(shapely.get_num_coordinates(self.area))
        return index_boundary(self.area, max(east_m - west_m, north_m - south_m) / buckets)
