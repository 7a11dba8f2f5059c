"""Building blocks of RViz markers."""

from collections.abc import Iterable, Sequence
from itertools import repeat

from geometry_msgs.msg import Point, TransformStamped, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.names import MAP_FRAME, frame_name


def colour(name: str, alpha: float = 1.0) -> ColorRGBA:
    """From #RRGGBB."""
    red, green, blue = (value / 255 for value in bytes.fromhex(name[1:]))
    return ColorRGBA(r=red, g=green, b=blue, a=alpha)


def points(xy_m: Iterable[Sequence[float]], z_m: float | Iterable[float] = 0.0) -> list[Point]:
    heights_m = z_m if isinstance(z_m, Iterable) else repeat(z_m)
    return [Point(x=float(x), y=float(y), z=z) for (x, y), z in zip(xy_m, heights_m, strict=False)]


def marker(
    group: str, index: int, kind: int, size_m: float | tuple[float, float, float], tint: ColorRGBA
) -> Marker:
    """Its stamp stays zero, which tells RViz not to wait for a transform."""
    x, y, z = map(float, size_m if isinstance(size_m, tuple) else (size_m,) * 3)
    made = Marker(ns=group, id=index, type=kind, scale=Vector3(x=x, y=y, z=z), color=tint)
    made.header.frame_id = MAP_FRAME
    return made


def text(
    group: str, index: int, words: str, at_m: Sequence[float], height_m: float, tint: ColorRGBA
) -> Marker:
    made = marker(group, index, Marker.TEXT_VIEW_FACING, height_m, tint)
    made.text = words
    made.pose.position = Point(x=float(at_m[0]), y=float(at_m[1]), z=float(at_m[2]))
    return made


def announce_map_frame(node: HexNode) -> None:
    """RViz warns of a fixed frame that tf has never heard of."""
    if static := topics.TF_STATIC:
        transform = TransformStamped(child_frame_id=frame_name(node.get_namespace(), "area"))
        transform.header.frame_id = MAP_FRAME
        static.publisher(node).publish(static.kind(transforms=[transform]))
