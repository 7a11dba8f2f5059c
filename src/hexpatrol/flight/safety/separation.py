"""The keep-out zones around team-mates.

Each vehicle gets a *core*, bounded in height, which holds wherever it may be in the next
seconds, and a *berth* of all heights. Everyone keeps out of both. A vehicle that is changing
height, or cannot get on otherwise, keeps out of the cores alone and passes over or under.

Heights are over the floor, so a core leans with the layers.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.beacon import ON_GROUND, SILENCE_S, STEERED, UNKNOWN_AGE_S, Beacon, State
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import STILL, Mode, Vector
from hexpatrol.flight.motion import Point, capped, offset_to_segment
from hexpatrol.flight.returns import FAILSAFE_DELAY_S, RETURN_M_S, SETTING_OFF_S
from hexpatrol.flight.safety.team import Team

GROWTH_M_S = 1.5
MAX_GROWTH_M = 40.0
GLITCH_MARGIN_M = 4.0  # added to the fence margin and the separation while a GPS is in doubt
_LOOKAHEAD_S = 3.0
_SAME_M = 4.0  # a second course that strays less lies well inside the first one's keep-out
_RETURN_AHEAD_M = 100.0
_HEIGHT_ERROR_M = 1.5
_PARKED_RADIUS_M = 6.0
# The slowest that an autopilot left alone is taken to act.
_FAILSAFE_DELAY_S = FAILSAFE_DELAY_S + SETTING_OFF_S
_DESCENT_M_S = 0.7
LANDING_M_S = 0.3  # the slowest that either autopilot can be set to land
_AVOIDING = STEERED | {State.TAKEOFF}


@dataclass(slots=True)
class KeepOut:
    """Everything within `radius_m` of a segment, between two heights."""

    owner: str
    start: Point
    end: Point
    radius_m: float
    low_m: float = -math.inf
    high_m: float = math.inf
    velocity: Vector = STILL
    yields: bool = False  # its owner avoids us too
    core: bool = True
    berth: bool = False  # at all heights
    guessed: bool = False  # its owner is silent
    sure: bool = True  # its owner is in it, or will come down through it
    parked: bool = False  # no wait will clear it

    def repels(self, height_m: float) -> bool:
        """Under or over a mere guess a vehicle waits where it is, as it is expected to."""
        return self.sure or self.low_m + _HEIGHT_ERROR_M < height_m < self.high_m - _HEIGHT_ERROR_M


class Separation:
    def __init__(self, fleet: Fleet, airspace: Airspace, team: Team, reach_m: float) -> None:
        self._fleet, self._pads, self._team = fleet, airspace.pads, team
        self._relief, self._over_floor = airspace.relief, airspace.relief.over_floor
        self._radius_m = fleet.limits.separation_m
        self.depth_m = fleet.limits.layer_spacing_m - _HEIGHT_ERROR_M
        self._reach_m = self._radius_m + reach_m
        self._unsteered_since_s: dict[int, float] = {}

    def keep_outs(self, position: Vector, now_s: float) -> list[KeepOut]:
        zones: list[KeepOut] = []
        x, y, _ = position
        for agent, peer in self._team.peers.items():
            beacon = peer.beacon
            state = beacon.state
            if state in ON_GROUND:
                self._unsteered_since_s.pop(agent, None)
                if now_s - peer.heard_s > SILENCE_S and state is not State.GROUNDED:
                    zones.append(self._pad_column(beacon))  # it may take off unheard
                elif math.dist(beacon.position[:2], (x, y)) < self._reach_m / 2:
                    zones.extend(self._parked(beacon))
            elif (age_s := beacon.pose_age_s + now_s - peer.heard_s) > SILENCE_S:
                zones.extend(self._silent(beacon, age_s))
            elif state in _AVOIDING:
                self._unsteered_since_s.pop(agent, None)
                east, north, _ = beacon.position
                if math.hypot(east - x, north - y) < self._reach_m:
                    zones.append(self._steered(beacon))
            else:
                since_s = self._unsteered_since_s.setdefault(agent, now_s)
                zones.extend(self._unsteered(beacon, now_s - since_s))
        return zones

    def _parked(self, beacon: Beacon) -> Iterator[KeepOut]:
        if beacon.pose_age_s < UNKNOWN_AGE_S:
            vehicle, here = self._fleet.vehicles[beacon.agent], beacon.position[:2]
            radius_m = _PARKED_RADIUS_M if vehicle.flies else self._radius_m
            z = beacon.position[2] if beacon.pose_age_s <= SILENCE_S else self._ground_m(here)
            high_m = self._over_floor((*here, z))[2] + radius_m
            yield KeepOut(vehicle.name, here, here, radius_m, high_m=high_m, parked=True)

    def _ground_m(self, place: Point) -> float:
        """Where a vehicle stands whose last position was in the air."""
        if self._relief.datum_amsl_m is None:
            ground_m = max(vehicle.pad.height_m for vehicle in self._fleet.vehicles)
        else:
            ground_m = self._relief.surface_at(*place)
        return ground_m + self._relief.obstacle_m(*place)

    def _steered(self, beacon: Beacon) -> KeepOut:
        name = self._fleet.vehicles[beacon.agent].name
        (x, y, z), level_m = self._over_floor(beacon.position), beacon.level_m
        depth_m = self.depth_m
        low_m, high_m = (z, level_m) if z < level_m else (level_m, z)
        zone = KeepOut(name, (x, y), (x, y), self._radius_m, low_m - depth_m, high_m + depth_m)
        zone.velocity, zone.yields, zone.berth = beacon.velocity, True, True
        return zone

    def _unsteered(self, beacon: Beacon, elapsed_s: float) -> Iterator[KeepOut]:
        """We see it, but a pilot or its autopilot flies it, and neither sees us."""
        vehicle = self._fleet.vehicles[beacon.agent]
        here, ahead = beacon.position[:2], _ahead(beacon)
        heights_m = self._on_course_m(beacon, 2 * _LOOKAHEAD_S * beacon.velocity[2])
        if beacon.mode is Mode.LAND or beacon.velocity[2] < -0.5:
            heights_m.append(-math.inf)
        if beacon.mode is Mode.RETURN:
            yield self._pad_column(beacon, guessed=False)
            yield self._way_home(beacon)
        low_m, high_m = min(heights_m) - self.depth_m, max(heights_m) + self.depth_m
        yield KeepOut(vehicle.name, here, ahead, self._radius_m, low_m, high_m, beacon.velocity)
        # A landing that we asked for goes straight down, so its berth need not grow.
        growing_s = 0.0 if beacon.state is State.LANDING else elapsed_s
        if beacon.state is State.GLITCH:
            growing_s += GLITCH_MARGIN_M / GROWTH_M_S
        yield KeepOut(vehicle.name, here, ahead, self._grown_m(growing_s), core=False, berth=True)

    def _way_home(self, beacon: Beacon) -> KeepOut:
        """The part that an autopilot's return may fly while we climb or sink through its height."""
        (x, y, z), pad = self._over_floor(beacon.position), self._pads[beacon.agent]
        east_m, north_m = capped((pad[0] - x, pad[1] - y), _RETURN_AHEAD_M)
        name, end = self._fleet.vehicles[beacon.agent].name, (x + east_m, y + north_m)
        low_m, high_m = z - self.depth_m, z + self.depth_m
        return KeepOut(name, (x, y), end, self._radius_m, low_m, high_m, sure=False)

    def _silent(self, beacon: Beacon, age_s: float) -> Iterator[KeepOut]:
        """It may stand still, land where it is, or fly straight home on its layer and land."""
        vehicle = self._fleet.vehicles[beacon.agent]
        yield self._pad_column(beacon)
        if beacon.pose_age_s >= UNKNOWN_AGE_S:
            return
        here, ahead, pad = beacon.position[:2], _ahead(beacon), self._pads[beacon.agent]
        told = here[0] + beacon.course[0] * _LOOKAHEAD_S, here[1] + beacon.course[1] * _LOOKAHEAD_S
        ends = (
            [ahead, told]
            if math.hypot(*offset_to_segment(*told, here, ahead)) > _SAME_M
            else [ahead]
        )
        top_m = max(*self._on_course_m(beacon, 0.0), vehicle.altitude_m)
        acting_s = age_s - self._fleet.limits.hold_timeout_s - _FAILSAFE_DELAY_S
        name, radius_m, high_m = vehicle.name, self._radius_m, top_m + self.depth_m
        aloft_s = (top_m - vehicle.pad.height_m) / _DESCENT_M_S
        if not (relief := self._relief).plain:  # below its pad, an autopilot creeps down
            aloft_s += relief.floor_at(*here) / _DESCENT_M_S
            aloft_s += max(0.0, vehicle.pad.height_m - relief.surface_at(*here)) / LANDING_M_S
        if beacon.mode is Mode.MANUAL:  # no failsafe brings a pilot down
            aloft_s = self._fleet.airframe_of(vehicle).endurance_s
        if acting_s < aloft_s or not vehicle.flies:
            for end in ends:
                yield KeepOut(name, here, end, radius_m, high_m=high_m, guessed=True, sure=False)
            grown_m = self._grown_m(age_s)
            yield KeepOut(name, here, ahead, grown_m, core=False, berth=True, guessed=True)
        for end in ends:
            if acting_s < math.dist(end, pad) / RETURN_M_S and vehicle.flies:
                low_m = vehicle.altitude_m - self.depth_m
                yield KeepOut(name, end, pad, radius_m, low_m, high_m, guessed=True, sure=False)

    def _pad_column(self, beacon: Beacon, *, guessed: bool = True) -> KeepOut:
        vehicle, pad = self._fleet.vehicles[beacon.agent], self._pads[beacon.agent]
        # An autopilot comes home level.
        top = (*pad, beacon.position[2]) if beacon.mode is Mode.RETURN else beacon.position
        high_m = max(self._over_floor(top)[2], vehicle.altitude_m) + self.depth_m
        return KeepOut(vehicle.name, pad, pad, self._radius_m, high_m=high_m, guessed=guessed)

    def _on_course_m(self, beacon: Beacon, rise_m: float) -> list[float]:
        """Its heights here and ahead, with and without a rise. Left alone, it ignores the floor."""
        z = beacon.position[2]
        if self._relief.plain:
            return [z, z + rise_m]
        heights_m = [self._over_floor((*at, z))[2] for at in (beacon.position[:2], _ahead(beacon))]
        return heights_m + [height_m + rise_m for height_m in heights_m]

    def _grown_m(self, elapsed_s: float) -> float:
        return self._radius_m + min(GROWTH_M_S * elapsed_s, MAX_GROWTH_M)


def _ahead(beacon: Beacon) -> Point:
    (x, y, _), (vx, vy, _) = beacon.position, beacon.velocity
    return x + vx * _LOOKAHEAD_S, y + vy * _LOOKAHEAD_S
