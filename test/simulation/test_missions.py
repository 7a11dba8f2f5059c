import math

import pytest
import shapely

from hexpatrol.flight import fence
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.fleet import Fleet, Limits
from hexpatrol.flight.safety import separation
from hexpatrol.flight.safety.battery import Battery, Reserve
from hexpatrol.simulation.missions import Batch, Mission, fly_batch
from hexpatrol.simulation.point_mass_fleet import PointMassFleet
from hexpatrol.simulation.referee import Violation


# In 511, an autopilot restarts just as it is told to take off. In 769, a patrol resumes on the
# very edge of the area, where a hold had left it.
# In 4416 and 5087, a drone that is cut off from its team is near others' pads.
# In 6908, a pilot leaves a drone on the fence. In 9355, one leaves it cut off by another's pad.
# In 9484, a failsafe's way home crosses a descent. In 11001, a drone falls silent as it speeds up.
# In 272, a descent has just passed the height of a failsafe's return when that sets off.
# In the others, the fence blocks a retreat from a team-mate.
@pytest.mark.parametrize(
    "seed", [*range(20), 272, 511, 769, 1173, 4416, 5074, 5087, 5994, 6908, 9355, 9484, 11001]
)
def test_a_mission_with_random_faults_stays_safe(seed):
    outcome = Mission(seed).fly()
    assert not outcome.violations, outcome
    assert outcome.flown_s > 0


@pytest.mark.parametrize("seed", range(4))
def test_a_drone_that_is_cut_off_holds_its_spot_and_then_its_pad(seed):
    pads = [(20 + 15 * k, 10) for k in range(4)]
    fleet = Fleet(
        vehicles=[
            {"name": f"drone{k}", "altitude_m": 15 + 8 * k, "pad": {"x": x, "y": y}}
            for k, (x, y) in enumerate(pads)
        ]
    )
    airspace = Airspace(shapely.box(0, 0, 90, 60), shapely.Polygon(), pads, fleet.limits)
    flight, cut = PointMassFleet(fleet, airspace, seed), seed
    for _ in range(10):
        flight.tick()
    flight.order_all(Order.START)
    places = {State.HOLD: [], State.DESCEND: []}
    while flight.now_s < 300:
        if flight.now_s > 80:
            flight.unheard.add(cut)
        for index in flight.machines.keys() - flight.unheard:
            flight.machines[index].propose(0.0, 1.0)
        flight.tick()
        if flight.unheard:
            places.get(flight.machines[cut].state, []).append(flight.vehicles[cut].position[:2])
    held, descended = places[State.HOLD][10:], places[State.DESCEND][25:]
    assert max(math.dist(place, held[0]) for place in held) < 2
    assert max(math.dist(place, pads[cut]) for place in descended) < 2
    assert not flight.referee.violations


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
