"""Brings old shared data up to date with the visits that an agent has itself made since.

Its mates' visits are unknown, so a reckoned score may be too low and an idleness too high.
"""

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.policies.base import Briefing, View
from hexpatrol.policies.cell_notes import CellNotes

_MAX_EXPONENT = 100.0  # tracing back a very short half-life would overflow


class Reckoning:
    """Each step: `note` the cells crossed, then ask. Only late data costs anything."""

    def __init__(self, briefing: Briefing) -> None:
        self._rules = rules = briefing.rules
        cells = len(briefing.arena.grid)
        self._log_decay = np.log(0.5) * rules.tick_s / rules.half_life_s * briefing.arena.priority
        self._ticks = CellNotes(briefing.rows, cells, np.float64(-np.inf))  # of each last visit
        self._scores = CellNotes(briefing.rows, cells, np.float64(0))  # as that visit left it

    def note(self, view: View, crossed: Ints) -> None:
        """`crossed` is the cell that each row held after each tick of its last step, or -1."""
        rules, shared = self._rules, view.shared
        if not shared.age_steps.any():
            return
        for back, held in enumerate(crossed.T, 1 - rules.ticks_per_step):
            rows = np.flatnonzero((shared.age_steps > 0) & (held >= 0))
            cells, tick = held[rows], view.step * rules.ticks_per_step + back
            told_ticks = shared.age_steps[rows] * rules.ticks_per_step + back - 1
            told = shared.scores[shared.snapshot[rows], cells] * self._fade(cells, told_ticks)
            own = self._scores.read(rows, cells)
            own *= self._fade(cells, tick - 1 - self._ticks.read(rows, cells))
            left = np.minimum(np.maximum(told, own) + rules.gain, rules.max_score)
            self._scores.write(rows, cells, left)
            self._ticks.write(rows, cells, tick)

    def all_cells(self, view: View, row: int, back_steps: int) -> tuple[Floats, Floats]:
        """One row's scores, traced back so many steps as if by decay alone, and its idleness."""
        rules, shared = self._rules, view.shared
        held, age = shared.snapshot[row], shared.age_steps[row]
        scores = shared.scores[held].copy()
        if age != back_steps:
            scores *= np.exp(self._log_decay * ((age - back_steps) * rules.ticks_per_step))
        idleness_s = shared.idleness_s[held] + age * rules.step_s
        # Both tables are written together, so they list the same cells in the same order.
        (cells, ticks), (_, left) = self._ticks.written(row), self._scores.written(row)
        since = view.step * rules.ticks_per_step - ticks
        own = left * self._fade(cells, since - back_steps * rules.ticks_per_step)
        scores[cells] = np.maximum(scores[cells], own)
        idleness_s[cells] = np.minimum(idleness_s[cells], since * rules.tick_s)
        return scores, idleness_s

    def _fade(self, cells: Ints, ticks: Floats | Ints) -> Floats:
        return np.asarray(np.exp(np.minimum(self._log_decay[cells] * ticks, _MAX_EXPONENT)))
