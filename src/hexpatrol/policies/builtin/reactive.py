"""Conscientious Reactive, of Machado, Ramalho, Zucker and Drogoul."""

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.navigation.guidance import Guidance
from hexpatrol.policies import Briefing, Policy, View
from hexpatrol.policies.cell_notes import CellNotes


class Reactive(Policy):
    """The neighbouring cell that this agent itself has left longest, with ties at random."""

    sees = "position"
    default_noise = "none"

    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        self._guidance = Guidance(briefing.arena, briefing.rows, briefing.stations is not None)
        self._visit_steps = CellNotes(briefing.rows, len(briefing.arena.grid), np.int32(-1))
        self._goals = np.full(briefing.rows, -1)

    def act(self, view: View) -> Floats:
        guidance, rows = self._guidance, np.arange(self.briefing.rows)
        guidance.observe(view.position_m)
        if self._goals[0] < 0:
            self._goals = guidance.roadmap.nearest_cells(view.position_m)
        arrived = guidance.reached(self._goals)
        self._visit_steps.write(rows[arrived], self._goals[arrived], view.step)

        options = guidance.roadmap.neighbours[self._goals]
        idleness = view.step - self._visit_steps.read(rows[:, None], options)
        ratings = np.where(options < 0, -1, idleness + view.random(options.shape[1]))
        self._goals = np.where(arrived, options[rows, ratings.argmax(axis=1)], self._goals)
        return guidance.fly(self._goals, view.random()[:, 0])
