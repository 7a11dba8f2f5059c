"""The paper's figures, drawn from our runs, and two that it lacks."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from hexpatrol.arrays import Floats
from hexpatrol.palette import SERIES_COLOURS
from hexpatrol.papers.patrol.runs import (
    LOCAL_POLICIES,
    MIXED,
    MIXED_TEAMS,
    NOISES,
    POLICIES,
    TEAM_SIZES,
    Findings,
)
from hexpatrol.reports.figures.style import new_figure, style_axes

WIDTH_IN = 10.0
_BLUE, _ORANGE, _GREEN, _PURPLE, _, _RED, _BLACK = SERIES_COLOURS
_COLOURS = dict(zip(POLICIES, ("#999999", _ORANGE, _GREEN, _PURPLE, _BLUE), strict=True))
_COLOURS[MIXED] = _BLACK
_NOISE_COLOURS = dict(zip(NOISES, ("#999999", _RED, _BLUE), strict=True))


def _title(agents: int, noise: str | None = None) -> str:
    team = f"{agents} agent{'s' * (agents > 1)}"
    return team if noise is None else f"{team}, {noise.replace('none', 'no')} noise"


def _legend(figure: Figure, colours: dict[str, str], names: Sequence[str], title: str = "") -> None:
    patches = [Patch(color=colours[name], label=name) for name in names]
    figure.legend(
        handles=patches, title=title, loc="outside upper center", ncols=len(names), frameon=False
    )


def _line(axes: Axes, curves: Floats, policy: str, *, band: bool = False) -> None:
    steps, mean, spread = np.arange(curves.shape[1]) + 1, curves.mean(axis=0), curves.std(axis=0)
    axes.plot(steps, mean, color=_COLOURS[policy], linewidth=1.4)
    if band:
        axes.fill_between(
            steps, mean - spread, mean + spread, color=_COLOURS[policy], alpha=0.15, linewidth=0
        )


def score_curves(found: Findings) -> Figure:
    figure = new_figure(WIDTH_IN, 8.0)
    grid = figure.subplots(len(NOISES), len(TEAM_SIZES), sharex=True, sharey=True)
    for (row, column), axes in np.ndenumerate(grid):
        agents, noise = TEAM_SIZES[column], NOISES[row]
        style_axes(axes, "Step", "Total score")
        for policy in POLICIES:
            _line(axes, found.of("total_curves", policy, agents, noise), policy, band=True)
        axes.set_title(_title(agents, noise), fontsize="medium")
        axes.label_outer()
    _legend(figure, _COLOURS, POLICIES)
    return figure


def peak_violins(found: Findings) -> Figure:
    figure = new_figure(WIDTH_IN, 7.0)
    places = np.arange(len(POLICIES))
    for agents, axes in zip(TEAM_SIZES, figure.subplots(len(TEAM_SIZES), sharex=True), strict=True):
        style_axes(axes, "", "Peak score")
        for index, noise in enumerate(NOISES):
            peaks = [found.of("peak", policy, agents, noise) for policy in POLICIES]
            shifted = places + 0.28 * (index - 1)
            violins = axes.violinplot(peaks, shifted, widths=0.26, showextrema=False)
            for body in violins["bodies"]:
                body.set(color=_NOISE_COLOURS[noise], alpha=0.75)
            axes.plot(shifted, np.mean(peaks, axis=1), "_", color="black")
        axes.set_xticks(places, POLICIES)
        axes.set_title(_title(agents), fontsize="medium")
    _legend(figure, _NOISE_COLOURS, NOISES, "Noise")
    return figure


def stuck_shares(found: Findings) -> Figure:
    figure = new_figure(WIDTH_IN, 5.2)
    grid = figure.subplots(len(TEAM_SIZES) - 1, len(NOISES), sharex=True, sharey=True)
    for (row, column), axes in np.ndenumerate(grid):
        agents, noise = TEAM_SIZES[row + 1], NOISES[column]
        style_axes(axes, "Step", "Agents stuck together")
        for policy in POLICIES:
            _line(axes, found.of("stuck_curves", policy, agents, noise), policy)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_title(_title(agents, noise), fontsize="medium")
        axes.label_outer()
    _legend(figure, _COLOURS, POLICIES)
    return figure


def mixed_teams(found: Findings) -> Figure:
    figure = new_figure(WIDTH_IN, 5.2)
    grid = figure.subplots(2, len(MIXED_TEAMS), sharex=True, sharey="row")
    for (row, column), axes in np.ndenumerate(grid):
        agents = list(MIXED_TEAMS)[column]
        style_axes(axes, "Step", ("Total score", "Agents stuck together")[row])
        for policy in (*(LOCAL_POLICIES if agents in TEAM_SIZES else ()), MIXED):
            _line(axes, found.of(("total_curves", "stuck_curves")[row], policy, agents), policy)
        axes.label_outer()
        grid[0, column].set_title(_title(agents, "none"), fontsize="medium")
    grid[1, 0].yaxis.set_major_formatter(PercentFormatter(1))
    _legend(figure, _COLOURS, (*LOCAL_POLICIES, MIXED))
    return figure
