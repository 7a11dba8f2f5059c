"""Intents over ROS: from each agent to the world, and from the world to the whole team."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.messages import cloud_points, new_cloud, stamp_ns
from hexpatrol.nodes.names import agent_name
from hexpatrol.nodes.patrol.clouds import PLACE
from hexpatrol.nodes.patrol.paths import new_path, path_points_m
from hexpatrol.policies.catalogue import PolicySpec
from hexpatrol.policies.intents import Claims, Intents, compose, silence

_CLAIM = np.dtype([(name, "<i4") for name in Claims._fields])
# `policy` counts through the policies that `world/run` lists.
_SIGNED_CLAIM = np.dtype([("sender", "<i4"), ("policy", "<i4"), *_CLAIM.descr])


def _cloud(header: Header, points: Any) -> PointCloud2:
    cloud = new_cloud(points, header.frame_id)
    cloud.header, cloud.is_dense = header, False
    return cloud


def _claims(intents: Intents, dtype: np.dtype[np.void]) -> Any:
    points = np.zeros(intents.cell.size, dtype)
    for name in Claims._fields:
        points[name] = getattr(intents, name)[0]
    return points


def team_clouds(
    header: Header, intents: Intents, policies: Sequence[str]
) -> tuple[PointCloud2, PointCloud2]:
    """For `world/intents` and `world/claims`."""
    claims = _claims(intents, _SIGNED_CLAIM)
    claims["sender"] = intents.sender[0]
    claims["policy"] = [policies.index(name) if name else -1 for name in intents.policy[0]]
    return _cloud(header, intents.points_m[0].view(PLACE)[..., 0]), _cloud(header, claims)


def team_intents(points: PointCloud2, claims: PointCloud2, policies: Sequence[str]) -> Intents:
    signed = cloud_points(claims, _SIGNED_CLAIM)[None]
    points_m = np.array(cloud_points(points, PLACE).view(np.float64))
    return Intents(
        policy=np.array([*policies, ""], object)[signed["policy"]],
        points_m=points_m.reshape(1, points.height, points.width, 2),
        **{name: signed[name].astype(np.int64) for name in ("sender", *Claims._fields)},
    )


class IntentPublisher:
    """An agent's end."""

    def __init__(self, node: HexNode) -> None:
        # In this order, so that a world which hears a path already knows to expect a claim.
        self._claim = topics.CLAIM.publisher(node)
        self._path = topics.INTENT.publisher(node)

    def publish(self, header: Header, intents: Intents | None) -> None:
        intents = intents or silence(1, 1)
        self._claim.publish(_cloud(header, _claims(intents, _CLAIM)))
        self._path.publish(new_path(header, intents.points_m[0, 0]))


class IntentListener:
    """The world's end. It signs an intent with the agent's number and the policy that it scores."""

    def __init__(
        self,
        node: HexNode,
        policies: Sequence[PolicySpec],
        on_heard: Callable[[int], None] = lambda agent: None,
    ) -> None:
        self._node, self._policies, self._on_heard = node, policies, on_heard
        self._paths: dict[int, Any] = {}
        self._claims: dict[int, Any] = {}
        for agent, spec in enumerate(policies):
            if spec.sees == "shared":
                for topic, kept in ((topics.CLAIM, self._claims), (topics.INTENT, self._paths)):
                    topic.subscribe(node, partial(self._keep, kept, agent), agent_name(agent))

    def _keep(self, kept: dict[int, Any], agent: int, message: Any) -> None:
        kept[agent] = message
        self._on_heard(agent)

    def intent(self, agent: int, stamp: int) -> Intents | None:
        """None until it has come whole. A topic that the agent does not offer stays empty."""
        path, cloud, claims = self._paths.get(agent), self._claims.get(agent), Claims()
        if path is None or stamp_ns(path) != stamp:
            if self._offers(agent, topics.INTENT):
                return None
            path = topics.INTENT.kind()
        if cloud is not None and stamp_ns(cloud) == stamp:
            try:
                [point] = cloud_points(cloud, _CLAIM)
                claims = Claims(*point.item())
            except ValueError as error:
                problem = f"{agent_name(agent)}: unreadable claim: {error}"
                self._node.get_logger().warning(problem, throttle_duration_sec=5.0)
        elif self._offers(agent, topics.CLAIM):
            return None
        return compose(agent, self._policies[agent].name, path_points_m(path)[None], claims)

    def _offers(self, agent: int, topic: topics.Topic) -> bool:
        name = self._node.resolve_topic_name(topic.of_agent(agent).name)
        return bool(self._node.count_publishers(name))
