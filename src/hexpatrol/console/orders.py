"""What a page or an alarm panel asks for, and how the fleet client is given it."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from pydantic import Field

from hexpatrol.console.access import Role
from hexpatrol.console.alerts import MAX_ALERTS, Alerts
from hexpatrol.errors import UserError
from hexpatrol.flight.alarms.messages import AlarmRequest, Dismissal, Source, Summons
from hexpatrol.flight.beacon import Order
from hexpatrol.flight.fleet import MAX_VEHICLES
from hexpatrol.flight.operator.client import Dispatch, FleetClient, answers_to_json, receipt_to_json
from hexpatrol.flight.reasons import Answer
from hexpatrol.settings import Settings, validate

PANEL_KEYS = {"place", "watch_s"}
MAX_PANEL_WATCH_S = 600
Reply = dict[str, Any]


class Command(Settings):
    order: Order
    names: tuple[str, ...] = Field(default=(), max_length=MAX_VEHICLES)
    confirm: str = ""  # for a kill


class Acknowledgement(Settings):
    alerts: tuple[int, ...] = Field(max_length=MAX_ALERTS)


Request = Command | AlarmRequest | Acknowledgement


def read_request(kind: str, data: object, role: Role) -> Request:
    if not isinstance(data, Mapping):
        raise UserError("send a JSON object")
    if kind == "orders":
        return validate(Command, data)
    if kind == "dismissals":
        return validate(Dismissal, data)
    if kind == "acknowledgements":
        return validate(Acknowledgement, data)
    if role is not Role.PANEL:
        return validate(Summons, {**data, "source": Source.CONSOLE})
    if data.keys() - PANEL_KEYS:
        raise UserError(f"a panel may give only {' and '.join(sorted(PANEL_KEYS))}")
    summons = validate(Summons, {**data, "source": Source.PANEL})
    if summons.watch_s is None or summons.watch_s > MAX_PANEL_WATCH_S:
        raise UserError(f"watch_s: a panel may ask for at most {MAX_PANEL_WATCH_S} s")
    return summons


class OrderQueue:
    """The server's thread puts requests in, and the fleet client's thread works them off."""

    def __init__(self, client: FleetClient, alerts: Alerts) -> None:
        self._client, self._alerts = client, alerts
        self._waiting: SimpleQueue[tuple[Request, Future[Reply]]] = SimpleQueue()
        self._under_way: list[tuple[Dispatch[Any], Callable[[Any], Reply], Future[Reply]]] = []

    def put(self, request: Request) -> Future[Reply]:
        future: Future[Reply] = Future()
        self._waiting.put((request, future))
        return future

    def work(self) -> None:
        while not self._waiting.empty():
            request, future = self._waiting.get()
            if future.set_running_or_notify_cancel():  # or else it has waited too long to be wanted
                try:
                    self._begin(request, future)
                except UserError as error:
                    future.set_exception(error)
        for each in [each for each in self._under_way if each[0].poll()]:
            self._under_way.remove(each)
            dispatch, to_json, future = each
            future.set_result(to_json(dispatch.answers))

    def _begin(self, request: Request, future: Future[Reply]) -> None:
        if isinstance(request, Acknowledgement):
            self._alerts.acknowledge(request.alerts)
            future.set_result({"accepted": True})
        elif isinstance(request, Command):
            self._under_way.append((self._submit(request), answers_to_json, future))
        else:
            dispatch, key = self._client.submit_alarm(request), request.id
            self._under_way.append((dispatch, lambda each: receipt_to_json(each[key]), future))

    def _submit(self, command: Command) -> Dispatch[Answer]:
        if command.order is not Order.KILL:
            return self._client.submit(command.order, *command.names)
        if len(command.names) != 1:
            raise UserError("a kill takes one name")
        return self._client.submit_kill(command.names[0], command.confirm)
