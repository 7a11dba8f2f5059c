"""A small case as a Dec-POMDP, in the `.dpomdp` format of the MADP toolbox.

A stage is one round, with moves resolved in the agents' order. A Dec-POMDP hands out all
observations at the end of a stage, so here agents look before the round, not before their own
turn, and make their first move blind. All goals are one final state that pays 1 on entry: the
value at a horizon is the chance of forming the shape within that many steps.
"""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hexpatrol.errors import UserError
from hexpatrol.files import atomic_path, marked
from hexpatrol.formation import kernels
from hexpatrol.formation.grid import Grid
from hexpatrol.formation.rules import MOVE_COUNT, MOVE_NAMES, Content, decode_view

MAX_TRANSITIONS = 2_000_000
_FORMED = "formed"
_TITLE = "# Shape formation, exported by hexpatrol"
is_export = marked(rf"\A{_TITLE}")

State = tuple[int, ...]  # each agent's position


def _occupied(grid: Grid, state: State) -> kernels.Bytes:
    cells = grid.board.cells.copy()
    cells[list(state)] = Content.AGENT
    return cells


def _views(grid: Grid, state: State) -> list[int]:
    cells = _occupied(grid, state)
    return [kernels.look(grid.board, cells, position) for position in state]


def _successors(grid: Grid, state: State) -> list[State]:
    """The state after each joint action, in MADP's order: the last agent's move varies fastest."""
    states = [state]
    for agent in range(grid.agents):
        states = [
            (
                *before[:agent],
                kernels.move(grid.board, _occupied(grid, before), before[agent], choice),
                *before[agent + 1 :],
            )
            for before in states
            for choice in range(MOVE_COUNT)
        ]
    return states


def _state_name(grid: Grid, state: State) -> str:
    return "_".join(f"x{east}y{north}" for east, north in grid.east_north(np.array(state)))


def _view_name(view: int) -> str:
    """Empty, agent or wall, clockwise from north."""
    return "".join("eaw"[content] for content in decode_view(view))


def _lines(grid: Grid, states: list[State]) -> Iterator[str]:
    views = [_views(grid, state) for state in states]
    observed = {view: index for index, view in enumerate(sorted(set(itertools.chain(*views))))}
    numbers = {state: number for number, state in enumerate(states)}
    final = len(states)
    yield f"{_TITLE} (version 1). The shape, then the layout:"
    yield from (f"#   {row}" for row in f"{grid.shape.text}\n\n{grid.layout.text}".splitlines())
    yield f"agents: {grid.agents}\ndiscount: 1.0\nvalues: reward"
    yield f"states: {' '.join(_state_name(grid, state) for state in states)} {_FORMED}"
    yield f"start exclude: {_FORMED}"
    yield "actions:"
    yield from [" ".join(MOVE_NAMES)] * grid.agents
    yield "observations:"
    yield from [f"{' '.join(map(_view_name, observed))} done"] * grid.agents

    actions = [" ".join(joint) for joint in itertools.product(MOVE_NAMES, repeat=grid.agents)]
    rewards = []
    for number, state in enumerate(states):
        for action, successor in zip(actions, _successors(grid, state), strict=True):
            yield f"T: {action} : {number} : {numbers.get(successor, final)} : 1.0"
            if successor not in numbers:
                rewards.append(f"R: {action} : {number} : * : * : 1.0")
    yield f"T: * : {final} : {final} : 1.0"
    for number, seen in enumerate(views):
        yield f"O: * : {number} : {' '.join(str(observed[view]) for view in seen)} : 1.0"
    yield f"O: * : {final} : {' '.join(['done'] * grid.agents)} : 1.0"
    yield from rewards


def export(grid: Grid, path: Path) -> int:
    """Write the file, and return its number of states."""
    free = grid.board.free.tolist()
    if math.perm(len(free), grid.agents) * MOVE_COUNT**grid.agents > MAX_TRANSITIONS:
        raise UserError(
            f"too large to export: {grid.agents} agents on {len(free)} free cells have more than "
            f"the limit of {MAX_TRANSITIONS:,} transitions. Try a smaller --size."
        )
    goals = {frozenset(goal) for goal in grid.goals().tolist()}
    states = [s for s in itertools.permutations(free, grid.agents) if frozenset(s) not in goals]
    with atomic_path(path) as scratch, scratch.open("w", encoding="ascii", newline="") as file:
        file.writelines(f"{line}\n" for line in _lines(grid, states))
    return len(states) + 1
