"""Keep an area under watch with a team of drones.

`evaluate` scores a policy, `Policy` is the base of your own, and `connect_fleet` commands a flight.

Attributes:
    DIRECTIONS: Unit vectors (east, north) towards a hex's neighbours, shaped (6, 2), in the order
        of `View.values[:, 1:]`.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hexpatrol.errors import UserError as UserError
    from hexpatrol.experiments.evaluation import evaluate as evaluate
    from hexpatrol.experiments.results import Results as Results
    from hexpatrol.flight.alarms.messages import Receipt as Receipt
    from hexpatrol.flight.beacon import Order as Order
    from hexpatrol.flight.beacon import State as State
    from hexpatrol.flight.operator.client import FleetClient as FleetClient
    from hexpatrol.flight.operator.status import VehicleStatus as VehicleStatus
    from hexpatrol.flight.reasons import Answer as Answer
    from hexpatrol.flight.reasons import Code as Code
    from hexpatrol.nodes.flight.connect import connect_fleet as connect_fleet
    from hexpatrol.policies import DIRECTIONS as DIRECTIONS
    from hexpatrol.policies import Briefing as Briefing
    from hexpatrol.policies import Claims as Claims
    from hexpatrol.policies import Intents as Intents
    from hexpatrol.policies import Policy as Policy
    from hexpatrol.policies import SharedView as SharedView
    from hexpatrol.policies import View as View
    from hexpatrol.policies.places import Arrivals as Arrivals
    from hexpatrol.policies.places import PlacePolicy as PlacePolicy

__version__ = "0.1.0"

# Each is imported when it is first used, so that a policy's process and `--help` stay light.
_HOMES = {
    "evaluate": "hexpatrol.experiments.evaluation",
    "Results": "hexpatrol.experiments.results",
    "Policy": "hexpatrol.policies",
    "PlacePolicy": "hexpatrol.policies.places",
    "Arrivals": "hexpatrol.policies.places",
    "Briefing": "hexpatrol.policies",
    "View": "hexpatrol.policies",
    "SharedView": "hexpatrol.policies",
    "Intents": "hexpatrol.policies",
    "Claims": "hexpatrol.policies",
    "DIRECTIONS": "hexpatrol.policies",
    "connect_fleet": "hexpatrol.nodes.flight.connect",
    "FleetClient": "hexpatrol.flight.operator.client",
    "VehicleStatus": "hexpatrol.flight.operator.status",
    "Answer": "hexpatrol.flight.reasons",
    "Receipt": "hexpatrol.flight.alarms.messages",
    "Code": "hexpatrol.flight.reasons",
    "Order": "hexpatrol.flight.beacon",
    "State": "hexpatrol.flight.beacon",
    "UserError": "hexpatrol.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
