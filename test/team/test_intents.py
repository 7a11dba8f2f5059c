"""An intent says who sent it, under which policy, and what it claims."""

import numpy as np
import pytest

import hexpatrol
from hexpatrol import Claims, Policy
from hexpatrol.experiments.run import prepare
from hexpatrol.policies.catalogue import from_class
from hexpatrol.team.team import Team
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World


def heard_beside(policies, steps, episodes=(0,), **settings):
    """What one more agent, the last, hears at each step. It claims its row and the step."""
    heard = []

    class Listener(Policy):
        sees = "shared"

        def act(self, view):
            heard.append(view.shared)
            self.intents_m = np.full((self.briefing.rows, 1, 2), view.step)
            self.intent_claims = Claims(np.arange(self.briefing.rows), detour_steps=view.step)
            return np.zeros((self.briefing.rows, 2))

    run = prepare(load_scenario(policy=policies, agents=len(policies) + 1, **settings))
    world = World(run.arena, run.scenario, episodes)
    team = Team(world, [*run.policies[:-1], from_class(Listener)])
    for _ in range(steps):
        world.advance(team.decide())
    return heard, run.arena


def test_each_intent_names_its_sender_its_policy_and_its_cell():
    heard, arena = heard_beside(["tour", "greedy", "partition", "tour", "tour"], 3, fail="4@2")
    intents = heard[-1].intents
    assert intents.sender.tolist() == [[0, -1, 2, 3, -1, 5]]
    assert intents.policy.tolist() == [["tour", "", "partition", "tour", "", "Listener"]]
    assert intents.cell[0, :5].tolist() == arena.grid.cells_at(intents.points_m[0, :5, 0]).tolist()
    assert (intents.cell[0] >= 0).tolist() == (intents.sender[0] >= 0).tolist()
    assert (heard[0].intents.sender == -1).all()


def test_claims_are_lost_and_delayed_with_the_rest():
    heard, _ = heard_beside(["greedy"], 25, range(4), message_loss=0.5, message_delay_steps=1)
    for step, shared in enumerate(heard):
        own, sent_at = (shared.snapshot, 1), step - shared.age_steps - 1
        said = sent_at >= 0
        assert (shared.intents.cell[own] == np.where(said, range(4), -1)).all()
        assert (shared.intents.detour_steps[own] == sent_at)[said].all()
        assert (shared.intents_m[own][:, :, 0] == sent_at[:, None])[said].all()
    assert len({*np.concatenate([shared.age_steps for shared in heard])}) > 3


def test_a_planner_that_has_heard_nobody_acts_alike_in_any_batch():
    run = prepare(load_scenario(policy="planner", agents=4, message_loss=0.7))

    def flown(episodes):
        world = World(run.arena, run.scenario, episodes)
        team = Team(world, run.policies)
        for _ in range(4):
            world.advance(team.decide())
        return world.positions_m

    alone = np.concatenate([flown([episode]) for episode in range(12)])
    np.testing.assert_array_equal(alone, flown(range(12)))


@pytest.mark.parametrize("cell", [1.5, [1, 2, 3], "gate"])
def test_a_claim_of_the_wrong_type_or_shape_is_named(cell):
    class Muddled(Policy):
        sees, intent_claims = "shared", Claims(cell)

        def act(self, view):
            return view.position_m

    with pytest.raises(ValueError, match="cell must be one whole number, or 2 of them"):
        hexpatrol.evaluate(Muddled, agents=2, episodes=1, steps=1)
