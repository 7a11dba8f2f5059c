"""The outcome of some episodes, and its summary."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.experiments.run import Run
from hexpatrol.experiments.statistics import estimate
from hexpatrol.world.metrics import Tally, curve_steps, target_level

SUMMARY_VERSION = 1


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value


@dataclass(frozen=True)
class Results:
    run: Run
    metrics: dict[str, Floats]  # each of `METRICS`, an episode at a time
    total_curves: Floats  # (episodes, points), after `curve_steps`
    stuck_curves: Floats
    missed_actions: int = 0

    @classmethod
    def of(cls, run: Run, tally: Tally, missed_actions: int = 0) -> "Results":
        return cls(run, tally.metrics(), tally.total_curves, tally.stuck_curves, missed_actions)

    @classmethod
    def join(cls, parts: Sequence["Results"]) -> "Results":
        return cls(
            parts[0].run,
            {name: np.concatenate([p.metrics[name] for p in parts]) for name in parts[0].metrics},
            np.concatenate([part.total_curves for part in parts]),
            np.concatenate([part.stuck_curves for part in parts]),
            sum(part.missed_actions for part in parts),
        )

    @property
    def curve_times_s(self) -> Floats:
        return (np.array(curve_steps(self.run.steps)) + 1) * self.run.arena.rules.step_s

    @property
    def worst_episode(self) -> int:
        """The place in `metrics` of the episode in which a cell waited longest."""
        return int(self.metrics["run_worst_idleness_s"].argmax())

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        run, rules = self.run, self.run.arena.rules
        estimates = {name: estimate(values) for name, values in self.metrics.items()}
        episodes = len(self.total_curves)
        return {
            "version": SUMMARY_VERSION,
            "policy": run.policy_label,
            "noise": run.noise_label,
            "agents": run.scenario.agents,
            "seed": run.scenario.seed,
            "episodes": episodes,
            "steps": run.steps,
            "step_s": rules.step_s,
            "half_life_s": rules.half_life_s,
            "hex_size_m": rules.hex_size_m,
            "cells": len(run.arena.grid),
            "max_total": len(run.arena.grid) * rules.max_score,
            **{name: _number(value.mean) for name, value in estimates.items()},
            "longest_wait_s": float(self.metrics["run_worst_idleness_s"].max()),
            "worst_episode": self.worst_episode,
            **run.arena.omissions(),
            "level": target_level(run.arena, run.scenario),
            "level_reached_share": estimates["time_to_level_s"].samples / episodes,
            "missed_actions": self.missed_actions,
            "ci95": {name: _number(value.ci95) for name, value in estimates.items()},
        }
