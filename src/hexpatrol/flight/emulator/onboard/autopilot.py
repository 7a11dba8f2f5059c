"""What the two emulated autopilots have in common: dispatch, parameters and the main loop."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator.aircraft import ON_GROUND, Demand, Point
from hexpatrol.flight.emulator.onboard.board import Board
from hexpatrol.flight.emulator.onboard.estimator import Estimator, Tuning
from hexpatrol.flight.emulator.onboard.navigator import Manoeuvre, Navigator
from hexpatrol.flight.emulator.onboard.streams import Streams
from hexpatrol.flight.emulator.onboard.telemetry import Telemetry

ACCEPTED, TRY_LATER, DENIED, UNSUPPORTED, FAILED = range(5)
FORCE = 21196
PREARM_BIT = 0x1000_0000
CRITICAL, WARNING, INFO = 2, 4, 6  # MAV_SEVERITY
STATION_SYSTEM_ID = 255
SLOW_LOOP_S = 0.2
STICK_DEAD_ZONE = 0.1  # either side of the middle
_INERTIAL_SENSORS = 0x0F  # gyro, accelerometer, compass, barometer
_GPS_BIT, _RC_BIT = 0x20, 0x1_0000
_ALWAYS_KNOWN = 1 | 4 | 32  # attitude, climb rate, altitude
_NAVIGATING = 2 | 8 | 16 | 256 | 512  # ground speed, and positions now and predicted
UNAIDED = 128


class Autopilot(ABC):
    """One run of the firmware, from boot."""

    IDENTITY: ClassVar[int]  # MAV_AUTOPILOT
    FACTORY_PARAMETERS: ClassVar[dict[str, float]]  # an int here is an integer on board
    SYSTEM_ID_PARAMETER: ClassVar[str]
    FENCE_CAPACITY: ClassVar[int]
    BOOT_MODE: ClassVar[str]
    PILOT_MODE: ClassVar[str]
    MODE_NUMBERS: ClassVar[dict[str, int]]  # HEARTBEAT.custom_mode
    DEFAULT_RATES_HZ: ClassVar[dict[int, float]]
    TILT_PARAMETER: ClassVar[str]
    RC_PARAMETERS: ClassVar[tuple[str, str]]  # the channels of the throttle and the mode switch
    RC_TIMEOUT_S: ClassVar[float]
    LAND_DETECTION_S: ClassVar[float]  # from touch-down
    STICK_RATES_M_S: ClassVar[tuple[float, float]]  # down and up, at full throw
    TUNING: ClassVar[Tuning]
    GLITCH_FLAG: ClassVar[int]
    NO_SUCH_STREAM: ClassVar[int]  # the answer to SET_MESSAGE_INTERVAL
    NO_SUCH_MESSAGE: ClassVar[int]  # the answer to REQUEST_MESSAGE

    def __init__(self, board: Board, uptime_s: float) -> None:
        self.board, self.aircraft, self.parameters = board, board.aircraft, board.parameters
        self.now_s = uptime_s
        self.estimator = Estimator(self.aircraft, self.TUNING, uptime_s)
        self.navigator = Navigator(self.aircraft, self.estimator)
        self.telemetry = telemetry = Telemetry(board, self.estimator)
        self.streams = Streams(self.DEFAULT_RATES_HZ, None)
        self.mode = self.BOOT_MODE
        self.manoeuvre: Manoeuvre = self.navigator.hold()
        self.demand = Demand()
        self.landed = True  # as its land detector believes
        self.has_flown = False
        self.grounded_s = 0.0  # time armed and landed
        self._touching_s = 0.0
        self._slow_loop_s = -math.inf
        self._rc_heard_s = uptime_s
        self.reports: dict[int, Callable[[], Any]] = {
            0: self._heartbeat,
            1: self._system_status,
            2: telemetry.system_time,
            24: telemetry.gps,
            29: telemetry.pressure,
            30: telemetry.attitude,
            32: telemetry.local_position,
            33: telemetry.global_position,
            65: self.rc_channels,
            74: telemetry.hud,
            148: telemetry.version,
            242: telemetry.home,
            245: lambda: mavlink.MAVLink_extended_sys_state_message(0, self.landed_state),
        }
        self.commands: dict[int, Callable[[Any], int]] = {
            511: self.set_interval,
            512: self._request_message,
        }

    @abstractmethod
    def follow(self, setpoint: Any) -> None:
        """Take or refuse a SET_POSITION_TARGET_LOCAL_NED."""

    @abstractmethod
    def switch(self, mode: str) -> bool:
        """Change mode, as the pilot's switch or a command does, if the mode can run."""

    @abstractmethod
    def supervise(self) -> None:
        """Apply the failsafes and time-outs."""

    @abstractmethod
    def slow_loop(self) -> None:
        """Check the fence and the battery, and take up changed parameters."""

    @abstractmethod
    def hear_heartbeat(self, system_id: int, kind: int, *, on_link: bool) -> None: ...

    @abstractmethod
    def load_fence(self) -> None: ...

    @abstractmethod
    def say(self, text: str, severity: int = CRITICAL) -> None: ...

    @abstractmethod
    def system_state(self) -> int:
        """MAV_STATE."""

    @abstractmethod
    def sensor_bits(self) -> tuple[int, int, int]:
        """Its own bits of SYS_STATUS present, enabled and health."""

    @abstractmethod
    def gauge(self) -> float:
        """The charge that the firmware believes is left."""

    @abstractmethod
    def to_wire(self, value: float) -> float: ...

    @abstractmethod
    def from_wire(self, message: Any, integer: bool) -> float | None: ...

    @property
    def armed(self) -> bool:
        return self.aircraft.motors_on

    @property
    def landed_state(self) -> int:
        return ON_GROUND if self.landed else self.demand.phase

    @property
    def rc_lost(self) -> bool:
        return self.now_s - self._rc_heard_s > self.RC_TIMEOUT_S

    @property
    def throttle_stick(self) -> float:
        throttle = self.board.transmitter.throttle
        return 0.5 if throttle is None else throttle

    @property
    def estimator_flags(self) -> int:
        if not self.estimator.knows_position:
            return _ALWAYS_KNOWN | UNAIDED
        return _ALWAYS_KNOWN | _NAVIGATING | (self.GLITCH_FLAG if self.estimator.glitching else 0)

    def hear(self, message: Any) -> None:
        """Act on a message that is addressed to this vehicle or to all."""
        name = message.get_type()
        if name == "SET_POSITION_TARGET_LOCAL_NED":
            self.follow(message)
        elif name == "HEARTBEAT":
            self.hear_heartbeat(message.get_srcSystem(), message.type, on_link=True)
        elif name in ("COMMAND_LONG", "COMMAND_INT"):
            handler = self.commands.get(message.command)
            result = handler(message) if handler else UNSUPPORTED
            sender = message.get_srcSystem(), message.get_srcComponent()
            self.board.send(
                mavlink.MAVLink_command_ack_message(message.command, result, 0, 0, *sender)
            )
        elif name in ("PARAM_REQUEST_READ", "PARAM_SET") and message.param_id in self.parameters:
            self._serve_parameter(message)
        elif name == "PARAM_REQUEST_LIST":
            for parameter in self.parameters:
                self._send_parameter(parameter)
        elif name.startswith("MISSION_"):
            self.board.missions.handle(message, self.now_s)
            if self.board.missions.fence_changed:
                self.board.missions.fence_changed = False
                self.load_fence()

    def advance(self, dt: float) -> Demand:
        self.now_s += dt
        self.estimator.advance(dt)
        self._detect_landing(dt)
        if not self.board.transmitter.lost:
            self._rc_heard_s = self.now_s
        if self.board.ground_station:
            self.hear_heartbeat(STATION_SYSTEM_ID, mavlink.MAV_TYPE_GCS, on_link=False)
        if self.now_s - self._slow_loop_s >= SLOW_LOOP_S - dt / 2:
            self._slow_loop_s = self.now_s
            self.slow_loop()
        self.supervise()
        self.demand = next(self.manoeuvre) if self.armed else Demand()
        self.board.missions.advance(self.now_s)
        for message_id in self.streams.due(self.now_s):
            self.report(message_id)
        return self.demand

    def start_motors(self) -> None:
        self.aircraft.motors_on, self.has_flown = True, False
        self.estimator.home = self.estimator.position

    def stop_motors(self) -> None:
        self.aircraft.motors_on = False

    def looks_landed(self) -> bool:
        """On the ground, whether the land detector's tests pass."""
        return self.demand.up_m_s < 0

    def piloted(self, holds_position: bool) -> Manoeuvre:
        transmitter = self.board.transmitter
        while True:
            throw = self.throttle_stick - 0.5
            share = max(0.0, abs(throw) - STICK_DEAD_ZONE) / (0.5 - STICK_DEAD_ZONE)
            up_m_s = math.copysign(share * self.STICK_RATES_M_S[throw > 0], throw)
            sticks = Demand(transmitter.east_m_s, transmitter.north_m_s, up_m_s)
            yield (Demand() if self.rc_lost else sticks)._replace(adrift=not holds_position)

    def throttle_for(self, up_m_s: float) -> float:
        """Where a pilot puts the stick for this rate of climb."""
        share = min(1.0, abs(up_m_s) / self.STICK_RATES_M_S[up_m_s > 0])
        return 0.5 + math.copysign(STICK_DEAD_ZONE + share * (0.5 - STICK_DEAD_ZONE), up_m_s)

    def local_to_world(self, north_m: float, east_m: float, down_m: float) -> Point:
        origin = self.estimator.origin
        return origin[0] + east_m, origin[1] + north_m, origin[2] - down_m

    def body_to_north_east(self, forward: float, right: float) -> tuple[float, float]:
        cos, sin = math.cos(self.aircraft.heading), math.sin(self.aircraft.heading)
        return forward * cos - right * sin, forward * sin + right * cos

    def report(self, message_id: int) -> bool:
        message = self.reports[message_id]() if message_id in self.reports else None
        if message is not None:
            self.board.send(message)
        return message is not None

    def rc_channels(self) -> Any:
        throttle, mode = (int(self.parameters[name]) for name in self.RC_PARAMETERS)
        return self.telemetry.rc_channels(self.throttle_stick, throttle or 3, mode or 5)

    def set_interval(self, command: Any) -> int:
        message_id = _whole(command.param1)
        if message_id not in self.reports:
            return self.NO_SUCH_STREAM
        self.streams.set_interval(message_id, _whole(command.param2))
        return ACCEPTED

    def _request_message(self, command: Any) -> int:
        return ACCEPTED if self.report(_whole(command.param1)) else self.NO_SUCH_MESSAGE

    def _detect_landing(self, dt: float) -> None:
        if self.armed and self.aircraft.airborne:
            self.landed, self.has_flown, self._touching_s = False, True, 0.0
        elif not self.landed:
            self._touching_s = self._touching_s + dt if self.looks_landed() else 0.0
            stopped = not self.armed or self.aircraft.crashed
            self.landed = stopped or self._touching_s > self.LAND_DETECTION_S
        self.grounded_s = self.grounded_s + dt if self.armed and self.landed else 0.0

    def _serve_parameter(self, message: Any) -> None:
        name = message.param_id
        if message.get_type() == "PARAM_SET":
            value = self.from_wire(message, self._is_integer(name))
            if value is not None:
                self.parameters[name] = value
        self._send_parameter(name)

    def _is_integer(self, name: str) -> bool:
        return isinstance(self.FACTORY_PARAMETERS.get(name, self.parameters[name]), int)

    def _send_parameter(self, name: str) -> None:
        integer, value = self._is_integer(name), self.parameters[name]
        self.board.send(
            mavlink.MAVLink_param_value_message(
                name.encode(),
                self.to_wire(int(value) if integer else float(value)),
                mavlink.MAV_PARAM_TYPE_INT32 if integer else mavlink.MAV_PARAM_TYPE_REAL32,
                len(self.parameters),
                list(self.parameters).index(name),
            )
        )

    def _heartbeat(self) -> Any:
        return mavlink.MAVLink_heartbeat_message(
            int(self.parameters.get("MAV_TYPE", mavlink.MAV_TYPE_QUADROTOR)),
            self.IDENTITY,
            1 | 128 * self.armed,
            self.MODE_NUMBERS[self.mode],
            self.system_state(),
            3,
        )

    def _system_status(self) -> Any:
        battery = round(self.aircraft.volts * 1000), -1, max(0, round(self.gauge() * 100))
        fitted = _INERTIAL_SENSORS | _GPS_BIT | _RC_BIT
        failed = (0 if self.estimator.has_fix else _GPS_BIT) | (_RC_BIT if self.rc_lost else 0)
        present, enabled, health = self.sensor_bits()
        sensors = present | fitted, enabled | fitted, health | fitted & ~failed
        return mavlink.MAVLink_sys_status_message(*sensors, 200, *battery, *[0] * 6)


def _whole(value: float) -> int:
    return round(value) if math.isfinite(value) else -1


def whole_parameters(command: Any) -> tuple[int, int, int]:
    """A command's first three parameters as integers. NaN becomes -1."""
    return _whole(command.param1), _whole(command.param2), _whole(command.param3)
