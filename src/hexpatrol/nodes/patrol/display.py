"""Publishes the markers and the idleness grid while someone looks, in a bounded share of time."""

import time
from collections import deque
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from visualization_msgs.msg import MarkerArray

from hexpatrol.arrays import Floats
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.markers import announce_map_frame
from hexpatrol.nodes.messages import to_stamp
from hexpatrol.world.arena import Arena
from hexpatrol.world.base import BaseWorld

if TYPE_CHECKING:
    from hexpatrol.nodes.patrol.idleness import IdlenessGrid
    from hexpatrol.nodes.patrol.scene import Scene

_PERIOD_S = 0.1
_TIME_SHARE = 0.2
_TRAIL_LEGS = 4_000


class Display:
    def __init__(self, node: HexNode, arena: Arena, agents: int, patrollers: int) -> None:
        self._arena, self._patrollers = arena, patrollers
        self._markers = topics.MARKERS.publisher(node)
        self._idleness = topics.IDLENESS.publisher(node)
        # About a third of each agent's share of the cells.
        steps = min(int(arena.lap_steps(3)), _TRAIL_LEGS) // agents
        self._trails_m: deque[Floats] = deque(maxlen=min(max(steps, 3), 60))
        self._world: BaseWorld | None = None
        self._changed = False
        self._next_s = 0.0
        node.every(_PERIOD_S, self._publish_if_due)
        announce_map_frame(node)

    @cached_property
    def _scene(self) -> "Scene":
        from hexpatrol.nodes.patrol.scene import Scene

        return Scene(self._arena)

    @cached_property
    def _grid(self) -> "IdlenessGrid":
        from hexpatrol.nodes.patrol.idleness import IdlenessGrid

        return IdlenessGrid(self._arena, self._patrollers)

    def prepare(self) -> None:
        """Lay out the grid now, and not when the first listener comes."""
        _ = self._grid

    def show(
        self,
        world: BaseWorld,
        stamp_ns: int,
        yaws_rad: Floats,
        positions_m: Floats,
        troubled: Collection[int] = (),
    ) -> None:
        """Call once a step. `positions_m` has z too, if the agents fly at heights of their own."""
        if world is not self._world:
            self._trails_m.clear()
        self._trails_m.append(positions_m)
        self._world, self._stamp_ns, self._changed = world, stamp_ns, True
        self._yaws_rad, self._troubled = yaws_rad, troubled

    def publish(self) -> None:
        if (world := self._world) is None:
            return
        scene = self._scene if self._markers.get_subscription_count() else None
        grid = self._grid if self._idleness.get_subscription_count() else None
        start_s = time.monotonic()
        if scene:
            markers = scene.markers(world, self._yaws_rad, np.array(self._trails_m), self._troubled)
            self._markers.publish(MarkerArray(markers=markers))
        if grid:
            message = grid.of(world)
            message.header.stamp = to_stamp(self._stamp_ns)
            self._idleness.publish(message)
        if scene or grid:
            self._changed = False
            self._next_s = start_s + (time.monotonic() - start_s) / _TIME_SHARE

    def _publish_if_due(self) -> None:
        if time.monotonic() > self._next_s + (0.0 if self._changed else 1.0):
            self.publish()
