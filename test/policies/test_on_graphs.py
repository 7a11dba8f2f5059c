"""The built-in policies on graphs, and `tour`'s several cycles."""

from itertools import pairwise, permutations, product

import networkx
import numpy as np
import pytest
import shapely

import hexpatrol as api
from graph_maps import FIELD_MAPS, OFFICES, read_visits, rough_graph, write_graph
from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.navigation.covers import find_cover
from hexpatrol.policies.builtin.tour.itinerary import itinerary_of
from hexpatrol.policies.builtin.tour.schedule import schedule_of
from hexpatrol.sites.formats.graphs import read_graph
from hexpatrol.world.scenario import load_scenario
from rough_sites import run_on

POOR_RADIO = {"radio_range_m": 150, "message_loss": 0.7, "message_delay_steps": 2}
SITTER = """
from hexpatrol import PlacePolicy
class Sitter(PlacePolicy):
    def choose(self, view, at):
        return at.places
"""
field_maps = pytest.mark.skipif(
    not FIELD_MAPS.is_dir(), reason="no folder of patrolling_sim's maps"
)


def worst_s(policy="tour", **settings):
    settings = {"site": OFFICES, "agents": 4, "episodes": 2, "steps": 1200} | settings
    results = api.evaluate(policy, **settings)
    assert results.missed_actions == 0
    return results.metrics["worst_idleness_s"].max()


def best_wait(distances, agents):
    """Over every way to give each place to one of the agents' cycles, and each agent to a cycle."""

    def length(places):
        orders = ((places[0], *rest, places[0]) for rest in permutations(places[1:]))
        return min(sum(distances[leg] for leg in pairwise(order)) for order in orders)

    waits = []
    for owners in product(range(agents), repeat=len(distances) - 1):
        owners = np.array([0, *owners])
        lengths = np.array([length(np.flatnonzero(owners == each)) for each in set(owners)])
        crews = np.ones(len(lengths))
        for _ in range(agents - len(lengths)):
            crews[(lengths / crews).argmax()] += 1
        waits.append((lengths / crews).max())
    return min(waits)


@pytest.mark.parametrize("seed", range(4))
def test_small_covers_are_the_best_that_there_are(tmp_path, seed):
    ways_m = read_graph(write_graph(tmp_path / "map.graphml", rough_graph(seed, 6))).distances_m
    cover = find_cover(ways_m, [1.0] * 3)
    assert sorted(np.concatenate(cover.cycles)) == list(range(6))
    assert cover.wait == pytest.approx(best_wait(ways_m, 3), abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_the_team_keeps_its_timetable_with_priorities_and_unlike_speeds(tmp_path, seed):
    site = write_graph(tmp_path / "map.graphml", rough_graph(seed))
    graph = read_graph(site)
    cover = find_cover(graph.distances_m, [1.5, 1.5, 1.0, 0.4], priority=graph.priority)
    results = api.evaluate(site=site, agents=4, speeds_m_s="1.5,1,0.4,1.5", steps=600, episodes=4)
    assert results.metrics["weighted_worst_idleness_s"].max() <= cover.wait + 1e-4


def test_long_corridors_split_the_team():
    lap_m = find_cover(read_graph(OFFICES).distances_m, [1.0]).wait
    assert worst_s() < 0.6 * lap_m / 4
    assert worst_s(agents=1) == pytest.approx(lap_m)
    assert worst_s(agents=20) == 0
    # Crews that could not hear of each other's loss keep to one walk.
    for radio in ({"radio_range_m": 20}, {"message_loss": 1}, POOR_RADIO | {"message_loss": 0.99}):
        assert worst_s(**radio) == pytest.approx(lap_m / 4)


@pytest.mark.parametrize("radio", [{}, {"message_loss": 0.7, "message_delay_steps": 4}, POOR_RADIO])
def test_the_team_is_as_good_as_new_after_losses_and_returns(radio):
    assert worst_s(agents=6, fail="1@90,4@120", **radio) == pytest.approx(worst_s())
    assert worst_s(fail="0@50", join="0@250,3@260", **radio) == pytest.approx(worst_s())
    assert worst_s(blackout="100:300", **radio) == pytest.approx(worst_s())


def test_only_the_agents_that_run_tour_share_it(tmp_path):
    (sitter := tmp_path / "sitter.py").write_text(SITTER)
    for radio in ({}, POOR_RADIO):
        assert worst_s(f"tour,{sitter}", **radio) <= worst_s(agents=2) + 1e-6


@field_maps
@pytest.mark.parametrize(("name", "agents", "split_s"), [("cumberland", 6, 63), ("ctcv", 12, 5.6)])
def test_the_default_matches_the_split_on_the_fields_maps(name, agents, split_s):
    assert worst_s(None, site=FIELD_MAPS / f"{name}.graph", agents=agents) <= 1.02 * split_s


def test_a_site_with_a_long_neck_is_split_and_mended_after_a_loss():
    fields = shapely.box(0, 0, 90, 90) | shapely.box(600, 0, 690, 90)
    area = fields | shapely.box(0, 32, 690, 35.5)
    run = run_on(area, policy="tour", agents=4, steps=400, episodes=2)
    one_cycle_s = itinerary_of(run.arena, 4).lap / 4 * run.arena.rules.step_s
    assert schedule_of(run.arena, 4).crews == (2, 2)
    assert evaluate(run).metrics["worst_idleness_s"].max() < 0.65 * one_cycle_s
    left = run_on(area, policy="tour", agents=4, steps=400, episodes=2, fail="0@30,1@30")
    assert evaluate(left).metrics["worst_idleness_s"].max() < 2 * 0.65 * one_cycle_s


def places_visited(hexpatrol, tmp_path, graph, policy, *flags):
    site, path = write_graph(tmp_path / "map.graphml", graph), tmp_path / "visits.csv"
    words = "--site", site, "--policy", policy, "--visits", path, "--episodes", 1, "--steps", 400
    assert hexpatrol("eval", *words, *flags).status == 0
    return read_visits(path)


@pytest.mark.parametrize("policy", ["reactive", "sebs"])
def test_a_lone_agent_follows_its_papers_rule(hexpatrol, tmp_path, policy):
    graph, left_s = rough_graph(5), {}
    visits = places_visited(hexpatrol, tmp_path, graph, policy, "--agents", 1)
    for (now_s, _, _, here), (*_, chosen) in pairwise(visits):
        left_s[here] = now_s
        gains = {
            end: now_s - left_s.get(end, -1 if policy == "reactive" else 0) for end in graph[here]
        }
        if policy == "sebs":
            gains = {
                end: min(s / graph.edges[here, end]["length"], 1000) for end, s in gains.items()
            }
        assert gains[chosen] == pytest.approx(max(gains.values()))


def test_hpcc_makes_for_the_best_vertex_by_the_cheapest_way(hexpatrol, tmp_path):
    graph, left_s, way = rough_graph(6), {}, []
    lengths = networkx.get_edge_attributes(graph, "length")
    low, high = min(lengths.values()), max(lengths.values())
    for now_s, _, _, here in places_visited(hexpatrol, tmp_path, graph, "hpcc", "--agents", 1):
        left_s[here] = now_s
        assert not way or way.pop(0) == here
        if not way:
            idle = {vertex: now_s - left_s.get(vertex, -1) for vertex in graph}
            idle = {vertex: s / max(idle.values()) for vertex, s in idle.items()}
            far = networkx.shortest_path_length(graph, here, weight="length")
            rating = {v: idle[v] - far[v] / max(far.values()) for v in graph if v != here}
            costs = {e: (m - low) / (high - low) + 1 - idle[e[1]] for e, m in lengths.items()}
            networkx.set_edge_attributes(graph, costs, "cost")
            way = networkx.shortest_path(graph, here, max(rating, key=rating.get), "cost")[1:]
    assert len(left_s) == len(graph)


@field_maps
@pytest.mark.parametrize(
    ("policy", "authors_s"), [("sebs", 29.3), ("hpcc", 48.0), ("cbls", 92.8), ("dtap", 27.3)]
)
def test_mean_idleness_is_near_that_of_the_authors_code(policy, authors_s):
    results = api.evaluate(policy, site=FIELD_MAPS / "cumberland.graph", agents=6, episodes=20)
    assert results.summary()["mean_idleness_s"] == pytest.approx(authors_s, rel=0.12)


def test_auctions_keep_dtap_agents_apart_and_hand_on_a_lost_ones_places():
    heard = api.evaluate("dtap", site=OFFICES, agents=3, steps=1200, episodes=6).summary()
    deaf = api.evaluate("dtap", site=OFFICES, agents=3, steps=1200, episodes=6, message_loss=1)
    assert 0 < heard["message_bytes"] < heard["bytes_sent"]
    assert heard["mean_idleness_s"] < deaf.summary()["mean_idleness_s"]
    assert worst_s("dtap", agents=2, fail="0@100", steps=4000) < 1500


@pytest.mark.parametrize("policy", ["tour", "sebs", "hpcc", "cbls", "dtap", "partition", "mappo"])
def test_an_episode_is_the_same_in_any_batch(tmp_path, policy):
    site = write_graph(tmp_path / "map.graphml", rough_graph(1))
    trouble = {"radio_range_m": 20, "message_loss": 0.3, "fail": "0@40"}
    run = prepare(load_scenario(site=site, policy=policy, steps=150, episodes=4, **trouble))
    together, alone = evaluate(run).metrics, evaluate(run, [2]).metrics
    np.testing.assert_allclose([each[2] for each in together.values()], np.ravel([*alone.values()]))
