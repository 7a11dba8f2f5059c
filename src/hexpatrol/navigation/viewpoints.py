"""Adds viewpoints to a route through cells, until every drone that flies it sees all its ground.

Each round sweeps the track over the spots, and inserts stops for the worst that it misses, where
that costs least. At the end, the new stops are dropped or drawn in as far as the ground allows.
"""

import numpy as np
from scipy.spatial import KDTree

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.survey import Duties, Survey
from hexpatrol.navigation.track import Route
from hexpatrol.world.ground.spots import SURE_SHARE

_SAME_M = 0.05
_SAMPLES_TRIED = 40  # the nearest, whose legs a new stop may go on
_LONGEST_LEG_STEPS = 1.3
_FIRST_REACH = 0.6  # of a sure view's radius: how near to its spot a new stop is put at first
# A spot that is missed again gets a stop at its safe viewpoint, and then a halt there.
_EXACT, _HALT, _GIVEN_UP = 2, 6, 8
_PULLS = (1.0, 0.5, 1.0, 0.25, 0.12)  # of the way to its neighbours; all the way drops a stop
_MAX_TIGHTENING_STOPS = 3_000  # on a longer route, the edges are too small a share to repay it


def covering_route(survey: Survey, cells: Ints, trips: Ints, duties: Duties) -> Route:
    """Through these cells in their order, in short, straight legs."""
    route = Route(survey.anchors_m[cells], cells, trips, np.zeros(len(cells), bool))
    route = _round_walls(survey, route)
    tries = {trip: np.zeros(len(survey.spots), np.int64) for trip in duties}
    duties, settled = dict(duties), False
    while not settled:
        settled = True
        for trip, tried in tries.items():
            spots = duties[trip] = duties[trip][tried[duties[trip]] < _GIVEN_UP]
            if len(missed := survey.missed(route, spots, trip)):
                route = _round_walls(survey, _inserted(survey, route, missed, trip, tried))
                settled = False
    for pull in _PULLS if len(cells) < _MAX_TIGHTENING_STOPS else ():
        for phase in range(3):  # so that no two that change together are neighbours
            free = np.flatnonzero(route.cells[1:] < 0)[phase::3] + 1
            route = _pulled(survey, route, free, pull, duties)
    return _in_short_legs(route, _LONGEST_LEG_STEPS * survey.arena.rules.step_m)


def _round_walls(survey: Survey, route: Route) -> Route:
    kept = (route.legs_m > _SAME_M) | route.halts
    route = route.take(kept if kept.any() else np.zeros(1, np.int64))
    blocked = np.flatnonzero(~survey.clear(route.points_m, route.ends_m))
    ends_m, router = np.stack([route.points_m, route.ends_m], axis=1), survey.router
    ways_m = [router.path(*router.inside(ends))[:-1] for ends in ends_m[blocked]]
    legs = blocked.repeat(np.array(list(map(len, ways_m)), np.int64))
    return route.with_stops(legs, np.vstack([np.empty((0, 2)), *ways_m]))


def _in_short_legs(route: Route, longest_m: float) -> Route:
    pieces = np.ceil(route.legs_m / longest_m).astype(np.int64)
    legs = np.arange(len(pieces)).repeat((pieces - 1).clip(0))
    shares = (np.arange(len(legs)) - legs.searchsorted(legs) + 1) / pieces[legs]
    spans_m = (route.ends_m - route.points_m)[legs]
    return route.with_stops(legs, route.points_m[legs] + shares[:, None] * spans_m)


def _inserted(survey: Survey, route: Route, missed: Ints, trip: int, tried: Ints) -> Route:
    """A stop for each of some missed spots, which are too far apart for one to do for both."""
    samples, own = survey.samples(route, trip)
    tree, sure_m = KDTree(samples.places_m[own]), SURE_SHARE * survey.radius_m
    ground_m = survey.spots.points_m[:, :2]
    spots = missed[_apart(ground_m[missed], tree.query(ground_m[missed])[0], 2 * sure_m)]
    tried[spots] += 1

    points_m = survey.spots.viewpoints_m[spots]
    near = own[tree.query(points_m, range(1, min(_SAMPLES_TRIED, len(own)) + 1))[1]]
    toward_m = samples.places_m[near[:, 0]] - points_m
    spare_m = _FIRST_REACH * sure_m - np.hypot(*(points_m - ground_m[spots]).T)
    shares = (spare_m / np.maximum(np.hypot(*toward_m.T), _SAME_M)).clip(0, 0.5)
    nearer_m = points_m + shares[:, None] * toward_m
    will_do = survey.spots.surely_seen(nearer_m, spots) & survey.clear(points_m, nearer_m)
    points_m = np.where((will_do & (tried[spots] < _EXACT))[:, None], nearer_m, points_m)

    pairs = np.unique(np.arange(len(spots))[:, None] * len(route.cells) + samples.legs[near])
    stops, legs = np.divmod(pairs, len(route.cells))
    costs_m = -route.legs_m[legs]
    for ends_m in (route.points_m[legs], route.ends_m[legs]):
        costs_m += np.hypot(*(ends_m - points_m[stops]).T)
        costs_m += 2 * sure_m * ~survey.clear(points_m[stops], ends_m)
    legs = legs[np.lexsort((costs_m.round(6), stops))][stops.searchsorted(np.arange(len(spots)))]
    order = np.lexsort((np.hypot(*(points_m - route.points_m[legs]).T), legs))
    return route.with_stops(legs[order], points_m[order], tried[spots[order]] >= _HALT)


def _pulled(survey: Survey, route: Route, stops: Ints, pull: float, duties: Duties) -> Route:
    """Change these stops all at once, and take back each change that loses a spot."""
    before_m, after_m = route.points_m[stops - 1], route.ends_m[stops]
    points_m = route.points_m.copy()
    points_m[stops] += pull * ((before_m + after_m) / 2 - points_m[stops])
    stops = stops[survey.clear(before_m, points_m[stops]) & survey.clear(points_m[stops], after_m)]
    while len(stops):
        changed = np.isin(np.arange(len(points_m)), stops)
        tried = route._replace(points_m=np.where(changed[:, None], points_m, route.points_m))
        tried = tried.take(~changed) if pull == 1 else tried
        blamed = np.zeros(len(stops), bool)
        for trip, spots in duties.items():
            if len(lost := survey.missed(tried, spots, trip)):
                own = route.legs_of(trip)[stops]  # other trips have stops at the same places
                suspects = np.flatnonzero(own | ~own.any())
                tree = KDTree(route.points_m[stops[suspects]])
                blamed[suspects[tree.query(survey.spots.points_m[lost, :2])[1]]] = True
        if not blamed.any():
            return tried
        stops = stops[~blamed]
    return route


def _apart(points_m: Floats, ratings: Floats, distance_m: float) -> Ints:
    """Some of the points, the best first, with no two nearer than this."""
    order = np.argsort(-ratings.round(6), kind="stable")
    squares = (points_m[order] // (distance_m / 2)) @ (1, 1 << 24)
    order = order[np.sort(np.unique(squares, return_index=True)[1])]
    rivals = KDTree(points_m[order]).query_ball_point(points_m[order], distance_m)
    chosen = np.zeros(len(order), bool)
    for point, near in enumerate(rivals):
        chosen[point] = not chosen[near].any()
    return order[chosen]
