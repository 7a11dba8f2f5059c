"""What the world node and the vehicle nodes of a flight share."""

import time
from abc import ABC, abstractmethod
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter

from hexpatrol.errors import UserError
from hexpatrol.flight.link import Clock
from hexpatrol.flight.records import RecordFile
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.flight.plans import FLIGHT_PARAMETERS, NO_SIMULATED_TIME, Flight, read_flight

TICK_S = 0.05


class FlightNode(HexNode, ABC):
    """Only a rehearsal passes `flight` and `clock`, and it then calls `tick` itself.

    No parameter can change the clock, so nothing on the graph can either.
    """

    def __init__(
        self, name: str, flight: Flight | None = None, clock: Clock | None = None, **placement: Any
    ) -> None:
        super().__init__(name, **placement)
        if self.get_parameter("use_sim_time").value:
            raise UserError(NO_SIMULATED_TIME)
        given = self.given_parameters(FLIGHT_PARAMETERS)
        self.reserve_name()
        self.flight = flight or read_flight(given)
        in_force = {"backend": self.flight.backend, "out": self.flight.out}
        self.declare_checked(given | in_force, FLIGHT_PARAMETERS)
        self.add_on_set_parameters_callback(_refuse_simulated_time)
        self.now_s = clock or time.monotonic
        self.born_s = self.now_s()
        self.records: list[RecordFile] = []
        if clock is None:
            self.every(TICK_S, self.tick)

    @abstractmethod
    def tick(self) -> None: ...

    def records_trouble(self) -> str:
        """Try again to write what is held up, and say why some still is."""
        for record in self.records:
            record.flush()
        return next((record.trouble for record in self.records if record.trouble), "")

    def close(self) -> None:
        """Call this last, with the records closed."""
        if problems := [text for text in (self.refusal, *(r.loss for r in self.records)) if text]:
            raise UserError(" ".join(problems))


def _refuse_simulated_time(parameters: list[Parameter]) -> SetParametersResult:
    refused = any(p.name == "use_sim_time" and p.value for p in parameters)
    return SetParametersResult(successful=not refused, reason=NO_SIMULATED_TIME * refused)
