"""What is alike in a simulated vehicle of either firmware."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.errors import UserError
from hexpatrol.flight.emulator.geodesy import Ground
from hexpatrol.flight.emulator.radios import Radio
from hexpatrol.flight.link import NEVER, STILL, Clock, Vector
from hexpatrol.flight.mavlink.port import Frame
from hexpatrol.flight.mavlink.profiles import Profile
from hexpatrol.flight.mavlink.truth import TrueState, read_true_state
from hexpatrol.flight.multicopter import CRASH_SPEED_M_S
from hexpatrol.simulation.firmware.instance import TICK_S, Instance
from hexpatrol.simulation.firmware.process import Launch, Process
from hexpatrol.simulation.firmware.programs import Program
from hexpatrol.simulation.firmware.relay import Relay
from hexpatrol.simulation.firmware.station import Station, decode
from hexpatrol.simulation.firmware.transmitter import Transmitter

SPEEDUP = 100  # flat out: the gate sets the pace
AIRBORNE_M = 0.25
_RELEASES = {0: "-dev", 64: "-alpha", 128: "-beta", 192: "-rc"}  # FIRMWARE_VERSION_TYPE


@dataclass(frozen=True)
class Setup:
    name: str
    program: Program
    folder: Path
    log: Path
    system_id: int
    ground: Ground
    pad: Vector
    battery_cells: int
    endurance_s: float
    wind_m_s: tuple[float, float]  # towards east and north
    seed: int


class FirmwareVehicle(Relay, ABC):
    """A `SimulatedVehicle`. Its methods may be called while another thread steps the fleet."""

    PROFILE: ClassVar[Profile]
    SWITCH: ClassVar[Sequence[str]]  # position hold is second and third, to be selected twice
    THROTTLE_ON_GROUND: ClassVar[float]

    def __init__(self, setup: Setup, radio: Radio, clock: Clock, lock: threading.RLock) -> None:
        super().__init__(setup.system_id, radio, setup.seed)
        self.setup = setup
        self.position, self.velocity = setup.pad, STILL
        self.armed = self.airborne = self.crashed = False
        self.charge = 1.0
        self.mode_name = ""
        self.version = self.commit = ""
        self.rc_lost = self.ground_station = False
        self._gps_lost = False
        self._heading = 0.0
        self._ground_error_m = 0.0  # by which the simulator's ground has been raised
        self._second_s = NEVER
        self._transmitter = Transmitter(self.SWITCH, self.THROTTLE_ON_GROUND)
        self.parameters = Station(
            setup.system_id,
            self.PROFILE.bytewise_integers,
            lambda: self.instance.process.station,
            lambda reached, limit_s: self.instance.run_until(reached, limit_s),
        )
        title = f"{setup.name}: {setup.program.path}"

        def start() -> Process:
            return Process(title, self._launch(), setup.folder, setup.log)

        self.instance = Instance(start, clock, lock, self._hear, self.downlink)

    @property
    def firmware(self) -> str:
        """Such as "ArduCopter 4.7.0 (1511f271)"."""
        return f"{self.PROFILE.name} {self.version} ({self.commit})"

    @property
    def throttle_stick(self) -> float:
        """The pilot centres it after take-off, and puts it back after disarming."""
        return self._transmitter.throttle

    @throttle_stick.setter
    def throttle_stick(self, stick: float) -> None:
        self._transmitter.throttle = stick

    @property
    def gps_lost(self) -> bool:
        return self._gps_lost

    @gps_lost.setter
    def gps_lost(self, lost: bool) -> None:
        self._gps_lost = lost
        self._switch_gps(on=not lost)

    def jump_gps(self, east_m: float, north_m: float) -> None:
        raise self._cannot("shift its receiver's position")

    def limit_streams(self, rate_b_s: float) -> None:
        raise self._cannot("limit the rate of a link")

    def carry_to(self, east_m: float, north_m: float) -> None:
        raise self._cannot("be moved without a restart")

    @abstractmethod
    def offset_gps_height(self, up_m: float) -> None: ...

    @abstractmethod
    def offset_barometer(self, up_m: float) -> None: ...

    def sag_battery(self, charge: float) -> None:
        with self.instance.lock:
            self.charge, self._second_s = charge, NEVER

    def swap_battery(self, charge: float = 1.0) -> None:
        with self.instance.lock:
            self.sag_battery(charge)
            self.reboot()

    def reboot(self) -> None:
        """It starts again on the ground below it, with its parameters and fence."""
        with self.instance.lock:
            self.crashed |= self.airborne
            self.instance.restart()

    def pilot_takes_over(self, velocity: Vector = STILL, mode: str = "") -> None:
        """A mode that is not on the switch is commanded as from a ground station."""
        mode = mode or self.SWITCH[1]
        numbers = {name: number for number, (_, name) in self.PROFILE.modes.items()}
        with self.instance.lock:
            self._transmitter.steer_for(velocity)
            if not self._transmitter.select(mode):
                choice = self._mode_parameters(numbers[mode])
                self.parameters.command(mavlink.MAV_CMD_DO_SET_MODE, 1, *choice)

    def require_signing(self, key: bytes) -> None:
        with self.instance.lock:
            self.instance.run_until(bool, 0)
            self.parameters.share_key(key)
            self.instance.run_until(bool, 2 * TICK_S)

    def receive(self, frames: Sequence[Frame]) -> None:
        if self.instance.up:
            for data in self.uplink(frames):
                self.instance.process.link.write(data)

    def ask_version(self) -> None:
        for _ in range(30):  # ArduCopter drops some commands while it starts
            self.instance.run_until(bool, 0)
            self.parameters.command(
                mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION
            )
            if self.instance.run_until(lambda: bool(self.version), 0.5):
                return
        raise self.instance.process.failure("does not tell its version")

    @abstractmethod
    def _launch(self) -> Launch:
        """Write the files that it needs to start where it stands."""

    @abstractmethod
    def _read(self, message: Any) -> None:
        """Take what only this firmware sends, and call `_advance` with each true state."""

    @abstractmethod
    def _transmit(self, pulses_us: list[int]) -> None: ...

    @abstractmethod
    def _report_battery(self) -> None: ...

    @abstractmethod
    def _switch_gps(self, on: bool) -> None: ...

    @abstractmethod
    def _mode_parameters(self, custom_mode: int) -> tuple[int, ...]: ...

    @abstractmethod
    def _read_commit(self, custom_version: bytes) -> str: ...

    def _cannot(self, what: str) -> UserError:
        return UserError(f"{self.setup.name}: {self.PROFILE.name} SITL cannot {what}")

    def _place(self, east_m: float, north_m: float) -> tuple[float, float, float]:
        """Latitude, longitude and the ground's height above sea level."""
        ground = self.setup.ground
        latitude, longitude = ground.to_e7(east_m, north_m)
        height_m = ground.datum_amsl_m + self.setup.pad[2] + self._ground_error_m
        return latitude / 1e7, longitude / 1e7, height_m

    def _hear(self, data: bytes) -> None:
        message = decode(data)
        # ArduCopter also passes on what it hears on the link under test.
        if message is None or message.get_srcSystem() != self.system_id:
            return
        self.parameters.hear(message)
        if message.get_type() == "HEARTBEAT":
            self._read_heartbeat(message)
        elif message.get_type() == "AUTOPILOT_VERSION":
            major, minor, patch, release = message.flight_sw_version.to_bytes(4, "big")
            self.version = f"{major}.{minor}.{patch}{_RELEASES.get(release, '')}"
            self.commit = self._read_commit(bytes(message.flight_custom_version))
        self._read(message)

    def _read_heartbeat(self, message: Any) -> None:
        armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
        if self.armed and not armed:
            self._transmitter.throttle = self.THROTTLE_ON_GROUND
            self._transmitter.steer_for(STILL)
        self.armed = armed
        known = self.PROFILE.modes.get(message.custom_mode)
        self.mode_name = known[1] if known else f"mode {message.custom_mode}"

    def _advance(self, message: Any, uptime_s: float) -> float:
        """Returns the time since the last true state."""
        passed_s = self.instance.tick(uptime_s)
        if state := read_true_state(message):
            self._move(state)
        self._transmitter.watch(self.velocity, passed_s)
        self._transmit(self._transmitter.pulses_us(self._heading))
        if self.instance.time_s - self._second_s >= 1:
            self._second_s = self.instance.time_s
            self._report_battery()
            if self.ground_station:
                kind = mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID
                self.parameters.send(mavlink.MAVLink_heartbeat_message(*kind, 0, 0, 0, 3))
        return passed_s

    def _move(self, state: TrueState) -> None:
        ground = self.setup.ground
        height_m = state.amsl_m - ground.datum_amsl_m - self._ground_error_m
        airborne = height_m > self.setup.pad[2] + AIRBORNE_M and (self.armed or self.airborne)
        if self.airborne and not airborne:
            self.crashed |= math.hypot(*self.velocity) > CRASH_SPEED_M_S
        elif airborne and not self.airborne:
            self._transmitter.throttle = 0.5
        self.position = *ground.from_e7(state.latitude_e7, state.longitude_e7), height_m
        self.velocity, self.airborne, self._heading = state.velocity, airborne, state.heading
