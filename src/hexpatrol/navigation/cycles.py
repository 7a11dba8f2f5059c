"""Splits a team among several cycles, so that the worst wait is least for its limit.

The ground comes in groups, the most urgent first. Each group in turn gets the fewest agents that
will do, and its cycle takes in the nearest other places for as long as they have time to spare.
Nothing here knows of hexes or cameras. Times are in steps.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hexpatrol.arrays import Floats, Ints

_HALVINGS = 24


class Group(NamedTuple):
    places: Ints
    limit: float
    travel: float  # what its own cycle takes, beyond the work at its places
    nearest_first: Ints  # all places


# The longest gap between two agents that a cycle may have: for a limit, for the count of agents
# on it and on the cycles before it, and at a rating of the whole team.
Gap = Callable[[float, int, float], float]


def split(
    groups: Sequence[Group], work: Floats, agents: int, gap: Gap, worst: float
) -> Ints | None:
    """Each place's cycle, numbered by its group, at the least rating. None if none beats `worst`.

    `work` is the time that each place adds to a cycle which passes beside it.
    """
    best, least = _split_at(groups, work, agents, gap, worst), 0.0
    for _ in range(_HALVINGS if best is not None else 0):
        rating = (least + worst) / 2
        if (tried := _split_at(groups, work, agents, gap, rating)) is None:
            least = rating
        else:
            best, worst = tried, rating
    return best


def _split_at(
    groups: Sequence[Group], work: Floats, agents: int, gap: Gap, rating: float
) -> Ints | None:
    cycles, used = np.full(len(work), -1), 0
    for cycle, group in enumerate(groups):
        if not len(own := group.places[cycles[group.places] < 0]):
            continue
        cycles[own], lap = cycle, group.travel + work[own].sum()
        for crew in range(1, agents - used + 1):
            if (spare := crew * gap(group.limit, used + crew, rating) - lap) >= 0:
                break
        else:
            return None
        used += crew
        free = group.nearest_first[cycles[group.nearest_first] < 0]
        cycles[free[work[free].cumsum() <= spare]] = cycle
    return cycles


def share_out(agents: int, cycles: int, rate: Callable[[int, list[int]], float]) -> list[int]:
    """One agent for each cycle, and each further one for the worst. `rate` takes all the crews."""
    crews = [1] * cycles
    for _ in range(agents - cycles):
        crews[max(range(cycles), key=lambda cycle: rate(cycle, crews))] += 1
    return crews


def assign(claimed: Ints, crews: Sequence[int], distances: Callable[[int], Floats]) -> Ints:
    """Each agent's cycle, from the one that it has `claimed` or -1. As few as possible change.

    The first cycles are filled first, each by the nearest agents that can be spared.
    """
    cycles = claimed.copy()
    for cycle, crew in enumerate(crews):
        while (counts := np.bincount(cycles + 1, minlength=len(crews) + 1)[1:])[cycle] < crew:
            spare = cycles < 0 if (cycles < 0).any() else (counts > crews)[cycles]
            if not spare.any():
                break
            cycles[np.where(spare, distances(cycle).round(3), math.inf).argmin()] = cycle
    return np.where(cycles < 0, len(crews) - 1, cycles)
