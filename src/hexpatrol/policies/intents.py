"""What agents tell their team-mates: who speaks, under which policy, and what it means to do."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hexpatrol.arrays import Floats, Ints

MAX_INTENT_POINTS = 64


class Claims(NamedTuple):
    """The work that each row takes on. Each field is one whole number, or one for each row.

    Attributes:
        cell: The cell that it is bound for, as numbered in `arena.grid`, or -1 for none.
        visit: Which of its route's visits to that cell this is, counted from 0.
        detour_steps: How many steps longer than the straight line its way there is.
    """

    cell: ArrayLike = -1
    visit: ArrayLike = 0
    detour_steps: ArrayLike = 0


@dataclass(frozen=True)
class Intents:
    """What each agent said at the step before. A drone's relief finds that drone's as its own.

    Attributes:
        sender: The number of the agent that said it, or -1 if none did. Shaped (snapshots, agents).
        policy: The name of the sender's policy, or "". Shaped (snapshots, agents).
        points_m: Where it meant to go, in metres east and north, padded with NaN.
            Shaped (snapshots, agents, points, 2).
        cell: The cell that it claimed, or -1. Shaped (snapshots, agents).
        visit: Which of its route's visits to that cell it claimed. Shaped (snapshots, agents).
        detour_steps: What no-fly zones added to its way there. Shaped (snapshots, agents).
    """

    sender: Ints
    policy: NDArray[np.object_]
    points_m: Floats
    cell: Ints
    visit: Ints
    detour_steps: Ints


def silence(snapshots: int, agents: int, points: int = 0) -> Intents:
    """The intents of agents that have said nothing."""
    shape = snapshots, agents
    return Intents(
        np.full(shape, -1),
        np.full(shape, "", object),
        np.full((*shape, points, 2), np.nan),
        *(np.full(shape, default) for default in Claims()),
    )


def compose(senders: ArrayLike, policy: str, points_m: Floats, claims: Claims) -> Intents:
    """From some agents that run one policy. `points_m` has a row for each, episode by episode."""
    rows, agents = len(points_m), np.size(senders)
    intents = silence(rows // agents, agents, points_m.shape[1])
    intents.sender[:], intents.policy[:] = senders, policy
    intents.points_m[:] = points_m.reshape(intents.points_m.shape)
    for name, values in claims._asdict().items():
        numbers = np.asarray(values)
        if numbers.dtype.kind not in "iu" or numbers.shape not in ((), (rows,)):
            raise ValueError(f"a claim's {name} must be one whole number, or {rows} of them")
        getattr(intents, name).reshape(rows)[:] = numbers
    return intents
