"""Speed limits that leave room to brake, and the nearest velocity that keeps them all.

Plain floats throughout: these run for every vehicle on every tick, on a handful of numbers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

Point = tuple[float, float]

_COMPASS = [(math.cos(k * math.pi / 8), math.sin(k * math.pi / 8)) for k in range(16)]
_LAG_M_S = 0.5  # by which any vehicle trails a falling limit
_RETREAT_GAIN = 0.7  # m/s for each metre of intrusion


class SpeedLimit(NamedTuple):
    """Go no faster than `speed` along the unit vector (x, y). A negative speed means retreat."""

    speed: float
    x: float
    y: float
    teammate: str | None = None  # whose keep-out it is. A fence's limit has none


@dataclass(frozen=True, slots=True)
class Brakes:
    deceleration: float
    reaction_s: float
    coast_s: float

    def allowed(self, gap_m: float, closing: float, retreat: float) -> float:
        """The fastest approach that still stops within `gap_m`, even if the link is cut now.

        The gap first loses what the present `closing` speed covers before any command bites.
        Past the line, the answer is a retreat of at most `retreat`.
        """
        if closing > 0.0:
            gap_m -= closing * self.reaction_s
        if gap_m <= 0.0:
            return max(_RETREAT_GAIN * gap_m, -retreat)
        coasting = self.deceleration * self.coast_s
        return math.sqrt(coasting * coasting + 2 * self.deceleration * gap_m) - coasting

    def reach_m(self, speed: float) -> float:
        """Beyond this gap, nothing limits a vehicle that flies at `speed`."""
        return speed * (self.reaction_s + self.coast_s) + speed * speed / (2 * self.deceleration)


def clamp(value: float, low: float, high: float) -> float:
    return low if value < low else value if value < high else high


def offset_to_segment(x: float, y: float, start: Point, end: Point) -> Point:
    """From (x, y) to the nearest point of a segment."""
    from_x, from_y = start[0] - x, start[1] - y
    along_x, along_y = end[0] - start[0], end[1] - start[1]
    toward = -(from_x * along_x + from_y * along_y)
    if toward <= 0.0:
        return from_x, from_y
    share = toward / (along_x * along_x + along_y * along_y)
    if share >= 1.0:
        return from_x + along_x, from_y + along_y
    return from_x + share * along_x, from_y + share * along_y


def capped(velocity: Point, max_speed: float) -> Point:
    east, north = velocity
    speed = math.hypot(east, north)
    if speed <= max_speed:
        return velocity
    return east * max_speed / speed, north * max_speed / speed


def first_broken(velocity: Point, limits: Sequence[SpeedLimit]) -> SpeedLimit | None:
    east, north = velocity
    for limit in limits:
        if east * limit.x + north * limit.y > limit.speed + 1e-9:
            return limit
    return None


def nearest_allowed(wanted: Point, limits: Sequence[SpeedLimit], max_speed: float) -> Point:
    """The velocity nearest to `wanted` that keeps the limits, given most important first.

    A limit that cannot be kept beside the earlier ones is kept as nearly as they allow.
    """
    broken = first_broken(wanted, limits)
    if broken is None:
        return wanted
    excess = wanted[0] * broken.x + wanted[1] * broken.y - broken.speed
    sliding = wanted[0] - excess * broken.x, wanted[1] - excess * broken.y
    if first_broken(sliding, limits) is None and math.hypot(*sliding) <= max_speed:
        return sliding

    allowed = [(max_speed * x, max_speed * y) for x, y in _COMPASS]
    for limit in limits:
        allowed = _clip(allowed, limit)
    (x, y), before = wanted, allowed[-1]
    nearest, least = wanted, math.inf
    for corner in allowed:
        dx, dy = offset_to_segment(x, y, before, corner)
        if dx * dx + dy * dy < least:
            nearest, least = (x + dx, y + dy), dx * dx + dy * dy
        before = corner
    return nearest


def braking_first(wanted: Point, velocity: Point, limits: Sequence[SpeedLimit]) -> Point:
    """Put off most of a turn while the present `velocity` breaks a limit.

    A vehicle has one acceleration for all directions, so a hard turn leaves little for braking.
    """
    vx, vy = velocity
    excess = max((vx * limit.x + vy * limit.y - limit.speed for limit in limits), default=0.0)
    if excess < _LAG_M_S:
        return wanted
    dx, dy = capped((wanted[0] - vx, wanted[1] - vy), excess / 2)
    return vx + dx, vy + dy


def _clip(polygon: list[Point], limit: SpeedLimit) -> list[Point]:
    speed, east, north, _ = limit
    speeds = [x * east + y * north for x, y in polygon]
    if max(speeds) <= speed:
        return polygon
    bound = max(speed, min(speeds) + 1e-6)
    kept, last, before = [], polygon[-1], speeds[-1] - bound
    for corner, toward in zip(polygon, speeds, strict=True):
        here = toward - bound
        if (before <= 0.0) != (here <= 0.0):
            (x, y), share = last, before / (before - here)
            kept.append((x + share * (corner[0] - x), y + share * (corner[1] - y)))
        if here <= 0.0:
            kept.append(corner)
        last, before = corner, here
    return kept
