import math
import random

import pytest

from hexpatrol.flight.fleet import Airframe
from hexpatrol.flight.multicopter import GRAVITY_M_S2, Multicopter

STEPS_S = (0.05, 0.2)
LINK_LAG_S = 0.1


def hovering(wind=(0.0, 0.0), **airframe):
    copter = Multicopter(Airframe(**airframe), (0.0, 0.0, 0.0), random.Random(1), wind)
    fly(copter, (0, 0, 2), 10)
    fly(copter, (0, 0, 0), 5)
    return copter


def fly(copter, target, seconds, dt_s=0.05, **options):
    track = []
    for _ in range(round(seconds / dt_s)):
        copter.fly(target, dt_s, **options)
        track.append(copter.position)
    return track


def overshoot_m(speed, then, dt_s, across=(1, 0)):
    copter = hovering(airspeed_m_s=10.3)
    fly(copter, (speed, 0, 0), 20, dt_s)
    x, y, _ = copter.position
    track = fly(copter, (*then, 0), 10, dt_s)
    return max((east - x) * across[0] + (north - y) * across[1] for east, north, _ in track)


@pytest.mark.parametrize(
    ("speed", "then", "across", "arducopter_m"),
    [
        (5, (0, 0), (1, 0), 6.6),
        (10, (0, 0), (1, 0), 23.3),
        (5, (-5, 0), (1, 0), 6.9),
        (5, (2.5, 4.33), (0.866, -0.5), 5.5),
    ],
)
def test_it_stops_and_turns_as_arducopter_does_at_either_step(speed, then, across, arducopter_m):
    fine_m, coarse_m = (overshoot_m(speed, then, dt_s, across) for dt_s in STEPS_S)
    assert coarse_m == pytest.approx(fine_m, rel=0.03)
    assert fine_m + LINK_LAG_S * speed * across[0] == pytest.approx(arducopter_m, rel=0.1)


@pytest.mark.parametrize(("speed", "arducopter_s"), [(0.3, 0.5), (4.5, 2.2)])
def test_it_gathers_speed_as_arducopter_does(speed, arducopter_s):
    copter, elapsed_s = hovering(), LINK_LAG_S
    while copter.velocity[0] < speed:
        copter.fly((5, 0, 0), 0.01)
        elapsed_s += 0.01
    assert elapsed_s == pytest.approx(arducopter_s, rel=0.15)


@pytest.mark.parametrize("dt_s", STEPS_S)
@pytest.mark.parametrize(("wind", "ground_m_s"), [((0, 0), 10), ((-7, 0), 3), ((0, 6), 8)])
def test_its_airspeed_is_limited_and_it_keeps_its_course(wind, ground_m_s, dt_s):
    copter = hovering(wind)
    fly(copter, (15, 0, 0), 10, dt_s)
    track = fly(copter, (15, 0, 0), 200, dt_s)
    assert (track[-1][0] - track[0][0]) / 200 == pytest.approx(ground_m_s, abs=0.4)
    assert abs(track[-1][1] - track[0][1]) / 200 < 0.3
    assert math.hypot(*copter.lean_m_s2) == pytest.approx(copter.max_lean_m_s2, rel=0.05)


def test_it_holds_its_place_by_leaning_into_the_wind():
    copter = hovering((6.5, 0), airspeed_m_s=10.3)
    start, leans = copter.position, []
    for _ in range(300):
        assert math.dist(fly(copter, (0, 0, 0), 1)[-1], start) < 2.5
        leans.append(copter.lean_m_s2[0])
    assert math.degrees(math.atan(sum(leans) / 300 / GRAVITY_M_S2)) == pytest.approx(-15, abs=1)


def test_adrift_it_goes_with_the_wind():
    copter = hovering((5, 0))
    fly(copter, (0, 0, 0), 30, adrift=True)
    assert copter.velocity[0] == pytest.approx(5, abs=1.5)


def test_climb_and_descent_are_limited_and_only_flight_drains_the_battery():
    copter = hovering(endurance_s=100)
    fly(copter, (0, 0, 9), 5)
    assert (copter.velocity[2], copter.charge) == pytest.approx((2.5, 0.8), abs=0.01)
    fly(copter, (0, 0, -9), 40)
    assert not copter.airborne
    assert copter.impact_m_s == pytest.approx(1.5, abs=0.01)
    charge = copter.charge
    fly(copter, (3, 0, 0), 5)
    assert (copter.charge, copter.position) == (charge, (0, 0, 0))


def test_with_its_motors_stopped_it_falls():
    copter = hovering()
    height_m = copter.position[2]
    while copter.airborne:
        copter.fall(0.05)
    assert copter.impact_m_s == pytest.approx(math.sqrt(2 * GRAVITY_M_S2 * height_m), rel=0.05)
