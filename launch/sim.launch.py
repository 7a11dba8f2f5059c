"""A simulated patrol: the world and its agents. `--show-args` lists the arguments."""

from launch import LaunchDescription

from hexpatrol.nodes.launch.actions import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch(__file__)
