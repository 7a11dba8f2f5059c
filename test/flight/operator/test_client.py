"""The rules of giving orders, on the real safety code."""

import itertools
import re
from contextlib import nullcontext

import pytest

import hexpatrol
from airfield import Airfield
from conftest import ROOT
from hexpatrol.errors import UserError
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.operator.client import DirectTransport, FleetClient
from hexpatrol.flight.operator.status import Heard
from hexpatrol.flight.reasons import Code


class Radio(DirectTransport):
    """The nodes in `field.unheard` neither answer nor are heard."""

    def __init__(self, field):
        names = [vehicle.name for vehicle in field.fleet.vehicles]
        super().__init__(names, lambda agent, call: field.machines[agent].serve(call), self._last)
        self._field, self._newest = field, {}

    def _last(self, agent):
        if agent not in self._field.unheard:
            self._newest[agent] = Heard(self._field.machines[agent].beacon, "", self._field.now_s)
        return self._newest.get(agent)

    def call(self, agent, call):
        return itertools.repeat(None) if agent in self._field.unheard else super().call(agent, call)


def client_of(field):
    return FleetClient(Radio(field), field.clock, field.tick)


def codes(answers):
    return [answer.code for answer in answers.values()]


def test_start_waits_for_each_go_or_no_go():
    field = Airfield(3, spares=1)
    field.vehicles[1].objections = ["compass"]
    answers = client_of(field).start()
    assert codes(answers) == [Code.GO, Code.NO_GO, Code.SPARE]
    assert answers["drone1"] == (False, Code.NO_GO, "no-go: compass")


def test_checks_that_are_cut_short_are_no_go():
    field = Airfield(2)
    for vehicle in field.vehicles:
        vehicle.objections = None
    client = client_of(field)
    dispatch = client.submit(Order.START)
    field.vehicles[0].armed = True
    field.unheard.add(1)
    assert client.wait(10, dispatch.poll)
    assert codes(dispatch.answers) == [Code.ARMED_BY_OTHERS, Code.NO_VERDICT]
    assert not any(answer.accepted for answer in dispatch.answers.values())


@pytest.mark.parametrize("name", ["DRONE0", "all"])
def test_only_a_resume_with_names_takes_a_drone_from_a_pilot_whom_no_beacon_has_shown(name):
    field = Airfield(2).launch()
    client = client_of(field)
    client.hold()
    field.run(1)
    field.vehicles[0].pilot_takes_over()
    for _ in range(2):
        field.vehicles[0].step(0.01)
    assert field.machines[0].beacon.state is State.HOLD
    assert codes(client.resume()) == [Code.NOT_OURS, Code.PATROLLING]
    field.run(5)
    assert field.state(0) is State.OVERRIDDEN
    assert client.resume(name)["drone0"].accepted
    field.reach(State.PATROL)


def test_a_release_needs_names_and_a_wrong_name_sends_nothing():
    field = Airfield(2)
    client = client_of(field)
    with pytest.raises(UserError, match="name the vehicles"):
        client.release()
    with pytest.raises(UserError, match="unknown vehicle 'drone7'"):
        client.release("drone0", "drone7")
    assert not field.decisions
    assert codes(client.release("drone1")) == [Code.GO]
    assert field.state(0) is State.GROUNDED


def test_a_kill_needs_confirming_and_a_silent_node_holds_up_no_other():
    field = Airfield(2).launch()
    client = client_of(field)
    with pytest.raises(UserError, match="not confirmed"):
        client.kill("all", confirm="drone0")
    assert codes(client.order(Order.KILL, "drone1")) == [Code.KILL_LOCKED]
    client.status()
    field.unheard.add(0)
    assert codes(client.kill("all", confirm="all")) == [Code.NO_ANSWER, Code.STOPPING_MOTORS]
    assert [vehicle.armed for vehicle in field.vehicles] == [True, False]
    silent = client.status("drone0")[0]
    assert (silent.state, silent.code) == (None, Code.FELL_SILENT)
    assert silent.pose_age_s > 5


def test_the_manuals_script_flies_a_patrol(monkeypatch, capsys):
    field = Airfield(2)
    monkeypatch.setattr(hexpatrol, "connect_fleet", lambda: nullcontext(client_of(field)))
    [script] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/flight.md").read_text(), re.DOTALL)
    exec(script, {})
    assert capsys.readouterr().out == "drone0 go go\ndrone1 go go\n"
    assert len(field.entered(State.PATROL)) == 2
    assert field.on_pad(0)
    assert field.on_pad(1)
