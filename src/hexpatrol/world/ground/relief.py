"""The ground of a run, and the floor from which its layers are measured."""

from dataclasses import dataclass

import numpy as np
import shapely
from numba import njit
from scipy.ndimage import maximum_filter
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Floats
from hexpatrol.sites.terrain.heights import HeightMap, Terrain

_STRAY_M = 5.0  # a drone may be this far from where it thinks it is
_COARSENESS_SHARE = 0.1  # of a pixel's side, by which the ground in it may rise unrecorded


@dataclass(frozen=True, eq=False)
class Relief:
    """Heights are the map frame's z, which is measured from the datum."""

    surface: HeightMap
    floor: HeightMap  # never below the ground, and no steeper than a drone can follow

    @classmethod
    def flat(cls) -> "Relief":
        return cls(HeightMap.level(), HeightMap.level())

    @classmethod
    def of(cls, terrain: Terrain, region: BaseGeometry, slope: float, datum_m: float) -> "Relief":
        """For flights within `region`. `datum_m` is the terrain's height at z = 0."""
        surface = terrain.surface._replace(heights_m=terrain.surface.heights_m - datum_m)
        near = int(np.ceil(_STRAY_M / surface.pitch_m)) + 1
        around = region.buffer(2 * near * surface.pitch_m)
        under = shapely.contains_xy(around, *np.moveaxis(surface.nodes_m, -1, 0))
        known = under & np.isfinite(terrain.peaks_m)
        bound_m = maximum_filter(np.where(known, terrain.peaks_m - datum_m, -np.inf), 2 * near + 1)
        bound_m += terrain.error_m + _COARSENESS_SHARE * terrain.coarseness_m
        _drape(bound_m, slope * surface.pitch_m)
        return cls(surface, surface._replace(heights_m=bound_m))


@njit(cache=True)
def _drape(heights_m: Floats, drop_m: float) -> None:
    """Raise nodes until none is more than `drop_m` for each pitch below another."""
    rows, columns = heights_m.shape
    for way in (1, -1):
        for row in range(rows):
            r = row if way > 0 else rows - 1 - row
            for column in range(columns):
                c = column if way > 0 else columns - 1 - column
                for up, across in ((0, -1), (-1, -1), (-1, 0), (-1, 1)):
                    from_r, from_c = r + way * up, c + way * across
                    if 0 <= from_r < rows and 0 <= from_c < columns:
                        draped_m = heights_m[from_r, from_c] - drop_m * np.hypot(up, across)
                        heights_m[r, c] = max(heights_m[r, c], draped_m)
