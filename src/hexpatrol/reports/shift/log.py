"""The vehicles' decisions and the alarms of one flight, on the clock of its patrol."""

import math
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hexpatrol.errors import UserError
from hexpatrol.files import marked
from hexpatrol.flight.alarms.alarm import OPEN, Stage
from hexpatrol.flight.alarms.log import alarm_journals
from hexpatrol.flight.beacon import State
from hexpatrol.flight.operator.history import decision_journals
from hexpatrol.flight.reasons import Code, Event
from hexpatrol.flight.records import TORN, read_journal, written_s
from hexpatrol.reports.flight_journal import FlightRecord
from hexpatrol.reports.tables import write_csv

ALARM_EVENT = "alarm"
is_log = marked(r"\Atime,patrol_s,subject,event,state,code,reason,lat,lon,x,y,up,battery\n")
_TROUBLE = State.OVERRIDDEN, State.FAILSAFE, State.BLIND, State.GLITCH
_MISHAPS = {code.key for code in (Code.NO_GO, Code.TAKEOFF_FAILED, Code.KILLED, Code.POLICY_SILENT)}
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
            return self.state in _TROUBLE or self.code in _MISHAPS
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
    for paths, read in ((decision_journals, _add_decisions), (alarm_journals, _add_alarms)):
        for path in paths(folder):
            try:
                if timed := _timed_lines(path, record, log):
                    read(log, *timed)
            except (UserError, *_UNSOUND):
                log.damaged.append(path.name)
    log.entries.sort(key=lambda entry: entry.time_s)
    log.alarms.sort(key=lambda alarm: alarm["raised_s"])
    return log


_Timed = list[tuple[float, dict[str, Any]]]


def _timed_lines(
    path: Path, record: FlightRecord, log: ShiftLog
) -> tuple[dict[str, Any], _Timed] | None:
    """None for a journal of another flight."""
    header, *every = read_journal(path)
    lines = [line for line in every if line is not TORN]
    first_s, last_s = record.started_s, float(record.written_s[-1])
    if not lines or written_s(header) > last_s + 1 or written_s(lines[-1]) < first_s:
        return None
    if len(lines) < len(every) or any("lost_lines" in line for line in lines):
        log.damaged.append(path.name)
    # A rehearsal outruns the time stamps, but each node's own clock runs as the patrol's does.
    utc_s = np.array([written_s(line) for line in lines])
    own_s = np.array([line["time_s"] for line in lines], float)
    patrol_s = record.patrol_times_s(utc_s)
    during = (utc_s >= first_s) & (utc_s <= last_s)
    anchors = during if during.any() else np.abs(utc_s - first_s).argmin()
    times_s = own_s + np.median((patrol_s - own_s)[anchors])
    if not (np.abs(times_s) < 1e8).all():
        raise ValueError
    return header, list(zip(times_s.round(1).tolist(), lines, strict=True))


def _numbers(values: Any) -> tuple[float, ...]:
    numbers = tuple(map(float, values or ()))
    if len(numbers) == 1 or not math.isfinite(sum(numbers)):
        raise ValueError
    return numbers


def _add_decisions(log: ShiftLog, header: dict[str, Any], lines: _Timed) -> None:
    for time_s, line in lines:
        words = line["event"], line["state"], line.get("code", ""), line["reason"]
        event, state, code, reason = map(str, words)
        *place_m, battery = _numbers([*line["position"], line["battery"]])
        name = str(header["vehicle"])
        log.entries.append(Entry(time_s, name, event, state, code, reason, tuple(place_m), battery))


def _add_alarms(log: ShiftLog, _: dict[str, Any], lines: _Timed) -> None:
    alarms: dict[int, dict[str, Any]] = {}
    for time_s, line in lines:
        number, stage = int(line["alarm"]), Stage(line["stage"])
        raised_s = alarms[number]["raised_s"] if number in alarms else time_s
        spot_m, response_s = _numbers(line["spot_m"]), line["response_s"]
        alarms[number] = {
            "alarm": number,
            **{key: str(line[key]) for key in ("place", "source", "code", "reason")},
            "stage": stage.value,
            "raised_s": raised_s,
            "response_s": None if response_s is None else _numbers([response_s, 0])[0],
            "watched_s": _numbers([line["watched_s"], 0])[0],
            "closed_s": None if stage in OPEN else time_s,
            "responders": list(map(str, line["responders"])),
            "repeats": int(line["repeats"]),
            "spot_m": list(spot_m) or None,
            "in_view": line["in_view"] and True,
        }
        words = f"{line['place']}: {line['reason']}"
        entry = f"alarm {number}", ALARM_EVENT, stage.value, str(line["code"]), words, spot_m
        log.entries.append(Entry(time_s, *entry))
    log.alarms += alarms.values()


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
