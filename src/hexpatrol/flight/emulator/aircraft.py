"""The physical drone: a point mass in the wind, its battery and its satellite receiver.

Axes are east, north and up. Heading is in radians clockwise from north.
"""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hexpatrol.flight.fleet import Airframe
from hexpatrol.flight.multicopter import Multicopter

Point = tuple[float, float, float]

DEFAULT_CELLS = 4
CRASH_SPEED_M_S = 4.0
TURN_RATE_RAD_S = 1.5
NOISE_MEMORY_S = 5.0
DEAD_RECKONING_S = 5.0  # how long the estimator lasts without a fix
LOAD_SAG_V = 0.12  # per cell, with the motors running
_CHARGES = (0.0, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
_CELL_VOLTS = (3.3, 3.52, 3.62, 3.71, 3.79, 3.87, 4.01, 4.2)


def cell_volts(charge: float, loaded: bool) -> float:
    return float(np.interp(charge, _CHARGES, _CELL_VOLTS)) - LOAD_SAG_V * loaded


@dataclass(frozen=True)
class Conditions:
    """How far from ideal the emulated world is."""

    wind_m_s: tuple[float, float] = (3.0, -1.0)  # towards east and north
    gps_noise_m: float = 0.3  # standard deviation on each axis
    lag_s: float = 0.1  # from the socket to the autopilot
    acceleration_m_s2: float = 2.5


class Demand(NamedTuple):
    """What the autopilot wants of the motors."""

    east_m_s: float = 0.0
    north_m_s: float = 0.0
    up_m_s: float = 0.0
    heading: float | None = None
    adrift: bool = False  # level and at the mercy of the wind


class Aircraft(Multicopter):
    def __init__(self, airframe: Airframe, pad: Point, conditions: Conditions, seed: int) -> None:
        self._random = random.Random(seed)
        super().__init__(airframe, pad, self._random, conditions.wind_m_s)
        self.acceleration_m_s2 = conditions.acceleration_m_s2
        self.heading = 0.0
        self.motors_on = False
        self.crashed = False
        self.charge_used = 0.0  # as a current sensor counts it, since power came on
        self.cells = airframe.battery_cells or DEFAULT_CELLS
        self.gps_lost = False
        self.gps_offset_m = (0.0, 0.0)
        self._blind_s = 0.0
        self._conditions = conditions
        self._noise = [0.0] * 3  # of the GPS, with unit variance
        self._noise_age_s = 0.0

    @property
    def volts(self) -> float:
        return self.cells * cell_volts(self.charge, self.airborne)

    @property
    def knows_position(self) -> bool:
        return self._blind_s < DEAD_RECKONING_S

    @property
    def estimate(self) -> Point:
        """Where the autopilot believes it is."""
        sigma_m, noise = self._conditions.gps_noise_m, self._noise
        east, north, up = self.position
        return (
            east + sigma_m * noise[0] + self.gps_offset_m[0],
            north + sigma_m * noise[1] + self.gps_offset_m[1],
            up + sigma_m * noise[2],
        )

    def advance(self, dt: float, demand: Demand) -> None:
        self._blind_s = self._blind_s + dt if self.gps_lost else 0.0
        self._wander(dt)
        if self.motors_on and self.charge > 0 and not self.crashed:
            charge = self.charge
            self.fly(demand[:3], dt, adrift=demand.adrift)
            self.charge_used += charge - self.charge
        else:
            self.fall(dt)
        self.crashed |= self.impact_m_s > CRASH_SPEED_M_S
        if self.airborne and demand.heading is not None:
            turn = math.remainder(demand.heading - self.heading, math.tau)
            self.heading = (self.heading + clamp(turn, TURN_RATE_RAD_S * dt)) % math.tau

    def _wander(self, dt: float) -> None:
        self._noise_age_s += dt
        if self._noise_age_s >= 0.2:  # a receiver's usual rate
            keep = math.exp(-self._noise_age_s / NOISE_MEMORY_S)
            fresh, gauss = math.sqrt(1 - keep**2), self._random.gauss
            self._noise = [keep * value + gauss(0, fresh) for value in self._noise]
            self._noise_age_s = 0.0


def clamp(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))
