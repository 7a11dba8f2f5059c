"""How far an agent gets before it touches the edge of the area or of a hole."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from numba import njit
from scipy.spatial import KDTree
from shapely.geometry.base import BaseGeometry
from shapely.geometry.polygon import orient

from hexpatrol.arrays import Bools, Floats, Ints

# A move stops this far short of an edge, so that rounding can never put an agent beyond it.
STANDOFF_M = 1e-6
_ROUNDING_M = 1e-9
_MAX_CLOSE_PAIRS = 40_000
_MAX_HALVINGS = 8


class Boundary(NamedTuple):
    """The edges, with the area on their left, sorted into square buckets.

    A bucket lists every edge within `reach_m` of any of its points.
    """

    edges: Floats  # x, y, unit direction, length
    bucket_starts: Ints
    bucket_edges: Ints
    x0_m: float
    y0_m: float
    bucket_m: float
    columns: int
    rows: int
    reach_m: float


def rings_m(area: shapely.Polygon) -> list[Floats]:
    """The closed outline and holes, each running with the area on its left."""
    oriented = orient(shapely.remove_repeated_points(area))
    return [shapely.get_coordinates(ring) for ring in (oriented.exterior, *oriented.interiors)]


def inset(shape: BaseGeometry, distance_m: float, quad_segs: int) -> BaseGeometry:
    """The shape without a strip of this width along its edges.

    A buffer's work goes with the pairs of vertices that lie within its distance of each other. So
    a finely drawn outline is worn down in stages, each of which smooths it for the next.
    """
    tree, stages_m = KDTree(shapely.get_coordinates(shape)), [distance_m]
    while (
        len(stages_m) <= _MAX_HALVINGS
        and tree.count_neighbors(tree, stages_m[-1]) > _MAX_CLOSE_PAIRS
    ):
        stages_m[-1:] = [stages_m[-1] / 2] * 2
    for stage_m in reversed(stages_m):
        shape = shape.buffer(-stage_m, quad_segs=quad_segs)
    return shape


def index_boundary(area: shapely.Polygon, reach_m: float) -> Boundary:
    rings = rings_m(area)
    starts = np.concatenate([ring[:-1] for ring in rings])
    spans = np.concatenate([np.diff(ring, axis=0) for ring in rings])
    lengths = np.hypot(*spans.T)

    # Samples half a reach apart leave no point of an edge over a quarter reach from one.
    counts = np.ceil(2 * lengths / reach_m).astype(np.int64) + 1
    edge = np.repeat(np.arange(len(starts)), counts)
    along = (np.arange(len(edge)) - np.repeat(np.cumsum(counts) - counts, counts)) / (
        counts[edge] - 1
    )
    bucket_m = 1.26 * reach_m
    corner = starts.min(axis=0) - 1.5 * bucket_m
    columns, rows = ((starts.max(axis=0) - corner) // bucket_m + 3).astype(int).tolist()
    column, row = ((starts[edge] + along[:, None] * spans[edge] - corner) // bucket_m).T
    around = (np.arange(-1, 2)[:, None] * rows + np.arange(-1, 2)).ravel()
    buckets = (column * rows + row).astype(np.int64)[:, None] + around
    buckets, members = np.divmod(np.unique(buckets * len(starts) + edge[:, None]), len(starts))
    return Boundary(
        np.column_stack([starts, spans / lengths[:, None], lengths]),
        np.searchsorted(buckets, np.arange(columns * rows + 1)),
        members,
        float(corner[0]),
        float(corner[1]),
        bucket_m,
        columns,
        rows,
        reach_m,
    )


@njit(cache=True, inline="always")
def bucket_at(boundary: Boundary, x_m: float, y_m: float) -> int:
    column = min(max((x_m - boundary.x0_m) / boundary.bucket_m, 0.0), boundary.columns - 1.0)
    row = min(max((y_m - boundary.y0_m) / boundary.bucket_m, 0.0), boundary.rows - 1.0)
    return int(column) * boundary.rows + int(row)


@njit(cache=True, error_model="numpy")
def free_distance_m(
    boundary: Boundary, x_m: float, y_m: float, east: float, north: float, distance_m: float
) -> float:
    """How much of a straight move along the unit vector (east, north) stays inside."""
    edges = boundary.edges
    free_m = distance_m
    searched_m = 0.0
    while searched_m < free_m:
        bucket = bucket_at(boundary, x_m + east * searched_m, y_m + north * searched_m)
        for slot in range(boundary.bucket_starts[bucket], boundary.bucket_starts[bucket + 1]):
            edge = boundary.bucket_edges[slot]
            from_x, from_y = x_m - edges[edge, 0], y_m - edges[edge, 1]
            edge_x, edge_y = edges[edge, 2], edges[edge, 3]
            gap_m = edge_x * from_y - edge_y * from_x
            closing = edge_y * east - edge_x * north
            if closing <= 0 or gap_m < -_ROUNDING_M or gap_m - closing * free_m > STANDOFF_M / 2:
                continue
            contact_m = min(max(gap_m, 0.0) / closing, distance_m)
            along_m = (from_x + east * contact_m) * edge_x + (from_y + north * contact_m) * edge_y
            if -_ROUNDING_M <= along_m <= edges[edge, 4] + _ROUNDING_M:
                # At a grazing angle the full standoff would cost metres of the move.
                stop_m = max((gap_m - STANDOFF_M) / closing, contact_m - 1e3 * STANDOFF_M)
                free_m = min(free_m, max(stop_m, 0.0))
        searched_m += boundary.reach_m
    return free_m


@njit(cache=True, error_model="numpy")
def in_sight(boundary: Boundary, x_m: float, y_m: float, to_x_m: float, to_y_m: float) -> bool:
    length_m = max(math.hypot(to_x_m - x_m, to_y_m - y_m), 1e-12)
    east, north = (to_x_m - x_m) / length_m, (to_y_m - y_m) / length_m
    return bool(free_distance_m(boundary, x_m, y_m, east, north, length_m) >= length_m)


@njit(cache=True)
def near_edge(boundary: Boundary, points_m: Floats) -> Bools:
    """True for every point within `reach_m` of an edge, and for some a little further."""
    near = np.zeros(len(points_m), np.bool_)
    for point in range(len(points_m)):
        bucket = bucket_at(boundary, points_m[point, 0], points_m[point, 1])
        near[point] = boundary.bucket_starts[bucket] < boundary.bucket_starts[bucket + 1]
    return near


@njit(cache=True)
def landings_m(boundary: Boundary, starts_m: Floats, headings: Floats, distance_m: float) -> Floats:
    """Where straight moves end. A zero heading stays put."""
    ends_m = starts_m.copy()
    for row in range(len(starts_m)):
        norm = math.hypot(headings[row, 0], headings[row, 1])
        if norm > 0:
            east, north = headings[row, 0] / norm, headings[row, 1] / norm
            x_m, y_m = starts_m[row, 0], starts_m[row, 1]
            free_m = free_distance_m(boundary, x_m, y_m, east, north, distance_m)
            ends_m[row, 0] += east * free_m
            ends_m[row, 1] += north * free_m
    return ends_m
