"""A node that serves a flight, and so outlasts Ctrl-C until the vehicles are home."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from std_srvs.srv import Trigger

from hexpatrol.flight.beacon import ON_GROUND
from hexpatrol.nodes.flight.transport import RosTransport
from hexpatrol.nodes.process.network import require_isolation

_SILENT_AFTER_S = 3.0
_LINGER_S = 0.5  # for the vehicles' last words


class Attendant(RosTransport):
    def __init__(
        self, name: str, described: Mapping[str, str], rehearsed: bool = False, **placement: Any
    ) -> None:
        """`described` maps its parameters to their descriptions."""
        super().__init__(name, **placement)
        if not rehearsed:
            require_isolation()
        self.given = self.given_parameters(described)
        self.declare_checked(self.given, described)
        self.reserve_name()
        self._needed_s = math.inf

    def waits_for(self, agent: int) -> bool:
        return True

    def interrupt(self) -> None:
        self._needed_s = time.monotonic()
        self.every(0.1, self._leave_if_all_are_down)

    def _leave_if_all_are_down(self) -> None:
        now_s = time.monotonic()
        for agent, heard in self._heard.items():
            away = heard.beacon.state not in ON_GROUND and now_s - heard.time_s < _SILENT_AFTER_S
            if away and self.waits_for(agent):
                self._needed_s = now_s
        self.done |= now_s - self._needed_s > _LINGER_S

    def serve_later(self, name: str, serve: Callable[[Callable[[bool, str], None]], None]) -> None:
        """A Trigger service. `serve` gets a function that sends the reply, whenever that may be."""
        # The events executor runs no coroutine, and a callback must not wait. So the work is
        # begun where the reply would be sent.
        service = self.create_service(Trigger, name, lambda _, reply: reply)
        send = service.send_response

        def begin(_: Trigger.Response, header: Any) -> None:
            serve(lambda ok, text: send(Trigger.Response(success=ok, message=text), header))

        service.send_response = begin
