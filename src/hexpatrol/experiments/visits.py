"""The visits: a CSV row for each stay of an agent at a place, from which idleness follows."""

import csv
import io
from pathlib import Path
from typing import TextIO

import numpy as np

from hexpatrol.arrays import Bools, Floats
from hexpatrol.experiments.trace import RunLog
from hexpatrol.files import as_sheet_cell
from hexpatrol.world.arena import Arena
from hexpatrol.world.base import BaseWorld

_HELD_STEPS = 10_000


def _field(name: str | int) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\r\n").writerow([as_sheet_cell(name)])
    return text.getvalue()[:-2]


class Visits(RunLog):
    """Call `add` after each step of a world. Rows go by episode, and then by `leave_s`."""

    def __init__(self, file: TextIO, path: Path, arena: Arena) -> None:
        super().__init__(file, path, arena)
        self._names, self._tick_s = list(map(_field, arena.cell_ids)), arena.rules.tick_s
        self._world: BaseWorld | None = None
        file.write("episode,agent,place,arrive_s,leave_s\n")

    def add(self, world: BaseWorld) -> None:
        if world is not self._world:
            self._world, self._ended = world, list[Floats]()
            # Each agent's latest stay: its cell, and its first and last tick.
            self._open = np.full((*world.stuck.shape, 3), -1.0)
        stays, latest = world.stays, self._open
        for stay in np.flatnonzero((stays.cells >= 0).any(axis=(0, 1))):
            new = np.stack([part[..., stay] for part in stays], axis=-1)
            goes_on = (new[..., 0] == latest[..., 0]) & (new[..., 1] == latest[..., 2])
            begins = (new[..., 0] >= 0) & ~goes_on
            self._end(begins)
            latest[begins], latest[goes_on, 2] = new[begins], new[goes_on, 2]
        over = world.step == world.steps
        self._end(over | (latest[..., 2] < world.tick))
        if over or (len(world.episodes) == 1 and world.step % _HELD_STEPS == 0):
            self._flush(world)

    def _end(self, which: Bools) -> None:
        which = which & (self._open[..., 0] >= 0)
        if which.any():
            self._ended.append(np.column_stack([*np.nonzero(which), self._open[which]]))
            self._open[which] = -1

    def _flush(self, world: BaseWorld) -> None:
        rows, self._ended = np.vstack([np.zeros((0, 5)), *self._ended]), []
        rows = rows[np.lexsort((rows[:, 1], rows[:, 4], rows[:, 0]))]
        numbers, times_s = world.episodes.tolist(), (rows[:, 3:] * self._tick_s).round(9).tolist()
        self._write_lines(
            f"{numbers[episode]},{agent},{self._names[cell]},{arrive_s},{leave_s}\n"
            for (episode, agent, cell), (arrive_s, leave_s) in zip(
                rows[:, :3].astype(np.int64).tolist(), times_s, strict=True
            )
        )
