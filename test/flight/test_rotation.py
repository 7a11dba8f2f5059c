import math
from itertools import pairwise

import pytest
import shapely

from airfield import Airfield, fleet_data
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.fleet import Airframe, Limits
from hexpatrol.flight.safety.battery import Battery


def short_lived(count, spares, endurance_s=400):
    data = fleet_data(count, spares, swap_s=20)
    data["airframes"] = {"small": {"endurance_s": endurance_s}}
    for vehicle in data["vehicles"]:
        vehicle["airframe"] = "small"
    return Airfield(data=data).launch()


def test_the_reserve_grows_with_the_distance_home():
    left_at = []
    for spot in [(40.0, 40.0), (900.0, 40.0)]:
        field = Airfield(1, area=shapely.box(0, 0, 1000, 100)).launch()
        field.fly_to(0, spot)
        field.vehicles[0].charge = 0.36
        field.reach(State.GROUNDED, within_s=500)
        assert field.on_pad()
        assert 0.14 < field.vehicles[0].charge < 0.2
        left_at.append(field.entered(State.RETURN)[0][1].battery)
    assert left_at[1] > left_at[0] + 0.12


def test_a_battery_that_cannot_reach_the_pad_lands_where_it_is():
    field = Airfield(1, area=shapely.box(0, 0, 1000, 100)).launch()
    field.fly_to(0, (900.0, 40.0))
    field.vehicles[0].charge = 0.1
    field.reach(State.GROUNDED)
    assert field.vehicles[0].position[0] > 880
    assert field.vehicles[0].charge > 0.05


def test_a_hold_does_not_outlast_the_battery():
    field = short_lived(1, 0)
    field.machines[0].order(Order.HOLD)
    field.reach(State.DESCEND, within_s=400)
    assert field.machines[0].order(Order.HOLD).accepted
    field.reach(State.GROUNDED)
    assert field.vehicles[0].charge > 0.04


def test_a_lasting_drain_is_believed_and_one_drop_is_not():
    def drain_after(charge_at):
        battery = Battery(Airframe(endurance_s=1000), Limits())
        for second in range(60):
            battery.update(round(charge_at(second), 2), True, second)
        return battery.drain

    assert drain_after(lambda s: 1 - 0.004 * s) == pytest.approx(0.004, rel=0.25)
    assert drain_after(lambda s: 1 - 0.001 * s - 0.2 * (s > 50)) == pytest.approx(0.001, rel=0.2)


def test_without_a_gauge_flying_time_counts():
    battery = Battery(Airframe(endurance_s=100), Limits())
    for second in range(51):
        battery.update(None, True, second)
    assert battery.charge == pytest.approx(0.5, abs=0.02)


def test_returns_are_staggered():
    field = short_lived(3, 0)
    for index in range(3):
        field.fly_to(index, (40.0 + 40 * index, 80.0))
    for vehicle in field.vehicles:
        vehicle.charge = 0.6
    field.run(300)
    times_s = [decision.time_s for _, decision in field.entered(State.RETURN)]
    assert len(times_s) == 3
    assert min(later - earlier for earlier, later in pairwise(times_s)) >= 10


def test_a_spare_stays_down_until_it_is_released():
    field = short_lived(2, 1)
    field.reach(State.GROUNDED, within_s=400)
    field.run(20)
    assert field.vehicles[1].commands_received == 0
    field.machines[1].order(Order.RELEASE)
    field.reach(State.PATROL, 1)


def test_a_released_spare_takes_over_on_the_spot_and_the_swapped_drone_rejoins():
    field = short_lived(2, 1)
    field.machines[1].order(Order.RELEASE)
    field.fly_to(0, (150.0, 150.0))
    field.reach(State.RETURN, within_s=400)
    assert field.machines[0].reason == "relieved by drone1"
    assert math.dist(field.vehicles[1].position[:2], (150, 150)) < 32

    field.reach(State.GROUNDED)
    assert "battery" in field.machines[0].order(Order.RELEASE).reason
    field.vehicles[0].swap_battery()
    field.run(30)
    assert field.state() is State.GROUNDED
    assert field.machines[0].order(Order.RELEASE).accepted
    field.reach(State.RETURN, 1, within_s=400)
    assert field.machines[1].reason == "relieved by drone0"


def test_one_vacancy_launches_one_spare():
    field = Airfield(4, spares=2).launch()
    field.order_all(Order.RELEASE)
    field.fly_to(0, (150.0, 150.0))
    field.kill_node(0)
    field.run(120)
    assert [field.state(index) for index in (1, 2, 3)] == [State.PATROL] * 2 + [State.STANDBY]


def test_returning_the_fleet_launches_no_spare():
    field = Airfield(3, spares=1).launch()
    field.order_all(Order.RELEASE)
    field.run(5)
    for index in range(3):
        field.machines[index].order(Order.RETURN)
        field.run(0.6)
    field.run(60)
    assert field.vehicles[2].commands_received == 0


def test_a_spare_that_stops_hearing_the_team_stays_down():
    field = Airfield(3, spares=1).launch()
    field.order_all(Order.RELEASE)
    field.run(5)
    field.unheard.add(2)
    field.run(200)
    assert field.vehicles[2].commands_received == 0


def test_handling_a_released_drone_withdraws_its_release():
    field = Airfield(2, spares=1).launch()
    field.machines[1].order(Order.RELEASE)
    field.run(5)
    field.vehicles[1].swap_battery()
    field.machines[0].order(Order.RETURN)
    field.run(60)
    assert field.state(1) is State.GROUNDED
    assert field.vehicles[1].commands_received == 0
