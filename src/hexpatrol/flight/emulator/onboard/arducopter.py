"""ArduCopter, as a companion computer meets it."""

import math
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, ClassVar

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator import factory
from hexpatrol.flight.emulator.aircraft import LANDING, Demand, lean_m_s2
from hexpatrol.flight.emulator.onboard.arducopter_fence import ArduCopterFence
from hexpatrol.flight.emulator.onboard.autopilot import (
    ACCEPTED,
    CRITICAL,
    DENIED,
    FAILED,
    FORCE,
    PREARM_BIT,
    STICK_DEAD_ZONE,
    TRY_LATER,
    UNSUPPORTED,
    WARNING,
    Autopilot,
    whole_parameters,
)
from hexpatrol.flight.emulator.onboard.board import Board
from hexpatrol.flight.emulator.onboard.estimator import Tuning
from hexpatrol.flight.emulator.onboard.fence import read_shapes
from hexpatrol.flight.emulator.onboard.navigator import Manoeuvre

_NEED_POSITION = ("GUIDED", "LOITER", "RTL", "POSHOLD", "BRAKE")
_PILOTED = ("STABILIZE", "ALT_HOLD", "LOITER", "POSHOLD")
_GCS_ACTIONS = {0: "", 4: "LAND", 5: "LAND", 7: "BRAKE"}  # any other value returns
_RADIO_ACTIONS = {0: "", 3: "LAND", 5: "LAND", 7: "BRAKE"}
_BATTERY_ACTIONS = {0: "", 1: "LAND", 4: "LAND", 7: "BRAKE"}
_FENCE_ACTIONS = {0: "", 2: "LAND", 4: "BRAKE", 5: "LAND"}
_BATTERY_LEVELS = ("LOW", "CRT")
_GUIDED_WITHOUT_RC, _KEEP_LANDING, _PILOT_WITHOUT_GCS = 4, 8, 16  # FS_OPTIONS
_THROTTLE_DOWN_TO_ARM = 32  # RC_OPTIONS
_FENCE_BIT = 0x10_0000
_LANDED_LEAN_M_S2 = lean_m_s2(15)
_LAND_PAUSE_S = 4.0
_POSITION_FLAGS = 8 | 16 | 256 | 512
_JUMP_S = 0.2
_EKF_CHECK_S = 1.0
_PREARM_DISPLAY_S = 30.0
_LEAST_CONE_SLOPE = 0.5


class ArduCopter(Autopilot):
    IDENTITY = 3
    SYSTEM_ID_PARAMETER = "MAV_SYSID"
    FENCE_CAPACITY = 70
    BOOT_MODE = "STABILIZE"
    PILOT_MODE = "LOITER"
    MODE_NUMBERS: ClassVar = {
        "STABILIZE": 0,
        "ALT_HOLD": 2,
        "GUIDED": 4,
        "LOITER": 5,
        "RTL": 6,
        "LAND": 9,
        "POSHOLD": 16,
        "BRAKE": 17,
    }
    DEFAULT_RATES_HZ: ClassVar = {0: 1.0}  # everything else must be asked for
    FACTORY_PARAMETERS = factory.ARDUCOPTER
    TILT_PARAMETER = "ATC_ANGLE_MAX"
    RC_PARAMETERS = "RCMAP_THROTTLE", "FLTMODE_CH"
    RC_TIMEOUT_S = 1.0
    LAND_DETECTION_S = 2.0
    STICK_RATES_M_S = 2.5, 2.5
    TUNING = Tuning(
        dead_reckoning_s=7.0,
        reset_s=10.0,
        glitch_after_s=1.0,
        glitch_lingers_s=10.0,
        height_from_gps=False,
    )
    GLITCH_FLAG = 32768
    NO_SUCH_STREAM, NO_SUCH_MESSAGE = DENIED, FAILED

    def __init__(self, board: Board, uptime_s: float) -> None:
        super().__init__(board, uptime_s)
        # Its speed parameters bind its own manoeuvres, but not a velocity that it is told.
        self.aircraft.climb_m_s = self.aircraft.descent_m_s = math.inf
        self.load_fence()
        self._fence = ArduCopterFence(board, self.estimator)
        self._breach = ""
        self._failsafes: set[str] = set()
        self._glitching = False
        self._gcs_heard_s: float | None = None
        self._located_s = math.inf  # no EKF failsafe before its first position
        self._battery_level = -1  # the worst so far, of _BATTERY_LEVELS
        self._battery_good_s = dict.fromkeys(_BATTERY_LEVELS, uptime_s)
        self._prearm_shown_s = uptime_s
        self.reports[108] = self.telemetry.sim_state
        self.reports[193] = lambda: mavlink.MAVLink_ekf_status_report_message(
            self.estimator_flags, 0.1, max(0.1, self.estimator.test_ratio), 0.1, 0.1, 0
        )
        self.commands |= {
            20: lambda _: ACCEPTED if self.switch("RTL") else FAILED,
            21: lambda _: ACCEPTED if self.switch("LAND") else FAILED,
            22: self._take_off,
            176: self._set_mode,
            207: self._enable_fence,
            400: self._arm_or_disarm,
            401: self._run_prearm_checks,
        }

    @property
    def throttle_stick(self) -> float:
        needs_it_down = (
            not self.armed and int(self.parameters["RC_OPTIONS"]) & _THROTTLE_DOWN_TO_ARM
        )
        if needs_it_down and self.board.transmitter.throttle is None:
            return 0.0
        return super().throttle_stick

    @property
    def estimator_flags(self) -> int:
        # As it jumps to the receiver's position, it disowns its own for a moment.
        jumping = self.now_s - self.estimator.jumped_s < _JUMP_S
        return super().estimator_flags & ~(_POSITION_FLAGS if jumping else 0)

    def hear_heartbeat(self, system_id: int, kind: int, *, on_link: bool) -> None:
        lowest = self.parameters["MAV_GCS_SYSID"]
        if lowest <= system_id <= max(lowest, self.parameters["MAV_GCS_SYSID_HI"]):
            self._gcs_heard_s = self.now_s

    def load_fence(self) -> None:
        self.board.missions.fence = read_shapes(self.board.missions.items[1], self.board.ground)

    def say(self, text: str, severity: int = CRITICAL) -> None:
        self.board.send(mavlink.MAVLink_statustext_message(severity, text.encode()[:50]))

    def follow(self, setpoint: Any) -> None:
        if self.mode != "GUIDED":
            return
        frame, mask = setpoint.coordinate_frame, setpoint.type_mask
        # Masking one axis drops the whole vector.
        has_position, has_velocity = not mask & 0b111, not mask & 0b111_000
        north, east, down = setpoint.vx, setpoint.vy, setpoint.vz
        sane = not has_velocity or all(map(math.isfinite, (north, east, down)))
        if frame not in (1, 7, 8, 9) or not sane or not (has_position or has_velocity):
            self.manoeuvre = self.navigator.hold()
        elif has_position:
            self._go_to(setpoint)
        else:
            heading = None if mask & 1024 or not math.isfinite(setpoint.yaw) else setpoint.yaw
            if frame in (8, 9):
                north, east = self.body_to_north_east(north, east)
                heading = None if heading is None else heading + self.aircraft.heading
            demand = Demand(east, north, -down, heading)
            self.manoeuvre = self._cruise(demand, self.now_s + self.parameters["GUID_TIMEOUT"])

    def switch(self, mode: str) -> bool:
        if mode == self.mode:
            return True
        if self.armed and mode in _NEED_POSITION and not self.estimator.knows_position:
            self.say(f"Mode change to {mode} failed: requires position", WARNING)
            return False
        self.mode, navigator = mode, self.navigator
        if mode == "RTL":
            self.manoeuvre = self._return()
        elif mode in _PILOTED:
            sticks = self.piloted(holds_position=mode in _NEED_POSITION)
            self.manoeuvre = map(self._fence.avoid, sticks) if mode == "LOITER" else sticks
        else:
            self.manoeuvre = navigator.land() if mode == "LAND" else navigator.hold()
        self.report(0)
        return True

    def supervise(self) -> None:
        limit_s = 0.5 if self.mode in ("LAND", "RTL") else self.parameters["DISARM_DELAY"]
        if 0 < limit_s < self.grounded_s:
            self.stop_motors()
        self._watch_links()
        self._watch_estimator()

    def slow_loop(self) -> None:
        parameters, aircraft, navigator = self.parameters, self.aircraft, self.navigator
        aircraft.max_lean_m_s2 = lean_m_s2(
            parameters["PSC_ANGLE_MAX"] or parameters["ATC_ANGLE_MAX"]
        )
        aircraft.acceleration_m_s2 = parameters["WP_ACC"]
        navigator.flare_m = parameters["LAND_ALT_LOW_M"]
        navigator.touchdown_m_s = parameters["LAND_SPD_MS"]
        navigator.sink_m_s = parameters["LAND_SPD_HIGH_MS"] or parameters["WP_SPD_DN"]
        navigator.descent_m_s, navigator.climb_m_s = (
            parameters["WP_SPD_DN"],
            parameters["WP_SPD_UP"],
        )
        return_m_s = parameters["RTL_SPEED_MS"] if self.mode == "RTL" else 0
        navigator.cruise_m_s = return_m_s or parameters["WP_SPD"]

        was_breached, self._breach = self._breach, self._fence.check(self.landed or self._landing)
        if self._breach and not was_breached and self.armed:
            self.say(f"{self._breach} fence breached", WARNING)
            self._retreat(_FENCE_ACTIONS.get(int(parameters["FENCE_ACTION"]), "RTL"))
        self._watch_battery()
        if not self.armed and self.now_s - self._prearm_shown_s > _PREARM_DISPLAY_S:
            self._prearm_shown_s = self.now_s
            self._run_prearm_checks(None)

    def looks_landed(self) -> bool:
        # On the ground it goes on asking for the lean that held it against the wind.
        leans = not self.demand.adrift and self.aircraft.hover_lean_m_s2 > _LANDED_LEAN_M_S2
        return super().looks_landed() and not leans

    def system_state(self) -> int:
        if self._failsafes:
            return int(mavlink.MAV_STATE_CRITICAL)
        return int(mavlink.MAV_STATE_STANDBY if self.landed else mavlink.MAV_STATE_ACTIVE)

    def sensor_bits(self) -> tuple[int, int, int]:
        fenced = self._fence.enabled and self.parameters["FENCE_ACTION"]
        health = PREARM_BIT if self.armed or not any(self._prearm_failures()) else 0
        return (
            PREARM_BIT | _FENCE_BIT,
            PREARM_BIT | (_FENCE_BIT if fenced else 0),
            health | (0 if self._breach else _FENCE_BIT),
        )

    def gauge(self) -> float:
        # It counts the current drawn, from a pack that it takes to be full at boot.
        return 1 - self.aircraft.charge_used

    def to_wire(self, value: float) -> float:
        return float(value)

    def from_wire(self, message: Any, integer: bool) -> float | None:
        if not math.isfinite(message.param_value):
            return None
        return round(message.param_value) if integer else float(message.param_value)

    @property
    def _landing(self) -> bool:
        return self.mode == "LAND" or (self.mode == "RTL" and self.demand.phase == LANDING)

    def _begins(self, failsafe: str, holds: bool) -> bool:
        """Note whether a failsafe's cause holds, and say whether that is new."""
        if holds == (failsafe in self._failsafes):
            return False
        self._failsafes ^= {failsafe}
        if not holds:
            self.say(f"{failsafe} Failsafe Cleared", WARNING)
        return holds

    def _watch_links(self) -> None:
        parameters = self.parameters
        options = int(parameters["FS_OPTIONS"])
        # Switched off, the check no longer runs, so it cannot clear a failsafe either.
        if (setting := int(parameters["FS_GCS_ENABLE"])) and self._gcs_heard_s is not None:
            silent = self.now_s - self._gcs_heard_s > parameters["FS_GCS_TIMEOUT"]
            if self._begins("GCS", silent):
                excused = self.mode in _PILOTED and options & _PILOT_WITHOUT_GCS
                self._fail_safe("GCS", "" if excused else _GCS_ACTIONS.get(setting, "RTL"))
        setting = int(parameters["FS_THR_ENABLE"])
        if self._begins("Radio", bool(setting) and self.rc_lost):
            excused = self.mode == "GUIDED" and options & _GUIDED_WITHOUT_RC
            self._fail_safe("Radio", "" if excused else _RADIO_ACTIONS.get(setting, "RTL"))

    def _watch_estimator(self) -> None:
        if self._glitching != self.estimator.glitching:
            self._glitching = not self._glitching
            self.say("GPS Glitch or Compass error" if self._glitching else "Glitch cleared")
        if self.estimator.knows_position:
            self._located_s = self.now_s
        if self._begins("EKF", self.now_s - self._located_s > _EKF_CHECK_S):
            self.say("EKF variance")
            setting = int(self.parameters["FS_EKF_ACTION"])
            if self.mode in _NEED_POSITION or setting == 3:
                self._fail_safe("EKF", {0: "", 2: "ALT_HOLD"}.get(setting, "LAND"))

    def _watch_battery(self) -> None:
        parameters, volts = self.parameters, self.aircraft.volts if self.armed else math.inf
        left_mah = self.gauge() * parameters["BATT_CAPACITY"]
        for level, name in enumerate(_BATTERY_LEVELS):
            if volts >= parameters[f"BATT_{name}_VOLT"]:
                self._battery_good_s[name] = self.now_s
            spent = self.armed and max(0, left_mah) < parameters[f"BATT_{name}_MAH"]
            sagged = self.now_s - self._battery_good_s[name] > parameters["BATT_LOW_TIMER"] > 0
            if (spent or sagged) and level > self._battery_level:
                self._battery_level = level
                self._failsafes.add("Battery")  # until the next boot
                action = int(parameters[f"BATT_FS_{name}_ACT"])
                self._fail_safe("Battery", _BATTERY_ACTIONS.get(action, "RTL"))

    def _fail_safe(self, cause: str, mode: str) -> None:
        # Only its own landings are spared, and only by this option. A descent in GUIDED is not.
        if mode and self._landing and int(self.parameters["FS_OPTIONS"]) & _KEEP_LANDING:
            self.say(f"{cause} Failsafe - Continuing Landing", WARNING)
            mode = "LAND"
        else:
            self.say(f"{cause} Failsafe", WARNING)
        was_landing = self.mode == "LAND"
        self._retreat(mode)
        if self.mode == "LAND" and not was_landing:
            self.manoeuvre = self.navigator.land(pause_s=_LAND_PAUSE_S)

    def _retreat(self, mode: str) -> None:
        if mode and self.landed:
            self.stop_motors()
        elif mode and not self.switch(mode):
            self.switch("LAND")

    def _return(self) -> Manoeuvre:
        parameters, navigator = self.parameters, self.navigator
        cone_slope = parameters["RTL_CONE_SLOPE"]
        yield from navigator.go_home(
            parameters["RTL_ALT_M"],
            cone_slope if cone_slope >= _LEAST_CONE_SLOPE else None,
            parameters["RTL_LOIT_TIME"] / 1000,
            least_climb_m=parameters["RTL_CLIMB_MIN_M"],
        )
        east, north, up = home = self.estimator.home
        final_m = parameters["RTL_ALT_FINAL_M"]
        yield from navigator.go_to((east, north, up + final_m)) if final_m else navigator.land(home)

    def _cruise(self, demand: Demand, until_s: float) -> Manoeuvre:
        # No velocity lifts it once it has landed. After the time-out it hovers, still in GUIDED.
        while self.now_s < until_s and not self.landed:
            yield self._fence.avoid(demand)
        yield from self.navigator.hold()

    def _go_to(self, setpoint: Any) -> None:
        north, east = setpoint.x, setpoint.y
        if setpoint.coordinate_frame in (8, 9):
            north, east = self.body_to_north_east(north, east)
        target = self.local_to_world(north, east, setpoint.z)
        if setpoint.coordinate_frame != 1:
            here = self.estimator.position
            target = here[0] + east, here[1] + north, here[2] - setpoint.z
        if self.landed:
            self.manoeuvre = repeat(Demand())
        elif self._fence.allows(target[:2]):
            self.manoeuvre = self.navigator.go_to(target)

    def _set_mode(self, command: Any) -> int:
        flags, number, _ = whole_parameters(command)
        if not flags & 1:
            return DENIED
        names = [name for name, known in self.MODE_NUMBERS.items() if known == number]
        return ACCEPTED if names and self.switch(names[0]) else FAILED

    def _take_off(self, command: Any) -> int:
        if command.get_type() == "COMMAND_INT" and command.frame != 3:
            return DENIED
        height_m = command.z if command.get_type() == "COMMAND_INT" else command.param7
        ready = self.armed and self.mode == "GUIDED" and self.landed
        if not (ready and height_m > self.estimator.height_m):
            return FAILED
        east, north, _ = self.estimator.position
        top_m = self.estimator.home[2] + height_m
        climb, hover = self.navigator.take_off(top_m), self.navigator.go_to((east, north, top_m))
        self.manoeuvre = chain(climb, hover)
        return ACCEPTED

    def _enable_fence(self, command: Any) -> int:
        self._fence.enabled = command.param1 == 1
        return ACCEPTED

    def _prearm_failures(self) -> Iterator[str]:
        estimator, by_mode = self.estimator, self.mode in _NEED_POSITION
        if by_mode or self._fence.enabled:
            if not estimator.has_fix:
                yield "GPS 1: Bad fix"
            if not estimator.knows_position:
                yield (
                    "Need Position Estimate" if by_mode else "Fence enabled, need position estimate"
                )
            elif estimator.glitching:
                yield "GPS glitching"
        for failsafe in ("GCS", "Radio"):
            if failsafe in self._failsafes:
                yield f"{failsafe} failsafe on"
        if "Battery" in self._failsafes:
            yield "Battery failsafe"
        elif self.aircraft.volts < self.parameters["BATT_LOW_VOLT"]:
            yield "Battery 1 low voltage failsafe"
        if self._breach:
            yield f"Vehicle breaching {self._breach} fence"

    def _arm_failures(self) -> Iterator[str]:
        """These are checked only on arming, so the pre-arm bit says nothing of them."""
        stick = 0.0 if self.rc_lost else self.throttle_stick
        if stick and int(self.parameters["RC_OPTIONS"]) & _THROTTLE_DOWN_TO_ARM:
            yield f"Throttle (RC{self.parameters['RCMAP_THROTTLE']:g}) is not neutral"
        elif stick > {"GUIDED": 1, "STABILIZE": 0}.get(self.mode, 0.5 + STICK_DEAD_ZONE):
            yield "Throttle too high"

    def _run_prearm_checks(self, _: Any) -> int:
        if self.armed:
            return TRY_LATER
        for failure in self._prearm_failures():
            self.say(f"PreArm: {failure}")
        return ACCEPTED

    def _arm_or_disarm(self, command: Any) -> int:
        action, magic, _ = whole_parameters(command)
        if action == 1 and not self.armed:
            checked = list(self._prearm_failures()) or list(self._arm_failures())
            failures = [] if magic == FORCE else checked
            if self.mode not in (*_PILOTED, "GUIDED"):
                failures = [f"{self.mode} mode not armable"]
            for failure in failures:
                self.say(f"Arm: {failure}")
            if failures:
                return FAILED
            self.start_motors()
            if self.mode == "GUIDED":
                self.manoeuvre = self.navigator.hold()
        elif action == 0:
            if not self.landed and magic != FORCE:
                return FAILED
            self.stop_motors()
        return ACCEPTED if action in (0, 1) else UNSUPPORTED
