"""A gimbal and the three kinds of camera, which answer as the two firmwares' sources have them."""

import math
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator.onboard.autopilot import (
    ACCEPTED,
    DENIED,
    FAILED,
    UNSUPPORTED,
    Autopilot,
)

CAMERA_COMPONENT = 100
_SLEW_DEG_S = 60.0
_RESTART_S = 5.0
_VIDEO, _IMAGE, _MODES = 1, 2, 4  # CAMERA_CAP_FLAGS
_NAN = math.nan


class Gimbal:
    """The autopilot is its manager. PX4's obeys only the one in control; ArduCopter's, anyone."""

    def __init__(self, strict: bool) -> None:
        self.pitch_deg = self.target_deg = 0.0
        self.stuck = False
        self.controller = 0, 0
        self._strict = strict

    def attach(self, autopilot: Autopilot) -> None:
        self.target_deg, self.controller = 0.0, (0, 0)
        limits_rad = map(math.radians, (-30, 30, -90, 20, -180, 180))
        information = mavlink.MAVLink_gimbal_manager_information_message(0, 0xFC, 1, *limits_rad)
        autopilot.reports |= {280: lambda: information, 285: self._attitude}
        autopilot.commands |= {1000: self._point, 1001: self._configure}

    def advance(self, dt: float) -> None:
        step_deg = 0.0 if self.stuck else _SLEW_DEG_S * dt
        self.pitch_deg += max(-step_deg, min(step_deg, self.target_deg - self.pitch_deg))

    def _attitude(self) -> Any:
        half = math.radians(self.pitch_deg) / 2
        turn = math.cos(half), 0, math.sin(half), 0
        return mavlink.MAVLink_gimbal_device_attitude_status_message(
            0, 0, 0, 44, turn, _NAN, _NAN, _NAN, 0, _NAN, _NAN, 1
        )

    def _configure(self, command: Any) -> int:
        if command.param1 >= 0:
            self.controller = round(command.param1), round(command.param2)
        elif command.param1 == -3 and self.controller == _sender(command):
            self.controller = 0, 0
        return ACCEPTED

    def _point(self, command: Any) -> int:
        if self._strict and self.controller != _sender(command):
            return DENIED
        if math.isnan(command.param1 + command.param2) and not self._strict:
            return FAILED
        self.target_deg = max(-90.0, min(20.0, command.param1))
        return ACCEPTED


class Camera:
    """What a test can see of any camera, and do to it."""

    flags = _VIDEO | _IMAGE

    def __init__(self) -> None:
        self.card_full = False
        self.optics = _NAN, _NAN, _NAN, 0, 0  # focal length, the sensor's sides (mm), and pixels
        self.videos_s: list[float] = []  # the length of each on its card
        self.filming = False
        self.pictures = 0
        self._interval_s = self._picture_in_s = math.inf
        self._off_s = 0.0
        self._send: Callable[[Any], None]

    @property
    def capturing(self) -> bool:
        return self.filming or self._interval_s < math.inf

    def restart(self) -> None:
        self.filming, self._off_s = False, _RESTART_S
        self._stop_pictures(None)

    def attach(self, autopilot: Autopilot) -> None:
        """It shares the autopilot's battery, so it starts with it."""
        self.filming, self._send = False, autopilot.board.send
        self._stop_pictures(None)
        autopilot.reports[259] = self._information
        autopilot.commands |= self._commands()

    def advance(self, dt: float) -> None:
        self._off_s -= dt
        self.filming &= not self.card_full
        if self.filming:
            self.videos_s[-1] += dt
        self._picture_in_s -= dt
        if self._picture_in_s <= 0:
            self._picture_in_s = self._interval_s
            self._take_picture()

    def _commands(self) -> dict[int, Callable[[Any], int]]:
        return {
            2000: self._start_pictures,
            2001: self._stop_pictures,
            2500: self._start_video,
            2501: self._stop_video,
        }

    def _information(self) -> Any:
        name = bytes(32)
        return mavlink.MAVLink_camera_information_message(
            0, name, name, 0, *self.optics, 0, self.flags, 0, b""
        )

    def _start_video(self, command: Any) -> int:
        if self.card_full or self._off_s > 0 or not self.flags & _VIDEO:
            return FAILED
        if not self.filming:
            self.filming = True
            self.videos_s.append(0.0)
        return ACCEPTED

    def _stop_video(self, command: Any) -> int:
        self.filming = False
        return ACCEPTED

    def _start_pictures(self, command: Any) -> int:
        self._interval_s, self._picture_in_s = command.param2, 0.0
        return ACCEPTED

    def _stop_pictures(self, command: Any) -> int:
        self._interval_s = self._picture_in_s = math.inf
        return ACCEPTED

    def _take_picture(self) -> None:
        self.pictures += 1
        self._send(mavlink.MAVLink_camera_feedback_message(0, 0, 0, self.pictures, *[0] * 9))


class ShutterCamera(Camera):
    """ArduCopter's servo or relay on a shutter. It takes pictures, and knows nothing of a card."""

    flags = _IMAGE


class MountCamera(Camera):
    """In a mount that ArduCopter drives. It has no capture status, and video shows as its mode."""

    def __init__(self, tells: bool = True) -> None:
        """Unless it `tells`, its mode never changes, as with a camera that a script drives."""
        super().__init__()
        self._tells = tells

    def attach(self, autopilot: Autopilot) -> None:
        super().attach(autopilot)
        autopilot.reports[260] = lambda: mavlink.MAVLink_camera_settings_message(
            0, self.filming and self._tells, _NAN, _NAN
        )


class MavlinkCamera(Camera):
    """A component of its own, whose messages the autopilot passes on. They are never signed."""

    def __init__(self, video: bool = True) -> None:
        super().__init__()
        self.flags = _VIDEO * video | _IMAGE | _MODES
        self._mode, self._beat_in_s = 0, 0.0

    def attach(self, autopilot: Autopilot) -> None:
        self.filming = False
        self._stop_pictures(None)

    def connect(self, send: Callable[[Any], None]) -> None:
        self._send = send

    def hear(self, command: Any) -> None:
        if self._off_s > 0 or command.get_type() != "COMMAND_LONG":
            return
        handler = (self._commands() | {512: self._report, 530: self._set_mode}).get(command.command)
        result = handler(command) if handler else UNSUPPORTED
        ack = mavlink.MAVLink_command_ack_message(command.command, result, 0, 0, *_sender(command))
        self._send(ack)

    def advance(self, dt: float) -> None:
        super().advance(dt)
        self._beat_in_s -= dt
        if self._off_s > 0:
            self._mode = 0
        elif self._beat_in_s <= 0:
            self._beat_in_s = 1.0
            self._send(mavlink.MAVLink_heartbeat_message(mavlink.MAV_TYPE_CAMERA, 8, 0, 0, 4, 3))

    def _report(self, command: Any) -> int:
        if command.param1 == 259:
            self._send(self._information())
        elif command.param1 == 262:
            elapsed_ms = round(1000 * self.videos_s[-1]) if self.filming else 0
            free_mib = 0 if self.card_full else 60_000
            status = 0, self.filming, 0, elapsed_ms, free_mib, self.pictures
            self._send(mavlink.MAVLink_camera_capture_status_message(0, *status))
        else:
            return DENIED
        return ACCEPTED

    def _set_mode(self, command: Any) -> int:
        self._mode = round(command.param2)
        return ACCEPTED

    def _start_video(self, command: Any) -> int:
        return super()._start_video(command) if self._mode == 1 else DENIED

    def _take_picture(self) -> None:
        file = f"IMG_{self.pictures:04}.JPG".encode()
        taken = self.pictures, not self.card_full, file
        self._send(mavlink.MAVLink_camera_image_captured_message(*[0] * 7, (1, 0, 0, 0), *taken))
        self.pictures += not self.card_full


def _sender(command: Any) -> tuple[int, int]:
    return command.get_srcSystem(), command.get_srcComponent()
