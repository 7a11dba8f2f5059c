import pytest
from pettingzoo.test import api_test, seed_test

from hexpatrol.errors import UserError
from hexpatrol.formation.policy import Agent, load_policy
from hexpatrol.formation.rollout import evaluate
from hexpatrol.formation.rules import encode_view
from hexpatrol.learning.formation_env import FormationEnv


# An agent in the open sees eight empty cells.
@pytest.mark.filterwarnings("ignore:Observation numpy array is all zeros")
@pytest.mark.filterwarnings("ignore:Observation space for each agent probably")
@pytest.mark.parametrize(("shape", "layout"), [("pair", "empty"), ("square", "centre")])
def test_it_passes_pettingzoos_checks(shape, layout):
    api_test(FormationEnv(shape, layout, max_steps=30), num_cycles=100)
    seed_test(lambda: FormationEnv(shape, layout, max_steps=30), num_cycles=50)


def test_its_episodes_are_those_of_eval():
    env, policy = FormationEnv("square", "near"), load_policy("square")
    for episode, steps in enumerate(evaluate(policy, env.grid, 3, seed=5).steps):
        env.reset(seed=None if episode else 5)
        agents = {name: Agent(policy, 5, episode, index) for index, name in enumerate(env.agents)}
        rewards = []
        for turn, name in enumerate(env.agent_iter()):
            contents, reward, terminated, _, _ = env.last()
            rewards.append(reward)
            env.step(None if terminated else agents[name].act(encode_view(contents), turn // 4))
        assert rewards == [0] * 4 * steps + [1] * 4


def test_it_is_cut_off_and_drawn():
    env = FormationEnv("square", "corner", max_steps=1, render_mode="ansi")
    env.reset(seed=0)
    for _ in range(4):
        env.step(4)
    assert all(env.truncations.values())
    assert not any(env.terminations.values())
    assert env.render().count("o") == 4
    assert env.render().splitlines()[-1].startswith("# #")


@pytest.mark.parametrize("setting", [{"render_mode": "human"}, {"max_steps": 0}])
def test_a_setting_that_it_cannot_follow_is_refused_by_name(setting):
    with pytest.raises(UserError, match=next(iter(setting))):
        FormationEnv(**setting)
