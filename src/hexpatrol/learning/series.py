"""One batch of episodes after another: all that the environments share."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, Space
from numpy.typing import ArrayLike, NDArray

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError, unknown_name
from hexpatrol.learning.episodes import Episodes, Sees, check_learnable, learning_arena, seen_shape
from hexpatrol.world.scenario import load_scenario, with_settings

if TYPE_CHECKING:
    from hexpatrol.reports.figures.frames import Frames

_SEEDS = 2**63
_FINEST = 0.1  # of a graph's usual step
RENDER_MODES = ["rgb_array"]

Singles = NDArray[np.float32]
Reward = Literal["team", "paper", "idleness"]
Seed = int | Sequence[int | None] | None

# A scenario file may hold these for `eval`.
_OF_EVAL = {
    "policy": "the actions come from the caller",
    "episodes": "each reset() starts another episode",
    "level": "nothing is timed",
}


def _one_of(name: str, value: Any, allowed: Sequence[str]) -> None:
    if value is not None and value not in allowed:
        raise UserError(unknown_name(name, value, allowed))


class Series:
    """Arrays are shaped (episodes, agents, ...). A setting that would do nothing is refused."""

    def __init__(
        self,
        name: str | None,
        settings: Mapping[str, Any],
        width: int,
        reward: Reward | None,
        sees: Sees | None,
        render_mode: str | None,
        *,
        team: bool,
    ) -> None:
        _one_of("reward", reward, get_args(Reward))
        _one_of("sees", sees, get_args(Sees))
        if render_mode not in (None, *RENDER_MODES):
            raise TypeError(f"render_mode: there is only {RENDER_MODES[0]}")
        if width < 1:
            raise UserError(f"num_envs must be at least 1, not {width}")
        for field in _OF_EVAL.keys() & settings.keys():
            raise UserError(f"{field}: has no effect in a learning environment: {_OF_EVAL[field]}")
        if not team and settings.get("agents", 1) != 1:
            raise UserError(
                "agents: this environment has one. A team has PatrolTeamEnv and PatrolParallelEnv"
            )
        fixed: dict[str, Any] = {"policy": ()} if team else {"policy": (), "agents": 1}
        self.scenario = scenario = load_scenario(name, **{**settings, **fixed})
        self.sees: Sees = sees or ("shared" if scenario.on_graph else "local")
        check_learnable(scenario, self.sees, team)
        if reward == "paper" and scenario.on_graph:
            raise UserError("reward: the paper's needs hexes")
        # The paper's reward pays every agent in a hex for the same gain, so a team would huddle.
        alone = scenario.agents == 1 and not scenario.on_graph
        self.reward = reward or ("paper" if alone else "team")
        self.arena, self.shape = learning_arena(scenario), (width, scenario.agents)
        if (graph := self.arena.graph) and not scenario.tick_s:
            # A learner chooses once in a step, so a shorter edge would leave it waiting.
            step_s, edge_s = self.arena.rules.step_s, graph.lengths_m.min() / scenario.speed_m_s
            if edge_s < step_s:
                self.scenario = with_settings(scenario, tick_s=max(edge_s, _FINEST * step_s))
                self.arena = learning_arena(self.scenario)
        self._rendering = render_mode is not None
        self._episodes: Episodes | None = None
        self._seeds, self._numbers, self._strides = np.zeros((3, width), np.int64)
        unseeded = "seed" not in scenario.model_fields_set  # such copies must not all be the same
        self._reseed(int(np.random.default_rng().integers(_SEEDS)) if unseeded else scenario.seed)

    def _reseed(self, seed: Seed) -> None:
        """One seed deals its episodes out in turn. In a list, each has its own from the first."""
        width = len(self._seeds)
        if isinstance(seed, int | np.integer):
            self._seeds[:], self._numbers[:] = int(seed) % _SEEDS, np.arange(width)
            self._strides[:] = width
        elif seed is not None:
            if len(seed) != width:
                raise ValueError(
                    f"give one seed, or one for each of {width} copies, not {len(seed)}"
                )
            for copy, own in enumerate(seed):
                if own is not None:
                    self._seeds[copy] = int(own) % _SEEDS
                    self._numbers[copy], self._strides[copy] = 0, 1

    def observation_space(self) -> Space[Singles]:
        noisy = self.scenario.noise in ("state", "both")
        margin = noisy * self.scenario.state_noise / self.scenario.obstacle_value
        return Box(np.float32(-margin), np.float32(1 + margin), seen_shape(self.arena, self.sees))

    def action_space(self) -> Space[Any]:
        if self.sees == "local":
            return Box(np.float32(-1), np.float32(1), (2,))
        return Discrete(seen_shape(self.arena, self.sees)[0])

    def state_space(self) -> Space[Singles]:
        return Box(np.float32(0), np.float32(1), (2 * len(self.arena.grid) + 3 * self.shape[1],))

    @property
    def episodes(self) -> Episodes:
        if self._episodes is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        return self._episodes

    def start(self, seed: Seed) -> None:
        self._reseed(seed)
        self._episodes = Episodes(self.arena, self.scenario, self._numbers, self.sees, self._seeds)
        self._numbers += self._strides

    def observe(self) -> Singles:
        seen = self.episodes.observe()
        return seen.astype(np.float32, order="C").reshape(*self.shape, *seen.shape[1:])

    def state(self) -> Singles:
        world, arena = self.episodes.world, self.arena
        idleness_s, lap_s = world.idleness_s(), arena.lap_steps(self.shape[1]) * arena.rules.step_s
        low_m, high_m = np.reshape(arena.area.bounds, (2, 2))
        places = np.nan_to_num((world.positions_m - low_m) / (high_m - low_m))
        parts = (
            world.scores() / arena.rules.max_score,
            idleness_s / (idleness_s + lap_s),
            places.reshape(self.shape[0], -1),
            np.broadcast_to(world.present, self.shape),
        )
        return np.concatenate(parts, axis=1, dtype=np.float32).clip(0, 1)

    def step(self, actions: ArrayLike, shape: tuple[int, ...]) -> Floats:
        """`shape` is how the caller lays out the agents. Returns each one's reward."""
        episodes = self.episodes
        if episodes.finished:
            raise gymnasium.error.ResetNeeded("the episode is over: call reset()")
        rows, world = self._rows(actions, shape), episodes.world
        if self.reward == "paper":
            return episodes.step(rows).reshape(self.shape)
        before = world.totals
        episodes.advance(rows)
        if self.reward == "team":
            rewards = world.totals - before
        else:
            rewards = -(world.idleness_s() * self.arena.priority).mean(axis=1)
        return rewards[:, None].repeat(self.shape[1], axis=1)

    def _rows(self, actions: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
        local = self.sees == "local"
        given, shape = np.asarray(actions, float if local else None), (*shape, *(2,) * local)
        if given.shape != shape:
            raise ValueError(f"actions must be shaped {shape}, not {given.shape}")
        if local:
            return given.reshape(-1, 2)[:, ::-1]
        edges = seen_shape(self.arena, self.sees)[0]
        if given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= edges:
            raise ValueError(f"actions must be whole numbers from 0 to {edges - 1}")
        return given.ravel()

    @cached_property
    def _frames(self) -> "Frames":
        from hexpatrol.reports.figures.frames import Frames

        return Frames(self.arena)

    def render(self) -> tuple[NDArray[np.uint8], ...] | None:
        return self._frames.draw(self.episodes.world) if self._rendering else None
