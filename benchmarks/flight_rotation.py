"""Hours of patrol by 7 drones that swap batteries, against 4 whose batteries never run out."""

import argparse
import time
from pathlib import Path

from harness import Scoreboard

from hexpatrol.experiments.run import prepare
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.fleet import Airframe
from hexpatrol.flight.layout import made_up_fleet
from hexpatrol.flight.measured import MeasuredWorld
from hexpatrol.flight.trials.patrol import Patrol
from hexpatrol.world.metrics import Tally
from hexpatrol.world.scenario import load_scenario, with_settings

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
    steps = round(arguments.hours * 3600 / run.arena.rules.step_s)
    world = MeasuredWorld(run.arena, with_settings(scenario, steps=steps))
    world.settled_tick = steps // 2 * run.arena.rules.ticks_per_step
    fleet = made_up_fleet(
        run.arena.area, drones, spares, airframe=Airframe(endurance_s=endurance_s)
    )
    patrol = Patrol(world, run.policies, fleet, Airspace.of(run.arena.site, fleet))
    tally, on_station = Tally(world), 0
    for _ in range(steps):
        patrol.step()
        tally.add()
        on_station += world.present.sum()
    metrics = {name: float(values[0]) for name, values in tally.metrics().items()}
    print(
        f"{drones} drones, {run.policy_label}: score {metrics['steady']:,.0f}, worst idleness "
        f"{metrics['worst_idleness_s']:,.0f} s, {on_station / steps:.2f} on station, "
        f"{patrol.swaps} swaps, lowest charge {patrol.lowest_charge:.0%}"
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
