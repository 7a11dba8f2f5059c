"""Turns where a vehicle wants to go into a velocity that the fence and its team-mates allow.

A vehicle that hears nobody is most likely unheard too. The others then keep clear of its spot, its
straight way home and its pad, so it keeps to those, and does not dodge where they once were.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.fence import Fence
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import NEVER, Telemetry, Vector
from hexpatrol.flight.motion import (
    Brakes,
    Point,
    SpeedLimit,
    braking_first,
    capped,
    clamp,
    first_broken,
    nearest_allowed,
    offset_to_segment,
)
from hexpatrol.flight.reasons import Code, Reason
from hexpatrol.flight.safety.contour import TETHERED_M_S, Contour
from hexpatrol.flight.safety.follower import YIELDING_S, Follower
from hexpatrol.flight.safety.separation import GLITCH_MARGIN_M, KeepOut, Separation
from hexpatrol.flight.safety.team import Team
from hexpatrol.world.ground.spots import SURE_SHARE

_GAIN = 0.6  # m/s for each metre from a point or a height
_RETREAT_M_S = 3.0
_ESCAPE_M_S = 3.4  # a little over the fastest retreat
_PUSHED_M_S = 1.0  # a fence that asks for a faster retreat has lost much of its margin
_BRISK_M_S = 7.0  # below this, the margins cover what a turn takes from braking
_VERTICAL_LOOKAHEAD_M = 8.0
_TIGHT_RADIUS_M = 7.5  # all the room that a vehicle short of battery still leaves
_BESIDE_M = 5.5  # and that which it leaves to one on the ground
_OVERHEAD_M = 1.5  # this far inside a keep-out, a vehicle may not climb or sink into it
_USUAL_AGE_S, _MAX_RECKONING_S = 0.25, 3.0
_WAYPOINT_M = 5.0
_PRESS = 1.6  # the allowed velocity nearest to a far higher one veers, and does not slow
_REPLAN_S = 4.0
_MIN_PROGRESS_M = 4.0  # between two plans
_SQUEEZE_S = 12.0
_NEAR_FENCE = Reason(Code.NEAR_FENCE)
_HELD_S = 1.0
_TRAPPED_STALLS = 25  # by then, a guess at where a silent team-mate is has little worth
_CUT_OFF_STALLS = 2  # the others keep its way home clear for only so long


def _approaches_first(limits: list[SpeedLimit]) -> list[SpeedLimit]:
    """A retreat from one team-mate must not run into another, as it would along a fence."""
    if len(limits) < 2 or min(limits).speed >= 0:
        return limits
    approaches = [limit._replace(speed=max(limit.speed, 0.0)) for limit in limits]
    return approaches + [limit for limit in limits if limit.speed < 0]


def _spare_view_m(fleet: Fleet, index: int, area_m2: float) -> float:
    """By how much a drone's view is wider than the one for which routes are planned."""
    if not fleet.vehicles[index].flies:
        return math.inf
    radii_m = [fleet.airframe_of(v).camera.spread * v.altitude_m for v in fleet.vehicles]
    narrowest_m = min(filter(None, radii_m))
    sweep_m2_s = 2 * narrowest_m * fleet.airframe_of(fleet.vehicles[index]).max_speed_m_s
    if area_m2 / (fleet.on_station * sweep_m2_s) < YIELDING_S:
        return math.inf  # the next drone comes by sooner than a wait would end
    return radii_m[index] - SURE_SHARE * narrowest_m


class Navigator:
    def __init__(
        self, index: int, fleet: Fleet, airspace: Airspace, team: Team, lag_s: float = 0.0
    ) -> None:
        """`lag_s` is what the vehicle's link adds to its airframe's reaction time."""
        limits = fleet.limits
        self._airframe = airframe = fleet.airframe_of(fleet.vehicles[index])
        self._flies = fleet.vehicles[index].flies
        self._airspace, self._team = airspace, team
        reaction_s = airframe.reaction_s + lag_s
        self._brakes = brakes = Brakes(airframe.braking_m_s2, reaction_s, limits.coast_s)
        speed = airframe.max_speed_m_s
        self.area = Fence(airspace.area_boundary, limits.fence_margin_m, brakes, speed)
        self.region = Fence(airspace.region_boundary, limits.fence_margin_m, brakes, speed)
        wide_m = limits.fence_margin_m + GLITCH_MARGIN_M
        self._cautious = Fence(airspace.region_boundary, wide_m, brakes, speed)
        fastest = max(fleet.airframe_of(vehicle).max_speed_m_s for vehicle in fleet.vehicles)
        self.separation = Separation(fleet, airspace, team, 2 * brakes.reach_m(fastest))
        self.contour: Contour | None = None
        if self._flies and not airspace.relief.plain:
            self.contour = Contour(airspace, airspace.pads[index], airframe, brakes)
        self._over_floor = airspace.relief.over_floor
        # Two vehicles exactly above each other must not both dodge the same way.
        self._escape = math.cos(2.4 * index), math.sin(2.4 * index)
        turning_m_s2, spare_m = (
            1.25 * airframe.braking_m_s2,
            _spare_view_m(fleet, index, airspace.area.area),
        )
        self.follower = Follower(airspace.patrol_way, turning_m_s2, reaction_s, spare_m)
        self.urgent = False
        self.limited_by: Reason | None = None
        self.stalls = 0
        self._guessing = False
        self._route: list[Point] = []
        self._planned_s = NEVER
        self._planned_at: Point = (0.0, 0.0)
        self._squeeze_until_s = NEVER

    def forget_route(self) -> None:
        """Call this when a journey ends or its goal changes."""
        self._route, self._planned_s, self.stalls = [], NEVER, 0

    def cruise(self, seen: Telemetry, wanted: Point, level_m: float, now_s: float) -> Vector:
        """Fly a policy's velocity, inside the area."""
        wanted = capped(wanted, self._airframe.max_speed_m_s)
        return self._steer(seen, wanted, level_m, now_s, self.area, berths=True)

    def follow(self, seen: Telemetry, speed_m_s: float, level_m: float, now_s: float) -> Vector:
        """Fly the policy's route, inside the area."""
        speed_m_s = min(speed_m_s, self._airframe.max_speed_m_s)
        if self.contour:  # or the follower would take a slope for something in its way
            speed_m_s = min(speed_m_s, self.contour.allowed_m_s)
        # It is no use to wait for a silent team-mate.
        giving_way = self.limited_by not in (None, _NEAR_FENCE) and not self._guessing
        motion = seen.position[:2], seen.velocity[:2]
        wanted = self.follower.velocity(*motion, speed_m_s, now_s, giving_way)
        wanted = capped(wanted, self._airframe.max_speed_m_s)
        if self.follower.held_s > _HELD_S:
            self._squeeze_until_s = now_s + _SQUEEZE_S
        berths = now_s > self._squeeze_until_s
        return self._steer(seen, wanted, level_m, now_s, self.area, berths=berths)

    def stay(
        self, seen: Telemetry, spot: Point, level_m: float, now_s: float, *, berths: bool
    ) -> Vector:
        """Keep to a spot as far as the others allow, and climb or sink to `level_m`."""
        x, y, _ = seen.position
        wanted = capped(
            (_GAIN * (spot[0] - x), _GAIN * (spot[1] - y)), self._airframe.max_speed_m_s / 2
        )
        return self._steer(seen, wanted, level_m, now_s, self.region, berths=berths, staying=True)

    def keep_clear(self, seen: Telemetry, now_s: float) -> Vector:
        """Stand still on a position that is in doubt, but not near the fence or a team-mate."""
        level_m = self._over_floor(seen.position)[2]
        return self._steer(seen, (0.0, 0.0), level_m, now_s, self._cautious, berths=True)

    def travel(
        self, seen: Telemetry, goal: Point, level_m: float, now_s: float, *, hurry: bool = False
    ) -> Vector:
        """Fly the shortest way to `goal`, around the no-fly zones.

        In a `hurry` it brakes late, and keeps its speed round corners, within the same limits.
        """
        here = seen.position[:2]
        if now_s - self._planned_s >= _REPLAN_S:
            self._plan(here, goal, now_s)
        while len(self._route) > 1 and math.dist(here, self._route[0]) < _WAYPOINT_M:
            del self._route[0]
        dx, dy = self._route[0][0] - here[0], self._route[0][1] - here[1]
        distance = math.hypot(dx, dy) or 1.0
        speed = self._airframe.max_speed_m_s
        if len(self._route) == 1 and hurry:
            speed = min(speed, math.sqrt(2 * self._brakes.deceleration * distance))
        elif len(self._route) == 1:
            speed = min(speed, self._brakes.allowed(distance, 0.0, 0.0), _GAIN * distance)
        wanted = dx * speed / distance, dy * speed / distance
        berths = now_s > self._squeeze_until_s and not self.urgent
        pressing = hurry and math.dist(here, goal) > self._brakes.reach_m(speed)
        return self._steer(
            seen, wanted, level_m, now_s, self.region, berths=berths, pressing=pressing
        )

    def way_up_is_clear(self, position: Vector, now_s: float) -> bool:
        """Whether a vehicle may leave the ground. Those that avoid us are dealt with in the air."""
        x, y, z = self._over_floor(position)
        return not any(
            zone.core
            and (not zone.yields or zone.low_m < z + _VERTICAL_LOOKAHEAD_M)
            and math.hypot(*offset_to_segment(x, y, zone.start, zone.end)) < zone.radius_m
            for zone in self.separation.keep_outs(position, now_s)
        )

    def way_down_is_clear(self, spot: Vector, now_s: float, spare_m: float = 0.0) -> bool:
        """Whether the autopilot, which avoids nobody and nothing, may land from here."""
        x, y, z = self._over_floor(spot)
        if self.contour and self.contour.is_by_obstacle(x, y):
            return False
        return not any(
            zone.core
            and not (zone.guessed and self.urgent)
            and zone.low_m < z
            and math.hypot(*offset_to_segment(x, y, zone.start, zone.end))
            < spare_m + (_BESIDE_M if zone.parked and self.urgent else _TIGHT_RADIUS_M)
            for zone in self.separation.keep_outs(spot, now_s)
        )

    def parked_on(self, pad: Vector, now_s: float) -> str | None:
        """The team-mate that stands so near to a pad that nobody can land on it."""
        zones = self.separation.keep_outs(pad, now_s)
        near = (z for z in zones if z.parked and math.dist(z.start, pad[:2]) < _BESIDE_M)
        return next((zone.owner for zone in near), None)

    def _plan(self, here: Point, goal: Point, now_s: float) -> None:
        if self._route:
            aim = self._route[0]
            if math.dist(self._planned_at, aim) - math.dist(here, aim) < _MIN_PROGRESS_M:
                self.stalls += 1
                self._squeeze_until_s = now_s + _SQUEEZE_S
        self._route = self._airspace.route(here, goal)
        self._planned_s, self._planned_at = now_s, here

    def _steer(
        self,
        seen: Telemetry,
        wanted: Point,
        level_m: float,
        now_s: float,
        fence: Fence,
        *,
        berths: bool,
        staying: bool = False,
        pressing: bool = False,
    ) -> Vector:
        place = self._over_floor(seen.position)
        (x, y, z), (vx, vy, _) = place, seen.velocity
        # One tick's age is in the reaction time. Lost messages can make a pose far older.
        late_s = clamp(now_s - seen.pose_s - _USUAL_AGE_S, 0.0, _MAX_RECKONING_S)
        x, y, airframe = x + vx * late_s, y + vy * late_s, self._airframe
        rise_m = level_m - z if self._flies else 0.0
        climb = clamp(_GAIN * rise_m, -airframe.descent_m_s, airframe.climb_m_s)
        speed = math.hypot(vx, vy)
        top_speed = max(airframe.max_speed_m_s, speed, math.hypot(*wanted)) + 1e-6
        limits = fence.limits(x, y, vx, vy, top_speed)
        if fence is self.area and not fence.holds(x, y):
            limits = [*self.region.limits(x, y, vx, vy, top_speed), *limits]
        if limits and min(limits).speed < -_PUSHED_M_S:
            # Speed along the edge would take the lean that the way back needs, above all in wind.
            wanted = capped(wanted, _PUSHED_M_S)
        contour, top_m_s = self.contour, airframe.max_speed_m_s
        if tether := contour and contour.tether((x, y, z), (vx, vy)):
            limits, top_m_s = [*limits, tether], min(top_m_s, TETHERED_M_S)
            wanted = capped(wanted, top_m_s)
        zones = self.separation.keep_outs(seen.position, now_s)
        ranked, self._guessing = limits, any(zone.guessed for zone in zones)
        if zones:
            # On patrol it still hears the world, so the silence is its team-mates' own.
            cut_off = fence is not self.area and self._team.all_silent(now_s)
            if self.urgent or self.stalls > (_CUT_OFF_STALLS if cut_off else _TRAPPED_STALLS):
                zones = [
                    replace(zone, radius_m=min(zone.radius_m, _TIGHT_RADIUS_M))
                    for zone in zones
                    if not zone.guessed
                ]
            wanted_climb, climb = climb, self._gate(place, climb, zones)
            # Kept under its layer it is not where the others expect, so it must leave their pads.
            if stuck := cut_off and staying and climb <= 0.0 < wanted_climb - _GAIN:
                zones = [zone for zone in zones if zone.core and zone.sure]
            elif cut_off:
                zones = [zone for zone in zones if zone.core and not staying]
            dodging = stuck or not cut_off
            cores, wide = self._avoid(
                (x, y, z), (vx, vy), rise_m, zones, top_speed, berths=berths, dodging=dodging
            )
            ranked, limits = limits + _approaches_first(cores) + wide, limits + cores + wide
        if limits:
            wanted = self._keep(wanted, (vx, vy), limits, ranked, top_m_s, pressing)
        else:
            self.limited_by = None
        if contour and not tether:
            if not limits or min(limits).speed >= 0 or math.hypot(*wanted) > _ESCAPE_M_S + 0.1:
                wanted = contour.slowed(x, y, wanted, speed)  # but never a retreat
            climb += contour.rise_m_s(x, y, (vx, vy), wanted)
            climb = clamp(climb, -airframe.descent_m_s, airframe.climb_m_s)
        return wanted[0], wanted[1], climb

    def _keep(
        self,
        wanted: Point,
        velocity: Point,
        limits: list[SpeedLimit],
        ranked: list[SpeedLimit],
        top_m_s: float,
        pressing: bool,
    ) -> Point:
        """The nearest velocity that keeps the limits. `ranked` has them as they give way."""
        broken = first_broken(wanted, limits)
        if broken is None:
            self.limited_by = None
        elif broken.teammate is None:
            self.limited_by = _NEAR_FENCE
        else:
            self.limited_by = Reason(Code.NEAR_TEAMMATE, broken.teammate)
            wanted = self._sidestep(wanted, broken)
        if math.hypot(*velocity) > _BRISK_M_S or math.hypot(*wanted) > _BRISK_M_S:
            wanted, pressing = braking_first(wanted, velocity, limits), False
        # A retreat that the fence blocks could be met by racing along it, which is no safer.
        most_m_s = min(top_m_s, max(math.hypot(*wanted), _ESCAPE_M_S) + 0.1)
        if pressing and self.limited_by is _NEAR_FENCE and min(limits).speed > _PUSHED_M_S:
            wanted = _PRESS * wanted[0], _PRESS * wanted[1]
        return nearest_allowed(wanted, ranked, most_m_s)

    def _avoid(
        self,
        position: Vector,
        velocity: Point,
        rise_m: float,
        zones: Sequence[KeepOut],
        top_speed: float,
        *,
        berths: bool,
        dodging: bool,
    ) -> tuple[list[SpeedLimit], list[SpeedLimit]]:
        """The limits under `top_speed`: of cores and of berths, each the weightiest first."""
        (x, y, z), (vx, vy) = position, velocity
        soon_m = z + clamp(rise_m, -_VERTICAL_LOOKAHEAD_M, _VERTICAL_LOOKAHEAD_M)
        low_m, high_m = (z, soon_m) if z < soon_m else (soon_m, z)
        of_cores: list[SpeedLimit] = []
        of_guesses: list[SpeedLimit] = []
        of_berths: list[SpeedLimit] = []
        of_grown: list[SpeedLimit] = []
        for zone in zones:
            core = zone.core and not (zone.high_m <= low_m or zone.low_m >= high_m)
            berth = berths and zone.berth
            if not (core or berth):
                continue
            dx, dy = offset_to_segment(x, y, zone.start, zone.end)
            distance = math.hypot(dx, dy)
            dx, dy = (dx / distance, dy / distance) if distance > 0.05 else self._escape
            gap_m, closing = distance - zone.radius_m, vx * dx + vy * dy
            repels = dodging and zone.repels(z)
            if not repels and gap_m < -_OVERHEAD_M:
                continue
            if zone.yields:  # each of the two may use half the gap
                gap_m /= 2
                closing = max(
                    closing, (closing - zone.velocity[0] * dx - zone.velocity[1] * dy) / 2
                )
            speed = self._brakes.allowed(gap_m, closing, _RETREAT_M_S if repels else 0.0)
            if speed < top_speed:
                limit = SpeedLimit(speed, dx, dy, zone.owner)
                if core:
                    (of_cores if zone.sure else of_guesses).append(limit)
                if berth:
                    # The wide berths of landing drones would herd the rest above each other into
                    # a corner, where the next to land could not be dodged.
                    (of_berths if zone.yields else of_grown).append(limit)
        return sorted(of_cores) + sorted(of_guesses), sorted(of_berths) + sorted(of_grown)

    def _gate(self, position: Vector, climb: float, zones: Sequence[KeepOut]) -> float:
        """Stop short of a core that is straight above or below, until we are out of its way."""
        x, y, z = position
        for zone in zones:
            # Within this of a core's far side its owner is behind us, and going on is the way out.
            past_m = 0.0 if zone.guessed else self.separation.depth_m
            if climb > 0.0 and z < zone.high_m - past_m:
                gated = clamp(_GAIN * (zone.low_m - z), 0.0, climb)
            elif climb < 0.0 and z > zone.low_m + past_m:
                gated = clamp(_GAIN * (zone.high_m - z), climb, 0.0)
            else:
                continue
            if zone.core and gated != climb:
                distance = math.hypot(*offset_to_segment(x, y, zone.start, zone.end))
                if distance < zone.radius_m - _OVERHEAD_M:
                    climb = gated
        return climb

    def _sidestep(self, wanted: Point, limit: SpeedLimit) -> Point:
        """Spend the speed that a keep-out takes away on going round it.

        Head on, both turn right. A vehicle that keeps stalling tries each side in turn.
        """
        rightward = wanted[0] * limit.y - wanted[1] * limit.x
        speed = math.hypot(*wanted)
        side = -1.0 if rightward < -0.2 * speed else 1.0
        if self.stalls >= 3:
            side = 1.0 if self.stalls // 4 % 2 else -1.0
        toward = max(limit.speed, -speed)
        around = side * math.sqrt(max(0.0, speed * speed - toward * toward))
        return toward * limit.x + around * limit.y, toward * limit.y - around * limit.x
