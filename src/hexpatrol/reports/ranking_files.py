"""What a paper needs of a ranking, beside its page: tables, figures, data and how to repeat it."""

import json
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hexpatrol import __version__
from hexpatrol.experiments.parallel.fingerprint import code_digest
from hexpatrol.experiments.ranking import (
    MEAN,
    PAIRED,
    WEIGHTED,
    WORST,
    Place,
    ranking_summary,
    standings,
)
from hexpatrol.experiments.statistics import Estimate
from hexpatrol.files import Recogniser, file_sha256, marked, write_text
from hexpatrol.reports.figures.ranking import draw_ranking
from hexpatrol.reports.figures.style import is_figure, save_figure
from hexpatrol.reports.sweep_tables import episode_rows, with_same_metrics
from hexpatrol.reports.tables import write_csv

_LIBRARIES = ("numpy", "numba", "scipy", "shapely")
_FIGURES = {
    f"{metric.removesuffix('_s')}{suffix}": metric
    for metric in (WORST, MEAN)
    for suffix in (".pdf", ".svg")
}
_LATEX_MARK = "% Written by hexpatrol rank."
_LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
_EARLIER: dict[str, Recogniser] = {
    "tables.tex": marked(rf"\A{_LATEX_MARK}"),
    "episodes.csv": marked(r"\Aplace,agents,radio_range_m,.*,policy,episode,"),
    "repeat.json": marked(r'"command": "hexpatrol rank '),
    **dict.fromkeys(_FIGURES, is_figure),
}


def _beside(page: Path, name: str) -> Path:
    return page.with_name(f"{page.stem}-{name}")


def ranking_files(page: Path) -> dict[Path, Recogniser]:
    """Each with a way to know an earlier one."""
    return {_beside(page, name): is_earlier for name, is_earlier in _EARLIER.items()}


def _headline(places: Sequence[Place]) -> str:
    return WEIGHTED if any(place.headline == WEIGHTED for place in places) else WORST


def _latex(text: object) -> str:
    def escaped(match: re.Match[str]) -> str:
        word = _LATEX_WORDS.get(match[0])
        return (
            f"\\{word}{{}}" if word else f"{{{match[0]}}}" if match[0] in "[*" else f"\\{match[0]}"
        )

    return re.sub(r"[\\~^<>|&%$#_{}[*]", escaped, " ".join(str(text).split()))


def _interval(figure: Estimate, sign: str = "", bold: bool = False) -> str:
    mean = f"{figure.mean:{sign}.1f}"
    return (
        rf"$\mathbf{{{mean}}} \pm {figure.ci95:.1f}$"
        if bold
        else rf"${mean} \pm {figure.ci95:.1f}$"
    )


def _table(places: Sequence[Place], order: Sequence[Any], metric: str) -> Iterator[str]:
    def row(name: str, cells: Sequence[str]) -> str:
        return " & ".join([_latex(name), *cells]) + r" \\"

    baseline, samples = places[0].baseline, places[0].calm[order[0]].steady.samples
    figures = [
        {policy: getattr(place.calm[policy], metric) for policy in order} for place in places
    ]
    least = [round(min(each.mean for each in column.values()), 1) for column in figures]
    yield r"\begin{table*}"
    yield r"\centering\small"
    yield (
        rf"\caption{{{PAIRED[metric]} with {_latex(places[0].condition)}, over the second half of "
        rf"a run. Means of {samples} episodes, with 95\% intervals. The lowest is bold.}}"
    )
    yield rf"\begin{{tabular}}{{l{'r' * len(places)}}}"
    yield r"\toprule"
    yield row("Policy", [_latex(place.name.rpartition(".")[0] or place.name) for place in places])
    yield r"\midrule"
    for policy in order:
        cells = [(column[policy], low) for column, low in zip(figures, least, strict=True)]
        yield row(policy.name, [_interval(f, bold=round(f.mean, 1) == low) for f, low in cells])
    if len(order) > 1:
        yield r"\midrule"
        heading = f"Paired difference from {_latex(baseline.name)}"
        yield rf"\multicolumn{{{len(places) + 1}}}{{l}}{{{heading}}} \\"
    for policy in (policy for policy in order if policy != baseline):
        yield row(policy.name, [_interval(p.difference(policy, metric), "+") for p in places])
    yield from (r"\bottomrule", r"\end{tabular}", r"\end{table*}", "")


def _latex_tables(places: Sequence[Place]) -> str:
    lines, order = [rf"{_LATEX_MARK} It needs \usepackage{{booktabs}}."], standings(places)
    for condition in dict.fromkeys(place.condition for place in places):
        own = [place for place in places if place.condition == condition]
        for metric in dict.fromkeys([_headline(places), WORST, MEAN]):
            lines += _table(own, [standing.policy for standing in order], metric)
    return "\n".join(lines)


def write_ranking_files(
    page: Path, places: Sequence[Place], command: str, inputs: Mapping[str, Path]
) -> None:
    write_text(_beside(page, "tables.tex"), _latex_tables(places))
    for name, metric in _FIGURES.items():
        save_figure(
            draw_ranking(places, _headline(places) if metric == WORST else metric),
            _beside(page, name),
        )
    points = [
        {"place": place.name, **place.condition._asdict(), "failures": fails, "policy": policy.name}
        for place in places
        for fails, policy in place.metrics
    ]
    results = with_same_metrics([each for place in places for each in place.metrics.values()])
    write_csv(_beside(page, "episodes.csv"), episode_rows(points, results))
    software = {"hexpatrol": __version__, "python": platform.python_version()}
    record = {
        "command": command,
        "software": software | {name: version(name) for name in _LIBRARIES},
        "code_digest": code_digest(),
        "inputs_sha256": {name: file_sha256(path) for name, path in inputs.items()},
    }
    text = json.dumps(record | ranking_summary(places), indent=1, allow_nan=False)
    write_text(_beside(page, "repeat.json"), text + "\n")
