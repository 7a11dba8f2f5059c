"""Keeps agents on a course that was planned for the ground, and tells which stop is next.

A drone rounds its corners and passes over no stop, so its progress is read off its track.
"""

import numpy as np

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.navigation.estimator import MotionEstimator
from hexpatrol.navigation.guidance import BLOCKED_S, NEAR_STEPS, TRIES
from hexpatrol.navigation.track import MARKS_A_STEP, Course, misses_m
from hexpatrol.world.rules import Rules

_SLACK_RADII = 0.08  # of what a plan leaves spare in a view, an agent may use this much
_LEAST_SLACK_M = 1.0  # for a drone, which the fence margin may keep off a stop
_OFF_TRACK_STEPS = 0.35
_AHEAD = np.arange(2 * MARKS_A_STEP) / MARKS_A_STEP  # steps that a drone may have made in one
_DOUBT = 0.15  # where the track doubles back, a drone is taken to have made the usual step


class Tracker:
    """Each step, after the estimator has observed: `advance`, and then `settle`."""

    def __init__(self, estimator: MotionEstimator, rules: Rules, radius_m: float) -> None:
        self._estimator, self._rules, self._slack_m = estimator, rules, _SLACK_RADII * radius_m
        rows = len(estimator.position_m)
        self._to_go = np.full(rows, np.nan)  # a drone's steps along the track to its stop, if on it
        self._goals_m = np.full((rows, 2), np.nan)
        self._tries = np.zeros(rows, np.int64)

    def advance(self, course: Course, rows: Ints, stops: Ints) -> Ints:
        """The next stop of each of these rows, which were bound for `stops`."""
        self._aim(course, rows, stops)
        away_m = np.hypot(*(course.points_m[stops] - self._estimator.position_m[rows]).T)
        near = away_m < NEAR_STEPS * self._rules.step_m
        self._tries[rows] += near & self._estimator.moving[rows]
        passed = self._flown if course.marks_m is not None else self._stepped
        after = passed(course, rows, stops, away_m)
        self._tries[rows[after != stops]] = 0
        self._goals_m[rows] = course.points_m[after]
        return after

    def settle(self, course: Course, rows: Ints, ahead: Ints) -> Ints:
        """Note the stops that each row is bound for after all. Returns the one to announce.

        Its mates hear of that a step later, and must then find the agent still short of it.
        """
        self._aim(course, rows, ahead[:, 0])
        to_go = (course.times[ahead] - course.times[ahead[:, :1]]) % course.times[-1]
        soon = (to_go + self._to_go[rows, None] < 1).sum(axis=1)
        return np.asarray(ahead[np.arange(len(rows)), soon.clip(max=ahead.shape[1] - 1)])

    def _aim(self, course: Course, rows: Ints, stops: Ints) -> None:
        moved = rows[(self._goals_m[rows] != course.points_m[stops]).any(axis=1)]
        self._to_go[moved], self._tries[moved] = np.nan, 0
        self._goals_m[rows] = course.points_m[stops]

    def _stepped(self, course: Course, rows: Ints, stops: Ints, away_m: Floats) -> Ints:
        """A wind may leave an agent short of a stop that lies on its way to the next."""
        estimator, after = self._estimator, (stops + 1) % len(course.points_m)
        slack_m = self._slack_m + 2 * estimator.error_m[rows]
        miss_m = misses_m(
            course.points_m[stops], estimator.position_m[rows], course.points_m[after]
        )
        on_the_way = (miss_m < slack_m) & (away_m < self._rules.step_m / 2)
        return np.where(on_the_way | (self._tries[rows] >= TRIES), after, stops)

    def _flown(self, course: Course, rows: Ints, stops: Ints, away_m: Floats) -> Ints:
        stops = stops.copy()
        for index, row in enumerate(rows.tolist()):
            stops[index] = self._follow(course, row, stops[index], away_m[index])
        return stops

    def _follow(self, course: Course, row: int, stop: int, away_m: float) -> int:
        assert course.halts is not None and course.marks_m is not None
        estimator, rules, times = self._estimator, self._rules, course.times
        to_go = self._to_go[row]
        if np.isnan(to_go):  # it joins the track on its next step, if it is near enough
            self._to_go[row] = away_m / rules.step_m if away_m < rules.step_m else np.nan
            return stop
        marks = np.rint((times[stop] - to_go + _AHEAD) % times[-1] * MARKS_A_STEP).astype(np.int64)
        places_m = course.marks_m.take(marks, axis=0, mode="wrap")
        off = np.hypot(*(places_m - estimator.position_m[row]).T) / rules.step_m
        best = (off + _DOUBT * np.abs(_AHEAD - estimator.moving[row])).argmin()
        if off[best] < _OFF_TRACK_STEPS:
            to_go -= _AHEAD[best]
        # To skip a stop that a climbing or landing mate blocks would cost its ground a lap.
        given_up = self._tries[row] >= max(TRIES, BLOCKED_S / rules.step_s)
        if given_up or (course.halts[stop] and away_m < max(self._slack_m, _LEAST_SLACK_M)):
            to_go, stop = times[stop + 1] - times[stop], (stop + 1) % len(course.halts)
        while to_go <= 0 and not course.halts[stop]:
            to_go, stop = to_go + times[stop + 1] - times[stop], (stop + 1) % len(course.halts)
        self._to_go[row] = max(to_go, 0.0)
        return stop


def route_ahead_m(course: Course, stops: Ints) -> Floats:
    """The points of these stops, shaped (rows, any, 2), with NaN after a halt."""
    points_m = course.points_m[stops]
    if course.halts is not None:
        halts: Bools = course.halts[stops]
        points_m[halts.cumsum(axis=1) - halts > 0] = np.nan
    return points_m
