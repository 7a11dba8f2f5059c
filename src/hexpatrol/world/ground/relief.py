"""The ground of a run, and the floor from which its layers are measured."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import shapely
from numba import njit
from scipy.ndimage import maximum_filter, minimum_filter
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Floats
from hexpatrol.sites.site import Zone
from hexpatrol.sites.terrain.heights import HeightMap, Terrain
from hexpatrol.world.ground.sight import height_at

HEIGHT_ERROR_M = 2.0  # a drone may be this far above or below where it thinks it is
_STRAY_M = 3.0  # and this far beside it
_COARSENESS_SHARE = 0.1  # of a pixel's side, by which the ground in it may rise unrecorded
_SKIRT_M = 60.0  # of floor around the region, for drones that look ahead or stray
_ZIGZAG = 1.083  # the most by which a way along a grid's rows and diagonals beats a straight one
_SLOPE_STEPS = 16
_SQUARE_M = 16.0

HeightAt = Callable[[float, float], float]


@dataclass(frozen=True, eq=False)
class Relief:
    """Heights are the map frame's z, which is measured from the datum."""

    surface: HeightMap
    floor: HeightMap  # never below the ground, and no steeper than a drone can follow
    datum_amsl_m: float | None = None  # None where the ground is taken to be flat
    lowest_m: float = 0.0  # that the ground under the flight may be
    obstacles: tuple[Zone, ...] = ()  # those that are overflown

    @classmethod
    def flat(cls) -> "Relief":
        return cls(HeightMap.level(), HeightMap.level())

    @classmethod
    def of(cls, terrain: Terrain, region: BaseGeometry, slope: float, datum_m: float) -> "Relief":
        """For flights within `region`. `datum_m` is the terrain's height at z = 0."""
        envelope = Envelope.of(terrain, region, datum_m)
        return cls(envelope.surface, envelope.floor(slope, slope, math.inf), datum_m)

    @cached_property
    def plain(self) -> bool:
        """Flat, with nothing on it that is overflown."""
        return self.datum_amsl_m is None and not self.obstacles

    @cached_property
    def floors_m(self) -> tuple[float, float]:
        """The floor's lowest and highest."""
        return float(self.floor.heights_m.min()), float(self.floor.heights_m.max())

    @property
    def level(self) -> bool:
        return self.floors_m[0] == self.floors_m[1]

    @cached_property
    def steepest(self) -> float:
        """Of the floor's slopes."""
        rises_m = (np.abs(np.diff(self.floor.heights_m, axis=axis)).max() for axis in (0, 1))
        return _ZIGZAG * float(max(rises_m)) / self.floor.pitch_m

    @property
    def tallest_m(self) -> float:
        return max((zone.height_m or 0.0 for zone in self.obstacles), default=0.0)

    @property
    def summary(self) -> list[int]:
        """Whole metres that tell two floors apart, yet not two computers' roundings of one."""
        bands = [np.array_split(self.floor.heights_m, 2, axis) for axis in (0, 1)]
        means_m = [band.mean() for halves in bands for band in halves]
        figures_m = (self.datum_amsl_m or 0.0, *self.floors_m, *means_m, self.tallest_m)
        return [math.floor(figure_m + 1 / math.e) for figure_m in figures_m]

    # One point at a time, for code that runs on every tick.

    @cached_property
    def floor_at(self) -> HeightAt:
        return _sampler(self.floor)

    def over_floor(self, position: tuple[float, float, float]) -> tuple[float, float, float]:
        """The position with its height measured from the floor."""
        if self.plain:
            return position
        x, y, z = position
        return x, y, z - self.floor_at(x, y)

    @cached_property
    def surface_at(self) -> HeightAt:
        """Unknown ground lies outside the airspace, and counts as the lowest that is known."""
        heights_m = self.surface.heights_m
        known_m = np.nan_to_num(heights_m, nan=np.nanmin(heights_m))
        return _sampler(self.surface._replace(heights_m=known_m))

    def obstacle_m(self, x: float, y: float) -> float:
        """The height of what stands on the ground here."""
        if not self.obstacles:
            return 0.0
        square = x // _SQUARE_M, y // _SQUARE_M
        if (near := self._obstacles_near.get(square)) is None:
            box = shapely.box(*((corner + far) * _SQUARE_M for far in (0, 1) for corner in square))
            near = [zone for zone in self.obstacles if zone.shape.intersects(box)]
            self._obstacles_near[square] = near
        under = (zone for zone in near if shapely.intersects_xy(zone.shape, x, y))
        return max((zone.height_m or 0.0 for zone in under), default=0.0) if near else 0.0

    @cached_property
    def _obstacles_near(self) -> dict[tuple[float, float], list[Zone]]:
        return {}


@dataclass(frozen=True, eq=False)
class Envelope:
    """What the ground can lie between, around each place where a drone may believe itself."""

    surface: HeightMap
    highs: HeightMap  # minus infinity outside the region
    lows_m: Floats  # on the same grid, and infinity outside the region
    span_m: float  # from the file's lowest ground to its highest
    unknown_m: Floats  # the places that the file does not know, shaped (places, 2)

    @classmethod
    def of(
        cls, terrain: Terrain, region: BaseGeometry, datum_m: float, doubt_m: float = 0.0
    ) -> "Envelope":
        """`datum_m` is the terrain's height at z = 0. `doubt_m` adds to the file's error."""
        surface, pitch_m = terrain.surface, terrain.surface.pitch_m
        origin_m = np.array([surface.west_m, surface.south_m])
        first = np.floor((np.array(region.bounds[:2]) - _SKIRT_M - origin_m) / pitch_m).astype(int)
        last = np.ceil((np.array(region.bounds[2:]) + _SKIRT_M - origin_m) / pitch_m).astype(int)
        columns, rows = map(np.arange, first, last + 1)

        def window(heights_m: Floats) -> Floats:
            clipped = rows.clip(0, len(heights_m) - 1), columns.clip(0, heights_m.shape[1] - 1)
            held = np.outer(clipped[0] == rows, clipped[1] == columns)
            return np.where(held, heights_m[np.ix_(*clipped)] - datum_m, np.nan)

        peaks_m, lows_m = window(terrain.peaks_m), window(terrain.lows_m)
        west_m, south_m = (origin_m + first * pitch_m).tolist()
        grid = HeightMap(west_m, south_m, pitch_m, peaks_m)
        nodes_m = grid.nodes_m
        under = shapely.contains_xy(region.buffer(1.5 * pitch_m), nodes_m[..., 0], nodes_m[..., 1])
        known = np.isfinite(peaks_m + lows_m)
        size = 2 * math.ceil(_STRAY_M / pitch_m) + 3
        peaks_m = np.where(under, maximum_filter(np.where(known, peaks_m, -np.inf), size), -np.inf)
        lows_m = np.where(under, minimum_filter(np.where(known, lows_m, np.inf), size), np.inf)
        error_m = terrain.error_m + doubt_m + HEIGHT_ERROR_M
        return cls(
            surface._replace(heights_m=surface.heights_m - datum_m),
            grid._replace(heights_m=peaks_m + error_m + _COARSENESS_SHARE * terrain.coarseness_m),
            lows_m - error_m,
            float(peaks_m.max() - lows_m.min()),
            nodes_m[under & ~known],
        )

    def gaps_m(self, slope: float) -> Floats:
        """How far the lowest floor of that slope may be above the ground, at each node."""
        return self._draped(self.highs.heights_m, slope) - self.lows_m

    def floor(self, gentle: float, steepest: float, room_m: float) -> HeightMap:
        """Of the gentle slope, but steeper where it would be more than `room_m` above the ground.

        The steepest must fit in that room.
        """
        floor_m = self._draped(self.highs.heights_m, gentle)
        if (floor_m - self.lows_m).max() > room_m:
            slopes = np.linspace(gentle, steepest, _SLOPE_STEPS + 1).tolist()
            least = bisect_left(slopes, True, key=lambda slope: self.gaps_m(slope).max() <= room_m)
            floor_m = np.minimum(floor_m, -self._draped(-self.lows_m - room_m, slopes[least]))
        return self.highs._replace(heights_m=floor_m)

    def _draped(self, heights_m: Floats, slope: float) -> Floats:
        draped_m = heights_m.copy()
        _drape(draped_m, slope * self.highs.pitch_m / _ZIGZAG)
        return draped_m


def _sampler(ground: HeightMap) -> HeightAt:
    sample = partial(_height_at, *map(float, ground[:3]), np.ascontiguousarray(ground.heights_m))
    sample(0.0, 0.0)  # compile it now, not between two set-points
    return sample


@njit(cache=True)
def _height_at(
    west_m: float, south_m: float, pitch_m: float, heights_m: Floats, x: float, y: float
) -> float:
    """Numba is several times slower to take a tuple than its fields."""
    if math.isnan(x + y):
        return math.nan
    return height_at(HeightMap(west_m, south_m, pitch_m, heights_m), x, y)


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
                        pitches = math.sqrt(2) if up and across else 1.0
                        draped_m = heights_m[from_r, from_c] - drop_m * pitches
                        heights_m[r, c] = max(heights_m[r, c], draped_m)
