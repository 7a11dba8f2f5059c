"""The ground to be watched, as spots a few metres apart, and the zones that they belong to."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.errors import UserError
from hexpatrol.sites.site import Site, Zone
from hexpatrol.sites.terrain.heights import HeightMap
from hexpatrol.world.ground.lookout import Lookout
from hexpatrol.world.ground.sight import Scene, sees_each, solid_part

MAX_SPOTS = 1_000_000
REST = "the rest"
WHOLE_SITE = "The whole site"  # as people are told of that, where there is no other zone
SURE_SHARE = 0.85  # of a view's radius, on which a plan relies: no drone holds its line exactly
_SPOTS_A_RADIUS = 6
_FEWEST_SPOTS_A_RADIUS = 2
_AROUND = np.exp(1j * np.arange(8) * math.pi / 4).view(float).reshape(-1, 2)


class SpotZone(NamedTuple):
    name: str
    limit_s: float  # infinite if it has none
    spots: Ints


@dataclass(frozen=True, eq=False)
class Spots:
    lookout: Lookout
    scene: Scene
    reach: BaseGeometry  # where a drone on patrol may be
    pitch_m: float
    points_m: Floats  # shaped (spots, 3), on the ground or on a roof; z is NaN where unknown
    areas_m2: Floats  # that each stands for: none, if it marks an edge, a line or a point
    zones: tuple[SpotZone, ...]  # the last is the ground that lies in no other

    @classmethod
    def of(cls, site: Site, area: BaseGeometry, lookout: Lookout) -> "Spots":
        """`area` is where the drones patrol."""
        shapes = [site.area, *(zone.shape for zone in site.watched)]
        ground = shapely.union_all(shapes)
        pitch_m = max(lookout.radius_m / _SPOTS_A_RADIUS, math.sqrt(ground.area / MAX_SPOTS))
        if pitch_m > (coarsest_m := lookout.radius_m / _FEWEST_SPOTS_A_RADIUS):
            raise UserError(
                f"{site.name}: a view {2 * lookout.radius_m:.3g} m wide can be followed over at "
                f"most {MAX_SPOTS * coarsest_m**2 / 1e6:.3g} km². Fly higher, or use a wider fov."
            )
        groups_m = [_fill(ground, pitch_m), *(_trace(shape, pitch_m) for shape in shapes)]
        points_m = np.vstack(groups_m)
        # Rounding puts a point of an outline on either side of it, so each remembers its shape.
        traced = np.repeat(np.arange(-1, len(shapes)), list(map(len, groups_m)))
        zones, in_none = [], np.ones(len(points_m), bool)
        for index, zone in enumerate(site.watched, start=1):
            members = np.union1d(np.flatnonzero(traced == index), _within(zone.shape, points_m))
            zones.append(SpotZone(zone.name, zone.revisit_s or math.inf, members))
            in_none[members] = False
        zones.append(SpotZone(REST, site.revisit_s or math.inf, np.flatnonzero(in_none)))

        surface = lookout.relief.surface
        parts = shapely.get_parts(area.buffer(-lookout.margin_m))
        return cls(
            lookout,
            Scene.of(surface, _obstacles(site)),
            max(parts, key=lambda part: part.area, default=shapely.Polygon()),
            pitch_m,
            on_ground_m(site, surface, points_m),
            np.where(traced < 0, pitch_m**2, 0.0),
            tuple(zones),
        )

    def __len__(self) -> int:
        return len(self.points_m)

    @cached_property
    def limits_s(self) -> Floats:
        """Each spot's limit. Where zones overlap, the shortest."""
        limits_s = np.full(len(self), np.inf)
        for zone in self.zones:
            limits_s[zone.spots] = np.minimum(limits_s[zone.spots], zone.limit_s)
        return limits_s

    def surely_seen(self, viewpoints_m: Floats, spots: Ints) -> Bools:
        """Whether every drone would see each of these spots from its viewpoint, shaped (n, 2)."""
        return self._surely_seen(viewpoints_m, self.points_m[spots])

    def _surely_seen(self, viewpoints_m: Floats, points_m: Floats) -> Bools:
        seen = np.ones(len(points_m), bool)
        floor_m = self.lookout.relief.floor.at(viewpoints_m)
        for camera, layer_m in self.lookout.views:
            eyes_m = np.column_stack([viewpoints_m, floor_m + layer_m])
            view = SURE_SHARE * camera.spread, camera.max_height_m
            seen &= sees_each(self.scene, eyes_m, points_m, *view)
        return seen

    def nearest_in_reach_m(self, points_m: Floats) -> Floats:
        shapely.prepare(self.reach)
        nearest_m, outside = points_m.copy(), ~shapely.contains_xy(self.reach, points_m)
        ways = shapely.shortest_line(self.reach, shapely.points(points_m[outside]))
        nearest_m[outside] = shapely.get_coordinates(ways)[::2]
        return nearest_m

    @cached_property
    def viewpoints_m(self) -> Floats:
        return self.viewpoints_of(self.points_m)

    def viewpoints_of(self, points_m: Floats) -> Floats:
        """For each point, a safe place to see it from, as near above it as may be, or else NaN."""
        viewpoints_m = np.full((len(points_m), 2), np.nan)
        left = np.flatnonzero(np.isfinite(points_m[:, 2]))
        step_m = SURE_SHARE * self.lookout.radius_m / 2
        for offset_m in () if self.reach.is_empty else [0, *step_m * _AROUND]:
            tried_m = self.nearest_in_reach_m(points_m[left, :2] + offset_m)
            seen = self._surely_seen(tried_m, points_m[left])
            viewpoints_m[left[seen]], left = tried_m[seen], left[~seen]
        return viewpoints_m

    @cached_property
    def seeable(self) -> Bools:
        return np.asarray(np.isfinite(self.viewpoints_m[:, 0]))


def _fill(shape: BaseGeometry, pitch_m: float) -> Floats:
    """The nodes of a square grid that lie in a shape, found a row at a time."""
    west, south, east, north = shape.bounds
    polygons = shapely.MultiPolygon([part for part in shapely.get_parts(shape) if part.area])
    ys_m = np.arange(south + pitch_m / 2, north + pitch_m, pitch_m)
    rows = shapely.linestrings([[(west, y_m), (east, y_m)] for y_m in ys_m])
    chords = shapely.get_parts(shapely.intersection(rows, polygons))
    from_m, y_m, to_m, _ = shapely.bounds(chords[shapely.length(chords) > 0]).T
    first, end = np.ceil((np.array([from_m, to_m]) - west) / pitch_m - 0.5).astype(np.int64)
    counts = end - first
    columns = np.arange(counts.sum()) + np.repeat(end - counts.cumsum(), counts)
    return np.column_stack([west + (columns + 0.5) * pitch_m, np.repeat(y_m, counts)])


def _trace(shape: BaseGeometry, pitch_m: float) -> Floats:
    return np.unique(shapely.get_coordinates(shapely.segmentize(shape, pitch_m)), axis=0)


def _within(shape: BaseGeometry, points_m: Floats) -> Ints:
    (west, south, east, north), (x_m, y_m) = shape.bounds, points_m.T
    near = np.flatnonzero((x_m >= west) & (x_m <= east))
    near = near[(y_m[near] >= south) & (y_m[near] <= north)]
    return near[shapely.intersects_xy(shape, points_m[near])]


def _obstacles(site: Site) -> list[Zone]:
    return [zone for zone in (*site.no_fly, *site.overflown) if zone.height_m]


def on_ground_m(site: Site, surface: HeightMap, points_m: Floats) -> Floats:
    """Each point with the z of its ground or roof. That is NaN beyond the edge of a terrain."""
    heights_m, roofs_m = surface.at(points_m), np.zeros(len(points_m))
    for zone in _obstacles(site):
        under = _within(solid_part(zone), points_m)
        roofs_m[under] = np.maximum(roofs_m[under], zone.height_m or 0)
    if surface.heights_m.shape != HeightMap.level().heights_m.shape:
        places = (points_m - (surface.west_m, surface.south_m)) / surface.pitch_m
        last = np.array(surface.heights_m.shape[::-1]) - 1
        heights_m[((places < -0.5) | (places > last + 0.5)).any(axis=1)] = np.nan
    return np.column_stack([points_m, heights_m + roofs_m])
