"""One emulated vehicle: its true state, and the faults that can be done to it."""

import random
import time
from collections import Counter, deque
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.errors import UserError
from hexpatrol.flight.emulator.aircraft import Aircraft, Demand, Point
from hexpatrol.flight.emulator.geodesy import Ground
from hexpatrol.flight.emulator.onboard.arducopter import ArduCopter
from hexpatrol.flight.emulator.onboard.autopilot import Autopilot
from hexpatrol.flight.emulator.onboard.board import Board
from hexpatrol.flight.emulator.onboard.missions import MissionStore
from hexpatrol.flight.emulator.onboard.px4 import Px4
from hexpatrol.flight.emulator.payload import (
    CAMERA_COMPONENT,
    Camera,
    Gimbal,
    MavlinkCamera,
    MountCamera,
)
from hexpatrol.flight.emulator.radios import Radio

FIRMWARE: dict[str, type[Px4 | ArduCopter]] = {"px4": Px4, "arducopter": ArduCopter}
BOOT_S = 3.0
_MOVING_COMMANDS = (20, 21, 22, 176, 400)


def is_order(message: Any) -> bool:
    """A set-point, or a command that arms, disarms or changes mode."""
    name = message.get_type()
    commands = name in ("COMMAND_LONG", "COMMAND_INT") and message.command in _MOVING_COMMANDS
    return commands or name == "SET_POSITION_TARGET_LOCAL_NED"


class EmulatedVehicle:
    def __init__(
        self,
        autopilot: str,
        system_id: int,
        aircraft: Aircraft,
        ground: Ground,
        radio: Radio,
        lag_s: float,
        seed: int,
    ) -> None:
        self.aircraft, self.radio, self.system_id = aircraft, radio, system_id
        # Faults of the link.
        self.link_cut = False
        self.loss = 0.0  # the share of messages lost, in each direction
        self.drop_acks = False
        self.garbage = False
        # What it has been told.
        self.heard: Counter[str] = Counter()
        self.orders = 0  # set-points, and commands that arm, disarm or change mode
        self.link_bytes = 0  # sent, and addressed to it
        self.last_setpoint: Any = None
        self.worst_setpoint_gap_s = 0.0  # in the air, while it followed them

        self._firmware = FIRMWARE[autopilot]
        self._random = random.Random(seed)
        self._lag_s = lag_s
        self._setpoint_s: float | None = None
        self._inbox: deque[tuple[float, Any]] = deque()
        self._outbox = bytearray()
        self._codec = mavlink.MAVLink(None, system_id, 1)
        self._codec.robust_parsing = True
        self.parameters = {
            **self._firmware.FACTORY_PARAMETERS,
            self._firmware.SYSTEM_ID_PARAMETER: system_id,
        }
        self.missions = MissionStore(self._firmware.FENCE_CAPACITY, ground, self._send)
        self._board = Board(system_id, aircraft, ground, self.parameters, self.missions, self._send)
        self._booting_s = 0.0
        self._pilot_moved_throttle = False
        self.autopilot: Autopilot = self._firmware(self._board, self._random.uniform(60, 600))
        self._camera_codec = mavlink.MAVLink(None, system_id, CAMERA_COMPONENT)
        px4 = self._firmware is Px4
        self._carry(Gimbal(strict=px4), MavlinkCamera() if px4 else MountCamera())

    @property
    def position(self) -> Point:
        """Metres east and north of the fleet's anchor, and above its datum."""
        return self.aircraft.position

    @property
    def velocity(self) -> Point:
        return self.aircraft.velocity

    @property
    def armed(self) -> bool:
        return self.aircraft.motors_on

    @property
    def airborne(self) -> bool:
        return self.aircraft.airborne

    @property
    def crashed(self) -> bool:
        return self.aircraft.crashed

    @property
    def charge(self) -> float:
        return self.aircraft.charge

    @property
    def mode_name(self) -> str:
        return self.autopilot.mode

    @property
    def gps_lost(self) -> bool:
        return self.aircraft.gps_lost

    @gps_lost.setter
    def gps_lost(self, lost: bool) -> None:
        self.aircraft.gps_lost = lost

    @property
    def throttle_stick(self) -> float:
        """Until it is set, the pilot keeps it in the middle, or down if arming needs that."""
        return self.autopilot.throttle_stick

    @throttle_stick.setter
    def throttle_stick(self, position: float) -> None:
        self._board.transmitter.throttle, self._pilot_moved_throttle = position, False

    @property
    def rc_lost(self) -> bool:
        return self._board.transmitter.lost

    @rc_lost.setter
    def rc_lost(self, lost: bool) -> None:
        self._board.transmitter.lost = lost

    @property
    def ground_station(self) -> bool:
        """Whether one is heard on another link, as system 255."""
        return self._board.ground_station

    @ground_station.setter
    def ground_station(self, heard: bool) -> None:
        self._board.ground_station = heard

    @property
    def reports_truth(self) -> bool:
        """Whether it sends its true state as a simulator does, or passes for an aircraft."""
        return self._board.reports_truth

    @reports_truth.setter
    def reports_truth(self, reports: bool) -> None:
        self._board.reports_truth = reports

    def jump_gps(self, east_m: float, north_m: float) -> None:
        """Make the receiver's position false by this much, until told zero."""
        self.aircraft.gps_offset_m = east_m, north_m, self.aircraft.gps_offset_m[2]

    def offset_gps_height(self, up_m: float) -> None:
        """Make the receiver's height false. ArduCopter's estimate follows only after a restart."""
        self.aircraft.gps_offset_m = *self.aircraft.gps_offset_m[:2], up_m

    def offset_barometer(self, up_m: float) -> None:
        """Make the pressure altitude false. ArduCopter's estimate follows it; PX4's does not."""
        self.aircraft.barometer_offset_m = up_m

    def limit_streams(self, rate_b_s: float) -> None:
        """Stream as a PX4's telemetry port does, with this as its MAV_0_RATE."""
        if not isinstance(self.autopilot, Px4):
            raise UserError("Only PX4 fits its streams to a rate.")
        self._board.port_rate_b_s = rate_b_s
        self.autopilot.open_port()

    def carry_to(self, east_m: float, north_m: float) -> None:
        """Set it down elsewhere, disarmed and without a restart."""
        if self.armed or self.airborne:
            raise UserError("Only a vehicle that is down and disarmed can be carried.")
        self.aircraft.set_down(east_m, north_m)

    def sag_battery(self, charge: float) -> None:
        """Lose charge that no current sensor counts, as a failing pack does."""
        self.aircraft.charge = charge

    def swap_battery(self, charge: float = 1.0) -> None:
        self.aircraft.charge = charge
        self.reboot()

    def reboot(self) -> None:
        """Stop the motors and forget everything but parameters and fence."""
        self.aircraft.motors_on, self.aircraft.charge_used = False, 0.0
        self._booting_s = BOOT_S
        self.autopilot = self._firmware(self._board, BOOT_S)
        self._carry(self.gimbal, self.camera)

    def refit(self, gimbal: Gimbal | None, camera: Camera | None) -> None:
        """Give it another payload, which takes a restart."""
        self.gimbal, self.camera = gimbal, camera
        self.reboot()

    def pilot_takes_over(self, velocity: Point = (0.0, 0.0, 0.0), mode: str = "") -> None:
        """Move the mode switch, by default to position hold, and hold the sticks there.

        With no climb or descent, a throttle stick that has been set stays where it is. A `mode`
        is entered as from a ground station, with the switch left alone.
        """
        transmitter = self._board.transmitter
        transmitter.east_m_s, transmitter.north_m_s, up_m_s = velocity
        if up_m_s or self._pilot_moved_throttle:
            transmitter.throttle = self.autopilot.throttle_for(up_m_s) if up_m_s else None
        self._pilot_moved_throttle = bool(up_m_s)
        if mode:
            self.autopilot.switch(mode)
        elif not transmitter.lost:
            transmitter.switch_up = not transmitter.switch_up
            self.autopilot.switch(self.autopilot.PILOT_MODE)

    def require_signing(self, key: bytes) -> None:
        self._codec.signing.secret_key = key
        self._codec.signing.sign_outgoing = True
        self._codec.signing.timestamp = int((time.time() - 1_420_070_400) * 1e5)  # as from GPS

    def receive(self, data: bytes, now_s: float) -> None:
        if self.link_cut or self._booting_s > 0:
            return
        for message in self._codec.parse_buffer(data) or ():
            if (
                message.get_msgId() < 0
                or getattr(message, "target_system", 0) not in (0, self.system_id)
                or getattr(message, "target_component", 0) not in (0, 1, CAMERA_COMPONENT)
            ):
                continue
            self.link_bytes += len(message.get_msgbuf())
            if self.loss and self._random.random() < self.loss:
                continue
            self._note(message, now_s)
            self._inbox.append((now_s + self._lag_s, message))

    def advance(self, dt: float, now_s: float) -> None:
        if self._booting_s > 0:
            self._booting_s -= dt
            self._inbox.clear()
            self.aircraft.advance(dt, Demand())
            return
        while self._inbox and self._inbox[0][0] <= now_s - dt + 1e-6:
            message = self._inbox.popleft()[1]
            if getattr(message, "target_component", 0) != CAMERA_COMPONENT:
                self.autopilot.hear(message)
            elif isinstance(self.camera, MavlinkCamera):
                self.camera.hear(message)
        for part in (self.gimbal, self.camera):
            if part:
                part.advance(dt)
        self.aircraft.advance(dt, self.autopilot.advance(dt))
        self._flush()

    def _carry(self, gimbal: Gimbal | None, camera: Camera | None) -> None:
        self.gimbal, self.camera = gimbal, camera
        for part in (gimbal, camera):
            if part:
                part.attach(self.autopilot)
        if isinstance(camera, MavlinkCamera):
            camera.connect(lambda message: self._send(message, self._camera_codec))

    def _note(self, message: Any, now_s: float) -> None:
        name = message.get_type()
        self.heard[name] += 1
        if name == "SET_POSITION_TARGET_LOCAL_NED":
            self.orders += 1
            self.last_setpoint = message
            following = self.airborne and self.mode_name in ("Offboard", "GUIDED")
            if following and self._setpoint_s is not None:
                self.worst_setpoint_gap_s = max(self.worst_setpoint_gap_s, now_s - self._setpoint_s)
            self._setpoint_s = now_s if following else None
        elif is_order(message):
            self.orders += 1
            self._setpoint_s = None

    def _send(self, message: Any, codec: Any = None) -> None:
        codec = codec or self._codec
        frame = message.pack(codec)
        codec.seq = (codec.seq + 1) % 256
        self.link_bytes += len(frame)
        if self.garbage:
            # Noise, then a torn frame whose length field reaches into the real one.
            self._outbox += self._random.randbytes(self._random.randrange(20))
            self._outbox += frame[: self._random.randrange(len(frame) - 2)]
        lost = self.loss and self._random.random() < self.loss
        if not (lost or (self.drop_acks and message.get_type() in ("COMMAND_ACK", "MISSION_ACK"))):
            self._outbox += frame

    def _flush(self) -> None:
        if self._outbox and not self.link_cut:
            self.radio.write(bytes(self._outbox))
        self._outbox.clear()
