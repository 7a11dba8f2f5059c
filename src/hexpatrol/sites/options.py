"""Which files make a site, and what the user has said of their shapes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `--help` reads the limits below, and must stay quick
    from hexpatrol.arrays import Floats

DEFAULT_PRIORITY = 3.0
MAX_VERTICES = 2_000  # of a graph, between all of which the ways are kept
MAX_PRIORITY = 100
MAX_REVISIT_S = 86_400


def revisit_seconds(value: Any, what: str) -> float:
    """From 120, "120" or "120 s". Raises ValueError."""
    number = value.strip().removesuffix("s") if isinstance(value, str) else value
    try:
        limit_s = math.nan if isinstance(value, bool) else float(number)
    except (TypeError, ValueError, OverflowError):
        limit_s = math.nan
    if not 0 < limit_s <= MAX_REVISIT_S:
        raise ValueError(
            f"{what} must be a plain number of seconds, above 0 and up to {MAX_REVISIT_S}, "
            f"not {value!r:.40}"
        )
    return limit_s


@dataclass(frozen=True)
class SiteOptions:
    path: Path
    no_fly: tuple[Path, ...]
    priority_zones: tuple[Path, ...]
    terrain: tuple[Path, ...]
    terrain_error_m: float | None
    # Shapes, by name.
    site_area: tuple[str, ...]
    avoid: tuple[str, ...]
    ignore: tuple[str, ...]
    priority: tuple[tuple[str, float | None], ...]  # each with its factor, if one was given
    revisit: tuple[tuple[str, float], ...]  # each with its limit in seconds
    revisit_s: float | None  # for the rest of the ground
    part: int | None  # 1 is the largest
    clearance_m: float | None  # from a no-fly point or line that has no size
    top_m: float  # of the flight, above the ground
    hex_size_m: float
    # Of the hexes that cover (west, south, east, north), shaped (hexes, 2).
    hex_centres_m: Callable[[tuple[float, float, float, float]], Floats]
