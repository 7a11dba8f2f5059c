"""The manoeuvres that an autopilot flies by itself, from its own estimate of its position."""

import math
from collections.abc import Iterator
from itertools import repeat

from hexpatrol.flight.emulator.aircraft import LANDING, TAKING_OFF, Aircraft, Demand, Point
from hexpatrol.flight.emulator.onboard.estimator import Estimator

Manoeuvre = Iterator[Demand]
"""Yields one demand for each step of the physics."""


class Navigator:
    def __init__(self, aircraft: Aircraft, estimator: Estimator) -> None:
        self._aircraft, self._estimator = aircraft, estimator
        # The autopilot keeps these at its parameters.
        self.cruise_m_s = self.sink_m_s = 0.0
        self.climb_m_s = self.descent_m_s = math.inf
        self.flare_m = self.touchdown_m_s = 0.0  # below this height, it lands at this speed

    def towards(self, target: Point) -> Demand:
        here = self._estimator.position
        east, north = target[0] - here[0], target[1] - here[1]
        distance_m = max(math.hypot(east, north), 1e-6)
        braking_m_s2 = 0.4 * self._aircraft.acceleration_m_s2
        speed = min(distance_m, math.sqrt(2 * braking_m_s2 * distance_m), self.cruise_m_s)
        gain, adrift = speed / distance_m, not self._estimator.knows_position
        up_m_s = max(-self.descent_m_s, min(self.climb_m_s, target[2] - here[2]))
        return Demand(east * gain, north * gain, up_m_s, None, adrift)

    def hold(self) -> Manoeuvre:
        while not self._aircraft.airborne:
            yield Demand()
        yield from self._brake()
        yield from self.go_to(self._estimator.position)

    def go_to(self, target: Point) -> Manoeuvre:
        return map(self.towards, repeat(target))

    def take_off(self, top_m: float) -> Manoeuvre:
        """Climb straight up to this height above the datum, and end."""
        east, north, _ = self._estimator.position
        while self._estimator.position[2] < top_m - 0.3:
            yield self.towards((east, north, top_m))._replace(phase=TAKING_OFF)

    def land(self, spot: Point | None = None, pause_s: float = 0.0) -> Manoeuvre:
        estimator = self._estimator
        descend_s = estimator.now_s + pause_s
        for demand in self._brake():
            yield demand._replace(phase=LANDING)
        spot = spot or estimator.position
        while True:
            high = estimator.height_m > self.flare_m
            sink_m_s = self.sink_m_s if high else self.touchdown_m_s
            up_m_s = -sink_m_s if estimator.now_s >= descend_s else 0.0
            yield self.towards(spot)._replace(up_m_s=up_m_s, phase=LANDING)

    def go_home(
        self,
        height_m: float,
        cone_slope: float | None,
        wait_s: float,
        *,
        least_climb_m: float = 0.0,
        wait_height_m: float = math.inf,
    ) -> Manoeuvre:
        """Climb to `height_m`, or less inside a cone over home, and fly there in a line.

        It ends after a wait over home, at no more than `wait_height_m`.
        """
        estimator = self._estimator
        if not self._aircraft.airborne:
            yield from repeat(Demand(up_m_s=-self.touchdown_m_s))
        yield from self._brake()
        (east, north, up), home = estimator.position, estimator.home
        if cone_slope is not None:
            height_m = min(height_m, cone_slope * estimator.distance_m)
        up = max(up + least_climb_m, home[2] + height_m)
        waiting_place = home[0], home[1], min(up, home[2] + wait_height_m)
        for waypoint in ((east, north, up), (home[0], home[1], up), waiting_place):
            while math.dist(estimator.position, waypoint) > 1:
                yield self.towards(waypoint)
        until_s = estimator.now_s + wait_s
        while estimator.now_s < until_s:
            yield self.towards(waiting_place)

    def _brake(self) -> Manoeuvre:
        while self._estimator.knows_position and math.hypot(*self._aircraft.velocity[:2]) > 0.8:
            yield Demand()
