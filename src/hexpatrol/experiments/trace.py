"""The trace: a CSV row for each agent and step, from which a run can be scored again."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.files import atomic_path, writing
from hexpatrol.world.arena import Arena
from hexpatrol.world.world import World


def step_rows(world: World, before_m: Floats) -> Floats:
    """x, y, vx, vy and total of the step that `world` has just made, for (episodes, agents)."""
    rows = np.empty((*world.stuck.shape, 5))
    rows[..., :2] = before_m
    rows[..., 2:4] = world.velocities_m_s
    rows[..., 4] = world.totals[:, None]
    return rows


class Trace:
    def __init__(self, file: TextIO, path: Path, arena: Arena) -> None:
        self._file, self._path = file, path
        self.failure: UserError | None = None
        self._frame = arena.site.frame if arena.site else None
        file.write(f"episode,step,agent,x,y,vx,vy,total{',lat,lon' if self._frame else ''}\n")

    def write(self, episode: int, step: int, rows: Floats) -> None:
        if self._frame:
            degrees = self._frame.to_degrees(rows[:, :2])
            rows = np.hstack([rows, np.where(np.isnan(rows[:, :2]), np.nan, degrees)])
        lines = (
            f"{episode},{step},{agent},{','.join(map(repr, row))}\n"
            for agent, row in enumerate(rows.tolist())
        )
        try:
            with writing(self._path):
                self._file.writelines(lines)
        except UserError as error:
            self.failure = error
            raise


@contextmanager
def open_trace(path: Path | None, arena: Arena) -> Iterator[Trace | None]:
    """The file appears, whole, when the block ends without an error."""
    if path is None:
        yield None
        return
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        trace = Trace(file, path, arena)
        yield trace
        if trace.failure:  # a node closes its files in good order, whatever ended it
            raise trace.failure
