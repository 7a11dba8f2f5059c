"""ArduCopter SITL, with its built-in quadcopter."""

import json
import math
import struct
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator.aircraft import cell_volts
from hexpatrol.flight.mavlink.profiles import ARDUCOPTER
from hexpatrol.simulation.firmware.instance import TICK_S
from hexpatrol.simulation.firmware.payload import SERVO_PAYLOAD
from hexpatrol.simulation.firmware.process import LINK_PORT, STATION_PORT, Launch
from hexpatrol.simulation.firmware.vehicle import SPEEDUP, FirmwareVehicle

RC_PORT = 5501
HOVER_W = 354.0  # of the built-in frame, which we keep for any number of cells
MEAN_CELL_V = 3.75  # under load, over a whole discharge
_INTERVALS_S = {
    mavlink.MAVLINK_MSG_ID_SYSTEM_TIME: TICK_S,  # SIM_STATE has no time of its own
    mavlink.MAVLINK_MSG_ID_SIM_STATE: TICK_S,
    mavlink.MAVLINK_MSG_ID_HEARTBEAT: 2 * TICK_S,
    mavlink.MAVLINK_MSG_ID_BATTERY_STATUS: 1.0,
}
# What a builder sets up and calibrates. An accelerometer with no offsets counts as uncalibrated.
_BUILD: dict[str, float] = {
    "FRAME_CLASS": 1,
    "FRAME_TYPE": 0,
    "MOT_THST_HOVER": 0.39,
    "BATT_MONITOR": 4,
    **{f"INS_ACC{unit}OFFS_{axis}": 0.001 for unit in ("", "2") for axis in "XYZ"},
    **{f"INS_ACC{unit}SCAL_{axis}": 1.001 for unit in ("", "2") for axis in "XYZ"},
    **{f"RC{channel}_MIN": 1000 for channel in range(1, 9)},
    **{f"RC{channel}_MAX": 2000 for channel in range(1, 9)},
    "LOG_BACKEND_TYPE": 0,
    "SIM_BARO_RND": 0,
    "SIM_TERRAIN": 0,
    "SIM_WIND_T": 1,  # the same at all heights
}


class ArduCopterVehicle(FirmwareVehicle):
    PROFILE = ARDUCOPTER
    SWITCH = "STABILIZE", "LOITER", "LOITER", "ALT_HOLD", "RTL", "LAND"
    THROTTLE_ON_GROUND = 0.0

    _uptime_s: float | None = None
    _streaming = False
    _used_mah = 0
    _volts = 0.0
    _receiving = True

    def jump_gps(self, east_m: float, north_m: float) -> None:
        here = self._place(*self.position[:2])
        there = self._place(self.position[0] + east_m, self.position[1] + north_m)
        self.parameters["SIM_GPS1_GLTCH_X"] = there[0] - here[0]  # degrees
        self.parameters["SIM_GPS1_GLTCH_Y"] = there[1] - here[1]

    def offset_gps_height(self, up_m: float) -> None:
        self.parameters["SIM_GPS1_ALT_OFS"] = up_m

    def offset_barometer(self, up_m: float) -> None:
        self.parameters.update(SIM_BARO_GLITCH=up_m, SIM_BAR2_GLITCH=up_m)

    @property
    def _capacity_mah(self) -> int:
        amperes = HOVER_W / (MEAN_CELL_V * self.setup.battery_cells)
        return round(amperes * self.setup.endurance_s / 3.6)

    def _launch(self) -> Launch:
        setup, cells = self.setup, self.setup.battery_cells
        self._uptime_s, self._used_mah = None, 0
        volts = 4.03 * cells  # at which the built-in frame was measured
        frame = {"maxVoltage": 4.2 * cells, "refVoltage": volts, "refCurrent": HOVER_W / volts}
        (setup.folder / "frame.json").write_text(json.dumps(frame, indent=1))
        numbers = {name: number for number, (_, name) in ARDUCOPTER.modes.items()}
        east_m_s, north_m_s = setup.wind_m_s
        defaults = {
            **_BUILD,
            **SERVO_PAYLOAD,
            **{f"FLTMODE{slot}": numbers[mode] for slot, mode in enumerate(self.SWITCH, 1)},
            "BATT_CAPACITY": self._capacity_mah,
            "MOT_BAT_VOLT_MIN": 3.2 * cells,
            "MOT_BAT_VOLT_MAX": 4.2 * cells,
            "SIM_WIND_SPD": math.hypot(east_m_s, north_m_s),
            "SIM_WIND_DIR": math.degrees(math.atan2(-east_m_s, -north_m_s)) % 360,
        }
        lines = [f"{name} {value:.7g}\n" for name, value in defaults.items()]
        (setup.folder / "defaults.parm").write_text("".join(lines))
        options = {
            "model": "+:frame.json",
            "defaults": "defaults.parm",
            "home": "{:.7f},{:.7f},{:.2f},0".format(*self._place(*self.position[:2])),
            "sysid": setup.system_id,
            "speedup": SPEEDUP,
            "serial0": f"udpclient:127.0.0.1:{STATION_PORT}",
            # Not serial0, which stands for USB and so accepts unsigned messages.
            "serial1": f"udpclient:127.0.0.1:{LINK_PORT}",
            "serial2": "none",
        }
        words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        return Launch([str(setup.program.path), *words], {}, [setup.program.path])

    def _read(self, message: Any) -> None:
        kind = message.get_type()
        if kind == "HEARTBEAT":
            if not self._streaming:  # it has just started
                for message_id, interval_s in _INTERVALS_S.items():
                    self.parameters.command(
                        mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, message_id, 1e6 * interval_s
                    )
            self._streaming = False
        elif kind == "SYSTEM_TIME":
            self._uptime_s = message.time_boot_ms / 1000
        elif kind == "SIM_STATE" and self._uptime_s is not None:
            self._streaming = True
            self._advance(message, self._uptime_s)
        elif kind == "BATTERY_STATUS" and self.instance.up:
            drawn_mah = max(0, message.current_consumed - self._used_mah)
            self.charge = max(0.0, self.charge - drawn_mah / self._capacity_mah)
            self._used_mah = message.current_consumed

    def _transmit(self, pulses_us: list[int]) -> None:
        if self._receiving == self.rc_lost:  # its receiver repeats the last pulses for ever
            self._receiving = not self.rc_lost
            self.parameters.post("SIM_RC_FAIL", self.rc_lost)
        pulses_us[1] = 3000 - pulses_us[1]  # forward is low
        self.instance.process.station.write(struct.pack("<8H", *pulses_us), RC_PORT)

    def _report_battery(self) -> None:
        # The simulator's own pack is at 3.5 V a cell with a quarter left, unlike lithium polymer.
        # A change is told on every link, so it is made in steps.
        volts = self.setup.battery_cells * round(cell_volts(self.charge, self.airborne), 2)
        if volts != self._volts:
            self._volts = volts
            self.parameters.post("SIM_BATT_VOLTAGE", volts)

    def _switch_gps(self, on: bool) -> None:
        self.parameters["SIM_GPS1_ENABLE"] = on

    def _mode_parameters(self, custom_mode: int) -> tuple[int, ...]:
        return (custom_mode,)

    def _read_commit(self, custom_version: bytes) -> str:
        return custom_version.rstrip(b"\0").decode(errors="replace")
