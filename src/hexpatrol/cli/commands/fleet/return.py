"""`hexpatrol fleet return`."""  # noqa: N999 - a command is named after its module

from hexpatrol.cli.commands.fleet.ordering import order_command
from hexpatrol.flight.beacon import Order

command = order_command(Order.RETURN, "Fly home around the no-fly zones, and land.")
