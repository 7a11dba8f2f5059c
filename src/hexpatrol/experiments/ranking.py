"""Ranks policies in several places, with and without failures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hexpatrol.experiments.parallel.pool import Arrays
from hexpatrol.experiments.parallel.runs import Campaign, prepare_one_of_many
from hexpatrol.experiments.ranking_settings import RankSettings
from hexpatrol.experiments.results import zone_summary
from hexpatrol.experiments.statistics import Estimate, estimate
from hexpatrol.policies.catalogue import PolicySpec, builtin_names, find_policy
from hexpatrol.resources import config_dir
from hexpatrol.world.scenario import Scenario, load_scenario, with_settings

RANKING_VERSION = 1
# Long enough that a neglected cell shows: idleness cannot exceed the length of a run.
LAPS = 8
MIN_STEPS = 200
SHIPPED_SITES = {
    "example": "A solar farm: concave, with a hole and a no-fly zone.",
    "canal": "A canal two cells wide, with a basin and a feeder one cell wide.",
    "depot": "A yard with four no-fly sheds, and two zones of priority 4.",
}
FAILURES = {
    "message_loss": 0.2,
    "message_delay_steps": 1,
    "position_error_m": 1.0,
    "wind_m_s": 1.0,
    "gust_m_s": 0.3,
}


@dataclass(frozen=True)
class Figures:
    steady: Estimate
    worst_idleness_s: Estimate
    mean_idleness_s: Estimate
    never_visited: Estimate

    @classmethod
    def of(cls, metrics: Arrays) -> "Figures":
        return cls(**{name: estimate(metrics[name]) for name in cls.__annotations__})


@dataclass(frozen=True)
class Place:
    name: str
    description: str
    cells: int
    max_total: float
    steps: int
    step_s: float
    has_priorities: bool
    calm: Mapping[PolicySpec, Figures]
    failing: Mapping[PolicySpec, Figures]
    omissions: Mapping[str, Any]  # as in a run's summary
    verdicts: Mapping[tuple[bool, PolicySpec], Mapping[str, Any]]  # by whether things fail

    @property
    def ranked(self) -> list[PolicySpec]:
        return sorted(self.calm, key=lambda policy: self.calm[policy].worst_idleness_s.mean)


@dataclass(frozen=True)
class Standing:
    """A policy's figures over all places, relative to the best in each."""

    policy: PolicySpec
    idleness: float
    score: float
    failing_idleness: float
    failing_score: float


def _relative(tables: Sequence[Mapping[PolicySpec, Figures]], policy: PolicySpec) -> list[float]:
    """Geometric means of worst idleness, and of score, over the best of each table."""
    ratios = []
    for table in tables:
        # A team that holds every cell all the time has no idleness at all.
        worst = {spec: max(row.worst_idleness_s.mean, 1e-9) for spec, row in table.items()}
        scores = {spec: max(row.steady.mean, 1e-9) for spec, row in table.items()}
        ratios.append([worst[policy] / min(worst.values()), scores[policy] / max(scores.values())])
    return [float(mean) for mean in np.exp(np.log(ratios).mean(axis=0))]


def standings(places: Sequence[Place]) -> list[Standing]:
    calm, failing = [place.calm for place in places], [place.failing for place in places]
    rows = [Standing(p, *_relative(calm, p), *_relative(failing, p)) for p in places[0].calm]
    return sorted(rows, key=lambda standing: standing.idleness)


class Ranking:
    """Making one raises any `UserError`, before work starts."""

    def __init__(
        self, settings: RankSettings, policies: Sequence[str], sites: Sequence[Path], **ground: Any
    ) -> None:
        """`ground` holds scenario settings, such as `revisit`, for every place."""
        self.settings = settings
        specs = [find_policy(name) for name in policies or builtin_names()]
        self._policies = list({spec.source: spec for spec in specs}.values())
        paper = load_scenario("paper", **settings.model_dump())
        areas = [(path.name, "", path) for path in sites] or [
            (name, description, config_dir() / "sites" / f"{name}.geojson")
            for name, description in SHIPPED_SITES.items()
        ]
        self._places = []
        if not sites:
            square = self._timed(with_settings(paper, **ground))
            self._places.append(("paper", "The paper's 100 m square.", square))
        self._places += [
            (name, words, self._timed(with_settings(paper, site=path, **ground)))
            for name, words, path in areas
        ]
        self._campaign = Campaign(
            [
                with_settings(scenario, policy=[policy.source], **trouble)
                for _, _, scenario in self._places
                for trouble in ({}, FAILURES | {"fail": f"0@{(scenario.steps or 0) // 2}"})
                for policy in self._policies
            ]
        )

    def __len__(self) -> int:
        return len(self._campaign)

    def run(self, workers: int | None, progress: Callable[[int], None]) -> list[Place]:
        results = iter(self._campaign.run(workers=workers, progress=progress))
        places = []
        for name, description, scenario in self._places:
            run = prepare_one_of_many(scenario)
            cells, rules = len(run.arena.grid), run.arena.rules
            arrays = {(f, p): next(results) for f in (False, True) for p in self._policies}
            calm, failing = (
                {p: Figures.of(arrays[f, p]) for p in self._policies} for f in (False, True)
            )
            verdicts = {key: zone_summary(run, each) for key, each in arrays.items()}
            sizes = cells, cells * rules.max_score, run.steps, rules.step_s
            uneven = bool(np.ptp(run.arena.priority))
            places.append(
                Place(
                    name,
                    description,
                    *sizes,
                    uneven,
                    calm,
                    failing,
                    run.arena.omissions(),
                    verdicts,
                )
            )
        return places

    @staticmethod
    def _timed(scenario: Scenario) -> Scenario:
        run = prepare_one_of_many(scenario)
        run.check_ideal()
        laps_steps = LAPS * len(run.arena.grid) // scenario.agents
        return with_settings(scenario, steps=max(laps_steps, MIN_STEPS, run.steps))


def ranking_summary(places: Sequence[Place]) -> dict[str, Any]:
    """What `--json` prints."""
    return {
        "version": RANKING_VERSION,
        "order": [standing.policy.name for standing in standings(places)],
        "places": [{"place": place.name, **place.omissions} for place in places],
        "results": [
            {"place": place.name, "failures": table is place.failing, "policy": policy.name}
            | {name: value.mean for name, value in vars(figures).items()}
            | dict(place.verdicts[table is place.failing, policy])
            for place in places
            for table in (place.calm, place.failing)
            for policy, figures in table.items()
        ],
    }
