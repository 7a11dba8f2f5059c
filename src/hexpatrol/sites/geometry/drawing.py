"""Collects the shapes of one file, and reads the attributes that any format may give them."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import shapely

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.sites.geometry.shapes import (
    ELLIPSOID,
    FOOT_M,
    MAX_FILE_POLYGONS,
    MAX_FILE_VERTICES,
    MAX_RADIUS_M,
    RING_GAP_M,
    Rings,
    Role,
    Shape,
    Stroke,
    corner_count,
    degrees,
    number,
    point_or_line,
)
from hexpatrol.sites.options import MAX_PRIORITY, revisit_seconds

RING_GAP_SHARE = 0.05  # of the path's length
_MIN_ROUNDNESS = 0.001  # area over length squared; below it, a path goes out and back
_ON_THE_EDGE_DEG = 1e-6
_BLANK = ("", "None", "nan")  # an empty attribute, as text, JSON and GDAL have it
_METRES = "(?:m|met|met(?:e|er|r|re)s?)"  # a shapefile cuts "radius_meters" to "radius_met"
_REVISIT = re.compile(r"revisit(time|limit|interval|period)?(in)?(s|se|secs?|seconds?)?")
_HEIGHT = re.compile(f"(?:obstacle)?height(?:agl)?(?:in)?(?:({_METRES})|(ft|fee|feet))?(?:agl)?")
_WORDS = {Role.NO_FLY: "exclusion", Role.UNCLEAR: "polygon"}
_WRITTEN_ROLES = {
    role.value.replace("_", ""): role
    for role in (Role.AREA, Role.FENCE, Role.NO_FLY, Role.PRIORITY, Role.IGNORE)
}


class Drawing:
    """It keeps count as shapes come, so that an overlong file stops early."""

    def __init__(self) -> None:
        self.shapes: list[Shape] = []
        self.placeless: list[str] = []  # the names of features with no geometry
        self.remarks: list[str] = []  # the names of pictures and notes, which never had one
        self._vertices = self._parts = 0
        self._named = Counter[str]()

    def ring(self, rows: Any, where: str, *, longitude_first: bool = False) -> Floats:
        self._count(len(rows))
        points = degrees(rows, where, longitude_first=longitude_first)
        if corner_count(points) < 3:
            raise UserError(f"{where}: a polygon needs at least 3 different corners")
        return points

    def stroke(self, rows: Any, where: str, *, longitude_first: bool = False) -> Stroke:
        """A point or a line, as yet without a size."""
        self._count(len(rows))
        points = degrees(rows, where, longitude_first=longitude_first)
        if not len(points):
            raise UserError(f"{where}: a point or line has no coordinates")
        return Stroke(points if corner_count(points) > 1 else points[:1])

    def circle(
        self, centre: Any, radius_m: Any, where: str, *, longitude_first: bool = False
    ) -> Stroke:
        point = self.stroke([centre], where, longitude_first=longitude_first)
        return Stroke(point.points_deg, size_m(radius_m, f"{where}: the radius"))

    def check_room(self, vertices: int, parts: int = 0) -> None:
        if self._vertices + vertices > MAX_FILE_VERTICES:
            raise UserError(f"more than the limit of {MAX_FILE_VERTICES:,} vertices in a file")
        if self._parts + parts > MAX_FILE_POLYGONS:
            raise UserError(
                f"more than the limit of {MAX_FILE_POLYGONS:,} polygons, lines and points in a file"
            )

    def _count(self, vertices: int) -> None:
        self.check_room(vertices, 1)
        self._vertices += vertices
        self._parts += 1

    def next_name(self, kind: Role | str) -> str:
        """A name such as "fence 2", for a shape that has none."""
        word = kind if isinstance(kind, str) else _WORDS.get(kind, kind.value)
        self._named[word] += 1
        return f"{word} {self._named[word]}"

    def where(self, name: str) -> str:
        """How to speak of the next feature, before its kind is known."""
        return f"'{name}'" if name else f"feature {self._named.total() + 1}"

    def add(self, shape: Shape, labels: Mapping[str, Any], kind: str = "") -> None:
        """Add a feature, with what its attributes say of its role, size, limit and height.

        One without a name is numbered among its `kind`: polygon, line or point.
        """
        numbered = self.next_name(kind or _kind(shape))
        name = shape.name or numbered
        labels = {key: value for key, value in labels.items() if str(value).strip() not in _BLANK}
        role = _role(labels) if shape.role is Role.UNCLEAR else shape.role
        if not shape.polygons and not shape.strokes:
            if role in (Role.AREA, Role.FENCE, Role.NO_FLY, Role.PRIORITY):
                raise UserError(f"'{name}' has the role {role.value}, but no geometry")
            (self.remarks if role is Role.IGNORE else self.placeless).append(name)
            return
        priority = _priority(labels, name) if role is Role.PRIORITY else None
        # What a geozone or a flight area says of heights is a limit, and no obstacle's top.
        height_m = _height_m(labels) if shape.role is Role.UNCLEAR else None
        revisit_s = None if role is Role.IGNORE else _revisit_s(labels, name)
        shape = replace(
            shape, name=name, role=role, priority=priority, revisit_s=revisit_s, height_m=height_m
        )
        sized, rings, bare = [], [], []
        for stroke in shape.strokes:
            if reach_m := stroke.reach_m or _reach_m(stroke, labels, name):
                sized.append(Stroke(stroke.points_deg, reach_m))
            elif is_ring(stroke.points_deg):
                rings.append([stroke.points_deg])
            else:
                bare.append(stroke)
        polygons = [*shape.polygons, *rings]
        if polygons or sized:
            ground = replace(shape, polygons=polygons, strokes=sized)
            self.shapes.append(replace(ground, traced=bool(rings), paths=len(rings)))
        if rest := _beyond(bare, polygons):
            self.shapes.append(replace(shape, polygons=(), strokes=rest))


def label_key(text: object) -> str:
    """The same for "Radius (m)" and "radius_m"."""
    return re.sub(r"[\W_]", "", str(text)).lower()


def size_m(value: Any, what: str) -> float:
    size = number(value, what)
    if not 0 < size <= MAX_RADIUS_M:
        raise UserError(f"{what} must be above 0, up to {MAX_RADIUS_M:,} m, not {size:g}")
    return size


def _kind(shape: Shape) -> str:
    if shape.polygons or not shape.strokes:
        return "polygon" if shape.polygons else "feature"
    return "point" if shape.is_points else "line"


def _role(labels: Mapping[str, Any]) -> Role:
    if "role" not in labels:
        return Role.UNCLEAR
    return _WRITTEN_ROLES.get(label_key(labels["role"]), Role.FOREIGN)


def _priority(labels: Mapping[str, Any], name: str) -> float | None:
    if "priority" not in labels:
        return None
    priority = number(labels["priority"], f"'{name}': the priority")
    if not 1 <= priority <= MAX_PRIORITY:
        raise UserError(
            f"'{name}': the priority must be from 1 to {MAX_PRIORITY}, not {priority:g}"
        )
    return priority


def _revisit_s(labels: Mapping[str, Any], name: str) -> float | None:
    given = [key for key in labels if key.startswith("revisit") and key != "revisited"]
    if unknown := [key for key in given if not _REVISIT.fullmatch(key)]:
        raise UserError(
            f"'{name}': give the limit in seconds, as 'revisit_s', not with '{unknown[0]}'"
        )
    try:
        limits_s = {revisit_seconds(labels[key], f"'{name}': revisit_s") for key in given}
    except ValueError as error:
        raise UserError(str(error)) from None
    if len(limits_s) > 1:
        raise UserError(f"'{name}': {' and '.join(given)} disagree")
    return limits_s.pop() if limits_s else None


def _height_m(labels: Mapping[str, Any]) -> float | None:
    """The highest that is given. Zero is how many programs leave a number empty."""
    heights_m = []
    for key, value in labels.items():
        if spelling := _HEIGHT.fullmatch(key):
            in_metres, in_feet = spelling.groups()
            unit = "ft" if in_feet else "m"
            if written := re.fullmatch(rf"(\d{{1,5}}(\.\d*)?) ?({unit})?", str(value).strip()):
                heights_m.append(float(written[1]) * (FOOT_M if in_feet else 1))
            else:  # a plain "height" may be another program's, and mean anything
                return math.nan if in_metres or in_feet else None
    return max(heights_m, default=0) or None


def gives_size(labels: Mapping[str, Any], *words: str) -> list[str]:
    """The attributes that start with one of the words, and are neither empty nor zero."""
    return [k for k, value in labels.items() if k.startswith(words) and str(value).strip("0., ")]


def _reach_m(stroke: Stroke, labels: Mapping[str, Any], name: str) -> float | None:
    is_point = len(stroke.points_deg) == 1
    key, share = ("radius", 1.0) if is_point else ("width", 0.5)
    given = gives_size(labels, key, *["diameter"] * is_point)
    in_metres = [k for k in given if re.fullmatch(f"{key}(in)?{_METRES}?", k)]
    if unknown := [other for other in given if other not in in_metres]:
        raise UserError(f"'{name}': give the {key} in metres, as '{key}', not with '{unknown[0]}'")
    sizes_m = {size_m(labels[k], f"'{name}': the {key} in metres") for k in in_metres}
    if len(sizes_m) > 1:
        raise UserError(f"'{name}': {' and '.join(in_metres)} disagree")
    return share * sizes_m.pop() if sizes_m else None


def is_ring(points_deg: Floats) -> bool:
    """Whether a path ends about where it began, around some ground."""
    if corner_count(points_deg) < 3:
        return False
    latitudes, longitudes = points_deg.T
    area_m2, length_m = ELLIPSOID.polygon_area_perimeter(longitudes, latitudes)
    gap_m = ELLIPSOID.line_length(longitudes[[0, -1]], latitudes[[0, -1]])
    closes = gap_m <= min(RING_GAP_M, RING_GAP_SHARE * length_m)
    return bool(closes and abs(area_m2) >= _MIN_ROUNDNESS * length_m**2)


def _beyond(strokes: Sequence[Stroke], polygons: Sequence[Rings]) -> Sequence[Stroke]:
    """Without the label pins and edge lines that lie on the feature's own polygons."""
    if not strokes or not polygons:
        return strokes
    drawn = [shapely.Polygon(outer, holes) for outer, *holes in polygons]
    # An invalid polygon is refused later, if it matters.
    ground = shapely.union_all([part for part in drawn if part.is_valid]).buffer(_ON_THE_EDGE_DEG)
    shapely.prepare(ground)
    return [stroke for stroke in strokes if not ground.covers(point_or_line(stroke.points_deg))]
