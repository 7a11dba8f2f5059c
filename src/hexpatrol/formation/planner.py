"""The exact optimum of a planner that sees and steers every agent: no policy can do better.

Its table has a place for every cell of every agent, so its cost grows as cells ** agents.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hexpatrol.arrays import Bools, Ints
from hexpatrol.errors import UserError
from hexpatrol.formation.grid import Grid
from hexpatrol.formation.rules import STAY

MAX_TABLE_SIZE = 50_000_000


@dataclass(frozen=True)
class Optimum:
    # The fewest steps to a goal, indexed by each agent's place in `board.free`; 0 at a goal, and
    # where agents would share a cell.
    steps: NDArray[np.uint16]

    @property
    def starts(self) -> int:
        return int(np.count_nonzero(self.steps))

    @property
    def mean(self) -> float:
        return float(self.steps.sum(dtype=np.int64) / self.starts)

    @property
    def worst(self) -> int:
        return int(self.steps.max())


def table_size(grid: Grid) -> int:
    return len(grid.board.free) ** grid.agents


def _destinations(grid: Grid) -> Ints:
    """[move, free cell]: the free cell that the move leads to, if no agent is in the way."""
    free = grid.board.free
    targets = free + grid.board.moves[:STAY, None]
    return np.searchsorted(free, np.where(grid.board.cells[targets] == 0, targets, free))


def _apart(cells: int, agents: int) -> Bools:
    apart = np.ones((cells,) * agents, bool)
    for one, other in itertools.combinations(np.indices(apart.shape, sparse=True), 2):
        apart &= one != other
    return apart


def solve(grid: Grid) -> Optimum:
    """Search backwards from the goals, a round at a time, undoing the last agent's move first."""
    free = grid.board.free
    if table_size(grid) > MAX_TABLE_SIZE:
        raise UserError(
            f"too large to solve exactly: {grid.agents} agents on {len(free)} free cells need a "
            f"table of {len(free)}^{grid.agents} entries, and the limit is {MAX_TABLE_SIZE:,}"
        )
    apart = _apart(len(free), grid.agents)
    solved = np.zeros_like(apart)
    goals = np.searchsorted(free, grid.goals()).T
    for order in itertools.permutations(goals):
        solved[order] = True
    destinations = _destinations(grid)
    steps = np.zeros(apart.shape, np.uint16)
    # Agents in connected cells can always reach a goal, since any of them may take any place.
    while (unsolved := apart & ~solved).any():
        steps += unsolved
        for agent in reversed(range(grid.agents)):
            before = solved.copy()
            for destination in destinations:
                before |= solved.take(destination, axis=agent)
            solved = before & apart
    return Optimum(steps)
