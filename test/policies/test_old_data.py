"""What the built-in policies do when shared data is late, or stops."""

import numpy as np
import pytest

from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.navigation.guidance import Guidance
from hexpatrol.policies import Policy
from hexpatrol.policies.catalogue import PolicySpec
from hexpatrol.policies.reckoning import Reckoning
from hexpatrol.team.team import Team
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World

LATE, SILENT = {"message_delay_steps": 6}, {"message_loss": 1}


def metrics(policy, **settings):
    scenario = load_scenario(**{"policy": policy, "episodes": 2, "steps": 130} | settings)
    return evaluate(prepare(scenario)).metrics


@pytest.mark.parametrize("policy", ["tour", "partition", "sebs"])
def test_a_lone_agent_needs_no_messages(policy):
    calm = metrics(policy, agents=1)
    for trouble in (LATE, SILENT):
        np.testing.assert_equal(metrics(policy, agents=1, **trouble), calm)


@pytest.mark.parametrize("trouble", [LATE, SILENT])
def test_the_planner_goes_on_planning(trouble):
    def steady(policy, agents, **settings):
        return metrics(policy, agents=agents, **settings)["steady"].mean()

    assert steady("planner", 1, episodes=1, **trouble) > 0.98 * steady("planner", 1, episodes=1)
    assert steady("planner", 3, **trouble) > steady("greedy", 3, episodes=20)


@pytest.mark.parametrize("policy", ["tour", "partition"])
def test_a_team_keeps_its_places_through_a_blackout(policy):
    dark = metrics(policy, agents=4, blackout="30:130")
    np.testing.assert_equal(dark, metrics(policy, agents=4))


@pytest.mark.parametrize("policy", ["tour", "partition"])
def test_late_data_still_mends_a_loss_and_shows_who_takes_no_share(policy):
    found = metrics([policy, policy, policy, "random"], agents=4, fail="0@10", steps=200, **LATE)
    assert found["worst_idleness_s"].max() < 1.15 * 56 / 2 * 3


def test_sebs_agents_that_hear_the_same_late_news_do_not_stay_together():
    assert metrics("sebs", agents=4, episodes=4, **LATE)["stuck_share"].mean() < 0.1


@pytest.mark.parametrize("trouble", [LATE, SILENT, {"message_loss": 0.7}])
def test_a_lone_agent_reckons_the_true_scores_and_idleness(trouble):
    run = prepare(load_scenario(agents=1, **trouble))
    world, checked = World(run.arena, run.scenario, range(2)), []

    class Wanderer(Policy):
        def __init__(self, briefing):
            self.guidance = Guidance(briefing.arena, briefing.rows, flown=False)
            self.reckoning = Reckoning(briefing)

        def act(self, view):
            self.guidance.observe(view.position_m)
            self.reckoning.note(view, self.guidance.crossed)
            for row in np.flatnonzero(view.shared.age_steps):
                scores, idleness_s = self.reckoning.all_cells(view, row, 0)
                np.testing.assert_allclose(scores, world.scores()[row], atol=1e-9)
                np.testing.assert_allclose(idleness_s, world.idleness_s()[row])
                checked.append(row)
            return 20 + 60 * view.random(2) - view.position_m

    team = Team(world, [PolicySpec("wanderer", "wanderer", "shared", "none", Wanderer)])
    for _ in range(40):
        world.advance(team.decide())
    assert len(checked) > 40
