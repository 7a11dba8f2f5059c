"""One agent: observations in, velocities out. The same node runs in simulation and in flight."""

import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import PurePath
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from hexpatrol.arrays import Floats, Ints
from hexpatrol.errors import UserError
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import ERROR, OK, WARN, Health, HexNode
from hexpatrol.nodes.messages import new_header, stamp_ns
from hexpatrol.nodes.names import split_agent_namespace
from hexpatrol.nodes.patrol import shared_data
from hexpatrol.nodes.patrol.clouds import Observation, ObservationReader
from hexpatrol.nodes.patrol.intents import IntentPublisher
from hexpatrol.nodes.patrol.paths import new_path
from hexpatrol.nodes.patrol.plans import AGENT_PARAMETERS
from hexpatrol.nodes.patrol.run_info import RunInfo, read_run_info
from hexpatrol.nodes.patrol.shared_data import Delivery, SharedData
from hexpatrol.nodes.process.worker import Worker
from hexpatrol.nodes.serialised import pack_command
from hexpatrol.nodes.topics import Topic
from hexpatrol.policies.catalogue import PolicySpec, describe_failure, find_policy
from hexpatrol.policies.intents import Intents
from hexpatrol.team.runner import PolicyRunner
from hexpatrol.world.failures import Roster
from hexpatrol.world.scenario import is_file_name, listed, split_policy

# In flight, how long an observation waits for the shared data of the same stamp.
_GRACE_S = 0.1
_STALE_S = 5.0
_AWAY_STEPS = 5
_NO_POINTS = np.zeros((0, 2))
_find_policy_once = cache(find_policy)


class PolicyNode(HexNode):
    """Runs the policy of the agent whose namespace, agent_N, it is started in."""

    def __init__(self, **placement: Any) -> None:
        super().__init__("policy", **placement)
        self._team, self._agent = split_agent_namespace(self.get_namespace())
        given = self.given_parameters(AGENT_PARAMETERS)
        self._own_policies = listed(given.get("policy", []))
        self.declare_checked(given, AGENT_PARAMETERS)
        self._spec = self._choose(self._own_policies) if self._own_policies else None
        self.reserve_name()

        self._run: RunInfo | None = None
        self._runner: PolicyRunner | None = None
        self._last_step = 0
        self._runner_key: tuple[int, int | None] | None = None
        self._listening: set[str] = set()
        self._pose: tuple[Topic, bytes] | None = None  # read when needed: in flight, few are
        self._shared = SharedData()
        self._reader = ObservationReader()
        self._waiting: Observation | None = None  # it lacks its companions
        self._observed_s = -np.inf
        self._answered: tuple[int, int] | None = None
        self._problem = ""
        self._worker: Worker | None = None
        self._cmd_vel: Any = None
        if placement.get("leader") and self._spec and self._spec.sees == "local":
            self._cmd_vel = topics.CMD_VEL.publisher(self)  # cheaper now than in a full graph
        self._intent: IntentPublisher | None = None
        self._route: Any = None
        self.subscribe_jointly(topics.RUN, self._on_run, self._team)
        topics.OBSERVATION.subscribe(self, self._on_observation, raw=True)

    def _choose(self, names: list[str] | tuple[str, ...]) -> PolicySpec:
        return _find_policy_once(str(names[self._agent % len(names)]))

    def _on_run(self, message: String) -> None:
        self._run, self._pose, self._shared = None, None, SharedData()
        try:
            run = read_run_info(message.data)
            if self._agent >= run.scenario.agents:
                raise UserError(f"the world has only {run.scenario.agents} agents")
            names = run.scenario.policy_names
            scored = names[self._agent % len(names)]
            if not self._own_policies:
                # Running a file that a message names would run code for anyone on the network.
                if is_file_name(scored):
                    raise UserError("this agent's policy is a file: pass it here as policy:=FILE")
                self._spec = self._choose(names)
            assert self._spec is not None
            if (own := _short_name(self._spec.source)) != _short_name(scored):
                raise UserError(
                    f"the world would score this agent as {_short_name(scored)}, but it was given "
                    f"{own}: start both with the same policy"
                )
            if self._spec.sees == "shared" and self._agent not in run.sharing:
                raise UserError(f"the world's copy of {own} does not declare sees = 'shared'")
        except UserError as error:
            self._complain(str(error))
            return
        self._run, self._roster, self._problem = run, Roster(run.scenario), ""
        self._connect(run, self._spec)
        if not run.lock_step and self._spec.sees != "local":  # a drone cannot wait for a compiler
            from hexpatrol.team.team import warm_up

            warm_up(run.arena(), run.scenario, [self._spec] * run.scenario.agents, run.stations)
        if self._cmd_vel is None:  # only now, since a vehicle takes it as leave to launch
            self._cmd_vel = topics.CMD_VEL.publisher(self)
        self._answer_if_ready()

    def _connect(self, run: RunInfo, spec: PolicySpec) -> None:
        """Listen to what the policy's class may see, and to nothing more."""
        own = topics.POSE if run.lock_step else topics.ODOMETRY._replace(qos=topics.NEWEST)
        if spec.sees != "local" and own.name not in self._listening:
            self._listening.add(own.name)
            own.subscribe(self, partial(self._on_pose, own), raw=True)
        if spec.sees == "shared" and topics.SCORES.name not in self._listening:
            self._listening.add(topics.SCORES.name)
            for topic in shared_data.TOPICS:
                self.subscribe_jointly(topic, partial(self._on_shared, topic), self._team)
            self.every(_GRACE_S, self._answer_if_ready)
        if self._agent in run.sharing and self._intent is None:
            self._intent = IntentPublisher(self)
        follows_routes = run.scenario.on_graph or (not run.lock_step and spec.sees != "local")
        if follows_routes and self._route is None:
            self._route = topics.ROUTE.publisher(self)
        if spec.is_users_code and self._worker is None:
            self._worker = Worker()

    def _on_pose(self, topic: Topic, raw: bytes) -> None:
        self._pose = topic, raw
        self._answer_if_ready()

    def _on_shared(self, topic: Topic, message: Any) -> None:
        self._shared.hear(topic, message)
        self._answer_if_ready()

    def _on_observation(self, raw: bytes) -> None:
        try:
            seen, overtaken = self._reader.read(raw), self._waiting
        except ValueError as error:
            self._complain(f"unreadable observation: {error}")
            return
        self._waiting, self._observed_s = seen, time.monotonic()
        if self._run and self._run.lock_step and overtaken and overtaken.stamp_ns < seen.stamp_ns:
            # The world is not waiting for us. A late answer tells it to.
            self._hand_over(partial(self._publish, overtaken.stamp_ns, (0.0, 0.0)))
        self._answer_if_ready()

    def _answer_if_ready(self) -> None:
        run, spec, seen = self._run, self._spec, self._waiting
        if run is None or spec is None or seen is None or seen.run_id != run.run_id:
            return
        position_m = shared = None
        if spec.sees == "shared":
            self._shared.observe(seen)
            shared = self._shared.newest()
            current = shared is not None and stamp_ns(shared.scores) == seen.stamp_ns
            if not current and (run.lock_step or time.monotonic() < self._observed_s + _GRACE_S):
                return
        if spec.sees != "local" and (position_m := self._position_m(seen)) is None:
            return
        self._waiting = None
        self._hand_over(partial(self._decide, run, spec, seen, position_m, shared))

    def _position_m(self, seen: Observation) -> Floats | None:
        """In a simulation that of the same step, and in flight the vehicle's newest."""
        if self._pose is None:
            return None
        topic, raw = self._pose
        message = deserialize_message(raw, topic.kind)
        if topic is topics.POSE and stamp_ns(message) != seen.stamp_ns:
            return None
        at = (message if topic is topics.POSE else message.pose).pose.position
        return np.array([[at.x, at.y]])

    def _hand_over(self, job: Callable[[], None]) -> None:
        if self._worker:
            self._worker.submit(job)
        else:
            self.run_jointly(job)

    def _decide(
        self,
        run: RunInfo,
        spec: PolicySpec,
        seen: Observation,
        position_m: Floats | None,
        shared: Delivery | None,
    ) -> None:
        step = seen.step
        # An observation that is sent again must not move the policy's memory on again.
        if self._answered != (run.run_id, seen.stamp_ns):
            self._answered = (run.run_id, seen.stamp_ns)
            try:
                runner = self._runner_for(run, spec, step)
                velocity_m_s = runner.decide(
                    step,
                    seen.values,
                    np.ones(1, bool) if seen.pinned else None,
                    position_m,
                    shared.snapshots(run.policies) if shared else None,
                    step - shared.step if shared else 0,
                )
                route_m = (
                    _on_map(run, runner.routes[0]) if len(runner.routes) else runner.routes_m[0]
                )
                self._decision = (velocity_m_s[0].tolist(), runner.intents, route_m)
                self._problem = ""
            except Exception as error:  # team-mates may share this process
                known = isinstance(error, UserError)
                self._complain(str(error) if known else describe_failure(error, spec.name))
                self._decision = ([np.nan, np.nan], None, _NO_POINTS)
        answer = partial(self._publish, seen.stamp_ns, *self._decision)
        if self._worker:
            answer()
        else:
            self.run_jointly(answer)

    def _runner_for(self, run: RunInfo, spec: PolicySpec, step: int) -> PolicyRunner:
        key = (run.run_id, self._roster.present_since(self._agent, step))
        # A drone back from a battery swap starts afresh, as an agent that joins a simulation does.
        away = not run.lock_step and step > self._last_step + _AWAY_STEPS
        self._last_step = step
        if self._runner is None or key != self._runner_key or away:
            arena = None if spec.sees == "local" else run.arena()
            self._runner = PolicyRunner(
                spec, run.scenario, run.rules, arena, run.episode, self._agent, run.stations
            )
            self._runner_key = key
        return self._runner

    def _publish(
        self,
        time_ns: int,
        velocity_m_s: Any,
        intents: Intents | None = None,
        route_m: Any = _NO_POINTS,
    ) -> None:
        if self._intent is not None:
            self._intent.publish(new_header(time_ns), intents)
        if self._route is not None:
            self._route.publish(new_path(new_header(time_ns), route_m))
        self._cmd_vel.publish(pack_command(time_ns, *velocity_m_s))

    def _complain(self, problem: str) -> None:
        if problem != self._problem:
            self.get_logger().error(problem, throttle_duration_sec=1.0)
        self._problem = problem

    def health(self) -> list[Health]:
        level, message = OK, "ok"
        if self._problem:
            level, message = ERROR, self._problem
        elif self._run is None:
            level, message = WARN, "waiting for a world"
        elif self._runner is not None and self._runner.stale.any():
            level, message = WARN, "shared data is stale: the policy acts on what it last heard"
        elif time.monotonic() > self._observed_s + max(_STALE_S, 2 * self._run.rules.step_s):
            message = "no recent observation: holding still"
        values = {"policy": self._spec.name if self._spec else ""}
        return [Health(self.get_fully_qualified_name(), level, message, values)]

    def close(self) -> None:
        if self._worker:
            self._worker.stop()


def _on_map(run: RunInfo, route: Ints) -> Floats:
    centres_m = run.arena().grid.centres_m
    return centres_m[route[np.logical_and.accumulate((route >= 0) & (route < len(centres_m)))]]


def _short_name(source: str) -> str:
    """The same on any computer, wherever a file lies."""
    name, parameters = split_policy(source)
    name = PurePath(name).name if is_file_name(name) else name.strip().lower()
    return name + "".join(parameters.split())
