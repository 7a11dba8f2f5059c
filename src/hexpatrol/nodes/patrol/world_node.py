"""The simulated patrol world."""

import math
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from hexpatrol.experiments.results import Results
from hexpatrol.experiments.trace import Trace, open_log, step_rows
from hexpatrol.experiments.visits import Visits
from hexpatrol.experiments.wording import omitted_ground, wait, zone_lines
from hexpatrol.nodes import topics
from hexpatrol.nodes.launch.plan import MAX_UNPACKED_AGENTS
from hexpatrol.nodes.lockstep import LockStepNode
from hexpatrol.nodes.names import agent_name, join
from hexpatrol.nodes.patrol.broadcast import Broadcast
from hexpatrol.nodes.patrol.display import Display
from hexpatrol.nodes.patrol.intents import IntentListener
from hexpatrol.nodes.patrol.plans import WORLD_PARAMETERS, read_world_options
from hexpatrol.nodes.patrol.routes import RouteListener
from hexpatrol.nodes.patrol.run_info import RunInfo
from hexpatrol.nodes.robot_state import RobotState
from hexpatrol.nodes.serialised import read_command
from hexpatrol.policies.intents import Intents
from hexpatrol.team.team import note_sent
from hexpatrol.world.graph_world import GraphWorld
from hexpatrol.world.metrics import Tally
from hexpatrol.world.recording import Recording
from hexpatrol.world.run_options import option_values
from hexpatrol.world.worlds import new_world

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
        self._trace = self._files.enter_context(open_log(Trace, self._outputs.trace, run.arena))
        self._visits = self._files.enter_context(open_log(Visits, self._outputs.visits, run.arena))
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
        graph = run.arena.graph
        self._routes = RouteListener(self, graph, agents, self._take_answer) if graph else None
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
        self.world = new_world(run.arena, run.scenario, self.episode, details=detailed)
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
        """An agent has answered once its command, any intent and any route are here."""
        if agent not in self._commands:
            return
        (stamp_ns, (east, north)), intent = self._commands[agent], None
        if agent in self._info.sharing:
            intent = self._listener.intent(agent, stamp_ns)
            if intent is None:
                return
        route = self._routes.route(agent, stamp_ns) if self._routes else ()
        if route is None:
            return
        usable = math.isfinite(east * east + north * north)
        self.answer(agent, stamp_ns, ((east, north), intent, route) if usable else None)

    def apply(self, answers: Mapping[int, Any]) -> None:
        world = self.world
        headings = [(0.0, 0.0)] * len(world.present)
        self._intents = {}
        for agent, (heading, intent, route) in answers.items():
            headings[agent] = heading
            if isinstance(world, GraphWorld):
                world.routes[0, agent] = route
            if intent is not None:
                self._intents[agent] = intent
                note_sent(world, [agent], intent)
        self._before_m = world.positions_m
        world.advance(headings)
        east, north = world.velocities_m_s[0].T
        np.arctan2(north, east, out=self._yaws_rad, where=(east != 0) | (north != 0))
        self._tally.add()
        if self._visits:
            self._visits.add(world)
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
