"""What needs the operator's attention. An alert stays until it is acknowledged."""

import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from hexpatrol.flight.alarms.alarm import FAILED, OPEN, Stage
from hexpatrol.flight.beacon import TROUBLED, Beacon, State
from hexpatrol.flight.operator.situation import Situation
from hexpatrol.flight.operator.status import VehicleStatus
from hexpatrol.flight.reasons import MISHAPS, Code

MAX_ALERTS = 200
_ALARM = object()  # begins the key of an alert about one
_UNSTAFFED = {code.key for code in (Code.NONE_FREE, Code.NEEDED_ON_PATROL, Code.RESPONDER_LOST)}

Key = tuple[Hashable, ...]
Cause = tuple[Key, str]  # what it is, and the words for it


def vehicle_causes(status: VehicleStatus, last: Beacon) -> Iterator[Cause]:
    name, idle = status.name, last.state is State.GROUNDED  # which is switched off for a swap
    if status.alert:
        yield (name, last.alert_code), f"{name}: {status.alert}"
    if idle and status.state is None:
        return
    if status.link_ok is False and not idle:
        yield (name, "link"), f"{name}: its link is lost"
    elif status.state in TROUBLED or status.code in MISHAPS:
        yield (name, status.code), f"{name}: {status.reason}"


def flight_causes(situation: Situation) -> Iterator[Cause]:
    for zone in situation.zones if not situation.ended else ():
        if zone.limit_s and zone.wait_s > zone.limit_s:
            yield ("late", zone.name), f"Late: {zone.name} has waited over {zone.limit_s:g} s"
    for alarm in situation.alarms:
        key, words = (
            (_ALARM, situation.run_id, alarm.alarm),
            f"Alarm {alarm.alarm} at {alarm.place}",
        )
        if alarm.code in _UNSTAFFED or alarm.stage in FAILED:
            yield (*key, alarm.stage in OPEN), f"{words}: {alarm.reason}"
        if alarm.stage is not Stage.REFUSED:
            yield key, words


class Alerts:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._pending: dict[Key, dict[str, Any]] = {}  # the oldest first
        self._standing: Mapping[Key, str] = {}

    def update(self, causes: Mapping[Key, str]) -> None:
        """A cause that ends and comes back is a new alert."""
        for key, words in causes.items():
            if key not in self._standing:
                self._pending.pop(key, None)
                self._pending[key] = {"id": next(self._numbers), "since": time.time()}
            if key in self._pending:
                self._pending[key]["words"] = words
        self._standing = causes
        while len(self._pending) > MAX_ALERTS:  # a panel that chatters must not hide a failsafe
            del self._pending[max(self._pending, key=lambda key: key[0] is _ALARM)]

    def acknowledge(self, numbers: Sequence[int]) -> None:
        self._pending = {k: a for k, a in self._pending.items() if a["id"] not in numbers}

    def to_json(self) -> list[dict[str, Any]]:
        """The newest first."""
        pending = reversed(self._pending.items())
        return [alert | {"over": key not in self._standing} for key, alert in pending]
