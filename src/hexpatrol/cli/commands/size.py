"""`hexpatrol size`."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from hexpatrol.cli.display import console, new_table, print_json
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, run_options, settings_options
from hexpatrol.experiments.sizing.settings import SizingSettings
from hexpatrol.experiments.wording import ground_left_out
from hexpatrol.reports.outputs import Outputs
from hexpatrol.settings import validate
from hexpatrol.world.run_options import options_of, refuse_settings, scenario_from_options

_METAVARS = {"revisit": "S", "endurance": "S", "reserve": "SHARE", "swap": "S", "transit": "S"}
_STAGED = dict.fromkeys(("fail", "join", "blackout"), "each trial has its own length and losses")


@run_options(without=("agents", "steps", "level", *options_of(_STAGED)))
@settings_options(SizingSettings, "question", **_METAVARS, episodes="N")
def command(
    question: dict[str, Any],
    options: dict[str, Any],
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw idleness against team size (.png, .svg or .pdf)."),
    ] = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Find the smallest fleet that revisits every cell in time, battery swaps included."""
    scenario = scenario_from_options(options)
    refuse_settings(scenario, "sizing", _STAGED)
    given = {name: value for name, value in question.items() if value is not None}
    in_file = scenario.model_dump(include={"episodes"}, exclude_unset=True)
    settings = validate(SizingSettings, in_file | given)

    from hexpatrol.experiments.run import prepare
    from hexpatrol.experiments.sizing.search import size_fleet

    run = prepare(scenario)
    Outputs(plot=plot).check(run, options["scenario"], replace)
    with console(stderr=True).status("Simulating") as status, redirect_stdout(sys.stderr):
        sizing = size_fleet(
            run,
            settings,
            lambda t: status.update(f"{t.on_station} on station: {t.worst_idleness_s:,.0f} s"),
        )
    if plot:
        from hexpatrol.reports.figures.sizing import draw_sizing
        from hexpatrol.reports.figures.style import save_figure

        save_figure(draw_sizing(sizing), plot)
    if as_json:
        print_json(sizing.summary())
    else:
        _print(sizing.summary())


def _team(answer: Mapping[str, Any]) -> tuple[str, str]:
    return str(answer["fleet"]), str(answer["on_station"])


def _print(answer: Mapping[str, Any]) -> None:
    from hexpatrol.flight.layout import LAYERS

    output, left_out = console(), ground_left_out(answer["uncovered_share"])
    share = f"{1 - answer['uncovered_share']:.1%} of" if left_out else "all"
    ground = f"{share} the area ({answer['cells']:,} cells)"
    output.print(
        f"A fleet of {answer['fleet']} revisits {ground} within {answer['revisit_s']:g} s, under "
        f"{answer['policy']}.",
        style="bold",
    )
    if left_out:
        output.print(f"{left_out} Smaller hexes leave out less.")
    table = new_table("", "Fleet", "On station", "Worst idleness", "During the loss")
    table.add_row("No loss", *_team(answer), f"{answer['worst_idleness_s']:,.0f} s")
    for label, key in (("One lost", "one_lost"), ("One lost, no lapse", "through_loss")):
        if team := answer[key]:
            waits = (
                f"{team[name]:,.0f} s" for name in ("worst_recovered_s", "worst_during_loss_s")
            )
            table.add_row(label, *_team(team), *waits)
        else:
            table.add_row(label, "none found")
    output.print(table)
    output.print(
        f"A battery gives {answer['on_station_s']:,.0f} s on station: {answer['endurance_s']:,.0f} "
        f"s, less a {answer['reserve']:.0%} reserve and {answer['transit_s']:,.0f} s each way. A "
        f"swap takes {answer['swap_s']:,.0f} s. Idleness is the worst of {answer['episodes']} "
        f"simulated starts, over at least {answer['laps']} laps."
    )
    output.print(
        "That is a floor: simulated drones turn at once, and reliefs are never late. In flight a "
        "cell can wait several times as long, so try the fleet with `hexpatrol rehearse`."
    )
    if answer["fleet"] > LAYERS:
        output.print(
            f"In flight each drone has its own layer, and {LAYERS} fit under the default ceiling. "
            "Divide the site, or use larger hexes or faster drones."
        )
