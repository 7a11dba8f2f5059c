"""One agent alone, to join a world that runs elsewhere."""

from launch import LaunchDescription

from hexpatrol.nodes.launch.actions import describe_launch
from hexpatrol.nodes.patrol.plans import AGENT_ARGUMENTS, plan_agent


def generate_launch_description() -> LaunchDescription:
    return describe_launch(__file__, AGENT_ARGUMENTS, plan_agent)
