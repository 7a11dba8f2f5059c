"""Fence and rally points, up and down through the mission protocol."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.mavlink.link import MavlinkLink
from hexpatrol.flight.mavlink.tasks import LinkError, Task

FENCE, RALLY = 1, 2  # MAV_MISSION_TYPE
RETRY_S = 0.4
ATTEMPTS = 20
_UPLOADS = 4  # PX4 refuses one while it waits for the end of a download
MAX_ITEMS = 2000
_SAME_PLACE_E7 = 10
_RELATIVE_FRAMES = mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT, mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT_INT


class NoSpaceError(LinkError):
    """The vehicle cannot hold that many items."""


class Item(NamedTuple):
    command: int
    size: float  # a polygon's number of corners, or a circle's radius in metres
    latitude_e7: int
    longitude_e7: int


def _replies(link: MavlinkLink, kind: int) -> list[Any]:
    """Mission messages for us. A ground station on the same link may run a transfer of its own."""
    return [
        message
        for message in link.arrived
        if getattr(message, "mission_type", None) == kind
        and message.target_system in (0, link.channel.own_id)
    ]


def _exchange(link: MavlinkLink, question: Any, answers: Callable[[Any], bool]) -> Task[Any]:
    for _ in range(ATTEMPTS):
        link.channel.send(question)
        sent_s = link.now_s
        while link.now_s - sent_s < RETRY_S:
            yield
            for message in _replies(link, question.mission_type):
                if answers(message):
                    return message
    raise LinkError(f"no answer to {question.get_type()}")


def _count(link: MavlinkLink, kind: int) -> Task[int]:
    question = mavlink.MAVLink_mission_request_list_message(*link.channel.target, kind)

    def answers(reply: Any) -> bool:
        if reply.get_type() == "MISSION_ACK":  # from a build without this kind of item
            return bool(reply.type == mavlink.MAV_MISSION_UNSUPPORTED)
        return bool(reply.get_type() == "MISSION_COUNT")

    reply = yield from _exchange(link, question, answers)
    if reply.get_type() == "MISSION_ACK":
        return 0
    if reply.count > MAX_ITEMS:
        raise LinkError(f"it holds more than the limit of {MAX_ITEMS} items")
    return int(reply.count)


def _item(link: MavlinkLink, kind: int, index: int) -> Task[Any]:
    question = mavlink.MAVLink_mission_request_int_message(*link.channel.target, index, kind)
    return _exchange(
        link, question, lambda m: m.get_type() == "MISSION_ITEM_INT" and m.seq == index
    )


def _download(link: MavlinkLink, kind: int) -> Task[list[Any]]:
    items = []
    for index in range((yield from _count(link, kind))):
        items.append((yield from _item(link, kind, index)))
    _end_download(link, kind)
    return items


def _end_download(link: MavlinkLink, kind: int) -> None:
    for _ in range(3):  # nothing answers it, so its loss cannot be seen
        link.channel.send(mavlink.MAVLink_mission_ack_message(*link.channel.target, 0, kind))


def download(link: MavlinkLink, kind: int) -> Task[list[Item]]:
    return _items((yield from _download(link, kind)))


def _items(messages: Sequence[Any]) -> list[Item]:
    return [Item(each.command, each.param1, each.x, each.y) for each in messages]


def same_fence(first: Sequence[Item], second: Sequence[Item]) -> bool:
    return len(first) == len(second) and all(
        a.command == b.command
        and math.isclose(a.size, b.size, abs_tol=0.01)
        and math.dist(a[2:], b[2:]) <= _SAME_PLACE_E7
        for a, b in zip(first, second, strict=True)
    )


def upload_fence(link: MavlinkLink, items: Sequence[Item]) -> Task[None]:
    """The autopilot loads it afresh, even if it holds the same shapes already."""
    # PX4 ignores an upload whose checksum it knows. That covers the frame, which a fence's
    # altitudes would be in if it had any.
    relative = False
    if link.profile.drops_fence_without_home:
        if (yield from _count(link, FENCE)):
            relative = (yield from _item(link, FENCE, 0)).frame not in _RELATIVE_FRAMES
        _end_download(link, FENCE)
    frame = _RELATIVE_FRAMES[0] if relative else mavlink.MAV_FRAME_GLOBAL
    for attempts_left in reversed(range(_UPLOADS)):
        try:
            return (yield from _send_fence(link, items, frame))
        except NoSpaceError:
            raise
        except LinkError:
            # If only the last acknowledgement was lost, our retry met silence or an error.
            held = yield from _download(link, FENCE)
            fresh = all((each.frame in _RELATIVE_FRAMES) == relative for each in held)
            if fresh and same_fence(_items(held), items):
                return
            if not attempts_left:
                raise


def _send_fence(link: MavlinkLink, items: Sequence[Item], frame: int) -> Task[None]:
    target = link.channel.target
    message = mavlink.MAVLink_mission_count_message(*target, len(items), FENCE)
    sent = -1

    def moves_on(reply: Any) -> bool:
        if reply.get_type() == "MISSION_ACK":
            # ArduPilot answers an item that it already has with "invalid sequence", and goes on.
            return bool(reply.type != mavlink.MAV_MISSION_INVALID_SEQUENCE)
        asks = reply.get_type() in ("MISSION_REQUEST", "MISSION_REQUEST_INT")
        return asks and sent != reply.seq and reply.seq < len(items)

    for _ in range(ATTEMPTS + 3 * len(items)):
        reply = yield from _exchange(link, message, moves_on)
        if reply.get_type() == "MISSION_ACK":
            if reply.type == mavlink.MAV_MISSION_NO_SPACE:
                raise NoSpaceError(f"the vehicle has no room for {len(items)} fence points")
            if reply.type != mavlink.MAV_MISSION_ACCEPTED:
                raise LinkError(f"the vehicle refused the fence (result {reply.type})")
            return
        sent = reply.seq
        command, size, *place = items[sent]
        message = mavlink.MAVLink_mission_item_int_message(
            *target, sent, frame, command, 0, 0, size, 0, 0, 0, *place, 0, FENCE
        )
    raise LinkError("the vehicle keeps asking for the same fence points")
