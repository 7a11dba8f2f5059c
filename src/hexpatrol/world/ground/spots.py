"""The ground to be watched, as spots a few metres apart, and the zones that they belong to."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.sites.site import Site
from hexpatrol.world.ground.lookout import Lookout
from hexpatrol.world.ground.sight import Scene, sees_each

MAX_SPOTS = 1_000_000
REST = "the rest"
SURE_SHARE = 0.85  # of a view's radius, on which a plan relies: no drone holds its line exactly
_SPOTS_A_RADIUS = 6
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
    points_m: Floats  # shaped (spots, 3), on the surface
    areas_m2: Floats  # that each stands for: none, if it marks an edge, a line or a point
    zones: tuple[SpotZone, ...]  # the last is the ground that lies in no other

    @classmethod
    def of(cls, site: Site, area: BaseGeometry, lookout: Lookout) -> "Spots":
        """`area` is where the drones patrol."""
        ground = shapely.union_all([site.area, *(zone.shape for zone in site.watched)])
        pitch_m = max(lookout.radius_m / _SPOTS_A_RADIUS, math.sqrt(ground.area / MAX_SPOTS))
        inner_m = _fill(ground, pitch_m)
        shapes = [site.area, *(zone.shape for zone in site.watched)]
        outlines_m = [_trace(shape, pitch_m) for shape in shapes]
        points_m = np.vstack([inner_m, *outlines_m])
        # Rounding puts a point of an outline on either side of it, so each remembers its shape.
        traced = np.repeat(np.arange(-1, len(shapes)), list(map(len, [inner_m, *outlines_m])))
        zones, in_none = [], np.ones(len(points_m), bool)
        for index, zone in enumerate(site.watched, start=1):
            members = (traced == index) | shapely.intersects_xy(zone.shape, points_m)
            zones.append(SpotZone(zone.name, zone.revisit_s or math.inf, np.flatnonzero(members)))
            in_none &= ~members
        zones.append(SpotZone(REST, site.revisit_s or math.inf, np.flatnonzero(in_none)))
        surface = lookout.relief.surface
        return cls(
            lookout,
            Scene.of(surface),
            area.buffer(-lookout.margin_m),
            np.column_stack([points_m, surface.at(points_m)]),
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
        lookout, seen = self.lookout, np.ones(len(spots), bool)
        floor_m = lookout.relief.floor.at(viewpoints_m)
        for camera, layer_m in set(zip(lookout.cameras, lookout.layers_m, strict=True)):
            eyes_m = np.column_stack([viewpoints_m, floor_m + layer_m])
            view = SURE_SHARE * camera.spread, camera.max_height_m
            seen &= sees_each(self.scene, eyes_m, self.points_m[spots], *view)
        return seen

    @cached_property
    def viewpoints_m(self) -> Floats:
        """For each spot, a safe place to see it from, as near above it as may be, or else NaN."""
        viewpoints_m = np.full((len(self), 2), np.nan)
        left, step_m = np.arange(len(self)), SURE_SHARE * self.lookout.radius_m / 2
        for offset_m in () if self.reach.is_empty else [0, *step_m * _AROUND]:
            tried_m = self.points_m[left, :2] + offset_m
            outside = ~shapely.contains_xy(self.reach, tried_m)
            ways = shapely.shortest_line(self.reach, shapely.points(tried_m[outside]))
            tried_m[outside] = shapely.get_coordinates(ways)[::2]
            seen = self.surely_seen(tried_m, left)
            viewpoints_m[left[seen]], left = tried_m[seen], left[~seen]
        return viewpoints_m

    @property
    def seeable(self) -> Bools:
        return np.asarray(np.isfinite(self.viewpoints_m[:, 0]))


def _fill(shape: BaseGeometry, pitch_m: float) -> Floats:
    west, south, east, north = shape.bounds
    axes = [
        np.arange(low + pitch_m / 2, high, pitch_m) for low, high in ((west, east), (south, north))
    ]
    points_m = np.dstack(np.meshgrid(*axes)).reshape(-1, 2)
    return np.asarray(points_m[shapely.contains_xy(shape, points_m)])


def _trace(shape: BaseGeometry, pitch_m: float) -> Floats:
    return np.unique(shapely.get_coordinates(shapely.segmentize(shape, pitch_m)), axis=0)
