"""`tour` on a graph: each agent keeps to its slot of a timetable, by the clock alone.

Messages matter only when the team changes. Whoever notices that deals the slots again, and the
newest plan spreads from agent to agent. A message is a plan: the step at which it was made, its
maker, its phase, each agent's slot or -1, and then each one's errand or -1.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.navigation.roadmap import graph_of
from hexpatrol.policies import Briefing, Claims, Policy, View
from hexpatrol.policies.builtin.tour.dealing import Deal, Outset, deal, meeting
from hexpatrol.policies.builtin.tour.timetable import Timetable, timetable_of
from hexpatrol.policies.intents import MAX_MESSAGE_NUMBERS
from hexpatrol.world.graph_world import NEAR_M
from hexpatrol.world.rules import ROUTE_PLACES

_MADE, _MAKER, _PHASE, _SLOTS = range(4)
_LATE_S = 1e-4
_SETTLING_CROSSINGS = 2  # of the map, in which every agent can reach its slot
_RANGE_SHARE = 0.95
_UNLUCKY = 3  # times the mean wait for a base station's news


class _Places(NamedTuple):
    """Where each row is in its timetable. The walks of all lie end to end."""

    first: Ints  # of its walk
    size: Ints
    stop: Ints  # the next, counted from its walk's first
    due_s: Floats  # when its slot is there
    speed_m_s: Floats  # of the slot
    errand: Ints  # a place to pass before that stop, or -1


@njit(cache=True, _nrt=False)
def _follow(
    places: _Places,
    stops: Ints,
    distances_m: Floats,
    next_hops: Ints,
    vertices: Ints,
    to_go_m: Floats,
    speeds_m_s: Floats,
    now_s: float,
    step_s: float,
    routes: Ints,
    paces: Floats,
    goals: Ints,
) -> None:
    """Each row hurries to its next stop, and leaves it with its slot."""
    for row, vertex in enumerate(vertices):
        first, slot_m_s = places.first[row], places.speed_m_s[row]
        goal, left_s = stops[first + places.stop[row]], places.due_s[row] - now_s
        by_way_of = vertex if places.errand[row] < 0 else places.errand[row]
        planned_m = to_go_m[row]
        way_m = planned_m + distances_m[vertex, by_way_of] + distances_m[by_way_of, goal]
        speed_m_s = speeds_m_s[row] if way_m > (left_s + _LATE_S) * slot_m_s else slot_m_s
        beyond_m = max(step_s - left_s, 0.0) * slot_m_s * (places.size[row] > 1)
        step_m = min(speed_m_s * step_s, way_m + beyond_m)
        paces[row], routes[row, 0] = step_m / (speeds_m_s[row] * step_s), vertex
        for leg in range(1, ROUTE_PLACES):
            routes[row, leg] = -1
            if vertex == places.errand[row]:
                places.errand[row] = -1
            if planned_m < step_m - NEAR_M:
                if vertex == goal and places.errand[row] < 0:
                    places.stop[row] = (places.stop[row] + 1) % places.size[row]
                    goal = stops[first + places.stop[row]]
                    places.due_s[row] += distances_m[vertex, goal] / slot_m_s
                hop = next_hops[vertex, goal if places.errand[row] < 0 else places.errand[row]]
                planned_m += distances_m[vertex, hop]
                routes[row, leg] = vertex = hop
        goals[row] = vertex


@njit(cache=True, _nrt=False)
def _adopt(plans: Floats, heard: Floats, held: Ints, speaking: Bools, changed: Bools) -> None:
    """The newest plan wins, and of two as new, that of the lower number."""
    for row, snapshot in enumerate(held):
        for mate in range(speaking.shape[1]):
            made, maker = heard[snapshot, mate, _MADE], heard[snapshot, mate, _MAKER]
            newer = made > plans[row, _MADE] or (
                made == plans[row, _MADE] and maker < plans[row, _MAKER]
            )
            if speaking[row, mate] and newer:
                for number in range(plans.shape[1]):
                    # Two that knew the same have made the same plan.
                    differs = plans[row, number] != heard[snapshot, mate, number]
                    changed[row] |= differs and number != _MAKER
                    plans[row, number] = heard[snapshot, mate, number]


class GraphTour(Policy):
    sees = "shared"

    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        rows, self._graph = briefing.rows, graph_of(briefing.arena)
        self._team_m_s = np.array(briefing.team_speeds_m_s)
        self._speeds_m_s = self._team_m_s[briefing.agents]
        self._own = briefing.agents[:, None] == np.arange(len(self._team_m_s))
        self._plans = np.full((rows, _SLOTS + 2 * len(self._team_m_s)), -1.0)
        self._slots, self._errands = np.split(self._plans[:, _SLOTS:], 2, axis=1)  # views of it
        self._places = _Places(
            *(np.zeros(rows, kind) for kind in (int, int, int, float, float, int))
        )
        self._stops, self._firsts = np.zeros(0, np.int64), dict[tuple[Timetable, int], int]()
        self._missed = np.zeros(self._own.shape, np.int64)  # beacons that should have come
        self._sent_steps = np.full(self._own.shape, -1)
        radio, usual_steps = briefing.radio, _UNLUCKY / max(1 - briefing.message_loss, 1e-9)
        self._alike = np.array(radio.alike if radio else True)
        unheard_s = (radio.silence_steps if radio else usual_steps) * briefing.rules.step_s
        self._hearing = radio.range_m if radio else math.inf, unheard_s
        crossing_s = self._graph.distances_m.max() / self._team_m_s.min()
        self._settling_steps = _SETTLING_CROSSINGS * crossing_s / briefing.rules.step_s
        self._headings, self._goals = np.ones((rows, 2)), np.zeros(rows, np.int64)
        self.routes, self.paces = np.full((rows, ROUTE_PLACES), -1), np.zeros(rows)

    def act(self, view: View) -> Floats:
        graph, places, step_s = self._graph, self._places, self.briefing.rules.step_s
        vertices, to_go_m, now_s = view.vertex, view.to_go_m, view.step * step_s
        changed = self._agree(view)
        places.errand[changed] = self._errands[self._own][changed]
        places.errand[view.step - self._plans[:, _MADE] > self._settling_steps] = -1
        if len(self._stops):  # one that was held up takes its slot further on
            way_m = to_go_m + graph.distances_m[vertices, self._stops[places.first + places.stop]]
            late = now_s + way_m / self._speeds_m_s > places.due_s + _LATE_S
            changed |= late & (places.size > 1)
        for row in np.flatnonzero(changed).tolist():
            start = vertices[row] if places.errand[row] < 0 else places.errand[row]
            first_m = to_go_m[row] + graph.distances_m[vertices[row], start]
            self._take_slot(row, first_m + graph.distances_m[start], now_s)
        ways = self._stops, graph.distances_m, graph.next_hops
        motion = vertices, to_go_m, self._speeds_m_s, now_s, step_s
        _follow(places, *ways, *motion, self.routes, self.paces, self._goals)
        self.intent_claims = Claims(self._goals)
        self.messages = self._plans if self._plans.shape[1] <= MAX_MESSAGE_NUMBERS else None
        return self._headings

    def _timetable(self, members: Bools) -> Timetable:
        speeds_m_s = tuple(sorted(self._team_m_s[members].tolist(), reverse=True))
        return timetable_of(self._graph, speeds_m_s, *self._hearing)

    def _take_slot(self, row: int, ways_m: Floats, now_s: float) -> None:
        phase, places = int(self._plans[row, _PHASE]), self._places
        timetable = self._timetable(self._slots[row] >= 0)
        slot = int(self._slots[row, self.briefing.agents[row]])
        walk, key = timetable.walk_of(slot), (timetable, timetable.slots[slot][0])
        if key not in self._firsts:
            self._firsts[key], self._stops = len(self._stops), np.append(self._stops, walk.stops)
        places.first[row], places.size[row] = self._firsts[key], len(walk.stops)
        places.stop[row], places.due_s[row] = meeting(
            timetable, slot, phase, ways_m, self._speeds_m_s[row], now_s
        )
        places.speed_m_s[row] = walk.speed_m_s

    def _agree(self, view: View) -> Bools:
        """Bring each row's plan up to date. Returns the rows whose plans have changed."""
        shared, plans, held = view.shared, self._plans, view.shared.snapshot
        speaking = (shared.intents.policy == self.briefing.policy)[held]
        changed = np.zeros(len(plans), bool)
        if shared.intents.message.shape[2] >= plans.shape[1]:
            _adopt(plans, shared.intents.message, held, speaking, changed)
        self._missed[changed] = 0
        sent_steps = view.step - shared.age_steps[:, None] - shared.silent_steps[held]
        members, telling = self._slots >= 0, sent_steps > plans[:, _MADE, None] + 1
        if self.briefing.radio:
            lost = self._unheard(view, members, speaking & (sent_steps > self._sent_steps))
            self._sent_steps = sent_steps
        else:
            lost = telling & ~speaking
        team = (members & ~lost) | (speaking & telling) | self._own
        if (new := plans[:, _MADE] < 0).any():  # at first, all that are there may be its team
            team[new] |= np.isfinite(shared.positions_m[held[new], :, 0]) & self._alike
        dealt: dict[bytes, Deal] = {}
        for row in np.flatnonzero((team != members).any(axis=1)).tolist():
            self._deal(view, row, team[row], dealt)
            changed[row], self._missed[row] = True, 0
        return changed

    def _unheard(self, view: View, members: Bools, heard: Bools) -> Bools:
        """The team-mates that have been silent for too long while their slots were in range."""
        radio, plans = self.briefing.radio, self._plans
        assert radio is not None
        self._missed[heard] = 0
        # Looking now and then will do, and only at those that have long been silent.
        if view.step % (stride := max(radio.silence_steps // 8, 1)):
            return np.zeros_like(members)
        settled = view.step - plans[:, _MADE, None] > self._settling_steps
        silent = members & ~heard & ~self._own & (view.shared.silent_steps >= stride)
        now_s = np.array(view.step * self.briefing.rules.step_s)
        for row, mate in np.argwhere(silent & (settled | radio.spans_map)).tolist():
            slot, phase = int(self._slots[row, mate]), int(plans[row, _PHASE])
            place_m = self._timetable(members[row]).places_m(slot, phase, now_s)
            near = math.dist(place_m, view.position_m[row]) <= _RANGE_SHARE * radio.range_m
            self._missed[row, mate] += stride * near
        return self._missed > radio.silence_steps + radio.delay_steps

    def _deal(self, view: View, row: int, team: Bools, dealt: dict[bytes, Deal]) -> None:
        """`dealt` holds what other rows have made of the same knowledge."""
        shared, held, plan = view.shared, view.shared.snapshot[row], self._plans[row]
        graph, now_s = self._graph, view.step * self.briefing.rules.step_s
        positions_m, goals = shared.positions_m[held].copy(), shared.intents.cell[held].copy()
        silent = shared.silent_steps[held] + shared.age_steps[row] > 1
        members = self._slots[row] >= 0
        for mate in np.flatnonzero(members & silent & team):  # it is most likely at its slot
            slot, phase = int(self._slots[row, mate]), int(plan[_PHASE])
            positions_m[mate] = self._timetable(members).places_m(slot, phase, np.array(now_s))
        known = ~silent & (goals >= 0) & (goals < len(graph))
        places = np.where(known, goals, graph.nearest(positions_m))[team]
        to_go_m = np.nan_to_num(np.hypot(*(graph.centres_m[places] - positions_m[team]).T))
        outset = Outset(
            places, to_go_m.round(3), self._team_m_s[team], shared.idleness_s[held].round(3)
        )
        if (key := b"".join(part.tobytes() for part in outset)) not in dealt:
            dealt[key] = deal(self._timetable(team), outset, now_s)
        plan[_MADE], plan[_MAKER], plan[_SLOTS:] = view.step, self.briefing.agents[row], -1
        plan[_PHASE], self._slots[row, team], self._errands[row, team] = dealt[key]
