"""Publishes a patrol world's state, simulated or flown. Messages are built once and reused."""

from collections.abc import Iterable, Mapping

import numpy as np
from geometry_msgs.msg import PoseArray, PoseStamped
from std_msgs.msg import Float64, Header, String

from hexpatrol.arrays import Bools, Floats
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.messages import fill_cloud, new_cloud, set_pose, to_stamp
from hexpatrol.nodes.names import MAP_FRAME, agent_name
from hexpatrol.nodes.patrol import clouds
from hexpatrol.nodes.patrol.intents import team_clouds
from hexpatrol.nodes.patrol.run_info import RunInfo
from hexpatrol.nodes.serialised import Mould
from hexpatrol.policies.intents import Intents
from hexpatrol.team.channel import gather_intents
from hexpatrol.world.arena import Arena
from hexpatrol.world.base import BaseWorld
from hexpatrol.world.rules import DIRECTIONS, OBSERVATION_SIZE

# Past this size, scores that nobody listens to are published once a second, not every step.
_SMALL_GRID_CELLS = 1_000


class Broadcast:
    """With `agent_poses` False, each agent's own pose is left to its vehicle."""

    def __init__(self, node: HexNode, arena: Arena, agents: int, agent_poses: bool = True) -> None:
        names = [agent_name(agent) for agent in range(agents)]
        self._run = topics.RUN.publisher(node)
        self._scores = topics.SCORES.publisher(node)
        self._total = topics.TOTAL_SCORE.publisher(node)
        self._poses = topics.POSES.publisher(node)
        self._positions = topics.POSITIONS.publisher(node)
        self._intents = topics.INTENTS.publisher(node)
        self._claims = topics.CLAIMS.publisher(node)
        self._observations = [topics.OBSERVATION.publisher(node, name) for name in names]
        self._agent_poses = [topics.POSE.publisher(node, name) for name in names if agent_poses]

        self._header = Header(frame_id=MAP_FRAME)
        self._pose_messages = [PoseStamped(header=self._header) for _ in names]
        self._posed: set[int] = set()  # whose message shows the present state
        self._position_cloud = new_cloud(np.zeros(agents, clouds.PLACE), MAP_FRAME)
        self._position_cloud.header, self._position_cloud.is_dense = self._header, False
        self._score_points = np.zeros(len(arena.grid), clouds.SCORES)
        self._score_points["x"], self._score_points["y"] = arena.grid.centres_m.T
        self._score_cloud = new_cloud(self._score_points, MAP_FRAME)
        self._seen = np.zeros((agents, 1), clouds.GRAPH_OBSERVATION)
        if not arena.graph:
            self._seen = np.zeros((agents, OBSERVATION_SIZE), clouds.OBSERVATION)
            self._seen["x"][:, 1:], self._seen["y"][:, 1:] = DIRECTIONS.T * arena.rules.hex_size_m
        self._moulds = [Mould.of_cloud(new_cloud(self._seen[0], f"{name}/hex")) for name in names]
        self._unsent_scores: BaseWorld | None = None
        self._sharing = False
        self._policies: tuple[str, ...] = ()
        node.every(1.0, self._catch_up)

    def publish_run(self, info: RunInfo) -> None:
        self._seen["run"] = info.run_id
        self._sharing, self._policies = bool(info.sharing), info.policies
        self._run.publish(String(data=info.to_json()))

    def publish_state(
        self,
        world: BaseWorld,
        stamp_ns: int,
        yaws_rad: Floats,
        intents: Mapping[int, Intents],
        pinned: Bools | None = None,
    ) -> None:
        """The world's topics. `intents` are the last step's; `pinned` replaces the world's."""
        self._header.stamp = to_stamp(stamp_ns)
        self._seen["step"], values = world.step, world.observe()[0]
        if world.arena.graph:
            self._seen["vertex"][:, 0], self._seen["to_go"][:, 0] = np.nan_to_num(values).T
        else:
            self._seen["score"] = values
            self._seen["pinned"] = (world.pinned[0] if pinned is None else pinned)[:, None]
        self._stamp_ns, self._positions_m = stamp_ns, world.measured_positions_m[0]
        self._yaws_rad, self._posed = yaws_rad.tolist(), set()
        self._total.publish(Float64(data=float(world.totals[0])))

        self._unsent_scores = world
        small = len(self._score_points) <= _SMALL_GRID_CELLS
        if small or self._sharing or self._scores.get_subscription_count():
            self._catch_up()
        if self._poses.get_subscription_count():  # RViz drops a whole array for one NaN
            poses = [self._pose(agent).pose for agent in np.flatnonzero(world.present).tolist()]
            self._poses.publish(PoseArray(header=self._header, poses=poses))
        fill_cloud(self._position_cloud, self._positions_m)
        self._positions.publish(self._position_cloud)
        if self._sharing:
            team = gather_intents(intents.items(), world.present)
            self._intent_clouds = team_clouds(
                self._header, team, self._policies, world.recent_visits
            )
            self._publish_intents()

    def publish_shared_again(self) -> None:
        if self._sharing:
            self._scores.publish(self._score_cloud)
            self._positions.publish(self._position_cloud)
            self._publish_intents()

    def _pose(self, agent: int) -> PoseStamped:
        message = self._pose_messages[agent]
        if agent not in self._posed:
            self._posed.add(agent)
            x_m, y_m = self._positions_m[agent].tolist()
            set_pose(message.pose, x_m, y_m, self._yaws_rad[agent])
        return message

    def _publish_intents(self) -> None:
        points, claims = self._intent_clouds
        self._intents.publish(points)
        self._claims.publish(claims)

    def publish_observations(self, agents: Iterable[int]) -> None:
        """For the state last published."""
        for agent in agents:
            if self._agent_poses and self._agent_poses[agent].get_subscription_count():
                self._agent_poses[agent].publish(self._pose(agent))
            cloud = self._moulds[agent].pack(self._stamp_ns, self._seen[agent].tobytes())
            self._observations[agent].publish(cloud)

    def _catch_up(self) -> None:
        world, self._unsent_scores = self._unsent_scores, None
        if world is not None:
            self._score_points["score"] = world.scores()[0]
            self._score_points["idle"] = world.idleness_s()[0]
            self._score_cloud.header.stamp = self._header.stamp
            fill_cloud(self._score_cloud, self._score_points)
            self._scores.publish(self._score_cloud)
