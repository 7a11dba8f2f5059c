"""Reaching a point around no-fly zones, for an agent whose every step has the same length."""

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.world.arena import Arena
from hexpatrol.world.boundary import landings_m

_FAN_HEADINGS = 24
_WAYPOINTS_AHEAD = 6


def steer(arena: Arena, positions_m: Floats, goals_m: Floats, uniforms: Floats) -> Floats:
    """A heading for each row. `uniforms`, one a row, vary the search so that it cannot cycle."""
    headings = goals_m - positions_m
    if len(arena.router.corners_m):
        # A measured position may lie a little outside.
        inside_m = arena.router.inside(positions_m)
        for row in np.flatnonzero(~arena.router.clear(inside_m, goals_m)):
            headings[row] = _detour(arena, inside_m[row], goals_m[row], uniforms[row])
    return headings


def _detour(arena: Arena, position_m: Floats, goal_m: Floats, uniform: float) -> Floats:
    """A full step may overshoot a corner, so take the heading that lands nearest by path."""
    path_m = arena.router.path(position_m, goal_m)[:_WAYPOINTS_AHEAD]
    if not len(path_m):
        return goal_m - position_m
    if np.hypot(*(path_m[0] - position_m)) > arena.rules.step_m:
        return np.asarray(path_m[0] - position_m)
    angles = (np.arange(_FAN_HEADINGS) + uniform) * (2 * np.pi / _FAN_HEADINGS)
    headings = np.vstack([path_m - position_m, np.stack([np.cos(angles), np.sin(angles)], axis=1)])
    starts_m = np.tile(position_m, (len(headings), 1))
    ends_m = landings_m(arena.boundary, starts_m, headings, arena.rules.step_m)[:, None]
    legs_m = np.hypot(*np.diff(path_m, axis=0).T)
    to_go_m = np.append(np.cumsum(legs_m[::-1])[::-1], 0) + np.linalg.norm(path_m - ends_m, axis=2)
    to_go_m[~arena.router.clear(ends_m, path_m)] = np.inf
    # Pushing against a wall gets nowhere, however near the goal it stays.
    to_go_m[np.hypot(*(ends_m[:, 0] - position_m).T) < 1e-3 * arena.rules.step_m] = np.inf
    return np.asarray(headings[to_go_m.min(axis=1).argmin()])


def cells_crossed(arena: Arena, starts_m: Floats, ends_m: Floats) -> Ints:
    """The cell held after each tick of straight steps, shaped (rows, ticks); -1 for none."""
    ticks = arena.rules.ticks_per_step
    spans_m = ends_m - starts_m
    lengths_m = np.maximum(np.hypot(*spans_m.T), 1e-12)[:, None]
    gone_m = np.arange(1, ticks + 1) / ticks * np.maximum(lengths_m, arena.rules.step_m)
    shares = np.minimum(gone_m / lengths_m, 1)
    return arena.grid.cells_at(starts_m[:, None] + shares[:, :, None] * spans_m[:, None])
