"""ArduCopter's fences, and the avoidance that slows a velocity before it reaches one."""

import math

from hexpatrol.flight.emulator.aircraft import Demand
from hexpatrol.flight.emulator.onboard.board import Board
from hexpatrol.flight.emulator.onboard.estimator import Estimator
from hexpatrol.flight.emulator.onboard.fence import Circle, Corner, Shape

_CEILING, _CIRCLE, _SHAPES, _FLOOR = 1, 2, 4, 8  # FENCE_TYPE
_BRAKING_M_S2 = 1.0  # the most that avoidance plans with, whatever WP_ACC allows
_BACK_OFF_M_S = 0.75
_REACH_M = 200.0  # further off, no multicopter is fast enough to be slowed


class ArduCopterFence:
    def __init__(self, board: Board, estimator: Estimator) -> None:
        self._board, self._parameters, self._estimator = board, board.parameters, estimator
        self.enabled = self._parameter = bool(self._parameters["FENCE_ENABLE"])
        self._floor_on = False
        self._limits: list[tuple[float, float, float]] = []  # a speed along a unit vector
        self._climb_m_s = self._descent_m_s = math.inf

    def allows(self, point: Corner) -> bool:
        return all(shape.allows(point) for shape in self._shapes())

    def check(self, landing_or_landed: bool) -> str:
        """Name the fence that is breached, if any, and work out the speeds that avoid the rest."""
        parameters, estimator = self._parameters, self._estimator
        if self._parameter != bool(parameters["FENCE_ENABLE"]):
            self.enabled = self._parameter = not self._parameter
        self._limits, self._climb_m_s, self._descent_m_s = [], math.inf, math.inf
        if not (self.enabled and estimator.knows_position):
            return ""
        kinds, margin_m = int(parameters["FENCE_TYPE"]), parameters["FENCE_MARGIN"]
        avoids = int(parameters["AVOID_ENABLE"]) & 1
        headroom_m = parameters["FENCE_ALT_MAX"] - estimator.height_m
        legroom_m = estimator.height_m - parameters["FENCE_ALT_MIN"]
        # The floor comes on once the vehicle is clear of it, and goes off for a landing.
        self._floor_on |= legroom_m >= margin_m
        self._floor_on &= bool(kinds & _FLOOR) and not landing_or_landed
        breach, here = "", estimator.position[:2]
        if kinds & _CEILING:
            self._climb_m_s = _approach_m_s(headroom_m - margin_m) if avoids else math.inf
            breach = "Max Alt" if headroom_m < 0 else breach
        if self._floor_on:
            self._descent_m_s = _approach_m_s(legroom_m - margin_m) if avoids else math.inf
            breach = "Min Alt" if legroom_m < 0 else breach
        for shape in self._shapes():
            if not shape.allows(here):
                breach = "Polygon" if shape in self._board.missions.fence else "Circle"
            elif avoids and not landing_or_landed:
                self._limits += [
                    (_approach_m_s(distance_m - margin_m), x, y)
                    for distance_m, x, y in shape.edges(here)
                    if distance_m < _REACH_M
                ]
        return breach

    def avoid(self, demand: Demand) -> Demand:
        """Slide along the fences, and stop FENCE_MARGIN short of them."""
        east, north, up, *rest = demand
        speed = math.hypot(east, north)
        for limit_m_s, x, y in self._limits:
            if limit_m_s < speed and (excess := east * x + north * y - limit_m_s) > 0:
                east, north = east - excess * x, north - excess * y
        if up:
            up = max(-self._descent_m_s, min(self._climb_m_s, up))
        return Demand._make((east, north, up, *rest))

    def _shapes(self) -> list[Shape]:
        kinds = int(self._parameters["FENCE_TYPE"]) if self.enabled else 0
        shapes = list(self._board.missions.fence) if kinds & _SHAPES else []
        if kinds & _CIRCLE:
            shapes.append(Circle(True, self._estimator.home[:2], self._parameters["FENCE_RADIUS"]))
        return shapes


def _approach_m_s(gap_m: float) -> float:
    """ArduPilot's square-root controller, with a gain of 1."""
    if gap_m <= _BRAKING_M_S2:
        return max(gap_m, -_BACK_OFF_M_S)
    return math.sqrt(2 * _BRAKING_M_S2 * (gap_m - _BRAKING_M_S2 / 2))
