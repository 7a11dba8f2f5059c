"""The recordings in a drone's footage log. Times are in seconds since 1970."""

import math
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.flight.payload.log import FOOTAGE_VERSION, Kind
from hexpatrol.flight.records import TORN, read_journal, written_s

_MOST_UNHEARD = 100  # pictures in a row whose times are worth a guess


class Picture(NamedTuple):
    time_s: float
    number: int  # the camera's own
    file: str = ""
    heard: bool = False  # otherwise its report was lost, and its neighbours tell its time


@dataclass(frozen=True, eq=False)
class LoggedRecording:
    drone: str
    kind: Kind
    began_s: float
    start_seen: bool  # otherwise it began earlier, and no offset into it is known
    ended: bool  # otherwise its log breaks off
    confirmed_s: float  # the offset up to which the camera said that it ran, or NaN
    pictures: list[Picture]
    times_s: Floats  # of its lines
    offsets_s: Floats  # at each. A rehearsal runs faster than UTC

    @property
    def last_s(self) -> float:
        return float(self.times_s[-1])

    def offset_s(self, times_s: Floats) -> Floats:
        first_s = min(self.began_s, self.times_s[0])
        logged_s = np.interp(times_s, [first_s, *self.times_s], [0, *self.offsets_s])
        return np.asarray(logged_s + np.maximum(times_s - self.last_s, 0))


def _with_unheard(heard: list[Picture]) -> list[Picture]:
    pictures = heard[:1]
    for before, after in pairwise(heard):
        if 1 < (steps := after.number - before.number) <= _MOST_UNHEARD:
            times_s = np.linspace(before.time_s, after.time_s, steps + 1).tolist()
            pictures += [Picture(times_s[k], before.number + k) for k in range(1, steps)]
        pictures.append(after)
    return pictures


def _recording(header: dict[str, Any], lines: list[dict[str, Any]]) -> LoggedRecording:
    last = lines[-1]
    # Its start was a guess until the camera confirmed it.
    lines = [line for line in lines if line["began_utc"] == last["began_utc"]]
    heard = [
        Picture(written_s(line), int(line["picture"]), str(line["file"]), True)
        for line in lines
        if "picture" in line
    ]
    return LoggedRecording(
        str(header["vehicle"]),
        Kind(last["kind"]),
        datetime.fromisoformat(last["began_utc"]).timestamp(),
        bool(last["start_seen"]),
        bool(last.get("ended")),
        math.nan if last["confirmed_s"] is None else float(last["confirmed_s"]),
        _with_unheard(heard),
        np.maximum.accumulate([written_s(line) for line in lines]),
        np.array([line["offset_s"] for line in lines], float),
    )


def read_recordings(path: Path) -> list[LoggedRecording]:
    try:
        header, *lines = (line for line in read_journal(path, FOOTAGE_VERSION) if line is not TORN)
        numbered = groupby(lines, lambda line: line["recording"])
        return [_recording(header, list(own)) for _, own in numbered]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise UserError(f"{path}: not the footage log of a flight") from None
