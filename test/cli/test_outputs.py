"""Nothing that cannot be made again is overwritten, and a failure to write is a plain message."""

import resource
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from conftest import ROOT
from full_disk import files_limited_to
from hexpatrol.errors import UserError
from hexpatrol.experiments.trace import Trace, open_log, step_rows
from hexpatrol.files import unused_path, write_text
from hexpatrol.nodes.formation.plans import plan_formation
from hexpatrol.nodes.patrol.plans import plan_sim
from hexpatrol.reports.figures.style import is_figure, new_figure, save_figure
from hexpatrol.world.arena import load_arena
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World
from site_drawings import box, feature, geojson

EVAL = ("eval", "--steps", 4, "--episodes", 1)
SITE = ("site", "example", "--hex-size", 60)
RECORD = '{"utc": "2025-05-01T10:00:00.000+00:00", "version": 1}\n'
WRITERS = {
    "trace.csv": (*EVAL, "--trace"),
    "cells.csv": (*EVAL, "--cells"),
    "page.html": (*EVAL, "--report"),
    "site.csv": (*SITE, "--cells"),
    "site.geojson": (*SITE, "--cells"),
    "shape.csv": ("formation", "eval", "--episodes", 1, "--trace"),
    "pair.dpomdp": ("formation", "export", "--size", 2, "--out"),
}
SLOW_WRITERS = {
    "run.png": (*EVAL, "--plot"),
    "site.png": (*SITE, "--plot"),
    "size.png": ("size", "--revisit", 100, "--plot"),
    "ranking.md": ("rank", "--out"),
    "model.safetensors": ("train", "scout", "--out"),
    "shape.safetensors": ("formation", "train", "--out"),
    "sim.csv": ("sim", "--trace"),
    "shape_sim.csv": ("formation", "sim", "--trace"),
}


@pytest.mark.parametrize("name", WRITERS | SLOW_WRITERS)
def test_another_file_is_refused(hexpatrol, tmp_path, name):
    path = tmp_path / name
    path.write_text(RECORD)
    outcome = hexpatrol(*(WRITERS | SLOW_WRITERS)[name], path)
    assert outcome.status == 2
    assert str(path) in outcome.err and "--replace" in outcome.err
    assert path.read_text() == RECORD and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", WRITERS)
def test_a_command_replaces_its_own_output_unless_the_disk_is_full(hexpatrol, tmp_path, name):
    path = tmp_path / name
    path.write_text(RECORD)
    path.chmod(0o640)
    assert hexpatrol(*WRITERS[name], path, "--replace").status == 0
    first = path.stat()
    assert hexpatrol(*WRITERS[name], path).status == 0
    assert path.stat().st_ino != first.st_ino and stat.S_IMODE(path.stat().st_mode) == 0o640

    content = path.read_bytes()
    with files_limited_to(10):
        outcome = hexpatrol(*WRITERS[name], path)
    assert (outcome.status, outcome.err) == (2, f"hexpatrol: cannot write {path}: File too large\n")
    assert path.read_bytes() == content and list(tmp_path.iterdir()) == [path]


def test_the_shipped_ranking_is_an_earlier_output_of_rank(hexpatrol, tmp_path):
    page = shutil.copy(ROOT / "docs" / "ranking.md", tmp_path)
    site = tmp_path / "yard.geojson"
    site.write_text(geojson(feature(box(0, 0, 40, 40))))
    words = ("rank", "--policy", "trail", "--site", site, "--episodes", 2, "--workers", 1)
    assert [hexpatrol(*words, "--out", page).status for _ in range(2)] == [0, 0]


def test_an_output_of_another_kind_or_a_read_only_one_is_kept(hexpatrol, tmp_path):
    path = tmp_path / "run.csv"
    assert hexpatrol(*EVAL, "--trace", path).status == 0
    assert "not an earlier output of this kind" in hexpatrol(*EVAL, "--cells", path).err
    path.chmod(0o444)
    assert "is read-only" in hexpatrol(*EVAL, "--trace", path).err


@pytest.mark.parametrize("suffix", [".png", ".svg", ".pdf", ".jpg", ".tif", ".eps"])
def test_our_pictures_are_told_from_others_made_with_matplotlib(tmp_path, suffix):
    figure, path = new_figure(1, 1), tmp_path / f"picture{suffix}"
    figure.savefig(path)
    assert not is_figure(path)
    save_figure(figure, path)
    assert is_figure(path)
    with files_limited_to(10), pytest.raises(UserError, match="cannot write"):
        save_figure(figure, path)


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_never_replaced(hexpatrol, tmp_path, link):
    scenario, alias = tmp_path / "mine.yaml", tmp_path / "alias.csv"
    scenario.write_text("agents: 2\n")
    link(alias, scenario)
    for command in ((*EVAL, "--trace"), (*SITE, "--cells")):
        outcome = hexpatrol(*command, alias, "--scenario", scenario, "--replace")
        assert outcome.status == 2 and "is an input" in outcome.err


@pytest.mark.parametrize("plan", [plan_sim, plan_formation])
def test_a_launch_replaces_a_file_or_a_bag_only_when_told_to(tmp_path, plan):
    record, bag = tmp_path / "flight.jsonl", tmp_path / "bag"
    record.write_text(RECORD)
    bag.mkdir()
    (bag / "bag.mcap").write_text("a bag")
    for options in ({"trace": str(record)}, {"record": str(bag)}):
        with pytest.raises(UserError, match="replace:=true"):
            plan(options | {"replace": "false"})
        assert plan(options | {"replace": "true"}).processes[0].parameters["replace"] == "true"
    with pytest.raises(UserError, match="not a bag"):
        plan({"record": str(tmp_path), "replace": "true"})


def test_a_record_gets_a_new_name(tmp_path):
    for _ in range(3):
        write_text(unused_path(tmp_path, "alpha", ".log"), "started")
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "alpha.2.log",
        "alpha.3.log",
        "alpha.log",
    ]


def test_a_trace_with_a_gap_never_appears(tmp_path):
    scenario = load_scenario(agents=1_000)
    world = World(load_arena(scenario), scenario)
    rows = step_rows(world, world.positions_m)[0]
    with (
        pytest.raises(UserError, match="cannot write"),
        open_log(Trace, tmp_path / "trace.csv", world.arena) as trace,
        pytest.raises(UserError, match="too large"),
        files_limited_to(10),
    ):
        trace.write(0, 0, rows)
    assert not list(tmp_path.iterdir())


def test_a_full_disk_under_standard_output_is_a_message(tmp_path):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    command = [sys.executable, "-m", "hexpatrol", "--version"]
    with (tmp_path / "out.txt").open("w") as file:
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, preexec_fn=fill_disk)
    assert (done.returncode, done.stderr) == (2, b"hexpatrol: cannot write: File too large\n")


@pytest.mark.ros
def test_a_full_disk_ends_a_simulation_without_a_traceback(tmp_path):
    pytest.importorskip("rclpy")
    trace = tmp_path / "trace.csv"
    command = [sys.executable, "-m", "hexpatrol", "sim", "--rate", "0", "--trace", trace]
    # Fast DDS keeps its shared memory in files, so the disk fills only once the run has begun.
    with subprocess.Popen([*command, "--steps", "100000"], stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(f.stat().st_size for f in tmp_path.iterdir()):
            time.sleep(0.05)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, 0))
        said = process.stderr.read().decode()
    assert process.returncode == 2 and said.endswith(f"cannot write {trace}: File too large\n")
    assert 'File "' not in said and not list(tmp_path.iterdir())


def test_a_tilde_that_the_shell_left_is_the_home_folder(hexpatrol, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.csv").write_text(RECORD)
    assert "--replace" in hexpatrol(*EVAL, "--trace=~/mine.csv").err


@pytest.mark.parametrize("name", ["~no-such-user/x", "x\0y/x", "x" * 300 + "/x", "loop/x"])
def test_an_impossible_path_is_a_message(hexpatrol, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("loop").symlink_to("loop")
    commands = [(*EVAL, f"--{flag}") for flag in ("scenario", "site", "policy", "trace")]
    commands += [("formation", "eval", f"--{flag}") for flag in ("shape", "model", "layout")]
    commands += [("sim", "--record"), ("formation", "export", "--out")]
    # No command line can hold a NUL.
    for command in commands if "\0" not in name else ():
        assert hexpatrol(*command, f"{name}.csv").status == 2, command
    for key in ("site", "no_fly", "policy"):
        Path("mine.yaml").write_text(f'{key}: "{name}.kml"'.replace("\0", r"\0"))
        assert hexpatrol(*EVAL, "--scenario", "mine.yaml").status == 2, key
