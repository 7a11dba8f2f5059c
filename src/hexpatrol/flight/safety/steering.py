"""The states in which we send the set-points."""

import math
from functools import partial

from hexpatrol.flight.beacon import State
from hexpatrol.flight.link import STILL, TAKEOFF_HEIGHT_M, Vector
from hexpatrol.flight.reasons import Code, Event, Reason
from hexpatrol.flight.safety.contour import Contour
from hexpatrol.flight.safety.drone import NEAR_PAD_M, PLANNING_S, Drone
from hexpatrol.flight.safety.rotation import HANDOVER_M
from hexpatrol.flight.safety.sortie import Goal

_OVER_PAD_M = 2.0
_CENTRED_M, _CENTRING_S = 0.8, 6.0
_ON_LAYER_M = 1.0
_ANNOUNCE_RELIEF_S = 5.0
_AT_POST_M = 3.0
_DETOURS = 5  # each takes 10 s or more
_LIMIT_LOG_S = 10.0
_CALM_S = 1.0  # without a sign of a glitch, before it is over


class Steering:
    def __init__(self, drone: Drone) -> None:
        self._drone = drone
        self.step_s = 0.0  # how long the policy's commands are meant to be held

    def climb(self) -> None:
        drone = self._drone
        if abs(drone.place[2] - drone.sortie.level_m) < _ON_LAYER_M:
            drone.proceed()
        self._stay(berths=False)

    def transit(self) -> None:
        drone = self._drone
        sortie, here = drone.sortie, drone.position[:2]
        post = sortie.post if sortie.relieves is None else drone.team.posts.get(sortie.relieves)
        if post is None:
            post, arrived = drone.airspace.entry(drone.index), True
        else:
            # Each time that it is held up, it settles for further off.
            near_m = drone.limits.separation_m + HANDOVER_M * max(1, sortie.navigator.stalls)
            arrived = math.dist(here, post) < near_m
        if arrived and sortie.navigator.area.holds(*here):
            sortie.post = None
            drone.enter(State.PATROL, Reason(Code.ON_STATION))
            self.patrol()
        else:
            self._fly(sortie.navigator.travel(drone.seen, post, sortie.level_m, drone.now_s))

    def patrol(self) -> None:
        drone = self._drone
        sortie = drone.sortie
        if drone.waited_s > _ANNOUNCE_RELIEF_S:
            sortie.relieves = None
        if self._expired_s() > 0:
            sortie.spot, sortie.relieves = drone.stopping_point(), None
            drone.enter(State.HOLD, Reason(Code.COMMAND_EXPIRED))
            self._stay(berths=True)
        elif (navigator := sortie.navigator).follower.active:
            if navigator.follower.detours > _DETOURS:
                drone.alert(Reason(Code.ROUTE_BLOCKED))
            speed_m_s = math.hypot(*sortie.command)
            self._fly(navigator.follow(drone.seen, speed_m_s, sortie.level_m, drone.now_s))
        else:
            self._fly(navigator.cruise(drone.seen, sortie.command, sortie.level_m, drone.now_s))

    def investigate(self) -> None:
        drone = self._drone
        sortie, callout = drone.sortie, drone.sortie.callout
        assert callout is not None
        # Once there, it may make way for a team-mate without leaving its watch.
        near_m = drone.limits.separation_m if drone.reason.code is Code.WATCHING else _AT_POST_M
        there = math.dist(drone.position[:2], callout.post) < near_m
        reason = Reason(Code.WATCHING if there else Code.RESPONDING, str(callout.alarm))
        if reason != drone.reason:
            drone.enter(State.INVESTIGATE, reason)
        if there:
            sortie.spot = callout.post
            self._stay(berths=False)
        else:
            travel = sortie.navigator.travel
            self._fly(travel(drone.seen, callout.post, sortie.level_m, drone.now_s, hurry=True))

    def hold(self) -> None:
        drone = self._drone
        if drone.sortie.goal is Goal.PATROL:
            if self._expired_s() <= 0:
                drone.enter(State.PATROL, Reason(Code.COMMANDS_BACK))
            elif self._expired_s() > drone.limits.hold_timeout_s:
                drone.pursue(Goal.HOME, Reason(Code.POLICY_SILENT))
        self._stay(berths=True)

    def fly_home(self) -> None:
        drone = self._drone
        sortie = drone.sortie
        if math.dist(drone.position[:2], drone.pad) < NEAR_PAD_M:
            sortie.spot = drone.pad
            drone.enter(State.DESCEND, drone.reason)
            self.descend()
        else:
            self._fly(sortie.navigator.travel(drone.seen, drone.pad, sortie.level_m, drone.now_s))

    def descend(self) -> None:
        """We fly it down through the layers. Only the last metres are the autopilot's."""
        drone = self._drone
        sortie, (x, y, z) = drone.sortie, drone.place
        self._mind_pad()
        off_m, contour = math.dist((x, y), sortie.spot), sortie.navigator.contour
        if contour and any(math.dist(at, drone.pad) >= NEAR_PAD_M for at in ((x, y), sortie.spot)):
            self._descend_afield(contour)
            return
        if self._lands_anywhere():
            ground_m = max(0.0, *(vehicle.pad.height_m for vehicle in drone.fleet.vehicles))
            placed = True
        else:
            ground_m, placed = drone.vehicle.pad.height_m, off_m < _OVER_PAD_M
        if not drone.airspace.relief.plain:  # its own pad's, in heights over the floor
            ground_m = drone.vehicle.pad.height_m - (drone.position[2] - z)
        sortie.level_m = ground_m + (TAKEOFF_HEIGHT_M - 1 if placed else 2 * TAKEOFF_HEIGHT_M)
        if not placed and off_m < NEAR_PAD_M:
            sortie.level_m = max(ground_m + TAKEOFF_HEIGHT_M, min(z, sortie.level_m))
        low = z < ground_m + TAKEOFF_HEIGHT_M + 1 or not drone.vehicle.flies
        if (
            (placed and low and self._has_settled(off_m))
            or not drone.seen.airborne
            or self._must_hand_over()
        ):
            drone.land_now(drone.reason)
            drone.send(STILL)
        else:
            self._stay(berths=False)

    def _mind_pad(self) -> None:
        """A team-mate that has come down on our pad will not leave it."""
        drone = self._drone
        if drone.sortie.goal is Goal.HOME and drone.is_due(Goal.HOME, PLANNING_S):
            pad = (*drone.pad, drone.vehicle.pad.height_m)
            if name := drone.sortie.navigator.parked_on(pad, drone.now_s):
                drone.pursue(Goal.LAND, Reason(Code.PAD_TAKEN, name))
                drone.alert(drone.reason)

    def _descend_afield(self, contour: Contour) -> None:
        """Away from its pad the ground is uncertain, so all that is low is the autopilot's."""
        drone = self._drone
        sortie, (x, y, z) = drone.sortie, drone.position
        sortie.level_m = contour.clear_m
        if not drone.seen.airborne or self._must_hand_over():
            drone.land_now(drone.reason)
            drone.send(STILL)
            return
        is_clear = partial(sortie.navigator.way_down_is_clear, now_s=drone.now_s)
        if (
            self._lands_anywhere()
            and drone.is_due(State.DESCEND, PLANNING_S)
            and not is_clear((*sortie.spot, z))
        ):
            places = contour.landing_places(x, y)
            clear = (place for place in places if is_clear((*place, z), spare_m=_OVER_PAD_M))
            sortie.spot = next(clear, sortie.spot)
        self._stay(berths=False)

    def ride_out_glitch(self) -> None:
        drone = self._drone
        sortie, pose = drone.sortie, drone.senses.pose
        if drone.now_s - sortie.glitch_seen_s >= _CALM_S:
            drone.proceed(Reason(Code.POSE_BACK))
            drone.send(STILL)
        elif pose.jumped:
            drone.send(STILL)
        else:
            self._fly(sortie.navigator.keep_clear(drone.seen, drone.now_s))

    def _has_settled(self, off_m: float) -> bool:
        """The autopilot lands where it is given the drone, and the next go needs it on its pad."""
        drone, sortie = self._drone, self._drone.sortie
        sortie.low_s = min(sortie.low_s, drone.now_s)
        hurried = sortie.goal is Goal.LAND or sortie.reserve.urgent or not drone.vehicle.flies
        return hurried or off_m < _CENTRED_M or drone.now_s - sortie.low_s > _CENTRING_S

    def _lands_anywhere(self) -> bool:
        sortie = self._drone.sortie
        return sortie.goal is Goal.LAND or sortie.reserve.stranded

    def _must_hand_over(self) -> bool:
        """A failsafe would turn our descent into a return, but not the autopilot's landing."""
        drone = self._drone
        stopped = math.hypot(*drone.seen.velocity[:2]) < 1
        return (
            self._lands_anywhere()
            and stopped
            and drone.sortie.navigator.way_down_is_clear(drone.position, drone.now_s)
        )

    def _expired_s(self) -> float:
        """How long ago the policy's last command expired."""
        drone = self._drone
        return drone.sortie.unanswered_s - self.step_s - drone.limits.command_timeout_s

    def _stay(self, *, berths: bool) -> None:
        drone = self._drone
        sortie = drone.sortie
        stay = sortie.navigator.stay
        self._fly(stay(drone.seen, sortie.spot, sortie.level_m, drone.now_s, berths=berths))

    def _fly(self, velocity: Vector) -> None:
        drone = self._drone
        if math.hypot(velocity[0], velocity[1]) > 0.5:
            drone.sortie.yaw = math.atan2(velocity[1], velocity[0])
        drone.send(velocity)
        cause = drone.sortie.navigator.limited_by
        if cause and drone.is_due(cause, _LIMIT_LOG_S):
            drone.record(Event.LIMIT, cause)
