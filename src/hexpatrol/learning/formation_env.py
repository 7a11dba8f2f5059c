"""Shape formation as a PettingZoo environment. Agents take turns, so it is of the AEC kind."""

import secrets
from typing import Any, ClassVar

from gymnasium import spaces
from pettingzoo import AECEnv

from hexpatrol.arrays import Ints
from hexpatrol.errors import UserError, unknown_name
from hexpatrol.formation.patterns import EMPTY_LAYOUT
from hexpatrol.formation.rollout import Episode
from hexpatrol.formation.rules import MOVE_COUNT, NEIGHBOURS, Content, decode_view
from hexpatrol.formation.run import DEFAULT_SHAPE, load_grid


class FormationEnv(AECEnv[str, Ints, int | None]):
    """An observation is the `Content` of eight cells, clockwise from north.

    An action is north, east, south, west or stay. Every agent gets 1 when a round ends on the
    shape. `reset(seed=s)` starts episode 0 of `hexpatrol formation eval --seed s`, and each plain
    `reset()` the next.
    """

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "name": "hexpatrol_formation_v0",
        "render_modes": ["ansi"],
        "is_parallelizable": False,
    }

    def __init__(
        self,
        shape: str = DEFAULT_SHAPE,
        layout: str = EMPTY_LAYOUT,
        size: int | None = None,
        max_steps: int = 1000,
        render_mode: str | None = None,
    ) -> None:
        super().__init__()
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise UserError(unknown_name("render_mode", render_mode, self.metadata["render_modes"]))
        if max_steps < 1:
            raise UserError(f"max_steps must be at least 1, not {max_steps}")
        self.grid = load_grid(shape, layout, size)
        self.max_steps = max_steps
        self.render_mode = render_mode
        self.possible_agents = [f"agent_{index}" for index in range(self.grid.agents)]
        self.observation_spaces = {
            agent: spaces.MultiDiscrete([len(Content)] * len(NEIGHBOURS))
            for agent in self.possible_agents
        }
        self.action_spaces = {agent: spaces.Discrete(MOVE_COUNT) for agent in self.possible_agents}
        self._seed = secrets.randbits(32)
        self._episodes = 0

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        if seed is not None:
            self._seed, self._episodes = seed, 0
        self._world = Episode(self.grid, self._seed, self._episodes)
        self._episodes += 1
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[0]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}

    def observe(self, agent: str) -> Ints:
        return decode_view(self._world.view(self.possible_agents.index(agent)))

    def step(self, action: int | None) -> None:
        if self.terminations[self.agent_selection] or self.truncations[self.agent_selection]:
            self._was_dead_step(action)
            return
        if action is None:
            raise ValueError(f"{self.agent_selection} is still playing, and needs an action")
        world = self._world
        world.move(int(action))
        self.agent_selection = self.agents[world.turn]
        if world.formed:
            self.rewards = dict.fromkeys(self.agents, 1.0)
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        elif world.steps >= self.max_steps:
            self.truncations = dict.fromkeys(self.agents, True)

    def render(self) -> str | None:
        return self._world.picture() if self.render_mode else None

    def close(self) -> None:
        """There is nothing to release."""
