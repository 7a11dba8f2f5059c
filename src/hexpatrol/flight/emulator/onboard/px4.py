"""PX4 for multicopters, as a companion computer meets it."""

import math
import struct
from collections import deque
from functools import partial
from itertools import repeat
from typing import Any, ClassVar

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator import factory
from hexpatrol.flight.emulator.aircraft import Demand, lean_m_s2
from hexpatrol.flight.emulator.onboard import px4_port
from hexpatrol.flight.emulator.onboard.autopilot import (
    ACCEPTED,
    CRITICAL,
    DENIED,
    FAILED,
    FORCE,
    INFO,
    PREARM_BIT,
    TRY_LATER,
    UNAIDED,
    WARNING,
    Autopilot,
    whole_parameters,
)
from hexpatrol.flight.emulator.onboard.board import Board
from hexpatrol.flight.emulator.onboard.estimator import Tuning
from hexpatrol.flight.emulator.onboard.fence import read_shapes
from hexpatrol.flight.emulator.onboard.navigator import Manoeuvre
from hexpatrol.flight.emulator.onboard.streams import Streams

_BY_HAND = ("Manual", "Altitude", "Stabilized")  # these need no position
_SEVERITY = ("Position", "Altitude", "Stabilized", "Hold", "Return", "Land", "Termination")
_OFFBOARD_LOSS = ("Position", "Altitude", "Stabilized", "Return", "Land", "Hold", "Termination")
_FENCE_ACTIONS = {2: "Hold", 3: "Return", 4: "Termination", 5: "Land"}
_LINK_LOSS_ACTIONS = {1: "Hold", 2: "Return", 3: "Land", 5: "Termination", 6: "Termination"}
_EXCEPTION_BITS = {"Hold": 2, "Takeoff": 2, "Return": 2, "Land": 2, "Offboard": 4}
_STATION_TIMEOUT_S = 2.5
_TEXT_LIFE_S = 5.0
_TEXT_QUEUE = 8
_NO_FIX = "Preflight: GPS fix too low"  # only a warning
_NO_STATION = "Preflight Fail: No connection to the GCS"
_HOME_MOVES_M = 1.5
_SLOW_BELOW_M = 5.0  # MPC_LAND_ALT2


class Px4(Autopilot):
    IDENTITY = 12
    SYSTEM_ID_PARAMETER = "MAV_SYS_ID"
    FENCE_CAPACITY = 64
    BOOT_MODE = "Hold"
    PILOT_MODE = "Position"
    MODE_NUMBERS: ClassVar = {
        "Manual": 0x0001_0000,
        "Altitude": 0x0002_0000,
        "Position": 0x0003_0000,
        "Takeoff": 0x0204_0000,
        "Hold": 0x0304_0000,
        "Return": 0x0504_0000,
        "Land": 0x0604_0000,
        "Descend": 0x1404_0000,
        "Offboard": 0x0006_0000,
        "Stabilized": 0x0007_0000,
        "Termination": 0x000A_0000,
    }
    DEFAULT_RATES_HZ: ClassVar = {0: 1.0, 1: 1.0, 24: 1.0, 33: 2.0, 242: 0.5, 245: 1.0, 253: 20.0}
    FACTORY_PARAMETERS = factory.PX4
    TILT_PARAMETER = "MPC_TILTMAX_AIR"
    RC_PARAMETERS = "RC_MAP_THROTTLE", "RC_MAP_FLTMODE"
    RC_TIMEOUT_S = 0.5
    LAND_DETECTION_S = 3.0
    STICK_RATES_M_S = 1.5, 3.0
    TUNING = Tuning(
        dead_reckoning_s=5.0,
        reset_s=7.0,
        glitch_after_s=0.0,
        glitch_lingers_s=0.0,
        height_from_gps=True,
    )
    GLITCH_FLAG = 1024
    NO_SUCH_STREAM, NO_SUCH_MESSAGE = FAILED, DENIED

    def __init__(self, board: Board, uptime_s: float) -> None:
        super().__init__(board, uptime_s)
        self._texts: deque[tuple[float, int, bytes]] = deque(maxlen=_TEXT_QUEUE)
        self._texts.append((-math.inf, INFO, b""))  # those of its start, too old to be sent
        self._text_id = 0
        self._station_s = self._station_on_link_s = -math.inf
        self._failures: list[str] = []  # as last reported
        self._breach = ""
        self._failsafe = self._armed_without_rc = False
        board.missions.refuses_unused_fields = True
        self.load_fence()
        self.open_port()
        # A failsafe overrides the intended mode only while its cause lasts.
        self._intended = self._after_landing = self.BOOT_MODE
        self._latched: tuple[str, float] | None = None  # an action, and when its delay ends
        self._causes: dict[str, str] = {}  # the action that each last called for
        self._takeoff_up_m: float | None = None
        self._setpoint: list[float] = []
        self._setpoint_s = self._stream_began_s = -math.inf
        telemetry, estimator = self.telemetry, self.estimator
        self.reports |= {
            4: telemetry.ping,
            31: telemetry.attitude_quaternion,
            33: lambda: telemetry.global_position() if estimator.knows_position else None,
            36: telemetry.servos,
            49: telemetry.origin,
            83: telemetry.attitude_target,
            85: telemetry.local_target,
            87: telemetry.global_target,
            115: telemetry.hil_state,
            141: telemetry.altitude,
            147: telemetry.battery,
            230: lambda: mavlink.MAVLink_estimator_status_message(
                telemetry.boot_us, self.estimator_flags, 0.1, estimator.test_ratio, *[0.1] * 6
            ),
            241: telemetry.vibration,
            px4_port.ADSB_VEHICLE: lambda: None,
            px4_port.STATUSTEXT: self._send_text,
            **{key: partial(px4_port.BallastMessage, key) for key in px4_port.BALLAST},
        }
        self.commands |= {
            20: lambda _: self._answer("Return"),
            21: lambda _: self._answer("Land"),
            22: self._take_off,
            176: self._set_mode,
            400: self._arm_or_disarm,
            401: lambda _: self._report_failures(),
        }

    def open_port(self) -> None:
        if self.board.port_rate_b_s is not None:
            self.streams = Streams(px4_port.RATES_HZ, self.board.port_rate_b_s)

    def set_interval(self, command: Any) -> int:
        message_id, _, _ = whole_parameters(command)
        if message_id in px4_port.EMPTY_STREAMS:
            return ACCEPTED
        return super().set_interval(command) if message_id else FAILED

    def rc_channels(self) -> Any:
        return None if self.board.transmitter.lost else super().rc_channels()

    def hear_heartbeat(self, system_id: int, kind: int, *, on_link: bool) -> None:
        if kind == mavlink.MAV_TYPE_GCS:
            self._station_s = self.now_s
            if on_link:
                self._station_on_link_s = self.now_s

    def load_fence(self) -> None:
        """It drops a shape that Home or its own flight would breach, but keeps the items."""
        missions, estimator = self.board.missions, self.estimator
        missions.fence = read_shapes(missions.items[1], self.board.ground, as_px4=True)
        places = {"doesn't contain Home position": estimator.home} if estimator.aligned else {}
        if self.parameters["GF_ACTION"] and not self.landed:
            places["doesn't contain current vehicle position"] = estimator.position
        for fault, place in places.items():
            for shape in [shape for shape in missions.fence if not shape.allows(place[:2])]:
                missions.fence.remove(shape)
                self.say(f"Geofence invalid, {fault}\t")

    def say(self, text: str, severity: int = CRITICAL) -> None:
        self._texts.append((self.now_s, severity, text.encode()))

    def follow(self, setpoint: Any) -> None:
        if not self.parameters["MAV_FWDEXTSP"]:
            return
        fields = ("x", "y", "z", "vx", "vy", "vz")
        axes = [
            math.nan if setpoint.type_mask >> bit & 1 else getattr(setpoint, field)
            for bit, field in enumerate(fields)
        ]
        if setpoint.coordinate_frame == 8:
            axes[:5] = math.nan, math.nan, math.nan, *self.body_to_north_east(*axes[3:5])
        elif setpoint.coordinate_frame != 1:
            self.say(f"Set-point frame {setpoint.coordinate_frame} unsupported")
            return
        if not any(map(math.isfinite, axes)):
            self.say("Set-point invalid")
            return
        if not self._streaming:
            self._stream_began_s = self.now_s
        self._setpoint = [*axes, math.nan if setpoint.type_mask & 1024 else setpoint.yaw]
        self._setpoint_s = self.now_s

    def switch(self, mode: str) -> bool:
        if self.mode == "Termination" or (self.armed and not self._can_run(mode)):
            return False
        self._intended, self._latched = mode, None
        if mode not in ("Takeoff", "Return", "Land"):
            self._after_landing = mode
        self.supervise()
        return True

    def supervise(self) -> None:
        limit_s = self.parameters["COM_DISARM_LAND" if self.has_flown else "COM_DISARM_PRFLT"]
        if 0 < limit_s < self.grounded_s:
            self.stop_motors()
        actions = self._failsafe_actions() if self.armed else []
        mode = wanted = max(actions, key=_SEVERITY.index) if actions else self._intended
        if self.armed and not self.estimator.knows_position:
            mode = "Altitude" if mode == "Position" and not self.rc_lost else mode
            mode = mode if mode in (*_BY_HAND, "Termination") else "Descend"
        was_failsafe, self._failsafe = self._failsafe, bool(actions) or mode != wanted
        if self._failsafe and not was_failsafe:
            self.say("Failsafe activated\t")
        if mode != self.mode and self.mode != "Termination":
            self._enter(mode)

    def slow_loop(self) -> None:
        parameters, aircraft, estimator = self.parameters, self.aircraft, self.estimator
        aircraft.max_lean_m_s2 = lean_m_s2(parameters["MPC_TILTMAX_AIR"])
        aircraft.descent_m_s = parameters["MPC_Z_VEL_MAX_DN"]
        aircraft.climb_m_s = parameters["MPC_Z_VEL_MAX_UP"]
        self.navigator.cruise_m_s = min(parameters["MPC_XY_CRUISE"], parameters["MPC_XY_VEL_MAX"])
        self.navigator.sink_m_s = parameters["MPC_Z_V_AUTO_DN"]
        self.navigator.flare_m = (_SLOW_BELOW_M + parameters["MPC_LAND_ALT1"]) / 2  # for a ramp
        self.navigator.touchdown_m_s = parameters["MPC_LAND_SPEED"]
        if estimator.knows_position:
            if not self.armed and math.dist(estimator.position, estimator.home) > _HOME_MOVES_M:
                estimator.home = estimator.position
            self._breach = self._find_breach()
        if self._failures != self._check_failures():
            self._report_failures()

    def start_motors(self) -> None:
        super().start_motors()
        self._armed_without_rc = self.rc_lost

    def stop_motors(self) -> None:
        super().stop_motors()
        self._intended, self._latched, self._causes = self._after_landing, None, {}

    def system_state(self) -> int:
        if self.mode == "Termination":
            return int(mavlink.MAV_STATE_FLIGHT_TERMINATION)
        if self.armed:
            return int(mavlink.MAV_STATE_CRITICAL if self._failsafe else mavlink.MAV_STATE_ACTIVE)
        return int(mavlink.MAV_STATE_STANDBY if self._can_arm() else mavlink.MAV_STATE_UNINIT)

    def sensor_bits(self) -> tuple[int, int, int]:
        # The pre-arm bit is set in `health` alone, and speaks of the current mode.
        return 0, 0, PREARM_BIT if self._can_arm() else 0

    def gauge(self) -> float:
        return self.aircraft.charge

    def to_wire(self, value: float) -> float:
        if isinstance(value, int):
            return float(struct.unpack("<f", value.to_bytes(4, "little", signed=True))[0])
        return value

    def from_wire(self, message: Any, integer: bool) -> float | None:
        if message.param_type != (6 if integer else 9):
            return None
        raw = struct.pack("<f", message.param_value)
        return int.from_bytes(raw, "little", signed=True) if integer else message.param_value

    @property
    def estimator_flags(self) -> int:
        # It reports "constant position" whenever it is at rest, however good its fix.
        return super().estimator_flags | (UNAIDED if self.landed else 0)

    @property
    def _streaming(self) -> bool:
        return self.now_s - self._setpoint_s < self.parameters["COM_OF_LOSS_T"]

    def _can_run(self, mode: str) -> bool:
        if mode == "Offboard" and not (self._streaming and self.now_s - self._stream_began_s > 1):
            return False
        return mode in _BY_HAND or self.estimator.knows_position

    @property
    def _station_lost(self) -> bool:
        return self.now_s - self._station_s > self.parameters["COM_DL_LOSS_T"]

    def _send_text(self) -> None:
        """Texts wait for a ground station on this link, and take from its budget meanwhile."""
        while self._texts and self.now_s - self._station_on_link_s < _STATION_TIMEOUT_S:
            said_s, severity, text = self._texts.popleft()
            if self.now_s - said_s < _TEXT_LIFE_S:
                for chunk, start in enumerate(range(0, len(text), 50)):
                    part = text[start : start + 50], self._text_id, chunk
                    self.board.send(mavlink.MAVLink_statustext_message(severity, *part))
                self._text_id = (self._text_id + 1) % 2**16
                break
        self.streams.count_as_empty(px4_port.STATUSTEXT, not self._texts)

    def _find_breach(self) -> str:
        estimator = self.estimator
        if 0 < self.parameters["GF_MAX_HOR_DIST"] < estimator.distance_m:
            return "exceeding maximum distance to Home"
        if 0 < self.parameters["GF_MAX_VER_DIST"] < estimator.height_m:
            return "exceeding maximum altitude above Home"
        here = estimator.position[:2]
        inside = all(shape.allows(here) for shape in self.board.missions.fence)
        return "" if inside else "approaching or outside geofence"

    def _check_failures(self) -> list[str]:
        """What its health checks find, in its own words."""
        parameters = self.parameters
        preflight = {
            _NO_FIX: not self.estimator.has_fix,
            "Preflight Fail: horizontal position unstable": self.estimator.glitching,
            _NO_STATION: parameters["NAV_DLL_ACT"] and self._station_lost,
        }
        failures = {
            **({} if self.armed else preflight),
            "Critical battery\t": self.aircraft.charge < parameters["BAT_CRIT_THR"],
            f"Geofence: {self._breach}": self._breach and parameters["GF_ACTION"],
        }
        return [text for text, holds in failures.items() if holds]

    def _report_failures(self) -> int:
        self._failures = self._check_failures()
        for failure in self._failures:
            self.say(failure, WARNING if failure in (_NO_FIX, _NO_STATION) else CRITICAL)
        return ACCEPTED

    def _can_arm(self) -> bool:
        """What its mode lacks is told only in events, so no text names it."""
        return (
            self.mode not in ("Return", "Land", "Descend", "Termination")
            and self._can_run(self.mode)
            and self._check_failures() in ([], [_NO_FIX])
        )

    def _latch(self, cause: str, action: str) -> None:
        """A new action holds, whatever becomes of its cause, until the mode is changed."""
        is_new, self._causes[cause] = action != self._causes.get(cause, ""), action
        if not (action and is_new):
            return
        if self._latched:
            self._latched = max(action, self._latched[0], key=_SEVERITY.index), self._latched[1]
        else:
            delay_s = 0 if self._failsafe else self.parameters["COM_FAIL_ACT_T"]
            self._latched = action, self.now_s + delay_s

    def _link_action(self, setting: str, exceptions: str) -> str:
        if int(self.parameters[exceptions]) & _EXCEPTION_BITS.get(self._intended, 0):
            return ""
        return _LINK_LOSS_ACTIONS.get(int(self.parameters[setting]), "")

    def _watch_causes(self) -> None:
        parameters, charge = self.parameters, self.aircraft.charge
        if (setting := parameters["COM_LOW_BAT_ACT"]) and charge < parameters["BAT_CRIT_THR"]:
            lands = setting == 2 or charge < parameters["BAT_EMERGEN_THR"]
            self._latch("battery", "Land" if lands else "Return")
        fence = _FENCE_ACTIONS.get(int(parameters["GF_ACTION"]), "") if self._breach else ""
        self._latch("fence", fence)
        lost = self._station_lost and self._intended != "Land"
        self._latch("station", self._link_action("NAV_DLL_ACT", "COM_DLL_EXCEPT") if lost else "")
        self._armed_without_rc &= self.rc_lost
        lost = self.rc_lost and not self._armed_without_rc
        self._latch("rc", self._link_action("NAV_RCL_ACT", "COM_RCL_EXCEPT") if lost else "")

    def _failsafe_actions(self) -> list[str]:
        self._watch_causes()
        actions = []
        if self._latched:
            action, delay_ends_s = self._latched
            waits = self.now_s < delay_ends_s and self.mode not in ("Return", "Land")
            if not (action == "Return" and self._intended in ("Return", "Land")):
                actions.append("Hold" if waits and action != "Termination" else action)
        # This one is not latched: set-points that return end it, even in its landing.
        if self._intended == "Offboard" and not (self._streaming and self.estimator.knows_position):
            action = _OFFBOARD_LOSS[min(int(self.parameters["COM_OBL_RC_ACT"]), 6)]
            if self.rc_lost and action in ("Position", *_BY_HAND):
                action = _LINK_LOSS_ACTIONS.get(int(self.parameters["NAV_RCL_ACT"]), "Return")
            actions.append(action)
        return actions

    def _enter(self, mode: str) -> None:
        self.mode, navigator = mode, self.navigator
        if mode == "Termination":
            self.stop_motors()
        elif mode == "Offboard":
            self.manoeuvre = self._offboard()
        elif mode == "Takeoff":
            self.manoeuvre = self._climb_out()
        elif mode == "Return":
            self.manoeuvre = self._return()
        elif mode == "Descend":
            self.manoeuvre = repeat(Demand(up_m_s=-navigator.touchdown_m_s, adrift=True))
        elif mode in ("Hold", "Land"):
            self.manoeuvre = navigator.hold() if mode == "Hold" else navigator.land()
        else:
            self.manoeuvre = self.piloted(holds_position=mode == "Position")

    def _return(self) -> Manoeuvre:
        parameters = self.parameters
        wait_s, cone_deg = parameters["RTL_LAND_DELAY"], parameters["RTL_CONE_ANG"]
        yield from self.navigator.go_home(
            parameters["RTL_RETURN_ALT"],
            1 / math.tan(math.radians(cone_deg)) if cone_deg > 0 else None,
            wait_s if wait_s >= 0 else math.inf,
            wait_height_m=parameters["RTL_DESCEND_ALT"],
        )
        yield from self.navigator.land(self.estimator.home)

    def _offboard(self) -> Manoeuvre:
        while True:
            north, east, down, *speeds, heading = self._setpoint
            north_m_s, east_m_s, down_m_s = (v if math.isfinite(v) else 0.0 for v in speeds)
            velocity = [east_m_s, north_m_s, -down_m_s]
            target = self.local_to_world(north, east, down)
            if any(map(math.isfinite, target)):
                x, y, z = (
                    wanted if math.isfinite(wanted) else here
                    for wanted, here in zip(target, self.estimator.position, strict=True)
                )
                closing = self.navigator.towards((x, y, z))
                velocity = [a + b for a, b in zip(velocity, closing[:3], strict=True)]
            top_m_s = self.parameters["MPC_XY_VEL_MAX"]
            share = min(1.0, top_m_s / max(math.hypot(*velocity[:2]), 1e-6))
            facing = heading if math.isfinite(heading) else None
            yield Demand(share * velocity[0], share * velocity[1], velocity[2], facing)

    def _climb_out(self) -> Manoeuvre:
        up = self.estimator.position[2]
        wanted_m = self._takeoff_up_m
        top_m = up + self.parameters["MIS_TAKEOFF_ALT"] if wanted_m is None else wanted_m
        yield from self.navigator.take_off(top_m)
        self._intended = "Hold"
        yield from self.navigator.hold()

    def _answer(self, mode: str) -> int:
        if self.switch(mode):
            return ACCEPTED
        self.say(f"Switching to {mode} is currently not available\t")
        return TRY_LATER

    def _set_mode(self, command: Any) -> int:
        flags, main, sub = whole_parameters(command)
        number = main << 16 | (sub << 24 if main == 4 else 0)
        names = [name for name, known in self.MODE_NUMBERS.items() if known == number]
        return self._answer(names[0]) if flags & 1 and names not in ([], ["Descend"]) else DENIED

    def _take_off(self, command: Any) -> int:
        amsl_m = command.z if command.get_type() == "COMMAND_INT" else command.param7
        datum_m = self.board.ground.datum_amsl_m
        self._takeoff_up_m = amsl_m - datum_m if math.isfinite(amsl_m) else None
        return self._answer("Takeoff")

    def _arm_or_disarm(self, command: Any) -> int:
        action, magic, _ = whole_parameters(command)
        if action == 1 and not self.armed:
            highest = {"Position": 0.6, "Altitude": 0.6, "Manual": 0.1, "Stabilized": 0.1}
            if not self.rc_lost and self.throttle_stick > highest.get(self.mode, 1):
                self.say("Arming denied: throttle not in safe position\t")
                return TRY_LATER
            if not self._can_arm():  # forcing skips no check from outside
                self.say("Arming denied: Resolve system health failures first\t")
                return TRY_LATER
            self.start_motors()
        elif action == 0:
            if not self.landed and magic != FORCE:
                self.say("Disarming denied: not landed\t")
                return TRY_LATER
            self.stop_motors()
        return ACCEPTED if action in (0, 1) else DENIED
