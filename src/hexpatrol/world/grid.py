"""Flat-topped hexes: a lattice that covers an area, and the cells among its hexes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.errors import UserError

MAX_CELLS = 250_000
MAX_HEXES = 4_000_000
COLUMN_PITCH = math.sqrt(3) / 2
# Clipping puts agents exactly on hex edges. This settles the side that they fall on.
EDGE_NUDGE_M = 1e-6
# A point off the lattice is clamped to its second ring, whose neighbours must be obstacles too.
_MARGIN_HEXES = 4


class Lattice(NamedTuple):
    """Hex (column q, row k) has the number q × rows + k + ⌈q/2⌉.

    That puts each of the six neighbours at the same offset from a hex in any column.
    """

    x0_m: float
    y0_m: float
    size_m: float
    columns: int
    rows: int

    @property
    def hex_count(self) -> int:
        return self.columns * (self.rows + 1)

    @property
    def offsets(self) -> Ints:
        """From a hex's number to those of the seven hexes that are seen from it."""
        return np.array([0, -self.rows - 1, -1, self.rows, self.rows + 1, 1, -self.rows])


@njit(cache=True, inline="always")
def hex_at(lattice: Lattice, x_m: float, y_m: float) -> int:
    """The hex that holds a point: the nearer of the closest centres in the columns either side."""
    across = (x_m - lattice.x0_m) * (1.0 / (lattice.size_m * COLUMN_PITCH))
    up = (y_m - EDGE_NUDGE_M - lattice.y0_m) * (1.0 / lattice.size_m)
    across = min(max(across, 1.0), lattice.columns - 2.001)
    up = min(max(up, 1.5), lattice.rows - 2.0)
    # In floats and without branches, so that a loop over many points can be vectorised.
    column = np.floor(across)
    shift = 0.5 * column - np.floor(0.5 * column)
    left_row, right_row = np.floor(up - shift + 0.5), np.floor(up + shift)
    left = 0.75 * (across - column) ** 2 + (up - shift - left_row) ** 2
    right = 0.75 * (column + 1 - across) ** 2 + (up - 0.5 + shift - right_row) ** 2
    row = left_row if left <= right else right_row
    column += 0.0 if left <= right else 1.0
    return np.int32(column * lattice.rows + row + np.floor(0.5 * (column + 1)))  # type: ignore[return-value]


@njit(cache=True)
def _hexes_at(lattice: Lattice, points_m: Floats) -> Ints:
    hexes = np.zeros(len(points_m), np.int64)
    for index in range(len(points_m)):
        if np.isfinite(points_m[index, 0] + points_m[index, 1]):
            hexes[index] = hex_at(lattice, points_m[index, 0], points_m[index, 1])
    return hexes


def hexagons_m(centres_m: Floats, size_m: float) -> Floats:
    """Their corners, shaped (hexes, 6, 2), counter-clockwise from the east."""
    angles = np.radians(np.arange(0, 360, 60))
    radius_m = size_m / math.sqrt(3)
    return centres_m[:, None] + radius_m * np.stack([np.cos(angles), np.sin(angles)], 1)


class Tiling(NamedTuple):
    """Every hex of a lattice, from which the cells are chosen."""

    lattice: Lattice
    hexes: Ints
    coordinates: Ints  # column and row, counted from the origin
    centres_m: Floats


def tile(bounds_m: ArrayLike, size_m: float, origin_m: tuple[float, float]) -> Tiling:
    """Cover (west, south, east, north) with hexes, one of them centred on the origin."""
    pitch_m = np.array([size_m * COLUMN_PITCH, size_m])
    low, high = (np.reshape(bounds_m, (2, 2)) - origin_m) / pitch_m
    first = np.floor(low).astype(np.int64) - _MARGIN_HEXES
    first[0] -= first[0] % 2  # the odd columns are the raised ones
    columns, rows = (np.ceil(high).astype(np.int64) + _MARGIN_HEXES + 1 - first).tolist()
    if columns * rows > MAX_HEXES:
        raise UserError(
            f"with {size_m:g} m hexes the area spans {columns * rows:,} of them, past the limit "
            f"of {MAX_HEXES:,} (and of {MAX_CELLS:,} cells). Use a larger hex size."
        )
    x0_m, y0_m = (origin_m + first * pitch_m).tolist()
    column, row = np.divmod(np.arange(columns * rows), rows)
    coordinates = np.stack([column, row], axis=1) + first
    centres_m = origin_m + coordinates * pitch_m
    centres_m[:, 1] += (column % 2) * size_m / 2
    hexes = column * rows + row + (column + 1) // 2
    return Tiling(Lattice(x0_m, y0_m, size_m, columns, rows), hexes, coordinates, centres_m)


@dataclass(frozen=True, eq=False)
class HexGrid:
    """The cells, numbered from the west column by column, each from south to north."""

    lattice: Lattice
    hexes: Ints
    coordinates: Ints
    centres_m: Floats

    @classmethod
    def choose(cls, tiling: Tiling, chosen: Bools) -> "HexGrid":
        if chosen.sum() > MAX_CELLS:
            raise UserError(
                f"with {tiling.lattice.size_m:g} m hexes the area has {chosen.sum():,} cells, "
                f"past the limit of {MAX_CELLS:,}. Use a larger hex size."
            )
        lattice, hexes, coordinates, centres_m = tiling
        return cls(lattice, hexes[chosen], coordinates[chosen], centres_m[chosen])

    def __len__(self) -> int:
        return len(self.hexes)

    @cached_property
    def cell_of_hex(self) -> NDArray[np.int32]:
        """-1 for an obstacle hex."""
        cells = np.full(self.lattice.hex_count, -1, np.int32)
        cells[self.hexes] = np.arange(len(self))
        return cells

    @cached_property
    def neighbours(self) -> Ints:
        """Shaped (cells, 6), in the order of the bearings, with -1 for an obstacle hex."""
        return self.cell_of_hex[self.hexes[:, None] + self.lattice.offsets[1:]].astype(np.int64)

    def cells_at(self, points_m: ArrayLike) -> Ints:
        """The cell of each point, or -1 for an obstacle hex or a NaN."""
        points = np.array(points_m, dtype=float, order="C")
        hexes = _hexes_at(self.lattice, points.reshape(-1, 2))
        return self.cell_of_hex[hexes].astype(np.int64).reshape(points.shape[:-1])
