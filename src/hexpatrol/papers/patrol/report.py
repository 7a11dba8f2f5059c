"""The reproduction's CSV files and its page."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

from hexpatrol.experiments.parallel.pool import Arrays
from hexpatrol.experiments.statistics import estimate
from hexpatrol.papers.claims import (
    CLAIMS_NAME,
    PAGE_NAME,
    RULE,
    Claim,
    Picture,
    Section,
    write_claims,
)
from hexpatrol.papers.patrol import pictures
from hexpatrol.papers.patrol.runs import (
    NOISES,
    POLICIES,
    SCENARIOS,
    TEAM_SIZES,
    Case,
    Findings,
)
from hexpatrol.papers.patrol.verdicts import READING_ERROR, judge
from hexpatrol.reports.sweep_tables import episode_rows, summary_rows
from hexpatrol.reports.tables import write_csv

FILE_NAMES = (PAGE_NAME, CLAIMS_NAME, "episodes.csv", "summary.csv", "curves.csv")
_PICTURES = {
    pictures.score_curves: "Mean total score, with a band of one standard deviation "
    "(the paper's Figures 4 and 7).",
    pictures.peak_violins: "Each episode's highest score, with the mean as a dash "
    "(the paper's Figures 5 and 8).",
    pictures.stuck_shares: "The share of agents that have shared a hex with the same other agent "
    "for three steps.",
    pictures.mixed_teams: "Mixed teams against identical ones. Three agents fly greedy, ddpg and "
    "neat; five fly all five policies; ten fly each twice.",
}


def _curve_rows(results: Mapping[Case, Arrays]) -> Iterator[dict[str, object]]:
    for case, arrays in results.items():
        totals = arrays["total_curves"]
        columns = totals.mean(axis=0), totals.std(axis=0, ddof=1), arrays["stuck_curves"].mean(0)
        for step, (mean, spread, stuck) in enumerate(zip(*columns, strict=True)):
            yield {**case._asdict(), "step": step, "mean": mean, "sd": spread, "stuck_share": stuck}


def _section(found: Findings) -> Section:
    table = []
    for policy, noise in product(POLICIES, NOISES):
        row = {"Policy": policy, "Noise": noise}
        for metric, agents in product(("final", "peak"), TEAM_SIZES):
            value = estimate(found.of(metric, policy, agents, noise))
            row[f"{metric.capitalize()}, {agents}"] = f"{value.mean:,.0f} ± {value.ci95:.0f}"
        table.append(row)
    return Section(
        f"Results on the scenario {found.scenario}",
        ["Mean scores for 1, 3 and 10 agents, with 95% intervals."],
        table,
        [
            Picture.of(f"{found.scenario}-{draw.__name__}", draw(found), caption)
            for draw, caption in _PICTURES.items()
        ],
    )


def write_report(
    folder: Path, results: Mapping[Case, Arrays], seed: int, models: Mapping[str, str]
) -> list[Claim]:
    points, values = [case._asdict() for case in results], list(results.values())
    write_csv(folder / "episodes.csv", episode_rows(points, values))
    write_csv(folder / "summary.csv", summary_rows(points, values, "noise"))
    write_csv(folder / "curves.csv", _curve_rows(results))
    findings = [Findings(scenario, results) for scenario in SCENARIOS]
    claims = [claim for found in findings for claim in judge(found)]
    networks = {k: Path(models[k]).name if k in models else "shipped" for k in ("ddpg", "neat")}
    introduction = [
        'Thomas Kent, Arthur Richards and Angus Johnson, "Single-Agent Policies for the '
        'Multi-Agent Persistent Surveillance Problem via Artificial Heterogeneity".',
        f"Every case ran {len(values[0]['final']):,} episodes under seed {seed}, on the same "
        "starts. The scenario paper follows the paper's text, with 15 m hexes. The scenario "
        "paper_figures has 17 m hexes, a size that we fitted to the paper's drawing and plots.",
        f"Greedy is the paper's gradient descent. The networks (ddpg: {networks['ddpg']}; neat: "
        f"{networks['neat']}) are not the authors' own, so their numbers may differ for that "
        f"reason alone. The paper's scores are read off its plots, to about ±{READING_ERROR}.",
        f"The tests are our readings of the paper's words. {RULE.format(units='episodes')}",
    ]
    title = "The patrol paper, reproduced"
    sections = [_section(found) for found in findings]
    write_claims(folder, title, introduction, claims, sections)
    return claims
