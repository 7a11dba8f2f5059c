"""Takes agents to cells, and tells when they have been there.

A step always has the same length, the air may move, and a measured position may be wrong.
"""

import math
from typing import Protocol

import numpy as np
import shapely
from numba import njit

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.navigation.estimator import MotionEstimator
from hexpatrol.navigation.roadmap import FAR, HEX_COST, Graph, flood, roadmap_of
from hexpatrol.navigation.steering import cells_crossed, steer
from hexpatrol.navigation.track import misses_m
from hexpatrol.world.arena import Arena
from hexpatrol.world.boundary import Boundary, free_distance_m, in_sight

_FAN_HEADINGS = 24
_CELLS_AHEAD = 8
# A cell that an agent cannot enter, as behind a drone's fence margin, must not hold it up.
TRIES = 5
BLOCKED_S = 60.0
_MISSED_MEDIANS = 3.5  # a cell is due at twice the median idleness, and again at four times
NEAR_STEPS = 1.25


@njit(cache=True)
def _way(graph: Graph, first: int, goal: int) -> tuple[Ints, int]:
    """The next cells of a shortest way from `first`, padded with the goal, and its whole cost."""
    costs = flood(graph, goal, first, 0)
    way = np.empty(_CELLS_AHEAD, np.int64)
    cell = first
    for ahead in range(_CELLS_AHEAD):
        way[ahead], least = cell, FAR
        for link in range(graph.starts[way[ahead]], graph.starts[way[ahead] + 1]):
            cost = costs[graph.cells[link]] + graph.costs[link]
            if way[ahead] != goal and cost < least:
                cell, least = graph.cells[link], cost
    return way, costs[first]


@njit(cache=True, error_model="numpy")
def _detour(
    boundary: Boundary, way_m: Floats, x_m: float, y_m: float, step_m: float, uniform: float
) -> tuple[float, float]:
    """The heading whose step ends nearest by the way, or NaN if none gets on along it."""
    best_m, best = np.inf, (np.nan, np.nan)
    for option in range(len(way_m) + _FAN_HEADINGS):
        angle = (option + uniform) * (2 * np.pi / _FAN_HEADINGS)
        if option < len(way_m):
            angle = math.atan2(way_m[option, 1] - y_m, way_m[option, 0] - x_m)
        east, north = math.cos(angle), math.sin(angle)
        free_m = free_distance_m(boundary, x_m, y_m, east, north, step_m)
        end_x_m, end_y_m = x_m + east * free_m, y_m + north * free_m
        # A step into a wall is a last resort.
        beyond_m = 0.0 if free_m >= step_m else step_m / 2 if free_m > step_m / 8 else np.inf
        for ahead in range(len(way_m) - 1, 0, -1):
            to_x_m, to_y_m = way_m[ahead, 0], way_m[ahead, 1]
            to_go_m = beyond_m + math.hypot(to_x_m - end_x_m, to_y_m - end_y_m)
            if to_go_m < best_m and in_sight(boundary, end_x_m, end_y_m, to_x_m, to_y_m):
                best_m, best = to_go_m, (east, north)
            beyond_m += math.hypot(way_m[ahead - 1, 0] - to_x_m, way_m[ahead - 1, 1] - to_y_m)
    return best


@njit(cache=True)
def _hidden(boundary: Boundary, starts_m: Floats, ends_m: Floats) -> Bools:
    hidden = np.zeros(len(starts_m), np.bool_)
    for row in range(len(starts_m)):
        x_m, y_m = starts_m[row, 0], starts_m[row, 1]
        hidden[row] = not in_sight(boundary, x_m, y_m, ends_m[row, 0], ends_m[row, 1])
    return hidden


class VisitRecord(Protocol):
    """The world's own record of visits, as it has reached each row. A `SharedView` is one."""

    @property
    def scores(self) -> Floats: ...
    @property
    def idleness_s(self) -> Floats: ...
    @property
    def snapshot(self) -> Ints: ...
    @property
    def age_steps(self) -> Ints: ...
    @property
    def fresh(self) -> Bools: ...


class Guidance:
    """Each step: `observe`, then ask `reached` as often as needed, then `fly`."""

    def __init__(self, arena: Arena, rows: int, flown: bool, paces: Floats | float = 1.0) -> None:
        self._arena, self._flown = arena, flown
        self.roadmap = roadmap_of(arena)
        self.estimator = MotionEstimator(arena, rows, paces)
        self.detours_m = np.zeros(rows)  # what walls add to the way to each row's goal
        self._goals = np.full(rows, -1)
        self._tries = np.zeros(rows, np.int64)
        self._off_road = np.zeros(rows, bool)
        self._shared: VisitRecord | None = None
        self.crossed = np.zeros((rows, 0), np.int64)

    def observe(self, position_m: Floats, shared: VisitRecord | None = None) -> None:
        estimator = self.estimator
        estimator.observe(position_m)
        self._shared = shared
        self.crossed = cells_crossed(self._arena, estimator.previous_m, estimator.position_m)

    def reached(self, cells: Ints) -> Bools:
        """Whether each row's last step held its cell, or the row has given that cell up."""
        reached = (self.crossed == cells[:, None]).any(axis=1)
        unsure = self.estimator.error_m > 0
        if unsure.any():
            reached = np.where(unsure, self._surely_reached(cells), reached)
        return np.asarray(
            reached | ((cells == self._goals) & (self._tries >= self._patience(cells)))
        )

    def fly(self, goals: Ints, uniforms: Floats, hover: Bools | None = None) -> Floats:
        """Each row's heading toward its cell. `uniforms`, one a row, vary the way round a wall."""
        position_m, goals_m = self.estimator.position_m, self.roadmap.anchors_m[goals]
        courses = goals_m - position_m
        same = goals == self._goals
        moving = np.ones(len(goals), bool) if hover is None else ~hover
        if same.any():  # an agent with one cell to watch stays in it
            moving &= ~(
                same & self.reached(goals) & (self._arena.grid.cells_at(position_m) == goals)
            )
        near = np.hypot(*courses.T) < NEAR_STEPS * self.estimator.steps_m
        self._tries = self._tries * same + (near & moving)
        self._off_road &= same
        self._goals = goals.copy()
        self.detours_m[:] = 0
        if len(self._arena.router.corners_m):
            hidden = _hidden(self._arena.boundary, position_m, goals_m) & moving
            for row in np.flatnonzero(hidden).tolist():
                courses[row] = self._round_walls(row, uniforms[row])
        return self.estimator.command(courses * moving[:, None])

    def fly_to(self, goals_m: Floats, uniforms: Floats, hover: Bools) -> Floats:
        """Like `fly`, to any places. An ideal agent's heading is short if its step is to be."""
        estimator, step_m = self.estimator, self.estimator.steps_m[:, None]
        courses = goals_m - estimator.position_m
        hidden = _hidden(self._arena.boundary, estimator.position_m, goals_m) & ~hover
        self.detours_m[:] = 0
        for row in np.flatnonzero(hidden).tolist():
            courses[row] = self._by_corners(row, goals_m[row], uniforms[row])
        headings = estimator.command(courses * ~hover[:, None])
        if not self._flown:
            landing = (courses - estimator.drift_m) / step_m
            near = (np.hypot(*landing.T) < 1) & ~hidden & ~hover
            headings[near] = landing[near]
            estimator.expect(headings, np.where(near, np.hypot(*landing.T), 1.0))
        return headings

    def _patience(self, cells: Ints) -> Ints | int:
        """A drone waits for a cell that a climbing or landing mate blocks, not to lose it a lap.

        It does not for one that was missed before, or that the fence margin may hide.
        """
        shared, rules = self._shared, self._arena.rules
        if not self._flown or shared is None or self._tries.max() < TRIES:
            return TRIES
        held = shared.snapshot
        usual = shared.idleness_s[held, cells] < _MISSED_MEDIANS * np.median(
            shared.idleness_s[held], axis=1
        )
        room_m = shapely.distance(
            self._arena.area.boundary, shapely.points(self.roadmap.anchors_m[cells])
        )
        hopeful = usual & (shared.scores[held, cells] > 0) & (room_m > rules.hex_size_m / 4)
        return np.where(hopeful, max(TRIES, round(BLOCKED_S / rules.step_s)), TRIES)

    def _surely_reached(self, cells: Ints) -> Bools:
        """By the world's own record where that is current, and else with room for error."""
        estimator, rules, shared = self.estimator, self._arena.rules, self._shared
        miss_m = misses_m(
            self._arena.grid.centres_m[cells], estimator.previous_m, estimator.position_m
        )
        passed = miss_m < np.maximum(
            0.45 * rules.hex_size_m - estimator.error_m, rules.hex_size_m / 4
        )
        if shared is None:
            return np.asarray(passed)
        recorded = shared.idleness_s[shared.snapshot, cells] < 1.1 * rules.step_s
        return np.asarray((recorded & shared.fresh) | (passed & (shared.age_steps > 0)))

    def _round_walls(self, row: int, uniform: float) -> Floats:
        arena, roadmap = self._arena, self.roadmap
        position_m, goal = self.estimator.position_m[row : row + 1], self._goals[row]
        goal_m = roadmap.anchors_m[goal : goal + 1]
        if not self._off_road[row]:
            first = arena.grid.cells_at(position_m)[0]
            first = first if first >= 0 else roadmap.nearest_cells(position_m)[0]
            way, cost = _way(roadmap.graph, first, goal)
            way_m = roadmap.anchors_m[way]
            way_length_m = cost / HEX_COST * arena.rules.hex_size_m
            self.detours_m[row] = way_length_m - math.dist(way_m[0], goal_m[0])
            if not _hidden(arena.boundary, np.vstack([position_m, way_m[:-1]]), way_m).any():
                x_m, y_m = position_m[0]
                course = _detour(arena.boundary, way_m, x_m, y_m, arena.rules.step_m, uniform)
                if math.isfinite(course[0]):
                    return np.array(course)
        # Through a gap without cells. Keep to this slower guide, lest the two disagree.
        self._off_road[row] = True
        return self._by_corners(row, goal_m[0], uniform)

    def _by_corners(self, row: int, goal_m: Floats, uniform: float) -> Floats:
        arena, position_m = self._arena, self.estimator.position_m[row]
        way_length_m = min(arena.router.distance_m(position_m, goal_m), arena.area.length)
        self.detours_m[row] = way_length_m - math.dist(position_m, goal_m)
        return np.asarray(steer(arena, position_m[None], goal_m[None], np.array([uniform]))[0])
