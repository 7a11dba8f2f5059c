"""Patrol for Gymnasium (one agent or a team, also vectorised) and PettingZoo (a team).

With `sees="local"`, an observation is the seven values over the obstacle value, and an action the
heading's sine and cosine. With `sees="shared"`, they are the features of each edge, and an edge.
After `reset(seed=s)`, the episodes are those of `hexpatrol eval --seed s`, in order.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from hexpatrol.arrays import Bools, Floats
from hexpatrol.errors import UserError
from hexpatrol.learning.episodes import Sees
from hexpatrol.learning.series import RENDER_MODES, Reward, Seed, Series, Singles

ENVIRONMENT_ID = "hexpatrol/Patrol-v0"
TEAM_ID = "hexpatrol/Team-v0"

Info = dict[str, Any]
_RENDERING = {"render_modes": RENDER_MODES, "render_fps": 10}


class PatrolEnv(gymnasium.Env[Singles, Any]):
    """`scenario` is a name or a file, and `settings` replace its fields."""

    metadata = _RENDERING

    def __init__(
        self,
        scenario: str | None = None,
        render_mode: str | None = None,
        reward: Reward | None = None,
        sees: Sees | None = None,
        **settings: Any,
    ) -> None:
        self._series = Series(scenario, settings, 1, reward, sees, render_mode, team=False)
        self.render_mode = render_mode
        self.observation_space = self._series.observation_space()
        self.action_space = self._series.action_space()

    def _info(self) -> Info:
        return {"total": float(self._series.episodes.world.totals[0])}

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        super().reset(seed=seed)
        self._series.start(seed)
        return self._series.observe()[0, 0], self._info()

    def step(self, action: Any) -> tuple[Singles, float, bool, bool, Info]:
        series = self._series
        reward = float(series.step(action, ())[0, 0])
        return series.observe()[0, 0], reward, False, series.episodes.finished, self._info()

    def render(self) -> Any:
        return (frames := self._series.render()) and frames[0]


class PatrolVectorEnv(VectorEnv[Singles, Any, NDArray[Any]]):
    """Many episodes in one world. They end together, and the step after that starts the next."""

    metadata: dict[str, Any] = _RENDERING | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _is_team: ClassVar[bool] = False

    def __init__(
        self,
        num_envs: int = 1,
        scenario: str | None = None,
        render_mode: str | None = None,
        reward: Reward | None = None,
        sees: Sees | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        how = num_envs, reward, sees, render_mode
        self._series = series = Series(scenario, settings, *how, team=self._is_team)
        if max_episode_steps is not None and max_episode_steps < 1 and max_episode_steps != -1:
            raise UserError(f"max_episode_steps must be at least 1, not {max_episode_steps}")
        self._max_steps = None if max_episode_steps == -1 else max_episode_steps
        self.num_envs, self.render_mode = num_envs, render_mode
        self._shape = series.shape[: 1 + self._is_team]
        spaces = series.observation_space(), series.action_space()
        self.single_observation_space, self.single_action_space = (
            batch_space(space, series.shape[1]) if self._is_team else space for space in spaces
        )
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    @property
    def _over(self) -> bool:
        episodes = self._series.episodes
        return episodes.finished or episodes.world.step == self._max_steps

    def _observe(self) -> Singles:
        return self._series.observe() if self._is_team else self._series.observe()[:, 0]

    def _info(self, rewards: Floats) -> Info:
        return self._for_all({"total": self._series.episodes.world.totals})

    def _for_all(self, info: Info) -> Info:
        return info | {f"_{key}": np.ones(self.num_envs, bool) for key in info}

    def reset(self, *, seed: Seed = None, options: Info | None = None) -> tuple[Singles, Info]:
        if not np.all((options or {}).get("reset_mask", True)):
            raise ValueError("reset_mask: these episodes can only be reset together")
        super().reset(seed=seed if isinstance(seed, int) else None)
        self._series.start(seed)
        return self._observe(), self._info(np.zeros(self._series.shape))

    def step(self, actions: Any) -> tuple[Singles, Floats, Bools, Bools, Info]:
        series = self._series
        if self._over:
            series.start(None)
            rewards = np.zeros(series.shape)
        else:
            rewards = series.step(actions, self._shape)
        truncated = np.full(self.num_envs, self._over)
        of_team = rewards.sum(axis=1) if series.reward == "paper" else rewards[:, 0]
        return self._observe(), of_team, np.zeros_like(truncated), truncated, self._info(rewards)

    def render(self) -> Any:
        return self._series.render()


class PatrolTeamEnv(PatrolVectorEnv):
    """Observations and actions are shaped (copies, agents, ...), and rewards (copies,)."""

    _is_team = True

    @property
    def single_state_space(self) -> Space[Singles]:
        return self._series.state_space()

    def state(self) -> Singles:
        """The truth, for a central critic: scores, idleness, positions and who is present."""
        return self._series.state()

    def _info(self, rewards: Floats) -> Info:
        world = self._series.episodes.world
        present = world.present[None].repeat(self.num_envs, axis=0)
        return self._for_all({"total": world.totals, "present": present, "rewards": rewards})


class PatrolParallelEnv(ParallelEnv[str, Singles, Any]):
    """Agents `agent_0` and up. By default, each agent's rewards add up to the team's score."""

    metadata: ClassVar[Info] = _RENDERING | {"name": "hexpatrol_patrol_v0"}

    def __init__(
        self,
        scenario: str | None = None,
        reward: Reward | None = None,
        sees: Sees | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        series = self._series = Series(scenario, settings, 1, reward, sees, render_mode, team=True)
        self.render_mode, self.state_space = render_mode, series.state_space()
        self.possible_agents = [f"agent_{index}" for index in range(series.scenario.agents)]
        self.agents: list[str] = []
        self.observation_spaces = {a: series.observation_space() for a in self.possible_agents}
        self.action_spaces = {agent: series.action_space() for agent in self.possible_agents}

    def observation_space(self, agent: str) -> Space[Singles]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def state(self) -> Singles:
        return self._series.state()[0]

    def render(self) -> Any:
        return (frames := self._series.render()) and frames[0]

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))

    def _infos(self) -> dict[str, Info]:
        world = self._series.episodes.world
        total = float(world.totals[0])
        return self._by_agent({"total": total, "present": here} for here in world.present.tolist())

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[dict[str, Singles], dict[str, Info]]:
        self._series.start(seed)
        self.agents = list(self.possible_agents)
        return self._by_agent(self._series.observe()[0]), self._infos()

    def step(self, actions: Mapping[str, Any]) -> tuple[Info, Info, Info, Info, Info]:
        series = self._series
        if self.agents and set(actions) != set(self.agents):
            raise ValueError(f"give one action for each of {self.agents}, not for {list(actions)}")
        rewards = series.step([actions[agent] for agent in self.agents], (len(self.agents),))
        finished = series.episodes.finished
        if finished:
            self.agents = []
        return (
            self._by_agent(series.observe()[0]),
            self._by_agent(rewards[0].tolist()),
            dict.fromkeys(self.possible_agents, False),
            dict.fromkeys(self.possible_agents, finished),
            self._infos(),
        )


gymnasium.register(
    ENVIRONMENT_ID,
    entry_point=f"{__name__}:PatrolEnv",
    vector_entry_point=f"{__name__}:PatrolVectorEnv",
)
gymnasium.register(TEAM_ID, vector_entry_point=f"{__name__}:PatrolTeamEnv")
