"""The vectorised team, learners with shared data, and the MAPPO example."""

import runpy
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test
from pettingzoo.test.state_test import test_parallel_env as check_state

import hexpatrol as api
from graph_maps import OFFICES, ROOT, rough_graph, write_graph
from hexpatrol.learning.envs import ENVIRONMENT_ID, TEAM_ID, PatrolEnv, PatrolParallelEnv
from hexpatrol.policies.features import FEATURES, edge_features

IDLENESS = FEATURES.index("idleness")
TROUBLE = {"fail": "0@10", "join": "0@30", "radio_range_m": 30, "message_loss": 0.3, "steps": 60}


def idlest(seen):
    return (seen[..., 0] + seen[..., IDLENESS]).argmax(axis=-1)


class Idlest(api.PlacePolicy):
    def choose(self, view, at):
        edges = idlest(edge_features(self, view, at).astype(np.float32))
        return self.graph.neighbours[at.places, edges]


@pytest.mark.parametrize("where", [{"site": OFFICES}, {}])
def test_a_team_plays_evals_episodes_with_failures_and_a_radio(where):
    env = gymnasium.make_vec(TEAM_ID, 4, sees="shared", **TROUBLE, **where)
    (seen, _), earned = env.reset(seed=3), 0
    for step in range(1, 61):
        seen, rewards, _, truncated, info = env.step(idlest(seen))
        earned, state = earned + rewards, env.unwrapped.state()
        assert seen in env.observation_space and state[0] in env.unwrapped.single_state_space
        assert (info["present"] == state[:, -3:]).all()
        assert seen[:, 0].any() == info["present"][0, 0] == (not 10 <= step < 30)
    assert truncated.all()
    finals = api.evaluate(Idlest, seed=3, episodes=4, **TROUBLE, **where).metrics["final"]
    np.testing.assert_allclose(earned, finals)


def test_short_edges_hold_up_no_learner(tmp_path):
    site = write_graph(tmp_path / "map.graphml", graph := rough_graph(2))
    shortest_s = min(length_m for *_, length_m in graph.edges(data="length"))
    env = gymnasium.make_vec(TEAM_ID, 2, site=site, steps=200)
    seen, _ = env.reset(seed=0)
    for _ in range(200):
        seen, *_, info = env.step(idlest(seen))
    results = api.evaluate(Idlest, site=site, steps=200, episodes=2, tick_s=shortest_s)
    assert shortest_s < 0.5
    np.testing.assert_allclose(info["total"], results.metrics["final"])


def test_a_list_of_seeds_and_a_step_limit_work_as_in_gymnasium():
    def play(mode):
        how = {"vectorization_mode": mode, "max_episode_steps": 3, "noise": "state"}
        env = gymnasium.make_vec(ENVIRONMENT_ID, 2, **how)
        played = [env.reset(seed=[5, 9])[0]]
        for _ in range(9):
            played += env.step(np.ones((2, 2), np.float32))[:4]
        return played

    for ours, gymnasiums in zip(play("vector_entry_point"), play("sync"), strict=True):
        np.testing.assert_allclose(ours, gymnasiums)


def test_the_libraries_checks_pass_on_a_graph():
    check_env(PatrolEnv(site=OFFICES, steps=30), skip_render_check=True)
    env = PatrolParallelEnv(site=OFFICES, reward="idleness", **TROUBLE)
    parallel_api_test(env, num_cycles=70)
    check_state(env)


def test_frames_show_the_patrol():
    env = gymnasium.make_vec(TEAM_ID, 2, site=OFFICES, render_mode="rgb_array")
    env.reset(seed=0)
    first, other = env.render()
    env.step(np.zeros((2, 3), int))
    assert first.shape == (480, 480, 3) and first.dtype == np.uint8
    assert (first != other).any() and (first != env.render()[0]).any()


@pytest.mark.parametrize("action", [-1, 9, 0.5])
def test_an_action_that_is_no_edge_is_refused(action):
    env = PatrolEnv(site=OFFICES)
    env.reset()
    with pytest.raises(ValueError, match="whole numbers from 0 to 3"):
        env.step(action)


def test_the_example_learns(tmp_path, monkeypatch):
    pytest.importorskip("stable_baselines3")
    out, example = tmp_path / "own.safetensors", ROOT / "examples" / "mappo.py"
    monkeypatch.setattr(sys, "argv", [str(example), "--decisions", "150000", "--out", str(out)])
    runpy.run_path(str(example), run_name="__main__")
    steady = {name: api.evaluate(name, episodes=10).summary()["steady"] for name in (out, "random")}
    assert steady[out] > 1.2 * steady["random"]


def test_the_shipped_model_beats_greedy():
    assert (
        api.evaluate("mappo").summary()["steady"] > api.evaluate("greedy").summary()["steady"] + 20
    )
