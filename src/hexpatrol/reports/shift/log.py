"""The vehicles' decisions and the alarms of one flight, on the clock of its patrol."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hexpatrol.errors import UserError
from hexpatrol.files import marked
from hexpatrol.flight.alarms.alarm import OPEN, Stage
from hexpatrol.flight.alarms.log import alarm_journals
from hexpatrol.flight.beacon import TROUBLED
from hexpatrol.flight.operator.history import decision_journals
from hexpatrol.flight.reasons import MISHAPS, Event
from hexpatrol.flight.records import read_journal, written_s
from hexpatrol.reports.flight_journal import FlightRecord
from hexpatrol.reports.tables import write_csv

Line = dict[str, Any]
is_log = marked(r"\Atime,patrol_s,subject,event,state,code,reason,lat,lon,x,y,up,battery\n")
_TROUBLED, _MISHAPS = {s.value for s in TROUBLED}, {code.key for code in MISHAPS}
_UNSOUND = AttributeError, KeyError, OverflowError, TypeError, ValueError


class Entry(NamedTuple):
    time_s: float  # from the first drone on station, so a launch is before 0
    subject: str  # a vehicle's name, or "alarm 3"
    event: str
    state: str  # a vehicle's, or an alarm's stage
    code: str
    reason: str
    place_m: tuple[float, ...] = ()
    battery: float | None = None

    @property
    def is_incident(self) -> bool:
        if self.event == Event.STATE:
            return self.state in _TROUBLED or self.code in _MISHAPS
        return self.event in (Event.ALERT, Event.FAILSAFE)


@dataclass
class ShiftLog:
    entries: list[Entry] = field(default_factory=list)  # in order of time
    alarms: list[dict[str, Any]] = field(default_factory=list)  # as each ended
    damaged: list[str] = field(default_factory=list)  # files of which something is missing

    def changes_of(self, vehicle: str) -> list[Entry]:
        return [e for e in self.entries if e.subject == vehicle and e.event == Event.STATE]


def read_log(record: FlightRecord) -> ShiftLog:
    folder, log = record.journals[0].parent, ShiftLog()
    for path in decision_journals(folder):
        _read(path, record, log, _decision)
    for path in alarm_journals(folder):
        alarms: dict[int, dict[str, Any]] = {}
        _read(path, record, log, partial(_alarm, alarms))
        log.alarms += alarms.values()
    log.entries.sort(key=lambda entry: entry.time_s)
    log.alarms.sort(key=lambda alarm: alarm["raised_s"])
    return log


def _read(
    path: Path, record: FlightRecord, log: ShiftLog, entry: Callable[[Line, float, Line], Entry]
) -> None:
    """`entry` takes the header, a line's time and the line. A bad line costs only itself."""
    try:
        header, *lines = read_journal(path)
        first_s = written_s(header)
    except (UserError, *_UNSOUND):
        log.damaged.append(path.name)
        return
    stamped = []
    for line in lines:
        with suppress(*_UNSOUND):
            stamped.append((written_s(line), _number(line["time_s"]), line))
    last_s = stamped[-1][0] if stamped else math.inf
    if first_s > record.written_s[-1] + 1 or last_s < record.started_s:
        return  # it is of another flight
    before = len(log.entries)
    for time_s, (*_, line) in zip(_patrol_times_s(record, stamped), stamped, strict=True):
        with suppress(*_UNSOUND):
            log.entries.append(entry(header, _number(time_s), line))
    if len(log.entries) - before < len(lines) or any("lost_lines" in line for line in lines):
        log.damaged.append(path.name)


def _patrol_times_s(record: FlightRecord, stamped: list[tuple[float, float, Line]]) -> list[float]:
    """A rehearsal outruns the time stamps, but each node's own clock runs as the patrol's does."""
    if not stamped:
        return []
    utc_s, own_s = np.array([each[:2] for each in stamped]).T
    during = (utc_s >= record.started_s) & (utc_s <= record.written_s[-1])
    anchors = during if during.any() else np.abs(utc_s - record.started_s).argmin()
    offset_s = np.median((record.patrol_times_s(utc_s) - own_s)[anchors])
    return list((own_s + offset_s).round(1).tolist())


def _number(value: Any) -> float:
    if not abs(number := float(value)) < 1e8:
        raise ValueError
    return number


def _decision(header: Line, time_s: float, line: Line) -> Entry:
    words = header["vehicle"], line["event"], line["state"], line.get("code", ""), line["reason"]
    name, event, state, code, reason = map(str, words)
    x_m, y_m, up_m, battery = map(_number, [*line["position"], line["battery"]])
    return Entry(time_s, name, event, state, code, reason, (x_m, y_m, up_m), battery)


def _alarm(alarms: dict[int, dict[str, Any]], _: Line, time_s: float, line: Line) -> Entry:
    """It also keeps the newest of each in `alarms`."""
    number, stage, response_s = int(line["alarm"]), Stage(line["stage"]), line["response_s"]
    spot_m = [_number(line["spot_m"][k]) for k in (0, 1)] if line["spot_m"] else None
    alarms[number] = {
        "alarm": number,
        **{key: str(line[key]) for key in ("place", "source", "code", "reason")},
        "stage": stage.value,
        "raised_s": alarms[number]["raised_s"] if number in alarms else time_s,
        "response_s": None if response_s is None else _number(response_s),
        "watched_s": _number(line["watched_s"]),
        "closed_s": None if stage in OPEN else time_s,
        "responders": list(map(str, line["responders"])),
        "repeats": int(line["repeats"]),
        "spot_m": spot_m,
        "in_view": line["in_view"] and True,
    }
    words = f"{line['place']}: {line['reason']}"
    place_m = tuple(spot_m or ())
    return Entry(time_s, f"alarm {number}", "alarm", stage.value, str(line["code"]), words, place_m)


def write_log(path: Path, record: FlightRecord, log: ShiftLog, zone: tzinfo | None) -> None:
    if not log.entries:
        raise UserError(f"log: {record.journals[0].parent} holds no decisions of this flight")
    frame = record.run.arena.ground.frame

    def row(entry: Entry) -> dict[str, object]:
        x_m, y_m, up_m, *_ = *entry.place_m, None, None, None
        lat, lon = (
            frame.to_degrees(entry.place_m[:2]).round(7)
            if frame and entry.place_m
            else (None, None)
        )
        return {
            "time": record.local_time(entry.time_s, zone).isoformat(timespec="seconds"),
            "patrol_s": entry.time_s,
            **{key: getattr(entry, key) for key in ("subject", "event", "state", "code", "reason")},
            **{"lat": lat, "lon": lon, "x": x_m, "y": y_m, "up": up_m, "battery": entry.battery},
        }

    write_csv(path, map(row, log.entries))
