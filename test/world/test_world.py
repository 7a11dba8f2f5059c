import math

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from hexpatrol.sites.site import Site, Zone
from hexpatrol.world.arena import build_arena, load_arena
from hexpatrol.world.metrics import Tally
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World
from plain_patrol import BEARINGS, PlainPatrol
from rough_sites import rough_polygon, run_on


def paper_world(name="paper", **settings):
    scenario = load_scenario(name, **settings)
    return World(load_arena(scenario), scenario, details=True)


def vectors(angles):
    return [(0, 0) if a is None else (math.cos(a), math.sin(a)) for a in angles]


@settings(max_examples=25)
@given(st.sampled_from(["paper", "paper_figures"]), st.integers(1, 12), st.integers(0, 999))
def test_every_rule_and_metric_agrees_with_the_oracle(name, agents, seed):
    steps = 41
    world = paper_world(name, agents=agents, seed=seed, steps=steps, level=100)
    scenario, tally, rng = world.scenario, Tally(world), np.random.default_rng(seed)
    plain = PlainPatrol(world.positions_m[0], scenario.tile_size_m, scenario.area.origin_m)
    totals, stuck = [], []
    for _ in range(steps):
        np.testing.assert_allclose(world.observe()[0], plain.observe(), atol=1e-9)
        seen = [plain.around(*plain.hex_at(*position)) for position in plain.positions]
        hexes = world.hexes
        # The fixed bearings end on hex edges, and shared headings keep agents together.
        choices = [None, *BEARINGS, rng.uniform(0, 2 * math.pi)]
        picks = rng.integers(8, size=agents if rng.random() < 0.5 else 1)
        angles = [choices[pick] for pick in np.broadcast_to(picks, agents)]
        totals.append(plain.step(angles))
        stuck.append(np.mean(plain.stuck()))
        world.advance(vectors(angles))
        tally.add()
        np.testing.assert_allclose(world.positions_m[0], plain.positions, atol=1e-9)
        np.testing.assert_allclose(world.scores()[0], list(plain.scores.values()), atol=1e-9)
        assert world.idleness_s()[0].tolist() == list(plain.idle.values())
        assert world.stuck[0].tolist() == plain.stuck()
        sums = [sum(plain.scores.get(one, 0) for one in seven) for seven in seen]
        np.testing.assert_allclose(world.neighbourhood_scores(hexes)[0], sums, atol=1e-9)

    half = steps // 2
    means, worsts = zip(*plain.idle_after_ticks[3 * half :], strict=True)
    run_worst = max(worst for _, worst in plain.idle_after_ticks)
    reached = [3 * (step + 1) for step, total in enumerate(totals) if total >= 100]
    assert {name: values[0] for name, values in tally.metrics().items()} == pytest.approx(
        {
            "steady": np.mean(totals[half:]),
            "peak": max(totals),
            "final": totals[-1],
            "lowest": min(totals[half:]),
            "time_to_level_s": reached[0] if reached else math.nan,
            "mean_idleness_s": np.mean(means),
            "worst_idleness_s": max(worsts),
            "never_visited": list(plain.scores.values()).count(0),
            "stuck_share": np.mean(stuck[half:]),
            "run_worst_idleness_s": run_worst,
        },
        nan_ok=True,
    )
    assert world.cell_worst_idleness_s().max() == max(worsts)
    assert world.cell_worst_idleness_s(whole_run=True).max() == run_worst


def test_a_point_on_an_edge_belongs_to_the_hex_below():
    grid = paper_world().arena.grid
    assert grid.cells_at([(0, 7.5), (0, 7.51), (12.99, 0), (np.nan, 0), (1e9, 1e9)]).tolist() == [
        *(0, 1),
        *(-1, -1, -1),
    ]


def test_decay_holds_long_after_a_visit():
    world = paper_world(agents=1, steps=2000, half_life_s=3000)
    world.place([(0, 0)])
    world.hold_tick()
    world.place([(90, 90)])
    for _ in range(3000):
        world.hold_tick()
    assert world.scores()[0, 0] == pytest.approx(2.5)
    assert world.totals[0] == pytest.approx(22.5)


def test_a_priority_zone_decays_faster():
    zone = Zone("gate", shapely.box(-5, -5, 5, 5), priority=4)
    scenario = load_scenario(agents=2, half_life_s=40)
    arena = build_arena(scenario, Site("yard", shapely.box(-50, -50, 50, 50), priority=(zone,)))
    world = World(arena, scenario)
    world.place([(0, 0), (0, 30)])
    world.hold_tick()
    world.place(np.full((2, 2), np.nan))
    for _ in range(40):
        world.hold_tick()
    scores = world.scores()[0]
    assert scores[arena.grid.cells_at([(0, 0), (0, 30)])] == pytest.approx([5 / 16, 5 / 2])
    assert world.totals[0] == pytest.approx(scores.sum())


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_an_action_that_is_not_finite_hovers_and_is_counted(bad):
    world = paper_world(agents=2)
    before_m = world.positions_m
    world.advance([(bad, 1), (0, 0)])
    assert (world.positions_m == before_m).all()
    assert world.invalid_actions == 1
    assert not world.velocities_m_s.any()


@pytest.mark.parametrize("seed", range(8))
def test_no_path_leaves_a_site_or_crosses_a_hole(seed):
    run = run_on(rough_polygon(seed), agents=40, seed=seed, wind_m_s=2 * (seed % 2))
    world, rng = World(run.arena, run.scenario), np.random.default_rng(seed)
    vertices_m = shapely.get_coordinates(run.arena.area)
    stopped = 0
    for _ in range(100):
        before_m = world.positions_m[0]
        # Aiming exactly at vertices finds any gap between two edges.
        at_vertex = vertices_m[rng.integers(len(vertices_m), size=40)] - before_m
        world.advance(np.where(rng.random((40, 1)) < 0.5, at_vertex, rng.normal(size=(40, 2))))
        after_m = world.positions_m[0]
        paths = shapely.linestrings(np.stack([before_m, after_m], axis=1))
        outside = shapely.difference(paths[~shapely.covers(run.arena.area, paths)], run.arena.area)
        assert shapely.length(outside).max(initial=0) < 1e-8
        short = shapely.length(paths) < 9 - 1e-6
        stopped += short.sum()
        gaps_m = shapely.distance(run.arena.area.boundary, shapely.points(after_m[short]))
        assert gaps_m.max(initial=0) < 1e-5
    assert stopped > 100


def test_a_neighbour_behind_a_wall_reads_as_an_obstacle():
    wall = shapely.box(-20, 5, 20, 5.001)
    run = run_on(shapely.box(-50, -50, 50, 50).difference(wall), agents=1)
    world = World(run.arena, run.scenario)
    world.place([(0, 0)])
    assert world.observe()[0, 0].tolist() == [0, 0, 0, 0, 0, 25, 0]


def test_starts_spread_evenly_over_a_site():
    area = rough_polygon(1)
    run = run_on(area, agents=1000)
    starts_m = World(run.arena, run.scenario, range(20)).positions_m.reshape(-1, 2)
    assert shapely.contains_xy(area, starts_m).all()
    east = area.intersection(shapely.box(20, -999, 999, 999))
    assert (starts_m[:, 0] > 20).mean() == pytest.approx(east.area / area.area, abs=0.015)


def test_a_step_on_a_site_reaches_a_neighbour():
    run = run_on(shapely.box(-200, -200, 200, 200), agents=1, hex_size_m=40)
    world = World(run.arena, run.scenario)
    world.place([(0, 0)])
    world.advance([(0, 1)])
    assert world.positions_m[0, 0] == pytest.approx((0, 40))
    assert world.time_s == pytest.approx(8)


def test_agents_fail_and_join_at_their_steps():
    world = paper_world(agents=3, fail="0@2", join="0@4,1@3")
    seen = []
    for _ in range(5):
        seen.append(world.present.tolist())
        assert np.isnan(world.positions_m[0, :, 0]).tolist() == (~world.present).tolist()
        world.advance(np.zeros((3, 2)))
    assert [[int(on) for on in step] for step in seen] == [
        *([1, 0, 1], [1, 0, 1], [0, 0, 1], [0, 1, 1], [1, 1, 1])
    ]
    assert world.cell_visits().sum() == 4


def test_wind_drifts_those_that_move_and_position_error_only_misleads():
    world = paper_world(agents=2, wind_m_s=1, wind_from_deg=0, position_error_m=2)
    world.place([(50, 50), (20, 20)])
    world.advance([(1, 0), (0, 0)])
    np.testing.assert_allclose(world.positions_m[0], [(65, 47), (20, 20)])
    many = paper_world(agents=1000, position_error_m=2)
    assert (many.measured_positions_m - many.positions_m).std() == pytest.approx(2, rel=0.05)
