"""Answers a launch file's questions in JSON, from a process of its own.

`ros2 launch` may run a Python that lacks our dependencies, and a parent's launch should not load
them. Usage: planner FILE [plan], with a `Request` on standard input for a plan.
"""

import json
import pkgutil
import shutil
import signal
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from hexpatrol.errors import UserError, exit_on_mistake, unknown_name
from hexpatrol.files import user_path
from hexpatrol.nodes.launch.plan import LaunchFile, LaunchPlan, Process
from hexpatrol.nodes.launch.rviz import fitted_layout
from hexpatrol.nodes.names import absolute_namespace, join
from hexpatrol.nodes.parameter_files import ROS_PARAMETERS, Section, likely_typo, read_sections
from hexpatrol.nodes.process.network import discovery_environment
from hexpatrol.nodes.reservations import release_reservations, reserve_node

LAUNCH_FILES = {
    "sim.launch.py": "hexpatrol.nodes.patrol.plans:SIM_LAUNCH",
    "agent.launch.py": "hexpatrol.nodes.patrol.plans:AGENT_LAUNCH",
    "formation.launch.py": "hexpatrol.nodes.formation.plans:FORMATION_LAUNCH",
    "uav.launch.py": "hexpatrol.nodes.flight.plans:FLIGHT_LAUNCH",
}
_PLACING = "namespace", "agent", "params_file"  # they decide which parameters apply


class Request(NamedTuple):
    arguments: Mapping[str, str]  # empty if not given
    inherited: Sequence[str | Sequence[Any]] = ()  # a parent's files, and its names with values
    included: bool = False


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    return "" if value is None else str(value).strip()


def _sections(request: Request) -> tuple[list[Section], list[Section]]:
    """The parent's, and those of `params_file`."""
    inherited = []
    for item in request.inherited:
        if isinstance(item, str):
            inherited += read_sections(Path(item))
        else:
            inherited.append(Section("SetParameter", "/**", {item[0]: item[1]}))
    path = request.arguments.get("params_file")
    return inherited, read_sections(user_path(path)) if path else []


class _Parameters:
    """What the files and a parent give each of a team's nodes."""

    def __init__(self, file: LaunchFile, request: Request, team: str) -> None:
        self._known, self._team = set(file.arguments) - set(_PLACING), team
        self._inherited, self.own = _sections(request)

    def sections(self, node: str) -> list[Section]:
        """As in Nav2, names in `params_file` may also count from the team's namespace."""
        within = "/" + node.removeprefix(self._team).lstrip("/")
        own = [section for section in self.own if section.matches(node) or section.matches(within)]
        return [section for section in self._inherited if section.matches(node)] + own

    def values(self, sections: Iterable[Section]) -> dict[str, str]:
        values = {}
        for section in sections:
            for name, value in section.values.items():
                if name in self._known:
                    values[name] = _as_text(value)
                elif section.for_many or name.split(".")[0] in ROS_PARAMETERS:
                    if typo := likely_typo(name, self._known):
                        print(f"hexpatrol: {section.source}: {typo}", file=sys.stderr)
                elif name in _PLACING:
                    raise UserError(f"{section.source}: give {name} as a launch argument")
                else:
                    problem = unknown_name("parameter", name, self._known)
                    raise UserError(f"{section.source}: {section.pattern}: {problem}")
        return values


def make_plan(file: LaunchFile, request: Request) -> LaunchPlan:
    """An argument overrides `params_file`, which overrides what a parent has set."""
    given = {name: value for name, value in request.arguments.items() if value}
    team = absolute_namespace(given.get("namespace", file.namespace))
    lead, parameters = join(team, file.lead(given)), _Parameters(file, request, team)
    values = parameters.values(sections := parameters.sections(lead))
    # An included file sees its parent's `params_file`, which may be meant for other nodes.
    used = any(section in parameters.own for section in sections)
    if "params_file" in given and not (used or request.included):
        raise UserError(f"{given['params_file']} has no parameters for {lead}")
    plan = file.plan(values | given)
    for node in (name for process in plan.processes for name in process.node_names):
        others = (section for section in parameters.sections(node) if section not in sections)
        for name, value in parameters.values(others).items():
            if name not in given and value != values.get(name):
                raise UserError(f"{node} has {name} of its own, but the whole team goes by {lead}")
    return plan


def _refuse_duplicates(plan: LaunchPlan) -> None:
    try:
        for process in plan.processes:
            for name in process.node_names:
                reserve_node(name)
    finally:
        release_reservations()


def _node(plan: LaunchPlan, process: Process) -> dict[str, Any]:
    packed, reach = len(process.namespaces) > 1, plan.reach
    # As text, or launch would read a file named 007 as a number. The node validates them.
    parameters: dict[str, object] = {name: str(v) for name, v in process.parameters.items()}
    # In a large team, each node's own subscription to /clock would cost more than its work.
    if reach.use_sim_time and not packed:
        parameters["use_sim_time"] = True
    return {
        "essential": process.essential,
        "parameters": parameters,
        "action": {
            "package": "hexpatrol",
            "executable": process.executable,
            "name": None if packed else process.node_name,
            "namespace": None if packed else process.namespaces[0],
            "arguments": ["--network"] * reach.network
            + ["--namespaces", *process.namespaces] * packed,
            "ros_arguments": ["--log-level", reach.log_level.lower()],
            "respawn": process.respawns,
            "respawn_delay": 1.0,
        },
    }


def _rviz(plan: LaunchPlan) -> dict[str, Any] | None:
    if plan.rviz is None:
        return None
    if not shutil.which("rviz2"):
        raise UserError("rviz: rviz2 is not installed. Install ros-$ROS_DISTRO-rviz2.")
    return {
        "name": plan.rviz.layout.name,
        "layout": fitted_layout(plan.rviz),
        "namespace": absolute_namespace(plan.reach.namespace),
        "use_sim_time": plan.reach.use_sim_time,
        "environment": discovery_environment(plan.reach.network),
    }


def _answer(name: str, planning: bool) -> object:
    file: LaunchFile = pkgutil.resolve_name(LAUNCH_FILES[name])
    if not planning:
        return file.arguments
    plan = make_plan(file, Request(**json.load(sys.stdin)))
    _refuse_duplicates(plan)
    return {"nodes": [_node(plan, process) for process in plan.processes], "rviz": _rviz(plan)}


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with exit_on_mistake():
        with redirect_stdout(sys.stderr):  # whatever a user's policy prints
            answer = _answer(sys.argv[1], sys.argv[2:] == ["plan"])
        json.dump(answer, sys.stdout)
