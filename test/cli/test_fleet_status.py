from rich.console import Console

from hexpatrol.cli.commands.fleet.status import screen
from hexpatrol.flight.beacon import State
from hexpatrol.flight.operator.status import VehicleStatus
from hexpatrol.flight.reasons import Code


def test_the_live_table_shows_every_vehicle_on_a_small_terminal():
    row = VehicleStatus("", State.OVERRIDDEN, Code.MODE_CHANGED, "a long reason " * 9, "STABILIZE")
    row = row._replace(position_m=(-100, -200, 30), pose_age_s=0, battery=1, leaves_in_s=900)
    output = Console(width=80, height=24)
    with output.capture() as capture:
        output.print(screen([row._replace(name=f"drone{k}") for k in range(14)], output))
    lines = capture.get().splitlines()
    assert len(lines) == 16
    assert " ".join(lines[-1].split()).startswith(
        "drone13 overridden STABILIZE -100, -200, 30 100% 15:00 a long"
    )
