import csv

import numpy as np
import pytest

from hexpatrol.formation.policy import load_policy, shipped_model_path
from hexpatrol.policies.model_file import Model, save_model


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_users_own_shape_and_layout_go_from_training_to_a_trace(hexpatrol, tmp_path):
    (tmp_path / "ell.txt").write_text("#.\n##\n")
    (tmp_path / "yard.txt").write_text("......\n..#...\n......\n......\n")
    given = ["--layout", "yard.txt", "--json"]
    trained = hexpatrol(
        "formation", "train", "--shape", "ell.txt", "--effort", 0.05, "--out", "new/ell", *given
    ).json
    assert trained["capped"] == 0
    assert "--shape=ell.txt --learner=shared --seed=0" in load_policy("new/ell").metadata["command"]

    score = hexpatrol(
        "formation", "eval", "--model", "new/ell", "--episodes", 9, "--trace", "t.csv", *given
    ).json
    with (tmp_path / "t.csv").open() as file:
        rows = np.array([list(map(int, row.values())) for row in csv.DictReader(file)])
    episodes = [rows[rows[:, 0] == episode] for episode in range(9)]
    steps = [episode[-1, 1] for episode in episodes]
    assert [score[key] for key in ("median", "mean", "worst", "capped")] == [
        np.median(steps), np.mean(steps), max(steps), 0,
    ]  # fmt: skip
    for episode in episodes:
        cells = episode[-3:, 3:]
        assert sorted((cells - cells.min(axis=0)).tolist()) == [[0, 0], [0, 1], [1, 0]]


def test_eval_uses_the_size_that_the_model_trained_on(hexpatrol):
    hexpatrol("formation", "train", "--shape", "pair", "--size", 3, "--effort", 0.01, "--out", "m")
    scores = [
        hexpatrol("formation", "eval", "--model", "m", *size, "--json").json
        for size in ([], ["--size", 3], ["--size", 5])
    ]
    assert scores[0] == scores[1] != scores[2]


def test_training_that_never_reaches_the_goal_saves_nothing(hexpatrol, tmp_path):
    (tmp_path / "model").write_text("an earlier model")
    status, out, err = hexpatrol(
        "formation",
        "train",
        "--shape",
        "ring",
        "--learner",
        "pg",
        "--effort",
        0.01,
        "--replace",
        "--out",
        "model",
    )
    assert (status, out) == (2, "")
    assert "never reached the goal" in err
    assert (tmp_path / "model").read_text() == "an earlier model"


def test_plan_and_export(hexpatrol, tmp_path):
    plan = hexpatrol("formation", "plan", "--shape", "pair", "--size", 3, "--json").json
    # Of 48 starts, only the 4 in opposite corners need a second step.
    assert plan["version"] == 1
    assert (plan["starts"], plan["mean"], plan["worst"]) == (48, 52 / 48, 2)
    assert "49 states" in hexpatrol("formation", "export", "--size", 3, "--out", "p.dpomdp").out
    assert "agents: 2" in (tmp_path / "p.dpomdp").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train --shape ragged.txt --out m", "ragged.txt: ragged rows"),
        ("train --shape empty.txt --out m", "empty.txt: the file is empty"),
        ("train --shape sqare --out m", "Did you mean 'square'"),
        ("train --learner dqn --out m", "unknown learner"),
        ("train --learner pg --obstacles --out m", "--obstacles is for shared"),
        ("train --soft --out m", "--soft is for pg and hql"),
        ("train --effort nan --out m", "--effort"),
        ("train --size 9999 --out m", "size"),
        ("train --shape ell.txt --out ell.txt", "it is an input"),
        ("eval --layout split.txt", "walls agents apart"),
        ("eval --model ring --size 2", "fits nowhere"),
        ("eval --model patrol.safetensors", "this is a patrol model"),
        ("eval --model ddpg", "this is a patrol model"),
        ("eval --model ell.txt", "not a hexpatrol model"),
        ("eval --shape ell.txt", "no model is shipped"),
        ("eval --shape ring --model square", "not the shape 'ring'"),
        ("eval --episodes 0", "episodes"),
        ("eval --seed -1", "seed"),
        ("plan --shape ring", "too large"),
    ],
)
def test_bad_input_ends_with_its_cause(hexpatrol, tmp_path, arguments, cause):
    files = {"ragged": "##\n#", "empty": "", "ell": "#.\n##", "split": "..#..\n..#.."}
    for name, text in files.items():
        (tmp_path / f"{name}.txt").write_text(text)
    save_model(tmp_path / "patrol.safetensors", Model("patrol", "ddpg", {"w": np.ones(1)}, {}))
    status, out, err = hexpatrol("formation", *arguments.split())
    assert (status, out) == (2, "")
    assert cause in err


@pytest.mark.parametrize("policy", ["square", shipped_model_path("square")], ids=["name", "file"])
def test_the_patrol_refuses_a_formation_model(hexpatrol, policy):
    status, _, err = hexpatrol("eval", "--policy", policy)
    assert status == 2
    assert "this is a formation model" in err
