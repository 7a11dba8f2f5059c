"""A short flight that shows whether a simulated autopilot behaves as the link expects."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink
from shapely import Polygon, box

from hexpatrol.errors import UserError
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.connect import open_links
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import Clock, Mode, Request
from hexpatrol.flight.mavlink.channel import Channel
from hexpatrol.flight.mavlink.commands import pause, stand_idle
from hexpatrol.flight.mavlink.frames import FleetFrame
from hexpatrol.flight.mavlink.link import MavlinkLink
from hexpatrol.flight.mavlink.missions import FENCE, download, same_fence, upload_fence
from hexpatrol.flight.mavlink.parameters import read_parameters, set_parameters
from hexpatrol.flight.mavlink.port import Port
from hexpatrol.flight.mavlink.profiles import PROFILES, PX4
from hexpatrol.flight.mavlink.status import Status
from hexpatrol.flight.mavlink.tasks import LinkError, Task
from hexpatrol.flight.mavlink.truth import TRUTH_MESSAGES, TrueState, read_true_state
from hexpatrol.flight.preflight.inspection import Inspector, Report, identify
from hexpatrol.flight.preflight.preparation import Wait, complete, prepare
from hexpatrol.settings import validate
from hexpatrol.sites.geo import GeoFrame

LAYER_M = 10.0
SPEED_M_S = 2.0
LEG_S = 4.0
TOLERANCE_DEG = 20.0
FIX_WAIT_S = 90.0
SETTLE_S = 10.0
PROOFS = 3  # true states that must agree with the estimate
AGREEMENT_M = 10.0
_LIMITS = {"takeoff_battery": 0.3}  # PX4's simulated battery runs down to a half
_MAY_BE_REAL = "this may be a real aircraft"


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


class Simulator(NamedTuple):
    """A vehicle that has shown itself to be simulated, and where it stands."""

    connection: str
    system_id: int
    autopilot: str
    latitude: float
    longitude: float
    amsl_m: float
    battery_cells: int


def find_simulator(connection: str, system_id: int, clock: Clock, wait: Wait) -> Simulator:
    """Refuses a vehicle that does not prove to be simulated. Changes no setting."""
    _fleet(Simulator(connection, system_id, "px4", 0, 0, 0, 1))  # checks the first two
    if connection.startswith("serial:"):
        raise UserError("conformance flies simulators only, and a serial port leads to hardware")
    status = Status(PX4, FleetFrame(GeoFrame(0.0, 0.0), 0.0, (0.0, 0.0)), None)
    channel = Channel(Port(connection, clock), system_id, None, None)
    with _visiting(MavlinkLink(channel, status, clock), wait) as link:
        return complete([(link, _probe(link))], wait)[0]


@contextmanager
def _visiting(link: MavlinkLink, wait: Wait) -> Iterator[MavlinkLink]:
    with closing(link):
        try:
            yield link
        finally:
            link.streams.release()
            _pause(link, 1.0, wait)  # for those commands to arrive


def _pause(link: MavlinkLink, seconds: float, wait: Wait) -> None:
    complete([(link, pause(link, seconds))], wait)


def _await(link: MavlinkLink, reached: Callable[[], object], limit_s: float) -> Task[bool]:
    ends_s = link.now_s + limit_s
    while not reached():
        if link.now_s > ends_s:
            return False
        yield
    return True


def _probe(link: MavlinkLink) -> Task[Simulator]:
    status, silence = link.status, (yield from identify(link))
    if status.heartbeat is None:
        raise UserError(silence)
    names = {profile.identity: name for name, profile in PROFILES.items()}
    autopilot = names.get(status.heartbeat.autopilot, "px4")
    status.profile = PROFILES[autopilot]
    if status.wrong_type:
        raise UserError(f"system {link.channel.system_id}: {status.wrong_type}")
    yield from _true_state(link, autopilot)
    yield from _refuse_hardware(link, autopilot)

    def placed() -> bool:
        return status.has_fix and status.estimator_ok and {1, 33} <= status.latest.keys()

    if not (yield from _await(link, placed, FIX_WAIT_S)):
        raise UserError(f"the simulator has no position after {FIX_WAIT_S:g} s")
    if status.armed or link.conflict:
        raise UserError(link.conflict or "the simulated vehicle is armed: land it first")
    yield from _await(link, lambda: status.may_arm, SETTLE_S)
    for _ in range(PROOFS):
        truth, place = (yield from _true_state(link, autopilot)), status.latest[33]
        here = FleetFrame(GeoFrame(place.lat / 1e7, place.lon / 1e7), 0.0, (0.0, 0.0))
        offset = (
            *here.to_map(truth.latitude_e7, truth.longitude_e7),
            truth.amsl_m - place.alt / 1000,
        )
        if not math.hypot(*offset) <= AGREEMENT_M:
            raise UserError(
                f"{_MAY_BE_REAL}: its simulator is {math.hypot(*offset):,.0f} m from where its "
                "autopilot believes it is"
            )
    cells = round(status.latest[1].voltage_battery / 4100)
    where = place.lat / 1e7, place.lon / 1e7, place.alt / 1000
    return Simulator(
        link.channel.port.connection, link.channel.system_id, autopilot, *where, max(1, cells)
    )


def _true_state(link: MavlinkLink, autopilot: str) -> Task[TrueState]:
    """The next one. PX4 answers only if its simulator has moved on since the last."""
    message_id, ends_s = TRUTH_MESSAGES[autopilot], link.now_s + SETTLE_S
    while link.now_s < ends_s:
        link.prompt(message_id, 0.5)
        yield
        for message in link.arrived:
            if message.get_msgId() == message_id and (truth := read_true_state(message)):
                return truth
    name = mavlink.mavlink_map[message_id].msgname
    raise UserError(f"{_MAY_BE_REAL}: it does not send {name}, a running simulator's true state")


def _refuse_hardware(link: MavlinkLink, autopilot: str) -> Task[None]:
    """Both firmwares can also run their simulator on a flight controller, and send its state."""
    if link.status.heartbeat.base_mode & mavlink.MAV_MODE_FLAG_HIL_ENABLED:
        raise UserError(f"{_MAY_BE_REAL}: it is a flight controller in hardware-in-the-loop mode")
    if autopilot == "arducopter":
        # The other name is always there, which tells a missing parameter from a silent link.
        found = yield from read_parameters(link, [("SIM_OH_MASK",), ("FS_OPTIONS",)])
        if not found:
            raise UserError(f"{_MAY_BE_REAL}: it does not answer for its parameters")
        if "SIM_OH_MASK" in found and found["SIM_OH_MASK"].value:
            raise UserError(f"{_MAY_BE_REAL}: its SIM_OH_MASK passes outputs on to real motors")


def _fleet(simulator: Simulator) -> Fleet:
    vehicle = {
        "name": "conformance",
        "altitude_m": LAYER_M,
        "pad": {"x": 0, "y": 0},
        "airframe": "simulated",
        **{key: getattr(simulator, key) for key in ("connection", "system_id", "autopilot")},
    }
    data = {
        "datum_amsl_m": simulator.amsl_m,
        "airframes": {"simulated": {"battery_cells": simulator.battery_cells}},
        "limits": _LIMITS,
        "vehicles": [vehicle],
    }
    return validate(Fleet, data)


def check_conformance(
    simulator: Simulator, out: Path, clock: Clock, wait: Wait, tell: Callable[[Check], None]
) -> list[Check]:
    """Prepare, fly and restore the simulator. `tell` hears of each check as it ends."""
    fleet = _fleet(simulator)
    airspace = Airspace(box(-60, -60, 60, 60), Polygon(), [(0.0, 0.0)], fleet.limits)
    geography = GeoFrame(simulator.latitude, simulator.longitude)
    [(link, inspector)] = open_links(fleet, [0], airspace, geography, clock, out)
    flight = _Flight(link, inspector, wait, tell)
    with _visiting(link, wait):
        [before] = complete([(link, inspector.inspect())], wait)
        found_in, could_arm = link.status.mode, link.status.may_arm
        try:
            flight.run(out)
        finally:
            flight.attempt("restore", lambda: flight.restore(before, found_in, could_arm))
    return flight.checks


class _Flight:
    def __init__(
        self, link: MavlinkLink, inspector: Inspector, wait: Wait, tell: Callable[[Check], None]
    ) -> None:
        self._link, self._inspector, self._wait, self._tell = link, inspector, wait, tell
        self.checks: list[Check] = []

    def attempt(self, name: str, step: Callable[[], str]) -> bool:
        try:
            check = Check(name, True, step())
        except LinkError as error:
            check = Check(name, False, str(error))
        self.checks.append(check)
        self._tell(check)
        return check.passed

    def run(self, out: Path) -> None:
        """Each step needs the one before, so the first failure ends the flight."""
        steps: dict[str, Callable[[], str]] = {
            "pre-flight": lambda: self._prepare(out),
            "take-off": self._take_off,
            "six headings": self._fly_hexagon,
            "land and resume": self._land_and_resume,
            "failsafe": self._fall_silent,
        }
        for name, step in steps.items():
            if not self.attempt(name, step):
                return

    def restore(self, before: Report, found_in: Mode, could_arm: bool) -> str:
        link, status = self._link, self._link.status
        link.cancel()
        link.vouch(True)
        # An arming command may still be on its way, if Ctrl-C has cut the take-off short.
        _pause(link, 2.0, self._wait)
        if status.armed:
            self._request(Request.LAND if status.airborne else Request.DISARM)
            self._until(lambda seen: not seen.armed, 90, "it did not land")
        complete([(link, self._stand_down(found_in))], self._wait)
        complete([(link, self._put_back(before))], self._wait)
        _pause(link, 2.0, self._wait)  # for it to judge them
        if could_arm:
            self._until(lambda _: status.may_arm, 2 * SETTLE_S, "it was not ready to arm again")
        return (
            f"{len(before.unsafe)} parameters and the fence are as they were, "
            f"and it stands in {status.mode_name}"
        )

    def _stand_down(self, found_in: Mode) -> Task[None]:
        link, status = self._link, self._link.status
        # ArduCopter ends its link-loss failsafe only while that is still enabled and hears us.
        # Left latched, it refuses to arm until it restarts.
        critical = mavlink.MAV_STATE_CRITICAL
        yield from _await(link, lambda: status.heartbeat.system_status != critical, SETTLE_S)
        if status.mode is not found_in:
            yield from stand_idle(link, Mode.EXTERNAL)  # in which ArduCopter can arm

    def _put_back(self, before: Report) -> Task[None]:
        yield from set_parameters(self._link, [item.found for item in before.unsafe])
        if before.other_fence is not None:
            yield from upload_fence(self._link, before.other_fence)
            if not same_fence((yield from download(self._link, FENCE)), before.other_fence):
                raise LinkError("its fence did not read back as it was")

    def _until(
        self, reached: Callable[[Any], bool], limit_s: float, problem: str, *velocity: float
    ) -> float:
        """Poll, flying at `velocity` if one is given. Returns the time taken."""
        link, began_s = self._link, self._link.now_s
        while not reached(seen := link.poll()):
            if link.now_s - began_s > limit_s:
                raise LinkError(f"{problem} within {limit_s:g} s (mode {seen.mode_name})")
            if velocity:
                east, north, up = velocity
                link.send_velocity((east, north, up), math.atan2(north, east))
            self._wait()
        return link.now_s - began_s

    def _request(self, request: Request) -> None:
        self._link.request(request)
        self._until(lambda seen: seen.pending is None, 60, f"{request.value} did not end")
        if failure := self._link.poll().failure:
            raise LinkError(failure)

    def _prepare(self, out: Path) -> str:
        [outcome] = prepare([self._inspector], self._wait, out, lambda name, saved: True, True)
        if outcome.reasons:
            raise LinkError("; ".join(outcome.reasons))
        return f"go, after {len(outcome.changes)} changes"

    def _take_off(self) -> str:
        self._link.vouch(True)
        self._request(Request.TAKE_OFF)
        self._until(lambda seen: seen.position[2] > LAYER_M - 1, 30, "no climb", 0, 0, 1.5)
        return f"climbed to {self._link.status.position[2]:.1f} m"

    def _fly_hexagon(self) -> str:
        worst_deg = max(self._fly_leg(math.radians(degrees)) for degrees in range(0, 360, 60))
        return f"course and yaw within {worst_deg:.0f} degrees"

    def _fly_leg(self, yaw: float) -> float:
        status, ends_s = self._link.status, self._link.now_s + LEG_S
        start, velocity = status.position, (SPEED_M_S * math.cos(yaw), SPEED_M_S * math.sin(yaw), 0)
        self._until(lambda _: self._link.now_s > ends_s, 2 * LEG_S, "no end", *velocity)
        track = math.atan2(status.position[1] - start[1], status.position[0] - start[0])
        course = math.atan2(status.velocity[1], status.velocity[0])
        errors = [
            abs(math.degrees(math.remainder(angle - yaw, math.tau)))
            for angle in (course, status.yaw, track)
        ]
        speed_m_s = math.hypot(*status.velocity[:2])
        # The track still holds the turn from the last leg.
        if max(errors[0], errors[1], errors[2] / 2) > TOLERANCE_DEG or speed_m_s < SPEED_M_S / 2:
            raise LinkError(
                f"towards {math.degrees(yaw):.0f} degrees from east it flew {speed_m_s:.1f} m/s; "
                "course, yaw and track were off by {:.0f}, {:.0f} and {:.0f}".format(*errors)
            )
        return max(errors[:2])

    def _land_and_resume(self) -> str:
        self._request(Request.LAND)
        self._request(Request.CONTROL)
        self._until(lambda seen: seen.velocity[2] > 0.5, 10, "it did not obey again", 0, 0, 1)
        return "it left the landing and obeyed again"

    def _fall_silent(self) -> str:
        self._link.vouch(False)
        ending = Mode.RETURN, Mode.LAND
        took_s = self._until(lambda seen: seen.mode in ending, 20, "no failsafe started")
        seen = self._link.poll()
        if seen.mode_asked:
            raise LinkError("the change of mode was not noticed")
        self._until(lambda seen: not seen.armed, 120, "it did not land and disarm")
        return f"{seen.mode_name} {took_s:.1f} s after we fell silent, then landed and disarmed"
