"""Every summary of an ideal run with limits judges each zone."""

import csv
import json
import math
from html import unescape

import numpy as np
import pytest

from hexpatrol import evaluate
from site_drawings import box, feature, geojson, line, save

GATE = "=<b>Gate|$x$"


@pytest.fixture
def site(tmp_path):
    gate = feature(box(-58, -38, -48, -28), name=GATE, revisit_s=20)
    fence = line([(0, 30), (0, 90)], name="Fence", revisit_s=900)
    return save(tmp_path / "yard.geojson", geojson(feature(box(-60, -40, 60, 40)), gate, fence))


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_the_ground_waits_as_long_as_the_trace_says(hexpatrol, tmp_path):
    trace = tmp_path / "trace.csv"
    flags = "--policy", "trail", "--episodes", 3, "--steps", 150, "--trace", trace, "--json"
    plain = hexpatrol("eval", *flags).json
    plain_trace, summary = trace.read_bytes(), hexpatrol("eval", "--revisit", 40, *flags).json
    assert (trace.read_bytes(), summary["steady"]) == (plain_trace, plain["steady"])
    assert "zones" not in plain

    results = evaluate("trail", episodes=3, steps=150, revisit=40)
    points_m = results.run.arena.spots.points_m[:, :2]
    moves = np.loadtxt(trace, delimiter=",", skiprows=1)[:, 3:7].reshape(3, 150, 3, 4)
    times_s = np.arange(1, 7) / 2
    for episode, wait_s in zip(moves, results.metrics["ground_wait_s"], strict=True):
        seen_s, longest_s = np.zeros(len(points_m)), 0
        for step, agents in enumerate(episode):
            for time_s in times_s:
                eyes_m = (agents[:, :2] + time_s * agents[:, 2:]).clip(0, 100)
                seen = (np.linalg.norm(points_m - eyes_m[:, None], axis=2) <= 15 / 1.6).any(axis=0)
                longest_s = max(longest_s, 3 * step + time_s - seen_s.min())
                seen_s[seen] = 3 * step + time_s
        assert wait_s == longest_s
    assert summary["longest_wait_s"] == summary["zones"][0]["longest_wait_s"]
    assert summary["longest_wait_s"] == results.metrics["ground_wait_s"].max()
    assert "the rest: LATE" in repr(results)


def test_text_page_and_picture_judge_each_zone(hexpatrol, site, tmp_path):
    page, flags = tmp_path / "a.html", ("--site", site, "--policy", "trail", "--episodes", 2)
    summary = hexpatrol("eval", *flags, "--json").json
    outcomes = {zone["name"]: zone["outcome"] for zone in summary["zones"]}
    assert outcomes == {GATE: "late", "Fence": "late", "the rest": "no_limit"}
    assert summary["limits_kept"] is False
    assert [(p["zone"], p["cause"]) for p in summary["unseeable"]] == [("Fence", "too_far")]

    text = hexpatrol("eval", *flags, "--report", page, "--plot", tmp_path / "a.png").out
    assert "<b>" not in page.read_text()
    for shown in (text, unescape(page.read_text())):
        assert GATE in shown
        assert f"{math.ceil(summary['zones'][0]['longest_wait_s']):,}" in shown
        assert "no drone may come near enough" in " ".join(shown.split())
        assert "lies in no cell" not in shown


def test_a_sweep_judges_the_points_that_have_limits(hexpatrol, tmp_path):
    settings = {"policy": "trail", "episodes": 2, "steps": 200}
    grid = {"settings": settings, "grid": {"revisit": [None, 30, 590]}, "plots": ["seen_share"]}
    path, out = save(tmp_path / "s.yaml", json.dumps(grid)), tmp_path / "out"
    assert "LATE" in hexpatrol("sweep", path, "--out", out, "--workers", 1).out
    alone = evaluate(**settings, revisit=30).summary()["zones"][0]
    first, second = rows(out / "zones.csv")
    assert (first["revisit"], first["zone"], second["revisit"]) == ("30", "the rest", "590")
    assert int(first["times_late"]) == alone["times_late"] > 0
    waits_s = [row["ground_wait_s"] for row in rows(out / "episodes.csv")]
    assert waits_s[:2] == ["", ""]
    assert max(map(float, waits_s[2:])) == alone["longest_wait_s"]


def test_a_ranking_judges_each_policy(hexpatrol, site, tmp_path):
    page = tmp_path / "rank.md"
    flags = "--site", site, "--policy", "trail", "--episodes", 2, "--workers", 1, "--out", page
    ranking = hexpatrol("rank", *flags, "--revisit", 400, "--json").json
    assert [zone["limit_s"] for zone in ranking["results"][0]["zones"]] == [20, 900, 400]
    assert "| trail | yes | Fence | 900 |" in page.read_text()
    assert "--revisit 400" in page.read_text()
    assert "<b>" not in page.read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--terrain", "example"), "without a revisit limit"),
        (("--revisit", 60, "--altitude", 200), "Give a lower altitude"),
        (("--revisit", 60, "--fov", 1, "--altitude", 5, "--hex-size", 15), "Fly higher"),
    ],
)
def test_what_an_ideal_run_cannot_score_is_refused(hexpatrol, flags, message):
    outcome = hexpatrol("eval", "--site", "example", *flags)
    assert (outcome.status, message in outcome.err) == (2, True)
