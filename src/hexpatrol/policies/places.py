"""Policies that go from place to place, on a graph and on hexes alike."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.navigation.guidance import Guidance
from hexpatrol.navigation.roadmap import graph_of
from hexpatrol.policies.base import Briefing, Policy, Sight, View
from hexpatrol.policies.cell_notes import CellNotes
from hexpatrol.policies.intents import Claims
from hexpatrol.world.draws import MAX_DRAWS_PER_CALL
from hexpatrol.world.graph_world import NEAR_M
from hexpatrol.world.rules import ROUTE_PLACES

TIE_BREAK = 1e-7
_OWN_DRAWS = MAX_DRAWS_PER_CALL // 2  # past those of `view.random`


def guidance_for(briefing: Briefing) -> Guidance:
    return Guidance(briefing.arena, briefing.rows, briefing.stations is not None, briefing.paces)


class Arrivals(NamedTuple):
    """The rows that are to choose now.

    Attributes:
        rows: Which rows they are, shaped (arrivals,).
        places: The place that each is at, or will reach within this step, shaped (arrivals,).
        times_s: When it is there, in seconds from the start, shaped (arrivals,).
    """

    rows: Ints
    places: Ints
    times_s: Floats

    def where(self, kept: Bools) -> "Arrivals":
        """Only those that are `kept`, which is shaped (arrivals,)."""
        return Arrivals(self.rows[kept], self.places[kept], self.times_s[kept])


class _OnEdges:
    """Lays out each row's route for as far as the step will take it."""

    def __init__(self, briefing: Briefing) -> None:
        self._graph, self._rules = graph_of(briefing.arena), briefing.rules
        self._speeds_m_s = np.full(briefing.rows, briefing.rules.speed_m_s) * briefing.paces
        self._reach_m = self._speeds_m_s * briefing.rules.step_s - NEAR_M
        self._headings = np.ones((briefing.rows, 2))  # the routes steer

    def begin(self, view: View) -> Arrivals:
        self._now_s, self.goals, self._way_m = (
            view.step * self._rules.step_s,
            view.vertex,
            view.to_go_m,
        )
        self._routes, self._legs = np.full((len(self.goals), ROUTE_PLACES), -1), 1
        self._routes[:, 0] = self.goals
        return self._arrivals(np.flatnonzero(self._way_m < self._reach_m))

    def go(self, at: Arrivals, goals: Ints) -> Arrivals:
        graph, going = self._graph, goals != at.places
        rows, places, goals = at.rows[going], at.places[going], goals[going]
        edges = graph.neighbours[places] == goals[:, None]
        if len(rows) > np.count_nonzero(edges):
            goals = np.where(edges.any(axis=1), goals, graph.next_hops[places, goals])
            edges = graph.neighbours[places] == goals[:, None]
        self._routes[rows, self._legs] = self.goals[rows] = goals
        self._way_m[rows] += graph.lengths_m[places][edges]
        self._legs += 1
        more = (self._way_m[rows] < self._reach_m[rows]) & (self._legs < ROUTE_PLACES)
        return self._arrivals(rows[more])

    def finish(self, view: View, policy: Policy) -> Floats:
        policy.routes = self._routes
        return self._headings

    def _arrivals(self, rows: Ints) -> Arrivals:
        times_s = self._now_s + self._way_m[rows] / self._speeds_m_s[rows]
        return Arrivals(rows, self.goals[rows], times_s)


class _OverHexes:
    """Steers each row to its cell, against any wind."""

    def __init__(self, briefing: Briefing, visits: CellNotes, sharing: bool) -> None:
        self._guidance, self._rules = guidance_for(briefing), briefing.rules
        self._visits, self._sharing = visits, sharing
        self.goals = np.full(briefing.rows, -1)

    def begin(self, view: View) -> Arrivals:
        guidance, now_s = self._guidance, view.step * self._rules.step_s
        guidance.observe(view.position_m, view.shared if self._sharing else None)
        if self.goals[0] < 0:
            self.goals = guidance.roadmap.nearest_cells(view.position_m)
        elif self._sharing and view.shared.age_steps.any():  # which will not show these visits
            for back, held in enumerate(guidance.crossed.T, 1 - self._rules.ticks_per_step):
                rows = np.flatnonzero(held >= 0)
                self._visits.write(rows, held[rows], now_s + back * self._rules.tick_s)
        rows = np.flatnonzero(guidance.reached(self.goals))
        return Arrivals(rows, self.goals[rows], np.full(len(rows), now_s))

    def go(self, at: Arrivals, goals: Ints) -> Arrivals:
        self.goals[at.rows] = goals
        return at.where(np.zeros(len(goals), bool))

    def finish(self, view: View, policy: Policy) -> Floats:
        policy.intents_m = policy.routes_m = self._guidance.roadmap.anchors_m[self.goals, None]
        return self._guidance.fly(self.goals, view.random()[:, 0])


class PlacePolicy(Policy):
    """A policy that only has to `choose` where to go next. It runs on graphs and on hexes.

    Attributes:
        sees: "shared", unless you set "position".
        graph: The map, with `neighbours` and `lengths_m` shaped (places, most edges). For up to
            2,000 places it has `distances_m` and `next_hops` too, shaped (places, places).
    """

    sees: ClassVar[Sight] = "shared"
    default_noise = "none"

    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        self.graph = graph_of(briefing.arena)
        self._visits = CellNotes(briefing.rows, len(self.graph), np.float64(-briefing.rules.tick_s))
        self._drawn = self._legs = 0  # in this step
        self._walk = (
            _OnEdges(briefing)
            if briefing.arena.graph
            else _OverHexes(briefing, self._visits, self.sees == "shared")
        )

    @property
    def bound_for(self) -> Ints:
        """The place that each row is at or on its way to, shaped (rows,)."""
        return self._walk.goals

    @abstractmethod
    def choose(self, view: View, at: Arrivals) -> Ints:
        """The next place for each arrival, shaped (arrivals,). The place that it is at waits.

        On a graph, a row takes the first edge of the shortest way to a far place, and is asked
        again at its end. Short edges can make it arrive several times in one step.
        """

    def listen(self, view: View) -> None:
        """Called once in each step, before any row chooses. It may read and set `messages`."""

    def idleness_s(self, view: View, at: Arrivals, places: Ints) -> Floats:
        """The seconds for which `places`, shaped (arrivals, any), will have waited by then.

        It counts the row's own visits, and those in its shared data.
        """
        places = np.broadcast_to(places, (len(at.rows), places.shape[1]))
        if self.sees != "shared":
            return np.asarray(at.times_s[:, None] - self._visits.read(at.rows[:, None], places))
        shared, ages = view.shared, view.shared.age_steps[at.rows]
        idleness_s = shared.idleness_s[shared.snapshot[at.rows, None], places]
        idleness_s += (at.times_s - (view.step - ages) * self.briefing.rules.step_s)[:, None]
        idleness_s[places == at.places[:, None]] = 0
        # Only old data, or an earlier arrival of this step, leaves a visit of its own untold.
        if len(untold := np.flatnonzero(ages + self._legs)):
            visits_s = self._visits.read(at.rows[untold, None], places[untold])
            idleness_s[untold] = np.minimum(idleness_s[untold], at.times_s[untold, None] - visits_s)
        return np.asarray(idleness_s)

    def chances(self, view: View, at: Arrivals, count: int = 1) -> Floats:
        """Uniform draws, shaped (arrivals, count). Use these in `choose`, not `view.random`."""
        first, self._drawn = self._drawn, self._drawn + count
        return view._draw(count, _OWN_DRAWS + first, at.rows)

    def intentions(self, view: View, rows: Ints) -> Ints:
        """The place that each team-mate of these rows is bound for, shaped (rows, agents).

        It is -1 for the row itself, and where it has no fresh word.
        """
        shared, held = view.shared, view.shared.snapshot[rows]
        places = shared.intents.cell[held]
        unknown = ~shared.fresh[rows, None] | (places >= len(self.graph))
        if radio := self.briefing.radio:
            unknown |= shared.silent_steps[held] > radio.stale_steps
        unknown[np.arange(len(rows)), self.briefing.agents[rows]] = True
        places[unknown] = -1
        return np.asarray(places)

    def act(self, view: View) -> Floats:
        """It asks `choose`, and returns the headings that follow, shaped (rows, 2)."""
        return self._depart(view, self._arrive(view))

    def _arrive(self, view: View) -> Arrivals:
        at, self._drawn, self._legs = self._walk.begin(view), 0, 0
        self.listen(view)
        return at

    def _depart(self, view: View, at: Arrivals) -> Floats:
        while len(at.rows):
            self._visits.write(at.rows, at.places, at.times_s)
            goals = np.asarray(self.choose(view, at))
            if goals.dtype.kind not in "iu" or goals.shape != at.rows.shape:
                raise ValueError(f"choose must return {len(at.rows)} whole numbers, one an arrival")
            if goals.min() < 0 or goals.max() >= len(self.graph):
                raise ValueError(f"choose must return places from 0 to {len(self.graph) - 1}")
            at, self._legs = self._walk.go(at, goals), self._legs + 1
        self.intent_claims = Claims(self.bound_for)
        return self._walk.finish(view, self)
