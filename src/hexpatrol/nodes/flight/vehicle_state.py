"""Publishes what a vehicle's safety layer knows of it."""

import math

from geometry_msgs.msg import PoseStamped, TwistStamped

from hexpatrol.flight.beacon import SILENCE_S
from hexpatrol.flight.link import NEVER
from hexpatrol.flight.safety.machine import SafetyMachine
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.plans import Flight
from hexpatrol.nodes.messages import new_header, set_pose
from hexpatrol.nodes.robot_state import RobotState

_BATTERY_S = 0.5


class VehicleState:
    def __init__(self, node: HexNode, flight: Flight) -> None:
        self._clock = node.get_clock()
        self._robot = RobotState(node, node.get_namespace(), flight.site.frame)
        datum_m = flight.airspace.settled(flight.fleet).datum_amsl_m
        self._datum_amsl_m = math.nan if datum_m is None else datum_m
        self._pose = self._setpoint = None
        if flight.backend == "mavlink":  # on the other, these are the robot's own
            self._pose = topics.POSE.publisher(node)
            self._setpoint = protocol.SAFE_CMD_VEL.publisher(node)
        self._posed_s = self._battery_s = NEVER

    def publish(self, machine: SafetyMachine) -> None:
        beacon, seen, now_ns = machine.beacon, machine.telemetry, self._clock.now().nanoseconds
        if machine.setpoint and self._setpoint and self._setpoint.get_subscription_count():
            command = TwistStamped(header=new_header(now_ns))
            linear = command.twist.linear
            linear.x, linear.y, linear.z = map(float, machine.setpoint)
            self._setpoint.publish(command)
        if beacon.pose_age_s < SILENCE_S and seen.pose_s != self._posed_s:
            self._posed_s, position = seen.pose_s, beacon.position
            self._robot.publish_motion(now_ns, seen.pose_s, position, beacon.velocity, beacon.yaw)
            ellipsoid_m = self._datum_amsl_m + position[2] + seen.geoid_m
            self._robot.publish_fix(now_ns, position, ellipsoid_m, not seen.gps_trouble)
            if self._pose and self._pose.get_subscription_count():
                pose = PoseStamped(header=new_header(now_ns))
                set_pose(pose.pose, *position[:2], beacon.yaw, position[2])
                self._pose.publish(pose)
        if seen.heard_s - self._battery_s >= _BATTERY_S:
            self._battery_s = seen.heard_s
            self._robot.publish_battery(now_ns, beacon.battery, seen.armed)
