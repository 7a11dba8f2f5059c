"""The simulated patrol world."""

import math
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from hexpatrol.experiments.results import Results
from hexpatrol.experiments.trace import open_trace, step_rows
from hexpatrol.experiments.wording import omitted_ground, wait, zone_lines
from hexpatrol.nodes import topics
from hexpatrol.nodes.launch.plan import MAX_UNPACKED_AGENTS
from hexpatrol.nodes.lockstep import LockStepNode
from hexpatrol.nodes.names import agent_name, join
from hexpatrol.nodes.patrol.broadcast import Broadcast
from hexpatrol.nodes.patrol.display import Display
from hexpatrol.nodes.patrol.intents import IntentListener
from hexpatrol.nodes.patrol.plans import WORLD_PARAMETERS, read_world_options
from hexpatrol.nodes.patrol.run_info import RunInfo
from hexpatrol.nodes.robot_state import RobotState
from hexpatrol.nodes.serialised import read_command
from hexpatrol.policies.intents import Intents
from hexpatrol.world.metrics import Tally
from hexpatrol.world.recording import Recording
from hexpatrol.world.run_options import option_values
from hexpatrol.world.world import World

_ROBOT_STATE_S = 0.1


class WorldNode(LockStepNode):
    """Publishes scores, poses and observations, and steps when the agents have answered."""

    def __init__(self, **placement: Any) -> None:
        super().__init__("world", **placement)
        given = self.given_parameters(WORLD_PARAMETERS)
        self.run, pace, self._outputs = read_world_options(given)
        self.reserve_name()
        run, agents = self.run, self.run.scenario.agents
        values = (
            given
            | option_values(run.scenario)
            | pace.model_dump(by_alias=True)
            | {"steps": run.steps}
        )
        self.declare_checked(values, WORLD_PARAMETERS, "rate")

        self._files = ExitStack()
        if pace.record:
            from hexpatrol.nodes.bag import Bag, team_topics

            self._files.callback(Bag(self, pace.record, team_topics(agents), pace.replace).close)
        self._trace = self._files.enter_context(open_trace(self._outputs.trace, run.arena))
        self._broadcast = Broadcast(self, run.arena, agents)
        self._display = Display(self, run.arena, agents, agents)
        self._robots = [  # a large team would be slow to start with more topics
            RobotState(self, join(self.get_namespace(), agent_name(agent)), run.arena.ground.frame)
            for agent in range(agents if agents <= MAX_UNPACKED_AGENTS else 0)
        ]
        self._robots_ns: int | None = None
        self.every(_ROBOT_STATE_S, self._publish_robots)
        self._commands: dict[int, tuple[int, tuple[float, float]]] = {}
        self._listener = IntentListener(self, run.policies, self._take_answer)
        for agent in range(agents):
            hear = partial(self._on_command, agent)
            topics.CMD_VEL.subscribe(self, hear, agent_name(agent), raw=True)
        step_s = run.arena.rules.step_s
        self.start(pace, agents, step_s, run.steps * step_s)

    @property
    def step(self) -> int:
        return self.world.step

    def begin_episode(self) -> None:
        run, detailed = self.run, self._outputs.need_recording
        self.world = World(run.arena, run.scenario, self.episode, details=detailed)
        self._tally = Tally(self.world)
        self._recording = Recording(self.world) if detailed else None
        self._yaws_rad = np.zeros(run.scenario.agents)
        self._before_m = self.world.positions_m
        self._intents: dict[int, Intents] = {}
        self._info = RunInfo.of(run, self.episode)
        self._broadcast.publish_run(self._info)

    def agents_to_ask(self) -> list[int] | None:
        over = self.world.step == self.world.steps
        return None if over else np.flatnonzero(self.world.present).tolist()

    def publish_state(self) -> None:
        world, turns = self.world, self.turns
        self._broadcast.publish_state(world, turns.stamp_ns, self._yaws_rad, self._intents)
        troubled = turns.silent | turns.invalid
        self._display.show(world, turns.stamp_ns, self._yaws_rad, world.positions_m[0], troubled)

    def _publish_robots(self) -> None:
        world, stamp_ns = self.world, self.turns.stamp_ns
        if not self._robots or stamp_ns == self._robots_ns:
            return
        self._robots_ns, places_m = stamp_ns, world.measured_positions_m[0].tolist()
        moved_m = np.nan_to_num(world.positions_m - self._before_m)[0]
        velocities_m_s = (moved_m / self.run.arena.rules.step_s).tolist()
        for agent, robot in enumerate(self._robots):
            if world.present[agent]:
                (x_m, y_m), (east, north) = places_m[agent], velocities_m_s[agent]
                motion = (x_m, y_m, 0.0), (east, north, 0.0), float(self._yaws_rad[agent])
                robot.publish_motion(stamp_ns, stamp_ns / 1e9, *motion)
                robot.publish_fix(stamp_ns, motion[0], math.nan)

    def ask(self, agents: Iterable[int], again: bool) -> None:
        if again:
            self._broadcast.publish_shared_again()
        self._broadcast.publish_observations(agents)

    def _on_command(self, agent: int, raw: bytes) -> None:
        self._commands[agent] = read_command(raw)
        self._take_answer(agent)

    def _take_answer(self, agent: int) -> None:
        """A sharing agent has answered once both its command and any intent are here."""
        if agent not in self._commands:
            return
        (stamp_ns, (east, north)), intent = self._commands[agent], None
        if agent in self._info.sharing:
            intent = self._listener.intent(agent, stamp_ns)
            if intent is None:
                return
        usable = math.isfinite(east * east + north * north)
        self.answer(agent, stamp_ns, ((east, north), intent) if usable else None)

    def apply(self, answers: Mapping[int, Any]) -> None:
        world = self.world
        headings = [(0.0, 0.0)] * len(world.present)
        self._intents = {}
        for agent, (heading, intent) in answers.items():
            headings[agent] = heading
            if heading != (0.0, 0.0):
                self._yaws_rad[agent] = math.atan2(heading[1], heading[0])
            if intent is not None:
                self._intents[agent] = intent
        self._before_m = world.positions_m
        world.advance(headings)
        self._tally.add()
        if self._trace:
            self._trace.write(self.episode, world.step - 1, step_rows(world, self._before_m)[0])
        if self._recording:
            self._recording.add()

    def finish(self) -> dict[str, Any]:
        results = Results.of(self.run, self._tally, self.turns.missed_actions)
        if self._recording:
            self._outputs.write(results, self._recording)
        self._display.publish()
        summary = results.summary()
        self.get_logger().info(
            f"{self.run.title}: steady {summary['steady']:.1f}, peak {summary['peak']:.1f}, final "
            f"{summary['final']:.1f}, longest wait {wait(summary['longest_wait_s'])} s, "
            f"{summary['never_visited']:.0f} cells never visited, "
            f"{summary['missed_actions']} missed actions."
        )
        for line in [*zone_lines(summary), *omitted_ground(summary)]:
            self.get_logger().info(line)
        return summary

    def close(self) -> None:
        self._files.close()
        super().close()
