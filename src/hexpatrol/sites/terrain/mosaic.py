"""Several elevation files as one. Where they overlap, the finer wins."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.terrain.raster import opened
from hexpatrol.sites.terrain.sampling import Lattice, pixel_sides_m, sample

_WHOLE = 1 - 1e-9  # the weight of a probe that has all four of its pixels


@dataclass(frozen=True, eq=False)
class Mosaic:
    """For each node, and NaN where any of its square is unknown. Heights are whole centimetres."""

    heights_m: Floats
    peaks_m: Floats
    lows_m: Floats
    coarseness_m: Floats
    mismatch_m: Floats  # by how much the file used here lies above or below the finer ones


def pixel_sizes_m(paths: Sequence[Path], frame: GeoFrame) -> list[float]:
    """The longer side of each file's pixels."""
    sizes_m = []
    for path in paths:
        with opened(path, frame) as raster:
            sizes_m.append(float(f"{pixel_sides_m(raster).max():.3g}"))
    return sizes_m


def read_mosaic(files: Sequence[tuple[float, Path]], frame: GeoFrame, lattice: Lattice) -> Mosaic:
    """Each file comes with the size of its pixels. Their order does not matter."""
    probes_m = np.full([len(axis) for axis in lattice.probes_m[::-1]], np.nan)
    peaks_m, lows_m, coarseness_m, mismatch_m = np.full((4, *lattice.shape), np.nan)
    done, holed = np.zeros((2, *lattice.shape), bool)
    sources = np.zeros(lattice.shape, int)
    for size_m, tiles in groupby(sorted(files), lambda file: file[0]):
        sums_m, weights = np.zeros((2, *probes_m.shape))
        whole_m, on_ground = np.full(probes_m.shape, np.nan), np.zeros(probes_m.shape, bool)
        for _, path in () if done.all() else tiles:
            with opened(path, frame) as raster:
                found = sample(raster, lattice)
            if found is None:
                continue
            sums_m += found.sums_m
            weights += found.weights
            on_ground |= found.on_ground
            np.fmax(whole_m, found.sums_m, out=whole_m, where=found.weights >= _WHOLE)
            used = ~done & (_in_squares(np.logical_or, found.on_ground) | ~np.isnan(found.peaks_m))
            np.fmax(peaks_m, found.peaks_m, out=peaks_m, where=used)
            np.fmin(lows_m, found.lows_m, out=lows_m, where=used)
            coarseness_m[used] = size_m
            sources += used
            holed |= used & found.holed
        np.divide(sums_m, weights, out=whole_m, where=on_ground & np.isnan(whole_m))
        mismatch_m[~done] = _mismatch_m(probes_m - whole_m)
        probes_m = np.where(np.isnan(probes_m), whole_m, probes_m)
        # A hole too small to meet a probe is taken to be filled by another file that is there.
        done = _in_squares(np.logical_and, ~np.isnan(probes_m)) & (~holed | (sources > 1))
    peaks_m = np.fmax(peaks_m, _in_squares(np.fmax, probes_m))
    lows_m = np.fmin(lows_m, _in_squares(np.fmin, probes_m))
    heights_m = probes_m[1::2, 1::2].round(2)
    peaks_m, lows_m = (
        np.ceil((100 * peaks_m).round(2)) / 100,
        np.floor((100 * lows_m).round(2)) / 100,
    )
    layers = heights_m, peaks_m, lows_m, coarseness_m, mismatch_m
    return Mosaic(*(np.where(done, layer, np.nan) for layer in layers))


def _in_squares(join: np.ufunc, probes: Any) -> Any:
    """Of the nine probes of each node."""
    parts = slice(0, -1, 2), slice(1, None, 2), slice(2, None, 2)
    return join.reduce([probes[rows, columns] for rows, columns in product(parts, parts)])


def _mismatch_m(differences_m: Floats) -> float:
    """What nine tenths of an overlap share is a datum. Less may be a wood, or a newer pit."""
    differences_m = differences_m[~np.isnan(differences_m)]
    low_m, high_m = np.quantile(differences_m, [0.1, 0.9]) if differences_m.size else (0, 0)
    return round(float(max(low_m, -high_m, 0)), 2)
