"""`hexpatrol fleet hold`."""

from hexpatrol.cli.commands.fleet.ordering import order_command
from hexpatrol.flight.beacon import Order

command = order_command(Order.HOLD, "Stand still in the air.")
