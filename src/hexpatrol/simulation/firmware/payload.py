"""The mount and the camera of ArduCopter's SITL, which it works through servos."""

import math
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.simulation.firmware.instance import TICK_S
from hexpatrol.simulation.firmware.vehicle import FirmwareVehicle

_PITCH_DEG, _PULSE_US = (-90, 20), (1100, 1900)
_SHUTTER_US = 1300
SERVO_PAYLOAD: dict[str, float] = {
    "MNT1_TYPE": 1,
    "MNT1_PITCH_MIN": _PITCH_DEG[0],
    "MNT1_PITCH_MAX": _PITCH_DEG[1],
    "SERVO6_FUNCTION": 7,
    "SERVO6_MIN": _PULSE_US[0],
    "SERVO6_MAX": _PULSE_US[1],
    "CAM1_TYPE": 1,
    "CAM1_SERVO_ON": _SHUTTER_US,
    "CAM1_DURATION": 4 * TICK_S,
    "SERVO7_FUNCTION": 10,
}


class ServoPayload:
    """What they really do: read from the servos' pulses, and not from what the firmware reports."""

    def __init__(self, vehicle: FirmwareVehicle) -> None:
        self.pitch_deg = math.nan  # against the airframe
        self.pictures = 0
        self._pressed = False
        vehicle.parameters.listeners.append(self._hear)
        vehicle.parameters.command(
            mavlink.MAV_CMD_SET_MESSAGE_INTERVAL,
            mavlink.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW,
            1e6 * TICK_S,
        )

    def _hear(self, message: Any) -> None:
        if message.get_type() == "SERVO_OUTPUT_RAW" and message.port == 0:
            share = (message.servo6_raw - _PULSE_US[0]) / (_PULSE_US[1] - _PULSE_US[0])
            self.pitch_deg = _PITCH_DEG[0] + share * (_PITCH_DEG[1] - _PITCH_DEG[0])
            pressed = message.servo7_raw == _SHUTTER_US
            self.pictures += pressed and not self._pressed
            self._pressed = pressed
