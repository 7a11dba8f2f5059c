"""What `eval`, `sim` and the launch file are told to run. Their defaults live here."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from hexpatrol.errors import UserError
from hexpatrol.files import check_output, marked
from hexpatrol.formation.patterns import (
    EMPTY_LAYOUT,
    MAX_SIDE,
    built_in,
    default_side,
    load_layout,
    load_shape,
)
from hexpatrol.formation.policy import GroupPolicy, load_policy
from hexpatrol.formation.rules import STEP_CAP
from hexpatrol.settings import Settings
from hexpatrol.world.scenario import File

if TYPE_CHECKING:  # `--help` and launch files read this module, and can do without SciPy
    from hexpatrol.formation.grid import Grid

DEFAULT_SHAPE = "square"
_is_trace = marked(r"\Aepisode,step,agent,x,y\n")


class FormationRun(Settings):
    shape: str | None = Field(
        None, description="Shape name or file. Default: the model's shape, or square."
    )
    model: str | None = Field(
        None, description="Model name or file. Default: the one shipped for the shape."
    )
    layout: str = Field(EMPTY_LAYOUT, description="Layout name or file.")
    size: int | None = Field(
        None, ge=2, le=MAX_SIDE, description="Side of the empty layout. Default: as trained."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Fixes the starts and every choice.")
    steps: int = Field(STEP_CAP, ge=1, le=10**7, description="Cap on the steps of an episode.")
    trace: File | None = Field(None, description="Write a CSV row for each agent and step.")

    @property
    def model_source(self) -> str:
        return self.model or self.shape or DEFAULT_SHAPE

    def load(self, replace: bool = False) -> tuple[GroupPolicy, Grid]:
        from hexpatrol.formation.grid import Grid

        shape = None if self.shape is None else load_shape(self.shape)
        if shape and not self.model and self.shape not in built_in("shape"):
            raise UserError(
                f"no model is shipped for {self.shape}. Make one with `hexpatrol formation train "
                f"--shape {self.shape} --out FILE`, and give that file as the model."
            )
        policy = load_policy(self.model_source)
        if shape and shape.text != policy.shape.text:
            raise UserError(
                f"the model {self.model} forms '{policy.shape.name}', "
                f"which is not the shape '{shape.name}'"
            )
        if self.trace:
            inputs = (self.model_source, self.shape or "", self.layout)
            check_output(self.trace, _is_trace, inputs, replace=replace)
        side = policy.metadata.get("side")
        side = side if isinstance(side, int) else default_side(policy.shape)
        return policy, Grid(policy.shape, load_layout(self.layout, self.size, side))


def load_grid(shape: str, layout: str = EMPTY_LAYOUT, size: int | None = None) -> Grid:
    """The grid for a shape and a layout, each a built-in name or a file."""
    from hexpatrol.formation.grid import Grid

    pattern = load_shape(shape)
    return Grid(pattern, load_layout(layout, size, default_side(pattern)))
