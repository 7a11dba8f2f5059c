"""`hexpatrol fleet investigate`."""

from typing import Annotated

import typer

from hexpatrol.cli.commands.fleet.ordering import Keys, Namespace, finish_alarm
from hexpatrol.cli.options import JsonFlag
from hexpatrol.errors import UserError
from hexpatrol.flight.alarms.messages import MAX_WATCH_S, WATCH_S
from hexpatrol.flight.fleet import MAX_VEHICLES
from hexpatrol.nodes.flight.connect import connect_fleet
from hexpatrol.nodes.flight.names import FLIGHT_NAMESPACE

CONTEXT = {"ignore_unknown_options": True}  # a southern latitude looks like an option
_WATCH = typer.Option(
    min=1, max=MAX_WATCH_S, metavar="S", help=f"Seconds to watch it for. Default: {WATCH_S:g}."
)
_OPEN_ENDED = typer.Option("--until-dismissed", help="Watch it until `hexpatrol fleet dismiss`.")
_STAY = typer.Option(
    min=0,
    max=MAX_VEHICLES,
    metavar="N",
    help="Drones that must stay on patrol. Default: the fleet's stay_on_patrol.",
)


def command(
    place: Annotated[list[str], typer.Argument(metavar="LAT,LON|ZONE", help="Where to look.")],
    watch: Annotated[float | None, _WATCH] = None,
    until_dismissed: Annotated[bool, _OPEN_ENDED] = False,
    stay: Annotated[int | None, _STAY] = None,
    namespace: Namespace = FLIGHT_NAMESPACE,
    keys: Keys = None,
    as_json: JsonFlag = False,
) -> None:
    """Send the drone that can be there soonest to watch a place. It may be a released spare."""
    if unknown := [word for word in place if word.startswith("--")]:
        raise UserError(f"no such option: {unknown[0]}. See --help.")
    if until_dismissed and watch:
        raise UserError("give --watch or --until-dismissed, and not both")
    with connect_fleet(namespace, keys=keys) as fleet:
        watch_s = None if until_dismissed else watch or WATCH_S
        finish_alarm(fleet.investigate(" ".join(place), watch_s, stay), as_json)
