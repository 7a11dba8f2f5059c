"""The picture of a site: its cells, its zones, and the ground that no cell covers."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import shapely
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path as Outline
from shapely.geometry.base import BaseGeometry

from hexpatrol.palette import SERIES_COLOURS
from hexpatrol.reports.figures.style import draw_cells, new_figure, plain_text, save_figure
from hexpatrol.world.arena import Arena

_MAX_LABELS = 20
_MAX_LABEL_CHARACTERS = 30
_LOOKS: dict[str, dict[str, Any]] = {
    "Cell": {"facecolor": "#BFDDF0"},
    "Priority cell": {"facecolor": SERIES_COLOURS[0]},
    "No cell covers this": {"facecolor": SERIES_COLOURS[1], "linewidth": 0},
    "No-fly zone": {"facecolor": "none", "edgecolor": SERIES_COLOURS[5], "hatch": "////"},
}


def _fill(axes: Axes, geometry: BaseGeometry, **look: Any) -> None:
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(geometry)))
    outlines = [Outline(shapely.get_coordinates(ring), closed=True) for ring in rings]
    axes.add_patch(PathPatch(Outline.make_compound_path(*outlines), **look))


def save_site_figure(arena: Arena, survey: Mapping[str, Any], path: Path) -> None:
    site = arena.site
    assert site is not None
    view = site.outline.envelope.buffer(site.outline.envelope.length / 100, join_style="mitre")
    west, south, east, north = view.bounds
    figure = new_figure(8, min(max(7 * (north - south) / (east - west), 2.5), 7.5) + 1.4)
    axes = figure.subplots()
    _fill(axes, site.area, **_LOOKS["No cell covers this"])
    cells = draw_cells(axes, arena, arena.priority > 1, 1)
    cells.set_cmap(ListedColormap([_LOOKS[key]["facecolor"] for key in ("Cell", "Priority cell")]))
    for zone in site.no_fly:
        _fill(axes, zone.shape, **_LOOKS["No-fly zone"])
    zones = [zone for zone in site.no_fly + site.priority if zone.shape.intersects(view)]
    for zone in zones if len(zones) <= _MAX_LABELS else ():
        spot = zone.shape.intersection(view).representative_point()
        label = plain_text(zone.name[:_MAX_LABEL_CHARACTERS])
        box = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1.5}
        axes.text(spot.x, spot.y, label, ha="center", va="center", fontsize=8, bbox=box)
    axes.set(xlim=(west, east), ylim=(south, north))
    axes.set_title(
        f"{plain_text(site.name)}\n{survey['area_m2']:,.0f} m², {survey['cells']:,} cells of "
        f"{survey['hex_size_m']:.3g} m, {survey['uncovered_share']:.1%} not covered"
    )
    absent = {"Priority cell": not site.priority, "No-fly zone": not site.no_fly}
    keys = [Patch(label=label, **look) for label, look in _LOOKS.items() if not absent.get(label)]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        save_figure(figure, path)
