"""Which cycles a team flies, and how many agents each gets.

Where limits differ, three kinds of schedule are rated by their worst wait over its limit: one
plain cycle, one that returns to the urgent ground several times a lap, and several cycles.
Where they do not, the team splits only if that spares it long flights between parts of the site.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.circuits import shortest_circuit
from hexpatrol.navigation.covers import find_cover
from hexpatrol.navigation.cycles import Group, share_out, split
from hexpatrol.navigation.roadmap import HEX_COST, roadmap_of
from hexpatrol.navigation.survey import survey_of
from hexpatrol.policies.builtin.tour.itinerary import (
    Itinerary,
    Layout,
    itinerary_of,
    priority_layout,
    with_viewpoints,
)
from hexpatrol.world.arena import Arena

LAUNCH_GAP_S = 10.0  # between two drones that reach their layers, as a rule
_RELIEF_STEPS = 3.0  # that a cycle loses when a relief takes over
_MOST_ROUNDS = 12
_MOST_ZONES = 12  # that are tried with a cycle each
# Beside ground with no limit, others get no more than keeps them within this share of theirs.
_EASY = 0.8
_WORTH_SPLITTING = 0.95  # of the gap on one cycle, which mends a loss sooner
_MOST_PARTS = 60
_UNLIMITED_LAPS = 8  # of one agent: such ground is rated as if this were its limit


@dataclass(frozen=True, eq=False)
class Schedule:
    cycles: tuple[Itinerary, ...]  # the most urgent first
    cycle_of: Ints  # each cell
    crews: tuple[int, ...] = ()  # of each cycle, if there are several
    limits: Floats | None = None  # of each cell, in steps, if they differ

    @property
    def gap(self) -> float:
        """The longest, in steps, between two agents on any of several cycles."""
        return max(cycle.lap / crew for cycle, crew in zip(self.cycles, self.crews, strict=True))

    def distances_m(self, positions_m: Floats, cycle: int) -> Floats:
        return np.asarray(cdist(positions_m, self.cycles[cycle].course.points_m).min(axis=1))


class _Scheduler:
    def __init__(self, arena: Arena, flown: bool) -> None:
        self._survey, self._flown, self._rules = survey_of(arena), flown, arena.rules
        self._roadmap, self._cells = self._survey.roadmap, self._survey.roadmap.cells
        self._limits = self._survey.limits_s / arena.rules.step_s
        self._levels = np.unique(self._limits[self._cells])
        self._built: dict[bytes, tuple[Itinerary, ...]] = {}
        self._one_cycle = np.zeros(len(self._limits), np.int64)

    def schedule(self, agents: int, may_split: bool = True) -> Schedule:
        if len(self._levels) == 1:
            arena = self._survey.arena
            plain = not priority_layout(arena).zones
            cycle = self._plain if plain else self._watching(itinerary_of(arena, agents))
            one, parts = Schedule((cycle,), self._one_cycle), _parted(arena, agents)
            if len(parts.cycles) == 1 or not may_split:
                return one
            several = self._shared(self._cycles(parts.cycle_of), parts.cycle_of, agents)
            return several if several.gap < _WORTH_SPLITTING * cycle.lap / agents else one
        best = self._shared((self._plain,), self._one_cycle, agents)
        for groups in self._groupings if agents > 1 and may_split else ():
            best = self._split(groups, agents, best)
        return self._with_rounds(agents, best)

    def reshared(self, schedule: Schedule, agents: int) -> Schedule:
        return self._shared(schedule.cycles, schedule.cycle_of, agents)

    @cached_property
    def _plain(self) -> Itinerary:
        return self._watching(self._through(self._cells))

    def _through(self, cells: Ints) -> Itinerary:
        return Layout(self._roadmap, cells, np.ones_like(cells)).itinerary(1)

    def _watching(self, itinerary: Itinerary, spots: Ints | None = None) -> Itinerary:
        spots = self._survey.seeable if spots is None else spots
        return with_viewpoints(itinerary, self._survey, spots, self._flown)

    def _delay(self, agents: int) -> float:
        """What a launch of so many, or a relief, adds to the gap between two agents."""
        launch = LAUNCH_GAP_S * (agents - 1) / self._rules.step_s
        return _RELIEF_STEPS + launch if self._flown else 1.0

    def _gap(self, limit: float, agents: int, rating: float) -> float:
        if math.isinf(limit):
            limit = _UNLIMITED_LAPS * self._plain.lap
        elif math.isinf(self._levels[-1]):
            rating = max(rating, _EASY)
        return rating * limit - self._delay(agents)

    def _rate(self, cycle: Itinerary, crew: int, agents: int, stretch: float = 1.0) -> float:
        """The worst wait over its limit. `agents` also counts the crews of the cycles before."""
        gap = cycle.lap / crew
        arrivals: dict[float, list[float]] = defaultdict(list)
        for trip in np.unique(cycle.trips[cycle.trips > 0]).tolist():
            stops, served = np.flatnonzero(cycle.trips == trip), cycle.served[trip]
            first = stops[np.isin(cycle.cells[stops], served).argmax()]
            arrivals[self._limits[served].min()].append(cycle.times[first] % gap)
        waits = [(self._limits[cycle.served[0]].min(), gap)]
        for limit, phases in arrivals.items():
            waits.append((limit, np.diff(sorted(phases), append=min(phases) + gap).max()))
        ratings = [0.0]
        for limit, wait in waits:
            rating = (stretch * wait + self._delay(agents)) / (
                self._gap(limit, 0, 1) + self._delay(0)
            )
            easy = math.isfinite(limit) and math.isinf(self._levels[-1]) and rating <= _EASY
            ratings.append(0.0 if easy else rating)
        return max(ratings)

    def _rating(self, schedule: Schedule) -> float:
        crews = schedule.crews
        return max(map(self._rate, schedule.cycles, crews, np.cumsum(crews).tolist()))

    def _shared(self, cycles: tuple[Itinerary, ...], cycle_of: Ints, agents: int) -> Schedule:
        def rate(cycle: int, crews: list[int]) -> float:
            return self._rate(cycles[cycle], crews[cycle], sum(crews[: cycle + 1]))

        return Schedule(cycles, cycle_of, tuple(share_out(agents, len(cycles), rate)), self._limits)

    @cached_property
    def _work(self) -> Floats:
        """The steps that the plain cycle spends on each cell."""
        plain = self._plain
        steps = np.diff(plain.times)
        return np.asarray(
            np.bincount(plain.cells, steps + np.roll(steps, 1), len(self._limits)) / 2
        )

    @cached_property
    def _groupings(self) -> list[list[Group]]:
        """By limit, and also by zone, since two gates far apart do better with a cycle each."""
        by_limit = [self._cells[self._limits[self._cells] == limit] for limit in self._levels]
        by_zone = []
        for cells in by_limit[:-1]:
            for zone in self._survey.spots.zones:
                if zone.limit_s / self._rules.step_s == self._limits[cells[0]]:
                    by_zone.append(np.intersect1d(cells, self._survey.homes[zone.spots]))
        by_zone = [*filter(len, by_zone), by_limit[-1]]
        tried = [by_limit, by_zone] if len(by_limit) < len(by_zone) <= _MOST_ZONES else [by_limit]
        return [list(map(self._group, groups)) for groups in tried]

    def _group(self, cells: Ints) -> Group:
        graph, count = self._roadmap.graph, len(self._limits)
        links = csr_matrix((graph.costs, graph.cells, graph.starts), (count, count))
        costs = dijkstra(links, indices=cells, min_only=True)[self._cells]
        hexes = shortest_circuit(self._roadmap, cells).legs.sum() / HEX_COST - len(cells)
        travel = max(hexes, 0) * self._rules.hex_size_m / self._rules.step_m
        return Group(
            cells, self._limits[cells[0]], travel, self._cells[costs.argsort(kind="stable")]
        )

    def _split(self, groups: list[Group], agents: int, best: Schedule) -> Schedule:
        """The laps are only estimates until they are planned, so try again with their errors."""
        for _ in range(2):
            owners = split(groups, self._work, agents, self._gap, self._rating(best))
            if owners is None or len(used := np.unique(owners[self._cells]).tolist()) == 1:
                break
            cycle_of = np.searchsorted(used, owners)
            cycles = self._cycles(cycle_of)
            best = min(best, self._shared(cycles, cycle_of, agents), key=self._rating)
            groups = list(groups)
            for group, cycle in zip(used, cycles, strict=True):
                travel = cycle.lap - self._work[owners == group].sum()
                groups[group] = groups[group]._replace(travel=travel)
        return best

    def _cycles(self, cycle_of: Ints) -> tuple[Itinerary, ...]:
        """A cycle need not see what a more urgent one does."""
        if (key := cycle_of.tobytes()) not in self._built:
            survey, cycles, spots = self._survey, [], self._survey.seeable
            for cycle in range(cycle_of.max() + 1):
                own = cycle_of[survey.homes[spots]] == cycle
                cells = self._cells[cycle_of[self._cells] == cycle]
                cycles.append(self._watching(self._through(cells), spots[own]))
                spots = survey.unseen(_track_m(cycles[-1]), spots[~own])
            self._built[key] = tuple(cycles)
        return self._built[key]

    def _with_rounds(self, agents: int, best: Schedule) -> Schedule:
        """More and more rounds are rated on the cells alone, and only the best is planned."""
        limits, stretch = (
            self._limits[self._cells],
            self._plain.lap / self._through(self._cells).lap,
        )
        options: list[tuple[float, Itinerary]] = []
        for most in range(2, _MOST_ROUNDS + 1):
            rounds = np.rint(most * self._levels[0] / limits).clip(1).astype(np.int64)
            rounds[limits == self._levels[-1]] = 1
            cycle = Layout(self._roadmap, self._cells, rounds).itinerary(agents)
            options.append((self._rate(cycle, agents, agents, stretch), cycle))
            if len(options) > 2 and options[-3][0] < min(options[-2][0], options[-1][0]):
                break
        rating, cycle = min(options, key=lambda option: option[0])
        if rating >= self._rating(best):
            return best
        tried = self._shared((self._watching(cycle),), self._one_cycle, agents)
        return min(best, tried, key=self._rating)


def _track_m(cycle: Itinerary) -> Floats:
    course = cycle.course
    return course.points_m if course.marks_m is None else course.marks_m


_scheduler = lru_cache(maxsize=4)(_Scheduler)


def _may_split(arena: Arena) -> bool:
    return 1 < len(roadmap_of(arena).parts) <= _MOST_PARTS and not priority_layout(arena).zones


def _parted(arena: Arena, agents: int) -> Schedule:
    """Through the cells alone: one cycle, or one for each group of the site's parts."""
    roadmap, cycle_of = roadmap_of(arena), np.zeros(len(arena.grid), np.int64)
    one = Schedule((itinerary_of(arena, agents),), np.zeros_like(cycle_of))
    if agents == 1 or not _may_split(arena):
        return one
    parts, count = roadmap.parts, len(arena.grid)
    links = csr_matrix(
        (roadmap.graph.costs, roadmap.graph.cells, roadmap.graph.starts), (count,) * 2
    )
    reach = (dijkstra(links, indices=part, min_only=True) for part in parts)
    between = np.array([[costs[part].min() for part in parts] for costs in reach])
    work = np.array([HEX_COST * len(part) for part in parts], float)
    cover = find_cover(between, [1.0] * min(agents, _MOST_PARTS), work)
    groups = [np.sort(np.concatenate([parts[part] for part in own])) for own in cover.cycles]
    cycles = tuple(Layout(roadmap, cells, np.ones_like(cells)).itinerary(1) for cells in groups)
    for cycle, cells in enumerate(groups):
        cycle_of[cells] = cycle
    crews = share_out(agents, len(cycles), lambda cycle, crews: cycles[cycle].lap / crews[cycle])
    several = Schedule(cycles, cycle_of, tuple(crews))
    return several if several.gap < _WORTH_SPLITTING * one.cycles[0].lap / agents else one


def depends_on_team(arena: Arena) -> bool:
    uneven = arena.spots is not None and arena.spots.limits_s.min() < arena.spots.limits_s.max()
    return bool(uneven or priority_layout(arena).zones or _may_split(arena))


@lru_cache(maxsize=64)
def schedule_of(arena: Arena, agents: int, stations: int | None = None) -> Schedule:
    """In a flight, a station that stands empty is soon filled, so the cycles stay as they are."""
    if arena.spots is None:
        return _parted(arena, agents)
    scheduler = _scheduler(arena, stations is not None)
    if stations and stations != agents:
        full = schedule_of(arena, stations, stations)
        if len(full.cycles) == 1:
            return full
        if len(full.cycles) <= agents:
            return scheduler.reshared(full, agents)
    return scheduler.schedule(agents)


@lru_cache(maxsize=64)
def one_cycle_of(arena: Arena, agents: int) -> Schedule:
    if arena.spots is None:
        return Schedule((itinerary_of(arena, agents),), np.zeros(len(arena.grid), np.int64))
    return _scheduler(arena, False).schedule(agents, may_split=False)
