"""`hexpatrol conformance`"""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from hexpatrol.cli.display import print_json
from hexpatrol.cli.options import JsonFlag
from hexpatrol.errors import UserError, require_extra

POLL_S = 0.05
SITL_LAT_LON = 47.397742, 8.545594  # any place will do


class Bench(NamedTuple):
    """A vehicle to check, and the time in which it lives."""

    connection: str
    clock: Callable[[], float]
    wait: Callable[[], None]
    firmware: str | None = None


@contextmanager
def _started(program: Path, system_id: int, out: Path) -> Iterator[Bench]:
    from hexpatrol.flight.fleet import Fleet
    from hexpatrol.simulation.firmware import FirmwareFleet

    now_s = 0.0

    def clock() -> float:
        return now_s

    def wait() -> None:
        nonlocal now_s
        now_s += POLL_S
        sitl.step()

    vehicle = {"name": "sitl", "altitude_m": 10, "pad": {"x": 0, "y": 0}, "system_id": system_id}
    fleet = Fleet.model_validate({"vehicles": [vehicle]})
    with closing(FirmwareFleet(program, fleet, [(0, 0)], SITL_LAT_LON, clock, folder=out)) as sitl:
        yield Bench(str(sitl.fleet.vehicles[0].connection), clock, wait, sitl.firmware[0])


def command(
    sitl: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Start this arducopter or px4 SITL program."),
    ] = None,
    connection: Annotated[
        str | None,
        typer.Option(
            help="A simulator that is running already: udpin:127.0.0.1:14540 for PX4, "
            "tcp:127.0.0.1:5762 for ArduCopter."
        ),
    ] = None,
    system_id: Annotated[int, typer.Option(min=1, max=250, help="Its MAVLink system id.")] = 1,
    out: Annotated[Path, typer.Option(help="Folder for the records.")] = Path("conformance"),
    yes: Annotated[bool, typer.Option("--yes", help="Fly without asking.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Fly a short check against your own PX4 or ArduCopter SITL. Exit status 1 if it fails."""
    if (sitl is None) == (connection is None):
        raise UserError("give either --sitl or --connection")
    require_extra("flight", "pymavlink", "serial")
    from hexpatrol.flight.conformance import LAYER_M, Check, check_conformance, find_simulator

    def tell(check: Check) -> None:
        typer.echo(
            f"{'pass' if check.passed else 'FAIL'}  {check.name}: {check.detail}", err=as_json
        )

    running = Bench(connection or "", time.monotonic, lambda: time.sleep(POLL_S))
    with _started(sitl, system_id, out) if sitl else nullcontext(running) as bench:
        simulator = find_simulator(bench.connection, system_id, bench.clock, bench.wait)
        if sitl:
            typer.echo(f"Flying {bench.firmware}", err=as_json)
        else:
            typer.echo(
                f"System {system_id} on {connection} is a simulated {simulator.autopilot}. This "
                f"sets its failsafes and fence, ARMS it, flies a small hexagon at {LAYER_M:g} m, "
                "lets it land, and puts its settings back.",
                err=True,
            )
            if not yes:
                typer.confirm("Fly it?", abort=True, err=True)
        checks = check_conformance(simulator, out, bench.clock, bench.wait, tell)
    passed = all(check.passed for check in checks)
    if as_json:
        vehicle = {"autopilot": simulator.autopilot, "firmware": bench.firmware}
        print_json({"passed": passed, **vehicle, "checks": [check._asdict() for check in checks]})
    raise typer.Exit(0 if passed else 1)
