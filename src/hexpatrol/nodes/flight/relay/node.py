"""Forwards a flight's topics and orders between this computer and the others."""

import hashlib
import json
import socket
import time
from collections import deque
from functools import partial
from itertools import product
from typing import Any

from rclpy.serialization import deserialize_message
from std_msgs.msg import String
from std_srvs.srv import Trigger

from hexpatrol.flight.beacon import SILENCE_S
from hexpatrol.flight.link import NEVER
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import OK, WARN, Health
from hexpatrol.nodes.flight import protocol
from hexpatrol.nodes.flight.attendant import Attendant
from hexpatrol.nodes.flight.names import VEHICLE_SERVICES
from hexpatrol.nodes.flight.relay.antenna import Lane
from hexpatrol.nodes.flight.relay.channel import ANSWER, ORDER, Channel
from hexpatrol.nodes.flight.relay.role import RelayRole
from hexpatrol.nodes.flight.relay.seals import Letter
from hexpatrol.nodes.names import agent_name, join
from hexpatrol.nodes.patrol import shared_data
from hexpatrol.nodes.settings import describe, pick
from hexpatrol.nodes.topics import Topic

_COMMANDS = topics.CLAIM, topics.INTENT, topics.CMD_VEL
_DISPLAY = topics.ODOMETRY, topics.FIX, topics.BATTERY_STATE
_MAX_AGES_S = {Lane.DISPLAY: SILENCE_S, Lane.FROM_WORLD: 5, Lane.TO_WORLD: 5}
_RUN_AGE_S = 60.0  # with a terrain it is large
_RUN_AGAIN_S = 3.0
_REMEMBERED = 1_000


def _digest(raw: bytes) -> str:
    return hashlib.sha256(deserialize_message(raw, String).data.encode()).hexdigest()[:16]


class RelayNode(Attendant):
    """Links the nodes of this computer to those of the flight's other computers."""

    def __init__(self, **placement: Any) -> None:
        super().__init__("relay", describe(RelayRole), **placement)
        self._role = role = pick(RelayRole, self.given)
        heard = [Lane.TO_WORLD, Lane.DISPLAY] if role.world else [Lane.FROM_WORLD]
        self._channel = Channel(self, role.keys, [Lane.TEAM, *heard])
        self._brought: deque[str] = deque(maxlen=_REMEMBERED)
        self._answers: dict[str, bytes | None] = {}  # by order; None until the vehicle has given it
        self._run, self._run_digest, self._run_sent_s = b"", "", NEVER

        elsewhere = [agent for agent in range(role.vehicles) if agent not in role.here]
        self._link_team()
        self._link_world(elsewhere if role.world else list(role.here))
        self._vehicle_clients = {
            (agent, call.value): self.create_client(Trigger, join(agent_name(agent), call.value))
            for agent, call in product(role.here, VEHICLE_SERVICES)
        }
        self._channel.listen(ORDER, self._on_order)
        for agent, call in product(elsewhere, VEHICLE_SERVICES):
            service = join(agent_name(agent), call.value)
            self.serve_later(service, partial(self._channel.order, agent, call))

    def waits_for(self, agent: int) -> bool:
        return self._role.world or agent in self._role.here

    def _carry(self, topic: Topic, lane: Lane, outward: bool) -> None:
        if outward:
            topic.subscribe(self, partial(self._channel.send, lane, topic.name), raw=True)
        else:
            publish, max_age_s = topic.publisher(self).publish, _MAX_AGES_S[lane]
            self._channel.listen(topic.name, lambda letter: publish(letter.content), max_age_s)

    def _link_team(self) -> None:
        """These go both ways, so what we have brought must not be sent back."""

        def bring(publisher: Any, letter: Letter) -> None:
            message = String(data=letter.content.decode())
            if letter.subject == protocol.BEACONS.name and (
                report := protocol.read_report(message.data)
            ):
                age_s = report.beacon.pose_age_s + max(letter.age_s, 0.0)  # it has aged on its way
                beacon = report.beacon._replace(pose_age_s=age_s)
                message = protocol.encode(report._replace(beacon=beacon))
            self._brought.append(message.data)
            publisher.publish(message)

        def send(subject: str, message: String) -> None:
            if message.data not in self._brought:
                self._channel.send(Lane.TEAM, subject, message.data.encode())

        for topic in (protocol.BEACONS, protocol.PULSE, protocol.REQUESTS, protocol.RECEIPTS):
            self._channel.listen(topic.name, partial(bring, topic.publisher(self)))
            topic.subscribe(self, partial(send, topic.name))

    def _link_world(self, agents: list[int]) -> None:
        """For the `agents` that are not on the world's computer."""
        world = self._role.world
        for topic in (*shared_data.TOPICS, *map(topics.OBSERVATION.of_agent, agents)):
            self._carry(topic, Lane.FROM_WORLD, world)
        for agent in agents:
            for topic in _COMMANDS:
                self._carry(topic.of_agent(agent), Lane.TO_WORLD, not world)
            for topic in _DISPLAY:
                self._carry(topic.of_agent(agent), Lane.DISPLAY, not world)
        self._carry(topics.DIAGNOSTICS, Lane.DISPLAY, not world)
        if world:
            topics.RUN.subscribe(self, self._keep_run, raw=True)
            self.every(0.25, self._offer_run)
        else:
            self._run_publisher, self._channel.note = topics.RUN.publisher(self), ""
            self._channel.listen(topics.RUN.name, self._bring_run, _RUN_AGE_S)

    # The run is latched, so each computer says in its hellos which one it has.

    def _keep_run(self, raw: bytes) -> None:
        self._run, self._run_digest, self._run_sent_s = raw, _digest(raw), NEVER

    def _offer_run(self) -> None:
        now_s = time.monotonic()
        lacking = set(self._channel.seals.notes) - {None, self._run_digest}
        if self._run and lacking and now_s - self._run_sent_s > _RUN_AGAIN_S:
            self._run_sent_s = now_s
            self._channel.send(Lane.FROM_WORLD, topics.RUN.name, self._run)

    def _bring_run(self, letter: Letter) -> None:
        if (digest := _digest(letter.content)) != self._channel.note:
            self._channel.note = digest
            self._run_publisher.publish(letter.content)

    def _on_order(self, letter: Letter) -> None:
        """An order is repeated until it is answered, and obeyed once."""
        number, agent, call = json.loads(letter.content)
        client = self._vehicle_clients.get((agent, call))

        def pass_on(future: Any) -> None:
            reply = future.result()
            self._answers[number] = answer = json.dumps(
                [number, reply.success, reply.message]
            ).encode()
            self._channel.send(Lane.TEAM, ANSWER, answer)

        if answer := self._answers.get(number):
            self._channel.send(Lane.TEAM, ANSWER, answer)
        elif number not in self._answers and client and client.service_is_ready():
            self._answers[number] = None
            if len(self._answers) > _REMEMBERED:
                del self._answers[next(iter(self._answers))]
            client.call_async(Trigger.Request()).add_done_callback(pass_on)

    def health(self) -> list[Health]:
        seals = self._channel.seals
        peers, values = len(seals.notes), {"forgeries": seals.forgeries}
        name = f"{self.get_fully_qualified_name()} on {socket.gethostname()}"
        return [Health(name, OK if peers else WARN, f"in touch with {peers} others", values)]

    def close(self) -> None:
        self._channel.close()
        super().close()
