import runpy
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec

from hexpatrol.errors import UserError
from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.learning.envs import ENVIRONMENT_ID, PatrolEnv, PatrolParallelEnv, PatrolVectorEnv
from hexpatrol.policies import DIRECTIONS
from hexpatrol.world.scenario import load_scenario

EXAMPLE = Path(__file__).parents[2] / "examples" / "stable_baselines3_ddpg.py"
LOWEST = """
from hexpatrol.policies import DIRECTIONS, Policy
class Lowest(Policy):
    def act(self, view):
        return DIRECTIONS[view.values[:, 1:].argmin(axis=1)]
"""


def to_lowest(observation):
    return DIRECTIONS[observation[..., 1:].argmin(axis=-1)][..., ::-1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("noise", ["none", "both"])
def test_gymnasiums_own_checks_pass(noise):
    check_env(gymnasium.make(ENVIRONMENT_ID, noise=noise).unwrapped)


def test_pettingzoos_own_checks_pass():
    def make():
        return PatrolParallelEnv(agents=4, steps=20, noise="both")

    parallel_api_test(make(), num_cycles=50)
    parallel_seed_test(make, num_cycles=50)
    api_test(parallel_to_aec(make()), num_cycles=50)


def test_the_reward_is_the_change_in_the_seven_hexes_seen_before():
    env = PatrolEnv()
    env.reset(seed=0)
    for _ in range(10):  # into the south-west corner, which is the centre of cell (0, 0)
        env.step(np.array([-1.0, -1.0]))
    before, *_ = env.step(np.zeros(2))
    assert before[0] == np.float32(20 / 25)
    neighbours = 25 * before[1:][before[1:] < 1].sum()
    _, reward, *_ = env.step(np.zeros(2))
    assert reward == pytest.approx(neighbours * (0.5 ** (3 / 120) - 1), abs=1e-5)

    env.reset(seed=0)
    assert env.step(np.zeros(2))[1] == 15


def test_an_action_is_the_sine_and_then_the_cosine():
    env = PatrolEnv()
    env.reset(seed=0)
    for _ in range(10):
        observation, *_ = env.step(np.array([1.0, 0.0]))
    north, south = observation[5], observation[2]
    assert north == 1 > south


@pytest.mark.parametrize("settings", [{}, {"site": "example", "hex_size_m": 40}])
def test_a_team_flies_the_episodes_of_eval(tmp_path, settings):
    (tmp_path / "lowest.py").write_text(LOWEST)
    settings = {"agents": 3, "noise": "both", "steps": 40, **settings}
    scenario = load_scenario(policy=str(tmp_path / "lowest.py"), seed=7, episodes=2, **settings)
    env, finals = PatrolParallelEnv(**settings), []
    for seed in (7, None):
        observations, _ = env.reset(seed=seed)
        while env.agents:
            actions = {agent: to_lowest(seen) for agent, seen in observations.items()}
            observations, _, _, _, infos = env.step(actions)
        finals.append(infos["agent_0"]["total"])
    assert finals == pytest.approx(evaluate(prepare(scenario)).metrics["final"])


def return_and_score(act, **settings):
    env, earned = PatrolParallelEnv(steps=60, **settings), 0
    observations, _ = env.reset(seed=0)
    while env.agents:
        observations, rewards, _, _, infos = env.step({a: act(o) for a, o in observations.items()})
        earned += rewards["agent_0"]
    return earned, infos["agent_0"]["total"]


def test_a_teams_return_is_its_score_so_huddling_does_not_pay():
    teams = [{"agents": 10, "noise": noise} for noise in ("none", "state")]
    stuck, spread = (return_and_score(to_lowest, **team) for team in teams)
    assert stuck[0] == pytest.approx(stuck[1]) and spread[0] == pytest.approx(spread[1])
    assert stuck[0] < spread[0]
    stuck, spread = (return_and_score(to_lowest, reward="paper", **team) for team in teams)
    assert stuck[0] > spread[0]


def test_a_lone_agent_gets_the_papers_reward_unless_told_otherwise():
    usual, paper, team = (
        return_and_score(to_lowest, agents=1, reward=name) for name in (None, "paper", "team")
    )
    assert usual == paper != team and team[0] == pytest.approx(team[1])


@pytest.mark.parametrize("make", [PatrolEnv, PatrolVectorEnv, PatrolParallelEnv])
def test_a_setting_that_would_do_nothing_is_refused_by_name(make, tmp_path):
    of_the_task = {
        "message_loss": 0.5,
        "message_delay_steps": 2,
        "blackout": "1:5",
        "stale_after_steps": 9,
        "position_error_m": 3,
        "state_noise": 2,
        "action_noise": 2,
    }
    for name, value in (of_the_task | {"policy": "greedy", "episodes": 5, "level": 9}).items():
        with pytest.raises(UserError, match=name):
            make(**{name: value})
    for name, value in of_the_task.items():
        (tmp_path / "own.yaml").write_text(f"{name}: '{value}'")
        with pytest.raises(UserError, match=name):
            make(scenario=str(tmp_path / "own.yaml"))
    with pytest.raises(UserError, match="unknown reward"):
        make(reward="own")


def test_the_vector_environment_holds_the_single_ones_episodes():
    vector = gymnasium.make_vec(ENVIRONMENT_ID, 3, steps=5, noise="state")
    vector = gymnasium.wrappers.vector.RecordEpisodeStatistics(vector)
    observations, _ = vector.reset(seed=1)
    returns = []
    for _ in range(11):  # two episodes, and the step between them that resets
        observations, _, terminated, truncated, info = vector.step(to_lowest(observations))
        assert observations in vector.observation_space and not terminated.any()
        if truncated.all():
            returns += list(info["episode"]["r"])

    single, expected = PatrolEnv(steps=5, noise="state"), np.zeros(6)
    for episode in range(6):
        observation, _ = single.reset(seed=None if episode else 1)
        for _ in range(5):
            observation, reward, *_ = single.step(to_lowest(observation))
            expected[episode] += reward
    assert returns == pytest.approx(expected)


def test_unseeded_copies_differ():
    first, second = (PatrolEnv(noise="state").reset()[0] for _ in range(2))
    assert (first != second).any()


def test_misuse_is_named():
    env = PatrolEnv(steps=1)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(np.zeros(2))
    env.reset()
    with pytest.raises(ValueError, match="shaped"):
        env.step(np.zeros(3))
    env.step(np.zeros(2))
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(np.zeros(2))
    with pytest.raises(UserError, match="PatrolParallelEnv"):
        PatrolEnv(agents=2)
    with pytest.raises(UserError, match="come and go"):
        PatrolEnv(fail="0@5")


@pytest.mark.slow
def test_the_stable_baselines3_example_learns(tmp_path, monkeypatch):
    out = tmp_path / "sb3.safetensors"
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), "--steps", "2000", "--out", str(out)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")

    def final_score(policy):
        scenario = load_scenario("paper_figures", policy=policy, agents=1, noise="none")
        return evaluate(prepare(scenario)).summary()["final"]

    assert final_score(str(out)) > 1.25 * final_score("random")
