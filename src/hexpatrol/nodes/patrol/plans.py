"""The options of the patrol's launches, and the processes that each starts. Needs no ROS."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import Field

from hexpatrol.files import user_path
from hexpatrol.nodes.launch.plan import (
    LaunchFile,
    LaunchPlan,
    Process,
    RvizView,
    agent_processes,
    check_bag_folder,
    world_process,
)
from hexpatrol.nodes.names import absolute_namespace, agent_name, join
from hexpatrol.nodes.settings import Layout, Pace, Reach, describe, pick
from hexpatrol.policies.catalogue import find_policy
from hexpatrol.reports.outputs import DESCRIPTIONS, Outputs
from hexpatrol.resources import config_dir
from hexpatrol.world.run_options import RUN_OPTIONS, SCENARIO_DESCRIPTION, scenario_from_options
from hexpatrol.world.scenario import MAX_AGENTS, listed

if TYPE_CHECKING:
    from hexpatrol.experiments.run import Run


class LoneAgent(Reach):
    agent: int = Field(0, ge=0, lt=MAX_AGENTS, description="The agent's number, from 0.")


RUN_PARAMETERS = {
    "scenario": SCENARIO_DESCRIPTION,
    **{name: option.description for name, option in RUN_OPTIONS.items()},
}
WORLD_PARAMETERS = RUN_PARAMETERS | DESCRIPTIONS | describe(Pace)
AGENT_PARAMETERS = {
    "policy": "Name, Python file or model file. Default: the one that the world names, "
    "unless that is a file."
}
SIM_ARGUMENTS = WORLD_PARAMETERS | describe(Layout)
AGENT_ARGUMENTS = describe(LoneAgent) | AGENT_PARAMETERS


def read_world_options(options: Mapping[str, Any]) -> tuple[Run, Pace, Outputs]:
    """Check everything that a world could refuse."""
    scenario, pace = scenario_from_options(options), pick(Pace, options)
    from hexpatrol.experiments.run import prepare

    run = prepare(scenario)
    run.check_ideal()
    files = {name: user_path(str(options[name])) for name in DESCRIPTIONS if options.get(name)}
    outputs = Outputs(**files)
    outputs.check(run, str(options.get("scenario") or ""), pace.replace)
    if pace.record:
        check_bag_folder(pace.record, pace.replace)
    return run, pace, outputs


def rviz_view(run: Run, layout: str = "patrol.rviz") -> RvizView:
    west, south, east, north = run.arena.area.bounds
    margin_m = run.arena.rules.hex_size_m / 2
    bounds_m = (west - margin_m, south - margin_m, east + margin_m, north + margin_m)
    return RvizView(config_dir() / "rviz" / layout, bounds_m)


def plan_sim(options: Mapping[str, Any]) -> LaunchPlan:
    layout = pick(Layout, options)
    run, _, _ = read_world_options(options)
    world = world_process(layout, "world", options, WORLD_PARAMETERS)
    sources = ",".join(spec.source for spec in run.policies[: len(run.scenario.policy_names)])
    agents = agent_processes(layout, run.scenario.agents, "agent", {"policy": sources})
    return LaunchPlan(layout, [world, *agents], rviz_view(run) if layout.rviz else None)


def plan_agent(options: Mapping[str, Any]) -> LaunchPlan:
    lone = pick(LoneAgent, options)
    namespace = join(absolute_namespace(lone.namespace), agent_name(lone.agent))
    names = listed(options.get("policy") or [])
    parameters = {"policy": ",".join(find_policy(name).source for name in names)}
    return LaunchPlan(lone, [Process("agent", "policy", (namespace,), parameters, essential=True)])


SIM_LAUNCH = LaunchFile(SIM_ARGUMENTS, plan_sim)
AGENT_LAUNCH = LaunchFile(
    AGENT_ARGUMENTS,
    plan_agent,
    lead=lambda given: f"{agent_name(pick(LoneAgent, given).agent)}/policy",
)
