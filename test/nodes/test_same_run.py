"""However the nodes are laid out, they give the batch simulator's run."""

import json
from pathlib import Path

import numpy as np
import pytest

from graph_maps import OFFICES

EXAMPLE = Path(__file__).parents[2] / "examples" / "momentum.py"
FOLLOWER = """
import numpy as np
from hexpatrol.policies import Policy

class Follower(Policy):
    sees = "shared"

    def __init__(self, briefing):
        super().__init__(briefing)
        self.steps = 0

    def act(self, view):
        shared, self.steps = view.shared, self.steps + 1
        worth = (shared.idleness_s - shared.scores)[shared.snapshot]
        goals = self.briefing.arena.grid.centres_m[(worth.argmax(axis=1) + self.steps) % 40]
        goals = goals + 0.1 * np.nansum(shared.intents_m[shared.snapshot], axis=(1, 2))
        goals -= 0.1 * np.nansum(shared.positions_m[shared.snapshot], axis=1)
        self.intents_m = np.stack([goals, view.position_m], axis=1)
        return goals - view.position_m
"""
TROUBLE = {
    "fail": "0@10,2@15",
    "join": "0@20,3@5",
    "message_loss": 0.3,
    "message_delay": 1,
    "blackout": "25:33",
    "position_error": 1,
    "wind": 1,
    "gust": 0.5,
}


def flags(options):
    return [word for name, v in options.items() for word in (f"--{name.replace('_', '-')}", v)]


@pytest.fixture
def check(hexpatrol, tmp_path):
    def same_as_eval(options, summary):
        wanted = tmp_path / "eval.csv"
        batch = hexpatrol(
            "eval", *flags(options), "--episodes", 3, "--trace", wanted, "--json"
        ).json
        rows = np.loadtxt(wanted, delimiter=",", skiprows=1)
        trace = np.loadtxt(tmp_path / "nodes.csv", delimiter=",", skiprows=1)
        assert (summary["missed_actions"], summary["faults"]) == (0, {})
        np.testing.assert_allclose(trace, rows[rows[:, 0] == 0], rtol=0, atol=1e-9)
        assert summary.keys() > batch.keys()

    return same_as_eval


@pytest.fixture
def hard_options(tmp_path):
    """Every class of policy, memory, both noises, a site and every kind of failure."""
    (tmp_path / "follower.py").write_text(FOLLOWER)
    policies = f"{tmp_path / 'follower.py'},trail,{EXAMPLE}"
    return TROUBLE | {
        "site": "example",
        "policy": policies,
        "agents": 4,
        "noise": "both",
        "steps": 40,
        "seed": 11,
    }


def test_sim(graph, check, hard_options):
    child = graph.hexpatrol("sim", *flags(hard_options), "--rate", 0, "--trace=nodes.csv", "--json")
    check(hard_options, child.summary)
    assert json.loads(child.out) == child.summary


def test_sim_judges_the_ground_as_eval_does(graph, check, hexpatrol):
    options = {"site": "example", "terrain": "example", "revisit": 150, "altitude": 60, "steps": 25}
    child = graph.hexpatrol("sim", *flags(options), "--rate", 0, "--trace=nodes.csv", "--json")
    check(options, child.summary)
    batch = hexpatrol("eval", *flags(options), "--episodes", 1, "--json").json
    assert child.summary["zones"] == batch["zones"]
    assert child.summary["seen_share"] == batch["seen_share"] > 0


def test_sim_with_every_shipped_policy(graph, check):
    from hexpatrol.policies.catalogue import builtin_names

    names = builtin_names()
    options = {"policy": ",".join(names), "agents": 2 * len(names), "steps": 60, "fail": "1@30"}
    child = graph.hexpatrol("sim", *flags(options), "--rate", 0, "--trace=nodes.csv", "--json")
    check(options, child.summary)


def test_a_process_an_agent_in_a_namespace(graph, check, hard_options):
    world = graph.node("world", "/a/b", rate=500, trace="nodes.csv", json=True, **hard_options)
    for agent in range(4):
        graph.node("agent", f"/a/b/agent_{agent}", policy=hard_options["policy"])
    check(hard_options, world.summary)


def test_a_hundred_agents_packed_as_planned(graph, check):
    from hexpatrol.nodes.patrol.plans import plan_sim

    options = {"agents": 100, "steps": 10}
    world = graph.node("world", rate=0, trace="nodes.csv", json=True, start_deadline=110, **options)
    for process in plan_sim(options).processes[1:]:
        graph.node("agent", flags=["--namespaces", *process.namespaces])
    check(options, world.summary)


def test_two_sims_at_once_do_not_disturb_each_other(graph, check):
    from hexpatrol.nodes import topics

    other = graph.hexpatrol("sim", "--seed", 1, "--steps", 100_000, "--rate", 30)
    clocks = graph.listen(topics.CLOCK)
    graph.until(lambda: clocks)
    child = graph.hexpatrol("sim", "--rate", 0, "--trace=nodes.csv", "--json")
    graph.until(lambda: child.process.poll() is not None)
    check({}, child.summary)
    assert "/sim_2" in child.err
    assert other.process.poll() is None
    seconds = [message.clock.sec for message in clocks]
    assert seconds == sorted(seconds)
    refused = graph.node("world")
    assert refused.wait() == 2
    assert "already running" in refused.err


def test_launch(launcher, check, hard_options):
    child = launcher.launch(
        "sim.launch.py", namespace="lab", rate=0, trace="nodes.csv", json="True", **hard_options
    )
    check(hard_options, child.summary)
    assert not child.survivors()


@pytest.mark.parametrize("on_graph", [True, False])
def test_sim_with_a_radio_and_unlike_speeds(graph, check, hexpatrol, tmp_path, on_graph):
    policies = "tour,tour,dtap,dtap,sebs:saturation=9,mappo,hpcc"
    options = {"policy": policies, "agents": 7, "speeds": "4,5", "steps": 70, "fail": "1@30"}
    options |= {"radio_range": 60, "message_loss": 0.3, "message_delay": 1, "join": "1@50"}
    options |= {"site": OFFICES} if on_graph else {}
    files = "--trace=nodes.csv", "--visits=visits.csv", "--json"
    child = graph.hexpatrol("sim", *flags(options), "--rate", 0, *files)
    check(options, child.summary)
    wanted = tmp_path / "wanted.csv"
    batch = hexpatrol("eval", *flags(options), "--episodes", 1, "--visits", wanted, "--json").json
    assert (tmp_path / "visits.csv").read_text() == wanted.read_text()
    assert child.summary["bytes_sent"] == batch["bytes_sent"]
