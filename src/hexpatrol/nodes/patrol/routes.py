"""The world's end of the routes that agents take on a graph."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hexpatrol.arrays import Ints
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.messages import stamp_ns
from hexpatrol.nodes.names import agent_name
from hexpatrol.nodes.patrol.intents import offers
from hexpatrol.nodes.patrol.paths import path_points_m
from hexpatrol.sites.graph import PlaceGraph
from hexpatrol.world.rules import ROUTE_PLACES


class RouteListener:
    def __init__(
        self, node: HexNode, graph: PlaceGraph, agents: int, on_heard: Callable[[int], None]
    ) -> None:
        self._node, self._graph, self._on_heard = node, graph, on_heard
        self._paths: dict[int, Any] = {}
        for agent in range(agents):
            topics.ROUTE.subscribe(node, partial(self._keep, agent), agent_name(agent))

    def _keep(self, agent: int, path: Any) -> None:
        self._paths[agent] = path
        self._on_heard(agent)

    def route(self, agent: int, stamp: int) -> Ints | None:
        """The vertex nearest to each pose, padded with -1. None while it is still to come."""
        route, path = np.full(ROUTE_PLACES, -1), self._paths.get(agent)
        if path is None or stamp_ns(path) != stamp:
            return None if offers(self._node, agent, topics.ROUTE) else route
        points_m = path_points_m(path)[:ROUTE_PLACES]
        usable = (np.abs(points_m) < 1e100).all(axis=1)
        route[: len(points_m)][usable] = self._graph.nearest(points_m[usable])
        return route
