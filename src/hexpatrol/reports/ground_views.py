"""What pages and pictures draw of the ground: its longest waits, and the heights over it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from hexpatrol.arrays import Floats
from hexpatrol.world.ground.relief import Relief
from hexpatrol.world.ground.watch import Watch
from hexpatrol.world.recording import Recording

_MAX_SQUARES = 600  # along a side of a map
_MAX_TIMES = 1_200
_MAX_IDEAL_AGENTS = 6


class WaitMap(NamedTuple):
    waits_s: Floats  # from the north-west: NaN without ground, infinite where some is unseeable
    bounds_m: tuple[float, float, float, float]

    @classmethod
    def of(cls, watch: Watch) -> "WaitMap":
        """Each square shows the worst of its spots."""
        spots = watch.spots
        places = (spots.points_m[:, :2] - spots.points_m[0, :2]) / spots.pitch_m
        pooled = max(1, math.ceil(np.ptp(places, axis=0).max() / _MAX_SQUARES))
        squares = np.rint(places).astype(np.int64) // pooled
        first, end = squares.min(axis=0), squares.max(axis=0) + 1
        waits_s = np.full((end - first)[::-1], np.nan)
        column, row = (squares - first).T
        np.fmax.at(waits_s, (row, column), np.where(spots.seeable, watch.longest_waits_s, np.inf))
        corners_m = (np.array([first, end]) * pooled - 0.5) * spots.pitch_m + spots.points_m[0, :2]
        return cls(waits_s[::-1], tuple(corners_m.ravel().tolist()))


class Profile(NamedTuple):
    """Over time, each drone's height and those of the ground, floor and ceiling where it is."""

    names: Sequence[str]
    times_s: Floats
    heights_m: Floats  # shaped (drones, 4, times), in that order; NaN where it is unknown
    above_sea: bool  # or else above the datum

    @classmethod
    def of(
        cls,
        relief: Relief,
        names: Sequence[str],
        times_s: Floats,
        positions_m: Floats,
        ceiling_m: float,
    ) -> "Profile":
        """`positions_m` is shaped (times, drones, 3). The ground includes what stands on it."""
        kept = slice(None, None, math.ceil(len(times_s) / _MAX_TIMES))
        places_m, drones_m = positions_m[kept, :, :2], positions_m[kept, :, 2]
        bare_m, roofs_m = relief.surface.at(places_m), np.zeros(drones_m.shape)
        for zone in relief.obstacles:
            over = shapely.intersects_xy(zone.shape, places_m[..., 0], places_m[..., 1])
            roofs_m = np.maximum(roofs_m, over * (zone.height_m or 0))
        lines_m = [drones_m, bare_m + roofs_m, relief.floor.at(places_m), bare_m + ceiling_m]
        heights_m = np.transpose(lines_m, (2, 0, 1)) + (relief.datum_amsl_m or 0)
        return cls(names, times_s[kept], heights_m, relief.datum_amsl_m is not None)

    @classmethod
    def of_ideal_run(cls, recording: Recording) -> "Profile | None":
        """None on flat ground, where every line would be level."""
        world, poses = recording.world, recording.poses.items
        lookout = world.arena.lookout
        if lookout is None or lookout.relief.plain:
            return None
        places_m = np.array([pose.positions_m[:_MAX_IDEAL_AGENTS] for pose in poses])
        positions_m = np.dstack([places_m, lookout.relief.floor.at(places_m) + lookout.layers_m])
        names = [f"agent {agent}" for agent in range(places_m.shape[1])]
        times_s = np.array([pose.time_s for pose in poses])
        return cls.of(lookout.relief, names, times_s, positions_m, world.scenario.top_m)
