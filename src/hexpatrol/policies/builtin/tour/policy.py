"""A near-shortest closed tour, or several, with the agents evenly spaced along each.

This is the cyclic strategy of Chevaleyre, and of Elmaliach, Agmon and Kaminka. No agent can
speed up, so the team spaces itself by whichever is furthest behind its place.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.navigation.cycles import assign
from hexpatrol.navigation.roadmap import FAR
from hexpatrol.navigation.tracker import Tracker, route_ahead_m
from hexpatrol.policies import Briefing, Claims, Policy, SharedView, View
from hexpatrol.policies.builtin.tour.itinerary import Itinerary
from hexpatrol.policies.builtin.tour.on_graph import GraphTour
from hexpatrol.policies.builtin.tour.schedule import (
    LAUNCH_GAP_S,
    Schedule,
    depends_on_team,
    one_cycle_of,
    schedule_of,
)
from hexpatrol.policies.builtin.tour.spacing import (
    Spacing,
    best_start,
    deal_places,
    forecast_waits,
    intercept,
    launch_places,
    measure_spacing,
    travel_steps,
)
from hexpatrol.policies.peers import Peers
from hexpatrol.policies.places import guidance_for

_STOPS_SHOWN = 6
_TRACK_STOPS_SHOWN = 8  # they lie closer together
_STOPS_A_STEP = 4
_POST_STEPS = 6
# In shares of the even gap. A gap this wide is mended whatever that costs for a while.
_TOO_WIDE = 2.2
_LEAD_ALLOWED = 0.02
_LEAST_RISE = 0.1
_STALE_RUN = 3
# Older data cannot tell an agent that has dropped back from one that is ahead.
_OLDEST_LAPS = 0.5
_STOPS_RECHECKED = 8
_RELIEF_STEPS = 6  # in which a spare agent may be expected to step in
_MAX_HOVER_STEPS = 3
_TRAVELLING_STEPS = 2.5
# What it takes, when data is never late, for the team to answer an agent and be heard.
_ANSWER_STEPS = 2
_LAUNCH_S = 30.0  # for each drone of a fleet to reach its layer, at the most
_OVERLAP_STEPS = 1.5  # that are flown again where a track was left, so that no ground is skipped


class _Turn(NamedTuple):
    """One step, for the rows that follow one itinerary."""

    itinerary: Itinerary
    limits: Floats | None  # of each stop, in steps, if they differ
    shared: SharedView
    crews: Bools  # for each row, the agents that may be on its cycle
    claims: Ints  # for each snapshot, each agent's next stop or -1
    to_go: Floats  # and its steps to that stop
    spacing: Spacing
    rows: Bools
    gaps: Floats  # as they would be if even
    stops: Ints  # each row's next, changed in place


def _too_slow(briefing: Briefing) -> Bools:
    """The rows for which the others would lose by waiting. They fly on, and claim no place."""
    speeds_m_s = np.sort(briefing.team_speeds_m_s)
    pace_m_s = speeds_m_s[(speeds_m_s * np.arange(len(speeds_m_s), 0, -1)).argmax()]
    return np.asarray(np.array(briefing.team_speeds_m_s)[briefing.agents] < pace_m_s)


class Tour(Policy):
    sees = "shared"
    default_noise = "none"

    def __new__(cls, briefing: Briefing) -> Any:
        return GraphTour(briefing) if briefing.arena.graph else super().__new__(cls)

    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        rows = briefing.rows
        self._guidance = guidance_for(briefing)
        self._peers = Peers(briefing)
        self._launching = True
        self._by_team = depends_on_team(arena := briefing.arena)
        # A crew that was lost unheard would leave its own cycle for ever.
        self._may_split = not briefing.radio or briefing.radio.spans_map
        self._too_slow = _too_slow(briefing)
        self._tracker, shown = None, _STOPS_SHOWN
        if arena.lookout:
            self._tracker = Tracker(self._guidance.estimator, arena.rules, arena.lookout.radius_m)
            shown = _TRACK_STOPS_SHOWN
            for size in range(briefing.stations or 0, 0, -1):  # a drone cannot wait for a plan
                schedule_of(arena, size, briefing.stations)
        # Each row's next stop, and the one that it claims. A cell and a visit name a stop in any
        # team's schedule.
        self._cells, self._visits = np.zeros((2, rows), np.int64)
        self._claimed = np.zeros((2, rows), np.int64)
        self._posted = np.zeros(rows, bool)  # to a cycle so short that it may seem to be stuck
        self._routes_m = np.zeros((rows, shown, 2))
        self._sizes = np.zeros(rows, np.int64)  # of the crew on its cycle
        self._listening = np.zeros(rows, bool)  # to the team, before it takes a place
        self._listened, self._waited = np.zeros((2, rows), np.int64)
        # Steps until a row that dropped back is where it left off, and until one is no longer new.
        self._left_off = np.zeros((2, rows), np.int64)
        self._retracing, self._spare = np.zeros((2, rows))

    def act(self, view: View) -> Floats:
        shared, guidance = view.shared, self._guidance
        guidance.observe(view.position_m, shared)
        cells, members = self._peers.listen(shared)
        sizes = members.sum(axis=1)
        # Drones take off one by one. Each takes a place in the team that is to be.
        stations, flown_s = self.briefing.stations or 0, view.step * self.briefing.rules.step_s
        launching = self._launching and flown_s < _LAUNCH_S * stations
        self._launching = launching and sizes.max() < stations
        if launching:
            sizes = np.maximum(sizes, stations)
        # While a mate's claim is missing, the gaps are not what they seem.
        informed = ((cells >= 0)[shared.snapshot] == members).all(axis=1) & (not launching)
        if starting := not self._sizes.any():
            self._cells[:] = guidance.roadmap.nearest_cells(guidance.estimator.position_m)

        hover = np.zeros(len(sizes), bool)
        for size in np.unique(sizes).tolist() if self._by_team else [1]:
            schedule = self._schedule(size)
            team = (sizes == size) | (not self._by_team)
            cycles = self._cycles(schedule, shared, cells, members, team)
            own = cycles[np.arange(len(sizes)), self.briefing.agents]
            entering = starting | (own != schedule.cycle_of[self._cells])
            crews = cycles == own[:, None]
            counts = np.array(schedule.crews)[own] if len(schedule.cycles) > 1 else sizes
            self._answer_change(np.where(team & ~entering, counts - self._sizes, 0))
            self._sizes[team] = counts[team]
            for cycle in np.unique(own[team]).tolist():
                turn = self._turn(schedule, cycle, shared, cells, crews, team & (own == cycle))
                if (turn.rows & entering).any():
                    self._begin(turn._replace(rows=turn.rows & entering), launching)
                self._join(turn)
                recent = shared.fresh | (shared.age_steps < _OLDEST_LAPS * turn.itinerary.lap)
                hover |= self._keep_place(turn, turn.rows & informed & recent & ~self._listening)
                self._settle(turn)
        return self._fly(view.random()[:, 0], hover | self._listening)

    def _schedule(self, size: int) -> Schedule:
        arena, stations = self.briefing.arena, self.briefing.stations
        return schedule_of(arena, size, stations) if self._may_split else one_cycle_of(arena, size)

    def _cycles(
        self, schedule: Schedule, shared: SharedView, cells: Ints, members: Bools, rows: Bools
    ) -> Ints:
        """For each row, the cycle that each agent is to fly, or -1."""
        cycles = np.zeros(members.shape, np.int64)
        for row in np.flatnonzero(rows).tolist() if len(schedule.cycles) > 1 else ():
            held, team = shared.snapshot[row], members[row]
            claimed = np.where(cells[held] < 0, -1, schedule.cycle_of[cells[held]])
            distances = partial(schedule.distances_m, np.nan_to_num(shared.positions_m[held, team]))
            cycles[row] = -1
            cycles[row, team] = assign(claimed[team], schedule.crews, distances)
        return cycles

    def _turn(
        self,
        schedule: Schedule,
        cycle: int,
        shared: SharedView,
        cells: Ints,
        crews: Bools,
        rows: Bools,
    ) -> _Turn:
        itinerary = schedule.cycles[cycle]
        claiming = (cells >= 0) & (schedule.cycle_of[cells] == cycle)
        claims = np.where(claiming, itinerary.stops(cells, shared.intents.visit), -1)
        to_go = self._steps_to(itinerary, claims, shared.positions_m)
        to_go += np.where(claiming, shared.intents.detour_steps, 0)
        progress = np.where(claiming, itinerary.times[claims] - to_go, np.nan)
        progress += shared.silent_steps
        return _Turn(
            itinerary,
            None if schedule.limits is None else schedule.limits[itinerary.cells],
            shared,
            crews,
            claims,
            to_go,
            measure_spacing(progress, itinerary.lap),
            rows,
            itinerary.lap / self._sizes.clip(1),
            self._advanced(itinerary, rows),
        )

    def _settle(self, turn: _Turn) -> None:
        itinerary, rows = turn.itinerary, np.flatnonzero(turn.rows)
        claims = stops = turn.stops[rows]
        ahead = (stops[:, None] + np.arange(self._routes_m.shape[1])) % len(itinerary.cells)
        self._routes_m[rows] = route_ahead_m(itinerary.course, ahead)
        if self._tracker:
            claims = self._tracker.settle(itinerary.course, rows, ahead)
            self._posted[rows] = itinerary.lap < _POST_STEPS
        self._cells[rows], self._visits[rows] = itinerary.cells[stops], itinerary.visits[stops]
        self._claimed[:, rows] = itinerary.cells[claims], itinerary.visits[claims]

    def _fly(self, uniforms: Floats, hover: Bools) -> Floats:
        guidance = self._guidance
        if self._tracker:
            headings = guidance.fly_to(self._routes_m[:, 0], uniforms, hover)
            self.paces = np.hypot(*headings.T)
        else:
            headings = guidance.fly(self._cells, uniforms, hover)
        detours = np.rint(guidance.detours_m.clip(0) / self.briefing.rules.step_m).astype(np.int64)
        self.routes_m = self._routes_m.copy()
        silent = (self._peers.stalled(guidance.estimator) & ~self._posted) | self._listening
        silent |= self._too_slow
        self.intents_m = np.where(silent[:, None, None], np.nan, self.routes_m)
        cells, visits = self._claimed.copy()
        self.intent_claims = Claims(np.where(silent, -1, cells), visits, detours)
        return headings

    def _answer_change(self, change: Ints) -> None:
        """In a battery swap one agent takes another's place, and the rest should keep theirs."""
        if not change.any():
            return
        resuming = (change > 0) & (self._retracing > 0)
        self._cells[resuming], self._visits[resuming] = self._left_off[:, resuming]
        self._retracing[resuming] = 0
        self._listening |= (change < 0) & (self._spare > 0)

    def _advanced(self, itinerary: Itinerary, rows: Bools) -> Ints:
        stops = itinerary.stops(self._cells, self._visits)
        if self._tracker:
            stops[rows] = self._tracker.advance(itinerary.course, np.flatnonzero(rows), stops[rows])
            return stops
        for _ in range(_STOPS_A_STEP):
            reached = self._guidance.reached(itinerary.cells[stops])
            if not reached.any():
                break
            stops = (stops + reached) % len(itinerary.cells)
        return np.asarray(stops)

    def _steps_to(self, itinerary: Itinerary, stops: Ints, positions_m: Floats) -> Floats:
        spans_m = itinerary.course.points_m[stops] - positions_m
        return np.asarray(np.hypot(spans_m[..., 0], spans_m[..., 1]) / self.briefing.rules.step_m)

    def _with_overlap(self, itinerary: Itinerary, stop: int) -> int:
        """Where to take up a track, from the first stop whose cell still waits."""
        if not self._tracker:
            return stop
        time = (itinerary.times[stop] - _OVERLAP_STEPS) % itinerary.lap
        return int(itinerary.times[:-1].searchsorted(time, "right") - 1)

    def _travel(self, turn: _Turn, row: int) -> Floats:
        guidance = self._guidance
        return travel_steps(guidance.roadmap, turn.itinerary, guidance.estimator.position_m[row])

    def _begin(self, turn: _Turn, launching: bool) -> None:
        """A relief finds a claim under its own number: that of the drone which it has relieved."""
        itinerary, shared = turn.itinerary, turn.shared
        inherited = turn.claims[shared.snapshot, self.briefing.agents]
        for row in np.flatnonzero(turn.rows & (inherited >= 0)).tolist():
            if self._tracker:  # from the last stop that the other had surely passed
                stops = (inherited[row] - np.arange(_TRACK_STOPS_SHOWN)) % len(itinerary.cells)
                bound_m = shared.intents_m[shared.snapshot[row], self.briefing.agents[row], 0]
                bound = stops[self._steps_to(itinerary, stops, bound_m).argmin()]
                turn.stops[row] = (bound - 1) % len(itinerary.cells)
                continue
            stops = (inherited[row] + np.arange(_STOPS_A_STEP)) % len(itinerary.cells)
            idleness_s = shared.idleness_s[shared.snapshot[row], itinerary.cells[stops]]
            turn.stops[row] = stops[(idleness_s > self.briefing.rules.step_s).argmax()]
        rest = turn._replace(rows=turn.rows & (inherited < 0))
        if launching:
            self._launch(rest)
        else:
            self._start(rest)
            if self.briefing.stations or turn.limits is not None:
                self._resume(rest)

    def _resume(self, turn: _Turn) -> None:
        """An agent that comes to an empty cycle goes on where the longest wait is least."""
        shared = turn.shared
        present = np.isfinite(shared.positions_m[shared.snapshot, :, 0])
        for row in np.flatnonzero(turn.rows & ((present & turn.crews).sum(axis=1) == 1)).tolist():
            turn.stops[row] = self._most_pressing(turn, row)

    def _most_pressing(self, turn: _Turn, row: int) -> int:
        itinerary, shared = turn.itinerary, turn.shared
        idle = shared.idleness_s[shared.snapshot[row], itinerary.cells] / self.briefing.rules.step_s
        # A lone stale stop may just be out of a drone's reach.
        idle = np.minimum(idle, np.maximum(np.roll(idle, 1), np.roll(idle, -1)))
        if turn.limits is not None:
            idle -= np.minimum(turn.limits, turn.limits.min(initial=FAR) + 2 * itinerary.lap)
        return self._with_overlap(itinerary, best_start(itinerary, idle, self._travel(turn, row)))

    def _start(self, turn: _Turn) -> None:
        """A new team deals out the places. A newcomer first lets a working team answer it."""
        shared, working = turn.shared, turn.spacing.widest[turn.shared.snapshot] > 0
        self._listening |= turn.rows & working
        dealt: dict[tuple[int, bytes], Floats] = {}
        for row in np.flatnonzero(turn.rows & ~working).tolist():
            held, crew = shared.snapshot[row], turn.crews[row]
            if (key := (held, crew.tobytes())) not in dealt:
                positions_m = np.where(crew[:, None], shared.positions_m[held], np.nan)
                dealt[key] = deal_places(self._guidance.roadmap, turn.itinerary, positions_m)
            if np.isfinite(place := dealt[key][self.briefing.agents[row]]):
                turn.stops[row] = intercept(turn.itinerary, self._travel(turn, row), place)

    def _launch(self, turn: _Turn) -> None:
        """The first drones up take the places furthest off, so that all arrive at about once."""
        stagger_steps = LAUNCH_GAP_S / self.briefing.rules.step_s
        for row in np.flatnonzero(turn.rows).tolist():
            held, agent = turn.shared.snapshot[row], self.briefing.agents[row]
            claimed, travel = turn.claims[held] >= 0, self._travel(turn, row)
            taken = turn.spacing.progress[held, claimed]
            unplaced = np.isfinite(turn.shared.positions_m[held, :, 0]) & ~claimed & turn.crews[row]
            before = unplaced[:agent].sum()
            if turn.limits is not None and turn.limits.min() < turn.limits.max() and not len(taken):
                first = self._most_pressing(turn, row)
                if not before:
                    turn.stops[row] = first
                    continue
                taken, before = turn.itinerary.times[[first]] - travel[first], before - 1
            places = launch_places(turn.itinerary, travel, taken, self._sizes[row], stagger_steps)
            place = places[min(before, len(places) - 1)]
            turn.stops[row] = intercept(turn.itinerary, travel, place)

    def _forecast(self, turn: _Turn, held: int) -> tuple[Floats, Floats, Floats]:
        """In steps: each cell's idleness, the wait at each stop, and each agent's stalest stop."""
        itinerary = turn.itinerary
        idle = turn.shared.idleness_s[held] / self.briefing.rules.step_s
        idle[itinerary.cells[itinerary.trips > 0]] = np.nan  # it would count as waiting for each
        waits, peaks = np.empty(len(itinerary.cells)), np.empty(turn.claims.shape[1])
        claims, to_go = turn.claims[held], turn.to_go[held]
        forecast_waits(itinerary.cells, itinerary.times, idle, claims, to_go, waits, peaks)
        return idle, waits, peaks

    def _join(self, turn: _Turn) -> None:
        """Take up the work that a lost agent left, or else a place in the widest gap."""
        shared = turn.shared
        self._spare -= turn.rows
        listening = turn.rows & self._listening
        self._listened = (self._listened + listening) * self._listening
        answered = self._listened > np.minimum(_ANSWER_STEPS + 3 * shared.age_steps, _RELIEF_STEPS)
        for row in np.flatnonzero(listening & (answered | (self._listened == 1))).tolist():
            held, travel, gap = shared.snapshot[row], self._travel(turn, row), turn.gaps[row]
            widest = turn.spacing.widest[held]
            front = self._abandoned_front(turn, row, travel) if widest else None
            relieving = front is not None and travel[front] < _RELIEF_STEPS and widest > 1.5 * gap
            if not (answered[row] or relieving):
                continue
            self._listening[row] = False
            if front is not None:
                turn.stops[row], self._spare[row] = self._with_overlap(turn.itinerary, front), 0
            elif widest:
                place = turn.spacing.widest_end[held] + shared.age_steps[row] - gap
                turn.stops[row] = intercept(turn.itinerary, travel, place)
                self._spare[row] = gap * (self._spare[row] < 0)

    def _abandoned_front(self, turn: _Turn, row: int, travel: Floats) -> int | None:
        """The stop in the widest gap where fresh cells give way to stale ones, with none there."""
        itinerary, held, gap = turn.itinerary, turn.shared.snapshot[row], turn.gaps[row]
        idle, waits, _ = self._forecast(turn, held)
        stops = np.flatnonzero(np.isfinite(idle[itinerary.cells]))
        idle = idle[itinerary.cells[stops]]
        # A run of stale stops: a lone one may just be out of a drone's reach.
        rises = np.min([np.roll(idle, -ahead) for ahead in range(_STALE_RUN)], axis=0)
        rises -= np.roll(idle, 1)
        behind = (turn.spacing.widest_end[held] - itinerary.times[stops]) % itinerary.lap
        usable = (behind < turn.spacing.widest[held]) & (behind > _TRAVELLING_STEPS)
        usable &= rises > _STALE_RUN + _LEAST_RISE * gap
        usable &= travel[stops] + _TRAVELLING_STEPS < waits[stops]
        ratings = np.minimum(rises, gap) - travel[stops] - np.abs(behind - gap) / 2
        if not usable.any():
            return None
        # A cell that was crossed in passing breaks a run, and must not hide those before it.
        front = np.flatnonzero(usable)[ratings[usable].argmax()]
        recent = (front + np.arange(-_STOPS_RECHECKED, 1)) % len(stops)
        left = idle[recent] > np.median(idle[recent[:-1]]) + _STOPS_RECHECKED + _LEAST_RISE * gap
        return int(stops[recent[left.argmax()] if left.any() else front])

    def _keep_place(self, turn: _Turn, rows: Bools) -> Bools:
        """Send rows far ahead of their places back to them. Returns the rows that are to wait."""
        itinerary, shared, spacing, stops = turn.itinerary, turn.shared, turn.spacing, turn.stops
        estimator, lap = self._guidance.estimator, itinerary.lap
        own = shared.snapshot, self.briefing.agents
        to_go = self._steps_to(itinerary, stops, estimator.position_m)
        # Old data does not show what this agent has done since to lose its lead.
        expected = spacing.progress[own] + shared.age_steps
        gained = itinerary.times[stops] - to_go - expected
        lost = np.maximum(lap / 2 - (gained + lap / 2) % lap, 0) * (shared.age_steps > 0)
        unsteadiness = 4 * estimator.error_m / self.briefing.rules.step_m
        allowed = np.maximum(_LEAD_ALLOWED * turn.gaps, 0.95) + unsteadiness
        rows = rows & (to_go < _TRAVELLING_STEPS) & (spacing.leads[own] - lost > allowed)

        # No agent drops back so far that a cell of its own would get staler than the stalest will.
        setbacks = spacing.leads[own]
        careful = rows & (spacing.widest[shared.snapshot] < _TOO_WIDE * turn.gaps)
        for held in np.unique(shared.snapshot[careful]):
            peaks, group = self._forecast(turn, held)[2], careful & (shared.snapshot == held)
            setbacks[group] = np.minimum(setbacks[group], peaks.max() - peaks[own[1][group]])
        wait = rows & (setbacks - lost > 0.6)

        # Flying back over its own cells keeps them fresher than waiting would. But first it waits
        # a moment, in case a spare agent steps in.
        self._waited = np.where(turn.rows, (self._waited + 1) * wait, self._waited)
        self._retracing -= turn.rows
        far = (setbacks - lost > _MAX_HOVER_STEPS) & (self._waited > _RELIEF_STEPS) & wait
        for row in np.flatnonzero(far).tolist():
            if self._retracing[row] <= 0:
                self._left_off[:, row] = itinerary.cells[stops[row]], itinerary.visits[stops[row]]
            self._retracing[row] = max(self._retracing[row], 0) + setbacks[row] - lost[row]
            stops[row] = intercept(
                itinerary, self._travel(turn, row), expected[row] - setbacks[row]
            )
        return np.asarray(wait & ~far)
