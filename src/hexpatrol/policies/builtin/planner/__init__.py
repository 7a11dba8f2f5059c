"""The `planner` policy, with its search and its choice of targets."""

from hexpatrol.policies.builtin.planner.policy import Planner

__all__ = ["Planner"]
