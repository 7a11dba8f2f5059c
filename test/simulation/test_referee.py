from types import SimpleNamespace

import pytest

from airfield import Airfield
from hexpatrol.simulation.referee import Referee, Violation


@pytest.fixture
def referee():
    field = Airfield(2)
    state = {"armed": False, "airborne": True, "crashed": False, "charge": 0.5}
    vehicles = [SimpleNamespace(position=(x, 50.0, 15.0), **state) for x in (50.0, 70.0)]
    return Referee(field.fleet, field.airspace, vehicles)


@pytest.mark.parametrize("exempt", [False, True])
@pytest.mark.parametrize(
    ("change", "violation"),
    [
        ({"position": (-0.1, 50.0, 15.0)}, Violation.FENCE_BREACH),
        ({"position": (70.0, 50.0, 19.9)}, Violation.TOO_CLOSE),
        ({"charge": 0.0}, Violation.EMPTY_BATTERY),
        ({"crashed": True, "airborne": False}, Violation.CRASH),
    ],
)
def test_a_violation_counts_once_and_an_exempt_vehicles_apart(referee, change, violation, exempt):
    referee.is_exempt = lambda index: exempt and index == 0
    referee.watch(0.2)
    assert referee.verdict(patrolled=True)["safe"]
    vars(referee.vehicles[0]).update(change)
    for _ in range(3):
        referee.watch(0.2)
    counts = ({}, {violation: 1}) if exempt else ({violation: 1}, {})
    assert (referee.violations, referee.excused) == counts
    assert exempt or referee.verdict(patrolled=True)["outcome"] == "unsafe"
