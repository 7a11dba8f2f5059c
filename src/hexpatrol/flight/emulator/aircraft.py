"""The physical drone: the motion model, its battery, its sensors and its pilot's transmitter.

Axes are east, north and up. Heading is in radians clockwise from north.
"""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hexpatrol.flight.fleet import Airframe
from hexpatrol.flight.link import GRAVITY_M_S2
from hexpatrol.flight.motion import clamp
from hexpatrol.flight.multicopter import Multicopter

Point = tuple[float, float, float]

DEFAULT_CELLS = 4
TURN_RATE_RAD_S = 1.5
NOISE_MEMORY_S = 5.0
LOAD_SAG_V = 0.12  # per cell, with the motors running
ON_GROUND, IN_AIR, TAKING_OFF, LANDING = 1, 2, 3, 4  # MAV_LANDED_STATE
_CHARGES = (0.0, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
_CELL_VOLTS = (3.3, 3.52, 3.62, 3.71, 3.79, 3.87, 4.01, 4.2)


@dataclass(frozen=True)
class Conditions:
    """How far from ideal the emulated world is."""

    wind_m_s: tuple[float, float] = (3.0, -1.0)  # towards east and north
    gps_noise_m: float = 0.3  # standard deviation on each axis
    lag_s: float = 0.1  # from the socket to the autopilot
    acceleration_m_s2: float = math.inf  # a limit besides the autopilot's own


class Demand(NamedTuple):
    """What the autopilot wants of the motors."""

    east_m_s: float = 0.0
    north_m_s: float = 0.0
    up_m_s: float = 0.0
    heading: float | None = None
    adrift: bool = False  # level and at the mercy of the wind
    phase: int = IN_AIR


@dataclass
class Transmitter:
    """The safety pilot's radio control."""

    lost: bool = False
    throttle: float | None = None  # 0 is down. None is wherever the autopilot needs it
    east_m_s: float = 0.0
    north_m_s: float = 0.0
    switch_up: bool = False


def cell_volts(charge: float, loaded: bool) -> float:
    return float(np.interp(charge, _CHARGES, _CELL_VOLTS)) - LOAD_SAG_V * loaded


def lean_m_s2(tilt_deg: float) -> float:
    return GRAVITY_M_S2 * math.tan(math.radians(tilt_deg))


class Aircraft(Multicopter):
    def __init__(
        self, airframe: Airframe, pad: Point, tilt_deg: float, conditions: Conditions, seed: int
    ) -> None:
        """It reaches the airframe's airspeed when it leans by `tilt_deg`."""
        self._random = random.Random(seed)
        super().__init__(
            airframe, pad, self._random, conditions.wind_m_s, full_lean_m_s2=lean_m_s2(tilt_deg)
        )
        self.conditions = conditions
        self.heading = 0.0
        self.motors_on = False
        self.charge_used = 0.0  # as a current sensor counts it, since power came on
        self.cells = airframe.battery_cells or DEFAULT_CELLS
        self.gps_lost = False
        self.gps_offset_m: Point = (0.0, 0.0, 0.0)
        self.gps_noise_m: Point = (0.0, 0.0, 0.0)
        self.barometer_offset_m = 0.0
        self._noise_age_s = 0.0

    @property
    def volts(self) -> float:
        return self.cells * cell_volts(self.charge, self.airborne)

    @property
    def attitude(self) -> Point:
        """Roll to the right, pitch with the nose up, and yaw, in radians."""
        east, north = self.lean_m_s2
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        pitch = -math.atan2(north * cos + east * sin, GRAVITY_M_S2)
        roll = math.atan2((east * cos - north * sin) * math.cos(pitch), GRAVITY_M_S2)
        return roll, pitch, math.remainder(self.heading, math.tau)

    def measured(self, error_m: Point) -> Point:
        """Its position with this error, and the receiver's noise."""
        (east, north, up), noise = self.position, self.gps_noise_m
        return (
            east + error_m[0] + noise[0],
            north + error_m[1] + noise[1],
            up + error_m[2] + noise[2],
        )

    def advance(self, dt: float, demand: Demand) -> None:
        self._wander(dt)
        if self.motors_on and self.charge > 0 and not self.crashed:
            charge = self.charge
            self.acceleration_m_s2 = min(self.acceleration_m_s2, self.conditions.acceleration_m_s2)
            self.fly(demand[:3], dt, adrift=demand.adrift)
            self.charge_used += charge - self.charge
        else:
            self.fall(dt)
        if self.airborne and demand.heading is not None:
            turn = math.remainder(demand.heading - self.heading, math.tau)
            most = TURN_RATE_RAD_S * dt
            self.heading = (self.heading + clamp(turn, -most, most)) % math.tau

    def _wander(self, dt: float) -> None:
        self._noise_age_s += dt
        if self._noise_age_s >= 0.2:  # a receiver's usual rate
            keep = math.exp(-self._noise_age_s / NOISE_MEMORY_S)
            fresh_m = self.conditions.gps_noise_m * math.sqrt(1 - keep**2)
            east, north, up = (keep * m + self._random.gauss(0, fresh_m) for m in self.gps_noise_m)
            self.gps_noise_m, self._noise_age_s = (east, north, up), 0.0
