"""The State Exchange Bayesian Strategy, of Portugal and Rocha."""

from typing import Annotated, NamedTuple

import numpy as np
from numba import njit
from pydantic import Field

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.policies import Briefing, View
from hexpatrol.policies.places import Arrivals, PlacePolicy

# The paper's L: the likelihood of a move that gains nothing.
_LEAST_LIKELIHOOD = 0.1
# Its M, the gain at which the likelihood reaches 1. On a graph it is about the authors' default.
# On hexes it is the gain of a cell that has been idle for so many even laps of the team.
_GRAPH_SATURATION = 1_000.0
_SATURATION_LAPS = 2.0
_TIE_BREAK = 1e-12


class _Map(NamedTuple):
    centres_m: Floats
    neighbours: Ints
    travel_s: Floats  # along each edge
    near_m: float  # an agent this near to its goal chooses in this step


class _Heard(NamedTuple):
    positions_m: Floats
    idleness_s: Floats
    # And for each arrival:
    snapshots: Ints
    agents: Ints
    goals: Ints
    late: Bools
    saturations: Floats


@njit(cache=True, inline="always")
def _near(one_m: Floats, other_m: Floats, graph: _Map) -> bool:
    return bool((one_m[0] - other_m[0]) ** 2 + (one_m[1] - other_m[1]) ** 2 < graph.near_m**2)


@njit(cache=True, _nrt=False)
def _best(
    graph: _Map, here: int, idleness_s: Floats, saturation: float, goals: Ints, chances: Floats
) -> int:
    """`idleness_s` and `chances` are for each edge, and `goals` are where others are bound."""
    best, chosen = -1.0, here
    for edge, place in enumerate(graph.neighbours[here]):
        if place >= 0:
            gain = idleness_s[edge] / graph.travel_s[here, edge]
            rating = _LEAST_LIKELIHOOD ** (1 - min(gain / saturation, 1.0))
            for goal in goals:
                rating *= 0.5 if goal == place else 1.0
            if rating + chances[edge] > best:
                best, chosen = rating + chances[edge], place
    return chosen


@njit(cache=True)
def _choose(graph: _Map, heard: _Heard, places: Ints, idleness_s: Floats, chances: Floats) -> Ints:
    """In the paper robots arrive one by one, and each hears the choices made before its own.

    Here those of one step choose at once, so each works out the choices of its lower numbers.
    """
    chosen, (theirs_s, none) = places.copy(), np.zeros((2, graph.neighbours.shape[1]))
    reached = np.zeros(len(graph.neighbours), np.int64)  # by a mate, if it holds the row's count
    for row, held in enumerate(heard.snapshots):
        own, goals, saturation = heard.agents[row], heard.goals[row], heard.saturations[row]
        for mate, goal in enumerate(goals[:own]):
            if goal >= 0 and _near(heard.positions_m[held, mate], graph.centres_m[goal], graph):
                reached[goal] = row + 1
                for edge, place in enumerate(graph.neighbours[goal]):
                    theirs_s[edge] = heard.idleness_s[held, place] * (reached[place] <= row)
                goals[own] = places[row]
                goals[mate] = _best(graph, goal, theirs_s, saturation, goals, none)
        goals[own], crowded = -1, False
        # With late data, agents in one place cannot foresee each other, and part by chance.
        for mate in range(len(goals) if heard.late[row] else 0):
            beside = _near(heard.positions_m[held, mate], heard.positions_m[held, own], graph)
            crowded |= beside and mate != own
        for edge, place in enumerate(graph.neighbours[places[row]]):
            idleness_s[row, edge] *= reached[place] <= row
            chances[row, edge] *= 1.0 if crowded else _TIE_BREAK
        chosen[row] = _best(graph, places[row], idleness_s[row], saturation, goals, chances[row])
    return chosen


class Sebs(PlacePolicy):
    """The neighbour with the highest posterior, from its idleness and the mates bound for it."""

    def __init__(
        self,
        briefing: Briefing,
        saturation: Annotated[float | None, Field(gt=0)] = None,
        shortest_m: Annotated[float, Field(ge=0)] = 0.0,
    ) -> None:
        """A gain is seconds of idleness for each of travel. No edge counts under `shortest_m`."""
        super().__init__(briefing)
        rules, graph, on_graph = briefing.rules, self.graph, bool(briefing.arena.graph)
        travel_s = graph.lengths_m.clip(shortest_m) / rules.speed_m_s
        near_m = rules.step_m if on_graph else rules.hex_size_m / 2
        self._map = _Map(graph.centres_m, graph.neighbours, travel_s, near_m)
        self._saturation = saturation or _GRAPH_SATURATION * on_graph

    def choose(self, view: View, at: Arrivals) -> Ints:
        shared, held = view.shared, view.shared.snapshot[at.rows]
        saturations = np.full(len(held), float(self._saturation))
        if not self._saturation:
            teams = np.isfinite(shared.positions_m[held, :, 0]).sum(axis=1).clip(1)
            # Without news of its mates, it would soon take every cell for long overdue.
            teams[~shared.fresh[at.rows]] = 1
            saturations = _SATURATION_LAPS * len(self.graph) / teams
        heard = _Heard(
            shared.positions_m,
            shared.idleness_s,
            held,
            self.briefing.agents[at.rows],
            self.intentions(view, at.rows),
            shared.age_steps[at.rows] > 0,
            saturations,
        )
        options = self.graph.neighbours[at.places]
        chances = np.ascontiguousarray(self.chances(view, at, options.shape[1]))
        return _choose(self._map, heard, at.places, self.idleness_s(view, at, options), chances)
