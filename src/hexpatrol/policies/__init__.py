"""Policies and their model files. A user's policy needs only these names."""

from hexpatrol.policies.base import Briefing, Policy, SharedView, View
from hexpatrol.world.rules import DIRECTIONS

__all__ = ["DIRECTIONS", "Briefing", "Policy", "SharedView", "View"]
