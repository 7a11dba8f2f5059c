import numpy as np
import pytest

from hexpatrol.experiments.run import prepare
from hexpatrol.flight.beacon import Beacon, State
from hexpatrol.flight.deployment import deploy
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.measured import MeasuredWorld, PatrolEnd, Scorer, scoring_positions_m
from hexpatrol.reports.flight_journal import CoverageJournal, read_flight_of
from hexpatrol.reports.flight_report import write_report
from hexpatrol.team.team import Team
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World


def watching(agent, **changes):
    beacon = Beacon(agent, State.PATROL, position=(agent, 1.0, 20.0), pose_age_s=0, on_station=True)
    return beacon._replace(**changes)


def test_only_a_fresh_pose_on_station_scores():
    heard = [
        (watching(0), 0.2),
        (watching(1), 1.5),
        (watching(2, pose_age_s=1.5), 0.0),
        (watching(3, state=State.TRANSIT, on_station=False), 0.0),
        (watching(4), 0.0),
        (watching(5, relieves=4), 0.0),
    ]
    assert np.flatnonzero(np.isfinite(scoring_positions_m(7, heard)[:, 0])).tolist() == [0, 5]


def test_only_an_operator_ends_a_patrol():
    end = PatrolEnd()

    def hear(node_id, now_s, started, state=State.PATROL):
        end.hear(node_id, Beacon(0, state, started=started), now_s)
        return end.ended

    assert not any(hear(node_id, 0, True) for node_id in (1, 2, 3))
    assert not hear(1, 0.5, False)  # ordered home, while the others patrol
    assert not hear(4, 60, False)  # 2 has died, and 4 is its restart
    assert not hear(1, 60, False)
    assert not hear(3, 61, True, State.OVERRIDDEN)
    assert not hear(1, 61, True)
    assert hear(1, 61.5, False)  # a pilot's drone takes no order, and a dead node none
    assert hear(3, 62, True, State.OVERRIDDEN)
    assert not hear(1, 70, True)


def test_measured_poses_score_as_the_simulation_of_the_same_paths_does():
    run = prepare(load_scenario(site="example", policy="greedy", ticks_per_step=1, steps=60))
    simulated, measured = World(run.arena, run.scenario), MeasuredWorld(run.arena, run.scenario)
    simulated.restart_idleness()
    team = Team(simulated, run.policies)
    for _ in range(run.steps):
        simulated.advance(team.decide())
        assert measured.measure(simulated.positions_m[0])
    assert measured.scores() == pytest.approx(simulated.scores())
    assert measured.mean_idleness_s() == pytest.approx(simulated.mean_idleness_s())


def test_a_drone_that_the_fence_holds_is_pinned_and_one_that_hovers_is_not():
    run = prepare(load_scenario(site="example", policy="greedy", agents=2))
    world = MeasuredWorld(run.arena, run.scenario)
    world.velocities_m_s[0, 0] = 5.0, 0.0
    for _ in range(9):
        world.measure(run.arena.grid.centres_m[[0, 50]])
    assert world.pinned[0].tolist() == [True, False]


def cross(folder, asleep_s=(0, 0), **changes):
    """A drone at 20 m flies east over a 300 m square, in hexes far wider than its view."""
    square = {"width_m": 300, "height_m": 300}
    vehicle = {"name": "alpha", "altitude_m": 20, "pad": {"x": 20, "y": 20}}
    scenario = load_scenario(area=square, hex_size_m=100, revisit=30)
    flown = deploy(scenario, Fleet.model_validate({"vehicles": [vehicle]}))
    world = MeasuredWorld(flown.arena, flown.scenario)
    journal = CoverageJournal(folder, prepare(flown.scenario, flown.arena), flown.fleet, True)
    scorer = Scorer(world, lambda at_s: [(watching(0, position=(5 * at_s, 150, 20), **changes), 0)])
    scorer.start(0)
    for now_s in np.arange(0.2, 60.1, 0.2):
        if not asleep_s[0] < now_s < asleep_s[1]:
            for scored in filter(None, scorer.score_due_ticks(now_s)):
                journal.add(world.tick, *scored, False)
    journal.end(world.tick + 1, True)
    return world.watch, read_flight_of(journal.path)


def test_a_camera_earns_its_whole_swath_and_none_of_the_hex_beyond(tmp_path):
    watch, record = cross(tmp_path)
    x_m, y_m, _ = watch.spots.points_m.T
    radii = np.abs(y_m - 150) / (20 / np.sqrt(3))
    assert watch.seen[(radii < 0.95) & (x_m > 5)].all()
    assert not watch.seen[radii > 1].any()
    assert record.track.positions_m[:, 0, 0] == pytest.approx(5 * record.track.times_s, abs=1.1)


def test_a_gap_earns_no_ground_in_the_flight_or_in_its_report(tmp_path):
    watch, record = cross(tmp_path, asleep_s=(21, 39))
    x_m = watch.spots.points_m[watch.seen, 0]
    assert not ((x_m > 105 + 12) & (x_m < 195 - 12)).any()
    summary, page = write_report(record)
    assert summary["zones"] == [verdict.to_json() for verdict in watch.verdicts()]
    assert summary["seen_share"] == watch.seen_share < 0.07
    assert (summary["longest_wait_s"], summary["limits_kept"]) == (pytest.approx(60), False)
    assert "<h3>alpha</h3>" in page.read_text()


def test_a_camera_that_looks_away_sees_nothing(tmp_path):
    watch, record = cross(tmp_path, looks_away=True)
    assert np.isfinite(record.positions_m).all()
    assert watch.seen_share == write_report(record)[0]["seen_share"] == 0
