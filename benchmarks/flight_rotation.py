"""Hours of patrol by 7 drones that swap batteries, against 4 whose batteries never run out."""

import argparse
import time
from pathlib import Path

from harness import Scoreboard

from hexpatrol.experiments.run import prepare
from hexpatrol.flight.fleet import Airframe
from hexpatrol.flight.layout import made_up_fleet
from hexpatrol.simulation.patrol import fly_patrol
from hexpatrol.world.scenario import load_scenario

ON_STATION = 4
ENDLESS_S = 1e9


def fly(arguments: argparse.Namespace, spares: int, endurance_s: float) -> dict[str, float]:
    drones = ON_STATION + spares
    scenario = load_scenario(
        site=arguments.site,
        hex_size_m=30,
        agents=drones,
        policy=arguments.policy,
        seed=arguments.seed,
    )
    run = prepare(scenario)
    fleet = made_up_fleet(
        run.arena.area, drones, spares, airframe=Airframe(endurance_s=endurance_s)
    )
    duration_s = arguments.hours * 3600
    _, tally, verdict = fly_patrol(
        run.arena, scenario, run.policies, fleet, duration_s, seed=arguments.seed
    )
    metrics = {name: float(values[0]) for name, values in tally.metrics().items()}
    print(
        f"{drones} drones, {run.policy_label}: score {metrics['steady']:,.0f}, worst idleness "
        f"{metrics['worst_idleness_s']:,.0f} s, "
        f"{verdict['battery_swaps']} swaps, lowest charge {verdict['lowest_battery']:.0%}"
    )
    return metrics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, help="for the target, pymavlink's example fence.txt")
    parser.add_argument("--hours", type=float, default=8)
    parser.add_argument("--policy", default=(), help="default: the default on sites")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    endless, rotating = fly(arguments, 0, ENDLESS_S), fly(arguments, 3, 20 * 60)
    print(f"{time.process_time():.0f} CPU seconds")
    score = rotating["steady"] / endless["steady"]
    idleness = rotating["worst_idleness_s"] / endless["worst_idleness_s"]
    board = Scoreboard()
    board.add("Score, against endless batteries", f"{score:.1%}", "at least 95%", score >= 0.95)
    board.add("Worst idleness, likewise", f"{idleness:.2f} ×", "at most 1.5 ×", idleness <= 1.5)
    board.finish()


if __name__ == "__main__":
    main()
