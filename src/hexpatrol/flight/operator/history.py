"""What the vehicles' decision journals say of a flight as a whole: its span, and its end."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from hexpatrol.errors import UserError
from hexpatrol.flight.beacon import Order
from hexpatrol.flight.reasons import Code, Event
from hexpatrol.flight.records import DECISIONS, TORN, read_journal, written_s

_STANDING_DOWN = (Order.RETURN, Order.LAND, Order.KILL)
_STANDING_TO = (Order.START, Order.RELEASE, Order.RESUME)
_TOGETHER_S = 5.0  # nodes that one Ctrl-C stops note it within this


class NodeHistory(NamedTuple):
    """One run of one vehicle's node. Times are in seconds since 1970."""

    vehicle: str
    first_s: float
    last_s: float
    orders: list[tuple[float, bool]]  # when, and whether it stood the vehicle down
    stopped_s: float | None  # when the node was told to stop


def decision_journals(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*.{DECISIONS}*.jsonl"))


def _with_codes(entry: dict[str, Any]) -> dict[str, Any]:
    """Journals of version 0.1.0 have no `order` or `code`, so its words must stand for them."""
    if "order" in entry:
        return entry
    order, _, answer = entry["reason"].partition(": ")
    code = None
    if entry["reason"] == "its node was told to stop":
        code = Code.CLOSING.key
    elif answer.startswith("call unlock_kill first"):
        code = Code.KILL_LOCKED.key
    return {"order": order, "code": code} | entry


def _history(entries: list[dict[str, Any]]) -> NodeHistory:
    orders, stopped_s = [], None
    for entry in map(_with_codes, entries[1:]):
        event, order, code = entry["event"], entry["order"], entry["code"]
        if code == Code.KILL_LOCKED.key:  # never confirmed, and the patrol went on
            continue
        if event in (Event.ORDER, Event.REFUSED) and order in _STANDING_DOWN:
            orders.append((written_s(entry), True))
        elif event == Event.ORDER and order in _STANDING_TO:
            orders.append((written_s(entry), False))
        elif code == Code.CLOSING.key and stopped_s is None:
            stopped_s = written_s(entry)
    first, last = entries[0], entries[-1]
    return NodeHistory(first["vehicle"], written_s(first), written_s(last), orders, stopped_s)


def node_histories(folder: Path) -> list[NodeHistory]:
    """Of the journals that can be read. Without one, a flight's end is only known less well."""
    histories = []
    for path in decision_journals(folder):
        with suppress(UserError, AttributeError, KeyError, TypeError, ValueError):
            histories.append(_history([e for e in read_journal(path) if e is not TORN]))
    return histories


def patrol_end_s(
    histories: list[NodeHistory], vehicles: int, recorded_until_s: float
) -> float | None:
    """When the operator had ended the patrol of every vehicle. None unless that is on record."""
    ends_s: dict[str, float | None] = {}
    launch_s = None
    for history in sorted(histories, key=lambda history: history.first_s):
        stopped_s = history.stopped_s
        if stopped_s and abs(stopped_s - recorded_until_s) < _TOGETHER_S:
            # The whole launch was stopped, which a node on the ground does not note.
            launch_s = stopped_s
        if history.orders:
            ordered_s, stood_down = history.orders[-1]
            ends_s[history.vehicle] = ordered_s if stood_down else stopped_s
        elif stopped_s and not ends_s.get(history.vehicle):
            ends_s[history.vehicle] = stopped_s
    all_known = all(ends_s.values()) and len({h.vehicle for h in histories}) >= vehicles
    each_s = max(filter(None, ends_s.values()), default=None) if all_known else None
    return min(filter(None, (launch_s, each_s)), default=None)
