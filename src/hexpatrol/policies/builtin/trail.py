"""The paper's upper benchmark: a closed ploughing pattern."""

from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.steering import cells_crossed, steer
from hexpatrol.policies import Briefing, Policy, View
from hexpatrol.world.arena import Arena

_NEAREST_LANES = 4


def _paper_route(arena: Arena) -> Ints | None:
    """Up column 0, down and up the rest above row 0, and home along it, where that closes."""
    columns, rows = np.ptp(arena.hexes.coordinates, axis=0) + 1
    if arena.site or columns % 2 or rows < 2 or columns * rows != len(arena.grid):
        return None
    cells = np.arange(columns * rows).reshape(columns, rows)
    lanes = [cells[column, :0:-1] if column % 2 else cells[column, 1:] for column in range(columns)]
    return np.concatenate([cells[0, :1], *lanes, cells[:0:-1, 0]])


def _ploughed_route(arena: Arena, points_m: Floats) -> Ints:
    """Cut the columns into unbroken lanes, and always take the nearest lane's end next."""
    cells = np.arange(len(points_m))
    unbroken = arena.grid.neighbours[:-1, 4] == cells[1:]
    unbroken &= arena.router.clear(points_m[:-1], points_m[1:])
    lanes = np.split(cells, np.flatnonzero(~unbroken) + 1)
    ends_m = points_m[[lane[end] for lane in lanes for end in (0, -1)]]
    open_ends = np.arange(2, len(ends_m))
    route = [lanes[0]]
    while len(open_ends):
        here_m = points_m[route[-1][-1]]
        order = np.argsort(np.hypot(*(ends_m[open_ends] - here_m).T), kind="stable")
        nearest = open_ends[order[:_NEAREST_LANES]]
        end = nearest[np.argmin([arena.router.distance_m(here_m, ends_m[n]) for n in nearest])]
        route.append(lanes[end // 2][:: -1 if end % 2 else 1])
        open_ends = open_ends[open_ends // 2 != end // 2]
    return np.concatenate(route)


@lru_cache(maxsize=4)
def _route(arena: Arena) -> tuple[Ints, KDTree, bool]:
    """The cells in order, a tree of their points, and whether it is the paper's own pattern."""
    cells = _paper_route(arena)
    if cells is not None:
        bounds_m = arena.area.bounds
        return cells, KDTree(arena.grid.centres_m[cells].clip(bounds_m[:2], bounds_m[2:])), True
    points_m = arena.router.inside(arena.grid.centres_m)
    cells = _ploughed_route(arena, points_m)
    return cells, KDTree(points_m[cells]), False


class Trail(Policy):
    sees = "position"
    needs_hexes = True

    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        self._cells, self._tree, self._as_in_paper = _route(briefing.arena)
        self._points_m: Floats = self._tree.data
        self._index = np.zeros(briefing.rows, np.int64)
        self._previous_m: Floats | None = None

    def act(self, view: View) -> Floats:
        position_m = view.position_m
        if self._as_in_paper:
            successor = (self._tree.query(position_m)[1] + 1) % len(self._cells)
            return np.asarray(self._points_m[successor] - position_m)

        # On a site the nearest point may lie behind a wall or on another lane, so keep count.
        arena = self.briefing.arena
        if self._previous_m is None:
            self._index = self._tree.query(position_m)[1]
        else:
            crossed = cells_crossed(arena, self._previous_m, position_m)
            for tick in range(crossed.shape[1]):
                reached = crossed[:, tick] == arena.grid.cells_at(self._points_m[self._index])
                self._index = (self._index + reached) % len(self._cells)
        self._previous_m = position_m
        return steer(arena, position_m, self._points_m[self._index], view.random()[:, 0])
