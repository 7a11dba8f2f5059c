"""The layouts of the patrol's point clouds."""

from typing import NamedTuple

import numpy as np
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2

from hexpatrol.arrays import Floats
from hexpatrol.nodes.messages import XYZ, cloud_points, stamp_ns
from hexpatrol.nodes.serialised import Mould
from hexpatrol.world.rules import OBSERVATION_SIZE

# `run` and `step` say which episode an observation belongs to, since a stamp cannot.
OBSERVATION = np.dtype([*XYZ, ("run", "<u4"), ("score", "<f8"), ("step", "<u4"), ("pinned", "<u4")])
GRAPH_OBSERVATION = np.dtype(
    [*XYZ, ("run", "<u4"), ("to_go", "<f8"), ("step", "<u4"), ("vertex", "<u4")]
)
SCORES = np.dtype([*XYZ, ("score", "<f8"), ("idle", "<f8")], align=True)
PLACE = np.dtype([("x", "<f8"), ("y", "<f8")])


class Observation(NamedTuple):
    stamp_ns: int
    run_id: int
    step: int
    pinned: bool
    values: Floats  # one row, as the world's `observe` gives them


class ObservationReader:
    """Of one agent's serialised observations."""

    def __init__(self) -> None:
        self._mould: Mould | None = None

    def read(self, raw: bytes) -> Observation:
        """Raises ValueError for a cloud of another layout."""
        if not (unpacked := self._mould and self._mould.unpack(raw)):
            cloud = deserialize_message(raw, PointCloud2)
            on_graph = any(field.name == "vertex" for field in cloud.fields)
            points = cloud_points(cloud, OBSERVATION).reshape(1 if on_graph else OBSERVATION_SIZE)
            self._mould, unpacked = Mould.of_cloud(cloud, raw), (stamp_ns(cloud), points.tobytes())
        points = np.frombuffer(unpacked[1], OBSERVATION)
        if len(points) == 1:
            *_, run_id, to_go_m, step, vertex = points.view(GRAPH_OBSERVATION).item(0)
            return Observation(unpacked[0], run_id, step, False, np.array([[vertex, to_go_m]]))
        _, _, _, run_id, _, step, pinned = points.item(0)
        return Observation(unpacked[0], run_id, step, bool(pinned), points["score"][None].copy())
