"""The batch simulator: its scores and speed against the tests' plain-Python rules, and its size."""

import random
import resource
import subprocess
import sys

import numpy as np
from harness import Scoreboard, cpu_seconds

from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import Run, prepare
from hexpatrol.experiments.statistics import estimate
from hexpatrol.world.scenario import load_scenario
from plain_patrol import greedy_with_state_noise

LARGE_AREA = {"width_m": 4_100, "height_m": 4_760}  # just over 100,000 cells


def add_scores(board: Scoreboard) -> None:
    """The two draw their own starts and noise, so they can agree only within their intervals."""
    rng = random.Random(0)
    for agents in (1, 3, 10):
        run = prepare(load_scenario(policy="greedy", noise="state", agents=agents, episodes=200))
        ours = estimate(evaluate(run).metrics["steady"])
        totals = np.array([greedy_with_state_noise(agents, rng) for _ in range(200)])
        plain = estimate(totals[:, 100:].mean(axis=1))
        board.add(
            f"greedy with state noise, team of {agents}: steady",
            f"{ours.mean:.1f} ± {ours.ci95:.1f}",
            f"plain Python's {plain.mean:.1f} ± {plain.ci95:.1f}",
            abs(ours.mean - plain.mean) <= ours.ci95 + plain.ci95,
        )


def decision_ns(run: Run) -> float:
    decisions = run.scenario.episodes * run.steps * run.scenario.agents
    return 1e9 * cpu_seconds(lambda: evaluate(run), repeats=5) / decisions


def add_speed(board: Scoreboard) -> None:
    rng = random.Random(0)
    plain_s = cpu_seconds(lambda: [greedy_with_state_noise(10, rng) for _ in range(20)], repeats=5)
    plain_ns = 1e9 * plain_s / (20 * 200 * 10)
    small_ns = decision_ns(prepare(load_scenario(agents=10, episodes=1_000)))
    board.add(
        "eval against plain Python",
        f"{plain_ns / small_ns:.1f} × ({1e3 / small_ns:.1f}M decisions a second)",
        "at least 100 ×",
        plain_ns / small_ns >= 100,
    )
    large = prepare(load_scenario(area=LARGE_AREA, agents=10, episodes=1_000))
    ratio = decision_ns(large) / small_ns
    what = f"a decision on {len(large.arena.grid):,} cells against 56"
    board.add(what, f"{ratio:.2f} ×", "at most 3 ×", ratio <= 3)


def add_memory(board: Scoreboard) -> None:
    subprocess.run([sys.executable, __file__, "--large-team"], check=True)
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    board.add("1,000 agents on 100,000 cells", f"{peak_mb:.0f} MB", "under 1 GB", peak_mb < 1_000)


if __name__ == "__main__":
    if "--large-team" in sys.argv:
        evaluate(prepare(load_scenario(area=LARGE_AREA, agents=1_000)))
    else:
        scoreboard = Scoreboard()
        add_memory(scoreboard)  # first: a child's peak starts at its parent's size
        add_scores(scoreboard)
        add_speed(scoreboard)
        scoreboard.finish()
