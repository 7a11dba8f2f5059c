"""The measurements behind the reproduction: train each group, and see how it does."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hexpatrol.arrays import Ints
from hexpatrol.experiments.parallel.fingerprint import code_digest
from hexpatrol.experiments.parallel.pool import Arrays, Store, digest, run_jobs
from hexpatrol.formation import planner, training
from hexpatrol.formation.grid import Grid
from hexpatrol.formation.patterns import (
    EMPTY_LAYOUT,
    PAPER_LAYOUTS,
    Pattern,
    built_in,
    default_side,
    empty_layout,
    group_shape,
    load_layout,
    load_shape,
)
from hexpatrol.formation.policy import GroupPolicy, load_policy, shipped_model_path
from hexpatrol.formation.rollout import Outcomes, Recording, evaluate, random_words, trail
from hexpatrol.formation.rules import STEP_CAP, VIEW_COUNT

UNTRAINED, SHIPPED = "untrained", "shipped"
# A learner's name, then its variant if any.
SQUARE_METHODS = (UNTRAINED, "pg", "pg soft", "hql", "hql soft", "shared", SHIPPED)
SIZE_METHODS = (UNTRAINED, "pg", "hql", "shared")
SQUARE, LINE = 4, "line"
LAYOUTS = (EMPTY_LAYOUT, *PAPER_LAYOUTS)
CORNER_NAMES = ("south-west", "south-east", "north-west", "north-east")
_LONGEST_TRAIL = 40


class Group(NamedTuple):
    method: str
    shape: int | str  # a group size, or a built-in shape
    seed: int


@dataclass(frozen=True)
class Design:
    seed: int = 0
    groups: int = 5
    starts: int = 100
    largest: int = 8
    effort: float = 1.0
    square_cap: int = STEP_CAP
    # Large groups that learned nothing use their whole cap, which would take most of the time.
    other_cap: int = 10_000
    planner_sides: tuple[int, ...] = (3, 5, 7)

    @property
    def sizes(self) -> range:
        return range(2, self.largest + 1)

    def all_groups(self) -> list[Group]:
        """The largest first, so that no worker is left with a long job at the end."""
        cases: list[tuple[str, int | str]] = [
            (method, size)
            for size in reversed(self.sizes)
            for method in (SQUARE_METHODS if size == SQUARE else SIZE_METHODS)
        ]
        cases += [(UNTRAINED, LINE), ("pg", LINE)]
        return [Group(*case, self.seed + index) for case in cases for index in range(self.groups)]


FULL = Design()
QUICK = Design(
    groups=2,
    starts=30,
    largest=4,
    effort=0.03,
    square_cap=2000,
    other_cap=2000,
    planner_sides=(3, 4),
)


class GroupResult:
    """What `measure_group` found."""

    def __init__(self, group: Group, arrays: Arrays) -> None:
        self.group = group
        self.training_cpu_s = float(arrays["training_cpu_s"])
        # How often two agents would most likely do the same, over the views that they meet.
        self.agreement = float(arrays["agreement"])
        layouts = [name for name in LAYOUTS if f"{name} steps" in arrays]
        self.outcomes = {
            name: Outcomes(*(arrays[f"{name} {field.name}"] for field in fields(Outcomes)))
            for name in layouts
        }
        self.trails = {name: arrays[f"{name} trail"] for name in layouts}  # of the first episode
        self.empty = self.outcomes[EMPTY_LAYOUT]
        self.corner, self.corner_share = meeting_corner(self.empty, int(arrays["side"]))

    @property
    def places(self) -> Ints:
        """[agent, place]: how often each agent ended in each place of the shape, row by row."""
        ends = self.empty.ends[~self.empty.capped]
        order = np.lexsort((ends[..., 0], ends[..., 1]), axis=1)
        return (order[:, None, :] == np.arange(ends.shape[1])[:, None]).sum(axis=0)


class PlannerResult(NamedTuple):
    agents: int
    side: int
    table_size: int
    cpu_s: float | None  # None where the table is past the planner's limit
    mean_steps: float | None


@dataclass(frozen=True)
class Study:
    design: Design
    results: list[GroupResult]
    plans: list[PlannerResult]

    def resampled(self, picks: Ints) -> "Study":
        """With each case's groups of these numbers, which may repeat."""
        seeds = [self.design.seed + pick for pick in picks.tolist()]
        return replace(self, results=[r for s in seeds for r in self.results if r.group.seed == s])

    def groups(self, method: str, shape: int | str = SQUARE) -> list[GroupResult]:
        return [r for r in self.results if (r.group.method, r.group.shape) == (method, shape)]

    def steps(self, method: str, shape: int | str = SQUARE, layout: str = EMPTY_LAYOUT) -> Ints:
        """[group, start]"""
        return np.array([result.outcomes[layout].steps for result in self.groups(method, shape)])

    def training_cpu_s(self, method: str, shape: int | str) -> float:
        return float(np.mean([result.training_cpu_s for result in self.groups(method, shape)]))


def meeting_corner(outcomes: Outcomes, side: int) -> tuple[int, float]:
    """The corner in which most episodes end, give or take a cell, and their share."""
    west, south = (outcomes.ends.min(axis=1) <= 1).T
    east, north = (outcomes.ends.max(axis=1) >= side - 2).T
    shares = [(a & b & ~outcomes.capped).mean() for a in (south, north) for b in (west, east)]
    return int(np.argmax(shares)), float(max(shares))


def mirrored(layout: Pattern, corner: int) -> Pattern:
    """`layout`, which is drawn for a group that meets in the south-west, for another corner."""
    north, east = divmod(corner, 2)
    return Pattern(layout.name, layout.cells[:: -1 if north else 1, :: -1 if east else 1])


def _agreement(policy: GroupPolicy, grid: Grid, seed: int) -> float:
    if len(policy.chances) == 1:
        return 1.0
    recording = Recording(20_000, grid.agents)
    words = random_words(np.random.default_rng(seed), grid.agents)
    recording.add(grid, policy.thresholds, words, episodes=1000, patience=100)
    visits = np.bincount(recording.arrays[0].ravel(), minlength=VIEW_COUNT)
    likeliest = policy.chances[:, 0].argmax(axis=-1)
    one, other = np.triu_indices(grid.agents, 1)
    return float(np.average((likeliest[one] == likeliest[other]).mean(axis=0), weights=visits))


def _policy(group: Group, grid: Grid, effort: float) -> GroupPolicy:
    if group.method == UNTRAINED:
        return GroupPolicy.untrained(grid.shape)
    if group.method == SHIPPED:
        return load_policy("square")
    learner, _, variant = group.method.partition(" ")
    return training.train(grid, learner, group.seed, variant, effort)


def measure_group(job: tuple[Design, Group]) -> Arrays:
    design, group = job
    shape = group_shape(group.shape) if isinstance(group.shape, int) else load_shape(group.shape)
    side = default_side(shape)
    grid = Grid(shape, empty_layout(side))
    training.compile_learners()
    start_s = time.process_time()
    policy = _policy(group, grid, design.effort)
    found: dict[str, ArrayLike] = {"training_cpu_s": time.process_time() - start_s, "side": side}
    found["agreement"] = _agreement(policy, grid, group.seed)

    def try_out(grid: Grid, cap: int) -> Outcomes:
        outcomes, name = evaluate(policy, grid, design.starts, group.seed, cap), grid.layout.name
        found.update({f"{name} {field}": array for field, array in vars(outcomes).items()})
        found[f"{name} trail"] = trail(policy, grid, group.seed, 0, _LONGEST_TRAIL)
        return outcomes

    if group.shape == SQUARE:
        corner, _ = meeting_corner(try_out(grid, design.square_cap), side)
        for name in PAPER_LAYOUTS:
            try_out(Grid(shape, mirrored(load_layout(name), corner)), design.square_cap)
    else:
        try_out(grid, design.other_cap)
    return {name: np.asarray(value) for name, value in found.items()}


def measure_planner(design: Design) -> Iterable[PlannerResult]:
    for side in design.planner_sides:
        for agents in design.sizes:
            grid = Grid(group_shape(agents), empty_layout(side))
            size = planner.table_size(grid)
            if size > planner.MAX_TABLE_SIZE:
                yield PlannerResult(agents, side, size, None, None)
                continue
            start_s = time.process_time()
            mean = planner.solve(grid).mean
            yield PlannerResult(agents, side, size, time.process_time() - start_s, mean)


def run_study(
    design: Design, store: Store | None, workers: int | None, advance: Callable[[float], None]
) -> Study:
    """`advance` hears of each finished group."""
    patterns = sorted([*built_in("shape").values(), *built_in("layout").values()])
    files = digest([shipped_model_path("square"), *patterns])
    code = code_digest()
    jobs = {f"{design} {group} {files} {code}": (design, group) for group in design.all_groups()}
    training.compile_learners()  # once, rather than in every worker
    found = run_jobs(
        measure_group, jobs, store=store, workers=workers, progress=lambda *_: advance(1)
    )
    results = [GroupResult(group, found[key]) for key, (_, group) in jobs.items()]
    return Study(design, results, list(measure_planner(design)))
