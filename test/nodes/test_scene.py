"""RViz's markers, as they are made. No node runs."""

import numpy as np
import pytest

from graph_maps import OFFICES
from hexpatrol.world.arena import load_arena
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World
from hexpatrol.world.worlds import new_world

scene = pytest.importorskip("hexpatrol.nodes.patrol.scene")


def markers(**settings):
    scenario = load_scenario(site="example", hex_size_m=30, revisit=600, **settings)
    world = World(load_arena(scenario), scenario, [0])
    made = scene.Scene(world.arena).markers(world, np.zeros(3), world.positions_m, ())
    return world.arena, {m.ns: np.array([(p.x, p.y, p.z) for p in m.points]) for m in made}


def test_cells_and_agents_are_draped_on_a_terrain_of_bounded_size():
    arena, points_m = markers(terrain="example")
    assert 0 < len(points_m["terrain"]) <= 6 * scene.MAX_TERRAIN_SQUARES
    assert np.ptp(points_m["cells"][:, 2]) > 30
    for group, low_m, high_m in (("terrain", -3, -0.9), ("cells", -0.1, 0.1), ("agents", 4, 6)):
        above_m = points_m[group][:, 2] - arena.lookout.relief.surface.at(points_m[group][:, :2])
        assert low_m < above_m.min() and above_m.max() < high_m, group


def test_flat_ground_has_no_picture():
    _, points_m = markers()
    assert "terrain" not in points_m and not points_m["cells"][:, 2].any()


@pytest.mark.parametrize("terrain", [{}, {"terrain": "example"}])
def test_drones_are_shown_at_their_heights(terrain):
    scenario = load_scenario(site="example", hex_size_m=30, revisit=600, **terrain)
    world = World(load_arena(scenario), scenario, [0])
    trails_m = np.array([[(x_m, 0, 80), (np.nan,) * 3, (x_m, 50, 95)] for x_m in (0, 9)])
    made = scene.Scene(world.arena).markers(world, np.zeros(3), trails_m, ())
    for group in ("agents", "trails", "labels"):
        shown = [m for m in made if m.ns == group and m.action == m.ADD]
        heights_m = [p.z for m in shown for p in m.points or [m.pose.position]]
        assert set(np.round(heights_m)) == {80, 95}, group
    [stalks] = (m for m in made if m.ns == "heights")
    assert [p.z for p in stalks.points[1::2]] == [80, 95]
    assert all(p.z < 60 for p in stalks.points[::2])


def test_a_graph_is_shown_with_its_edges_and_its_vertices_waits():
    from hexpatrol.nodes.patrol.idleness import IdlenessGrid

    scenario = load_scenario(site=OFFICES)
    world = new_world(load_arena(scenario), scenario)
    for _ in range(40):
        world.advance(np.zeros((3, 2)))
    made = scene.Scene(world.arena).markers(world, np.zeros(3), world.positions_m, ())
    [edges], [cells] = ([m for m in made if m.ns == group] for group in ("boundary", "cells"))
    assert (len(edges.points), len(cells.points)) == (2 * 20, 12 * 17)
    assert len({(colour.r, colour.g) for colour in cells.colors}) == 2
    assert sorted(set(IdlenessGrid(world.arena, 3).of(world).data))[:2] == [-1, 0]
