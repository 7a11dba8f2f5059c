"""Turns shapes in degrees into valid polygons in a site's metres."""

import contextlib
import math
import re
from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.geometry.shapes import (
    ELLIPSOID,
    RING_GAP_M,
    Rings,
    Shape,
    Stroke,
    point_or_line,
)

CURVE_TOLERANCE_M = 0.25
MIN_CIRCLE_SIDES = 48
MAX_CIRCLE_SIDES = 360
MAX_RING_VERTICES = 50_000
MAX_SEAMS = 20_000
MAX_EDGE_PIECES = 256
SEAM_M = 0.1
POLAR_DEG = 89.0
MAX_LINE_VERTICES = 5_000
MAX_CROSSINGS = 10_000
MAX_OVERSHOOT_SHARE = 0.01


def project(shape: Shape, frame: GeoFrame, *, keep_out: bool = False) -> BaseGeometry:
    """A curve becomes a polygon on its safe side: around it if `keep_out`, else within it."""
    parts = [_polygon(rings, frame, shape, keep_out) for rings in shape.polygons]
    parts += [_swept(stroke, frame, shape.name, keep_out) for stroke in shape.strokes]
    if keep_out:
        return shapely.union_all(parts)
    if shapely.STRtree(parts).query(parts, "contains_properly").size:
        raise UserError(
            f"'{shape.name}' has one polygon inside another, which may be an obstacle. Make it a "
            "hole, or a feature of its own."
        )
    return join(parts)


def sketch(shape: Shape, frame: GeoFrame) -> BaseGeometry:
    """The shape's ground or, if it has none or is not valid, its points and lines."""
    if not shape.is_bare:
        with contextlib.suppress(UserError):
            return project(shape, frame, keep_out=True)
    paths_m = [_path_m(_closed(rings[0]), frame) for rings in shape.polygons]
    paths_m += [_path_m(stroke.points_deg, frame) for stroke in shape.strokes]
    return shapely.GeometryCollection(list(map(point_or_line, paths_m)))


def as_drawn(shape: Shape, frame: GeoFrame) -> BaseGeometry:
    """The shape's ground, and its points and lines without a size. A closed path stays a line."""
    filled = len(shape.polygons) - shape.paths
    lines_deg = [rings[0] for rings in shape.polygons[filled:]]
    lines_deg += [stroke.points_deg for stroke in shape.strokes if not stroke.reach_m]
    paths_m = [_path_m(line_deg, frame) for line_deg in lines_deg]
    for path_m in paths_m:
        _check_line(path_m, shape.name)
    ground = shape.made_of([*shape.polygons[:filled], *(s for s in shape.strokes if s.reach_m)])
    return shapely.union_all([project(ground, frame, keep_out=True), *map(point_or_line, paths_m)])


def rough_bounds(shape: Shape, frame: GeoFrame) -> BaseGeometry:
    """A box around the shape, whether or not it is valid."""
    outlines_m = [_ring_m(rings[0], frame) for rings in shape.polygons]
    for stroke in shape.strokes:
        path_m, reach_m = _path_m(stroke.points_deg, frame), stroke.reach_m or 0
        outlines_m += [path_m - reach_m, path_m + reach_m]
    points_m = np.concatenate(outlines_m)
    return shapely.box(*points_m.min(axis=0), *points_m.max(axis=0))


def join(parts: Sequence[BaseGeometry]) -> BaseGeometry:
    """The union, without the hairline gaps that projection opens along shared edges."""
    if len(parts) == 1:
        return parts[0]
    pieces = np.array(parts, dtype=object)
    near = shapely.STRtree(pieces).query(pieces, "dwithin", SEAM_M)
    for first, second in near.T[:MAX_SEAMS]:
        if first != second:
            snapped = shapely.snap(pieces[first], pieces[second], SEAM_M)
            pieces[first] = snapped if snapped.is_valid else pieces[first]
    return shapely.union_all(pieces)


def polygons_of(geometry: BaseGeometry) -> BaseGeometry:
    """Without the points and lines that an overlay leaves where shapes only touch."""
    parts = [part for part in shapely.get_parts(geometry) if part.area > 0]
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)


def _swept(stroke: Stroke, frame: GeoFrame, name: str, keep_out: bool) -> BaseGeometry:
    assert stroke.reach_m is not None
    sides = math.ceil(math.pi * math.sqrt(stroke.reach_m / (2 * CURVE_TOLERANCE_M)))
    if len(stroke.points_deg) == 1:
        sides = min(max(sides, MIN_CIRCLE_SIDES), MAX_CIRCLE_SIDES)
        radius_m = stroke.reach_m / (math.cos(math.pi / sides) if keep_out else 1)
        return _disc(stroke.points_deg[0], radius_m, sides, frame)
    path_m = _path_m(stroke.points_deg, frame)
    _check_line(path_m, name)
    line = shapely.LineString(path_m)
    if not keep_out:  # as QGroundControl draws a corridor
        return line.buffer(stroke.reach_m, cap_style="flat", join_style="mitre")
    quarter = math.ceil(min(max(sides, MIN_CIRCLE_SIDES), MAX_CIRCLE_SIDES) / 4)
    # GEOS may stretch a bend's sides by half, and smooths the line by 1% of the reach.
    reach_m = stroke.reach_m * (1 / math.cos(0.375 * math.pi / quarter) + 0.01)
    return line.buffer(reach_m, quad_segs=quarter)


def _check_line(path_m: Floats, name: str) -> None:
    """Widening or untangling a line takes time for every place where it crosses itself."""
    if len(path_m) > MAX_LINE_VERTICES:
        raise UserError(f"'{name}' has more than the limit of {MAX_LINE_VERTICES:,} vertices")
    edges = shapely.linestrings(np.stack([path_m[:-1], path_m[1:]], axis=1))
    tree, crossings = shapely.STRtree(edges), 0
    for edge in edges:
        crossings += len(tree.query(edge, "crosses"))  # each is met twice
        if crossings > 2 * MAX_CROSSINGS:
            raise UserError(f"'{name}' crosses itself past the limit of {MAX_CROSSINGS:,} times")


def _disc(centre_deg: Floats, radius_m: float, sides: int, frame: GeoFrame) -> shapely.Polygon:
    latitude, longitude, reach_m = np.tile([*centre_deg, radius_m], (sides, 1)).T
    bearings = np.linspace(0, 360, sides, endpoint=False)
    longitudes, latitudes, _ = ELLIPSOID.fwd(longitude, latitude, bearings, reach_m)
    return shapely.Polygon(frame.to_metres(latitudes, longitudes))


def _ring_m(ring_deg: Floats, frame: GeoFrame) -> Floats:
    return _path_m(_closed(ring_deg), frame)[:-1]


def _closed(ring: Floats) -> Floats:
    return np.vstack([ring, ring[:1]])


def _path_m(path_deg: Floats, frame: GeoFrame) -> Floats:
    """An edge is straight in degrees, the short way round, so a long one bends in metres."""
    corners_m = frame.to_metres(*path_deg.T)
    if len(path_deg) == 1 or np.abs(path_deg[:, 0]).max() > POLAR_DEG:
        return corners_m  # such edges would wind around the pole, which nobody means
    starts, edges = path_deg[:-1], np.diff(path_deg, axis=0)
    edges[:, 1] = (edges[:, 1] + 180) % 360 - 180
    chord_middles_m = (corners_m[:-1] + corners_m[1:]) / 2
    bend_m = np.linalg.norm(frame.to_metres(*(starts + edges / 2).T) - chord_middles_m, axis=1)
    most = max(1, min(MAX_EDGE_PIECES, 4 * MAX_EDGE_PIECES // len(edges)))
    pieces = np.ceil(np.sqrt(bend_m / CURVE_TOLERANCE_M)).clip(1, most).astype(int)
    edge = np.repeat(np.arange(len(edges)), pieces)
    share = (np.arange(len(edge)) - (pieces.cumsum() - pieces)[edge]) / pieces[edge]
    points_m = frame.to_metres(*(starts[edge] + share[:, None] * edges[edge]).T)
    return np.vstack([points_m, corners_m[-1:]])


def _polygon(rings: Rings, frame: GeoFrame, shape: Shape, keep_out: bool) -> BaseGeometry:
    name, rings_m = shape.name, [_ring_m(ring, frame) for ring in rings]
    if shape.traced and len(rings) == 1 and (walked := _walked(rings_m[0], name, keep_out)):
        return walked
    outer, *holes = (_simple(ring_m, frame, name) for ring_m in rings_m)
    if not holes:
        return outer
    if not shapely.intersects(outer, holes).all():
        raise UserError(
            f"'{name}' has a hole that lies outside it. Separate areas need a polygon each."
        )
    # Holes that touch the outline or each other break the standards, but are clear enough.
    result = outer.difference(shapely.union_all(holes))
    if result.is_empty:
        raise UserError(f"'{name}' is all hole. The outer ring must come first.")
    return result


def _walked(ring_m: Floats, name: str, keep_out: bool) -> BaseGeometry | None:
    """The ground within a walk that crosses itself only in small loops, as at its start."""
    polygon = shapely.Polygon(ring_m)
    if polygon.is_valid:
        return None
    _check_line(ring_m, name)
    whole = shapely.make_valid(polygon, method="structure", keep_collapsed=False)
    main = max(shapely.get_parts(whole), key=lambda part: part.area, default=None)
    if not main or main.area < (1 - MAX_OVERSHOOT_SHARE) * whole.area:
        return None
    if not shapely.dwithin(main, shapely.points(ring_m), RING_GAP_M).all():
        return None
    return whole if keep_out else main


def _simple(ring_m: Floats, frame: GeoFrame, name: str) -> shapely.Polygon:
    if len(ring_m) > MAX_RING_VERTICES:
        raise UserError(f"'{name}' has more than the limit of {MAX_RING_VERTICES:,} vertices")
    polygon = shapely.Polygon(ring_m)
    if polygon.is_valid:
        return shapely.remove_repeated_points(polygon)
    place = re.search(r"\[(\S+) (\S+)\]", shapely.is_valid_reason(polygon))
    latitude, longitude = frame.to_degrees([*map(float, place.groups())] if place else ring_m[0])
    raise UserError(
        f"'{name}' crosses or touches itself (a self-intersection) at latitude {latitude:.6f}, "
        f"longitude {longitude:.6f}. Put its corners in order around the edge."
    )
