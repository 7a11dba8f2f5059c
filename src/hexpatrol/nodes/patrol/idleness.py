"""How long the ground has waited, as an occupancy grid."""

import math
from array import array

import numpy as np
from nav_msgs.msg import OccupancyGrid
from scipy.spatial import KDTree

from hexpatrol.nodes.names import MAP_FRAME
from hexpatrol.world.arena import Arena
from hexpatrol.world.base import BaseWorld

MAX_PIXELS = 250_000
_PIXELS_A_HEX = 5
_UNKNOWN = -1


class IdlenessGrid:
    """0 is just seen, and 100 is at the limit. Without one, that is two laps of the ideal team."""

    def __init__(self, arena: Arena, patrollers: int) -> None:
        spots, rules = arena.spots, arena.rules
        points_m = spots.points_m[:, :2] if spots else arena.corners_m.reshape(-1, 2)
        low_m, extent_m = points_m.min(axis=0), np.ptp(points_m, axis=0)
        pixel_m = max(rules.hex_size_m / _PIXELS_A_HEX, math.sqrt(extent_m.prod() / MAX_PIXELS))
        width, height = (extent_m // pixel_m + 1).astype(int).tolist()
        centres_m = low_m + pixel_m * (np.indices((height, width))[::-1].reshape(2, -1).T + 0.5)
        two_laps_s = 2 * rules.step_s * max(1, arena.lap_steps(patrollers))
        self._limits_s = np.full(len(spots or arena.grid), two_laps_s)
        if spots:
            reach_m = max(spots.pitch_m, pixel_m)
            distances_m, nearest = KDTree(points_m).query(centres_m, distance_upper_bound=reach_m)
            self._places = np.where(np.isfinite(distances_m), nearest, _UNKNOWN)
            self._limits_s = np.where(np.isfinite(spots.limits_s), spots.limits_s, two_laps_s)
        else:
            self._places = arena.grid.cells_at(centres_m)
        self._grid = grid = OccupancyGrid()
        grid.header.frame_id = MAP_FRAME
        grid.info.resolution, grid.info.width, grid.info.height = pixel_m, width, height
        grid.info.origin.position.x, grid.info.origin.position.y = low_m.tolist()

    def of(self, world: BaseWorld) -> OccupancyGrid:
        waits_s = world.watches[0].waits_s if world.watches else world.idleness_s()[0]
        values = np.append((100 * waits_s / self._limits_s).clip(0, 100), _UNKNOWN)
        self._grid.data = array("b", values.astype(np.int8)[self._places].tobytes())
        return self._grid
