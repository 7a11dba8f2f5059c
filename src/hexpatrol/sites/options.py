"""Which files make a site, and what the user has said of their shapes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` reads the limits below, and must stay quick
    from hexpatrol.arrays import Floats

DEFAULT_PRIORITY = 3.0
MAX_PRIORITY = 100


@dataclass(frozen=True)
class SiteOptions:
    path: Path
    no_fly: tuple[Path, ...]
    priority_zones: tuple[Path, ...]
    # Shapes, by name.
    site_area: tuple[str, ...]
    avoid: tuple[str, ...]
    ignore: tuple[str, ...]
    priority: tuple[tuple[str, float | None], ...]  # each with its factor, if one was given
    part: int | None  # 1 is the largest
    clearance_m: float | None  # from a no-fly point or line that has no size
    top_m: float  # of the flight, above the ground
    hex_size_m: float
    # Of the hexes that cover (west, south, east, north), shaped (hexes, 2).
    hex_centres_m: Callable[[tuple[float, float, float, float]], Floats]
