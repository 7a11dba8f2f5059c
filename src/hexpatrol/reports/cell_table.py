"""A row for each cell, and its export as CSV or GeoJSON."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.affinity import translate
from shapely.geometry import mapping

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.files import write_text
from hexpatrol.reports.tables import write_csv
from hexpatrol.world.arena import Arena

if TYPE_CHECKING:
    from hexpatrol.world.base import BaseWorld

CELLS_VERSION = 1
DEGREE_DECIMALS = 7  # about a centimetre

Columns = dict[str, NDArray[Any]]


def cell_columns(arena: Arena, world: BaseWorld | None = None) -> Columns:
    """Where each cell is and, given a world with `details`, how it fared in its episode."""
    centres_m = arena.grid.centres_m
    columns: Columns = {"cell": np.arange(len(centres_m))}
    if arena.graph:
        columns["id"] = np.array(arena.graph.ids, object)
    columns["x"], columns["y"] = centres_m.round(3).T
    if arena.site and arena.site.frame:
        degrees = arena.site.frame.to_degrees(centres_m)
        columns["lat"], columns["lon"] = degrees.round(DEGREE_DECIMALS).T
    if arena.site:
        columns["zone"] = np.full(len(centres_m), "", object)
        for zone in sorted(arena.site.priority, key=lambda zone: zone.priority):
            columns["zone"][shapely.contains_xy(zone.shape, centres_m)] = zone.name
    if arena.site or arena.graph:
        columns["priority"] = arena.priority
    if world:
        columns["score"] = world.scores()[0].round(3)
        columns["idleness_s"] = world.idleness_s()[0].round(3)
        columns["worst_idleness_s"] = world.cell_worst_idleness_s()[0].round(3)
        columns["visits"] = world.cell_visits()[0]
        columns["run_worst_idleness_s"] = world.cell_worst_idleness_s(whole_run=True)[0].round(3)
    return columns


def rows_of(columns: Columns, cells: Any = slice(None)) -> list[dict[str, Any]]:
    values = [column[cells].tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def check_cells_path(path: Path, arena: Arena) -> None:
    if path.suffix.lower() not in (".csv", ".geojson", ".json"):
        raise UserError(f"cells: the name of {path} must end in .csv or .geojson")
    if path.suffix.lower() != ".csv" and not (arena.site and arena.site.frame):
        raise UserError("cells: GeoJSON needs a place on Earth. Give --site, or write a .csv.")


def write_cells(path: Path, arena: Arena, world: BaseWorld | None = None) -> None:
    check_cells_path(path, arena)
    rows = rows_of(cell_columns(arena, world))
    if path.suffix.lower() == ".csv":
        write_csv(path, rows)
        return
    assert arena.site and arena.site.frame
    corners = arena.site.frame.to_degrees(arena.corners_m)[:, [*range(6), 0], ::-1]
    features = [
        {"type": "Feature", "properties": row, "geometry": _geometry(ring)}
        for row, ring in zip(rows, corners.round(DEGREE_DECIMALS), strict=True)
    ]
    document = {"type": "FeatureCollection", "version": CELLS_VERSION, "features": features}
    write_text(path, json.dumps(document, ensure_ascii=False, allow_nan=False) + "\n")


def _geometry(ring: Floats) -> dict[str, Any]:
    """A hex on the date line is cut in two, as RFC 7946 asks, or maps draw it round the globe."""
    if np.ptp(ring[:, 0]) <= 180:
        return {"type": "Polygon", "coordinates": [ring.tolist()]}
    whole = shapely.multipoints(np.stack([ring[:, 0] % 360, ring[:, 1]], axis=1)).convex_hull
    west = whole.intersection(shapely.box(0, -90, 180, 90))
    east = translate(whole.intersection(shapely.box(180, -90, 360, 90)), -360)
    halves = shapely.MultiPolygon([half for half in (west, east) if half.area])
    return dict(mapping(shapely.orient_polygons(halves)))
