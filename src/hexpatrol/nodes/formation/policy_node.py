"""One agent of a formation: its eight cells in, a move out."""

from typing import Any

from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header, String

from hexpatrol.errors import UserError
from hexpatrol.formation.patterns import built_in
from hexpatrol.formation.policy import Agent, load_policy
from hexpatrol.formation.rules import NEIGHBOURS, Content, encode_view
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import ERROR, OK, WARN, Health, HexNode
from hexpatrol.nodes.formation import protocol
from hexpatrol.nodes.formation.plans import AGENT_PARAMETERS
from hexpatrol.nodes.messages import cloud_points, stamp_ns
from hexpatrol.nodes.names import MAP_FRAME, split_agent_namespace


class PolicyNode(HexNode):
    """Chooses the moves of the agent whose namespace, agent_N, it is started in."""

    def __init__(self, **placement: Any) -> None:
        super().__init__("policy", **placement)
        team, self._index = split_agent_namespace(self.get_namespace())
        given = self.given_parameters(AGENT_PARAMETERS)
        self.declare_checked(given, AGENT_PARAMETERS)
        self._own_policy = load_policy(str(given["model"])) if given else None
        self.reserve_name()

        self._run: protocol.RunInfo | None = None
        self._observation: PointCloud2 | None = None
        self._answered_ns: int | None = None
        self._problem = ""
        self._command = TwistStamped(header=Header(frame_id=MAP_FRAME))
        self._cmd_vel = topics.CMD_VEL.publisher(self)
        self.subscribe_jointly(topics.RUN, self._on_run, team)
        topics.OBSERVATION.subscribe(self, self._on_observation)

    def _on_run(self, message: String) -> None:
        self._run = self._answered_ns = None
        try:
            run = protocol.RunInfo.read(message.data)
            # A message must not be able to make this node open a file of its choosing.
            if not self._own_policy and run.model not in built_in("shape"):
                raise UserError("the world's model is a file: pass it here as model:=FILE")
            policy = self._own_policy or load_policy(run.model)
            if policy.shape.text != run.shape:
                raise UserError(f"this model forms '{policy.shape.name}', not the world's shape")
        except UserError as error:
            self._complain(str(error))
            return
        self._agent = Agent(policy, run.seed, run.episode, self._index)
        self._run, self._problem = run, ""
        if self._observation is not None:
            self._on_observation(self._observation)

    def _on_observation(self, cloud: PointCloud2) -> None:
        self._observation = cloud
        if self._run is None:
            return
        try:
            points = cloud_points(cloud, protocol.OBSERVATION).reshape(len(NEIGHBOURS))
            contents = [Content(content) for content in points["content"].tolist()]
        except ValueError as error:
            self._complain(f"unreadable observation: {error}")
            return
        if points["run"][0] != self._run.run_id:
            return
        # An observation that is sent again must not move the agent's memory on again.
        if self._answered_ns != stamp_ns(cloud):
            self._answered_ns, self._problem = stamp_ns(cloud), ""
            move = self._agent.act(int(encode_view(contents)), int(points["step"][0]))
            linear = self._command.twist.linear
            linear.x, linear.y = protocol.velocity_m_s(move, self._run.cell_size_m)
            self._command.header.stamp = cloud.header.stamp
        self._cmd_vel.publish(self._command)

    def _complain(self, problem: str) -> None:
        self._problem = problem
        self.get_logger().error(problem, throttle_duration_sec=5.0)

    def health(self) -> list[Health]:
        name = self.get_fully_qualified_name()
        if self._problem:
            return [Health(name, ERROR, self._problem)]
        return [Health(name, OK, "ok") if self._run else Health(name, WARN, "waiting for a world")]
