"""Bytes to and from UDP, TCP and serial ports, without blocking.

What cannot be sent at once is dropped: a set-point that waited in a queue would be a wrong one.
"""

import errno
import os
import select
import socket
from contextlib import suppress
from typing import Any, Protocol

import serial

from hexpatrol.errors import UserError
from hexpatrol.flight.link import Clock
from hexpatrol.locks import lock

Address = Any  # of a UDP peer; None on a stream
RECONNECT_S = 1.0
CONNECT_TIMEOUT_S = 3.0
TCP_SILENCE_S = 5.0  # a peer that lost power never closes its end
MAX_READS = 2000  # in one call, so that a flood cannot stall the safety layer
_BUFFER_BYTES = 65536


class Transport(Protocol):
    def read(self) -> list[tuple[bytes, Address]]: ...

    def write(self, data: bytes, address: Address) -> None: ...

    def close(self) -> None: ...


def _reserve(kind: str, address: Address) -> socket.socket:
    """Fails while anything else of ours on this computer calls that address.

    A vehicle may answer only its latest caller, so a pre-flight could take the link from a flight.
    """
    return lock(f"{kind} {address}")


class _Udp:
    def __init__(self, address: Address, listens: bool) -> None:
        self._reserved = _reserve("udpin" if listens else "udpout", address)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._listens = listens
        try:
            # Without SO_REUSEADDR, a second commander on this computer fails here.
            (self._socket.bind if listens else self._socket.connect)(address)
        except OSError:
            self.close()
            raise

    def read(self) -> list[tuple[bytes, Address]]:
        datagrams: list[tuple[bytes, Address]] = []
        with suppress(OSError):
            while len(datagrams) < MAX_READS:
                datagrams.append(self._socket.recvfrom(_BUFFER_BYTES))
        return datagrams

    def write(self, data: bytes, address: Address) -> None:
        with suppress(OSError):
            if not self._listens:
                self._socket.send(data)
            elif address is not None:
                self._socket.sendto(data, address)

    def close(self) -> None:
        self._socket.close()
        self._reserved.close()


class _Tcp:
    def __init__(self, address: Address, clock: Clock) -> None:
        self._address, self._clock = address, clock
        self._reserved = _reserve("tcp", address)
        self._connect()

    def _connect(self) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM)
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.connect_ex(self._address)
        self._give_up_s = self._clock() + CONNECT_TIMEOUT_S

    def read(self) -> list[tuple[bytes, Address]]:
        now_s = self._clock()
        try:
            data = self._socket.recv(_BUFFER_BYTES)
        except BlockingIOError:
            data = None
        except OSError:
            data = b""
        if data:
            self._give_up_s = now_s + TCP_SILENCE_S
            return [(data, None)]
        if data is not None:
            self._give_up_s = min(self._give_up_s, now_s + RECONNECT_S)
        if now_s >= self._give_up_s:
            self._hang_up()
            self._connect()
        return []

    def write(self, data: bytes, address: Address) -> None:
        with suppress(OSError):
            self._socket.send(data)

    def close(self) -> None:
        self._hang_up()
        self._reserved.close()

    def _hang_up(self) -> None:
        # Reset rather than flush, so that old set-points are never delivered late.
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
        self._socket.close()


class _Serial:
    def __init__(self, device: str, baud: int, clock: Clock) -> None:
        self._port = serial.Serial(device, baud, timeout=0, exclusive=True)
        self._clock = clock
        self._reopen_s = 0.0

    def read(self) -> list[tuple[bytes, Address]]:
        try:
            if not self._port.is_open and self._clock() >= self._reopen_s:
                self._reopen_s = self._clock() + RECONNECT_S
                self._port.open()  # a USB autopilot comes back after each battery swap
            return [(self._port.read(_BUFFER_BYTES), None)]
        except OSError:
            self._port.close()
            return []

    def write(self, data: bytes, address: Address) -> None:
        # pyserial's own write spins while the buffer is full.
        with suppress(OSError):
            if select.select([], [self._port], [], 0)[1]:
                os.write(self._port.fileno(), data)

    def close(self) -> None:
        self._port.close()


def open_transport(connection: str, clock: Clock) -> Transport:
    """`connection` is as the fleet file has checked it."""
    kind, _, rest = connection.partition(":")
    place, _, number = rest.rpartition(":")
    try:
        if kind == "serial":
            return _Serial(place, int(number), clock)
        address = socket.gethostbyname(place), int(number)
        return _Tcp(address, clock) if kind == "tcp" else _Udp(address, listens=kind == "udpin")
    except OSError as error:
        if error.errno in (errno.EADDRINUSE, errno.EAGAIN, errno.EBUSY):
            raise UserError(
                f"{connection} is in use. Is a flight or a ground station already running on it?"
            ) from None
        known = error.errno is not None and error.errno > 0
        reason = os.strerror(error.errno or 0) if known else error.strerror or error
        raise UserError(f"cannot open {connection}: {reason}") from None
    except ValueError as error:
        raise UserError(f"cannot open {connection}: {error}") from None
