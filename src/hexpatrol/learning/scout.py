"""Trains scout on the team's steady score, with several team sizes and areas at once.

The search is the evolution strategy of Salimans et al. ("Evolution Strategies as a Scalable
Alternative to Reinforcement Learning"): mirrored perturbations, ranks for fitness, and Adam.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
import shapely.affinity

from hexpatrol.arrays import Floats, Ints
from hexpatrol.experiments.run import Run
from hexpatrol.learning.scout_settings import ScoutSettings
from hexpatrol.learning.solo import FIRST_TRAINING_EPISODE, FIRST_VALIDATION_EPISODE
from hexpatrol.learning.training import Row, State
from hexpatrol.policies import Briefing, Policy, View
from hexpatrol.policies import scout_network as network
from hexpatrol.policies.builtin.scout import Scout
from hexpatrol.policies.catalogue import PolicySpec
from hexpatrol.policies.model_file import Model
from hexpatrol.sites.site import Site
from hexpatrol.team.team import Team
from hexpatrol.world.arena import build_arena
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World

SCORE_NAME = "steady score a cell, mean over the tasks"
_VALIDATION_ROWS = 240
_ADAM_DECAYS = np.array([[0.9], [0.99]])
_WEIGHT_DECAY = 0.005


class Task(NamedTuple):
    on_site: bool
    agents: int
    episodes: int  # for each candidate
    steps: int | None  # None is a site's default: four laps
    share: float  # times the pairs of candidates
    weight: float

    @property
    def mode(self) -> int:
        """The one set of weights that the task trains, so that its noise spares the rest."""
        if self.on_site:
            return network.ROAMING
        return network.IN_TEAM if self.agents > 1 else network.CIRCLING


TASKS = (
    Task(on_site=False, agents=1, episodes=1, steps=200, share=2.0, weight=1.0),
    Task(on_site=False, agents=3, episodes=2, steps=160, share=0.2, weight=1.0),
    Task(on_site=False, agents=10, episodes=1, steps=100, share=0.125, weight=0.6),
    Task(on_site=True, agents=1, episodes=1, steps=None, share=0.3, weight=0.5),
    Task(on_site=True, agents=3, episodes=1, steps=None, share=0.3, weight=1.0),
    Task(on_site=True, agents=10, episodes=1, steps=None, share=0.125, weight=0.6),
)


def random_site(generator: np.random.Generator) -> Site:
    """A ragged field of about 100 to 1,000 cells of 15 m, round or long, with a round hole."""
    angles = (np.arange(9) + generator.uniform(-0.3, 0.3, 9)) * (2 * np.pi / 9)
    radii_m = generator.uniform(55, 145, (9, 1)) * 2.4 ** generator.uniform()
    stretch = 2.2 ** generator.uniform()
    corners_m = radii_m * np.stack([np.cos(angles) * stretch, np.sin(angles) / stretch], axis=1)
    hole = shapely.Point(generator.uniform(-5, 5, 2)).buffer(generator.uniform(5, 25) / stretch, 3)
    area = shapely.Polygon(corners_m).difference(hole)
    return Site("training", shapely.affinity.rotate(area, generator.uniform(0, 180)))


class _Population(Policy):
    def __init__(self, briefing: Briefing, weights: dict[str, Floats]) -> None:
        super().__init__(briefing)
        self._scouts = network.Scouts(weights, briefing.rows, briefing.rules)

    def act(self, view: View) -> Floats:
        return self._scouts.act(view)


def _steady_per_cell(run: Run, episodes: Ints) -> Floats:
    world = World(run.arena, run.scenario, episodes)
    team, totals = Team(world, run.policies), np.zeros(len(world.episodes))
    for step in range(world.steps):
        world.advance(team.decide())
        if step >= world.steps // 2:
            totals += world.totals
    return totals / (world.steps - world.steps // 2) / len(run.arena.grid)


class ScoutLearner:
    def __init__(self, settings: ScoutSettings) -> None:
        self._settings = settings
        self._paper = build_arena(load_scenario("paper"), None)
        self._shapes = network.weight_shapes(settings.hidden)
        # It starts as greedy does: toward the neediest open neighbour.
        generator = np.random.default_rng(settings.seed)
        start = {name: np.zeros(shape) for name, shape in self._shapes.items()}
        start["hidden"] = generator.normal(0, 0.25, self._shapes["hidden"])
        for ring, weight in ((network.NEED, 2.0), (network.BLOCKED, -1.0)):
            start["direct"][:, ring][:, :2] = weight * np.array([[1, 0.55], [0, 0.55]])
        start["direct"][network.ROAMING, network.NEEDIEST.start, 0] = 1.0
        # Each mode has a search of its own, in which the other modes keep their first weights.
        flat = np.concatenate([array.ravel() for array in start.values()])
        self._means = np.tile(flat, (network.MODES, 1))
        modes = [np.indices(shape)[0].ravel() for shape in self._shapes.values()]
        self._mode_of_weight = np.concatenate(modes)
        self._moments = np.zeros((network.MODES, 2, len(flat)))

    def improve(self, round_index: int) -> None:
        settings = self._settings
        first = round_index * settings.generations_per_round
        for generation in range(first, first + settings.generations_per_round):
            for mode in range(network.MODES):
                self._advance(mode, generation)

    def _advance(self, mode: int, generation: int) -> None:
        settings, weights, moments = self._settings, self._means[mode], self._moments[mode]
        generator = np.random.default_rng([settings.seed, 1, generation])
        fade = 0.5 ** (generation / settings.half_life_generations)
        spread = settings.spread * math.sqrt(fade)
        tasks = [task for task in TASKS if task.mode == mode]
        slope = sum(task.weight * self._slope(task, spread, generator) for task in tasks)
        moments *= _ADAM_DECAYS
        moments += (1 - _ADAM_DECAYS) * np.stack([slope, np.square(slope)])
        mean, square = moments / (1 - _ADAM_DECAYS ** (generation + 1))
        rate = settings.learning_rate * fade
        weights += rate * (mean / (np.sqrt(square) + 1e-12) - _WEIGHT_DECAY * weights)

    def effort(self, rounds: int) -> Row:
        return {"generations": rounds * self._settings.generations_per_round}

    def model(self) -> Model:
        weights = self._unpacked(np.choose(self._mode_of_weight, self._means)[None])
        return Model("patrol", "scout", {name: array[0] for name, array in weights.items()}, {})

    def state(self) -> State:
        return State({"mean": self._means, "moments": self._moments}, {})

    def restore(self, state: State) -> None:
        self._means, self._moments = state.arrays["mean"].copy(), state.arrays["moments"].copy()

    def validate(self, model: Model) -> float:
        """Through the code that will fly the model, on episodes of full length."""
        generator = np.random.default_rng([self._settings.seed, 2])
        scores = []
        for task in TASKS:
            run = self._run(task._replace(steps=None), generator, partial(Scout, model=model))
            episodes = FIRST_VALIDATION_EPISODE + np.arange(_VALIDATION_ROWS // task.agents)
            scores.append(_steady_per_cell(run, episodes).mean())
        return float(np.mean(scores))

    def _unpacked(self, vectors: Floats) -> dict[str, Floats]:
        ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()])
        parts = np.split(vectors, ends[:-1], axis=1)
        return {
            name: part.reshape(-1, *shape)
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }

    def _run(
        self, task: Task, generator: np.random.Generator, create: Callable[[Briefing], Policy]
    ) -> Run:
        scenario = load_scenario(
            "paper", agents=task.agents, steps=task.steps, seed=self._settings.seed
        )
        arena = build_arena(scenario, random_site(generator)) if task.on_site else self._paper
        spec = PolicySpec("scout", "scout", "local", "none", create)
        return Run(scenario, arena, [spec] * task.agents)

    def _slope(self, task: Task, spread: float, generator: np.random.Generator) -> Floats:
        """The direction in which the task's score rises. A pair shares its episodes."""
        pairs = math.ceil(self._settings.pairs * task.share)
        centre = self._means[task.mode]
        nudges = generator.standard_normal((pairs, len(centre)))
        nudges *= self._mode_of_weight == task.mode
        weights = self._unpacked(centre + spread * np.vstack([nudges, -nudges]))
        run = self._run(task, generator, partial(_Population, weights=weights))
        episodes = FIRST_TRAINING_EPISODE + generator.integers(2**40, size=pairs * task.episodes)
        scores = _steady_per_cell(run, np.tile(episodes, 2)).reshape(2 * pairs, -1).mean(axis=1)
        ranks = scores.argsort(kind="stable").argsort() / (2 * pairs)
        return np.asarray((ranks[:pairs] - ranks[pairs:]) @ nudges / pairs)
