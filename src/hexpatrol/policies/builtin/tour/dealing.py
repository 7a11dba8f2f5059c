"""Deals a timetable's slots to the agents, so that no place waits long while they get to them.

On its way, an agent may run one errand: to a place that its new crew would reach too late.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.optimize import linear_sum_assignment

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.policies.builtin.tour.timetable import PHASES, Timetable

_TRIALS = 250  # for each phase
_MAX_WORK = 3_000  # agents × stops, past which fewer phases are tried
_OTHERS_WEIGHT = 0.2  # of the mean place's longest wait, beside the worst's


class Deal(NamedTuple):
    phase: int
    slots: Ints  # of each agent
    errands: Ints  # or -1


class Outset(NamedTuple):
    """Of the team, and of the places' idleness."""

    places: Ints  # that each agent is bound for
    to_go_m: Floats
    speeds_m_s: Floats
    idleness_s: Floats


class _Slots(NamedTuple):
    """Their walks lie end to end, each with its first stop again after its last."""

    stops: Ints
    times_s: Floats
    firsts: Ints
    sizes: Ints
    along_s: Floats  # where each is now
    gap_s: float  # the longest


class _Map(NamedTuple):
    distances_m: Floats
    next_hops: Ints
    priority: Floats


@njit(cache=True)
def _meet(
    slots: _Slots, slot: int, ways_m: Floats, start_s: float, m_s: float
) -> tuple[int, float]:
    """The stop at which an agent can soonest be with a slot, and when."""
    first, best, best_s = slots.firsts[slot], 0, np.inf
    lap_s = slots.times_s[first + slots.sizes[slot]]
    for stop in range(slots.sizes[slot]):
        due_s = there_s = start_s + ways_m[slots.stops[first + stop]] / m_s
        if lap_s:
            due_s += (slots.times_s[first + stop] - slots.along_s[slot] - there_s) % lap_s
        if due_s < best_s:
            best, best_s = stop, due_s
    return best, best_s


@njit(cache=True)
def _forecast(graph: _Map, slots: _Slots, team: Outset, dealt: Ints, errands: Ints) -> float:
    """The longest waits, from now until the timetable is in force."""
    visits, meetings = [(0.0, 0)][:0], [(0, 0.0)][:0]
    for agent, place in enumerate(team.places):
        m_s = team.speeds_m_s[agent]
        now_s, goal = team.to_go_m[agent] / m_s, errands[agent]
        visits.append((now_s, place))
        for leg in range(int(goal < 0), 2):
            if leg:
                meetings.append(_meet(slots, dealt[agent], graph.distances_m[place], now_s, m_s))
                goal = slots.stops[slots.firsts[dealt[agent]] + meetings[-1][0]]
            while place != goal:
                hop = graph.next_hops[place, goal]
                now_s, place = now_s + graph.distances_m[place, hop] / m_s, hop
                visits.append((now_s, place))
    end_s = max([due_s for _, due_s in meetings]) + slots.gap_s
    for agent, (stop, due_s) in enumerate(meetings):
        first, size = slots.firsts[dealt[agent]], slots.sizes[dealt[agent]]
        while due_s <= end_s and size > 1:
            visits.append((due_s, slots.stops[first + stop]))
            due_s += slots.times_s[first + stop + 1] - slots.times_s[first + stop]
            stop = (stop + 1) % size
    visits.sort()
    seen_s, waits_s = -team.idleness_s, np.zeros(len(team.idleness_s))
    for time_s, place in visits:
        waits_s[place], seen_s[place] = max(waits_s[place], time_s - seen_s[place]), time_s
    waits_s *= graph.priority
    return float(waits_s.max() + _OTHERS_WEIGHT * waits_s.mean())


@njit(cache=True)
def _improve(
    graph: _Map,
    slots: _Slots,
    team: Outset,
    too_slow: Bools,
    dealt: Ints,
    errands: Ints,
    trials: int,
) -> float:
    """By swaps and errands at random, in place."""
    np.random.seed(0)
    least = _forecast(graph, slots, team, dealt, errands)
    for _ in range(trials):
        one, other = np.random.randint(len(dealt)), np.random.randint(len(dealt))
        new_dealt, new_errands = dealt.copy(), errands.copy()
        if np.random.random() < 0.3 and not (
            too_slow[one, dealt[other]] or too_slow[other, dealt[one]]
        ):
            new_dealt[one], new_dealt[other] = dealt[other], dealt[one]
        else:
            new_errands[one] = max(np.random.randint(-4, len(graph.priority)), -1)
        cost = _forecast(graph, slots, team, new_dealt, new_errands)
        if cost < least - 1e-6:
            least, dealt[:], errands[:] = cost, new_dealt, new_errands
    return least


@njit(cache=True)
def _waits_s(graph: _Map, slots: _Slots, team: Outset) -> Floats:
    waits_s = np.empty((len(team.places), len(slots.firsts)))
    for agent, slot in np.ndindex(waits_s.shape):
        ways_m, m_s = graph.distances_m[team.places[agent]], team.speeds_m_s[agent]
        waits_s[agent, slot] = _meet(slots, slot, ways_m, team.to_go_m[agent] / m_s, m_s)[1]
    return waits_s


def meeting(
    timetable: Timetable, slot: int, phase: int, ways_m: Floats, speed_m_s: float, now_s: float
) -> tuple[int, float]:
    """The stop at which an agent joins its slot, and when. `ways_m` are its own to each place."""
    walk, along_s = timetable.walk_of(slot), np.array([now_s + timetable.lead_s(slot, phase)])
    alone = _Slots(
        walk.stops, walk.times_s, np.array([0]), np.array([len(walk.stops)]), along_s, 0.0
    )
    stop, wait_s = _meet(alone, 0, ways_m, 0.0, speed_m_s)
    return stop, now_s + wait_s


def deal(timetable: Timetable, team: Outset, now_s: float) -> Deal:
    graph, walks, slots = timetable.graph, timetable.walks, range(len(timetable.slots))
    ways = _Map(graph.distances_m, graph.next_hops, graph.priority)
    stops = np.concatenate([np.append(walk.stops, walk.stops[0]) for walk in walks])
    times_s = np.concatenate([walk.times_s[: len(walk.stops) + 1] for walk in walks])
    sizes, own = np.array([len(walk.stops) for walk in walks]), [w for w, _ in timetable.slots]
    firsts, gap_s = (sizes + 1).cumsum() - sizes - 1, max(w.lap_s / w.crew for w in walks)
    too_slow = team.speeds_m_s[:, None] < [timetable.walk_of(slot).speed_m_s for slot in slots]
    tried, stride = [], max(len(slots) * len(stops) // _MAX_WORK, 1)
    for phase in range(0, PHASES, stride):
        along_s = now_s + np.array([timetable.lead_s(slot, phase) for slot in slots])
        moving = _Slots(stops, times_s, firsts[own], sizes[own], along_s, gap_s)
        costs = np.where(too_slow, np.inf, _waits_s(ways, moving, team).round(6) ** 3)
        dealt, errands = linear_sum_assignment(costs)[1].astype(np.int64), np.full(len(slots), -1)
        trials = _TRIALS * PHASES // max(stride, PHASES)
        cost = _improve(ways, moving, team, too_slow, dealt, errands, trials)
        tried.append((round(cost, 6), Deal(phase, dealt, errands)))
    return min(tried, key=lambda each: each[0])[1]
