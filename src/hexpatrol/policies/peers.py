"""Which team-mates run the same policy, and which cell each has claimed.

A team may be mixed, and an agent that runs another policy takes no share of the work.
"""

import numpy as np

from hexpatrol.arrays import Bools, Ints
from hexpatrol.navigation.estimator import MotionEstimator
from hexpatrol.policies.base import Briefing, SharedView

# A newcomer listens for a while before it claims anything.
_PATIENCE_STEPS = 8
# An agent that is held in place stops claiming, so that the others take over its share.
_STALLED_STEPS = 8
_PROGRESS_STEPS = 0.7


def claimed_cells(briefing: Briefing, shared: SharedView) -> Ints:
    """Shaped (snapshots, agents). -1 unless an agent that runs the same policy claims a cell."""
    intents = shared.intents
    on_map = (intents.cell >= 0) & (intents.cell < len(briefing.arena.grid))
    return np.where(on_map & (intents.policy == briefing.policy), intents.cell, -1)


class Peers:
    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self._briefed: Bools | None = None
        self._silent_steps = np.zeros((briefing.rows, 1), np.int64)
        self._age_steps = np.zeros(briefing.rows, np.int64)
        self._rows = np.arange(briefing.rows)
        self._last_seen_m = np.zeros((briefing.rows, 2))
        self._stalled_steps = np.zeros(briefing.rows, np.int64)

    def listen(self, shared: SharedView) -> tuple[Ints, Bools]:
        """Each snapshot's claimed cells, and each row's peers, itself among them."""
        present = np.isfinite(shared.positions_m[:, :, 0])
        cells = claimed_cells(self._briefing, shared)
        if (radio := self._briefing.radio) and not radio.spans_map:
            # A silent mate may only be out of range, and the others would not know what it knows.
            if self._briefed is None:
                self._briefed = present[shared.snapshot] & np.array(radio.alike)
            return cells, self._briefed
        silent = (present & (cells < 0))[shared.snapshot]
        # Data that is late but still coming shows a silence. The same old data does not.
        hearing = shared.fresh | (shared.age_steps <= self._age_steps)
        self._age_steps = shared.age_steps
        self._silent_steps = (self._silent_steps + hearing[:, None]) * silent
        members = present[shared.snapshot] & (self._silent_steps <= _PATIENCE_STEPS)
        members[self._rows, self._briefing.agents] = True
        return cells, members

    def stalled(self, estimator: MotionEstimator) -> Bools:
        """The rows that are held in place, and should claim nothing. Call once, after guidance."""
        away_m = np.hypot(*(estimator.position_m - self._last_seen_m).T)
        stayed = away_m < _PROGRESS_STEPS * estimator.steps_m
        self._last_seen_m = np.where(stayed[:, None], self._last_seen_m, estimator.position_m)
        self._stalled_steps = (self._stalled_steps + estimator.moving) * stayed
        return np.asarray(self._stalled_steps > _STALLED_STEPS)
