"""The pictures of the reproduction."""

from pathlib import Path

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from hexpatrol.arrays import Ints
from hexpatrol.files import atomic_path
from hexpatrol.formation.patterns import EMPTY_LAYOUT, load_layout
from hexpatrol.palette import SCORE_COLOURS, SERIES_COLOURS
from hexpatrol.papers.formation.study import (
    LAYOUTS,
    LINE,
    SHIPPED,
    SIZE_METHODS,
    SQUARE,
    SQUARE_METHODS,
    UNTRAINED,
    GroupResult,
    Study,
    mirrored,
)
from hexpatrol.reports.figures.style import new_figure, style_axes

_COLOURS = dict(zip(SQUARE_METHODS, ("#888888", *SERIES_COLOURS), strict=False))
_LABELS = {SHIPPED: "shipped (trained\namong obstacles)"}
_FRAMES_PER_S = 3
_MOMENTS = 6


def square_steps(study: Study) -> Figure:
    figure = new_figure(9, 3.4)
    methods = ("pg", "hql", "shared")
    for axes, method in zip(figure.subplots(1, 3, sharey=True), methods, strict=True):
        axes.boxplot(study.steps(method).T, medianprops={"color": _COLOURS[method], "linewidth": 2})
        style_axes(axes, "Group", "Steps to a square" if method == methods[0] else "")
        axes.set(title=method, yscale="log")
    return figure


def line_steps(study: Study) -> Figure:
    figure = new_figure(9, 3)
    methods = ("pg", UNTRAINED)
    for axes, method in zip(figure.subplots(1, 2, sharey=True), methods, strict=True):
        look = {"color": _COLOURS[method], "linewidth": 2}
        axes.boxplot(study.steps(method, LINE).T, medianprops=look)
        style_axes(axes, "Group", "Steps to a line" if method == methods[0] else "")
        axes.set(title=method, yscale="log")
    return figure


def obstacles(study: Study) -> Figure:
    figure = new_figure(9, 4)
    axes = figure.subplots()
    style_axes(axes, "Layout", "Mean steps to a square")
    width = 0.8 / len(SQUARE_METHODS)
    for index, method in enumerate(SQUARE_METHODS):
        means = np.array([study.steps(method, layout=name).mean(axis=1) for name in LAYOUTS])
        places = np.arange(len(LAYOUTS)) - 0.4 + (index + 0.5) * width
        label = _LABELS.get(method, method)
        axes.bar(places, means.mean(axis=1), width, color=_COLOURS[method], label=label)
        axes.plot(places, means, ".", color="black", markersize=3)
    axes.set_xticks(range(len(LAYOUTS)), LAYOUTS)
    axes.set(yscale="log", axisbelow=True)
    axes.set_ylim(bottom=1)
    figure.legend(loc="outside upper center", ncols=len(SQUARE_METHODS), frameon=False)
    return figure


def group_sizes(study: Study) -> Figure:
    figure = new_figure(9, 3.6)
    steps, times = figure.subplots(1, 2)
    style_axes(steps, "Agents", "Mean steps")
    style_axes(times, "Agents", "Training (CPU s)")
    sizes = study.design.sizes
    for method in SIZE_METHODS:
        look = {"marker": "o", "color": _COLOURS[method]}
        steps.plot(sizes, [study.steps(method, n).mean() for n in sizes], label=method, **look)
        if method != UNTRAINED:
            times.plot(sizes, [study.training_cpu_s(method, n) for n in sizes], **look)
    steps.set(yscale="log", xticks=sizes)
    times.set(xticks=sizes, ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=len(SIZE_METHODS), frameon=False)
    return figure


def habits(study: Study) -> Figure:
    groups = study.groups("pg")
    figure = new_figure(1.8 * len(groups) + 0.5, 4)
    columns = figure.subplots(2, len(groups), squeeze=False).T
    for number, (group, (cells, places)) in enumerate(zip(groups, columns, strict=True), 1):
        visits = np.zeros(load_layout(EMPTY_LAYOUT).cells.shape)
        east, north = group.empty.ends[~group.empty.capped].reshape(-1, 2).T
        np.add.at(visits, (north, east), 1)
        cells.imshow(visits, origin="lower", cmap=SCORE_COLOURS)
        cells.set(title=f"Group {number}", xticks=[], yticks=[])
        shares = group.places / max(1, group.places[0].sum())
        places.imshow(shares, vmin=0, vmax=1, cmap="Blues")
        for (agent, place), share in np.ndenumerate(shares):
            places.text(place, agent, f"{share:.0%}", ha="center", va="center", size=8)
        places.set_xticks(range(SQUARE), ["SW", "SE", "NW", "NE"])
        places.set(yticks=range(SQUARE), ylabel="Agent" if number == 1 else "")
    return figure


def planner_cost(study: Study) -> Figure:
    figure = new_figure(9, 3.4)
    tables, times = figure.subplots(1, 2)
    style_axes(tables, "Agents", "Entries in the planner's table")
    style_axes(times, "Agents", "Time to solve (CPU s)")
    for side in study.design.planner_sides:
        plans = [plan for plan in study.plans if plan.side == side]
        agents = [plan.agents for plan in plans]
        tables.plot(agents, [plan.table_size for plan in plans], "o-", label=f"{side} × {side}")
        times.plot(agents, [plan.cpu_s or np.nan for plan in plans], "o-")
    for axes in (tables, times):
        axes.set(yscale="log", xticks=study.design.sizes)
    tables.legend(frameon=False)
    return figure


def _draw_world(axes: Axes, group: GroupResult, layout: str, cells: Ints) -> PathCollection:
    blocked = mirrored(load_layout(layout), group.corner).cells
    edges = np.arange(len(blocked) + 1) - 0.5
    axes.pcolormesh(edges, edges, blocked, cmap="Greys", vmin=0, vmax=1.5, ec="0.85", lw=0.5)
    axes.set(aspect="equal", xticks=[], yticks=[])
    return axes.scatter(cells[:, 0], cells[:, 1], s=110, c=SERIES_COLOURS[:SQUARE])


def one_episode(study: Study) -> Figure:
    group = study.groups("pg")[0]
    trail = group.trails[EMPTY_LAYOUT]
    steps = np.unique(np.linspace(0, len(trail) - 1, _MOMENTS).round().astype(int))
    figure = new_figure(1.5 * len(steps), 1.8)
    for axes, step in zip(figure.subplots(1, len(steps)), steps, strict=True):
        _draw_world(axes, group, EMPTY_LAYOUT, trail[step])
        axes.set_title(f"Step {step}", size=10)
    return figure


def write_animation(study: Study, path: Path) -> None:
    """The first episode of pg's first group and of the shipped model, in every layout."""
    figure = new_figure(1.5 * len(LAYOUTS), 3.6)
    panels = []
    for row, method in zip(figure.subplots(2, len(LAYOUTS)), ("pg", SHIPPED), strict=True):
        group = study.groups(method)[0]
        row[0].set_ylabel(_LABELS.get(method, method))
        for axes, layout in zip(row, LAYOUTS, strict=True):
            dots = _draw_world(axes, group, layout, group.trails[layout][0])
            panels.append((axes.set_title(layout, size=9), dots, group, layout))
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # or the panels would jitter as their titles change
    writer = PillowWriter(fps=_FRAMES_PER_S)
    longest = max(len(group.trails[layout]) for _, _, group, layout in panels)
    with atomic_path(path) as scratch, writer.saving(figure, scratch, dpi=80):
        for step in range(longest):
            for title, dots, group, layout in panels:
                trail, outcomes = group.trails[layout], group.outcomes[layout]
                dots.set_offsets(trail[min(step, len(trail) - 1)])
                formed = step >= outcomes.steps[0] and not outcomes.capped[0]
                state = f"formed in {outcomes.steps[0]}" if formed else f"step {step}"
                title.set_text(f"{layout}: {state}")
            writer.grab_frame()
