"""A patrol by real vehicles. Nothing arms until `hexpatrol fleet start`."""

from launch import LaunchDescription

from hexpatrol.nodes.launch.actions import describe_launch

# After Ctrl-C, launch would kill a vehicle node within seconds, while it flies its drone home.
_HOMECOMING_S = "3600"


def generate_launch_description() -> LaunchDescription:
    return describe_launch(__file__, sigterm_timeout=_HOMECOMING_S)
