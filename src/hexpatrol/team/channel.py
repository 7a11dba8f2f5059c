"""The shared data that has reached each agent, after a scenario's loss and delay."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.policies.base import SharedView, Snapshots
from hexpatrol.world import failures
from hexpatrol.world.draws import Draws
from hexpatrol.world.scenario import Scenario

_BLANK_STEP = -1


def stack_intents(intents_m: list[Floats]) -> Floats:
    """Join arrays shaped (n, ..., points, 2) along their first axis, padding points with NaN."""
    points = max(part.shape[-2] for part in intents_m)
    stacked = np.full((sum(map(len, intents_m)), *intents_m[0].shape[1:-2], points, 2), np.nan)
    first = 0
    for part in intents_m:
        stacked[first : first + len(part), ..., : part.shape[-2], :] = part
        first += len(part)
    return stacked


def blank_data(cells: int, agents: int, episodes: int) -> Snapshots:
    """The world before its first step: no scores yet, and nobody in it."""
    zeros = partial(np.zeros, (episodes, cells))
    nobody_m = np.full((episodes, agents, 2), np.nan)
    return Snapshots(nobody_m, np.zeros((episodes, agents, 0, 2)), zeros, zeros)


class Inbox:
    """With `private`, each view has arrays of its own, which its reader may write to."""

    def __init__(
        self,
        scenario: Scenario,
        draws: Draws,
        snapshot_of_row: Ints,
        blank: Snapshots,
        private: bool,
    ) -> None:
        self._scenario = scenario
        self._draws = draws
        self._snapshot_of_row = snapshot_of_row
        self._private = private
        self._sent = {_BLANK_STEP: blank}
        self._held_step = np.full(len(draws), _BLANK_STEP)

    def view(self, step: int, latest: Snapshots | None, late_steps: int = 0) -> SharedView:
        """Take in any data that has come, which a real network may have made late."""
        scenario = self._scenario
        if latest is not None:
            self._sent[step - late_steps] = latest
            # An agent's first data comes with its briefing, and so cannot be lost.
            self._held_step[self._held_step == _BLANK_STEP] = step - late_steps
        due = step - max(scenario.message_delay_steps, late_steps)
        if due >= 0 and due in self._sent:
            arrives = failures.shared_data_arrives(scenario, self._draws, due)
            self._held_step[arrives] = np.maximum(self._held_step[arrives], due)
        age_steps = step - self._held_step

        steps, slot = np.unique(self._held_step, return_inverse=True)
        self._sent = {s: data for s, data in self._sent.items() if s > due or s in steps}
        held = [self._sent[s] for s in steps]

        def joined(read: Callable[[Snapshots], Floats]) -> Any:
            if len(held) == 1 and not self._private:
                return read(held[0])
            return np.concatenate([read(data) for data in held])

        return SharedView(
            positions_m=joined(lambda data: data.positions_m),
            intents_m=stack_intents([data.intents_m for data in held]),
            read_scores=lambda: joined(lambda data: data.scores),
            read_idleness_s=lambda: joined(lambda data: data.idleness_s),
            snapshot=slot * len(held[0].positions_m) + self._snapshot_of_row,
            age_steps=age_steps,
            fresh=(age_steps <= scenario.stale_after_steps) & (self._held_step != _BLANK_STEP),
        )
