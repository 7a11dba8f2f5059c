"""How soon alarms are answered on the flown rung, and how soon the patrol recovers.

Alarms come at random places and times, in patrols under `tour` that go through battery swaps.
The shortest possible flight is the shortest way round the no-fly zones, at top speed from the
first instant, of any drone on patrol that had the battery to go. It knows no turn and no wind.
A fleet's limit is the tightest that `hexpatrol size` would pass it for.
"""

import argparse
import math
import random
from typing import NamedTuple

import numpy as np
import shapely
from harness import Scoreboard

from hexpatrol.cli.display import progress_bar
from hexpatrol.experiments.parallel.pool import Arrays, run_jobs
from hexpatrol.experiments.run import prepare
from hexpatrol.experiments.sizing.search import MARGIN
from hexpatrol.flight.alarms.alarm import OPEN
from hexpatrol.flight.alarms.messages import Summons
from hexpatrol.flight.beacon import State
from hexpatrol.flight.deployment import made_up_arena
from hexpatrol.flight.layout import made_up_fleet
from hexpatrol.policies.builtin.tour.schedule import schedule_of
from hexpatrol.simulation.patrol import FlownPatrol
from hexpatrol.world.ground.lookout import lowest_layer_m
from hexpatrol.world.routes import Router
from hexpatrol.world.scenario import load_scenario

ALARMS_A_FLIGHT = 10
FACTOR, EXTRA_S, SHARE = 1.2, 5.0, 0.95
RECOVERY_LAPS = 2
# A site, its hexes in metres, the drones on station, the spares, and the wind towards the east.
FLEETS = [
    ("example", 30, 5, 3, 0),
    ("example", 30, 3, 2, 3),
    ("depot", 30, 3, 2, 0),
    ("depot", 30, 4, 2, 3),
    ("canal", 30, 3, 2, 0),
]


class Job(NamedTuple):
    fleet: int
    seed: int
    alarms: int  # with none, it flies for two battery lives


def take_off(job: Job) -> tuple[FlownPatrol, float]:
    """The patrol, and its lap: how often a place is passed when the team is evenly spaced."""
    site, hex_m, stations, spares, wind_m_s = FLEETS[job.fleet]
    scenario = load_scenario(site=site, hex_size_m=hex_m, agents=stations + spares, policy="tour")
    run = prepare(scenario, made_up_arena(scenario))
    lowest_m = lowest_layer_m(scenario)
    fleet = made_up_fleet(run.arena.area, scenario.agents, spares, lowest_m=lowest_m)
    conditions = 86_400, job.seed, (wind_m_s, 0)
    patrol = FlownPatrol.of(run.arena, scenario, run.policies, fleet, *conditions)
    patrol.crew.start()
    lap = schedule_of(patrol.world.arena, stations).cycles[0].lap
    return patrol, lap * run.arena.rules.step_s / stations


def fly(job: Job) -> Arrays:
    (patrol, lap_s), draw, rows = take_off(job), random.Random(job.seed), []
    airspace, watch = patrol.airspace, patrol.watch
    reach = max(shapely.get_parts(airspace.area.buffer(-1)), key=lambda part: part.area)
    router, speed_m_s = Router(reach), patrol.fleet.airframes["quad"].max_speed_m_s

    def stand_by(seconds: float) -> None:
        patrol.crew.stand_by(patrol.world.time_s + seconds, lambda seconds: None)

    stand_by(lap_s if job.alarms else 2 * patrol.fleet.airframes["quad"].endurance_s)
    for _ in range(job.alarms):
        stand_by(draw.uniform(0, 30))
        spot = tuple(watch.spots.points_m[draw.randrange(len(watch.spots)), :2].tolist())
        places_m = {
            agent: patrol.vehicles[agent].position[:2]
            for agent, machine in patrol.machines.items()
            if machine.state is State.PATROL
        }
        patrol.request(Summons(place=spot))
        patrol.tick()  # in which the drones make their offers
        [alarm] = patrol.dispatcher.open
        ways_m = [
            router.distance_m(*router.inside(np.array([place_m, alarm.target.post])))
            for agent, place_m in places_m.items()
            if dict(patrol.machines[agent].beacon.offers)[alarm.number] is not None
        ]
        while alarm.stage in OPEN:
            stand_by(1)
        stand_by(RECOVERY_LAPS * lap_s)
        watch.forget_longest_waits()
        stand_by(lap_s)
        shortest_s = min(ways_m, default=math.nan) / speed_m_s
        rows.append([alarm.response_s or math.inf, shortest_s, watch.by_zone()[0].max()])
    longest_s = watch.by_zone()[0].max()
    patrol.crew.recall()
    return {
        "alarms": np.reshape(rows, (-1, 3)),
        "longest_s": np.array(longest_s),
        "violations": np.array(patrol.referee.violations.total()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alarms", type=int, default=1_000)
    parser.add_argument("--workers", type=int, help="processes; default: one for each core")
    arguments = parser.parse_args()
    flights = math.ceil(arguments.alarms / ALARMS_A_FLIGHT)
    jobs = [Job(fleet, seed, 0) for fleet in range(len(FLEETS)) for seed in (0, 1)]
    jobs += [Job(seed % len(FLEETS), seed, ALARMS_A_FLIGHT) for seed in range(2, 2 + flights)]
    with progress_bar("Flying", len(jobs)) as advance:
        named = {str(job): job for job in jobs}
        done = run_jobs(fly, named, workers=arguments.workers, progress=lambda *_: advance(1))

    rows = []
    for fleet, settings in enumerate(FLEETS):
        own = [(job, done[str(job)]) for job in jobs if job.fleet == fleet]
        limit_s = max(each["longest_s"] for job, each in own if not job.alarms) / (1 - MARGIN)
        response_s, shortest_s, wait_s = np.vstack([each["alarms"] for _, each in own]).T
        # Where no drone on patrol could go, there is no shortest flight, and it counts as a miss.
        in_time = response_s <= FACTOR * shortest_s + EXTRA_S
        rows.append([response_s, in_time, wait_s / limit_s])
        print(
            "{}, {} m hexes, {} drones and {} spares, {} m/s of wind: ".format(*settings)
            + f"{in_time.sum()} of {len(in_time)} in time, {(wait_s <= limit_s).sum()} back within "
            f"{limit_s:.0f} s, {np.isnan(shortest_s).sum()} with no drone on patrol to send"
        )
    response_s, in_time, waits = np.hstack(rows)
    violations = sum(int(each["violations"]) for each in done.values())
    board, count = Scoreboard(), len(response_s)
    board.note(
        "Response: median, and longest", f"{np.median(response_s):.0f}, {max(response_s):.0f} s"
    )
    board.add(
        f"Answered within {FACTOR} × the shortest flight + {EXTRA_S:g} s",
        f"{in_time.mean():.1%} of {count:,}",
        f"{SHARE:.0%}",
        in_time.mean() >= SHARE,
    )
    board.add("Breaches, near misses and empty batteries", str(violations), "0", not violations)
    board.add(
        f"Within its limit for a whole lap, from {RECOVERY_LAPS} laps after the alarm",
        f"{(waits <= 1).mean():.1%}; at worst {waits.max():.2f} × the limit",
        "all",
        waits.max() <= 1,
    )
    board.finish()


if __name__ == "__main__":
    main()
