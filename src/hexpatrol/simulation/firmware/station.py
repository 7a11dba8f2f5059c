"""The second link to a firmware: its true state comes over it, and parameters and faults go."""

import struct
import time
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.mavlink.codec import SIGNING_EPOCH_S
from hexpatrol.simulation.firmware.process import Endpoint

GROUND_STATION = 255, mavlink.MAV_COMP_ID_MISSIONPLANNER
ANSWER_S = 1.0  # of the firmware's time, which meanwhile runs ahead of the clock
_decoder = mavlink.MAVLink(None)  # without a key, it reads signed frames too


def decode(frame: bytes) -> Any:
    """None for what is not one whole message."""
    try:
        return _decoder.decode(bytearray(frame))
    except mavlink.MAVError:
        return None


class Station(MutableMapping[str, float]):
    """As a mapping, it holds the firmware's parameters. It lists those that it has met.

    `run_until(condition, limit_s)` lets the firmware run, and says whether the condition came true.
    """

    def __init__(
        self,
        system_id: int,
        bytewise_integers: bool,
        endpoint: Callable[[], Endpoint],
        run_until: Callable[[Callable[[], bool], float], bool],
    ) -> None:
        self.target = system_id, 1
        self._bytewise_integers = bytewise_integers
        self._endpoint, self._run_until = endpoint, run_until
        self._codec = mavlink.MAVLink(None)
        self.listeners: list[Callable[[Any], None]] = []  # each is given every message
        self._kinds: dict[str, int] = {}
        self._values: dict[str, float] = {}

    def send(self, message: Any, source: tuple[int, int] = GROUND_STATION) -> None:
        self._codec.srcSystem, self._codec.srcComponent = source
        self._endpoint().write(message.pack(self._codec))
        self._codec.seq = (self._codec.seq + 1) % 256

    def command(self, command: int, *parameters: float) -> None:
        padded = *parameters, *[0.0] * (7 - len(parameters))
        self.send(mavlink.MAVLink_command_long_message(*self.target, command, 0, *padded))

    def share_key(self, key: bytes) -> None:
        stamp = int((time.time() - SIGNING_EPOCH_S) * 100_000)
        self.send(mavlink.MAVLink_setup_signing_message(*self.target, key, stamp))
        signing = self._codec.signing
        signing.secret_key, signing.sign_outgoing, signing.timestamp = key, True, stamp

    def hear(self, message: Any) -> None:
        for listener in self.listeners:
            listener(message)
        if message.get_header().incompat_flags & mavlink.MAVLINK_IFLAG_SIGNED:
            # A firmware refuses a new sender whose stamps are a minute behind its own.
            stamp = int.from_bytes(message.get_msgbuf()[-12:-6], "little")
            self._codec.signing.timestamp = max(self._codec.signing.timestamp, stamp)
        if message.get_type() == "PARAM_VALUE":
            name, value = message.param_id, message.param_value
            self._kinds[name] = message.param_type
            if self._is_bytewise(name):  # not through a float, which would change a NaN's bits
                value = struct.unpack_from("<i", message.get_payload().ljust(4, b"\0"))[0]
            self._values[name] = value if isinstance(value, int) else float(f"{value:.7g}")

    def post(self, name: str, value: float) -> None:
        """Set a parameter without waiting. A firmware with bytewise integers takes a float only."""
        kind = self._kinds.get(name, mavlink.MAV_PARAM_TYPE_REAL32)
        if self._is_bytewise(name):
            value = struct.unpack("<f", struct.pack("<i", round(value)))[0]
        self.send(mavlink.MAVLink_param_set_message(*self.target, name.encode(), value, kind))

    def __getitem__(self, name: str) -> float:
        request = mavlink.MAVLink_param_request_read_message(*self.target, name.encode(), -1)
        return self._ask(name, lambda: self.send(request))

    def __setitem__(self, name: str, value: float) -> None:
        if name not in self._kinds:
            self[name]  # for its type
        self._ask(name, lambda: self.post(name, value))

    def __delitem__(self, name: str) -> None:
        raise TypeError("a firmware's parameter cannot be removed")

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._kinds))

    def __len__(self) -> int:
        return len(self._kinds)

    def _ask(self, name: str, send: Callable[[], None]) -> float:
        sent = False

        def answered() -> bool:
            nonlocal sent
            if not sent:  # only now is the firmware sure to be up, and ours alone
                self._values.pop(name, None)
                send()
                sent = True
            return name in self._values

        if not self._run_until(answered, ANSWER_S):
            raise KeyError(name)
        return self._values[name]

    def _is_bytewise(self, name: str) -> bool:
        kind = self._kinds.get(name, mavlink.MAV_PARAM_TYPE_REAL32)
        return self._bytewise_integers and kind != mavlink.MAV_PARAM_TYPE_REAL32
