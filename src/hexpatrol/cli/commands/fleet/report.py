"""`hexpatrol fleet report`."""

from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

import typer

from hexpatrol.cli.display import console, print_json, print_summary
from hexpatrol.cli.options import JsonFlag, ReplaceFlag
from hexpatrol.errors import UserError
from hexpatrol.files import check_output, user_path

_FLIGHTS = typer.Option(metavar="FILE", help="Export the drones' tracks (.geojson or .kml).")
_LOG = typer.Option(metavar="FILE", help="Export every decision and alarm (.csv).")
_ZONE = typer.Option(metavar="NAME", help="Such as Europe/London. Default: this computer's.")
_NAME = typer.Option(metavar="TEXT", help="The site's name on the page. Default: that of its file.")


def _time_zone(name: str) -> ZoneInfo:
    known = {each.lower(): each for each in available_timezones()}
    if (key := name.strip().lower().replace(" ", "_")) not in known:
        raise UserError(f"time-zone: {name!r:.60} is not a name such as Europe/London or UTC")
    return ZoneInfo(known[key])


def command(
    records: Annotated[
        Path, typer.Argument(metavar="DIR|FILE", help="A flight's folder, or a coverage journal.")
    ],
    flights: Annotated[Path | None, _FLIGHTS] = None,
    log: Annotated[Path | None, _LOG] = None,
    time_zone: Annotated[str | None, _ZONE] = None,
    site_name: Annotated[str | None, _NAME] = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Make the shift report from a flight's records, and export them. Needs no ROS."""
    from hexpatrol.reports.flight_journal import coverage_journals, read_flight_of
    from hexpatrol.reports.flight_report import write_report
    from hexpatrol.reports.shift.flights import check_tracks, is_tracks, write_tracks
    from hexpatrol.reports.shift.log import is_log, read_log, write_log

    zone, records = _time_zone(time_zone) if time_zone else None, user_path(records)
    journals = coverage_journals(records) if records.is_dir() else [records]
    if not journals:
        raise UserError(f"{records}: holds no coverage journal")
    record = read_flight_of(journals[-1])
    if journals[0] not in record.journals:
        names = ", ".join(journal.name for journal in journals)
        raise UserError(f"{records}: holds several flights, so name a journal: {names}")
    if flights:
        check_tracks(flights, record)
        check_output(flights, is_tracks, replace=replace)
    if log:
        if log.suffix.lower() != ".csv":
            raise UserError(f"log: the name of {log} must end in .csv")
        check_output(log, is_log, replace=replace)
    events = read_log(record)
    summary, page = write_report(record, replace, zone, site_name, events)
    if flights:
        write_tracks(flights, record, events)
    if log:
        write_log(log, record, events, zone)
    if as_json:
        print_json(summary)
    else:
        print_summary(
            f"{summary['policy']}, as {'rehearsed' if record.rehearsed else 'flown'}", summary
        )
        written = ", ".join(str(path) for path in (page, flights, log) if path)
        console().print(f"Wrote {written}", soft_wrap=True)
