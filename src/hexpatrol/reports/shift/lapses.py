"""The spells in which a zone was late or nobody watched, and why."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hexpatrol.flight.beacon import State
from hexpatrol.flight.reasons import Code
from hexpatrol.reports.flight_journal import FlightRecord
from hexpatrol.reports.shift.log import Entry, ShiftLog
from hexpatrol.world.ground.watch import Watch

_LOGGED_WITHIN_S = 1.5  # of the tick on which a drone is missed
_BRIEF_S = 5.0  # an absence that no zone is late for
_SHARE_OF_BLAME = 0.05  # of a wait. Absences that are shorter in all do not explain it alone
_BY_CODE = {
    **dict.fromkeys((Code.RESERVE, Code.STAGGERED, Code.RELIEVED, Code.SURPLUS), "battery"),
    **dict.fromkeys((Code.ORDERED, Code.CLOSING, Code.KILLED), "order"),
    Code.RESPONDING: "alarm",
    Code.TOO_WINDY: "wind",
}
_BY_STATE = {State.INVESTIGATE: "alarm", State.OVERRIDDEN: "pilot", State.PATROL: "silence"}


class _Absence(NamedTuple):
    from_s: float
    to_s: float
    cause: str
    drone: str | None


class LateSpells:
    """Call `note` after each tick."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._counted = watch.times_late.copy()
        self._current: dict[int, dict[str, Any]] = {}
        self.spells: list[dict[str, Any]] = []

    def note(self) -> None:
        watch = self._watch
        for spell in self._current.values():
            spell["to_s"] = watch.time_s
        for index in np.flatnonzero(watch.times_late != self._counted).tolist():
            zone, self._counted[index] = watch.spots.zones[index], watch.times_late[index]
            span = {"from_s": watch.time_s, "to_s": watch.time_s}
            self._current[index] = {"zone": zone.name, "limit_s": zone.limit_s, **span}
            self.spells.append(self._current[index])
        if self._current:
            late, zones = watch.late, watch.spots.zones
            self._current = {z: s for z, s in self._current.items() if zones[z].name in late}


def _cause(changes: Sequence[Entry], time_s: float) -> str:
    known = bisect_right([entry.time_s for entry in changes], time_s + _LOGGED_WITHIN_S)
    if not known:
        return "unknown"
    last = changes[known - 1]
    by_state = (cause for state, cause in _BY_STATE.items() if state == last.state)
    by_code = (cause for code, cause in _BY_CODE.items() if code.key == last.code)
    return next(by_state, None) or next(by_code, "fault")


def _absences(record: FlightRecord, log: ShiftLog) -> list[_Absence]:
    """Each lasts from when a station is left until a station is filled again."""
    times_s = record.ticks * record.run.arena.rules.tick_s
    patrolling = np.isfinite(record.positions_m[..., 0])
    changes = [log.changes_of(name) for name in record.names]
    for agent, own in enumerate(changes):
        holding = np.array([False, *(entry.state == State.HOLD for entry in own)])
        patrolling[:, agent] &= ~holding[np.searchsorted([e.time_s for e in own], times_s, "right")]
    stations = record.stations or int(patrolling.sum(axis=1).max())
    away = [_Absence(0.0, math.inf, "launch", None)] * stations
    absences, before = [], np.zeros(patrolling.shape[1], bool)
    turns = np.flatnonzero(np.diff(patrolling, axis=0, prepend=[before]).any(axis=1))
    for now, time_s in zip(patrolling[turns], times_s[turns].tolist(), strict=True):
        back = {record.names[agent] for agent in np.flatnonzero(now & ~before) if changes}
        for agent in np.flatnonzero(before & ~now).tolist():
            who = (_cause(changes[agent], time_s), record.names[agent]) if changes else None
            away.append(_Absence(time_s, math.inf, *(who or ("unknown", None))))
        # A drone ends its own absence. Any other ends that of one which has just been relieved.
        away.sort(key=lambda a: (a.drone not in back, a.from_s < time_s, a.cause == "alarm"))
        filled = max(len(away) - max(stations - int(now.sum()), 0), 0)
        absences += [each._replace(to_s=time_s) for each in away[:filled]]
        away, before = away[filled:], now
    return absences + away


def find_lapses(
    record: FlightRecord,
    log: ShiftLog,
    gaps: Sequence[dict[str, Any]],
    spells: Sequence[dict[str, Any]],
) -> list[dict[str, Any]]:
    """`gaps` are the unwatched times, and `spells` the late ones. The weightiest cause is first."""
    absences = _absences(record, log)
    absences += [
        _Absence(g["from_s"], g["to_s"], "no_record", None) for g in gaps if not g["recorded"]
    ]
    lapses = []
    for lapse in (*gaps, *spells):
        # A zone is late for what happened while it waited.
        first_s, last_s = lapse["from_s"] - lapse.get("limit_s", 0), lapse["to_s"]
        weights_s: dict[tuple[str, str | None], float] = {}
        for from_s, to_s, cause, drone in absences:
            if (overlap_s := min(to_s, last_s) - max(from_s, first_s)) > 0:
                weights_s[cause, drone] = weights_s.get((cause, drone), 0.0) + overlap_s
        least_s = _BRIEF_S * ("zone" in lapse)
        ranked = sorted(weights_s, key=lambda key: -weights_s[key])
        causes = [key for key in ranked if weights_s[key] >= least_s]
        if not lapse.get("recorded", True):
            causes = [("no_record", None)]
        away_s = sum(weights_s[key] for key in causes) if "zone" in lapse else math.inf
        if away_s < _SHARE_OF_BLAME * (last_s - first_s):
            causes.append(("slow_lap", None))
        causes = causes or [("unknown", None)]
        lapses.append(
            {key: lapse.get(key) for key in ("zone", "from_s", "to_s")}
            | {"causes": [{"cause": cause, "drone": drone} for cause, drone in causes]}
        )
    return sorted(lapses, key=lambda lapse: lapse["from_s"] or 0)
