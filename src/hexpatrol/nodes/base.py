"""What all of hexpatrol's nodes share: parameters, timers, diagnostics and an orderly end."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.timer import Timer

from hexpatrol.errors import UserError, unknown_name
from hexpatrol.nodes import topics
from hexpatrol.nodes.names import join
from hexpatrol.nodes.parameter_files import ROS_PARAMETERS, likely_typo
from hexpatrol.nodes.reservations import reserve_node
from hexpatrol.nodes.topics import Topic

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
DIAGNOSTICS_PERIOD_S = 1.0
_PARAMETER_EVENTS = "/parameter_events"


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

    Every endpoint in a process makes the next one slower to create. So a `lean` node offers no
    parameter services, and one with a `leader` leaves to it the topics that all nodes have.
    """

    def __init__(
        self,
        name: str,
        *,
        namespace: str | None = None,
        parameters: Mapping[str, object] | None = None,
        lean: bool = False,
        leader: "HexNode | None" = None,
    ) -> None:
        self._leader, self._members = leader or self, [self]
        self._shared_callbacks: dict[str, list[Callable[[Any], None]]] = {}
        self._jobs: deque[Callable[[], None]] = deque()
        overrides = {
            **(parameters or {}),
            **({"start_type_description_service": False} if lean else {}),
        }
        super().__init__(
            name,
            cli_args=["--ros-args", "-r", f"__ns:={namespace}"] if namespace else None,
            parameter_overrides=[
                Parameter(key, value=_parameter_value(value)) for key, value in overrides.items()
            ],
            automatically_declare_parameters_from_overrides=True,
            start_parameter_services=not lean,
            enable_rosout=leader is None,
        )
        self.done = False
        self.refusal = ""
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        if leader:
            leader._members.append(self)
        else:
            self._diagnostics = topics.DIAGNOSTICS.publisher(self)
            self.every(DIAGNOSTICS_PERIOD_S, self.publish_health)

    def create_publisher(self, kind: Any, topic: str, *rest: Any, **options: Any) -> Publisher:
        if topic == _PARAMETER_EVENTS and self._leader is not self:  # rclpy has no switch for it
            return next(each for each in self._leader.publishers if each.msg_type is kind)
        return super().create_publisher(kind, topic, *rest, **options)

    def subscribe_jointly(self, topic: Topic, callback: Callable[[Any], None], team: str) -> None:
        """To a topic of the team's. All who have one leader get the same message, to read only."""
        callbacks = self._leader._shared_callbacks.setdefault(join(team, topic.name), [])

        def hand_out(message: Any) -> None:
            for each in callbacks:
                each(message)

        if not callbacks:
            topic.subscribe(self._leader, hand_out, team)
        callbacks.append(callback)

    def run_jointly(self, job: Callable[[], None]) -> None:
        """With a leader, after the messages that are waiting. Like jobs in a row stay in cache."""
        leader = self._leader
        if len(leader._members) == 1:
            job()
            return
        leader._jobs.append(job)
        if len(leader._jobs) == 1:
            leader.executor.create_task(leader._run_jobs)

    def _run_jobs(self) -> None:
        while self._jobs:
            self._jobs[0]()  # it may add more, which need no task of their own
            self._jobs.popleft()

    def reserve_name(self) -> None:
        reserve_node(self.get_fully_qualified_name())

    def given_parameters(self, known: Iterable[str]) -> dict[str, Any]:
        """The parameters that the user set, unchecked but for their names. Empty means unset.

        A file may be meant for every node, so only a name given by `-p` must be known.
        """
        names = set(known)
        given = {}
        for name, parameter in self.get_parameters_by_prefix("").items():
            if name.split(".")[0] in ROS_PARAMETERS:
                continue
            self.undeclare_parameter(name)
            if name in names:
                given[name] = parameter.value
            elif any(word.startswith(f"{name}:=") for word in sys.argv):
                raise UserError(unknown_name("parameter", name, names))
            elif warning := likely_typo(name, names):
                self.get_logger().warning(warning)
        return {name: value for name, value in given.items() if value not in ("", None)}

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
        if not self._diagnostics.get_subscription_count():
            return
        message = DiagnosticArray()
        message.header.stamp = self.get_clock().now().to_msg()
        message.status = [
            DiagnosticStatus(
                level=health.level,
                name=health.name,
                message=health.message,
                hardware_id=member.get_fully_qualified_name(),
                values=[KeyValue(key=key, value=str(v)) for key, v in health.values.items()],
            )
            for member in self._members
            for health in member.health()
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
