"""What one elevation file says of each node of a grid. It is read a piece at a time."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.errors import UserError
from hexpatrol.sites.terrain.raster import Raster

PIECE_PIXELS = 1_000_000
MAX_PIXELS = 10_000_000_000
_STRAIGHT_M = 100.0  # over this distance, a projection bends by less than a millimetre
_POOLS_A_PITCH = 8
_COAST_M = 100.0  # land that meets the sea is somewhere lower than this


class Lattice(NamedTuple):
    """Nodes at whole multiples of the pitch, so that a wider lattice shares them."""

    pitch_m: float
    columns: range
    rows: range

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def probes_m(self) -> list[Floats]:
        """East and north of each node, and of the corners and sides of the square around it."""
        axes = self.columns, self.rows
        return [np.arange(2 * axis.start - 1, 2 * axis.stop) * self.pitch_m / 2 for axis in axes]


class Samples:
    """A probe is bilinear in the pixels that are known, so that tiles that meet add up."""

    def __init__(self, lattice: Lattice) -> None:
        probes = tuple(2 * count + 1 for count in lattice.shape)
        self.sums_m, self.weights = np.zeros(probes), np.zeros(probes)
        self.on_ground: Bools = np.zeros(probes, bool)  # the probe's own pixel is known
        # Of the pixels in each node's square.
        self.peaks_m, self.lows_m = np.full((2, *lattice.shape), np.nan)
        self.holed: Bools = np.zeros(lattice.shape, bool)
        self.zeros = self.others = 0  # counts of pixels
        self.lowest_other_m = math.inf


def pixel_sides_m(raster: Raster) -> Floats:
    """At the site. Not finite if the file's system does not reach there."""
    pixels = raster.to_pixels(np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]))
    if not np.isfinite(pixels).all() or not np.linalg.det(steps := pixels[1:] - pixels[0]):
        return np.full(2, np.inf)
    return np.asarray(np.linalg.norm(np.linalg.inv(steps), axis=1).round(4))


def sample(raster: Raster, lattice: Lattice) -> Samples | None:
    """None if the file lies elsewhere."""
    found = _sample(raster, lattice, zero_is_void=False)
    # Some programs fill what was not surveyed with zeros, and do not say so.
    if found and 0 < found.zeros < 10 * found.others and found.lowest_other_m > _COAST_M:
        return _sample(raster, lattice, zero_is_void=True)
    return found


def _sample(raster: Raster, lattice: Lattice, zero_is_void: bool) -> Samples | None:
    east_m, north_m = lattice.probes_m
    # A first look spares the work for each of the many tiles that may lie elsewhere.
    rough = raster.to_pixels(
        np.dstack(np.meshgrid(*(np.linspace(a[0], a[-1], 9) for a in (east_m, north_m))))
    )
    if not np.isfinite(rough).all():
        return None
    low, high = rough.min(axis=(0, 1)), rough.max(axis=(0, 1))
    first = np.maximum(np.floor(low - 0.01 * (high - low)), 0)
    last = np.minimum(np.ceil(high + 0.01 * (high - low)), np.array(raster.size) - 1)
    if (first > last).any():
        return None
    if raster.crs.is_geographic and (high - low)[0] * abs(raster.dataset.transform.a) > 180:
        raise UserError("its longitudes jump at the site. Save that part in a projected system.")
    if np.prod(last - first + 1) > MAX_PIXELS:
        raise UserError(f"the site has more than the limit of {MAX_PIXELS:,} of its pixels")

    places = [axis.ravel() for axis in _mapped(raster.to_pixels, east_m, north_m, _STRAIGHT_M)]
    spans = _spans(raster, first.astype(int).tolist(), last.astype(int).tolist())
    piece_of = np.zeros(len(places[0]), np.int64)
    for place, own, size in zip(places, spans, raster.size, strict=True):
        starts = [span.start for span in own[1:]]
        piece_of = piece_of * len(own) + np.searchsorted(starts, place, "right")
        piece_of[(place <= -1) | (place >= size)] = -PIECE_PIXELS
    found, side_m = Samples(lattice), pixel_sides_m(raster).max()
    for piece, (columns, rows) in enumerate(product(*spans)):
        heights_m = raster.heights_m(columns, rows)
        if (zeros := heights_m == 0).any() and zero_is_void:
            heights_m[zeros] = np.nan
        others = ~zeros & ~np.isnan(heights_m)
        found.zeros += int(np.count_nonzero(zeros))
        found.others += int(np.count_nonzero(others))
        found.lowest_other_m = heights_m.min(where=others, initial=found.lowest_other_m)
        probes = np.flatnonzero(piece_of == piece)
        _probe(
            found,
            probes,
            places[0][probes] - columns.start,
            places[1][probes] - rows.start,
            heights_m,
        )
        _gather(found, lattice, raster, columns, rows, heights_m, side_m)
    return found


def _spans(raster: Raster, first: list[int], last: list[int]) -> list[list[range]]:
    """Columns and rows of the pieces, shaped after the file's blocks. Neighbours share a pixel."""
    width = min(max(raster.dataset.block_shapes[0][1], 1024), last[0] - first[0] + 1)
    steps = width, max(1, PIECE_PIXELS // width)
    return [
        [
            range(start, min(start + step, end) + 1)
            for start in range(begin, max(end, begin + 1), step)
        ]
        for begin, end, step in zip(first, last, steps, strict=True)
    ]


def _mapped(convert: Callable[[Floats], Floats], x: Floats, y: Floats, step: float) -> list[Floats]:
    """Both results of `convert`, shaped (y, x). It is exact at each `step`, and linear between."""
    cells = [np.floor(axis / step).astype(int) for axis in (x, y)]
    knots = [np.arange(cell.min(), cell.max() + 2) * step for cell in cells]
    column, row = (cell - cell.min() for cell in cells)
    across, down = x / step - cells[0], (y / step - cells[1])[:, None]
    results = []
    for exact in np.moveaxis(convert(np.dstack(np.meshgrid(*knots))), -1, 0):
        lines = exact[:, column] + np.diff(exact, axis=1)[:, column] * across
        # Rounded, so that the last bit of a sine does not choose the pixel.
        results.append((lines[row] + np.diff(lines, axis=0)[row] * down).round(5))
    return results


def _probe(found: Samples, probes: Ints, x: Floats, y: Floats, heights_m: Floats) -> None:
    padded_m = np.pad(heights_m, 1, constant_values=np.nan)
    column, row = np.floor(x).astype(int), np.floor(y).astype(int)
    for right, down in product((0, 1), repeat=2):
        height_m = padded_m[row + down + 1, column + right + 1]
        across, along = 1 - np.abs(x - column - right), 1 - np.abs(y - row - down)
        known = ~np.isnan(height_m)
        found.sums_m.ravel()[probes] += np.where(known, across * along * height_m, 0)
        found.weights.ravel()[probes] += across * along * known
        found.on_ground.ravel()[probes] |= known & (across >= 0.5) & (along >= 0.5)


def _gather(
    found: Samples,
    lattice: Lattice,
    raster: Raster,
    columns: range,
    rows: range,
    heights_m: Floats,
    side_m: float,
) -> None:
    """Very small pixels are pooled first. A pool counts in every square that it reaches."""
    pool = max(1, int(lattice.pitch_m / side_m / _POOLS_A_PITCH))

    def pooled(join: np.ufunc, values: Any) -> Any:
        for axis in (1, 0) if pool > 1 else ():
            values = join.reduceat(values, np.arange(0, values.shape[axis], pool), axis)
        return values

    peaks_m, lows_m = pooled(np.fmax, heights_m), pooled(np.fmin, heights_m)
    holed = pooled(np.logical_or, np.isnan(heights_m))
    for right, down in product({0, pool - 1}, repeat=2):
        x, y = np.array(columns[::pool], float) + right, np.array(rows[::pool], float) + down
        east_m, north_m = _mapped(raster.to_metres, x, y, max(1, _STRAIGHT_M // side_m))
        column = np.rint(east_m / lattice.pitch_m) - lattice.columns.start
        row = np.rint(north_m / lattice.pitch_m) - lattice.rows.start
        inside = (column >= 0) & (column < lattice.shape[1]) & (row >= 0) & (row < lattice.shape[0])
        nodes = (row[inside] * lattice.shape[1] + column[inside]).astype(np.int64)
        np.fmax.at(found.peaks_m.ravel(), nodes, peaks_m[inside])
        np.fmin.at(found.lows_m.ravel(), nodes, lows_m[inside])
        found.holed.ravel()[nodes[holed[inside]]] = True
