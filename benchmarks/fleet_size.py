"""Whether the fleet that `hexpatrol size` writes keeps its limit in a rehearsal. Needs ROS 2.

python benchmarks/fleet_size.py [CASE ...]

Each case sizes a fleet, and rehearses it for two battery lives. Then every split of two drones
fewer into stations and spares must fail: by far on point masses, or else in a rehearsal. `time`
times the example.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import shapely
from harness import Scoreboard
from shapely.geometry import mapping

from hexpatrol.errors import UserError
from hexpatrol.experiments.run import prepare
from hexpatrol.experiments.sizing.fleet_file import write_fleet
from hexpatrol.flight.fleet import Fleet, load_fleet
from hexpatrol.flight.layout import first_of
from hexpatrol.resources import config_dir
from hexpatrol.simulation.patrol import FlownPatrol
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.world.failures import steady_wind_m_s
from hexpatrol.world.scenario import load_scenario

DRAWN = {
    "field": shapely.box(0, 0, 260, 160),
    "elbow": shapely.box(0, 0, 320, 110) | shapely.box(0, 0, 110, 300),
    "ring": shapely.box(0, 0, 300, 300) - shapely.box(90, 90, 210, 210),
    "strip": shapely.box(0, 0, 600, 80),
}

# To fail by far, this share of the ground must wait this many limits. No stray miss can do that,
# and the rungs differ by much less.
FAR_SHARE, FAR_LIMITS = 0.02, 1.15


class Case(NamedTuple):
    site: str
    hex_size_m: float
    revisit_s: float
    wind_m_s: float
    seed: int


CASES = {
    "example-30": Case("example", 30, 300, 0, 101),
    "example-20": Case("example", 20, 450, 3, 102),
    "depot-15": Case("depot", 15, 420, 0, 103),
    "depot-25": Case("depot", 25, 240, 4, 104),
    "canal-15": Case("canal", 15, 480, 0, 105),
    "canal-20": Case("canal", 20, 360, 2, 106),
    "field-15": Case("field", 15, 240, 4, 107),
    "elbow-20": Case("elbow", 20, 300, 0, 108),
    "ring-25": Case("ring", 25, 200, 3, 109),
    "strip-30": Case("strip", 30, 240, 0, 110),
}


def hexpatrol(*words: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "hexpatrol", *map(str, words), "--json"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if not ended.stdout:  # a rehearsal that was not safe has status 1, and a report all the same
        raise UserError(ended.stderr.strip())
    return dict(json.loads(ended.stdout))


def rehearse(
    options: Sequence[object], fleet: Path, duration_s: float, *more: str
) -> dict[str, Any]:
    flags = (
        "--fleet",
        fleet,
        "--duration",
        duration_s,
        "--speedup",
        0,
        "--out",
        fleet.parent / "out",
    )
    return hexpatrol("rehearse", *options, *flags, *more)


def site_file(name: str, folder: Path) -> Path:
    if name not in DRAWN:
        return config_dir() / "sites" / f"{name}.geojson"
    frame, path = GeoFrame(46.55, 7.98), folder / f"{name}.geojson"
    shape = shapely.transform(DRAWN[name], lambda points_m: frame.to_degrees(points_m)[:, ::-1])
    path.write_text(json.dumps(mapping(shape)))
    return path


def fails_by_far(case: Case, site: Path, fleet: Fleet, duration_s: float) -> bool:
    settings = {"hex_size_m": case.hex_size_m, "wind_m_s": case.wind_m_s, "revisit": case.revisit_s}
    run = prepare(load_scenario(site=site, agents=len(fleet.vehicles), **settings))
    conditions = duration_s, case.seed, steady_wind_m_s(run.scenario)
    patrol = FlownPatrol.of(run.arena, run.scenario, run.policies, fleet, *conditions)

    def look(_: float) -> None:
        waits_s = patrol.watch.longest_waits_s[patrol.watch.spots.seeable]
        patrol.interrupted = (waits_s > FAR_LIMITS * case.revisit_s).mean() > FAR_SHARE

    patrol.fly(look)
    return patrol.interrupted


def check(name: str, folder: Path, board: Scoreboard) -> None:
    case, path = CASES[name], folder / "fleet.yaml"
    site = site_file(case.site, folder)
    options = "--site", site, "--hex-size", case.hex_size_m
    options += "--wind", case.wind_m_s, "--seed", case.seed, "--revisit", case.revisit_s
    answer = hexpatrol("size", *options, "--write-fleet", path)
    fleet, duration_s = load_fleet(path), 2 * answer["endurance_s"]

    def kept(report: dict[str, Any]) -> bool:
        return bool(report["safe"] and report["longest_wait_s"] <= case.revisit_s)

    report = rehearse(options, path, duration_s)
    board.add(
        f"{name}: longest wait under {answer['fleet']} drones, {answer['on_station']} on station",
        f"{report['longest_wait_s']:.0f} s, flown {answer['worst_idleness_s']:.0f} s",
        f"within {case.revisit_s:g} s, and safe",
        kept(report),
    )
    error = answer["ground_idleness_s"] / report["ground_idleness_s"] - 1
    label = f"{name}: mean idleness of the ground, flown against rehearsed"
    board.add(label, f"{error:+.1%}", "within 5%", abs(error) <= 0.05)

    lowest_first = sorted(fleet.vehicles, key=lambda vehicle: vehicle.altitude_m)
    fleet, fewer = fleet.model_copy(update={"vehicles": lowest_first}), answer["fleet"] - 2
    enough = rehearsed = 0
    for stations in range(1, fewer + 1):
        split = first_of(fleet, stations, fewer - stations)
        if not fails_by_far(case, site, split, duration_s):
            write_fleet(path, split, "Two drones fewer.")
            enough += kept(rehearse(options, path, duration_s, "--until-late"))
            rehearsed += 1
    label = f"{name}: splits of {fewer} drones that keep the limit"
    board.add(label, f"{enough} of {fewer}, with {rehearsed} rehearsed", "none", not enough)


def time_example(board: Scoreboard) -> None:
    start_s = time.monotonic()
    answer = hexpatrol("size", "--site", "example", "--revisit", 300)
    taken_s = time.monotonic() - start_s
    label = f"Time to size the example for 300 s: {answer['fleet']} drones"
    board.add(label, f"{taken_s:.0f} s", "under 60 s", taken_s < 60)


def cpu_s() -> float:
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"time, {', '.join(CASES)}; default: all")
    board = Scoreboard()
    for name in parser.parse_args().cases or ["time", *CASES]:
        before_s = cpu_s()
        try:
            if name == "time":
                time_example(board)
            else:
                with tempfile.TemporaryDirectory() as folder:
                    check(name, Path(folder), board)
        except UserError as error:
            board.add(name, str(error), "an answer", False)
        print(f"{name}: {cpu_s() - before_s:.0f} CPU seconds", flush=True)
    board.finish()


if __name__ == "__main__":
    main()
