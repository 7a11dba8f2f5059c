"""The vehicle's end of the mission protocol, and the fence that it stores."""

import math
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator.geodesy import Ground
from hexpatrol.flight.emulator.onboard.fence import Shape, read_shapes

_FENCE_SHAPES = range(5001, 5005)
_GLOBAL_FRAMES = (0, 3, 5, 6, 10, 11)
REQUEST_AGAIN_S = 0.5
ABANDON_S = 8.0


class MissionStore:
    """Fence and rally points. They outlast a reboot, and change only when an upload completes."""

    def __init__(self, capacity: int, ground: Ground, send: Callable[[Any], None]) -> None:
        self.capacity = capacity
        self.refuses_unused_fields = False  # of a fence's items, unless they are zero or NaN
        self.items: dict[int, list[Any]] = {0: [], 1: [], 2: []}  # by MAV_MISSION_TYPE
        self.fence: list[Shape] = []  # as the autopilot has loaded it, which may not be as stored
        self.fence_changed = False  # since it was loaded
        self._ground = ground
        self._send = send
        self._upload: Any = None  # the MISSION_COUNT that opened it
        self._received: list[Any] = []
        self._asked_s = self._progress_s = 0.0

    def handle(self, message: Any, now_s: float) -> None:
        name, kind = message.get_type(), getattr(message, "mission_type", None)
        if kind not in self.items:
            return
        stored, peer = self.items[kind], (message.get_srcSystem(), message.get_srcComponent())
        if name == "MISSION_REQUEST_LIST":
            self._send(mavlink.MAVLink_mission_count_message(*peer, len(stored), kind))
        elif name == "MISSION_REQUEST_INT" and message.seq < len(stored):
            item = stored[message.seq]
            item.target_system, item.target_component = peer
            self._send(item)
        elif name == "MISSION_REQUEST_INT":
            self._acknowledge(message, mavlink.MAV_MISSION_INVALID_SEQUENCE)
        elif name == "MISSION_COUNT" and message.count > self.capacity:
            self._acknowledge(message, mavlink.MAV_MISSION_NO_SPACE)
        elif name == "MISSION_COUNT":
            self._upload, self._received = message, []
            self._proceed(now_s)
        elif name == "MISSION_ITEM_INT":
            self._take(message, now_s)

    def advance(self, now_s: float) -> None:
        if self._upload and now_s - self._progress_s > ABANDON_S:
            self._finish(mavlink.MAV_MISSION_OPERATION_CANCELLED)
        elif self._upload and now_s - self._asked_s > REQUEST_AGAIN_S:
            self._ask(now_s)

    def _take(self, item: Any, now_s: float) -> None:
        if not self._upload:
            self._acknowledge(item, mavlink.MAV_MISSION_ERROR)
        elif item.seq != len(self._received):
            self._acknowledge(item, mavlink.MAV_MISSION_INVALID_SEQUENCE)
        else:
            self._received.append(item)
            self._proceed(now_s)

    def _proceed(self, now_s: float) -> None:
        self._progress_s = now_s
        if self._received and self._received[-1].frame not in _GLOBAL_FRAMES:
            self._finish(mavlink.MAV_MISSION_UNSUPPORTED_FRAME)
        elif self._received and (refusal := self._refusal(self._received[-1])):
            self._finish(refusal)
        elif len(self._received) < self._upload.count:
            self._ask(now_s)
        else:
            self._finish(self._store())

    def _refusal(self, item: Any) -> int:
        if self.refuses_unused_fields and item.command in _FENCE_SHAPES:
            for number, value in (
                (2, item.param2),
                (3, item.param3),
                (4, item.param4),
                (7, item.z),
            ):
                if value and not math.isnan(value):
                    return int(mavlink.MAV_MISSION_INVALID_PARAM1) + number - 1
        return 0

    def _store(self) -> int:
        if self._upload.mission_type == mavlink.MAV_MISSION_TYPE_FENCE:
            try:
                read_shapes(self._received, self._ground)
            except ValueError:
                return int(mavlink.MAV_MISSION_ERROR)
            self.fence_changed |= _contents(self._received) != _contents(self.items[1])
        self.items[self._upload.mission_type] = self._received
        return int(mavlink.MAV_MISSION_ACCEPTED)

    def _ask(self, now_s: float) -> None:
        self._asked_s, upload = now_s, self._upload
        self._send(
            mavlink.MAVLink_mission_request_int_message(
                upload.get_srcSystem(),
                upload.get_srcComponent(),
                len(self._received),
                upload.mission_type,
            )
        )

    def _finish(self, result: int) -> None:
        self._acknowledge(self._upload, result)
        self._upload = None

    def _acknowledge(self, message: Any, result: int) -> None:
        self._send(
            mavlink.MAVLink_mission_ack_message(
                message.get_srcSystem(), message.get_srcComponent(), result, message.mission_type
            )
        )


def _contents(items: list[Any]) -> list[str]:
    """The fields that PX4's checksum covers. As text, so that NaN equals NaN."""
    fields = ("frame", "command", "autocontinue", "param1", "param2", "param3", "param4", *"xyz")
    return [repr(getattr(item, field)) for item in items for field in fields]
