"""A flight's report, from the records of a rehearsal that release 0.1.0 wrote, and new ones."""

import json
import shutil
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from hexpatrol.flight.operator.history import node_histories, patrol_end_s
from hexpatrol.flight.records import written_s

RELEASED = Path(__file__).parents[1] / "released" / "flight"
START = datetime(2026, 6, 1, tzinfo=timezone.utc)


def utc(time_s):
    return (START + timedelta(seconds=time_s)).isoformat(timespec="milliseconds")


def write(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def coverage(path, version, ticks, start_s=0):
    """`ticks` maps each recorded second to whether a drone was on station, or to "ended"."""
    header = json.loads((RELEASED / "coverage.jsonl").read_text().splitlines()[0])
    lines = [header | {"utc": utc(start_s), "version": version}]
    for tick, kind in ticks.items():
        line = {"utc": utc(start_s + tick), "xy": [[0, 0] if kind is True else None, None]}
        if version > 1:
            line |= {"tick": tick} | ({"ended": True} if kind == "ended" else {})
        lines.append(line)
    return write(path, lines)


def decisions(folder, vehicle, *events):
    lines = [{"utc": utc(-20), "version": 1, "vehicle": vehicle}]
    events = [(-10, "order", "start: running pre-flight checks"), *events]
    lines += [{"utc": utc(at_s), "event": event, "reason": why} for at_s, event, why in events]
    write(folder / f"{vehicle}.decisions.jsonl", lines)


def spell(first, last, kind):
    return dict.fromkeys(range(first, last + 1), kind)


def gaps(summary):
    return [tuple(gap.values()) for gap in summary["flight"]["gaps"]]


@pytest.fixture
def report(hexpatrol, tmp_path):
    return lambda path=tmp_path: hexpatrol("fleet", "report", path, "--json").json


def test_a_released_record_is_counted_from_its_start_to_the_order_to_return(report, tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    before, summary = json.loads((RELEASED / "coverage.json").read_text()), report()
    assert (summary["steps"], summary["peak"]) == (before["steps"], before["peak"])
    assert summary["flight"]["ended_by_operator"]
    assert not gaps(summary)
    assert not {"zones", "seen_share"} & summary.keys()
    assert "saw of the ground is unknown" in (tmp_path / "coverage.html").read_text()
    assert summary["lowest"] < 50 < before["lowest"]
    assert json.loads((tmp_path / "coverage.json").read_text()) == summary


def test_a_record_without_heights_keeps_its_figures_and_claims_no_ground(report, tmp_path):
    """It was flown at 15 m, with `--fov 60 --altitude 40`."""
    shutil.copytree(RELEASED.with_name("flight_v2"), tmp_path, dirs_exist_ok=True)
    before, summary = json.loads((tmp_path / "coverage.json").read_text()), report()
    assert summary["flight"].pop("heights_recorded") is False
    assert summary.pop("flight") == before.pop("flight")
    assert summary.pop("ci95") == before.pop("ci95")
    assert summary.pop("left_out") == before.pop("left_out")
    assert {key: summary[key] for key in before} == pytest.approx(before)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("empty_from", [4, 61])
def test_time_with_nobody_there_counts_until_the_operator_ends(
    report, tmp_path, version, empty_from
):
    ticks = spell(1, 360, True) | spell(empty_from, empty_from + 299, False)
    coverage(tmp_path / "coverage.jsonl", version, ticks | spell(361, 420, "ended"))
    if version == 1:
        decisions(tmp_path, "a", (3, "order", "return: home"))
        decisions(tmp_path, "b", (360.5, "order", "return: stays on the ground"))
    summary = report()
    assert (summary["flight"]["duration_s"], summary["worst_idleness_s"]) == (360, 360)
    assert gaps(summary) == [(empty_from - 1, empty_from + 299, True)]
    # One cell of 23 is held, but for those 300 s.
    assert summary["mean_idleness_s"] == pytest.approx((22 * 180.5 + 150.5 * 300 / 360) / 23)
    assert "Unwatched for 300 s of 360 s." in (tmp_path / "coverage.html").read_text()


@pytest.mark.parametrize(
    ("entry", "ends"),
    [
        ({"event": "order", "order": "return", "code": "flying_home", "reason": "heim"}, True),
        ({"event": "state", "order": None, "code": "closing", "reason": "Schluss"}, True),
        ({"event": "order", "order": "hold", "code": "holding", "reason": "return: no"}, False),
        ({"event": "refused", "order": "kill", "code": "kill_locked", "reason": ""}, False),
        (
            {"event": "refused", "reason": "kill: call unlock_kill first, then kill within 5 s"},
            False,
        ),
    ],
)
def test_a_patrols_end_is_read_from_codes_and_a_locked_kill_is_none(tmp_path, entry, ends):
    header = {"utc": utc(-20), "version": 1, "vehicle": "a"}
    write(tmp_path / "a.decisions.jsonl", [header, entry | {"utc": utc(30)}])
    end_s = patrol_end_s(node_histories(tmp_path), 1, written_s({"utc": utc(32)}))
    assert end_s == (written_s({"utc": utc(30)}) if ends else None)


@pytest.mark.parametrize("version", [1, 2])
def test_ticks_without_a_record_are_a_gap(report, tmp_path, version):
    path = coverage(tmp_path / "coverage.jsonl", version, spell(1, 20, True) | spell(31, 60, True))
    lines = path.read_text().splitlines(keepends=True)
    lines[40] = lines[40][:45]
    path.write_text("".join(lines))
    summary = report()
    assert gaps(summary) == [(20, 30, False), (49, 50, False)]
    assert summary["flight"]["unrecorded_s"] == 11
    assert not summary["flight"]["ended_by_operator"]


def test_lines_that_were_only_written_late_are_no_gap(report, tmp_path):
    path = coverage(tmp_path / "coverage.jsonl", 1, spell(1, 60, True))
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line in lines[20:30]:
        line["utc"] = utc(30)
    write(path, lines)
    assert not gaps(report())


def test_the_time_after_a_crash_of_the_world_counts(report, tmp_path):
    coverage(tmp_path / "coverage.jsonl", 2, spell(1, 30, True))
    decisions(tmp_path, "a", (90, "state", "its node was told to stop"), (150, "state", "down"))
    assert gaps(report()) == [(30, 150, False)]
    assert not report()["flight"]["ended_by_operator"]
    decisions(tmp_path, "b", (600, "order", "return: flying home"), (650, "state", "down"))
    assert gaps(report()) == [(30, 600, False)]
    assert report()["flight"]["ended_by_operator"]


def test_a_restart_is_joined_without_the_vehicles_journals_too(report, tmp_path):
    coverage(tmp_path / "coverage.jsonl", 2, spell(1, 30, True))
    later = coverage(tmp_path / "coverage.2.jsonl", 2, spell(1, 30, True) | {31: "ended"}, 90)
    (tmp_path / "coverage.3.jsonl").touch()
    assert gaps(report()) == gaps(report(later)) == [(30, 90, False)]


def test_a_restarted_world_is_one_flight_and_a_later_flight_is_another(hexpatrol, report, tmp_path):
    coverage(tmp_path / "coverage.jsonl", 2, spell(1, 30, True) | {31: "ended"})
    later = coverage(tmp_path / "coverage.2.jsonl", 2, spell(1, 30, True) | {31: "ended"}, 90)
    decisions(tmp_path, "a", (130, "state", "down"))
    assert report()["flight"]["duration_s"] == 120
    assert gaps(report(later)) == [(30, 31, True), (31, 90, False)]
    assert not (tmp_path / "coverage.2.html").exists()

    decisions(tmp_path, "a", (60, "state", "down"))
    assert "several flights" in hexpatrol("fleet", "report", tmp_path).err
    assert report(later)["flight"]["duration_s"] == 30


def test_a_report_replaces_neither_its_journal_nor_a_stranger(hexpatrol, tmp_path):
    journal = coverage(tmp_path / "flight.json", 2, spell(1, 9, True))
    before = journal.read_text()
    assert hexpatrol("fleet", "report", journal, "--replace").status == 2
    shutil.copy(journal, tmp_path / "flight.jsonl")
    assert "--replace" in hexpatrol("fleet", "report", tmp_path / "flight.jsonl").err
    assert journal.read_text() == before


@pytest.mark.parametrize("ticks", [{}, {1: False}, {2: True, 1: True}, {1: True, 10**9: True}])
def test_a_journal_that_cannot_be_scored_is_refused(hexpatrol, tmp_path, ticks):
    outcome = hexpatrol("fleet", "report", coverage(tmp_path / "coverage.jsonl", 2, ticks))
    assert outcome.status == 2
    assert "coverage.jsonl" in outcome.err


def test_a_released_record_has_its_flights_and_a_bad_line_costs_only_itself(report, tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    flights = report()["flights"]
    assert [(each["drone"], each["ended"]) for each in flights] == [
        (name, "ordered to return") for name in ("drone0", "drone1")
    ]
    assert all(each["takeoff_s"] < 0 < each["landing_s"] for each in flights)
    path = tmp_path / "drone1.decisions.jsonl"
    path.write_text(path.read_text().replace('"position"', '"place"', 1))
    assert report()["flights"] == flights
    assert f"cannot be read: {path.name}" in (tmp_path / "coverage.html").read_text()
