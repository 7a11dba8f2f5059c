"""Turns a boundary into speed limits, so that a vehicle can always brake inside it."""

import math

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.flight.motion import Brakes, Point, SpeedLimit, offset_to_segment

_TOLERANCE_M = 0.2  # a surveyed curve can have a vertex every few centimetres
_CACHE_RADIUS_M = 15.0
_RETREAT_M_S = 3.0


class Boundary:
    """A shape with an index of its edges. Vehicles can share one."""

    def __init__(self, shape: BaseGeometry) -> None:
        self.shape = shape
        shapely.prepare(shape)
        rings = shapely.get_rings(shapely.get_parts(shape.simplify(_TOLERANCE_M)))
        corners = [shapely.get_coordinates(ring) for ring in rings]
        self._edges = np.concatenate([np.stack([c[:-1], c[1:]], axis=1) for c in corners])
        self._tree = shapely.STRtree(shapely.linestrings(self._edges))

    def holds(self, x: float, y: float) -> bool:
        return bool(shapely.contains_xy(self.shape, x, y))

    def edges_near(self, x: float, y: float, radius_m: float) -> list[tuple[Point, Point]]:
        found = self._tree.query(shapely.Point(x, y), "dwithin", radius_m)
        return [((ax, ay), (bx, by)) for (ax, ay), (bx, by) in self._edges[found].tolist()]


class Fence:
    """One vehicle's view of a boundary. It remembers the edges around its last position."""

    def __init__(self, boundary: Boundary, margin_m: float, brakes: Brakes, speed: float) -> None:
        self._boundary = boundary
        self._margin_m = margin_m
        self._brakes = brakes
        self._reach_m = margin_m + brakes.reach_m(1.2 * speed)
        self._centre = (math.inf, math.inf)
        self._edges: list[tuple[Point, Point]] = []
        self._checked = (math.inf, math.inf)
        self._clearance_m = 0.0
        self._inside = False

    def holds(self, x: float, y: float) -> bool:
        """Whether (x, y) is inside. The answer cannot change nearer than the nearest edge."""
        if math.dist((x, y), self._checked) >= self._clearance_m - _TOLERANCE_M:
            self._checked = (x, y)
            self._inside = self._boundary.holds(x, y)
            distances = [math.hypot(*offset) for offset in self._offsets(x, y)]
            self._clearance_m = min([self._reach_m, *distances])
        return self._inside

    def limits(self, x: float, y: float, vx: float, vy: float) -> list[SpeedLimit]:
        """The limits at (x, y), tightest first. Outside, the only one leads back in."""
        offsets = self._offsets(x, y)
        if offsets and not self.holds(x, y):
            dx, dy = min(offsets, key=lambda offset: math.hypot(*offset))
            distance = math.hypot(dx, dy)
            if distance <= _TOLERANCE_M:  # too near the simplified edge to tell its sides apart
                return []
            return [SpeedLimit(-_RETREAT_M_S, -dx / distance, -dy / distance)]
        limits = []
        for dx, dy in offsets:
            distance = math.hypot(dx, dy)
            if 0 < distance < self._reach_m:
                dx, dy = dx / distance, dy / distance
                closing = vx * dx + vy * dy
                # Left alone it brakes along its course, so it closes for the whole of its stop.
                slant_m = closing * (math.hypot(vx, vy) - closing) / (2 * self._brakes.deceleration)
                gap_m = distance - max(self._margin_m, self._margin_m / 2 + slant_m)
                speed = self._brakes.allowed(gap_m, closing, _RETREAT_M_S)
                limits.append(SpeedLimit(speed, dx, dy))
        limits.sort()
        return limits

    def _offsets(self, x: float, y: float) -> list[Point]:
        if math.dist((x, y), self._centre) > _CACHE_RADIUS_M:
            self._centre = (x, y)
            self._edges = self._boundary.edges_near(x, y, self._reach_m + _CACHE_RADIUS_M)
        return [offset_to_segment(x, y, start, end) for start, end in self._edges]
