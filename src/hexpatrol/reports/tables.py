"""CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path

from hexpatrol.files import atomic_path

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_cell(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def write_csv(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """The first row's keys are the header. Text that would run as a formula gets a leading '."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = None
        for row in rows:
            if writer is None:
                writer = csv.DictWriter(file, list(row), lineterminator="\n")
                writer.writeheader()
            writer.writerow({key: _as_cell(value) for key, value in row.items()})
