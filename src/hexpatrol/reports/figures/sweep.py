"""A metric over a sweep: one axis across, one as lines, and a panel for each of the rest."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hexpatrol.experiments.parallel.pool import Arrays
from hexpatrol.experiments.statistics import Estimate, estimate
from hexpatrol.experiments.sweep import Label, Sweep
from hexpatrol.palette import SERIES_COLOURS
from hexpatrol.reports.figures.style import new_figure, plain_text, style_axes
from hexpatrol.world.metrics import ALL_METRICS

PANELS_PER_FIGURE = 12
_MARKERS = "osD^vP"
_MAX_TICKS = 12

Lines = dict[Label, list[Estimate]]


def _is_numeric(values: Sequence[Label]) -> bool:
    return not any(isinstance(value, str) for value in values)


def _roles(sweep: Sweep) -> tuple[str, str | None]:
    """The axis that runs across, and the one with a line for each value."""
    compared = sweep.compared_axis
    others = [name for name, values in sweep.axes.items() if len(values) > 1 and name != compared]
    numeric = [name for name in (compared, *others) if _is_numeric(sweep.axes[name])]
    across = (numeric or others or [compared])[0]
    return across, next((name for name in (compared, *others) if name != across), None)


def plot_names(sweep: Sweep, metric: str) -> list[str]:
    """A file for each figure of `draw_metric`."""
    panels = math.prod(len(v) for name, v in sweep.axes.items() if name not in _roles(sweep))
    pages = math.ceil(panels / PANELS_PER_FIGURE)
    return [f"{metric}.png", *(f"{metric}-{page}.png" for page in range(2, pages + 1))]


def _draw_panel(axes: Axes, across: Sequence[Label], lines: Lines) -> None:
    numeric = _is_numeric(across)
    places = np.array(across if numeric else range(len(across)), float)
    order = places.argsort()
    for index, (name, estimates) in enumerate(lines.items()):
        means, errors, _ = np.array(estimates)[order].T
        shift = 0 if numeric else 0.5 * ((index + 0.5) / len(lines) - 0.5)
        lap, colour = divmod(index, len(SERIES_COLOURS))
        axes.errorbar(
            places[order] + shift,
            means,
            errors,
            color=SERIES_COLOURS[colour],
            marker=_MARKERS[lap % len(_MARKERS)],
            markersize=4,
            linestyle="-" if numeric else "",
            capsize=3,
            label=plain_text(f" {name}"),  # matplotlib hides a label that starts with "_"
        )
    if not numeric:
        axes.set_xticks(places, [plain_text(str(x)) for x in across], rotation=20, ha="right")
        axes.set_xlim(-0.5, len(across) - 0.5)
    elif len(across) <= _MAX_TICKS:
        axes.set_xticks(places, [f"{place:g}" for place in places])


def draw_metric(sweep: Sweep, results: Sequence[Arrays], metric: str) -> Iterator[Figure]:
    across, lined = _roles(sweep)
    panels: dict[str, Lines] = defaultdict(lambda: defaultdict(list))
    for point, metrics in zip(sweep.points, results, strict=True):
        rest = [f"{name} {value}" for name, value in point.items() if name not in (across, lined)]
        panels[", ".join(rest)][point[lined] if lined else ""].append(estimate(metrics[metric]))
    titles = list(panels)
    for first in range(0, len(titles), PANELS_PER_FIGURE):
        shown = titles[first : first + PANELS_PER_FIGURE]
        rows = math.ceil(len(shown) / 3)
        columns = math.ceil(len(shown) / rows)
        figure = new_figure(3.8 * columns + 2, 3.1 * rows + 0.5)
        grid = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        for index, title in enumerate(shown):
            style_axes(grid[index], across, "" if index % columns else ALL_METRICS[metric])
            grid[index].set_title(plain_text(title), fontsize="medium", wrap=True)
            _draw_panel(grid[index], sweep.axes[across], panels[title])
        for unused in grid[len(shown) :]:
            unused.remove()
        if lined:
            handles, names = grid[0].get_legend_handles_labels()
            figure.legend(handles, names, title=lined, loc="outside right center", frameon=False)
        figure.suptitle(f"{ALL_METRICS[metric]}: means with 95% intervals")
        yield figure
