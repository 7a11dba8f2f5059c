"""Keeps a drone over the ground: how fast it may follow the floor, and where it may be low."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.fleet import MIN_CLEARANCE_M, Airframe
from hexpatrol.flight.link import Vector
from hexpatrol.flight.motion import Brakes, Point, SpeedLimit, capped
from hexpatrol.flight.terrain import PAD_ZONE_M, following_m_s, gentle_slope
from hexpatrol.world.ground.relief import HEIGHT_ERROR_M

TETHERED_M_S = 3.0
_TETHER_M = 6.5  # leaves room to overshoot within the pad's zone
_STRIDE_M = 4.0  # over which a slope is measured
_STRIDES = 4  # at most, in a braking distance
_SMOOTHING_S = 0.4  # to either side of a crease in the floor
_EAVES_M = 4.0  # between a landing and an obstacle
_SEARCH_M = range(4, 200, 4)
_BEARINGS = [(math.cos(k * math.pi / 6), math.sin(k * math.pi / 6)) for k in range(12)]


class Contour:
    """Of one drone, over ground that is not plain. Heights are over the floor."""

    def __init__(self, airspace: Airspace, pad: Point, airframe: Airframe, brakes: Brakes) -> None:
        self._airspace, self._pad, self._airframe, self._brakes = airspace, pad, airframe, brakes
        relief = airspace.relief
        self._floor_at, self._level = relief.floor_at, relief.level
        self._slows = relief.steepest > gentle_slope(airframe) + 1e-6
        self.clear_m = MIN_CLEARANCE_M + relief.tallest_m  # from here up it may fly anywhere
        self.allowed_m_s = math.inf  # by the slope, on its last course
        self._post: Point | None = None

    def tether(self, place: Vector, velocity: Point) -> SpeedLimit | None:
        """A low drone stays by its pad, or else where it is, until it has climbed."""
        x, y, height_m = place
        if height_m >= self.clear_m - HEIGHT_ERROR_M:
            self._post = None
            return None
        if self._post is None:
            self._post = self._pad if math.dist((x, y), self._pad) < PAD_ZONE_M else (x, y)
        dx, dy = x - self._post[0], y - self._post[1]
        if not (distance_m := math.hypot(dx, dy)):
            return SpeedLimit(TETHERED_M_S, 1.0, 0.0)
        dx, dy = dx / distance_m, dy / distance_m
        closing = velocity[0] * dx + velocity[1] * dy
        speed_m_s = self._brakes.allowed(_TETHER_M - distance_m, closing, TETHERED_M_S)
        return SpeedLimit(speed_m_s, dx, dy)

    def slowed(self, x: float, y: float, wanted: Point, speed_m_s: float) -> Point:
        """No faster than lets it brake in time for the slopes ahead."""
        self.allowed_m_s = math.inf
        if not self._slows or (wanted_m_s := math.hypot(*wanted)) < 1:
            return wanted
        brakes, speed_m_s = self._brakes, max(speed_m_s, wanted_m_s)
        reacting_m = speed_m_s * brakes.reaction_s
        reach_m = reacting_m + speed_m_s * speed_m_s / (2 * brakes.deceleration)
        stride_m = max(_STRIDE_M, reach_m / _STRIDES)
        dx, dy = wanted[0] * stride_m / wanted_m_s, wanted[1] * stride_m / wanted_m_s
        before_m = self._floor_at(x, y)
        for stride in range(math.ceil(reach_m / stride_m)):
            x, y = x + dx, y + dy
            floor_m = self._floor_at(x, y)
            there_m_s = following_m_s(self._airframe, (floor_m - before_m) / stride_m)
            gap_m, before_m = max(0.0, stride * stride_m - reacting_m), floor_m
            here_m_s = math.sqrt(there_m_s * there_m_s + 2 * brakes.deceleration * gap_m)
            self.allowed_m_s = min(self.allowed_m_s, here_m_s)
        return capped(wanted, self.allowed_m_s)

    def rise_m_s(self, x: float, y: float, velocity: Point, command: Point) -> float:
        """How fast the floor will rise under it, by the time that a command has taken effect."""
        if self._level:
            return 0.0
        (vx, vy), lag_s = velocity, self._brakes.reaction_s
        dx, dy = capped((command[0] - vx, command[1] - vy), self._brakes.deceleration * lag_s)
        x, y = x + (vx + dx / 2) * lag_s, y + (vy + dy / 2) * lag_s
        dx, dy = (vx + dx) * _SMOOTHING_S, (vy + dy) * _SMOOTHING_S
        rise_m = self._floor_at(x + dx, y + dy) - self._floor_at(x - dx, y - dy)
        return rise_m / (2 * _SMOOTHING_S)

    def delay_s(self, legs_m: Sequence[Point], end: Point) -> float:
        """What the slopes add to a way."""
        if not self._slows:
            return 0.0
        (x, y), delay_s, top_m_s = end, 0.0, self._airframe.max_speed_m_s
        after_m = self._floor_at(x, y)
        for east_m, north_m in filter(any, reversed(legs_m)):
            length_m = math.hypot(east_m, north_m)
            strides = min(math.ceil(length_m / (4 * _STRIDE_M)), 32)
            stride_m = length_m / strides
            for _ in range(strides):
                x, y = x - east_m / strides, y - north_m / strides
                floor_m = self._floor_at(x, y)
                speed_m_s = following_m_s(self._airframe, (after_m - floor_m) / stride_m)
                delay_s += max(0.0, stride_m / speed_m_s - stride_m / top_m_s)
                after_m = floor_m
        return delay_s

    def is_by_obstacle(self, x: float, y: float) -> bool:
        return bool(self._obstacles.dwithin(shapely.Point(x, y), _EAVES_M))

    def landing_places(self, x: float, y: float) -> Iterator[Point]:
        """Places in a straight line from here, and well off the obstacles. The nearest first."""
        region = self._airspace.region
        for distance_m in _SEARCH_M:
            for east, north in _BEARINGS:
                place = x + east * distance_m, y + north * distance_m
                if shapely.contains_xy(self._open_ground, *place) and region.covers(
                    shapely.LineString([(x, y), place])
                ):
                    yield place

    @cached_property
    def _obstacles(self) -> BaseGeometry:
        return shapely.union_all([zone.shape for zone in self._airspace.relief.obstacles])

    @cached_property
    def _open_ground(self) -> BaseGeometry:
        inside = self._airspace.region.buffer(-self._airspace.limits.fence_margin_m)
        return inside - self._obstacles.buffer(1.5 * _EAVES_M)
