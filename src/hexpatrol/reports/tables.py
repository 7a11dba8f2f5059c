"""CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path

from hexpatrol.files import as_sheet_cell, atomic_path


def write_csv(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """The first row's keys are the header. Text that would run as a formula gets a leading '."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = None
        for row in rows:
            if writer is None:
                writer = csv.DictWriter(file, list(row), lineterminator="\n")
                writer.writeheader()
            writer.writerow({key: as_sheet_cell(value) for key, value in row.items()})
