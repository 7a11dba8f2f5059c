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
from hexpatrol.nodes.flight.plans import FLIGHT_PARAMETERS, Flight, read_flight
from hexpatrol.nodes.flight.simulated_time import SimulatedTime
from hexpatrol.nodes.process.network import require_isolation

TICK_S = 0.05


class FlightNode(HexNode, ABC):
    """Only a rehearsal passes `flight` and `clock`, and it then calls `tick` itself.

    The clock is chosen at the start, so nothing on the graph can change it.
    """

    def __init__(
        self, name: str, flight: Flight | None = None, clock: Clock | None = None, **placement: Any
    ) -> None:
        placement.pop("leader", None)  # a vehicle's alerts must reach /rosout
        super().__init__(name, **placement)
        if flight is None:
            require_isolation()
        given = self.given_parameters(FLIGHT_PARAMETERS)
        simulated = self.get_parameter("use_sim_time").value
        self.flight = flight or read_flight(given, simulated)
        self.reserve_name()
        in_force = {"backend": self.flight.backend, "out": self.flight.out}
        self.declare_checked(given | in_force, FLIGHT_PARAMETERS)
        self.add_on_set_parameters_callback(_keep_clock)
        self.simulated_time = SimulatedTime(self.get_clock()) if simulated else None
        self.now_s = clock or self.simulated_time or time.monotonic
        self.rehearsed = bool(clock or simulated)
        self.born_s = self.now_s()
        self.records: list[RecordFile] = []
        if simulated:
            self.create_timer(TICK_S, self.tick)
        elif clock is None:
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


def _keep_clock(parameters: list[Parameter]) -> SetParametersResult:
    refused = any(parameter.name == "use_sim_time" for parameter in parameters)
    return SetParametersResult(successful=not refused, reason="a flight keeps its clock" * refused)
