"""Gives a site its terrain, and refuses ground that the files do not know."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.files import file_stamps
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.geometry.shapes import clean_name
from hexpatrol.sites.site import Site
from hexpatrol.sites.terrain.heights import HeightMap, Terrain
from hexpatrol.sites.terrain.mosaic import Mosaic, pixel_sizes_m, read_mosaic
from hexpatrol.sites.terrain.raster import opened
from hexpatrol.sites.terrain.sampling import Lattice

NEAR_M = 10.0  # ground must be known this far around what is flown over or watched
AROUND_M = 100.0  # and is read this far, where it is known
MAX_NODES = 2_500_000
_PADS_M = 600.0  # the pitch leaves room for a flight that goes this far outside the area
_USUAL_NODES = 700_000
_PITCHES_M = 2, 5  # the least, and the most that a coarse file calls for
# Relative to the pads. It gives a survey 1 m, and SRTM 6 m or, at 90 m a pixel, its stated 10 m.
_ERROR_SHARE, _ERRORS_M = 0.2, (1.0, 10.0)
_CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])


@dataclass(frozen=True)
class TerrainFiles:
    """All that is needed to read more of a site's ground."""

    files: tuple[tuple[float, Path], ...]  # each with the size of its pixels in metres
    frame: GeoFrame
    error_m: float | None  # as the user gave it
    lattice: Lattice
    needed: BaseGeometry

    def covering(self, shape: BaseGeometry) -> Terrain:
        lattice = self.lattice
        if _joined(lattice, _lattice(shape, lattice.pitch_m, AROUND_M / 2)) != lattice:
            lattice = _joined(lattice, _lattice(shape, lattice.pitch_m, AROUND_M))
        return _read(replace(self, needed=shapely.union(self.needed, shape), lattice=lattice))


def with_terrain(site: Site, paths: tuple[Path, ...], error_m: float | None) -> Site:
    assert site.frame is not None
    files = tuple(zip(pixel_sizes_m(paths, site.frame), paths, strict=True))
    west, south, east, north = site.outline.bounds
    room_m2 = (east - west + 2 * _PADS_M) * (north - south + 2 * _PADS_M)
    fine_m = np.clip(min(files)[0] / 2, *_PITCHES_M)
    pitch_m = float(math.ceil(max(fine_m, math.sqrt(room_m2 / _USUAL_NODES))))
    # A void may be closed off as a no-fly zone, unless that has a height and may be overflown.
    overflown = [zone.shape.intersection(site.outline) for zone in site.no_fly if zone.height_m]
    needed = shapely.union_all([site.area, *overflown, *(zone.shape for zone in site.watched)])
    lattice = _lattice(shapely.union(needed.envelope, site.outline.envelope), pitch_m, AROUND_M)
    terrain = _read(TerrainFiles(files, site.frame, error_m, lattice, needed))
    doubts = []
    for path in paths:
        with opened(path, site.frame) as raster:
            if raster.may_be_feet:
                doubts.append(
                    f"WARNING: {clean_name(path.name)} is mapped in feet, but gives its heights no "
                    "unit. They are read as metres."
                )
    return replace(site, terrain=terrain, left_out=(*site.left_out, *doubts))


def _lattice(shape: BaseGeometry, pitch_m: float, around_m: float) -> Lattice:
    west, south, east, north = shape.bounds
    columns, rows = (
        range(
            math.floor((low - around_m) / pitch_m) - 1, math.ceil((high + around_m) / pitch_m) + 2
        )
        for low, high in ((west, east), (south, north))
    )
    return Lattice(pitch_m, columns, rows)


def _joined(one: Lattice, other: Lattice) -> Lattice:
    pairs = (one.columns, other.columns), (one.rows, other.rows)
    return Lattice(
        one.pitch_m, *(range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)
    )


@lru_cache(maxsize=2)
def _mosaic(
    files: tuple[tuple[float, Path], ...], frame: GeoFrame, lattice: Lattice, stamps: object
) -> Mosaic:
    """The stamps only keep an edited file out of the cache."""
    return read_mosaic(files, frame, lattice)


def _read(source: TerrainFiles) -> Terrain:
    lattice, pitch_m = source.lattice, source.lattice.pitch_m
    if math.prod(lattice.shape) > MAX_NODES:
        raise UserError("terrain: the flight reaches too far outside the area. Is a pad mistyped?")
    paths = [path for _, path in source.files]
    mosaic = _mosaic(source.files, source.frame, lattice, file_stamps(paths))
    west_m, south_m = lattice.columns.start * pitch_m, lattice.rows.start * pitch_m
    surface = HeightMap(west_m, south_m, pitch_m, mosaic.heights_m)
    # A height between nodes takes in those up to a diagonal away.
    near = source.needed.buffer(max(NEAR_M, 1.5 * pitch_m), quad_segs=4)
    nodes_m = surface.nodes_m
    needed = shapely.contains_xy(near, nodes_m[..., 0], nodes_m[..., 1])
    if (unknown := needed & np.isnan(mosaic.heights_m)).any():
        raise _refusal(source, nodes_m[unknown], all_of_it=unknown.sum() == needed.sum())
    coarseness_m = float(mosaic.coarseness_m[needed].max())
    error_m = source.error_m
    if error_m is None:
        error_m = round(float(np.clip(_ERROR_SHARE * coarseness_m, *_ERRORS_M)), 2)
    error_m += float(mosaic.mismatch_m[needed].max())
    return Terrain(surface, mosaic.peaks_m, mosaic.lows_m, coarseness_m, error_m, source.covering)


def _refusal(source: TerrainFiles, unknown_m: Floats, all_of_it: bool) -> UserError:
    under_m = unknown_m[shapely.intersects_xy(source.needed, unknown_m)]
    places_m = under_m if len(under_m) else unknown_m
    place_m = places_m[len(places_m) // 2]
    latitude, longitude = source.frame.to_degrees(place_m)
    place = f"latitude {latitude:.6f}, longitude {longitude:.6f}"
    extent = f"{len(unknown_m) * source.lattice.pitch_m**2:,.0f} m²"
    extent = "All of the ground is" if all_of_it else f"About {extent} on or near the flight are"
    for _, path in source.files:
        with opened(path, source.frame) as raster:
            # A square that straddles the file's edge is no void.
            square = raster.to_pixels(place_m + source.lattice.pitch_m / 2 * _CORNERS)
            if ((square >= -0.5) & (square <= np.array(raster.size) - 0.5)).all():
                return UserError(
                    f"terrain: {path} has a void at {place}. {extent} unknown. Add a file that "
                    "covers it, or make it a no-fly zone."
                )
    names = ", ".join(clean_name(path.name) for _, path in source.files[:3])
    names += " and the rest" * (len(source.files) > 3)
    return UserError(
        f"terrain: the ground at {place} lies outside {names}. "
        f"{extent} unknown. Add a file that covers it, and {NEAR_M:g} m around it."
    )
