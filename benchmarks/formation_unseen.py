"""Layouts of kinds that no training uses, to measure how a model copes with the new.

Training draws scattered cells, and blocks and straight walls that never touch. Every kind here is
one connected structure of another form, at a random size, place and turn.
"""

from collections.abc import Callable

import numpy as np

from hexpatrol.arrays import Bools
from hexpatrol.errors import UserError
from hexpatrol.formation.grid import Grid
from hexpatrol.formation.patterns import Pattern

SIDE = 7
Random = np.random.Generator


def _frame(random: Random, smallest: int) -> Bools:
    height, width = random.integers(smallest, 6, 2)
    return np.pad(np.zeros((height - 2, width - 2), bool), 1, constant_values=True)


def _cup(random: Random) -> Bools:
    piece = _frame(random, 3)
    piece[0, 1:-1] = False
    return piece


def _courtyard(random: Random) -> Bools:
    piece = _frame(random, 4)
    piece[0, random.integers(1, piece.shape[1] - 1)] = False
    return piece


def _crossing(height: int, width: int, row: int, column: int) -> Bools:
    piece = np.zeros((height, width), bool)
    piece[row] = piece[:, column] = True
    return piece


def _elbow(random: Random) -> Bools:
    height, width = random.integers(3, 6, 2)
    return _crossing(height, width, 0, 0)


def _cross(random: Random) -> Bools:
    height, width = random.integers(3, 6, 2)
    return _crossing(height, width, random.integers(1, height - 1), random.integers(1, width - 1))


def _diagonal(random: Random) -> Bools:
    return np.eye(random.integers(4, 7), dtype=bool)


def _two_rooms(random: Random) -> Bools:
    return (np.arange(SIDE) != random.integers(1, SIDE - 1))[None]


def _four_rooms(random: Random) -> Bools:
    row, column = random.integers(2, 5, 2)
    piece = _crossing(SIDE, SIDE, row, column)
    piece[row, [random.integers(column), random.integers(column + 1, SIDE)]] = False
    piece[[random.integers(row), random.integers(row + 1, SIDE)], column] = False
    return piece


def _comb(random: Random) -> Bools:
    piece = np.zeros((random.integers(2, 5), 5), bool)
    piece[0] = piece[:, ::2] = True
    return piece


def _spiral(random: Random) -> Bools:
    piece = np.pad(np.zeros((3, 3), bool), 1, constant_values=True)
    piece[1, 0] = False
    piece[2, : random.integers(2, 4)] = True
    return piece


def _girder(random: Random) -> Bools:
    height, width = random.integers(3, 6, 2)
    piece = _crossing(height, width, random.integers(1, height - 1), 0)
    piece[:, -1] = True
    return piece


def _zigzag(random: Random) -> Bools:
    height, width = random.integers(3, 6, 2)
    column = random.integers(1, width - 1)
    piece = _crossing(height, width, 0, column)
    piece[0, column + 1 :], piece[-1, column:] = False, True
    return piece


KINDS: dict[str, Callable[[Random], Bools]] = {
    "cup": _cup,
    "courtyard": _courtyard,
    "elbow": _elbow,
    "cross": _cross,
    "diagonal": _diagonal,
    "two rooms": _two_rooms,
    "four rooms": _four_rooms,
    "comb": _comb,
    "spiral": _spiral,
    "girder": _girder,
    "zigzag": _zigzag,
}


def unseen_grids(shape: Pattern, kind: str, count: int) -> list[Grid]:
    """`count` different connected layouts of a kind, in which `shape` fits."""
    random = np.random.default_rng(0)
    grids: dict[str, Grid] = {}
    while len(grids) < count:
        piece = np.rot90(KINDS[kind](random), random.integers(4))
        room = SIDE - np.array(piece.shape)
        before = random.integers(room + 1)
        layout = Pattern(kind, np.pad(piece, np.stack([before, room - before], axis=1)))
        try:
            grids[layout.text] = Grid(shape, layout)
        except UserError:
            continue
    return list(grids.values())
