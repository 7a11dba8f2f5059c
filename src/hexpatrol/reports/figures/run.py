"""The picture of a run: its map at the end, its score, and how much of the team was stuck."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from hexpatrol.experiments.results import Results
from hexpatrol.experiments.wording import omitted_ground, percent, wait, zone_rows
from hexpatrol.palette import IDLENESS_COLOURS, SERIES_COLOURS, STUCK_COLOUR, UNSEEABLE_COLOUR
from hexpatrol.reports.figures.style import draw_cells, new_figure, plain_text, style_axes
from hexpatrol.reports.ground_views import WaitMap
from hexpatrol.world.recording import Recording

_MAX_LABELS = 20
_MAX_VERDICTS = 7
_TRAIL_STEPS = 10


def _draw_map(figure: Figure, axes: Axes, recording: Recording) -> None:
    world = recording.world
    cells = draw_cells(axes, world.arena, world.scores()[0], world.arena.rules.max_score)
    figure.colorbar(cells, ax=axes, label=f"Score of a {world.arena.cell_word}", shrink=0.7)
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
    left_out = [] if world.watches else omitted_ground(world.arena.omissions())
    axes.set_title(
        "\n".join([f"Episode {world.episodes[0]} after {world.time_s:,.0f} s", *left_out])
    )


def _draw_ground(figure: Figure, axes: Axes, recording: Recording) -> None:
    waits = WaitMap.of(recording.world.watches[0])
    west, south, east, north = waits.bounds_m
    placed: dict[str, Any] = {"extent": (west, east, south, north), "interpolation": "nearest"}
    image = axes.imshow(waits.waits_s, f"{IDLENESS_COLOURS}_r", vmin=0, **placed)
    figure.colorbar(image, ax=axes, label="Longest wait of the ground (s)", shrink=0.7)
    unseeable = np.where(np.isinf(waits.waits_s), 1, np.nan)
    axes.imshow(unseeable, ListedColormap([UNSEEABLE_COLOUR]), **placed)
    for zone in recording.world.arena.ground.watched:
        for ring in shapely.get_rings(shapely.get_parts(zone.shape.buffer(1))):
            axes.plot(*shapely.get_coordinates(ring).T, "--", color="black", linewidth=1)
    axes.set(xlabel="East (m)", ylabel="North (m)")
    axes.spines[["top", "right"]].set_visible(False)


def _write_verdicts(axes: Axes, summary: Mapping[str, Any]) -> None:
    rows = zone_rows(summary)
    lines = [
        f"{name:.30}: {verdict}\n    limit (s) {limit}, longest wait (s) {wait}, times late {late}"
        for name, limit, wait, late, verdict in rows[:_MAX_VERDICTS]
    ]
    if len(rows) > _MAX_VERDICTS:
        lines.append(f"The summary has {len(rows) - _MAX_VERDICTS:,} more zones.")
    if summary["unseeable"]:
        lines.append(f"Blue: the {percent(summary['unseeable_share'])} that cannot be seen.")
    axes.set_axis_off()
    axes.text(0, 0.5, plain_text("\n".join(lines)), va="center", linespacing=1.5)


def draw_run(results: Results, recording: Recording) -> Figure:
    ground: list[Any] = [["ground", "verdicts"]] * bool(results.by_zone)
    figure = new_figure(11, 9 if ground else 5)
    figure.suptitle(plain_text(results.run.title))
    axes = figure.subplot_mosaic(
        [["map", "score"], ["map", "stuck"], *ground],
        height_ratios=[2, 1, 3][: 2 + len(ground)],
        width_ratios=[1.1, 1],
    )
    _draw_map(figure, axes["map"], recording)

    summary, times_s = results.summary(), results.curve_times_s
    if ground:
        _draw_ground(figure, axes["ground"], recording)
        _write_verdicts(axes["verdicts"], summary)
    mean, spread = results.total_curves.mean(axis=0), results.total_curves.std(axis=0)
    style_axes(axes["score"], "", "Total score")
    axes["score"].plot(times_s, mean, label=f"mean of {summary['episodes']} ± σ")
    if summary["episodes"] > 1:
        axes["score"].fill_between(
            times_s, mean - spread, mean + spread, color=SERIES_COLOURS[0], alpha=0.2, linewidth=0
        )
        axes["score"].legend(loc="lower right", frameon=False)
    axes["score"].set(ylim=(0, summary["max_total"]), xlim=(0, times_s[-1]))
    whose = "" if ground else f"of a {results.run.arena.cell_word} "
    axes["score"].set_title(
        f"Steady score {summary['steady']:,.0f}; longest wait "
        f"{whose}{wait(summary['longest_wait_s'])} s"
    )

    style_axes(axes["stuck"], "Time (s)", "Stuck together (%)")
    axes["stuck"].plot(times_s, 100 * results.stuck_curves.mean(axis=0), color=STUCK_COLOUR)
    axes["stuck"].set(ylim=(-3, 103), xlim=(0, times_s[-1]))
    return figure
