"""What all of hexpatrol's nodes share: parameters, timers, diagnostics and an orderly end."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.timer import Timer

from hexpatrol.errors import UserError, unknown_name
from hexpatrol.nodes import topics
from hexpatrol.nodes.reservations import reserve_node

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
DIAGNOSTICS_PERIOD_S = 1.0
_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")


class Health(NamedTuple):
    name: str
    level: bytes
    message: str
    values: Mapping[str, object] = {}


def _parameter_value(value: object) -> object:
    if isinstance(value, list | tuple):
        return [str(item) for item in value] or ""
    return value if isinstance(value, bool | int | float) else "" if value is None else str(value)


class HexNode(Node):
    """`namespace` and `parameters` stand in for ROS arguments where nodes share a process.

    A `lean` node offers no parameter services, which a large team would spend minutes discovering.
    """

    def __init__(
        self,
        name: str,
        *,
        namespace: str | None = None,
        parameters: Mapping[str, object] | None = None,
        lean: bool = False,
    ) -> None:
        overrides = {**(parameters or {}), **({_ROS_PARAMETERS[1]: False} if lean else {})}
        super().__init__(
            name,
            cli_args=["--ros-args", "-r", f"__ns:={namespace}"] if namespace else None,
            parameter_overrides=[
                Parameter(key, value=_parameter_value(value)) for key, value in overrides.items()
            ],
            automatically_declare_parameters_from_overrides=True,
            start_parameter_services=not lean,
        )
        self.done = False
        self.refusal = ""
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = topics.DIAGNOSTICS.publisher(self)
        self.every(DIAGNOSTICS_PERIOD_S, self.publish_health)

    def reserve_name(self) -> None:
        reserve_node(self.get_fully_qualified_name())

    def given_parameters(self, known: Iterable[str]) -> dict[str, Any]:
        """The parameters that the user set, unchecked but for their names. Empty means unset."""
        names = set(known)
        given = {}
        for name, parameter in self.get_parameters_by_prefix("").items():
            if name.split(".")[0] in _ROS_PARAMETERS:
                continue
            if name not in names:
                raise UserError(unknown_name("parameter", name, names))
            self.undeclare_parameter(name)
            if parameter.value not in ("", None):
                given[name] = parameter.value
        return given

    def declare_checked(
        self, values: Mapping[str, object], descriptions: Mapping[str, str], *writable: str
    ) -> None:
        """Declare parameters with the values in force, read-only but for `writable`."""
        for name, description in descriptions.items():
            descriptor = ParameterDescriptor(
                description=description,
                read_only=name not in writable,
                dynamic_typing=name in writable,  # so that 1 is as good as 1.0
            )
            value = _parameter_value(values.get(name))
            self.declare_parameter(name, value, descriptor, ignore_override=True)

    def every(self, period_s: float, callback: Callable[[], None]) -> Timer:
        """A timer on the steady clock, which runs while simulated time stands still."""
        return self.create_timer(period_s, callback, clock=self._steady_clock)

    def health(self) -> list[Health]:
        return []

    def publish_health(self) -> None:
        message = DiagnosticArray()
        message.header.stamp = self.get_clock().now().to_msg()
        message.status = [
            DiagnosticStatus(
                level=health.level,
                name=health.name,
                message=health.message,
                hardware_id=self.get_fully_qualified_name(),
                values=[KeyValue(key=key, value=str(v)) for key, v in health.values.items()],
            )
            for health in self.health()
        ]
        self._diagnostics.publish(message)

    def interrupt(self) -> None:
        """Ctrl-C or SIGTERM came. The process runs on until its nodes are `done`."""
        self.done = True

    def give_up(self, reason: str) -> None:
        """End with exit status 2. Raising in a callback would make rclpy log a traceback."""
        self.refusal, self.done = reason, True

    def close(self) -> None:
        """Finish files and let go of resources. Called once, however the process ends."""
        if self.refusal:
            raise UserError(self.refusal)
