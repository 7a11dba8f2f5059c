"""What agents tell their team-mates: who speaks, under which policy, and what it means to do."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hexpatrol.arrays import Floats, Ints

MAX_INTENT_POINTS = 64
MAX_MESSAGE_NUMBERS = 256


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
        message: Its policy's own numbers, rounded to float32 and padded with NaN.
            Shaped (snapshots, agents, numbers).
    """

    sender: Ints
    policy: NDArray[np.object_]
    points_m: Floats
    cell: Ints
    visit: Ints
    detour_steps: Ints
    message: Floats


def silence(snapshots: int, agents: int, points: int = 0, numbers: int = 0) -> Intents:
    """The intents of agents that have said nothing."""
    shape = snapshots, agents
    return Intents(
        sender=np.full(shape, -1),
        policy=np.full(shape, "", object),
        points_m=np.full((*shape, points, 2), np.nan),
        message=np.full((*shape, numbers), np.nan),
        **{name: np.full(shape, blank) for name, blank in Claims._field_defaults.items()},
    )


def compose(
    senders: ArrayLike, policy: str, points_m: Floats, claims: Claims, messages: ArrayLike | None
) -> Intents:
    """From some agents that run one policy. `points_m` has a row for each, episode by episode."""
    rows, agents = len(points_m), np.size(senders)
    shape, claimed = (rows // agents, agents), {}
    for name, values in claims._asdict().items():
        numbers = np.asarray(values)
        if numbers.dtype.kind not in "iu" or numbers.shape not in ((), (rows,)):
            raise ValueError(f"a claim's {name} must be one whole number, or {rows} of them")
        claimed[name] = np.full(rows, numbers, np.int64).reshape(shape)
    message = np.asarray(np.zeros((rows, 0)) if messages is None else messages, np.float32)
    if message.ndim != 2 or len(message) != rows or message.shape[1] > MAX_MESSAGE_NUMBERS:
        raise ValueError(
            f"messages must be ({rows}, up to {MAX_MESSAGE_NUMBERS}), not {message.shape}"
        )
    names = np.empty(shape, object)
    names.fill(policy)
    return Intents(
        sender=np.full(shape, senders, np.int64),
        policy=names,
        points_m=points_m.reshape(*shape, *points_m.shape[1:]),
        message=message.astype(float).reshape(*shape, message.shape[1]),
        **claimed,
    )
