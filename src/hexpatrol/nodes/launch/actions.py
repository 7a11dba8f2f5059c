"""Turns a plan into launch actions. It needs only launch and the standard library.

Only launch files import this module.
"""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    GroupAction,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.event_handlers import OnShutdown
from launch.events.process import ShutdownProcess
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from hexpatrol.errors import UserError, exit_on_mistake, unknown_name
from hexpatrol.interpreter import interpreter
from hexpatrol.nodes.names import join

_ENDED_WELL = 0, -signal.SIGVTALRM  # see `bounded_leaving`


def _is_included(file: Path) -> bool:
    """Whether `ros2 launch` was given another file than ours."""
    words = [word for word in sys.argv if ":=" not in word]
    by_path = any(Path(word).is_file() and file.samefile(word) for word in words)
    return not (by_path or ("hexpatrol" in words and file.name in words))


def _ask(file: Path, request: Mapping[str, Any] | None = None) -> Any:
    """The planner prints its own mistakes."""
    command = [interpreter(), "-m", "hexpatrol.nodes.launch.planner", file.name]
    ended = subprocess.run(
        command + ["plan"] * bool(request),
        input=json.dumps(request, default=str),
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if not ended.returncode:
        return json.loads(ended.stdout)
    if _is_included(file):  # launch then stops the parent's processes in good order
        raise RuntimeError(f"hexpatrol's {file.name} cannot start, for the reason above")
    sys.exit(2)


def _request(context: LaunchContext, file: Path, names: Mapping[str, str]) -> dict[str, Any]:
    configurations, included = context.launch_configurations, _is_included(file)
    with exit_on_mistake():
        # A launch file that includes ours may have arguments of its own.
        for name in () if included else (word.split(":=")[0] for word in context.argv):
            if name not in names:
                raise UserError(unknown_name("launch argument", name, names))
    arguments = {name: configurations[name].strip() for name in names}
    pushed = configurations.get("ros_namespace")
    if pushed and arguments["namespace"].strip("/") != pushed.strip("/"):
        arguments["namespace"] = join(pushed, arguments["namespace"])
    # The nodes get what the plan makes of these, or each might take the team for another.
    inherited = configurations.pop("global_params", [])
    return {"arguments": arguments, "inherited": inherited, "included": included}


def _rviz(view: Mapping[str, Any]) -> list[Any]:
    folder = Path(tempfile.mkdtemp(prefix="hexpatrol"))
    (layout := folder / view["name"]).write_text(view["layout"], encoding="utf-8")
    return [
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=view["namespace"],
            arguments=["-d", str(layout)],
            parameters=[{"use_sim_time": view["use_sim_time"]}],
            env=view["environment"],
        ),
        RegisterEventHandler(
            OnShutdown(on_shutdown=lambda *_: shutil.rmtree(folder, ignore_errors=True))
        ),
    ]


def _team(plan: Mapping[str, Any], included: bool, node_options: Mapping[str, Any]) -> list[Any]:
    actions = _rviz(plan["rviz"]) if plan["rviz"] else []

    def end_team(event: Any, context: LaunchContext) -> list[Any]:
        """Launch ends by itself once no process is left, so a parent's own nodes run on."""
        if context.is_shutdown:
            return []
        if event.returncode not in _ENDED_WELL and not included:
            raise RuntimeError("the run has failed")  # launch has no other way to an exit status
        return [EmitEvent(event=ShutdownProcess(process_matcher=lambda each: each in actions))]

    for node in plan["nodes"]:
        values = {k: ParameterValue(v, value_type=type(v)) for k, v in node["parameters"].items()}
        on_exit = end_team if node["essential"] else None
        actions.append(
            Node(
                parameters=[values],
                output="screen",
                on_exit=on_exit,
                **node["action"],
                **node_options,
            )
        )
    return actions


def describe_launch(path: str, **node_options: Any) -> LaunchDescription:
    """Of the launch file at `path`. `node_options` go to each `Node` action."""
    file = Path(path)
    arguments: dict[str, str] = _ask(file)

    def start(context: LaunchContext) -> list[Any]:
        request = _request(context, file, arguments)
        return _team(_ask(file, request), request["included"], node_options)

    declared = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in arguments.items()
    ]
    # In a scope, or our empty defaults would become those of the parent's later includes.
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=start)])])
