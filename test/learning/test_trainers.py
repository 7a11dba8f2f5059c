"""Both learners: they improve, repeat, resume, and are flown as their libraries would run them."""

import random
import runpy
from dataclasses import replace
from functools import partial
from pathlib import Path

import neat
import numpy as np
import pytest
import torch

from hexpatrol.errors import UserError
from hexpatrol.learning.ddpg import DdpgLearner
from hexpatrol.learning.hyperparameters import DdpgSettings, NeatSettings
from hexpatrol.learning.neat import NeatLearner
from hexpatrol.learning.neat_batch import centred, choose_bearings, genome_model, pack
from hexpatrol.learning.solo import SoloTask
from hexpatrol.learning.training import TrainingPlan, train
from hexpatrol.policies import DIRECTIONS, Briefing
from hexpatrol.policies.builtin.ddpg import Ddpg
from hexpatrol.policies.builtin.neat import ACTIVATIONS, Neat
from hexpatrol.world.scenario import load_scenario

INPUTS = np.random.default_rng(0).uniform(-0.04, 1.04, (50, 7))
RESTLESS = NeatSettings(
    population=20,
    episodes_per_genome=2,
    generations_per_round=6,
    structure_rate=0.9,
    activation_rate=0.3,
    mutation_power=0.3,
)
SMALL = DdpgSettings(layers=(16, 16), warm_up=250, replay_size=1000, updates_per_step=1)
LEARNERS = {
    "ddpg": partial(DdpgLearner, settings=SMALL),
    "neat": partial(NeatLearner, settings=RESTLESS),
}


def task(seed=0, steps=20):
    return SoloTask(load_scenario("paper_figures", seed=seed, steps=steps))


def trained(kind, out, rounds, seed=0):
    learner, solo = LEARNERS[kind](task(seed)), task(seed)
    plan = TrainingPlan(out, rounds, solo.recipe(), "test", "score")
    return learner, train(learner, plan, partial(solo.validate, learner.policy))


def same_arrays(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[n], second[n]) for n in first)


def outputs(policy, model):
    policy.check(model)
    return policy(Briefing(len(INPUTS), task().arena.rules), model).outputs(INPUTS)


def test_the_defaults_are_the_papers():
    settings = DdpgSettings()
    assert (settings.layers, settings.actor_rate, settings.critic_rate) == ((400, 300), 1e-4, 1e-3)
    assert (settings.gamma, settings.target_rate) == (0.99, 0.01)
    assert settings.noise_theta == settings.noise_sigma == 0.05
    for genome in NeatLearner(task(), RESTLESS).genomes:
        assert genome.size() == (6, 7 * 6)


@pytest.mark.parametrize(
    ("create", "settings", "rounds"),
    [
        (DdpgLearner, DdpgSettings(warm_up=2000), 2),
        (NeatLearner, NeatSettings(population=60, episodes_per_genome=4), 1),
    ],
)
def test_a_learner_improves_on_its_start_and_on_random(create, settings, rounds):
    solo = task(steps=200)
    learner = create(solo, settings)
    start = solo.validate(learner.policy, learner.model())
    for index in range(rounds):
        learner.improve(index)
    random_policy = 349
    assert solo.validate(learner.policy, learner.model()) > max(start, random_policy) + 100


@pytest.mark.parametrize("kind", LEARNERS)
def test_a_resumed_run_equals_an_unbroken_one_and_another_seed_does_not(kind, tmp_path):
    whole, expected = trained(kind, tmp_path / "whole.safetensors", 4)
    trained(kind, tmp_path / "parts.safetensors", 2)
    resumed, outcome = trained(kind, tmp_path / "parts.safetensors", 4)
    assert outcome.resumed_at == 2
    assert [row["score"] for row in outcome.curve] == [row["score"] for row in expected.curve]
    assert resumed.state().values == whole.state().values
    assert same_arrays(resumed.state().arrays, whole.state().arrays)
    assert same_arrays(outcome.best.arrays, expected.best.arrays)
    assert not same_arrays(*(LEARNERS[kind](task(seed)).model().arrays for seed in (0, 1)))


@pytest.mark.parametrize("kind", LEARNERS)
def test_training_leaves_the_callers_random_numbers_alone(kind):
    before = random.getstate(), torch.get_rng_state()
    LEARNERS[kind](task()).improve(0)
    assert random.getstate() == before[0] and torch.equal(torch.get_rng_state(), before[1])


def test_the_best_candidate_is_kept_and_a_target_ends_the_run(tmp_path):
    learner, seen, scores = LEARNERS["neat"](task()), [], iter([1, 5, 3, 9, 99])

    def validate(model):
        seen.append(model)
        return next(scores)

    plan = TrainingPlan(tmp_path / "m.safetensors", 2, {}, "test", "score")
    assert same_arrays(train(learner, plan, validate).best.arrays, seen[1].arrays)
    outcome = train(learner, replace(plan, rounds=50, stop_at=8), validate)
    assert [row["best"] for row in outcome.curve] == [1, 5, 5, 9]
    with pytest.raises(UserError, match="past the end"):
        train(learner, plan, validate)


def test_ddpg_inference_equals_torchs():
    learner = LEARNERS["ddpg"](task())
    with torch.no_grad():
        learner.actor.layers[-1].weight *= 200  # into the curve of the tanh
        expected = learner.actor(torch.tensor(INPUTS, dtype=torch.float32)).numpy()
    assert expected.std() > 0.1
    np.testing.assert_allclose(outputs(Ddpg, learner.actor.model()), expected, atol=1e-5)


def test_ddpg_inference_equals_stable_baselines3s():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/stable_baselines3_ddpg.py"))
    agent = example["new_agent"](seed=0)
    expected, _ = agent.predict(INPUTS @ example["CONTRAST"].T, deterministic=True)
    np.testing.assert_allclose(outputs(Ddpg, example["as_model"](agent)), expected, atol=1e-5)


@pytest.fixture(scope="module")
def evolved():
    learner = LEARNERS["neat"](task())
    for index in range(5):
        learner.improve(index)
    assert max(len(genome_model(g).arrays["biases"]) for g in learner.genomes) > 7
    assert {n.activation for g in learner.genomes for n in g.nodes.values()} == set(ACTIVATIONS)
    return learner


def test_neat_inference_equals_neat_pythons(evolved):
    inputs = centred(INPUTS)
    batch = choose_bearings(pack(evolved.genomes), np.tile(inputs, (len(evolved.genomes), 1)))
    for genome, bearings in zip(evolved.genomes, batch.reshape(-1, len(INPUTS)), strict=True):
        network = neat.nn.FeedForwardNetwork.create(genome, evolved.config)
        expected = np.array([network.activate(row) for row in inputs.tolist()])
        np.testing.assert_allclose(outputs(Neat, genome_model(genome)), expected, atol=1e-12)
        assert (bearings == expected.argmax(axis=1)).all()


def test_fitness_is_each_genomes_own_summed_reward(evolved):
    genomes = evolved.genomes[:3]
    for genome, fitness in zip(genomes, evolved.fitness(genomes, 4), strict=True):
        network = neat.nn.FeedForwardNetwork.create(genome, evolved.config)
        episodes, rewards = evolved.episodes(4, 1), 0
        while not episodes.finished:
            bearings = [np.argmax(network.activate(row)) for row in centred(episodes.observe())]
            rewards += episodes.step(DIRECTIONS[bearings])
        assert fitness == pytest.approx(rewards.mean())


def test_neat_survives_any_number_of_species():
    learner = NeatLearner(task(steps=5), RESTLESS.model_copy(update={"species_distance": 0.01}))
    for index in range(5):
        learner.improve(index)
        assert len(learner.genomes) == RESTLESS.population
