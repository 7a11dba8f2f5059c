"""What commands print: results on standard output, and progress on standard error."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from hexpatrol.experiments.wording import (
    ZONE_HEADINGS,
    extent,
    metric_rows,
    wait,
    warnings,
    zone_rows,
)


def console(*, stderr: bool = False) -> Console:
    """Without markup, so that users' text stays text."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_json(document: Mapping[str, Any]) -> None:
    """Users store these, so each has a version: 1, until the document states its own."""
    print(json.dumps({"version": 1, **document}, allow_nan=False, default=os.fspath))


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar. Meanwhile, stray prints go to standard error."""
    errors = console(stderr=True)
    bar = Progress(console=errors, transient=True, disable=not errors.is_terminal)
    with bar, redirect_stdout(sys.stderr):
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def resumable() -> Iterator[None]:
    """Around work that saves as it goes: tell whoever presses Ctrl-C how to carry on."""
    try:
        yield
    except KeyboardInterrupt:
        print("Interrupted. To resume, run it again without --restart.", file=sys.stderr)
        raise


def new_table(first_column: str, *number_columns: str) -> Table:
    table = Table(first_column, box=box.SIMPLE_HEAD)
    for heading in number_columns:
        table.add_column(heading, justify="right")
    return table


def print_zones(headings: Sequence[str], summaries: Iterable[tuple[Sequence[str], Any]]) -> None:
    """The verdicts of some summaries, each after its own cells under `headings`."""
    table = new_table(*headings, *ZONE_HEADINGS)
    table.columns[len(headings)].justify = table.columns[-1].justify = "left"
    for cells, summary in summaries:
        for row in zone_rows(summary):
            table.add_row(*cells, *row)
    if table.row_count:
        console().print(table)


def print_summary(title: str, summary: Mapping[str, Any]) -> None:
    from hexpatrol.reports.shift.words import alarm_lines

    many = summary["episodes"] > 1
    table = new_table("", *(("Mean", "95% interval") if many else ("Value",)))
    for row in metric_rows(summary):
        table.add_row(*row[: 2 + many])
    output = console()
    output.print(title, style="bold")
    output.print(extent(summary))
    output.print(table)
    print_zones((), [((), summary)])
    if many:
        output.print(
            f"The longest wait of all was {wait(summary['longest_wait_s'])} s, in episode "
            f"{summary['worst_episode']:,}."
        )
    for line in (*warnings(summary), *alarm_lines(summary)):
        output.print(line)
    for agent, faults in summary.get("faults", {}).items():
        output.print(f"  {agent}: " + ", ".join(f"{n:,} {kind}" for kind, n in faults.items()))
