"""The compiled rules, over a batch of episodes.

Decay is lazy: a cell stores its score at the tick when it was last held, so a step costs the
same on any number of cells.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.world.boundary import Boundary, bucket_at, free_distance_m
from hexpatrol.world.grid import Lattice, hex_at
from hexpatrol.world.prefetch import prefetch
from hexpatrol.world.rules import DIRECTIONS

STUCK_STEPS = 3
POWER_TABLE_TICKS = 2048
STALLED_SHARE = 0.1
CACHED_CELLS = 1_000
# Columns of `State.cells`, `State.details` and `State.counters`.
SCORE, HELD_TICK = 0, 1
WORST_TICKS, VISITS, RUN_WORST_TICKS = range(3)
HELD_TICK_SUM, CELLS_VISITED, IDLE_TICK_SUM, WORST_IDLE_TICKS, RUN_WORST_IDLE_TICKS = range(5)


class Constants(NamedTuple):
    lattice: Lattice
    offsets: Ints
    cell_of_hex: NDArray[np.int32]
    decay_class: NDArray[np.uint16]  # of each cell
    decay_powers: Floats  # (classes, ticks)
    log_decay: Floats  # (classes,)
    on_site: bool
    width_m: float
    height_m: float
    speed_m_s: float
    may_slow: bool  # so that a step can end on a viewpoint
    tick_s: float
    step_m: float
    gain: float
    max_score: float
    obstacle_value: float


class State(NamedTuple):
    positions_m: Floats  # (episodes, agents, 2)
    present: Bools  # (agents,)
    hexes: Ints  # (episodes, agents, STUCK_STEPS), the latest first
    stalled_steps: Ints  # (episodes, agents)
    cells: Floats  # (episodes, cells, 2)
    details: Floats  # (episodes, cells, 3), or no episodes when not wanted
    class_totals: Floats  # (episodes, classes)
    counters: Floats  # (episodes, 5)
    first_in_hex: NDArray[np.int16]  # scratch, -1 between calls
    next_in_hex: NDArray[np.int16]  # scratch


@njit(cache=True, inline="always")
def _score(constants: Constants, cells: Floats, episode: int, cell: int, tick: int) -> float:
    age = tick - int(cells[episode, cell, HELD_TICK])
    kind = constants.decay_class[cell]
    if age < POWER_TABLE_TICKS:
        return float(cells[episode, cell, SCORE] * constants.decay_powers[kind, age])
    return float(cells[episode, cell, SCORE] * math.exp(age * constants.log_decay[kind]))


@njit(cache=True, inline="always")
def _fetch_ahead(constants: Constants, state: State, episode: int) -> None:
    """On a large grid, start loading the cells around the next episode's agents."""
    episodes, cells, columns = state.cells.shape
    if cells > CACHED_CELLS and episode + 1 < episodes:
        for agent in range(len(state.present)):
            for offset in constants.offsets[1:]:
                seen = state.hexes[episode + 1, agent, 0] + offset
                cell = constants.cell_of_hex[seen]
                prefetch(state.cells, ((episode + 1) * cells + cell) * columns)


@njit(cache=True, inline="always")
def _list_agents(state: State, episode: int) -> None:
    """Chain together the agents of each hex."""
    for agent in range(len(state.present)):
        if state.present[agent]:
            here = state.hexes[episode, agent, 0]
            state.next_in_hex[agent] = state.first_in_hex[here]
            state.first_in_hex[here] = agent


@njit(cache=True, inline="always")
def _unlist_agents(state: State, episode: int) -> None:
    for agent in range(len(state.present)):
        state.first_in_hex[state.hexes[episode, agent, 0]] = -1


@njit(cache=True, _nrt=False)
def locate(constants: Constants, state: State) -> None:
    for episode in range(len(state.positions_m)):
        for agent in range(len(state.present)):
            if state.present[agent]:
                x_m, y_m = state.positions_m[episode, agent]
                state.hexes[episode, agent, 0] = hex_at(constants.lattice, x_m, y_m)


@njit(cache=True, error_model="numpy", _nrt=False)
def observe(constants: Constants, state: State, tick: int, values: Floats) -> None:
    """Fill `values`, shaped (7, episodes, agents)."""
    for episode in range(len(state.positions_m)):
        _fetch_ahead(constants, state, episode)
        _list_agents(state, episode)
        for agent in range(len(state.present)):
            if not state.present[agent]:
                values[:, episode, agent] = np.nan
                continue
            here = state.hexes[episode, agent, 0]
            for slot in range(7):
                seen = here + constants.offsets[slot]
                cell = constants.cell_of_hex[seen]
                first = state.first_in_hex[seen]
                taken = (first >= 0) & ((first != agent) | (state.next_in_hex[agent] >= 0))
                score = _score(constants, state.cells, episode, max(cell, 0), tick)
                blocked = taken | (cell < 0)
                values[slot, episode, agent] = constants.obstacle_value if blocked else score
        _unlist_agents(state, episode)


@njit(cache=True, error_model="numpy", _nrt=False)
def hide_unreachable(
    constants: Constants, boundary: Boundary, state: State, values: Floats
) -> None:
    """Show a neighbour as an obstacle when a boundary stops the step that would lead to it."""
    for episode in range(len(state.positions_m)):
        for agent in range(len(state.present)):
            if not state.present[agent]:
                continue
            x_m, y_m = state.positions_m[episode, agent, 0], state.positions_m[episode, agent, 1]
            bucket = bucket_at(boundary, x_m, y_m)
            if boundary.bucket_starts[bucket] == boundary.bucket_starts[bucket + 1]:
                continue
            for bearing in range(6):
                east, north = DIRECTIONS[bearing, 0], DIRECTIONS[bearing, 1]
                free_m = free_distance_m(boundary, x_m, y_m, east, north, boundary.reach_m)
                end = hex_at(constants.lattice, x_m + east * free_m, y_m + north * free_m)
                wanted = state.hexes[episode, agent, 0] + constants.offsets[bearing + 1]
                if free_m < boundary.reach_m and end != wanted:
                    values[bearing + 1, episode, agent] = constants.obstacle_value


@njit(cache=True, error_model="numpy", _nrt=False)
def move(
    constants: Constants,
    boundary: Boundary,
    state: State,
    velocities_m_s: Floats,
    wind_m_s: Floats,
    tick_hexes: Ints,
) -> int:
    """Move through one step, and note each agent's hex after each tick.

    Each velocity is set, in place, to the one that is flown. Returns how many were not finite.
    """
    invalid = 0
    for episode in range(len(state.positions_m)):
        for agent in range(len(state.present)):
            east, north = velocities_m_s[episode, agent, 0], velocities_m_s[episode, agent, 1]
            norm = math.sqrt(east * east + north * north)
            moving = state.present[agent] and 0 < norm < np.inf
            invalid += state.present[agent] and not norm < np.inf
            slow = constants.may_slow and norm < (1 - 1e-6) * constants.speed_m_s
            pace = norm / constants.speed_m_s if slow else 1.0
            east = east * (pace * constants.speed_m_s / norm) if moving else 0.0
            north = north * (pace * constants.speed_m_s / norm) if moving else 0.0
            velocities_m_s[episode, agent, 0], velocities_m_s[episode, agent, 1] = east, north
            if moving and len(wind_m_s):
                east += wind_m_s[episode, agent, 0]
                north += wind_m_s[episode, agent, 1]
            east, north = east * constants.tick_s, north * constants.tick_s
            x_m, y_m = state.positions_m[episode, agent, 0], state.positions_m[episode, agent, 1]
            if constants.on_site:
                ticks = tick_hexes.shape[1]
                tick_m = max(math.sqrt(east * east + north * north), 1e-300)
                east, north = east / tick_m, north / tick_m
                free_m = free_distance_m(boundary, x_m, y_m, east, north, tick_m * ticks)
                for tick in range(ticks):
                    gone_m = min(tick_m * (tick + 1), free_m)
                    tick_hexes[episode, tick, agent] = hex_at(
                        constants.lattice, x_m + east * gone_m, y_m + north * gone_m
                    )
                x_m, y_m = x_m + east * free_m, y_m + north * free_m
                stalled = moving and free_m < STALLED_SHARE * constants.step_m * pace
                state.stalled_steps[episode, agent] += 1
                state.stalled_steps[episode, agent] *= stalled
            else:
                for tick in range(tick_hexes.shape[1]):
                    x_m = min(max(x_m + east, 0.0), constants.width_m)
                    y_m = min(max(y_m + north, 0.0), constants.height_m)
                    tick_hexes[episode, tick, agent] = hex_at(constants.lattice, x_m, y_m)
            state.positions_m[episode, agent, 0], state.positions_m[episode, agent, 1] = x_m, y_m
    return invalid


@njit(cache=True, error_model="numpy", _nrt=False)
def score_ticks(
    constants: Constants, state: State, tick_hexes: Ints, ticks_before: int, settled_tick: int
) -> None:
    """Gain and decay. Idleness is counted after each tick later than `settled_tick`."""
    cells, counters = state.cells, state.counters
    for episode in range(len(tick_hexes)):
        _fetch_ahead(constants, state, episode)
        for index in range(tick_hexes.shape[1]):
            tick = ticks_before + index + 1
            for kind in range(len(constants.log_decay)):
                state.class_totals[episode, kind] *= constants.decay_powers[kind, 1]
            for agent in range(len(state.present)):
                cell = constants.cell_of_hex[tick_hexes[episode, index, agent]]
                if not state.present[agent] or cell < 0 or cells[episode, cell, HELD_TICK] == tick:
                    continue
                kind = constants.decay_class[cell]
                held_tick = cells[episode, cell, HELD_TICK]
                before = _score(constants, cells, episode, cell, tick - 1)
                after = min(before + constants.gain, constants.max_score)
                decayed = before * constants.decay_powers[kind, 1]
                state.class_totals[episode, kind] += after - decayed
                cells[episode, cell, SCORE], cells[episode, cell, HELD_TICK] = after, tick

                waited = tick - 1 - held_tick
                idle = waited if tick - 1 > settled_tick else 0.0
                counters[episode, HELD_TICK_SUM] += tick - held_tick
                counters[episode, CELLS_VISITED] += held_tick == 0
                counters[episode, WORST_IDLE_TICKS] = max(counters[episode, WORST_IDLE_TICKS], idle)
                worst = counters[episode, RUN_WORST_IDLE_TICKS]
                counters[episode, RUN_WORST_IDLE_TICKS] = max(worst, waited)
                if len(state.details):
                    worst = state.details[episode, cell, WORST_TICKS]
                    state.details[episode, cell, WORST_TICKS] = max(worst, idle)
                    worst = state.details[episode, cell, RUN_WORST_TICKS]
                    state.details[episode, cell, RUN_WORST_TICKS] = max(worst, waited)
                    state.details[episode, cell, VISITS] += held_tick == 0 or held_tick < tick - 1
            if tick > settled_tick:
                idle_sum = tick * cells.shape[1] - counters[episode, HELD_TICK_SUM]
                counters[episode, IDLE_TICK_SUM] += idle_sum


@njit(cache=True, _nrt=False)
def find_stuck(state: State, tick_hexes: Ints, stuck: Bools) -> None:
    """Note where the step ended, and mark agents that ended the last three beside one other."""
    hexes = state.hexes
    for episode in range(len(hexes)):
        for agent in range(len(state.present)):
            for age in range(STUCK_STEPS - 1, 0, -1):
                hexes[episode, agent, age] = hexes[episode, agent, age - 1]
            hexes[episode, agent, 0] = tick_hexes[episode, -1, agent]
        _list_agents(state, episode)
        for agent in range(len(state.present)):
            other = state.first_in_hex[hexes[episode, agent, 0]] if state.present[agent] else -1
            together = False
            while other >= 0 and not together:
                together = other != agent
                for age in range(1, STUCK_STEPS):
                    together &= hexes[episode, agent, age] == hexes[episode, other, age]
                other = state.next_in_hex[other]
            stuck[episode, agent] = together
        _unlist_agents(state, episode)


@njit(cache=True, _nrt=False)
def add_neighbourhood_scores(
    constants: Constants, state: State, tick: int, hexes: Ints, sums: Floats
) -> None:
    for episode in range(hexes.shape[0]):
        for agent in range(hexes.shape[1]):
            for offset in constants.offsets:
                cell = constants.cell_of_hex[hexes[episode, agent] + offset]
                if cell >= 0:
                    sums[episode, agent] += _score(constants, state.cells, episode, cell, tick)


@njit(cache=True, _nrt=False)
def all_scores(constants: Constants, cells: Floats, tick: int, scores: Floats) -> None:
    for episode in range(cells.shape[0]):
        for cell in range(cells.shape[1]):
            scores[episode, cell] = _score(constants, cells, episode, cell, tick)
