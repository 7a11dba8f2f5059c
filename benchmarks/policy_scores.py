"""Policies in the paper's world, and what is left of each score if clipping a cell earns nothing.

The rules credit a cell for any tick spent in it. Each flight is scored again under a stricter
rule, by which a stay in a cell counts only if it passes near the centre.
"""

import numpy as np
import shapely
from harness import Scoreboard
from site_policies import TEAMS, run_of

from hexpatrol.arrays import Floats
from hexpatrol.experiments.run import Run
from hexpatrol.experiments.statistics import estimate
from hexpatrol.team.team import Team
from hexpatrol.world.arena import load_arena
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World

EPISODES = 50
POLICIES = ("planner", "tour", "scout", "trail", "greedy", "ddpg", "neat")
STEADY = {"scout": (700, 950, 1070), "tour": (720, 965, 1078), "planner": (760, 1015, 1090)}
REACHES_M = (5.0, 2.5)  # a hex's edges are 7.5 m from its centre
NOWHERE_M = -1_000.0


def fly(run: Run) -> tuple[Floats, Floats, Floats]:
    """Each episode's steady score and worst idleness, and positions at the start and each tick."""
    world, rules = World(run.arena, run.scenario, range(EPISODES)), run.arena.rules
    team, track_m, totals = Team(world, run.policies), [world.positions_m], []
    for _ in range(run.steps):
        start_m = world.positions_m
        world.advance(team.decide())
        low_m, high_m = np.sort([start_m, world.positions_m], axis=0)  # the area's edge stops it
        for tick in range(1, rules.ticks_per_step + 1):
            free_m = start_m + world.velocities_m_s * tick * rules.tick_s
            track_m.append(free_m.clip(low_m, high_m))
        totals.append(world.totals)
    return np.mean(totals[run.steps // 2 :], axis=0), world.worst_idleness_s(), np.array(track_m)


def misses_m(run: Run, track_m: Floats) -> Floats:
    """For each tick, how close the agent comes to the centre during its stay in that cell."""
    grid = run.arena.grid
    cells = grid.cells_at(track_m[1:])
    after_m = np.concatenate([track_m[2:], track_m[-1:]])
    paths_m = np.stack([track_m[:-1], track_m[1:], after_m], axis=-2)
    closest_m = shapely.distance(
        shapely.linestrings(paths_m), shapely.points(grid.centres_m[cells])
    )
    for in_order_m, held in ((closest_m, cells), (closest_m[::-1], cells[::-1])):
        for tick in range(1, len(held)):
            stays = held[tick] == held[tick - 1]
            np.minimum(in_order_m[tick], in_order_m[tick - 1], out=in_order_m[tick], where=stays)
    return closest_m


def steady_score(run: Run, ticks_m: Floats) -> Floats:
    """Of agents that are put at these positions, a tick at a time."""
    world, totals = World(run.arena, run.scenario, range(EPISODES)), []
    for positions_m in ticks_m:
        world.place(positions_m)
        world.hold_tick()
        totals.append(world.totals)
    ticks = run.arena.rules.ticks_per_step
    return np.mean(totals[ticks - 1 :: ticks][run.steps // 2 :], axis=0)


def worded(scores: Floats) -> str:
    score = estimate(scores)
    return f"{score.mean:.1f} ± {score.ci95:.1f}"


def add_policy(board: Scoreboard, run: Run, what: str, target: float | None) -> None:
    steady, worst_s, track_m = fly(run)
    np.testing.assert_allclose(steady_score(run, track_m[1:]), steady, rtol=1e-3)
    row = f"{what}: steady (worst idleness)", f"{worded(steady)} ({worst_s.mean():.0f} s)"
    if target is None:
        board.note(*row)
    else:
        board.add(*row, f"≥ {target}", steady.mean() >= target)
    missed_m = misses_m(run, track_m)[..., None]
    for reach_m in REACHES_M:
        strict = steady_score(run, np.where(missed_m <= reach_m, track_m[1:], NOWHERE_M))
        board.note(f"{what}: within {reach_m:g} m of centres", worded(strict))


if __name__ == "__main__":
    scoreboard, paper = Scoreboard(), load_arena(load_scenario("paper"))
    for policy in POLICIES:
        for agents, least in zip(TEAMS, STEADY.get(policy, [None] * len(TEAMS)), strict=True):
            add_policy(
                scoreboard, run_of(paper, policy, agents), f"{policy}, team of {agents}", least
            )
    scoreboard.finish()
