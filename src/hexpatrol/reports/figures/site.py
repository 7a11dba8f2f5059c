"""The picture of a site: its relief, cells and zones, and the ground that will not be seen."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path as Outline
from shapely.geometry.base import BaseGeometry

from hexpatrol.experiments.site_survey import Survey, seen_extent
from hexpatrol.palette import RELIEF_COLOURS, SERIES_COLOURS
from hexpatrol.reports.figures.labels import place_labels
from hexpatrol.reports.figures.style import draw_cells, new_figure, plain_text, save_figure
from hexpatrol.sites.site import Site
from hexpatrol.sites.terrain.heights import HeightMap
from hexpatrol.world.arena import Arena

_MAX_LABELS = 40
_NAMED_VERTICES = 200
_MAX_LABEL_CHARACTERS = 30
_MAX_PATCHES = 300  # past these, each is too small to show its shape
_UNSEEN = "#C1121F"
_LOOKS: dict[str, dict[str, Any]] = {
    "Cell": {"facecolor": "#BFDDF0"},
    "In no cell": {"facecolor": "#F6E3B4", "linewidth": 0},
    "Priority cell": {"facecolor": SERIES_COLOURS[0], "alpha": 0.6},
    "No-fly zone": {"facecolor": "none", "edgecolor": SERIES_COLOURS[5], "hatch": "////"},
    "Obstacle, overflown": {"facecolor": "none", "edgecolor": "#555555", "hatch": "...."},
    "Too steep to follow": {"facecolor": "none", "edgecolor": "black", "hatch": "xxxx"},
    "Zone with a limit": {"facecolor": "none", "edgecolor": "#6A1B9A", "linewidth": 2.2},
    "Cannot be seen": {"facecolor": _UNSEEN, "edgecolor": _UNSEEN, "linewidth": 0.8},
}


def save_site_figure(survey: Survey, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        save_figure(draw_site(survey), path)


def draw_site(survey: Survey) -> Figure:
    arena, site = survey.arena, survey.arena.ground
    shown = shapely.GeometryCollection([site.outline, *(zone.shape for zone in site.watched)])
    view = shown.envelope.buffer(shown.envelope.length / 60, join_style="mitre")
    west, south, east, north = view.bounds
    figure = new_figure(9, min(max(7.2 * (north - south) / (east - west), 2.5), 7.5) + 1.8)
    axes, keys = figure.subplots(), []

    def layer(key: str, shapes: Sequence[BaseGeometry]) -> None:
        if shapes := [shape for shape in shapes if shape.intersects(view)]:
            keys.append(key)
            _draw(axes, shapes, _LOOKS[key])

    if site.terrain:
        _draw_relief(axes, site.terrain.surface, view.bounds)
    else:
        keys.append("Cell")
        layer("In no cell", [site.area])
    cells = draw_cells(axes, arena, arena.priority > 1, 1)
    plain = (0, 0, 0, 0) if site.terrain else _LOOKS["Cell"]["facecolor"]
    cells.set_cmap(ListedColormap([plain, f"{_LOOKS['Priority cell']['facecolor']}99"]))
    keys += ["Priority cell"] * bool(site.priority)
    layer("No-fly zone", [zone.shape for zone in site.no_fly])
    layer("Obstacle, overflown", [zone.shape for zone in site.overflown])
    layer("Too steep to follow", [survey.too_steep])
    layer("Zone with a limit", [zone.shape for zone in site.watched])
    layer(
        "Cannot be seen",
        [
            patch.shape if n < _MAX_PATCHES else shapely.multipoints(patch.points_m)
            for n, patch in enumerate(survey.unseeable or ())
        ],
    )
    axes.set(xlim=(west, east), ylim=(south, north))
    axes.set_title(plain_text(_title(survey.facts)), fontsize=11)
    handles = [Patch(label=key, **_LOOKS[key]) for key in keys]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    labels = _labels(site, view)
    if unnamed := place_labels(axes, labels[:_MAX_LABELS]) + len(labels[_MAX_LABELS:]):
        axes.set_xlabel(f"{axes.get_xlabel()}. {unnamed:,} more zones have no room for a name.")
    return figure


def _title(facts: Mapping[str, Any]) -> str:
    parts = [
        f"{facts['area_m2']:,.0f} m²",
        f"{facts['cells']:,} cells of {facts['hex_size_m']:.3g} m",
    ]
    if facts["revisit_s"]:
        parts.append(f"every {facts['revisit_s']:g} s")
    lines = [facts["name"], ", ".join(parts)]
    if facts["unseeable"] is not None:
        lines.append(f"Seen from {facts['layer_m']:.3g} m: {seen_extent(facts)}")
    return "\n".join(lines)


def _draw(axes: Axes, shapes: Sequence[BaseGeometry], look: Mapping[str, Any]) -> None:
    parts = shapely.get_parts(shapely.get_parts(shapely.orient_polygons(shapes)))
    dimensions = shapely.get_dimensions(parts)
    if len(rings := shapely.get_rings(parts)):
        outlines = [Outline(shapely.get_coordinates(ring), closed=True) for ring in rings]
        # Over the boundary, along which unseen strips and fences run.
        above = 2.5 if "edgecolor" in look else 0
        axes.add_patch(PathPatch(Outline.make_compound_path(*outlines), zorder=above, **look))
    pen: dict[str, Any] = {
        "color": look.get("edgecolor"),
        "linewidth": look.get("linewidth"),
        "zorder": 2.5,
    }
    for line in parts[dimensions == 1]:
        axes.plot(*shapely.get_coordinates(line).T, **pen)
    if len(points_m := shapely.get_coordinates(parts[dimensions == 0])):
        axes.plot(*points_m.T, "o", markersize=3.5 * look["linewidth"], **pen)


def _draw_relief(axes: Axes, surface: HeightMap, bounds_m: Sequence[float]) -> None:
    """Unknown ground stays white."""
    nodes_m, pitch_m = surface.nodes_m, surface.pitch_m
    east_m, north_m = nodes_m[0, :, 0], nodes_m[:, 0, 1]
    columns = (east_m > bounds_m[0] - pitch_m) & (east_m < bounds_m[2] + pitch_m)
    rows = (north_m > bounds_m[1] - pitch_m) & (north_m < bounds_m[3] + pitch_m)
    east_m, north_m = east_m[columns], north_m[rows]
    heights_m, lit = surface.heights_m[np.ix_(rows, columns)], surface.lit[np.ix_(rows, columns)]
    low_m, high_m = np.nanmin(heights_m), np.nanmax(heights_m)
    scale = ScalarMappable(
        Normalize(low_m, max(high_m, low_m + 1)),
        LinearSegmentedColormap.from_list("relief", RELIEF_COLOURS),
    )
    picture = scale.to_rgba(np.ma.masked_invalid(heights_m))
    picture[..., :3] = (picture[..., :3] * lit[..., None]).clip(0, 1)
    half_m = pitch_m / 2
    extent = east_m[0] - half_m, east_m[-1] + half_m, north_m[0] - half_m, north_m[-1] + half_m
    axes.imshow(picture, origin="lower", extent=extent, interpolation="bilinear")
    if high_m - low_m >= 1:
        lines = axes.contour(
            east_m, north_m, heights_m, 8, colors="#4A3B28", linewidths=0.5, linestyles="solid"
        )
        axes.clabel(lines, fontsize=7, fmt="%g")
    axes.figure.colorbar(scale, ax=axes, label="Height in the terrain file (m)", shrink=0.7)


def _labels(site: Site, view: BaseGeometry) -> list[tuple[str, BaseGeometry]]:
    """One for each name, however many roles it has. Those with a limit come first."""
    places: dict[str, BaseGeometry] = {}
    details: dict[str, list[str]] = defaultdict(list)
    for zone in (*site.watched, *site.no_fly, *site.overflown, *site.priority):
        if zone.shape.intersects(view):
            places.setdefault(zone.name, zone.shape.intersection(view))
            details[zone.name] += [f"every {zone.revisit_s:g} s"] if zone.revisit_s else []
            details[zone.name] += [f"{zone.height_m:.3g} m high"] if zone.height_m else []
    labels = []
    for name, place in places.items():
        short = name[:_MAX_LABEL_CHARACTERS] + "…" * (len(name) > _MAX_LABEL_CHARACTERS)
        labels.append(("\n".join([short, *dict.fromkeys(details[name])]), place))
    return labels


def save_graph_figure(arena: Arena, path: Path) -> None:
    figure = new_figure(9, 7)
    axes, priority = figure.subplots(), arena.priority
    vertices = draw_cells(axes, arena, priority, priority.max(), "Oranges")
    if np.ptp(priority):
        figure.colorbar(vertices, ax=axes, label="Priority", shrink=0.7)
    tops_m = arena.corners_m.max(axis=1) if len(arena.grid) <= _NAMED_VERTICES else ()
    for name, (x_m, y_m) in zip(arena.cell_ids, tops_m, strict=False):
        axes.text(x_m, y_m, plain_text(f"{name!s:.12}"), fontsize=7)
    axes.set_title(plain_text(arena.ground.name))
    save_figure(figure, path)
