"""The one way to give a fleet orders, and the rules of giving them. Needs no ROS.

Commands, the fleet's services, rehearsals and scripts differ only in their transport, and in how
they let time pass.
"""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

from hexpatrol.errors import UserError, unknown_name
from hexpatrol.flight.alarms.messages import WATCH_S, AlarmRequest, Dismissal, Receipt, Summons
from hexpatrol.flight.beacon import Call, Order, Signal, State
from hexpatrol.flight.link import Clock
from hexpatrol.flight.motion import Point
from hexpatrol.flight.operator.status import Heard, VehicleStatus, vehicle_status
from hexpatrol.flight.reasons import Answer, Code, accept, refuse
from hexpatrol.settings import validate

ALL = "all"
ANSWER_TIMEOUT_S = 5.0
ROLL_CALL_S = 3.0
_VERDICT_S = 130.0  # past the deadline of the checks
_IN_TRANSIT_S = 0.5  # a beacon heard sooner than this after an answer may be older than the order

Answers = dict[str, Answer]  # by the vehicle's name, in the fleet's order
_Exchange = Generator[None, None, Answer]
ReplyT = TypeVar("ReplyT", Answer, Receipt)


class Transport(Protocol):
    """Carries calls and beacons, and decides nothing."""

    @property
    def names(self) -> Sequence[str]: ...

    def heard(self, agent: int) -> Heard | None: ...

    def call(self, agent: int, call: Call) -> Iterator[Answer | None]:
        """Gives None each time that it is asked before the answer has come."""

    def request(self, request: AlarmRequest) -> Iterator[Receipt | None]:
        """Likewise, to the dispatcher of alarms."""


class DirectTransport:
    """To vehicles in this process. `serve` and `heard` take the vehicle's number first."""

    def __init__(
        self,
        names: Sequence[str],
        serve: Callable[[int, Call], Answer],
        heard: Callable[[int], Heard | None],
        serve_alarm: Callable[[AlarmRequest], Receipt | None] = lambda request: None,
    ) -> None:
        self.names, self._serve, self.heard = names, serve, heard
        self._serve_alarm = serve_alarm

    def call(self, agent: int, call: Call) -> Iterator[Answer]:
        yield self._serve(agent, call)

    def request(self, request: AlarmRequest) -> Iterator[Receipt | None]:
        while True:
            yield self._serve_alarm(request)


class Dispatch(Generic[ReplyT]):
    """One order on its way. Each vehicle gets it as soon as it can, whatever the others do."""

    def __init__(self, exchanges: Mapping[str, Generator[None, None, ReplyT]]) -> None:
        self._exchanges: Mapping[str, Generator[None, None, ReplyT]] = exchanges
        self._answers: dict[str, ReplyT] = {}
        self.poll()

    def poll(self) -> bool:
        """Carry on, without waiting. Says whether every vehicle has its answer."""
        for name, exchange in self._exchanges.items():
            if name not in self._answers:
                try:
                    next(exchange)
                except StopIteration as end:
                    self._answers[name] = end.value
        return len(self._answers) == len(self._exchanges)

    @property
    def answers(self) -> dict[str, ReplyT]:
        """Those that have come so far."""
        return {name: self._answers[name] for name in self._exchanges if name in self._answers}


class FleetClient:
    """Watches and commands a fleet. `hexpatrol.connect_fleet` makes one.

    An order takes vehicles' names, in any case, or "all". It returns an `Answer` for each name,
    so one vehicle's refusal or silence never holds up another. An unknown name raises `UserError`
    before anything is sent.
    """

    def __init__(self, transport: Transport, clock: Clock, pause: Callable[[], None]) -> None:
        """`pause` lets a little time pass, in which the transport does its work."""
        self._transport, self._clock, self._pause = transport, clock, pause

    @property
    def names(self) -> tuple[str, ...]:
        """The vehicles, in the fleet file's order."""
        return tuple(self._transport.names)

    def start(self, *names: str) -> Answers:
        """Run the checks, and wait for each go or no-go. Those with a go then take off in turn."""
        return self.order(Order.START, *names)

    def release(self, *names: str) -> Answers:
        """Check spares or swapped drones, and let them take off when needed. Needs names."""
        return self.order(Order.RELEASE, *names)

    def hold(self, *names: str) -> Answers:
        """Stand still in the air."""
        return self.order(Order.HOLD, *names)

    def resume(self, *names: str) -> Answers:
        """Patrol again. Only with names does it take a drone back from a pilot or a failsafe."""
        return self.order(Order.RESUME, *names)

    def return_home(self, *names: str) -> Answers:
        """Fly home around the no-fly zones, and land."""
        return self.order(Order.RETURN, *names)

    def land(self, *names: str) -> Answers:
        """Land on the spot, as soon as nobody is below."""
        return self.order(Order.LAND, *names)

    def kill(self, name: str, *, confirm: str) -> Answers:
        """Stop the motors, even in the air: the drone falls. `confirm` is the same name again."""
        return self._finish(self.submit_kill(name, confirm))

    def investigate(
        self, place: str | Point, watch_s: float | None = WATCH_S, stay: int | None = None
    ) -> Receipt:
        """Raise an alarm. Returns once a drone is sent, or it is known why none is.

        Args:
            place: "LAT,LON", a zone's name, or metres east and north in the `map` frame.
            watch_s: Seconds to watch it for, or None until it is dismissed.
            stay: How many drones must stay on patrol, in place of the fleet's own rule.
        """
        summons = validate(Summons, {"place": place, "watch_s": watch_s, "stay": stay})
        return self._finish(self.submit_alarm(summons))[summons.id]

    def dismiss(self, alarm: int | None = None) -> Receipt:
        """End the alarm of that number, or all of them. Their drones rejoin the patrol."""
        dismissal = validate(Dismissal, {"alarm": alarm})
        return self._finish(self.submit_alarm(dismissal))[dismissal.id]

    def order(self, order: Order, *names: str) -> Answers:
        """Give any `Order`, and wait for the answers. A kill is refused unless it is unlocked."""
        return self._finish(self.submit(order, *names))

    def submit(self, call: Call, *names: str) -> Dispatch[Answer]:
        """Like `order`, for a caller that must not wait: `poll` the result until it is true."""
        check_named(call, names)
        if call is Order.RESUME and not names:
            call = Signal.RESUME_IF_OURS
        return Dispatch({self.names[a]: self._order(a, call) for a in self._choose(names)})

    def submit_kill(self, name: str, confirm: str) -> Dispatch[Answer]:
        """Like `kill`, without waiting."""
        check_confirmed(name, confirm)
        return Dispatch({self.names[agent]: self._kill(agent) for agent in self._choose([name])})

    def submit_alarm(self, request: AlarmRequest) -> Dispatch[Receipt]:
        """Like `investigate` or `dismiss`, without waiting. The receipt's key is its `id`."""
        silence = Receipt(*refuse(Code.NO_WORLD))
        return Dispatch({request.id: self._await(self._transport.request(request), silence)})

    def status(self, *names: str, wait_s: float = ROLL_CALL_S) -> list[VehicleStatus]:
        """Each vehicle's `VehicleStatus`, after up to `wait_s` seconds for any that is silent."""
        agents = self._choose(names)

        def latest() -> list[VehicleStatus]:
            heard, now_s = self._transport.heard, self._clock()
            known = [(name, agent) for agent, name in enumerate(self.names) if agent in agents]
            return [vehicle_status(name, heard(agent), now_s) for name, agent in known]

        self._pause()
        self.wait(wait_s, until=lambda: all(status.state for status in latest()))
        return latest()

    def wait(self, seconds: float, until: Callable[[], object] = bool) -> bool:
        """Listen to the fleet for that long, or until the condition holds. Says whether it did."""
        deadline_s = self._clock() + seconds
        while not until():
            if self._clock() >= deadline_s:
                return False
            self._pause()
        return True

    def _choose(self, names: Sequence[str]) -> list[int]:
        known = [name.lower() for name in self.names]
        for name in names:
            if str(name).lower() not in (*known, ALL):
                raise UserError(unknown_name("vehicle", name, self.names))
        wanted = {name.lower() for name in names or [ALL]}
        return [agent for agent, name in enumerate(known) if wanted & {name, ALL}]

    def _finish(self, dispatch: Dispatch[ReplyT]) -> dict[str, ReplyT]:
        self.wait(float("inf"), dispatch.poll)  # each exchange has its own deadlines
        return dispatch.answers

    def _order(self, agent: int, call: Call) -> _Exchange:
        answer = yield from self._ask(agent, call)
        if answer.code is Code.CHECKING:
            answer = yield from self._verdict(agent)
        return answer

    def _kill(self, agent: int) -> _Exchange:
        answer = yield from self._ask(agent, Signal.UNLOCK_KILL)
        if answer.accepted:
            answer = yield from self._ask(agent, Order.KILL)
        return answer

    def _ask(self, agent: int, call: Call) -> _Exchange:
        return self._await(self._transport.call(agent, call), refuse(Code.NO_ANSWER))

    def _await(
        self, replies: Iterator[ReplyT | None], silence: ReplyT
    ) -> Generator[None, None, ReplyT]:
        deadline_s = self._clock() + ANSWER_TIMEOUT_S
        for reply in replies:
            if reply is not None:
                return reply
            if self._clock() > deadline_s:
                break
            yield
        return silence

    def _verdict(self, agent: int) -> _Exchange:
        answered_s = heard_s = self._clock()
        while True:
            heard = self._transport.heard(agent)
            if heard and heard.time_s >= answered_s + _IN_TRANSIT_S:
                beacon, heard_s = heard.beacon, heard.time_s
                if beacon.state in (State.GROUNDED, State.OVERRIDDEN):
                    return Answer(False, beacon.code, beacon.reason)
                if beacon.state is not State.CHECKING:
                    return accept(Code.GO)
            if self._clock() > min(answered_s + _VERDICT_S, heard_s + ANSWER_TIMEOUT_S):
                return refuse(Code.NO_VERDICT)
            yield


def answers_to_json(answers: Answers) -> dict[str, Any]:
    rows = [
        {"name": name, "accepted": ok, "code": code.key, "message": reason}
        for name, (ok, code, reason) in answers.items()
    ]
    return {"accepted": bool(rows) and all(row["accepted"] for row in rows), "vehicles": rows}


def receipt_to_json(receipt: Receipt) -> dict[str, Any]:
    ok, code, reason, alarm = receipt
    return {"accepted": ok, "alarm": alarm, "code": code.key, "message": reason}


# A command checks these two before it spends time looking for the fleet.


def check_named(call: Call, names: Sequence[str]) -> None:
    if call is Order.RELEASE and not names:  # someone may be holding one of the others
        raise UserError(f"name the vehicles to release, or say: {ALL}")


def check_confirmed(name: str, confirm: str) -> None:
    if confirm.strip().lower() != name.lower():
        raise UserError(f"not confirmed with '{name}', so nothing was killed")
