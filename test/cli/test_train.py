import csv
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hexpatrol.policies.model_file import load_model

QUICK = {
    "neat": ["--population", 10, "--generations-per-round", 1, "--episodes-per-genome", 2],
    "ddpg": ["--layers", "8,8", "--warm-up", 0, "--episodes-per-round", 1],
}
LENGTH = {"neat": "--generations", "ddpg": "--episodes"}


def words(out, rounds=2, kind="neat"):
    flags = [*QUICK[kind], LENGTH[kind], rounds, "--steps", 10, "--out", out]
    return ["train", kind, *map(str, flags)]


@pytest.mark.parametrize("kind", QUICK)
def test_the_model_flies_and_its_recorded_command_makes_it_again(hexpatrol, tmp_path, kind):
    out, again = tmp_path / "my model.safetensors", tmp_path / "again.safetensors"
    result = hexpatrol(*words(out, kind=kind), "--seed", 3, "--json")
    metadata = load_model(out, "patrol").metadata
    assert (metadata["seed"], metadata["score"]) == (3, result.json["score"])
    assert metadata["scenario"]["steps"] == 10
    assert result.err.count("best") == 3
    with (tmp_path / "my model.curve.csv").open() as file:
        assert [row["round"] for row in csv.DictReader(file)] == ["0", "1", "2"]
    assert (tmp_path / "my model.curve.png").read_bytes().startswith(b"\x89PNG")
    assert hexpatrol("eval", "--policy", out, "--steps", 5, "--json").json["final"] > 0

    assert hexpatrol(*shlex.split(metadata["command"])[1:], "--out", again).status == 0
    assert again.read_bytes() == out.read_bytes()


def test_a_run_that_the_last_release_began_goes_on_as_if_unbroken(hexpatrol, tmp_path):
    for name in ("neat.checkpoint", "neat.safetensors"):
        shutil.copy(Path(__file__).parents[1] / "released" / name, tmp_path)
    resumed, whole = tmp_path / "neat.safetensors", tmp_path / "whole.safetensors"
    assert hexpatrol("eval", "--policy", resumed, "--steps", 5, "--json").json["final"] > 0
    outcome = hexpatrol(*words(resumed, rounds=3), "--json")
    assert outcome.err.count("best") == 3  # the saved round and two more
    assert outcome.json["score"] == hexpatrol(*words(whole, rounds=3), "--json").json["score"]


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_from_its_checkpoint(hexpatrol, tmp_path, stop):
    out, whole = tmp_path / "stopped.safetensors", tmp_path / "whole.safetensors"
    command = [sys.executable, "-m", "hexpatrol", *words(out, rounds=10_000)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        for _ in range(3):
            assert "generations" in process.stderr.readline()
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)

    done = len(load_model(out.with_suffix(".checkpoint"), "checkpoint").metadata["curve"]) - 1
    assert hexpatrol(*words(out, done + 2), "--json").json["resumed_at_round"] == done >= 2
    hexpatrol(*words(whole, done + 2))
    assert out.read_bytes() == whole.read_bytes()


def test_a_checkpoint_of_another_run_is_neither_used_nor_lost(hexpatrol, tmp_path):
    out, checkpoint = tmp_path / "m.safetensors", tmp_path / "m.checkpoint"
    hexpatrol(*words(out))
    saved = checkpoint.read_bytes()
    for arguments, cause in (
        ([*words(out), "--seed", 5], "seed 0, not 5"),
        ([*words(out), "--survival", 0.5], "survival 0.2, not 0.5"),
        ([*words(out), "--wind", 1], "wind_m_s the default, not 1"),
        (words(out, kind="ddpg"), "the learner neat, not ddpg"),
    ):
        result = hexpatrol(*arguments)
        assert result.status == 2 and cause in result.err and "--replace" in result.err
        assert checkpoint.read_bytes() == saved

    checkpoint.write_bytes(saved[:-9])
    assert "m.checkpoint: damaged" in hexpatrol(*words(out)).err
    assert hexpatrol(*words(out), "--restart", "--json").json["resumed_at_round"] is None


def test_a_model_trained_in_another_way_is_replaced_only_on_request(hexpatrol, tmp_path):
    out = tmp_path / "m.safetensors"
    hexpatrol(*words(out))
    model = out.read_bytes()
    other_seed = [*words(out, rounds=1), "--seed", 5]
    assert "trained in another way" in hexpatrol(*other_seed, "--restart").err
    out.with_suffix(".checkpoint").rename(tmp_path / "kept")
    for arguments in (
        words(out, rounds=1),
        ["train", "scout", "--out", out],
        ["formation", "train", "--out", out],
    ):
        result = hexpatrol(*arguments)
        assert result.status == 2 and "--replace" in result.err
    assert out.read_bytes() == model

    (tmp_path / "kept").rename(out.with_suffix(".checkpoint"))
    assert hexpatrol(*other_seed, "--replace", "--json").json["resumed_at_round"] is None
    assert load_model(out, "patrol").metadata["seed"] == 5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ddpg", "--gamma", "2"], "gamma"),
        (["ddpg", "--layers", "400,x"], "layers"),
        (["neat", "--population", "1"], "population"),
        (["neat", "--stop-at", "nan"], "--stop-at"),
        (["neat", "--out", "notes.txt"], "must end in .safetensors"),
    ],
)
def test_mistakes_are_named(hexpatrol, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    result = hexpatrol("train", *arguments)
    assert result.status == 2 and cause in result.err
    assert not list(tmp_path.iterdir())
