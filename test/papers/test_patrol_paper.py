import csv
import re

import numpy as np
import pytest

from hexpatrol.papers.claims import Claim, Evidence, Picture, Section, weigh, write_claims
from hexpatrol.papers.patrol.runs import LOCAL_POLICIES, Findings, cases
from hexpatrol.papers.patrol.verdicts import PLOTTED, judge
from hexpatrol.resources import models_dir


@pytest.mark.slow
def test_one_command_writes_the_tables_and_a_page_that_needs_nothing_else(hexpatrol, tmp_path):
    flags = ["--out", tmp_path, "--episodes", 5, "--workers", 1, "--json"]
    claims = hexpatrol("reproduce", "patrol", *flags).json["claims"]
    with (tmp_path / "episodes.csv").open() as file:
        episodes = list(csv.DictReader(file))
    assert len(episodes) == 2 * (5 * 3 * 3 + 3) * 5
    assert len((tmp_path / "curves.csv").read_text().splitlines()) == 1 + 96 * 200

    flags = ["--scenario", "paper_figures", "--policy", "neat", "--agents", 10, "--noise", "action"]
    case = {"scenario": "paper_figures", "policy": "neat", "agents": "10", "noise": "action"}
    finals = [float(row["final"]) for row in episodes if case.items() <= row.items()]
    expected = hexpatrol("eval", *flags, "--episodes", 5, "--json").json["final"]
    assert np.mean(finals) == pytest.approx(expected)

    laps = [(c["ours"], c["verdict"]) for c in claims if c["paper"] == "542 / 723"]
    assert laps[1][1] == "holds" != laps[0][1]  # only with the 15 m hexes of the paper's text
    page = (tmp_path / "index.html").read_text()
    assert page.count("data:image/png") == 8
    assert all(link.startswith("data:") for link in re.findall(r'src="(.{5})', page))
    figures = re.findall(r'<a href="#(.*?)"', page)
    assert len(figures) == page.count('class="verdict ')
    assert set(figures) == set(re.findall(r'<figure id="(.*?)"', page))
    assert page.count('<td class="verdict') == len(claims)
    unsettled = [claim for claim in claims if claim["verdict"] == "inconclusive"]
    assert page.count('class="verdict inconclusive"') == len(unsettled) > 0
    assert (tmp_path / "claims.csv").read_text().count(",inconclusive,") == len(unsettled)

    result = hexpatrol("reproduce", "patrol", "--out", tmp_path, "--episodes", 5, "--seed", 1)
    assert result.status == 2 and "different run" in result.err


def invented(falls, offset=0):
    """Results that end on the plotted scores. Local teams fall to them under the noises named."""
    results = {}
    for case in cases():
        plotted = PLOTTED.get((case.policy, case.noise), (600, 900, 1000))
        final = offset + plotted[min(case.agents // 3, 2)] + np.linspace(-1, 1, 20)
        falling = case.noise in falls and case.policy in LOCAL_POLICIES and case.agents > 1
        shape = np.interp(np.arange(200), [0, 40, 199], [0, 1.2 if falling else 0.99, 1])
        curves = final[:, None] * shape
        results[case] = {
            "final": final,
            "steady": final,
            "peak": curves.max(axis=1),
            "total_curves": curves,
            "stuck_curves": np.full(curves.shape, float(falling)),
        }
    return Findings("paper", results)


@pytest.mark.parametrize(
    ("words", "for_it", "against_it"),
    [
        ("fall off sharply", invented(["none"]), invented([])),
        ("stay together", invented(["none"]), invented([])),
        ("Action noise removes", invented(["none", "state"]), invented(["action"])),
        ("State noise removes", invented(["none", "action"]), invented(["state"])),
        ("plotted final scores", invented([], offset=9), invented([], offset=12)),
    ],
)
def test_a_verdict_follows_the_numbers(words, for_it, against_it, monkeypatch):
    monkeypatch.setattr("hexpatrol.papers.claims.RESAMPLES", 10)
    for found, expected in ((for_it, "holds"), (against_it, "does not hold")):
        assert {claim.verdict for claim in judge(found) if words in claim.statement} == {expected}


def verdict_on(samples):
    """Of the claim that each column's mean is above zero."""

    def gather(picks):
        return [Evidence("", "", "", "", samples[picks].mean(axis=0), "")]

    return weigh(gather, len(samples), "")[0].verdict


@pytest.mark.parametrize(
    ("means", "expected"),
    [
        ([1, 1], "holds"),
        ([-1, -1], "does not hold"),
        ([1, -1, 0], "holds in part"),
        ([1, 0], "inconclusive"),
        ([-1, 0], "inconclusive"),
    ],
)
def test_a_verdict_rests_only_on_settled_checks(means, expected):
    assert verdict_on(np.linspace(-1, 1, 20)[:, None] + means) == expected


@pytest.mark.parametrize("units", [5, 100])
def test_a_tie_is_inconclusive_under_nearly_every_seed(units):
    ties = np.random.default_rng(0).normal(size=(200, units, 1))
    assert sum(verdict_on(tie) != "inconclusive" for tie in ties) <= 6  # 2 are expected


def test_a_model_of_the_other_kind_is_refused(hexpatrol, tmp_path):
    flags = ["--out", tmp_path, "--ddpg", models_dir() / "neat.safetensors"]
    result = hexpatrol("reproduce", "patrol", *flags)
    assert result.status == 2 and "is a neat model" in result.err


def test_text_stays_text_on_the_page(tmp_path):
    text = "<script>alert(1)</script>"
    claim = Claim(text, text, text, text, "holds in part", text, text)
    section = Section(text, [text], [{text: text}], [Picture(text, text, b"")])
    write_claims(tmp_path, text, [text], [claim], [section])
    page = (tmp_path / "index.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page and "Holds in part" in page
