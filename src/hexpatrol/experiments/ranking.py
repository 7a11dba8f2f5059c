"""Ranks policies on several maps, for several teams and radios, with and without failures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hexpatrol.errors import UserError
from hexpatrol.experiments.parallel.pool import Arrays
from hexpatrol.experiments.parallel.runs import Campaign, prepare_one_of_many
from hexpatrol.experiments.ranking_settings import Condition, RankSettings
from hexpatrol.experiments.results import zone_summary
from hexpatrol.experiments.statistics import Estimate, estimate
from hexpatrol.policies.catalogue import PolicySpec, builtin_names, find_policy
from hexpatrol.world.scenario import DEFAULT_SITE_POLICY, Scenario, load_scenario, with_settings

RANKING_VERSION = 1
# Long enough that a neglected cell shows: idleness cannot exceed the length of a run.
LAPS = 8
MIN_STEPS = 200
SHIPPED_SITES = {
    "example": "A solar farm: concave, with a hole and a no-fly zone.",
    "canal": "A canal two cells wide, with a basin and a feeder one cell wide.",
    "depot": "A yard with four no-fly sheds, and two zones of priority 4.",
}
MAX_RUNS = 10_000
_OF_THE_RADIO = {"message_loss": 0.2, "message_delay_steps": 1}
FAILURES = _OF_THE_RADIO | {"position_error_m": 1.0, "wind_m_s": 1.0, "gust_m_s": 0.3}
WORST, WEIGHTED, MEAN = "worst_idleness_s", "weighted_worst_idleness_s", "mean_idleness_s"
PAIRED = {
    WORST: "Worst idleness (s)",
    WEIGHTED: "Worst idleness times priority (s)",
    MEAN: "Mean idleness (s)",
}


@dataclass(frozen=True)
class Figures:
    steady: Estimate
    worst_idleness_s: Estimate
    mean_idleness_s: Estimate
    never_visited: Estimate
    weighted_worst_idleness_s: Estimate
    mean_interval_s: Estimate
    bytes_sent: Estimate

    @classmethod
    def of(cls, metrics: Arrays) -> "Figures":
        return cls(**{name: estimate(metrics[name]) for name in cls.__annotations__})


@dataclass(frozen=True)
class Place:
    """One map, under one condition."""

    name: str
    condition: Condition
    on_graph: bool
    description: str
    cells: int
    max_total: float
    steps: int
    step_s: float
    has_priorities: bool
    metrics: Mapping[tuple[bool, PolicySpec], Arrays]  # by whether things fail
    omissions: Mapping[str, Any]  # as in a run's summary
    verdicts: Mapping[tuple[bool, PolicySpec], Mapping[str, Any]]

    @cached_property
    def calm(self) -> Mapping[PolicySpec, Figures]:
        return {p: Figures.of(each) for (fails, p), each in self.metrics.items() if not fails}

    @cached_property
    def failing(self) -> Mapping[PolicySpec, Figures]:
        return {p: Figures.of(each) for (fails, p), each in self.metrics.items() if fails}

    @property
    def baseline(self) -> PolicySpec:
        return next(iter(self.calm))

    def difference(self, policy: PolicySpec, metric: str, fails: bool = False) -> Estimate:
        """From the baseline, which had the same starts in each episode."""
        own, base = (self.metrics[fails, each][metric] for each in (policy, self.baseline))
        return estimate(own - base)

    @property
    def headline(self) -> str:
        """The metric that policies are ranked by."""
        return WEIGHTED if self.on_graph and self.has_priorities else WORST

    @property
    def ranked(self) -> list[PolicySpec]:
        return sorted(self.calm, key=lambda policy: getattr(self.calm[policy], self.headline).mean)


@dataclass(frozen=True)
class Standing:
    """A policy's figures over all places, relative to the best in each."""

    policy: PolicySpec
    idleness: float
    score: float
    failing_idleness: float
    failing_score: float


def _relative(places: Sequence[Place], fails: bool, policy: PolicySpec) -> list[float]:
    """Geometric means of worst idleness, and of score, over the best of each table."""
    ratios = []
    for place in places:
        table = place.failing if fails else place.calm
        # A team that holds every cell all the time has no idleness at all.
        worst = {spec: max(getattr(row, place.headline).mean, 1e-9) for spec, row in table.items()}
        scores = {spec: max(row.steady.mean, 1e-9) for spec, row in table.items()}
        ratios.append([worst[policy] / min(worst.values()), scores[policy] / max(scores.values())])
    return [float(mean) for mean in np.exp(np.log(ratios).mean(axis=0))]


def standings(places: Sequence[Place]) -> list[Standing]:
    rows = [
        Standing(p, *_relative(places, False, p), *_relative(places, True, p))
        for p in places[0].calm
    ]
    return sorted(rows, key=lambda standing: standing.idleness)


def _with_failures(scenario: Scenario) -> Scenario:
    trouble = {name: max(least, getattr(scenario, name)) for name, least in _OF_THE_RADIO.items()}
    trouble = trouble if scenario.on_graph else FAILURES | trouble
    return with_settings(scenario, fail=f"0@{(scenario.steps or 0) // 2}", **trouble)


def _timed(scenario: Scenario) -> Scenario:
    run = prepare_one_of_many(scenario)
    run.check_ideal()
    least = max(int(LAPS * run.arena.lap_steps(scenario.agents)), MIN_STEPS)
    return with_settings(
        scenario, steps=run.steps if scenario.duration_s else max(least, run.steps)
    )


def _names(sites: Sequence[Path]) -> list[str]:
    """Files of one name are told apart by their folders."""
    names = [path.name for path in sites]
    return [str(path) if names.count(path.name) > 1 else path.name for path in sites]


class Ranking:
    """Making one raises any `UserError`, before work starts."""

    def __init__(
        self, settings: RankSettings, policies: Sequence[str], sites: Sequence[Path], **ground: Any
    ) -> None:
        """`ground` holds scenario settings, such as `revisit`, for every place."""
        self.settings, sites = settings, list(dict.fromkeys(sites))
        maps: list[tuple[str, str, Path | str | None]] = [
            (name, "", path) for name, path in zip(_names(sites), sites, strict=True)
        ] or [
            ("paper", "The paper's 100 m square.", None),
            *((name, description, name) for name, description in SHIPPED_SITES.items()),
        ]
        specs = [find_policy(name) for name in policies or (DEFAULT_SITE_POLICY, *builtin_names())]
        specs = list({spec.source: spec for spec in specs}.values())
        if (runs := 2 * len(maps) * len(settings.conditions) * len(specs)) > MAX_RUNS:
            raise UserError(f"that makes {runs:,} runs, past the limit of {MAX_RUNS:,}")
        shared = ground | {"episodes": settings.episodes, "seed": settings.seed}
        self._places = [
            (
                name,
                words,
                condition,
                _timed(load_scenario("paper", site=site, **shared, **condition._asdict())),
            )
            for name, words, site in maps
            for condition in settings.conditions
        ]
        if not policies:
            arenas = [prepare_one_of_many(scenario).arena for *_, scenario in self._places]
            specs = [spec for spec in specs if not any(map(spec.objection, arenas))]
        self._policies = _told_apart(specs)
        self._campaign = Campaign(
            [
                with_settings(scenario, policy=[policy.source])
                for *_, calm in self._places
                for scenario in (calm, _with_failures(calm))
                for policy in self._policies
            ]
        )
        self.inputs = sorted(self._campaign.inputs)

    def __len__(self) -> int:
        return len(self._campaign)

    def run(self, workers: int | None, progress: Callable[[int], None]) -> list[Place]:
        results = iter(self._campaign.run(workers=workers, progress=progress))
        places = []
        for name, description, condition, scenario in self._places:
            run = prepare_one_of_many(scenario)
            cells, rules = len(run.arena.grid), run.arena.rules
            arrays = {(f, p): next(results) for f in (False, True) for p in self._policies}
            verdicts = {key: zone_summary(run, each) for key, each in arrays.items()}
            heading = name, condition, scenario.on_graph, description
            sizes = cells, cells * rules.max_score, run.steps, rules.step_s
            uneven = bool(np.ptp(run.arena.priority))
            places.append(Place(*heading, *sizes, uneven, arrays, run.arena.omissions(), verdicts))
        return places


def _told_apart(specs: Sequence[PolicySpec]) -> list[PolicySpec]:
    names = [spec.name for spec in specs]
    return [replace(s, name=s.source) if names.count(s.name) > 1 else s for s in specs]


def _numbers(estimates: Mapping[str, Estimate], part: str) -> dict[str, float | None]:
    values = {name: getattr(each, part) for name, each in estimates.items()}
    return {name: None if np.isnan(value) else value for name, value in values.items()}


def _result(place: Place, fails: bool, policy: PolicySpec) -> dict[str, Any]:
    figures = vars((place.failing if fails else place.calm)[policy])
    differences = {metric: place.difference(policy, metric, fails) for metric in PAIRED}
    return {
        "place": place.name,
        **place.condition._asdict(),
        "failures": fails,
        "policy": policy.name,
        **_numbers(figures, "mean"),
        "ci95": _numbers(figures, "ci95"),
        "difference": _numbers(differences, "mean"),
        "difference_ci95": _numbers(differences, "ci95"),
        **place.verdicts[fails, policy],
    }


def ranking_summary(places: Sequence[Place]) -> dict[str, Any]:
    """What `--json` prints."""
    maps = {place.name: place.omissions for place in places}
    return {
        "version": RANKING_VERSION,
        "order": [standing.policy.name for standing in standings(places)],
        "baseline": places[0].baseline.name,
        "places": [{"place": name, **omitted} for name, omitted in maps.items()],
        "results": [_result(place, *key) for place in places for key in place.metrics],
    }
