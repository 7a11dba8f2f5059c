"""Every state has a deadline and a way out."""

import ast
import itertools
import re

import pytest

from airfield import Airfield, fleet_data
from conftest import ROOT
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.link import STILL, Mode, Request
from hexpatrol.flight.reasons import Code, Reason
from hexpatrol.flight.safety.states import TABLE, deadlines_s, diagram


def test_every_state_but_grounded_has_a_deadline_and_all_lead_to_it():
    fleet = Airfield(1).fleet
    assert deadlines_s(fleet, 0, 300).keys() == set(State) - {State.GROUNDED}
    for end in (State.GROUNDED, State.OVERRIDDEN):
        assert all(end in TABLE[state].leads_to for state in set(State) - {end})


def test_the_manual_says_what_each_state_waits_for():
    text = (ROOT / "docs" / "safety.md").read_text()
    rows = dict(re.findall(r"^\| `(\w+)` \| ([^|]+) \|[^|]+\|[^|]+\|$", text, re.MULTILINE))
    assert rows == {state.value: rule.waits_for for state, rule in TABLE.items()}
    assert f"```mermaid\n{diagram()}\n```" in text


def test_a_transition_that_the_table_lacks_is_refused():
    drone = Airfield(1).machines[0]._drone
    for before, after in itertools.permutations(State, 2):
        drone.state = before
        if after in TABLE[before].leads_to:
            drone.enter(after, Reason(Code.GO))
            assert drone.state is after
        else:
            with pytest.raises(RuntimeError, match="cannot lead to"):
                drone.enter(after, Reason(Code.GO))
            assert drone.state is before


def test_no_state_is_set_behind_the_tables_back():
    setters = {
        (path.name, function.name)
        for path in (ROOT / "src/hexpatrol/flight/safety").rglob("*.py")
        for function in ast.walk(ast.parse(path.read_text()))
        if isinstance(function, ast.FunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Attribute) and node.attr == "state"
        if isinstance(node.ctx, ast.Store)
    }
    assert setters == {("drone.py", "__init__"), ("drone.py", "enter")}


def stop_sinking(vehicle, floor_m):
    fly = vehicle.fly

    def floored(target, dt_s):
        fly((*target[:2], max(target[2], floor_m - vehicle.position[2])), dt_s)

    vehicle.fly = floored


def test_a_descent_that_hangs_is_handed_over_and_a_landing_that_hangs_lets_the_node_go():
    field = Airfield(1).launch()
    machine, vehicle = field.machines[0], field.vehicles[0]
    stop_sinking(vehicle, 10)
    machine.close_down()
    field.reach(State.LANDING, within_s=220)
    assert (machine.code, machine.finished) == (Code.OVERDUE, False)
    assert field.run(90, lambda: machine.finished)
    assert machine.beacon.alert == "waited too long for it to land and disarm"
    assert vehicle.armed  # in the air, only a person may stop its motors


def test_a_climb_that_hangs_ends_on_the_pad():
    field = Airfield(1)
    field.machines[0].order(Order.START)
    field.reach(State.CLIMB)
    field.vehicles[0].climb_m_s = 0.0
    field.reach(State.GROUNDED)
    assert field.on_pad()
    assert "waited too long for it to reach its layer" in field.machines[0].reason


def test_checks_that_never_end_are_a_no_go():
    field = Airfield(1)
    field.vehicles[0].objections = None
    field.machines[0].order(Order.START)
    field.run(1)
    assert field.machines[0].beacon.waits_for == "the pre-flight checks"
    field.reach(State.GROUNDED, within_s=125)
    assert field.machines[0].code is Code.NO_GO


def test_a_gauge_that_sticks_does_not_keep_it_out_for_ever():
    data = fleet_data(1) | {"airframes": {"small": {"endurance_s": 200}}}
    field = Airfield(data=data).launch()
    field.vehicles[0].drain = 0.0
    field.reach(State.GROUNDED, within_s=460)
    assert field.on_pad()


def test_a_vehicle_that_will_not_be_taken_back_is_left_alone():
    field = Airfield(1).launch()
    vehicle = field.vehicles[0]
    vehicle.pilot_takes_over(STILL)
    field.reach(State.OVERRIDDEN)
    vehicle.request = lambda request: setattr(vehicle, "_asked", request is Request.CONTROL)
    field.run(0.6)
    field.machines[0].order(Order.RESUME)
    field.run(25)
    assert (field.state(), vehicle.mode) == (State.OVERRIDDEN, Mode.MANUAL)


@pytest.mark.parametrize("charge", [0.9, 0.7])
def test_a_drone_that_was_replaced_while_a_pilot_had_it_leaves_no_extra_one_on_station(charge):
    field = Airfield(2, spares=1).launch()
    field.machines[1].order(Order.RELEASE)
    field.fly_to(0, (150.0, 150.0))
    field.vehicles[0].pilot_takes_over()
    field.reach(State.PATROL, 1)
    field.vehicles[0].charge, field.vehicles[1].charge = 0.8, charge
    field.machines[0].order(Order.RESUME)
    field.run(20)
    stayed = 1 if charge > 0.8 else 0
    assert [field.state(k) is State.PATROL for k in range(2)] == [k == stayed for k in range(2)]


def test_glitches_that_keep_coming_send_it_home():
    field = Airfield(1).launch()
    for _ in range(3):
        field.vehicles[0].gps_lost = True
        field.run(1)
        field.vehicles[0].gps_lost = False
        field.run(6)
    field.reach(State.GROUNDED)
    assert field.on_pad()


def test_in_a_glitch_it_backs_away_from_the_fence():
    field = Airfield(1).launch()
    field.policies[0] = (-5.0, 0.0)
    field.run(15)
    before_m = field.vehicles[0].position[0]
    field.vehicles[0].gps_lost = True
    field.run(3)
    assert field.vehicles[0].position[0] > before_m + 1.5
