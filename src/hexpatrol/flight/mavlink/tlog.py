"""A telemetry log that ground stations and pymavlink read: a time stamp, a frame, and so on."""

import time
from pathlib import Path

from hexpatrol.flight.link import Clock
from hexpatrol.flight.records import RecordFile


class Tlog:
    """Frames are gathered until `flush`, so a killed process loses only a tick."""

    def __init__(self, directory: Path, name: str, clock: Clock) -> None:
        self.file = RecordFile(directory, name, ".tlog")
        self._clock = clock
        self._epoch_s = time.time() - clock()
        self._records = bytearray()

    def add(self, frame: bytes) -> None:
        # Readers take the stamp's two lowest bits for the number of the link.
        stamp_us = int((self._epoch_s + self._clock()) * 1e6) & ~3
        self._records += stamp_us.to_bytes(8, "big") + frame

    def flush(self) -> None:
        self.file.append(bytes(self._records))
        self._records.clear()

    def close(self) -> None:
        self.flush()
        self.file.close()
