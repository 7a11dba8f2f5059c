"""Records that neither a crash nor a full disk can spoil. Each is appended to as things happen."""

import errno
import fcntl
import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from io import FileIO
from pathlib import Path
from typing import Any

from hexpatrol.errors import UserError
from hexpatrol.files import MEGABYTE, unused_path
from hexpatrol.settings import check_version

RECORD_VERSION = 1
BACKLOG_BYTES = 8 * MEGABYTE
MAX_LINE_BYTES = 64 * MEGABYTE  # a header holds the site
DECISIONS = "decisions"
TORN = {"torn": True}
_LINE_START = b'{"utc": '
_log = logging.getLogger(__name__)


class RecordFile:
    """Never overwrites: a restarted node writes `NAME.2.SUFFIX` beside `NAME.SUFFIX`.

    A full disk must not end a flight. What it refuses waits in memory, and is written when there
    is room again. Past `BACKLOG_BYTES`, new records are lost, each whole.
    """

    def __init__(self, folder: Path, name: str, suffix: str) -> None:
        self.trouble = ""  # why the last write failed
        self.lost_bytes = 0
        self._backlog = bytearray()
        self._file: FileIO | None = None
        try:
            self.path = unused_path(folder, name, suffix)
            self._open()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise UserError(f"cannot write records in {folder}: {error.strerror}") from None

    def append(self, record: bytes) -> bool:
        """Says whether it was kept. It reaches the operating system at once, if that takes it."""
        if self._backlog:
            self.flush()
        kept = not self._backlog or len(self._backlog) + len(record) <= BACKLOG_BYTES
        if kept:
            self._backlog += record
            self.flush()
        else:
            self.lost_bytes += len(record)
        return kept

    def flush(self) -> None:
        try:
            while self._backlog:
                del self._backlog[: self._open().write(self._backlog)]
        except OSError as error:
            if not self.trouble:
                _log.error("cannot write %s: %s. Trying again.", self.path, error.strerror)
            self.trouble = f"cannot write {self.path.name}: {error.strerror}"
        else:
            if self.trouble:
                _log.warning("%s is written again. %s", self.path, self.loss or "Nothing was lost.")
            self.trouble = ""

    @property
    def loss(self) -> str:
        """Empty unless something is missing from the file for good."""
        lost = f"{self.lost_bytes:,} bytes of {self.path.name} could not be written, and are lost."
        return lost if self.lost_bytes else ""

    def close(self) -> None:
        self.flush()
        self.lost_bytes += len(self._backlog)
        self._backlog.clear()
        if self._file:
            self._file.close()
        if self.loss:
            _log.error(self.loss)

    def _open(self) -> FileIO:
        if self._file is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("xb", buffering=0)
            with suppress(OSError):  # some network folders have no locks
                fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return self._file


def is_being_written(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False


class Journal(RecordFile):
    """One JSON object a line. The line after any that were lost has their number."""

    def __init__(
        self, folder: Path, name: str, version: int = RECORD_VERSION, **header: Any
    ) -> None:
        super().__init__(folder, name, ".jsonl")
        self._lost_lines = 0
        self.write(version=version, **header)

    def write(self, **fields: Any) -> None:
        utc = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        lost = {"lost_lines": self._lost_lines} if self._lost_lines else {}
        kept = self.append(json.dumps({"utc": utc, **fields, **lost}).encode() + b"\n")
        self._lost_lines = 0 if kept else self._lost_lines + 1


def _entry(text: bytes) -> dict[str, Any] | None:
    try:
        entry = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None


def read_journal(path: Path, newest: int = RECORD_VERSION) -> Iterator[dict[str, Any]]:
    """The header, then the entries, with `TORN` for each line that cannot be read.

    A last line that a crash cut short is left out.
    """
    try:
        with path.open("rb") as file:
            lines = iter(lambda: file.readline(MAX_LINE_BYTES), b"")
            if (header := _entry(next(lines, b""))) is None:
                raise UserError(f"{path}: line 1 is not a flight record")
            check_version(header, newest, path)
            yield header
            for line in filter(bytes.strip, lines):
                entry = _entry(line)
                if entry is None and line.endswith(b"\n"):
                    yield TORN
                    # A line that was cut short has no end, so the next whole one follows it here.
                    entry = _entry(line[line.rfind(_LINE_START) :])
                if entry is not None:
                    yield entry
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def written_s(entry: dict[str, Any]) -> float:
    """When a journal's line was written, in seconds since 1970."""
    return datetime.fromisoformat(entry["utc"]).timestamp()
