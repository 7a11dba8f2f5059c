"""What a camera says of its own view, beside what the fleet file says."""

import math
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.payload.device import Command, Retries, request
from hexpatrol.world.ground.camera import Camera

_SLACK = 0.95  # data sheets round their figures
_ATTEMPTS = 2  # few cameras answer


class Optics:
    """Both figures are across the image's short side. One that is not told is taken as stated."""

    def __init__(self, information: Any, stated: Camera, ceiling_m: float) -> None:
        self._credited_from_m = min(stated.max_height_m, ceiling_m)  # at the highest
        self._component, self._stated = information.get_srcComponent(), stated
        self._pixels = min(information.resolution_h, information.resolution_v) or stated.pixels
        self._spread = stated.spread
        sides_mm = information.sensor_size_h, information.sensor_size_v
        if all(0 < length < math.inf for length in (*sides_mm, information.focal_length)):
            self._spread = min(sides_mm) / (2 * information.focal_length)
        self.check_again()

    @property
    def shortfall(self) -> str:
        stated, fov_deg = self._stated, 2 * math.degrees(math.atan(self._spread))
        narrower = self._spread < _SLACK * stated.spread
        sharp_from_m = stated.resolution_m * self._pixels / (2 * self._spread)
        coarser = sharp_from_m < _SLACK * self._credited_from_m
        if not (narrower or coarser):
            return ""
        return (
            f"{self._pixels} pixels across {fov_deg:.0f}°, "
            f"not {stated.pixels} across {stated.fov_deg:g}°"
        )

    def check_again(self) -> None:
        """A zoom changes its view."""
        self._retries = Retries()

    def read(self, message: Any) -> None:
        own = message.get_srcComponent() == self._component
        if own and message.get_msgId() == mavlink.MAVLINK_MSG_ID_CAMERA_FOV_STATUS:
            angles_deg = message.hfov, message.vfov
            if all(0 < angle_deg < 180 for angle_deg in angles_deg):
                self._spread = math.tan(math.radians(min(angles_deg)) / 2)

    def commands(self, now_s: float) -> list[Command]:
        if (self._retries.count < _ATTEMPTS or self.shortfall) and self._retries.take(now_s):
            return [request(self._component, mavlink.MAVLINK_MSG_ID_CAMERA_FOV_STATUS)]
        return []
