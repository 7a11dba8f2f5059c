"""CSV: corners, a row each, under a header that says which column is which."""

import csv
import io
import re
from itertools import groupby, islice
from typing import NamedTuple

from hexpatrol.errors import UserError
from hexpatrol.sites.geometry.drawing import Drawing, gives_size, label_key
from hexpatrol.sites.geometry.shapes import CORNERS_OR_PLACES, Role, Shape, clean_name, degrees

NO_HEADER = (
    "no header says which column is the latitude and which the longitude. Add a first line that "
    "names them, such as 'latitude,longitude' or 'longitude,latitude'. They must be WGS 84 degrees."
)
_MAX_TITLE_ROWS = 20
_BOUNDS = ("", "area", "fence")
_AXES = {
    "latitude": re.compile(r"(gps)?lat(itude)?(dd|deg|degrees|decimal|wgs84|n|y)*"),
    "longitude": re.compile(r"(gps)?(lon|lng|long|longitude)(dd|deg|degrees|decimal|wgs84|e|x)*"),
}
# How the names of the columns of numbers start.
_NUMBERS = ("latitude", "longitude", "radius", "width", "priority", "revisit", "heightm")


class Header(NamedTuple):
    delimiter: str
    line: int
    keys: list[str]


class _Row(NamedTuple):
    where: str
    cells: dict[str, str]

    @property
    def name(self) -> str:
        return clean_name(self.cells.get("name"))

    @property
    def role(self) -> str:
        return label_key(self.cells.get("role", ""))

    @property
    def is_circle(self) -> bool:
        return bool(gives_size(self.cells, "radius", "diameter"))


def _key(cell: str) -> str:
    key = label_key(cell)
    return next((axis for axis, names in _AXES.items() if names.fullmatch(key)), key)


def find_header(text: str) -> Header | None:
    for line, words in enumerate(islice(io.StringIO(text, newline=None), _MAX_TITLE_ROWS), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([words[:10_000].replace("\0", "")], delimiter=delimiter), [])
            keys = list(map(_key, cells))
            if _AXES.keys() <= set(keys):
                return Header(delimiter, line, keys)
    return None


def read_table(text: str, header: Header, drawing: Drawing) -> None:
    for key in (*_NUMBERS, "name", "role"):
        if header.keys.count(key) > 1:
            raise UserError(f"line {header.line}: two columns are named {key}")
    rows = _rows(text, header, drawing)
    for row in rows:
        if row.is_circle:
            _add([row], row.name, drawing)
    for _, same_role in groupby((r for r in rows if not r.is_circle), lambda row: row.role):
        run = list(same_role)
        by_name = [list(group) for _, group in groupby(run, lambda row: row.name)]
        if len(run) < 3 or max(map(len, by_name)) > 2:
            for group in by_name:
                _add(group, group[0].name, drawing)
        elif run[0].role in _BOUNDS:
            _add(run, "", drawing)  # the names are those of its corners
        else:
            raise UserError(f"{run[0].where} and the next rows {CORNERS_OR_PLACES}")


def _rows(text: str, header: Header, drawing: Drawing) -> list[_Row]:
    lines = islice(io.StringIO(text, newline=None), header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    rows: list[_Row] = []
    try:
        for cells in reader:
            where = f"line {header.line + reader.line_num}"
            if not "".join(cells).strip() or list(map(_key, cells)) == header.keys:
                continue
            if "".join(cells[len(header.keys) :]).strip():
                raise UserError(
                    f"{where} has more columns than the header. Are there decimal commas?"
                )
            row = dict(zip(header.keys, map(str.strip, cells), strict=False))
            # Degrees have no thousands, so a comma in them is a decimal one, as in the whole row.
            if "," in row.get("latitude", "") + row.get("longitude", ""):
                row |= {key: row[key].replace(",", ".") for key in row if key.startswith(_NUMBERS)}
            rows.append(_Row(where, row))
            drawing.check_room(len(rows))
    except csv.Error as error:
        raise UserError(f"line {header.line + reader.line_num}: not valid CSV: {error}") from None
    return rows


def _add(rows: list[_Row], name: str, drawing: Drawing) -> None:
    points = [[row.cells.get(axis, "") for axis in _AXES] for row in rows]
    for row, point in zip(rows, points, strict=True):
        degrees([point], row.where)
    labelled = _labelled_one_by_one(rows) and not name
    labels = _labels(rows)
    if len(rows) < 3 or gives_size(labels, "width"):
        shape = Shape(name, Role.UNCLEAR, strokes=[drawing.stroke(points, rows[0].where)])
    else:
        ring = drawing.ring(points, rows[0].where)
        is_open = points[0] != points[-1]
        may_be_points = is_open and (labelled or rows[0].name != name)
        if may_be_points and rows[0].role not in _BOUNDS:
            raise UserError(f"{rows[0].where} and the next rows {CORNERS_OR_PLACES}")
        shape = Shape(name, Role.UNCLEAR, [[ring]], may_be_points=may_be_points, unclosed=is_open)
    drawing.add(shape, labels)


def _labels(rows: list[_Row]) -> dict[str, str]:
    """Those of the first row, but any row may give the limit or the height."""
    labels = dict(rows[0].cells)
    for key in dict.fromkeys(key for row in rows for key in row.cells):
        values = list(dict.fromkeys(filter(None, (row.cells.get(key) for row in rows))))
        if key.startswith("revisit") and values:
            if len(values) > 1:
                raise UserError(f"{rows[0].where} and the next rows give one shape two limits")
            labels[key] = values[0]
        elif "height" in key:  # a receiver logs the height of each position under such a name
            labels[key] = values[0] if len(values) == 1 and key != "height" else ""
    return labels


def _labelled_one_by_one(rows: list[_Row]) -> bool:
    """Whether some unread column has other words for each row. Refuses one that groups them."""
    labelled = False
    for key in rows[0].cells:
        if key in ("name", "role") or key.startswith(_NUMBERS):
            continue
        values = [row.cells.get(key, "") for row in rows]
        runs = [len(list(run)) for _, run in groupby(values)]
        if all(re.fullmatch(r"[-+\d.,:TZ/ ]*", value) for value in values):
            grouped = len(runs) > 1 and min(runs) >= 3  # heights and times repeat by chance
        else:
            grouped = len(runs) > 1 and max(runs) > 1
            labelled |= len(runs) > 1
        if grouped:
            raise UserError(
                f"{rows[runs[0]].where}: the column '{key}' sets this row apart from those before "
                "it. Call the column 'name' or 'role' if it tells shapes apart, or else delete it."
            )
    return labelled
