"""The ground as a plan needs it: each spot's cell, and what a track surely sees."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shapely
from numba import njit
from scipy.spatial import KDTree

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.navigation.roadmap import roadmap_of
from hexpatrol.navigation.track import Route, Samples, sample
from hexpatrol.world.arena import Arena
from hexpatrol.world.ground.sight import Buckets, Scene, sees, squares_near
from hexpatrol.world.ground.spots import SURE_SHARE
from hexpatrol.world.routes import Router

WANTED, _IGNORED = -1, -2
# A drone strays some way however narrow its view, so a plan relies on less of a small one. The
# fence pushes it further from the ground that lies in the margin.
_STRAY_M, _LEAST_SHARE = 1.4, 0.82
_FENCE_STRAY_M, _LEAST_FENCE_SHARE = 2.3, 0.7
_ROOM_M = 0.2  # by which a leg may cut into the fence margin, as along a curve
_FARTHEST_RADII = 1.5  # over low ground a view is wider, but plans need little of that

Duties = Mapping[int, Ints]  # the spots that each trip is to see, and under 0 the whole route


class _Sights(NamedTuple):
    scene: Scene
    buckets: Buckets
    points_m: Floats
    shares: Floats  # of a view's radius, within which each spot must pass
    views: Floats  # each layer, spread and greatest height
    reach_m: float


@njit(cache=True)
def _sweep(sights: _Sights, places_m: Floats, floors_m: Floats, last: Ints) -> None:
    buckets, views, points_m, eye_m = sights.buckets, sights.views, sights.points_m, np.empty(3)
    for place in range(len(places_m) - 1, -1, -1):
        eye_m[0], eye_m[1] = places_m[place, 0], places_m[place, 1]
        first, end, first_row, end_row = squares_near(buckets, eye_m[0], eye_m[1], sights.reach_m)
        for row in range(first_row, end_row):
            square = row * buckets.columns
            for member in range(buckets.starts[square + first], buckets.starts[square + end]):
                spot = buckets.members[member]
                if last[spot] != WANTED:
                    continue
                for view in range(len(views)):
                    eye_m[2] = floors_m[place] + views[view, 0]
                    spread = sights.shares[spot] * views[view, 1]
                    if not sees(sights.scene, eye_m, points_m[spot], spread, views[view, 2]):
                        break
                else:
                    last[spot] = place


class Survey:
    def __init__(self, arena: Arena) -> None:
        spots = arena.spots
        assert spots is not None
        self.arena, self.spots, self.roadmap = arena, spots, roadmap_of(arena)
        self.radius_m = spots.lookout.radius_m
        reach = arena.area if spots.reach.is_empty else spots.reach
        self.anchors_m = Router(reach).inside(self.roadmap.anchors_m)
        room_m = min(_ROOM_M, spots.lookout.margin_m)
        self.router = Router(reach.buffer(room_m, join_style="mitre").simplify(room_m / 2))

        self.seeable = seeable = np.flatnonzero(spots.seeable)
        self.homes = np.full(len(spots), -1)  # each seeable spot's cell
        self.homes[seeable] = self.nearest_cells(spots.viewpoints_m[seeable], self.roadmap.cells)
        self.limits_s = np.full(len(self.anchors_m), np.inf)  # the least of each cell's spots
        np.minimum.at(self.limits_s, self.homes[seeable], spots.limits_s[seeable])
        bare = np.bincount(self.homes[seeable], minlength=len(self.limits_s)) == 0
        self.limits_s[bare] = self.limits_s[~bare].max(initial=0) or np.inf

        aside_m = np.hypot(*(spots.viewpoints_m - spots.points_m[:, :2]).T)
        shares = np.full(len(spots), SURE_SHARE)
        if spots.lookout.margin_m:
            shares[:] = max(1 - _STRAY_M / self.radius_m, _LEAST_SHARE)
            shares[aside_m > 0] = max(1 - _FENCE_STRAY_M / self.radius_m, _LEAST_FENCE_SHARE)
        views = [(m, camera.spread, camera.max_height_m) for camera, m in spots.lookout.views]
        farthest_m = aside_m[seeable].max(initial=0)
        self._sights = _Sights(
            spots.scene,
            Buckets.of(spots.points_m[:, :2], self.radius_m / 4),
            spots.points_m,
            shares.clip(max=SURE_SHARE),
            np.array(sorted(views, key=lambda view: view[0] * view[1])),
            max(
                farthest_m,
                self.radius_m * (_FARTHEST_RADII if spots.scene.steepest else SURE_SHARE),
            ),
        )

    def nearest_cells(self, points_m: Floats, cells: Ints) -> Ints:
        return np.asarray(cells[KDTree(self.anchors_m[cells]).query(points_m)[1]])

    def clear(self, starts_m: Floats, ends_m: Floats) -> Bools:
        """Whether a drone can fly each of these straight lines."""
        lines = shapely.linestrings(np.stack([starts_m, ends_m], axis=1))
        return np.asarray(
            shapely.covers(self.router.area, lines) | (starts_m == ends_m).all(axis=1)
        )

    def samples(self, route: Route, trip: int = 0) -> tuple[Samples, Ints]:
        """Of the track, and which of them belong to this trip."""
        samples = sample(route, self.arena.rules.step_m, self.radius_m)
        own = np.flatnonzero(route.legs_of(trip)[samples.legs])
        return samples, own if len(own) else np.arange(len(samples.legs))

    def checklist(self, spots: Ints) -> Ints:
        """For `sweep`, with these spots wanted."""
        last = np.full(len(self.spots), _IGNORED)
        last[spots] = WANTED
        return last

    def sweep(self, places_m: Floats, checklist: Ints) -> Ints:
        """Enter for each wanted spot the last of the places from which every drone sees it."""
        _sweep(self._sights, places_m, self.spots.lookout.relief.floor.at(places_m), checklist)
        return checklist

    def unseen(self, places_m: Floats, spots: Ints) -> Ints:
        return spots[self.sweep(places_m, self.checklist(spots))[spots] == WANTED]

    def missed(self, route: Route, spots: Ints, trip: int = 0) -> Ints:
        samples, own = self.samples(route, trip)
        missed = self.unseen(samples.places_m[own], spots)
        if len(halts_m := route.points_m[route.halts & route.legs_of(trip)]):
            nearest = KDTree(halts_m).query(self.spots.points_m[missed, :2])[1]
            return missed[~self.spots.surely_seen(halts_m[nearest], missed)]
        return missed


survey_of = lru_cache(maxsize=4)(Survey)
