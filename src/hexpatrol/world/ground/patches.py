"""The ground that no safe viewpoint can see, in patches that a person can find."""

from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Floats, Ints
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.world.ground.spots import SURE_SHARE, Spots


class Cause(str, Enum):
    NO_TERRAIN = "no_terrain"
    TOO_FAR = "too_far"  # from where a drone may be
    TOO_DEEP = "too_deep"  # for the camera's resolution
    HIDDEN = "hidden"


class Patch(NamedTuple):
    zone: str
    cause: Cause
    area_m2: float  # none, for an edge, a line or a point
    points_m: Floats  # shaped (spots, 2)
    pitch_m: float

    @property
    def place_m(self) -> Floats:
        """The spot that is nearest to its middle."""
        distances_m = np.hypot(*(self.points_m - self.points_m.mean(axis=0)).T)
        return np.asarray(self.points_m[distances_m.argmin()])

    @property
    def shape(self) -> BaseGeometry:
        """The squares that hold its spots, for drawing."""
        corners = np.unique(np.rint((self.points_m - self.points_m[0]) / self.pitch_m), axis=0)
        squares = shapely.coverage_union_all(shapely.box(*corners.T, *(corners + 1).T))
        return shapely.transform(squares, lambda xy: (xy - 0.5) * self.pitch_m + self.points_m[0])

    def to_json(self, frame: GeoFrame | None) -> dict[str, Any]:
        place = dict(zip("xy", self.place_m.round(1).tolist(), strict=True))
        if frame:
            place["lat"], place["lon"] = frame.to_degrees(self.place_m).round(6).tolist()
        area_m2 = round(self.area_m2, 1)
        return {"zone": self.zone, "cause": self.cause.value, "area_m2": area_m2, **place}


def _causes(spots: Spots, unseeable: Ints) -> Ints:
    """Places in `Cause`: the first that holds for some drone at the nearest safe place."""
    points_m = spots.points_m[unseeable]
    too_far, too_deep = np.full((2, len(unseeable)), spots.reach.is_empty)
    if not spots.reach.is_empty:
        nearest_m = spots.nearest_in_reach_m(points_m[:, :2])
        distances_m = np.hypot(*(nearest_m - points_m[:, :2]).T)
        depths_m = spots.lookout.relief.floor.at(nearest_m) - points_m[:, 2]
        for camera, layer_m in spots.lookout.views:
            too_far |= distances_m > SURE_SHARE * camera.spread * np.abs(depths_m + layer_m)
            too_deep |= depths_m + layer_m > camera.max_height_m
    hidden = np.ones(len(unseeable), bool)
    return np.asarray(np.argmax([np.isnan(points_m[:, 2]), too_far, too_deep, hidden], axis=0))


def unseeable_patches(spots: Spots) -> list[Patch]:
    """Each lies in one zone and has one cause. The largest comes first."""
    if spots.seeable.all():
        return []
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    patches = []
    for zone in spots.zones:
        unseeable = zone.spots[~spots.seeable[zone.spots]]
        causes = _causes(spots, unseeable)
        for cause in np.unique(causes):
            members = unseeable[causes == cause]
            points_m = spots.points_m[members, :2]
            pairs = KDTree(points_m).query_pairs(1.5 * spots.pitch_m, output_type="ndarray")
            links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(members),) * 2)
            labels = connected_components(links, directed=False)[1]
            for part in np.split(labels.argsort(kind="stable"), np.bincount(labels).cumsum()[:-1]):
                area_m2 = float(spots.areas_m2[members[part]].sum())
                patch = Patch(zone.name, list(Cause)[cause], area_m2, points_m[part], spots.pitch_m)
                patches.append(patch)
    return sorted(patches, key=lambda patch: (-patch.area_m2, -len(patch.points_m)))
