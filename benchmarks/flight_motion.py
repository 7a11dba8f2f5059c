"""How the emulator and the point masses move, beside ArduCopter, in a calm."""

import argparse
import math
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import mean

import shapely
from harness import Scoreboard

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.connect import commission, open_links
from hexpatrol.flight.emulator import Conditions, EmulatedFleet
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import Clock, Request, VehicleLink
from hexpatrol.flight.motion import Point
from hexpatrol.flight.returns import plan_returns
from hexpatrol.simulation.firmware import FirmwareFleet
from hexpatrol.simulation.point_mass import PointMass
from hexpatrol.simulation.point_mass_fleet import TICK_S
from hexpatrol.simulation.vehicles import SimulatedFleet, SimulatedVehicle
from hexpatrol.sites.geo import GeoFrame

TOLERANCE = 0.15
SETPOINT_S = 0.1
SETTLE_S = 15.0
STOPPED_M_S = 0.2
ANCHOR = 47.4, 8.5
PAD = 0.0, 0.0
FLEET = Fleet.model_validate(
    {
        "datum_amsl_m": 400.0,
        "airframes": {"quad": {"battery_cells": 4}},
        "vehicles": [
            {"name": "quad", "autopilot": "arducopter", "altitude_m": 15, "pad": {"x": 0, "y": 0}}
        ],
    }
)
AIRSPACE = Airspace(shapely.box(-1500, -1500, 1500, 1500), shapely.Polygon(), [PAD], FLEET.limits)
JUDGED = "Stop", "Run-on", "Overshoot"

Figures = dict[str, float]


class Stopwatch:
    def __init__(self) -> None:
        self.now_s = 1000.0

    def __call__(self) -> float:
        return self.now_s


class Flight:
    """Flies the manoeuvres through a link, and measures them from the vehicle's true state."""

    def __init__(
        self,
        link: VehicleLink,
        vehicle: SimulatedVehicle | PointMass,
        wait: Callable[[], None],
        tick_s: float,
    ) -> None:
        self._link, self._vehicle, self._wait, self._tick_s = link, vehicle, wait, tick_s

    def measure(self) -> Figures:
        self._link.vouch(True)
        self._cruise(None, 3)
        self._link.request(Request.TAKE_OFF)
        self._cruise((0, 0), SETTLE_S)
        if not self._vehicle.airborne:
            raise SystemExit(f"It did not take off: {self._link.poll()}")
        return {
            "Lag to 0.3 m/s, s": self._rise_s(0.3),
            "To 90% of 5 m/s, s": self._rise_s(4.5),
            "Stop from 5 m/s, m": self._overshoot_m(5, (0, 0)),
            "Stop from 10 m/s, m": self._overshoot_m(10, (0, 0)),
            "Run-on after silence at 6 m/s, m": self._overshoot_m(6, None),
            "Overshoot in a 60° turn at 5 m/s, m": self._overshoot_m(5, (2.5, 4.33), (0.866, -0.5)),
            "Overshoot in a reversal at 5 m/s, m": self._overshoot_m(5, (-5, 0)),
            "Speed when told 15 m/s, m/s": mean(self._cruise((-15, 0), 2 * SETTLE_S)[-50:]),
        }

    def _ticks(self, velocity: Point | None, seconds: float) -> Iterator[None]:
        for _ in range(round(seconds / self._tick_s)):
            self._link.poll()
            if velocity is not None:
                self._link.send_velocity((*velocity, 0.0), 0.0)
            self._wait()
            yield

    def _cruise(self, velocity: Point | None, seconds: float) -> list[float]:
        return [math.hypot(*self._vehicle.velocity[:2]) for _ in self._ticks(velocity, seconds)]

    def _rise_s(self, speed_m_s: float) -> float:
        self._cruise((0, 0), SETTLE_S)
        before_m_s = self._vehicle.velocity[0]
        for tick, _ in enumerate(self._ticks((5, 0), SETTLE_S)):
            if (now_m_s := self._vehicle.velocity[0]) >= speed_m_s:
                share = max(0.0, speed_m_s - before_m_s) / (now_m_s - before_m_s)
                return (tick + share) * self._tick_s
            before_m_s = now_m_s
        return math.inf

    def _overshoot_m(self, speed_m_s: float, then: Point | None, axis: Point = (1, 0)) -> float:
        """Fly east, change the order, and see how far it goes on along `axis`."""
        self._cruise((speed_m_s, 0), SETTLE_S)
        x, y, _ = self._vehicle.position
        for _ in self._ticks(then, SETTLE_S):
            east_m_s, north_m_s, _up = self._vehicle.velocity
            if east_m_s * axis[0] + north_m_s * axis[1] < STOPPED_M_S:
                east, north, _up = self._vehicle.position
                return (east - x) * axis[0] + (north - y) * axis[1]
        return math.inf


def over_mavlink(start: Callable[[Fleet, list[Point], Point, Clock], SimulatedFleet]) -> Figures:
    clock, geography = Stopwatch(), GeoFrame(*ANCHOR)
    with closing(start(FLEET, [PAD], ANCHOR, clock)) as simulated:

        def wait() -> None:
            simulated.step()  # hands over what has just been sent
            clock.now_s += SETPOINT_S
            simulated.step()

        while clock() < Stopwatch()() + 60:  # for its estimator to settle
            wait()
        commission(simulated.fleet, AIRSPACE, geography, clock, wait)
        [(link, _)] = open_links(simulated.fleet, [0], AIRSPACE, geography, clock, None)
        with closing(link):
            return Flight(link, simulated.vehicles[0], wait, SETPOINT_S).measure()


def point_mass() -> Figures:
    clock = Stopwatch()
    vehicle = PointMass(FLEET, 0, PAD, clock, 0, returns=plan_returns(FLEET, AIRSPACE))

    def wait() -> None:
        clock.now_s += TICK_S
        vehicle.step(TICK_S)

    return Flight(vehicle, vehicle, wait, TICK_S).measure()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arducopter", type=Path, help="the ArduCopter SITL program")
    arguments = parser.parse_args()

    firmware = over_mavlink(partial(FirmwareFleet, arguments.arducopter))
    emulator = over_mavlink(partial(EmulatedFleet, conditions=Conditions(wind_m_s=(0, 0))))
    point_masses = point_mass()

    board = Scoreboard()
    print(f"{'':38}{'ArduCopter':>12}{'Emulator':>12}{'Point mass':>12}")
    for name, truth in firmware.items():
        print(f"{name:38}{truth:12.2f}{emulator[name]:12.2f}{point_masses[name]:12.2f}")
    for model, figures in (("Emulator", emulator), ("Point mass", point_masses)):
        errors = [
            figures[name] / firmware[name] - 1 for name in firmware if name.startswith(JUDGED)
        ]
        worst = max(errors, key=abs)
        label = f"{model}: worst stop or overshoot"
        board.add(label, f"{worst:+.0%}", f"within {TOLERANCE:.0%}", abs(worst) <= TOLERANCE)
    board.finish()


if __name__ == "__main__":
    main()
