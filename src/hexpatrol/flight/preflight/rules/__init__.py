"""The parameters that each autopilot needs, and why."""

from collections.abc import Mapping

from hexpatrol.flight.mavlink.parameters import Parameter
from hexpatrol.flight.preflight.requirements import Requirements
from hexpatrol.flight.preflight.rules import arducopter, px4
from hexpatrol.flight.preflight.rules.audit import Findings, Unsafe

__all__ = ["Audit", "Unsafe"]


class Audit(Findings):
    """Judges parameters. Run it on none, and `missing` and `optional` list those to read."""

    def __init__(self, needs: Requirements, parameters: Mapping[str, Parameter]) -> None:
        super().__init__(needs, parameters)
        (px4 if needs.vehicle.autopilot == "px4" else arducopter).check(self)
