"""Patrol for Gymnasium (one agent, also vectorised) and PettingZoo (a team).

An observation is the seven values over the obstacle value, and an action the heading's sine and
cosine. After `reset(seed=s)`, the episodes are those of `hexpatrol eval --seed s`, in order.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, get_args

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray
from pettingzoo import ParallelEnv

from hexpatrol.arrays import Bools, Floats
from hexpatrol.errors import UserError, unknown_name
from hexpatrol.learning.episodes import Episodes, check_learnable, learning_arena
from hexpatrol.world.rules import OBSERVATION_SIZE
from hexpatrol.world.scenario import Scenario, load_scenario, with_settings

ENVIRONMENT_ID = "hexpatrol/Patrol-v0"
_SEEDS = 2**63

Singles = NDArray[np.float32]
Info = dict[str, Any]
Reward = Literal["team", "paper"]

# A scenario file may hold these for `eval`.
_OF_EVAL = {
    "policy": "the actions come from the caller",
    "episodes": "each reset() starts another episode",
    "level": "nothing is timed",
}


def _box(low: float, high: float, size: int) -> Space[Any]:
    return Box(np.float32(low), np.float32(high), (size,))


def _load(name: str | None, settings: Mapping[str, Any], **fixed: Any) -> Scenario:
    """Refuse by name each setting that would have no effect."""
    for field in _OF_EVAL.keys() & settings.keys():
        raise UserError(f"{field}: has no effect in a learning environment: {_OF_EVAL[field]}")
    scenario = load_scenario(name, **{**settings, **fixed, "policy": ()})
    check_learnable(scenario)
    return scenario


class _Series:
    """One batch of episodes after another."""

    def __init__(self, scenario: Scenario, width: int, reward: Reward | None) -> None:
        if reward not in (None, *get_args(Reward)):
            raise UserError(unknown_name("reward", reward, get_args(Reward)))
        # The paper's reward pays every agent in a hex for the same gain, so a team would huddle.
        self._reward = reward or ("paper" if scenario.agents == 1 else "team")
        self.scenario, self.arena, self._width = scenario, learning_arena(scenario), width
        self._episodes: Episodes | None = None
        self._next_number = 0
        if "seed" not in scenario.model_fields_set:  # or unseeded copies would all be the same
            self._reseed(int(np.random.default_rng().integers(_SEEDS)))

    def _reseed(self, seed: int) -> None:
        self.scenario = with_settings(self.scenario, seed=seed % _SEEDS)
        self._next_number = 0

    def observation_space(self) -> Space[Singles]:
        noisy = self.scenario.noise in ("state", "both")
        margin = noisy * self.scenario.state_noise / self.scenario.obstacle_value
        return _box(-margin, 1 + margin, OBSERVATION_SIZE)

    @staticmethod
    def action_space() -> Space[Singles]:
        return _box(-1, 1, 2)

    @property
    def episodes(self) -> Episodes:
        if self._episodes is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        return self._episodes

    def start(self, seed: int | None) -> None:
        if seed is not None:
            self._reseed(int(seed))
        numbers = self._next_number + np.arange(self._width)
        self._episodes = Episodes(self.arena, self.scenario, numbers)
        self._next_number += self._width

    def observe(self) -> Singles:
        return self.episodes.observe().astype(np.float32)

    def step(self, actions: ArrayLike, shape: tuple[int, ...]) -> Floats:
        if self.episodes.finished:
            raise gymnasium.error.ResetNeeded("the episode is over: call reset()")
        sines_and_cosines = np.asarray(actions, float)
        if sines_and_cosines.shape != shape:
            raise ValueError(f"actions must be shaped {shape}, not {sines_and_cosines.shape}")
        world = self.episodes.world
        before = world.totals
        papers_rewards = self.episodes.step(sines_and_cosines.reshape(-1, 2)[:, ::-1])
        if self._reward == "paper":
            return papers_rewards
        return np.repeat(world.totals - before, self.scenario.agents)


def _alone(scenario: str | None, settings: Mapping[str, Any], render_mode: str | None) -> Scenario:
    if render_mode is not None:
        raise TypeError("render_mode: there is none. To see a run, use `hexpatrol eval --plot`")
    if settings.get("agents", 1) != 1:
        raise UserError("agents: this environment has one. For a team, use PatrolParallelEnv")
    return _load(scenario, settings, agents=1)


class PatrolEnv(gymnasium.Env[Singles, Singles]):
    """`scenario` is a name or a file, and `settings` replace its fields."""

    def __init__(
        self,
        scenario: str | None = None,
        render_mode: str | None = None,
        reward: Reward | None = None,
        **settings: Any,
    ) -> None:
        self._series = _Series(_alone(scenario, settings, render_mode), 1, reward)
        self.observation_space = self._series.observation_space()
        self.action_space = self._series.action_space()

    def _info(self) -> Info:
        return {"total": float(self._series.episodes.world.totals[0])}

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        super().reset(seed=seed)
        self._series.start(seed)
        return self._series.observe()[0], self._info()

    def step(self, action: Singles) -> tuple[Singles, float, bool, bool, Info]:
        series = self._series
        reward = float(series.step(action, (2,))[0])
        return series.observe()[0], reward, False, series.episodes.finished, self._info()


class PatrolVectorEnv(VectorEnv[Singles, Singles, NDArray[Any]]):
    """Many episodes in one world. They end together, and the step after that starts the next."""

    metadata: dict[str, Any] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        scenario: str | None = None,
        render_mode: str | None = None,
        reward: Reward | None = None,
        **settings: Any,
    ) -> None:
        if num_envs < 1:
            raise UserError(f"num_envs must be at least 1, not {num_envs}")
        self.num_envs = num_envs
        self._series = _Series(_alone(scenario, settings, render_mode), num_envs, reward)
        self.single_observation_space = self._series.observation_space()
        self.single_action_space = self._series.action_space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def _info(self) -> Info:
        return {"total": self._series.episodes.world.totals, "_total": np.ones(self.num_envs, bool)}

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        if not np.all((options or {}).get("reset_mask", True)):
            raise ValueError("reset_mask: these episodes can only be reset together")
        super().reset(seed=seed)
        self._series.start(seed)
        return self._series.observe(), self._info()

    def step(self, actions: Singles) -> tuple[Singles, Floats, Bools, Bools, Info]:
        series = self._series
        if series.episodes.finished:
            series.start(None)
            rewards = np.zeros(self.num_envs)
        else:
            rewards = series.step(actions, (self.num_envs, 2))
        truncated = np.full(self.num_envs, series.episodes.finished)
        return series.observe(), rewards, np.zeros_like(truncated), truncated, self._info()


class PatrolParallelEnv(ParallelEnv[str, Singles, Singles]):
    """Agents `agent_0` and up. By default, each agent's rewards add up to the team's score."""

    metadata: ClassVar[Info] = {"name": "hexpatrol_patrol_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self, scenario: str | None = None, reward: Reward | None = None, **settings: Any
    ) -> None:
        series = self._series = _Series(_load(scenario, settings), 1, reward)
        self.possible_agents = [f"agent_{index}" for index in range(series.scenario.agents)]
        self.agents: list[str] = []
        self.observation_spaces = {a: series.observation_space() for a in self.possible_agents}
        self.action_spaces = {agent: series.action_space() for agent in self.possible_agents}

    def observation_space(self, agent: str) -> Space[Singles]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Singles]:
        return self.action_spaces[agent]

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))

    def _infos(self) -> dict[str, Info]:
        total = float(self._series.episodes.world.totals[0])
        return {agent: {"total": total} for agent in self.possible_agents}

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[dict[str, Singles], dict[str, Info]]:
        self._series.start(seed)
        self.agents = list(self.possible_agents)
        return self._by_agent(self._series.observe()), self._infos()

    def step(self, actions: Mapping[str, Singles]) -> tuple[Info, Info, Info, Info, Info]:
        series = self._series
        if self.agents and set(actions) != set(self.agents):
            raise ValueError(f"give one action for each of {self.agents}, not for {list(actions)}")
        rewards = series.step([actions[agent] for agent in self.agents], (len(self.agents), 2))
        finished = series.episodes.finished
        if finished:
            self.agents = []
        return (
            self._by_agent(series.observe()),
            self._by_agent(rewards.tolist()),
            dict.fromkeys(self.possible_agents, False),
            dict.fromkeys(self.possible_agents, finished),
            self._infos(),
        )


gymnasium.register(
    ENVIRONMENT_ID,
    entry_point=f"{__name__}:PatrolEnv",
    vector_entry_point=f"{__name__}:PatrolVectorEnv",
)
