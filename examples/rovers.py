"""Three differential-drive robots on a simulated clock, with the topics that Gazebo would give.

ros2 launch examples/rovers.launch.py
hexpatrol fleet start
"""

import math
from contextlib import suppress

import rclpy
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock

STEP_S = 0.05
SPEEDUP = 4
ACCELERATION_M_S2 = 1.5
COMMAND_TIMEOUT_S = 0.5  # a base must stop by itself when commands do


class Rover:
    def __init__(self, node: Node, name: str) -> None:
        self._yaw = self._speed_m_s = self._command_age_s = 0.0
        self._command = Twist()
        self._odometry = Odometry(child_frame_id=f"{name}/base_link")
        self._odometry.header.frame_id = f"{name}/odom"
        self._publisher = node.create_publisher(Odometry, f"/{name}/odom", qos_profile_sensor_data)
        node.create_subscription(Twist, f"/{name}/cmd_vel", self._obey, 1)

    def _obey(self, command: Twist) -> None:
        self._command, self._command_age_s = command, 0.0

    def step(self, stamp: Time) -> None:
        self._command_age_s += STEP_S
        command = self._command if self._command_age_s < COMMAND_TIMEOUT_S else Twist()
        most_m_s = ACCELERATION_M_S2 * STEP_S
        self._speed_m_s += max(-most_m_s, min(most_m_s, command.linear.x - self._speed_m_s))
        self._yaw += command.angular.z * STEP_S

        pose, twist = self._odometry.pose.pose, self._odometry.twist.twist
        pose.position.x += self._speed_m_s * math.cos(self._yaw) * STEP_S
        pose.position.y += self._speed_m_s * math.sin(self._yaw) * STEP_S
        pose.orientation.z, pose.orientation.w = math.sin(self._yaw / 2), math.cos(self._yaw / 2)
        twist.linear.x, twist.angular.z = self._speed_m_s, command.angular.z
        self._odometry.header.stamp = stamp
        self._publisher.publish(self._odometry)


class Yard(Node):
    def __init__(self) -> None:
        super().__init__("yard")
        self._steps = 0
        self._time = self.create_publisher(Clock, "/clock", 10)
        self._rovers = [Rover(self, f"rover{number}") for number in range(3)]
        self.create_timer(STEP_S / SPEEDUP, self._step)

    def _step(self) -> None:
        self._steps += 1
        seconds, nanoseconds = divmod(self._steps * round(STEP_S * 1e9), 10**9)
        stamp = Time(sec=seconds, nanosec=nanoseconds)
        self._time.publish(Clock(clock=stamp))
        for rover in self._rovers:
            rover.step(stamp)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Yard())
