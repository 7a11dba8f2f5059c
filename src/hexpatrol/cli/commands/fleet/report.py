"""`hexpatrol fleet report`."""

from pathlib import Path
from typing import Annotated

import typer

from hexpatrol.cli.display import console, print_json, print_summary
from hexpatrol.cli.options import JsonFlag, ReplaceFlag
from hexpatrol.errors import UserError
from hexpatrol.files import user_path


def command(
    records: Annotated[
        Path, typer.Argument(metavar="DIR|FILE", help="A flight's folder, or a coverage journal.")
    ],
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Make a flight's coverage report from its records, as after a crash. Needs no ROS."""
    from hexpatrol.reports.flight_journal import coverage_journals, read_flight_of
    from hexpatrol.reports.flight_report import write_report

    records = user_path(records)
    journals = coverage_journals(records) if records.is_dir() else [records]
    if not journals:
        raise UserError(f"{records}: holds no coverage journal")
    record = read_flight_of(journals[-1])
    if journals[0] not in record.journals:
        names = ", ".join(journal.name for journal in journals)
        raise UserError(f"{records}: holds several flights, so name a journal: {names}")
    summary, page = write_report(record, replace)
    if as_json:
        print_json(summary)
    else:
        print_summary(f"{summary['policy']}, as flown", summary)
        console().print(f"Wrote {page}", soft_wrap=True)
