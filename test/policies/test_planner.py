"""The planner's score, and what its look-ahead alone would miss."""

import numpy as np
import pytest
import shapely

from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.team.team import Team
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World
from rough_sites import run_on


@pytest.mark.parametrize(
    ("agents", "episodes", "steady"), [(1, 4, 760), (3, 3, 1015), (10, 1, 1090)]
)
def test_the_score_in_the_papers_world(agents, episodes, steady):
    run = prepare(load_scenario(policy="planner", agents=agents, episodes=episodes))
    assert evaluate(run).metrics["steady"].mean() > steady


def test_an_intent_starts_where_the_step_ends():
    run = run_on(
        shapely.box(0, 0, 90, 90) - shapely.box(30, 30, 60, 50), policy="planner", steps=30
    )
    world = World(run.arena, run.scenario)
    team = Team(world, run.policies)
    for _ in range(run.steps):
        world.advance(team.decide())
        np.testing.assert_allclose(
            team._snapshots().intents_m[:, :, 0], world.positions_m, atol=1e-6
        )


def test_agents_that_start_on_one_spot_part_at_once():
    run = prepare(load_scenario(policy="planner", agents=4))
    world = World(run.arena, run.scenario)
    world.place(np.full((4, 2), 50.0))
    team = Team(world, run.policies)
    for _ in range(3):
        world.advance(team.decide())
    assert len(set(world.hexes[0])) == 4


def test_no_cell_is_forgotten_when_scores_fade_too_fast_to_guide_it():
    hall = shapely.box(0, 0, 420, 50)
    run = run_on(hall, policy="planner", agents=1, half_life_s=5, episodes=1, steps=400)
    assert evaluate(run).metrics["never_visited"][0] == 0
