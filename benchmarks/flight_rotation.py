"""The ground's longest wait under `tour`, flown through battery swaps, against its ideal lap.

That is its lap on the ideal rung, where an agent loses part of a step at each sharp turn. So the
wait is also set against the drone's track at full speed, with nothing lost to any turn.
"""

import argparse

import numpy as np
from harness import Scoreboard

from hexpatrol.experiments.run import prepare
from hexpatrol.flight.deployment import made_up_arena
from hexpatrol.flight.layout import made_up_fleet
from hexpatrol.flight.multicopter import CALM
from hexpatrol.policies.builtin.tour.schedule import schedule_of
from hexpatrol.simulation.patrol import FlownPatrol
from hexpatrol.world.ground.lookout import lowest_layer_m
from hexpatrol.world.scenario import load_scenario

DURATION_S = 2400  # two battery lives
LAUNCH_LAPS = 2  # by then all the ground has been seen
TARGET = 1.25
# A site, its hexes in metres, the drones on station, and the spares.
CASES = [
    ("example", 15, 6, 3),
    ("example", 30, 3, 2),
    ("depot", 15, 4, 2),
    ("depot", 30, 2, 2),
    ("canal", 15, 4, 2),
    ("canal", 30, 2, 2),
]


def fly(site: str, hex_m: float, stations: int, spares: int, seed: int) -> tuple[float, ...]:
    """The longest wait in laps, after the launch and in the whole flight, and then in tracks."""
    drones = stations + spares
    scenario = load_scenario(site=site, hex_size_m=hex_m, agents=drones, policy="tour")
    run = prepare(scenario, made_up_arena(scenario))
    fleet = made_up_fleet(run.arena.area, drones, spares, lowest_m=lowest_layer_m(scenario))
    patrol = FlownPatrol.of(run.arena, scenario, run.policies, fleet, DURATION_S, seed, CALM)
    track_m = schedule_of(patrol.world.arena, stations, stations).cycles[0].course.marks_m
    length_m = np.hypot(*(track_m - np.roll(track_m, 1, axis=0)).T).sum()
    track_s, watch = length_m / scenario.speed_m_s / stations, patrol.watch
    lap_s = (
        schedule_of(patrol.world.arena, stations).cycles[0].lap * run.arena.rules.step_s / stations
    )
    patrol.crew.start()
    patrol.crew.stand_by(LAUNCH_LAPS * track_s, lambda seconds: None)
    launch_s = watch.by_zone()[0].max()
    watch.forget_longest_waits()
    patrol.crew.stand_by(patrol.world.steps * run.arena.rules.step_s - 1, lambda seconds: None)
    assert not patrol.referee.violations and patrol.crew.swaps >= stations
    waits_s = (settled_s := watch.by_zone()[0].max()), max(launch_s, settled_s)
    waits = " and ".join(f"{wait_s:.0f} s" for wait_s in waits_s)
    print(f"{site}, {hex_m} m, seed {seed}: a lap of {lap_s:.0f} s, and waits of {waits}")
    return waits_s[0] / lap_s, waits_s[1] / lap_s, waits_s[0] / track_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds, board = range(parser.parse_args().seeds), Scoreboard()
    for case in CASES:
        settled, whole, tracks = map(max, zip(*(fly(*case, seed) for seed in seeds), strict=True))
        board.add(
            "{}, {} m hexes, {} drones and {} spares".format(*case),
            f"{settled:.2f} ×, and {whole:.2f} × with the launch; {tracks:.2f} × the track",
            f"{TARGET} ×",
            settled <= TARGET,
        )
    board.finish()


if __name__ == "__main__":
    main()
