"""A map that is a graph: places, and the edges along which agents move between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from hexpatrol.arrays import Floats, Ints
from hexpatrol.errors import UserError
from hexpatrol.sites.options import MAX_PRIORITY, MAX_VERTICES

MAX_DEGREE = 64
MIN_LENGTH_M, MAX_LENGTH_M = 1e-3, 1e7
_APART_M = 1e-3
_IDS_NAMED = 5

Edge = tuple[int, int, float]  # from, to, and metres


@dataclass(frozen=True, eq=False)
class PlaceGraph:
    """Places are numbered from 0: a file's vertices in its order, or the cells of a hex map.

    Attributes:
        centres_m: Metres east and north, shaped (places, 2).
        neighbours: Where each place's edges lead, padded with -1. Shaped (places, most edges).
        lengths_m: Of those edges, padded with infinity.
        priority: How much each place's idleness weighs, shaped (places,).
        ids: What its file calls each vertex. Hexes have none.
        placed: Whether the centres are true places, and not only a layout for drawing.
    """

    centres_m: Floats
    neighbours: Ints
    lengths_m: Floats
    priority: Floats
    ids: tuple[str, ...] = ()
    placed: bool = True

    @classmethod
    def of(
        cls,
        ids: Sequence[str],
        centres_m: ArrayLike,
        edges: Iterable[Edge],
        priority: ArrayLike = 1.0,
        placed: bool = True,
    ) -> "PlaceGraph":
        """Of two edges with the same ends the shorter counts, and a loop leads nowhere."""
        ways: list[dict[int, float]] = [{} for _ in ids]
        for start, end, length_m in edges:
            if start != end:
                if not MIN_LENGTH_M <= length_m <= MAX_LENGTH_M:
                    raise UserError(
                        f"the edge from {ids[start]!r:.40} to {ids[end]!r:.40} is {length_m:g} m "
                        f"long, and must be {MIN_LENGTH_M:g} to {MAX_LENGTH_M:,.0f} m"
                    )
                ways[start][end] = min(length_m, ways[start].get(end, length_m))
        if (degree := max(map(len, ways))) > MAX_DEGREE:
            raise UserError(f"a vertex has {degree:,} edges, past the limit of {MAX_DEGREE}")
        neighbours, lengths_m = np.full((len(ids), degree), -1), np.full((len(ids), degree), np.inf)
        for start, own in enumerate(ways):
            neighbours[start, : len(own)] = sorted(own)
            lengths_m[start, : len(own)] = [own[end] for end in sorted(own)]
        weights = np.full(len(ids), priority, float)
        graph = cls(_parted(centres_m), neighbours, lengths_m, weights, tuple(ids), placed)
        graph._check()
        return graph

    def _check(self) -> None:
        for vertex in np.flatnonzero(~((self.priority > 0) & (self.priority <= MAX_PRIORITY))):
            raise UserError(
                f"vertex {self.ids[vertex]!r:.40} has the priority {self.priority[vertex]:g}, "
                f"which must be above 0 and at most {MAX_PRIORITY:g}"
            )
        for connection, fault, cause in (
            ("weak", "is disconnected", "no edge joins {} to the rest"),
            (
                "strong",
                "has one-way edges",
                "no agent could both reach and leave {}. List each edge both ways, or in GraphML "
                'set edgedefault="undirected"',
            ),
        ):
            count, parts = connected_components(self._matrix, connection=connection)
            if count > 1:
                cut_off = np.flatnonzero(parts != np.bincount(parts).argmax())
                names = ", ".join(f"{self.ids[vertex]!r:.40}" for vertex in cut_off[:_IDS_NAMED])
                more = len(cut_off[_IDS_NAMED:])
                names = f"vertices {names}" if len(cut_off) > 1 else f"vertex {names}"
                names += f" and {more:,} more" * (more > 0)
                raise UserError(f"the graph {fault}: {cause.format(names)}")

    def __len__(self) -> int:
        return len(self.centres_m)

    @cached_property
    def _matrix(self) -> csr_matrix:
        linked = self.neighbours >= 0
        ends = np.nonzero(linked)[0], self.neighbours[linked]
        return csr_matrix((self.lengths_m[linked], ends), (len(self), len(self)))

    @cached_property
    def _ways(self) -> tuple[Floats, Ints]:
        if len(self) > MAX_VERTICES:
            raise UserError(f"the ways between all places are known for up to {MAX_VERTICES:,}")
        # On the reversed graph, the place before the start is the first hop from it.
        distances_m, before = dijkstra(self._matrix.T, return_predecessors=True)
        hops = np.where(before.T < 0, np.arange(len(self))[:, None], before.T)
        return np.ascontiguousarray(distances_m.T), np.ascontiguousarray(hops, np.int64)

    @property
    def distances_m(self) -> Floats:
        """The shortest way from each place to each, shaped (places, places)."""
        return self._ways[0]

    @property
    def next_hops(self) -> Ints:
        """The first place on that way, shaped (places, places)."""
        return self._ways[1]

    @cached_property
    def edge_m(self) -> float:
        """The median length of an edge."""
        lengths_m = self.lengths_m[np.isfinite(self.lengths_m)]
        return float(np.median(lengths_m))

    @cached_property
    def top_priority(self) -> float:
        return float(self.priority.max())

    @cached_property
    def pairs(self) -> Ints:
        """The ends of each edge, once for both of its directions. Shaped (edges, 2)."""
        return np.unique(np.sort(np.transpose(self._matrix.nonzero()), axis=1), axis=0)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.centres_m)

    def nearest(self, points_m: Floats) -> Ints:
        """The place nearest to each point."""
        return np.asarray(self._tree.query(np.nan_to_num(points_m))[1])

    @cached_property
    def marker_m(self) -> float:
        """The height of the hexagon that stands for a vertex in pictures."""
        gaps_m, span_m = self._tree.query(self.centres_m, [2])[0], np.ptp(self.centres_m, 0).max()
        return float(np.clip(0.6 * np.percentile(gaps_m, 25), span_m / 90, span_m / 30))

    def cells_at(self, points_m: ArrayLike) -> Ints:
        """The vertex whose marker holds each point, or -1."""
        points = np.nan_to_num(np.asarray(points_m, float), nan=10 * MAX_LENGTH_M)
        gaps_m, vertices = self._tree.query(points)
        return np.where(gaps_m <= self.marker_m / 2, vertices, -1)

    def to_json(self) -> dict[str, Any]:
        links = self._matrix.tocoo()
        return {
            "ids": self.ids,
            "centres_m": self.centres_m.tolist(),
            "edges": list(
                zip(links.row.tolist(), links.col.tolist(), links.data.tolist(), strict=True)
            ),
            "priority": self.priority.tolist(),
            "placed": self.placed,
        }


def _parted(centres_m: ArrayLike) -> Floats:
    """A point must name one vertex, so those that share a place are moved a little apart."""
    points_m, taken = np.array(centres_m, float), set()
    for point_m in points_m:
        while tuple(point_m) in taken:
            point_m[0] += _APART_M
        taken.add(tuple(point_m))
    return points_m
