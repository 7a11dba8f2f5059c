"""What holds for every policy that is meant for real sites."""

import numpy as np
import pytest
import shapely

from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.policies.base import Snapshots
from hexpatrol.team.channel import gather_intents
from hexpatrol.team.runner import PolicyRunner
from hexpatrol.team.team import Team
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World
from rough_sites import rough_polygon, run_on

MAPPED = ["tour", "planner", "partition", "sebs", "reactive"]
TROUBLE = {"position_error_m": 1.5, "wind_m_s": 1, "gust_m_s": 0.3}
LOSSY = {"message_loss": 0.4, "message_delay_steps": 1}
YARD = shapely.box(0, 0, 170, 130) - shapely.box(60, 40, 100, 90)


def flown_by_lone_runners(run, episode):
    """As under launch: each agent's policy has one row, and hears only what is published."""
    world = World(run.arena, run.scenario, episode)
    runners = [
        PolicyRunner(spec, run.scenario, run.arena.rules, run.arena, episode, agent)
        for agent, spec in enumerate(run.policies)
    ]
    for step in range(run.steps):
        scores, idleness_s, values = world.scores(), world.idleness_s(), world.observe()
        sent = {agent: runner.intents for agent, runner in enumerate(runners) if runner.intents}
        intents = gather_intents(sent.items(), world.present)
        positions_m = world.measured_positions_m
        shared = Snapshots(positions_m, intents, scores.copy, idleness_s.copy)
        headings = np.zeros((len(runners), 2))
        for agent in np.flatnonzero(world.present):
            own = values[:, agent], world.pinned[:, agent], positions_m[:, agent]
            headings[agent] = runners[agent].decide(step, *own, shared)[0]
        world.advance(headings)
    return world.positions_m[0]


@pytest.mark.parametrize("trouble", [{}, TROUBLE | LOSSY], ids=["calm", "troubled"])
@pytest.mark.parametrize("policy", [*MAPPED, "scout"])
def test_a_batch_flies_exactly_as_separate_nodes_do(policy, trouble):
    run = run_on(YARD, policy=policy, agents=4, steps=50, fail="3@20", **trouble)
    world = World(run.arena, run.scenario, range(3))
    team = Team(world, run.policies)
    for _ in range(run.steps):
        world.advance(team.decide())
    np.testing.assert_array_equal(flown_by_lone_runners(run, 2), world.positions_m[2])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("policy", MAPPED)
def test_every_cell_of_a_rough_site_is_visited(policy, seed):
    run = run_on(rough_polygon(seed), policy=policy, agents=3, episodes=1, steps=260)
    results = evaluate(run)
    assert results.metrics["never_visited"].max() == 0
    assert results.missed_actions == 0


@pytest.mark.parametrize("policy", ["tour", "planner", "partition"])
def test_a_winding_gap_without_cells_is_flown_through(policy):
    gap = shapely.LineString([(50, 22), (126, 22), (126, 112), (210, 112)]).buffer(1.5)
    area = shapely.union_all([shapely.box(0, 0, 60, 60), gap, shapely.box(200, 80, 260, 140)])
    run = run_on(area, policy=policy, agents=1, episodes=1, steps=260)
    assert evaluate(run).metrics["never_visited"].max() == 0


@pytest.mark.parametrize("policy", [*MAPPED, "scout"])
def test_wind_error_loss_and_a_blackout_cost_little_score(policy):
    def steady(**settings):
        run = run_on(
            YARD, policy=policy, episodes=1 if policy == "planner" else 3, steps=140, **settings
        )
        return evaluate(run).metrics["steady"].mean()

    assert steady(blackout="20:40", **TROUBLE, **LOSSY) > 0.88 * steady()


@pytest.mark.parametrize("side_m", [10, 30])
@pytest.mark.parametrize("policy", MAPPED)
def test_more_agents_than_cells(policy, side_m):
    area = shapely.box(-5, -5, side_m - 5, side_m - 5)
    results = evaluate(run_on(area, policy=policy, agents=7, episodes=1, steps=30, fail="0@9"))
    assert results.metrics["steady"][0] > 0.85 * 20 * len(results.run.arena.grid)
    assert results.missed_actions == 0


@pytest.mark.parametrize("policy", MAPPED)
def test_other_rules_and_cells_outside_the_rectangle(policy):
    area = {"width_m": 60, "height_m": 60, "columns": 7, "rows": 4}
    scenario = load_scenario(policy=policy, area=area, ticks_per_step=5, tick_s=0.5, episodes=1)
    assert evaluate(prepare(scenario)).metrics["never_visited"][0] == 4


@pytest.mark.parametrize("policy", ["tour", "partition"])
def test_in_a_mixed_team_the_others_are_not_relied_on(policy, tmp_path):
    idler = tmp_path / "idler.py"
    idler.write_text(
        "from hexpatrol.policies import Policy\n"
        "class Idler(Policy):\n"
        "    def act(self, view):\n"
        "        return 0 * view.values[:, :2]\n"
    )
    run = run_on(YARD, policy=[policy, str(idler)], agents=4, episodes=3, steps=300)
    lap_s = len(run.arena.grid) / 2 * run.arena.rules.step_s
    assert evaluate(run).metrics["worst_idleness_s"].max() < 1.15 * lap_s


@pytest.mark.parametrize(("policy", "laps"), [("tour", 2.2), ("partition", 2.2), ("planner", 3.5)])
def test_drones_that_lag_and_keep_off_the_fence_still_cover_the_site(policy, laps):
    # The spike holds a cell that the fence margin puts out of reach.
    spike = shapely.Polygon([(168, 56), (200, 60), (168, 64)])
    run = run_on(YARD | spike, policy=policy, agents=3, steps=260)
    world, allowed = World(run.arena, run.scenario, details=True), run.arena.area.buffer(-4)
    team = Team(world, run.policies)
    positions_m, velocities = world.positions_m[0], np.zeros((3, 2))
    for _ in range(run.steps):
        wanted = team.decide()[0]
        for _ in range(3):
            velocities += 0.6 * (wanted - velocities)
            lines = shapely.shortest_line(allowed, shapely.points(positions_m + velocities))
            moved_m = shapely.get_coordinates(lines)[::2]
            positions_m, velocities = moved_m, moved_m - positions_m
            world.place(positions_m)
            world.hold_tick()
        world.step += 1
    cells = shapely.polygons(run.arena.corners_m)
    reachable = shapely.area(shapely.intersection(cells, allowed)) > 20
    assert not reachable.all()
    lap_s = len(cells) / 3 * run.arena.rules.step_s
    assert world.cell_worst_idleness_s()[0, reachable].max() < laps * lap_s
