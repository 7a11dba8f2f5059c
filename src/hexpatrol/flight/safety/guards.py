"""What can end any state in the air: a pilot, a failsafe, a restart or a bad position."""

from hexpatrol.flight.beacon import STEERED, State
from hexpatrol.flight.link import Mode, Request
from hexpatrol.flight.reasons import Code, Event, Reason
from hexpatrol.flight.safety.drone import RETRY_S, Drone
from hexpatrol.flight.safety.sortie import Goal

_AT_ONCE_S = 2.0  # two events this close are cause and effect
_MAX_LANDINGS_KEPT = 2  # past that it would be a fight
_GLITCHES, _GLITCHES_S = 3, 60.0  # so many in so long send it home


def guard_flight(drone: Drone) -> None:
    seen = drone.seen
    _report(drone)
    if not (seen.armed or seen.airborne or _is_settling(drone)):
        drone.link.cancel()
        drone.enter(State.GROUNDED, _why_down(drone))
    elif drone.state is State.OVERRIDDEN:
        _watch_others_fly(drone)
    elif seen.boots != drone.at_entry.boots:
        drone.stand_aside(Reason(Code.RESTARTED))
    elif not seen.mode_asked and (seen.armed or drone.state is not State.LANDING):
        _give_way(drone, _who_has_it(drone))
    elif drone.state in STEERED and seen.mode is not Mode.EXTERNAL:
        drone.stand_aside(Reason(Code.NOT_REGAINED, f"it is in {seen.mode_name}"))
    elif drone.state in STEERED or drone.state in (State.BLIND, State.GLITCH):
        _guard_pose(drone)


def _is_settling(drone: Drone) -> bool:
    return drone.state in (State.TAKEOFF, State.LANDING) and (
        drone.seen.pending is Request.TAKE_OFF or drone.waited_s < RETRY_S
    )


def _report(drone: Drone) -> None:
    seen = drone.seen
    for warning in seen.warnings:
        drone.record(Event.AUTOPILOT, Reason(Code.AUTOPILOT_WARNS, warning))
    if seen.failsafe_s - drone.senses.before.failsafe_s > _AT_ONCE_S:
        drone.record(Event.FAILSAFE, Reason(Code.FAILSAFE_REPORTED, seen.mode_name))
    if seen.touched_down:
        drone.alert(Reason(Code.MOTORS_RUN_ON))


def _why_down(drone: Drone) -> Reason:
    if drone.state is State.TAKEOFF:
        return Reason(Code.TAKEOFF_FAILED, drone.seen.failure or "it disarmed")
    if drone.reason.code is Code.TAKEOFF_FAILED:
        return drone.reason
    return Reason(Code.DOWN, str(drone.reason))


def _who_has_it(drone: Drone) -> Reason:
    seen, senses = drone.seen, drone.senses
    if seen.overruled:
        return Reason(Code.PILOT_OVERRULED, seen.mode_name)
    if seen.mode_name == senses.before.mode_name:
        return Reason(Code.SWITCH_MOVED)
    return Reason(Code.FAILSAFE_ACTED if _by_failsafe(drone) else Code.MODE_CHANGED, seen.mode_name)


def _by_failsafe(drone: Drone) -> bool:
    seen, since_s = drone.seen, drone.now_s - _AT_ONCE_S
    return seen.switched_s < since_s < seen.failsafe_s and seen.mode is not Mode.MANUAL


def _give_way(drone: Drone, reason: Reason) -> None:
    sortie, by_failsafe = drone.sortie, reason.code is Code.FAILSAFE_ACTED
    # After a long silence it is far on its way home, and is best left to finish.
    landing = sortie.goal is Goal.LAND and drone.state is not State.FAILSAFE
    turned_back = by_failsafe and landing and drone.seen.mode in (Mode.RETURN, Mode.HOLD)
    if turned_back and sortie.landings_kept < _MAX_LANDINGS_KEPT:
        sortie.landings_kept += 1
        drone.land_now(Reason(Code.LANDING_KEPT, reason.detail))
        drone.alert(drone.reason)
        return
    after_silence = drone.now_s - drone.senses.silence_s < _AT_ONCE_S
    sortie.may_reclaim = by_failsafe and after_silence and drone.state is State.BLIND
    drone.stand_aside(reason)
    if by_failsafe:
        drone.alert(reason)


def _watch_others_fly(drone: Drone) -> None:
    seen, before = drone.seen, drone.senses.before
    if seen.mode_name != before.mode_name or (seen.overruled and not before.overruled):
        drone.sortie.may_reclaim = False
        drone.enter(State.OVERRIDDEN, _who_has_it(drone))
    elif drone.reason.code is Code.MODE_CHANGED and drone.waited_s < _AT_ONCE_S:
        if _by_failsafe(drone):  # its words can follow its heartbeat
            _give_way(drone, Reason(Code.FAILSAFE_ACTED, seen.mode_name))
    elif drone.reason.code is Code.FAILSAFE_ACTED and seen.touched_down:
        drone.land_now(drone.reason)
    if drone.reason.code is Code.PILOT_OVERRULED:
        drone.alert(drone.reason)


def _guard_pose(drone: Drone) -> None:
    senses, sortie = drone.senses, drone.sortie
    if senses.pose.failed and senses.heard:
        drone.land_now(Reason(Code.ESTIMATE_FAILED))
        drone.alert(drone.reason)
    elif senses.pose.glitch and senses.fresh:
        sortie.glitch_seen_s = drone.now_s
        if drone.state is not State.GLITCH:
            _begin_glitch(drone)
    elif senses.doubt:
        if drone.state is not State.BLIND:
            drone.enter(State.BLIND, Reason(Code.POSE_EXPIRED))
    elif drone.seen.conflict and sortie.goal in (Goal.PATROL, Goal.HOLD):
        drone.pursue(Goal.HOME, Reason(Code.CONFLICT, drone.seen.conflict))


def _begin_glitch(drone: Drone) -> None:
    sortie = drone.sortie
    drone.enter(State.GLITCH, Reason(Code.GPS_GLITCH, drone.senses.pose.glitch))
    sortie.glitches_s = [s for s in sortie.glitches_s if drone.now_s - s < _GLITCHES_S]
    sortie.glitches_s.append(drone.now_s)
    if len(sortie.glitches_s) >= 2 * _GLITCHES:
        drone.land_now(Reason(Code.GLITCHES_RECUR))
        drone.alert(drone.reason)
    elif len(sortie.glitches_s) >= _GLITCHES and sortie.goal is Goal.PATROL:
        drone.retire(Reason(Code.GLITCHES_RECUR))
        drone.alert(sortie.why)
