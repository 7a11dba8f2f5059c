"""The straight steps in which an ideal agent follows a drone's track, and sees as much."""

import math

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.survey import WANTED, Duties, Survey
from hexpatrol.navigation.track import Route, misses_m, offsets_m
from hexpatrol.world.boundary import in_sight

_ANCHOR_HEXES = 0.3  # a step passes at least this near to an anchor, so that its cell is visited


class _Debt:
    """The spots of one trip, in the order in which the track has its last sight of them."""

    def __init__(self, survey: Survey, route: Route, trip: int, spots: Ints) -> None:
        samples, own = survey.samples(route, trip)
        last = survey.sweep(samples.places_m[own], survey.checklist(spots))[spots]
        order = np.argsort(last, kind="stable")[(last < 0).sum() :]
        self.spots, self.last, self.checklist = (
            spots[order],
            own[last[order]],
            survey.checklist(spots),
        )
        self.first, self.end = own[0], own[-1]

    def due(self, start: int, end: int) -> Ints:
        spots = self.spots[slice(*self.last.searchsorted([start + (start > 0), end + 1]))]
        return spots[self.checklist[spots] == WANTED]


def strides(survey: Survey, route: Route, duties: Duties) -> Route:
    """Each is as long as it can be without leaving behind a spot that is not seen later."""
    arena, (samples, _) = survey.arena, survey.samples(route)
    track_m = arena.router.inside(np.vstack([samples.places_m, samples.places_m[0]]))
    debts = [_Debt(survey, route, trip, spots) for trip, spots in duties.items()]
    passed, anchors_m = samples.of_stops[route.cells >= 0], route.points_m[route.cells >= 0]
    most = 2 * math.ceil(arena.rules.step_m / (samples.interval_m or math.inf))

    def will_do(start: int, end: int) -> bool:
        line_m: tuple[Floats, Floats] = track_m[start], track_m[end]
        if not in_sight(arena.boundary, *line_m[0], *line_m[1]):
            return False
        anchors = slice(*passed.searchsorted([start, end]))
        if (misses_m(anchors_m[anchors], *line_m) > _ANCHOR_HEXES * arena.rules.hex_size_m).any():
            return False
        due = np.concatenate([debt.due(start, end) for debt in debts])
        ground_m = survey.spots.points_m[due, :2]
        return not len(due) or bool(
            survey.spots.surely_seen(ground_m - offsets_m(ground_m, *line_m), due).all()
        )

    ends = [0]
    while (start := ends[-1]) < len(track_m) - 1:
        spans_m = np.hypot(*(track_m[start + 2 : start + most + 1] - track_m[start]).T)
        options = (start + 2 + np.flatnonzero(spans_m <= arena.rules.step_m)).tolist()
        ends.append(next((end for end in reversed(options) if will_do(start, end)), start + 1))
        looks_m = np.linspace(track_m[start], track_m[ends[-1]], most // 2 + 1)
        for debt in debts:
            if debt.first <= ends[-1] and start <= debt.end:
                survey.sweep(looks_m, debt.checklist)
    kept, none = np.array(ends[:-1]), np.full(len(ends) - 1, -1)
    return Route(track_m[kept], none, route.trips[samples.legs[kept]], none > 0)
