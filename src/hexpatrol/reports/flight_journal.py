"""The coverage journal: where each drone scored on every tick of a flight.

Version 3 holds the ground and the cameras, and each drone's place and height at every look.
Version 2 numbers its ticks, and marks those after the operator has ended the patrol. For version 1,
and after a crash, both come from the lines' time stamps and the vehicles' own journals.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import shapely

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.errors import UserError
from hexpatrol.experiments.run import Run
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.measured import Looks
from hexpatrol.flight.motion import Point
from hexpatrol.flight.operator.history import NodeHistory, node_histories, patrol_end_s
from hexpatrol.flight.records import TORN, Journal, read_journal, written_s
from hexpatrol.policies.catalogue import PolicySpec
from hexpatrol.settings import validate
from hexpatrol.sites.site import Site
from hexpatrol.world.arena import build_arena
from hexpatrol.world.ground.packing import pack_lookout, unpack_lookout
from hexpatrol.world.scenario import Scenario, as_saved, with_settings

COVERAGE = "coverage"
COVERAGE_VERSION = 3
MAX_FLIGHT_DAYS = 31
_LONGEST_PAUSE_S = 12 * 3600
_LEAVING_S = 3.0  # from an order to leave, to the last tick on station
_SETUP = ("scenario", "site", "policies", "lookout")


class CoverageJournal(Journal):
    def __init__(
        self, folder: Path, run: Run, fleet: Fleet, rehearsed: bool, wind_m_s: Point | None = None
    ) -> None:
        """`wind_m_s` is known only of a rehearsal."""
        super().__init__(
            folder,
            COVERAGE,
            COVERAGE_VERSION,
            rehearsed=rehearsed,
            wind_m_s=wind_m_s,
            stations=fleet.on_station,
            scenario=run.scenario.model_dump(mode="json", exclude_unset=True, exclude_none=True),
            site=run.arena.site.to_json() if run.arena.site else None,
            policies=[[spec.name, spec.sees, spec.default_noise] for spec in run.policies],
            names=[vehicle.name for vehicle in fleet.vehicles],
            ceiling_m=min(fleet.limits.ceiling_m, run.scenario.ceiling_m or math.inf),
            lookout=pack_lookout(run.arena.lookout),
        )
        self._agents = run.scenario.agents

    def add(self, tick: int, positions_m: Floats, looks: Looks, ended: bool) -> None:
        """`tick` counts from 1. `ended` says that the operator has ended the patrol."""
        xy = [None if math.isnan(x) else [x, y] for x, y in positions_m.tolist()]
        rows = np.dstack(looks).tolist()  # x, y, z, and 1 if it watches
        seen = [
            [None if math.isnan(row[0]) else [*row[:3], int(row[3])] for row in r] for r in rows
        ]
        self.write(tick=tick, xy=xy, looks=seen, **({"ended": True} if ended else {}))

    def end(self, tick: int, ended: bool) -> None:
        self.add(tick, np.full((self._agents, 2), np.nan), Looks.of(self._agents, [[]]), ended)
        self.close()


def coverage_journals(folder: Path) -> list[Path]:
    """In the order of their numbers. One that a full disk left empty says nothing."""
    paths = [path for path in folder.glob(f"{COVERAGE}*.jsonl") if path.stat().st_size]
    return sorted(paths, key=lambda path: (len(path.name), path.name))


@dataclass(frozen=True)
class Stretch:
    """One journal, which is one run of the world node. The arrays have a row for each line."""

    path: Path
    header: dict[str, Any]
    run: Run
    ticks: Ints
    written_s: Floats
    positions_m: Floats
    looks: list[Looks]  # none before version 3
    ended: Bools

    @property
    def first_s(self) -> float:
        return written_s(self.header)

    @property
    def last_s(self) -> float:
        return float(self.written_s.max(initial=self.first_s))


class Track(NamedTuple):
    """Where the drones were at each look that is on record."""

    times_s: Floats  # of the patrol
    utc_s: Floats  # since 1970
    positions_m: Floats  # shaped (looks, agents, 3); NaN without a fresh pose
    watching: Bools  # shaped (looks, agents)


@dataclass(frozen=True)
class FlightRecord:
    """From the first drone on station until the operator ended the patrol, in whole steps."""

    journals: list[Path]
    run: Run
    started_utc: str
    rehearsed: bool
    ended_by_operator: bool
    ticks: Ints  # those that have a record, from 1
    positions_m: Floats  # (ticks, agents, 2); NaN for a drone that is not on station
    written_s: Floats  # when each tick was, since 1970
    looks: list[Looks]  # of each tick. There are none in a record without heights
    names: list[str]  # of the vehicles, likewise
    ceiling_m: float | None
    stations: int | None
    wind_m_s: Point | None  # of a rehearsal, towards east and north
    whole_track: Track | None  # with the way home, after the patrol's end

    @cached_property
    def track(self) -> Track | None:
        if self.whole_track is None:
            return None
        count = sum(len(looks.watching) for looks in self.looks)
        return Track._make(each[:count] for each in self.whole_track)

    @property
    def started_s(self) -> float:
        return datetime.fromisoformat(self.started_utc).timestamp()

    def patrol_times_s(self, utc_s: Floats) -> Floats:
        """Outside the patrol, a second is taken for a second."""
        known_s = np.append(self.started_s, self.written_s)
        ticks = np.interp(utc_s, known_s, np.append(0, self.ticks))
        return ticks * self.run.arena.rules.tick_s + utc_s - utc_s.clip(known_s[0], known_s[-1])

    def local_time(self, time_s: float, zone: tzinfo | None) -> datetime:
        """Of a time of the patrol. A rehearsal is told as if it had been flown in real time."""
        return datetime.fromtimestamp(self.started_s + time_s, timezone.utc).astimezone(zone)


def _track(ticks: Ints, written_s: Floats, looks: list[Looks], tick_s: float) -> Track:
    counts = np.array([len(each.watching) for each in looks])
    before = (np.repeat(counts.cumsum(), counts) - np.arange(1, counts.sum() + 1)) / np.repeat(
        counts, counts
    )
    # A rehearsal's ticks are shorter than they claim.
    paces_s = np.diff(written_s, prepend=-np.inf).clip(0, tick_s)
    paces_s[0] = paces_s[min(1, len(paces_s) - 1)]
    return Track(
        (np.repeat(ticks, counts) - before) * tick_s,
        np.repeat(written_s, counts) - before * np.repeat(paces_s, counts),
        np.concatenate([each.positions_m for each in looks]),
        np.concatenate([each.watching for each in looks]),
    )


def _never_run(briefing: object) -> NoReturn:
    raise AssertionError("a record names its policies, and never loads them")


def _number_ticks(elapsed_s: Floats, after_tear: Bools, tick_s: float) -> Ints:
    """For version 1, whose lines say when they were written, and not which tick they are."""
    gaps_s = np.diff(elapsed_s, prepend=0)
    pace_s = float(np.median(gaps_s)) if len(gaps_s) else tick_s
    if abs(pace_s / tick_s - 1) < 0.1:
        # A world that was held up catches up. Lines that stay late follow lines that were lost.
        late = np.floor(elapsed_s / tick_s + 0.5) - np.arange(1, len(gaps_s) + 1)
        missing = np.diff(np.minimum.accumulate(late[::-1])[::-1].clip(0), prepend=0)
        missing *= gaps_s > 1.5 * tick_s
    else:  # a rehearsal, whose pace is too uneven to show a loss that left no tear
        missing = after_tear * np.rint(gaps_s / max(pace_s, 1e-3) - 1)
    return np.asarray(np.cumsum(np.maximum(missing, after_tear) + 1), np.int64)


def _read_looks(rows: list[Any], agents: int) -> Looks:
    filled = [[each or [math.nan] * 4 for each in row] for row in rows]
    values = np.array(filled, float).reshape(max(len(rows), 1), agents, 4)
    return Looks(values[..., :3], values[..., 3] == 1)


def _read_stretch(path: Path) -> Stretch:
    try:
        header, *entries = read_journal(path, COVERAGE_VERSION)
        has_heights, settings = header["version"] >= 3, header["scenario"]
        scenario = validate(Scenario, settings if has_heights else as_saved(settings), str(path))
        site = Site.from_json(header["site"]) if header["site"] else None
        lookout = unpack_lookout(header["lookout"], site) if has_heights else None
        arena = build_arena(scenario, site, lookout)
        policies = [
            PolicySpec(name, name, sees, noise, _never_run)
            for name, sees, noise in header["policies"]
        ]
        torn = np.array([False, *(entry is TORN for entry in entries)])
        lines = [entry for entry in entries if entry is not TORN]
        rows = [[xy or [math.nan] * 2 for xy in line["xy"]] for line in lines]
        positions_m = np.array(rows, float).reshape(len(lines), scenario.agents, 2)
        looks = [_read_looks(line["looks"], scenario.agents) for line in lines if has_heights]
        if has_heights and not (
            len(header["names"]) == scenario.agents and header["ceiling_m"] > 0
        ):
            raise ValueError
        if wind_m_s := header.get("wind_m_s"):
            header["wind_m_s"] = float(wind_m_s[0]), float(wind_m_s[1])
        header["stations"] = min(max(int(header.get("stations", 0)), 0), scenario.agents)
        times_s, first_s = np.array([written_s(line) for line in lines]), written_s(header)
        if header["version"] == 1:
            ticks = _number_ticks(times_s - first_s, torn[:-1][~torn[1:]], arena.rules.tick_s)
        else:
            ticks = np.array([line["tick"] for line in lines], np.int64)
        if (np.diff(ticks, prepend=0) < 1).any():
            raise UserError(f"{path}: its ticks are out of order")
    except UserError:
        raise
    except (
        *(KeyError, TypeError, ValueError, AttributeError, OverflowError),
        shapely.errors.ShapelyError,
    ):
        raise UserError(f"{path}: not the coverage journal of a flight") from None
    ended = np.array([bool(line.get("ended")) for line in lines], bool)
    run = Run(scenario, arena, policies)
    return Stretch(path, header, run, ticks, times_s, positions_m, looks, ended)


def _during(histories: list[NodeHistory], first_s: float, last_s: float) -> list[NodeHistory]:
    return [h for h in histories if h.first_s <= last_s and h.last_s >= first_s]


def _continues(earlier: Stretch, later: Stretch, histories: list[NodeHistory]) -> bool:
    """Whether the world node was restarted in a patrol that nobody had ended."""
    alike = all(earlier.header.get(key) == later.header.get(key) for key in _SETUP)
    spanned = any(h.first_s < earlier.last_s < later.first_s < h.last_s for h in histories)
    # Version 1 marks no end, so there only the vehicles' journals can tell.
    marks_ends = earlier.header["version"] > 1 and later.first_s - earlier.last_s < _LONGEST_PAUSE_S
    own = _during(histories, earlier.first_s, earlier.last_s)
    return alike and (spanned or (marks_ends and not _last_tick(earlier, own)[1]))


def _last_tick(last: Stretch, histories: list[NodeHistory]) -> tuple[int, bool]:
    """Of the patrol, in the numbers of its last stretch, and whether the operator ended it."""
    if last.ended[-1:].any():
        trailing = np.logical_and.accumulate(last.ended[::-1])[::-1]
        return int(last.ticks[trailing][0]) - 1, True
    end_s = patrol_end_s(histories, last.run.scenario.agents, last.last_s)
    watched_s = last.written_s[np.isfinite(last.positions_m).any(axis=(1, 2))]
    if end_s and end_s < watched_s.max(initial=0) - _LEAVING_S:
        end_s = None  # somebody patrolled on
    until_s = end_s or max([last.last_s, *(history.last_s for history in histories)])
    unrecorded = int(max(until_s - last.last_s, 0) / last.run.arena.rules.tick_s)
    return int(last.ticks[last.written_s <= until_s].max(initial=0)) + unrecorded, bool(end_s)


def _join(stretches: list[Stretch], histories: list[NodeHistory]) -> FlightRecord:
    first, last = stretches[0], stretches[-1]
    rules, ticks, offset = first.run.arena.rules, np.zeros(0, np.int64), 0
    for stretch in stretches:
        since_first = round((stretch.first_s - first.first_s) / rules.tick_s)
        offset = max(since_first, int(ticks.max(initial=0)))
        ticks = np.concatenate([ticks, offset + stretch.ticks])
    positions_m = np.concatenate([stretch.positions_m for stretch in stretches])
    end, by_operator = _last_tick(last, _during(histories, first.first_s, last.last_s))
    watched = ticks[np.isfinite(positions_m).any(axis=(1, 2))]
    if not len(watched):
        raise UserError(f"{first.path}: no drone is on record on station, so nothing was scored")
    steps = max(max(offset + end, int(watched[-1])) // rules.ticks_per_step, 1)
    if steps * rules.step_s > MAX_FLIGHT_DAYS * 86_400:
        raise UserError(f"{first.path}: longer than the limit of {MAX_FLIGHT_DAYS} days")
    kept = ticks <= steps * rules.ticks_per_step
    times_s = np.concatenate([stretch.written_s for stretch in stretches])
    looks = [looks for stretch in stretches for looks in stretch.looks]
    return FlightRecord(
        [stretch.path for stretch in stretches],
        Run(with_settings(first.run.scenario, steps=steps), first.run.arena, first.run.policies),
        first.header["utc"],
        bool(first.header.get("rehearsed")),
        by_operator,
        ticks[kept],
        positions_m[kept],
        times_s[kept],
        looks[: kept.sum()],
        list(map(str, first.header.get("names", ()))),
        first.header.get("ceiling_m"),
        first.header["stations"] or None,
        first.header.get("wind_m_s"),
        _track(ticks, times_s, looks, rules.tick_s) if looks else None,
    )


def read_flight_of(journal: Path) -> FlightRecord:
    """The whole flight that a journal is part of, with what the records beside it add."""
    stretches, histories = [_read_stretch(journal)], node_histories(journal.parent)
    siblings = coverage_journals(journal.parent)
    if journal in siblings:
        place = siblings.index(journal)
        for paths, backwards in ((siblings[:place][::-1], True), (siblings[place + 1 :], False)):
            for path in paths:
                try:
                    other = _read_stretch(path)
                except UserError:
                    continue  # its time shows as a gap
                pair = (other, stretches[0]) if backwards else (stretches[-1], other)
                if not _continues(*pair, histories):
                    break
                stretches.insert(0 if backwards else len(stretches), other)
    return _join(stretches, histories)
