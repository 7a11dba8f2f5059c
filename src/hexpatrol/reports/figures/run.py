"""The picture of a run: its map at the end, its score, and how much of the team was stuck."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from hexpatrol.experiments.results import Results
from hexpatrol.experiments.wording import ground_left_out
from hexpatrol.palette import SERIES_COLOURS, STUCK_COLOUR
from hexpatrol.reports.figures.style import draw_cells, new_figure, plain_text, style_axes
from hexpatrol.world.recording import Recording

_MAX_LABELS = 20
_TRAIL_STEPS = 10


def _draw_map(figure: Figure, axes: Axes, recording: Recording) -> None:
    world = recording.world
    cells = draw_cells(axes, world.arena, world.scores()[0], world.arena.rules.max_score)
    figure.colorbar(cells, ax=axes, label="Score of a cell", shrink=0.7)
    outlined = [withStroke(linewidth=2.4, foreground="black")]
    trails_m = np.array(recording.recent_positions_m)
    if len(world.arena.grid) < 500:
        trails_m = trails_m[-max(3, _TRAIL_STEPS * 3 // world.scenario.agents) :]
    axes.plot(*trails_m.transpose(2, 0, 1), color="white", linewidth=1.2, path_effects=outlined)
    labelled = world.scenario.agents <= _MAX_LABELS
    colours = [STUCK_COLOUR if stuck else "white" for stuck in world.stuck[0]]
    east_m, north_m = trails_m[-1].T
    axes.scatter(east_m, north_m, 130 if labelled else 20, colours, edgecolors="black", zorder=3)
    for agent in np.flatnonzero(world.present) if labelled else ():
        x_m, y_m = trails_m[-1, agent]
        axes.text(x_m, y_m, str(agent), ha="center", va="center_baseline", fontsize=7, zorder=4)
    left_out = f"\n{ground_left_out(world.arena.uncovered_share)}".rstrip()
    axes.set_title(f"Episode {world.episodes[0]} after {world.time_s:,.0f} s{left_out}")


def draw_run(results: Results, recording: Recording) -> Figure:
    figure = new_figure(11, 5)
    figure.suptitle(plain_text(results.run.title))
    axes = figure.subplot_mosaic(
        [["map", "score"], ["map", "stuck"]], height_ratios=[2, 1], width_ratios=[1.1, 1]
    )
    _draw_map(figure, axes["map"], recording)

    summary, times_s = results.summary(), results.curve_times_s
    mean, spread = results.total_curves.mean(axis=0), results.total_curves.std(axis=0)
    style_axes(axes["score"], "", "Total score")
    axes["score"].plot(times_s, mean, label=f"mean of {summary['episodes']} ± σ")
    if summary["episodes"] > 1:
        axes["score"].fill_between(
            times_s, mean - spread, mean + spread, color=SERIES_COLOURS[0], alpha=0.2, linewidth=0
        )
        axes["score"].legend(loc="lower right", frameon=False)
    axes["score"].set(ylim=(0, summary["max_total"]), xlim=(0, times_s[-1]))
    axes["score"].set_title(
        f"Steady score {summary['steady']:,.0f}; the longest wait of any cell is "
        f"{summary['longest_wait_s']:,.0f} s"
    )

    style_axes(axes["stuck"], "Time (s)", "Stuck together (%)")
    axes["stuck"].plot(times_s, 100 * results.stuck_curves.mean(axis=0), color=STUCK_COLOUR)
    axes["stuck"].set(ylim=(-3, 103), xlim=(0, times_s[-1]))
    return figure
