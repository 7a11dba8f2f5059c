"""Finds a vehicle's gimbal and camera, and has them record the ground while it is on station."""

from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.beacon import STEERED, Beacon, State
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import NEVER
from hexpatrol.flight.mavlink.link import MavlinkLink
from hexpatrol.flight.mavlink.tasks import Task
from hexpatrol.flight.payload.cameras import Capture, Stills, Video
from hexpatrol.flight.payload.device import Command, Retries, request
from hexpatrol.flight.payload.gimbal import Gimbal
from hexpatrol.flight.payload.log import FootageLog
from hexpatrol.flight.payload.optics import Optics
from hexpatrol.flight.reasons import Code, Reason
from hexpatrol.flight.safety.drone import ALERT_S
from hexpatrol.flight.safety.machine import SafetyMachine

PATIENCE_S = 10.0  # with a fault, before the operator is told
_GAP_S = 0.25  # between two of our messages
_LONGEST_SEARCH_S = 120.0  # between two questions to a vehicle that may carry nothing
_SPEAKING = STEERED | {State.GROUNDED, State.STANDBY, State.LANDING}
_MANAGER = mavlink.MAVLINK_MSG_ID_GIMBAL_MANAGER_INFORMATION
_CAMERA = mavlink.MAVLINK_MSG_ID_CAMERA_INFORMATION
_DESCRIBED_BY = {mavlink.MAV_TYPE_GIMBAL: _MANAGER, mavlink.MAV_TYPE_CAMERA: _CAMERA}


def _new_search() -> Retries:
    return Retries(longest_s=_LONGEST_SEARCH_S)


class Recorder:
    """Call `tick` after the machine's, so that the set-point has always left first.

    It is silent while a flight command is under way, and while a pilot or a failsafe has the
    vehicle. A recording then runs on, and is stopped when the vehicle is ours again, or down.
    """

    def __init__(
        self, machine: SafetyMachine, link: MavlinkLink, fleet: Fleet, log: FootageLog
    ) -> None:
        self._machine, self._link, self.log = machine, link, log
        vehicle = fleet.vehicles[machine.beacon.agent]
        airframe = fleet.airframe_of(vehicle)
        self._stated, self._ceiling_m = airframe.camera, fleet.limits.ceiling_m
        self._overlap_s = airframe.camera.spread * vehicle.altitude_m / airframe.max_speed_m_s
        self._sent_s = self._shown_s = NEVER
        self._alert = self._shown = ""  # our last, and the beacon's
        self._told: set[Code] = set()
        self._on_duty = self._filming = False
        self._inherited: bool | None = None  # it was flying when this node first heard it
        self._start_afresh()
        link.start(self._listen())

    @property
    def looks_away(self) -> bool:
        """Its view is not the one that would be credited: a worse camera, or a gimbal astray."""
        if self._optics and self._optics.shortfall:
            return True
        return not self._gimbal.points_down if self._gimbal else _MANAGER in self._beating

    def tick(self) -> None:
        beacon, seen, link = self._machine.beacon, self._machine.telemetry, self._link
        self.log.keep_up()
        clear = seen.in_touch and not (link.busy or seen.conflict or link.status.wrong_type)
        if beacon.state in _SPEAKING and clear and link.now_s - self._sent_s >= _GAP_S:
            for component, command, parameters in self._commands(beacon):
                link.channel.send_command(command, *parameters, component=component)
                self._sent_s = link.now_s
        self._tell(beacon)

    def _start_afresh(self) -> None:
        self.log.end()
        self._boots = self._link.status.boots
        self._gimbal: Gimbal | None = None
        self._camera: Capture | None = None
        self._optics: Optics | None = None
        self._beating: dict[int, int] = {}  # a component that we hear, by what would describe it
        self._described: dict[int, int] = {}  # likewise, one that has answered
        self._searches = {_MANAGER: _new_search(), _CAMERA: _new_search()}
        self._faulty_s: dict[Code, float] = {}

    def _listen(self) -> Task[None]:
        while True:
            status = self._link.status
            if self._inherited is None and status.heard_s > NEVER:
                self._inherited = status.armed
            if status.boots != self._boots:  # a new battery, and perhaps another camera
                self._inherited = False
                self._start_afresh()
            for message in self._link.channel.payload_messages:
                self._discover(message)
                for part in (self._gimbal, self._camera, self._optics):
                    if part:
                        part.read(message)
            yield

    def _discover(self, message: Any) -> None:
        message_id, component = message.get_msgId(), message.get_srcComponent()
        if message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            description = _DESCRIBED_BY.get(message.type)
            if description and description not in self._beating:
                self._beating[description], self._searches[description] = component, _new_search()
        elif message_id in self._searches and self._is_sought(message_id, component):
            self._described[message_id] = component
            if message_id == _MANAGER:
                self._gimbal = Gimbal(self._link, message)
                return
            self._optics, self._camera = Optics(message, self._stated, self._ceiling_m), None
            if message.flags & mavlink.CAMERA_CAP_FLAGS_CAPTURE_VIDEO:
                self._camera = Video(self._link, message, self.log)
            elif message.flags & mavlink.CAMERA_CAP_FLAGS_CAPTURE_IMAGE:
                self._camera = Stills(self._link, message, self.log, self._overlap_s)
            if self._camera and self._inherited:  # the node that died may have left it running
                self._camera.engaged = True

    def _is_sought(self, description: int, component: int) -> bool:
        """A camera that speaks for itself tells more than the autopilot that also drives it."""
        if description not in self._described:
            return True
        own = description == _CAMERA and component == self._beating.get(_CAMERA)
        engaged = self._camera is not None and self._camera.engaged
        return own and component != self._described[_CAMERA] and not engaged

    def _search(self) -> list[Command]:
        autopilot = self._link.channel.component_id
        for description, retries in self._searches.items():
            asked = [
                component
                for component in (self._beating.get(description), autopilot)
                if component and self._is_sought(description, component)
            ]
            if asked and retries.take(self._link.now_s):
                return [
                    request(c, description, (retries.count - 1) * (c != autopilot)) for c in asked
                ]
        return []

    def _commands(self, beacon: Beacon) -> list[Command]:
        # The gimbal turns on the way out, so that the first frame on station is of the ground.
        on_duty = beacon.films or (beacon.on_duty and beacon.state in STEERED)
        if on_duty and not self._on_duty:
            self._searches = {description: _new_search() for description in self._searches}
        if beacon.films and not self._filming and self._optics:
            self._optics.check_again()
        self._on_duty, self._filming = on_duty, beacon.films
        return (
            (self._camera.commands(beacon.films) if self._camera else [])
            or (self._gimbal.commands(on_duty) if self._gimbal else [])
            or (self._optics.commands(self._link.now_s) if self._optics else [])
            or self._search()
        )

    def _fault(self, device: Gimbal | Capture | None, description: int) -> str:
        if device is not None:
            return device.fault
        mute = description in self._beating and description not in self._described
        return "is heard, but does not answer" if mute and self._on_duty else ""

    def _tell(self, beacon: Beacon) -> None:
        """A drone shows one alert at a time, and one about the flight matters more than ours."""
        now_s = self._link.now_s
        faults = {
            Code.GIMBAL_ASTRAY: self._fault(self._gimbal, _MANAGER),
            Code.CAMERA_FAILS: self._fault(self._camera, _CAMERA),
            Code.CAMERA_WORSE: self._optics.shortfall if self._optics else "",
        }
        self._faulty_s = {
            code: self._faulty_s.get(code, now_s)
            for code, fault in faults.items()
            if fault and beacon.state in _SPEAKING
        }
        lasting = [code for code, began_s in self._faulty_s.items() if now_s - began_s > PATIENCE_S]
        if beacon.alert != self._shown:
            self._shown, self._shown_s = beacon.alert, now_s
        free = beacon.alert in ("", self._alert)
        # One that outlasts its time is being raised again, and must not keep ours off the record.
        standing = now_s - self._shown_s > ALERT_S
        self._told.intersection_update(lasting)
        for code in reversed(lasting):  # all are recorded, and the last one is shown
            if free or (standing and code not in self._told):
                self._machine.alert(reason := Reason(code, faults[code]))
                self._alert = str(reason)
                self._told.add(code)
