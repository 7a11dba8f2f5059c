"""The campaign on real firmware: every case of test/flight/cases, and a long shift in wind."""

import argparse
import json
import math
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import shapely

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.experiments.run import prepare
from hexpatrol.flight.beacon import State
from hexpatrol.flight.layout import made_up_fleet
from hexpatrol.flight.measured import MeasuredWorld
from hexpatrol.nodes.flight.plans import Flight
from hexpatrol.simulation.firmware import find_programs
from hexpatrol.simulation.ground_crew import ON_PAD_M
from hexpatrol.simulation.patrol import fly_patrol
from hexpatrol.world.arena import load_arena
from hexpatrol.world.scenario import Scenario, load_scenario

CASES = Path(__file__).resolve().parents[1] / "test" / "flight" / "cases"
ON_STATION = 3
WIND_M_S = (6.0, 0.0)
SHIFT_S, SECOND_SORTIE_S = 1800.0, 180.0
APART_M = 8.0
ALIKE_SHARE = 0.1


def tell(passed: bool | None, autopilot: str, case: str, detail: str) -> None:
    verdict = {True: "pass", False: "FAIL", None: "skip"}[passed]
    print(f"{verdict}  {autopilot:<10}  {case}{': ' * bool(detail)}{detail}", flush=True)


class Verdicts:
    """A pytest plugin that prints a line for each case."""

    def __init__(self) -> None:
        self.passed: list[bool] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        notes = dict(report.user_properties)
        if (report.when != "call" and not report.failed) or "case" not in notes:
            return
        detail = str(notes.get("measured", ""))
        if report.skipped:
            detail = report.longrepr[2].removeprefix("Skipped: ")
        else:
            self.passed.append(report.passed)
        if report.failed:
            print(report.longreprtext, report.capstdout, sep="\n", file=sys.stderr)
        tell(None if report.skipped else report.passed, notes["autopilot"], notes["case"], detail)


def fly_cases(programs: dict[str, Path], jobs: int) -> list[bool]:
    for autopilot in ("arducopter", "px4"):
        os.environ[f"HEXPATROL_{autopilot.upper()}"] = str(programs.get(autopilot, ""))
    os.environ["HEXPATROL_FLY_FIRMWARE"] = "1"
    verdicts = Verdicts()
    options = f"-m case -n {jobs} --dist worksteal --timeout 1800 -qq --no-summary".split()
    with Path(os.devnull).open("w") as nowhere:
        status = pytest.main([str(CASES), *options], plugins=[verdicts, Muted(nowhere)])
    return [*verdicts.passed, *[False] * (status != pytest.ExitCode.OK and all(verdicts.passed))]


class Muted:
    """A pytest plugin that sends pytest's own progress elsewhere."""

    def __init__(self, file: Any) -> None:
        self._file = file

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        config.get_terminal_writer()._file = self._file


def zoned_site(folder: Path) -> Scenario:
    """The example site, with a round no-fly zone and a second polygon beside its own."""
    frame = load_arena(load_scenario(site="example")).site.frame
    zones = [shapely.Point(-140, 65).buffer(18), shapely.box(20, -20, 50, 5)]
    rings = [frame.to_degrees(zone.exterior.coords)[:, ::-1].tolist() for zone in zones]
    path = folder / "zones.geojson"
    path.write_text(json.dumps({"type": "MultiPolygon", "coordinates": [[r] for r in rings]}))
    return load_scenario(site="example", no_fly=[path], agents=ON_STATION + 1, hex_size_m=15)


def mean_idleness_s(world: MeasuredWorld) -> Floats:
    return np.array([world.watches[0].mean_idleness_s, world.mean_idleness_s()[0]])


def fly_shift(autopilot: str, program: Path, out: Path) -> tuple[bool, str]:
    """Patrol through battery reliefs, land, and fly a second sortie."""
    from hexpatrol.nodes.flight.rehearsal import enter_private_domain, rehearsing

    out.mkdir(parents=True, exist_ok=True)
    scenario = zoned_site(out)
    fleet = made_up_fleet(load_arena(scenario).area, ON_STATION + 1, 1, [autopilot])
    enter_private_domain()
    with rehearsing(Flight.of(scenario, fleet, "mavlink", out), 0, [program], WIND_M_S) as flight:
        staffing, home, idleness_s = [], True, []
        for seconds in (SHIFT_S, SECOND_SORTIE_S):
            flight.crew.start()
            for _ in range(round(seconds)):
                flight.run(1.0)
                flight.crew.swap_batteries()
                staffing.append(sum(n.machine.state is State.PATROL for n in flight.vehicles))
            idleness_s.append(mean_idleness_s(flight.scorer.world))
            flight.crew.recall()
            verdict = flight.verdict()
            home &= all(v["landed"] and v["from_pad_m"] < ON_PAD_M for v in verdict["vehicles"])
            if seconds == SHIFT_S:
                for vehicle in flight.simulator.vehicles:
                    vehicle.swap_battery()
                flight.run(20)
    run = prepare(scenario)
    flown = fly_patrol(run.arena, scenario, run.policies, fleet, SHIFT_S, wind_m_s=WIND_M_S)
    flown_s = mean_idleness_s(flown.world)
    alike = bool((abs(flown_s / idleness_s[0] - 1) <= ALIKE_SHARE).all())
    closest_m, staffed = verdict["closest_pair_m"] or math.inf, staffing[-1] == ON_STATION
    passed = verdict["safe"] and home and staffed and alike and closest_m >= APART_M
    return passed and verdict["battery_swaps"] > 0, (
        f"{verdict['firmware'][0]}, {verdict['fence_breaches']} breaches, closest pair "
        f"{closest_m:.1f} m, {verdict['battery_swaps']} swaps, lowest battery "
        f"{verdict['lowest_battery']:.0%}, {sum(staffing) / len(staffing):.2f} on station on "
        f"average and {staffing[-1]} at the end, {'all' if home else 'NOT ALL'} on their pads, "
        f"mean idleness of the ground and the cells {idleness_s[0].round(1)} s, against "
        f"{flown_s.round(1)} s on point masses"
    )


def fly_shifts(programs: dict[str, Path], jobs: int, out: Path) -> list[bool]:
    passed = []
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        shifts = {name: pool.submit(fly_shift, name, p, out / name) for name, p in programs.items()}
        for autopilot, shift in shifts.items():
            try:
                met, detail = shift.result()
            except UserError as error:
                met, detail = False, str(error)
            tell(met, autopilot, "30 minutes in 6 m/s of wind, and a second sortie", detail)
            passed.append(met)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", type=Path, help="arducopter and px4, built as SITL")
    parser.add_argument("--only", choices=["cases", "shift"])
    parser.add_argument("--jobs", type=int, default=2, help="flights at a time")
    parser.add_argument("--out", type=Path, help="keep the records of the shifts here")
    arguments = parser.parse_args()
    try:
        programs = {name: each.path for name, each in find_programs(arguments.programs).items()}
    except UserError as error:
        parser.error(str(error))

    passed = [] if arguments.only == "shift" else fly_cases(programs, arguments.jobs)
    if arguments.only != "cases":
        with tempfile.TemporaryDirectory() as scratch:
            out = (arguments.out or Path(scratch)).absolute()
            passed += fly_shifts(programs, arguments.jobs, out)
    print(f"{sum(passed)} of {len(passed)} passed")
    sys.exit(0 if passed and all(passed) else 1)


if __name__ == "__main__":
    main()
