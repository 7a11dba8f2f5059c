"""`hexpatrol fleet kill`."""

from typing import Annotated

import typer

from hexpatrol.cli.commands.fleet.ordering import Keys, Namespace, finish
from hexpatrol.cli.options import JsonFlag
from hexpatrol.flight.operator.client import check_confirmed
from hexpatrol.nodes.flight.connect import connect_fleet
from hexpatrol.nodes.flight.names import FLIGHT_NAMESPACE


def command(
    vehicle: Annotated[str, typer.Argument(metavar="NAME", help="One vehicle, or all.")],
    confirm: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The same name again, in place of the prompt."),
    ] = None,
    namespace: Namespace = FLIGHT_NAMESPACE,
    keys: Keys = None,
    as_json: JsonFlag = False,
) -> None:
    """Stop the motors, even in the air. The drone falls."""
    if confirm is None:
        typer.echo(f"This makes {vehicle} FALL. To go on, type: {vehicle}", err=True)
        try:
            confirm = input()
        except EOFError:
            confirm = ""
    check_confirmed(vehicle, confirm)
    with connect_fleet(namespace, keys=keys) as fleet:
        finish(fleet.kill(vehicle, confirm=confirm), as_json)
