"""The outcome of some episodes, and its summary."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.experiments.run import Run
from hexpatrol.experiments.statistics import estimate
from hexpatrol.experiments.wording import extent, metric_rows, warnings
from hexpatrol.world.metrics import Tally, curve_steps, target_level

SUMMARY_VERSION = 1


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value


@dataclass(frozen=True, repr=False)
class Results:
    """The outcome of some episodes. A notebook, or `print`, shows its table of means.

    Attributes:
        run: What was run: its `scenario`, its `arena` and its number of `steps`.
        metrics: Each metric by its key, such as "steady" or "worst_idleness_s", shaped (episodes,).
            Keys that end in `_s` are in seconds. A level that was never reached gives NaN.
        total_curves: The total score at `curve_times_s`, shaped (episodes, points).
        stuck_curves: The share of agents stuck together then, shaped (episodes, points).
        missed_actions: How often an agent hovered for want of a finite action.
    """

    run: Run
    metrics: dict[str, Floats]
    total_curves: Floats
    stuck_curves: Floats
    missed_actions: int = 0

    @classmethod
    def of(cls, run: Run, tally: Tally, missed_actions: int = 0) -> "Results":
        """From the tally of a world whose episodes have ended."""
        return cls(run, tally.metrics(), tally.total_curves, tally.stuck_curves, missed_actions)

    @classmethod
    def join(cls, parts: Sequence["Results"]) -> "Results":
        """The episodes of several parts of one run, one after another."""
        return cls(
            parts[0].run,
            {name: np.concatenate([p.metrics[name] for p in parts]) for name in parts[0].metrics},
            np.concatenate([part.total_curves for part in parts]),
            np.concatenate([part.stuck_curves for part in parts]),
            sum(part.missed_actions for part in parts),
        )

    @property
    def curve_times_s(self) -> Floats:
        """Seconds from the start to each point of the curves, shaped (points,)."""
        return (np.array(curve_steps(self.run.steps)) + 1) * self.run.arena.rules.step_s

    @property
    def worst_episode(self) -> int:
        """The place in `metrics` of the episode in which a cell waited longest."""
        return int(self.metrics["run_worst_idleness_s"].argmax())

    def summary(self) -> dict[str, Any]:
        """What `--json` prints: the settings, each metric's mean, and its interval under "ci95"."""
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

    def __repr__(self) -> str:
        summary = self.summary()
        rows = metric_rows(summary)
        width = max(len(label) for label, _, _ in rows)
        table = [f"{label:{width}} {mean:>9} {ci95}".rstrip() for label, mean, ci95 in rows]
        return "\n".join([self.run.title, extent(summary), *table, *warnings(summary)])

    def _repr_html_(self) -> str:
        summary = self.summary()

        def each(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        rows = "".join(f"<tr>{each('td', row)}</tr>" for row in metric_rows(summary))
        return (
            f"{each('b', [self.run.title])}{each('p', [extent(summary)])}"
            f"<table><tr>{each('th', ['', 'Mean', '95% interval'])}</tr>{rows}</table>"
            f"{each('p', warnings(summary))}"
        )
