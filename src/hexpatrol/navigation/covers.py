"""Covers places with closed walks, and shares a team among them, so that the worst wait is least.

A cycle's wait is its length over the speed of its slowest agent and the size of its crew. The
search takes out a cluster of places and puts each back where it costs least, as in Christiaens and
Vanden Berghe, "Slack Induction by String Removals for Vehicle Routing Problems". It counts work,
never time, so every agent finds the same cover.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from hexpatrol.arrays import Floats, Ints

_NEAREST = 20
_MOST_REMOVED = 14
_LENGTH_WEIGHT = 0.1  # beside what the cycles are too long by
_AIM = 0.995  # of the best wait so far
_CREW_MOVES = 0.05
_ROUNDS_A_PLACE, _MOST_ROUNDS = 200, 40_000
_SINGLE_HEATS = 2.0, 3.0, 4.0, 5.0, 6.0, 8.0  # in lengths of an edge
_STARTS, _MOST_WORK = 24, 400_000  # rounds


class Cover(NamedTuple):
    cycles: list[Ints]  # the places of each, in order
    crews: list[Ints]  # the agents of each
    wait: float  # the longest, times its place's priority


class _Problem(NamedTuple):
    distances: Floats
    nearest: Ints  # all places, from each
    work: Floats
    priority: Floats
    speeds: Floats


# Rows of a solution, which is one array so that it is quickly copied.
_AFTER, _BEFORE, _CYCLE, _CREW = range(4)
# And of what is known about each cycle.
_LENGTH, _URGENCY, _CAPACITY, _MEMBER = range(4)


@njit(cache=True, _nrt=False)
def _measure(problem: _Problem, links: Ints, facts: Floats) -> None:
    for cycle in range(facts.shape[1]):
        facts[_LENGTH, cycle] = facts[_URGENCY, cycle] = facts[_CAPACITY, cycle] = 0.0
        facts[_MEMBER, cycle] = 0.0
    for agent, speed in enumerate(problem.speeds):  # the fastest first
        cycle = links[_CREW, agent]
        facts[_MEMBER, cycle] += 1
        facts[_CAPACITY, cycle] = facts[_MEMBER, cycle] * speed
    for cycle in range(facts.shape[1]):
        facts[_MEMBER, cycle] = -1
    for place in range(len(problem.work)):
        cycle = links[_CYCLE, place]
        if cycle >= 0:
            facts[_LENGTH, cycle] += problem.distances[place, links[_AFTER, place]]
            facts[_LENGTH, cycle] += problem.work[place]
            facts[_URGENCY, cycle] = max(facts[_URGENCY, cycle], problem.priority[place])
            facts[_MEMBER, cycle] = place


@njit(cache=True, error_model="numpy", _nrt=False)
def _rate(facts: Floats, aim: float) -> tuple[float, float]:
    """The worst wait, and what the search is to lower."""
    wait = cost = 0.0
    for cycle in range(facts.shape[1]):
        length = facts[_LENGTH, cycle]
        if length:
            room = facts[_CAPACITY, cycle] / facts[_URGENCY, cycle]
            wait = max(wait, length / room)
            cost += max(length - aim * room, 0.0) + _LENGTH_WEIGHT * length
    return wait, cost


@njit(cache=True, error_model="numpy", _nrt=False)
def _insert(problem: _Problem, links: Ints, facts: Floats, place: int, aim: float) -> None:
    distances, priority, cycles = problem.distances, problem.priority[place], facts.shape[1]
    least, best_cycle, best_before, best_added = np.inf, 0, -1, 0.0
    for option in range(cycles + 2 * min(_NEAREST, len(distances) - 1)):
        if option < cycles:
            cycle, before = option, int(facts[_MEMBER, option])
        else:
            near = problem.nearest[place, 1 + (option - cycles) // 2]
            cycle, before = links[_CYCLE, near], links[_BEFORE, near] if option & 1 else near
        if cycle < 0 or not facts[_CAPACITY, cycle]:
            continue
        added, length, room = (
            problem.work[place],
            facts[_LENGTH, cycle],
            aim * facts[_CAPACITY, cycle],
        )
        if before >= 0:
            after = links[_AFTER, before]
            added += distances[before, place] + distances[place, after] - distances[before, after]
        urgency = facts[_URGENCY, cycle]
        cost = max(length + added - room / max(urgency, priority), 0.0) + _LENGTH_WEIGHT * added
        cost -= max(length - room / urgency, 0.0) if length else 0.0
        if cost < least:
            least, best_cycle, best_before, best_added = cost, cycle, before, added
    before = place if best_before < 0 else best_before
    after = place if best_before < 0 else links[_AFTER, before]
    links[_AFTER, before] = links[_BEFORE, after] = place
    links[_AFTER, place], links[_BEFORE, place], links[_CYCLE, place] = after, before, best_cycle
    facts[_LENGTH, best_cycle] += best_added
    facts[_URGENCY, best_cycle] = max(facts[_URGENCY, best_cycle], priority)
    facts[_MEMBER, best_cycle] = place


@njit(cache=True, inline="always")
def _remove(links: Ints, place: int) -> None:
    if links[_CYCLE, place] >= 0:
        before, after = links[_BEFORE, place], links[_AFTER, place]
        links[_AFTER, before], links[_BEFORE, after], links[_CYCLE, place] = after, before, -1


@njit(cache=True)
def _ruin(problem: _Problem, links: Ints, moves_crews: bool) -> None:
    places, agents = len(problem.work), len(problem.speeds)
    middle, count = np.random.randint(places), 1 + np.random.randint(min(_MOST_REMOVED, places))
    if moves_crews and np.random.random() < _CREW_MOVES:
        agent, other = np.random.randint(agents), np.random.randint(agents)
        left, joined = links[_CREW, agent], links[_CREW, other]
        if np.random.random() < 0.3:
            links[_CREW, other] = left
        links[_CREW, agent] = joined if np.random.random() < 0.7 else np.random.randint(agents)
        for cycle in (left, joined):
            if not (links[_CREW, :agents] == cycle).any():
                for place in np.flatnonzero(links[_CYCLE, :places] == cycle):
                    _remove(links, place)
    if np.random.random() < 0.5:
        for place in problem.nearest[middle, :count]:
            _remove(links, place)
    else:  # a stretch of one walk, and another that passes near it
        for start in (middle, problem.nearest[middle, np.random.randint(min(_NEAREST, places))]):
            for _ in range(1 + count // 2):
                start, place = links[_AFTER, start], start
                _remove(links, place)


@njit(cache=True)
def _recreate(problem: _Problem, links: Ints, facts: Floats, aim: float) -> None:
    _measure(problem, links, facts)
    loose = np.flatnonzero(links[_CYCLE, : len(problem.work)] < 0)
    np.random.shuffle(loose)
    for place in loose:
        _insert(problem, links, facts, place, aim)


@njit(cache=True)
def _anneal(
    problem: _Problem,
    links: Ints,
    aim: float,
    heat: float,
    rounds: int,
    moves_crews: bool,
    seed: int,
) -> tuple[Ints, float]:
    """From a solution that may lack places: the best that it meets, and its wait."""
    np.random.seed(seed)
    facts, links = np.empty((4, len(problem.speeds))), links.copy()
    _recreate(problem, links, facts, aim)
    best, tried, tried_facts = links.copy(), links.copy(), facts.copy()
    best_wait = _rate(facts, aim)[0]
    for done in range(rounds):
        aim = min(aim, _AIM * best_wait)
        tried[:] = links
        _ruin(problem, tried, moves_crews)
        _recreate(problem, tried, tried_facts, aim)
        (wait, cost), left = _rate(tried_facts, aim), 1 - done / rounds
        if wait < best_wait * (1 - 1e-9):
            best[:], best_wait = tried, wait
        if cost <= _rate(facts, aim)[1] + heat * left * left * np.random.random():
            links, tried, facts, tried_facts = tried, links, tried_facts, facts
    return best, best_wait


def _seeded(problem: _Problem, cycles: int, generator: np.random.Generator) -> Ints:
    """Some cycles of one place each, far apart, with a crew for each."""
    places, agents = len(problem.work), len(problem.speeds)
    links = np.full((4, max(places, agents)), -1)
    seeds = [int(generator.integers(places))]
    while len(seeds) < cycles:
        apart = problem.distances[seeds].min(axis=0)
        seeds.append(int((apart * generator.random(places)).argmax()))
    links[:_CYCLE, seeds], links[_CYCLE, seeds] = seeds, np.arange(cycles)
    homes = problem.distances[seeds].argmin(axis=0)
    crews = np.append(np.arange(cycles), generator.choice(homes, agents - cycles))
    links[_CREW, :agents] = generator.permutation(crews)
    return links


def find_cover(
    distances: Floats,
    speeds: Sequence[float],
    work: Floats | float = 0.0,
    priority: Floats | float = 1.0,
    *,
    one_cycle: bool = False,
) -> Cover:
    """`speeds` are the agents', the fastest first. `work` is the length that each place adds."""
    places, agents = len(distances), len(speeds)
    both_ways = (distances + distances.T).round(6)
    problem = _Problem(
        np.ascontiguousarray(distances.round(6)),
        both_ways.argsort(axis=1, kind="stable"),
        np.full(places, work, float),
        np.full(places, priority, float),
        np.array(speeds, float),
    )
    heat = float(np.median(np.sort(both_ways, axis=1)[:, min(1, places - 1)])) / 2
    rounds, generator = min(_ROUNDS_A_PLACE * places, _MOST_ROUNDS), np.random.default_rng(0)
    tried = [
        _anneal(
            problem, _seeded(problem, 1, generator), 0.0, share * heat, 2 * rounds, False, start
        )
        for start, share in enumerate(_SINGLE_HEATS)
    ]
    tried = [min(tried, key=lambda each: each[1])]
    if not one_cycle and agents > 1:
        tried.append(_anneal(problem, tried[0][0], tried[0][1], heat, rounds, True, 0))
        starts, most = min(_STARTS, _MOST_WORK // rounds), min(agents, places)
        for start in range(starts):
            cycles = most - start * max(most - 1, 1) // starts
            aim = min(wait for _, wait in tried)
            links = _seeded(problem, cycles, generator)
            tried.append(_anneal(problem, links, aim, heat, rounds // 2, True, start))
        for links, wait in sorted(tried, key=lambda each: each[1])[:3]:
            tried.append(_anneal(problem, links, wait, heat / 2, rounds, True, 1))
    return _as_cover(problem, *min(tried, key=lambda each: each[1]))


def _as_cover(problem: _Problem, links: Ints, wait: float) -> Cover:
    places, agents = len(problem.work), len(problem.speeds)
    used, firsts = np.unique(links[_CYCLE, :places], return_index=True)
    cycles = [[first] for first in firsts.tolist()]
    for cycle in cycles:
        while (after := int(links[_AFTER, cycle[-1]])) != cycle[0]:
            cycle.append(after)
    crews = [np.flatnonzero(links[_CREW, :agents] == cycle) for cycle in used]
    return Cover(list(map(np.array, cycles)), crews, wait)
