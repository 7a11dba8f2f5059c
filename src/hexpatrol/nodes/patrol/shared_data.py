"""Puts one step's shared data together from its topics, however late they come."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hexpatrol.nodes import topics
from hexpatrol.nodes.messages import cloud_points, stamp_ns
from hexpatrol.nodes.patrol import clouds
from hexpatrol.nodes.patrol.intents import team_intents
from hexpatrol.policies.base import Snapshots

TOPICS = (topics.SCORES, topics.POSITIONS, topics.INTENTS, topics.CLAIMS)
_OBSERVATION = topics.OBSERVATION.name
_STAMPS_KEPT = 32


class Delivery(NamedTuple):
    step: int
    scores: Any
    positions: Any
    intents: Any
    claims: Any

    def snapshots(self, policies: Sequence[str]) -> Snapshots:
        cells = cloud_points(self.scores, clouds.SCORES)[None]
        places = cloud_points(self.positions, clouds.PLACE)
        intents, visits = team_intents(self.intents, self.claims, policies)
        return Snapshots(
            positions_m=np.stack([places["x"], places["y"]], axis=-1)[None],
            intents=intents,
            read_scores=cells["score"].copy,
            read_idleness_s=cells["idle"].copy,
            visits=visits,
        )


class SharedData:
    """Only an observation says which step a stamp belongs to."""

    def __init__(self) -> None:
        self._parts: dict[int, dict[str, Any]] = {}

    def hear(self, topic: topics.Topic, message: Any) -> None:
        self._add(stamp_ns(message), topic.name, message)

    def observe(self, observation: clouds.Observation) -> None:
        self._add(observation.stamp_ns, _OBSERVATION, observation.step)

    def newest(self) -> Delivery | None:
        """The newest step that has come whole. Older ones are then of no use."""
        whole = [stamp for stamp, parts in self._parts.items() if len(parts) > len(TOPICS)]
        if not whole:
            return None
        parts = self._parts[stamp := max(whole)]
        self._parts = {later: kept for later, kept in self._parts.items() if later >= stamp}
        return Delivery(parts[_OBSERVATION], *(parts[topic.name] for topic in TOPICS))

    def _add(self, stamp: int, name: str, part: Any) -> None:
        self._parts.setdefault(stamp, {})[name] = part
        if len(self._parts) > _STAMPS_KEPT:
            del self._parts[next(iter(self._parts))]
