"""`hexpatrol size`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hexpatrol.cli.display import console, new_table, print_json, print_zones, progress_bar
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, Workers, run_options, settings_options
from hexpatrol.errors import UserError
from hexpatrol.experiments.sizing.fleet_file import is_unedited_fleet, write_fleet
from hexpatrol.experiments.sizing.settings import SizingSettings
from hexpatrol.experiments.wording import omitted_ground, percent, wait
from hexpatrol.files import check_output, user_path
from hexpatrol.reports.outputs import Outputs
from hexpatrol.settings import validate
from hexpatrol.world.run_options import options_of, refuse_settings, scenario_from_options

if TYPE_CHECKING:
    from hexpatrol.experiments.sizing.answer import Sizing, Trial

_METAVARS = {"response": "S", "fleet": "FILE", "endurance": "S", "reserve": "SHARE", "swap": "S"}
_NOT_FLOWN = {
    **dict.fromkeys(
        ("fail", "join", "blackout", "duration_s"), "each trial has its own length and losses"
    ),
    "radio_range_m": "a flown team hears its world node",
    "speeds_m_s": "a flown team has one speed",
    "position_error_m": "a flown drone has the errors of its own GPS",
    "gust_m_s": "in flight, a wind brings its own gusts",
}
_LOSS = typer.Option(
    "--loss", help="Also find the fleets that keep the limits if a drone has to land for good."
)
_WRITE = typer.Option(
    "--write-fleet", metavar="FILE", help="Save the fleet that was flown, for `rehearse --fleet`."
)
_PLOT = typer.Option(metavar="FILE", help="Draw the fleets that were flown (.png, .svg or .pdf).")


@run_options(without=("agents", "steps", "level", *options_of(_NOT_FLOWN)))
@settings_options(SizingSettings, "question", **_METAVARS, episodes="N")
def command(
    question: dict[str, Any],
    options: dict[str, Any],
    loss: Annotated[bool, _LOSS] = False,
    fleet_out: Annotated[Path | None, _WRITE] = None,
    plot: Annotated[Path | None, _PLOT] = None,
    workers: Workers = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Find the smallest fleet that sees all the ground in time, by flying it through its swaps."""
    scenario = scenario_from_options(options)
    refuse_settings(scenario, "sizing", _NOT_FLOWN)
    in_file = scenario.model_dump(include={"episodes"}, exclude_unset=True)
    settings = validate(SizingSettings, in_file | question)

    from hexpatrol.experiments.run import prepare
    from hexpatrol.experiments.sizing.hangar import stock_hangar
    from hexpatrol.experiments.sizing.search import size_fleet

    hangar = stock_hangar(scenario, settings)
    run = prepare(scenario, hangar.alone.arena)
    sources = [spec.origin for spec in run.policies]
    sources += [options["scenario"] or "", str(settings.fleet or "")]
    Outputs(plot=plot).check_on(scenario, run.arena, sources, replace)
    if fleet_out:
        if plot and user_path(plot).resolve() == user_path(fleet_out).resolve():
            raise UserError(f"write-fleet: {fleet_out} is already an output of this run")
        inputs: list[Path | str] = [*scenario.site_paths, *sources]
        check_output(fleet_out, is_unedited_fleet, inputs, replace=replace)
    with progress_bar("Flying fleets", 1.0) as progress:
        sizing = size_fleet(run, settings, hangar, loss=loss, workers=workers, progress=progress)
    if fleet_out:
        saved = sizing.sturdiest
        heading = f"Flown for {sizing.limits}: {_team(saved)}.\n"
        heading += f"That was under {run.policy_label}, {_conditions(sizing)}. To rehearse it:\n"
        heading += _rehearsal(options, fleet_out, saved.flown_s)
        write_fleet(fleet_out, sizing.fleet_of(saved), heading)
    if plot:
        from hexpatrol.reports.figures.sizing import draw_sizing
        from hexpatrol.reports.figures.style import save_figure

        save_figure(draw_sizing(sizing), plot)
    if as_json:
        print_json(sizing.summary())
        return
    _print(sizing, loss)
    if fleet_out:
        console().print(f"The fleet of {sizing.sturdiest.fleet} is in {fleet_out}", soft_wrap=True)


def _team(trial: "Trial") -> str:
    return f"{trial.on_station} on station and {trial.fleet - trial.on_station} spare"


def _conditions(sizing: "Sizing") -> str:
    scenario = sizing.run.scenario
    air = f"{scenario.wind_m_s:g} m/s of wind" if scenario.wind_m_s else "calm air"
    return f"at {scenario.speed_m_s:g} m/s in {air}"


def _rehearsal(options: dict[str, Any], fleet: Path, duration_s: float) -> str:
    words = ["hexpatrol", "rehearse", "--fleet", str(fleet), "--duration", f"{duration_s:.0f}"]
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given] * (given is not None):
            words += [f"--{name.replace('_', '-')}", str(value)]
    return shlex.join(words)


def _print(sizing: "Sizing", loss: bool) -> None:
    from hexpatrol.experiments.sizing.trial import CAUSES, Outcome

    output, answer = console(), sizing.summary()
    hidden = answer["unseeable_share"]
    ground = f"{percent(1 - hidden)} of the ground" if hidden else "all the ground"
    feat = (
        f"sees {ground} within"
        if len(sizing.normal.zones) == 1 and answer["revisit_s"]
        else "keeps"
    )
    output.print(
        f"A fleet of {answer['fleet']} {feat} {sizing.limits}, under "
        f"{answer['policy']}: {_team(sizing.normal)}.",
        style="bold",
    )
    for line in omitted_ground(answer):
        output.print(line)
    print_zones((), [((), answer)])
    if response_s := answer["worst_response_s"]:
        output.print(
            f"The slowest response to an alarm took {wait(response_s)} s. Ground may wait past "
            "its limit while a drone is at an alarm."
        )

    table = new_table("", "Fleet", "On station", "Longest wait", "During the loss")
    rows = {"One lost": sizing.one_lost, "One lost, no lapse": sizing.through_loss}
    for label, trial in ({"No loss": sizing.normal} | rows).items():
        if trial is None:
            table.add_row(label, "none found")
            continue
        waits_s = trial.worst_recovered_s or trial.worst_idleness_s, trial.worst_during_loss_s
        waits = (f"{wait(wait_s)} s" for wait_s in waits_s if wait_s is not None)
        table.add_row(label, str(trial.fleet), str(trial.on_station), *waits)
    if loss:
        output.print(table)
    if sizing.one_lost and len(sizing.normal.zones) > 1:  # the longest wait hides an urgent zone's
        print_zones(("",), [(("One lost",), sizing.one_lost.summary())])
    for trial in sizing.trials:
        if trial.fleet != sizing.normal.fleet - 1 and trial.outcome is not Outcome.UNSAFE:
            continue
        if trial.outcome is Outcome.KEPT:
            output.print(f"{_team(trial)} left only {trial.margin:.1%} of a limit in hand.")
        else:
            cause = CAUSES[trial.outcome]
            output.print(f"{_team(trial)} failed after {trial.flown_s:,.0f} s: {cause}.")
    output.print(
        f"Waits are the worst of {answer['episodes']} simulated "
        f"flight{'s' * (answer['episodes'] > 1)} of {answer['flown_s']:,.0f} s "
        f"{_conditions(sizing)}, and stayed {answer['margin']:.0%} "
        f"under every limit. A battery lasts {answer['endurance_s']:,.0f} s, "
        f"less a {answer['reserve']:.0%} reserve, and a swap takes {answer['swap_s']:,.0f} s."
    )
