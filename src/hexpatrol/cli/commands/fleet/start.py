"""`hexpatrol fleet start`."""

from hexpatrol.cli.commands.fleet.ordering import order_command
from hexpatrol.flight.beacon import Order

command = order_command(Order.START, "Run the checks, then arm and take off one by one.")
