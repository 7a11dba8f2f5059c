"""The default policy and the baselines on patrolling_sim's maps, and the speed of a graph's world.

The folder must hold the `.graph` files. With `--m2bench`, a checkout of M2Bench is timed too.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import Scoreboard, cpu_seconds

import hexpatrol
from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.experiments.trace import open_log
from hexpatrol.experiments.visits import Visits
from hexpatrol.sites.formats.graphs import read_graph
from hexpatrol.world.scenario import load_scenario

# Worst idleness in seconds, for 6 and 12 agents, of the best split that an annealing search found.
SPLITS_S = {
    "grid": (24.7, 12.4),
    "example": (46.5, 21.3),
    "cumberland": (63.0, 30.9),
    "DIAG_floor1": (62.9, 31.4),
    "broughton": (181.1, 90.6),
    "DIAG_labs": (20.0, 7.1),
    "ctcv": (16.8, 5.6),
}
POOR_RADIO = {"radio_range_m": 40, "message_loss": 0.9}
BASELINES = ("partition", "dtap", "sebs", "mappo", "reactive", "hpcc", "cbls")
EPISODES, TIMED_EPISODES = 20, 800


def means(site: Path, policy: str | None = None, **settings: Any) -> dict[str, Any]:
    settings = {"duration_s": 14_400 if site.stem == "broughton" else 3_600} | settings
    return hexpatrol.evaluate(policy, site=site, episodes=EPISODES, **settings).summary()


def add_default(board: Scoreboard, folder: Path) -> None:
    def add(what: str, found: dict[str, Any], against_s: float, most: float | None) -> None:
        ratio = found["worst_idleness_s"] / against_s
        figure = f"{found['worst_idleness_s']:.1f} s, {ratio:.3f} × {against_s:.1f} s"
        if most:
            board.add(what, figure, f"at most {most} ×", ratio <= most)
        else:
            board.note(what, figure)

    for name, splits_s in SPLITS_S.items():
        for agents, split_s in zip((6, 12), splits_s, strict=True):
            found = means(folder / f"{name}.graph", agents=agents)
            add(f"{name}, {agents} agents", found, split_s, 1.02)
    site = folder / "cumberland.graph"
    radio = means(site, agents=6, **POOR_RADIO)
    add("cumberland, 40 m of range and 90% loss", radio, SPLITS_S["cumberland"][0], 1.1)
    four_s = means(site, agents=4)["worst_idleness_s"]
    for words, trouble in (("", {}), (", with that radio", POOR_RADIO)):
        early = means(site, agents=6, fail="0@900,1@900", **trouble)
        add(f"2 of 6 lost at 900 s{words}, against 4", early, four_s, 1.3)
        late = means(site, agents=6, fail="0@1800,1@1800", **trouble)
        add(f"The same at 1,800 s, so that the recovery counts{words}", late, four_s, None)


def add_baselines(board: Scoreboard, folder: Path) -> None:
    keys = ("worst_idleness_s", "mean_idleness_s", "mean_interval_s")
    for name, agents in (("cumberland", 6), ("grid", 4), ("DIAG_floor1", 6)):
        for policy in ("tour", *BASELINES):
            found = means(folder / f"{name}.graph", policy, agents=agents)
            figures = " / ".join(f"{found[key]:.1f}" for key in keys)
            board.note(f"{policy}, {name}, {agents} agents: worst / mean / interval", figures)


def our_arrivals_a_second(site: Path) -> float:
    run = prepare(load_scenario(site=site, policy="sebs", agents=6, episodes=TIMED_EPISODES))
    with tempfile.TemporaryDirectory() as folder:
        with open_log(Visits, path := Path(folder, "visits.csv"), run.arena) as visits:
            evaluate(run, visits=visits)
        starts = TIMED_EPISODES * run.scenario.agents
        arrivals = path.read_bytes().count(b"\n") - 1 - starts
    return arrivals / cpu_seconds(lambda: evaluate(run))


def their_arrivals_a_second(site: Path, checkout: Path) -> float:
    """M2Bench's SEBS on the same edges, stepped as its own evaluator steps it."""
    sys.path.insert(0, str(checkout.absolute()))
    from evaluators.heuristic_evaluator import PatrolWorld, create_policy

    graph, draw, arrivals = read_graph(site), random.Random(), []
    edges = [{"from": a, "to": b, "weight": m} for a, b, m in graph.to_json()["edges"]]
    vertices = list(range(len(graph)))
    with tempfile.TemporaryDirectory() as folder:
        document = {"nodes": vertices, "edges": edges, "phi": dict.fromkeys(vertices, 1)}
        (path := Path(folder, "map.json")).write_text(json.dumps(document))
        world = PatrolWorld({"graph_path": str(path), "num_agents": 6})
    policy = create_policy("SEBS", 6, {})

    def patrol() -> None:
        draw.seed(0)
        arrivals.clear()
        for _ in range(3):
            world.reset(initial_positions=draw.sample(vertices, 6))
            policy.reset()
            while world.current_time < 3_600:
                seen = world.get_heuristic_obs(), world.get_global_state_for_heuristic()
                arrivals.append(len(world.step_heuristic(policy.compute_actions(*seen)).arrivals))

    seconds = cpu_seconds(patrol)
    return sum(arrivals) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--m2bench", type=Path, metavar="CHECKOUT")
    parser.add_argument("--only", choices=("default", "baselines", "speed"))
    arguments, board = parser.parse_args(), Scoreboard()
    if arguments.only in (None, "default"):
        add_default(board, arguments.folder)
    if arguments.only in (None, "baselines"):
        add_baselines(board, arguments.folder)
    if arguments.only in (None, "speed"):
        ours = our_arrivals_a_second(site := arguments.folder.absolute() / "cumberland.graph")
        board.note("Arrivals a second, for 6 sebs agents on cumberland", f"{ours:,.0f}")
        if arguments.m2bench:
            theirs = their_arrivals_a_second(site, arguments.m2bench)
            figure = f"{ours / theirs:.0f} × its {theirs:,.0f}"
            board.add("Against M2Bench", figure, "at least 50 ×", ours >= 50 * theirs)
    board.finish()


if __name__ == "__main__":
    main()
