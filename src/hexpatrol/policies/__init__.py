"""Policies and their model files. A user's policy needs only these names."""

from hexpatrol.policies.base import Briefing, Policy, SharedView, View
from hexpatrol.policies.intents import Claims, Intents
from hexpatrol.world.rules import DIRECTIONS

__all__ = ["DIRECTIONS", "Briefing", "Claims", "Intents", "Policy", "SharedView", "View"]
