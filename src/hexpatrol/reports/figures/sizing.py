"""The picture of a sizing: how long each fleet that was flown kept the limit."""

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from hexpatrol.experiments.sizing.answer import Sizing, Trial
from hexpatrol.experiments.sizing.trial import CAUSES, Outcome
from hexpatrol.experiments.wording import omitted_ground, wait
from hexpatrol.palette import SERIES_COLOURS
from hexpatrol.reports.figures.style import new_figure, plain_text, style_axes

_COLOURS = dict(zip(Outcome, SERIES_COLOURS, strict=False))


def _label(trial: Trial) -> str:
    lost = ", one lost" * (trial.worst_during_loss_s is not None)
    return f"{trial.fleet} drones, {trial.on_station} on station{lost}"


def _waits(trial: Trial) -> str:
    if trial.outcome is not Outcome.KEPT:
        return ""
    if trial.worst_during_loss_s is None:
        response_s = trial.worst_response_s
        response = f", response {wait(response_s)} s" if response_s else ""
        return (
            f"Longest wait {wait(trial.worst_idleness_s)} s{response}, {trial.margin:.0%} in hand"
        )
    return f"{trial.worst_recovered_s:,.0f} s, and {trial.worst_during_loss_s:,.0f} s in the loss"


def draw_sizing(sizing: Sizing) -> Figure:
    trials = sorted(
        sizing.trials, key=lambda t: (t.worst_during_loss_s is not None, t.fleet, t.on_station)
    )
    figure = new_figure(7.5, 2.2 + 0.32 * len(trials))
    axes = figure.subplots()
    style_axes(axes, "Patrol flown within the limits (s)", "")
    bars = axes.barh(
        range(len(trials)),
        [trial.flown_s for trial in trials],
        color=[_COLOURS[trial.outcome] for trial in trials],
        tick_label=list(map(_label, trials)),
    )
    axes.bar_label(bars, list(map(_waits, trials)), label_type="center", color="white")
    axes.invert_yaxis()
    axes.set_axisbelow(True)
    keys = [
        Patch(color=colour, label=CAUSES.get(outcome, "kept to the end").capitalize())
        for outcome, colour in _COLOURS.items()
        if any(trial.outcome is outcome for trial in trials)
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    site = sizing.run.arena.site
    place = plain_text(sizing.run.policy_label + (f" on {site.name}" if site else ""))
    title = f"A fleet of {sizing.normal.fleet} for {sizing.limits}: {place}"
    figure.suptitle("\n".join([title, *omitted_ground(sizing.run.arena.omissions(), 0)]))
    return figure
