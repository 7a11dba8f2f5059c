import csv
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from matplotlib.figure import Figure
from scipy import stats

from hexpatrol.errors import UserError
from hexpatrol.experiments.parallel import cluster, fingerprint, runs
from hexpatrol.experiments.parallel.pool import Store
from hexpatrol.experiments.sweep import load_sweep
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.world.scenario import load_scenario
from site_drawings import WALES, box, feature, geojson, save
from terrain_files import slope, write_terrain

GRID = """
settings: {episodes: 6, steps: 30, seed: 4}
grid:
  policy: [greedy, random, [ddpg, neat]]
  agents: [2, 3]
  half_life_s: [60, 120]
plots: steady
"""
SMALL = "settings: {episodes: 2, steps: 5}\ngrid: {agents: [1, 2]}\n"
# Hangs in a team of three for as long as HANG is set, so that a sweep can be stopped midway.
HANGING = """
import os, time
from hexpatrol.policies import Policy
class Wander(Policy):
    def act(self, view):
        if self.briefing.rows == 3 * 4 and os.environ.get("HANG"):
            time.sleep(200)
        return view.random(2) - 0.5
"""
HANGING_GRID = "settings: {episodes: 4, steps: 9, policy: own.py}\ngrid: {agents: [1, 2, 3]}\n"


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def tables(folder):
    return [(folder / name).read_bytes() for name in ("episodes.csv", "summary.csv")]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def sweep(hexpatrol, tmp_path):
    def run(text, *flags, out="out"):
        (tmp_path / "grid.yaml").write_text(text)
        where = () if "--cluster" in flags or "--workers" in flags else ("--workers", 1)
        return hexpatrol("sweep", tmp_path / "grid.yaml", "--out", tmp_path / out, *where, *flags)

    return run


def test_the_tables_hold_evals_numbers_and_paired_intervals(sweep, hexpatrol, tmp_path):
    assert sweep(GRID, "--json").json["points"] == 12
    assert (tmp_path / "out/steady.png").read_bytes().startswith(b"\x89PNG")

    def at(table, policy):
        point = {"policy": policy, "agents": "3", "half_life_s": "60"}
        return [row for row in rows(tmp_path / "out" / table) if point.items() <= row.items()]

    (summary,) = [row for row in at("summary.csv", "ddpg,neat") if row["metric"] == "steady"]
    flags = ["--policy", "ddpg,neat", "--half-life", 60, "--steps", 30, "--seed", 4]
    expected = hexpatrol("eval", *flags, "--episodes", 6, "--json").json
    assert float(summary["mean"]) == pytest.approx(expected["steady"])
    assert float(summary["ci95"]) == pytest.approx(expected["ci95"]["steady"])

    mixed, greedy = (
        [float(row["steady"]) for row in at("episodes.csv", policy)]
        for policy in ("ddpg,neat", "greedy")
    )
    interval = float(summary["difference"]) + np.array([-1, 1]) * float(summary["difference_ci95"])
    assert summary["baseline"] == "policy greedy"
    assert interval == pytest.approx(stats.ttest_rel(mixed, greedy).confidence_interval())


def test_results_depend_neither_on_workers_nor_on_the_size_of_a_job(sweep, tmp_path, monkeypatch):
    assert sweep(GRID).status == 0
    monkeypatch.setitem(runs.DECISIONS_PER_JOB, "local", 250)
    assert sweep(GRID, "--workers", 2, "--json", out="cut").json["jobs"] == 30
    whole, cut = (rows(tmp_path / name / "episodes.csv") for name in ("out", "cut"))
    for name in ("final", "steady", "worst_idleness_s"):
        assert [float(row[name]) for row in cut] == pytest.approx([float(r[name]) for r in whole])


def test_only_jobs_that_are_intact_and_unchanged_are_reused(sweep, tmp_path):
    grid = "settings: {{episodes: 2, steps: 5}}\ngrid: {{scenario: [{}]}}\nplots: []"

    def reused(scenarios, *flags):
        return sweep(grid.format(scenarios), "--json", "--replace", *flags).json["reused_jobs"]

    (tmp_path / "own.yaml").write_text("gain: 4")
    assert reused("paper, own.yaml") == 0
    assert reused("paper, paper_figures, own.yaml") == 2
    (tmp_path / "own.yaml").write_text("gain: 3")
    assert reused("paper, own.yaml") == 1
    for part in (tmp_path / "out/jobs").iterdir():
        part.write_bytes(part.read_bytes()[:-1])
    assert reused("paper") == 0
    assert reused("paper", "--restart") == 0


def test_a_model_that_was_trained_again_is_run_again(sweep, tmp_path):
    grid = "settings: {episodes: 2, steps: 5}\ngrid: {policy: [m.safetensors]}\nplots: []"
    for kind, reused in (("neat", 0), ("neat", 1), ("ddpg", 0)):
        model = runs.models_dir() / f"{kind}.safetensors"
        (tmp_path / "m.safetensors").write_bytes(model.read_bytes())
        assert sweep(grid, "--json").json["reused_jobs"] == reused


def test_no_job_is_reused_once_any_module_or_a_library_has_changed(sweep, tmp_path, monkeypatch):
    def reused():
        return sweep(SMALL + "plots: []", "--json").json["reused_jobs"]

    module = tmp_path / "hexpatrol/any/new/place.py"
    module.parent.mkdir(parents=True)
    module.write_text("ROWS = 1")
    monkeypatch.setattr(fingerprint, "PACKAGE", tmp_path / "hexpatrol")
    assert [reused(), reused()] == [0, 2]
    module.write_text("ROWS = 2")
    assert [reused(), reused()] == [0, 2]
    before = fingerprint.fingerprint()
    monkeypatch.setattr(fingerprint.metadata, "version", lambda library: "0.1")
    assert reused() == 0
    assert f"numpy is 0.1, not {np.__version__}" in fingerprint.differences(before)


def test_what_a_policy_reads_from_its_folder_counts_as_its_own(tmp_path, monkeypatch):
    for name in ("sweep_helper.py", "weights.txt", ".secret", "unread.txt"):
        (tmp_path / name).write_text("import yaml")
    reads = f"[open(f'{tmp_path}/{{name}}').close() for name in ('weights.txt', '.secret')]"
    (tmp_path / "own.py").write_text(f"import sweep_helper\n{reads}\n{HANGING}")
    monkeypatch.syspath_prepend(tmp_path)
    campaign = runs.Campaign([load_scenario(policy=str(tmp_path / "own.py"), steps=2, episodes=1)])
    assert {path.name for path in campaign.inputs} == {"own.py", "sweep_helper.py", "weights.txt"}
    assert fingerprint.imported_libraries(campaign.inputs) == {"PyYAML"}
    (tmp_path / "weights.txt").write_text("trained further")
    with pytest.raises(UserError, match="not the same as when this run started"):
        campaign.run(workers=1)


def test_the_summary_says_what_each_point_leaves_out(sweep, hexpatrol, tmp_path):
    grid = "settings: {site: example, policy: greedy, episodes: 1, steps: 2}\nplots: []\n"
    printed = sweep(grid + "grid: {hex_size_m: [40, 90]}").out
    flags = ["--site", "example", "--policy", "greedy", "--episodes", 1, "--steps", 2, "--json"]
    shares = {r["hex_size_m"]: r["uncovered_share"] for r in rows(tmp_path / "out/summary.csv")}
    for size_m, share in shares.items():
        assert (
            float(share) == hexpatrol("eval", *flags, "--hex-size", size_m).json["uncovered_share"]
        )
    assert f"Up to {max(map(float, shares.values())):.1%} of the area" in printed


def names(folder):
    return {path.name for path in folder.iterdir()} - {"jobs", ".hexpatrol.json"}


def test_a_different_sweep_needs_replace_which_clears_only_our_files(sweep, tmp_path):
    out, other = tmp_path / "out", SMALL.replace("[1, 2]", "[2, 3]") + "plots: []"
    assert sweep(SMALL + "plots: [steady, peak]").status == 0
    before = tables(out)
    (out / "final.png").write_text("the user's own")
    (out / "peak.png").write_text("ours, with the user's notes")
    result = sweep(other, "--restart")
    assert result.status == 2 and "different run" in result.err and "--replace" in result.err
    assert tables(out) == before
    assert sweep(other, "--replace", "--json").json["reused_jobs"] == 1
    assert names(out) == {"summary.csv", "episodes.csv", "final.png", "peak.png"}
    assert len(list(out.glob("jobs/*"))) == 2 and tables(out) != before

    assert sweep(other).status == 0
    (out / "summary.csv").write_text("annotated")
    assert sweep(other).status == 2 and (out / "summary.csv").read_text() == "annotated"


def test_results_without_a_record_are_known_by_their_looks(sweep, hexpatrol, tmp_path):
    out = tmp_path / "out"
    assert sweep(SMALL + "plots: [peak]").status == 0
    (out / ".hexpatrol.json").unlink()  # as version 1 left it
    Figure().savefig(out / "final.png")
    assert "not recorded" in sweep(SMALL + "plots: []").err
    for paper in ("patrol", "formation"):
        assert "--replace" in hexpatrol("reproduce", paper, "--out", out).err
    assert sweep(SMALL + "plots: []", "--replace").status == 0
    assert names(out) == {"summary.csv", "episodes.csv", "final.png"}


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_sweep_leaves_no_process_and_resumes(sweep, tmp_path, stop):
    (tmp_path / "own.py").write_text(HANGING)
    grid = HANGING_GRID + "plots: []"
    assert sweep(grid, out="whole").status == 0
    command = [sys.executable, "-m", "hexpatrol", "sweep", "grid.yaml", "--out=out", "--workers=2"]
    environment = os.environ | {"HANG": "1"}
    with psutil.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE) as process:
        wait_for(lambda: len(list(tmp_path.glob("out/jobs/[!.]*.part"))) == 2)
        assert len(process.children()) >= 2
        process.send_signal(stop)
        # Workers share this pipe, so it ends only when they all have.
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert sweep(grid, "--json").json["reused_jobs"] == 2
    assert tables(tmp_path / "out") == tables(tmp_path / "whole")


@pytest.mark.slow
@pytest.mark.timeout(480)
def test_ray_gives_the_sweep_that_was_asked_for_or_says_why_not(sweep, tmp_path):
    # Ray listens on every interface, so it gets a network of its own, and processes too.
    sealed = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*sealed, "true"], check=False).returncode:
        pytest.skip("this machine allows no network namespace")
    script = Path(__file__).with_name("ray_with_a_doomed_node.py")
    shutil.copy(script.with_name("policy_that_dooms_a_node.py"), tmp_path / "own.py")
    shutil.copy(runs.models_dir() / "ddpg.safetensors", tmp_path / "m.safetensors")
    (tmp_path / "centre.txt").write_text("0.5")
    for name, side in (("site", 0.002), ("zone", 0.0005)):
        ring = [[8, 47], [8 + side, 47], [8 + side, 47 + side], [8, 47 + side], [8, 47]]
        shape = {"type": "Polygon", "coordinates": [ring]}
        (tmp_path / f"{name}.geojson").write_text(json.dumps(shape))
    grid = "settings: {episodes: 4, steps: 20, site: site.geojson, no_fly: zone.geojson}\n"
    grid += "grid: {policy: [own.py, m.safetensors], agents: [1, 2, 3, 4]}\nplots: []"
    assert sweep(grid, out="local").status == 0
    result = subprocess.run(
        [*sealed, sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=450
    )
    assert result.returncode == 0, result.stderr
    printed = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line.get("status") for line in printed] == [2, 2, None, 0, 2], result.stderr
    assert printed[2]["reused_jobs"] == 0
    assert tables(tmp_path / "out") == tables(tmp_path / "local")
    no_cpus, edited, headless = result.stderr.splitlines()  # and no line of Ray's own
    assert "has no CPUs" in no_cpus and "stopped answering" in headless
    assert "on doomed" in edited and "experiments/batch.py differs" in edited
    assert not list(tmp_path.glob("edited/jobs/*"))


def test_workers_need_no_terrain_file_and_the_cache_notices_other_heights(tmp_path, monkeypatch):
    site = save(tmp_path / "site.geojson", geojson(feature(box(-50, -40, 50, 40))))
    store, reused, results = Store(tmp_path / "jobs"), [], []
    for east in (0.1, 0.1, 0.8):
        path = write_terrain(tmp_path / "a.tif", GeoFrame(*WALES), slope(east), (-70, -60, 70, 60))
        scenario = load_scenario(site=site, terrain=path, revisit=100, episodes=1, steps=20)
        campaign, here = runs.Campaign([scenario]), runs.evaluate(runs.prepare(scenario)).metrics
        path.unlink()
        results += campaign.run(store=store, workers=1)
        np.testing.assert_equal({name: results[-1][name] for name in here}, here)
        reused.append(campaign.reused_jobs)
    assert reused == [0, 1, 0]

    def on_a_node(work, jobs, files_of, **_):
        for key, job in jobs.items():
            contents = [path.read_bytes() for path in files_of(job)]
            job.terrain.unlink()
            yield key, work(job, contents)

    monkeypatch.setattr(runs, "on_ray", on_a_node)
    np.testing.assert_equal(campaign.run(cluster="auto"), results[-1:])


def test_a_fault_in_a_users_policy_points_into_its_file(sweep, tmp_path):
    (tmp_path / "own.py").write_text(HANGING.replace("0.5", "half"))
    result = sweep(HANGING_GRID, "--workers", 2)
    assert result.status == 2 and "own.py, line 8: NameError" in result.err


def test_a_cluster_that_is_not_there_is_named(sweep, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert f"nothing answers at {address}" in sweep(GRID, "--cluster", address).err
        silent.listen()
        assert f"no Ray head answers at {address}" in sweep(GRID, "--cluster", address).err
    assert "write HOST:PORT" in sweep(GRID, "--cluster", "local").err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("grid: {agent: [1]}", "Did you mean 'agents'?"),
        ("grid: {wind: [1]}", "wind is called wind_m_s"),
        ("grid: {agents: 3}", "write a list"),
        ("grid: {agents: [1, 1]}", "appears twice"),
        ("grid: {agents: [1, 0]}", "at agents 0"),
        ("grid: {policy: [gredy]}", "Did you mean 'greedy'?"),
        ("grid: {agents: [1]}\nepisodes: 5", "belongs under"),
        ("grid: {agents: [1]}\nsettings: {agents: 2}", "under both"),
        ("grid: {agents: [1]}\nplots: [stedy]", "Did you mean 'steady'?"),
        ("grid: {agents: [1]}\nversion: 2", "newer"),
        ("settings: {agents: 2}", "grid"),
        (f"grid: {{agents: {list(range(1, 200))}, seed: {list(range(99))}}}", "past the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named_before_any_work(sweep, tmp_path, text, cause):
    result = sweep(text)
    assert result.status == 2 and "grid.yaml" in result.err and cause in result.err
    assert not (tmp_path / "out").exists()


def test_exponents_are_numbers_on_an_axis(tmp_path):
    (tmp_path / "grid.yaml").write_text("grid: {state_noise: [1e-2, 2.5E-1, 1, 1.5e1]}")
    assert load_sweep(tmp_path / "grid.yaml").axes == {"state_noise": [0.01, 0.25, 1, 15]}
