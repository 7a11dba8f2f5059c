import cmath
import math
import random

import pytest
import shapely

from airfield import Airfield, fleet_data
from hexpatrol.flight.beacon import State
from hexpatrol.flight.link import Lean, Telemetry
from hexpatrol.flight.reasons import Code
from hexpatrol.flight.safety.wind import WindEstimator

LIMIT_M_S2 = 6.0


def estimate(legs, wind, airspeed_m_s, exponent, usable_m_s=math.inf):
    """Fly each velocity for 15 s, as far as the air allows."""
    estimator, now_s = WindEstimator(10.0), 0.0
    for wanted in legs:
        air = wanted - wind
        air *= min(1.0, min(airspeed_m_s, usable_m_s) / abs(air))
        lean, velocity = (
            LIMIT_M_S2 * air / abs(air) * (abs(air) / airspeed_m_s) ** exponent,
            air + wind,
        )
        for _ in range(75):
            now_s += 0.2
            seen = Telemetry(
                pose_s=now_s,
                velocity=(velocity.real, velocity.imag, 0.0),
                lean=Lean(now_s, lean.real, lean.imag, LIMIT_M_S2),
            )
            estimator.update(seen, (wanted.real, wanted.imag, 0.0))
    return estimator


@pytest.mark.parametrize("seed", range(12))
def test_wind_and_airspeed_are_found_whatever_the_fleet_file_says(seed):
    draw = random.Random(seed)
    airspeed_m_s, exponent = draw.uniform(8, 20), draw.choice([1.0, 1.3, 1.7])
    wind = cmath.rect(draw.uniform(0.1, 0.8) * airspeed_m_s, draw.uniform(0, math.tau))
    legs = [cmath.rect(5, 2.4 * leg) for leg in range(8)]
    found = estimate(legs, wind, airspeed_m_s, exponent)
    headway_m_s = airspeed_m_s - abs(wind)
    assert 0.7 * headway_m_s - 0.3 < found.headway_m_s < 1.1 * headway_m_s + 0.3
    assert abs(cmath.phase(found.wind_m_s / wind)) < 0.2


def test_a_drone_that_lacks_the_thrust_for_its_lean_limit_is_found_out():
    legs = [3 + 0j, 5j, -5j, -6 + 0j, -6 + 0j]
    assert estimate(legs, 5 + 0j, 14, 1.7, usable_m_s=8).headway_m_s == pytest.approx(3, abs=0.7)


def test_each_leg_home_has_its_own_speed():
    found = estimate([cmath.rect(5, leg) for leg in range(8)], 8 + 0j, 10, 1.7)
    times_s = [found.seconds_over([leg], 6.0) for leg in [(120, 0), (0, 120), (-120, 0)]]
    assert times_s == pytest.approx([20, 20, 60], rel=0.15)


def test_a_wind_that_it_can_barely_beat_sends_it_home():
    field = Airfield(data=fleet_data(1), area=shapely.box(0, 0, 300, 100)).launch()
    field.vehicles[0].wind_m_s = (-9.6, 0.0)
    assert field.run(200, lambda: field.machines[0].code is Code.TOO_WINDY)
    assert field.state() in (State.RETURN, State.DESCEND)
