"""How long the ground waits between two sightings, and the verdict for each zone."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from hexpatrol.arrays import Floats, Ints
from hexpatrol.world.ground.sight import Scene, sees
from hexpatrol.world.ground.spots import Spots


class ZoneVerdict(NamedTuple):
    """Of the ground that can be seen. All of it counts as seen when the patrol starts."""

    name: str
    limit_s: float | None
    longest_wait_s: float
    times_late: int  # separate spells in which some of it was overdue
    unseeable_share: float


class Buckets(NamedTuple):
    """Square b of a grid holds `spots[starts[b]:starts[b + 1]]`."""

    west_m: float
    south_m: float
    side_m: float
    columns: int
    rows: int
    starts: Ints
    spots: Ints
    lowest_m: float

    @classmethod
    def of(cls, points_m: Floats, side_m: float) -> "Buckets":
        west_m, south_m, lowest_m = np.nanmin(points_m, axis=0).tolist()
        column, row = ((points_m[:, :2] - (west_m, south_m)) // side_m).astype(np.int64).T
        columns, rows = int(column.max()) + 1, int(row.max()) + 1
        squares = row * columns + column
        starts = np.append(0, np.bincount(squares, minlength=columns * rows).cumsum())
        order = squares.argsort(kind="stable")
        return cls(west_m, south_m, side_m, columns, rows, starts, order, lowest_m)


@njit(cache=True)
def credit(
    scene: Scene,
    buckets: Buckets,
    points_m: Floats,
    eyes_m: Floats,
    views: Floats,
    time_s: float,
    seen_s: Floats,
    longest_s: Floats,
) -> None:
    """Note the spots that each eye sees. `views` has each one's spread and greatest height."""
    for agent in range(len(eyes_m)):
        eye_m, spread, max_height_m = eyes_m[agent], views[agent, 0], views[agent, 1]
        if not np.isfinite(eye_m.sum()):
            continue
        reach = spread * min(eye_m[2] - buckets.lowest_m, max_height_m) / buckets.side_m
        east = (eye_m[0] - buckets.west_m) / buckets.side_m
        north = (eye_m[1] - buckets.south_m) / buckets.side_m
        first, last = max(int(east - reach), 0), min(int(east + reach), buckets.columns - 1)
        for row in range(max(int(north - reach), 0), min(int(north + reach) + 1, buckets.rows)):
            if first > last:
                break
            square = row * buckets.columns
            for place in range(buckets.starts[square + first], buckets.starts[square + last + 1]):
                spot = buckets.spots[place]
                if sees(scene, eye_m, points_m[spot], spread, max_height_m):
                    longest_s[spot] = max(longest_s[spot], time_s - seen_s[spot])
                    seen_s[spot] = time_s


class Watch:
    """Follows one patrol. Call `look` whenever the drones have moved a fraction of a view."""

    def __init__(self, spots: Spots, agents: int) -> None:
        self.spots, self.time_s = spots, 0.0
        cameras = spots.lookout.cameras
        self._views = np.resize([(c.spread, c.max_height_m) for c in cameras], (agents, 2))
        self._buckets = Buckets.of(spots.points_m, spots.lookout.radius_m / 2)
        self._watched = [zone.spots[spots.seeable[zone.spots]] for zone in spots.zones]
        self._seen_s, self._longest_s = np.zeros((2, len(spots)))
        self._late, self._times_late = np.zeros((2, len(spots.zones)), np.int64)

    def look(self, eyes_m: Floats, time_s: float) -> None:
        """`eyes_m` is shaped (agents, 3), with NaN for a drone that is not on station."""
        self.time_s = time_s
        late = [
            time_s - self._seen_s[watched].min(initial=time_s) > zone.limit_s
            for zone, watched in zip(self.spots.zones, self._watched, strict=True)
        ]
        self._times_late += late > self._late
        self._late[:] = late
        spots, state = self.spots, (self._seen_s, self._longest_s)
        credit(spots.scene, self._buckets, spots.points_m, eyes_m, self._views, time_s, *state)

    @property
    def waits_s(self) -> Floats:
        """How long ago each spot was last seen."""
        return self.time_s - self._seen_s

    @property
    def longest_waits_s(self) -> Floats:
        return np.maximum(self._longest_s, self.waits_s)

    def verdicts(self) -> list[ZoneVerdict]:
        longest_s = self.longest_waits_s
        return [
            ZoneVerdict(
                zone.name,
                zone.limit_s if math.isfinite(zone.limit_s) else None,
                float(longest_s[watched].max(initial=0.0)),
                int(times_late),
                1 - len(watched) / len(zone.spots),
            )
            for zone, watched, times_late in zip(
                self.spots.zones, self._watched, self._times_late, strict=True
            )
            if len(zone.spots)
        ]
