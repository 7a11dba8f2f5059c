"""Each claim of the paper, with the test that decides it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import product

from hexpatrol.arrays import Floats, Ints
from hexpatrol.experiments.statistics import estimate
from hexpatrol.papers.claims import Claim, Evidence, weigh
from hexpatrol.papers.patrol.runs import (
    LOCAL_POLICIES,
    MIXED,
    POLICIES,
    TEAM_SIZES,
    Findings,
)

TEAMS = (3, 10)
LAP_STEPS = 56
LAP_SCORES = (542, 723)
STEP_DECAY = 0.5 ** (3 / 120)
# The paper's words are not numbers. These are our readings of them.
SAME = 0.02
LARGE = 0.05
READING_ERROR = 10
# Final scores for 1, 3 and 10 agents, read off the paper's Figures 4 and 7.
PLOTTED = {
    ("random", "none"): (340, 680, 975),
    ("trail", "none"): (660, 895, 1040),
    ("greedy", "none"): (630, 720, 825),
    ("greedy", "action"): (630, 890, 1025),
    ("ddpg", "none"): (610, 810, 955),
    ("ddpg", "action"): (610, 885, 1020),
    ("neat", "none"): (620, 715, 790),
    ("neat", "action"): (620, 890, 1030),
}


def _lead(first: Floats, second: Floats) -> float:
    return float(first.mean() - second.mean())


def _slashed(values: Iterable[float], shape: str = ",.0f") -> str:
    return " / ".join(format(value, shape) for value in values)


def _each(value: Callable[[str], float], policies: Iterable[str], shape: str = ",.0f") -> str:
    return ", ".join(f"{policy} {value(policy):{shape}}" for policy in policies)


def _each_team(value: Callable[[str, int], float], shape: str) -> str:
    parts = [f"{p} {_slashed((value(p, n) for n in TEAMS), shape)}" for p in LOCAL_POLICIES]
    return f"With 3 / 10 agents: {', '.join(parts)}"


def _laps(found: Findings) -> Iterator[Evidence]:
    ours = found.curve("trail", 1)[[LAP_STEPS - 1, 2 * LAP_STEPS - 1]]
    yield Evidence(
        "The trail's score is a geometric series, completed at steps 56 and 112.",
        _slashed(LAP_SCORES),
        _slashed(ours),
        f"The mean score after each lap is within {SAME:.0%} of the series.",
        list(SAME - abs(ours / LAP_SCORES - 1)),
        "score_curves",
    )


def _alone(found: Findings) -> Iterator[Evidence]:
    peaks = {policy: found.of("peak", policy, 1) for policy in POLICIES}
    means = {policy: float(values.mean()) for policy, values in peaks.items()}
    spreads = {policy: float(values.std(ddof=1)) for policy, values in peaks.items()}
    listing = ", ".join(f"{p} {means[p]:.0f} (σ {spreads[p]:.0f})" for p in POLICIES)
    yield Evidence(
        "Alone, the trail does best, and hardly varies.",
        "Figures 4a and 5a",
        f"Peaks: {listing}",
        f"Its peak is above each other's, and its σ is under {SAME:.0%} of that peak.",
        [
            min(means["trail"] - means[p] for p in POLICIES if p != "trail"),
            SAME * means["trail"] - spreads["trail"],
        ],
        "peak_violins",
    )
    others = [policy for policy in POLICIES if policy != "random"]
    yield Evidence(
        "Alone, random does worst, and varies most.",
        "Figures 4a and 5a",
        f"Peak {means['random']:.0f} (σ {spreads['random']:.0f}); of the others, the lowest is "
        f"{min(means[p] for p in others):.0f} and the widest σ "
        f"{max(spreads[p] for p in others):.0f}",
        "Its peak is below each other's, and its σ is the largest.",
        [
            min(means[policy] - means["random"] for policy in others),
            min(spreads["random"] - spreads[policy] for policy in others),
        ],
        "peak_violins",
    )
    finals = {policy: float(found.curve(policy, 1)[-1]) for policy in LOCAL_POLICIES}
    yield Evidence(
        "Alone, greedy, DDPG and NEAT do about equally well.",
        _each(lambda policy: PLOTTED[policy, "none"][0], LOCAL_POLICIES),
        _each(finals.__getitem__, LOCAL_POLICIES),
        f"Their final scores lie within {LARGE:.0%} of each other.",
        [min(finals.values()) - (1 - LARGE) * max(finals.values())],
        "score_curves",
    )
    early = {p: found.of("total_curves", p, 1)[:, :50].mean(axis=1) for p in ("ddpg", "greedy")}
    late = {policy: found.of("steady", policy, 1) for policy in early}
    yield Evidence(
        "Alone, DDPG starts well, and greedy overtakes it later.",
        "Figure 4a; at the end, ddpg 610, greedy 630",
        f"First 50 steps: {_each(lambda p: early[p].mean(), early)}. "
        f"Second half: {_each(lambda p: late[p].mean(), late)}",
        "DDPG is not below greedy over the first 50 steps, and is below it in the second half.",
        [_lead(early["ddpg"], early["greedy"]), _lead(late["greedy"], late["ddpg"])],
        "score_curves",
    )
    curves = {policy: found.curve(policy, 1) for policy in POLICIES}
    ratios = {policy: (curve[-1] - curve[-51]) / curve[49] for policy, curve in curves.items()}
    yield Evidence(
        "Every policy gains less and less as an episode goes on.",
        "Figure 4a",
        f"Last gain over first: {_each(ratios.__getitem__, POLICIES, '.0%')}",
        "The last 50 steps add less than half of what the first 50 did.",
        [0.5 - ratio for ratio in ratios.values()],
        "score_curves",
    )


def _evenly_spaced(agents: int) -> float:
    """The paper's series for agents that share the lap equally."""
    return float(20 * agents * (1 - STEP_DECAY ** (LAP_STEPS / agents)) / (1 - STEP_DECAY))


def _in_teams(found: Findings) -> Iterator[Evidence]:
    teams = list(product(LOCAL_POLICIES, TEAMS))
    yield Evidence(
        "Teams of identical greedy, DDPG or NEAT agents fall off sharply.",
        "Figures 4b and 4c",
        _each_team(found.drop, ".1%"),
        f"Each mean curve ends more than {LARGE:.0%} below its highest point.",
        [found.drop(*team) - LARGE for team in teams],
        "score_curves",
    )
    stuck = {team: found.of("stuck_curves", *team)[:, -1].mean() for team in teams}
    yield Evidence(
        "The cause is that agents which meet stay together (the convergence cycle).",
        "Argued, not measured",
        _each_team(lambda *team: stuck[team], ".0%"),
        "At the end, over half of the agents have shared a hex with the same other for 3 steps.",
        [share - 0.5 for share in stuck.values()],
        "stuck_shares",
    )
    turn = {team: int(found.curve(*team).argmax()) + 1 for team in teams}
    yield Evidence(
        "The larger the team, the sooner it falls off.",
        "Figures 4b and 4c",
        _each_team(lambda *team: turn[team], "d"),
        "The step of the mean curve's highest point is earlier with 10 agents than with 3.",
        [turn[policy, 3] - turn[policy, 10] for policy in LOCAL_POLICIES],
        "score_curves",
    )
    compared = ("random", *LOCAL_POLICIES)
    finals = {policy: found.of("final", policy, 10) for policy in compared}
    yield Evidence(
        "With 10 agents, random beats all three.",
        _each(lambda policy: PLOTTED[policy, "none"][2], compared),
        _each(lambda policy: finals[policy].mean(), compared),
        "Its final score is above each of theirs.",
        [_lead(finals["random"], finals[policy]) for policy in LOCAL_POLICIES],
        "score_curves",
    )
    shares = {n: found.of("steady", "trail", n).mean() / _evenly_spaced(n) for n in TEAM_SIZES}
    yield Evidence(
        "The trail carries over badly to teams, since random starts space them unevenly.",
        "Argued, not measured",
        f"With 1 / 3 / 10 agents: {_slashed(shares.values(), '.1%')}",
        "As a share of the series for evenly spaced agents, a team's steady score is more than "
        f"{SAME * 100:.0f} points below a lone agent's.",
        [shares[1] - SAME - shares[agents] for agents in TEAMS],
        "score_curves",
    )


def _cure(found: Findings, noise: str, paper: str) -> Evidence:
    return Evidence(
        f"{noise.capitalize()} noise removes the fall-off entirely.",
        paper,
        _each_team(lambda policy, agents: found.drop(policy, agents, noise), ".1%"),
        f"Each mean curve ends within {SAME:.0%} of its highest point.",
        [SAME - found.drop(p, n, noise) for p, n in product(LOCAL_POLICIES, TEAMS)],
        "score_curves",
    )


def _cures(found: Findings) -> Iterator[Evidence]:
    yield _cure(found, "action", "Figure 7")
    yield _cure(found, "state", "Figure 8")
    pairs = {p: [found.of("peak", p, 10, n) for n in ("state", "action")] for p in LOCAL_POLICIES}
    yield Evidence(
        "In large teams, state noise gives higher peaks than action noise, and less variance.",
        "Figure 8",
        "State / action: "
        + ", ".join(
            f"{policy} {_slashed(x.mean() for x in pair)} "
            f"(σ {_slashed((x.std(ddof=1) for x in pair), '.1f')})"
            for policy, pair in pairs.items()
        ),
        "With 10 agents, each policy's peak is higher and its σ smaller.",
        [
            margin
            for state, action in pairs.values()
            for margin in (_lead(state, action), action.std() - state.std())
        ],
        "peak_violins",
    )
    changes = [
        found.of("peak", "trail", agents, noise).mean() / found.of("peak", "trail", agents).mean()
        - 1
        for agents, noise in product(TEAM_SIZES, ("action", "state"))
    ]
    yield Evidence(
        "Noise does little to the trail.",
        "Figure 8",
        f"From {min(changes):+.1%} to {max(changes):+.1%}",
        f"For each team size, neither noise moves its peak by more than {SAME:.0%}.",
        [SAME - abs(change) for change in changes],
        "peak_violins",
    )
    finals = {policy: found.of("final", policy, 3) for policy in (MIXED, *LOCAL_POLICIES)}
    drops = [found.drop(MIXED, agents) for agents in (3, 5)]
    yield Evidence(
        "A team of up to five different policies would avoid the cycle without noise.",
        "Proposed, not run",
        f"Fall-off with 3 / 5 agents: {_slashed(drops, '.1%')}. "
        f"Final with 3: {_each(lambda policy: finals[policy].mean(), finals)}",
        f"Its mean curve ends within {SAME:.0%} of its highest point, and three mixed agents end "
        "above three identical ones.",
        [
            *(SAME - drop for drop in drops),
            *(_lead(finals[MIXED], finals[policy]) for policy in LOCAL_POLICIES),
        ],
        "mixed_teams",
    )


def _plotted(found: Findings) -> Iterator[Evidence]:
    for (policy, noise), plotted in PLOTTED.items():
        ours = [estimate(found.of("final", policy, agents, noise)) for agents in TEAM_SIZES]
        gaps = [value.mean - paper for value, paper in zip(ours, plotted, strict=True)]
        yield Evidence(
            f"The plotted final scores of {policy}, with {noise.replace('none', 'no')} noise.",
            _slashed(plotted),
            f"{_slashed(value.mean for value in ours)} ({_slashed(gaps, '+.0f')})",
            f"With 1 / 3 / 10 agents, within {READING_ERROR} plus our 95% interval.",
            [READING_ERROR + value.ci95 - abs(gap) for gap, value in zip(gaps, ours, strict=True)],
            "score_curves",
        )


def judge(found: Findings) -> list[Claim]:
    def gather(episodes: Ints) -> Iterator[Evidence]:
        for part in (_laps, _alone, _in_teams, _cures, _plotted):
            for evidence in part(replace(found, episodes=episodes)):
                yield evidence._replace(figure=f"{found.scenario}-{evidence.figure}")

    episodes = len(found.of("final", "trail", 1))
    return weigh(gather, episodes, f"Claims on the scenario {found.scenario}")
