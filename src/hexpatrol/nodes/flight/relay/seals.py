"""Proves that a message comes from a holder of the key, and is new. Needs no ROS.

A frame carries its sender's random id and a stamp of the sender's own clock, under HMAC-SHA256.
Stamps must rise, so no frame counts twice. The computers' clocks need not agree: each hello echoes
the newest stamp that its sender has heard from us, which shows how old any of its frames can be.
Nothing counts before such an echo, so neither does a frame from before our start.
"""

import hmac
import json
import secrets
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

HELLO = "hello"
MAX_PEERS = 100
_HEAD = struct.Struct("<16sqB")  # the sender, its stamp, and the length of the subject
_MAC_BYTES = 32
_S = 10**9
_HELLO_AGE_NS = 2 * _S
_FORGET_NS = 120 * _S  # far longer than any frame may be on its way
_DRIFT = 1e-3  # of one clock against another, at most


class Letter(NamedTuple):
    subject: str
    content: bytes
    age_s: float  # at most


@dataclass
class _Peer:
    hello_ns: int = -1  # the stamp of its newest hello
    heard_ns: int = 0  # when that came
    first_ns: int | None = None  # the stamp of the hello that proved it alive
    offset_ns: int = 0  # added to a stamp, the earliest time here at which that was made
    offset_set_ns: int = 0
    note: Any = None
    stamps_ns: dict[str, int] = field(default_factory=dict)


def _uptime_ns() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)  # it runs on while a laptop sleeps


class Seals:
    def __init__(self, key: bytes, flight: str, clock_ns: Callable[[], int] = _uptime_ns) -> None:
        """`flight` keeps apart two flights that have one key."""
        self._key = hmac.digest(key, f"hexpatrol relay 1 {flight}".encode(), "sha256")
        self._now_ns, self._id, self._stamp_ns = clock_ns, secrets.token_bytes(16), 0
        self._peers: dict[bytes, _Peer] = {}
        self.forgeries = 0

    def seal(self, subject: str, content: bytes) -> bytes:
        self._stamp_ns, name = max(self._now_ns(), self._stamp_ns + 1), subject.encode()
        body = _HEAD.pack(self._id, self._stamp_ns, len(name)) + name + content
        return body + hmac.digest(self._key, body, "sha256")

    def hello(self, note: Any = None) -> bytes:
        """Send one at least every second. The peers get `note` in their `notes`."""
        now_ns = self._now_ns()
        self._peers = {k: p for k, p in self._peers.items() if now_ns - p.heard_ns < _FORGET_NS}
        echoes = {
            sender.hex(): peer.hello_ns + now_ns - peer.heard_ns
            for sender, peer in self._peers.items()
            if now_ns - peer.heard_ns < _HELLO_AGE_NS
        }
        return self.seal(HELLO, json.dumps({"echoes": echoes, "note": note}).encode())

    @property
    def notes(self) -> list[Any]:
        """One from each peer that is in touch now."""
        now_ns, proven = self._now_ns(), (p for p in self._peers.values() if p.first_ns is not None)
        return [p.note for p in proven if now_ns - p.hello_ns - p.offset_ns < _HELLO_AGE_NS]

    def open(self, frame: bytes) -> Letter | None:
        """None for a hello, and for a frame that is forged, repeated or from an unproven sender."""
        body, mac = frame[:-_MAC_BYTES], frame[-_MAC_BYTES:]
        if not hmac.compare_digest(mac, hmac.digest(self._key, body, "sha256")):
            self.forgeries += 1
            return None
        sender, stamp_ns, length = _HEAD.unpack_from(body)
        subject, content = body[_HEAD.size :][:length].decode(), body[_HEAD.size + length :]
        if subject == HELLO and sender != self._id:
            self._hear_hello(sender, stamp_ns, json.loads(content))
            return None
        peer = self._peers.get(sender)
        if peer is None or peer.first_ns is None:
            return None
        if stamp_ns <= peer.stamps_ns.get(subject, peer.first_ns):
            return None
        peer.stamps_ns[subject] = stamp_ns
        return Letter(subject, content, (self._now_ns() - stamp_ns - peer.offset_ns) / _S)

    def _hear_hello(self, sender: bytes, stamp_ns: int, hello: dict[str, Any]) -> None:
        if sender not in self._peers and len(self._peers) >= MAX_PEERS:
            self._forget_one()
        peer, now_ns = self._peers.setdefault(sender, _Peer()), self._now_ns()
        if stamp_ns <= peer.hello_ns:
            return
        peer.hello_ns, peer.heard_ns, peer.note = stamp_ns, now_ns, hello["note"]
        if (echo_ns := hello["echoes"].get(self._id.hex())) is None:
            return
        offset_ns = echo_ns - stamp_ns
        if peer.first_ns is None:
            if now_ns - echo_ns > _HELLO_AGE_NS:  # or an old hello would bring back old frames
                return
            peer.first_ns = stamp_ns
        elif offset_ns < peer.offset_ns - _DRIFT * (now_ns - peer.offset_set_ns):
            return  # our hello was slow on its way
        peer.offset_ns, peer.offset_set_ns = offset_ns, now_ns

    def _forget_one(self) -> None:
        """Replayed hellos of past flights prove nothing, so they push out only each other."""
        peers = self._peers
        del peers[min(peers, key=lambda k: (peers[k].first_ns is not None, peers[k].heard_ns))]
