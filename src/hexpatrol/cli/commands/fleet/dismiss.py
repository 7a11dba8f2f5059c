"""`hexpatrol fleet dismiss`."""

from typing import Annotated

import typer

from hexpatrol.cli.commands.fleet.ordering import Keys, Namespace, finish_alarm
from hexpatrol.cli.options import JsonFlag
from hexpatrol.errors import UserError
from hexpatrol.flight.operator.client import ALL
from hexpatrol.nodes.flight.connect import connect_fleet
from hexpatrol.nodes.flight.names import FLIGHT_NAMESPACE


def command(
    alarm: Annotated[str, typer.Argument(metavar="NUMBER", help=f"An alarm's number, or {ALL}.")],
    namespace: Namespace = FLIGHT_NAMESPACE,
    keys: Keys = None,
    as_json: JsonFlag = False,
) -> None:
    """End an alarm. Its drone rejoins the patrol."""
    every = alarm.lower() == ALL
    if not (every or (alarm.isdecimal() and len(alarm) < 10)):
        raise UserError(f"give an alarm's number, or {ALL}, not {alarm!r:.60}")
    with connect_fleet(namespace, keys=keys) as fleet:
        finish_alarm(fleet.dismiss(None if every else int(alarm)), as_json)
