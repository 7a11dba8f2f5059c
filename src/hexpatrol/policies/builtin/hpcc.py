"""Heuristic Pathfinder Conscientious Cognitive, of Almeida, Ramalho, Santana and others."""

import heapq

import numpy as np
from numba import njit

from hexpatrol.arrays import Floats, Ints
from hexpatrol.policies import Briefing, View
from hexpatrol.policies.places import TIE_BREAK, Arrivals, PlacePolicy
from hexpatrol.sites.options import MAX_VERTICES


@njit(cache=True)
def _find_ways(
    neighbours: Ints, lengths: Floats, freshness: Floats, at: Arrivals, goals: Ints, hops: Ints
) -> None:
    """Put into each row's `hops` the place that follows each on the cheapest way to its goal."""
    for arrival, start in enumerate(at.places):
        costs, before = np.full(len(neighbours), np.inf), np.full(len(neighbours), start)
        costs[start], queue = 0.0, [(0.0, start)]
        while queue:
            cost, place = heapq.heappop(queue)
            if place == goals[arrival]:
                break
            for edge, end in enumerate(neighbours[place]):
                further = cost + lengths[place, edge] + freshness[arrival, end]
                if end >= 0 and further < costs[end]:
                    costs[end], before[end] = further, place
                    heapq.heappush(queue, (further, end))
        place = goals[arrival]
        while place != start:
            hops[at.rows[arrival], before[place]] = place
            place = before[place]


class Hpcc(PlacePolicy):
    """The best of all places by idleness and nearness, by a way that favours idle ones.

    It knows only its own visits.
    """

    sees = "position"
    max_cells = MAX_VERTICES

    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        lengths_m = self.graph.lengths_m
        low_m, high_m = lengths_m.min(), lengths_m[np.isfinite(lengths_m)].max(initial=0)
        self._lengths = (lengths_m - low_m) / max(high_m - low_m, TIE_BREAK)
        self._goals = np.full(briefing.rows, -1)
        self._hops = np.zeros((briefing.rows, len(self.graph)), np.int64)

    def choose(self, view: View, at: Arrivals) -> Ints:
        ties = self.chances(view, at)
        done = (self._goals[at.rows] < 0) | (self._goals[at.rows] == at.places)
        if done.any():
            self._plan(view, at.where(done), ties[done])
        return np.asarray(self._hops[at.rows, at.places])

    def _plan(self, view: View, at: Arrivals, ties: Floats) -> None:
        idleness = self.idleness_s(view, at, np.arange(len(self.graph))[None])
        idleness /= idleness.max(axis=1, keepdims=True).clip(TIE_BREAK)
        ways_m = self.graph.distances_m[at.places]
        furthest_m = np.where(np.isfinite(ways_m), ways_m, 0).max(axis=1, keepdims=True)
        ratings = idleness - ways_m / furthest_m.clip(TIE_BREAK)
        ratings[np.arange(len(ratings)), at.places] = -2
        tied = (ratings >= ratings.max(axis=1, keepdims=True) - TIE_BREAK).cumsum(axis=1)
        self._goals[at.rows] = goals = (tied > ties * tied[:, -1:]).argmax(axis=1)
        self._hops[at.rows, at.places] = at.places
        _find_ways(self.graph.neighbours, self._lengths, 1 - idleness, at, goals, self._hops)
