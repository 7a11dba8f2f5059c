"""A camera of MAVLink's camera protocol: a component of its own, or driven by the autopilot."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.link import NEVER
from hexpatrol.flight.mavlink.link import MavlinkLink
from hexpatrol.flight.payload.device import LONGEST_RETRY_S, Command, Device, Retries
from hexpatrol.flight.payload.log import FootageLog, Kind

_INTERVAL_S = 2.0, 4.0  # the least between pictures. Each is reported, which a thin link feels
_MISSED_PICTURES = 3
_SETTLING_S = 1.0  # reports sooner than this after a command may have crossed it
_LAST_REPORT_S = 2.0
_CLOCKS_DIFFER_S = 5.0
_FULL_MIB = 100.0


class Capture(Device, ABC):
    """Starts and stops a camera, and logs what it is known to do."""

    KIND: ClassVar[Kind]
    MODE: ClassVar[int]
    START: ClassVar[int]
    STOP: ClassVar[int]

    def __init__(self, link: MavlinkLink, information: Any, log: FootageLog) -> None:
        super().__init__(link, information.get_srcComponent())
        self.driven = self.component == link.channel.component_id  # by the autopilot
        self.engaged = False  # it has been wanted, and has not stopped since
        self._log = log
        self._has_modes = bool(information.flags & mavlink.CAMERA_CAP_FLAGS_HAS_MODES)
        self._refused = self._stop_answered = False
        self._changed_s = self._tried_s = self._running_s = self._stopped_s = NEVER
        self._began_s: float | None = None  # if the camera obeys our last start
        self._free_mib = math.nan

    @property
    @abstractmethod
    def running(self) -> bool:
        """By its own recent report."""

    @property
    def fault(self) -> str:
        if not self._wanted:
            return "does not stop recording" if self.engaged and self._runs_on else ""
        if self.running:
            return ""
        if self._refused:
            return "refuses to record" + ": is its card full?" * (self._free_mib < _FULL_MIB)
        return "does not report that it records"

    def read(self, message: Any) -> None:
        if message.get_srcComponent() != self.component:
            return
        if message.get_msgId() == mavlink.MAVLINK_MSG_ID_CAMERA_CAPTURE_STATUS:
            self._free_mib = message.available_capacity
        if message.get_msgId() != mavlink.MAVLINK_MSG_ID_COMMAND_ACK:
            self._read_report(message)
        elif message.target_system in (0, self.link.channel.own_id):
            self._read_answer(message)

    def commands(self, wanted: bool) -> list[Command]:
        if self._starts_anew(wanted):
            if self._stopped_s > NEVER:  # it ran, but only until we stopped it
                self._running_s = NEVER
            self._changed_s, self._stop_answered, self._stopped_s = self.link.now_s, False, NEVER
        self.engaged |= wanted
        if not self.engaged:
            return []
        if self._awaits_report():
            return self._questions()
        return (self._start() if wanted else self._stop()) or self._questions()

    @property
    def _runs_on(self) -> bool:
        return self.running and self._running_s > self._stopped_s + _SETTLING_S

    def _start(self) -> list[Command]:
        now_s = self.link.now_s
        if self.running:
            if now_s - self._tried_s > LONGEST_RETRY_S:  # not for one that stops at once again
                self._retries = Retries()
            return []
        if not self._retries.take(now_s):
            return []
        self._tried_s = now_s
        self._ask_soon()
        mode = Command(self.component, mavlink.MAV_CMD_SET_CAMERA_MODE, (0, self.MODE))
        return [mode] * self._has_modes + [Command(self.component, self.START, self._starting())]

    def _stop(self) -> list[Command]:
        if self._stop_answered and not self.running:
            self.engaged, self._began_s = False, None
            self._log.end()
        elif (self._runs_on or not self._stop_answered) and self._retries.take(self.link.now_s):
            self._stopped_s = self.link.now_s
            self._ask_soon()
            return [Command(self.component, self.STOP)]
        return []

    def _read_answer(self, ack: Any) -> None:
        if ack.command == self.STOP:
            self._stop_answered = True
        elif ack.command == self.START and self._began_s is not None:
            taken = mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_IN_PROGRESS
            self._refused = ack.result not in taken
            if not (self._refused or self._log.recording or self._would_report):
                self._log.begin(self.KIND, self._began_s)

    @property
    def _would_report(self) -> bool:
        """Whether a start that works is sure to show. If not, an accepted one is worth logging."""
        return not (self.driven or self.silent)

    def _awaits_report(self) -> bool:
        return False

    def _questions(self) -> list[Command]:
        return []

    @abstractmethod
    def _starting(self) -> tuple[float, ...]:
        """Note an attempt to start, and give its parameters."""

    @abstractmethod
    def _read_report(self, message: Any) -> None: ...


class Video(Capture):
    KIND, MODE = Kind.VIDEO, mavlink.CAMERA_MODE_VIDEO
    START, STOP = mavlink.MAV_CMD_VIDEO_START_CAPTURE, mavlink.MAV_CMD_VIDEO_STOP_CAPTURE

    _idle = True  # and we have sent no start since it said so

    @property
    def running(self) -> bool:
        return self._running_s == self.reported_s and not self.silent

    @property
    def _report_id(self) -> int:
        """ArduCopter's capture status never shows video. Its mounts show it as their mode."""
        if self.driven:
            return int(mavlink.MAVLINK_MSG_ID_CAMERA_SETTINGS)
        return int(mavlink.MAVLINK_MSG_ID_CAMERA_CAPTURE_STATUS)

    def _awaits_report(self) -> bool:
        """Before a start, whether it runs already. Before a stop, whether it ran to the end."""
        fresh = self.reported_s > self._changed_s
        return not fresh and self.link.now_s - self._changed_s < _LAST_REPORT_S

    def _questions(self) -> list[Command]:
        return self._ask(self.component, self._report_id)

    def _starting(self) -> tuple[float, ...]:
        if self._idle or self._began_s is None:
            self._began_s, self._idle = self.link.now_s, False
        return ()

    def _read_report(self, message: Any) -> None:
        if message.get_msgId() != self._report_id:
            return
        self._note_report()
        now_s, recording = self.link.now_s, self._log.recording
        running = message.mode_id == self.MODE if self.driven else message.video_status == 1
        if not running:
            self._idle = True
            if recording and recording.confirmed:
                self._log.end()
                self._began_s = None
            return
        self._running_s, self._refused, began_s = now_s, False, self._began_s
        if not self.engaged:
            return
        if not self.driven and message.recording_time_ms:
            began_s = now_s - message.recording_time_ms / 1000
            if recording and recording.confirmed and began_s > recording.began_s + _CLOCKS_DIFFER_S:
                self._log.end()  # it has stopped and started again between two reports
        self._log.confirm(self.KIND, began_s)


class Stills(Capture):
    """A camera without video takes pictures at an interval, and each is its own proof."""

    KIND, MODE = Kind.STILLS, mavlink.CAMERA_MODE_IMAGE
    START, STOP = mavlink.MAV_CMD_IMAGE_START_CAPTURE, mavlink.MAV_CMD_IMAGE_STOP_CAPTURE

    def __init__(
        self, link: MavlinkLink, information: Any, log: FootageLog, overlap_s: float
    ) -> None:
        """Pictures that are `overlap_s` apart still overlap at full speed."""
        super().__init__(link, information, log)
        self._overlap_s = overlap_s
        self._last_index: int | None = None

    @property
    def running(self) -> bool:
        return self.link.now_s - self._running_s < (_MISSED_PICTURES + 0.5) * self._interval_s

    @property
    def _interval_s(self) -> float:
        return max(self._overlap_s, _INTERVAL_S[self.link.thin])

    def _starting(self) -> tuple[float, ...]:
        self._began_s = self.link.now_s
        return 0, self._interval_s, 0

    def _read_report(self, message: Any) -> None:
        if message.get_msgId() == mavlink.MAVLINK_MSG_ID_CAMERA_FEEDBACK:
            index, file = message.img_idx, ""
        elif message.get_msgId() == mavlink.MAVLINK_MSG_ID_CAMERA_IMAGE_CAPTURED:
            if message.capture_result != 1:
                return
            index, file = message.image_index, "".join(filter(str.isprintable, message.file_url))
        else:
            return
        if self.engaged and (index != self._last_index or not self.running):
            self._running_s, self._last_index, self._refused = self.link.now_s, index, False
            self._log.confirm(self.KIND, self._began_s, picture=index, file=file)
