"""The paper's training task: one agent alone, judged by its final score."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from hexpatrol.arrays import Ints
from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.parallel.pool import digest
from hexpatrol.experiments.run import Run
from hexpatrol.learning.episodes import Episodes, check_learnable, learning_arena
from hexpatrol.policies.base import ModelPolicy
from hexpatrol.policies.catalogue import PolicySpec
from hexpatrol.policies.model_file import Model
from hexpatrol.world.scenario import Scenario, with_settings

# `eval` counts its episodes from 0, so under no seed does it meet one of these.
FIRST_VALIDATION_EPISODE = 2**40
FIRST_TRAINING_EPISODE = 2**41
VALIDATION_EPISODES = 128
SCORE_NAME = "final score of one agent"


class SoloTask:
    def __init__(self, scenario: Scenario) -> None:
        check_learnable(scenario)
        self.scenario = with_settings(scenario, agents=1, policy=(), noise=scenario.noise or "none")
        self.arena = learning_arena(self.scenario)

    def recipe(self) -> Mapping[str, Any]:
        """The seed and the scenario, with files by name alone, since models get passed on."""
        scenario = self.scenario.model_dump(mode="json", exclude_defaults=True, exclude={"seed"})
        if self.scenario.site:
            scenario["site"] = self.scenario.site.name
            for field in ("no_fly", "priority_zones"):
                scenario[field] = [path.name for path in getattr(self.scenario, field)]
            scenario["site_files_sha256"] = digest(self.scenario.site_paths)
        return {"seed": self.scenario.seed, "scenario": scenario}

    def training_episodes(self, numbers: Ints) -> Episodes:
        return Episodes(self.arena, self.scenario, FIRST_TRAINING_EPISODE + numbers)

    def validate(self, policy: type[ModelPolicy], model: Model) -> float:
        """Through the code that will fly the model."""
        spec = PolicySpec(model.kind, model.kind, "local", "none", partial(policy, model=model))
        episodes = range(FIRST_VALIDATION_EPISODE, FIRST_VALIDATION_EPISODE + VALIDATION_EPISODES)
        results = evaluate(Run(self.scenario, self.arena, [spec]), episodes)
        return float(np.mean(results.metrics["final"]))
