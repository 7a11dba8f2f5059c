"""Which team-mates run the same policy, and what each has claimed, read from their intents.

A team may be mixed, and an agent that runs another policy takes no share of the work. So a
claim is an intent whose first point lies a hair off a cell's anchor: north by the policy's badge,
and east by a whole number, its note.
"""

import numpy as np

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.navigation.estimator import MotionEstimator
from hexpatrol.navigation.roadmap import roadmap_of
from hexpatrol.policies.base import Briefing, SharedView

_MARK_HEXES = 1e-7
# A newcomer listens for a while before it claims anything.
_PATIENCE_STEPS = 8
# An agent that is held in place stops claiming, so that the others take over its share.
_STALLED_STEPS = 8
_PROGRESS_STEPS = 0.7


class Peers:
    """`badge` is a small number that tells one policy's claims from another's."""

    def __init__(self, briefing: Briefing, badge: int) -> None:
        self._briefing = briefing
        self._anchors_m = roadmap_of(briefing.arena).anchors_m
        self._mark_m = _MARK_HEXES * briefing.rules.hex_size_m
        self._badge = badge
        self._silent_steps = np.zeros((briefing.rows, 1), np.int64)
        self._age_steps = np.zeros(briefing.rows, np.int64)
        self._rows = np.arange(briefing.rows)
        self._last_seen_m = np.zeros((briefing.rows, 2))
        self._stalled_steps = np.zeros(briefing.rows, np.int64)

    def listen(self, shared: SharedView) -> tuple[Ints, Ints, Bools]:
        """Each snapshot's claims, as cells (-1 for none) and notes, and each row's peers."""
        present = np.isfinite(shared.positions_m[:, :, 0])
        cells, notes = np.full(present.shape, -1), np.zeros(present.shape, np.int64)
        if shared.intents_m.shape[2]:
            points_m = shared.intents_m[:, :, 0]
            cells = self._briefing.arena.grid.cells_at(points_m)
            marks = (points_m - self._anchors_m[cells]) / self._mark_m
            claimed = present & (np.abs(marks[:, :, 1] - self._badge) < 0.01)
            cells = np.where(claimed, cells, -1)
            notes = np.rint(np.where(claimed, marks[:, :, 0], 0)).astype(np.int64)
        silent = (present & (cells < 0))[shared.snapshot]
        # Data that is late but still coming shows a silence. The same old data does not.
        hearing = shared.fresh | (shared.age_steps <= self._age_steps)
        self._age_steps = shared.age_steps
        self._silent_steps = (self._silent_steps + hearing[:, None]) * silent
        members = present[shared.snapshot] & (self._silent_steps <= _PATIENCE_STEPS)
        members[self._rows, self._briefing.agents] = True
        return cells, notes, members

    def claim(self, cells: Ints, notes: Ints | int, estimator: MotionEstimator) -> Floats:
        """The intents for each row's next cells, shaped (rows, points). Call after commanding."""
        away_m = np.hypot(*(estimator.position_m - self._last_seen_m).T)
        stayed = away_m < _PROGRESS_STEPS * self._briefing.rules.step_m
        self._last_seen_m = np.where(stayed[:, None], self._last_seen_m, estimator.position_m)
        self._stalled_steps = (self._stalled_steps + estimator.moving) * stayed
        intents_m = self._anchors_m[cells]
        intents_m[:, 0, 0] += notes * self._mark_m
        intents_m[:, 0, 1] += self._badge * self._mark_m
        intents_m[self._stalled_steps > _STALLED_STEPS] = np.nan
        return np.asarray(intents_m)
