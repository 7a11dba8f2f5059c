"""The formation's grid world, which asks its agents one at a time."""

import math
import secrets
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose, PoseArray, PoseStamped, TwistStamped
from std_msgs.msg import Header, String
from visualization_msgs.msg import MarkerArray

from hexpatrol.arrays import Ints
from hexpatrol.formation.rollout import Episode, Outcomes
from hexpatrol.formation.rules import MOVES, NEIGHBOURS, STAY, decode_view
from hexpatrol.nodes import topics
from hexpatrol.nodes.formation import protocol
from hexpatrol.nodes.formation.plans import WORLD_PARAMETERS, read_world_options
from hexpatrol.nodes.formation.scene import Scene
from hexpatrol.nodes.lockstep import LockStepNode
from hexpatrol.nodes.markers import announce_map_frame
from hexpatrol.nodes.messages import new_cloud, set_pose, stamp_ns, to_stamp
from hexpatrol.nodes.names import MAP_FRAME, agent_name
from hexpatrol.reports.formation_summary import describe, summarise, write_trace

_MARKER_PERIOD_S = 0.05


class WorldNode(LockStepNode):
    """Shows each agent in turn its eight cells, and moves it as it answers."""

    def __init__(self, **placement: Any) -> None:
        super().__init__("world", **placement)
        given = self.given_parameters(WORLD_PARAMETERS)
        self._run, self._grid, pace = read_world_options(given)
        self.reserve_name()
        values = self._run.model_dump() | pace.model_dump(by_alias=True)
        self.declare_checked(values, WORLD_PARAMETERS, "rate")
        names = [agent_name(agent) for agent in range(self._grid.agents)]

        self._bag = None
        if pace.record:
            from hexpatrol.nodes.bag import Bag, team_topics

            self._bag = Bag(self, pace.record, team_topics(len(names)), pace.replace)
        self._run_info = topics.RUN.publisher(self)
        self._poses = topics.POSES.publisher(self)
        self._markers = topics.MARKERS.publisher(self)
        self._observations = [topics.OBSERVATION.publisher(self, name) for name in names]
        self._agent_poses = [topics.POSE.publisher(self, name) for name in names]
        for agent, name in enumerate(names):
            topics.CMD_VEL.subscribe(self, partial(self._on_command, agent), name)
        self._header = Header(frame_id=MAP_FRAME)
        self._pose_array = PoseArray(header=self._header, poses=[Pose() for _ in names])
        self._seen = np.zeros(len(NEIGHBOURS), protocol.OBSERVATION)
        self._seen["x"], self._seen["y"] = NEIGHBOURS.T * self._run.cell_size
        self._scene = Scene(self._grid, self._run.cell_size)
        self._trails: list[list[Ints]] = []
        self.every(_MARKER_PERIOD_S, self._publish_markers)
        announce_map_frame(self)
        # An episode's length is not known beforehand, so the default pace is real time.
        self.start(pace, len(names), protocol.STEP_S / len(names), episode_s=0)

    @property
    def step(self) -> int:
        return self.world.steps

    def begin_episode(self) -> None:
        run, grid = self._run, self._grid
        self.world = Episode(grid, run.seed, self.episode)
        self._trails.append([self.world.east_north])
        self._yaws_rad = [0.0] * grid.agents
        info = protocol.RunInfo(
            run_id=secrets.randbits(32),
            seed=run.seed,
            episode=self.episode,
            model=run.model_source,
            shape=grid.shape.text,
            layout=grid.layout.text,
            cell_size_m=run.cell_size,
        )
        self._seen["run"] = info.run_id
        self._run_info.publish(String(data=info.model_dump_json()))

    def agents_to_ask(self) -> list[int] | None:
        return None if self.world.formed or self.step == self._run.steps else [self.world.turn]

    def publish_state(self) -> None:
        self._header.stamp = to_stamp(self.turns.stamp_ns)
        positions_m = (self.world.east_north * self._run.cell_size).tolist()
        for agent, pose in enumerate(self._pose_array.poses):
            x_m, y_m = positions_m[agent]
            set_pose(pose, x_m, y_m, self._yaws_rad[agent])
            self._agent_poses[agent].publish(PoseStamped(header=self._header, pose=pose))
        self._poses.publish(self._pose_array)
        self._unshown = True

    def ask(self, agents: Iterable[int], again: bool) -> None:
        for agent in agents:
            self._seen["content"] = decode_view(self.world.view(agent))
            self._seen["step"] = self.step
            cloud = new_cloud(self._seen, f"{agent_name(agent)}/cell")
            cloud.header.stamp = self._header.stamp
            self._observations[agent].publish(cloud)

    def _on_command(self, agent: int, command: TwistStamped) -> None:
        linear = command.twist.linear
        move = protocol.nearest_move(linear.x, linear.y, self._run.cell_size)
        self.answer(agent, stamp_ns(command), move)

    def apply(self, answers: Mapping[int, Any]) -> None:
        world = self.world
        move = answers.get(world.turn, STAY)
        if move != STAY:
            east, north = MOVES[move]
            self._yaws_rad[world.turn] = math.atan2(north, east)
        world.move(move)
        if world.turn == 0 and self._run.trace:
            self._trails[-1].append(world.east_north)

    def _publish_markers(self) -> None:
        if self._unshown and self._markers.get_subscription_count():
            markers = self._scene.markers(self.world, self.turns.silent | self.turns.invalid)
            self._markers.publish(MarkerArray(markers=markers))
            self._unshown = False

    def finish(self) -> dict[str, Any]:
        world = self.world
        if self._run.trace:
            write_trace(self._run.trace, map(np.array, self._trails))
        outcomes = Outcomes(
            np.array([world.steps]), np.array([not world.formed]), world.east_north[None]
        )
        summary = summarise(self._run, self._grid, outcomes)
        self.get_logger().info(describe(summary))
        return summary

    def close(self) -> None:
        if self._bag:
            self._bag.close()
        super().close()
