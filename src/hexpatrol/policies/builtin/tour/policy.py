"""One near-shortest closed tour, with the agents evenly spaced along it.

This is the cyclic strategy of Chevaleyre, and of Elmaliach, Agmon and Kaminka. No agent can
speed up, so the team spaces itself by whichever is furthest behind its place.
"""

from typing import NamedTuple

import numpy as np

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.navigation.guidance import Guidance
from hexpatrol.policies import Briefing, Claims, Policy, SharedView, View
from hexpatrol.policies.builtin.tour.itinerary import (
    MAX_ROUNDS,
    Itinerary,
    depends_on_team,
    itinerary_of,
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

_STOPS_SHOWN = 6
_STOPS_A_STEP = 4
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
_LAUNCH_GAP_S = 10.0  # and as a rule


class _Turn(NamedTuple):
    """One step, for the rows that follow one itinerary."""

    itinerary: Itinerary
    shared: SharedView
    claims: Ints  # for each snapshot, each agent's next stop or -1
    to_go: Floats  # and its steps to that stop
    spacing: Spacing
    rows: Bools
    gaps: Floats  # as they would be if even
    stops: Ints  # each row's next, changed in place


class Tour(Policy):
    sees = "shared"
    default_noise = "none"

    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        rows = briefing.rows
        self._guidance = Guidance(briefing.arena, briefing.rows, briefing.stations is not None)
        self._peers = Peers(briefing)
        self._launching = True
        self._by_team = depends_on_team(briefing.arena)
        # Each row's next stops. A cell and a round name a stop in any team's itinerary.
        self._cells = np.zeros((rows, _STOPS_SHOWN), np.int64)
        self._rounds = np.zeros(rows, np.int64)
        self._sizes = np.zeros(rows, np.int64)
        self._listening = np.zeros(rows, bool)  # to the team, before it takes a place
        self._listened, self._waited = np.zeros((2, rows), np.int64)
        # Steps until a row that dropped back is where it left off, and until one is no longer new.
        self._left_off = np.zeros((2, rows), np.int64)
        self._retracing, self._spare = np.zeros((2, rows))

    def act(self, view: View) -> Floats:
        shared, guidance = view.shared, self._guidance
        guidance.observe(view.position_m, shared)
        cells, members = self._peers.listen(shared)
        rounds = shared.intents.visit.clip(0, MAX_ROUNDS - 1)
        detours = np.where(cells < 0, 0, shared.intents.detour_steps)
        sizes = members.sum(axis=1)
        # Drones take off one by one. Each takes a place in the team that is to be.
        stations, flown_s = self.briefing.stations or 0, view.step * self.briefing.rules.step_s
        launching = self._launching and flown_s < _LAUNCH_S * stations
        self._launching = launching and sizes.max() < stations
        if launching:
            sizes = np.maximum(sizes, stations)
        # While a mate's claim is missing, the gaps are not what they seem.
        informed = ((cells >= 0)[shared.snapshot] == members).all(axis=1) & (not launching)
        starting = not self._sizes.any()
        if starting:
            self._cells[:, 0] = guidance.roadmap.nearest_cells(guidance.estimator.position_m)
        elif (sizes != self._sizes).any():
            self._answer_change(sizes - self._sizes)
        self._sizes = sizes

        to_go = self._steps_to(cells, shared.positions_m) + detours
        hover = np.zeros(len(sizes), bool)
        for size in np.unique(sizes).tolist() if self._by_team else [1]:
            itinerary = itinerary_of(self.briefing.arena, size)
            claims = np.where(cells < 0, -1, itinerary.stop_of[cells, rounds])
            progress = np.where(cells < 0, np.nan, itinerary.times[claims] - to_go)
            rows = (sizes == size) | (not self._by_team)
            spacing, stops = measure_spacing(progress, itinerary.lap), self._advanced(itinerary)
            turn = _Turn(
                itinerary, shared, claims, to_go, spacing, rows, itinerary.lap / sizes, stops
            )
            if starting:
                self._begin(turn, launching)
            self._join(turn)
            recent = shared.fresh | (shared.age_steps < _OLDEST_LAPS * itinerary.lap)
            hover |= self._keep_place(turn, rows & informed & recent & ~self._listening)
            ahead = stops[rows, None] + np.arange(_STOPS_SHOWN)
            self._cells[rows] = itinerary.cells.take(ahead, mode="wrap")
            self._rounds[rows] = itinerary.rounds[stops[rows]]

        headings = guidance.fly(self._cells[:, 0], view.random()[:, 0], hover | self._listening)
        detours = np.rint(guidance.detours_m.clip(0) / self.briefing.rules.step_m).astype(np.int64)
        self.routes_m = guidance.roadmap.anchors_m[self._cells]
        silent = self._peers.stalled(guidance.estimator) | self._listening
        self.intents_m = np.where(silent[:, None, None], np.nan, self.routes_m)
        self.intent_claims = Claims(np.where(silent, -1, self._cells[:, 0]), self._rounds, detours)
        return headings

    def _answer_change(self, change: Ints) -> None:
        """In a battery swap one agent takes another's place, and the rest should keep theirs."""
        resuming = (change > 0) & (self._retracing > 0)
        self._cells[resuming, 0], self._rounds[resuming] = self._left_off[:, resuming]
        self._retracing[resuming] = 0
        self._listening |= (change < 0) & (self._spare > 0)

    def _advanced(self, itinerary: Itinerary) -> Ints:
        stops = itinerary.stop_of[self._cells[:, 0], self._rounds]
        for _ in range(_STOPS_A_STEP):
            reached = self._guidance.reached(itinerary.cells[stops])
            if not reached.any():
                break
            stops = (stops + reached) % len(itinerary.cells)
        return np.asarray(stops)

    def _steps_to(self, cells: Ints, positions_m: Floats) -> Floats:
        spans_m = self._guidance.roadmap.anchors_m[cells] - positions_m
        return np.asarray(np.hypot(spans_m[..., 0], spans_m[..., 1]) / self.briefing.rules.step_m)

    def _travel(self, turn: _Turn, row: int) -> Floats:
        guidance = self._guidance
        return travel_steps(guidance.roadmap, turn.itinerary, guidance.estimator.position_m[row])

    def _begin(self, turn: _Turn, launching: bool) -> None:
        """A relief finds a claim under its own number: that of the drone which it has relieved."""
        itinerary, shared = turn.itinerary, turn.shared
        inherited = turn.claims[shared.snapshot, self.briefing.agents]
        for row in np.flatnonzero(turn.rows & (inherited >= 0)).tolist():
            stops = (inherited[row] + np.arange(_STOPS_A_STEP)) % len(itinerary.cells)
            idleness_s = shared.idleness_s[shared.snapshot[row], itinerary.cells[stops]]
            turn.stops[row] = stops[(idleness_s > self.briefing.rules.step_s).argmax()]
        rest = turn._replace(rows=turn.rows & (inherited < 0))
        if launching:
            self._launch(rest)
        else:
            self._start(rest)
            if self.briefing.stations:
                self._resume(rest)

    def _resume(self, turn: _Turn) -> None:
        """A drone that comes up into an empty sky goes on where the longest wait is least."""
        itinerary, shared = turn.itinerary, turn.shared
        alone = np.isfinite(shared.positions_m[:, :, 0]).sum(axis=1)[shared.snapshot] == 1
        for row in np.flatnonzero(turn.rows & alone).tolist():
            held = shared.snapshot[row]
            idle = shared.idleness_s[held, itinerary.cells] / self.briefing.rules.step_s
            # A lone stale stop may just be out of a drone's reach.
            idle = np.minimum(idle, np.maximum(np.roll(idle, 1), np.roll(idle, -1)))
            turn.stops[row] = best_start(itinerary, idle, self._travel(turn, row))

    def _start(self, turn: _Turn) -> None:
        """A new team deals out the places. A newcomer first lets a working team answer it."""
        shared, working = turn.shared, turn.spacing.widest[turn.shared.snapshot] > 0
        self._listening |= turn.rows & working
        for snapshot in np.unique(shared.snapshot[turn.rows & ~working]):
            places = deal_places(
                self._guidance.roadmap, turn.itinerary, shared.positions_m[snapshot]
            )
            for row in np.flatnonzero(turn.rows & (shared.snapshot == snapshot)).tolist():
                if np.isfinite(place := places[self.briefing.agents[row]]):
                    turn.stops[row] = intercept(turn.itinerary, self._travel(turn, row), place)

    def _launch(self, turn: _Turn) -> None:
        """The first drones up take the places furthest off, so that all arrive at about once."""
        stations, step_s = self.briefing.stations or 1, self.briefing.rules.step_s
        for row in np.flatnonzero(turn.rows).tolist():
            held, agent = turn.shared.snapshot[row], self.briefing.agents[row]
            claimed, travel = turn.claims[held] >= 0, self._travel(turn, row)
            taken = turn.spacing.progress[held, claimed]
            places = launch_places(turn.itinerary, travel, taken, stations, _LAUNCH_GAP_S / step_s)
            unplaced = np.isfinite(turn.shared.positions_m[held, :agent, 0]) & ~claimed[:agent]
            place = places[min(unplaced.sum(), len(places) - 1)]
            turn.stops[row] = intercept(turn.itinerary, travel, place)

    def _forecast(self, turn: _Turn, held: int) -> tuple[Floats, Floats, Floats]:
        """In steps: each cell's idleness, the wait at each stop, and each agent's stalest stop."""
        itinerary = turn.itinerary
        idle = turn.shared.idleness_s[held] / self.briefing.rules.step_s
        if self._by_team:  # a cell with several stops would count as waiting for each
            idle[itinerary.cells[itinerary.rounds > 0]] = np.nan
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
                turn.stops[row], self._spare[row] = front, 0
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
        to_go = self._steps_to(itinerary.cells[stops], estimator.position_m)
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
                self._left_off[:, row] = itinerary.cells[stops[row]], itinerary.rounds[stops[row]]
            self._retracing[row] = max(self._retracing[row], 0) + setbacks[row] - lost[row]
            stops[row] = intercept(
                itinerary, self._travel(turn, row), expected[row] - setbacks[row]
            )
        return np.asarray(wait & ~far)
