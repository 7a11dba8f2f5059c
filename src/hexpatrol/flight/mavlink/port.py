"""One connection, shared by the vehicles that are heard on it."""

import math
import re
from collections import deque
from typing import NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.link import Clock
from hexpatrol.flight.mavlink.transports import Address, open_transport

SETPOINT_IDS = (82, 84, 86)
MAX_WAITING_FRAMES = 5000
MAX_UNFINISHED = 256  # peers with part of a frame outstanding
_MARKER = re.compile(b"[\xfd\xfe]")


class Frame(NamedTuple):
    system_id: int
    component_id: int
    message_id: int
    data: bytes
    address: Address


def split_frames(data: bytes, address: Address = None) -> tuple[list[Frame], bytes]:
    """The frames whose checksum holds, and the tail that may yet become one.

    After a bad frame the search resumes one byte on. pymavlink's parser skips the length that the
    bad header claims, so a little noise costs it the good frames that follow.
    """
    frames: list[Frame] = []
    start, tail = 0, len(data)
    while marker := _MARKER.search(data, start):
        start = marker.start()
        frame, size = _frame_at(data, start, address)
        if frame:
            frames.append(frame)
            start, tail = start + size, len(data)
        else:
            if start + size > len(data):
                tail = min(tail, start)
            start += 1
    return frames, data[tail:]


def _frame_at(data: bytes, start: int, address: Address) -> tuple[Frame | None, int]:
    """The frame, if it is one, and how many bytes it takes to tell."""
    version_2 = data[start] == 0xFD
    header_size = 10 if version_2 else 6
    header = data[start : start + header_size]
    if len(header) < header_size:
        return None, header_size
    if version_2:
        flags, source, message_id = header[2], header[5:7], int.from_bytes(header[7:], "little")
    else:
        flags, source, message_id = 0, header[3:5], header[5]
    kind = mavlink.mavlink_map.get(message_id)
    if kind is None or flags > 1:
        return None, 0
    end = start + header_size + header[1]
    size = end + 2 + flags * mavlink.MAVLINK_SIGNATURE_BLOCK_LEN - start
    if start + size > len(data):
        return None, size
    checksum = mavlink.x25crc(data[start + 1 : end] + bytes([kind.crc_extra])).crc
    if checksum != int.from_bytes(data[end : end + 2], "little"):
        return None, 0
    return Frame(source[0], source[1], message_id, data[start : start + size], address), size


class Port:
    """Sorts what arrives by system id. Use it from one thread."""

    def __init__(self, connection: str, clock: Clock) -> None:
        self.connection = connection
        self.transport = open_transport(connection, clock)
        kind, _, rest = connection.partition(":")
        self.baud = float(rest.rpartition(":")[2]) if kind == "serial" else math.inf
        self.radio_heard = False  # a telemetry radio reports on itself
        self.system_ids_heard: set[int] = set()
        self._inboxes: dict[int, deque[Frame]] = {}
        self._unfinished: dict[Address, bytes] = {}

    @property
    def vehicles(self) -> int:
        return len({id(inbox) for inbox in self._inboxes.values()})

    def subscribe(self, *system_ids: int) -> deque[Frame]:
        """A queue of the frames from these systems, and of anyone's set-points."""
        inbox: deque[Frame] = deque(maxlen=MAX_WAITING_FRAMES)
        self._inboxes.update(dict.fromkeys(system_ids, inbox))
        return inbox

    def unsubscribe(self, inbox: deque[Frame]) -> None:
        """The last to leave closes the connection."""
        self._inboxes = {key: kept for key, kept in self._inboxes.items() if kept is not inbox}
        if not self._inboxes:
            self.transport.close()

    def pump(self) -> None:
        for data, address in self.transport.read():
            frames, tail = split_frames(self._unfinished.pop(address, b"") + data, address)
            if tail and len(self._unfinished) < MAX_UNFINISHED:
                self._unfinished[address] = tail
            for frame in frames:
                self.system_ids_heard.add(frame.system_id)
                self.radio_heard |= frame.message_id == mavlink.MAVLINK_MSG_ID_RADIO_STATUS
                if frame.message_id in SETPOINT_IDS:
                    for inbox in {id(inbox): inbox for inbox in self._inboxes.values()}.values():
                        inbox.append(frame)
                elif frame.system_id in self._inboxes:
                    self._inboxes[frame.system_id].append(frame)
