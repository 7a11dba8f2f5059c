"""`hexpatrol fleet release`."""

from hexpatrol.cli.commands.fleet.ordering import order_command
from hexpatrol.flight.beacon import Order

command = order_command(Order.RELEASE, "Let a spare or a swapped drone take off when needed.")
