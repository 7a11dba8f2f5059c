"""The picture of a sizing: worst idleness against the size of the team."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hexpatrol.experiments.sizing.search import Sizing
from hexpatrol.experiments.wording import ground_left_out
from hexpatrol.reports.figures.style import new_figure, plain_text, style_axes


def draw_sizing(sizing: Sizing) -> Figure:
    figure = new_figure(7.5, 4.5)
    axes = figure.subplots()
    style_axes(axes, "Drones on station", "Worst idleness (s)")
    limit_s, teams = sizing.settings.revisit, [trial.on_station for trial in sizing.trials]
    for label, figure_name, answer, spares, style in (
        ("No loss", "worst_idleness_s", sizing.normal, 0, "o-"),
        ("After a loss", "worst_recovered_s", sizing.one_lost, 1, "x:"),
        ("During a loss too", "worst_during_loss_s", sizing.through_loss, 1, "^-"),
    ):
        if answer:
            fleet = sizing.answer(answer, spares)["fleet"]
            label += f": {answer.on_station} on station, a fleet of {fleet}"
            point = answer.on_station, getattr(answer, figure_name)
            axes.scatter(*point, 170, facecolors="none", edgecolors="black", zorder=3)
        axes.plot(
            teams, [getattr(trial, figure_name) for trial in sizing.trials], style, label=label
        )
    axes.axhline(limit_s, color="black", linestyle="--", linewidth=1, label=f"Limit: {limit_s:g} s")
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    site = sizing.run.arena.site
    title = plain_text(sizing.run.policy_label + (f" on {site.name}" if site else ""))
    axes.set_title(f"{title}\n{ground_left_out(sizing.run.arena.uncovered_share)}".rstrip())
    return figure
