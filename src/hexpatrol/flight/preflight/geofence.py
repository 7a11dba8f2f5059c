"""The fence that the autopilot enforces by itself."""

import math
from collections.abc import Iterator

import shapely
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from hexpatrol.flight.airspace import farthest_m
from hexpatrol.flight.mavlink.frames import FleetFrame
from hexpatrol.flight.mavlink.missions import Item

INCLUSION, EXCLUSION, INCLUSION_CIRCLE, EXCLUSION_CIRCLE = 5001, 5002, 5003, 5004
MARGIN_M = 5.0  # around the airspace, inside which we brake by ourselves
ZONE_SLACK_M = 1.5  # the most that a no-fly zone may grow, which stays short of our braking limit
_COARSENESS = (0.1, 0.5, 0.95)  # the share of either allowance that is spent on fewer corners
_ROUNDING_M = 0.03  # MAVLink's grid of latitudes is 11 mm


def onboard_fences(
    region: BaseGeometry, no_fly: BaseGeometry, frame: FleetFrame
) -> list[list[Item]]:
    """Fences that hold `region`, with fewer and fewer points.

    Corners are saved only by giving ground: none allows anything outside the margin or in a zone.
    """
    outermost = _grown(region, MARGIN_M + _ROUNDING_M)
    fences: list[list[Item]] = []
    for coarseness in _COARSENESS:
        tolerance_m = coarseness * MARGIN_M / 2
        outline = _simplified(_grown(region, MARGIN_M - tolerance_m), tolerance_m)
        if not (isinstance(outline, Polygon) and outermost.covers(outline)):
            continue
        zones = [
            _exclusion(zone, coarseness * ZONE_SLACK_M, frame)
            for zone in _solid_parts(no_fly.intersection(outermost.envelope))
            if zone.intersects(outline)
        ]
        if not outline.covers(region) or None in zones:
            continue
        items = _ring(INCLUSION, outline, frame)
        for hole in map(Polygon, outline.interiors):
            items += [] if no_fly.covers(hole) else _ring(EXCLUSION, hole, frame)
        items += [item for zone in zones for item in zone or ()]
        # PX4 reads every polygon that follows a circle as circles too.
        items.sort(key=lambda item: item.command == EXCLUSION_CIRCLE)
        if not fences or len(items) < len(fences[-1]):
            fences.append(items)
    return fences


def _grown(shape: BaseGeometry, distance_m: float) -> BaseGeometry:
    return shape.buffer(distance_m, join_style="mitre", mitre_limit=1.5)


def _simplified(shape: BaseGeometry, tolerance_m: float) -> BaseGeometry:
    # In the normal form, every computer starts each ring at the same corner.
    return shape.normalize().simplify(tolerance_m).normalize()


def _solid_parts(shape: BaseGeometry) -> Iterator[Polygon]:
    """An exclusion has no holes, so a zone that surrounds free ground is cut in two."""
    for part in shapely.get_parts(shape.normalize()):
        if not isinstance(part, Polygon) or part.is_empty:
            continue
        if not part.interiors:
            yield part
            continue
        west, south, east, north = part.bounds
        cut = Polygon(part.interiors[0]).representative_point().x
        for half in (shapely.box(west, south, cut, north), shapely.box(cut, south, east, north)):
            yield from _solid_parts(part & half)


def _exclusion(zone: Polygon, slack_m: float, frame: FleetFrame) -> list[Item] | None:
    """A circle or a polygon that covers `zone` and adds at most `slack_m` to it."""
    centre = shapely.minimum_bounding_circle(zone).centroid
    radius_m = math.ceil((farthest_m(zone, centre.coords[0]) + _ROUNDING_M) * 10) / 10
    if zone.contains(centre) and radius_m - zone.exterior.distance(centre) <= ZONE_SLACK_M:
        return [Item(EXCLUSION_CIRCLE, radius_m, *frame.to_global(centre.x, centre.y))]
    for tolerance_m in (slack_m / 2, slack_m / 4, 0.0):
        cover = _simplified(_grown(zone, slack_m / 2 + _ROUNDING_M), tolerance_m)
        if cover.covers(zone.buffer(_ROUNDING_M / 2)):
            return _ring(EXCLUSION, cover, frame)
    return None


def _ring(command: int, polygon: Polygon, frame: FleetFrame) -> list[Item]:
    corners = polygon.exterior.coords[:-1]
    return [Item(command, len(corners), *frame.to_global(x, y)) for x, y in corners]
