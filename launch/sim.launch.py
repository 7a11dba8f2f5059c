"""A simulated patrol: the world and its agents. `--show-args` lists the arguments."""

from launch import LaunchDescription

from hexpatrol.nodes.launch.actions import describe_launch
from hexpatrol.nodes.patrol.plans import SIM_ARGUMENTS, plan_sim


def generate_launch_description() -> LaunchDescription:
    return describe_launch(__file__, SIM_ARGUMENTS, plan_sim)
