"""`hexpatrol formation eval`."""

from typing import Any

from pydantic import Field

from hexpatrol.cli.commands.formation.options import RUN_FLAGS
from hexpatrol.cli.display import print_json
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, settings_options
from hexpatrol.formation.run import FormationRun
from hexpatrol.nodes.settings import pick


class _Evaluation(FormationRun):
    episodes: int = Field(100, ge=1, le=1_000_000, description="Number of starts.")


@settings_options(_Evaluation, **RUN_FLAGS, episodes="N")
def command(
    options: dict[str, Any], replace: ReplaceFlag = False, as_json: JsonFlag = False
) -> None:
    """Count the steps that a model needs from many random starts. Needs no ROS."""
    run = pick(_Evaluation, options)
    policy, grid = run.load(replace)

    from hexpatrol.formation.rollout import evaluate, trail
    from hexpatrol.reports.formation_summary import describe, summarise, write_trace

    summary = summarise(run, grid, evaluate(policy, grid, run.episodes, run.seed, run.steps))
    if run.trace:
        trails = (trail(policy, grid, run.seed, n, run.steps) for n in range(run.episodes))
        write_trace(run.trace, trails)
    if as_json:
        print_json(summary)
    else:
        print(describe(summary))
