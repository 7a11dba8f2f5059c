"""The compiled rules, over a batch of episodes.

Decay is lazy: a cell stores its score at the tick when it was last held, so a step costs the
same on any number of cells.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.world.boundary import Boundary, bucket_at, free_distance_m
from hexpatrol.world.grid import Lattice, hex_at
from hexpatrol.world.prefetch import prefetch
from hexpatrol.world.rules import DIRECTIONS, Rules

Hexes = NDArray[np.int32]

STUCK_STEPS = 3
POWER_TABLE_TICKS = 2048
STALLED_SHARE = 0.1
CACHED_CELLS = 1_000
# Columns of a ledger's `cells`, `details` and `counters`.
SCORE, HELD_TICK = 0, 1
WORST_TICKS, VISITS, RUN_WORST_TICKS = range(3)
HELD_TICK_SUM, CELLS_VISITED, IDLE_TICK_SUM, WORST_IDLE_TICKS, RUN_WORST_IDLE_TICKS = range(5)
WEIGHTED_TICKS, INTERVALS, INTERVAL_TICKS, INTERVAL_SQUARES, COUNTERS = range(5, 10)


class Decay(NamedTuple):
    """Cells of one priority make a class."""

    classes: NDArray[np.uint16]  # of each cell
    priorities: Floats  # (classes,)
    logs: Floats  # (classes,), of what a tick leaves of a score


def decay_of(rules: Rules, priority: Floats) -> Decay:
    priorities, classes = np.unique(priority, return_inverse=True)
    logs = math.log(0.5) * rules.tick_s / rules.half_life_s * priorities
    return Decay(classes.astype(np.uint16), priorities, logs)


class Ledger(NamedTuple):
    cells: Floats  # (episodes, cells, 2)
    details: Floats  # (episodes, cells, 3), or no episodes when not wanted
    class_totals: Floats  # (episodes, classes)
    counters: Floats  # (episodes, COUNTERS)


@njit(cache=True, inline="always")
def end_wait(
    counters: Floats,
    details: Floats,
    episode: int,
    cell: int,
    waited: float,
    settled: bool,
    priority: float,
    first: bool,
) -> None:
    """Count a visit, which has come after so many ticks."""
    idle = waited if settled else 0.0
    counters[episode, CELLS_VISITED] += first
    counters[episode, WORST_IDLE_TICKS] = max(counters[episode, WORST_IDLE_TICKS], idle)
    counters[episode, WEIGHTED_TICKS] = max(counters[episode, WEIGHTED_TICKS], idle * priority)
    counters[episode, RUN_WORST_IDLE_TICKS] = max(counters[episode, RUN_WORST_IDLE_TICKS], waited)
    if not first:
        counters[episode, INTERVALS] += 1
        counters[episode, INTERVAL_TICKS] += waited
        counters[episode, INTERVAL_SQUARES] += waited * waited
    if len(details):
        own = details[episode, cell]
        own[WORST_TICKS] = max(own[WORST_TICKS], idle)
        own[RUN_WORST_TICKS] = max(own[RUN_WORST_TICKS], waited)
        own[VISITS] += 1


class Constants(NamedTuple):
    lattice: Lattice
    offsets: Ints
    cell_of_hex: NDArray[np.int32]
    decay_class: NDArray[np.uint16]  # of each cell
    decay_powers: Floats  # (classes, ticks)
    log_decay: Floats  # (classes,)
    priorities: Floats  # (classes,)
    on_site: bool
    width_m: float
    height_m: float
    speeds_m_s: Floats  # (agents,)
    may_slow: bool  # so that a step can end on a viewpoint
    tick_s: float
    gain: float
    max_score: float
    obstacle_value: float


class State(NamedTuple):
    positions_m: Floats  # (episodes, agents, 2)
    present: Bools  # (agents,)
    hexes: Ints  # (episodes, agents, STUCK_STEPS), the latest first
    stalled_steps: Ints  # (episodes, agents)
    # The ledger's four:
    cells: Floats
    details: Floats
    class_totals: Floats
    counters: Floats
    first_in_hex: NDArray[np.int16]  # scratch, -1 between calls
    next_in_hex: NDArray[np.int16]  # scratch


@njit(cache=True, inline="always")
def _score(constants: Constants, cells: Floats, episode: int, cell: int, tick: int) -> float:
    # Unsigned indices spare the check for negative ones.
    at = np.uint64(episode), np.uint64(cell)
    age, kind = np.uint64(tick - int(cells[at[0], at[1], HELD_TICK])), constants.decay_class[at[1]]
    if age < POWER_TABLE_TICKS:
        return float(cells[at[0], at[1], SCORE] * constants.decay_powers[kind, age])
    return float(cells[at[0], at[1], SCORE] * math.exp(age * constants.log_decay[kind]))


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
            here = np.uint64(state.hexes[episode, agent, 0])
            state.next_in_hex[agent] = state.first_in_hex[here]
            state.first_in_hex[here] = agent


@njit(cache=True, inline="always")
def _unlist_agents(state: State, episode: int) -> None:
    for agent in range(len(state.present)):
        state.first_in_hex[np.uint64(state.hexes[episode, agent, 0])] = -1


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
    cells, first_in_hex, cell_of_hex = state.cells, state.first_in_hex, constants.cell_of_hex
    for episode in range(len(state.positions_m)):
        _fetch_ahead(constants, state, episode)
        _list_agents(state, episode)
        for agent in range(len(state.present)):
            if not state.present[agent]:
                values[:, episode, agent] = np.nan
                continue
            here, followed = state.hexes[episode, agent, 0], state.next_in_hex[agent] >= 0
            for slot in range(7):
                seen = np.uint64(here + constants.offsets[slot])
                cell, first = cell_of_hex[seen], first_in_hex[seen]
                taken = (first >= 0) & ((first != agent) | followed)
                score = _score(constants, cells, episode, max(cell, 0), tick)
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
def set_velocities(
    constants: Constants, present: Bools, velocities_m_s: Floats, wind_m_s: Floats, ticks_m: Floats
) -> int:
    """Set each velocity, in place, to the one that is flown. Returns how many were not finite.

    `ticks_m` gets each agent's way in a tick.
    """
    invalid, agents = 0, len(present)
    for episode in range(len(velocities_m_s)):
        for agent in range(agents):
            east, north = velocities_m_s[episode, agent, 0], velocities_m_s[episode, agent, 1]
            norm = math.sqrt(east * east + north * north)
            moving = present[agent] & (norm > 0) & (norm < np.inf)
            invalid += present[agent] & (not norm < np.inf)
            speed_m_s = constants.speeds_m_s[agent]
            if constants.may_slow and norm < (1 - 1e-6) * speed_m_s:
                speed_m_s = norm
            east = east * (speed_m_s / norm) if moving else 0.0
            north = north * (speed_m_s / norm) if moving else 0.0
            velocities_m_s[episode, agent, 0], velocities_m_s[episode, agent, 1] = east, north
            if len(wind_m_s) and moving:
                east += wind_m_s[episode, agent, 0]
                north += wind_m_s[episode, agent, 1]
            ticks_m[episode, agent, 0] = east * constants.tick_s
            ticks_m[episode, agent, 1] = north * constants.tick_s
    return invalid


@njit(cache=True, error_model="numpy", _nrt=False)
def move_in_rectangle(
    constants: Constants, places_m: Floats, ticks_m: Floats, tick_hexes: Hexes
) -> None:
    """Move through one step, and note each hex after each tick.

    The agents' coordinates lie end to end, which lets the compiler vectorise the loop.
    """
    lattice, width_m, height_m = constants.lattice, constants.width_m, constants.height_m
    for tick in range(len(tick_hexes)):
        hexes = tick_hexes[tick]
        for row in range(len(hexes)):
            east, north = 2 * row, 2 * row + 1
            places_m[east] = x_m = min(max(places_m[east] + ticks_m[east], 0.0), width_m)
            places_m[north] = y_m = min(max(places_m[north] + ticks_m[north], 0.0), height_m)
            hexes[row] = hex_at(lattice, x_m, y_m)


@njit(cache=True, error_model="numpy", _nrt=False)
def move_on_site(
    constants: Constants,
    boundary: Boundary,
    state: State,
    velocities_m_s: Floats,
    ticks_m: Floats,
    tick_hexes: Hexes,
) -> None:
    """The same where a boundary stops the move."""
    ticks, episodes, agents = tick_hexes.shape
    for episode in range(episodes):
        for agent in range(agents):
            east, north = ticks_m[episode, agent, 0], ticks_m[episode, agent, 1]
            x_m, y_m = state.positions_m[episode, agent, 0], state.positions_m[episode, agent, 1]
            tick_m = max(math.sqrt(east * east + north * north), 1e-300)
            east, north = east / tick_m, north / tick_m
            free_m = free_distance_m(boundary, x_m, y_m, east, north, tick_m * ticks)
            for tick in range(ticks):
                gone_m = min(tick_m * (tick + 1), free_m)
                tick_hexes[tick, episode, agent] = hex_at(
                    constants.lattice, x_m + east * gone_m, y_m + north * gone_m
                )
            state.positions_m[episode, agent, 0] = x_m + east * free_m
            state.positions_m[episode, agent, 1] = y_m + north * free_m
            speed_m_s = math.hypot(
                velocities_m_s[episode, agent, 0], velocities_m_s[episode, agent, 1]
            )
            state.stalled_steps[episode, agent] += 1
            state.stalled_steps[episode, agent] *= (
                free_m < STALLED_SHARE * speed_m_s * constants.tick_s * ticks
            )


@njit(cache=True, error_model="numpy", _nrt=False)
def score_ticks(
    constants: Constants, state: State, tick_hexes: Hexes, ticks_before: int, settled_tick: int
) -> None:
    """Gain and decay. Idleness is counted after each tick later than `settled_tick`."""
    cells, counters, details = state.cells, state.counters, state.details
    powers, present, gain, top = (
        constants.decay_powers,
        state.present,
        constants.gain,
        constants.max_score,
    )
    for episode in range(len(cells)):
        _fetch_ahead(constants, state, episode)
        totals = state.class_totals[episode]
        for index in range(len(tick_hexes)):
            tick, hexes = ticks_before + index + 1, tick_hexes[index, episode]
            for kind in range(len(totals)):
                totals[kind] *= powers[kind, 1]
            held_ticks = 0.0
            for agent in range(len(present)):
                number = constants.cell_of_hex[np.uint64(hexes[agent])]
                cell: Any = np.uint64(max(number, 0))
                held_tick = cells[episode, cell, HELD_TICK]
                if (not present[agent]) | (number < 0) | (held_tick == tick):
                    continue
                kind = constants.decay_class[cell]
                before = _score(constants, cells, episode, cell, tick - 1)
                after = min(before + gain, top)
                totals[kind] += after - before * powers[kind, 1]
                cells[episode, cell, SCORE], cells[episode, cell, HELD_TICK] = after, tick

                held_ticks += tick - held_tick
                waited = tick - 1 - held_tick
                if waited or held_tick == 0:
                    settled, priority = tick - 1 > settled_tick, constants.priorities[kind]
                    first = held_tick == 0
                    end_wait(counters, details, episode, cell, waited, settled, priority, first)
            counters[episode, HELD_TICK_SUM] += held_ticks
            if tick > settled_tick:
                idle_sum = tick * cells.shape[1] - counters[episode, HELD_TICK_SUM]
                counters[episode, IDLE_TICK_SUM] += idle_sum


@njit(cache=True, _nrt=False)
def find_stuck(state: State, tick_hexes: Hexes, stuck: Bools) -> None:
    """Note where the step ended, and mark agents that ended the last three beside one other."""
    hexes, ended = state.hexes, tick_hexes[-1]
    present, first_in_hex, next_in_hex = state.present, state.first_in_hex, state.next_in_hex
    for episode in range(len(hexes)):
        own, together = hexes[episode], stuck[episode]
        for agent in range(len(present)):
            here = ended[episode, agent]
            own[agent, 2], own[agent, 1], own[agent, 0] = own[agent, 1], own[agent, 0], here
            together[agent] = False
            if present[agent]:  # it meets those of its hex that came before it
                next_in_hex[agent] = other = first_in_hex[np.uint64(here)]
                first_in_hex[np.uint64(here)] = agent
                while other >= 0:
                    if own[agent, 1] == own[other, 1] and own[agent, 2] == own[other, 2]:
                        together[agent] = together[other] = True
                        break  # any earlier ones of this path were marked by that one
                    other = next_in_hex[other]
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
