"""Two teams in one system. Each ends by itself, and neither ends the other.

ros2 launch examples/two_teams.launch.py
"""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import GroupAction, IncludeLaunchDescription
from launch.substitutions import PathJoinSubstitution
from launch_ros.actions import PushRosNamespace, SetParametersFromFile
from launch_ros.substitutions import FindPackageShare


def team(namespace: str, **arguments: str) -> GroupAction:
    """The group keeps one team's namespace and arguments from the next."""
    simulation = PathJoinSubstitution([FindPackageShare("hexpatrol"), "launch", "sim.launch.py"])
    included = IncludeLaunchDescription(simulation, launch_arguments=arguments.items())
    return GroupAction([PushRosNamespace(namespace), included])


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            SetParametersFromFile(str(Path(__file__).with_name("two_teams.yaml"))),
            team("red", policy="greedy"),
            team("blue", policy="trail"),
        ]
    )
