"""`hexpatrol reproduce formation`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from hexpatrol.cli.commands.reproduce.verdicts import print_verdicts
from hexpatrol.cli.display import progress_bar, resumable
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, Workers


def command(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the page, pictures and CSV files.")
    ] = Path("out/formation"),
    seed: Annotated[
        int, typer.Option(min=0, max=2**62, metavar="N", help="The first group's seed.")
    ] = 0,
    quick: Annotated[
        bool, typer.Option("--quick", help="Only try the command out, with hardly any training.")
    ] = False,
    workers: Workers = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard the groups that are already done.")
    ] = False,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Boroson, Sha and Ayanian's shape formation. Run it again to resume."""
    from hexpatrol.experiments.parallel.pool import Store
    from hexpatrol.papers.claims import PAGE_NAME
    from hexpatrol.papers.formation.report import FILE_NAMES, write_report
    from hexpatrol.papers.formation.study import FULL, QUICK, run_study
    from hexpatrol.reports.study_folder import ResultsFolder

    design = dataclasses.replace(QUICK if quick else FULL, seed=seed)
    folder = ResultsFolder(out, dataclasses.asdict(design), FILE_NAMES, replace=replace)
    store = Store(folder.path / "jobs")
    if restart:
        store.clear()
    with resumable(), progress_bar("Training groups", len(design.all_groups())) as advance:
        study = run_study(design, store, workers, advance)
        with folder.rewritten() as scratch:
            claims = write_report(study, scratch)
        if replace:
            store.clear_unused()
    print_verdicts(folder.path / PAGE_NAME, claims, as_json)
    if quick and not as_json:
        print("This was a quick run with little training: ignore its verdicts.")
