"""`hexpatrol fleet footage`, on the records of one drone that flies east over a gate and back."""

import json
import shutil
import time
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from flight_graph import small_fleet
from hexpatrol.flight.measured import Looks
from hexpatrol.flight.payload.log import FootageLog, Kind
from hexpatrol.nodes.flight.plans import Flight
from hexpatrol.reports.flight_journal import CoverageJournal
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.world.scenario import load_scenario

FRAME = GeoFrame(-33.85, -70.6)
START_S = datetime.fromisoformat("2027-01-31T23:59:30+00:00").timestamp()
GATE = ",".join(map(str, FRAME.to_degrees((0, 0))))
RADIUS_M, SPEED_M_S = 10 * np.tan(np.pi / 6), 2.0  # it is over the gate at 20 s and at 60 s


def write_site(folder):
    def place(points_m):
        return FRAME.to_degrees(points_m)[..., ::-1].tolist()

    ring = place([(-50, -50), (50, -50), (50, 50), (-50, 50), (-50, -50)])
    shapes = [
        ({"type": "Polygon", "coordinates": [ring]}, {}),
        ({"type": "Point", "coordinates": place((0, 0))}, {"name": "Main gate", "revisit_s": 99}),
    ]
    features = [{"type": "Feature", "geometry": g, "properties": p} for g, p in shapes]
    path = folder / "yard.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def write_records(folder, camera, looks_away_from_s=np.inf):
    """`camera` is given the log and the seconds since the start, once a second."""
    scenario = load_scenario(site=write_site(folder), hex_size_m=20)
    flight, now = Flight.of(scenario, small_fleet("px4"), "mavlink", folder), SimpleNamespace(s=0)
    run = flight.prepare()
    tick_s, clock = run.arena.rules.tick_s, SimpleNamespace(time=lambda: START_S + now.s)
    calendar = SimpleNamespace(now=lambda zone: datetime.fromtimestamp(clock.time(), zone))
    with (
        mock.patch("hexpatrol.flight.records.datetime", calendar),
        mock.patch("hexpatrol.flight.payload.log.time", clock),
    ):
        log = FootageLog(folder, "uav0", lambda: now.s)
        journal = CoverageJournal(folder, run, flight.fleet, False)
        for now.s in range(81):
            camera(log, now.s)
            log.keep_up()
        for tick in range(1, int(80 / tick_s)):
            now.s = tick * tick_s
            times_s = now.s - tick_s * np.arange(10)[::-1, None] / 10
            x_m = 40 - SPEED_M_S * np.abs(times_s - 40)
            eyes_m = np.dstack([x_m, 0 * x_m, 10 + 0 * x_m])
            journal.add(tick, eyes_m[-1, :, :2], Looks(eyes_m, times_s < looks_away_from_s), False)
        journal.end(tick + 1, True)
        now.s = 80
        log.close()
    return folder


def films(log, time_s):
    if 5 <= time_s <= 75:
        log.confirm(Kind.VIDEO, 4)
    if time_s == 75:
        log.end()


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    return write_records(tmp_path_factory.mktemp("filmed"), films)


@pytest.fixture
def find(hexpatrol):
    def run(*words):
        status, out, errors = hexpatrol("fleet", "footage", *words, "--json")
        assert status == 0, errors
        return json.loads(out)["footage"]

    return run


@pytest.fixture
def in_santiago(monkeypatch):
    monkeypatch.setenv("TZ", "CLST3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    "place",
    [[GATE], ["-33.85,", "-70.6"], ["-33.85", "-70.6"], ["33.85°S, 70.6°W"], ["main", "GATE"]],
)
def test_each_pass_over_a_place_has_its_offset(find, filmed, place):
    clips, half_s = find(filmed, *place), RADIUS_M / SPEED_M_S
    offsets_s = [clip[key] for clip in clips for key in ("from_offset_s", "to_offset_s")]
    assert offsets_s == pytest.approx([16 - half_s, 16 + half_s, 56 - half_s, 56 + half_s], abs=0.5)
    assert {clip["recording_began_utc"] for clip in clips} == {"2027-01-31T23:59:34.000+00:00"}
    assert all(clip["confirmed"] for clip in clips)


@pytest.mark.usefixtures("in_santiago")
@pytest.mark.parametrize(
    "midnight",
    ["21:00", "9pm", "9:00 P.M.", "0:00 UTC", "02:00+02:00", "2:00 UTC+2", "2027-02-01T00:00:00Z"],
)
def test_times_are_read_as_typed_and_across_midnight(find, filmed, midnight):
    [before], [after] = (find(filmed, GATE, flag, midnight) for flag in ("--to", "--from"))
    assert before["to_utc"] < "2027-02-01" < after["from_utc"]


@pytest.mark.usefixtures("in_santiago")
def test_the_table_names_its_time_zone(hexpatrol, filmed):
    out = hexpatrol("fleet", "footage", filmed, GATE)[1]
    assert "2027-01-31 20:59:47-03:00" in out
    assert "0:13 into video of 20:59:34" in out
    out = hexpatrol("fleet", "footage", filmed, GATE, "--to", "2027-01-30 UTC")[1]
    assert "No recording matches. The recordings run from 2027-01-31 23:59:34+00:00" in out


def test_a_gimbal_that_looks_away_shows_nothing(find, tmp_path):
    assert len(find(write_records(tmp_path, films, looks_away_from_s=40), GATE)) == 1


def test_a_camera_that_fell_silent_and_a_torn_log_leave_it_unconfirmed(find, tmp_path):
    write_records(tmp_path, lambda log, time_s: time_s < 30 and films(log, time_s))
    log = tmp_path / "uav0.footage.jsonl"
    log.write_bytes(log.read_bytes()[:-20])
    assert [clip["confirmed"] for clip in find(tmp_path, GATE)] == [True, False]


def test_pictures_are_named_even_if_their_reports_were_lost(find, tmp_path):
    def snaps(log, time_s):
        if time_s % 4 == 0 and time_s != 60:
            log.confirm(Kind.STILLS, 0, picture=time_s // 4, file=f"{time_s}.jpg")

    clips = find(write_records(tmp_path, snaps), GATE)
    found = [(clip["picture"], clip["file"], clip["confirmed"]) for clip in clips]
    assert found == [(5, "20.jpg", True), (15, None, False)]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["-70.6,-33.85"], "The latitude comes first"),
        (["-133,0"], "The latitude comes first"),
        (["man gate"], "Did you mean 'Main gate'"),
        ([GATE, "--form", "12:00"], "no such option: --form"),
        ([GATE, "--from", "25:00"], "--from: cannot read"),
        ([GATE, "--from", "01/02/2027"], "--from: cannot read"),
        ([GATE, "--to", "14:30 CET"], "--to: cannot read"),
        ([GATE, "--from", "0:01Z", "--to", "23:59"], "--from is later than --to"),
    ],
)
def test_mistakes_are_named(hexpatrol, filmed, words, said):
    status, _, errors = hexpatrol("fleet", "footage", filmed, *words)
    assert status == 2
    assert said in errors


def test_records_that_cannot_tell_are_refused(hexpatrol, filmed, tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "released" / "flight", tmp_path / "old")
    assert "holds no footage log" in hexpatrol("fleet", "footage", old, GATE)[2]
    log = Path(shutil.copy(filmed / "uav0.footage.jsonl", old))
    assert "no coverage journal with" in hexpatrol("fleet", "footage", old, GATE)[2]
    log.write_text(log.read_text().replace('"version": 1', '"version": 2'))
    assert hexpatrol("fleet", "footage", old)[0] == 2
