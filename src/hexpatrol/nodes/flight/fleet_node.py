"""Offers the fleet client's orders as services, under fleet/."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from hexpatrol.errors import UserError
from hexpatrol.flight.operator.client import Dispatch, FleetClient
from hexpatrol.flight.reasons import Answer
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.attendant import Attendant
from hexpatrol.nodes.flight.names import FLEET_SERVICES

_POLL_S = 0.05


class FleetNode(Attendant):
    """Offers each order for the whole fleet, under fleet/."""

    def __init__(self, **placement: Any) -> None:
        super().__init__("fleet", {}, **placement)
        self._client = FleetClient(self, time.monotonic, pause=lambda: None)  # it only submits
        self._dispatches: dict[Dispatch[Answer], Callable[[bool, str], None]] = {}
        for name in FLEET_SERVICES:
            self.serve_later(f"fleet/{name}", partial(self._dispatch, name))
        self.every(_POLL_S, self._poll)

    def _dispatch(self, service: str, respond: Callable[[bool, str], None]) -> None:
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
