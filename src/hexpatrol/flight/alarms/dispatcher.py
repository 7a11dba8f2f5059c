"""Sends a drone to each alarm.

Every vehicle that may go and still get home offers its own time of arrival, and the soonest is
sent. A vehicle checks that again when it is sent, so the dispatcher can make none do more.
"""

import math
from collections import deque
from collections.abc import Callable
from itertools import count

from hexpatrol.errors import UserError
from hexpatrol.flight.alarms.alarm import Alarm, Stage, Target
from hexpatrol.flight.alarms.messages import (
    WATCH_S,
    AlarmRequest,
    Callout,
    Dismissal,
    Receipt,
    Summons,
)
from hexpatrol.flight.beacon import RESPONDING, SILENCE_S, Beacon, State
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.link import NEVER
from hexpatrol.flight.measured import Heard
from hexpatrol.flight.motion import Point
from hexpatrol.flight.reasons import Code, Reason

MAX_OPEN = 20
MAX_WAIT_S = 600.0
SAME_SPOT_M = 10.0
_OFFERS_S = 1.0  # for the slowest to come
_LOST_S = 2.5
_BARRED_S = 30.0
_SHORT_S = 6.0  # in which a released spare would have been called to a vacancy
_CHATTER_S = 2.0  # repeats and refusals that come faster are answered, and not recorded
_REQUESTS_KEPT = 1_000
_PAST_KEPT = 20


class Dispatcher:
    def __init__(
        self,
        fleet: Fleet,
        locate: Callable[[str | Point], Target],
        record: Callable[[Alarm], None] = lambda alarm: None,
    ) -> None:
        """`locate` raises a `UserError` to refuse a place. `record` gets each changed alarm."""
        self._fleet, self._locate, self._record = fleet, locate, record
        self.open: list[Alarm] = []  # the oldest first
        self.past: deque[Alarm] = deque(maxlen=_PAST_KEPT)
        self._numbers = count(1)
        self._requests: dict[str, Receipt | Alarm] = {}
        self._now_s = self._started_s = NEVER
        self._staffed_s = NEVER  # when the patrol last had as many as must stay

    @property
    def callouts(self) -> tuple[Callout, ...]:
        return tuple(
            Callout(a.number, a.target.post, min(self._left_s(a), WATCH_S), a.responder)
            for a in self.open
            if a.target
        )

    def serve(self, request: AlarmRequest, now_s: float) -> Receipt | None:
        """None until the offers are in. Ask again with the same request."""
        if self._now_s == NEVER:  # it has not yet heard whether a patrol is under way
            return None
        if request.id not in self._requests:
            if len(self._requests) >= _REQUESTS_KEPT:
                del self._requests[next(iter(self._requests))]
            if isinstance(request, Dismissal):
                self._requests[request.id] = self._dismiss(request)
            else:
                self._requests[request.id] = self._raise(request, now_s)
        known = self._requests[request.id]
        if isinstance(known, Receipt):
            return known
        return None if known.reason.code is Code.ASKING_DRONES else _receipt(known, known.reason)

    def tick(self, heard: Heard, now_s: float) -> None:
        beacons = {beacon.agent: beacon for beacon, age_s in heard if age_s <= SILENCE_S}
        elapsed_s, self._now_s = min(now_s - self._now_s, SILENCE_S), now_s
        if any(beacon.started for beacon in beacons.values()):
            self._started_s = now_s
        elif beacons and not self._patrolling(now_s):
            self.close_down()
        for alarm in list(self.open):
            if alarm.responder is not None:
                self._follow(alarm, beacons.get(alarm.responder), elapsed_s)
        self._mind_patrol(beacons)
        for alarm in list(self.open):
            if alarm.responder is None:
                self._staff(alarm, beacons)

    def close_down(self) -> None:
        for alarm in list(self.open):
            self._give_up(alarm, Reason(Code.PATROL_ENDED))

    def _patrolling(self, now_s: float) -> bool:
        return now_s - self._started_s < _LOST_S

    # Requests

    def _raise(self, summons: Summons, now_s: float) -> Receipt | Alarm:
        try:
            target = self._locate(summons.place)
        except UserError as error:
            place = summons.place if isinstance(summons.place, str) else "a point"
            return self._refuse(summons, place, Reason(Code.BAD_PLACE, str(error)), now_s)
        stay = self._fleet.stay_on_patrol if summons.stay is None else summons.stay
        for alarm in self.open:
            if alarm.target and math.dist(alarm.target.spot, target.spot) <= SAME_SPOT_M:
                return self._repeat(alarm, summons, stay, now_s)
        if not self._patrolling(now_s):
            return self._refuse(summons, target.label, Reason(Code.NO_PATROL), now_s)
        if len(self.open) >= MAX_OPEN:
            reason = Reason(Code.TOO_MANY_ALARMS, str(MAX_OPEN))
            return self._refuse(summons, target.label, reason, now_s)
        number = next(self._numbers)
        alarm = Alarm(number, target.label, summons.source, target, summons.watch_s, stay, now_s)
        alarm.asked_s = alarm.repeated_s = now_s
        self.open.append(alarm)
        self._record(alarm)
        return alarm

    def _repeat(self, alarm: Alarm, summons: Summons, stay: int, now_s: float) -> Receipt:
        """The watch lasts its whole time from the last repeat."""
        alarm.stay, alarm.repeats = min(alarm.stay, stay), alarm.repeats + 1
        if alarm.watch_s is not None:
            again_s = summons.watch_s
            alarm.watch_s = again_s and max(alarm.watch_s, alarm.watched_s + again_s)
        if now_s - alarm.repeated_s >= _CHATTER_S:
            alarm.repeated_s = now_s
            self._record(alarm)
        return _receipt(alarm, Reason(Code.ALARM_REPEATED, str(alarm.reason)))

    def _refuse(self, summons: Summons, place: str, reason: Reason, now_s: float) -> Receipt:
        last = self.past[-1] if self.past else None
        if (
            last
            and (last.place, last.reason) == (place, reason)
            and now_s - last.raised_s < _CHATTER_S
        ):
            return Receipt(False, reason.code, str(reason))
        alarm = Alarm(next(self._numbers), place, summons.source, None, summons.watch_s, 0, now_s)
        self._change(alarm, Stage.REFUSED, reason)
        self.past.append(alarm)
        return Receipt(False, reason.code, str(reason), alarm.number)

    def _dismiss(self, dismissal: Dismissal) -> Receipt:
        alarms = [alarm for alarm in self.open if dismissal.alarm in (None, alarm.number)]
        for alarm in alarms:
            self._close(alarm, Stage.DISMISSED, Reason(Code.DISMISSED))
        code = Code.DISMISSED if alarms else Code.NOT_OPEN
        return Receipt(bool(alarms), code, str(Reason(code)), dismissal.alarm)

    # Drones

    def _on_duty(self, beacons: dict[int, Beacon]) -> int:
        """How many patrol or are on their way to, with a relief and the one it relieves as one."""
        busy = {alarm.responder for alarm in self.open}
        free = [b for agent, b in beacons.items() if b.on_duty and agent not in busy]
        return len({b.agent for b in free} - {b.relieves for b in free})

    def _mind_patrol(self, beacons: dict[int, Beacon]) -> None:
        """If the patrol has lost a drone that had to stay, the newest alarm gives one back."""
        served = [alarm for alarm in self.open if alarm.responder is not None]
        stay = min((alarm.stay for alarm in served), default=0)
        short = stay and self._on_duty(beacons) < stay
        if short and self._now_s - self._staffed_s < _SHORT_S:
            return
        self._staffed_s = self._now_s
        if short:
            self._call_off(served[-1], Reason(Code.NEEDED_ON_PATROL, str(stay)))

    def _call_off(self, alarm: Alarm, reason: Reason) -> None:
        alarm.responder, alarm.asked_s = None, self._now_s
        self._change(alarm, Stage.WAITING, reason)

    def _staff(self, alarm: Alarm, beacons: dict[int, Beacon]) -> None:
        waited_s = self._now_s - alarm.asked_s
        offers = {agent: dict(beacon.offers) for agent, beacon in beacons.items()}
        if waited_s < _OFFERS_S and not all(alarm.number in own for own in offers.values()):
            return
        busy = {each.responder for each in self.open}
        free = [beacon for agent, beacon in beacons.items() if agent not in busy]
        willing = [
            (arrival_s, beacon.agent)
            for beacon in free
            if (arrival_s := offers[beacon.agent].get(alarm.number)) is not None
            and alarm.barred_s.get(beacon.agent, NEVER) < self._now_s
        ]
        relieved = {beacon.relieves for beacon in free if beacon.on_station}
        patrol = {b.agent for b in free if b.state is State.PATROL} - relieved

        def left_by(beacon: Beacon) -> int:
            if beacon.state is State.STANDBY:
                return self._on_duty(beacons)
            return len(patrol - {beacon.agent, beacon.relieves})  # that one must soon go home

        spared = [offer for offer in willing if left_by(beacons[offer[1]]) >= alarm.stay]
        if spared:
            self._send(alarm, *min(spared))
        elif waited_s > MAX_WAIT_S:
            self._give_up(alarm, Reason(Code.NONE_IN_TIME, f"{MAX_WAIT_S / 60:g}"))
        else:
            needed = Reason(Code.NEEDED_ON_PATROL, str(alarm.stay))
            self._change(alarm, Stage.WAITING, needed if willing else Reason(Code.NONE_FREE))

    def _send(self, alarm: Alarm, arrival_s: float, agent: int) -> None:
        name = self._fleet.vehicles[agent].name
        alarm.responder, alarm.seen_s = agent, self._now_s
        alarm.due_s = self._now_s + 2 * arrival_s + _BARRED_S
        if alarm.responders[-1:] != [name]:
            alarm.responders.append(name)
        words = f"{name} is on its way, and about {arrival_s:.0f}"
        self._change(alarm, Stage.RESPONDING, Reason(Code.DRONE_SENT, words))

    def _follow(self, alarm: Alarm, beacon: Beacon | None, elapsed_s: float) -> None:
        assert alarm.responder is not None
        name, now_s = self._fleet.vehicles[alarm.responder].name, self._now_s
        if beacon and beacon.alarm == alarm.number and beacon.state in RESPONDING:
            alarm.seen_s = now_s
            if beacon.code is Code.WATCHING:
                alarm.watched_s += elapsed_s * (alarm.stage is Stage.WATCHING)
                alarm.due_s = now_s + _BARRED_S
                if alarm.response_s is None:
                    alarm.response_s = now_s - alarm.raised_s
                self._change(alarm, Stage.WATCHING, Reason(Code.DRONE_WATCHES, name))
        if self._left_s(alarm) <= 0:
            self._close(alarm, Stage.WATCHED, Reason(Code.WATCH_OVER))
        elif now_s - alarm.seen_s > _LOST_S or now_s > alarm.due_s:
            why = beacon.reason if beacon else str(Reason(Code.NOT_HEARD))
            if now_s > alarm.due_s:
                why, alarm.barred_s[alarm.responder] = "it is held up", now_s + _BARRED_S
            self._call_off(alarm, Reason(Code.RESPONDER_LOST, f"{name}: {why}"))

    def _left_s(self, alarm: Alarm) -> float:
        return (alarm.watch_s or math.inf) - alarm.watched_s

    def _give_up(self, alarm: Alarm, reason: Reason) -> None:
        stage = Stage.UNANSWERED if alarm.response_s is None else Stage.CUT_SHORT
        self._close(alarm, stage, reason)

    def _close(self, alarm: Alarm, stage: Stage, reason: Reason) -> None:
        self.open.remove(alarm)
        self.past.append(alarm)
        self._change(alarm, stage, reason)

    def _change(self, alarm: Alarm, stage: Stage, reason: Reason) -> None:
        if (stage, reason) != (alarm.stage, alarm.reason):
            alarm.stage, alarm.reason = stage, reason
            self._record(alarm)


def _receipt(alarm: Alarm, reason: Reason) -> Receipt:
    words, target = str(reason), alarm.target
    if target and target.in_view is False:
        words += f". No drone can see it: the nearest safe place is {target.standoff_m:.0f} m away"
    return Receipt(True, reason.code, words, alarm.number)
