"""Follows a policy's route: its waypoints, with the corners rounded so that a drone can fly them.

The track is the moving average of the route over one step's length. That misses no waypoint by
more than a quarter of the length, however agile the vehicle. A reference point moves along the
track, and waits whenever the fence or a team-mate holds the vehicle back, so nothing is skipped.
If it is held for long, the vehicle makes straight for the next corner for a while, which the
navigator turns into a way round, and then takes up the route from there.

Points are complex numbers, east and north: this runs for every vehicle on every tick.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import takewhile

from hexpatrol.flight.motion import Point, clamp

MAX_WAYPOINTS = 8
_FARTHEST_M = 1e6
_GAIN = 0.6  # m/s for each metre off the track
_URGE, _MOST_URGE = 2.0, 0.2  # shares of the speed: for each share that it lacks, and at most
_STRAIGHT = 0.999
_LEAST_SLACK_M = 2.0  # a GPS wanders, so nearer than this is on the track
_SAME_M = 0.01
_LEAST_STRETCH = 0.5
_MAX_INTERVAL_S = 0.5
_PATIENCE_S, _DETOUR_S = 4.0, 6.0
YIELDING_S = 30.0  # in which a team-mate climbs or sinks through all the layers

# The waypoints after a start that lead to a goal, or as near to it as a vehicle may go.
Way = Callable[[Point, Point], list[Point]]


class Follower:
    def __init__(
        self, way: Way, turning_m_s2: float, lag_s: float, spare_m: float = math.inf
    ) -> None:
        """`spare_m` is how far aside the vehicle may be, and still see all that it is to see."""
        self._spare_m = max(spare_m, _LEAST_SLACK_M)
        self._way, self._turning_m_s2, self._lag_s = way, turning_m_s2, lag_s
        self._window_m = 0.0
        self._pending: Sequence[Point] = ()
        self._route: Sequence[Point] = ()
        self.detours = 0  # since the policy last changed its first waypoint
        self.held_s = 0.0  # for how long the reference has been waiting
        self._yielded_s = 0.0  # likewise, for team-mates, at this place on the route
        self.forget()

    @property
    def active(self) -> bool:
        return bool(self._pending or self._corners)

    def forget(self) -> None:
        self._pending, self.held_s = (), 0.0
        self._corners: list[complex] = []
        self._along_m: list[float] = []  # to each corner
        self._sums: list[complex] = []  # the route's integral, up to each corner
        self._waypoints: list[tuple[Point, int]] = []  # as given, each with its corner
        self._progress_m, self._moved_s = 0.0, math.inf
        self._detour: complex | None = None
        self._pushed_aside = False
        self._making_up = False  # for that, though the policy may think that it has gone on

    def follow(self, route: Sequence[Point], step_m: float) -> None:
        """Take a new route, up to its first point that is no place. An empty one ends the old."""
        places = takewhile(lambda point: math.hypot(*point) < _FARTHEST_M, route[:MAX_WAYPOINTS])
        if not (route := [(x, y) for x, y in places]):
            self.forget()
        self._pending, self._window_m = route, max(self._window_m, step_m, _LEAST_SLACK_M)

    def velocity(
        self,
        position: Point,
        velocity: Point,
        speed_m_s: float,
        now_s: float,
        giving_way: bool = False,
    ) -> Point:
        here = complex(*position)
        if self._pending:
            self._take_route(here, complex(*velocity))
        elapsed_s, self._moved_s = clamp(now_s - self._moved_s, 0.0, _MAX_INTERVAL_S), now_s
        if self.held_s > _PATIENCE_S:
            return self._go_round(here, speed_m_s, elapsed_s)
        window_m, at_m = self._window_m, self._progress_m
        behind, ahead = self._point(at_m - window_m / 2), self._point(at_m + window_m / 2)
        error = (ahead[2] - behind[2]) / window_m - here
        tangent = ahead[0] - behind[0]

        # What is sent now is flown a little later, so look that far ahead.
        soon_m = at_m + speed_m_s * self._lag_s
        behind, ahead = self._point(soon_m - window_m / 2), self._point(soon_m + window_m / 2)
        course = (ahead[0] - behind[0]) / window_m
        bend = abs(ahead[1] - behind[1]) / window_m
        rate_m_s = speed_m_s / max(abs(course), _LEAST_STRETCH)
        if bend * rate_m_s * rate_m_s > self._turning_m_s2:
            rate_m_s = math.sqrt(self._turning_m_s2 / bend)

        aside_m = abs((error * tangent.conjugate()).imag) / max(abs(tangent), _SAME_M)
        self._pushed_aside = (giving_way and aside_m > self._spare_m) or (
            self._pushed_aside and abs(error) > self._spare_m
        )
        if self._pushed_aside:  # to fly on beside the track would leave ground unseen for a lap
            rate_m_s, self._making_up = 0.0, True
            self._yielded_s += elapsed_s

        slack_m = max(window_m / 4, _LEAST_SLACK_M)
        lag_m = (error * tangent.conjugate()).real / window_m
        share = clamp(1 - lag_m / slack_m, 0.0, 1.5)
        share *= clamp(2.5 - 1.5 * abs(error) / slack_m, 0.0, 1.0) if lag_m > -slack_m else 1.0
        self._progress_m = min(
            at_m + share * rate_m_s * elapsed_s, self._along_m[-1] + window_m / 2
        )
        self.held_s = self.held_s + elapsed_s if share < 0.3 or self._pushed_aside else 0.0
        if self._making_up and self._yielded_s < YIELDING_S:
            self.held_s = min(self.held_s, _PATIENCE_S)

        wanted = course * rate_m_s * clamp(2 - abs(error) / slack_m, 0.0, 1.0) + _GAIN * error
        wanted *= min(1.0, speed_m_s / (abs(wanted) or 1.0))
        # Against drag, PX4 falls short of a velocity for many seconds. So ask for more meanwhile.
        if abs(course) > _STRAIGHT and (asked_m_s := abs(wanted)) > speed_m_s / 2:
            made_m_s = (complex(*velocity) * wanted.conjugate()).real / asked_m_s
            wanted *= 1 + clamp((1 - made_m_s / asked_m_s) * _URGE, 0.0, _MOST_URGE)
        return wanted.real, wanted.imag

    def _go_round(self, here: complex, speed_m_s: float, elapsed_s: float) -> Point:
        if self._detour is None:
            beyond = bisect_right(self._along_m, self._progress_m + self._window_m / 2)
            wanted = next(corner for point, corner in self._waypoints if point == self._route[0])
            self._detour, self.detours = self._corners[min(beyond, wanted)], self.detours + 1
        course = self._detour - here
        course *= min(_GAIN, speed_m_s / (abs(course) or 1.0))
        self.held_s += elapsed_s
        if self.held_s > _PATIENCE_S + _DETOUR_S:
            self.forget()
            self._pending = self._route
        return course.real, course.imag

    def _take_route(self, here: complex, velocity: complex) -> None:
        """Go on from the old route where the new one starts on it, and else from the vehicle."""
        route, self._pending = self._pending, ()
        window_m, kept = self._window_m, None
        for index, (waypoint, corner) in enumerate(self._waypoints):
            to_go_m = self._along_m[corner] - self._progress_m
            before_m = self._along_m[self._waypoints[index - 1][1]] if index else 0.0
            # Not past one that the policy still wants, nor far short of the one before it.
            short = before_m - self._progress_m >= 0.75 * window_m
            if (
                waypoint == route[0]
                and to_go_m > -0.6 * window_m
                and (self._making_up or not short)
            ):
                kept = index
                self._making_up &= short or self.held_s > 0
                break
        if self._route and route[0] != self._route[0] and not self._making_up:
            self.detours, self._yielded_s = 0, 0.0
            if self.held_s:  # the policy has given up what held it
                kept = None
        self._route = route
        if kept is None:
            self.forget()
            self._append(here - window_m / 2 * velocity / max(abs(velocity), 1.0))
            self._append(here)
            self._progress_m = self._along_m[-1]
        else:
            last = self._waypoints[kept][1]
            first = max(bisect_right(self._along_m, self._progress_m - window_m) - 1, 0)
            for values in (self._corners, self._along_m, self._sums):
                values[:] = values[first : last + 1]  # type: ignore[assignment]
            self._waypoints = [(w, c - first) for w, c in self._waypoints[: kept + 1] if c >= first]
            route = route[1:]
        for waypoint in route:
            start = self._corners[-1]
            for x, y in self._way((start.real, start.imag), waypoint):
                self._append(complex(x, y))
            self._waypoints.append((waypoint, len(self._corners) - 1))

    def _append(self, corner: complex) -> None:
        if not self._corners:
            self._corners, self._along_m, self._sums = [corner], [0.0], [0j]
        elif (length_m := abs(corner - self._corners[-1])) > _SAME_M:
            self._sums.append(self._sums[-1] + length_m * (corner + self._corners[-1]) / 2)
            self._along_m.append(self._along_m[-1] + length_m)
            self._corners.append(corner)

    def _point(self, along_m: float) -> tuple[complex, complex, complex]:
        """The place, the direction and the integral there. The route stands still at its ends."""
        leg = bisect_right(self._along_m, along_m) - 1
        direction = 0j
        if 0 <= leg < len(self._corners) - 1:
            direction = self._corners[leg + 1] - self._corners[leg]
            direction /= self._along_m[leg + 1] - self._along_m[leg]
        leg = max(leg, 0)
        start, past_m = self._corners[leg], along_m - self._along_m[leg]
        place = start + past_m * direction
        return place, direction, self._sums[leg] + past_m * (start + place) / 2
