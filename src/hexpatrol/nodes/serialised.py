"""Stamped messages that differ only in their stamp and one run of bytes, kept as CDR.

Building a message's Python objects costs more than sending it, and a step has two for each agent.
"""

import struct

from geometry_msgs.msg import TwistStamped
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from hexpatrol.nodes.messages import stamp_ns
from hexpatrol.nodes.names import MAP_FRAME

_STAMP = struct.Struct("<iI")
_STAMP_START, _STAMP_END = 4, 12  # after the bytes that name the encoding
_EAST_NORTH = struct.Struct("<2d")
_TWIST_BYTES = 48


class Mould:
    """Made from one serialised message, whose bytes from `start` to `end` vary."""

    def __init__(self, raw: bytes, start: int, end: int) -> None:
        self._head, self._middle, self._tail = raw[:_STAMP_START], raw[_STAMP_END:start], raw[end:]
        self._start, self._end = start, end

    @classmethod
    def of_cloud(cls, cloud: PointCloud2, raw: bytes | None = None) -> "Mould":
        """Its points vary. `raw` is the cloud as it came: CDR leaves the padding to the sender."""
        raw, points = raw or serialize_message(cloud), bytes(cloud.data)
        start = raw.rindex(struct.pack("<I", len(points)) + points) + 4
        return cls(raw, start, start + len(points))

    def pack(self, time_ns: int, content: bytes) -> bytes:
        stamp = _STAMP.pack(*divmod(time_ns, 1_000_000_000))
        return b"".join((self._head, stamp, self._middle, content, self._tail))

    def unpack(self, raw: bytes) -> tuple[int, bytes] | None:
        """The stamp and the bytes that vary, or None for a message of another shape."""
        if not (raw.startswith(self._head) and raw.startswith(self._middle, _STAMP_END)):
            return None
        seconds, nanoseconds = _STAMP.unpack_from(raw, _STAMP_START)
        return seconds * 1_000_000_000 + nanoseconds, raw[self._start : self._end]


def _command_mould() -> Mould:
    raw = serialize_message(TwistStamped(header=Header(frame_id=MAP_FRAME)))
    return Mould(raw, start := len(raw) - _TWIST_BYTES, start + _EAST_NORTH.size)


_COMMAND = _command_mould()


def pack_command(time_ns: int, east_m_s: float, north_m_s: float) -> bytes:
    """A `TwistStamped` in the map frame."""
    return _COMMAND.pack(time_ns, _EAST_NORTH.pack(east_m_s, north_m_s))


def read_command(raw: bytes) -> tuple[int, tuple[float, float]]:
    """The stamp and the velocity of any `TwistStamped`."""
    if unpacked := _COMMAND.unpack(raw):
        return unpacked[0], _EAST_NORTH.unpack(unpacked[1])
    command = deserialize_message(raw, TwistStamped)
    return stamp_ns(command), (command.twist.linear.x, command.twist.linear.y)
