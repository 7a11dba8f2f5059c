"""Clears a folder for a rehearsal, so that its records always have their plain names."""

import glob
import re
from datetime import datetime
from pathlib import Path

from hexpatrol.errors import UserError
from hexpatrol.files import unused_path, writing
from hexpatrol.flight.alarms.log import alarm_journals
from hexpatrol.flight.operator.history import decision_journals
from hexpatrol.flight.payload.log import footage_logs
from hexpatrol.flight.records import DECISIONS, is_being_written
from hexpatrol.reports.flight_journal import coverage_journals

SHELF = "earlier"


def _records(folder: Path) -> list[Path]:
    """Only what a journal of ours vouches for: the folder may hold other things too."""
    paths = {*footage_logs(folder), *alarm_journals(folder)}
    for journal in coverage_journals(folder):
        paths |= {journal, journal.with_suffix(".json"), journal.with_suffix(".html")}
    for journal in decision_journals(folder):
        name = journal.name.rpartition(f".{DECISIONS}")[0]
        tlogs = folder.glob(f"{glob.escape(name)}.*tlog")
        paths |= {p for p in tlogs if re.fullmatch(r"(\.\d+)?\.tlog", p.name.removeprefix(name))}
        paths |= {journal, folder / "firmware" / f"{name}.log"}
    return sorted(path for path in paths if path.is_file())


def shelve_records(folder: Path) -> Path | None:
    """Move earlier records into a folder of their own, named for their time, and return that."""
    with writing(folder):
        if not (records := _records(folder)):
            return None
        if any(map(is_being_written, records)):
            raise UserError(f"another flight is recording in {folder}: choose another --out")
        name = f"{datetime.fromtimestamp(max(p.stat().st_mtime for p in records)):%Y-%m-%d_%H%M%S}"
        shelf = unused_path(folder / SHELF, name, "")
        for path in records:
            destination = shelf / path.relative_to(folder)
            destination.parent.mkdir(parents=True, exist_ok=True)
            path.rename(destination)
    return shelf
