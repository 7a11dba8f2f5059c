"""The one process of a flight that is open to the network. It passes frames, and has no key.

Fast DDS reads its interfaces once for each process, so this cannot be a part of the relay's own.
Usage: antenna PIPE NAMESPACE LANE..., where the lanes are those to listen to.
"""

import os
import sys
import threading
from array import array
from contextlib import suppress
from enum import IntEnum
from multiprocessing.connection import Connection

from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import UInt8MultiArray

from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.process.host import hosting
from hexpatrol.nodes.topics import Topic

_DEPTH = 200  # a step of the largest fleet, twice over


class Lane(IntEnum):
    TEAM = 0  # between all
    FROM_WORLD = 1
    TO_WORLD = 2
    DISPLAY = 3  # to the world's computer

    @property
    def topic(self) -> Topic:
        qos = QoSProfile(depth=_DEPTH)
        if self in (Lane.TEAM, Lane.DISPLAY):
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        return Topic(f"sealed/{self.name.lower()}", UInt8MultiArray, qos)


class Antenna(HexNode):
    """Out of the pipe comes a lane's number and a frame. Into it goes a frame."""

    def __init__(self, pipe: Connection, namespace: str, lanes: list[Lane]) -> None:
        super().__init__(f"antenna_{os.getpid()}", namespace=namespace, lean=True)
        self._pipe = pipe
        self._lanes = [lane.topic.publisher(self) for lane in Lane]
        for lane in lanes:
            lane.topic.subscribe(self, self._receive)
        # With a thread that only reads, the two ends never wait for each other.
        threading.Thread(target=self._transmit, daemon=True).start()

    def _receive(self, message: UInt8MultiArray) -> None:
        with suppress(OSError):
            self._pipe.send_bytes(message.data)

    def _transmit(self) -> None:
        try:
            with suppress(EOFError, OSError):
                while data := self._pipe.recv_bytes():
                    self._lanes[data[0]].publish(UInt8MultiArray(data=array("B", data[1:])))
        finally:
            self.done = True


if __name__ == "__main__":
    descriptor, team, *heard = sys.argv[1:]
    with hosting(network=True) as host:
        host.add(Antenna(Connection(int(descriptor)), team, [Lane[name] for name in heard]))
        host.spin()
