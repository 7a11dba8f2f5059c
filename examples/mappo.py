"""Train one policy for a whole team with Stable-Baselines3's PPO and a central critic (MAPPO).

pip install stable-baselines3
python examples/mappo.py --minutes 10 --out out/mappo.safetensors
hexpatrol eval --policy out/mappo.safetensors --agents 3
hexpatrol sim --policy out/mappo.safetensors --agents 3
"""

import argparse
import shlex
import sys
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from torch import nn

import hexpatrol
from hexpatrol.learning.envs import PatrolTeamEnv
from hexpatrol.policies.layers import layered_model
from hexpatrol.policies.model_file import save_model

COPIES = 128
GAMMA = 0.95
LEARNING_RATE = 2e-3
CONTRAST = 4.0  # the networks get the features less a half, times this


class EachAgent(VecEnv):
    """Shows SB3 each agent of each copy as an environment: its edges, and then the true state."""

    render_mode = None

    def __init__(self, team: PatrolTeamEnv, seed: int) -> None:
        self.team, self.first_seed = team, seed
        self.agents, *self.edges_shape = team.single_observation_space.shape
        size = np.prod(self.edges_shape) + team.single_state_space.shape[0]
        spaces = Box(0, 1, (size,)), Discrete(self.edges_shape[0])
        super().__init__(team.num_envs * self.agents, *spaces)

    def rows(self, seen: np.ndarray) -> np.ndarray:
        state = self.team.state().repeat(self.agents, axis=0)
        return np.hstack([seen.reshape(self.num_envs, -1), state])

    def reset(self) -> np.ndarray:
        return self.rows(self.team.reset(seed=self.first_seed)[0])

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions.reshape(-1, self.agents)

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        seen, _, _, truncated, info = self.team.step(self.actions)
        rows, infos = self.rows(seen), [{} for _ in range(self.num_envs)]
        if truncated.all():  # SB3 wants the next episode at once
            infos = [{"TimeLimit.truncated": True, "terminal_observation": row} for row in rows]
            rows = self.rows(self.team.reset()[0])
        return rows, info["rewards"].ravel(), truncated.repeat(self.agents), infos

    def get_attr(self, name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, name)] * self.num_envs

    def close(self, *_: Any, **__: Any) -> None:
        """There is nothing to close, set or call, and no wrapper."""

    set_attr = env_method = env_is_wrapped = close


def network(*widths: int) -> nn.Sequential:
    layers = [nn.Linear(*pair) for pair in pairwise(widths)]
    return nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])


class Networks(nn.Module):
    """The actor rates each edge by itself, so it fits any map. Only the critic sees the state."""

    def __init__(self, size: int, edges: int, features: int) -> None:
        super().__init__()
        self.shape, self.latent_dim_pi, self.latent_dim_vf = (edges, features), edges, 64
        self.actor = network(features, 32, 32, 1)
        self.critic = nn.Sequential(network(size, 64, 64), nn.ReLU())

    def forward_actor(self, rows: torch.Tensor) -> torch.Tensor:
        edges = rows[:, : self.shape[0] * self.shape[1]].reshape(-1, *self.shape)
        return self.actor(CONTRAST * (edges - 0.5))[..., 0].masked_fill(edges[..., 0] == 0, -1e4)

    def forward_critic(self, rows: torch.Tensor) -> torch.Tensor:
        return self.critic(rows - 0.5)

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.forward_actor(rows), self.forward_critic(rows)


def new_agent(environment: EachAgent, seed: int) -> PPO:
    class Mappo(ActorCriticPolicy):
        def _build_mlp_extractor(self) -> None:
            self.mlp_extractor = Networks(self.features_dim, *environment.edges_shape)

    scaled = VecNormalize(environment, norm_obs=False, gamma=GAMMA)
    settings = {"n_steps": 50, "batch_size": 2_400, "n_epochs": 3, "gae_lambda": 0.8}
    agent = PPO(
        Mappo, scaled, gamma=GAMMA, policy_kwargs={"ortho_init": False}, seed=seed, **settings
    )
    agent.policy.action_net = nn.Identity()  # the ratings are the logits
    return agent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--decisions", type=int, default=sys.maxsize, help="or stop after so many")
    parser.add_argument("--agents", type=int, default=3)
    parser.add_argument("--site", help="an area file or a graph; default: the paper's world")
    parser.add_argument("--seed", type=int, default=1, help="eval's default is 0")
    parser.add_argument("--out", type=Path, default=Path("out/mappo.safetensors"))
    arguments = parser.parse_args()
    settings = {"agents": arguments.agents} | ({"site": arguments.site} if arguments.site else {})

    environment = EachAgent(PatrolTeamEnv(COPIES, sees="shared", **settings), arguments.seed)
    agent, end_s = new_agent(environment, arguments.seed), time.monotonic() + 60 * arguments.minutes
    agent.lr_schedule = lambda _: (
        LEARNING_RATE * max(end_s - time.monotonic(), 0) / 60 / arguments.minutes
    )
    agent.learn(arguments.decisions, callback=lambda *_: time.monotonic() < end_s)

    (weights, biases), *rest = [
        (layer.weight.numpy(force=True), layer.bias.numpy(force=True))
        for layer in agent.policy.mlp_extractor.actor[::2]
    ]
    first = CONTRAST * weights, biases - CONTRAST * 0.5 * weights.sum(axis=1)
    command = shlex.join(["python", *sys.argv])
    metadata = {"command": command, "seed": arguments.seed, "decisions": agent.num_timesteps}
    save_model(arguments.out, layered_model("mappo", [first, *rest], metadata))
    print(hexpatrol.evaluate(arguments.out, **settings))


if __name__ == "__main__":
    main()
