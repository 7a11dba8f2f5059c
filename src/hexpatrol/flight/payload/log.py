"""The footage log: when a drone's camera recorded. Where it was is in the coverage journal.

Each line is the whole state of one recording, so a crash loses only the time since the last.
"""

import time
from dataclasses import dataclass
from datetime import datetime, timezone
from enum import Enum
from pathlib import Path
from typing import Any

from hexpatrol.flight.link import NEVER, Clock
from hexpatrol.flight.records import Journal

FOOTAGE = "footage"
FOOTAGE_VERSION = 1
LINE_S = 10.0  # the longest between two lines of a recording


class Kind(str, Enum):
    VIDEO = "video"
    STILLS = "stills"


@dataclass
class Recording:
    kind: Kind
    began_s: float  # on the link's clock
    began_utc: str
    start_seen: bool  # False if it was found running, and does not say since when
    confirmed_s: float = NEVER  # when the camera last said that it runs

    @property
    def confirmed(self) -> bool:
        return self.confirmed_s > NEVER


class FootageLog(Journal):
    def __init__(self, folder: Path, vehicle: str, clock: Clock) -> None:
        name = f"{vehicle}.{FOOTAGE}"
        super().__init__(folder, name, FOOTAGE_VERSION, vehicle=vehicle)
        self.recording: Recording | None = None
        self._clock, self._number, self._noted_s = clock, 0, NEVER

    def begin(self, kind: Kind, began_s: float) -> None:
        """The camera has accepted a start, and may never say more."""
        self._open_recording(kind, began_s)
        self._note()

    def confirm(self, kind: Kind, began_s: float | None, **picture: Any) -> None:
        """The camera says that it runs. Only the first word of a recording settles its start."""
        recording = self.recording
        first = not (recording and recording.confirmed)
        if first or recording is None:
            recording = self._open_recording(kind, began_s)
        recording.confirmed_s = self._clock()
        if first or picture:
            self._note(**picture)

    def keep_up(self) -> None:
        if self._clock() - self._noted_s >= LINE_S:
            self._note()

    def end(self) -> None:
        self._note(ended=True)
        self.recording = None

    def close(self) -> None:
        self._note()
        self.recording = None
        super().close()

    def _open_recording(self, kind: Kind, began_s: float | None) -> Recording:
        now_s, known = self._clock(), began_s is not None
        began_s = now_s if began_s is None else began_s
        began = datetime.fromtimestamp(time.time() - (now_s - began_s), timezone.utc)
        self._number += self.recording is None
        self.recording = Recording(kind, began_s, began.isoformat(timespec="milliseconds"), known)
        return self.recording

    def _note(self, **more: Any) -> None:
        if (recording := self.recording) is None:
            return
        self._noted_s, began_s = self._clock(), recording.began_s
        self.write(
            recording=self._number,
            kind=recording.kind.value,
            began_utc=recording.began_utc,
            start_seen=recording.start_seen,
            offset_s=round(self._noted_s - began_s, 2),
            confirmed_s=round(recording.confirmed_s - began_s, 2) if recording.confirmed else None,
            **more,
        )


def footage_logs(folder: Path) -> list[Path]:
    """One that a full disk left empty says nothing."""
    return sorted(path for path in folder.glob(f"*.{FOOTAGE}*.jsonl") if path.stat().st_size)
