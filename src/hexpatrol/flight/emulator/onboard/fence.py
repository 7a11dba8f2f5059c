"""The shapes of an onboard fence, as each firmware reads them from its stored items."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from hexpatrol.flight.emulator.geodesy import Ground

_POLYGONS = {5001: True, 5002: False}  # command: whether to stay inside
_CIRCLES = {5003: True, 5004: False}
_RETURN_POINT = 5000

Corner = tuple[float, float]
Edge = tuple[float, float, float]
"""The distance to a piece of boundary, and the unit vector towards it."""


class Circle(NamedTuple):
    stay_inside: bool
    centre: Corner
    radius_m: float

    def allows(self, point: Corner) -> bool:
        return (math.dist(point, self.centre) < self.radius_m) == self.stay_inside

    def edges(self, point: Corner) -> Iterator[Edge]:
        x, y = point[0] - self.centre[0], point[1] - self.centre[1]
        if out_m := math.hypot(x, y):
            scale = (1 if self.stay_inside else -1) / out_m
            yield abs(self.radius_m - out_m), x * scale, y * scale


class Polygon(NamedTuple):
    stay_inside: bool
    corners: list[Corner]

    def allows(self, point: Corner) -> bool:
        x, y = point
        crossings = sum(
            (ay > y) != (by > y) and x < ax + (y - ay) * (bx - ax) / (by - ay)
            for (ax, ay), (bx, by) in self._sides()
        )
        return (crossings % 2 == 1) == self.stay_inside

    def edges(self, point: Corner) -> Iterator[Edge]:
        for (ax, ay), (bx, by) in self._sides():
            x, y, along_x, along_y = ax - point[0], ay - point[1], bx - ax, by - ay
            if (toward := -(x * along_x + y * along_y)) > 0:
                share = min(1.0, toward / (along_x * along_x + along_y * along_y))
                x, y = x + share * along_x, y + share * along_y
            if distance_m := math.hypot(x, y):
                yield distance_m, x / distance_m, y / distance_m

    def _sides(self) -> Iterator[tuple[Corner, Corner]]:
        return zip(self.corners, self.corners[1:] + self.corners[:1], strict=True)


Shape = Circle | Polygon


def read_shapes(items: list[Any], ground: Ground, *, as_px4: bool = False) -> list[Shape]:
    """Every shape must be obeyed. Raises ValueError if the items do not make whole shapes.

    Once PX4 has met a circle, it steps on by one item after every shape. Each later corner then
    starts a polygon of its own, which runs on into the items that follow it.
    """
    shapes: list[Shape] = []
    index, misreads = 0, False
    while index < len(items):
        first, step = items[index], 1
        if first.command in _CIRCLES and first.param1 > 0:
            centre = ground.from_e7(first.x, first.y)
            shapes.append(Circle(_CIRCLES[first.command], centre, first.param1))
            misreads = as_px4
        elif first.command in _POLYGONS and 3 <= first.param1 <= len(items):
            count = int(first.param1)
            run = items[index : index + count]
            kinds = [(item.command, item.param1) for item in run]
            if not misreads and kinds != kinds[:1] * count:
                raise ValueError(f"item {first.seq} starts no whole polygon")
            # One that runs past the last item encloses nothing.
            corners = [ground.from_e7(item.x, item.y) for item in run if len(run) == count]
            shapes.append(Polygon(_POLYGONS[first.command], corners))
            step = 1 if misreads else count
        elif first.command != _RETURN_POINT:
            raise ValueError(f"item {first.seq} starts no shape")
        index += step
    return shapes
