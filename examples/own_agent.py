"""An agent node of your own, in plain rclpy. It heads for the lowest score that it sees.

ros2 launch hexpatrol sim.launch.py site:=example agents:=3 external:=0
python3 examples/own_agent.py --ros-args -r __ns:=/agent_0
"""

import struct
from contextlib import suppress

import rclpy
from geometry_msgs.msg import TwistStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2


def hexes(cloud: PointCloud2) -> list[tuple[float, float, float]]:
    """Each hex's score, and its place east and north of the agent's own, which comes first."""
    offsets = {field.name: field.offset for field in cloud.fields}
    return [
        (
            *struct.unpack_from("<d", cloud.data, start + offsets["score"]),
            *struct.unpack_from("<f", cloud.data, start + offsets["x"]),
            *struct.unpack_from("<f", cloud.data, start + offsets["y"]),
        )
        for start in range(0, cloud.row_step, cloud.point_step)
    ]


class OwnAgent(Node):
    def __init__(self) -> None:
        super().__init__("own_agent")
        self._commands = self.create_publisher(TwistStamped, "cmd_vel", 1)
        self.create_subscription(PointCloud2, "observation", self._act, 1)

    def _act(self, observation: PointCloud2) -> None:
        command = TwistStamped()
        command.header.stamp, command.header.frame_id = observation.header.stamp, "map"
        _, command.twist.linear.x, command.twist.linear.y = min(hexes(observation)[1:])
        self._commands.publish(command)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(OwnAgent())
