"""Mission Planner's and MAVProxy's text files: `.poly`, `.fen` and `.waypoints`."""

import re
from itertools import groupby
from typing import NamedTuple

from hexpatrol.errors import UserError
from hexpatrol.sites.geometry.drawing import Drawing
from hexpatrol.sites.geometry.shapes import (
    MAX_FILE_VERTICES,
    Role,
    Shape,
    degrees,
    number,
)

# MAV_CMD_NAV_FENCE_*. A vertex's first parameter counts its polygon's vertices; a circle's is
# its radius in metres.
_VERTEX_ROLES = {5001: Role.FENCE, 5002: Role.NO_FLY}
_CIRCLE_ROLES = {5003: Role.FENCE, 5004: Role.NO_FLY}
_HOME_CIRCLE = 5005
_GLOBAL_FRAMES = (0, 3, 5, 6, 10, 11)
_WAYPOINT_COLUMNS = 12

Lines = list[tuple[str, list[str]]]  # "line 3", and that line's words


class _Row(NamedTuple):
    where: str
    command: float
    size: float
    position: list[float]


def read_text_file(text: str, suffix: str, drawing: Drawing) -> None:
    lines: Lines = []
    for index, line in enumerate(text.splitlines(), 1):
        if words := line.partition("#")[0].split(maxsplit=_WAYPOINT_COLUMNS):
            lines.append((f"line {index}", words))
        if len(lines) > MAX_FILE_VERTICES:
            raise UserError(f"more than the limit of {MAX_FILE_VERTICES:,} vertices in a file")
    if lines and " ".join(lines[0][1]).upper().startswith("QGC WPL"):
        if lines[0][1][2:] != ["110"]:
            raise UserError(f"{lines[0][0]}: expected 'QGC WPL 110', the one version that is read")
        _read_waypoints(lines[1:], drawing)
    elif suffix == ".waypoints":
        raise UserError("a .waypoints file must start with 'QGC WPL 110'")
    elif lines:
        _read_points(lines, suffix, drawing)


def _numbers(where: str, words: list[str], counts: tuple[int, ...], expected: str) -> list[float]:
    # Mission Planner takes commas between numbers too. Beside a digit on both sides and with no
    # point in the word, a comma is a decimal one.
    line = " ".join(words)
    if len(words) > 1 and any(re.fullmatch(r"[-+]?\d+,\d+[,;]?", word) for word in words):
        raise UserError(f"{where}: {line!r:.60} has decimal commas. Write them as points.")
    values = re.findall(r"[^\s,;]+", line)
    if len(values) not in counts:
        raise UserError(f"{where}: expected {expected}, not {line!r:.60}")
    return [number(value, f"{where}: expected {expected}, so each value") for value in values]


def _read_points(lines: Lines, suffix: str, drawing: Drawing) -> None:
    points = [_numbers(*line, (2,), "'latitude longitude'") for line in lines]
    # A .fen starts with the return point and ends on its first corner. A .poly is corners alone.
    closes_on_first = points[-1] == points[0]
    closes_on_second = len(points) > 4 and points[-1] == points[1] != points[0]
    if suffix not in (".fen", ".poly") and not (closes_on_first or closes_on_second):
        raise UserError(
            "its first point may be a corner or a fence's return point. Name the file .poly if "
            "it is a corner, .fen if it is the return point."
        )
    is_fence = closes_on_second or (suffix == ".fen" and not closes_on_first)
    role = Role.FENCE if is_fence or suffix == ".fen" else Role.UNCLEAR
    name = drawing.next_name(role)
    ring = drawing.ring(points[1:] if is_fence else points, f"'{name}'")
    drawing.shapes.append(Shape(name, role, [[ring]]))


def _read_waypoints(lines: Lines, drawing: Drawing) -> None:
    rows = []
    for where, words in lines:
        # Parameters that a command does not use may be NaN.
        known = ["0" if word.lower() == "nan" and i not in (8, 9) else word
                 for i, word in enumerate(words)]  # fmt: skip
        if len(words) == _WAYPOINT_COLUMNS and not re.match(r"500\d", words[3]):
            known[8:10] = "0", "0"
        values = _numbers(where, known, (_WAYPOINT_COLUMNS,), f"{_WAYPOINT_COLUMNS} columns")
        row = _Row(where, values[3], values[4], values[8:10])
        if row.command == _HOME_CIRCLE:
            raise UserError(f"{where}: a circle around home has no fixed place. Draw a plain one.")
        if row.command in _VERTEX_ROLES or row.command in _CIRCLE_ROLES:
            if values[2] not in _GLOBAL_FRAMES:
                raise UserError(f"{where}: frame {values[2]:g} is not latitude and longitude")
            degrees([row.position], where)
            rows.append(row)
    for _, run in groupby(rows, key=lambda row: (row.command, row.size)):
        _add_run(list(run), drawing)


def _add_run(rows: list[_Row], drawing: Drawing) -> None:
    """Add consecutive rows of one command and size, which may be several polygons."""
    first = rows[0]
    if role := _CIRCLE_ROLES.get(int(first.command)):
        for row in rows:
            circle = drawing.circle(row.position, row.size, row.where)
            drawing.shapes.append(Shape(drawing.next_name(role), role, strokes=[circle]))
        return
    role, count = _VERTEX_ROLES[int(first.command)], int(first.size)
    if count < 3 or count != first.size or len(rows) % count:
        raise UserError(
            f"{first.where}: the polygon is said to have {first.size:g} vertices, "
            f"but {len(rows)} such rows follow"
        )
    for start in range(0, len(rows), count):
        corners = [row.position for row in rows[start : start + count]]
        ring = drawing.ring(corners, rows[start].where)
        drawing.shapes.append(Shape(drawing.next_name(role), role, [[ring]]))
