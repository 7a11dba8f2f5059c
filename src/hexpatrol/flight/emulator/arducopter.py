"""ArduCopter, as a companion computer meets it."""

import math
from itertools import repeat
from typing import Any, ClassVar

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator import factory
from hexpatrol.flight.emulator.aircraft import Demand
from hexpatrol.flight.emulator.autopilot import (
    ACCEPTED,
    DENIED,
    FAILED,
    FORCE,
    PREARM_BIT,
    UNSUPPORTED,
    Autopilot,
    Board,
    whole_parameters,
)
from hexpatrol.flight.emulator.navigator import Manoeuvre, Navigator

_NEED_POSITION = ("GUIDED", "LOITER", "RTL", "POSHOLD", "BRAKE")
_PILOTED = ("STABILIZE", "ALT_HOLD", "LOITER", "POSHOLD")
_GCS_ACTIONS = {0: "", 4: "LAND", 5: "LAND", 7: "BRAKE"}  # any other value returns
_BATTERY_ACTIONS = {0: "", 1: "LAND", 4: "LAND", 7: "BRAKE"}
_FENCE_ACTIONS = {0: "", 2: "LAND", 4: "BRAKE", 5: "LAND"}
_FENCE_BIT = 0x10_0000
PACK_MAH = 5000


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
    BOOT_INTERVALS_S: ClassVar = {0: 1.0}  # everything else must be asked for
    FACTORY_PARAMETERS = factory.ARDUCOPTER

    def __init__(self, board: Board, uptime_s: float) -> None:
        super().__init__(board, Navigator(board.aircraft, 10.0, 10.0, 0.5), uptime_s)
        self._gcs_heard_s: float | None = None
        self._gcs_lost = self._battery_low = self._ekf_lost = False
        self._battery_good_s = uptime_s
        self._fence_on = self._fence_parameter = bool(self.parameters["FENCE_ENABLE"])
        self.reports[193] = lambda: mavlink.MAVLink_ekf_status_report_message(
            self.estimator_flags, *[0.1] * 5
        )
        self.commands |= {
            20: lambda _: ACCEPTED if self.switch("RTL") else FAILED,
            21: lambda _: ACCEPTED if self.switch("LAND") else FAILED,
            22: self._take_off,
            176: self._set_mode,
            207: self._enable_fence,
            400: self._arm_or_disarm,
        }

    def hear(self, message: Any) -> None:
        if message.get_type() != "HEARTBEAT":
            super().hear(message)
        elif message.get_srcSystem() == self.parameters["MAV_GCS_SYSID"]:
            self._gcs_heard_s = self.now_s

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
            demand = Demand(east, north, max(-1.5, min(2.5, -down)), heading)
            self.manoeuvre = self._cruise(demand, self.now_s + self.parameters["GUID_TIMEOUT"])

    def switch(self, mode: str) -> bool:
        if mode == self.mode:
            return True
        if self.armed and mode in _NEED_POSITION and not self.aircraft.knows_position:
            self.say(f"Mode change to {mode} failed: requires position")
            return False
        self.mode, navigator = mode, self.navigator
        if mode == "RTL":
            lands = not self.parameters["RTL_ALT_FINAL_M"]
            self.manoeuvre = navigator.go_home(self.parameters["RTL_ALT_M"], 3.0, lands)
        elif mode in _PILOTED:
            self.manoeuvre = self.piloted(holds_position=mode in _NEED_POSITION)
        else:
            self.manoeuvre = navigator.land() if mode == "LAND" else navigator.hold()
        self.report(0)
        return True

    def supervise(self) -> None:
        if self._fence_parameter != bool(self.parameters["FENCE_ENABLE"]):
            self._fence_on = self._fence_parameter = not self._fence_parameter
        limit_s = 1 if self.mode in ("LAND", "RTL") else self.parameters["DISARM_DELAY"]
        if 0 < limit_s < self.grounded_s:
            self.stop_motors()
        self._watch_gcs()
        self._watch_battery()
        was_lost, self._ekf_lost = self._ekf_lost, not self.aircraft.knows_position
        if self._ekf_lost and not was_lost and self.mode in _NEED_POSITION:
            action = {0: "", 2: "ALT_HOLD"}.get(int(self.parameters["FS_EKF_ACTION"]), "LAND")
            self._fail_safe("EKF", action)
        self.failsafe = self._gcs_lost or self._battery_low or self._ekf_lost

    def arming_objection(self) -> str:
        objections = {
            "GCS failsafe on": self._gcs_lost,
            "Battery failsafe": self._battery_low,
            "Need Position Estimate": self.aircraft.gps_lost,
            "Vehicle breaching fence": self.breached,
        }
        return next((text for text, holds in objections.items() if holds), "")

    def inside_fence(self) -> bool:
        kinds = int(self.parameters["FENCE_TYPE"]) if self._fence_on else 0
        return not (
            (kinds & 1 and self.navigator.height_m > self.parameters["FENCE_ALT_MAX"])
            or (kinds & 2 and self.navigator.distance_m > self.parameters["FENCE_RADIUS"])
            or (kinds & 4 and not self.board.missions.fence.allows(self.aircraft.estimate[:2]))
        )

    def on_breach(self) -> None:
        self._fail_safe("Fence", _FENCE_ACTIONS.get(int(self.parameters["FENCE_ACTION"]), "RTL"))

    def sensor_bits(self) -> tuple[int, int, int]:
        fenced = self._fence_on and self.parameters["FENCE_ACTION"]
        health = PREARM_BIT if self.armed or not self.arming_objection() else 0
        return (
            PREARM_BIT | _FENCE_BIT,
            PREARM_BIT | (_FENCE_BIT if fenced else 0),
            health | (0 if self.breached else _FENCE_BIT),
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

    def _watch_gcs(self) -> None:
        setting = int(self.parameters["FS_GCS_ENABLE"])
        if not setting or self._gcs_heard_s is None:
            return
        was_lost = self._gcs_lost
        self._gcs_lost = self.now_s - self._gcs_heard_s > self.parameters["FS_GCS_TIMEOUT"]
        excused = self.mode in _PILOTED and int(self.parameters["FS_OPTIONS"]) & 16
        if self._gcs_lost and not was_lost and not excused:
            self._fail_safe("GCS", _GCS_ACTIONS.get(setting, "RTL"))

    def _watch_battery(self) -> None:
        if self._battery_low or not self.armed or self.now_s % 0.5 > 0.06:
            return
        if self.aircraft.volts >= self.parameters["BATT_LOW_VOLT"]:
            self._battery_good_s = self.now_s
        spent = self.gauge() * PACK_MAH < self.parameters["BATT_LOW_MAH"]
        if spent or self.now_s - self._battery_good_s > 10:
            self._battery_low = True  # until the next boot
            action = _BATTERY_ACTIONS.get(int(self.parameters["BATT_FS_LOW_ACT"]), "RTL")
            self._fail_safe("Battery", action)

    def _fail_safe(self, cause: str, mode: str) -> None:
        if not self.armed or not mode:
            return
        self.say(f"{cause} Failsafe")
        if not self.aircraft.airborne:
            self.stop_motors()
        elif self.mode == "LAND" and int(self.parameters["FS_OPTIONS"]) & 8:
            return  # without this option, a failsafe pulls a landing drone back up to return
        elif not self.switch(mode):
            self.switch("LAND")

    def _cruise(self, demand: Demand, until_s: float) -> Manoeuvre:
        # No velocity lifts it off the ground. After the time-out it hovers, still in GUIDED.
        while self.now_s < until_s and self.aircraft.airborne:
            yield demand
        yield from self.navigator.hold()

    def _go_to(self, setpoint: Any) -> None:
        north, east = setpoint.x, setpoint.y
        if setpoint.coordinate_frame in (8, 9):
            north, east = self.body_to_north_east(north, east)
        target = self.local_to_world(north, east, setpoint.z)
        if setpoint.coordinate_frame != 1:
            here = self.aircraft.estimate
            target = here[0] + east, here[1] + north, here[2] - setpoint.z
        fenced_out = self._fence_on and not self.board.missions.fence.allows(target[:2])
        if not self.aircraft.airborne:
            self.manoeuvre = repeat(Demand())
        elif not fenced_out:
            self.manoeuvre = self.navigator.climb(target)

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
        ready = self.armed and self.mode == "GUIDED" and not self.aircraft.airborne
        if not (ready and height_m > self.navigator.height_m):
            return FAILED
        east, north, _ = self.aircraft.estimate
        self.manoeuvre = self.navigator.climb((east, north, self.navigator.home[2] + height_m))
        return ACCEPTED

    def _enable_fence(self, command: Any) -> int:
        self._fence_on = command.param1 == 1
        return ACCEPTED

    def _arm_or_disarm(self, command: Any) -> int:
        action, magic, _ = whole_parameters(command)
        if action == 1 and not self.armed:
            objection = "" if magic == FORCE else self.arming_objection()
            if self.mode not in (*_PILOTED, "GUIDED"):
                objection = f"{self.mode} mode not armable"
            if objection:
                self.say(f"Arm: {objection}")
                return FAILED
            self.start_motors()
            self._battery_good_s = self.now_s
            if self.mode == "GUIDED":
                self.manoeuvre = self.navigator.hold()
        elif action == 0:
            if self.aircraft.airborne and magic != FORCE:
                return FAILED
            self.stop_motors()
        return ACCEPTED if action in (0, 1) else UNSUPPORTED
