"""The vehicles' ends of their connections. All of them stay on this machine."""

import os
import socket
import tty
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from hexpatrol.flight.fleet import Autopilot, Fleet

LOOPBACK = "127.0.0.1"
MAX_PEERS = 4
MAX_READS = 1000  # at one time, so that a flood cannot stop the physics


class Radio(Protocol):
    connection: str  # what a client gives to reach it

    def read(self) -> list[bytes]: ...

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...


def _bound(kind: int) -> socket.socket:
    endpoint = socket.socket(socket.AF_INET, kind)
    endpoint.bind((LOOPBACK, 0))
    endpoint.setblocking(False)
    return endpoint


def free_udp_port() -> int:
    with _bound(socket.SOCK_DGRAM) as probe:
        return int(probe.getsockname()[1])


class UdpRadio:
    """Sends to `client_port` as PX4 SITL does or, without one, answers whoever calls."""

    def __init__(self, client_port: int | None = None) -> None:
        self._socket = _bound(socket.SOCK_DGRAM)
        self._peers = [(LOOPBACK, client_port)] if client_port else []
        self.connection = (
            f"udpin:{LOOPBACK}:{client_port}"
            if client_port
            else f"udpout:{LOOPBACK}:{self._socket.getsockname()[1]}"
        )

    def read(self) -> list[bytes]:
        datagrams: list[bytes] = []
        with suppress(OSError):
            while len(datagrams) < MAX_READS:
                data, peer = self._socket.recvfrom(4096)
                datagrams.append(data)
                if peer not in self._peers:
                    self._peers = [*self._peers, peer][-MAX_PEERS:]
        return datagrams

    def write(self, data: bytes) -> None:
        for peer in self._peers:
            with suppress(OSError):
                self._socket.sendto(data, peer)

    def close(self) -> None:
        self._socket.close()


class TcpRadio:
    """Serves its latest client, on a port of its own as ArduPilot SITL does."""

    def __init__(self) -> None:
        self._listener = _bound(socket.SOCK_STREAM)
        self._listener.listen()
        self._client: socket.socket | None = None
        self.connection = f"tcp:{LOOPBACK}:{self._listener.getsockname()[1]}"

    def read(self) -> list[bytes]:
        with suppress(BlockingIOError):
            client, _ = self._listener.accept()
            client.setblocking(False)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.hang_up()
            self._client = client
        with suppress(OSError):
            return [self._client.recv(65536)] if self._client else []
        return []

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            if self._client:
                self._client.send(data)

    def hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def close(self) -> None:
        self.hang_up()
        self._listener.close()


class SerialRadio:
    """A pseudo-terminal."""

    def __init__(self) -> None:
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        self.connection = f"serial:{os.ttyname(self._theirs)}:921600"

    def read(self) -> list[bytes]:
        with suppress(OSError):
            return [os.read(self._ours, 65536)]
        return []

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            os.write(self._ours, data)

    def close(self) -> None:
        os.close(self._ours)
        os.close(self._theirs)


class Radios:
    """`of` holds the radio of each vehicle, and `fleet` is the given one, connected to them.

    Each connection keeps its kind, and those that were shared stay shared. Signing keys are left
    out, and a vehicle that lacks a system id or an autopilot is given one.
    """

    def __init__(self, fleet: Fleet, autopilot: Autopilot) -> None:
        self._shared: dict[str, Radio] = {}
        self._client_ports: dict[str, int] = {}
        self.of = [self._radio(v.connection or f"udpout:{v.name}") for v in fleet.vehicles]
        self._open = set(self.of)
        vehicles = tuple(
            vehicle.model_copy(
                update={
                    "connection": radio.connection,
                    "signing_key_file": None,
                    "autopilot": vehicle.autopilot or autopilot,
                    "system_id": vehicle.system_id or index + 1,
                }
            )
            for index, (vehicle, radio) in enumerate(zip(fleet.vehicles, self.of, strict=True))
        )
        datum_amsl_m = fleet.datum_amsl_m or 0.0
        self.fleet = fleet.model_copy(update={"vehicles": vehicles, "datum_amsl_m": datum_amsl_m})

    def close(self) -> None:
        while self._open:
            self._open.pop().close()

    def _radio(self, connection: str) -> Radio:
        kind = connection.partition(":")[0]
        if kind == "udpin":  # each vehicle calls from a socket of its own
            return UdpRadio(self._client_ports.setdefault(connection, free_udp_port()))
        if connection not in self._shared:
            kinds: dict[str, Callable[[], Radio]] = {"tcp": TcpRadio, "serial": SerialRadio}
            self._shared[connection] = kinds.get(kind, UdpRadio)()
        return self._shared[connection]
