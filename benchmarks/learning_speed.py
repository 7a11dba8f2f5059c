"""DDPG's time to a score, NEAT against neat-python's networks, and the reproduction."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import neat
import numpy as np
from harness import Scoreboard
from learning_scores import PAPER_SCORES, SCENARIO, final_score

from hexpatrol.learning.ddpg import DdpgLearner
from hexpatrol.learning.hyperparameters import DdpgSettings, NeatSettings
from hexpatrol.learning.neat import NeatLearner
from hexpatrol.learning.neat_batch import centred
from hexpatrol.learning.solo import SCORE_NAME, SoloTask
from hexpatrol.learning.training import TrainingPlan, train
from hexpatrol.policies import DIRECTIONS
from hexpatrol.policies.builtin.ddpg import Ddpg
from hexpatrol.world.scenario import load_scenario

GOAL = PAPER_SCORES["ddpg"]
# Stopping at a validation score of exactly the goal would leave half the models short of it.
VALIDATION_MARGIN = 5


def ddpg_time(board: Scoreboard, task: SoloTask, folder: Path) -> None:
    settings = DdpgSettings()
    learner = DdpgLearner(task, settings)
    task.validate(Ddpg, learner.model())  # compiles the world
    out = folder / "ddpg.safetensors"
    plan = TrainingPlan(out, settings.rounds, {}, "", SCORE_NAME, stop_at=GOAL + VALIDATION_MARGIN)
    start_s = time.perf_counter()
    ours_s = train(learner, plan, partial(task.validate, Ddpg)).curve[-1]["cpu_s"]
    wall_s, score = time.perf_counter() - start_s, final_score(str(out)).mean
    measured = f"{ours_s:.0f} s of CPU, {wall_s:.0f} s of wall time; test score {score:.0f}"
    board.add(f"DDPG to {GOAL}", measured, "5 minutes", wall_s <= 300 and score >= GOAL)


def neat_cost(board: Scoreboard, task: SoloTask) -> None:
    settings = NeatSettings()
    learner = NeatLearner(task, settings)
    learner.improve(0)
    start_s = time.process_time()
    learner.improve(1)
    generation_s = (time.process_time() - start_s) / settings.generations_per_round

    genomes, generation = learner.genomes, learner.population.generation
    start_s = time.process_time()
    ours = learner.fitness(genomes, generation)
    fitness_s = time.process_time() - start_s

    networks = [neat.nn.FeedForwardNetwork.create(genome, learner.config) for genome in genomes]
    of_row = [network for network in networks for _ in range(settings.episodes_per_genome)]
    episodes, rewards, theirs_s = learner.episodes(generation, len(genomes)), 0.0, 0.0
    while not episodes.finished:
        inputs = centred(episodes.observe()).tolist()
        start_s = time.process_time()
        outputs = [network.activate(row) for network, row in zip(of_row, inputs, strict=True)]
        theirs_s += time.process_time() - start_s
        rewards += episodes.step(DIRECTIONS[np.argmax(outputs, axis=1)])
    np.testing.assert_allclose(np.reshape(rewards, (len(genomes), -1)).mean(axis=1), ours)

    for what, cost_s in (("fitness, with the world", fitness_s), ("and breeding", generation_s)):
        measured = f"{cost_s / theirs_s:.3f}: {cost_s:.2f} s against {theirs_s:.2f} s of CPU"
        label = f"NEAT generation ({what}) over neat-python's `activate` alone"
        board.add(label, measured, "0.1", 10 * cost_s <= theirs_s)


def reproduction_time(board: Scoreboard, folder: Path) -> None:
    command = [sys.executable, "-m", "hexpatrol", "reproduce", "patrol", "--out", str(folder)]
    start_s = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wall_s = time.perf_counter() - start_s
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    measured = f"{wall_s:.0f} s of wall time, {cpu_s:.0f} s of CPU"
    board.add("`reproduce patrol`", measured, "60 s", wall_s < 60)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    board, task = Scoreboard(), SoloTask(load_scenario(SCENARIO, seed=arguments.seed))
    with tempfile.TemporaryDirectory() as folder:
        ddpg_time(board, task, Path(folder))
        neat_cost(board, task)
        reproduction_time(board, Path(folder))
    board.finish()


if __name__ == "__main__":
    main()
