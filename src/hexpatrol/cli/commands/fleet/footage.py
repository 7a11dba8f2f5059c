"""`hexpatrol fleet footage`."""

from __future__ import annotations

import math
from datetime import datetime, time, timezone, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Table

from hexpatrol.cli.commands.fleet.moments import read_moment
from hexpatrol.cli.display import console, print_json
from hexpatrol.cli.options import JsonFlag
from hexpatrol.errors import UserError

if TYPE_CHECKING:
    from hexpatrol.reports.footage import Clip

CONTEXT = {"ignore_unknown_options": True}  # a southern latitude looks like an option
_TIME = "14:30 or '2027-01-31 14:30', in this computer's time unless UTC or +02:00 follows."


def command(
    records: Annotated[Path, typer.Argument(metavar="DIR", help="A flight's folder.")],
    place: Annotated[
        list[str] | None,
        typer.Argument(metavar="[LAT,LON|ZONE]", help="Without it, every recording is listed."),
    ] = None,
    since: Annotated[str | None, typer.Option("--from", metavar="TIME", help=_TIME)] = None,
    until: Annotated[str | None, typer.Option("--to", metavar="TIME", help="As --from.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the recordings that show a place, and where in each to look. Needs no ROS."""
    from hexpatrol.flight.payload.log import footage_logs
    from hexpatrol.reports.footage import find_clips, whole
    from hexpatrol.reports.recordings import read_recordings

    if unknown := [word for word in (str(records), *(place or ())) if word.startswith("--")]:
        raise UserError(f"no such option: {unknown[0]}. There are --from, --to and --json.")
    first = None if since is None else read_moment("--from", since)
    last = None if until is None else read_moment("--to", until)
    # A time zone that is given once holds for both ends, and for the answer.
    zone = next((moment.zone for moment in (first, last) if moment and moment.zone), None)
    if not records.is_dir():
        raise UserError(f"{records}: not a folder")
    if not (logs := footage_logs(records)):
        raise UserError(f"{records}: holds no footage log")
    recordings = [recording for log in logs for recording in read_recordings(log)]
    clips, where = list(map(whole, recordings)), " ".join(place or ())
    if recordings:
        span_s = min(clip.first_s for clip in clips), max(clip.last_s for clip in clips)
        from_s = first.seconds(*span_s, zone, time.min) if first else -math.inf
        to_s = last.seconds(*span_s, zone, time.max) if last else math.inf
        if from_s > to_s:
            raise UserError("--from is later than --to")
        found = find_clips(records, recordings, where) if where else clips
        clips = list(filter(None, (clip.within(from_s, to_s) for clip in found)))
    clips.sort(key=lambda clip: (clip.first_s, clip.recording.drone))

    if as_json:
        print_json({"footage": list(map(_as_json, clips))})
    elif clips:
        _print_table(clips, zone)
    elif recordings:
        span = " to ".join(_dated(time_s, zone) for time_s in span_s)
        console().print(f"No recording matches. The recordings run from {span}.", soft_wrap=True)
    else:
        console().print("No drone recorded anything.")


def _as_json(clip: Clip) -> dict[str, Any]:
    def utc(time_s: float) -> str:
        return datetime.fromtimestamp(time_s, timezone.utc).isoformat(timespec="milliseconds")

    recording, offsets_s, picture = clip.recording, clip.offsets_s, clip.picture
    return {
        "drone": recording.drone,
        "kind": recording.kind.value,
        "recording_began_utc": utc(recording.began_s) if recording.start_seen else None,
        "from_utc": utc(clip.first_s),
        "to_utc": utc(clip.last_s),
        "from_offset_s": round(offsets_s[0], 1) if offsets_s else None,
        "to_offset_s": round(offsets_s[1], 1) if offsets_s else None,
        "picture": picture.number if picture else None,
        "file": (picture.file or None) if picture else None,
        "confirmed": clip.confirmed,
    }


def _local(time_s: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(time_s, timezone.utc).astimezone(zone)


def _dated(time_s: float, zone: tzinfo | None) -> str:
    return _local(time_s, zone).isoformat(" ", "seconds")


def _where_to_look(clip: Clip, zone: tzinfo | None) -> str:
    recording = clip.recording
    if clip.picture:
        return clip.picture.file or f"picture {clip.picture.number}"
    if pictures := [p.number for p in recording.pictures if clip.within(p.time_s, p.time_s)]:
        return f"pictures {pictures[0]} to {pictures[-1]}"
    if not recording.start_seen:
        return "the recording that was running"
    if not (offsets_s := clip.offsets_s):
        return "no picture was reported"
    minutes, seconds = divmod(int(offsets_s[0]), 60)
    return f"{minutes}:{seconds:02} into video of {_local(recording.began_s, zone):%H:%M:%S}"


def _print_table(clips: list[Clip], zone: tzinfo | None) -> None:
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for heading in ("Drone", "When", "For", "Where to look"):
        table.add_column(heading, overflow="fold")
    for clip in clips:
        lasts_s = clip.offsets_s or [clip.first_s, clip.last_s]
        table.add_row(
            clip.recording.drone,
            _dated(clip.first_s, zone),
            "" if clip.picture else f"{lasts_s[1] - lasts_s[0]:.0f} s",
            _where_to_look(clip, zone) + ("" if clip.confirmed else ", unconfirmed"),
        )
    console().print(table)
