"""The Concurrent Bayesian Learning Strategy, of Portugal and Rocha, as their code runs it."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numba import njit
from pydantic import Field

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.policies import Briefing, View
from hexpatrol.policies.places import Arrivals, PlacePolicy
from hexpatrol.sites.options import MAX_VERTICES

_LEAST_STRENGTH, _MOST_STRENGTH = 0.5, 2.0
_NOTHING_S = 0.001


class _Memory(NamedTuple):
    """Each has a row for each agent."""

    seen_s: Floats  # when each place was last visited
    visits: Floats
    waited_s: Floats  # at each place, before all those visits
    strengths: Floats  # of each edge: the likelihood that it learns
    left: Ints  # the place of the last choice that had options, or -1
    options: Bools  # the edges that it then had
    certainty: Floats  # one less the entropy of that choice


@njit(cache=True, inline="always")
def _note(memory: _Memory, row: int, place: int, time_s: float, step_s: float) -> None:
    gap_s = time_s - memory.seen_s[row, place]
    if gap_s > 0:
        memory.seen_s[row, place] = time_s
        if gap_s > step_s + _NOTHING_S:  # or it is the same visit, going on
            memory.visits[row, place] += 1
            memory.waited_s[row, place] += gap_s


@njit(cache=True, _nrt=False)
def _hear(memory: _Memory, idleness_s: Floats, held: Ints, told_s: Floats, step_s: float) -> None:
    for row, snapshot in enumerate(held):
        for place in range(idleness_s.shape[1]):
            _note(memory, row, place, told_s[row] - idleness_s[snapshot, place], step_s)


@njit(cache=True)
def _reinforce(memory: _Memory, neighbours: Ints, row: int) -> None:
    """Of the last options, the idlest is rewarded and the freshest is punished."""
    left, edges = memory.left[row], np.flatnonzero(memory.options[row])
    seen_s = memory.seen_s[row][neighbours[left][edges]]
    for index, edge in enumerate(edges):
        sign = -1 if seen_s[index] == seen_s.max() else int(seen_s[index] == seen_s.min())
        strength = memory.strengths[row, left, edge] + sign * memory.certainty[row]
        memory.strengths[row, left, edge] = min(max(strength, _LEAST_STRENGTH), _MOST_STRENGTH)


@njit(cache=True)
def _priors(
    means_s: Floats, neighbours: Ints, options: Ints, taken: Bools, lookahead: float
) -> Floats:
    """Each option's mean idleness, and a share of the highest among its own free neighbours."""
    priors = means_s[options]
    for index, place in enumerate(options):
        beyond = neighbours[place][neighbours[place] >= 0]
        free = beyond[~taken[beyond]]
        if len(beyond) > 1 and len(free) and means_s[free].max() > _NOTHING_S:
            priors[index] += lookahead * (means_s[free].max() - priors[index])
    return priors if priors.sum() > _NOTHING_S else np.ones(len(options))


@njit(cache=True)
def _choose(
    memory: _Memory,
    neighbours: Ints,
    lengths_m: Floats,
    at: Arrivals,
    goals: Ints,
    lookahead: float,
    step_s: float,
) -> Ints:
    chosen = at.places.copy()
    for arrival, row in enumerate(at.rows):
        here, now_s = at.places[arrival], at.times_s[arrival]
        _note(memory, row, here, now_s, step_s)
        if memory.left[row] >= 0:
            _reinforce(memory, neighbours, row)
        taken = np.zeros(len(neighbours), np.bool_)
        taken[goals[arrival][goals[arrival] >= 0]] = True
        free = (neighbours[here] >= 0) & ~taken[neighbours[here]]
        memory.options[row] = free if free.any() else neighbours[here] >= 0
        edges = np.flatnonzero(memory.options[row])
        memory.left[row], best = -1, edges[0]
        if len(edges) > 1:
            means_s = (memory.waited_s[row] + now_s - memory.seen_s[row]) / (memory.visits[row] + 1)
            options = neighbours[here][edges]
            posterior = _priors(means_s, neighbours, options, taken, lookahead * free.any())
            posterior *= memory.strengths[row, here][edges]
            shares = posterior[posterior > 0] / posterior.sum()
            entropy = -(shares * np.log(shares)).sum() / math.log(len(edges))
            memory.left[row], memory.certainty[row] = here, max(1 - entropy, 0.0)
            tied = edges[posterior == posterior.max()][::-1]
            best = tied[lengths_m[here][tied].argmin()]
        chosen[arrival] = neighbours[here, best]
    return chosen


class Cbls(PlacePolicy):
    """The free neighbour with the highest mean idleness, times what it has learnt of the edge."""

    max_cells = MAX_VERTICES

    def __init__(
        self, briefing: Briefing, lookahead: Annotated[float, Field(ge=0, le=1)] = 0.25
    ) -> None:
        super().__init__(briefing)
        rows, (places, edges) = briefing.rows, self.graph.neighbours.shape
        self._lookahead = float(lookahead)
        self._gave_way = np.zeros(rows, bool)
        self._memory = _Memory(
            **{key: np.zeros((rows, places)) for key in ("seen_s", "visits", "waited_s")},
            strengths=np.ones((rows, places, edges)),
            left=np.full(rows, -1),
            options=np.zeros((rows, edges), bool),
            certainty=np.zeros(rows),
        )

    def listen(self, view: View) -> None:
        shared, step_s = view.shared, self.briefing.rules.step_s
        told_s = (view.step - shared.age_steps) * step_s
        _hear(self._memory, shared.idleness_s, shared.snapshot, told_s, step_s)

    def choose(self, view: View, at: Arrivals) -> Ints:
        graph, rules, goals = self.graph, self.briefing.rules, self.intentions(view, at.rows)
        # Of two that come to one place together, the higher number waits to hear the other choose.
        spans_m = view.shared.positions_m[view.shared.snapshot[at.rows]]
        spans_m -= graph.centres_m[at.places, None]
        with_it = (goals == at.places[:, None]) & (np.linalg.norm(spans_m, axis=2) < rules.step_m)
        with_it &= np.arange(goals.shape[1]) < self.briefing.agents[at.rows, None]
        self._gave_way[at.rows] = waits = with_it.any(axis=1) & ~self._gave_way[at.rows]
        chosen, ways = at.places.copy(), (graph.neighbours, graph.lengths_m)
        chosen[~waits] = _choose(
            self._memory, *ways, at.where(~waits), goals[~waits], self._lookahead, rules.step_s
        )
        return chosen
