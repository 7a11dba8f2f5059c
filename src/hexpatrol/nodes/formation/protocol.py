"""What the formation nodes tell each other."""

import json
import math

import numpy as np
from pydantic import Field

from hexpatrol.errors import UserError
from hexpatrol.formation.rules import MOVES
from hexpatrol.nodes.messages import XYZ
from hexpatrol.settings import Settings, check_version, validate

FORMAT_VERSION = 1
STEP_S = 1.0
# Eight points, placed relative to the agent's own cell so that no position leaks. `run` and
# `step` say which episode an observation belongs to, since a stamp cannot.
OBSERVATION = np.dtype([*XYZ, ("content", "<u4"), ("run", "<u4"), ("step", "<u4")])


class RunInfo(Settings):
    """The `world/run` message."""

    version: int = FORMAT_VERSION
    task: str = "formation"
    run_id: int
    seed: int = Field(ge=0, lt=2**63)
    episode: int = Field(ge=0, lt=2**63)
    model: str
    shape: str  # rows of '#' and '.', like `layout`
    layout: str
    cell_size_m: float = Field(gt=0)

    @classmethod
    def read(cls, text: str) -> "RunInfo":
        try:
            data = json.loads(text)
            check_version(data, FORMAT_VERSION, "world/run")
        except (AttributeError, ValueError):
            data = {}
        if data.get("task") != "formation":
            raise UserError("world/run does not describe a formation")
        return validate(cls, data, "world/run")


def velocity_m_s(move: int, cell_size_m: float) -> list[float]:
    """East and north, to cover the move in one step."""
    return [float(cells * cell_size_m / STEP_S) for cells in MOVES[move]]


def nearest_move(east_m_s: float, north_m_s: float, cell_size_m: float) -> int | None:
    """The move that a velocity comes closest to, or None if it is not finite."""
    if not math.isfinite(east_m_s * east_m_s + north_m_s * north_m_s):
        return None
    cells = np.array([east_m_s, north_m_s]) * STEP_S / cell_size_m
    return int(np.argmax(MOVES @ cells - np.abs(MOVES).sum(axis=1) / 2))
