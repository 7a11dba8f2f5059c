"""Reading and setting parameters by name."""

import math
import struct
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.mavlink.link import MavlinkLink
from hexpatrol.flight.mavlink.tasks import LinkError, Task

RETRY_S = 0.5
ATTEMPTS = 20
AT_ONCE = 12  # ArduPilot queues 20 requests and drops the rest
THIN_AT_ONCE = 4  # with their answers, 550 B/s
WITNESSES = 3  # known names in a round, whose answers show that the link was up
FALSE_ABSENCE = 1e-6  # the chance that loss makes a parameter seem absent

# By link and boot: the names that the vehicle lacks, which only other firmware can change.
_absent: WeakKeyDictionary[MavlinkLink, dict[int, set[str]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Parameter:
    name: str
    value: float
    kind: int  # MAV_PARAM_TYPE


def _bytewise(link: MavlinkLink, kind: int) -> bool:
    return link.profile.bytewise_integers and kind != mavlink.MAV_PARAM_TYPE_REAL32


def _arrivals(link: MavlinkLink) -> dict[str, Parameter]:
    def value(message: Any) -> float:
        if _bytewise(link, message.param_type):
            return int(struct.unpack("<i", struct.pack("<f", message.param_value))[0])
        return float(f"{message.param_value:.7g}")

    return {
        message.param_id: Parameter(message.param_id, value(message), message.param_type)
        for message in link.arrived
        if message.get_type() == "PARAM_VALUE"
    }


def read_parameters(
    link: MavlinkLink, wanted: Sequence[tuple[str, ...]]
) -> Task[dict[str, Parameter]]:
    """Read one of each group of names, which are a parameter's names in different releases.

    A group is left out only if the vehicle lacks it. Raises `LinkError` if that cannot be told.

    Older releases are silent about a name that they lack, and PX4 also denies one that it has when
    its buffer is full. So a silence counts only if a known name, asked right after, was answered.
    """
    boots = link.status.boots
    absent = _absent.setdefault(link, {}).setdefault(boots, set())
    group_of = {name: group for group in wanted for name in group}
    # Each group's newest name comes first, and most often spares us the others.
    queue = sorted(
        (name for name in group_of if name not in absent),
        key=lambda name: group_of[name].index(name),
    )
    found: dict[str, Parameter] = {}
    tally = _Tally()
    idle_rounds = 0
    while queue:
        batch, witnesses = tally.next_round(queue, _window(link))
        heard = yield from _ask(link, batch + witnesses, witnesses or batch[-1:])
        found |= {name: heard[name] for name in heard if name in group_of}
        idle_rounds = 0 if tally.count(heard) else idle_rounds + 1
        if idle_rounds == 2 * ATTEMPTS:
            raise LinkError("it does not answer requests for parameters")
        # A name that was given up comes back if the link turns out worse than it seemed.
        needed = tally.silences_needed()
        queue = [
            name
            for name in dict.fromkeys([*queue[len(batch) :], *batch, *tally.silences])
            if found.keys().isdisjoint(group_of[name]) and tally.silences[name] < needed
        ]
    if link.status.boots == boots:
        absent.update(group_of.keys() - found.keys())
    return found


class _Tally:
    """Tells a name that the vehicle lacks from one whose requests were lost."""

    def __init__(self) -> None:
        self.silences: Counter[str] = Counter()  # each vouched for by a witness
        self._requests: Counter[str] = Counter()
        self._answers = 0
        self._witnesses: deque[str] = deque()  # the names that it has answered
        self._awaited: dict[str, list[str]] = {}  # each with those that it vouches for

    def next_round(self, queue: list[str], room: int) -> tuple[list[str], list[str]]:
        """The names to take from `queue`, and the witnesses to ask after them."""
        repeats = any(self._requests[name] for name in queue[:room])
        count = min(max(1, room - len(queue)), WITNESSES) if repeats else 0
        witnesses = list(self._witnesses)[:count]
        self._witnesses.rotate(-count)  # so that a late answer is not taken for a newer one
        batch = queue[: room - len(witnesses)]
        shared = list(batch)
        self._awaited |= {name: shared if name in witnesses else [] for name in batch + witnesses}
        self._requests.update(batch + witnesses)
        return batch, witnesses

    def count(self, heard: Iterable[str]) -> int:
        """Returns how many of these answer a request of ours."""
        answered = [name for name in heard if name in self._awaited]
        for name in answered:
            vouched = self._awaited.pop(name)
            self.silences.update(vouched)
            vouched.clear()  # the other witnesses of that round share it
            if name not in self._witnesses:
                self._witnesses.append(name)
        self._answers += len(answered)
        return len(answered)

    def silences_needed(self) -> float:
        """How many are too many for loss, judged by the names that the vehicle has."""
        requests = sum(self._requests[name] for name in self._witnesses)
        lost = requests - self._answers
        # The upper end of Wilson's interval, at two standard deviations.
        spread = 2 * math.sqrt(lost * self._answers / max(requests, 1) + 1)
        loss = (lost + 2 + spread) / (requests + 4)
        return math.log(FALSE_ABSENCE) / math.log(min(loss, 0.95))


def _window(link: MavlinkLink) -> int:
    return THIN_AT_ONCE if link.thin else AT_ONCE


def _ask(link: MavlinkLink, names: list[str], last: list[str]) -> Task[dict[str, Parameter]]:
    """One round of requests. Answers come in order, so any of the `last` ends it."""
    for name in names:
        link.channel.send(
            mavlink.MAVLink_param_request_read_message(*link.channel.target, name.encode(), -1)
        )
    heard: dict[str, Parameter] = {}
    sent_s = link.now_s
    while link.now_s - sent_s < RETRY_S and (link.thin or heard.keys().isdisjoint(last)):
        yield
        heard |= _arrivals(link)
    return heard


def set_parameters(link: MavlinkLink, parameters: Sequence[Parameter]) -> Task[None]:
    """Set each, until the vehicle reports the new value. They are sent in the order given."""
    unconfirmed = {parameter.name: parameter for parameter in parameters}
    idle_rounds = 0
    while unconfirmed:
        if idle_rounds == ATTEMPTS:
            raise LinkError(f"the vehicle did not take {', '.join(unconfirmed)}")
        batch = list(unconfirmed)[: _window(link)]
        for parameter in map(unconfirmed.pop, batch):
            unconfirmed[parameter.name] = parameter  # last, so that a refusal blocks no other
            value = parameter.value
            if _bytewise(link, parameter.kind):
                value = struct.unpack("<f", struct.pack("<i", round(value)))[0]
            link.channel.send(
                mavlink.MAVLink_param_set_message(
                    *link.channel.target, parameter.name.encode(), value, parameter.kind
                )
            )
        sent_s, idle_rounds = link.now_s, idle_rounds + 1
        while link.now_s - sent_s < RETRY_S and (link.thin or unconfirmed.keys() & batch):
            yield
            for name, echo in _arrivals(link).items():
                if name in unconfirmed and abs(echo.value - unconfirmed[name].value) < 1e-3:
                    del unconfirmed[name]
                    idle_rounds = 0
