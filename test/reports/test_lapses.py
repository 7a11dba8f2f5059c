"""The causes of a late zone, from who was away while it waited."""

from types import SimpleNamespace

import numpy as np
import pytest

from hexpatrol.reports.shift.lapses import find_lapses
from hexpatrol.reports.shift.log import Entry, ShiftLog
from hexpatrol.reports.shift.words import missed_alarms


def causes(state, code, relieved=False, until_s=330):
    """Of two drones on station, one enters that state from 200 s to 300 s."""
    present = np.tile([True, True, False], (400, 1))
    present[200:300, 1:] = state == "hold", relieved
    record = SimpleNamespace(
        run=SimpleNamespace(arena=SimpleNamespace(rules=SimpleNamespace(tick_s=1))),
        ticks=np.arange(1, 401),
        positions_m=np.where(present[..., None], np.zeros(2), np.nan),
        names=["a", "b", "spare"],
        stations=2,
    )
    changes = (0, "patrol", "on_station"), (200.4, state, code), (300.4, "patrol", "on_station")
    log = ShiftLog([Entry(at_s, "b", "state", *why, "") for at_s, *why in changes])
    spell = {"zone": "Gate", "limit_s": 100, "from_s": 320, "to_s": until_s}
    [lapse] = find_lapses(record, log, [], [spell])
    return [tuple(each.values()) for each in lapse["causes"]]


@pytest.mark.parametrize(
    ("state", "code", "cause"),
    [
        ("investigate", "responding", "alarm"),
        ("climb", "responding", "alarm"),
        ("return", "too_windy", "wind"),
        ("return", "reserve", "battery"),
        ("return", "ordered", "order"),
        ("hold", "ordered", "order"),
        ("hold", "command_expired", "fault"),
        ("overridden", "mode_changed", "pilot"),
        ("patrol", "on_station", "silence"),
    ],
)
def test_the_drone_that_was_away_is_named_with_why(state, code, cause):
    assert causes(state, code) == [(cause, "b")]


def test_a_drone_that_was_relieved_in_time_is_not_blamed():
    assert causes("return", "relieved", relieved=True) == [("slow_lap", None)]


def test_an_alarm_is_named_however_long_its_zone_stays_late():
    assert causes("investigate", "responding", until_s=9_000) == [
        ("alarm", "b"),
        ("slow_lap", None),
    ]


def test_a_refused_request_is_no_missed_alarm():
    alarms = [
        {"response_s": None, "stage": stage} for stage in ("refused", "dismissed", "unanswered")
    ]
    assert missed_alarms({"alarms": alarms}) == 1
