"""The fleet client's transport over ROS: beacons in, and service calls and alarms out."""

import time
from collections.abc import Iterator
from typing import Any

from std_msgs.msg import String
from std_srvs.srv import Trigger

from hexpatrol.flight.alarms.messages import AlarmRequest, Receipt
from hexpatrol.flight.beacon import Call
from hexpatrol.flight.link import NEVER
from hexpatrol.flight.operator.status import Heard
from hexpatrol.flight.reasons import Answer
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.names import agent_name, join

_REPEAT_S = 0.2


class RosTransport(HexNode):
    """Needs neither the world nor any file: the beacons say who is in the fleet."""

    def __init__(self, name: str, **placement: Any) -> None:
        super().__init__(name, **placement)
        self.names: tuple[str, ...] = ()
        # Set while a queue is emptied: a beacon that has waited there may be as old as this.
        self.queued_since_s: float | None = None
        self._heard: dict[int, Heard] = {}
        self._order_clients: dict[str, Any] = {}
        self._receipts: dict[str, Receipt | None] = {}  # of the requests that are under way
        self.listen()

    def listen(self) -> None:
        protocol.BEACONS.subscribe(self, self._on_beacon)
        protocol.RECEIPTS.subscribe(self, self._on_receipt)
        self._requests = protocol.REQUESTS.publisher(self)

    def send_request(self, message: String) -> None:
        self._requests.publish(message)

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

    def request(self, request: AlarmRequest) -> Iterator[Receipt | None]:
        message, sent_s = protocol.encode_request(request), NEVER
        self._receipts[request.id] = None
        try:
            while True:
                if time.monotonic() - sent_s >= _REPEAT_S:
                    sent_s = time.monotonic()
                    self.send_request(message)
                yield self._receipts[request.id]
        finally:
            del self._receipts[request.id]

    def _on_receipt(self, message: String) -> None:
        if (answered := protocol.read_receipt(message.data)) and answered[0] in self._receipts:
            self._receipts[answered[0]] = answered[1]

    def _on_beacon(self, message: String) -> None:
        if report := protocol.read_report(message.data):
            self.names, time_s = report.names, self.queued_since_s or time.monotonic()
            self._heard[report.beacon.agent] = Heard(
                report.beacon, report.mode_name, time_s, report.link_age_s, report.gps_trouble
            )
