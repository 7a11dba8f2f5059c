import math

import pytest
import shapely

from hexpatrol.flight import fence
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.fleet import Limits
from hexpatrol.flight.safety import separation
from hexpatrol.flight.safety.battery import Battery, Reserve
from hexpatrol.simulation.missions import Batch, Mission, fly_batch
from hexpatrol.simulation.referee import Violation


# In 511, an autopilot restarts just as it is told to take off. In 769, a patrol resumes on the
# very edge of the area, where a hold had left it.
# In the others, the fence blocks a retreat from a team-mate.
@pytest.mark.parametrize("seed", [*range(20), 511, 769, 1173, 5074, 5994])
def test_a_mission_with_random_faults_stays_safe(seed):
    outcome = Mission(seed).fly()
    assert not outcome.violations, outcome
    assert outcome.flown_s > 0


# In 123, lost poses hide how near an edge is.
@pytest.mark.parametrize("seed", [0, 1, 123])
def test_a_mission_in_wind_stays_safe(seed):
    assert not Mission(seed, wind_m_s=6).fly().violations


def test_the_way_home_does_not_depend_on_the_missions_flown_before():
    def airspace():
        return Airspace(shapely.box(3, 3, 100, 100), shapely.Polygon(), [(20, 20)], Limits())

    used = airspace()
    for before, position in [((76, 76), (84, 84)), ((3.2, 50), (4.9, 54))]:
        used.legs_home_m(0, before)
        assert used.legs_home_m(0, position) == airspace().legs_home_m(0, position)
        assert used.distance_home_m(0, position) == pytest.approx(
            math.dist(position, (20, 20)), abs=7.1
        )


@pytest.mark.parametrize(
    ("owner", "method", "result", "violation"),
    [
        (fence.Fence, "limits", list, Violation.FENCE_BREACH),
        (separation.Separation, "keep_outs", list, Violation.TOO_CLOSE),
        (Battery, "reserve", lambda: Reserve(1e6, False, False), Violation.EMPTY_BATTERY),
    ],
)
def test_the_missions_catch_a_safety_rule_that_is_switched_off(
    monkeypatch, owner, method, result, violation
):
    monkeypatch.setattr(owner, method, lambda *_: result())
    assert any(violation in Mission(seed).fly().violations for seed in range(100))


def test_a_batch_reports_each_missions_violations(monkeypatch):
    monkeypatch.setattr(fence.Fence, "limits", lambda *_: [])
    flown, outcome = fly_batch(Batch(range(2))), Mission(1).fly()
    assert outcome.violations
    assert flown["violations"][1].tolist() == [outcome.violations[kind] for kind in Violation]
    assert flown["flown_s"][1] == outcome.flown_s
