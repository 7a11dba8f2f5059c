"""It fits a telemetry radio."""

import math

import pytest
import shapely

from hexpatrol.errors import UserError
from hexpatrol.flight.beacon import Order, State
from wire import AUTOPILOTS, make_fleet

both = pytest.mark.parametrize("autopilot", AUTOPILOTS)
px4 = pytest.mark.parametrize("autopilot", ["px4"])
case = pytest.mark.case


def bytes_a_second(patrol, seconds=30):
    before = patrol.vehicles[0].link_bytes
    patrol.run(seconds)
    return (patrol.vehicles[0].link_bytes - before) / seconds


@case("a thin link, signed, with a policy that rams the fence")
@both
def test_a_signed_thin_link_keeps_its_budget_and_the_fence(stock, autopilot, tmp_path, tell):
    patrol, key = stock(make_fleet({"autopilot": autopilot, "thin_link": True})), bytes(range(32))
    patrol.commission().vehicles[0].require_signing(key)
    (tmp_path / "key").write_text(key.hex())
    patrol.start_nodes(signing_key_file=tmp_path / "key").start()
    rate_b_s = bytes_a_second(patrol)
    patrol.fly_to(0, -30, 0)
    patrol.policies[0], gaps_m = lambda _: (50, 0), []
    edge = patrol.airspace.area.boundary
    patrol.run(25, lambda: gaps_m.append(edge.distance(shapely.Point(patrol.vehicles[0].position))))
    tell(f"{rate_b_s:.0f} B/s, {min(gaps_m):.1f} m from the edge")
    assert rate_b_s <= 900
    assert min(gaps_m) > 3
    assert patrol.machines[0].telemetry.lag_s == pytest.approx(0.4)
    patrol.order(Order.RETURN)
    assert patrol.down() < 2
    assert not patrol.visited() & {State.BLIND, State.OVERRIDDEN}


@case("a telemetry port at its default rate")
@px4
def test_the_default_rate_of_a_telemetry_port_is_enough(stock, tell):
    patrol = stock()
    patrol.vehicles[0].limit_streams(1200)
    patrol.commission().start_nodes().start()
    rate_b_s = bytes_a_second(patrol)
    tell(f"{rate_b_s:.0f} B/s")
    assert rate_b_s <= 900
    assert math.isclose(patrol.links[0].streams.position_rate_hz, 4, abs_tol=0.6)


@case("a link that is too thin")
@px4
def test_a_link_that_is_too_thin_names_its_parameter(stock):
    patrol = stock()
    patrol.vehicles[0].limit_streams(250)
    with pytest.raises(UserError, match=r"link is too thin.*MAV_0_RATE"):
        patrol.commission()
