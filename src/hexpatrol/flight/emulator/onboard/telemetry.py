"""The messages that tell of a vehicle's sensors and estimate. None means that none is sent."""

import math
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink
from transforms3d.euler import euler2quat

from hexpatrol.flight.emulator.aircraft import Point
from hexpatrol.flight.emulator.onboard.board import Board
from hexpatrol.flight.emulator.onboard.estimator import Estimator
from hexpatrol.flight.link import GRAVITY_M_S2

# Real sensors never read exactly zero, so MAVLink 2 cannot trim their fields off a message.
_RIPPLE = 1e-3
_RATES_RAD_S = (_RIPPLE,) * 3
_HOVER_THROTTLE = 35  # per cent


class Telemetry:
    def __init__(self, board: Board, estimator: Estimator) -> None:
        self._board, self._aircraft, self._estimator = board, board.aircraft, estimator

    @property
    def boot_ms(self) -> int:
        return int(self._estimator.now_s * 1000) % 2**32

    @property
    def boot_us(self) -> int:
        return int(self._estimator.now_s * 1e6)

    def system_time(self) -> Any:
        return mavlink.MAVLink_system_time_message(0, self.boot_ms)

    def gps(self) -> Any:
        if not self._estimator.has_fix:
            return mavlink.MAVLink_gps_raw_int_message(
                self.boot_us, 1, 0, 0, 0, 9999, 9999, 0, 0, 0
            )
        place = self._global(self._aircraft.measured(self._aircraft.gps_offset_m))
        east, north, _ = self._aircraft.velocity
        course = round(100 * math.hypot(east, north)), _centidegrees(math.atan2(east, north))
        accuracies = 300, 300, 40
        return mavlink.MAVLink_gps_raw_int_message(
            self.boot_us, 3, *place, 80, 80, *course, 14, place[2], *accuracies
        )

    def pressure(self) -> Any:
        """In the standard atmosphere."""
        amsl_m = self._amsl_m(self._aircraft.position[2] + self._aircraft.barometer_offset_m)
        hectopascals = 1013.25 * (1 - 2.25577e-5 * amsl_m) ** 5.25588
        centidegrees_c = round(1500 - 0.65 * amsl_m)
        return mavlink.MAVLink_scaled_pressure_message(
            self.boot_ms, hectopascals, 0, centidegrees_c
        )

    def attitude(self) -> Any:
        return mavlink.MAVLink_attitude_message(
            self.boot_ms, *self._aircraft.attitude, *_RATES_RAD_S
        )

    def local_position(self) -> Any:
        if not self._estimator.aligned:
            return None
        return mavlink.MAVLink_local_position_ned_message(
            self.boot_ms, *self._local(self._estimator.position), *self._velocity_ned
        )

    def global_position(self) -> Any:
        estimator = self._estimator
        return mavlink.MAVLink_global_position_int_message(
            self.boot_ms,
            *(self._global(estimator.position) if estimator.aligned else (0, 0, 0)),
            round(estimator.height_m * 1000),
            *(round(speed * 100) for speed in self._velocity_ned),
            _centidegrees(self._aircraft.heading),
        )

    def home(self) -> Any:
        if not self._estimator.aligned:
            return None
        home = self._estimator.home
        return mavlink.MAVLink_home_position_message(
            *self._global(home), *self._local(home), [1, 0, 0, 0], 0, 0, 0, self.boot_us
        )

    def hud(self) -> Any:
        aircraft = self._aircraft
        east, north, up = aircraft.velocity
        load = math.hypot(*aircraft.lean_m_s2, GRAVITY_M_S2) / GRAVITY_M_S2
        throttle = round(_HOVER_THROTTLE * load) if aircraft.airborne and aircraft.motors_on else 0
        speed, heading_deg = math.hypot(east, north), _centidegrees(aircraft.heading) // 100
        amsl_m = self._amsl_m(self._estimator.position[2])
        return mavlink.MAVLink_vfr_hud_message(speed, speed, heading_deg, throttle, amsl_m, up)

    def rc_channels(self, throttle: float, throttle_channel: int, mode_channel: int) -> Any:
        transmitter = self._board.transmitter
        pulses_us = {
            mode_channel: 1900 if transmitter.switch_up else 1100,
            throttle_channel: round(1000 + 1000 * throttle),
        }
        channels = [pulses_us.get(number, 1500) for number in range(1, 17)]
        return mavlink.MAVLink_rc_channels_message(self.boot_ms, 16, *channels, 0, 0, 255)

    def version(self) -> Any:
        capabilities = 4 | 128 | 8192 | 16384  # integer items, local set-points, MAVLink 2, fence
        return mavlink.MAVLink_autopilot_version_message(
            capabilities, 0, 0, 0, 0, [0] * 8, [0] * 8, [0] * 8, 0, 0, self._board.system_id
        )

    # The true state, which only a simulator knows.

    def sim_state(self) -> Any:
        if not self._board.reports_truth:
            return None
        latitude, longitude, amsl_mm = self._global(self._aircraft.position)
        return mavlink.MAVLink_sim_state_message(
            *self._quaternion,
            *self._aircraft.attitude,
            *(0, 0, -GRAVITY_M_S2, *_RATES_RAD_S),
            *(latitude, longitude, amsl_mm / 1000, 0, 0),
            *self._velocity_ned,
            latitude,
            longitude,
        )

    def hil_state(self) -> Any:
        if not self._board.reports_truth:
            return None
        return mavlink.MAVLink_hil_state_quaternion_message(
            self.boot_us,
            self._quaternion,
            *_RATES_RAD_S,
            *self._global(self._aircraft.position),
            *(round(speed * 100) for speed in self._velocity_ned),
            *(0, 0, 0, 0, -1000),
        )

    # The rest of what PX4 sends on a telemetry port unasked.

    def ping(self) -> Any:
        return mavlink.MAVLink_ping_message(self.boot_us, self.boot_ms // 10_000, 0, 0)

    def attitude_quaternion(self) -> Any:
        return mavlink.MAVLink_attitude_quaternion_message(
            self.boot_ms, *self._quaternion, *_RATES_RAD_S
        )

    def servos(self) -> Any:
        pulse_us = 1500 if self._aircraft.motors_on else 900
        return mavlink.MAVLink_servo_output_raw_message(
            self.boot_us % 2**32, 0, *[pulse_us] * 4, *[0] * 4
        )

    def origin(self) -> Any:
        return mavlink.MAVLink_gps_global_origin_message(
            *self._global(self._estimator.origin), self.boot_us
        )

    def attitude_target(self) -> Any:
        return mavlink.MAVLink_attitude_target_message(
            self.boot_ms, 0, self._quaternion, *_RATES_RAD_S, self.hud().throttle / 100
        )

    def local_target(self) -> Any:
        place = self._local(self._estimator.position)
        return mavlink.MAVLink_position_target_local_ned_message(
            self.boot_ms, 1, 0, *place, *self._velocity_ned, 0, 0, 0, self._aircraft.heading, 0
        )

    def global_target(self) -> Any:
        latitude, longitude, amsl_mm = self._global(self._estimator.position)
        place = latitude, longitude, amsl_mm / 1000
        return mavlink.MAVLink_position_target_global_int_message(
            self.boot_ms, 5, 0, *place, *self._velocity_ned, 0, 0, 0, self._aircraft.heading, 0
        )

    def altitude(self) -> Any:
        estimator = self._estimator
        up_m = estimator.position[2]
        pressure_m = self._aircraft.position[2] + self._aircraft.barometer_offset_m
        return mavlink.MAVLink_altitude_message(
            self.boot_us,
            *(self._amsl_m(pressure_m), self._amsl_m(up_m), up_m - estimator.origin[2]),
            *(estimator.height_m, math.nan, math.nan),
        )

    def battery(self) -> Any:
        aircraft = self._aircraft
        cells_mv = [round(1000 * aircraft.volts / aircraft.cells)] * aircraft.cells
        return mavlink.MAVLink_battery_status_message(
            *(0, 1, 1, 32767, [*cells_mv, *[65535] * 10][:10], -1, -1, -1),
            *(round(100 * aircraft.charge), 0, 1),
        )

    def vibration(self) -> Any:
        return mavlink.MAVLink_vibration_message(self.boot_us, *[_RIPPLE] * 3, 0, 0, 0)

    @property
    def _quaternion(self) -> list[float]:
        return list(euler2quat(*self._aircraft.attitude))

    @property
    def _velocity_ned(self) -> Point:
        east, north, up = self._aircraft.velocity
        return north, east, -up

    def _amsl_m(self, up_m: float) -> float:
        return self._board.ground.datum_amsl_m + up_m

    def _global(self, point: Point) -> tuple[int, int, int]:
        return *self._board.ground.to_e7(point[0], point[1]), round(self._amsl_m(point[2]) * 1000)

    def _local(self, point: Point) -> Point:
        origin = self._estimator.origin
        return point[1] - origin[1], point[0] - origin[0], origin[2] - point[2]


def _centidegrees(radians: float) -> int:
    return round(math.degrees(radians) * 100) % 36000
