import csv
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hexpatrol.experiments import batch
from hexpatrol.experiments.run import prepare
from hexpatrol.experiments.statistics import estimate
from hexpatrol.world.scenario import load_scenario
from plain_patrol import PlainPatrol

EXAMPLE = Path(__file__).parents[2] / "examples" / "momentum.py"


def read_trace(path):
    with path.open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def test_anyone_can_score_a_run_again_from_its_trace(hexpatrol, tmp_path):
    trace = tmp_path / "trace.csv"
    options = ["--policy", "greedy,trail", "--noise", "both", "--episodes", 2, "--steps", 30]
    summary = hexpatrol("eval", *options, "--trace", trace, "--json").json
    assert trace.read_text().startswith("episode,step,agent,x,y,vx,vy,total\n0,0,0,")
    finals = []
    for episode in np.reshape(read_trace(trace), (2, 30, 3)):
        plain = PlainPatrol([(row["x"], row["y"]) for row in episode[0]])
        for rows in episode:
            np.testing.assert_allclose([(r["x"], r["y"]) for r in rows], plain.positions, atol=1e-9)
            total = plain.step([math.atan2(row["vy"], row["vx"]) for row in rows])
            assert rows[0]["total"] == pytest.approx(total, abs=1e-9)
        finals.append(total)
    assert summary["final"] == pytest.approx(np.mean(finals))
    assert summary["cells"] == 56


def test_a_real_site_has_degrees_in_its_trace(hexpatrol, real_sites, tmp_path):
    site, trace = real_sites / "hotosm_aoi.geojson", tmp_path / "trace.csv"
    options = ["--site", site, "--policy", "trail", "--episodes", 1, "--steps", 5]
    summary = hexpatrol("eval", *options, "--trace", trace, "--json").json
    assert summary["cells"] == pytest.approx(1_143_485 / (15**2 * 3**0.5 / 2), rel=0.01)
    assert all(8.463 < r["lat"] < 8.474 and -13.203 < r["lon"] < -13.191 for r in read_trace(trace))


def test_results_do_not_depend_on_the_batch(monkeypatch):
    run = prepare(load_scenario(policy="greedy,random,trail", noise="both", episodes=7, steps=40))
    whole = batch.evaluate(run).total_curves
    monkeypatch.setattr(batch, "BATCH_ROWS", 6)
    assert (batch.evaluate(run).total_curves == whole).all()
    assert (batch.evaluate(run, [5]).total_curves[0] == whole[5]).all()
    assert len(np.unique(whole[:, -1])) == 7


def test_policies_get_the_same_starts_under_one_seed(hexpatrol, tmp_path):
    def starts(policy, seed):
        trace = tmp_path / "trace.csv"
        hexpatrol("eval", "--policy", policy, "--seed", seed, "--steps", 1, "--trace", trace)
        return [(row["x"], row["y"]) for row in read_trace(trace)]

    assert starts("greedy", 1) == starts("trail", 1) != starts("trail", 2)


def test_the_table_has_intervals_and_the_plot_is_drawn(hexpatrol, tmp_path):
    outcome = hexpatrol("eval", "--policy", EXAMPLE, "--plot", tmp_path / "new" / "run.png")
    assert "momentum, 3 agents" in outcome.out
    assert "stuck together" in outcome.out
    assert outcome.out.count("±") == 10
    assert (tmp_path / "new" / "run.png").read_bytes().startswith(b"\x89PNG")


def test_the_interval_is_students():
    assert estimate([1, 2, 3, np.nan]) == pytest.approx((2, 4.303 / 3**0.5, 3), abs=1e-3)


def test_eval_loads_neither_ros_nor_torch():
    program = (
        "import atexit, sys\n"
        "atexit.register(lambda: print(sorted({'rclpy', 'torch', 'numba'} & set(sys.modules))))\n"
        "from hexpatrol.cli.main import main\n"
        "main(['eval', '--json', '--episodes', '1'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.splitlines()[-1] == "['numba']"


@pytest.mark.parametrize("command", ["eval", "sim"])
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--policy gredy", "Did you mean 'greedy'"),
        ("--policy absent.py", "no such policy file"),
        ("--scenario papr", "Did you mean 'paper'"),
        ("--noise stat", "Did you mean 'state'"),
        ("--agents -1", "agents"),
        ("--agents 1 --policy greedy,trail", "2 policies"),
        ("--hex-size nan", "hex_size"),
        ("--hex-size inf", "hex_size"),
        ("--hex-size 0.01", "limit"),
        ("--hex-size 0.15", "limit of 250,000"),
        ("--steps 99999999999", "steps"),
        ("--fail 1", "AGENT@STEP"),
        ("--fail 1@200", "step 200 never comes"),
        ("--blackout 200:300", "blackout: step 200 never comes"),
        ("--site absent.geojson", "absent.geojson"),
        ("--site example --hex-size 5000 --plot x.txt", "no cells|must end in"),
        ("--trace .", "not a regular file"),
        ("--trace x.png --plot x.png", "already"),
        ("--agnets 3", "agents"),
    ],
)
def test_a_mistake_gets_status_2_and_its_cause(hexpatrol, command, flags, cause):
    outcome = hexpatrol(command, *flags.split(), "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert any(words in outcome.err for words in cause.split("|"))


@pytest.mark.parametrize("command", ["eval", "sim"])
def test_an_output_never_replaces_the_scenario_file(hexpatrol, tmp_path, command):
    scenario = tmp_path / "mine.yaml"
    scenario.write_text("agents: 2")
    outcome = hexpatrol(command, "--scenario", scenario, "--trace", scenario)
    assert (outcome.status, scenario.read_text()) == (2, "agents: 2")
    assert "it is an input" in outcome.err


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("    def act(self, view): return 1 / 0", "mine.py, line 3: ZeroDivisionError"),
        ("    def act(self, view): return [1, 0]", "must return shape (300, 2)"),
        ("    def act(self, view): return view.position_m", "declare sees = 'position'"),
        ("    sees = 'global'\n    def act(self, view): pass", "unknown sees 'global'"),
        ("    pass", "exactly one subclass"),
        ("    def act(", "SyntaxError"),
    ],
)
def test_a_faulty_policy_is_named_and_an_old_trace_survives(hexpatrol, tmp_path, body, cause):
    policy, trace = tmp_path / "mine.py", tmp_path / "trace.csv"
    policy.write_text(f"from hexpatrol.policies import Policy\nclass Mine(Policy):\n{body}\n")
    trace.write_text("earlier")
    outcome = hexpatrol("eval", "--policy", policy, "--trace", trace, "--replace")
    assert outcome.status == 2
    assert cause in outcome.err
    assert [path.read_text() for path in tmp_path.glob("*.csv")] == ["earlier"]


def test_a_policy_that_prints_or_gives_nan_leaves_the_json_whole(hexpatrol, tmp_path):
    policy = tmp_path / "noisy.py"
    policy.write_text(
        "from hexpatrol.policies import Policy\nprint('loaded')\nclass Noisy(Policy):\n"
        "    def act(self, view):\n        print('acting')\n"
        "        return view.values[:, :2] * float('nan')\n"
    )
    summary = hexpatrol("eval", "--policy", policy, "--episodes", 2, "--steps", 5, "--json").json
    assert summary["missed_actions"] == 2 * 5 * 3
