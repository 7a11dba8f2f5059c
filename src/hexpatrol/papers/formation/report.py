"""The reproduction's folder: a page of verdicts, its pictures, an animation and CSV files."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from hexpatrol.experiments.statistics import estimate
from hexpatrol.files import atomic_path
from hexpatrol.formation.patterns import EMPTY_LAYOUT
from hexpatrol.papers.claims import (
    CLAIMS_NAME,
    PAGE_NAME,
    RULE,
    Claim,
    Picture,
    Section,
    write_claims,
)
from hexpatrol.papers.formation import figures
from hexpatrol.papers.formation.study import (
    CORNER_NAMES,
    FULL,
    LAYOUTS,
    SIZE_METHODS,
    SQUARE_METHODS,
    GroupResult,
    Study,
)
from hexpatrol.papers.formation.verdicts import judge
from hexpatrol.reports.tables import write_csv

TITLE = "Model-Free Policy Gradients for Multi-Agent Shape Formation, reproduced"
ANIMATION_NAME = "animation.gif"
_PICTURES = (
    *("one_episode", "square_steps", "habits", "line_steps"),
    *("obstacles", "group_sizes", "planner_cost"),
)
FILE_NAMES = (
    PAGE_NAME,
    CLAIMS_NAME,
    ANIMATION_NAME,
    *(f"{table}.csv" for table in ("groups", "episodes", "planner")),
    *(f"{picture}.png" for picture in _PICTURES),
)


def _cell(groups: list[GroupResult], layout: str = EMPTY_LAYOUT) -> str:
    mean, ci95, _ = estimate([group.outcomes[layout].steps.mean() for group in groups])
    capped = estimate([group.outcomes[layout].capped.mean() for group in groups]).mean
    shape = ",.1f" if mean < 100 else ",.0f"
    return f"{mean:{shape}} ± {ci95:{shape}}" + (f" ({capped:.1%} capped)" if capped else "")


def _write_tables(study: Study, folder: Path) -> None:
    cases = [
        (result, {**result.group._asdict(), "layout": layout}, outcomes)
        for result in study.results
        for layout, outcomes in result.outcomes.items()
    ]
    write_csv(
        folder / "groups.csv",
        (
            {
                **case,
                **outcomes.summary(),
                "training_cpu_s": result.training_cpu_s,
                "corner": CORNER_NAMES[result.corner],
                "corner_share": result.corner_share,
                "agreement": result.agreement,
            }
            for result, case, outcomes in cases
        ),
    )
    write_csv(
        folder / "episodes.csv",
        (
            {**case, "episode": episode, "steps": steps, "capped": int(outcomes.capped[episode])}
            for _, case, outcomes in cases
            for episode, steps in enumerate(outcomes.steps.tolist())
        ),
    )
    write_csv(folder / "planner.csv", (plan._asdict() for plan in study.plans))


def _sections(study: Study, folder: Path) -> list[Section]:
    def picture(draw: Callable[[Study], Figure], caption: str) -> Picture:
        drawn = Picture.of(draw.__name__, draw(study), caption)
        with atomic_path(folder / f"{draw.__name__}.png") as scratch:
            scratch.write_bytes(drawn.png)
        return drawn

    design = study.design
    return [
        Section(
            "A square on the empty grid",
            pictures=[
                picture(figures.one_episode, f"One episode of pg. See also {ANIMATION_NAME}."),
                picture(figures.square_steps, f"Steps from {design.starts} starts, by group."),
                picture(
                    figures.habits,
                    "Where each pg group forms its square, and which agent takes which position.",
                ),
            ],
        ),
        Section(
            "A line of four",
            pictures=[picture(figures.line_steps, "Steps to a line, by group.")],
        ),
        Section(
            "Obstacles",
            [
                f"Mean steps, capped at {design.square_cap:,}. Each layout is mirrored to the "
                "corner where the group meets. All groups trained on the empty grid, except "
                "'shipped', which is one model on several sets of starts. It trained among "
                "obstacles and remembers its last move, so it does not compare with the rest."
            ],
            [
                {"Method": method, **{name: _cell(study.groups(method), name) for name in LAYOUTS}}
                for method in SQUARE_METHODS
            ],
            [picture(figures.obstacles, "Bars are means, and dots are groups.")],
        ),
        Section(
            "Group size",
            [
                f"Mean steps, capped at {design.other_cap:,}, or {design.square_cap:,} for four "
                "agents. A pair has 5 × 5 cells, and the rest 7 × 7. Each learner keeps one "
                "schedule for all sizes, so a longer one might rescue a group that fails here."
            ],
            [
                {"Agents": size, **{m: _cell(study.groups(m, size)) for m in SIZE_METHODS}}
                for size in design.sizes
            ],
            [picture(figures.group_sizes, "Steps and training time by group size.")],
        ),
        Section(
            "The exact centralised planner",
            ["It sees and steers every agent, so its mean steps are a lower bound."],
            [
                {
                    "Grid": f"{plan.side} × {plan.side}",
                    "Agents": plan.agents,
                    "Mean steps": f"{plan.mean_steps:.2f}",
                    "CPU s": f"{plan.cpu_s:.3f}",
                }
                for plan in study.plans
                if plan.cpu_s is not None
            ],
            [picture(figures.planner_cost, "Each agent multiplies the cost by the cell count.")],
        ),
    ]


def write_report(study: Study, folder: Path) -> list[Claim]:
    design = study.design
    _write_tables(study, folder)
    figures.write_animation(study, folder / ANIMATION_NAME)
    claims = judge(study)
    introduction = [
        f"The experiments of Boroson, Sha and Ayanian, with {design.groups} groups × "
        f"{design.starts} starts for each case, from seed {design.seed}. ± is a 95% interval. "
        "A capped episode counts as the cap, so a mean with capped episodes is a lower bound.",
        "The paper states neither its grid size, its move rules nor its settings. These are our "
        "readings, and a claim that fails here may hold under others.",
        RULE.format(units="groups"),
    ]
    if design.effort < FULL.effort:
        introduction.insert(0, "This is a quick run with little training: ignore its verdicts.")
    write_claims(folder, TITLE, introduction, claims, _sections(study, folder))
    return claims
