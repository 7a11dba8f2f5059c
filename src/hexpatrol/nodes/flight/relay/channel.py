"""A computer's end of the sealed channel: messages by subject, and orders with their answers."""

import json
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NamedTuple

from hexpatrol.flight.beacon import SILENCE_S, Call, Signal
from hexpatrol.flight.reasons import Code, refuse
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.flight.protocol import answer_text
from hexpatrol.nodes.flight.relay import antenna
from hexpatrol.nodes.flight.relay.antenna import Lane
from hexpatrol.nodes.flight.relay.keys import read_key
from hexpatrol.nodes.flight.relay.seals import Letter, Seals
from hexpatrol.nodes.process.network import USERS_ENVIRONMENT
from hexpatrol.nodes.reservations import ros_domain

ORDER, ANSWER = "order", "answer"
_POLL_S = 0.01
_HELLO_S = 0.25
_INSISTING_S = 3.5  # with its way there, less than a client waits: none is obeyed after that
_FRAMES_A_POLL = 500

Respond = Callable[[bool, str], None]


class _Order(NamedTuple):
    content: bytes
    until_s: float
    respond: Respond
    topic: object  # of two orders with one topic, only the newer is repeated


def _own_addresses() -> set[str]:
    routes = Path("/proc/self/net/fib_trie").read_text(encoding="ascii")
    return set(re.findall(r"(\S+)\s+/32 host LOCAL", routes))


class Channel:
    def __init__(self, node: HexNode, keys: Path, lanes: Iterable[Lane]) -> None:
        """`lanes` are those to listen to."""
        self._node, namespace = node, node.get_namespace()
        domain = ros_domain()
        self.seals = Seals(read_key(keys), f"{int(domain)} {namespace}")
        self.note: Any = None  # for our hellos
        self._listeners: dict[str, tuple[Callable[[Letter], None], float]] = {}
        self._orders: dict[str, _Order] = {}
        self._newest: dict[object, str] = {}
        self._forgeries = 0
        self._command = [namespace, *(lane.name for lane in lanes)]
        self._environment = USERS_ENVIRONMENT | {
            "ROS_DOMAIN_ID": domain,
            "OPENBLAS_NUM_THREADS": "1",
        }
        self._start_antenna()
        self.listen(ANSWER, self._on_answer)
        node.every(_POLL_S, self._poll)
        node.every(_HELLO_S, self._repeat)
        node.every(1.0, self._mind_addresses)

    def listen(
        self, subject: str, callback: Callable[[Letter], None], max_age_s: float = SILENCE_S
    ) -> None:
        self._listeners[subject] = callback, max_age_s

    def send(self, lane: Lane, subject: str, content: bytes) -> None:
        self._transmit(lane, self.seals.seal(subject, content))

    def order(self, agent: int, call: Call, respond: Respond) -> None:
        """Call a vehicle's service on its own computer. `respond` gets the answer."""
        number = secrets.token_hex(16)
        content = json.dumps([number, agent, call.value]).encode()
        self._newest[topic := (agent, call is Signal.UNLOCK_KILL)] = number
        self._orders[number] = _Order(content, time.monotonic() + _INSISTING_S, respond, topic)
        self.send(Lane.TEAM, ORDER, content)

    def close(self) -> None:
        self._pipe.close()
        with suppress(subprocess.TimeoutExpired):
            self._antenna.wait(3)
        self._antenna.kill()

    def _start_antenna(self) -> None:
        self._addresses = _own_addresses()
        self._pipe, far_end = Pipe()
        with far_end:
            self._antenna = subprocess.Popen(
                [sys.executable, "-m", antenna.__name__, str(far_end.fileno()), *self._command],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                start_new_session=True,  # it ends with its pipe, and not at Ctrl-C
            )

    def _mind_addresses(self) -> None:
        """Fast DDS uses only those that it found at its start, which may be before Wi-Fi's."""
        if not self.seals.notes and _own_addresses() - self._addresses:
            self._node.get_logger().info("this computer has a new address: searching again")
            self.close()
            self._start_antenna()

    def _transmit(self, lane: Lane, frame: bytes) -> None:
        with suppress(OSError):  # the next poll finds out
            self._pipe.send_bytes(bytes([lane]) + frame)

    def _on_answer(self, letter: Letter) -> None:
        number, accepted, text = json.loads(letter.content)
        if order := self._orders.pop(number, None):
            order.respond(accepted, text)

    def _repeat(self) -> None:
        self._transmit(Lane.TEAM, self.seals.hello(self.note))
        now_s = time.monotonic()
        for number, order in list(self._orders.items()):
            if now_s > order.until_s + SILENCE_S:
                self._orders.pop(number).respond(False, answer_text(refuse(Code.NO_ANSWER)))
            elif now_s < order.until_s and self._newest[order.topic] == number:
                self.send(Lane.TEAM, ORDER, order.content)
        if self.seals.forgeries > self._forgeries:
            self._forgeries = self.seals.forgeries
            self._node.get_logger().warning(
                "ignoring a computer that does not have this flight's keys",
                throttle_duration_sec=30.0,
            )

    def _poll(self) -> None:
        for _ in range(_FRAMES_A_POLL):
            try:
                if not self._pipe.poll():
                    return
                letter = self.seals.open(self._pipe.recv_bytes())
            except (EOFError, OSError):
                self._node.give_up("the process that links this computer to the others has ended")
                return
            if letter and letter.subject in self._listeners:
                callback, max_age_s = self._listeners[letter.subject]
                if letter.age_s <= max_age_s:
                    callback(letter)
