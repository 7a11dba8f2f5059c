"""How each built-in policy's time and memory grow with the cells, and with the outline's vertices.

    python benchmarks/policy_growth.py [POLICY ...]

Each job runs in a new process, after a small one that loads the compiled code.
"""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import shapely
from harness import Scoreboard, cpu_seconds

from hexpatrol.experiments.batch import evaluate
from hexpatrol.policies.catalogue import builtin_names, find_policy
from rough_sites import run_on, surveyed_polygon

# Each pair of jobs differs tenfold.
JOBS = {
    "24,500 / 245,000 cells": (
        [shapely.box(0, 0, side_m, side_m) for side_m in (2_185, 6_910)],
        {"agents": 25, "episodes": 2, "steps": 100},
    ),
    "500 / 4,990 vertices": (
        [surveyed_polygon(vertices) for vertices in (500, 4_990)],
        {"agents": 3, "episodes": 2, "steps": 600},
    ),
}
MAX_GROWTH = 15
MAX_MB = 600


def measure(policy: str, area: shapely.Polygon, settings: dict[str, int]) -> tuple[float, float]:
    """CPU seconds, and the process's peak memory in MB."""
    evaluate(run_on(surveyed_polygon(40), policy=policy, episodes=1, steps=60))
    time_s = cpu_seconds(lambda: evaluate(run_on(area, policy=policy, **settings)), repeats=1)
    return time_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_apart(*job: object) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *job).result()


def main() -> None:
    board = Scoreboard()
    for policy in sys.argv[1:] or [n for n in builtin_names() if not find_policy(n).max_cells]:
        for name, (areas, settings) in JOBS.items():
            (small_s, small_mb), (large_s, large_mb) = (
                measure_apart(policy, area, settings) for area in areas
            )
            board.add(
                f"{policy}, {name}",
                f"{small_s:.2f} / {large_s:.2f} s, {small_mb:.0f} / {large_mb:.0f} MB",
                f"At most {MAX_GROWTH} × the time, and {MAX_MB} MB",
                large_s < MAX_GROWTH * small_s and large_mb < MAX_MB,
            )
    board.finish()


if __name__ == "__main__":
    main()
