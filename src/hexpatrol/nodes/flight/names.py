"""A flight's namespace and services. Needs no ROS."""

from hexpatrol.flight.beacon import Call, Order, Signal
from hexpatrol.flight.operator.client import ALL

FLIGHT_NAMESPACE = "flight"
# Triggers under agent_N/, each named by its value.
VEHICLE_SERVICES: tuple[Call, ...] = (*Order, *Signal)
# Triggers under fleet/: the call that each makes, and the names that it gives.
FLEET_SERVICES: dict[str, tuple[Call, tuple[str, ...]]] = {
    **{call.value: (call, ()) for call in (*Order, Signal.UNLOCK_KILL)},
    **{f"{order.value}_{ALL}": (order, (ALL,)) for order in (Order.RELEASE, Order.RESUME)},
}
