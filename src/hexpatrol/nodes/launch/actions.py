"""Turns a plan into launch actions. Only launch files import this module."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnShutdown
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from hexpatrol.errors import UserError, exit_on_mistake, unknown_name
from hexpatrol.nodes.launch.plan import LaunchPlan, Process
from hexpatrol.nodes.launch.rviz import fitted_layout
from hexpatrol.nodes.names import absolute_namespace, join
from hexpatrol.nodes.process.network import discovery_environment
from hexpatrol.nodes.reservations import release_reservations, reserve_node

Planner = Callable[[Mapping[str, str]], LaunchPlan]


def _node(plan: LaunchPlan, process: Process, **extra: Any) -> Node:
    packed = len(process.namespaces) > 1
    return Node(
        package="hexpatrol",
        executable=process.executable,
        name=None if packed else process.node_name,
        namespace=None if packed else process.namespaces[0],
        arguments=["--network"] * plan.reach.network
        + ["--namespaces", *process.namespaces] * packed,
        ros_arguments=["--log-level", plan.reach.log_level.lower()],
        # As text, or launch would read a file named 007 as a number. The node validates them.
        parameters=[
            {name: ParameterValue(str(v), value_type=str) for name, v in process.parameters.items()}
        ],
        output="screen",
        on_exit=_shut_down if process.essential else None,
        **extra,
    )


def _shut_down(_: Any, context: LaunchContext) -> Shutdown | None:
    return None if context.is_shutdown else Shutdown(reason="the run has ended")


def _rviz(plan: LaunchPlan) -> list[Any]:
    if plan.rviz is None:
        return []
    if not shutil.which("rviz2"):
        raise UserError("rviz: rviz2 is not installed. Install ros-$ROS_DISTRO-rviz2.")
    folder = Path(tempfile.mkdtemp(prefix="hexpatrol"))
    layout = folder / plan.rviz.layout.name
    layout.write_text(fitted_layout(plan.rviz), encoding="utf-8")
    return [
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=absolute_namespace(plan.reach.namespace),
            arguments=["-d", str(layout)],
            env=discovery_environment(plan.reach.network),
        ),
        RegisterEventHandler(
            OnShutdown(on_shutdown=lambda *_: shutil.rmtree(folder, ignore_errors=True))
        ),
    ]


def _options(context: LaunchContext, arguments: Mapping[str, str], file: str) -> dict[str, str]:
    # A launch file that includes ours may have arguments of its own.
    if Path(file).name in sys.argv and "hexpatrol" in sys.argv:
        for name in (word.split(":=")[0] for word in context.argv):
            if name not in arguments:
                raise UserError(unknown_name("launch argument", name, arguments))
    options = {name: context.launch_configurations[name].strip() for name in arguments}
    pushed = context.launch_configurations.get("ros_namespace")
    if pushed and options["namespace"].strip("/") != pushed.strip("/"):
        options["namespace"] = join(pushed, options["namespace"])
    return options


def _refuse_duplicates(plan: LaunchPlan) -> None:
    try:
        for process in plan.processes:
            for name in process.node_names:
                reserve_node(name)
    finally:
        release_reservations()


def describe_launch(
    file: str, arguments: Mapping[str, str], planner: Planner, **node_options: Any
) -> LaunchDescription:
    """`arguments` maps names to descriptions. `node_options` go to each `Node` action."""

    def start(context: LaunchContext) -> list[Any]:
        with exit_on_mistake():
            plan = planner(_options(context, arguments, file))
            _refuse_duplicates(plan)
            return _rviz(plan) + [_node(plan, part, **node_options) for part in plan.processes]

    declared = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
