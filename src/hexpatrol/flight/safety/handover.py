"""The states in which the autopilot or a pilot has the vehicle, and the ways back from them."""

import math

from hexpatrol.flight.beacon import State
from hexpatrol.flight.link import STILL, Mode, Request
from hexpatrol.flight.reasons import Code, Reason
from hexpatrol.flight.safety.drone import NEAR_PAD_M, OFF_LAYER_M, RETRY_S, Drone

_KILL_LIFETIME_S = 5.0  # a kill that arrives when a link comes back is no longer wanted
_STEADY_S = 1.0  # of telemetry, before a link counts as back
_OUR_MODES = (Mode.EXTERNAL, Mode.TAKEOFF)  # in which a vehicle waits for us, for ever


def land(drone: Drone) -> None:
    seen, asked_s = drone.seen, drone.now_s - drone.requested_s
    if drone.last_request is Request.KILL:
        if seen.armed and asked_s > _KILL_LIFETIME_S:
            drone.land_now(Reason(Code.KILL_EXPIRED))
        elif seen.armed and seen.pending is None:
            drone.link.request(Request.KILL)
    elif not drone.senses.heard:
        drone.abandon("the link went silent during landing")
    elif seen.airborne and seen.mode is not Mode.LAND:
        if seen.pending is not Request.LAND and asked_s > RETRY_S:
            drone.request(Request.LAND)
        if seen.mode is Mode.EXTERNAL and drone.waited_s < 3 * RETRY_S:
            drone.send(STILL)  # or PX4 would start its own return
    elif seen.armed and not seen.airborne and asked_s > RETRY_S:
        drone.request(Request.DISARM)


def wait_blind(drone: Drone) -> None:
    if not drone.senses.doubt:
        drone.proceed(Reason(Code.POSE_BACK))
    drone.send(STILL)


def await_failsafe(drone: Drone) -> None:
    seen = drone.seen
    if not (drone.senses.heard and seen.in_touch):
        return
    if seen.mode is Mode.LAND:  # still the landing that we asked for
        drone.enter(State.LANDING, Reason(Code.POSE_BACK))
    elif seen.mode in _OUR_MODES and seen.airborne and not drone.senses.doubt:
        take_back(drone, Request.CONTROL, Reason(Code.POSE_BACK))


def failsafe_is_idle(drone: Drone) -> bool:
    return drone.senses.heard and drone.seen.in_touch and drone.seen.mode in _OUR_MODES


def stand_aside(drone: Drone) -> None:
    # Our heartbeat spares a pilot the link-loss failsafe. But in one of our modes, with nobody
    # steering, that failsafe is what ends the flight.
    if drone.seen.mode in _OUR_MODES:
        drone.vouch(False)
    if drone.sortie.may_reclaim and drone.now_s - drone.senses.silence_s >= _STEADY_S:
        drone.sortie.may_reclaim = False
        x, y, z = drone.place
        cruising = abs(z - drone.vehicle.altitude_m) < OFF_LAYER_M
        away = math.dist((x, y), drone.pad) > 2 * NEAR_PAD_M  # or it is about to land
        if drone.seen.reclaimable and cruising and away and not why_not_ours(drone):
            take_back(drone, Request.RECLAIM, Reason(Code.RECLAIMING))


def why_not_ours(drone: Drone) -> str:
    """Why a vehicle that others fly cannot be taken back now."""
    if not (drone.seen.airborne and drone.seen.armed):
        return "it is not in the air"
    if drone.senses.doubt:
        return drone.senses.doubt
    if not drone.sortie.navigator.region.holds_surely(*drone.position[:2]):
        return "it is on or outside the fence: fly it back in first"
    return drone.seen.conflict


def take_back(drone: Drone, request: Request, reason: Reason) -> None:
    drone.request(request)
    drone.enter(State.RESUMING, reason)


def resume(drone: Drone) -> None:
    seen = drone.seen
    drone.vouch(True)
    if seen.failure or not drone.senses.heard:
        drone.stand_aside(Reason(Code.NOT_REGAINED, seen.failure or "the link went silent"))
    elif seen.pending is None and seen.mode is Mode.EXTERNAL:
        drone.sortie.yaw, drone.sortie.navigator = seen.yaw, drone.new_navigator()
        drone.proceed()
        drone.send(STILL)
