"""What `formation eval` and `formation sim` both report of a run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hexpatrol.arrays import Ints
from hexpatrol.formation.grid import Grid
from hexpatrol.formation.rollout import Outcomes
from hexpatrol.formation.run import FormationRun
from hexpatrol.reports.tables import write_csv

SUMMARY_VERSION = 1


def summarise(run: FormationRun, grid: Grid, outcomes: Outcomes) -> dict[str, Any]:
    return {
        "version": SUMMARY_VERSION,
        **outcomes.summary(),
        "model": run.model_source,
        "shape": grid.shape.name,
        "layout": grid.layout.name,
        "agents": grid.agents,
        "episodes": len(outcomes.steps),
        "seed": run.seed,
        "cap": run.steps,
    }


def describe(summary: dict[str, Any]) -> str:
    return (
        "{agents} agents forming '{shape}' in '{layout}'; episodes: {episodes:,}, seed: {seed}\n"
        "Steps: median {median:,g}, mean {mean:,.2f}, worst {worst:,}; "
        "{capped:.1%} capped at {cap:,}"
    ).format_map(summary)


def write_trace(path: Path, trails: Iterable[Ints]) -> None:
    """Each agent's cell after each step. Step 0 is the start."""
    write_csv(
        path,
        (
            {"episode": episode, "step": step, "agent": agent, "x": east, "y": north}
            for episode, trail in enumerate(trails)
            for step, cells in enumerate(trail.tolist())
            for agent, (east, north) in enumerate(cells)
        ),
    )
