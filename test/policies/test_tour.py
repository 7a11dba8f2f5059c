"""The tour itself, and how a team spreads along it."""

import itertools

import numpy as np
import pytest
import shapely

from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.navigation.circuits import shortest_circuit
from hexpatrol.navigation.roadmap import HEX_COST, flood, roadmap_of
from hexpatrol.policies.builtin.tour.itinerary import itinerary_of
from hexpatrol.sites.site import Site, Zone
from hexpatrol.team.team import Team
from hexpatrol.world.arena import build_arena
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World
from rough_sites import rough_polygon, run_on

FIELD = (
    shapely.box(0, 0, 260, 200) - shapely.box(170, 90, 261, 125) - shapely.Point(80, 100).buffer(30)
)


def stalest_steps(run, episodes=4, held=None):
    """The highest idleness after each step. The agent `held` cannot move."""
    world = World(run.arena, run.scenario, range(episodes))
    team, curve = Team(world, run.policies), []
    for _ in range(run.steps):
        headings = team.decide()
        if held is not None:
            headings[:, held] = 0
        world.advance(headings)
        curve.append(world.idleness_s().max() / run.arena.rules.step_s)
    return np.array(curve)


@pytest.mark.parametrize("seed", range(6))
def test_a_circuit_holds_each_cell_once_and_knows_its_length(seed):
    roadmap = roadmap_of(run_on(rough_polygon(seed)).arena)
    cells, legs = shortest_circuit(roadmap, roadmap.cells)
    assert sorted(cells) == list(range(len(roadmap.cells)))
    ends = zip(cells, np.roll(cells, -1), strict=True)
    assert legs.tolist() == [flood(roadmap.graph, one, -1, 0)[other] for one, other in ends]
    assert legs.sum() < 1.12 * HEX_COST * len(cells)


@pytest.mark.parametrize("seed", range(5))
def test_a_small_circuit_is_as_short_as_the_best_of_all_orders(seed):
    roadmap = roadmap_of(run_on(shapely.box(-5, -5, 30, 40)).arena)
    cells = np.sort(np.random.default_rng(seed).choice(roadmap.cells, 8, replace=False))
    costs = np.array([flood(roadmap.graph, cell, -1, 0)[cells] for cell in cells])
    orders = np.array([(0, *rest) for rest in itertools.permutations(range(1, 8))])
    best = costs[orders, np.roll(orders, -1, axis=1)].sum(axis=1).min()
    assert shortest_circuit(roadmap, cells).legs.sum() == best


def test_a_large_concave_site_is_toured_at_one_step_a_cell():
    arena = run_on(shapely.affinity.scale(FIELD, 7, 7)).arena
    assert len(arena.grid) > 10_000
    assert itinerary_of(arena, 1).lap < 1.001 * len(arena.grid)


@pytest.mark.parametrize(("agents", "steady"), [(1, 720), (3, 965), (10, 1078)])
def test_the_score_in_the_papers_world(agents, steady):
    run = prepare(load_scenario(policy="tour", agents=agents, episodes=20))
    assert evaluate(run).metrics["steady"].mean() > steady


@pytest.mark.parametrize("name", ["hotosm_aoi.geojson", "pymavlink_fence-110.txt"])
def test_real_sites_default_to_a_tour_within_the_bound(real_sites, name):
    run = prepare(load_scenario(site=real_sites / name, agents=10, episodes=2))
    assert run.policy_label == "tour"
    lap_s = len(run.arena.grid) / 10 * run.arena.rules.step_s
    assert evaluate(run).metrics["worst_idleness_s"].max() < 1.15 * lap_s


@pytest.mark.parametrize("agents", [2, 5, 9])
def test_the_bound_holds_before_a_loss_and_from_two_laps_after(agents):
    cells = len(run_on(FIELD).arena.grid)
    lost_at, lap = 3 * cells // agents, cells // (agents - 1)
    run = run_on(FIELD, policy="tour", agents=agents, fail=f"1@{lost_at}", steps=lost_at + 4 * lap)
    stalest = stalest_steps(run)
    assert stalest[2 * cells // agents : lost_at].max() < 1.15 * cells / agents
    assert stalest.max() < 2.15 * cells / agents
    assert stalest[lost_at + 2 * lap :].max() < 1.15 * cells / (agents - 1)


def test_a_newcomer_makes_no_cell_staler_and_the_team_spreads_out():
    run = run_on(FIELD, policy="tour", agents=4, join="3@200", steps=450)
    stalest, cells = stalest_steps(run), len(run.arena.grid)
    assert stalest[200:].max() <= stalest[150:200].max() + 2
    assert stalest[400:].max() < 1.06 * cells / 4


@pytest.mark.parametrize(
    ("agents", "events"),
    [(5, {"fail": "0@130", "join": "0@134"}), (6, {"join": "5@130", "fail": "0@135"})],
    ids=["swapped", "relieved"],
)
def test_a_spare_takes_over_where_the_other_left_off(agents, events):
    run = run_on(FIELD, policy="tour", agents=agents, steps=300, **events)
    stalest, lap = stalest_steps(run), len(run.arena.grid) / 5
    assert stalest[100:].max() < 1.8 * lap
    assert stalest[250:].max() < 1.15 * lap


@pytest.mark.parametrize("crossed", [1, 2, 3])
def test_a_relief_skips_no_cell_though_one_ahead_was_crossed_in_passing(crossed):
    run = run_on(FIELD, policy="tour", agents=3, join="2@249", fail="0@250", steps=260)
    world, itinerary = World(run.arena, run.scenario), itinerary_of(run.arena, 1)
    team = Team(world, run.policies)
    for _ in range(249):
        world.advance(team.decide())
    stop = itinerary.stop_of[run.arena.grid.cells_at(world.positions_m[0, :1])[0], 0]
    ahead = itinerary.cells.take(stop + np.arange(2, 7), mode="wrap")
    positions_m = world.positions_m[0].copy()
    positions_m[2] = run.arena.grid.centres_m[ahead[crossed]]
    world.place(positions_m)
    for _ in range(15):
        world.advance(team.decide())
    assert world.idleness_s()[0, ahead].max() <= 15 * run.arena.rules.step_s


def test_agents_that_take_off_one_by_one_spread_out():
    joins = [f"{agent}@{4 * agent}" for agent in range(1, 6)]
    run = run_on(FIELD, policy="tour", agents=6, join=joins, steps=220)
    assert stalest_steps(run)[160:].max() < 1.15 * len(run.arena.grid) / 6


def test_an_agent_that_is_held_in_place_does_not_hold_up_the_rest():
    run = run_on(FIELD, policy="tour", agents=4, steps=330)
    assert stalest_steps(run, held=2)[250:].max() < 1.15 * len(run.arena.grid) / 3


def test_the_team_spreads_out_again_after_a_blackout():
    run = run_on(FIELD, policy="tour", agents=5, blackout="60:100", steps=260)
    assert stalest_steps(run)[210:].max() < 1.15 * len(run.arena.grid) / 5


@pytest.mark.parametrize(
    ("policy", "agents"), [("tour", n) for n in (1, 2, 3, 4)] + [("planner", 3)]
)
def test_priority_zones_are_visited_more_often_and_wait_less(policy, agents):
    zones = Zone("a", shapely.box(10, 10, 70, 50), 4), Zone("b", shapely.box(200, 150, 250, 190), 9)
    scenario = load_scenario(policy=policy, agents=agents, steps=1300 // agents)
    run = prepare(scenario, build_arena(scenario, Site("yard", FIELD, priority=zones)))
    world = World(run.arena, scenario, details=True)
    team = Team(world, run.policies)
    for _ in range(run.steps):
        world.advance(team.decide())
    groups = [run.arena.priority == priority for priority in (1, 4, 9)]
    visits = [world.cell_visits()[0, cells].mean() for cells in groups]
    waits_s = [world.cell_worst_idleness_s()[0, cells].mean() for cells in groups]
    assert 1.3 * visits[0] < visits[1] < visits[2]
    assert max(waits_s[1:]) < 0.75 * waits_s[0]
    assert world.never_visited()[0] == 0
