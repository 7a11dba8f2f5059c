"""`hexpatrol fleet status`."""

from contextlib import suppress
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table

from hexpatrol.cli.commands.fleet.ordering import Keys, Namespace, Vehicles
from hexpatrol.cli.display import console, print_json
from hexpatrol.cli.options import JsonFlag
from hexpatrol.flight.beacon import State
from hexpatrol.flight.operator.status import STALE_S, VehicleStatus
from hexpatrol.nodes.flight.connect import connect_fleet
from hexpatrol.nodes.flight.names import FLIGHT_NAMESPACE

_REFRESH_S = 0.2
_ROUTINE = (State.GROUNDED, State.PATROL)  # what these wait for goes without saying
_STYLES = {
    None: "bold red",
    State.GLITCH: "yellow",
    State.BLIND: "red",
    State.FAILSAFE: "red",
    State.OVERRIDDEN: "yellow",
}


def _state(row: VehicleStatus) -> str:
    return row.state.value if row.state else "silent"


def _as_json(row: VehicleStatus) -> dict[str, Any]:
    return row._asdict() | {"state": _state(row), "code": row.code.key}


def _why(row: VehicleStatus) -> str:
    parts = [f"ALERT: {row.alert}"] if row.alert else []
    if row.reason != row.alert:
        parts.append(row.reason)
    if row.waits_for and row.state not in _ROUTINE:
        parts.append(f"waits for {row.waits_for}")
    return "; ".join(parts)


def _table(rows: list[VehicleStatus], why_width: int | None = None) -> Table:
    """With `why_width`, reasons are cut to it, and each vehicle has one line."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for heading in ("Vehicle", "State", "Mode"):
        table.add_column(heading, no_wrap=True)
    for heading in ("E, N, up (m)", "Battery", "Leaves"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Why", no_wrap=why_width is not None, max_width=why_width)
    for row in rows:
        position = ", ".join(str(round(value)) for value in row.position_m or ())
        stale = row.pose_age_s is not None and row.pose_age_s > STALE_S
        leaves_s = row.leaves_in_s
        table.add_row(
            row.name,
            _state(row),
            row.mode,
            f"was {position}" if stale else position,
            "" if row.battery is None else f"{row.battery:.0%}",
            "" if leaves_s is None else "{}:{:02}".format(*divmod(int(leaves_s), 60)),
            _why(row),
            style="bold red" if row.alert else _STYLES.get(row.state),
        )
    return table


def screen(rows: list[VehicleStatus], output: Console) -> Table:
    """A live view crops what is too tall, which would hide whole vehicles."""
    table = _table(rows)
    if len(output.render_lines(table)) <= output.height:
        return table
    return _table(rows, max(1, output.width - output.measure(_table(rows, 1)).maximum + 1))


def command(
    vehicles: Vehicles = None,
    once: Annotated[bool, typer.Option("--once", help="Print the table once, and end.")] = False,
    namespace: Namespace = FLIGHT_NAMESPACE,
    keys: Keys = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a live table of the vehicles, until Ctrl-C. That leaves the flight as it is."""
    names, output = vehicles or [], console()
    with connect_fleet(namespace, keys=keys) as fleet:
        if as_json:
            print_json({"vehicles": list(map(_as_json, fleet.status(*names)))})
        elif once or not output.is_terminal:
            output.print(_table(fleet.status(*names)))
        else:
            with suppress(KeyboardInterrupt), Live(console=output, auto_refresh=False) as live:
                while True:
                    live.update(screen(fleet.status(*names, wait_s=0), output), refresh=True)
                    fleet.wait(_REFRESH_S)
