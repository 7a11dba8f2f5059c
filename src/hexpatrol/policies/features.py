"""What a learner with shared data sees: a few numbers about each edge that it may take."""

from typing import NamedTuple

import numpy as np
from numba import njit

from hexpatrol.arrays import Floats, Ints
from hexpatrol.policies.base import View
from hexpatrol.policies.places import Arrivals, PlacePolicy

FEATURES = (
    "allowed",
    "score",
    "idleness",
    "length",
    "priority",
    "degree",
    "mean_score_beyond",
    "worst_idleness_beyond",
    "mates_bound_there",
    "mates_near",
)
_NEAR_EDGES = 1.5
_USUAL_DEGREE = 6


class _Scales(NamedTuple):
    score: float
    lap_s: float
    edge_m: float
    priority: float


@njit(cache=True, inline="always")
def _squashed(share: float) -> float:
    return share / (1 + share)


@njit(cache=True, _nrt=False)
def _describe(
    graph: tuple[Floats, Ints, Floats, Floats],
    scales: _Scales,
    known: tuple[Floats, Floats],
    held: Ints,
    places: Ints,
    waits_s: Floats,
    goals: Ints,
    out: Floats,
) -> None:
    (centres_m, neighbours, lengths_m, priority), (scores, idleness_s) = graph, known
    near_m2 = (_NEAR_EDGES * scales.edge_m) ** 2
    for row, here in enumerate(places):
        for edge, place in enumerate(neighbours[here]):
            if place < 0:
                continue
            degree, total, worst_s, bound, near = 0, 0.0, 0.0, 0, 0.0
            for beyond in neighbours[place]:
                if beyond >= 0:
                    degree, total = degree + 1, total + scores[held[row], beyond]
                    worst_s = max(worst_s, idleness_s[held[row], beyond])
            for goal in goals[row]:
                if goal >= 0:
                    east_m = centres_m[goal, 0] - centres_m[place, 0]
                    north_m = centres_m[goal, 1] - centres_m[place, 1]
                    near += near_m2 / (near_m2 + east_m * east_m + north_m * north_m)
                    bound += goal == place
            own = out[row, edge]
            own[0], own[1] = 1.0, min(scores[held[row], place] / scales.score, 1.0)
            own[2] = _squashed(max(waits_s[row, edge], 0.0) / scales.lap_s)
            own[3] = _squashed(lengths_m[here, edge] / scales.edge_m)
            own[4], own[5] = priority[place] / scales.priority, _squashed(degree / _USUAL_DEGREE)
            own[6] = min(total / degree / scales.score, 1.0)
            own[7], own[8], own[9] = (
                _squashed(worst_s / scales.lap_s),
                _squashed(bound),
                _squashed(near),
            )


def edge_features(policy: PlacePolicy, view: View, at: Arrivals) -> Floats:
    """From 0 to 1, shaped (arrivals, most edges, features). All are 0 for an edge that is none."""
    graph, briefing, shared = policy.graph, policy.briefing, view.shared
    lap_s = briefing.arena.lap_steps(len(briefing.team_speeds_m_s)) * briefing.rules.step_s
    options = graph.neighbours[at.places]
    out = np.zeros((*options.shape, len(FEATURES)))
    _describe(
        (graph.centres_m, graph.neighbours, graph.lengths_m, graph.priority),
        _Scales(briefing.rules.max_score, lap_s, graph.edge_m, graph.top_priority),
        (shared.scores, shared.idleness_s),
        shared.snapshot[at.rows],
        at.places,
        policy.idleness_s(view, at, options),
        policy.intentions(view, at.rows),
        out,
    )
    return out
