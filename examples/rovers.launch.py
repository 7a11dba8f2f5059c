"""The robots of rovers.py, and hexpatrol to lead them round the paper's square.

Real robots' drivers need a launch of their own, to outlast Ctrl-C until the robots are home.

ros2 launch examples/rovers.launch.py
hexpatrol fleet start
"""

import sys
from pathlib import Path

from launch import LaunchDescription
from launch.actions import ExecuteProcess, IncludeLaunchDescription
from launch.substitutions import PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

HERE = Path(__file__).parent


def generate_launch_description() -> LaunchDescription:
    patrol = PathJoinSubstitution([FindPackageShare("hexpatrol"), "launch", "uav.launch.py"])
    arguments = {"backend": "topics", "use_sim_time": "true", "fleet": str(HERE / "rovers.yaml")}
    arguments |= {"policy": "tour", "speed": "1.5", "tick": "2"}
    return LaunchDescription(
        [
            ExecuteProcess(cmd=[sys.executable, str(HERE / "rovers.py")], output="screen"),
            IncludeLaunchDescription(patrol, launch_arguments=arguments.items()),
        ]
    )
