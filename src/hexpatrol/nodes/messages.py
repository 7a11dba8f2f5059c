"""Conversions between arrays and the standard messages, for any task."""

from array import array
from math import prod
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose
from numpy.typing import NDArray
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from transforms3d.euler import euler2quat

from hexpatrol.nodes.names import MAP_FRAME

_FIELD_TYPES = {
    np.dtype("<f4"): PointField.FLOAT32,
    np.dtype("<f8"): PointField.FLOAT64,
    np.dtype("<i4"): PointField.INT32,
    np.dtype("<u4"): PointField.UINT32,
    np.dtype("u1"): PointField.UINT8,
}
XYZ = [("x", "<f4"), ("y", "<f4"), ("z", "<f4")]  # RViz reads no other type of coordinate


def to_stamp(time_ns: int) -> Time:
    seconds, nanoseconds = divmod(time_ns, 1_000_000_000)
    return Time(sec=seconds, nanosec=nanoseconds)


def new_header(time_ns: int, frame: str = MAP_FRAME) -> Header:
    return Header(stamp=to_stamp(time_ns), frame_id=frame)


def stamp_ns(message: Any) -> int:
    stamp = message.header.stamp
    return int(stamp.sec * 1_000_000_000 + stamp.nanosec)


def new_cloud(points: NDArray[np.void], frame: str) -> PointCloud2:
    """A cloud of a structured array with one or two axes."""
    assert points.dtype.fields is not None
    cloud = PointCloud2(point_step=points.itemsize, is_dense=True)
    cloud.header.frame_id = frame
    cloud.fields = [
        PointField(
            name=name, offset=offset, datatype=_FIELD_TYPES[kind.base], count=prod(kind.shape)
        )
        for name, (kind, offset, *_) in points.dtype.fields.items()
    ]
    cloud.height, cloud.width = (1, *points.shape)[-2:]
    cloud.row_step = cloud.width * points.itemsize
    fill_cloud(cloud, points)
    return cloud


def fill_cloud(cloud: PointCloud2, points: NDArray[Any]) -> None:
    """Replace a cloud's points by as many others."""
    cloud.data = array("B", points.tobytes())


def cloud_points(cloud: PointCloud2, dtype: np.dtype[np.void]) -> NDArray[np.void]:
    """The points, in one axis. Raises ValueError for a cloud of another layout."""
    if cloud.point_step != dtype.itemsize:
        raise ValueError(f"expected points of {dtype.itemsize} bytes, not {cloud.point_step}")
    return np.frombuffer(cloud.data, dtype)


def set_pose(pose: Pose, x_m: float, y_m: float, yaw_rad: float, z_m: float = 0.0) -> None:
    position, orientation = pose.position, pose.orientation
    position.x, position.y, position.z = x_m, y_m, z_m
    orientation.w, orientation.x, orientation.y, orientation.z = euler2quat(0, 0, yaw_rad).tolist()
