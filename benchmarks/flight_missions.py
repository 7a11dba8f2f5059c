"""Seeded missions with random faults, on the safety code without ROS."""

import argparse
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from harness import Scoreboard

import hexpatrol
from hexpatrol.cli.display import progress_bar
from hexpatrol.errors import UserError
from hexpatrol.experiments.parallel.cluster import on_ray
from hexpatrol.experiments.parallel.pool import ONE_THREAD, Arrays, run_jobs
from hexpatrol.simulation.missions import Batch, Mission, fly_batch
from hexpatrol.simulation.referee import MIN_DISTANCE_M, MIN_HEIGHT_M, Violation
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.site import Site
from hexpatrol.sites.site_terrain import with_terrain

MISSIONS_PER_JOB = 20
TIMED_MISSIONS = 100
SPEEDUP = 3
TERRAIN_COST = 2
PLACE = shapely.box(0, 0, 300, 380)
LABELS = {
    Violation.FENCE_BREACH: "Fence breaches",
    Violation.TOO_CLOSE: f"Pairs closer than {MIN_DISTANCE_M:g} m",
    Violation.EMPTY_BATTERY: "Empty batteries in the air",
    Violation.CRASH: "Crashes",
    Violation.TOO_LOW: f"Steered drones within {MIN_HEIGHT_M:g} m of the ground, off their pads",
    Violation.OVER_CEILING: "Steered drones over the ceiling",
}
# Both versions are timed by this one program, each in a new process.
TIMER = """
import sys, time
try:
    from hexpatrol.simulation.missions import Mission
except ImportError:
    from hexpatrol.flight.trials.missions import Mission
start_s = time.process_time()
flown_s = sum(Mission(int(seed)).fly().flown_s for seed in sys.argv[1:])
print(flown_s / (time.process_time() - start_s))
"""


def read_place(path: str, latitude: str, longitude: str) -> Site:
    site = Site(Path(path).name, PLACE, GeoFrame(float(latitude), float(longitude)))
    site = with_terrain(site, (Path(path),), None)
    assert site.terrain
    return replace(site, terrain=replace(site.terrain, widened=None))  # workers need no file


def fly(seeds: range, arguments: argparse.Namespace, places: tuple[Site, ...]) -> Arrays:
    starts = range(0, len(seeds), MISSIONS_PER_JOB)
    conditions = arguments.wind, places, arguments.alarms
    jobs = {str(k): Batch(seeds[k : k + MISSIONS_PER_JOB], *conditions) for k in starts}
    elsewhere = None
    if arguments.cluster:
        place = {"address": arguments.cluster, "files_of": lambda job: (), "libraries": ()}
        elsewhere = partial(on_ray, fly_batch, **place)
    with progress_bar("Flying", len(seeds)) as advance:
        done = run_jobs(
            fly_batch,
            jobs,
            workers=arguments.workers,
            elsewhere=elsewhere,
            progress=lambda key, _: advance(len(jobs[key].seeds)),
        ).values()
    return {name: np.concatenate([each[name] for each in done]) for name in next(iter(done))}


def compare_speed(seeds: range, other: Path, board: Scoreboard) -> None:
    timers = [  # at once, so that both meet the same load
        subprocess.Popen(
            [sys.executable, "-c", TIMER, *map(str, seeds)],
            env=os.environ | ONE_THREAD | {"PYTHONPATH": str(source)},
            stdout=subprocess.PIPE,
        )
        for source in (Path(hexpatrol.__file__).parents[1], other / "src")
    ]
    ours, theirs = (float(timer.communicate()[0]) for timer in timers)
    board.add(
        f"Seconds of flight for each CPU second, in {len(seeds)} calm missions",
        f"{ours:,.0f} against {theirs:,.0f}: {ours / theirs:.2f} ×",
        f"{SPEEDUP} ×",
        ours >= SPEEDUP * theirs,
    )


def compare_cost(seeds: range, places: tuple[Site, ...], board: Scoreboard) -> None:
    fly_batch(Batch(seeds[:1], places=places))  # loads the compiled code
    costs_s = [
        [fly_batch(Batch(range(seed, seed + 1), places=each))["cpu_s"][0] for each in ((), places)]
        for seed in seeds
    ]
    flat_s, terrain_s = np.mean(costs_s, axis=0)
    board.add(
        f"CPU seconds of a mission over terrain, against flat ground, in {len(seeds)} pairs",
        f"{terrain_s:.3f} against {flat_s:.3f}: {terrain_s / flat_s:.2f} ×",
        f"{TERRAIN_COST} ×",
        terrain_s <= TERRAIN_COST * flat_s,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--missions", type=int, default=20_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--wind", type=float, default=0, help="m/s, from a new side each time")
    parser.add_argument("--alarms", type=int, default=0, help="raised in each mission")
    parser.add_argument("--workers", type=int, help="processes; default: one for each core")
    parser.add_argument("--cluster", metavar="ADDRESS", help="of a Ray head: HOST:PORT or auto")
    parser.add_argument("--against", type=Path, help="another checkout, to compare the speed with")
    parser.add_argument(
        "--terrain",
        nargs=3,
        action="append",
        default=[],
        metavar=("FILE", "LAT", "LON"),
        help="fly over 300 × 380 m of this elevation file, from this south-west corner; repeatable",
    )
    arguments = parser.parse_args()
    if arguments.missions < 1:
        parser.error("--missions must be at least 1")
    if arguments.against and not (arguments.against / "src" / "hexpatrol").is_dir():
        parser.error(f"--against: {arguments.against} has no src/hexpatrol")

    seeds = range(arguments.first_seed, arguments.first_seed + arguments.missions)
    try:
        places = tuple(read_place(*words) for words in arguments.terrain)
        flown = fly(seeds, arguments, places)
    except (UserError, ValueError) as error:
        parser.error(str(error))
    for row in np.flatnonzero(flown["violations"].any(axis=1)):
        outcome = Mission(seeds[row], arguments.wind, places, arguments.alarms).fly()
        kinds = ", ".join(kind.value for kind in outcome.violations)
        print(f"seed {outcome.seed}, {outcome.site}: {kinds} after {outcome.faults}")

    total = {name: values.sum(axis=0) for name, values in flown.items()}
    excused = [f"{kind.value} {n}" for kind, n in zip(Violation, total["excused"], strict=True)]
    print(
        f"{len(seeds):,} missions, {total['faults']:,} faults, {total['takeoffs']:,} take-offs, "
        f"{total['flown_s'] / 3600:,.0f} flying hours, in {total['cpu_s']:,.0f} CPU seconds: "
        f"{total['flown_s'] / total['cpu_s']:,.0f} s of flight for each.\n"
        f"Closest pair {flown['closest_m'].min():.1f} m, "
        f"lowest charge {flown['lowest_charge'].min():.1%}.\n"
        f"Counted apart: {total['exempt_vehicles']:,} vehicles with lost or false GPS, a reboot in "
        f"the air or a pilot in control, and those taken back low or high: "
        f"{', '.join(excused)}."
    )
    board = Scoreboard()
    for kind, count in zip(Violation, total["violations"], strict=True):
        if places or kind not in (Violation.TOO_LOW, Violation.OVER_CEILING):
            board.add(LABELS[kind], str(count), "0", not count)
    if places:
        print(
            f"Least clearance {flown['least_clearance_m'].min():.1f} m, "
            f"least room under the ceiling {flown['least_headroom_m'].min():.1f} m."
        )
        compare_cost(seeds[:TIMED_MISSIONS], places, board)
    if arguments.against:
        compare_speed(seeds[:TIMED_MISSIONS], arguments.against, board)
    board.finish()


if __name__ == "__main__":
    main()
