"""Decides which shapes bear on an outline. Each is used, refused by name, or named as left out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.geometry.drawing import is_ring
from hexpatrol.sites.geometry.projection import project, rough_bounds, sketch
from hexpatrol.sites.geometry.shapes import Role, Shape, Stroke
from hexpatrol.sites.left_out import LeftOut
from hexpatrol.sites.options import DEFAULT_PRIORITY, SiteOptions
from hexpatrol.sites.roles import UNSETTLED, listing
from hexpatrol.sites.site import Site, Zone

# Zones outside the area are kept this far out, since pads and the ways to them may lie there.
ZONE_REACH_M = 10_000
OVERHEAD_MARGIN_M = 30.0  # for uneven ground, and errors of height
UNCLEAR_REACH_M = 10.0  # how near a point or line without a role must be to matter
WATCH_REACH_HEXES = 1.5  # a corner of the area may be this far from every centre
_FAR_SIDE_M = 10_000_000
_OVERLAP_M2 = 0.01
_ON_THE_EDGE_M = 0.5


@dataclass
class SiteFile:
    path: Path
    shapes: Sequence[Shape]
    left_out: LeftOut


def near_shapes(
    file: SiteFile, frame: GeoFrame, outline: BaseGeometry, options: SiteOptions
) -> list[Shape]:
    """Those that a flight over the outline could meet, or should watch."""
    room_m = options.top_m + OVERHEAD_MARGIN_M
    near = []
    for shape in file.shapes:
        if shape.role is Role.IGNORE:
            file.left_out.add(shape.name, "as the file or an option asks")
        elif shape.role in (Role.AREA, Role.SURVEY):
            file.left_out.add(shape.name, "as the area is another")
        elif shape.role is not Role.FENCE and not _is_near(shape, frame, outline, options):
            file.left_out.add(shape.name, f"over {ZONE_REACH_M / 1000:g} km away")
        elif shape.role is Role.NO_FLY and shape.floor.height_m >= room_m:
            reason = f"passing overhead, well above the ceiling of {options.top_m:g} m"
            file.left_out.add(shape.name, reason, f"from {shape.floor.written}")
        else:
            near.append(shape)
    return near


def _is_near(shape: Shape, frame: GeoFrame, outline: BaseGeometry, options: SiteOptions) -> bool:
    shape = shape.widened(options.clearance_m or UNCLEAR_REACH_M)
    if within(shape, frame, outline, ZONE_REACH_M):
        return True
    if (swapped := _swapped(shape)) and within(swapped, frame, outline, 0):
        raise UserError(
            f"'{shape.name}' lies far from the site, but on it with latitude and longitude "
            "swapped. One of the two has them in the wrong order."
        )
    return False


def within(shape: Shape, frame: GeoFrame, outline: BaseGeometry, reach_m: float) -> bool:
    # The far side of the Earth projects to a ring around everything.
    if np.linalg.norm(frame.to_metres(*shape.points_deg.T), axis=1).min() > _FAR_SIDE_M:
        return False
    return bool(rough_bounds(shape, frame).distance(outline.envelope) <= reach_m)


def _swapped(shape: Shape) -> Shape | None:
    if np.abs(shape.points_deg[:, 1]).max() > 90:
        return None
    strokes = [Stroke(stroke.points_deg[:, ::-1], stroke.reach_m) for stroke in shape.strokes]
    polygons = [[rings[0][:, ::-1]] for rings in shape.polygons]
    return replace(shape, polygons=polygons, strokes=strokes)


def no_fly_zones(file: SiteFile, frame: GeoFrame, clearance_m: float | None) -> list[Zone]:
    shapes = [_filled(shape) for shape in file.shapes if shape.role is Role.NO_FLY]
    if clearance_m:
        shapes = [_with_paths(shape).widened(clearance_m) for shape in shapes]
    if unread := [shape for shape in shapes if math.isnan(shape.height_m or 0)]:
        raise UserError(
            f"the height of these no-fly zones is not a plain number above 0:{listing(unread)}"
            "Give 'height_m' in metres above the ground, or leave it empty."
        )
    zones = [
        Zone(shape.name, project(shape, frame, keep_out=True), height_m=shape.height_m)
        for shape in shapes
        if not shape.is_bare
    ]
    if bare := _outside(zones, [shape for shape in shapes if shape.is_bare], frame, file.left_out):
        raise UserError(
            f"these no-fly points and lines have no size:{listing(bare)}"
            "Say how far to keep from them with --clearance M, or in the file give each point a "
            "'radius' and each line a 'width', in metres."
        )
    return zones


def _filled(shape: Shape) -> Shape:
    """A wall with a width shuts off what it surrounds, too."""
    rings = [[stroke.points_deg] for stroke in shape.strokes if is_ring(stroke.points_deg)]
    return replace(shape, polygons=[*shape.polygons, *rings], traced=True) if rings else shape


def _with_paths(shape: Shape) -> Shape:
    """What was taken for a ring may still be a wire or some masts, to keep clear of."""
    paths = [Stroke(rings[0]) for rings in shape.polygons if shape.traced or shape.unclosed]
    return replace(shape, strokes=[*shape.strokes, *paths])


def _never_overflown(zones: Sequence[Zone]) -> BaseGeometry:
    """An obstacle's height says nothing of what else stands on it."""
    return shapely.union_all([zone.shape for zone in zones if zone.height_m is None])


def _outside(
    zones: Sequence[Zone], shapes: Sequence[Shape], frame: GeoFrame, left_out: LeftOut
) -> list[Shape]:
    """Without the points and lines that only label or outline a no-fly zone."""
    if not any(shape.is_bare for shape in shapes):
        return list(shapes)
    closed = _never_overflown(zones).buffer(_ON_THE_EDGE_M)
    shapely.prepare(closed)
    outside = []
    for shape in shapes:
        if shape.is_bare and closed.covers(sketch(shape, frame)):
            left_out.add(shape.name, "inside a no-fly zone")
        else:
            outside.append(shape)
    return outside


def check_some_area(site: Site, shapes: Sequence[Shape]) -> None:
    if site.area.is_empty:
        names = {zone.name for zone in site.no_fly if zone.shape.intersects(site.outline)}
        over = [shape for shape in shapes if shape.role is Role.NO_FLY and shape.name in names]
        permit = "If you may fly in a geozone that is not prohibited, --ignore NAME lifts it."
        raise UserError(
            f"the site has no cells: no-fly zones cover all of it:{listing(over)}"
            f"{permit * any(shape.optional and not shape.is_bare for shape in over)}".rstrip()
        )


def unclear_zones(file: SiteFile, site: Site, frame: GeoFrame, options: SiteOptions) -> list[Zone]:
    """A shape without a role is harmless only if it misses the area, or holds all of it."""
    shapes = [shape for shape in file.shapes if shape.role in UNSETTLED and not shape.only_watched]
    reach_m = max(options.clearance_m or 0, UNCLEAR_REACH_M)
    cutting, outside = [], []
    flown = site.outline.difference(_never_overflown(site.no_fly)) if shapes else site.area
    for shape in _outside(site.no_fly, shapes, frame, file.left_out):
        ground = sketch(shape, frame)
        inside_m2 = ground.intersection(flown).area if ground.area else 0
        if inside_m2 <= _OVERLAP_M2 and (ground.area or ground.distance(flown) > reach_m):
            file.left_out.add(shape.name, "without a role and outside the area")
            outside.append(Zone(shape.name, ground))
        elif shape.role is Role.UNCLEAR and site.area.difference(ground).area <= _OVERLAP_M2:
            file.left_out.add(shape.name, "without a role and around the whole area")
        else:
            cutting.append(shape)
    if cutting:
        raise UserError(
            f"these reach into the area, and may be obstacles:{listing(cutting)}"
            "Say what each is with --avoid NAME, --priority NAME or --ignore NAME."
        )
    return outside


def check_fences(file: SiteFile, site: Site, frame: GeoFrame) -> None:
    """An inclusion fence among a file of zones is harmless only if it holds the whole area."""
    for shape in file.shapes:
        if shape.role is Role.FENCE:
            if not sketch(shape, frame).buffer(_ON_THE_EDGE_M).covers(site.area):
                raise UserError(
                    f"the site reaches outside its inclusion fence '{shape.name}'. Put the fence "
                    "in the site file, or leave it out with --ignore NAME."
                )
            if not shape.revisit_s:
                file.left_out.add(shape.name, "as it is a fence around the whole area")


def priority_zones(file: SiteFile, site: Site, frame: GeoFrame, options: SiteOptions) -> list[Zone]:
    """A zone that holds no cell's centre, such as a gate in the edge, takes in the nearest."""
    hex_size_m = options.hex_size_m
    zones, corner_m = [], hex_size_m / np.sqrt(3)
    for shape in (shape for shape in file.shapes if shape.role is Role.PRIORITY):
        # A point marks its own cell, and a line every cell that it crosses.
        ground = project(shape.widened(hex_size_m / 2 if shape.is_points else corner_m), frame)
        centres_m = _centres_around(ground, site.area, options)
        if not shapely.contains_xy(ground, centres_m).any():
            centres = shapely.points(centres_m)
            distances_m = shapely.distance(sketch(shape, frame), centres)
            if distances_m.min(initial=np.inf) > WATCH_REACH_HEXES * hex_size_m:
                file.left_out.add(shape.name, "as no cell is near enough to watch it")
                continue
            if distances_m.min() > corner_m:
                file.left_out.add(shape.name, "as it lies in no cell, so the nearest is watched")
            ground = ground.union(centres[distances_m.argmin()].buffer(hex_size_m / 2, quad_segs=3))
        zones.append(Zone(shape.name, ground, shape.priority or DEFAULT_PRIORITY))
    return zones


def _centres_around(zone: BaseGeometry, area: BaseGeometry, options: SiteOptions) -> Floats:
    reach_m = WATCH_REACH_HEXES * options.hex_size_m
    around = zone.envelope.buffer(reach_m).intersection(area.envelope)
    if around.is_empty:
        return np.empty((0, 2))
    centres_m = options.hex_centres_m(around.bounds)
    return centres_m[shapely.contains_xy(area, centres_m)]
