"""Each claim of the paper, as a test on the study's measurements."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import ndtri

from hexpatrol.arrays import Floats, Ints
from hexpatrol.experiments.statistics import estimate
from hexpatrol.formation.patterns import PAPER_LAYOUTS
from hexpatrol.papers.claims import Claim, Evidence, weigh
from hexpatrol.papers.formation.study import (
    CORNER_NAMES,
    LINE,
    SQUARE,
    UNTRAINED,
    Study,
)

SIGNIFICANCE = 0.01
WALLS = ("vertical", "horizontal")
UNWIELDY_TABLE = 1e10  # more than a workstation holds
PAPER_UNTRAINED_STEPS = 9290
PAPER_WORST_STEPS = 13_000


def _listed(values: object, shape: str) -> str:
    return ", ".join(format(value, shape) for value in np.ravel(np.asarray(values)))


def _lead(larger: float, smaller: float) -> float:
    """Steps and times spread over orders of magnitude, so margins are logarithms of ratios."""
    return float(np.log(max(larger, 1e-9) / max(smaller, 1e-9)))


def _within(factor: float, one: float, other: float) -> float:
    return float(np.log(factor)) - abs(_lead(one, other))


def _each_group(margins: Iterable[float]) -> list[float]:
    """As two checks, since another seed gives other groups: that all pass, and that any does."""
    listed = list(margins)
    return [min(listed), max(listed)]


def _significance(p_values: ArrayLike) -> Floats:
    """How far each lies below `SIGNIFICANCE`, in standard deviations of a normal distribution."""
    return np.asarray(ndtri(SIGNIFICANCE) - ndtri(np.clip(p_values, 1e-300, 0.999)))


def beats_chance(study: Study, method: str, shape: int | str) -> Floats:
    """For each group, the margin by which a rank test finds it faster than untrained agents."""
    steps, untrained = study.steps(method, shape), study.steps(UNTRAINED, shape).reshape(1, -1)
    return _significance(stats.mannwhitneyu(steps, untrained, alternative="less", axis=1).pvalue)


def equal_use_p_value(places: Ints) -> float:
    """The chance of so uneven a table [agent, place], were every assignment equally likely."""
    agents, expected = len(places), places.mean()
    if not expected:
        return 0.0
    # Each episode fills every place exactly once, which inflates Pearson's sum by n / (n − 1).
    statistic = ((places - expected) ** 2).sum() / expected * (agents - 1) / agents
    return float(stats.chi2.sf(statistic, (agents - 1) ** 2))


def _layout_means(study: Study, method: str) -> dict[str, float]:
    return {name: float(study.steps(method, layout=name).mean()) for name in PAPER_LAYOUTS}


def _learning(study: Study) -> Iterator[Evidence]:
    sizes = study.design.sizes
    learned = [beats_chance(study, "pg", size) for size in sizes]
    yield Evidence(
        "Groups of 2 to 8 all learn to do better than random exploration.",
        "All groups",
        "Groups that did, by size: "
        + ", ".join(f"{n}: {sum(g > 0)}/{len(g)}" for n, g in zip(sizes, learned, strict=True)),
        f"Every pg group beats untrained agents in a rank test at p < {SIGNIFICANCE}.",
        [margins.min() for margins in learned],
        "group_sizes",
    )
    times_s = [study.training_cpu_s("pg", size) for size in sizes]
    bar = 2 * np.median(study.steps("pg"))
    leads = {n: _lead(bar, np.median(study.steps("pg", n))) for n in sizes}
    alike = [n for n in sizes if leads[n] >= 0]
    exponent = np.polyfit(np.log(sizes), np.log(times_s), 1)[0]
    yield Evidence(
        "The training time to reach similar results grows only linearly with the group.",
        "Linear",
        f"{_listed(times_s, '.1f')} s, or agents to the power {exponent:.1f}; similar results "
        f"for sizes {_listed(alike, 'd')}",
        "On one schedule, every size gets within twice the square's median steps, and CPU time "
        "grows with a power of at most 1.25.",
        [min(*leads.values(), 1.25 - exponent)],
        "group_sizes",
    )
    line, untrained_line = study.steps("pg", LINE), study.steps(UNTRAINED, LINE).mean()
    yield Evidence(
        "Four agents form a line, though none can see all of it.",
        "Good performance",
        f"Mean steps {_listed(line.mean(axis=1), ',.1f')}; untrained {untrained_line:,.0f}",
        "Every pg group needs under a tenth of the untrained steps.",
        _each_group(_lead(untrained_line / 10, mean) for mean in line.mean(axis=1)),
        "line_steps",
    )
    untrained = estimate(study.steps(UNTRAINED).ravel())
    yield Evidence(
        "Untrained agents need 9,290 steps for a square.",
        f"{PAPER_UNTRAINED_STEPS:,}",
        f"{untrained.mean:,.0f} ± {untrained.ci95:,.0f}",
        "Our mean is within 10% of the paper's. The paper does not state its grid size.",
        [0.1 - abs(untrained.mean / PAPER_UNTRAINED_STEPS - 1)],
        "square_steps",
    )


def _behaviour(study: Study) -> Iterator[Evidence]:
    groups = study.groups("pg")
    yield Evidence(
        "Groups meet in a corner.",
        "All groups",
        f"Episodes that end there: {_listed([g.corner_share for g in groups], '.0%')}",
        "Each pg group ends most of its squares within a cell of one corner.",
        _each_group(group.corner_share - 0.5 for group in groups),
        "habits",
    )
    yield Evidence(
        "Which corner is a matter of chance.",
        "Random",
        ", ".join(CORNER_NAMES[group.corner] for group in groups),
        "The groups do not all choose the same corner. Two that differ settle it.",
        [np.inf if len({group.corner for group in groups}) > 1 else 0],
        "habits",
    )
    yield Evidence(
        "The agents of a group learn similar policies.",
        "Similar",
        f"Agreement {_listed([group.agreement for group in groups], '.0%')}",
        "Two agents' likeliest moves agree in over 75% of the views met. Chance gives 20%.",
        _each_group(group.agreement - 0.75 for group in groups),
        "habits",
    )
    shares = [group.places.max() / max(1, group.places[0].sum()) for group in groups]
    yield Evidence(
        "Each agent takes every position in the shape equally often.",
        f"{1 / SQUARE:.0%} each",
        f"The most that one agent takes one position: {_listed(shares, '.0%')}",
        f"In no pg group does a chi-squared test reject equal use at p < {SIGNIFICANCE}.",
        _each_group(-_significance([equal_use_p_value(group.places) for group in groups])),
        "habits",
    )


def _empty_grid(study: Study) -> Iterator[Evidence]:
    pg, hql = study.steps("pg"), study.steps("hql")
    yield Evidence(
        "Policy gradients and hysteretic Q-learning have similar medians.",
        "Similar",
        f"pg {np.median(pg):g}, hql {np.median(hql):g}",
        "The medians are within a factor of 1.25.",
        [_within(1.25, np.median(pg), np.median(hql))],
        "square_steps",
    )
    measures: dict[str, Callable[[Ints], float]] = {
        "mean worst episode": lambda steps: steps.max(axis=1).mean(),
        "deviation within a group": lambda steps: steps.std(axis=1).mean(),
        "deviation of group means": lambda steps: steps.mean(axis=1).std(),
    }
    yield Evidence(
        "Hysteretic Q-learning varies much more, and its worst case is much worse.",
        "Much more",
        "pg against hql: "
        + "; ".join(f"{name} {of(pg):,.1f} and {of(hql):,.1f}" for name, of in measures.items()),
        "Each of the three is at least twice as large for hql.",
        [of(hql) - 2 * of(pg) for of in measures.values()],
        "square_steps",
    )


def _obstacles(study: Study) -> Iterator[Evidence]:
    pg, hql = _layout_means(study, "pg"), _layout_means(study, "hql")
    likeness = {name: _within(3, pg[name], hql[name]) for name in PAPER_LAYOUTS}
    alike = [name for name in PAPER_LAYOUTS if likeness[name] >= 0]
    yield Evidence(
        "The two do similarly with most obstacles.",
        "Similar",
        f"Similar in: {', '.join(alike) or 'none'}",
        "Converged, their means are within a factor of 3 in most of the five layouts. "
        "Failing alike counts.",
        [float(np.median(list(likeness.values())))],
        "obstacles",
    )
    untrained = _layout_means(study, UNTRAINED)
    yield Evidence(
        "Hysteretic Q-learning collapses where a wall cuts the edge it follows.",
        "Two groups over 100,000 steps",
        ", ".join(f"{name} {hql[name]:,.0f}" for name in WALLS),
        "With either wall, hql is slower than untrained agents.",
        [_lead(hql[name], untrained[name]) for name in WALLS],
        "obstacles",
    )
    hardest = max(pg, key=pg.__getitem__)
    yield Evidence(
        "Policy gradients do worst with the block near the corner, and still finish.",
        f"near, about {PAPER_WORST_STEPS:,} steps",
        f"Worst: {hardest}, {pg[hardest]:,.0f} steps; near: {pg['near']:,.0f}",
        "For converged pg, near is the hardest layout, and none takes twice the paper's steps.",
        [
            _lead(pg["near"], max(mean for name, mean in pg.items() if name != "near")),
            _lead(2 * PAPER_WORST_STEPS, pg[hardest]),
        ],
        "obstacles",
    )
    worst = {
        method: max(_layout_means(study, method).values())
        for method in ("pg", "hql", "pg soft", "hql soft")
    }
    yield Evidence(
        "Policy gradients overcome new obstacles more consistently than hysteretic Q-learning.",
        "More consistently",
        "Hardest layout: " + ", ".join(f"{name} {mean:,.0f}" for name, mean in worst.items()),
        "Both converged and soft, pg's hardest layout takes under half the steps of hql's.",
        [_lead(worst[f"hql{kind}"], 2 * worst[f"pg{kind}"]) for kind in ("", " soft")],
        "obstacles",
    )


def _model_based(study: Study) -> Iterator[Evidence]:
    side = max(study.design.planner_sides)
    plans = {plan.agents: plan for plan in study.plans if plan.side == side}
    times_s = {agents: plan.cpu_s for agents, plan in plans.items() if plan.cpu_s is not None}
    last = max(times_s)
    planning = times_s[last] / max(times_s[last - 1], 1e-6)
    learning = study.training_cpu_s("pg", last) / study.training_cpu_s("pg", last - 1)
    margins = {n: beats_chance(study, "pg", n).min() for n in plans}
    learned = max((n for n in plans if margins[n] > 0), default=min(plans))
    unwieldy = [margins[n] for n in plans if plans[n].table_size > UNWIELDY_TABLE]
    yield Evidence(
        "Learning without a model scales further than planning with one.",
        "MADP solved no pair on 5 × 5; learning took about an hour",
        f"pg learns a pair in {study.training_cpu_s('pg', 2):.1f} s. Agent {last} multiplies its "
        f"time by {learning:.1f} and the planner's by {planning:.0f}. It learns groups of up to "
        f"{learned}, for which the planner's table has {plans[learned].table_size:.0e} entries",
        "Against our centralised planner, whose problem is far easier than MADP's: pg's time grows "
        f"more slowly, and it learns where the table would pass {UNWIELDY_TABLE:.0e} entries.",
        [_lead(planning, learning), max(unwieldy, default=0)],
        "planner_cost",
    )


def _of_the_paper(study: Study) -> Iterator[Evidence]:
    for part in (_learning, _behaviour, _empty_grid, _obstacles, _model_based):
        yield from part(study)


def _beyond_the_paper(study: Study) -> list[Evidence]:
    sizes = study.design.sizes
    means = {
        m: np.array([study.steps(m, n).mean() for n in sizes]) for m in ("pg", "hql", "shared")
    }
    shared = _layout_means(study, "shared")
    rivals = [_layout_means(study, method) for method in ("pg", "hql", "pg soft", "hql soft")]
    best = {name: min(rival[name] for rival in rivals) for name in PAPER_LAYOUTS}
    return [
        Evidence(
            "The shared learner beats both at every group size.",
            "Not in the paper",
            f"Mean steps {_listed(means['shared'], '.1f')}",
            "At each size its mean is below those of pg and hql.",
            list(map(_lead, np.minimum(means["pg"], means["hql"]), means["shared"])),
            "group_sizes",
        ),
        Evidence(
            "The shared learner beats both, soft or converged, among new obstacles.",
            "Not in the paper",
            ", ".join(f"{name} {shared[name]:,.0f} against {best[name]:,.0f}" for name in best),
            "In each layout its mean is below the best of the four. All trained on the empty grid.",
            [_lead(best[name], shared[name]) for name in best],
            "obstacles",
        ),
    ]


def judge(study: Study) -> list[Claim]:
    groups = study.design.groups
    return [
        *weigh(lambda picks: _of_the_paper(study.resampled(picks)), groups, "The paper's claims"),
        *weigh(lambda picks: _beyond_the_paper(study.resampled(picks)), groups, "Beyond the paper"),
    ]
