"""Keep an area under watch with a team of drones.

`connect_fleet` commands a flight. Each name is imported when it is first used, so that a policy's
process stays light.
"""

import importlib

__version__ = "0.1.0"

_HOMES = {
    "connect_fleet": "nodes.flight.connect",
    "FleetClient": "flight.client",
    "VehicleStatus": "flight.status",
    "Answer": "flight.reasons",
    "Code": "flight.reasons",
    "Order": "flight.beacon",
    "State": "flight.beacon",
    "UserError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
