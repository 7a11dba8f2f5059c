"""Radios of limited range, the policies' own messages, and their parameters."""

import numpy as np
import pytest

import hexpatrol as api
from graph_maps import OFFICES
from hexpatrol.errors import UserError
from hexpatrol.experiments.run import prepare
from hexpatrol.experiments.sweep import load_sweep
from hexpatrol.policies.catalogue import find_policy, from_class
from hexpatrol.team.team import Team
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.worlds import new_world

MAPS = [{"site": OFFICES}, {}]


def overheard(steps, agents=3, **settings):
    """At each step: what the agents were shown, and the truth. Each sends the step's number."""
    shown, truth = [], []

    class Chatty(api.PlacePolicy):
        def listen(self, view):
            shared = view.shared
            shown.append((shared, shared.idleness_s, shared.scores))
            self.messages = np.tile([view.step, np.nan], (self.briefing.rows, 1))

        def choose(self, view, at):
            options = self.graph.neighbours[at.places]
            ratings = self.chances(view, at, options.shape[1]) * (options >= 0)
            return options[np.arange(len(options)), ratings.argmax(axis=1)]

    run = prepare(load_scenario(agents=agents, **settings), policies=[from_class(Chatty)] * agents)
    world = new_world(run.arena, run.scenario)
    team = Team(world, run.policies)
    for _ in range(steps):
        truth.append((world.positions_m[0], world.idleness_s()[0], world.scores()[0]))
        world.advance(team.decide())
    return shown, truth, world


@pytest.mark.parametrize("where", MAPS)
def test_a_perfect_radio_gives_each_agent_the_truth(where):
    shown, truth, _ = overheard(80, radio_range_m=1e6, **where)
    for (shared, *beliefs), true in zip(shown, truth, strict=True):
        for belief, fact in zip((shared.positions_m, *beliefs), true, strict=True):
            np.testing.assert_allclose(belief, [fact] * 3, atol=1e-9)


@pytest.mark.parametrize("where", MAPS)
def test_a_beacon_arrives_only_from_within_range_and_after_its_delay(where):
    shown, truth, _ = overheard(150, radio_range_m=30, message_delay_steps=2, **where)
    mates, heard = ~np.eye(3, dtype=bool), []
    for step, (shared, idleness_s, _) in list(enumerate(shown))[3:]:
        then_m = truth[step - 2][0]
        near = np.linalg.norm(then_m[:, None] - then_m, axis=2) <= 30
        assert ((shared.silent_steps == 2) == (near & mates)).all()
        assert (shared.intents.message[near & mates, 0] == step - 3).all()
        assert (idleness_s >= truth[step][1] - 1e-9).all()
        assert np.isnan(shared.positions_m[shared.silent_steps > 6]).all()
        heard.append(near[mates].mean())
    assert 0.05 < np.mean(heard) < 0.95
    assert (idleness_s > truth[-1][1] + 1).any()


def test_each_link_loses_by_itself():
    shown, *_ = overheard(300, radio_range_m=1e6, message_loss=0.6, site=OFFICES)
    came = np.array([shared.silent_steps == 0 for shared, *_ in shown[1:]])
    assert came[:, ~np.eye(3, dtype=bool)].mean() == pytest.approx(0.4, abs=0.04)
    for one, other in (((0, 1), (0, 2)), ((0, 1), (1, 0)), ((0, 2), (1, 2))):
        both = came[(slice(None), *one)] & came[(slice(None), *other)]
        assert both.mean() == pytest.approx(0.16, abs=0.06)


def test_bytes_are_four_for_each_number_sent():
    *_, world = overheard(10, site=OFFICES, fail="2@4")
    assert world.sent_bytes.tolist() == [[24 * 4 * (4 + 3 + 1), 24 * 4]]
    assert api.evaluate("greedy", episodes=1).metrics["bytes_sent"] == 0


def test_a_message_that_is_too_long_is_refused():
    class Windbag(api.Policy):
        sees = "shared"

        def act(self, view):
            self.messages = np.zeros((3, 257))
            return view.position_m

    with pytest.raises(ValueError, match="up to 256"):
        api.evaluate(Windbag, episodes=1)


@pytest.mark.parametrize("policy", ["tour", "partition", "sebs", "planner"])
def test_policies_on_hexes_still_patrol_with_a_short_radio_and_unlike_speeds(policy):
    def steady(**settings):
        return api.evaluate(policy, episodes=2, steps=120, **settings).summary()["steady"]

    alone = steady(agents=1)
    assert steady(radio_range_m=40, message_loss=0.5) > 1.1 * alone
    assert steady(speeds_m_s="5,4,3") > 1.1 * alone


@pytest.mark.parametrize("policy", ["tour", "partition"])
@pytest.mark.parametrize("where", [{"site": "depot", "hex_size_m": 25}, {"site": OFFICES}])
def test_a_mate_that_is_out_of_range_is_not_taken_for_lost(policy, where):
    def worst_s(**radio):
        results = api.evaluate(policy, agents=3, episodes=2, steps=500, **where, **radio)
        return results.metrics["weighted_worst_idleness_s"].max()

    assert worst_s(radio_range_m=70) < 1.1 * max(worst_s(), worst_s(radio_range_m=0))
    assert worst_s(radio_range_m=5000) == pytest.approx(worst_s())


def test_a_tour_does_not_wait_for_agents_that_are_too_slow():
    def worst_s(**team):
        return api.evaluate("tour", episodes=3, **team).metrics["worst_idleness_s"].max()

    assert worst_s(agents=4, speeds_m_s="5,1") <= worst_s(agents=2)


def test_each_agent_flies_at_its_own_speed():
    run = prepare(load_scenario(speeds_m_s="2,6", policy="random"))
    world = new_world(run.arena, run.scenario)
    world.advance(Team(world, run.policies).decide())
    np.testing.assert_allclose(np.hypot(*world.velocities_m_s[0].T), [2, 6, 2])


def test_parameters_follow_a_policys_name_or_file_and_a_sweep_varies_them(hexpatrol, tmp_path):
    (tmp_path / "own.py").write_text(
        "from hexpatrol import Policy\n"
        "class Own(Policy):\n"
        "    def __init__(self, briefing, east=0.0):\n        self.east = east\n"
        "    def act(self, view):\n        return view.random(2) * [self.east, 0]\n"
    )
    (sweep := tmp_path / "grid.yaml").write_text(
        "settings: {policy: own.py, episodes: 2, steps: 9}\ngrid: {policy.east: [0, 1.5]}"
    )
    assert load_sweep(sweep).scenarios[1].policy == (f"{tmp_path / 'own.py'}:east=1.5",)
    assert hexpatrol("sweep", sweep, "--out", tmp_path / "out", "--workers", 1).status == 0
    rows = np.genfromtxt(tmp_path / "out" / "episodes.csv", delimiter=",", names=True)
    assert (rows["never_visited"][2:] < rows["never_visited"][:2]).all()
    assert find_policy("SEBS: saturation = 9.5").name == "sebs(saturation=9.5)"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("sebs:saturaton=1", "saturaton"),
        ("sebs:saturation=-1", "greater than 0"),
        ("sebs:saturation=lots", "valid number"),
        ("cbls:lookahead=1:lookahead=0", "twice"),
        ("ddpg:model=x", "in place of the name"),
    ],
)
def test_a_wrong_parameter_is_named(source, cause):
    with pytest.raises(UserError, match=cause):
        find_policy(source)
