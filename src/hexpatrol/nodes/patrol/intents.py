"""Intents over ROS: from each agent to the world, and from the world to the whole team."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from hexpatrol.arrays import Floats
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.messages import cloud_points, new_cloud, stamp_ns
from hexpatrol.nodes.names import agent_name
from hexpatrol.nodes.patrol.clouds import PLACE
from hexpatrol.nodes.patrol.paths import new_path, path_points_m
from hexpatrol.policies.catalogue import PolicySpec
from hexpatrol.policies.intents import MAX_MESSAGE_NUMBERS, Claims, Intents, compose, silence

_CLAIM = np.dtype([(name, "<i4") for name in Claims._fields])
# `policy` counts through the policies that `world/run` lists.
_SIGNED_CLAIM = np.dtype([("sender", "<i4"), ("policy", "<i4"), *_CLAIM.descr])
_TAIL = {"message": "<f4", "visits": "<f8"}  # fields that follow only if they hold something


def _cloud(header: Header, points: Any) -> PointCloud2:
    cloud = new_cloud(points, header.frame_id)
    cloud.header, cloud.is_dense = header, False
    return cloud


def _with_tail(dtype: np.dtype[np.void], counts: Mapping[str, int]) -> np.dtype[np.void]:
    tail = [(name, kind, (counts[name],)) for name, kind in _TAIL.items() if counts.get(name)]
    return np.dtype([*dtype.descr, *tail])


def _claims(intents: Intents, dtype: np.dtype[np.void], visits: Floats | None = None) -> Any:
    agents = intents.cell.size
    tail = {"message": intents.message[0]}
    if visits is not None:
        tail["visits"] = visits.reshape(agents, -1)
    points = np.zeros(agents, _with_tail(dtype, {name: tail[name].shape[1] for name in tail}))
    for name in Claims._fields:
        points[name] = getattr(intents, name)[0]
    for name in (name for name in tail if tail[name].size):
        points[name] = tail[name]
    return points


def _read_claims(cloud: PointCloud2, dtype: np.dtype[np.void]) -> tuple[Any, dict[str, Floats]]:
    """The points, and each part of their tails, shaped (points, numbers)."""
    counts = {field.name: field.count for field in cloud.fields}
    points = cloud_points(cloud, _with_tail(dtype, counts))
    none = np.zeros((len(points), 0))
    return points, {
        name: points[name].astype(float) if counts.get(name) else none for name in _TAIL
    }


def team_clouds(
    header: Header, intents: Intents, policies: Sequence[str], visits: Floats | None = None
) -> tuple[PointCloud2, PointCloud2]:
    """For `world/intents` and `world/claims`."""
    claims = _claims(intents, _SIGNED_CLAIM, visits)
    claims["sender"] = intents.sender[0]
    claims["policy"] = [policies.index(name) if name else -1 for name in intents.policy[0]]
    return _cloud(header, intents.points_m[0].view(PLACE)[..., 0]), _cloud(header, claims)


def team_intents(
    points: PointCloud2, claims: PointCloud2, policies: Sequence[str]
) -> tuple[Intents, Floats]:
    """And the agents' recent visits, of which there are none without a radio range."""
    signed, tail = _read_claims(claims, _SIGNED_CLAIM)
    points_m = np.array(cloud_points(points, PLACE).view(np.float64))
    intents = Intents(
        policy=np.array([*policies, ""], object)[signed["policy"]][None],
        points_m=points_m.reshape(1, points.height, points.width, 2),
        message=tail["message"][None],
        **{name: signed[name][None].astype(np.int64) for name in ("sender", *Claims._fields)},
    )
    return intents, tail["visits"].reshape(1, len(signed), tail["visits"].shape[1] // 3, 3)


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
        message = None
        if path is None or stamp_ns(path) != stamp:
            if offers(self._node, agent, topics.INTENT):
                return None
            path = topics.INTENT.kind()
        if cloud is not None and stamp_ns(cloud) == stamp:
            try:
                [point], tail = _read_claims(cloud, _CLAIM)
                claims = Claims(*(point[name] for name in Claims._fields))
                message = tail["message"][:, :MAX_MESSAGE_NUMBERS]
            except ValueError as error:
                problem = f"{agent_name(agent)}: unreadable claim: {error}"
                self._node.get_logger().warning(problem, throttle_duration_sec=5.0)
        elif offers(self._node, agent, topics.CLAIM):
            return None
        return compose(
            agent, self._policies[agent].name, path_points_m(path)[None], claims, message
        )


def offers(node: HexNode, agent: int, topic: topics.Topic) -> bool:
    return bool(node.count_publishers(node.resolve_topic_name(topic.of_agent(agent).name)))
