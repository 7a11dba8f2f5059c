"""Turns a boundary into speed limits, so that a vehicle can always brake inside it."""

import math

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.flight.motion import Brakes, Point, SpeedLimit, offset_to_segment

_TOLERANCE_M = 0.2  # a surveyed curve can have a vertex every few centimetres
_EDGE_SQUARE_M = 16.0
_STRAYED_M = 15.0  # beyond its reach, a fence still leads a vehicle back
_SQUARES_M = 32.0, 8.0, 2.0  # the smallest fits between an edge and a fence margin
_RETREAT_M_S = 3.0
_GPS_ERROR_M = 1.5


class Boundary:
    """A shape with an index of its edges. Vehicles can share one."""

    def __init__(self, shape: BaseGeometry) -> None:
        self.shape = shape
        shapely.prepare(shape)
        parts = shapely.get_parts(shape.simplify(_TOLERANCE_M))
        rings = shapely.get_rings(shapely.orient_polygons(parts))  # the inside is on the left
        corners = [shapely.get_coordinates(ring) for ring in rings]
        self._edges = np.concatenate([np.stack([c[:-1], c[1:]], axis=1) for c in corners])
        self._tree = shapely.STRtree(shapely.linestrings(self._edges))
        self._inner_squares: dict[tuple[float, float, float], bool] = {}
        self._near_edges: dict[tuple[float, float, float], list[tuple[Point, Point]]] = {}

    def holds(self, x: float, y: float) -> bool:
        """Whether (x, y) is inside. It remembers the squares of a grid that are wholly inside."""
        for side_m in _SQUARES_M:
            square = side_m, x // side_m, y // side_m
            inside = self._inner_squares.get(square)
            if inside is None and math.isfinite(x + y):
                inside = self.shape.contains_properly(_outline(*square))
                self._inner_squares[square] = inside
            if inside:
                return True
        return bool(shapely.contains_xy(self.shape, x, y))

    def edges_near(self, x: float, y: float, radius_m: float) -> list[tuple[Point, Point]]:
        """Every edge within the radius, and some beyond it: they are kept for each square."""
        if not math.isfinite(x + y):
            return []
        column, row = x // _EDGE_SQUARE_M, y // _EDGE_SQUARE_M
        if (edges := self._near_edges.get((radius_m, column, row))) is None:
            found = self._tree.query(_outline(_EDGE_SQUARE_M, column, row), "dwithin", radius_m)
            edges = [((ax, ay), (bx, by)) for (ax, ay), (bx, by) in self._edges[found].tolist()]
            self._near_edges[radius_m, column, row] = edges
        return edges


def _outline(side_m: float, column: float, row: float) -> shapely.Polygon:
    return shapely.box(column * side_m, row * side_m, (column + 1) * side_m, (row + 1) * side_m)


def _outward(start: Point, end: Point) -> Point:
    """For a vehicle so near to a simplified edge that its offset cannot tell the sides apart."""
    length_m = math.dist(start, end)
    return (end[1] - start[1]) / length_m, (start[0] - end[0]) / length_m


class Fence:
    """One vehicle's view of a boundary."""

    def __init__(self, boundary: Boundary, margin_m: float, brakes: Brakes, speed: float) -> None:
        self._boundary = boundary
        self._margin_m = margin_m
        self._brakes = brakes
        self._reach_m = margin_m + brakes.reach_m(1.2 * speed)
        self.holds = boundary.holds

    def holds_surely(self, x: float, y: float) -> bool:
        """Whether it is inside by more than its GPS wanders."""
        edges = self._boundary.edges_near(x, y, self._reach_m)
        gaps_m = (math.hypot(*offset_to_segment(x, y, *edge)) for edge in edges)
        return self.holds(x, y) and min(gaps_m, default=math.inf) > _GPS_ERROR_M

    def limits(
        self, x: float, y: float, vx: float, vy: float, top_speed: float
    ) -> list[SpeedLimit]:
        """The limits under `top_speed`, tightest first. Outside, the only one leads back in."""
        if not self.holds(x, y):
            return self._way_back(x, y)
        if not (edges := self._boundary.edges_near(x, y, self._reach_m)):
            return []
        limits = []
        brakes, margin_m, speed = self._brakes, self._margin_m, math.hypot(vx, vy)
        # Past this, no limit can be under the top speed. The slant is worst at half the speed.
        slant_m = speed * speed / (8 * brakes.deceleration)
        reach_m = min(self._reach_m, margin_m + slant_m + brakes.reach_m(top_speed))
        for start, end in edges:
            dx, dy = offset_to_segment(x, y, start, end)
            distance = math.hypot(dx, dy)
            if distance < reach_m:
                on_it = distance <= _TOLERANCE_M
                dx, dy = _outward(start, end) if on_it else (dx / distance, dy / distance)
                closing = vx * dx + vy * dy
                # Left alone it brakes along its course, so it closes for the whole of its stop.
                room_m = margin_m / 2 + closing * (speed - closing) / (2 * brakes.deceleration)
                gap_m = distance - (room_m if room_m > margin_m else margin_m)
                if (allowed := brakes.allowed(gap_m, closing, _RETREAT_M_S)) < top_speed:
                    limits.append(SpeedLimit(allowed, dx, dy))
        limits.sort()
        return limits

    def _way_back(self, x: float, y: float) -> list[SpeedLimit]:
        edges = self._boundary.edges_near(x, y, self._reach_m + _STRAYED_M)
        if not edges:
            return []
        edge = min(edges, key=lambda ends: math.hypot(*offset_to_segment(x, y, *ends)))
        dx, dy = offset_to_segment(x, y, *edge)
        if (distance := math.hypot(dx, dy)) <= _TOLERANCE_M:
            return [SpeedLimit(-_RETREAT_M_S, *_outward(*edge))]
        return [SpeedLimit(-_RETREAT_M_S, -dx / distance, -dy / distance)]
