"""A base station's channel: the shared data that reaches each agent, after loss and delay."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.policies.base import SharedView, Snapshots
from hexpatrol.policies.intents import Claims, Intents, silence
from hexpatrol.world import failures
from hexpatrol.world.draws import Draws
from hexpatrol.world.scenario import Scenario

_BLANK_STEP = -1
_HEADER_NUMBERS = 4  # the sender, the step and the position


def _merged(snapshots: int, agents: int, parts: Sequence[tuple[Any, Any, Intents]]) -> Intents:
    """Puts each part at its snapshots and agents."""
    points = max((part.points_m.shape[2] for *_, part in parts), default=0)
    numbers = max((part.message.shape[2] for *_, part in parts), default=0)
    whole = silence(snapshots, agents, points, numbers)
    for rows, columns, part in parts:
        whole.points_m[rows, columns, : part.points_m.shape[2]] = part.points_m
        whole.message[rows, columns, : part.message.shape[2]] = part.message
        for name in ("sender", "policy", *Claims._fields):
            getattr(whole, name)[rows, columns] = getattr(part, name)
    return whole


def gather_intents(
    sent: Iterable[tuple[int | Ints, Intents]], present: Bools, episodes: int = 1
) -> Intents:
    """The whole team's, each under the number or numbers given, unless those agents have left."""
    parts = [
        (slice(None), np.atleast_1d(agents), part) for agents, part in sent if present[agents].all()
    ]
    if len(parts) == 1 and len(parts[0][1]) == len(present):
        return parts[0][2]
    return _merged(episodes, len(present), parts)


def count_bytes(intents: Intents, visits: Floats | None) -> Floats:
    """For each snapshot, at four bytes a number: all that was sent, and the policies' messages."""
    own = np.count_nonzero(~np.isnan(intents.message), axis=(1, 2))
    numbers = own + np.count_nonzero(~np.isnan(intents.points_m), axis=(1, 2, 3))
    sending = intents.sender >= 0
    numbers += (_HEADER_NUMBERS * sending + len(Claims._fields) * (intents.cell >= 0)).sum(axis=1)
    if visits is not None:
        numbers += visits.shape[3] * ((visits[..., 0] >= 0) & sending[..., None]).sum(axis=(1, 2))
    return 4.0 * np.stack([numbers, own], axis=1)


def _stacked(held: Sequence[Intents]) -> Intents:
    episodes, agents = held[0].sender.shape
    rows = [slice(slot * episodes, (slot + 1) * episodes) for slot in range(len(held))]
    parts = [(own, slice(None), part) for own, part in zip(rows, held, strict=True)]
    return _merged(episodes * len(held), agents, parts)


def blank_data(cells: int, agents: int, episodes: int) -> Snapshots:
    """The world before its first step: no scores yet, and nobody in it."""
    zeros = partial(np.zeros, (episodes, cells))
    nobody_m = np.full((episodes, agents, 2), np.nan)
    return Snapshots(nobody_m, silence(episodes, agents), zeros, zeros)


class Channel:
    """A step's scores, positions and intents arrive together, or not at all.

    With `private`, each view has arrays of its own, which its reader may write to.
    """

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
            np.maximum(self._held_step, due, out=self._held_step, where=arrives)
        age_steps = step - self._held_step

        steps, slot = self._held_step[:1], np.zeros(1, np.int64)
        if np.ptp(self._held_step):
            steps, slot = np.unique(self._held_step, return_inverse=True)
        self._sent = {s: data for s, data in self._sent.items() if s > due or s in steps}
        held = [self._sent[s] for s in steps]

        borrowed = len(held) == 1 and not self._private

        def joined(read: Callable[[Snapshots], Floats]) -> Any:
            if borrowed:
                return read(held[0])
            return np.concatenate([read(data) for data in held])

        return SharedView(
            positions_m=joined(lambda data: data.positions_m),
            intents=held[0].intents if borrowed else _stacked([data.intents for data in held]),
            read_scores=lambda: joined(lambda data: data.scores),
            read_idleness_s=lambda: joined(lambda data: data.idleness_s),
            snapshot=slot * len(held[0].positions_m) + self._snapshot_of_row,
            age_steps=age_steps,
            fresh=(age_steps <= scenario.stale_after_steps) & (self._held_step != _BLANK_STEP),
            silent_steps=np.zeros(
                (len(held) * len(held[0].positions_m), scenario.agents), np.int64
            ),
        )
