"""PX4 for multicopters, as a companion computer meets it."""

import math
import struct
from typing import Any, ClassVar

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator import factory
from hexpatrol.flight.emulator.aircraft import Demand
from hexpatrol.flight.emulator.autopilot import (
    ACCEPTED,
    DENIED,
    FORCE,
    PREARM_BIT,
    TRY_LATER,
    Autopilot,
    Board,
    whole_parameters,
)
from hexpatrol.flight.emulator.navigator import Manoeuvre, Navigator

_BY_HAND = ("Manual", "Altitude", "Stabilized")  # these need no position
_SEVERITY = ("Position", "Altitude", "Stabilized", "Hold", "Return", "Land", "Termination")
_OFFBOARD_LOSS = ("Position", "Altitude", "Stabilized", "Return", "Land", "Hold", "Termination")
_FENCE_ACTIONS = {2: "Hold", 3: "Return", 4: "Termination", 5: "Land"}
_SENSORS = 0x2F  # gyro, accelerometer, compass, barometer, GPS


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
        "Offboard": 0x0006_0000,
        "Stabilized": 0x0007_0000,
        "Termination": 0x000A_0000,
    }
    BOOT_INTERVALS_S: ClassVar = {0: 1.0, 1: 1.0, 24: 1.0, 33: 0.5, 242: 2.0, 245: 1.0}
    FACTORY_PARAMETERS = factory.PX4

    def __init__(self, board: Board, uptime_s: float) -> None:
        super().__init__(board, Navigator(board.aircraft, 5.0, 5.0, 0.7), uptime_s)
        # A failsafe overrides the intended mode only while its cause lasts.
        self._intended = self._after_landing = self.BOOT_MODE
        self._latched: tuple[str, float] | None = None  # an action, and when its delay ends
        self._battery_action = ""
        self._takeoff_up_m: float | None = None
        self._setpoint: list[float] = []
        self._setpoint_s = self._stream_began_s = -math.inf
        self.reports[230] = lambda: mavlink.MAVLink_estimator_status_message(
            self.boot_ms * 1000, self.estimator_flags, *[0.1] * 8
        )
        set_interval = self.commands[511]
        self.commands |= {
            20: lambda _: self._answer("Return"),
            21: lambda _: self._answer("Land"),
            22: self._take_off,
            176: self._set_mode,
            400: self._arm_or_disarm,
            511: lambda command: set_interval(command) if command.param1 else DENIED,
        }

    def follow(self, setpoint: Any) -> None:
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
        self.failsafe = bool(actions)
        mode = max(actions, key=_SEVERITY.index) if actions else self._intended
        if self.armed and not self.aircraft.knows_position:
            mode = "Altitude" if mode == "Position" else mode
            mode = mode if mode in (*_BY_HAND, "Termination") else "Land"
        if mode != self.mode and self.mode != "Termination":
            self._enter(mode)

    def stop_motors(self) -> None:
        super().stop_motors()
        self._intended, self._latched, self._battery_action = self._after_landing, None, ""

    def arming_objection(self) -> str:
        if self.mode in ("Return", "Land", "Termination"):
            return f"not in {self.mode} mode"
        if self.aircraft.gps_lost and self.mode not in _BY_HAND:
            return "no position"
        if not self._can_run(self.mode):
            return "no offboard signal"
        if self.aircraft.charge < self.parameters["BAT_CRIT_THR"]:
            return "battery critical"
        return "outside the fence" if self.breached and self.parameters["GF_ACTION"] else ""

    def inside_fence(self) -> bool:
        return (
            not 0 < self.parameters["GF_MAX_HOR_DIST"] < self.navigator.distance_m
            and not 0 < self.parameters["GF_MAX_VER_DIST"] < self.navigator.height_m
            and self.board.missions.fence.allows(self.aircraft.estimate[:2])
        )

    def on_breach(self) -> None:
        if action := _FENCE_ACTIONS.get(int(self.parameters["GF_ACTION"])):
            self._latch(action)

    def sensor_bits(self) -> tuple[int, int, int]:
        # The pre-arm bit is set in `health` alone, and speaks of the current mode.
        return _SENSORS, _SENSORS, _SENSORS | (0 if self.arming_objection() else PREARM_BIT)

    def gauge(self) -> float:
        return self.aircraft.charge

    def global_position(self) -> Any:
        return super().global_position() if self.aircraft.knows_position else None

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
        return super().estimator_flags | (0 if self.aircraft.airborne else 128)

    @property
    def _streaming(self) -> bool:
        return self.now_s - self._setpoint_s < self.parameters["COM_OF_LOSS_T"]

    def _can_run(self, mode: str) -> bool:
        if mode == "Offboard" and not (self._streaming and self.now_s - self._stream_began_s > 1):
            return False
        return mode in (*_BY_HAND, "Land") or self.aircraft.knows_position

    def _latch(self, action: str) -> None:
        delay_s = 0 if self.failsafe else self.parameters["COM_FAIL_ACT_T"]
        self._latched = action, self.now_s + delay_s

    def _failsafe_actions(self) -> list[str]:
        charge, setting = self.aircraft.charge, self.parameters["COM_LOW_BAT_ACT"]
        if setting and charge < self.parameters["BAT_CRIT_THR"]:
            lands = setting == 2 or charge < self.parameters["BAT_EMERGEN_THR"]
            action = "Land" if lands else "Return"
            if action != self._battery_action:
                self._battery_action = action
                self._latch(action)
        actions = []
        if self._latched:
            action, delay_ends_s = self._latched
            waits = self.now_s < delay_ends_s and self.mode not in ("Return", "Land")
            actions.append("Hold" if waits and action != "Termination" else action)
        if self._intended == "Offboard" and not self._streaming:
            actions.append(_OFFBOARD_LOSS[min(int(self.parameters["COM_OBL_RC_ACT"]), 6)])
        if actions and self._intended == "Land":
            actions.append("Land")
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
            lands = self.parameters["RTL_LAND_DELAY"] >= 0
            self.manoeuvre = navigator.go_home(self.parameters["RTL_RETURN_ALT"], 1.0, lands)
        elif mode in ("Hold", "Land"):
            self.manoeuvre = navigator.hold() if mode == "Hold" else navigator.land()
        else:
            self.manoeuvre = self.piloted(holds_position=mode == "Position")

    def _offboard(self) -> Manoeuvre:
        while True:
            north, east, down, *speeds, heading = self._setpoint
            north_m_s, east_m_s, down_m_s = (v if math.isfinite(v) else 0.0 for v in speeds)
            velocity = [east_m_s, north_m_s, -down_m_s]
            target = self.local_to_world(north, east, down)
            if any(map(math.isfinite, target)):
                x, y, z = (
                    wanted if math.isfinite(wanted) else here
                    for wanted, here in zip(target, self.aircraft.estimate, strict=True)
                )
                closing = self.navigator.towards((x, y, z))
                velocity = [a + b for a, b in zip(velocity, closing[:3], strict=True)]
            up_m_s = max(-1.5, min(3.0, velocity[2]))
            facing = heading if math.isfinite(heading) else None
            yield Demand(velocity[0], velocity[1], up_m_s, facing)

    def _climb_out(self) -> Manoeuvre:
        east, north, up = self.aircraft.estimate
        wanted_m = self._takeoff_up_m
        top_m = up + self.parameters["MIS_TAKEOFF_ALT"] if wanted_m is None else wanted_m
        while self.aircraft.estimate[2] < top_m - 0.3:
            yield self.navigator.towards((east, north, top_m))
        self._intended = "Hold"
        yield from self.navigator.hold()

    def _answer(self, mode: str) -> int:
        if self.switch(mode):
            return ACCEPTED
        self.say(f"Switching to {mode} is not possible")
        return TRY_LATER

    def _set_mode(self, command: Any) -> int:
        flags, main, sub = whole_parameters(command)
        number = main << 16 | (sub << 24 if main == 4 else 0)
        names = [name for name, known in self.MODE_NUMBERS.items() if known == number]
        return self._answer(names[0]) if flags & 1 and names else DENIED

    def _take_off(self, command: Any) -> int:
        amsl_m = command.z if command.get_type() == "COMMAND_INT" else command.param7
        datum_m = self.board.ground.datum_amsl_m
        self._takeoff_up_m = amsl_m - datum_m if math.isfinite(amsl_m) else None
        return self._answer("Takeoff")

    def _arm_or_disarm(self, command: Any) -> int:
        action, magic, _ = whole_parameters(command)
        if action == 1 and not self.armed:
            if objection := self.arming_objection():  # forcing skips no check from outside
                self.say(f"Arming denied: {objection}")
                return TRY_LATER
            self.start_motors()
        elif action == 0:
            if self.aircraft.airborne and magic != FORCE:
                self.say("Disarming denied: not landed")
                return TRY_LATER
            self.stop_motors()
        return ACCEPTED if action in (0, 1) else DENIED
