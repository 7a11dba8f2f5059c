"""What PX4 streams unasked on a telemetry port, in its "Normal" mode, as a quadcopter."""

from typing import Any, NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink

STATUSTEXT, ADSB_VEHICLE = 253, 246


class Ballast(NamedTuple):
    """A stream that takes its room on the link, but whose contents are not emulated."""

    rate_hz: float
    counted_b: int  # against the port's budget
    payload_b: int
    crc_extra: int


BALLAST = {
    8: Ballast(1.0, 48, 21, 117),  # LINK_NODE_STATUS
    132: Ballast(0.5, 51, 39, 85),  # DISTANCE_SENSOR
    290: Ballast(1.0, 174, 46, 251),  # ESC_INFO
    291: Ballast(1.0, 207, 4, 10),  # ESC_STATUS
    380: Ballast(1.0, 32, 20, 232),  # TIME_ESTIMATE_TO_TARGET
    436: Ballast(0.5, 21, 8, 193),  # CURRENT_MODE
    441: Ballast(1.0, 29, 17, 169),  # GNSS_INTEGRITY
    514: Ballast(0.5, 66, 52, 197),  # ESTIMATOR_SENSOR_FUSION_STATUS
    12901: Ballast(1.0, 71, 58, 254),  # OPEN_DRONE_ID_LOCATION
    12904: Ballast(1.0, 66, 25, 77),  # OPEN_DRONE_ID_SYSTEM
}
RATES_HZ = {
    **{0: 1, 1: 1, 4: 0.1, 24: 5, 29: 1, 30: 15, 31: 10, 32: 1, 33: 5, 36: 1, 49: 1, 65: 5},
    **{74: 4, 83: 2, 85: 1.5, 87: 1, 141: 1, 147: 0.5, 230: 0.5, 241: 0.1, 242: 0.5, 245: 1},
    ADSB_VEHICLE: 5,  # it sends nothing, but the budget counts it
    STATUSTEXT: 20,
    **{message_id: ballast.rate_hz for message_id, ballast in BALLAST.items()},
}
# These can be started and stopped, but have nothing to send and cost nothing.
EMPTY_STREAMS = (
    *(25, 62, 105, 106, 111, 112, 124, 225, 231, 250, 251, 254, 263, 265, 281, 284, 285, 292),
    *(296, 330, 331, 339, 350, 360, 361, 371, 435, 12918, 12920),
)


class BallastMessage(mavlink.MAVLink_message):  # type: ignore[misc]
    """Most of these are newer than pymavlink's definitions."""

    def __init__(self, message_id: int) -> None:
        super().__init__(message_id, "BALLAST")
        self._ballast = BALLAST[message_id]

    def pack(self, codec: Any) -> bytes:
        payload = bytes(self._ballast.payload_b - 1) + b"\1"
        return bytes(self._pack(codec, self._ballast.crc_extra, payload))
