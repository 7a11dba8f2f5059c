"""A computer on a flight's network that has no keys. It tries all that plain ROS 2 allows.

It orders a landing, poses as agent_1 beside agent_0, and sends back every
sealed frame that it overhears. It makes the file `overheard`, and waits for `attack`.
"""

import json
import sys
import time
from pathlib import Path

import rclpy
from std_srvs.srv import Trigger

from hexpatrol.flight.beacon import Beacon, State
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.relay.antenna import Lane
from hexpatrol.nodes.flight.relay.seals import Seals

rclpy.init()
node = rclpy.create_node("intruder", namespace="/flight")
frames = []
sealed, plain = Lane.TEAM.topic.publisher(node), protocol.BEACONS.publisher(node)
listening = Lane.TEAM.topic.subscribe(node, frames.append)
clients = [node.create_client(Trigger, name) for name in ("fleet/land", "agent_0/land")]
guesser = Seals(bytes(32), "/flight")

while not Path("attack").exists():
    rclpy.spin_once(node, timeout_sec=0.05)
    if len({bytes(frame.data[:16]) for frame in frames}) > 1:  # by their senders
        Path("overheard").touch()
node.destroy_subscription(listening)
x_m, y_m = json.loads(Path("attack").read_text())
false = Beacon(1, State.PATROL, position=(x_m + 3, y_m, 0.0), pose_age_s=0.0)
false = protocol.encode(protocol.Report(false, ("rover0", "rover1"), sys.argv[1], 7, 1e6, ""))
orders = [frame for frame in frames if b"\x05order[" in bytes(frame.data)]
for frame in frames[-200:] + orders * 20:
    sealed.publish(frame)
    time.sleep(0.002)
for _ in range(30):
    plain.publish(false)
    for forged in (guesser.hello(), guesser.seal("order", b'["1", 0, "land"]')):
        sealed.publish(Lane.TEAM.topic.kind(data=forged))
    for client in clients:
        client.call_async(Trigger.Request())
    rclpy.spin_once(node, timeout_sec=0.1)
    time.sleep(0.1)
reached = plain.get_subscription_count() + sum(client.service_is_ready() for client in clients)
print(
    json.dumps(
        {"orders": len(orders), "reached": reached, "antennas": sealed.get_subscription_count()}
    )
)
