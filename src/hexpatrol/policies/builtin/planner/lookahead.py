"""The planner's compiled beam search over sequences of headings.

A plan is worth the score that it adds to the team's total, summed over time with a discount.
What it adds to a cell lasts only until a team-mate means to be there.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hexpatrol.arrays import Floats, Ints
from hexpatrol.world.boundary import Boundary, bucket_at, free_distance_m
from hexpatrol.world.grid import Lattice, hex_at

HEADINGS = 24
MAX_SAMPLES = 3
# Of the plans that end in one square, a step over this wide, only the best is kept.
_SQUARES_A_STEP = 4.0
_SQUARES = 4096
_SHORTEST_MOVE = 0.15
# Columns of a forecast, and of a plan's step. A step ends with a (slot, score) for each sample.
_SCORE, _WORTH, _FADE, _BONUS = range(4)
_VALUE, _X, _Y, _EAST, _NORTH, _PARENT, _VISITS = range(7)
_STEP_COLUMNS = _VISITS + 2 * MAX_SAMPLES


class Ground(NamedTuple):
    """The arena, in samples: the ticks of a step, or a few of them where it has many."""

    lattice: Lattice
    cell_of_hex: NDArray[np.int32]
    anchors_m: Floats
    decay: Floats  # of each cell, in one sample
    on_site: bool
    width_m: float
    height_m: float
    step_m: float
    samples: int
    gain: float
    max_score: float


class Search(NamedTuple):
    depth: int
    width: int
    discount: float  # for one sample
    thrift: float  # how much less a point is worth in a full cell than in an empty one
    sweeps: int  # through the team


class Situation(NamedTuple):
    """What one agent knows."""

    x_m: float
    y_m: float
    drift_x_m: float
    drift_y_m: float
    error_m: float
    turn_rad: float  # of the whole fan of headings
    age: int  # of the scores, in steps
    scores: Floats
    bonuses: Floats  # for the next visit to each cell
    tracks_m: Floats  # (agents, points, 2): places at each step from the scores' on, then NaN


class Scratch(NamedTuple):
    """Each cell that a search touches gets a slot, for its future if this agent stayed away."""

    slot_of_cell: Ints  # -1 between searches
    cell_of_slot: Ints
    slots_used: Ints
    forecast: Floats  # (slots, samples, 4)
    own_scores: Floats  # as the plan being extended leaves them, traced back to sample 0
    steps: Floats  # (depth + 1, width, columns): the beam
    children: Floats
    child_of_square: Ints  # -1 between steps
    square_of_child: Ints
    ranking: Ints
    fan: Floats


def new_scratch(ground: Ground, search: Search) -> Scratch:
    cells, children = len(ground.decay), search.width * HEADINGS + 2
    # Wind adds less than a step to each step, and a hex covers more than half its size squared.
    across = 4 * (search.depth + 1) * ground.step_m / ground.lattice.size_m + 2
    slots = min(cells, math.ceil(2 * across**2))
    return Scratch(
        np.full(cells, -1),
        np.zeros(slots, np.int64),
        np.zeros(1, np.int64),
        np.zeros((slots, search.depth * ground.samples, 4)),
        np.zeros(slots),
        np.zeros((search.depth + 1, search.width, _STEP_COLUMNS)),
        np.zeros((children, _STEP_COLUMNS)),
        np.full(_SQUARES, -1),
        np.zeros(children, np.int64),
        np.zeros(search.width, np.int64),
        np.zeros((HEADINGS + 1, 2)),
    )


@njit(cache=True, error_model="numpy", _nrt=False)
def _open_slot(ground: Ground, search: Search, seen: Situation, scratch: Scratch, cell: int) -> int:
    slot = int(scratch.slots_used[0])
    scratch.slots_used[0] += 1
    scratch.slot_of_cell[cell], scratch.cell_of_slot[slot] = slot, cell
    score = seen.scores[cell] * ground.decay[cell] ** (seen.age * ground.samples)
    fade = worth = 1.0
    for sample in range(scratch.forecast.shape[1]):
        row = scratch.forecast[slot, sample]
        row[_SCORE], row[_WORTH], row[_FADE] = score * fade, worth, fade
        row[_BONUS] = seen.bonuses[cell]
        fade *= ground.decay[cell]
        worth *= search.discount
    return slot


@njit(cache=True, error_model="numpy", _nrt=False)
def _note_tracks(ground: Ground, search: Search, seen: Situation, scratch: Scratch) -> None:
    """Put the mates' visits, since the scores were sent and to come, in the forecast."""
    tracks_m, forecast, horizon = seen.tracks_m, scratch.forecast, scratch.forecast.shape[1]
    reach_m = (search.depth + 1) * ground.step_m
    for elapsed in range(min(tracks_m.shape[1] - 1, seen.age + search.depth) * ground.samples):
        point, share = elapsed // ground.samples, (elapsed % ground.samples + 1) / ground.samples
        sample = elapsed - seen.age * ground.samples
        for agent in range(len(tracks_m)):
            x_m = (1 - share) * tracks_m[agent, point, 0] + share * tracks_m[agent, point + 1, 0]
            y_m = (1 - share) * tracks_m[agent, point, 1] + share * tracks_m[agent, point + 1, 1]
            if not abs(x_m - seen.x_m) < reach_m or not abs(y_m - seen.y_m) < reach_m:
                continue
            cell = np.int64(ground.cell_of_hex[hex_at(ground.lattice, x_m, y_m)])
            if cell < 0:
                continue
            slot = scratch.slot_of_cell[cell]
            slot = slot if slot >= 0 else _open_slot(ground, search, seen, scratch, cell)
            before = forecast[slot, max(sample, 0), _SCORE]
            after = min(before + ground.gain, ground.max_score)
            after *= ground.decay[cell] ** max(-1 - sample, 0)
            for later in range(max(sample + 1, 0), horizon):
                forecast[slot, later, _SCORE], forecast[slot, later, _BONUS] = after, 0.0
                after *= ground.decay[cell]
            if sample >= 0:  # a cell gains once, however many hold it
                forecast[slot, sample, _WORTH] = 0.0
            # A mate that fills the cell makes up for whatever this agent did not add before.
            if before + ground.gain > ground.max_score:
                lost = search.discount**sample
                for earlier in range(sample + 1):
                    worth = search.discount**earlier
                    if forecast[slot, earlier, _WORTH] > worth * (1 - 1e-9):
                        forecast[slot, earlier, _WORTH] = worth - lost


@njit(cache=True, error_model="numpy", _nrt=False)
def _recall(scratch: Scratch, samples: int, depth: int, node: int, scale: float) -> None:
    """Write the scores that a plan leaves in its cells, or with a scale of 0 rub them out."""
    for level in range(depth, 0, -1):
        for sample in range(samples):
            slot = int(scratch.steps[level, node, _VISITS + 2 * sample])
            if slot >= 0:
                left = scratch.steps[level, node, _VISITS + 2 * sample + 1]
                scratch.own_scores[slot] = scale * max(scratch.own_scores[slot], left)
        node = int(scratch.steps[level, node, _PARENT])


@njit(cache=True, error_model="numpy", _nrt=False)
def _extend(
    ground: Ground,
    boundary: Boundary,
    search: Search,
    seen: Situation,
    scratch: Scratch,
    depth: int,
    node: int,
    count: int,
) -> int:
    """Try each heading from a node, and keep the best child in each square. Returns their count.

    Child 0 carries on the old plan, and the last row is where each child is put together.
    """
    children, forecast, fan = scratch.children, scratch.forecast, scratch.fan
    start_x_m, start_y_m = scratch.steps[depth, node, _X], scratch.steps[depth, node, _Y]
    bucket = bucket_at(boundary, start_x_m, start_y_m)
    walled = ground.on_site and boundary.bucket_starts[bucket] < boundary.bucket_starts[bucket + 1]
    has_old = node == 0 and not np.isnan(fan[HEADINGS, 0])
    new = len(children) - 1
    for option in range(HEADINGS + has_old):
        run_x_m = fan[option, 0] * ground.step_m + seen.drift_x_m
        run_y_m = fan[option, 1] * ground.step_m + seen.drift_y_m
        value, free = scratch.steps[depth, node, _VALUE], 1.0
        if walled:
            run_m = math.sqrt(run_x_m * run_x_m + run_y_m * run_y_m)
            east, north = run_x_m / run_m, run_y_m / run_m
            free = free_distance_m(boundary, start_x_m, start_y_m, east, north, run_m) / run_m
            # An agent unsure of its steps may stick to a wall, and a drone never gets there.
            if free < (_SHORTEST_MOVE if seen.error_m == 0 else 1.0):
                value -= ground.gain * ground.samples * search.discount ** (depth * ground.samples)
        last_slot, left, x_m, y_m = -1, 0.0, start_x_m, start_y_m
        for sample in range(ground.samples):
            share = min((sample + 1) / ground.samples, free)
            x_m, y_m = start_x_m + share * run_x_m, start_y_m + share * run_y_m
            if not ground.on_site:
                x_m, y_m = min(max(x_m, 0.0), ground.width_m), min(max(y_m, 0.0), ground.height_m)
            cell = np.int64(ground.cell_of_hex[hex_at(ground.lattice, x_m, y_m)])
            slot = -1
            if cell >= 0:
                slot = scratch.slot_of_cell[cell]
                slot = slot if slot >= 0 else _open_slot(ground, search, seen, scratch, cell)
                at = depth * ground.samples + sample
                left = left if slot == last_slot else scratch.own_scores[slot]
                before = max(forecast[slot, at, _SCORE], left * forecast[slot, at, _FADE])
                after = min(before + ground.gain, ground.max_score)
                added = after - before * ground.decay[cell]
                added *= 1 - search.thrift * (before + after) / (2 * ground.max_score)
                added += forecast[slot, at, _BONUS] * (left == 0)
                if seen.error_m > 0:  # the nearer the cell's edge, the likelier a miss
                    off_x_m, off_y_m = (
                        x_m - ground.anchors_m[cell, 0],
                        y_m - ground.anchors_m[cell, 1],
                    )
                    spare_m = 0.53 * ground.lattice.size_m - math.sqrt(off_x_m**2 + off_y_m**2)
                    added *= min(max(0.6 + spare_m / (3 * seen.error_m), 0.3), 1.0)
                value += added * forecast[slot, at, _WORTH]
                left = after / (forecast[slot, at, _FADE] * ground.decay[cell])
            children[new, _VISITS + 2 * sample], children[new, _VISITS + 2 * sample + 1] = (
                slot,
                left,
            )
            last_slot = slot

        scale = _SQUARES_A_STEP / ground.step_m
        square = (math.floor(x_m * scale) * 67 + math.floor(y_m * scale)) & (_SQUARES - 1)
        child = scratch.child_of_square[square]
        if node == 0 and (option == HEADINGS if has_old else value > children[0, _VALUE]):
            child = 0
        elif child < 0:
            child, count = count, count + 1
            scratch.child_of_square[square], scratch.square_of_child[child] = child, square
        elif value <= children[child, _VALUE]:
            continue
        children[child, _VALUE], children[child, _X], children[child, _Y] = value, x_m, y_m
        children[child, _EAST], children[child, _NORTH] = fan[option, 0], fan[option, 1]
        children[child, _PARENT] = node
        for column in range(_VISITS, _STEP_COLUMNS):
            children[child, column] = children[new, column]
    return count


@njit(cache=True, _nrt=False)
def _select(scratch: Scratch, depth: int, count: int) -> int:
    """Make the old plan's child and the best others the next beam. Returns its width."""
    children, ranking, kept = scratch.children, scratch.ranking, 1
    for child in range(1, count):
        scratch.child_of_square[scratch.square_of_child[child]] = -1
        place, kept = kept, min(kept + 1, len(ranking))
        while place > 1 and children[ranking[place - 1], _VALUE] < children[child, _VALUE]:
            if place < len(ranking):
                ranking[place] = ranking[place - 1]
            place -= 1
        if place < len(ranking):
            ranking[place] = child
    for node in range(kept):
        for column in range(_STEP_COLUMNS):
            scratch.steps[depth + 1, node, column] = children[ranking[node], column]
    return kept


@njit(cache=True, error_model="numpy", _nrt=False)
def replan(
    ground: Ground,
    boundary: Boundary,
    search: Search,
    seen: Situation,
    scratch: Scratch,
    plan: Floats,
) -> None:
    """Improve `plan`: a row (x, y, east, north) for each step's end and heading, or NaN."""
    steps, fan = scratch.steps, scratch.fan
    for option in range(HEADINGS):
        angle = seen.turn_rad + option * (2 * np.pi / HEADINGS)
        fan[option, 0], fan[option, 1] = math.cos(angle), math.sin(angle)
    _note_tracks(ground, search, seen, scratch)
    steps[0, 0, _X], steps[0, 0, _Y] = seen.x_m, seen.y_m
    width = 1
    for depth in range(search.depth):
        fan[HEADINGS, 0], fan[HEADINGS, 1] = plan[depth, 2], plan[depth, 3]
        scratch.children[0, _VALUE], count = -np.inf, np.int64(1)
        for node in range(width):
            _recall(scratch, ground.samples, depth, node, 1.0)
            count = _extend(ground, boundary, search, seen, scratch, depth, node, count)
            _recall(scratch, ground.samples, depth, node, 0.0)
        width = _select(scratch, depth, count)

    node = 1 if width > 1 and steps[-1, 1, _VALUE] > steps[-1, 0, _VALUE] else 0
    for depth in range(search.depth, 0, -1):
        for column in range(4):
            plan[depth - 1, column] = steps[depth, node, _X + column]
        node = int(steps[depth, node, _PARENT])
    for slot in range(scratch.slots_used[0]):
        scratch.slot_of_cell[scratch.cell_of_slot[slot]] = -1
    scratch.slots_used[0] = 0


@njit(cache=True, error_model="numpy", _nrt=False)
def replan_team(
    ground: Ground,
    boundary: Boundary,
    search: Search,
    common: Situation,
    scratch: Scratch,
    agents: Ints,
    plans: Floats,
) -> None:
    """Let `agents` improve their tracks in turn, each knowing the others' latest."""
    tracks_m = common.tracks_m
    for agent in agents:
        for step in range(search.depth):
            east = tracks_m[agent, step + 1, 0] - tracks_m[agent, step, 0]
            north = tracks_m[agent, step + 1, 1] - tracks_m[agent, step, 1]
            length_m = math.sqrt(east * east + north * north)
            plans[agent, step, 2], plans[agent, step, 3] = east / length_m, north / length_m
    for sweep in range(search.sweeps):
        turn_rad = common.turn_rad + sweep * (2 * np.pi / HEADINGS / search.sweeps)
        for agent in agents:
            x_m, y_m = tracks_m[agent, 0, 0], tracks_m[agent, 0, 1]
            for point in range(tracks_m.shape[1]):
                tracks_m[agent, point, 0] = np.nan
            seen = Situation(
                x_m, y_m, 0.0, 0.0, 0.0, turn_rad, 0, common.scores, common.bonuses, tracks_m
            )
            replan(ground, boundary, search, seen, scratch, plans[agent])
            tracks_m[agent, 0, 0] = x_m
            for step in range(search.depth):
                tracks_m[agent, step + 1, 0] = plans[agent, step, 0]
                tracks_m[agent, step + 1, 1] = plans[agent, step, 1]
