"""Records topics into a rosbag2 MCAP bag."""

import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Final

from rclpy.qos import QoSProfile
from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from hexpatrol.errors import UserError
from hexpatrol.files import writing
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.launch.plan import check_bag_folder
from hexpatrol.nodes.topics import Topic

_BAG_VERSION: Final = 8
_QUEUE_DEPTH = 1_000


def _offered(qos: QoSProfile) -> Qos:
    """So that playback latches what was latched."""
    never = QosTime(0, 0)
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=qos.depth,
        reliability=QosReliability(int(qos.reliability)),
        durability=QosDurability(int(qos.durability)),
        deadline=never,
        lifespan=never,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=never,
        avoid_ros_namespace_conventions=False,
    )


def team_topics(agents: int) -> list[Topic]:
    """Every topic that a simulation has in common with a flight."""
    world = [topics.RUN, topics.SCORES, topics.TOTAL_SCORE, topics.POSES, topics.POSITIONS]
    world += [topics.INTENTS, topics.CLAIMS, topics.MARKERS, topics.IDLENESS, topics.SUMMARY]
    world += filter(None, [topics.DIAGNOSTICS, topics.CLOCK, topics.TF, topics.TF_STATIC])
    own = [topics.OBSERVATION, topics.POSE, topics.CMD_VEL, topics.INTENT, topics.CLAIM]
    own += [topics.ODOMETRY, topics.FIX]
    return world + [topic.of_agent(agent) for agent in range(agents) for topic in own]


class Bag:
    """Make this before the node's publishers, and it misses none of their messages."""

    def __init__(
        self, node: HexNode, folder: Path, recorded: Iterable[Topic], replace: bool
    ) -> None:
        self._node = node
        self._folder = folder = folder.resolve()
        for file in check_bag_folder(folder, replace):
            file.unlink()
        if folder.exists():
            folder.rmdir()
        self._writer = Writer(folder, version=_BAG_VERSION, storage_plugin=StoragePlugin.MCAP)
        self._writer.open()
        types = get_typestore(Stores.ROS2_JAZZY)
        for topic in recorded:
            connection = self._writer.add_connection(
                node.resolve_topic_name(topic.name),
                f"{topic.kind.__module__.split('.')[0]}/msg/{topic.kind.__name__}",
                typestore=types,
                offered_qos_profiles=[_offered(topic.qos)],
            )
            qos = QoSProfile(
                depth=_QUEUE_DEPTH,
                durability=topic.qos.durability,
                reliability=topic.qos.reliability,
            )
            write = partial(self._write, connection)
            node.create_subscription(topic.kind, topic.name, write, qos, raw=True)

    def _write(self, connection: Connection, serialised: bytes) -> None:
        try:
            with writing(self._folder):
                self._writer.write(connection, time.time_ns(), serialised)
        except UserError as error:
            self._node.give_up(str(error))

    def close(self) -> None:
        with writing(self._folder):
            self._writer.close()
