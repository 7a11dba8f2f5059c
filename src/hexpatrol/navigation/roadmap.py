"""The cells as a graph: a point to aim at in each, and the ways between those points."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import shapely
from numba import njit
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.sites.graph import PlaceGraph
from hexpatrol.world.arena import Arena
from hexpatrol.world.boundary import inset, near_edge

# Costs are whole numbers, so that every machine breaks ties alike. This is one hex.
HEX_COST = 100
FAR = 1 << 40
# In hex sizes. A real drone stops some metres short of a fence, and slows well before it.
_CLEARANCE = 0.27
_MAX_SHIFT = 0.3
_LINK_REACH = 1.8  # the six neighbours, and the six nearest beyond them
_EDGE_M = 0.01
_BRIDGES_TRIED = 8


class Graph(NamedTuple):
    """Cell c links to `cells[starts[c]:starts[c + 1]]`, at those `costs`."""

    starts: Ints
    cells: Ints
    costs: Ints


@njit(cache=True)
def flood(graph: Graph, source: int, target: int, slack: int) -> Ints:
    """Costs from `source`: exact up to `slack` past that of `target`, or all if that is -1.

    No link costs less than a hex, so all cells within a hex of the cheapest are settled at once.
    """
    count = len(graph.starts) - 1
    costs = np.empty(count, np.int64)
    queue = np.empty(count, np.int64)
    for cell in range(count):
        costs[cell] = FAR
    costs[source], queue[0] = 0, source
    head, tail = 0, 1
    while head < tail:
        least = FAR
        for place in range(head, tail):
            least = min(least, costs[queue[place]])
        for place in range(head, tail):
            cell = queue[place]
            if costs[cell] >= least + HEX_COST:
                continue
            queue[place], head = queue[head], head + 1
            if target >= 0 and costs[cell] > costs[target] + slack:
                continue
            for link in range(graph.starts[cell], graph.starts[cell + 1]):
                other, cost = graph.cells[link], costs[cell] + graph.costs[link]
                if cost < costs[other]:
                    if costs[other] == FAR:
                        queue[tail], tail = other, tail + 1
                    costs[other] = cost
    return costs


def _anchors_m(arena: Arena) -> Floats:
    centres_m, size_m = arena.grid.centres_m, arena.rules.hex_size_m
    if arena.site is None:
        return centres_m.clip(_EDGE_M, np.subtract(arena.area.bounds[2:], _EDGE_M))
    anchors_m = centres_m.copy()
    for clearance_m in (_EDGE_M, _CLEARANCE * size_m / 2, _CLEARANCE * size_m):
        core = inset(arena.area, clearance_m, quad_segs=4)
        if core.is_empty:
            break
        shapely.prepare(core)
        near = np.flatnonzero(~shapely.contains_xy(core, centres_m))
        lines = shapely.shortest_line(core, shapely.points(centres_m[near]))
        close = shapely.length(lines) <= _MAX_SHIFT * size_m
        anchors_m[near[close]] = shapely.get_coordinates(lines)[::2][close]
    return anchors_m


def _matrix(count: int, pairs: Ints, costs: Ints) -> csr_matrix:
    one_way = csr_matrix((costs, pairs.T), (count, count))
    return one_way.maximum(one_way.T).sorted_indices()


def _parts(count: int, pairs: Ints) -> Ints:
    return np.asarray(connected_components(_matrix(count, pairs, np.ones(len(pairs), int)))[1])


class Roadmap:
    def __init__(self, arena: Arena) -> None:
        self.arena = arena
        self.anchors_m = _anchors_m(arena)
        # A rectangle may be given cells that lie wholly outside it.
        held = arena.grid.cells_at(self.anchors_m) == np.arange(len(arena.grid))
        self.cells: Ints = np.flatnonzero(held) if held.any() else np.zeros(1, np.int64)
        self._tree = KDTree(self.anchors_m[self.cells])

        centres_m, size_m = arena.grid.centres_m, arena.rules.hex_size_m
        near = KDTree(centres_m[self.cells]).query_pairs(
            _LINK_REACH * size_m, output_type="ndarray"
        )
        pairs = self.cells[near]
        pairs = pairs[self._clear(pairs)]
        lengths_m = np.hypot(*(centres_m[pairs[:, 0]] - centres_m[pairs[:, 1]]).T)
        while len(bridges := self._bridges(pairs)):
            pairs = np.vstack([pairs, bridges])
            detours_m = [arena.router.distance_m(*self.anchors_m[pair]) for pair in bridges]
            lengths_m = np.append(lengths_m, np.clip(detours_m, 1.1 * size_m, arena.area.length))
        self._pairs, self._costs = pairs, np.rint(lengths_m / size_m * HEX_COST).astype(np.int64)
        links = _matrix(len(centres_m), pairs, self._costs)
        self.graph = Graph(*(a.astype(np.int64) for a in (links.indptr, links.indices, links.data)))

    def nearest_cells(self, points_m: Floats) -> Ints:
        return np.asarray(self.cells[self._tree.query(np.nan_to_num(points_m))[1]])

    def steps_from(self, cell: int) -> Floats:
        """How many steps each cell lies from this one."""
        rules = self.arena.rules
        return flood(self.graph, cell, -1, 0) * (rules.hex_size_m / rules.step_m / HEX_COST)

    @cached_property
    def neighbours(self) -> Ints:
        """Each cell's adjacent cells, and any links that join groups of those. Padded with -1."""
        count, adjacent = len(self.anchors_m), self._costs <= HEX_COST
        ends = _parts(count, self._pairs[adjacent])[self._pairs]
        kept = adjacent | (ends[:, 0] != ends[:, 1])
        table = self._table(kept)
        table[table[:, 0] < 0, 0] = self.cells[0]
        return table

    @cached_property
    def parts(self) -> list[Ints]:
        """The groups of cells that links of one hex hold together."""
        labels = _parts(len(self.anchors_m), self._pairs[self._costs <= HEX_COST])[self.cells]
        ends = np.unique(labels, return_counts=True)[1].cumsum()[:-1]
        return np.split(self.cells[labels.argsort(kind="stable")], ends)

    @cached_property
    def adjacent(self) -> Ints:
        """Each cell's links of one hex. Padded with -1."""
        return self._table(self._costs <= HEX_COST)

    def _table(self, kept: Bools) -> Ints:
        links = _matrix(len(self.anchors_m), self._pairs[kept], self._costs[kept])
        degrees = np.diff(links.indptr)
        table = np.full((len(degrees), max(degrees.max(), 1)), -1)
        table[np.arange(table.shape[1]) < degrees[:, None]] = links.indices
        return table

    def _clear(self, pairs: Ints) -> Bools:
        clear = np.ones(len(pairs), bool)
        if len(self.arena.router.corners_m):
            # No point of a link is further than the boundary's reach from one of these three.
            ends_m = self.anchors_m[pairs.T]
            near = near_edge(self.arena.boundary, self.anchors_m)[pairs].any(axis=1)
            near |= near_edge(self.arena.boundary, (ends_m[0] + ends_m[1]) / 2)
            clear[near] = self.arena.router.clear(*self.anchors_m[pairs[near].T])
        return clear

    def _bridges(self, pairs: Ints) -> Ints:
        """From each group of cells that no straight link leaves, one to the nearest other."""
        parts = _parts(len(self.anchors_m), pairs)[self.cells]
        largest = np.bincount(parts).argmax()
        bridges = set()
        groups = np.split(parts.argsort(kind="stable"), np.bincount(parts).cumsum()[:-1])
        for part in np.unique(parts[parts != largest]):
            inside = self.cells[groups[part]]
            outside = self._cells_around(groups[part])
            gaps_m, nearest = KDTree(self.anchors_m[inside]).query(self.anchors_m[outside])
            # The nearest as the crow flies may lie behind a long wall, so try a few.
            order = gaps_m.round(3).argsort(kind="stable")
            tried = [(inside[nearest[n]], outside[n]) for n in order[:_BRIDGES_TRIED]]
            ways_m = [self.arena.router.distance_m(*self.anchors_m[list(p)]) for p in tried]
            bridges.add(tuple(sorted(tried[np.round(ways_m, 3).argmin()])))
        return np.array(sorted(bridges), np.int64).reshape(-1, 2)

    def _cells_around(self, group: Ints) -> Ints:
        """Other cells, among which are the few nearest to these entries of `cells`."""
        points_m = self._tree.data[group]
        middle_m = points_m.mean(axis=0)
        # So many neighbours of one member include enough from outside the group.
        count = min(len(group) + _BRIDGES_TRIED, len(self.cells))
        reach_m = self._tree.query(points_m[0], [count])[0][0]
        radius_m = np.hypot(*(points_m - middle_m).T).max() + reach_m + _EDGE_M
        return np.asarray(
            self.cells[np.setdiff1d(self._tree.query_ball_point(middle_m, radius_m), group)]
        )


@lru_cache(maxsize=4)
def roadmap_of(arena: Arena) -> Roadmap:
    return Roadmap(arena)


@lru_cache(maxsize=4)
def graph_of(arena: Arena) -> PlaceGraph:
    """The map itself, or that of its cells and their neighbours."""
    if arena.graph:
        return arena.graph
    neighbours, centres_m = roadmap_of(arena).neighbours, arena.grid.centres_m
    spans_m = centres_m[neighbours] - centres_m[:, None]
    lengths_m = np.hypot(spans_m[..., 0], spans_m[..., 1]).round(6).clip(arena.rules.hex_size_m)
    lengths_m[neighbours < 0] = np.inf
    return PlaceGraph(roadmap_of(arena).anchors_m, neighbours, lengths_m, arena.priority)
