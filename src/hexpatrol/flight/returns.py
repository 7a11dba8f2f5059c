"""The proof that the autopilots' own returns stay apart, and each vehicle's share of it.

Every link fails at one moment, with each drone anywhere in the airspace on its own layer. Each
flies straight home on that layer, where it meets nobody. The danger is the descent: a drone that is
over its pad already comes down through the layers on which the lower ones still fly. So it waits on
its own layer until the last of them must have passed. Pre-flight holds autopilots to the bounds.

An autopilot returns level. Over a level floor that is its layer, which clears the ground and the
obstacles, and keeps under the ceiling. Over a sloping floor it must first climb to the highest part
of its layer, through those of the others. So only a lone drone may, where the ceiling has room.
"""

import math
from dataclasses import dataclass
from itertools import permutations

import shapely

from hexpatrol.flight.airspace import PAD_ROOM_M, Airspace, farthest_m
from hexpatrol.flight.fleet import Airframe, Fleet
from hexpatrol.flight.motion import Point

FAILSAFE_DELAY_S = 10.0  # the longest from the last message to the start of a return
SETTING_OFF_S = 10.0  # to stop, turn and gather speed, and to slow down at the pad
RETURN_M_S = 3.0  # the slowest that a return covers the ground
EMPTY_BATTERY = 0.05  # where PX4 by default gives up a return and lands
_STRAIGHT = "its straight return can cross a no-fly zone or leave the airspace, so it must land"
_CHOSEN = "the fleet file sets onboard_returns to false, so it must land"
_SLOPING = "its level return would cross its team-mates' layers, which slope, so it must land"


@dataclass(frozen=True)
class Returns:
    """What the autopilots of a fleet do when they are left alone."""

    waits_s: tuple[int, ...]  # by agent: the least time over its pad, on its layer
    refusal: str = ""  # why they land where they are; empty if they return
    needs_detour: bool = False  # the only trouble is that a return is straight

    @property
    def allowed(self) -> bool:
        return not self.refusal


def slowest_return_m_s(airframe: Airframe) -> float:
    return min(RETURN_M_S, airframe.max_speed_m_s)


def fastest_descent_m_s(airframe: Airframe) -> float:
    """The fleet file understates the descent, so the autopilot is allowed more."""
    return 2 * airframe.descent_m_s


def plan_returns(fleet: Fleet, airspace: Airspace) -> Returns:
    """The same answer on every computer, since it needs no vehicle's parameters."""
    vehicles, limits = fleet.vehicles, fleet.limits
    no_waits = (0,) * len(vehicles)
    if not limits.onboard_returns:
        return Returns(no_waits, _CHOSEN)
    if not (relief := airspace.relief).level:
        if len(vehicles) > 1:
            return Returns(no_waits, _SLOPING)
        height_m = relief.floors_m[1] + vehicles[0].altitude_m - relief.lowest_m
        if height_m > limits.ceiling_m:
            return Returns(
                no_waits,
                f"a level return that clears the highest ground could be {math.ceil(height_m)} m "
                "above the lowest, which is over the ceiling, so it must land",
            )
    if not airspace.straight_returns_stay_inside():
        return Returns(no_waits, _STRAIGHT, needs_detour=True)
    waits_s = list(no_waits)
    for lower, upper in permutations(range(len(vehicles)), 2):
        if not 0 < vehicles[lower].altitude_m < vehicles[upper].altitude_m:
            continue
        wait_s = _wait_s(fleet, airspace, lower, upper)
        # The safety layer keeps only the landing reserve beyond the way home.
        endurance_s = fleet.airframe_of(vehicles[upper]).endurance_s
        spare_s = round((limits.landing_battery - EMPTY_BATTERY) * endurance_s)
        if wait_s > spare_s:
            return Returns(
                no_waits,
                f"{vehicles[upper].name} would have to wait {wait_s} s over its pad for "
                f"{vehicles[lower].name} to pass below, and has battery for {spare_s} s, so all "
                "must land. To let them return, raise landing_battery, or move "
                f"{vehicles[upper].name}'s pad out of {vehicles[lower].name}'s way home",
            )
        waits_s[upper] = max(waits_s[upper], wait_s)
    return Returns(tuple(waits_s))


def _wait_s(fleet: Fleet, airspace: Airspace, lower: int, upper: int) -> int:
    """How long `upper` stays on its layer, so that `lower` has passed before it comes too near."""
    below, above, limits = fleet.vehicles[lower], fleet.vehicles[upper], fleet.limits
    home, column = airspace.pads[lower], airspace.pads[upper]
    radius_m = limits.separation_m + PAD_ROOM_M / 2  # neither holds its place exactly
    starts = airspace.region & _shadow(home, column, radius_m, farthest_m(airspace.region, home))
    way_m = farthest_m(starts, home) - (math.dist(home, column) - radius_m)
    passed_s = (
        FAILSAFE_DELAY_S + SETTING_OFF_S + way_m / slowest_return_m_s(fleet.airframe_of(below))
    )
    free_m = above.altitude_m - below.altitude_m - limits.layer_spacing_m
    return max(0, math.ceil(passed_s - free_m / fastest_descent_m_s(fleet.airframe_of(above))))


def _shadow(home: Point, column: Point, radius_m: float, reach_m: float) -> shapely.Polygon:
    """A wedge that holds every point within `reach_m` whose line home passes near `column`."""
    bearing = math.atan2(column[1] - home[1], column[0] - home[0])
    half_angle = math.asin(radius_m / math.dist(home, column))
    angles = [bearing + side * half_angle for side in (-1, 0, 1)]
    far_m = 2 * reach_m  # so that the chords between the corners lie out of reach
    corners = [(home[0] + far_m * math.cos(a), home[1] + far_m * math.sin(a)) for a in angles]
    return shapely.Polygon([home, *corners])
