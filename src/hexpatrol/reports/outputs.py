"""The files that a run of `eval`, `sim` or a launch may be asked for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hexpatrol.errors import UserError
from hexpatrol.files import Recogniser, check_output, marked, user_path

if TYPE_CHECKING:  # `--help` and launch files read this module, and need none of these
    from hexpatrol.experiments.results import Results
    from hexpatrol.experiments.run import Run
    from hexpatrol.world.arena import Arena
    from hexpatrol.world.recording import Recording
    from hexpatrol.world.scenario import Scenario

DESCRIPTIONS = {
    "trace": "Write a CSV row for each agent and step.",
    "visits": "Write a CSV row for each stay of an agent at a vertex or in a cell.",
    "plot": "Draw the run (.png, .svg or .pdf).",
    "report": "Write a page (.html) with a replay, a map of idleness and the cells left longest.",
    "cells": "Export the cells (.csv or .geojson).",
}
is_page = marked("<footer>Made by hexpatrol ")
is_trace = marked(r"\Aepisode,step,agent,x,y,vx,vy,total(,lat,lon)?\n")
is_visits = marked(r"\Aepisode,agent,place,arrive_s,leave_s\n")
is_cells = marked(
    r"\Acell(,id)?,x,y(,lat,lon)?(,zone)?(,priority)?(,score(,\w*idleness_s|,visits)+)?\n"
    r'|\A{"type": "FeatureCollection", "version": \d+, "features": '
    r'\[{"type": "Feature", "properties": {"cell": 0, "x": '
)


@dataclass(frozen=True)
class Outputs:
    trace: Path | None = None
    visits: Path | None = None
    plot: Path | None = None
    report: Path | None = None
    cells: Path | None = None

    @property
    def need_recording(self) -> bool:
        return any((self.plot, self.report, self.cells))

    def check(self, run: Run, scenario_source: str | None = None, replace: bool = False) -> None:
        """Refuse a destination that cannot be written, or that would destroy something else."""
        sources = [spec.origin for spec in set(run.policies)]
        self.check_on(run.scenario, run.arena, [*sources, scenario_source or ""], replace)

    def check_on(
        self, scenario: Scenario, arena: Arena, sources: Iterable[str] = (), replace: bool = False
    ) -> None:
        inputs: list[Path | str] = [*scenario.site_paths, *sources]
        earlier: dict[str, Recogniser] = {"trace": is_trace, "report": is_page, "cells": is_cells}
        earlier["visits"] = is_visits
        if self.plot:
            from hexpatrol.reports.figures.style import check_figure_path, is_figure

            check_figure_path(self.plot)
            earlier["plot"] = is_figure
        if self.report and self.report.suffix.lower() not in (".html", ".htm"):
            raise UserError(f"report: the name of {self.report} must end in .html")
        if self.cells:
            from hexpatrol.reports.cell_table import check_cells_path

            check_cells_path(self.cells, arena)
        taken = set()
        for name, path in vars(self).items():
            if path:
                if (target := user_path(path).resolve()) in taken:
                    raise UserError(f"{name}: {path} is already an output of this run")
                taken.add(target)
                check_output(path, earlier[name], inputs, replace=replace)

    def write(self, results: Results, recording: Recording) -> None:
        """Everything but the trace and the visits, which are written as the run goes."""
        if self.plot:
            from hexpatrol.reports.figures.run import draw_run
            from hexpatrol.reports.figures.style import save_figure

            save_figure(draw_run(results, recording), self.plot)
        if self.report:
            from hexpatrol.reports.ground_views import Profile
            from hexpatrol.reports.run_page import write_report

            profile = Profile.of_ideal_run(recording)
            write_report(self.report, recording, results.run.title, results.summary(), profile)
        if self.cells:
            from hexpatrol.reports.cell_table import write_cells

            write_cells(self.cells, recording.world.arena, recording.world)
