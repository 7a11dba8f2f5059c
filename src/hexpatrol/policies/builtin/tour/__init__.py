"""The `tour` policy, with its itinerary and its spacing."""

from hexpatrol.policies.builtin.tour.policy import Tour

__all__ = ["Tour"]
