"""The outcome of some episodes, and its summary."""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.experiments.run import Run
from hexpatrol.experiments.statistics import estimate
from hexpatrol.experiments.wording import (
    ZONE_HEADINGS,
    extent,
    metric_rows,
    warnings,
    zone_lines,
    zone_rows,
)
from hexpatrol.world.ground.watch import Outcome, zone_verdicts
from hexpatrol.world.metrics import Tally, curve_steps, target_level

SUMMARY_VERSION = 1
GROUND_SUMMARY_VERSION = 2  # its longest wait is the ground's, and not a cell's


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value


def zone_summary(run: Run, arrays: Mapping[str, Floats]) -> dict[str, Any]:
    """Each zone's verdict over all episodes. `arrays` holds those of `Results.by_zone`."""
    if (spots := run.arena.spots) is None:
        return {}
    patrol_s = run.steps * run.arena.rules.step_s
    verdicts = zone_verdicts(spots, arrays["zone_waits_s"], arrays["zone_times_late"], patrol_s)
    kept = [verdict.outcome is Outcome.KEPT for verdict in verdicts if verdict.limit_s]
    zones = [verdict.to_json() for verdict in verdicts]
    return {"zones": zones, "limits_kept": all(kept) if kept else None}


def _joined(parts: Sequence[dict[str, Floats]]) -> dict[str, Floats]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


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
        by_zone: With a revisit limit, "zone_waits_s" and "zone_times_late", each
            shaped (episodes, zones), in the order of the summary's "zones".
    """

    run: Run
    metrics: dict[str, Floats]
    total_curves: Floats
    stuck_curves: Floats
    missed_actions: int = 0
    by_zone: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run, tally: Tally, missed_actions: int = 0, flown: bool = False) -> "Results":
        """From the tally of a world whose episodes have ended."""
        curves = tally.total_curves, tally.stuck_curves
        metrics = tally.metrics() | ({} if flown else tally.field_metrics())
        return cls(run, metrics, *curves, missed_actions, tally.by_zone())

    @classmethod
    def join(cls, parts: Sequence["Results"]) -> "Results":
        """The episodes of several parts of one run, one after another."""
        return cls(
            parts[0].run,
            _joined([part.metrics for part in parts]),
            np.concatenate([part.total_curves for part in parts]),
            np.concatenate([part.stuck_curves for part in parts]),
            sum(part.missed_actions for part in parts),
            _joined([part.by_zone for part in parts]),
        )

    @property
    def curve_times_s(self) -> Floats:
        """Seconds from the start to each point of the curves, shaped (points,)."""
        return (np.array(curve_steps(self.run.steps)) + 1) * self.run.arena.rules.step_s

    @property
    def worst_episode(self) -> int:
        """The place in `metrics` of the episode with the longest wait."""
        return int(self._longest_waits_s.argmax())

    @property
    def _longest_waits_s(self) -> Floats:
        """Of the ground where it is scored, and otherwise of a cell."""
        return self.metrics.get("ground_wait_s", self.metrics["run_worst_idleness_s"])

    def summary(self) -> dict[str, Any]:
        """What `--json` prints: the settings, each metric's mean, and its interval under "ci95"."""
        run, rules = self.run, self.run.arena.rules
        estimates = {name: estimate(values) for name, values in self.metrics.items()}
        episodes = len(self.total_curves)
        return {
            "version": GROUND_SUMMARY_VERSION if self.by_zone else SUMMARY_VERSION,
            "policy": run.policy_label,
            "noise": run.noise_label,
            "agents": run.scenario.agents,
            "seed": run.scenario.seed,
            "episodes": episodes,
            "steps": run.steps,
            "step_s": rules.step_s,
            "half_life_s": rules.half_life_s,
            "map": "graph" if run.arena.graph else "hexes",
            "hex_size_m": None if run.arena.graph else rules.hex_size_m,
            "cells": len(run.arena.grid),
            "max_total": len(run.arena.grid) * rules.max_score,
            **{name: _number(value.mean) for name, value in estimates.items()},
            "longest_wait_s": float(self._longest_waits_s.max()),
            "worst_episode": self.worst_episode,
            **zone_summary(run, self.by_zone),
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
        table += zone_lines(summary)
        return "\n".join([self.run.title, extent(summary), *table, *warnings(summary)])

    def _repr_html_(self) -> str:
        summary = self.summary()

        def each(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
            body = "".join(f"<tr>{each('td', row)}</tr>" for row in rows)
            return f"<table><tr>{each('th', headings)}</tr>{body}</table>" if rows else ""

        return (
            f"{each('b', [self.run.title])}{each('p', [extent(summary)])}"
            f"{table(['', 'Mean', '95% interval'], metric_rows(summary))}"
            f"{table(ZONE_HEADINGS, zone_rows(summary))}"
            f"{each('p', warnings(summary))}"
        )
