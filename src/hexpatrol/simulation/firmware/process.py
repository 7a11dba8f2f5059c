"""One run of a SITL program in its sandbox, which moves on only when it is told to."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hexpatrol.errors import UserError
from hexpatrol.flight.emulator.radios import LOOPBACK

# Every instance has a network to itself, so all use the same ports.
LINK_PORT, STATION_PORT = 14540, 14550
LOG_LINES = 12
_PASSED_ON = ("PATH", "LD_LIBRARY_PATH")  # a stray PX4_* variable would change the vehicle


class Launch(NamedTuple):
    command: Sequence[str]
    environment: Mapping[str, str]
    needed: Sequence[Path]  # the files and folders that it reads, besides its own folder


class Endpoint:
    """Our end of one of the firmware's UDP links. It answers whoever called last."""

    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.socket.setblocking(False)
        self.socket.set_inheritable(False)
        self._peer: tuple[str, int] | None = None

    def read(self) -> list[bytes]:
        datagrams = []
        with suppress(BlockingIOError):
            while True:
                data, self._peer = self.socket.recvfrom(65536)
                datagrams.append(data)
        return datagrams

    def write(self, data: bytes, port: int | None = None) -> None:
        if peer := (LOOPBACK, port) if port else self._peer:
            self.socket.sendto(data, peer)


class Process:
    """The kernel stops the firmware at each datagram that it sends to `station`.

    So it cannot run on while we wait for a processor, however fast its simulator is.
    """

    def __init__(self, title: str, launch: Launch, folder: Path, log: Path) -> None:
        self._title, self._log = title, log
        self.lifeline, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        job = {
            "command": launch.command,
            "folder": str(folder),
            "needed": [str(path) for path in (folder, *launch.needed)],
            "ports": [LINK_PORT, STATION_PORT],
        }
        self.lifeline.send(json.dumps(job).encode())
        inherited = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        with theirs, self._log.open("ab") as output:
            self._sandbox = subprocess.Popen(
                [sys.executable, "-I", "-S", str(Path(__file__).with_name("sandbox.py"))],
                stdin=theirs.fileno(),
                stdout=output,
                stderr=output,
                env={**inherited, **launch.environment},
                start_new_session=True,  # a terminal's Ctrl-C is for us alone
            )
        answer, descriptors, _, _ = socket.recv_fds(self.lifeline, 64, 2)
        self._endpoints = [Endpoint(descriptor) for descriptor in descriptors]
        if not answer:
            self.close()
            raise self.failure("could not start")
        self.pid = int(answer)
        self.link, self.station = self._endpoints
        gate = self.station.socket
        fcntl.fcntl(gate, fcntl.F_SETOWN, self.pid)
        fcntl.fcntl(gate, fcntl.F_SETSIG, signal.SIGSTOP)
        fcntl.fcntl(gate, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)

    def resume(self) -> None:
        with suppress(ProcessLookupError):  # the lifeline tells of that
            os.kill(self.pid, signal.SIGCONT)

    def death(self) -> UserError:
        """Call it once `lifeline` is readable."""
        return self.failure(self.lifeline.recv(64).decode() or "was killed")

    def failure(self, what: str) -> UserError:
        lines = self._log.read_text(errors="replace").splitlines()[-LOG_LINES:]
        tail = "".join(f"\n  {''.join(filter(str.isprintable, line))}" for line in lines)
        log = f"Its log, {self._log}, ends:{tail}" if lines else "It printed nothing."
        return UserError(f"{self._title} {what}. {log}")

    def close(self) -> None:
        for endpoint in self._endpoints:
            endpoint.socket.close()
        with suppress(OSError):
            self.lifeline.shutdown(socket.SHUT_RDWR)  # a forked child may hold a copy
        self.lifeline.close()
        self._sandbox.wait()
