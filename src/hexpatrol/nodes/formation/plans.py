"""The options of the formation launch, and the processes that it starts. Needs no ROS."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import Field

from hexpatrol.formation.run import FormationRun
from hexpatrol.nodes.launch.plan import (
    LaunchFile,
    LaunchPlan,
    RvizView,
    agent_processes,
    check_bag_folder,
    world_process,
)
from hexpatrol.nodes.settings import Layout, Pace, describe, pick
from hexpatrol.resources import config_dir

if TYPE_CHECKING:
    from hexpatrol.formation.grid import Grid

WORLD_EXECUTABLE, AGENT_EXECUTABLE = "formation_world", "formation_agent"


class FormationSim(FormationRun):
    cell_size: float = Field(1.0, ge=0.01, le=1000, description="Side of a cell, in metres.")


WORLD_PARAMETERS = describe(FormationSim) | describe(Pace)
AGENT_PARAMETERS = {
    "model": "Model name or file. Default: the one that the world names, unless that is a file."
}
LAUNCH_ARGUMENTS = WORLD_PARAMETERS | describe(Layout)


def read_world_options(options: Mapping[str, Any]) -> tuple[FormationSim, Grid, Pace]:
    """Check everything that a world could refuse."""
    run, pace = pick(FormationSim, options), pick(Pace, options)
    _, grid = run.load(pace.replace)
    if pace.record:
        check_bag_folder(pace.record, pace.replace)
    return run, grid, pace


def plan_formation(options: Mapping[str, Any]) -> LaunchPlan:
    layout = pick(Layout, options)
    run, grid, _ = read_world_options(options)
    world = world_process(layout, WORLD_EXECUTABLE, options, WORLD_PARAMETERS)
    agents = agent_processes(layout, grid.agents, AGENT_EXECUTABLE, {"model": run.model_source})
    rows, columns = grid.layout.cells.shape
    cell_m = run.cell_size
    bounds_m = (-cell_m, -cell_m, columns * cell_m, (rows + 1) * cell_m)
    view = RvizView(config_dir() / "rviz" / "formation.rviz", bounds_m)
    return LaunchPlan(layout, [world, *agents], view if layout.rviz else None)


FORMATION_LAUNCH = LaunchFile(LAUNCH_ARGUMENTS, plan_formation)
