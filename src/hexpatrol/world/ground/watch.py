"""How long the ground waits between two sightings, and the verdict for each zone."""

import math
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.errors import UserError
from hexpatrol.world.ground.sight import Buckets, Scene, sees, squares_near
from hexpatrol.world.ground.spots import Spots

_ROUNDING_S = 1e-6


class Outcome(str, Enum):
    LATE = "late"
    UNSEEABLE = "unseeable"
    PARTLY_UNSEEABLE = "partly_unseeable"  # and what can be seen was not late
    UNTESTED = "untested"  # the patrol was no longer than the limit, so it could not be late
    KEPT = "kept"
    NO_LIMIT = "no_limit"


class ZoneVerdict(NamedTuple):
    """Of the ground that can be seen. Every wait begins when the patrol does."""

    name: str
    limit_s: float | None
    longest_wait_s: float
    times_late: int  # separate spells in which some of it was overdue
    unseeable_share: float
    patrol_s: float

    @property
    def outcome(self) -> Outcome:
        if self.times_late:
            return Outcome.LATE
        if self.unseeable_share:
            return Outcome.UNSEEABLE if self.unseeable_share == 1 else Outcome.PARTLY_UNSEEABLE
        if self.limit_s is None:
            return Outcome.NO_LIMIT
        return Outcome.KEPT if self.patrol_s > self.limit_s + _ROUNDING_S else Outcome.UNTESTED

    def to_json(self) -> dict[str, Any]:
        unknown = {"longest_wait_s": None} if self.outcome is Outcome.UNSEEABLE else {}
        return self._asdict() | unknown | {"outcome": self.outcome.value}


def zone_verdicts(
    spots: Spots, waits_s: Floats, times_late: Floats, patrol_s: float
) -> list[ZoneVerdict]:
    """From each zone's longest wait and late spells in some episodes, shaped (episodes, zones)."""
    figures = zip(spots.zones, waits_s.max(axis=0), times_late.sum(axis=0), strict=True)
    return [
        ZoneVerdict(
            zone.name,
            zone.limit_s if math.isfinite(zone.limit_s) else None,
            float(wait_s),
            int(late),
            float((~spots.seeable[zone.spots]).mean()),
            patrol_s,
        )
        for zone, wait_s, late in figures
        if len(zone.spots)
    ]


class _Ground(NamedTuple):
    """The spots, for kernels. Zone z's seeable ones are `members[starts[z]:starts[z + 1]]`."""

    points_m: Floats
    lowest_m: float
    buckets: Buckets
    starts: Ints
    members: Ints
    limits_s: Floats


class _State(NamedTuple):
    seen_s: Floats  # by spot: when it was last seen
    longest_s: Floats  # of its waits that are over
    waited_s2: Floats  # the integral of those waits over time
    oldest_s: Floats  # by zone: none of its spots was last seen before this
    witnesses: Ints  # one of its spots that is overdue, or -1
    times_late: Ints


@lru_cache(maxsize=2)  # the episodes of a batch share it
def _ground_of(spots: Spots) -> _Ground:
    if not spots.seeable.any():
        raise UserError("no ground can be seen from a safe place: `hexpatrol site` says why")
    watched = [zone.spots[spots.seeable[zone.spots]] for zone in spots.zones]
    return _Ground(
        spots.points_m,
        float(np.fmin.reduce(spots.points_m[:, 2])),
        Buckets.of(spots.points_m[:, :2], spots.lookout.radius_m / 3),
        np.cumsum([0, *map(len, watched)]),
        np.concatenate(watched),
        np.array([zone.limit_s for zone in spots.zones], float),
    )


@njit(cache=True, _nrt=False)
def _note_lateness(ground: _Ground, state: _State, time_s: float) -> None:
    """A zone's spots are searched only when neither its oldest nor its witness settles it."""
    for zone in range(len(ground.limits_s)):
        due_s, witness = time_s - ground.limits_s[zone] - _ROUNDING_S, state.witnesses[zone]
        if state.oldest_s[zone] >= due_s or (witness >= 0 and state.seen_s[witness] < due_s):
            continue
        oldest_s, youngest_s, found = time_s, -1.0, -1
        for place in range(ground.starts[zone], ground.starts[zone + 1]):
            seen_s = state.seen_s[ground.members[place]]
            oldest_s = min(oldest_s, seen_s)
            if youngest_s < seen_s < due_s:  # a tour comes to that one last
                youngest_s, found = seen_s, ground.members[place]
        state.times_late[zone] += witness < 0 <= found
        state.oldest_s[zone], state.witnesses[zone] = oldest_s, found


@njit(cache=True, _nrt=False)
def _follow(
    scene: Scene, ground: _Ground, state: _State, views: Floats, eyes_m: Floats, times_s: Floats
) -> None:
    """`views` has each agent's spread and greatest height."""
    buckets, seen_s, longest_s = ground.buckets, state.seen_s, state.longest_s
    for look, time_s in enumerate(times_s):
        _note_lateness(ground, state, time_s)
        for agent in range(len(views)):
            eye_m, spread, max_height_m = eyes_m[look, agent], views[agent, 0], views[agent, 1]
            reach_m = spread * min(eye_m[2] - ground.lowest_m, max_height_m)
            if not (math.isfinite(eye_m[0] + eye_m[1] + eye_m[2]) and reach_m > 0):
                continue
            first, end, first_row, end_row = squares_near(buckets, eye_m[0], eye_m[1], reach_m)
            for row in range(first_row, end_row):
                square = row * buckets.columns
                for place in range(buckets.starts[square + first], buckets.starts[square + end]):
                    spot = buckets.members[place]
                    if sees(scene, eye_m, ground.points_m[spot], spread, max_height_m):
                        wait_s, seen_s[spot] = time_s - seen_s[spot], time_s
                        longest_s[spot] = max(longest_s[spot], wait_s)
                        state.waited_s2[spot] += wait_s**2 / 2


class Watch:
    """Follows one patrol. Call `look` whenever the drones have moved a fraction of a view."""

    BYTES_A_SPOT = 24

    def __init__(self, spots: Spots, agents: int) -> None:
        self.spots, self.time_s = spots, 0.0
        views = [
            (camera.spread, camera.max_height_m * (layer_m > 0))
            for camera, layer_m in zip(spots.lookout.cameras, spots.lookout.layers_m, strict=True)
        ]
        self._views, self._ground = np.resize(views, (agents, 2)), _ground_of(spots)
        zones, (seen_s, longest_s, waited_s2) = len(spots.zones), np.zeros((3, len(spots)))
        by_zone = np.zeros(zones), np.full(zones, -1), np.zeros(zones, np.int64)
        self._state = _State(seen_s, longest_s, waited_s2, *by_zone)

    def look(self, eyes_m: Floats, time_s: float) -> None:
        """`eyes_m` is shaped (agents, 3), with NaN for a drone that is not on station."""
        self.follow(eyes_m[None], np.array([time_s], float))

    def follow(self, eyes_m: Floats, times_s: Floats) -> None:
        """Several looks, in their order."""
        eyes_m, self.time_s = np.ascontiguousarray(eyes_m, float), float(times_s[-1])
        _follow(self.spots.scene, self._ground, self._state, self._views, eyes_m, times_s)

    def forget_longest_waits(self) -> None:
        """Count them from now on. A wait that is under way keeps its length."""
        self._state.longest_s[:] = 0

    @property
    def waits_s(self) -> Floats:
        """How long ago each spot was last seen."""
        return self.time_s - self._state.seen_s

    @property
    def longest_waits_s(self) -> Floats:
        return np.maximum(self._state.longest_s, self.waits_s)

    @property
    def seen(self) -> Bools:
        """Whether each spot has ever been."""
        return self._state.seen_s > 0

    @property
    def seen_share(self) -> float:
        """Of the spots that can be seen."""
        return float(self.seen[self.spots.seeable].mean())

    @property
    def mean_idleness_s(self) -> float:
        """Over the spots that can be seen, and the whole patrol."""
        waited_s2 = self._state.waited_s2 + self.waits_s**2 / 2
        return float(waited_s2[self.spots.seeable].mean() / (self.time_s or 1))

    @property
    def late(self) -> list[str]:
        """The names of the zones that were overdue at the last look."""
        return [self.spots.zones[zone].name for zone in np.flatnonzero(self._state.witnesses >= 0)]

    @property
    def times_late(self) -> Ints:
        """By zone."""
        return self._state.times_late

    @property
    def ever_late(self) -> bool:
        return bool(self.times_late.any())

    def longest_in_zones_s(self, waits_s: Floats) -> list[float]:
        """Of a wait for each spot, each zone's longest."""
        parts = np.split(waits_s[self._ground.members], self._ground.starts[1:-1])
        return [float(each.max(initial=0.0)) for each in parts]

    def by_zone(self) -> Floats:
        """Each zone's longest wait, and how often it was late. Shaped (2, zones)."""
        return np.array([self.longest_in_zones_s(self.longest_waits_s), self.times_late])

    def verdicts(self) -> list[ZoneVerdict]:
        waits_s, times_late = self.by_zone()[:, None]
        return zone_verdicts(self.spots, waits_s, times_late, self.time_s)
