"""What the fleet commands share: their options, and printing the vehicles' answers."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from hexpatrol.cli.display import console, print_json
from hexpatrol.cli.options import JsonFlag
from hexpatrol.flight.alarms.messages import Receipt
from hexpatrol.flight.beacon import Order
from hexpatrol.flight.operator.client import Answers, answers_to_json, check_named, receipt_to_json
from hexpatrol.nodes.flight.connect import connect_fleet
from hexpatrol.nodes.flight.names import FLIGHT_NAMESPACE

Vehicles = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NAME]...", help="Vehicles, or all. Default: all, except for release."),
]
Namespace = Annotated[str, typer.Option(metavar="NAME", help="The flight's namespace.")]
Keys = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The fleet's keys, on a computer that runs no part of it."),
]


def finish(answers: Answers, as_json: bool) -> None:
    """Print the answers, and exit with status 1 if a vehicle refused or did not answer."""
    accepted = all(answer.accepted for answer in answers.values())
    if as_json:
        print_json(answers_to_json(answers))
    else:
        for name, answer in answers.items():
            refused = "" if answer.accepted else "REFUSED: "
            console().print(f"{name}: {refused}{answer.reason}", soft_wrap=True)
    raise typer.Exit(0 if accepted else 1)


def finish_alarm(receipt: Receipt, as_json: bool) -> None:
    """Print the receipt, and exit with status 1 if it is a refusal."""
    ok, _, reason, alarm = receipt
    if as_json:
        print_json(receipt_to_json(receipt))
    else:
        words = f"alarm {alarm}: " * bool(alarm) + "REFUSED: " * (not ok) + reason
        console().print(words, soft_wrap=True)
    raise typer.Exit(0 if ok else 1)


def order_command(order: Order, description: str) -> Callable[..., None]:
    def command(
        vehicles: Vehicles = None,
        namespace: Namespace = FLIGHT_NAMESPACE,
        keys: Keys = None,
        as_json: JsonFlag = False,
    ) -> None:
        names = vehicles or []
        check_named(order, names)
        with connect_fleet(namespace, keys=keys) as fleet:
            finish(fleet.order(order, *names), as_json)

    command.__doc__ = description
    return command
