"""The fleet client's transport over ROS: beacons in, and service calls out."""

import time
from collections.abc import Iterator
from typing import Any

from std_msgs.msg import String
from std_srvs.srv import Trigger

from hexpatrol.flight.beacon import Call
from hexpatrol.flight.operator.status import Heard
from hexpatrol.flight.reasons import Answer
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.names import agent_name, join


class RosTransport(HexNode):
    """Needs neither the world nor any file: the beacons say who is in the fleet."""

    def __init__(self, name: str, **placement: Any) -> None:
        super().__init__(name, **placement)
        self.names: tuple[str, ...] = ()
        # Set while a queue is emptied: a beacon that has waited there may be as old as this.
        self.queued_since_s: float | None = None
        self._heard: dict[int, Heard] = {}
        self._order_clients: dict[str, Any] = {}
        self.listen()

    def listen(self) -> None:
        protocol.BEACONS.subscribe(self, self._on_beacon)

    def heard(self, agent: int) -> Heard | None:
        return self._heard.get(agent)

    def call(self, agent: int, call: Call) -> Iterator[Answer | None]:
        service = join(agent_name(agent), call.value)
        if service not in self._order_clients:
            self._order_clients[service] = self.create_client(Trigger, service)
        client = self._order_clients[service]
        while not client.service_is_ready():
            yield None
        future = client.call_async(Trigger.Request())
        while not future.done():
            yield None
        yield protocol.read_answer(future.result().success, future.result().message)

    def _on_beacon(self, message: String) -> None:
        if report := protocol.read_report(message.data):
            self.names, time_s = report.names, self.queued_since_s or time.monotonic()
            self._heard[report.beacon.agent] = Heard(report.beacon, report.mode_name, time_s)
