import pytest

from flight_graph import write_site
from hexpatrol.experiments.run import prepare
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.beacon import State
from hexpatrol.flight.fleet import Airframe, Limits
from hexpatrol.flight.layout import made_up_fleet
from hexpatrol.flight.measured import MeasuredWorld
from hexpatrol.simulation.patrol import FlownPatrol, fly_patrol
from hexpatrol.world.scenario import load_scenario


@pytest.fixture
def run(tmp_path):
    return prepare(load_scenario(site=write_site(tmp_path), policy="greedy", agents=2))


def test_a_patrol_is_scored_for_its_duration_and_ends_on_the_pads(run):
    fleet, stretches_s = made_up_fleet(run.arena.area, 2), []
    arguments = run.arena, run.scenario, run.policies, fleet, 20.5 * run.arena.rules.step_s
    world, tally, verdict = fly_patrol(*arguments, wind_m_s=(3, 0), progress=stretches_s.append)
    assert world.step == 20
    assert sum(stretches_s) == pytest.approx(world.time_s)
    assert 0 < tally.metrics()["mean_idleness_s"][0] < world.time_s / 2
    assert verdict["safe"]
    assert all(each["flew"] and each["from_pad_m"] < 3 for each in verdict["vehicles"])
    assert fly_patrol(*arguments, wind_m_s=(3, 0)).verdict == verdict
    assert fly_patrol(*arguments, wind_m_s=(3, 0), seed=1).verdict != verdict


def test_the_score_starts_on_station_and_a_swap_takes_its_time(run):
    fleet = made_up_fleet(run.arena.area, 2, 1, airframe=Airframe(endurance_s=240))
    world = MeasuredWorld(run.arena, run.scenario)
    patrol = FlownPatrol(world, run.policies, fleet, Airspace.of(run.arena.site, fleet))
    patrol.crew.start()
    patrol.crew.stand_by(420, lambda seconds: None)

    def entered_s(state):
        changes = [d for index, d in patrol.decisions if index == 0 and d.event == "state"]
        return [decision.time_s for decision in changes if decision.state is state]

    assert patrol.scorer.started_s == entered_s(State.PATROL)[0]
    down_s = entered_s(State.CHECKING)[1] - entered_s(State.GROUNDED)[0]
    assert down_s == pytest.approx(fleet.limits.swap_s, abs=2)
    assert patrol.crew.swaps >= 1


def fly_tour(site, drones, spares, endurance_s, duration_s, wind_m_s=(0, 0)):
    run = prepare(load_scenario(site=site, policy="tour", agents=drones, altitude_m=17))
    airframe = Airframe(endurance_s=endurance_s)
    fleet = made_up_fleet(run.arena.area, drones, spares, airframe=airframe, lowest_m=17)
    return fly_patrol(run.arena, run.scenario, run.policies, fleet, duration_s, wind_m_s=wind_m_s)


@pytest.mark.parametrize("wind_m_s", [(0, 0), (4, 3)])
def test_a_flown_tour_misses_no_ground_through_its_reliefs(tmp_path, wind_m_s):
    site = write_site(tmp_path, 75)
    unrelieved = fly_tour(site, 2, 0, 3_000, 330, wind_m_s).world.watch
    world, _, verdict = fly_tour(site, 4, 2, 500, 700, wind_m_s)
    assert verdict["battery_swaps"] >= 2
    assert unrelieved.seen_share == 1
    assert world.watch.longest_waits_s.max() < 1.3 * unrelieved.longest_waits_s.max()


def test_a_lone_drone_goes_on_where_it_left_off_after_a_swap(tmp_path):
    site = write_site(tmp_path, 75)
    lap_s = fly_tour(site, 1, 0, 3_000, 600).world.watch.longest_waits_s.max()
    assert 400 < lap_s < 590  # so the first battery leaves ground unseen
    away_s = Limits().swap_s + 120
    assert fly_tour(site, 1, 0, 400, lap_s + away_s).world.watch.seen_share == 1
