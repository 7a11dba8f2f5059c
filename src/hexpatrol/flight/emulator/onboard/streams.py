"""Which messages are due, and how a port's rate budget slows them."""

import math
from collections.abc import Mapping

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.emulator.onboard.px4_port import BALLAST

_FRAME_B = 12
_CONSTANT_RATE = (0, 4, 246)  # HEARTBEAT, PING and ADSB_VEHICLE
_LEAST_SHARE = 0.05


class Streams:
    def __init__(self, default_rates_hz: Mapping[int, float], budget_b_s: float | None) -> None:
        self._defaults_hz, self._budget_b_s = default_rates_hz, budget_b_s
        self._rates_hz = dict(default_rates_hz)
        self._due_s: dict[int, float] = {}
        self._empty: set[int] = set()
        self._plan()

    def set_interval(self, message_id: int, interval_us: float) -> None:
        """A negative interval stops the stream, and zero restores its default."""
        self._rates_hz.pop(message_id, None)
        self._due_s.pop(message_id, None)
        if interval_us > 0:
            self._rates_hz[message_id] = 1e6 / interval_us
        elif interval_us == 0 and message_id in self._defaults_hz:
            self._rates_hz[message_id] = self._defaults_hz[message_id]
        self._plan()

    def count_as_empty(self, message_id: int, empty: bool) -> None:
        """A stream with nothing to send takes none of the budget."""
        if empty != (message_id in self._empty):
            self._empty ^= {message_id}
            self._plan()

    def due(self, now_s: float) -> list[int]:
        due = []
        for message_id, interval_s in self._intervals_s.items():
            due_s = self._due_s.get(message_id, -math.inf)
            if now_s >= due_s - 1e-6:
                late = now_s - due_s >= interval_s
                self._due_s[message_id] = (now_s if late else due_s) + interval_s
                due.append(message_id)
        return due

    def _plan(self) -> None:
        """Over its budget, PX4 slows all streams by one factor."""
        share = 1.0
        if self._budget_b_s is not None:
            loads_b_s = {
                message_id: rate_hz * _counted_b(message_id)
                for message_id, rate_hz in self._rates_hz.items()
                if message_id not in self._empty
            }
            constant_b_s = sum(loads_b_s.pop(message_id, 0) for message_id in _CONSTANT_RATE)
            share = (self._budget_b_s - constant_b_s) / max(1.0, sum(loads_b_s.values()))
            share = max(_LEAST_SHARE, min(1.0, share))
        self._intervals_s = {
            message_id: 1 / (rate_hz if message_id in _CONSTANT_RATE else rate_hz * share)
            for message_id, rate_hz in self._rates_hz.items()
        }


def _counted_b(message_id: int) -> int:
    """The budget counts a message's size before its trailing zeros are trimmed."""
    if message_id in BALLAST:
        return BALLAST[message_id].counted_b
    return int(mavlink.mavlink_map[message_id].unpacker.size) + _FRAME_B
