"""A vehicle's side of an alarm: offering to go, going, and rejoining the patrol."""

import math
from collections.abc import Sequence
from itertools import pairwise

from hexpatrol.flight.alarms.messages import Callout
from hexpatrol.flight.beacon import State
from hexpatrol.flight.link import NEVER
from hexpatrol.flight.reasons import Code, Reason
from hexpatrol.flight.safety.drone import Drone
from hexpatrol.flight.safety.fitness import way_home_s
from hexpatrol.flight.safety.rotation import LAUNCH_S
from hexpatrol.flight.safety.sortie import Goal

_OFFER_S = 1.0  # how long one holds
_SPARE_S = 15.0  # of battery, so that it does not turn back at the first delay
_BOUND_FOR_PATROL = State.CLIMB, State.TRANSIT, State.PATROL


class Responding:
    def __init__(self, drone: Drone) -> None:
        self._drone = drone
        self.offers: tuple[tuple[int, float | None], ...] = ()
        self._callouts: Sequence[Callout] = ()
        self._heard_s = self._offered_s = NEVER

    def hear(self, callouts: Sequence[Callout], now_s: float) -> None:
        self._callouts, self._heard_s = callouts, now_s

    def mind(self) -> None:
        drone = self._drone
        if not (self._callouts or self.offers or drone.sortie.callout):
            return
        # Cut off from the world, it must stop where its team-mates last heard it.
        if drone.now_s - self._heard_s > drone.limits.command_timeout_s:
            self._callouts = ()
        own = next((each for each in self._callouts if each.responder == drone.index), None)
        if (taken := drone.sortie.callout) and not (own and own[:2] == taken[:2]):
            self._rejoin()
        if own and self._arrival_s(own) is not None:
            self._go(own)
        waiting = [each for each in self._callouts if each.responder is None]
        asked = [each.alarm for each in waiting]
        if asked != [alarm for alarm, _ in self.offers] or drone.now_s - self._offered_s > _OFFER_S:
            self._offered_s = drone.now_s
            self.offers = tuple((each.alarm, self._arrival_s(each)) for each in waiting)

    def _is_free(self) -> bool:
        drone, sortie = self._drone, self._drone.sortie
        if sortie.callout or drone.closing:
            return False
        if drone.state is State.STANDBY:
            return sortie.way_up_clear and sortie.rotation.may_be_called(drone.started, drone.now_s)
        return drone.state in _BOUND_FOR_PATROL and sortie.goal is Goal.PATROL

    def _arrival_s(self, callout: Callout) -> float | None:
        """None unless it may go, and has the battery to watch and to get home from there."""
        drone, sortie, airframe = self._drone, self._drone.sortie, self._drone.airframe
        if not (self._is_free() and sortie.navigator.area.holds(*callout.post)):
            return None
        (x, y, z), layer_m = drone.place, drone.vehicle.altitude_m
        route = [(x, y), *drone.airspace.route((x, y), callout.post)]
        legs_m = [(bx - ax, by - ay) for (ax, ay), (bx, by) in pairwise(route)]
        speed_m_s = airframe.max_speed_m_s
        arrival_s = sortie.wind.seconds_over(legs_m, speed_m_s)
        if contour := sortie.navigator.contour:
            arrival_s += contour.delay_s(legs_m, callout.post)
        # Turning round costs as much as several seconds of flight.
        (east_m, north_m), (vx, vy, _) = legs_m[0], drone.seen.velocity
        scale = speed_m_s / (math.hypot(east_m, north_m) or math.inf)
        change_m_s = math.hypot(east_m * scale - vx, north_m * scale - vy)
        arrival_s += change_m_s**2 / (2 * airframe.braking_m_s2 * speed_m_s)
        if drone.vehicle.flies:
            arrival_s += max(layer_m - z, 0.0) / airframe.climb_m_s
        arrival_s += LAUNCH_S * (drone.state is State.STANDBY)
        home_s, _ = way_home_s(drone, (*callout.post, layer_m))
        slack_s = drone.senses.battery.reserve(home_s).slack_s
        return round(arrival_s, 1) if slack_s > arrival_s + callout.watch_s + _SPARE_S else None

    def _go(self, callout: Callout) -> None:
        drone, sortie = self._drone, self._drone.sortie
        reason = Reason(Code.RESPONDING, str(callout.alarm))
        sortie.callout, sortie.relieves, sortie.post = callout, None, None
        drone.pursue(Goal.PATROL, reason)
        if drone.state is State.STANDBY:
            drone.enter(State.LAUNCH, reason)

    def _rejoin(self) -> None:
        drone, sortie = self._drone, self._drone.sortie
        sortie.callout, sortie.unanswered_s = None, 0.0
        if drone.state is State.LAUNCH:
            drone.enter(State.STANDBY, Reason(Code.GO))
        else:
            drone.pursue(Goal.PATROL, Reason(Code.REJOINING))
