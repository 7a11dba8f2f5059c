"""A flight's report. It is made from the records alone, so a crash loses nothing but a tick."""

import json
from datetime import tzinfo
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from hexpatrol.experiments.results import Results
from hexpatrol.files import check_output, marked, write_text
from hexpatrol.flight.measured import MeasuredWorld
from hexpatrol.reports.flight_journal import FlightRecord
from hexpatrol.reports.ground_views import Profile
from hexpatrol.reports.outputs import is_page
from hexpatrol.reports.run_page import Paths
from hexpatrol.reports.run_page import write_report as write_page
from hexpatrol.reports.shift import words
from hexpatrol.reports.shift.flights import find_flights
from hexpatrol.reports.shift.lapses import LateSpells, find_lapses
from hexpatrol.reports.shift.log import ShiftLog, read_log
from hexpatrol.world.ground.spots import WHOLE_SITE
from hexpatrol.world.metrics import Tally
from hexpatrol.world.recording import Recording

_UNRECORDED, _EMPTY, _WATCHED = range(3)
_is_summary = marked(r'^\{\s*"version": \d+,\s*"policy": ')


def _timeline(record: FlightRecord) -> dict[str, Any]:
    rules = record.run.arena.rules
    kinds = np.full(record.run.steps * rules.ticks_per_step, _UNRECORDED)
    on_station = np.isfinite(record.positions_m).any(axis=(1, 2))
    kinds[record.ticks - 1] = np.where(on_station, _WATCHED, _EMPTY)
    gaps, tick = [], 0
    for kind, run in groupby(kinds.tolist()):
        start, tick = tick, tick + len(list(run))
        if kind != _WATCHED:
            span = {"from_s": start * rules.tick_s, "to_s": tick * rules.tick_s}
            gaps.append(span | {"recorded": kind == _EMPTY})
    return {
        "started_utc": record.started_utc,
        "duration_s": len(kinds) * rules.tick_s,
        "unwatched_s": int((kinds != _WATCHED).sum()) * rules.tick_s,
        "unrecorded_s": int((kinds == _UNRECORDED).sum()) * rules.tick_s,
        "ended_by_operator": record.ended_by_operator,
        "heights_recorded": bool(record.names),
        "gaps": gaps,
    }


def _profile(record: FlightRecord) -> Profile | None:
    lookout, track = record.run.arena.lookout, record.track
    if not (lookout and track and record.ceiling_m):
        return None
    flown = track.times_s, track.positions_m
    return Profile.of(lookout.relief, record.names, *flown, record.ceiling_m)


def _replayed(record: FlightRecord) -> tuple[dict[str, Any], Recording, list[dict[str, Any]]]:
    """The figures, the recording, and the spells in which a zone was late."""
    run = record.run
    world = MeasuredWorld(run.arena, run.scenario)
    tally, recording = Tally(world), Recording(world)
    late = LateSpells(world.watch) if world.watch else None
    recorded_m = dict(zip(record.ticks.tolist(), record.positions_m, strict=True))
    looks = dict(zip(record.ticks.tolist(), record.looks, strict=False))
    nobody_m = np.full((run.scenario.agents, 2), np.nan)
    while world.step < run.steps:
        if world.measure(recorded_m.get(world.tick + 1, nobody_m), looks.get(world.tick + 1)):
            tally.add()
            recording.add()
        if late:
            late.note()
    return Results.of(run, tally, flown=True).summary(), recording, late.spells if late else []


def write_report(
    record: FlightRecord,
    replace: bool = False,
    zone: tzinfo | None = None,
    site_name: str | None = None,
    log: ShiftLog | None = None,
) -> tuple[dict[str, Any], Path]:
    """Write the summary and the page beside the first journal. Returns the summary and the page.

    The page's times are in that time `zone`, or else in this computer's.
    """
    figures, page = (record.journals[0].with_suffix(suffix) for suffix in (".json", ".html"))
    check_output(figures, _is_summary, record.journals, replace=replace)
    check_output(page, is_page, record.journals, replace=replace)

    (summary, recording, late), log = _replayed(record), log or read_log(record)
    timeline = _timeline(record)
    incidents = [entry for entry in log.entries if entry.is_incident]
    summary |= {
        "flight": timeline,
        "alarms": log.alarms,
        "lapses": find_lapses(record, log, timeline["gaps"], late),
        "flights": find_flights(log),
        "incidents": [
            {"time_s": e.time_s, "drone": e.subject, "code": e.code, "reason": e.reason}
            for e in incidents
        ],
    }
    write_text(figures, json.dumps(summary, indent=1) + "\n")
    logged = {entry.subject for entry in log.entries}
    track, kind = record.track, "Rehearsal" if record.rehearsed else "Shift report"
    write_page(
        page,
        recording,
        f"{kind}: {site_name or record.run.arena.ground.title}",
        summary,
        _profile(record),
        track and Paths(record.names, track.times_s, track.positions_m[..., :2]),
        template="shift.html",
        record=record,
        words=words,
        local=partial(record.local_time, zone=zone),
        whole_site=None if record.run.arena.ground.watched else WHOLE_SITE,
        damaged=log.damaged,
        unlogged=[name for name in record.names if name not in logged],
    )
    return summary, page
