"""Sends the planner to the viewpoints of ground that is nearing its limit.

The search values cells, and clips their corners. So each agent also reckons from the team's
positions how long the ground has waited.
"""

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.estimator import MotionEstimator
from hexpatrol.navigation.guidance import NEAR_STEPS, TRIES
from hexpatrol.navigation.survey import survey_of
from hexpatrol.policies import Briefing, View
from hexpatrol.policies.builtin.planner.targets import choose_target

_DUE_SHARE = 0.2  # of its limit, from which a spot is fetched
_STEEPNESS = 8  # a share that is 9% greater is worth twice the flight
_SETUP_STEPS = 1.0
_UNLIMITED_LAPS = 3  # of the team: ground with no limit is treated as if it had this one
_LONGEST_MOVE_STEPS = 1.5  # of a mate whose way between two positions can be guessed


class Errands:
    """Each step: `note`, and then `choose` for each row."""

    def __init__(self, briefing: Briefing, estimator: MotionEstimator) -> None:
        self._briefing, self._estimator = briefing, estimator
        self._survey = survey = survey_of(briefing.arena)
        spots, self._spots = survey.spots, survey.seeable
        self._viewpoints_m, self._homes = spots.viewpoints_m[self._spots], survey.homes[self._spots]
        self._limits_s = spots.limits_s[self._spots]
        looks = spots.lookout.looks_along(briefing.rules.step_m)
        self._shares = np.linspace(0, 1, looks + 1)[:, None, None]
        self._seen_s: Floats = np.zeros((0, 0))  # by row and spot
        self._mates_m: Floats = np.zeros(0)
        self._now_s = 0.0
        self._errands, self._tries = np.full(briefing.rows, -1), np.zeros(briefing.rows, np.int64)
        self.goals_m = np.zeros((briefing.rows, 2))

    def note(self, view: View) -> None:
        shared, estimator, rules = view.shared, self._estimator, self._briefing.rules
        self._now_s, mates_m = view.step * rules.step_s, shared.positions_m[shared.snapshot]
        own = np.arange(len(mates_m)), self._briefing.agents
        mates_m[own] = estimator.position_m
        if not self._seen_s.size:  # a newcomer knows only how long the cells have waited
            self._seen_s = self._now_s - shared.idleness_s[:, self._homes][shared.snapshot]
            self._mates_m = mates_m
        moves_m = mates_m - self._mates_m
        moves_m[~(np.linalg.norm(moves_m, axis=2) < _LONGEST_MOVE_STEPS * rules.step_m)] = 0
        self._mates_m = mates_m
        near = np.hypot(*(self.goals_m - estimator.position_m).T) < NEAR_STEPS * rules.step_m
        self._tries += near
        for row, agent in enumerate(self._briefing.agents.tolist()):
            agents = np.isfinite(mates_m[row, :, 0]) & shared.fresh[row]
            agents[agent] = True
            ways_m = mates_m[row, agents] - self._shares * moves_m[row, agents]
            last = self._survey.sweep(ways_m.reshape(-1, 2), self._survey.checklist(self._spots))
            self._seen_s[row, last[self._spots] >= 0] = self._now_s
            if (errand := self._errands[row]) >= 0 and self._tries[row] > TRIES:
                self._seen_s[row, errand] = self._now_s  # it cannot get there for now
            if errand >= 0 and self._seen_s[row, errand] == self._now_s:
                self._errands[row] = -1

    def choose(self, row: int, peers_m: Floats, taken: Ints) -> int:
        """The cell of the row's errand, or -1. `peers_m` starts with its own place."""
        if self._errands[row] < 0 and len(self._spots):
            rules, cells = self._briefing.rules, len(self._briefing.arena.grid)
            unlimited_s = (
                _UNLIMITED_LAPS * cells * rules.hex_size_m / rules.speed_m_s / len(peers_m)
            )
            limits_s = np.where(np.isinf(self._limits_s), unlimited_s, self._limits_s)
            travel_s = np.hypot(*(self._viewpoints_m - peers_m[0]).T) / rules.speed_m_s
            shares = (self._now_s - self._seen_s[row] + np.nan_to_num(travel_s)) / limits_s
            due = (shares > _DUE_SHARE) & ~np.isin(self._homes, taken)
            self._errands[row] = choose_target(
                self._viewpoints_m, due * shares**_STEEPNESS, peers_m, _SETUP_STEPS * rules.step_m
            )
            self.goals_m[row], self._tries[row] = self._viewpoints_m[self._errands[row]], 0
        return int(self._homes[self._errands[row]]) if self._errands[row] >= 0 else -1
