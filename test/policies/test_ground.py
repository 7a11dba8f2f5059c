"""`tour` and `planner` where limits hold for the ground."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from hexpatrol.experiments.run import prepare
from hexpatrol.flight.layout import made_up_fleet
from hexpatrol.navigation.cycles import assign
from hexpatrol.policies.builtin.tour.schedule import schedule_of
from hexpatrol.simulation.patrol import fly_patrol
from hexpatrol.sites.site import Site, Zone
from hexpatrol.sites.terrain.heights import HeightMap, Terrain
from hexpatrol.team.team import Team
from hexpatrol.world.arena import build_arena
from hexpatrol.world.ground.camera import Camera
from hexpatrol.world.ground.lookout import Lookout
from hexpatrol.world.ground.relief import Relief
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World
from rough_sites import rough_polygon

YARD = shapely.box(0, 0, 330, 240) - shapely.box(120, 90, 170, 140)
GATE = Zone("Gate", shapely.box(0, 0, 40, 30), revisit_s=100.0)
DOOR = Zone("Door", shapely.Point(335, 235), revisit_s=100.0)


def arena_of(site, hex_m=27.0, layer_m=30.0, relief=None):
    lookout = Lookout(relief or Relief.flat(), (Camera(),), (layer_m,), 4.0)
    return build_arena(load_scenario(hex_size_m=hex_m), site, lookout)


def patrol(arena, steps, settle=0, **settings):
    scenario = load_scenario(**{"policy": "tour", "steps": steps} | settings)
    world = World(arena, scenario)
    team, watch = Team(world, prepare(scenario, arena).policies), world.watches[0]
    for step in range(steps):
        if step == settle:
            watch.forget_longest_waits()
        world.advance(team.decide())
    return {zone.name: zone.longest_wait_s for zone in watch.verdicts()}


def seen_from(spots, track_m, layer_m=30.0):
    """By brute force, on level ground."""
    gaps_m = shapely.distance(shapely.LinearRing(track_m), shapely.points(spots.points_m[:, :2]))
    return gaps_m <= 0.87 * layer_m * Camera().spread


@pytest.mark.parametrize(("seed", "hex_m"), [(0, 27), (1, 27), (2, 20), (3, 45)])
def test_the_track_of_a_drone_passes_every_spot_and_stays_in_reach(seed, hex_m):
    arena = arena_of(Site("rough", rough_polygon(seed)), hex_m)
    course, spots = schedule_of(arena, 1, 1).cycles[0].course, arena.spots
    assert seen_from(spots, course.marks_m)[spots.seeable].all()
    assert spots.reach.buffer(0.4).covers(shapely.LinearRing(course.points_m))


def test_ground_behind_a_ridge_gets_its_viewpoints():
    heights_m = np.zeros((61, 81))
    heights_m[:, 37:39] = 25
    terrain = Terrain(HeightMap(-5.0, -5.0, 2.0, heights_m), heights_m, heights_m, 2.0, 0.0)
    site = Site("ridge", shapely.box(0, 0, 150, 110), revisit_s=999.0)
    arena = arena_of(site, relief=Relief.of(terrain, site.area, 0.5, 0.0))
    lap = round(schedule_of(arena, 1).cycles[0].lap)
    waits_s = patrol(arena, 3 * lap, agents=1)
    assert waits_s["the rest"] < 1.15 * lap * arena.rules.step_s


@pytest.mark.parametrize("wind_m_s", [0, 1])
def test_ideal_agents_see_all_the_ground_in_each_gap(wind_m_s):
    arena = arena_of(Site("yard", YARD, revisit_s=999.0))
    gap_s = schedule_of(arena, 3).cycles[0].lap / 3 * arena.rules.step_s
    waits_s = patrol(arena, 220, 150, agents=3, wind_m_s=wind_m_s)
    assert waits_s["the rest"] < (1.1 + 0.3 * wind_m_s) * gap_s


@pytest.fixture(scope="module")
def gated():
    return arena_of(Site("yard", YARD, watched=(GATE,), revisit_s=500.0))


def test_a_team_splits_where_one_cycle_would_be_late(gated):
    assert schedule_of(gated, 3).crews == (1, 2)
    waits_s = patrol(gated, 220, agents=3)
    assert waits_s["Gate"] < 100 < waits_s["the rest"] < 500


def test_the_urgent_cycle_is_filled_again_after_a_loss(gated):
    waits_s = [patrol(gated, 270, 190, agents=4, fail=f"{lost}@40") for lost in range(4)]
    assert max(each["Gate"] for each in waits_s) < 100
    assert max(each["the rest"] for each in waits_s) < 500


def test_two_urgent_places_far_apart_get_a_cycle_each():
    arena = arena_of(Site("yard", YARD, watched=(GATE, DOOR), revisit_s=950.0))
    assert schedule_of(arena, 3).crews == (1, 1, 1)
    waits_s = patrol(arena, 260, agents=3)
    assert max(waits_s["Gate"], waits_s["Door"]) < 100
    assert waits_s["the rest"] < 950


def test_a_lone_agent_returns_to_the_urgent_ground():
    arena = arena_of(
        Site("yard", YARD, watched=(replace(GATE, revisit_s=400.0),), revisit_s=1400.0)
    )
    assert schedule_of(arena, 1).cycles[0].trips.max() > 1
    waits_s = patrol(arena, 500, agents=1)
    assert waits_s["Gate"] < 400 < waits_s["the rest"] < 1400


def test_rounds_are_not_rated_by_the_cells_that_they_pass_on_the_way():
    hub = Zone("Hub", shapely.box(120, 80, 180, 140), revisit_s=200.0)
    arena = arena_of(Site("field", shapely.box(0, 0, 300, 220), watched=(hub,), revisit_s=900.0))
    waits_s = patrol(arena, 300, agents=1)
    assert waits_s["Hub"] < 400 < waits_s["the rest"] < 1400


def test_a_fence_waits_no_longer_where_its_ring_closes():
    fence = Zone("Fence", YARD.exterior, revisit_s=500.0)
    arena = arena_of(Site("yard", YARD, watched=(fence,), revisit_s=1800.0))
    cycle = schedule_of(arena, 1).cycles[0]
    round_s = cycle.lap / cycle.trips.max() * arena.rules.step_s
    assert patrol(arena, round(1.3 * cycle.lap), agents=1)["Fence"] < 1.15 * round_s


def test_a_drone_stays_over_a_point_that_can_hardly_wait():
    well = Zone("Well", shapely.Point(20, 30), revisit_s=40.0)
    site = Site("plot", shapely.box(0, 0, 160, 120), watched=(well,), revisit_s=400.0)
    run = prepare(load_scenario(policy="tour", agents=2), arena_of(site))
    fleet = made_up_fleet(site.area, 2, lowest_m=30)
    world = fly_patrol(run.arena, run.scenario, run.policies, fleet, 410).world
    assert schedule_of(world.arena, 2, 2).cycles[0].lap < 6
    assert [zone.times_late for zone in world.watch.verdicts()] == [0, 0]


def test_ground_without_a_limit_gets_the_agents_that_a_zone_can_spare():
    assert schedule_of(arena_of(Site("yard", YARD, watched=(GATE,))), 5).crews == (1, 4)


def test_an_empty_station_changes_no_cycle_of_a_flight(gated):
    full, short = schedule_of(gated, 3, 3), schedule_of(gated, 2, 3)
    assert (short.cycles, short.crews) == (full.cycles, (1, 1))


def test_a_vacancy_is_filled_by_the_nearest_agent_that_can_be_spared():
    distances = np.array([5.0, 1.0, 0.0, 9.0])
    assert assign(np.array([1, 1, 2, 1]), (1, 2, 1), lambda _: distances).tolist() == [1, 0, 2, 1]
    assert assign(np.array([1, 1, 2, -1]), (1, 2, 1), lambda _: distances).tolist() == [1, 1, 2, 0]


def test_the_planner_sees_all_the_ground_and_weighs_it_by_its_limit(gated):
    waits_s = patrol(gated, 150, agents=5, policy="planner")
    assert 2 * waits_s["Gate"] < waits_s["the rest"] < 500
