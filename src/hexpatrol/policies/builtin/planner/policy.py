"""Looks some steps ahead over many headings, around what its team-mates mean to do."""

import math

import numpy as np

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.navigation.roadmap import Roadmap
from hexpatrol.navigation.steering import cells_crossed
from hexpatrol.policies import Briefing, Claims, Policy, SharedView, View
from hexpatrol.policies.builtin.planner.errands import Errands
from hexpatrol.policies.builtin.planner.lookahead import (
    HEADINGS,
    MAX_SAMPLES,
    Ground,
    Scratch,
    Search,
    Situation,
    new_scratch,
    replan,
    replan_team,
)
from hexpatrol.policies.builtin.planner.targets import choose_target
from hexpatrol.policies.peers import claimed_cells
from hexpatrol.policies.places import guidance_for
from hexpatrol.policies.reckoning import Reckoning

# For teams of up to so many. A larger team's plans are upset sooner, so it looks less far.
_SEARCHES = {
    1: Search(depth=10, width=20, discount=0.98, thrift=0.7, sweeps=1),
    5: Search(depth=6, width=16, discount=0.88, thrift=0.7, sweeps=1),
    math.inf: Search(depth=4, width=10, discount=0.84, thrift=0.7, sweeps=1),
}
_MAX_DEPTH = max(search.depth for search in _SEARCHES.values())
_MAX_FORESEEN = 64
_GOLDEN_SHARE = (math.sqrt(5) - 1) / 2  # turns the fan of headings differently at each step
# In laps: the time in which the team could pass once through the centre of every cell.
_BONUS_FROM_LAPS = 1.0
_TARGET_FROM_LAPS = 1.8
_BONUS = 0.5  # in ticks' gains, for each lap
# Flights to targets cover little ground, so too many would leave ever more cells overdue.
_TARGET_SHARE = 0.2
_TARGET_SETUP_STEPS = 5
# A cell that an agent keeps missing, as behind a drone's fence margin, is left alone for a lap.
_MISSES = 4


def _ground(roadmap: Roadmap) -> Ground:
    arena, rules = roadmap.arena, roadmap.arena.rules
    samples = min(rules.ticks_per_step, MAX_SAMPLES)
    decay = 0.5 ** (rules.step_s / samples / rules.half_life_s * arena.priority)
    return Ground(
        arena.hexes.lattice,
        arena.hexes.cell_of_hex,
        roadmap.anchors_m,
        decay.clip(0.01),
        arena.site is not None,
        arena.area.bounds[2],
        arena.area.bounds[3],
        float(rules.step_m),
        samples,
        rules.gain * rules.ticks_per_step / samples,
        float(rules.max_score),
    )


class Planner(Policy):
    sees = "shared"
    needs_hexes = True
    default_noise = "none"

    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        self._guidance = guidance_for(briefing)
        roadmap, cells = self._guidance.roadmap, len(briefing.arena.grid)
        self._ground = _ground(roadmap)
        self._scratch: dict[Search, Scratch] = {}
        self._plans = np.full((briefing.rows, _MAX_DEPTH, 4), np.nan)
        self._targets = np.full(briefing.rows, -1)
        self._target_debts = np.zeros(briefing.rows)
        self._reckoning = Reckoning(briefing)
        self._errands = briefing.arena.lookout and Errands(briefing, self._guidance.estimator)
        # As in `tour`, visits should go as the square root of a cell's priority.
        self._urgency = np.zeros(cells)
        self._urgency[roadmap.cells] = np.sqrt(briefing.arena.priority[roadmap.cells])
        self._urgency /= self._urgency.sum() * briefing.rules.hex_size_m / briefing.rules.speed_m_s
        self._misses: list[dict[int, int]] = [{} for _ in range(briefing.rows)]
        self._shunned: list[dict[int, int]] = [{} for _ in range(briefing.rows)]  # until a step

    def act(self, view: View) -> Floats:
        shared, guidance = view.shared, self._guidance
        guidance.observe(view.position_m, shared)
        self._reckoning.note(view, guidance.crossed)
        sizes = np.isfinite(shared.positions_m[:, :, 0]).sum(axis=1).clip(1)
        self._shun_missed(view, len(self._urgency) // sizes[shared.snapshot])
        self._targets[guidance.reached(self._targets)] = -1
        if self._errands:
            self._errands.note(view)
        self._plans[:, :-1], self._plans[:, -1] = self._plans[:, 1:], np.nan

        planning, target_cells = self._roles(shared)
        tracks_m = _tracks_m(shared, planning)
        for held in np.unique(shared.snapshot).tolist():
            rows = np.flatnonzero(shared.snapshot == held).tolist()
            search = next(_SEARCHES[most] for most in _SEARCHES if sizes[held] <= most)
            age = int(shared.age_steps[rows[0]])
            laps = shared.idleness_s[held] * self._urgency * sizes[held]
            common = Situation(
                0.0, 0.0, 0.0, 0.0, 0.0, _turn_rad(view.step - age), age,
                shared.scores[held], self._bonuses(laps), tracks_m[held],
            )  # fmt: skip
            if age > _MAX_DEPTH:  # every plan in the data has run out
                common = common._replace(age=0, tracks_m=np.full_like(common.tracks_m, np.nan))
            peers = np.flatnonzero(planning[held] & (age <= _MAX_DEPTH))
            peers_m = shared.positions_m[held, peers]
            plans = self._foresee_plans(search, common, peers)
            overdue = _overdue(laps, target_cells[held])
            for row in rows:
                seen, agent = common, self.briefing.agents[row]
                own_m, mates_m = shared.positions_m[held, agent], peers_m[peers != agent]
                if age:
                    scores, idleness_s = self._reckoning.all_cells(view, row, common.age)
                    laps = idleness_s * self._urgency * (sizes[held] if age <= _MAX_DEPTH else 1)
                    overdue = _overdue(laps, target_cells[held])
                    own_m = guidance.estimator.position_m[row]
                    seen = common._replace(
                        turn_rad=_turn_rad(view.step), scores=scores, bonuses=self._bonuses(laps)
                    )
                if self._errands:
                    mates = shared.intents.policy[held] == self.briefing.policy
                    mates &= (np.arange(len(mates)) != agent) & shared.fresh[row]
                    team_m = np.vstack([own_m, shared.positions_m[held, mates]])
                    self._targets[row] = self._errands.choose(
                        row, team_m, target_cells[held, mates]
                    )
                else:
                    self._choose_target(row, laps, overdue, np.vstack([own_m, mates_m]))
                self._plan(row, search, seen, None if age else plans[agent])

        busy = self._targets >= 0
        self._target_debts = (self._target_debts + busy - _TARGET_SHARE).clip(0)
        headings = np.nan_to_num(self._plans[:, 0, 2:])
        uniforms, paces = view.random()[:, 0], np.ones(len(busy))
        if self._errands:
            goals_m = self._errands.goals_m
            headings[busy] = guidance.fly_to(goals_m, uniforms, ~busy)[busy]
            self.paces = paces = np.hypot(*headings.T)
        else:
            goals_m = self._ground.anchors_m[self._targets]
            headings[busy] = guidance.fly(self._targets, uniforms, ~busy)[busy]
        guidance.estimator.expect(headings, paces)
        self.intents_m, self.intent_claims = self._intents_m(busy, goals_m), Claims(self._targets)
        self.routes_m = self._plans[:, :, :2].copy()
        self.routes_m[busy, 0] = goals_m[busy]
        return headings

    def _intents_m(self, busy: Bools, goals_m: Floats) -> Floats:
        """A row's plan or, on the way to a target, its next step and then that place."""
        intents_m = self._plans[:, :, :2].copy()
        intents_m[busy, 0] = self._guidance.estimator.expected_m[busy]
        intents_m[busy, 1] = goals_m[busy]
        return intents_m

    def _roles(self, shared: SharedView) -> tuple[Bools, Ints]:
        """Which agents of each snapshot follow a plan, and the cell of each one's target or -1."""
        intents, targets = shared.intents, claimed_cells(self.briefing, shared)
        present = np.isfinite(shared.positions_m[:, :, 0])
        planning = (intents.policy == self.briefing.policy) & (targets < 0)
        planning &= np.isfinite(intents.points_m[:, :, :1, 0]).any(axis=2)
        planning |= (intents.sender < 0).all(axis=1, keepdims=True)  # until anyone has spoken
        return present & planning, targets

    def _bonuses(self, laps: Floats) -> Floats:
        return np.asarray(_BONUS * self._ground.gain * (laps - _BONUS_FROM_LAPS).clip(0, 2))

    def _choose_target(
        self, row: int, laps: Floats, overdue: Floats | None, peers_m: Floats
    ) -> None:
        # A target is kept to its end, since the way there may lead away at first.
        if laps[self._targets[row]] <= _TARGET_FROM_LAPS:
            self._targets[row] = -1
        if overdue is not None and self._targets[row] < 0 and self._target_debts[row] <= 0:
            self._targets[row] = choose_target(
                self._ground.anchors_m,
                _without(overdue, list(self._shunned[row]), 0),
                peers_m,
                _TARGET_SETUP_STEPS * self._ground.step_m,
            )

    def _foresee_plans(self, search: Search, common: Situation, peers: Ints) -> Floats:
        """Each agent's new plan or NaN. They also replace the old ones in `common.tracks_m`.

        Agents that plan at once all dodge each other's old plans, and collide. So each works out
        all the planners' new plans, in turn. That follows from the snapshot alone, and so is the
        same for all.
        """
        if search not in self._scratch:
            self._scratch[search] = new_scratch(self._ground, search)
        plans = np.full((len(common.tracks_m), *self._plans.shape[1:]), np.nan)
        if 1 < len(peers) <= _MAX_FORESEEN:
            boundary, scratch = self.briefing.arena.boundary, self._scratch[search]
            replan_team(self._ground, boundary, search, common, scratch, peers, plans)
        return plans

    def _plan(self, row: int, search: Search, seen: Situation, foreseen: Floats | None) -> None:
        """Only an agent that knows better than the snapshot improves on the plan foreseen."""
        if self._targets[row] >= 0:
            self._plans[row] = np.nan
            return
        if foreseen is not None and not np.isnan(foreseen[0, 0]):
            self._plans[row] = foreseen
            if not self._guidance.estimator.error_m[row]:
                return
        boundary, seen = self.briefing.arena.boundary, self._own_situation(row, seen)
        replan(self._ground, boundary, search, seen, self._scratch[search], self._plans[row])
        self._plans[row, search.depth :] = np.nan

    def _own_situation(self, row: int, common: Situation) -> Situation:
        estimator, shunned = self._guidance.estimator, list(self._shunned[row])
        tracks_m = common.tracks_m.copy()
        tracks_m[self.briefing.agents[row]] = np.nan
        return common._replace(
            x_m=estimator.position_m[row, 0],
            y_m=estimator.position_m[row, 1],
            drift_x_m=estimator.drift_m[row, 0],
            drift_y_m=estimator.drift_m[row, 1],
            error_m=estimator.error_m[row],
            scores=_without(common.scores, shunned, self._ground.max_score),
            bonuses=_without(common.bonuses, shunned, 0),
            tracks_m=tracks_m,
        )

    def _visited(self, row: int, cell: int, shared: SharedView) -> bool:
        """Whether the row seems to have held a cell, where its data is too old to say."""
        return bool(shared.age_steps[row] > 0 and cell in self._guidance.crossed[row])

    def _shun_missed(self, view: View, lap_steps: Ints) -> None:
        arena, estimator, shared = self.briefing.arena, self._guidance.estimator, view.shared
        if not estimator.error_m.any():
            return
        aimed = cells_crossed(arena, estimator.previous_m, estimator.expected_m)
        for row in np.flatnonzero(estimator.error_m > 0).tolist():
            shunned = {c: end for c, end in self._shunned[row].items() if end > view.step}
            for cell in {*aimed[row].tolist()} - {-1}:
                idle_s = shared.idleness_s[shared.snapshot[row], cell]
                recorded = shared.fresh[row] and idle_s <= arena.rules.step_s
                misses = (self._misses[row].pop(cell, 0) + 1) % (_MISSES + 1)
                if recorded or self._visited(row, cell, shared):
                    continue
                self._misses[row][cell] = misses
                if misses == _MISSES:
                    shunned[cell] = view.step + lap_steps[row]
            self._shunned[row] = shunned


def _turn_rad(step: int) -> float:
    return step * _GOLDEN_SHARE % 1 * 2 * math.pi / HEADINGS


def _overdue(laps: Floats, taken: Ints) -> Floats | None:
    """By how many laps each cell that is no agent's target is overdue. None if no cell is."""
    overdue = laps - _TARGET_FROM_LAPS
    overdue[taken[taken >= 0]] = 0
    return overdue if overdue.max() > 0 else None


def _without(values: Floats, cells: list[int], stand_in: float) -> Floats:
    if cells:
        values = values.copy()
        values[cells] = stand_in
    return values


def _tracks_m(shared: SharedView, planning: Bools) -> Floats:
    """Each agent's place now and after each step that it has planned, and then NaN."""
    tracks_m = np.full((*shared.positions_m.shape[:2], _MAX_DEPTH + 1, 2), np.nan)
    # An intent's first point is where the step that has just ended was to lead.
    points = min(shared.intents_m.shape[2], _MAX_DEPTH + 1)
    tracks_m[:, :, :points] = shared.intents_m[:, :, :points]
    # A plan is a step old, so it ends a step short. Its agent is taken to stay there for that step.
    ends = np.isfinite(tracks_m[planning, :-1, 0]).sum(axis=1)
    held, agents = np.nonzero(planning)
    tracks_m[held, agents, ends] = tracks_m[held, agents, ends - 1]
    tracks_m[:, :, 0] = shared.positions_m
    return tracks_m
