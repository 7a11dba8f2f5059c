import random

import numpy as np
import pytest
import shapely

from hexpatrol.experiments.batch import evaluate, record
from hexpatrol.experiments.run import prepare
from hexpatrol.policies import DIRECTIONS
from hexpatrol.team.runner import PolicyRunner
from hexpatrol.team.team import Team
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World
from plain_patrol import greedy_with_state_noise
from rough_sites import rough_polygon, run_on


def results(**settings):
    return evaluate(prepare(load_scenario(**settings)))


def decisions(values, rows=6000, **settings):
    run = prepare(load_scenario(**settings))
    runner = PolicyRunner(run.policies[0], run.scenario, run.arena.rules, None, np.arange(rows), 0)
    return runner.decide(0, np.tile(np.array(values, float), (rows, 1)))


def shares(velocities_m_s):
    return np.bincount((velocities_m_s @ DIRECTIONS.T).argmax(axis=1), minlength=6) / 6000


def test_the_trail_scores_what_the_paper_derives():
    assert results(policy="trail", agents=1).summary()["steady"] == pytest.approx(723, abs=3)


def test_greedy_with_state_noise_scores_as_the_oracle_does():
    rng = random.Random(0)
    plain = np.mean([np.mean(greedy_with_state_noise(3, rng)[100:]) for _ in range(60)])
    assert results(episodes=300).summary()["steady"] == pytest.approx(plain, rel=0.006)


def test_identical_agents_stick_together_unless_there_is_noise():
    quiet, noisy = (results(agents=10, noise=noise).summary() for noise in ("none", "state"))
    assert quiet["stuck_share"] > 0.8 > 0.4 > noisy["stuck_share"]
    assert quiet["steady"] == pytest.approx(780, rel=0.03)
    assert noisy["steady"] == pytest.approx(1053, rel=0.01)


def test_greedy_breaks_ties_evenly_and_ignores_its_own_hex():
    chosen = shares(decisions([0, 3, 9, 3, 25, 25, 3], noise="none"))
    assert chosen == pytest.approx([1 / 3, 0, 1 / 3, 0, 0, 1 / 3], abs=0.02)


def test_random_takes_each_direction_alike():
    assert shares(decisions(range(7), policy="random")) == pytest.approx([1 / 6] * 6, abs=0.02)


def test_state_noise_spans_one_either_way():
    # Two values a gap of 1 apart swap when the difference of two U(−1, 1) exceeds 1.
    assert shares(decisions([0, 5, 6, 25, 25, 25, 25]))[1] == pytest.approx(1 / 8, abs=0.015)


def test_action_noise_turns_the_heading_and_keeps_the_speed():
    east, north = decisions([0, 9, 9, 9, 9, 1, 9], noise="action").T
    np.testing.assert_allclose(np.hypot(east, north), 5)
    assert 0.1 < np.abs(east / north).max() <= 0.1 / 0.9


@pytest.mark.parametrize("seed", range(8))
def test_the_trail_visits_every_cell_of_a_site_on_every_lap(seed):
    area = rough_polygon(seed)
    cells = len(run_on(area).arena.grid)
    visits = record(run_on(area, policy="trail", agents=1, seed=seed, steps=6 * cells)).world
    assert visits.cell_visits().min() >= 3
    assert visits.worst_idleness_s()[0] < 2 * cells * 3


def test_the_trail_gets_through_a_bent_neck_much_narrower_than_a_step():
    neck = shapely.LineString([(50, 10), (64, 10), (64, 45), (72, 45), (72, 20), (90, 20)])
    rooms = [shapely.box(0, 0, 55, 55), shapely.box(80, 0, 135, 55), neck.buffer(0.4)]
    summary = evaluate(run_on(shapely.union_all(rooms), policy="trail", agents=1, episodes=5))
    assert summary.metrics["never_visited"].max() == 0
    assert summary.metrics["worst_idleness_s"].max() < 240


@pytest.mark.parametrize("policy", ["random", "greedy", "trail", "stubborn"])
def test_no_policy_stays_pinned_against_a_boundary(policy, tmp_path):
    if policy == "stubborn":
        policy = tmp_path / "stubborn.py"
        policy.write_text(
            "from hexpatrol.policies import Policy\n"
            "class East(Policy):\n"
            "    def act(self, view): return [(1, 0.2)] * len(view.values)\n"
        )
    run = run_on(rough_polygon(3), policy=str(policy), agents=6, noise="none")
    world = World(run.arena, run.scenario, range(3))
    team, positions_m = Team(world, run.policies), []
    for _ in range(200):
        world.advance(team.decide())
        positions_m.append(world.positions_m)
    windows_m = np.lib.stride_tricks.sliding_window_view(positions_m, 20, axis=0)
    assert np.ptp(windows_m, axis=-1).max(axis=-1).min() > 2
