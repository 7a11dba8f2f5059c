"""The fleet client's transport on a computer that runs no part of the flight."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from std_msgs.msg import String

from hexpatrol.flight.beacon import Call
from hexpatrol.flight.reasons import Answer
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.relay.antenna import Lane
from hexpatrol.nodes.flight.relay.channel import Channel
from hexpatrol.nodes.flight.relay.seals import Letter
from hexpatrol.nodes.flight.transport import RosTransport


def _deliver(callback: Callable[[String], None], letter: Letter) -> None:
    callback(String(data=letter.content.decode()))


class SealedTransport(RosTransport):
    def __init__(self, name: str, keys: Path, **placement: Any) -> None:
        self._keys = keys
        super().__init__(name, **placement)

    def listen(self) -> None:
        self._channel = Channel(self, self._keys, [Lane.TEAM])
        self._channel.listen(protocol.BEACONS.name, partial(_deliver, self._on_beacon))
        self._channel.listen(protocol.RECEIPTS.name, partial(_deliver, self._on_receipt))

    def send_request(self, message: String) -> None:
        self._channel.send(Lane.TEAM, protocol.REQUESTS.name, message.data.encode())

    def call(self, agent: int, call: Call) -> Iterator[Answer | None]:
        replies: list[tuple[bool, str]] = []
        self._channel.order(agent, call, lambda *both: replies.append(both))
        while not replies:
            yield None
        yield protocol.read_answer(*replies[0])

    def close(self) -> None:
        self._channel.close()
        super().close()
