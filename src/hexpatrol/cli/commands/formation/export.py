"""`hexpatrol formation export`."""

from pathlib import Path
from typing import Annotated

import typer

from hexpatrol.cli.commands.formation.options import Layout, Shape, Size
from hexpatrol.cli.options import ReplaceFlag
from hexpatrol.files import check_output


def command(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .dpomdp file to write.")],
    shape: Shape = "pair",
    layout: Layout = "empty",
    size: Size = None,
    replace: ReplaceFlag = False,
) -> None:
    """Write a small case as a Dec-POMDP, for the MADP toolbox."""
    from hexpatrol.formation.dpomdp import export, is_export
    from hexpatrol.formation.run import load_grid

    check_output(out, is_export, (shape, layout), replace=replace)
    states = export(load_grid(shape, layout, size), out)
    print(f"Wrote {states:,} states to {out}")
