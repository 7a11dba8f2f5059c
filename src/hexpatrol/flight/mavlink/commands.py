"""The requests of the safety layer, as tasks that go on until telemetry shows their effect."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.link import NEVER, TAKEOFF_HEIGHT_M, Mode, Request
from hexpatrol.flight.mavlink.tasks import LinkError, Task
from hexpatrol.flight.motion import capped

if TYPE_CHECKING:
    from hexpatrol.flight.mavlink.link import MavlinkLink

RETRY_S = 0.5
GIVE_UP_S = 15.0
CLIMB_M_S = 1.5
FORCE = 21196
_HOLD_GAIN, _HOLD_M_S = 1.0, 3.0  # m/s for each metre from where it lifted off, and at most
_PRIMING_S = 1.0, 2.5  # ten set-points, on a fast link and on a thin one
_RECLAIM_S = 4.0
_LISTEN_S = 2.0
_FORGETS_STATION_S = 40.0  # the longest that we wait for PX4 to miss a ground station again
_ARM_DISARM = mavlink.MAV_CMD_COMPONENT_ARM_DISARM


def pursue(link: MavlinkLink, request: Request) -> Task[None]:
    tasks: dict[Request, Callable[[], Task[None]]] = {
        Request.TAKE_OFF: lambda: _take_off(link),
        Request.CONTROL: lambda: _take_control(link),
        Request.RECLAIM: lambda: _reclaim(link),
        Request.LAND: lambda: enter(link, Mode.LAND),
        Request.DISARM: lambda: _disarm(link),
        Request.KILL: lambda: _kill(link),
    }
    return tasks[request]()


def enter(link: MavlinkLink, mode: Mode) -> Task[None]:
    def meanwhile(sent: bool) -> None:
        streams = Mode.EXTERNAL in (mode, link.status.mode)
        if streams and link.profile.climbs_on_setpoints:
            link.bridge()
        if sent or (streams and mode is Mode.EXTERNAL):
            link.authority.expect(mode, link.now_s, commanded=sent)

    def reached() -> bool:
        return link.status.mode is mode and not link.authority.awaits_other_than(mode, link.now_s)

    command = mavlink.MAV_CMD_DO_SET_MODE, 1, *link.profile.mode_commands[mode]
    yield from _insist(link, reached, command, meanwhile)
    link.prompt(mavlink.MAVLINK_MSG_ID_RC_CHANNELS)  # has the pilot's switch moved meanwhile?


def stand_idle(link: MavlinkLink, without_hold: Mode | None = None) -> Task[None]:
    """PX4 judges arming for its present mode, and after a flight that is one that cannot arm.

    An autopilot that has no Hold enters `without_hold`, or else is left as it is.
    """
    status = link.status

    def idle() -> bool:
        return status.armed or status.mode not in (Mode.EXTERNAL, Mode.RETURN, Mode.LAND)

    def meanwhile(sent: bool) -> None:
        if sent:
            link.authority.expect(Mode.HOLD, link.now_s, commanded=True)

    if hold := link.profile.mode_commands.get(Mode.HOLD):
        yield from _insist(link, idle, (mavlink.MAV_CMD_DO_SET_MODE, 1, *hold), meanwhile)
    elif without_hold is not None and not idle():
        yield from enter(link, without_hold)


def ask_why_not(link: MavlinkLink) -> Task[str]:
    """Have a disarmed autopilot run its arming checks, and return its own words."""
    status, began_s, passed = link.status, link.now_s, link.status.may_arm
    for _ in range(3):
        link.channel.send_command(mavlink.MAV_CMD_RUN_PREARM_CHECKS)
        yield from pause(link, RETRY_S)
        # Only now, as a missing ground station may be the very thing that it objects to.
        if link.profile.speaks_to_stations_only and not status.armed:
            link.channel.send_heartbeat(mavlink.MAV_TYPE_GCS)
        yield from pause(link, _LISTEN_S)
        if status.said_since(began_s):
            break
    words = status.said_since(began_s)
    # If our heartbeat has cured it, the next check must not pass on that.
    while link.profile.speaks_to_stations_only and status.may_arm and not passed:
        if status.armed or link.now_s - began_s > _FORGETS_STATION_S:
            break
        yield
    return words


def _refusal(problem: str, autopilots_words: str) -> LinkError:
    return LinkError(f"{problem}: {autopilots_words}" if autopilots_words else problem)


def pause(link: MavlinkLink, seconds: float) -> Task[None]:
    ends_s = link.now_s + seconds
    while link.now_s < ends_s:
        yield


def _insist(
    link: MavlinkLink,
    reached: Callable[[], bool],
    command: tuple[float, ...],
    meanwhile: Callable[[bool], None] = lambda sent: None,
    blind: bool = False,
) -> Task[None]:
    """Repeat `command` until telemetry shows its effect. An acknowledgement proves nothing.

    Unless `blind`, each attempt leaves in the poll that brings a heartbeat, so that it cannot undo
    a takeover of which we have yet to hear. A blind command goes out whatever old telemetry says.
    """
    began_s, sent_s, attempts, answer = link.now_s, NEVER, 0, "no answer"
    while not reached() or (blind and not attempts):
        for message in link.arrived:
            if message.get_msgId() == 77 and message.command == command[0]:
                answer = f"refused (result {message.result})" if message.result else "no effect"
        if link.now_s - began_s > GIVE_UP_S:
            raise _refusal(answer, link.status.said_since(began_s))
        due = link.now_s - sent_s >= RETRY_S
        clear = link.status.heard_s == link.now_s
        sends = due and (blind or (clear and not link.authority.pilot_may_be_switching(link.now_s)))
        if sends:
            link.channel.send_command(int(command[0]), *command[1:], attempt=attempts)
            sent_s, attempts = link.now_s, attempts + 1
        elif due:
            if link.status.armed and link.status.mode_channel:
                link.prompt(mavlink.MAVLINK_MSG_ID_RC_CHANNELS)
            link.prompt(mavlink.MAVLINK_MSG_ID_HEARTBEAT)
        meanwhile(sends)
        yield


def _take_control(link: MavlinkLink) -> Task[None]:
    if not link.status.armed:
        raise LinkError("the vehicle is not armed")
    yield from enter(link, Mode.EXTERNAL)


def _reclaim(link: MavlinkLink) -> Task[None]:
    """Set-points end only the failsafe that their absence began, and never a pilot's mode."""
    began_s = link.now_s
    while link.status.mode is not Mode.EXTERNAL:
        if not link.reclaimable or link.now_s - began_s > _RECLAIM_S:
            raise LinkError("its failsafe goes on")
        link.bridge()
        link.authority.expect(Mode.EXTERNAL, link.now_s, commanded=False)
        yield


def _disarm(link: MavlinkLink) -> Task[None]:
    status = link.status
    if status.touched_down:  # it believes that it flies, and would refuse
        forced = _ARM_DISARM, 0, FORCE
        yield from _insist(link, lambda: not (status.armed and status.touched_down), forced)
    yield from _insist(link, lambda: not status.armed, (_ARM_DISARM, 0, 0))


def _kill(link: MavlinkLink) -> Task[None]:
    return _insist(link, lambda: not link.status.armed, (_ARM_DISARM, 0, FORCE), blind=True)


def _take_off(link: MavlinkLink) -> Task[None]:
    """PX4 climbs in Offboard, where our death starts a failsafe. In Takeoff it would hover."""
    status, streams = link.status, link.profile.climbs_on_setpoints
    if status.airborne:
        raise LinkError("the vehicle is already flying")
    if not (status.has_fix and status.estimator_ok and link.now_s - status.pose_s < 1):
        raise LinkError("the vehicle has no position")
    *start, top_m = status.position
    top_m += TAKEOFF_HEIGHT_M
    # Disarmed, PX4 enters Offboard without any set-point, and its simulator then stalls for good.
    primed_s = link.now_s + streams * _PRIMING_S[link.thin]
    while link.now_s < primed_s:
        link.bridge()
        yield
    yield from enter(link, Mode.EXTERNAL)
    yield from _arm(link)
    if not streams:
        command = mavlink.MAV_CMD_NAV_TAKEOFF, *[0.0] * 6, TAKEOFF_HEIGHT_M
        yield from _insist(link, lambda: status.airborne or not status.armed, command)
    began_s = link.now_s
    # The height at which it armed may have drifted from the one that we saw.
    while status.position[2] < top_m - 1 or not status.airborne:
        if not status.armed or link.now_s - began_s > GIVE_UP_S:
            problem = "it did not climb" if status.armed else "it disarmed"
            raise _refusal(problem, status.said_since(began_s))
        if streams:
            # Told only to climb, PX4 goes with the wind until its integrator has caught up.
            (x, y), (east, north, _) = start, status.position
            back = capped((_HOLD_GAIN * (x - east), _HOLD_GAIN * (y - north)), _HOLD_M_S)
            link.bridge((*back, CLIMB_M_S))
        yield


def _arm(link: MavlinkLink) -> Task[None]:
    def meanwhile(sent: bool = False) -> None:
        if link.profile.climbs_on_setpoints:
            link.bridge()

    try:
        yield from _insist(link, lambda: link.status.armed, (_ARM_DISARM, 1), meanwhile)
    except LinkError as error:
        if link.status.said_since(link.now_s - GIVE_UP_S):
            raise
        asking = link.start(ask_why_not(link))
        while not asking.done:
            meanwhile()
            yield
        raise _refusal(str(error), asking.result()) from None
