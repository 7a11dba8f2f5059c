"""`hexpatrol fleet keys`."""

from pathlib import Path
from typing import Annotated

import typer

from hexpatrol.cli.display import console
from hexpatrol.nodes.flight.relay.keys import make_keys


def command(file: Annotated[Path, typer.Argument(help="The file to write.")]) -> None:
    """Make the keys with which a flight can span computers."""
    make_keys(file)
    console().print(
        f"Wrote {file}. Copy it to each of the flight's computers, and launch with keys:=FILE. "
        "Whoever has it can command the fleet.",
        soft_wrap=True,
    )
