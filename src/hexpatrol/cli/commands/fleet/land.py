"""`hexpatrol fleet land`."""

from hexpatrol.cli.commands.fleet.ordering import order_command
from hexpatrol.flight.beacon import Order

command = order_command(Order.LAND, "Land where it is.")
