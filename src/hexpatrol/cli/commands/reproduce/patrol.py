"""`hexpatrol reproduce patrol`."""

from pathlib import Path
from typing import Annotated

import typer

from hexpatrol.cli.commands.reproduce.verdicts import print_verdicts
from hexpatrol.cli.display import progress_bar
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, Workers
from hexpatrol.errors import UserError

ModelFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A model to use in place of the shipped one.")
]


def command(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the page and the CSV files.")
    ] = Path("out/patrol"),
    episodes: Annotated[
        int, typer.Option(min=2, max=5_000, metavar="N", help="Episodes of each case.")
    ] = 100,
    seed: Annotated[int, typer.Option(metavar="N", help="Seed of every random draw.")] = 0,
    ddpg: ModelFile = None,
    neat: ModelFile = None,
    workers: Workers = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Repeat the patrol paper's experiments, and judge each of its claims."""
    from hexpatrol.experiments.parallel.runs import Campaign
    from hexpatrol.papers.claims import PAGE_NAME
    from hexpatrol.papers.patrol.report import FILE_NAMES, write_report
    from hexpatrol.papers.patrol.runs import cases, scenario_of
    from hexpatrol.policies.model_file import load_model
    from hexpatrol.reports.study_folder import ResultsFolder, settings_of

    models = {}
    for kind, path in (("ddpg", ddpg), ("neat", neat)):
        if path:
            if (found := load_model(path, "patrol").kind) != kind:
                raise UserError(f"--{kind}: {path} is a {found} model")
            models[kind] = str(path.absolute())
    scenarios = [scenario_of(case, episodes, seed, models) for case in cases()]
    campaign = Campaign(scenarios, curves=True)
    study = settings_of(scenarios, out)
    folder = ResultsFolder(out, study, FILE_NAMES, campaign.inputs, replace=replace)
    with progress_bar("Patrolling", len(campaign)) as advance:
        results = dict(zip(cases(), campaign.run(workers=workers, progress=advance), strict=True))
        with folder.rewritten() as scratch:
            claims = write_report(scratch, results, seed, models)
    print_verdicts(folder.path / PAGE_NAME, claims, as_json)
