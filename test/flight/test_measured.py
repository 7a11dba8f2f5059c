import numpy as np
import pytest

from hexpatrol.experiments.run import prepare
from hexpatrol.flight.beacon import Beacon, State
from hexpatrol.flight.measured import MeasuredWorld, PatrolEnd, scoring_positions_m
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
