"""Train Stable-Baselines3's DDPG on the patrol environment, and fly the result as a policy.

pip install stable-baselines3
python examples/stable_baselines3_ddpg.py --out out/sb3.safetensors
hexpatrol eval --policy out/sb3.safetensors --agents 3
"""

import argparse
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation, TransformReward
from stable_baselines3 import DDPG
from stable_baselines3.common.noise import NormalActionNoise

from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.learning.envs import ENVIRONMENT_ID
from hexpatrol.policies.builtin.ddpg import actor_model
from hexpatrol.policies.model_file import Model, save_model
from hexpatrol.world.scenario import load_scenario

SCENARIO = "paper_figures"
# What matters is which of the seven values is lowest, so the networks get each less their mean.
CONTRAST = 5 * (np.eye(7, dtype=np.float32) - 1 / 7)


def new_agent(seed: int) -> DDPG:
    """Small networks and a short horizon, which learn sooner than the paper's."""
    environment = gymnasium.make(ENVIRONMENT_ID, scenario=SCENARIO)
    environment = TransformObservation(environment, CONTRAST.dot, Box(-5, 5, (7,)))
    environment = TransformReward(environment, lambda reward: reward / 5)
    return DDPG(
        "MlpPolicy",
        environment,
        gamma=0.5,
        learning_starts=1_000,
        batch_size=128,
        train_freq=2,
        action_noise=NormalActionNoise(np.zeros(2), np.full(2, 0.3)),
        # Without weight decay the actor does worse than a random walk.
        policy_kwargs={"net_arch": [64, 64], "optimizer_kwargs": {"weight_decay": 0.01}},
        seed=seed,
    )


def as_model(agent: DDPG) -> Model:
    """A `ddpg` model is ReLU layers and a tanh, as SB3's actor is, but reads the plain values."""
    (weights, biases), *rest = [
        (layer.weight.numpy(force=True), layer.bias.numpy(force=True))
        for layer in agent.actor.mu[::2]
    ]
    return actor_model([(weights @ CONTRAST, biases), *rest])


def final_score(policy: Path | str, agents: int) -> float:
    scenario = load_scenario(SCENARIO, policy=str(policy), agents=agents, noise="action", seed=1)
    return float(evaluate(prepare(scenario)).metrics["final"].mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=5_000)
    parser.add_argument("--out", type=Path, default=Path("out/sb3.safetensors"))
    arguments = parser.parse_args()

    model = as_model(new_agent(seed=0).learn(arguments.steps))
    metadata = {"command": shlex.join(["python", *sys.argv]), "seed": 0, "scenario": SCENARIO}
    save_model(arguments.out, replace(model, metadata=metadata))
    for agents in (1, 3):
        trained, chance = (final_score(policy, agents) for policy in (arguments.out, "random"))
        print(f"Final score with a team of {agents}: {trained:.0f}, against {chance:.0f} at random")


if __name__ == "__main__":
    main()
