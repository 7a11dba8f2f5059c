"""Graphs for tests, and a plain scoring of `--visits` that shares no code with the world."""

import csv
import os
from collections import defaultdict
from pathlib import Path

import networkx
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
OFFICES = ROOT / "examples" / "offices.graphml"
FIELD_MAPS = Path(os.environ.get("HEXPATROL_GRAPHS", ROOT.parent / "shared" / "graphs"))


def write_graph(path, graph):
    networkx.write_graphml(graph, path)
    return path


def rough_graph(seed, vertices=14):
    """Directed, with edges that differ each way, and some far shorter than a step."""
    rng, graph = np.random.default_rng(seed), networkx.DiGraph()
    for vertex, (x, y) in enumerate(rng.uniform(0, 30, (vertices, 2))):
        graph.add_node(f"v{vertex}", x=x, y=y, priority=float(rng.choice([1, 1, 3])))
    pairs = [(vertex, rng.integers(vertex)) for vertex in range(1, vertices)]
    for a, b in pairs + [rng.choice(vertices, 2, replace=False) for _ in range(4)]:
        for ends in ((a, b), (b, a)):
            graph.add_edge(*(f"v{end}" for end in ends), length=0.3 + 9 * rng.random() ** 2)
    return graph


def read_visits(path, episode=0):
    with path.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if int(row["episode"]) == episode]
    visits = [
        (float(r["arrive_s"]), float(r["leave_s"]), int(r["agent"]), r["place"]) for r in rows
    ]
    return sorted(visits)


def score_visits(visits, priorities, end_s):
    """The metrics, for places with these priorities."""
    by_place, worst, run_worst, weighted, area, intervals = defaultdict(list), 0, 0, 0, 0, []
    for arrive_s, leave_s, _, place in visits:
        by_place[place].append((arrive_s, leave_s))
    for place, priority in priorities.items():
        left_s, stays = 0, [*by_place[place], (end_s, end_s)]
        for count, (arrive_s, leave_s) in enumerate(stays):
            wait_s = max(arrive_s - left_s, 0)
            run_worst = max(run_worst, wait_s)
            intervals += [wait_s] * (0 < count < len(stays) - 1)
            if arrive_s > end_s / 2:
                worst, weighted = max(worst, wait_s), max(weighted, wait_s * priority)
                area += (wait_s**2 - max(end_s / 2 - left_s, 0) ** 2) / 2
            left_s = max(left_s, leave_s)
    return {
        "worst_idleness_s": worst,
        "run_worst_idleness_s": run_worst,
        "weighted_worst_idleness_s": weighted,
        "mean_idleness_s": area / (end_s / 2) / len(priorities),
        "mean_interval_s": np.mean(intervals),
        "interval_sd_s": np.std(intervals),
    }
