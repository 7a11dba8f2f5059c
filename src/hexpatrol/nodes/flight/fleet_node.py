"""Offers the fleet client's orders as services, under fleet/."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from std_srvs.srv import Trigger

from hexpatrol.errors import UserError
from hexpatrol.flight.beacon import ON_GROUND
from hexpatrol.flight.operator.client import Dispatch, FleetClient
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.names import FLEET_SERVICES
from hexpatrol.nodes.flight.transport import RosTransport

SILENT_AFTER_S = 3.0
_POLL_S = 0.05


class FleetNode(RosTransport):
    """Offers each order for the whole fleet, under fleet/."""

    def __init__(self, **placement: Any) -> None:
        super().__init__("fleet", **placement)
        self.given_parameters(())
        self.reserve_name()
        self._client = FleetClient(self, time.monotonic, pause=lambda: None)  # it only submits
        self._dispatches: dict[Dispatch, Callable[[bool, str], None]] = {}
        self._closing = False
        for name in FLEET_SERVICES:
            # The events executor runs no coroutine, and a callback must not wait. So the order is
            # passed on where the reply would be sent, and the reply follows the vehicles' own.
            service = self.create_service(Trigger, f"fleet/{name}", lambda _, reply: reply)
            service.send_response = partial(self._relay, name, service.send_response)
        self.every(_POLL_S, self._poll)

    def interrupt(self) -> None:
        """Stay while vehicles come home: the operator may still need to stop them."""
        self._closing = True

    def _relay(self, service: str, send: Any, reply: Trigger.Response, header: Any) -> None:
        def respond(success: bool, message: str) -> None:
            reply.success, reply.message = success, message
            send(reply, header)

        call, names = FLEET_SERVICES[service]
        try:
            self._dispatches[self._client.submit(call, *names)] = respond
        except UserError as error:
            respond(False, f"{error}. Call agent_N/{service}, or fleet/{service}_all")

    def _poll(self) -> None:
        for dispatch in [dispatch for dispatch in self._dispatches if dispatch.poll()]:
            answers = dispatch.answers
            lines = [f"{name}: {protocol.answer_text(answer)}" for name, answer in answers.items()]
            success = bool(answers) and all(answer.accepted for answer in answers.values())
            self._dispatches.pop(dispatch)(
                success, "\n".join(lines) or "no vehicle node has been heard"
            )
        self.done = self._closing and all(
            heard.beacon.state in ON_GROUND or time.monotonic() - heard.time_s > SILENT_AFTER_S
            for heard in self._heard.values()
        )
