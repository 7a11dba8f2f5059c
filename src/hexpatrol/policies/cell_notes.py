"""A number for each row and cell, in memory that grows with the cells written, not with the map."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from hexpatrol.arrays import Ints

_FIRST_SLOTS = 64
_MAX_LOAD = 0.75
# A prime above any count of cells, so that a table with a slot for each cell has no collisions.
_SCATTER = 2_654_435_761


@njit(cache=True, inline="always")
def _slot(keys: NDArray[np.int32], row: int, cell: int) -> int:
    slot = cell * _SCATTER % keys.shape[1]
    while keys[row, slot] != cell and keys[row, slot] >= 0:
        slot = slot + 1 if slot + 1 < keys.shape[1] else 0
    return int(slot)


@njit(cache=True)
def _find(keys: NDArray[np.int32], rows: Ints, cells: Ints, used: Ints, claim: bool) -> Ints:
    slots = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        row, cell = rows[index], cells[index]
        slots[index] = slot = _slot(keys, row, max(cell, 0))
        if claim and keys[row, slot] < 0:
            keys[row, slot] = cell
            used[row] += 1
    return slots


class CellNotes:
    """A hash table for each row. A cell that was never written, or is -1, reads as `blank`."""

    def __init__(self, rows: int, cells: int, blank: np.generic) -> None:
        self._cells, self._blank = cells, blank
        self._used = np.zeros(rows, np.int64)
        self._keys = np.full((rows, min(_FIRST_SLOTS, cells)), -1, np.int32)
        self._values = np.full(self._keys.shape, blank)

    def read(self, rows: Ints, cells: Ints) -> NDArray[Any]:
        """The two arguments broadcast."""
        each_row = (rows + 0 * cells).ravel()
        slots = _find(self._keys, each_row, (cells + 0 * rows).ravel(), self._used, False)
        values = self._values[rows, slots.reshape(np.broadcast(rows, cells).shape)]
        return np.where(cells < 0, self._blank, values)

    def write(self, rows: Ints, cells: Ints, values: ArrayLike) -> None:
        """At most one cell of each row, and none that is -1."""
        slots = self._keys.shape[1]
        if slots < self._cells and self._used.max() > _MAX_LOAD * slots:
            keys, kept = self._keys, self._values
            self._keys = np.full((len(keys), min(2 * slots, self._cells)), -1, np.int32)
            self._values = np.full(self._keys.shape, self._blank)
            self._used[:] = 0
            for row, taken in enumerate(keys >= 0):
                moved = keys[row, taken].astype(np.int64)
                self._put(np.full(len(moved), row), moved, kept[row, taken])
        self._put(rows, cells, values)

    def written(self, row: int) -> tuple[Ints, NDArray[Any]]:
        """One row's cells, and their values."""
        taken = self._keys[row] >= 0
        return self._keys[row, taken].astype(np.int64), self._values[row, taken]

    def _put(self, rows: Ints, cells: Ints, values: ArrayLike) -> None:
        self._values[rows, _find(self._keys, rows, cells, self._used, True)] = values
