"""A world node that moves on only when its agents have answered. Tasks fill in the rules."""

import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from hexpatrol.errors import FailedRunError, UserError
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import ERROR, OK, WARN, Health, HexNode
from hexpatrol.nodes.messages import to_stamp
from hexpatrol.nodes.names import agent_name, join
from hexpatrol.nodes.reservations import reserve
from hexpatrol.nodes.settings import WATCHABLE_EPISODE_S, Pace
from hexpatrol.nodes.turns import Turns
from hexpatrol.settings import validate

_POLL_S = 0.01
_RESEND_S = 0.25
# A stall of this process, or of the whole computer, must not use up an agent's deadline.
_LONGEST_COUNTED_POLL_S = 0.1
# How far the run may fall behind its pace and still catch up.
_CATCH_UP_S = 0.25
# Time for the last messages to reach their listeners.
_LINGER_S = 0.3


class LockStepNode(HexNode, ABC):
    """A turn asks some agents and applies their answers. A step is one turn or several.

    Stamps rise by `turn_s` a turn, also across resets, so an old answer never fits a new turn.
    """

    def start(self, pace: Pace, agents: int, turn_s: float, episode_s: float) -> None:
        """Call this last in the constructor."""
        self.episode = 0
        self.summary: dict[str, Any] | None = None
        self.turns = Turns(pace.start_deadline, pace.action_deadline)
        self.paused = pace.paused
        self._pace = pace
        self._agents = agents
        self._turn_ns = round(turn_s * 1e9)
        self._default_rate = max(1.0, episode_s / WATCHABLE_EPISODE_S)
        self._set_rate(pace.rate)
        self._run_until_step = 0
        self._polled_s = self._sent_s = self._finished_s = time.monotonic()
        self._troubled: set[int] = set()
        self._failure = ""
        self._summary_publisher = topics.SUMMARY.publisher(self)
        self._keeps_time = reserve(topics.CLOCK.name)
        self._clock_publisher = (topics.CLOCK if self._keeps_time else self._own_clock).publisher(
            self
        )
        self._clock_message = Clock()
        self.create_service(SetBool, topics.PAUSE_SERVICE, self._on_pause)
        self.create_service(Trigger, topics.STEP_SERVICE, self._on_step)
        self.create_service(Trigger, topics.RESET_SERVICE, self._on_reset)
        self.add_on_set_parameters_callback(self._on_parameters)
        self.every(_POLL_S, self._poll)
        self.begin_episode()
        self._open_turn(0)

    @property
    @abstractmethod
    def step(self) -> int:
        """Steps completed in this episode."""

    @abstractmethod
    def begin_episode(self) -> None:
        """Set up `self.episode`, and publish the run."""

    @abstractmethod
    def agents_to_ask(self) -> Iterable[int] | None:
        """Whose turn it is, or None when the episode is over."""

    @abstractmethod
    def publish_state(self) -> None:
        """Publish what everyone may see, stamped `self.turns.stamp_ns`."""

    @abstractmethod
    def ask(self, agents: Iterable[int], again: bool) -> None:
        """Publish these agents' observations, with the same stamp."""

    @abstractmethod
    def apply(self, answers: Mapping[int, Any]) -> None:
        """Play the turn. An agent without an answer holds still."""

    @abstractmethod
    def finish(self) -> dict[str, Any]:
        """Write the episode's files, and return its summary."""

    def answer(self, agent: int, stamp_ns: int, value: Any) -> None:
        """Pass on an agent's action, or None for one that cannot be used."""
        self.turns.answer(agent, stamp_ns, value)
        if not self.turns.awaited:
            self._play_if_due()

    def close(self) -> None:
        super().close()
        if self._failure:
            raise FailedRunError(self._failure)

    @property
    def _own_clock(self) -> topics.Topic:
        return topics.CLOCK._replace(name="world/clock" if self.get_namespace() == "/" else "clock")

    def _mind_clock(self) -> None:
        """A graph has one /clock. A simulator such as Gazebo has more right to it."""
        if self._keeps_time and self.count_publishers(topics.CLOCK.name) > 1:
            self.destroy_publisher(self._clock_publisher)
            self._keeps_time, self._clock_publisher = False, self._own_clock.publisher(self)
            ours = self._clock_publisher.topic_name
            self.get_logger().warning(f"another node publishes /clock, so this run's is on {ours}")

    def _set_rate(self, rate: float | None) -> None:
        self.rate = self._default_rate if rate is None else rate
        self._turn_wall_s = self._turn_ns / 1e9 / self.rate if self.rate else 0.0
        self._due_s = time.monotonic() + self._turn_wall_s

    def _open_turn(self, stamp_ns: int) -> None:
        agents = self.agents_to_ask()
        self.turns.open(stamp_ns, agents or ())
        self._clock_message.clock = to_stamp(stamp_ns)
        self._clock_publisher.publish(self._clock_message)
        self.publish_state()
        if agents is None:
            self._end_episode()
        else:
            self.ask(sorted(self.turns.unanswered), again=False)
            self._sent_s = time.monotonic()

    def _play_if_due(self) -> bool:
        now_s = time.monotonic()
        stepping = self.paused and self.step < self._run_until_step
        held = not stepping and (self.paused or now_s < self._due_s)
        if held or self.done or self.summary is not None or self.turns.awaited:
            return False
        self._due_s = max(min(self._due_s, now_s), now_s - _CATCH_UP_S) + self._turn_wall_s
        try:
            self.apply(self.turns.close())
            self._report_changes()
            self._open_turn(self.turns.stamp_ns + self._turn_ns)
        except UserError as error:  # a file cannot be written
            self.give_up(str(error))
        return True

    def _poll(self) -> None:
        now_s = time.monotonic()
        self.turns.wait(min(now_s - self._polled_s, _LONGEST_COUNTED_POLL_S))
        self._polled_s = now_s
        self._mind_clock()
        if self.summary is not None:
            self.done |= not self._pace.stay and now_s > self._finished_s + _LINGER_S
        elif self.turns.unanswered and now_s > self._sent_s + _RESEND_S:
            # What was published before discovery ended is lost.
            self.ask(sorted(self.turns.unanswered), again=True)
            self._sent_s = time.monotonic()
        # With nobody to wait for, no answer comes to drive the next turn.
        while self._play_if_due() and time.monotonic() < now_s + _POLL_S / 2:
            pass

    def _report_changes(self) -> None:
        troubled = self.turns.silent | self.turns.invalid
        if troubled == self._troubled:
            return
        for agent in sorted(troubled - self._troubled):
            self.get_logger().warning(f"{agent_name(agent)} {self._agent_health(agent).message}")
        for agent in sorted(self._troubled - troubled):
            self.get_logger().info(f"{agent_name(agent)} has rejoined at step {self.step}")
        self._troubled = troubled
        self.publish_health()

    def _end_episode(self) -> None:
        faults = {agent_name(agent): dict(n) for agent, n in sorted(self.turns.faults.items())}
        idle = list(map(agent_name, self.turns.never_acted))
        self.summary = self.finish() | {
            "missed_actions": self.turns.missed_actions,
            "faults": faults,
            "never_acted": idle,
        }
        text = json.dumps(self.summary, allow_nan=False)
        self._summary_publisher.publish(String(data=text))
        self.publish_health()
        if self._pace.prints_json:
            print(text, flush=True)
        if idle:
            self._failure = (
                f"the run failed: {', '.join(idle)} never acted. An agent must answer each "
                "observation on cmd_vel, with the observation's stamp and a finite velocity."
            )
            if self._pace.stay:
                self.get_logger().error(self._failure)
        elif faults:
            self.get_logger().warning(f"agents that hovered for want of an action: {faults}")
        self._finished_s = time.monotonic()

    def _agent_health(self, agent: int) -> Health:
        turns = self.turns
        level, message = OK, "ok"
        if agent in turns.silent:
            level, message = ERROR, "does not answer, and hovers"
        elif agent in turns.invalid:
            level, message = ERROR, "sends actions that are not finite, and hovers"
        elif agent in turns.awaited and self.step == 0:
            level, message = WARN, "has not answered yet"
        name = join(self.get_namespace(), agent_name(agent))
        return Health(name, level, message, turns.faults.get(agent, {}))

    def health(self) -> list[Health]:
        agents = [self._agent_health(agent) for agent in range(self._agents)]
        state = "finished" if self.summary is not None else "paused" if self.paused else "running"
        names = [agent_name(index) for index, agent in enumerate(agents) if agent.level != OK]
        message = f"{state}, without {', '.join(names)}" if names else state
        values = {"episode": self.episode, "step": self.step, "rate": self.rate}
        own = Health(self.get_fully_qualified_name(), WARN if names else OK, message, values)
        return [own, *agents]

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            pace = validate(Pace, {parameter.name: parameter.value for parameter in parameters})
        except UserError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if "rate" in pace.model_fields_set:
            self._set_rate(pace.rate)
        return SetParametersResult(successful=True)

    def _on_pause(self, request: SetBool.Request, reply: SetBool.Response) -> SetBool.Response:
        self.paused, self._run_until_step, self._due_s = request.data, 0, -math.inf
        reply.success = True
        reply.message = f"{'paused' if self.paused else 'running'} at step {self.step}"
        return reply

    def _on_step(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        if self.summary is not None:
            reply.message = "the episode is over: reset it first"
        elif not self.paused:
            reply.message = "the world is running: pause it first"
        else:
            self._run_until_step = max(self._run_until_step, self.step) + 1
            reply.success, reply.message = True, f"stepping to {self._run_until_step}"
            self._play_if_due()
        return reply

    def _on_reset(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        self.episode += 1
        self.summary, self._run_until_step = None, 0
        self.turns.begin_episode()
        self.begin_episode()
        self._open_turn(self.turns.stamp_ns + self._turn_ns)
        reply.success, reply.message = True, f"episode {self.episode}"
        return reply
