"""What a vehicle's messages say of it, in the fleet's frame."""

import math
from collections import deque
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from transforms3d.euler import euler2mat

from hexpatrol.flight.link import GRAVITY_M_S2, NEVER, STILL, Lean, Mode, Vector
from hexpatrol.flight.mavlink.altimeter import Altimeter, pressure_height_m
from hexpatrol.flight.mavlink.frames import FleetFrame
from hexpatrol.flight.mavlink.profiles import MULTICOPTER_TYPES, Profile

UNKNOWN = 65535
REORDERING_MS = 1000  # a clock that steps back further than this has restarted
VOLTAGE_READINGS = 9
# Attitude, ground speed, absolute position and altitude. "Constant position" is left out because
# PX4 also sets it on a healthy vehicle at rest.
ESTIMATOR_NEEDS = 1 | 2 | 16 | 32
# A lithium-polymer cell at rest, read generously so that a sound gauge has the last word.
CELL_VOLTS = (3.3, 3.5, 3.6, 3.7, 3.8, 3.9, 4.0, 4.1)
CELL_CHARGE = (0.0, 0.04, 0.08, 0.18, 0.48, 0.7, 0.85, 1.0)
SAG_IN_FLIGHT_V = 0.15
PREARM = mavlink.MAV_SYS_STATUS_PREARM_CHECK
_STICK_DOWN_US = 1300
# No multicopter stays at one height for this long on this little throttle, but on the ground.
_RESTING_S, _RESTING_M_S, _IDLE_PERCENT = 4.0, 0.25, 8


class Status:
    def __init__(
        self,
        profile: Profile,
        frame: FleetFrame,
        battery_cells: int | None,
        pad: Vector | None = None,
    ) -> None:
        self.profile, self.frame, self.battery_cells = profile, frame, battery_cells
        self.heartbeat: Any = None
        self.heard_s = self.pose_s = self.failsafe_s = NEVER
        self.armed = False
        self.mode, self.mode_name = Mode.MANUAL, ""
        self.position = self.velocity = STILL
        self.yaw = 0.0
        self.boots = 0
        self._pad, self._unread = pad, 0
        # Pre-flight reads these three from its parameters. RC channels count from 1.
        self.max_lean_rad = math.radians(30)
        self.mode_channel = self.throttle_channel = 0
        self._boot_ms = self._pose_ms = 0
        self._surprises_s = deque([NEVER] * 4, maxlen=4)
        self._forget()
        self._readers: dict[int, Callable[[Any, float], None]] = {
            0: self._read_heartbeat,
            1: self._read_system,
            24: self._read_gps,
            29: self._read_pressure,
            30: self._read_attitude,
            33: self._read_position,
            74: self._read_throttle,
            253: self._read_text,
        }

    def read(self, message: Any, now_s: float) -> None:
        message_id = message.get_msgId()
        if reader := self._readers.get(message_id):
            reader(message, now_s)
        self.latest[message_id] = message

    @property
    def wrong_type(self) -> str:
        """Mode numbers mean other things on other autopilots and airframes."""
        if self.heartbeat is None:
            return ""
        if self.heartbeat.autopilot != self.profile.identity:
            return f"its autopilot is not {self.profile.name} (it is {self.heartbeat.autopilot})"
        if self.heartbeat.type not in MULTICOPTER_TYPES:
            return f"it is no multicopter (MAV_TYPE {self.heartbeat.type})"
        return ""

    @property
    def landed_state(self) -> int:
        return int(self.latest[245].landed_state) if 245 in self.latest else 0

    @property
    def airborne(self) -> bool:
        """An armed vehicle counts as flying unless it says otherwise."""
        on_ground = self.landed_state == mavlink.MAV_LANDED_STATE_ON_GROUND
        return self.armed and not (on_ground or self.touched_down)

    @property
    def touched_down(self) -> bool:
        """In a wind, ArduCopter's land detector can wait for ever for a lean under 15 degrees."""
        resting = self.rests_in_landing(self.pose_s) and abs(self.pose_s - self._idle_s[1]) < 2.5
        return resting and self._idle_s[1] - self._idle_s[0] >= _RESTING_S

    def rests_in_landing(self, now_s: float) -> bool:
        """It is meant to sink, and has not for a while."""
        landing = self.armed and self.landed_state == mavlink.MAV_LANDED_STATE_LANDING
        return landing and now_s - self._moving_s > _RESTING_S

    @property
    def failsafe(self) -> bool:
        return self.armed and self.heartbeat.system_status == mavlink.MAV_STATE_CRITICAL

    @property
    def may_arm(self) -> bool:
        return 1 in self.latest and bool(self.latest[1].onboard_control_sensors_health & PREARM)

    @property
    def throttle_down(self) -> bool:
        return (self.stick_us(self.throttle_channel) or _STICK_DOWN_US) < _STICK_DOWN_US

    def stick_us(self, channel: int) -> int | None:
        """None without a transmitter."""
        report = self.latest.get(mavlink.MAVLINK_MSG_ID_RC_CHANNELS)
        if report is None or not 0 < channel <= min(18, report.chancount):
            return None
        pulse_us = int(getattr(report, f"chan{channel}_raw"))
        return pulse_us if 800 < pulse_us < 2200 else None

    def said_since(self, time_s: float) -> str:
        return "; ".join(dict.fromkeys(text for said_s, text in self._said if said_s >= time_s))

    def take_warnings(self) -> tuple[str, ...]:
        """What it has said since this was last called."""
        fresh, self._unread = self._unread, 0
        return tuple(text for _, text in self._said)[-fresh:] if fresh else ()

    @property
    def has_fix(self) -> bool:
        return 24 in self.latest and self.latest[24].fix_type >= mavlink.GPS_FIX_TYPE_3D_FIX

    @property
    def estimator_ok(self) -> bool:
        report = self.latest.get(self.profile.estimator_message)
        return report is not None and report.flags & ESTIMATOR_NEEDS == ESTIMATOR_NEEDS

    @property
    def glitch_flagged(self) -> bool:
        """ArduCopter keeps this up for 10 s after a glitch, so it cannot time one."""
        report = self.latest.get(self.profile.estimator_message)
        return report is not None and bool(report.flags & self.profile.glitch_flag)

    @property
    def gps_trouble(self) -> str:
        if not self.has_fix:
            return "it has no 3D fix"
        report = self.latest.get(self.profile.estimator_message)
        if report and any(getattr(report, name) > 1 for name in self.profile.innovation_ratios):
            return "its estimator rejects the fix"
        return ""

    def is_two_vehicles(self, now_s: float) -> bool:
        """Behind one radio or router, two with one id show as a clock and a place that flicker."""
        return now_s - self._surprises_s[0] < 5

    def _forget(self) -> None:
        self.latest: dict[int, Any] = {}
        self.battery: float | None = None
        self.geoid_m = math.nan
        self.lean: Lean | None = None
        self.altimeter = Altimeter(self._pad)
        self._said: deque[tuple[float, str]] = deque(maxlen=30)
        self._unread = 0
        self._moving_s = NEVER
        self._idle_s = NEVER, NEVER  # the first and the last of a run of idle throttle readings
        self._cell_volts: deque[float] = deque(maxlen=VOLTAGE_READINGS)

    def _read_heartbeat(self, message: Any, now_s: float) -> None:
        in_failsafe = self.failsafe
        self.heartbeat, self.heard_s = message, now_s
        self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
        if self.failsafe and not in_failsafe:
            self.failsafe_s = now_s
        unknown = Mode.MANUAL, f"mode {message.custom_mode}"
        known = {} if self.wrong_type else self.profile.modes
        self.mode, self.mode_name = known.get(message.custom_mode, unknown)

    def _read_boot_time(self, message: Any, now_s: float) -> None:
        if message.time_boot_ms < self._boot_ms - REORDERING_MS:
            self.boots += 1
            self._surprises_s.append(now_s)
            self._pose_ms = 0
            self._forget()
        self._boot_ms = message.time_boot_ms

    def _read_position(self, message: Any, now_s: float) -> None:
        self._read_boot_time(message, now_s)
        # ArduCopter sends zeros until it has an origin.
        if not (message.lat or message.lon) or abs(message.lat) > 90e7:
            return
        height_m = message.alt / 1000 - self.frame.datum_amsl_m
        position = *self.frame.to_map(message.lat, message.lon), height_m
        if not all(map(math.isfinite, position)):
            return
        position = self.altimeter.correct(position, self.armed, now_s)
        elapsed_s = (message.time_boot_ms - self._pose_ms) / 1000
        reach_m = 2 + 2 * math.hypot(*self.velocity) * abs(elapsed_s)
        if math.dist(position, self.position) > reach_m and now_s - self.pose_s < 1:
            self._surprises_s.append(now_s)
        if elapsed_s < 0:
            return  # overtaken on the way
        self.position, self.pose_s, self._pose_ms = position, now_s, message.time_boot_ms
        self.velocity = self.frame.from_ned(message.vx / 100, message.vy / 100, message.vz / 100)
        if abs(self.velocity[2]) > _RESTING_M_S or not self.armed:
            self._moving_s = now_s
        if message.hdg != UNKNOWN:
            self.yaw = self.frame.swap_yaw(math.radians(message.hdg / 100))

    def _read_attitude(self, message: Any, now_s: float) -> None:
        self._read_boot_time(message, now_s)
        if not math.isfinite(message.roll + message.pitch + message.yaw):
            return
        north, east, down = euler2mat(message.roll, message.pitch, message.yaw)[:, 2].tolist()
        if down > 0.2:  # the thrust points against the body's down axis
            x, y, _ = self.frame.from_ned(-north / down, -east / down, 0.0)
            limit_m_s2 = GRAVITY_M_S2 * math.tan(self.max_lean_rad)
            self.lean = Lean(now_s, GRAVITY_M_S2 * x, GRAVITY_M_S2 * y, limit_m_s2)

    def _read_gps(self, message: Any, now_s: float) -> None:
        if message.fix_type >= mavlink.GPS_FIX_TYPE_3D_FIX:
            self._compare_height("gps", message.alt / 1000, now_s)
            if message.alt_ellipsoid:  # 0 if the receiver does not give it
                self.geoid_m = (message.alt_ellipsoid - message.alt) / 1000

    def _read_pressure(self, message: Any, now_s: float) -> None:
        if 0 < message.press_abs < math.inf:
            self._compare_height("pressure", pressure_height_m(message.press_abs), now_s)

    def _compare_height(self, source: str, height_m: float, now_s: float) -> None:
        if now_s - self.pose_s < 1 and self.estimator_ok:
            self.altimeter.compare(source, height_m, self.armed, now_s)

    def _read_throttle(self, message: Any, now_s: float) -> None:
        first_s, last_s = self._idle_s
        if message.throttle > _IDLE_PERCENT:
            self._idle_s = NEVER, NEVER
        else:
            unbroken = now_s - last_s < _RESTING_S and first_s > self._moving_s
            self._idle_s = first_s if unbroken else now_s, now_s

    def _read_system(self, message: Any, now_s: float) -> None:
        readings = [message.battery_remaining / 100] if message.battery_remaining >= 0 else []
        if self.battery_cells and 0 < message.voltage_battery < UNKNOWN:
            cell_v = message.voltage_battery / 1000 / self.battery_cells
            self._cell_volts.append(cell_v + SAG_IN_FLIGHT_V * self.airborne)
            # A median ignores bursts of throttle, and does not smear a step into a seeming drain.
            readings.append(float(np.interp(median(self._cell_volts), CELL_VOLTS, CELL_CHARGE)))
        self.battery = min(1.0, *readings) if readings else None

    def _read_text(self, message: Any, now_s: float) -> None:
        if message.severity > mavlink.MAV_SEVERITY_WARNING:
            return
        text = "".join(filter(str.isprintable, message.text))  # it ends up on terminals
        if message.chunk_seq and self._said:  # the rest of a long one
            text = (self._said.pop()[1] + text)[:200]
            self._unread = max(0, self._unread - 1)
        self._said.append((now_s, text))
        self._unread += 1
        # ArduCopter has one flag for all its failsafes, so a second shows only in its words.
        if self.armed and "failsafe" in text.lower() and not text.startswith("PreArm"):
            self.failsafe_s = now_s
