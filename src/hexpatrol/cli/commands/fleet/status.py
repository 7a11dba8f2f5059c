"""`hexpatrol fleet status`."""

import math
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table

from hexpatrol.cli.commands.fleet.desk import ROLL_CALL_S, Namespace, Network, Vehicles, operating
from hexpatrol.cli.display import console, print_json
from hexpatrol.cli.options import JsonFlag
from hexpatrol.flight.beacon import SILENCE_S, UNKNOWN_AGE_S
from hexpatrol.nodes.flight.names import FLIGHT_NAMESPACE

if TYPE_CHECKING:
    from hexpatrol.nodes.flight.fleet_node import Desk

_REFRESH_S = 0.25
_SILENT = "silent"
_ROUTINE = ("grounded", "patrol")  # what these wait for goes without saying
_STYLES = {
    "glitch": "yellow",
    _SILENT: "bold red",
    "blind": "red",
    "failsafe": "red",
    "overridden": "yellow",
}


def _row(desk: "Desk", agent: int) -> dict[str, Any]:
    row = dict.fromkeys(("mode", "position_m", "speed_m_s", "battery", "leaves_in_s", "pose_age_s"))
    row = {"name": desk.names[agent], "state": _SILENT, "reason": "its node is not heard", **row}
    row |= dict.fromkeys(("code", "waits_for", "alert"))
    if agent not in desk.heard:
        return row
    report, heard_s = desk.heard[agent]
    beacon, silent_s = report.beacon, time.monotonic() - heard_s
    if silent_s > 2 * SILENCE_S:
        row["reason"] = f"its node was last heard {silent_s:.0f} s ago, in {beacon.state.value}"
    else:
        row |= {"state": beacon.state.value, "reason": beacon.reason, "mode": report.mode_name}
        row |= {"code": beacon.code.name.lower(), "waits_for": beacon.waits_for}
        row["alert"] = beacon.alert or None
        row["leaves_in_s"] = max(beacon.slack_s, 0.0) if beacon.on_duty else None
    if beacon.pose_age_s < UNKNOWN_AGE_S:
        row |= {
            "position_m": beacon.position,
            "speed_m_s": math.hypot(*beacon.velocity[:2]),
            "battery": beacon.battery,
            "pose_age_s": beacon.pose_age_s + silent_s,
        }
    return row


def _why(row: dict[str, Any]) -> str:
    parts = [f"ALERT: {row['alert']}"] if row.get("alert") else []
    if row["reason"] != row.get("alert"):
        parts.append(row["reason"])
    if row.get("waits_for") and row["state"] not in _ROUTINE:
        parts.append(f"waits for {row['waits_for']}")
    return "; ".join(parts)


def _table(rows: list[dict[str, Any]], why_width: int | None = None) -> Table:
    """With `why_width`, reasons are cut to it, and each vehicle has one line."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for heading in ("Vehicle", "State", "Mode"):
        table.add_column(heading, no_wrap=True)
    for heading in ("E, N, up (m)", "Battery", "Leaves"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Why", no_wrap=why_width is not None, max_width=why_width)
    for row in rows:
        position = ", ".join(str(round(value)) for value in row["position_m"] or ())
        stale = position and row["pose_age_s"] > 2 * SILENCE_S
        leaves_s = row["leaves_in_s"]
        table.add_row(
            row["name"],
            row["state"],
            row["mode"],
            f"was {position}" if stale else position,
            "" if row["battery"] is None else f"{row['battery']:.0%}",
            "" if leaves_s is None else "{}:{:02}".format(*divmod(int(leaves_s), 60)),
            _why(row),
            style="bold red" if row.get("alert") else _STYLES.get(row["state"]),
        )
    return table


def screen(rows: list[dict[str, Any]], output: Console) -> Table:
    """A live view crops what is too tall, which would hide whole vehicles."""
    table = _table(rows)
    if len(output.render_lines(table)) <= output.height:
        return table
    return _table(rows, max(1, output.width - output.measure(_table(rows, 1)).maximum + 1))


def command(
    vehicles: Vehicles = None,
    once: Annotated[bool, typer.Option("--once", help="Print the table once, and end.")] = False,
    namespace: Namespace = FLIGHT_NAMESPACE,
    network: Network = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a live table of the vehicles, until Ctrl-C. That leaves the flight as it is."""
    with operating(namespace, network) as operator:
        desk, agents, output = operator.desk, operator.choose(vehicles), console()

        def rows() -> list[dict[str, Any]]:
            return [_row(desk, agent) for agent in agents if agent < len(desk.names)]

        if once or as_json or not output.is_terminal:
            operator.wait(lambda: desk.heard.keys() >= set(agents), ROLL_CALL_S)
            if as_json:
                print_json({"vehicles": rows()})
            else:
                output.print(_table(rows()))
            return
        with Live(console=output, auto_refresh=False) as live:
            while not operator.host.interrupted:
                live.update(screen(rows(), output), refresh=True)
                operator.host.spin_briefly(_REFRESH_S)
