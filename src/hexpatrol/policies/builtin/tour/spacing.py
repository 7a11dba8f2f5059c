"""How a team is spread along its itinerary, and how an agent gets to its place in it.

Places and gaps are in steps along the itinerary. A place moves on by one at every step.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.optimize import linear_sum_assignment

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.roadmap import Roadmap
from hexpatrol.policies.builtin.tour.itinerary import Itinerary

_MAX_DEALING_WORK = 20_000_000  # agents × stops
_PHASES_TRIED = 6


class Spacing(NamedTuple):
    """For each snapshot."""

    progress: Floats  # of each agent; NaN without a claim
    leads: Floats  # how far each is ahead of its place, if the one furthest behind is in its own
    widest: Floats  # the widest gap, or 0 if there is no claim
    widest_end: Floats  # the progress of the agent in front of that gap


@njit(cache=True, _nrt=False)
def _measure(order: Ints, lap: float, spacing: Spacing) -> None:
    progress = spacing.progress
    for snapshot in range(len(progress)):
        count = 0
        for agent in range(progress.shape[1]):
            count += not np.isnan(progress[snapshot, agent])
        least = np.inf
        for rank in range(count):
            agent, behind = order[snapshot, rank], order[snapshot, (rank - 1) % count]
            gap = progress[snapshot, agent] - progress[snapshot, behind] + lap * (rank == 0)
            if gap > spacing.widest[snapshot]:
                spacing.widest[snapshot] = gap
                spacing.widest_end[snapshot] = progress[snapshot, agent]
            spacing.leads[snapshot, agent] = progress[snapshot, agent] - rank * lap / count
            least = min(least, spacing.leads[snapshot, agent])
        for rank in range(count):
            spacing.leads[snapshot, order[snapshot, rank]] -= least


def measure_spacing(progress: Floats, lap: float) -> Spacing:
    progress = np.ascontiguousarray(progress % lap)
    spacing = Spacing(progress, np.zeros_like(progress), *np.zeros((2, len(progress))))
    _measure(progress.argsort(axis=1, kind="stable"), lap, spacing)
    return spacing


def travel_steps(roadmap: Roadmap, itinerary: Itinerary, position_m: Floats) -> Floats:
    """From a point to each stop."""
    return roadmap.steps_from(roadmap.nearest_cells(position_m[None])[0])[itinerary.cells]


def intercept(itinerary: Itinerary, travel: Floats, place: float) -> int:
    """The first stop that an agent can get to before its place does."""
    due = (itinerary.times[:-1] - place) % itinerary.lap
    laps_late = np.ceil((travel - 0.5 - due) / itinerary.lap).clip(0)
    return int((due + laps_late * itinerary.lap).argmin())


def best_start(itinerary: Itinerary, idle: Floats, travel: Floats) -> int:
    """The stop from which one lap makes the longest wait least. `idle` is each stop's so far."""
    times = itinerary.times[:-1]
    due = idle + times
    ahead = np.maximum.accumulate(due[::-1])[::-1]
    behind = np.append(-np.inf, np.maximum.accumulate(due)[:-1]) + itinerary.lap
    return int((np.maximum(ahead, behind) - times + travel).argmin())


def deal_places(roadmap: Roadmap, itinerary: Itinerary, positions_m: Floats) -> Floats:
    """Even places that leave no agent far to go. NaN for one that is to start where it is."""
    places = np.full(len(positions_m), np.nan)
    present = np.flatnonzero(np.isfinite(positions_m[:, 0]))
    if len(present) < 2 or len(present) * len(itinerary.cells) > _MAX_DEALING_WORK:
        return places
    options = np.linspace(0, itinerary.lap, len(present) * _PHASES_TRIED, endpoint=False)
    stops = np.searchsorted(itinerary.times, options, side="right") - 1
    costs = (
        np.stack([travel_steps(roadmap, itinerary, at)[stops] for at in positions_m[present]]) ** 3
    )
    least = np.inf
    for phase in range(_PHASES_TRIED):
        agents, slots = linear_sum_assignment(costs[:, phase::_PHASES_TRIED])
        slots = slots * _PHASES_TRIED + phase
        if costs[agents, slots].sum() < least:
            least, places[present] = costs[agents, slots].sum(), options[slots]
    return places


def launch_places(
    itinerary: Itinerary, travel: Floats, taken: Floats, stations: int, stagger_steps: float
) -> Floats:
    """The free places of an even team whose drones come up one by one, the furthest first.

    They keep in step with the first place `taken`. With none, they are those filled soonest.
    """
    lap, gap = itinerary.lap, itinerary.lap / stations
    phases = taken[:1] if len(taken) else np.linspace(0, gap, 4 * _PHASES_TRIED, endpoint=False)
    places = (phases[:, None] + gap * np.arange(stations)) % lap
    stops = np.array([[intercept(itinerary, travel, place) for place in row] for row in places])
    ways = (itinerary.times[stops] - places) % lap
    filled = np.sort(ways, axis=1)[:, ::-1] + stagger_steps * np.arange(stations)
    best = filled.max(axis=1).argmin()
    places, ways = places[best], ways[best]
    free = np.ones(stations, bool)
    for progress in taken[: stations - 1]:
        apart = np.abs((places - progress + lap / 2) % lap - lap / 2)
        free[np.where(free, apart, np.inf).argmin()] = False
    return np.asarray(places[free][np.argsort(-ways[free], kind="stable")])


@njit(cache=True, _nrt=False)
def forecast_waits(
    cells: Ints,
    times: Floats,
    idle: Floats,
    claims: Ints,
    to_go: Floats,
    waits: Floats,
    peaks: Floats,
) -> None:
    """If no agent paused: how long until each stop is next reached, and each agent's stalest stop.

    `idle` is each cell's idleness so far, or NaN to leave it out of `peaks`. All are in steps.
    """
    waits[:] = np.inf
    for agent in range(len(claims)):
        if claims[agent] >= 0:
            waits[claims[agent]] = min(waits[claims[agent]], to_go[agent])
    for agent in range(len(claims)):
        stop, wait, peaks[agent] = claims[agent], to_go[agent], 0.0
        while stop >= 0 and wait <= waits[stop]:
            waits[stop] = wait
            if idle[cells[stop]] + wait > peaks[agent]:
                peaks[agent] = idle[cells[stop]] + wait
            wait += times[stop + 1] - times[stop]
            stop = stop + 1 if stop + 1 < len(cells) else 0
