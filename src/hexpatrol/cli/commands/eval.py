"""`hexpatrol eval`."""

from typing import Annotated, Any

import typer

from hexpatrol.cli.display import print_json, print_summary, progress_bar
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, output_options, run_options
from hexpatrol.reports.outputs import Outputs
from hexpatrol.world.run_options import RunOption, scenario_from_options
from hexpatrol.world.scenario import with_settings

_EPISODES = RunOption("episodes", "N")


@run_options()
@output_options
def command(
    options: dict[str, Any],
    files: dict[str, Any],
    episodes: Annotated[int | None, typer.Option(metavar="N", help=_EPISODES.description)] = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Score a team over many episodes in the batch simulator. Needs no ROS."""
    scenario = scenario_from_options(options)
    if episodes is not None:
        scenario = with_settings(scenario, episodes=episodes)

    from hexpatrol.experiments.batch import evaluate, record
    from hexpatrol.experiments.run import prepare
    from hexpatrol.experiments.trace import Trace, open_log
    from hexpatrol.experiments.visits import Visits

    run, outputs = prepare(scenario), Outputs(**files)
    outputs.check(run, options["scenario"], replace)
    with progress_bar("Patrolling", scenario.episodes * run.steps) as progress:
        with (
            open_log(Trace, outputs.trace, run.arena) as trace,
            open_log(Visits, outputs.visits, run.arena) as visits,
        ):
            results = evaluate(run, trace=trace, visits=visits, progress=progress)
        if outputs.need_recording:
            outputs.write(results, record(run, results.worst_episode))
    if as_json:
        print_json(results.summary())
    else:
        print_summary(run.title, results.summary())
