"""How a multicopter moves when its autopilot is told a velocity, fitted to ArduCopter.

Axes are east, north and up. Plain floats throughout: every simulated vehicle runs this on every
step. Steps of up to 0.2 s give the same motion.
"""

import math
import random

from hexpatrol.flight.fleet import Airframe
from hexpatrol.flight.link import GRAVITY_M_S2, STILL, Vector
from hexpatrol.flight.motion import Point, capped, clamp
from hexpatrol.world.ground.relief import HeightAt, Relief

FULL_LEAN_M_S2 = GRAVITY_M_S2 * math.tan(math.radians(30))  # ArduCopter's default limit
CALM: Point = (0.0, 0.0)
CRASH_SPEED_M_S = 4.0
_BRAKING_RESERVE = 1.25  # an airframe's figure is an understatement
_JERK_M_S3 = 5.0  # PSC_JERK_NE and PSC_JERK_D
_VERTICAL_M_S2 = 2.5
_LAG_S = 1 / 3  # time constant of the velocity loop
_DRAG_POWER = 1.7  # between the rotors' drag, which is linear, and the body's
_GUST_SHARE = 0.1  # of the wind speed, as a standard deviation on each axis
_GUST_LEAK = 0.4  # the share of a gust that gets past the velocity loop
_GUST_MEMORY_S = 5.0
_GUST_INTERVAL_S = 1.0
_HOLD_GAIN = 0.5  # m/s for each metre off the place that it holds
_STOPPED_M_S = 0.2
_PAD_RADIUS_M = 3.0  # a pad is level this far, and joins the terrain in as much again
_WALL_M = 1.0  # to end a step this deep in the ground is to hit its side


class Multicopter:
    """A point mass that leans against its drag. An autopilot may change its limits at any time."""

    def __init__(
        self,
        airframe: Airframe,
        pad: Vector,
        draw: random.Random,
        wind_m_s: Point = CALM,
        gust_m_s: float = 0.0,
        full_lean_m_s2: float = FULL_LEAN_M_S2,
    ) -> None:
        """The wind blows towards east and north. `gust_m_s` adds to the gusts that it brings."""
        self.position, self.velocity = pad, STILL
        self.lean_m_s2 = CALM  # the thrust's horizontal acceleration: g times the tilt's tangent
        self.airborne = False
        self.impact_m_s = 0.0  # of the latest touch-down
        self.crashed = False
        self.charge = 1.0
        self.drain = 1 / airframe.endurance_s  # charge for each second of flight
        self.wind_m_s = wind_m_s

        self.acceleration_m_s2 = _BRAKING_RESERVE * airframe.braking_m_s2
        self.max_lean_m_s2 = max(full_lean_m_s2, self.acceleration_m_s2)
        self.climb_m_s, self.descent_m_s = airframe.climb_m_s, airframe.descent_m_s

        self._drag = self.max_lean_m_s2 / airframe.airspeed_m_s**_DRAG_POWER
        self._ground_m = pad[2]
        self._ground_at: HeightAt | None = None  # on flat ground, all is as high as the pad
        self._draw, self._gust_m_s = draw, gust_m_s
        self._gust, self._gust_age_s = CALM, 0.0
        self._acceleration = STILL
        self._anchor: Point | None = None

    def stand_on(self, relief: Relief) -> None:
        """Make the place where it stands a pad, among this terrain and its obstacles."""
        pad_x, pad_y, pad_m = self.position
        surface_at, obstacle_m = relief.surface_at, relief.obstacle_m

        def ground_at(x: float, y: float) -> float:
            ground_m = surface_at(x, y) + obstacle_m(x, y)
            share = 2 - math.hypot(x - pad_x, y - pad_y) / _PAD_RADIUS_M
            return ground_m + min(share, 1.0) * (pad_m - ground_m) if share > 0 else ground_m

        self._ground_at = ground_at

    def set_down(self, x: float, y: float) -> None:
        self.position = x, y, self._ground_at(x, y) if self._ground_at else self._ground_m

    @property
    def hover_lean_m_s2(self) -> float:
        """The lean that holds its place in the wind, gusts aside."""
        return float(self._drag * math.hypot(*self.wind_m_s) ** _DRAG_POWER)

    def fly(self, target: Vector, dt_s: float, *, adrift: bool = False) -> None:
        """Follow a velocity. Adrift, it stays level and follows only the climb rate."""
        if not self.airborne and target[2] <= 0.1:
            return
        self.charge = clamp(self.charge - self.drain * dt_s, 0.0, math.inf)
        self._gust_age_s += dt_s
        if self._gust_age_s >= _GUST_INTERVAL_S - 1e-6:
            self._blow()
        (vx, vy, vz), (ax, ay, az) = self.velocity, self._acceleration
        # The loop acts on the velocity of the step's middle, or long steps would add to its lag.
        half_s = dt_s / 2
        vx, vy, vz = vx + ax * half_s, vy + ay * half_s, vz + az * half_s
        drag_x, drag_y = self._drag_m_s2(vx, vy)
        if adrift:
            self._anchor, self.lean_m_s2 = None, CALM
            mean_x, mean_y = ax, ay = -drag_x, -drag_y
        else:
            east, north = self._held(target)
            east += _GUST_LEAK * self._gust[0] - vx
            north += _GUST_LEAK * self._gust[1] - vy
            east, north = capped((east / _LAG_S, north / _LAG_S), self.acceleration_m_s2)
            lean_x, lean_y = self._within_lean(east + drag_x, north + drag_y, target)
            to_x, to_y = lean_x - drag_x - ax, lean_y - drag_y - ay
            end, mean = _ramp(math.hypot(to_x, to_y), dt_s)
            mean_x, mean_y = ax + mean * to_x, ay + mean * to_y
            ax, ay = ax + end * to_x, ay + end * to_y
            self.lean_m_s2 = capped((ax + drag_x, ay + drag_y), self.max_lean_m_s2)
        up_m_s = clamp(target[2], -self.descent_m_s, self.climb_m_s)
        to_z = clamp((up_m_s - vz) / _LAG_S, -_VERTICAL_M_S2, _VERTICAL_M_S2) - az
        end, mean = _ramp(abs(to_z), dt_s)
        self._acceleration = ax, ay, az + end * to_z
        self._move(mean_x, mean_y, az + mean * to_z, dt_s)

    def fall(self, dt_s: float) -> None:
        """Go on with the motors stopped."""
        if self.airborne:
            self.lean_m_s2 = CALM
            self._move(0.0, 0.0, -GRAVITY_M_S2, dt_s)

    def _drag_m_s2(self, east_m_s: float, north_m_s: float) -> Point:
        """The lean that keeps this velocity over the ground, in the wind of the moment."""
        east = east_m_s - self.wind_m_s[0] - self._gust[0]
        north = north_m_s - self.wind_m_s[1] - self._gust[1]
        scale = self._drag * math.hypot(east, north) ** (_DRAG_POWER - 1)
        return scale * east, scale * north

    def _held(self, target: Vector) -> Point:
        """With no speed asked of it, an autopilot keeps the place where it stopped."""
        if target[0] or target[1]:
            self._anchor = None
            return target[0], target[1]
        (x, y, _), (vx, vy, _), (gust_x, gust_y) = self.position, self.velocity, self._gust
        if self._anchor is not None:
            return _HOLD_GAIN * (self._anchor[0] - x), _HOLD_GAIN * (self._anchor[1] - y)
        if math.hypot(vx - _GUST_LEAK * gust_x, vy - _GUST_LEAK * gust_y) < _STOPPED_M_S:
            self._anchor = x, y
        return target[0], target[1]

    def _within_lean(self, east: float, north: float, target: Vector) -> Point:
        """Short of lean, an autopilot keeps its course and gives up speed."""
        most = self.max_lean_m_s2
        if math.hypot(east, north) <= most:
            return east, north
        if not (speed := math.hypot(target[0], target[1])):
            return capped((east, north), most)
        x, y = target[0] / speed, target[1] / speed
        across = clamp(north * x - east * y, -most, most)
        along = math.copysign(math.sqrt(most * most - across * across), east * x + north * y)
        return along * x - across * y, along * y + across * x

    def _blow(self) -> None:
        keep, self._gust_age_s = math.exp(-self._gust_age_s / _GUST_MEMORY_S), 0.0
        spread = self._gust_m_s + _GUST_SHARE * math.hypot(*self.wind_m_s)
        kick, gauss = spread * math.sqrt(1 - keep * keep), self._draw.gauss
        self._gust = keep * self._gust[0] + gauss(0, kick), keep * self._gust[1] + gauss(0, kick)

    def _move(self, ax: float, ay: float, az: float, dt_s: float) -> None:
        (x, y, z), (vx, vy, vz), half_s = self.position, self.velocity, dt_s / 2
        z += (vz + az * half_s) * dt_s
        east, north = x + (vx + ax * half_s) * dt_s, y + (vy + ay * half_s) * dt_s
        if self._ground_at:
            self._ground_m = self._ground_at(east, north)
        self.airborne = z > self._ground_m
        if self.airborne:
            self.position = east, north, z
            self.velocity = vx + ax * dt_s, vy + ay * dt_s, vz + az * dt_s
        else:
            self.impact_m_s = math.hypot(vx, vy, vz)
            self.crashed |= self.impact_m_s > CRASH_SPEED_M_S
            if self._ground_at:
                self.crashed |= self._ground_m - z > _WALL_M
                self._ground_m = self._ground_at(x, y)
            self.position, self.velocity = (x, y, self._ground_m), STILL
            self._acceleration, self.lean_m_s2, self._anchor = STILL, CALM, None


def _ramp(change_m_s2: float, dt_s: float) -> tuple[float, float]:
    """The share of a change in acceleration that jerk allows: at a step's end, and on average."""
    steps = change_m_s2 / (_JERK_M_S3 * dt_s)
    return (1.0, 1 - steps / 2) if steps <= 1 else (1 / steps, 0.5 / steps)
