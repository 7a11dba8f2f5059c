import tracemalloc

import numpy as np
import pytest
import shapely
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from hexpatrol.navigation.roadmap import Roadmap
from hexpatrol.world.boundary import inset
from hexpatrol.world.routes import Router
from rough_sites import rough_polygon, run_on, surveyed_polygon


def test_the_way_round_a_block_is_the_shortest():
    router = Router(shapely.box(0, 0, 100, 100).difference(shapely.box(40, 20, 60, 90)))
    start_m, goal_m = np.array([10.0, 60]), np.array([90.0, 60])
    np.testing.assert_allclose(
        router.path(start_m, goal_m), [(40, 90), (60, 90), goal_m], atol=0.01
    )
    assert router.distance_m(start_m, goal_m) == pytest.approx(20 + 60 * 2**0.5, abs=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_any_two_points_are_joined_inside_the_area(seed):
    arena = run_on(rough_polygon(seed)).arena
    points_m = arena.points_from_draws(np.random.default_rng(seed).random((40, 3)))
    for start_m, goal_m in points_m.reshape(-1, 2, 2):
        path = shapely.LineString([start_m, *arena.router.path(start_m, goal_m)])
        assert arena.area.contains(path)
        assert path.coords[-1] == tuple(goal_m)
        assert path.length == pytest.approx(arena.router.distance_m(goal_m, start_m), abs=0.02)


@pytest.mark.parametrize("area", [*map(rough_polygon, range(3)), surveyed_polygon(150, 20)])
def test_paths_are_as_short_as_over_all_lines_of_sight(area):
    arena = run_on(area).arena
    router, ends_m = arena.router, arena.points_from_draws(np.random.default_rng(0).random((12, 3)))
    points_m = np.vstack([ends_m, router.corners_m])
    lengths_m = np.linalg.norm(points_m[:, None] - points_m, axis=2)
    best_m = dijkstra(lengths_m * router.clear(points_m[:, None], points_m), indices=range(6))
    found_m = [[router.distance_m(start, goal) for goal in ends_m[6:]] for start in ends_m[:6]]
    np.testing.assert_allclose(found_m, best_m[:, 6:12], atol=0.02)


def test_there_is_no_path_from_outside_or_through_a_pinch():
    router = Router(shapely.box(0, 0, 100, 100) - shapely.box(40, 1e-5, 60, 100 - 1e-5))
    assert router.distance_m(np.array([10.0, 50]), np.array([90.0, 50])) == np.inf
    assert router.distance_m(np.array([50.0, 50]), np.array([10.0, 50])) == np.inf


def test_a_routers_memory_grows_with_the_vertices_and_not_with_their_pairs():
    def peak_bytes(vertices):
        area = surveyed_polygon(vertices, 5)
        tracemalloc.start()
        router = Router(area)
        router.prepare()
        assert router.distance_m(np.array([-100.0, 100]), np.array([100.0, 100])) < 500
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(50)
    assert peak_bytes(3000) < 12 * peak_bytes(300)


def test_no_buffer_for_a_tour_meets_many_close_vertices(monkeypatch):
    """GEOS crosses the offsets of all vertices within the distance of each other."""
    pairs, buffer = [], shapely.buffer

    def counting(shape, distance_m, **options):
        tree = KDTree(shapely.get_coordinates(shape))
        pairs.append(tree.count_neighbors(tree, abs(distance_m)) / tree.n)
        return buffer(shape, distance_m, **options)

    monkeypatch.setattr(shapely, "buffer", counting)
    Roadmap(run_on(surveyed_polygon(4990)).arena)
    assert 1 <= max(pairs) < 15


def test_an_inset_in_stages_keeps_its_distance():
    area = surveyed_polygon(3000)
    staged, direct = inset(area, 20, quad_segs=4), area.buffer(-20, quad_segs=4)
    assert not staged.equals_exact(direct, 1e-9)
    assert 19.3 < staged.distance(area.boundary) <= 20
    assert staged.boundary.hausdorff_distance(direct.boundary) < 0.7
