"""The ground's heights on a square grid of the map frame."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Floats


class HeightMap(NamedTuple):
    """Bilinear between its nodes, and level beyond its edge. It has at least 2 × 2 nodes."""

    west_m: float  # of the first column
    south_m: float  # of the first row
    pitch_m: float
    heights_m: Floats  # shaped (rows, columns), from the south-west; NaN where unknown

    @classmethod
    def level(cls, height_m: float = 0.0) -> "HeightMap":
        return cls(0.0, 0.0, 1.0, np.full((2, 2), height_m))

    @property
    def nodes_m(self) -> Floats:
        """East and north, shaped (rows, columns, 2)."""
        north, east = np.indices(self.heights_m.shape) * self.pitch_m
        return np.dstack([self.west_m + east, self.south_m + north])

    @property
    def lit(self) -> Floats:
        """Each node's brightness under a light from the north-west: 1 where it is level."""
        north, east = np.nan_to_num(np.gradient(self.heights_m, self.pitch_m))
        facing = (1 + (east - north) / np.sqrt(2)) / np.sqrt(1 + east**2 + north**2)
        return np.asarray(0.45 + 0.55 * facing.clip(0))

    def at(self, points_m: ArrayLike) -> Floats:
        """The heights at points shaped (..., 2). NaN for a point that is NaN."""
        last = np.array(self.heights_m.shape[::-1]) - 1
        places = (np.asarray(points_m, float) - (self.west_m, self.south_m)) / self.pitch_m
        places = places.clip(0, last)
        corners = np.minimum(np.nan_to_num(places).astype(np.int64), last - 1)
        column, row = np.moveaxis(corners, -1, 0)
        east, north = np.moveaxis(places - corners, -1, 0)
        heights_m = self.heights_m
        low = heights_m[row, column] * (1 - east) + heights_m[row, column + 1] * east
        high = heights_m[row + 1, column] * (1 - east) + heights_m[row + 1, column + 1] * east
        return np.asarray(low * (1 - north) + high * north)


@dataclass(frozen=True, eq=False)
class Terrain:
    """What the elevation files say of a site, in metres above sea level."""

    surface: HeightMap
    peaks_m: Floats  # shaped as the surface: the files' highest in the square around each node
    lows_m: Floats  # and their lowest
    coarseness_m: float  # the longer side of the files' largest pixel
    error_m: float  # how far their heights may be off, relative to one another
    widened: Callable[[BaseGeometry], "Terrain"] | None = None  # reads its files again
