"""What every format is read into: named shapes in degrees, each with its role in the file."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import shapely
from pyproj import Geod

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.files import MEGABYTE

MAX_FILE_BYTES = 10 * MEGABYTE
MAX_FILE_VERTICES = 200_000
MAX_FILE_POLYGONS = 5_000
MAX_DEPTH = 32
MAX_NAME_CHARACTERS = 120
MAX_RADIUS_M = 500_000
MAX_LISTED = 30
FOOT_M = 0.3048
RING_GAP_M = 30.0  # how far from its start a path around some ground may end
CORNERS_OR_PLACES = (
    "may be corners or separate places. Give the corners of a zone one name in a column 'name', "
    "and each separate place a radius."
)
ELLIPSOID = Geod(ellps="WGS84")
_JOINERS = "\u200c\u200d"  # unseen, but part of words in Persian and Indic scripts


class Role(Enum):
    AREA = "area"  # several add up
    FENCE = "fence"  # several intersect
    NO_FLY = "no_fly"
    PRIORITY = "priority"
    IGNORE = "ignore"
    UNCLEAR = "unclear"
    SURVEY = "survey"  # the area, unless there is a fence
    STRUCTURE = "structure"  # as unclear, but not the area even when alone
    FOREIGN = "foreign"  # marked in words unknown to us, which may mean the area or a zone


Rings = Sequence[Floats]  # the outer ring, then the holes; rows of latitude and longitude


class Stroke(NamedTuple):
    """The ground within `reach_m` of a point or a line: a circle or a corridor."""

    points_deg: Floats
    reach_m: float | None = None


class Floor(NamedTuple):
    height_m: float  # above the ground; 0 unless it is known
    written: str


GROUND = Floor(0.0, "")


@dataclass(frozen=True)
class Shape:
    name: str
    role: Role
    polygons: Sequence[Rings] = ()
    strokes: Sequence[Stroke] = ()
    priority: float | None = None
    folders: tuple[str, ...] = ()
    traced: bool = False  # its rings were paths, which may overshoot their start
    may_be_points: bool = False  # a list of named corners, which could be separate places
    unclosed: bool = False  # a list of corners whose last is not its first
    floor: Floor = GROUND
    optional: bool = False  # no-fly unless the user lifts it, as with a permit for a geozone
    paths: int = 0  # how many of its last polygons were drawn as closed paths
    revisit_s: float | None = None
    height_m: float | None = None  # of its top, above the ground; NaN if it cannot be read

    @property
    def points_deg(self) -> Floats:
        outlines = [rings[0] for rings in self.polygons]
        return np.concatenate(outlines + [stroke.points_deg for stroke in self.strokes])

    @property
    def is_bare(self) -> bool:
        """Whether it is points or lines without a size, and so covers no ground."""
        return not self.polygons and not any(stroke.reach_m for stroke in self.strokes)

    @property
    def is_points(self) -> bool:
        return not self.polygons and all(len(stroke.points_deg) == 1 for stroke in self.strokes)

    @property
    def only_watched(self) -> bool:
        """Whether a limit is all that says what it is for."""
        return self.role is Role.UNCLEAR and self.revisit_s is not None

    def made_of(self, parts: Sequence[Rings | Stroke]) -> "Shape":
        strokes = [part for part in parts if isinstance(part, Stroke)]
        polygons = [part for part in parts if not isinstance(part, Stroke)]
        return replace(self, polygons=polygons, strokes=strokes)

    def widened(self, reach_m: float) -> "Shape":
        """With this reach for the strokes that have none."""
        strokes = [Stroke(stroke.points_deg, stroke.reach_m or reach_m) for stroke in self.strokes]
        return replace(self, strokes=strokes)


def point_or_line(points: Floats) -> shapely.Point | shapely.LineString:
    return shapely.LineString(points) if len(points) > 1 else shapely.Point(points[0])


def corner_count(points: Floats) -> int:
    return len(set(map(tuple, points.tolist())))


def clean_name(text: object) -> str:
    """One line of printable text, so that a name cannot steer a terminal."""
    shown = unicodedata.normalize("NFC", "" if text is None else str(text)[:1000])
    printable = "".join(c if c.isprintable() or c in _JOINERS else " " for c in shown)
    return " ".join(printable.split())[:MAX_NAME_CHARACTERS]


def number(value: Any, what: str) -> float:
    try:
        result = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result):
        raise UserError(f"{what} must be a finite number, not {value!r:.40}")
    return result


def positions(rows: Any, where: str, order: str) -> Floats:
    """Rows of two numbers. A third, the altitude, is dropped."""
    what = f"{where}: a coordinate"
    for row in rows:
        if not isinstance(row, list | tuple) or len(row) < 2:
            raise UserError(f"{where}: expected a position as {order}, not {row!r:.40}")
    return np.array([(number(row[0], what), number(row[1], what)) for row in rows]).reshape(-1, 2)


def degrees(rows: Any, where: str, *, longitude_first: bool = False) -> Floats:
    """Rows of latitude and longitude."""
    order = "longitude, latitude" if longitude_first else "latitude, longitude"
    written = positions(rows, where, order)
    points = written[:, ::-1] if longitude_first else written
    # Web maps count on past 180° when a drawing crosses the date line.
    wrong = (np.abs(points) > (90, 360)).any(axis=1)
    if wrong.any():
        first, second = written[wrong.argmax()]
        swapped = (np.abs(points) <= (360, 90)).all()
        cause = "The two look swapped" if swapped else "They look like metres, not degrees"
        raise UserError(
            f"{where}: the position {first:.10g}, {second:.10g} is out of range. {cause}: "
            f"this format wants {order}, in WGS 84 degrees."
        )
    return points
