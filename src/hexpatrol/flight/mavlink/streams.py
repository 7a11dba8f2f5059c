"""Which messages a vehicle streams to us, and how often, on a fast link and on a thin one."""

from collections import Counter
from itertools import pairwise
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.link import NEVER
from hexpatrol.flight.mavlink.channel import PAYLOAD_IDS, Channel
from hexpatrol.flight.mavlink.status import Status

THIN_BUDGET_B_S = 900  # for one vehicle, both ways together, signed or not
THIN_BAUD = 115_200
THIN_SETPOINT_HZ = 4.0
POSITION = mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT
_TEXT = mavlink.MAVLINK_MSG_ID_STATUSTEXT
_TEXT_HZ = 20.0  # on PX4
_RATES_HZ = {  # on a fast link, and on a thin one
    mavlink.MAVLINK_MSG_ID_SYS_STATUS: (2.0, 2 / 3),
    mavlink.MAVLINK_MSG_ID_GPS_RAW_INT: (2.0, 1.0),
    mavlink.MAVLINK_MSG_ID_SCALED_PRESSURE: (1.0, 0.2),
    mavlink.MAVLINK_MSG_ID_ATTITUDE: (2.0, 0.4),
    POSITION: (10.0, 4.0),
    mavlink.MAVLINK_MSG_ID_RC_CHANNELS: (2.0, 0.1),
    mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: (2.0, 2 / 3),
}
_ESTIMATOR_RATES_HZ = 2.0, 1.0
# Heartbeats, parameters, missions, acknowledgements, radios, text and events are no streams.
_NOT_STREAMS = frozenset({0, 22, 40, 44, 47, 51, 73, 77, 109, 253, 410, 411})
_ANSWERS = PAYLOAD_IDS - {mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS}  # nor are these
_WINDOW_S = 2.0
_MAX_BACKOFF = 16
_STOP_ATTEMPTS, _STOPS_AT_ONCE, _SWEEP_S = 4, 16, 1.0
_STARVED_SHARE, _STARVED_WINDOWS = 0.45, 3


class Streams:
    """A reboot or a ground station on the same link resets the rates, so they are measured."""

    def __init__(self, channel: Channel, status: Status, thin: bool | None) -> None:
        """With `thin` left open, a slow serial port, a radio or a starved position settles it."""
        self._channel, self._status, self._stated = channel, status, thin is not None
        self.thin = bool(thin) if self._stated else channel.port.baud <= THIN_BAUD
        self.position_rate_hz = 0.0  # over the latest window
        self._starved = 0
        self._changed: set[int] = set()
        self._released = False
        self.restart()

    @property
    def lag_s(self) -> float:
        """What slower positions and set-points add to a reaction, beyond those of a fast link."""
        fast_hz, thin_hz = _RATES_HZ[POSITION]
        if self.thin:
            return 1 / thin_hz - 1 / fast_hz + 1 / THIN_SETPOINT_HZ
        return 1 / min(fast_hz, max(thin_hz, self.position_rate_hz)) - 1 / fast_hz

    def restart(self) -> None:
        """Ask for everything at once, as of a vehicle that is new or has rebooted."""
        self._counts: Counter[int] = Counter()
        self._stamps_ms: list[int] = []
        self._began_s: dict[int, float] = {}
        self._backoff: dict[int, int] = {}
        self._stops: Counter[int] = Counter()
        self._swept_s = NEVER

    def count(self, message: Any) -> None:
        self._counts[message.get_msgId()] += 1
        if message.get_msgId() == POSITION:
            self._stamps_ms.append(message.time_boot_ms)

    def release(self) -> None:
        """Give every stream that we have changed its default rate, and change no more."""
        self._released = True
        for message_id in sorted(self._changed):
            self._ask(message_id, 0)

    def keep(self, now_s: float) -> None:
        if self._released:
            return
        wanted = {**_RATES_HZ, self._status.profile.estimator_message: _ESTIMATOR_RATES_HZ}
        if not (self._began_s or self.thin) and _TEXT in self._status.profile.unseen_streams:
            # Left slowed by an earlier pre-flight, it would hide that the port is thin.
            self._ask(_TEXT, 1e6 / _TEXT_HZ)
        for message_id, rates_hz in wanted.items():
            self._keep_one(message_id, rates_hz[self.thin], now_s)
        choked = self._channel.port.radio_heard or self._starved >= _STARVED_WINDOWS
        if choked and not (self.thin or self._stated or self._status.armed):
            self.thin = True
            self.restart()
        if self.thin and now_s - self._swept_s >= _SWEEP_S:
            self._swept_s = now_s
            self._stop_all_but({*wanted, *_NOT_STREAMS, *_ANSWERS})

    def _keep_one(self, message_id: int, rate_hz: float, now_s: float) -> None:
        elapsed_s = now_s - self._began_s.get(message_id, NEVER)
        backoff = self._backoff.get(message_id, 1)
        if elapsed_s < backoff * max(_WINDOW_S, 3 / rate_hz) - 1e-3:
            return
        first, count = message_id not in self._began_s, self._counts.pop(message_id, 0)
        share = count / elapsed_s / rate_hz
        if share < 0.55 or (self.thin and share > 1.4):
            self._ask(message_id, 1e6 / rate_hz)
        self._began_s[message_id] = now_s
        # Some are never sent, as RC_CHANNELS without a transmitter.
        optional = message_id in (29, 65) and not (first or count)
        self._backoff[message_id] = min(2 * backoff, _MAX_BACKOFF) if optional else 1
        if message_id == POSITION and not first:
            self.position_rate_hz = count / elapsed_s
            # Loss leaves many neighbours together. A port that slows its streams leaves none.
            gaps_ms = sorted(b - a for a, b in pairwise(self._stamps_ms)) or [0]
            slowed, self._stamps_ms = gaps_ms[len(gaps_ms) // 4] > 1250 / rate_hz, []
            starved = (slowed or 0 < share < _STARVED_SHARE) and not self._status.armed
            self._starved = self._starved + 1 if starved else 0

    def _stop_all_but(self, kept: set[int]) -> None:
        heard, self._channel.ids_heard = self._channel.ids_heard, set()
        due = [
            message_id
            for message_id in (heard - kept) | self._status.profile.unseen_streams
            if self._stops[message_id] < (_STOP_ATTEMPTS if message_id in heard else 2)
        ]
        for message_id in sorted(due, key=lambda each: (self._stops[each], each))[:_STOPS_AT_ONCE]:
            self._stops[message_id] += 1
            # PX4 budgets for text that waits unsent. Slowed, it still sends all of it.
            self._ask(message_id, 1e6 if message_id == _TEXT else -1)

    def _ask(self, message_id: int, interval_us: float) -> None:
        self._changed.add(message_id)
        self._channel.send_command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, message_id, interval_us)
