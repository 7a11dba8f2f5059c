"""One agent alone, to join a world that runs elsewhere."""

from launch import LaunchDescription

from hexpatrol.nodes.launch.actions import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch(__file__)
