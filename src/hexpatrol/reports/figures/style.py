"""The look that all figures share, and the drawing of a map."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from hexpatrol.errors import UserError
from hexpatrol.files import atomic_path, check_writable, marked
from hexpatrol.palette import SCORE_COLOURS, SERIES_COLOURS
from hexpatrol.world.arena import Arena

DOTS_PER_INCH = 120
# Stored in each picture, which is how a later run knows that it may draw over it.
_MAKER = "Drawn by hexpatrol"
_SIGNATURES: dict[str, dict[str, Any]] = {
    ".png": {"metadata": {"Software": _MAKER}},
    **{suffix: {"metadata": {"Creator": _MAKER}} for suffix in (".svg", ".pdf", ".eps", ".ps")},
    **{suffix: {"pil_kwargs": {"comment": _MAKER}} for suffix in (".jpg", ".jpeg")},
    **{suffix: {"pil_kwargs": {"software": _MAKER}} for suffix in (".tif", ".tiff")},
}
is_figure = marked(_MAKER)


def new_figure(width_in: float, height_in: float) -> Figure:
    """Not through pyplot, so no display is needed and no state is shared."""
    return Figure(figsize=(width_in, height_in), dpi=DOTS_PER_INCH, layout="constrained")


def plain_text(text: str) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")


def style_axes(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.set_prop_cycle(color=SERIES_COLOURS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def check_figure_path(path: Path) -> None:
    if path.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise UserError(f"{path}: a picture's name must end in .png, .svg, .pdf or .jpg")
    check_writable(path)


def save_figure(figure: Figure, path: Path) -> None:
    check_figure_path(path)
    # By way of memory, since Pillow does not notice when a JPEG is cut short by a full disk.
    picture, suffix = io.BytesIO(), path.suffix.lower()
    figure.savefig(picture, format=suffix[1:], **_SIGNATURES.get(suffix, {}))
    with atomic_path(path) as scratch:
        scratch.write_bytes(picture.getvalue())


def draw_cells(
    axes: Axes, arena: Arena, values: ArrayLike, top: float, colours: str = SCORE_COLOURS
) -> PolyCollection:
    """The cells, coloured from 0 to `top`, with the boundary or the edges."""
    few = len(arena.grid) < 2_000
    cells = PolyCollection(
        list(arena.corners_m),
        array=np.asarray(values),
        cmap=colours,
        clim=(0, top),
        edgecolors="white" if few else "face",
        linewidths=0.4,
        rasterized=not few,
    )
    axes.add_collection(cells)
    colour, order = ("grey", 0.9) if arena.graph else ("black", 2)  # edges run under their vertices
    axes.add_collection(LineCollection(arena.lines_m, colors=colour, linewidths=1.2, zorder=order))
    axes.autoscale_view()
    axes.set(aspect="equal", xlabel="East (m)", ylabel="North (m)")
    axes.spines[["top", "right"]].set_visible(False)
    return cells
