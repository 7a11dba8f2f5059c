"""The trace: a CSV row for each agent and step, from which a run can be scored again."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeVar

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.files import atomic_path, writing
from hexpatrol.world.arena import Arena
from hexpatrol.world.base import BaseWorld


def step_rows(world: BaseWorld, before_m: Floats) -> Floats:
    """x, y, vx, vy and total of the step that `world` has just made, for (episodes, agents)."""
    rows = np.empty((*world.stuck.shape, 5))
    rows[..., :2] = before_m
    rows[..., 2:4] = world.velocities_m_s
    rows[..., 4] = world.totals[:, None]
    return rows


class RunLog:
    """A CSV file that is written as the run goes."""

    def __init__(self, file: TextIO, path: Path, arena: Arena) -> None:
        self._file, self._path = file, path
        self.failure: UserError | None = None

    def _write_lines(self, lines: Iterable[str]) -> None:
        try:
            with writing(self._path):
                self._file.writelines(lines)
        except UserError as error:
            self.failure = error
            raise


class Trace(RunLog):
    def __init__(self, file: TextIO, path: Path, arena: Arena) -> None:
        super().__init__(file, path, arena)
        self._frame = arena.site.frame if arena.site else None
        file.write(f"episode,step,agent,x,y,vx,vy,total{',lat,lon' if self._frame else ''}\n")

    def write(self, episode: int, step: int, rows: Floats) -> None:
        if self._frame:
            degrees = self._frame.to_degrees(rows[:, :2])
            rows = np.hstack([rows, np.where(np.isnan(rows[:, :2]), np.nan, degrees)])
        self._write_lines(
            f"{episode},{step},{agent},{','.join(map(repr, row))}\n"
            for agent, row in enumerate(rows.tolist())
        )


LogT = TypeVar("LogT", bound=RunLog)


@contextmanager
def open_log(kind: type[LogT], path: Path | None, arena: Arena) -> Iterator[LogT | None]:
    """The file appears, whole, when the block ends without an error."""
    if path is None:
        yield None
        return
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        log = kind(file, path, arena)
        yield log
        if log.failure:  # a node closes its files in good order, whatever ended it
            raise log.failure
