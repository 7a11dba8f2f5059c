"""The link under test, between a firmware's own network and a connection on this computer."""

import random
from collections import Counter
from collections.abc import Iterable

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator.radios import Radio
from hexpatrol.flight.emulator.vehicle import is_order
from hexpatrol.flight.mavlink.port import Frame
from hexpatrol.simulation.firmware.station import decode


class Relay:
    def __init__(self, system_id: int, radio: Radio, seed: int) -> None:
        self.system_id, self.radio = system_id, radio
        self.link_cut = False
        self.loss = 0.0
        self.link_bytes = 0
        self.orders = 0
        self.heard: Counter[str] = Counter()
        self._random = random.Random(seed)

    def uplink(self, frames: Iterable[Frame]) -> list[bytes]:
        """The frames that reach the firmware."""
        passed = []
        for frame in frames:
            message = decode(frame.data)
            if message is None or getattr(message, "target_system", 0) not in (0, self.system_id):
                continue
            self.link_bytes += len(frame.data)
            if self._gets_through():
                self.heard[mavlink.mavlink_map[frame.message_id].msgname] += 1
                self.orders += is_order(message)
                passed.append(frame.data)
        return passed

    def downlink(self, datagrams: Iterable[bytes]) -> None:
        """Both firmwares send one message in a datagram."""
        for data in datagrams:
            self.link_bytes += len(data)
            if self._gets_through():
                self.radio.write(data)

    def _gets_through(self) -> bool:
        return not self.link_cut and self._random.random() >= self.loss
