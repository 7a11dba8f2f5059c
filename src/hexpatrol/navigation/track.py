"""A closed route, and the track that is flown along it.

A drone flies the moving average of its route over one step's length, and comes to rest at a halt.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.world.rules import Rules

MARKS_A_STEP = 10
_LEAST_SAMPLES = 9  # in a step
_SAMPLES_A_RADIUS = 4
_LEAST_STRETCH = 0.5  # a drone gets round a corner at most twice as fast as along its legs
_TURNING_M_S2 = 2.5
_HALT_STEPS = 0.5  # it waits that long for its next order


class Route(NamedTuple):
    """Each field has an entry for each stop."""

    points_m: Floats
    cells: Ints  # of which it is the anchor, or -1
    trips: Ints  # on a route that passes a zone several times: which part of a pass, from 1
    halts: Bools

    def take(self, stops: Ints | Bools) -> "Route":
        return Route._make(field[stops] for field in self)

    def with_stops(self, legs: Ints, points_m: Floats, halts: Bools | bool = False) -> "Route":
        """Leg n leaves stop n. Stops on the same leg keep their order."""
        trips = np.maximum(self.trips[legs], self.trips.take(legs + 1, mode="wrap"))
        new = zip(self, (points_m, -1, trips, halts), strict=True)
        return Route._make(np.insert(field, legs + 1, values, axis=0) for field, values in new)

    def legs_of(self, trip: int) -> Bools:
        """Whether each leg leaves or reaches a stop of this trip. Trip 0 has them all."""
        own = (self.trips == trip) | (trip == 0)
        return np.asarray(own | np.roll(own, -1))

    @property
    def ends_m(self) -> Floats:
        """Of each leg."""
        return np.roll(self.points_m, -1, axis=0)

    @property
    def legs_m(self) -> Floats:
        return np.asarray(np.hypot(*(self.ends_m - self.points_m).T))


class Course(NamedTuple):
    """A route with its timing. The last two fields are a drone's."""

    points_m: Floats
    times: Floats  # steps from the first stop to each, and at the end back to the first
    halts: Bools | None = None
    marks_m: Floats | None = None  # where it is, `MARKS_A_STEP` times a step


class Samples(NamedTuple):
    """Of the track, at even intervals along the route."""

    places_m: Floats
    legs: Ints
    interval_m: float
    of_stops: Floats  # where each stop falls among them


def sample(route: Route, step_m: float, radius_m: float) -> Samples:
    """Several to a view of this radius."""
    window = max(_LEAST_SAMPLES, math.ceil(_SAMPLES_A_RADIUS * step_m / radius_m) | 1)
    # Standing still for a whole window brings the average onto the stop.
    rests_m = route.halts * step_m * (1 + 3 / window)
    knots_m = np.append(0, np.column_stack([rests_m, route.legs_m]).cumsum())
    count = max(1, math.ceil(knots_m[-1] / step_m * window))
    along_m, interval_m = np.linspace(0, knots_m[-1], count, endpoint=False), knots_m[-1] / count
    corners_m = np.vstack([route.points_m.repeat(2, axis=0), route.points_m[0]])
    straight_m = np.column_stack([np.interp(along_m, knots_m, axis) for axis in corners_m.T])
    return Samples(
        uniform_filter1d(straight_m, window, axis=0, mode="wrap"),
        knots_m[:-1:2].searchsorted(along_m, "right") - 1,
        interval_m,
        (knots_m[:-1:2] + rests_m / 2) / (interval_m or 1),
    )


def offsets_m(points_m: Floats, starts_m: Floats, ends_m: Floats) -> Floats:
    """To each point, from the nearest place on its straight line."""
    spans_m, toward_m = ends_m - starts_m, points_m - starts_m
    along = (toward_m * spans_m).sum(axis=-1) / np.maximum((spans_m * spans_m).sum(axis=-1), 1e-12)
    return np.asarray(toward_m - along.clip(0, 1)[:, None] * spans_m)


def misses_m(points_m: Floats, starts_m: Floats, ends_m: Floats) -> Floats:
    return np.asarray(np.hypot(*offsets_m(points_m, starts_m, ends_m).T))


def flown_course(route: Route, rules: Rules, radius_m: float) -> Course:
    samples = sample(route, rules.step_m, radius_m)
    track_m = np.vstack([samples.places_m, samples.places_m[0]])
    moves_m = np.diff(track_m, axis=0)
    turns_m = np.hypot(*(moves_m - np.roll(moves_m, 1, axis=0)).T)
    steps = np.maximum(np.hypot(*moves_m.T), _LEAST_STRETCH * samples.interval_m) / rules.step_m
    steps = np.maximum(steps, np.sqrt(turns_m / _TURNING_M_S2) / rules.step_s)
    steps[samples.of_stops[route.halts].astype(np.int64)] += _HALT_STEPS
    passed = np.append(0, steps.cumsum())
    lap = max(passed[-1], 1.0)
    times = np.interp(samples.of_stops, np.arange(len(passed)), passed)
    marks = times[0] + np.arange(0, lap, 1 / MARKS_A_STEP)
    marks_m = [np.interp(marks % lap, passed, axis) for axis in track_m.T]
    times = np.append(times - times[0], lap)
    return Course(route.points_m, times, route.halts, np.column_stack(marks_m))
