"""The runs of the reproduction, and a way to look up their results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.experiments.parallel.pool import Arrays
from hexpatrol.world.scenario import Scenario, load_scenario

SCENARIOS = ("paper_figures", "paper")
POLICIES = ("random", "greedy", "ddpg", "neat", "trail")
LOCAL_POLICIES = ("greedy", "ddpg", "neat")
TEAM_SIZES = (1, 3, 10)
NOISES = ("none", "action", "state")
MIXED = "mixed"
# Dealt out in turn. With ten agents each policy flies twice, which the paper expects to be too few.
MIXED_TEAMS = {3: LOCAL_POLICIES, 5: POLICIES, 10: POLICIES}


class Case(NamedTuple):
    scenario: str
    policy: str
    agents: int
    noise: str


def cases() -> list[Case]:
    listed = []
    for scenario in SCENARIOS:
        listed += [Case(scenario, *rest) for rest in product(POLICIES, TEAM_SIZES, NOISES)]
        listed += [Case(scenario, MIXED, agents, "none") for agents in MIXED_TEAMS]
    return listed


def scenario_of(case: Case, episodes: int, seed: int, models: Mapping[str, str]) -> Scenario:
    """`models` gives files to use in place of shipped policies."""
    names = MIXED_TEAMS[case.agents] if case.policy == MIXED else (case.policy,)
    return load_scenario(
        case.scenario,
        policy=[models.get(name, name) for name in names],
        agents=case.agents,
        noise=case.noise,
        episodes=episodes,
        seed=seed,
    )


@dataclass(frozen=True)
class Findings:
    """The results on one scenario."""

    scenario: str
    results: Mapping[Case, Arrays]
    episodes: Ints | slice = field(default_factory=lambda: slice(None))  # those that count

    def of(self, name: str, policy: str, agents: int, noise: str = "none") -> Floats:
        """A metric, or `total_curves` or `stuck_curves`, an episode at a time."""
        return self.results[Case(self.scenario, policy, agents, noise)][name][self.episodes]

    def curve(self, policy: str, agents: int, noise: str = "none") -> Floats:
        """The mean total after each step."""
        return np.asarray(self.of("total_curves", policy, agents, noise).mean(axis=0))

    def drop(self, policy: str, agents: int, noise: str = "none") -> float:
        """The share of its highest point that the mean curve has lost by the end."""
        curve = self.curve(policy, agents, noise)
        return float(1 - curve[-1] / curve.max())
