"""`hexpatrol fleet resume`."""

from hexpatrol.cli.commands.fleet.ordering import order_command
from hexpatrol.flight.beacon import Order

command = order_command(Order.RESUME, "Patrol again. Name a drone to take it back from a pilot.")
