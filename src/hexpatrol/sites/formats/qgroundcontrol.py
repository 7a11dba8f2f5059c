"""QGroundControl's `.plan`: its geofence, and the ground of its mission patterns."""

from typing import Any

from hexpatrol.errors import UserError
from hexpatrol.sites.geometry.drawing import Drawing, size_m
from hexpatrol.sites.geometry.shapes import Role, Shape, Stroke
from hexpatrol.sites.parsing.json_text import member

PLAN_VERSION = 1
FENCE_VERSION = 2
_PATTERNS = {"survey": Role.SURVEY, "StructureScan": Role.STRUCTURE}


def read_plan(document: dict[str, Any], drawing: Drawing) -> None:
    _check_version(document, PLAN_VERSION, "plan")
    _read_fence(member(document, "geoFence", dict, {}), drawing)
    for item in member(member(document, "mission", dict, {}), "items", list, []):
        pattern = member(item, "complexItemType", str, "")
        if role := _PATTERNS.get(pattern):
            _add_polygon(member(item, "polygon", list), role, drawing)
        elif pattern == "CorridorScan":
            _add_corridor(item, drawing)


def _check_version(holder: dict[str, Any], newest: int, what: str) -> None:
    if holder.get("version", newest) not in range(newest + 1):
        raise UserError(
            f"its {what} has version {holder['version']!r:.20}; hexpatrol reads up to {newest}"
        )


def _read_fence(fence: dict[str, Any], drawing: Drawing) -> None:
    _check_version(fence, FENCE_VERSION, "geofence")
    if corners := member(fence, "polygon", list, []):  # version 1 had a single inclusion polygon
        _add_polygon(corners, Role.FENCE, drawing)
    for entry in member(fence, "polygons", list, []):
        _add_polygon(member(entry, "polygon", list), _fence_role(entry), drawing)
    for entry in member(fence, "circles", list, []):
        role, circle = _fence_role(entry), member(entry, "circle", dict)
        name = drawing.next_name(role)
        disc = drawing.circle(member(circle, "center", list), circle.get("radius"), f"'{name}'")
        drawing.shapes.append(Shape(name, role, strokes=[disc]))


def _add_corridor(item: dict[str, Any], drawing: Drawing) -> None:
    name = drawing.next_name("corridor")
    line = drawing.stroke(member(item, "polyline", list), f"'{name}'")
    if len(line.points_deg) < 2:
        raise UserError(f"'{name}': a corridor needs at least 2 different points")
    width_m = size_m(item.get("CorridorWidth"), f"'{name}': the width")
    drawing.shapes.append(Shape(name, Role.SURVEY, strokes=[Stroke(line.points_deg, width_m / 2)]))


def _fence_role(entry: Any) -> Role:
    return Role.FENCE if member(entry, "inclusion", bool) else Role.NO_FLY


def _add_polygon(corners: list[Any], role: Role, drawing: Drawing) -> None:
    name = drawing.next_name(role)
    drawing.shapes.append(Shape(name, role, [[drawing.ring(corners, f"'{name}'")]]))
