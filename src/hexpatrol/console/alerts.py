"""What needs the operator's attention. An alert stays until it is acknowledged."""

import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from hexpatrol.flight.alarms.alarm import OPEN, Stage
from hexpatrol.flight.beacon import State
from hexpatrol.flight.operator.situation import Situation
from hexpatrol.flight.operator.status import VehicleStatus
from hexpatrol.flight.reasons import Code

MAX_ALERTS = 200
_TROUBLE = State.OVERRIDDEN, State.FAILSAFE, State.BLIND, State.GLITCH
_MISHAPS = Code.NO_GO, Code.TAKEOFF_FAILED, Code.POLICY_SILENT, Code.FELL_SILENT
_UNSTAFFED = {code.key for code in (Code.NONE_FREE, Code.NEEDED_ON_PATROL, Code.RESPONDER_LOST)}
_FAILED = Stage.REFUSED, Stage.UNANSWERED, Stage.CUT_SHORT

Cause = tuple[Hashable, str]  # what it is, and the words for it


def vehicle_causes(status: VehicleStatus, alert_code: Code | None) -> Iterator[Cause]:
    name = status.name
    if status.alert:
        yield (name, alert_code), f"{name}: {status.alert}"
    if status.link_ok is False and status.state is not State.GROUNDED:
        yield (name, "link"), f"{name}: its link is lost"
    elif status.state in _TROUBLE or status.code in _MISHAPS:
        yield (name, status.code), f"{name}: {status.reason}"


def flight_causes(situation: Situation) -> Iterator[Cause]:
    for zone in situation.zones if not situation.ended else ():
        if zone.limit_s and zone.wait_s > zone.limit_s:
            yield ("late", zone.name), f"Late: {zone.name} has waited over {zone.limit_s:g} s"
    for alarm in situation.alarms:
        key, words = (situation.run_id, alarm.alarm), f"Alarm {alarm.alarm} at {alarm.place}"
        if alarm.code in _UNSTAFFED or alarm.stage in _FAILED:
            yield (key, alarm.stage in OPEN), f"{words}: {alarm.reason}"
        if alarm.stage is not Stage.REFUSED:
            yield key, words


class Alerts:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._pending: dict[Hashable, dict[str, Any]] = {}  # the oldest first
        self._standing: Mapping[Hashable, str] = {}

    def update(self, causes: Mapping[Hashable, str]) -> None:
        """A cause that ends and comes back is a new alert."""
        for key, words in causes.items():
            if key not in self._standing:
                self._pending.pop(key, None)
                self._pending[key] = {"id": next(self._numbers), "since": time.time()}
            if key in self._pending:
                self._pending[key]["words"] = words
        self._standing = causes
        while len(self._pending) > MAX_ALERTS:
            del self._pending[next(iter(self._pending))]

    def acknowledge(self, numbers: Sequence[int]) -> None:
        self._pending = {k: a for k, a in self._pending.items() if a["id"] not in numbers}

    def to_json(self) -> list[dict[str, Any]]:
        """The newest first."""
        pending = reversed(self._pending.items())
        return [alert | {"over": key not in self._standing} for key, alert in pending]
