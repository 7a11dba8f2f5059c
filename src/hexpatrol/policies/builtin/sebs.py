"""The State Exchange Bayesian Strategy, of Portugal and Rocha."""

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.guidance import Guidance
from hexpatrol.policies import Briefing, Policy, SharedView, View
from hexpatrol.policies.reckoning import Reckoning

# The paper's L: the likelihood of a move that gains nothing.
_LEAST_LIKELIHOOD = 0.1
# Its M, the gain at which the likelihood reaches 1, which the authors set for each map and team.
# Here it is the gain of a cell that has been idle for so many even laps of the team.
_SATURATION_LAPS = 2.0
_TIE_BREAK = 1e-9


class Sebs(Policy):
    """The neighbour with the highest posterior, from its idleness and the mates bound for it."""

    sees = "shared"
    default_noise = "none"

    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        self._guidance = Guidance(briefing.arena, briefing.rows, briefing.stations is not None)
        self._reckoning = Reckoning(briefing)
        self._goals = np.full(briefing.rows, -1)

    def act(self, view: View) -> Floats:
        guidance, shared, rows = self._guidance, view.shared, np.arange(self.briefing.rows)
        guidance.observe(view.position_m, shared)
        self._reckoning.note(view, guidance.crossed)
        if self._goals[0] < 0:
            self._goals = guidance.roadmap.nearest_cells(view.position_m)
        options = guidance.roadmap.neighbours[self._goals]
        teams = np.isfinite(shared.positions_m[:, :, 0]).sum(axis=1, keepdims=True).clip(1)
        idleness_s = self._reckoning.idleness_s(view, options)
        # Without news of its mates, it would soon take every cell for long overdue.
        team = np.where(shared.fresh[:, None], teams[shared.snapshot], 1)
        ratings = self._likelihoods(self._goals, idleness_s, team)
        mates = (self._intentions(shared, teams)[:, None, :] == options[:, :, None]).sum(axis=2)
        mates *= shared.fresh[:, None]  # by now they are bound elsewhere
        # With late data, agents in one hex cannot foresee each other's choices, and part by chance.
        crowded = (shared.age_steps > 0) & (view.values[:, 0] > self.briefing.rules.max_score)
        chance = np.where(crowded[:, None] & (options >= 0), 1, _TIE_BREAK)
        ratings = ratings * 0.5**mates + chance * view.random(options.shape[1])
        chosen = options[rows, ratings.argmax(axis=1)]
        self._goals = np.where(guidance.reached(self._goals), chosen, self._goals)
        self.intents_m = self.routes_m = guidance.roadmap.anchors_m[self._goals, None]
        return guidance.fly(self._goals, view.random()[:, 0])

    def _likelihoods(self, cells: Ints, idleness_s: Floats, teams: Ints) -> Floats:
        """Of each move from `cells` to a neighbour that has been so idle. Negative for no move."""
        grid, rules = self.briefing.arena.grid, self.briefing.rules
        options = self._guidance.roadmap.neighbours[cells]
        lengths_m = np.linalg.norm(grid.centres_m[options] - grid.centres_m[cells, None], axis=-1)
        gains = idleness_s / (np.maximum(lengths_m, rules.hex_size_m) / rules.speed_m_s)
        shares = np.minimum(gains / (_SATURATION_LAPS * len(grid) / teams), 1)
        return np.where(options < 0, -1, _LEAST_LIKELIHOOD ** (1 - shares))

    def _intentions(self, shared: SharedView, teams: Ints) -> Ints:
        """The cell that each row takes each mate to be bound for, or -1.

        In the paper robots arrive one by one, and each hears the choices made before its own.
        Here all choose at once, so a row works out the choices of lower-numbered mates.
        """
        grid, agents = self.briefing.arena.grid, self.briefing.agents[:, None]
        held = grid.cells_at(shared.positions_m)
        announced = grid.cells_at(shared.intents_m[:, :, 0]) if shared.intents_m.shape[2] else held
        options = self._guidance.roadmap.neighbours[held]
        idleness_s = shared.idleness_s[np.arange(len(held))[:, None, None], options]
        best = self._likelihoods(held, idleness_s, teams[:, None]).argmax(axis=2)
        foreseen = np.where(held < 0, -1, self._guidance.roadmap.neighbours[held, best])
        mates = np.arange(held.shape[1])
        choosing = (announced == held)[shared.snapshot] & (mates < agents)
        cells = np.where(choosing, foreseen[shared.snapshot], announced[shared.snapshot])
        return np.where(mates == agents, -1, cells)
