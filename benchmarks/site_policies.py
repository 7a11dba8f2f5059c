"""`scout`, `tour` and `planner` on sites.

    python benchmarks/site_policies.py FOLDER

FOLDER holds two other projects' files: hotosm_aoi.geojson (from hotosm/drone-tm) and
pymavlink_fence-110.txt (from ArduPilot/pymavlink).
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import shapely
from harness import Scoreboard

from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import Run, prepare
from hexpatrol.experiments.statistics import estimate
from hexpatrol.policies.builtin.tour.itinerary import itinerary_of
from hexpatrol.sites.site import Site
from hexpatrol.team.team import Team
from hexpatrol.world.arena import Arena, build_arena, load_arena
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World

SEED = 20_260  # used for no tuning or training
EPISODES = 200
TEAMS = (1, 3, 10)
BOUND = 1.15
REAL_SITES = ("hotosm_aoi.geojson", "pymavlink_fence-110.txt")


def run_of(arena: Arena, policy: str, agents: int, **settings: object) -> Run:
    settings = {"episodes": EPISODES, "seed": SEED} | settings
    return prepare(load_scenario(policy=policy, agents=agents, **settings), arena)


def drawn(name: str, area: shapely.Polygon) -> Arena:
    return build_arena(load_scenario(), Site(name, area))


def shipped(name: str) -> Arena:
    return load_arena(load_scenario(site=name))


def comb() -> Arena:
    teeth = [shapely.box(x, 0, x + 70, 260) for x in (0, 120, 240, 360)]
    area = shapely.union_all([shapely.box(0, 0, 430, 110), *teeth])
    return drawn("comb with holes", area - shapely.MultiPoint([(95, 55), (330, 50)]).buffer(20))


def large() -> Arena:
    holes = shapely.MultiPoint([(300, 100), (-300, 400)]).buffer(220)
    area = shapely.Point(0, 0).buffer(875) - holes - shapely.box(-900, -50, -200, 50)
    return drawn("large", area)


def even_lap_s(arena: Arena, agents: int) -> float:
    return len(arena.grid) * arena.rules.hex_size_m / (agents * arena.rules.speed_m_s)


def scout_on_unseen_sites(board: Scoreboard, arenas: list[Arena]) -> None:
    for arena in arenas:
        for agents in TEAMS:
            scout, greedy = (
                evaluate(run_of(arena, policy, agents)).metrics for policy in ("scout", "greedy")
            )
            lead = estimate((scout["steady"] - greedy["steady"]) / greedy["steady"].mean())
            worst = scout["worst_idleness_s"].mean() / greedy["worst_idleness_s"].mean()
            board.add(
                f"scout over greedy, {arena.site.name}, team of {agents}: steady (worst idleness)",
                f"{lead.mean:+.1%} ± {lead.ci95:.1%} ({worst:.2f}×)",
                "> 0",
                lead.mean > lead.ci95,
            )


def worst_after_a_loss_s(arena: Arena, agents: int) -> float:
    """Over the third and fourth laps of the smaller team."""
    lost_at = math.ceil(2 * len(arena.grid) / agents)
    lap_steps = len(arena.grid) / (agents - 1)
    settled = lost_at + math.floor(2 * lap_steps)
    steps = settled + math.ceil(2 * lap_steps)
    run = run_of(arena, "tour", agents, steps=steps, fail=f"1@{lost_at}")
    world = World(arena, run.scenario, range(EPISODES))
    world.settled_tick = settled * arena.rules.ticks_per_step
    team = Team(world, run.policies)
    for _ in range(steps):
        world.advance(team.decide())
    return float(world.worst_idleness_s().max())


def tour_bounds(board: Scoreboard, arenas: list[Arena]) -> None:
    for arena in arenas:
        for agents in TEAMS:
            worst_s = evaluate(run_of(arena, "tour", agents)).metrics["worst_idleness_s"].max()
            ratios = {f"team of {agents}": worst_s / even_lap_s(arena, agents)}
            if agents > 1:
                after_s = worst_after_a_loss_s(arena, agents)
                ratios[f"2 laps after losing 1 of {agents}"] = after_s / even_lap_s(
                    arena, agents - 1
                )
            for case, ratio in ratios.items():
                what = f"tour, {arena.site.name}, {case}: worst idleness of any episode"
                board.add(what, f"{ratio:.3f} laps", f"≤ {BOUND}", ratio <= BOUND)


def priority_visits(board: Scoreboard) -> None:
    arena = shipped("depot")
    for policy, episodes in (("tour", EPISODES), ("planner", 5)):
        for agents in (2, 3, 4):
            run = run_of(arena, policy, agents)
            world = World(arena, run.scenario, range(episodes), details=True)
            team = Team(world, run.policies)
            for _ in range(run.steps):
                world.advance(team.decide())
            visits, worst_s = world.cell_visits(), world.cell_worst_idleness_s()
            zone = arena.priority > 1
            more = visits[:, zone].mean() / visits[:, ~zone].mean()
            fresher = worst_s[:, zone].mean() / worst_s[:, ~zone].mean()
            board.add(
                f"{policy}, team of {agents}, priority 4 over the rest: visits (longest wait)",
                f"{more:.2f}× ({fresher:.2f}×)",
                "> 1",
                more > 1 > fresher,
            )


def speeds(board: Scoreboard) -> None:
    """In wall time, with the compiled code loaded."""
    evaluate(run_of(comb(), "planner", 2, steps=5, episodes=1))
    itinerary_of(comb(), 1)
    arena = large()
    start_s = time.perf_counter()
    itinerary = itinerary_of(arena, 1)
    spent_s, cells = time.perf_counter() - start_s, len(arena.grid)
    measured = f"{spent_s:.2f} s ({itinerary.lap / cells:.3f} steps a cell)"
    board.add(f"tour of {cells:,} cells", measured, "≤ 10 s", spent_s <= 10 and cells >= 10_000)
    for agents in TEAMS:
        run = run_of(arena, "planner", agents, position_error_m=1)
        world, spent_ms = World(arena, run.scenario), []
        team = Team(world, run.policies)
        for _ in range(300):
            start_s = time.perf_counter()
            headings = team.decide()
            spent_ms.append(1e3 * (time.perf_counter() - start_s))
            world.advance(headings)
        # A node works out its whole crew's plans, so the whole team's time is charged to it.
        median_ms, slow_ms = np.percentile(spent_ms[1:], [50, 99])
        board.add(
            f"planner's decision there, team of {agents}: median, 99th percentile",
            f"{median_ms:.1f}, {slow_ms:.1f} ms",
            "≤ 20 ms",
            slow_ms <= 20,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parts = ("unseen", "bounds", "priority", "speeds")
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    real = [load_arena(load_scenario(site=arguments.folder / name)) for name in REAL_SITES]
    board = Scoreboard()
    measures = {
        "unseen": lambda: scout_on_unseen_sites(
            board, [*real, shipped("example"), shipped("canal")]
        ),
        "bounds": lambda: tour_bounds(board, [*real, shipped("example"), comb()]),
        "priority": lambda: priority_visits(board),
        "speeds": lambda: speeds(board),
    }
    for part in arguments.only or parts:
        measures[part]()
    board.finish()


if __name__ == "__main__":
    main()
