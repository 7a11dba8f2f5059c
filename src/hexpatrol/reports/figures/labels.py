"""Names on a map that cover neither each other nor the places that they name."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from shapely.geometry.base import BaseGeometry

from hexpatrol.reports.figures.style import plain_text

_AWAY_POINTS = (6, 14, 24, 36, 50, 70, 95)
_SMALL_POINTS = 90  # a name may lie on a larger shape
_WAYS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))
_PLATE = {"facecolor": "white", "alpha": 0.9, "linewidth": 0, "pad": 1.5}


def place_labels(axes: Axes, labels: Sequence[tuple[str, BaseGeometry]]) -> int:
    """Call it last, since it fixes the layout. Returns how many found no room: the later ones."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    FigureCanvasAgg(figure)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    point = figure.dpi / 72
    places = [shape.representative_point().coords[0] for _, shape in labels]
    anchors = [axes.transData.transform(place) for place in places]
    taken, frame = [], axes.get_window_extent()
    for (_, shape), at in zip(labels, anchors, strict=True):
        box = Bbox.from_extents(*shape.bounds).transformed(axes.transData)
        taken.append((box if max(box.size) < _SMALL_POINTS * point else Bbox([at, at])).padded(3))
    for (words, _), place, at in zip(labels, places, anchors, strict=True):
        look: dict[str, Any] = {
            "ha": "center",
            "va": "center",
            "fontsize": 8.5,
            "bbox": _PLATE,
            "zorder": 10,
        }
        text = axes.text(0, 0, plain_text(words), **look)
        half = np.divide(text.get_window_extent().size, 2) + 3 * point
        for away, way in product(_AWAY_POINTS, _WAYS):
            centre = at + np.multiply(way, half + away * point)
            box = Bbox([centre - half, centre + half])
            if not box.count_overlaps(taken) and frame.count_contains(box.corners()) == 4:
                taken.append(box)
                spot = axes.transData.inverted().transform(centre)
                text.set_position(tuple(spot))
                axes.plot(
                    *np.transpose([place, spot]),
                    "o-",
                    color="black",
                    linewidth=0.7,
                    markersize=2.5,
                    markevery=[0],
                    zorder=9,
                )
                break
        else:
            text.remove()
    return 2 * len(labels) - len(taken)
