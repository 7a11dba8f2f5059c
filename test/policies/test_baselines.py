"""The literature's baselines follow their papers' rules."""

from itertools import pairwise

import numpy as np
import pytest
import shapely

from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.navigation.regions import regions_of
from hexpatrol.team.team import Team
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World
from rough_sites import run_on

FIELD = shapely.box(0, 0, 200, 160) - shapely.box(80, 60, 120, 161)


def cells_held(policy, steps, agents, start_cells=None, **settings):
    """In the paper's world, from centres: each agent's cell and all idleness, before each step."""
    run = prepare(load_scenario(policy=policy, agents=agents, steps=steps, **settings))
    world, grid = World(run.arena, run.scenario), run.arena.grid
    world.place(grid.centres_m[start_cells or list(range(24, 24 + agents))])
    team, held, idleness = Team(world, run.policies), [], []
    for _ in range(steps):
        held.append(grid.cells_at(world.positions_m[0]))
        idleness.append(world.idleness_s()[0])
        world.advance(team.decide())
    return grid, np.array(held), idleness


def test_reactive_takes_the_neighbour_that_it_has_itself_left_longest():
    grid, held, _ = cells_held("reactive", 120, 3)
    for path in held.T:
        last_visit = np.full(len(grid), -1)
        for step, (cell, following) in enumerate(pairwise(path)):
            last_visit[cell] = step
            options = grid.neighbours[cell][grid.neighbours[cell] >= 0]
            assert following in options
            assert last_visit[following] == last_visit[options].min()


def test_reactive_takes_no_notice_of_its_mates():
    alone, in_company = (cells_held("reactive", 60, agents)[1][:, 0] for agents in (1, 4))
    assert alone.tolist() == in_company.tolist()


def test_sebs_alone_takes_the_idlest_neighbour():
    grid, held, idleness = cells_held("sebs", 100, 1)
    for step, (cell, following) in enumerate(pairwise(held[:, 0])):
        options = grid.neighbours[cell][grid.neighbours[cell] >= 0]
        assert idleness[step][following] == idleness[step][options].max()


def test_sebs_agents_give_way_to_each_others_intentions():
    _, held, _ = cells_held("sebs", 150, 3, start_cells=[24, 24, 24])
    together = [len(set(cells)) < 3 for cells in held[20:]]
    assert np.mean(together) < 0.1


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_regions_are_equal_compact_and_cover_the_site(count):
    arena = run_on(FIELD).arena
    regions = regions_of(arena, count)
    assert sorted(np.concatenate(regions)) == list(range(len(arena.grid)))
    assert np.ptp([len(region) for region in regions]) <= 1
    for region in regions:
        hexes = shapely.buffer(shapely.polygons(arena.corners_m[region]), 0.01)
        parts = shapely.get_parts(shapely.union_all(hexes))
        assert shapely.area(parts).max() > 0.9 * shapely.area(parts).sum()


def test_partition_keeps_each_agent_to_its_region_and_divides_again_after_a_loss():
    _, held, _ = cells_held("partition", 200, 4, fail="1@100")
    for cells in (held[60:100], held[160:, [0, 2, 3]]):
        regions = [set(path) for path in cells.T]
        assert len(set.union(*regions)) == 56
        assert sum(map(len, regions)) <= 58


def test_partition_on_a_site_comes_near_an_even_share():
    run = run_on(FIELD, policy="partition", agents=4, episodes=3, fail="0@20")
    lap_s = len(run.arena.grid) / 3 * run.arena.rules.step_s
    assert evaluate(run).metrics["worst_idleness_s"].max() < 1.2 * lap_s
