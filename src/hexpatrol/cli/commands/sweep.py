"""`hexpatrol sweep`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hexpatrol.cli.display import (
    console,
    new_table,
    print_json,
    print_zones,
    progress_bar,
    resumable,
)
from hexpatrol.cli.options import JsonFlag, ReplaceFlag, Workers
from hexpatrol.errors import UserError

if TYPE_CHECKING:
    from hexpatrol.experiments.parallel.pool import Arrays
    from hexpatrol.experiments.sweep import Sweep

MAX_PRINTED_POINTS = 60
SUMMARY_NAME, EPISODES_NAME, ZONES_NAME = "summary.csv", "episodes.csv", "zones.csv"


def _write(
    sweep: Sweep, results: Sequence[Arrays], omissions: Sequence[Mapping[str, Any]], folder: Path
) -> None:
    from hexpatrol.reports.figures.style import save_figure
    from hexpatrol.reports.figures.sweep import draw_metric, plot_names
    from hexpatrol.reports.sweep_tables import episode_rows, summary_rows, with_omissions
    from hexpatrol.reports.tables import write_csv

    summary = summary_rows(sweep.points, results, sweep.compared_axis)
    write_csv(folder / SUMMARY_NAME, with_omissions(summary, omissions))
    write_csv(folder / EPISODES_NAME, episode_rows(sweep.points, results))
    for metric in sweep.plots:
        figures = draw_metric(sweep, results, metric)
        for name, figure in zip(plot_names(sweep, metric), figures, strict=True):
            save_figure(figure, folder / name)


def _print_table(sweep: Sweep, results: Sequence[Arrays]) -> None:
    from hexpatrol.experiments.statistics import estimate
    from hexpatrol.world.metrics import GROUND_METRICS

    table = new_table(*sweep.axes, *sweep.plots)
    for point, metrics in zip(sweep.points, results, strict=True):
        cells = [str(value) for value in point.values()]
        for name in sweep.plots:
            mean, ci95, samples = estimate(metrics[name])
            absent = "no limit" if name in GROUND_METRICS else "never"
            shape = ".1%" if name.endswith("share") else ",.1f"
            interval = f" ± {ci95:{shape}}" if samples > 1 else ""
            if samples < len(metrics[name]):
                interval += f" (in {samples} of {len(metrics[name])})"
            cells.append(f"{mean:{shape}}{interval}" if samples else absent)
        table.add_row(*cells)
    console().print(table)


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE.yaml", help="The grid to run.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: out/ and the file's name.")
    ] = None,
    workers: Workers = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Ray cluster at HOST:PORT.")
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard the jobs that are already done.")
    ] = False,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a grid of policies, teams and worlds on paired seeds. Run it again to resume."""
    from hexpatrol.experiments.parallel.pool import Store
    from hexpatrol.experiments.parallel.runs import Campaign, prepare_one_of_many
    from hexpatrol.experiments.results import zone_summary
    from hexpatrol.experiments.sweep import load_sweep
    from hexpatrol.experiments.wording import ground_left_out, percent
    from hexpatrol.reports.figures.sweep import plot_names
    from hexpatrol.reports.study_folder import ResultsFolder, settings_of
    from hexpatrol.reports.sweep_tables import verdict_rows, with_same_metrics
    from hexpatrol.reports.tables import write_csv
    from hexpatrol.world.metrics import GROUND_METRICS

    if workers and cluster is not None:
        raise UserError("give --workers or --cluster, not both: a cluster uses all its CPUs")
    sweep = load_sweep(file)
    names = [SUMMARY_NAME, EPISODES_NAME]
    names += [name for metric in sweep.plots for name in plot_names(sweep, metric)]
    with resumable():
        try:
            campaign = Campaign(sweep.scenarios)
        except UserError as error:
            raise UserError(f"{file}: {error}") from None
        unseeable = [each["unseeable_share"] for each in campaign.omissions if "unseeable" in each]
        names += [ZONES_NAME] * bool(unseeable)
        for name in () if unseeable else GROUND_METRICS.keys() & sweep.plots:
            raise UserError(f"{file}: plots: {name} needs a revisit limit")
        study = [list(sweep.axes), settings_of(sweep.scenarios, file.parent)]
        inputs = [file, *campaign.inputs]
        folder = ResultsFolder(out or Path("out", file.stem), study, names, inputs, replace=replace)
        store = Store(folder.path / "jobs")
        if restart:
            store.clear()
        with progress_bar("Sweeping", len(campaign)) as advance:
            results = campaign.run(store=store, workers=workers, cluster=cluster, progress=advance)
        verdicts = [
            zone_summary(prepare_one_of_many(scenario), arrays) if "zone_waits_s" in arrays else {}
            for scenario, arrays in zip(sweep.scenarios, results, strict=True)
        ]
        results = with_same_metrics(results)
        with folder.rewritten() as scratch:
            _write(sweep, results, campaign.omissions, scratch)
            if unseeable:
                write_csv(scratch / ZONES_NAME, verdict_rows(sweep.points, verdicts))
        if replace:
            store.clear_unused()
    jobs, reused = len(campaign), campaign.reused_jobs
    if as_json:
        files = [str(folder.path / name) for name in names]
        print_json({"points": len(results), "jobs": jobs, "reused_jobs": reused, "files": files})
        return
    if len(results) <= MAX_PRINTED_POINTS:
        _print_table(sweep, results)
        labels = [[str(value) for value in point.values()] for point in sweep.points]
        print_zones(list(sweep.axes), zip(labels, verdicts, strict=True))
    of_cells = [each["uncovered_share"] for each in campaign.omissions if "unseeable" not in each]
    if uncovered := ground_left_out(max(of_cells, default=0)):
        print(f"Up to {uncovered}")
    if any(unseeable):
        print(f"Up to {percent(max(unseeable))} of the ground cannot be seen, and is in no figure.")
    print(f"{len(results):,} points in {jobs:,} jobs, of which {reused:,} were already done.")
    print(f"Saved in {folder.path}: {', '.join(names)}")
