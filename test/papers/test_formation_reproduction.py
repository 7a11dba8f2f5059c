import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hexpatrol.formation.patterns import load_layout
from hexpatrol.formation.rollout import Outcomes
from hexpatrol.papers import claims
from hexpatrol.papers.formation import study
from hexpatrol.papers.formation.verdicts import equal_use_p_value, judge

SQUARE = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(claims, "RESAMPLES", 10)


@pytest.mark.parametrize(("corner", "offset"), [(0, (0, 0)), (1, (5, 0)), (2, (0, 5)), (3, (5, 5))])
def test_layouts_are_mirrored_to_where_the_group_meets(corner, offset):
    ends = np.array([SQUARE + offset] * 3 + [SQUARE + 2])
    outcomes = Outcomes(np.ones(4, int), np.zeros(4, bool), ends)
    assert study.meeting_corner(outcomes, 7) == (corner, 0.75)
    east, north = (SQUARE + offset).T
    assert study.mirrored(load_layout("corner"), corner).cells[north, east].all()


def test_the_test_of_equal_use_is_calibrated():
    random = np.random.default_rng(0)
    orders = random.permuted(np.tile(np.arange(4), (600, 100, 1)), axis=2)
    p_values = np.array([equal_use_p_value(np.eye(4, dtype=int)[o].sum(axis=0)) for o in orders])
    assert 0.06 < (p_values < 0.1).mean() < 0.14
    assert equal_use_p_value(100 * np.eye(4, dtype=int)) < 1e-9


def invented_study(mean_steps, takes_turns):
    """A study in which `mean_steps(method, shape, layout)` holds for every group."""
    design, random = study.FULL, np.random.default_rng(0)
    results = []
    for group in design.all_groups():
        places = np.array([np.roll(SQUARE, n * takes_turns, axis=0) for n in range(design.starts)])
        arrays = {
            "side": 7,
            "agreement": 0.9,
            "training_cpu_s": 4 if group.shape == "line" else group.shape,
        }
        for layout in study.LAYOUTS:
            steps = mean_steps(group.method, group.shape, layout) * random.uniform(0.9, 1.1, 100)
            arrays |= {
                f"{layout} steps": steps,
                f"{layout} capped": np.zeros(100, bool),
                f"{layout} ends": places + 5 * (group.seed % 2),
                f"{layout} trail": places[:2],
            }
        results.append(study.GroupResult(group, arrays))
    plans = [study.PlannerResult(n, 7, 49**n, 49**n / 1e7, 3.0) for n in design.sizes]
    return study.Study(design, results, plans)


def verdicts(invented):
    return {c.statement: c.verdict for c in judge(invented)}


def test_verdicts_follow_the_measurements():
    def as_in_the_paper(method, shape, layout):
        if method == "untrained":
            return 9290
        if method.startswith("hql") and layout in ("vertical", "horizontal"):
            return 100_000
        if method.startswith("pg") and layout == "near":
            return 13_000
        return 5 if method in ("shared", "shipped") else 10

    def pg_fails_in_large_groups(method, shape, layout):
        return 10_000 if (method, shape) == ("pg", 8) else as_in_the_paper(method, shape, layout)

    before = verdicts(invented_study(as_in_the_paper, takes_turns=True))
    assert [s for s, verdict in before.items() if verdict != "holds"] == [
        "Hysteretic Q-learning varies much more, and its worst case is much worse.",
        "The two do similarly with most obstacles.",
    ]
    after = verdicts(invented_study(pg_fails_in_large_groups, takes_turns=False))
    assert {s[:19]: verdict for s, verdict in after.items() if verdict != before[s]} == {
        "Groups of 2 to 8 al": "holds in part",
        "The training time t": "does not hold",
        "Each agent takes ev": "does not hold",
    }


def test_a_model_that_trained_among_obstacles_wins_no_verdict():
    def only_the_shipped_model_copes(method, shape, layout):
        return 5 if method == "shipped" else 1000 if method == "shared" else 100

    claims = judge(invented_study(only_the_shipped_model_copes, takes_turns=True))
    assert [claim.verdict for claim in claims[-2:]] == ["does not hold"] * 2


def test_groups_are_trained_again_once_a_learner_is_edited(monkeypatch):
    def keys():
        with pytest.raises(LookupError) as stop:
            study.run_study(study.QUICK, None, 1, print)
        return set(stop.value.args)

    def give_up(work, jobs, **_):
        raise LookupError(*jobs)

    monkeypatch.setattr(study, "run_jobs", give_up)
    monkeypatch.setattr(study.training, "compile_learners", lambda: None)
    before, read = keys(), Path.read_bytes
    assert keys() == before
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == "pg.py"))
    assert not keys() & before


@pytest.mark.slow
def test_the_command_writes_a_whole_report(hexpatrol, tmp_path, monkeypatch):
    tiny = replace(study.QUICK, starts=5, effort=0.002, square_cap=300, other_cap=300)
    monkeypatch.setattr(study, "QUICK", tiny)
    monkeypatch.setattr(study, "_LONGEST_TRAIL", 3)
    result = hexpatrol(
        "reproduce", "formation", "--quick", "--workers", 1, "--out", tmp_path, "--json"
    ).json

    def rows(name):
        with (tmp_path / name).open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    assert rows("claims.csv") == result["claims"]
    groups, episodes = rows("groups.csv"), rows("episodes.csv")
    assert len(groups) == 2 * (7 * 6 + 2 * 4 + 2)
    means = np.array([int(row["steps"]) for row in episodes]).reshape(-1, 5).mean(axis=1)
    assert means.tolist() == [float(row["mean"]) for row in groups]
    assert float(rows("planner.csv")[0]["mean_steps"]) == 52 / 48
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "ignore its verdicts" in page
    assert page.count("<img") == len(list(tmp_path.glob("*.png"))) == 7
    with Image.open(tmp_path / "animation.gif") as animation:
        assert animation.n_frames == 4
