"""Alarms on the flown rung, through the fleet client."""

import math

import pytest

from hexpatrol import Code, State, UserError
from hexpatrol.flight.alarms.alarm import OPEN, Stage
from hexpatrol.flight.alarms.dispatcher import MAX_OPEN, MAX_WAIT_S
from hexpatrol.flight.alarms.messages import Callout, Summons
from hexpatrol.simulation.missions import Mission
from small_patrol import GATE, small_patrol, states

SPOTS = (-70, 60), (70, -60), (-70, -60), (70, 0)


@pytest.fixture
def fly(tmp_path):
    flown = []
    yield lambda *team, **how: flown.append(small_patrol(tmp_path, *team, **how)) or flown[-1]
    assert not any(patrol.referee.violations for patrol in flown)


def raised(patrol, *summons, **options):
    receipt = patrol.crew.client.investigate(*summons, **options)
    assert receipt.accepted, receipt
    return next(alarm for alarm in patrol.dispatcher.open if alarm.number == receipt.alarm)


def reaches(patrol, alarm, stage, within_s=120):
    return patrol.run(within_s, lambda: alarm.stage is stage)


@pytest.mark.parametrize("spot", SPOTS[:3])
def test_the_soonest_goes_round_the_zone_watches_for_its_time_and_rejoins(fly, spot):
    patrol = fly()
    ways_m = []
    for vehicle in patrol.vehicles:
        route = [vehicle.position[:2], *patrol.airspace.route(vehicle.position[:2], spot)]
        ways_m.append(sum(map(math.dist, route, route[1:])))
    alarm = raised(patrol, spot, 20)
    responder = alarm.responder
    assert ways_m[responder] < min(ways_m) + 30  # what a turn can cost
    assert reaches(patrol, alarm, Stage.WATCHING)
    assert alarm.response_s == pytest.approx(patrol.now_s - alarm.raised_s)
    assert alarm.response_s < 1.2 * ways_m[responder] / 6 + 6
    patrol.run(18)
    assert math.dist(patrol.vehicles[responder].position[:2], spot) < 3
    assert patrol.world.present.sum() == 2
    near = ((patrol.watch.spots.points_m[:, :2] - spot) ** 2).sum(axis=1).argmin()
    assert patrol.watch.waits_s[near] < 1
    assert reaches(patrol, alarm, Stage.WATCHED, 3)
    patrol.run(30)
    assert states(patrol) == [State.PATROL] * 3


def test_a_place_where_no_drone_may_fly_is_watched_from_beside_it_or_refused(fly):
    patrol = fly()
    client = patrol.crew.client
    for place, in_view in (("shed", False), ((103, 0), True)):
        alarm = raised(patrol, place, 1)
        assert alarm.target.in_view is in_view
        assert reaches(patrol, alarm, Stage.WATCHED)
    for place, words in (((170, 0), "outside the area"), ("Shde", "Shed"), ("0,0", "nowhere near")):
        receipt = client.investigate(place)
        assert (receipt.accepted, receipt.code) == (False, Code.BAD_PLACE)
        assert words in receipt.reason
    assert not client.investigate((1e300, 0)).accepted
    with pytest.raises(UserError, match="watch_s"):
        client.investigate(GATE, math.nan)


def test_a_repeat_renews_the_watch_and_sends_nobody_else(fly):
    patrol = fly()
    alarm = raised(patrol, GATE, 20)
    assert reaches(patrol, alarm, Stage.WATCHING)
    patrol.run(15)
    assert raised(patrol, (77, 63), 20) is alarm
    patrol.run(15)
    assert (alarm.stage, alarm.repeats) == (Stage.WATCHING, 1)
    assert states(patrol).count(State.INVESTIGATE) == 1
    assert reaches(patrol, alarm, Stage.WATCHED, 6)


def test_some_stay_on_patrol_unless_the_operator_says_otherwise(fly):
    patrol = fly()
    for spot in SPOTS[:3]:
        patrol.request(Summons(place=spot, watch_s=None))
    patrol.run(70)
    first, second, third = patrol.dispatcher.open
    assert first.stage is second.stage is Stage.WATCHING
    assert third.reason.code is Code.NEEDED_ON_PATROL
    assert patrol.crew.client.dismiss(first.number).accepted
    assert reaches(patrol, third, Stage.WATCHING)
    assert states(patrol).count(State.PATROL) == 1
    assert reaches(patrol, raised(patrol, SPOTS[3], stay=0), Stage.WATCHING)
    assert State.PATROL not in states(patrol)
    assert not patrol.crew.client.dismiss(first.number).accepted
    assert patrol.crew.client.dismiss().accepted
    assert patrol.run(5, lambda: states(patrol) == [State.PATROL] * 3)


FAILURES = {
    "node": lambda patrol, agent: patrol.kill_node(agent),
    "link": lambda patrol, agent: vars(patrol.vehicles[agent]).update(downlink_cut=True),
    "radio": lambda patrol, agent: patrol.unheard.add(agent),
    "pilot": lambda patrol, agent: patrol.vehicles[agent].pilot_takes_over((0, 0, 0)),
    "battery": lambda patrol, agent: setattr(patrol.vehicles[agent], "charge", 0.16),
    "hold": lambda patrol, agent: patrol.crew.client.hold(f"drone{agent}"),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_another_drone_goes_when_the_responder_fails(fly, failure):
    patrol = fly()
    alarm = raised(patrol, SPOTS[0], 5)
    patrol.run(1)
    FAILURES[failure](patrol, first := alarm.responder)
    assert patrol.run(6, lambda: alarm.responder not in (first, None))
    assert reaches(patrol, alarm, Stage.WATCHED)
    assert len(alarm.responders) == 2
    assert first not in patrol.machines or patrol.machines[first].beacon.alarm is None


def test_no_alarm_takes_a_drone_that_is_unreleased_held_returning_or_overridden(fly):
    patrol = fly(3, 1)
    client = patrol.crew.client
    client.hold("drone0", "drone3")
    client.return_home("drone1")
    patrol.vehicles[2].pilot_takes_over((0, 0, 0))
    patrol.run(2)
    alarm = raised(patrol, SPOTS[0], stay=0)
    assert alarm.reason.code is Code.NONE_FREE
    dispatcher, patrol.dispatcher = patrol.dispatcher, None
    for _ in range(50):  # nor does a dispatcher that has gone wrong
        for agent, machine in patrol.machines.items():
            machine.hear_alarms([Callout(1, SPOTS[0], 1, agent)])
        patrol.tick()
        assert not any(machine.beacon.alarm for machine in patrol.machines.values())
    patrol.dispatcher = dispatcher
    assert not patrol.vehicles[3].armed
    client.resume("drone0")
    assert reaches(patrol, alarm, Stage.WATCHING)
    assert alarm.responders == ["drone0"]


def test_a_drone_goes_nowhere_outside_the_area_whoever_sends_it(fly):
    patrol = fly(1)
    patrol.dispatcher = None
    for post in ((0, 20), (150, 0)):
        patrol.machines[0].hear_alarms([Callout(1, post, 1, 0)])
        patrol.run(1)
        assert states(patrol) == [State.PATROL]


def test_released_spares_take_off_in_turn_when_the_patrol_cannot_spare_a_drone(fly):
    patrol = fly(1, 2)
    for spot in SPOTS[:2]:
        patrol.request(Summons(place=spot, watch_s=5))
    patrol.run(1)
    alarms = list(patrol.dispatcher.open)
    assert patrol.run(150, lambda: not patrol.dispatcher.open)
    assert sorted(alarm.responders for alarm in alarms) == [["drone1"], ["drone2"]]
    first_s, second_s = [d.time_s for _, d in patrol.decisions if d.state is State.TAKEOFF][-2:]
    assert second_s - first_s >= patrol.fleet.limits.takeoff_interval_s
    assert patrol.run(150, lambda: states(patrol).count(State.GROUNDED) == 2)


def test_a_spare_stays_down_if_its_alarm_is_dismissed_in_time(fly):
    patrol = fly(1, 1)
    raised(patrol, SPOTS[0])
    assert states(patrol)[1] is State.LAUNCH
    patrol.crew.client.dismiss()
    patrol.run(20)
    assert not patrol.vehicles[1].armed


def test_a_drone_that_could_not_watch_and_get_home_is_not_sent(fly):
    patrol = fly(1)
    patrol.vehicles[0].charge = 0.24
    patrol.run(2)
    assert raised(patrol, SPOTS[0], stay=0).reason.code is Code.NONE_FREE
    assert states(patrol) == [State.PATROL]


def test_an_alarm_does_not_outlast_the_patrol_or_wait_for_ever(fly):
    patrol = fly(1, endurance_s=3000, started=False)
    patrol.run(5)
    assert patrol.crew.client.investigate(GATE).code is Code.NO_PATROL
    patrol.crew.start()
    assert reaches(patrol, raised(patrol, GATE), Stage.UNANSWERED, MAX_WAIT_S + 2)
    spots = [(-90 + 12 * (k % 11), -80 + 12 * (k // 11)) for k in range(MAX_OPEN + 1)]
    *alarms, last = map(patrol.crew.client.investigate, spots)
    assert all(each.accepted for each in alarms)
    assert last.code is Code.TOO_MANY_ALARMS
    patrol.crew.client.return_home()
    patrol.run(4)
    assert not any(alarm.stage in OPEN for alarm in patrol.dispatcher.past)
    assert not patrol.dispatcher.open


@pytest.mark.parametrize("seed", range(8))
def test_a_mission_with_alarms_and_random_faults_stays_safe(seed):
    assert not Mission(seed, alarms=4).fly().violations


def test_a_spare_at_an_alarm_hides_no_vacancy(fly):
    patrol = fly(1, 2)
    alarm = raised(patrol, SPOTS[0], None)
    assert reaches(patrol, alarm, Stage.WATCHING)
    patrol.crew.client.return_home("drone0")
    assert patrol.run(90, lambda: State.PATROL in states(patrol))
    assert (alarm.stage, len(alarm.responders)) == (Stage.WATCHING, 1)


def test_a_responder_is_given_back_to_a_patrol_that_has_lost_its_last_drone(fly):
    patrol = fly(2)
    alarm = raised(patrol, SPOTS[0], None)
    assert reaches(patrol, alarm, Stage.WATCHING)
    patrol.crew.client.return_home(f"drone{1 - alarm.responder}")
    assert patrol.run(10, lambda: State.PATROL in states(patrol))
    patrol.run(60)
    assert State.PATROL in states(patrol)
    assert alarm.reason.code is Code.NEEDED_ON_PATROL


def test_the_relief_of_the_last_drone_on_patrol_is_not_taken(fly):
    patrol = fly(1, 1, endurance_s=400)
    assert patrol.run(400, lambda: states(patrol)[1] is State.CLIMB)
    assert raised(patrol, SPOTS[0], None).reason.code is Code.NEEDED_ON_PATROL
    assert not patrol.run(150, lambda: State.PATROL not in states(patrol))


def test_refusals_of_two_places_at_once_are_both_recorded(fly):
    patrol = fly(1, started=False)
    patrol.run(1)
    numbers = [patrol.crew.client.investigate(place).alarm for place in (GATE, "Shed", "Shed")]
    assert numbers == [1, 2, None]
