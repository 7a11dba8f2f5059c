"""Where an autopilot believes it is, and how it treats a receiver that lies or falls silent."""

import math
from typing import NamedTuple

from hexpatrol.flight.emulator.aircraft import Aircraft, Point

FIRST_FIX_S = 6.0  # of uptime
FIRST_POSITION_S = 11.0
_GATE_M = 3.0  # a fix further than this from the estimate is rejected
_FOLLOW_S = 2.0  # time constant with which it follows the fixes that it accepts
_REGAIN_S = 1.0


class Tuning(NamedTuple):
    dead_reckoning_s: float  # how long the estimate lasts without a fix
    reset_s: float  # how long it rejects fixes before it jumps to them
    glitch_after_s: float  # of rejected fixes, before it raises its glitch flag
    glitch_lingers_s: float
    height_from_gps: bool  # or else from the barometer, counted from the first fix


class Estimator:
    def __init__(self, aircraft: Aircraft, tuning: Tuning, uptime_s: float) -> None:
        self._aircraft, self._tuning = aircraft, tuning
        self.now_s = uptime_s
        self.aligned = False  # it has an origin
        self.knows_position = self.has_fix = self.glitching = False
        self.test_ratio = 0.0  # of the latest fix. Over 1, it was rejected
        self._error_m: Point = (0.0, 0.0, 0.0)
        self._barometer_zero_m = 0.0
        self._fix_s = self._no_fix_s = self._rejected_s = self.jumped_s = -math.inf
        self._accepted_s = uptime_s
        self.origin = self.home = self.position
        self.advance(0.0)

    @property
    def position(self) -> Point:
        return self._aircraft.measured(self._error_m)

    @property
    def height_m(self) -> float:
        """Above home."""
        return self.position[2] - self.home[2]

    @property
    def distance_m(self) -> float:
        """From home, over the ground."""
        return math.dist(self.position[:2], self.home[:2])

    def advance(self, dt: float) -> None:
        self.now_s = now_s = self.now_s + dt
        aircraft, tuning = self._aircraft, self._tuning
        self.has_fix = now_s >= FIRST_FIX_S and not aircraft.gps_lost
        if not self.has_fix:
            self._no_fix_s = now_s
            self.knows_position &= now_s - self._fix_s < tuning.dead_reckoning_s
        elif self.knows_position:
            self._fuse(dt)
        elif now_s >= FIRST_POSITION_S and now_s - self._no_fix_s >= _REGAIN_S:
            self._start()
        if not tuning.height_from_gps:
            up_m = aircraft.barometer_offset_m - self._barometer_zero_m
            self._error_m = self._error_m[0], self._error_m[1], up_m
        self.glitching &= now_s - self._rejected_s <= tuning.glitch_lingers_s

    def _start(self) -> None:
        self.knows_position, self._error_m = True, self._aircraft.gps_offset_m
        self._fix_s = self._accepted_s = self.now_s
        if not self.aligned:
            self.aligned = True
            self._barometer_zero_m = self._aircraft.barometer_offset_m - self._error_m[2]
            self.origin = self.home = self.position

    def _fuse(self, dt: float) -> None:
        self._fix_s = now_s = self.now_s
        (east, north, up), fix = self._error_m, self._aircraft.gps_offset_m
        self.test_ratio = math.hypot(fix[0] - east, fix[1] - north) / _GATE_M
        share = dt / _FOLLOW_S
        up += share * (fix[2] - up)
        if self.test_ratio <= 1:
            east, north = east + share * (fix[0] - east), north + share * (fix[1] - north)
            self._accepted_s = now_s
        else:
            self._rejected_s = now_s
            self.glitching |= now_s - self._accepted_s > self._tuning.glitch_after_s
            if now_s - self._accepted_s > self._tuning.reset_s:
                east, north, self.jumped_s = fix[0], fix[1], now_s
        self._error_m = east, north, up
