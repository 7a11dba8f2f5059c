"""PX4 SITL, with the quadcopter of its built-in simulator, SIH."""

import os
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator.aircraft import cell_volts
from hexpatrol.flight.mavlink.profiles import PX4
from hexpatrol.simulation.firmware.instance import TICK_S
from hexpatrol.simulation.firmware.process import LINK_PORT, STATION_PORT, Launch
from hexpatrol.simulation.firmware.vehicle import SPEEDUP, FirmwareVehicle

SATELLITES = 10
UNKNOWN = 65535
# PX4 has read the speed factor by now. Its script would lengthen the failsafes' time-outs by it.
_START = """\
unset PX4_SIM_SPEED_FACTOR
. etc/init.d-posix/rcS
exit 0 # its last command fails in a build without the replay module
"""
# Found on the PATH before PX4's own script of this name, which opens five busy links.
_LINKS = f"""\
param set-default MAV_0_RATE 100000
mavlink start -x -u 14580 -o {LINK_PORT} -r p:MAV_0_RATE
mavlink start -x -u 14590 -o {STATION_PORT} -r 100000 -m custom
mavlink stream -u 14590 -s HEARTBEAT -r {0.5 / TICK_S:g}
param save
mavlink boot_complete
mavlink stream -u 14590 -s HIL_STATE_QUATERNION -r {1 / TICK_S:g}
"""
_BUILD: dict[str, float] = {
    "COM_RC_IN_MODE": 0,  # a transmitter, where SITL expects a joystick
    "RC_CHAN_CNT": 8,
    "RC_MAP_ROLL": 1,
    "RC_MAP_PITCH": 2,
    "RC_MAP_THROTTLE": 3,
    "RC_MAP_YAW": 4,
    "RC_MAP_FLTMODE": 5,
    # SITL's own battery is full again as soon as it disarms, so we report as a smart battery.
    "SIM_BAT_DRAIN": 0,
    "SDLOG_BACKEND": 0,
    "IMU_GYRO_FFT_EN": 0,
}
_SLOTS = {"": -1, "Position": 2, "Altitude": 1, "Return": 5, "Land": 11}  # COM_FLTMODE1 to 6


class Px4Vehicle(FirmwareVehicle):
    PROFILE = PX4
    SWITCH = "", "Position", "Position", "Altitude", "Return", "Land"
    THROTTLE_ON_GROUND = 0.5  # moving it in flight would be a takeover

    _barometer_error_m = 0.0

    def offset_gps_height(self, up_m: float) -> None:
        """SIH has no such fault, so the ground is raised, and the barometer set back."""
        if self.armed:
            raise self._cannot("shift its receiver's height in flight")
        with self.instance.lock:
            self._ground_error_m = up_m
            self.carry_to(*self.position[:2])
            self.offset_barometer(self._barometer_error_m)

    def offset_barometer(self, up_m: float) -> None:
        def pressure_pa(amsl_m: float) -> float:  # the standard atmosphere
            return float(101_325 * (1 - 2.25577e-5 * amsl_m) ** 5.25588)

        self._barometer_error_m = up_m
        true_m = self.setup.ground.datum_amsl_m + self.position[2]
        simulated_pa = pressure_pa(true_m + self._ground_error_m)
        self.parameters["SIM_BARO_OFF_P"] = pressure_pa(true_m + up_m) - simulated_pa

    def limit_streams(self, rate_b_s: float) -> None:
        """It restarts, as it must for a new MAV_0_RATE."""
        self.parameters["MAV_0_RATE"] = rate_b_s
        self.reboot()

    def carry_to(self, east_m: float, north_m: float) -> None:
        if self.armed:
            raise self._cannot("be carried while it is armed")
        names = "SIH_LOC_LAT0", "SIH_LOC_LON0", "SIH_LOC_H0"
        self.parameters.update(zip(names, self._place(east_m, north_m), strict=True))

    def _launch(self) -> Launch:
        setup, program = self.setup, self.setup.program
        (setup.folder / "start.sh").write_text(_START)
        (setup.folder / "px4-rc.mavlink").write_text(_LINKS)
        latitude, longitude, amsl_m = self._place(*self.position[:2])
        environment = {
            "PATH": f".:{os.environ.get('PATH', os.defpath)}",
            "PX4_SIMULATOR": "sihsim",
            "PX4_SIM_MODEL": "sihsim_quadx",
            "PX4_SIM_SPEED_FACTOR": str(SPEEDUP),
            "PX4_HOME_LAT": f"{latitude:.7f}",
            "PX4_HOME_LON": f"{longitude:.7f}",
            "PX4_HOME_ALT": f"{amsl_m:.2f}",
        }
        if not self.version:  # later starts keep whatever has been set since
            parameters = {
                **_BUILD,
                **{f"COM_FLTMODE{slot}": _SLOTS[mode] for slot, mode in enumerate(self.SWITCH, 1)},
                "BAT1_N_CELLS": setup.battery_cells,
                "SIH_WIND_E": -setup.wind_m_s[0],  # where it comes from
                "SIH_WIND_N": -setup.wind_m_s[1],
            }
            environment |= {f"PX4_PARAM_{name}": f"{v:.7g}" for name, v in parameters.items()}
        number = str(setup.system_id - 1)  # its script makes the system id from this
        command = [str(program.path), "-d", "-i", number, "-s", "start.sh", str(program.etc)]
        return Launch(command, environment, [program.path.parent, program.etc])

    def _read(self, message: Any) -> None:
        if message.get_type() == "HIL_STATE_QUATERNION":
            passed_s = self._advance(message, message.time_usec / 1e6)
            if self.airborne:
                self.charge = max(0.0, self.charge - passed_s / self.setup.endurance_s)

    def _transmit(self, pulses_us: list[int]) -> None:
        if not self.rc_lost:
            target = self.parameters.target
            self.parameters.send(mavlink.MAVLink_rc_channels_override_message(*target, *pulses_us))

    def _report_battery(self) -> None:
        # PX4 adds up ten fields, so more cells than that are reported in pairs or threes.
        cells = self.setup.battery_cells
        fields = min(cells, 10)
        field_mv = round(1000 * cell_volts(self.charge, self.airborne) * cells / fields)
        report = mavlink.MAVLink_battery_status_message(
            id=0,
            battery_function=mavlink.MAV_BATTERY_FUNCTION_ALL,
            type=mavlink.MAV_BATTERY_TYPE_LIPO,
            temperature=2500,
            voltages=[field_mv] * fields + [UNKNOWN] * (10 - fields),
            current_battery=-1,
            current_consumed=-1,
            energy_consumed=-1,
            battery_remaining=round(100 * self.charge),
        )
        self.parameters.send(report, (self.system_id, mavlink.MAV_COMP_ID_BATTERY))

    def _switch_gps(self, on: bool) -> None:
        self.parameters["SIM_GPS_USED"] = SATELLITES * on

    def _mode_parameters(self, custom_mode: int) -> tuple[int, ...]:
        return custom_mode >> 16 & 0xFF, custom_mode >> 24

    def _read_commit(self, custom_version: bytes) -> str:
        return custom_version[:2:-1].hex()  # the first three bytes are a vendor's version
