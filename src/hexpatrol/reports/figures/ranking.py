"""A ranking's figure: a panel for each map and condition, with a bar for each policy."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from hexpatrol.experiments.ranking import PAIRED, Place, standings
from hexpatrol.palette import SERIES_COLOURS
from hexpatrol.reports.figures.style import new_figure, plain_text

_PANELS_ACROSS = 4
_MAX_PANELS = 200


def draw_ranking(places: Sequence[Place], metric: str) -> Figure:
    order = [standing.policy for standing in standings(places)][::-1]
    places = places[:_MAX_PANELS]
    across = min(len(places), _PANELS_ACROSS)
    down = -(-len(places) // across)
    figure = new_figure(1.2 + 2.8 * across, down * (1.1 + 0.2 * len(order)) + 0.3)
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    colours = [SERIES_COLOURS[policy == places[0].baseline] for policy in order]
    for axes, place in zip(panels, places, strict=False):
        means, intervals, _ = zip(*(getattr(place.calm[p], metric) for p in order), strict=True)
        axes.barh(range(len(order)), means, xerr=intervals, color=colours, capsize=2)
        axes.set_yticks(range(len(order)), [plain_text(f"{policy.name:.40}") for policy in order])
        axes.set_title(plain_text(f"{place.name:.40}\n{place.condition}"), fontsize=9)
        axes.set_xlim(left=0)
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels[len(places) :]:
        axes.set_axis_off()
    figure.supxlabel(f"{PAIRED[metric]}, second half, with 95% intervals", fontsize=10)
    return figure
