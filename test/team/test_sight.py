"""What a policy is shown, and what happens when its shared data stops."""

import numpy as np
import pytest

from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.policies import Policy
from hexpatrol.policies.catalogue import PolicySpec, find_policy
from hexpatrol.team.runner import PolicyRunner
from hexpatrol.team.team import Team
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World


def watch(sees, look, steps=1, episodes=1, **settings):
    """What `look(policy, view)` gives at each step, the velocities, and the true scores."""
    seen, velocities, scores = [], [], []

    class Spy(Policy):
        def act(self, view):
            seen.append(look(self, view))
            self.intents_m = np.full((len(view.values), 1, 2), float(view.step))
            return np.tile([1.0, 0.0], (len(view.values), 1))

    run = prepare(load_scenario(**settings))
    world = World(run.arena, run.scenario, range(episodes))
    team = Team(world, [PolicySpec("spy", "spy", sees, "none", Spy)] * run.scenario.agents)
    for _ in range(steps):
        scores.append(world.scores())
        velocities.append(team.decide())
        world.advance(velocities[-1])
    return seen, np.array(velocities), scores


@pytest.mark.parametrize(
    ("sees", "look"),
    [
        ("local", lambda policy, view: view.position_m),
        ("local", lambda policy, view: policy.briefing.arena),
        ("position", lambda policy, view: view.shared),
        ("position", lambda policy, view: policy.briefing.agents),
    ],
)
def test_a_policy_gets_no_more_than_its_class_allows(sees, look):
    assert watch("shared", look)[0][0] is not None
    with pytest.raises(AttributeError, match="declare sees"):
        watch(sees, look)


def test_shared_data_holds_the_scores_and_last_steps_intents():
    seen, _, scores = watch(
        "shared", lambda _, view: (view.shared.scores, view.shared.intents_m), 4, fail="1@3"
    )
    assert (seen[-1][0] == scores[-1]).all()
    assert seen[0][1].size == 0
    np.testing.assert_equal(seen[-1][1][0, :, 0, 0], [2, np.nan, 2])


def test_delayed_data_is_the_data_of_that_earlier_step():
    def own_scores(_, view):
        return view.shared.scores[view.shared.snapshot], view.shared.age_steps

    seen, _, scores = watch("shared", own_scores, 30, 4, message_delay_steps=2, message_loss=0.4)
    for step, (held, ages) in enumerate(seen):
        assert ages.min() >= min(step, 2)
        for row, age in enumerate(ages):
            assert (held[row] == scores[step - age][row // 3]).all()
    arrived = np.mean([ages == 2 for _, ages in seen[3:]])
    assert arrived == pytest.approx(0.6, abs=0.08)


def test_in_a_blackout_a_policy_acts_for_itself_and_is_told_the_age():
    def look(_, view):
        shared = view.shared
        return shared.age_steps[0], shared.fresh[0], shared.intents_m[0, :, :, 0]

    seen, velocities, _ = watch("shared", look, 16, blackout="5:15")
    ages, fresh, intents = zip(*seen, strict=True)
    assert np.isclose(velocities, (5, 0)).all()
    assert ages == (0,) * 5 + tuple(range(1, 11)) + (0,)
    assert fresh == tuple(age <= 3 for age in ages)
    assert (intents[-1] == 14).all()


def policy_file(path, body, sees="shared"):
    path.write_text(
        "from hexpatrol.policies import Policy\n"
        f"class Mine(Policy):\n    sees = {sees!r}\n"
        f"    def act(self, view):\n        {body}\n"
    )
    return str(path)


def final_scores(**settings):
    return evaluate(prepare(load_scenario(episodes=2, steps=30, **settings))).metrics["final"]


@pytest.mark.parametrize(
    "trouble", [{"message_delay_steps": 6}, {"message_loss": 0.9}, {"blackout": "0:30"}]
)
def test_a_policy_that_hovers_gains_nothing_from_a_bad_radio(tmp_path, trouble):
    idler = policy_file(tmp_path / "idler.py", "return 0 * view.position_m")
    np.testing.assert_array_equal(final_scores(policy=idler, **trouble), final_scores(policy=idler))


def test_a_policy_that_writes_on_its_view_misleads_no_mate(tmp_path):
    scribble = "s = view.shared; s.idleness_s[:] = s.positions_m[:] = view.position_m[:] = 0; "
    still = "return 0 * view.values[:, :2]"
    tidy = policy_file(tmp_path / "tidy.py", still)
    messy = policy_file(tmp_path / "messy.py", scribble + still)
    np.testing.assert_array_equal(
        final_scores(policy=[messy, "sebs"]), final_scores(policy=[tidy, "sebs"])
    )


@pytest.mark.parametrize("length", [2.0**-700, 2.0**700])
def test_a_heading_of_any_length_is_flown(tmp_path, length):
    def scores(scale):
        body = f"return (view.random(2) - 0.5) * {scale!r}"
        return final_scores(policy=policy_file(tmp_path / f"{scale:.0e}.py", body, "local"))

    np.testing.assert_array_equal(scores(length), scores(1.0))


def test_a_file_does_not_pass_for_the_built_in_policy_of_its_name(tmp_path):
    assert find_policy(policy_file(tmp_path / "tour.py", "pass")).name == "tour.py"
    assert find_policy(policy_file(tmp_path / "mine.py", "pass")).name == "mine"
    assert find_policy("scout").name == "scout"


@pytest.mark.parametrize("policy", ["tour", "planner", "partition", "sebs"])
def test_a_drone_that_has_never_heard_the_world_patrols_alone(policy):
    run = prepare(load_scenario(policy=policy, agents=1))
    world = World(run.arena, run.scenario)
    runner = PolicyRunner(run.policies[0], run.scenario, run.arena.rules, run.arena, 0, 0)
    for step in range(110):
        world.advance(runner.decide(step, world.observe()[0], None, world.positions_m[0]))
        assert runner.stale.all()
    assert world.never_visited()[0] <= (policy == "sebs")
    assert world.totals[0] > 640


def test_a_large_batch_gives_each_episode_the_very_numbers_of_a_small_one():
    run = prepare(load_scenario(noise="both", speeds_m_s="5,4", steps=40, episodes=30))
    np.testing.assert_array_equal(evaluate(run).total_curves[7], evaluate(run, [7]).total_curves[0])
