"""Agents on graphs, and the visits from which anyone can score them again."""

from itertools import pairwise

import numpy as np
import pytest

import hexpatrol as api
from graph_maps import OFFICES, read_visits, rough_graph, score_visits, write_graph
from hexpatrol.experiments.run import prepare
from hexpatrol.team.team import Team
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.worlds import new_world

SPEEDS_M_S = 1.0, 0.7, 1.6


@pytest.mark.parametrize(("seed", "policy"), enumerate(["reactive", "tour", "sebs", "dtap"]))
def test_travel_times_are_exact_and_the_visits_give_the_metrics(hexpatrol, tmp_path, seed, policy):
    graph, visits_file = rough_graph(seed), tmp_path / "visits.csv"
    summary = hexpatrol(
        *("eval", "--site", write_graph(tmp_path / "map.graphml", graph), "--policy", policy),
        *("--speeds", "1,0.7,1.6", "--duration", 300, "--episodes", 1, "--fail", "1@200"),
        *("--visits", visits_file, "--json"),
    ).json
    visits = read_visits(visits_file)
    for agent, speed_m_s in enumerate(SPEEDS_M_S):
        own = [visit for visit in visits if visit[2] == agent]
        assert own[0][0] == 0 and len(own) > 10
        for (_, leave_s, _, start), (arrive_s, _, _, end) in pairwise(own):
            late_s = arrive_s - leave_s - graph.edges[start, end]["length"] / speed_m_s
            assert late_s > -1e-6 and (late_s < 1e-6 or policy == "tour")
    assert max(leave_s for _, leave_s, agent, _ in visits if agent == 1) <= 200
    assert summary["missed_actions"] == 0
    for name, value in score_visits(visits, dict(graph.nodes("priority")), 300).items():
        assert summary[name] == pytest.approx(value), name


def test_visits_to_hexes_give_their_metrics_too(hexpatrol, tmp_path):
    path = tmp_path / "visits.csv"
    flags = "--agents", 1, "--duration", 900, "--episodes", 1, "--visits", path, "--json"
    summary = hexpatrol("eval", *flags).json
    scored = score_visits(read_visits(path), dict.fromkeys(map(str, range(56)), 1), 900)
    assert summary["steps"] == 300
    for name in ("worst_idleness_s", "run_worst_idleness_s", "mean_interval_s", "interval_sd_s"):
        assert summary[name] == pytest.approx(scored[name]), name


def test_a_vertexs_id_stays_text_in_every_file(hexpatrol, tmp_path):
    site, name = tmp_path / "map.graphml", '=A1,"<b>'
    site.write_text(
        OFFICES.read_text().replace('"gate"', '"=A1,&quot;&lt;b>"').replace("lab", "-1")
    )
    files = {kind: tmp_path / f"{kind}.csv" for kind in ("visits", "cells")}
    files |= {"report": tmp_path / "page.html", "plot": tmp_path / "run.png"}
    flags = [word for kind, path in files.items() for word in (f"--{kind}", path)]
    for _ in range(2):  # each is known for an earlier output
        assert (
            hexpatrol("eval", "--site", site, "--steps", 200, "--episodes", 2, *flags).status == 0
        )
    assert {f"'{name}", "-1"} < {visit[3] for visit in read_visits(files["visits"], 1)}
    assert "'=A1" in files["cells"].read_text() and "<b>" not in files["report"].read_text()


def test_starts_differ_and_totals_are_the_sum_of_the_scores():
    def start(agents):
        run = prepare(
            load_scenario(site=OFFICES, agents=agents, policy="reactive", priority="lab=4")
        )
        return run, new_world(run.arena, run.scenario, range(40))

    (run, world), few = start(17), start(3)[1]
    starts = world.observe()[..., 0]
    assert (np.sort(starts) == np.arange(17)).all() and len(set(starts[:, 0])) > 10
    assert (few.observe()[..., 0] == starts[:, :3]).all()
    team = Team(world, run.policies)
    for _ in range(60):
        world.advance(team.decide())
    np.testing.assert_allclose(world.totals, world.scores().sum(axis=1))


class Eastward(api.Policy):
    sees = "position"

    def act(self, view):
        return np.tile([1.0, 0.1], (len(view.position_m), 1))


class Jumper(Eastward):
    def act(self, view):
        self.routes = np.stack([view.vertex, np.full_like(view.vertex, 99)], axis=1)
        return super().act(view)


class Idlest(api.PlacePolicy):
    def choose(self, view, at):
        return self.idleness_s(view, at, np.arange(len(self.graph))[None]).argmax(axis=1)


def test_a_heading_picks_edges_and_a_route_must_keep_to_them():
    run = prepare(load_scenario(site=OFFICES, agents=1))
    world = new_world(run.arena, run.scenario, range(30))
    starts = world.observe()[:, 0, 0]
    for _ in range(120):
        world.advance(np.tile([1.0, 0.0], (30, 1, 1)))
    assert (world.positions_m[starts <= 12, 0, 0] >= 98).all()
    stuck = api.evaluate(Jumper, site=OFFICES, agents=1, steps=10, episodes=1)
    assert stuck.missed_actions == 10 and stuck.metrics["never_visited"] == 16
    assert api.evaluate(Eastward, site=OFFICES, steps=10, episodes=1).missed_actions == 0


@pytest.mark.parametrize("where", [{"site": OFFICES, "steps": 900}, {}])
def test_one_place_policy_covers_a_graph_and_hexes(where):
    assert not api.evaluate(Idlest, agents=1, episodes=2, **where).metrics["never_visited"].any()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("eval", "--policy", "greedy"), "greedy needs hexes"),
        (("eval", "--policy", "tour,planner"), "planner needs hexes"),
        (("eval", "--wind", 1), "wind_m_s: has no effect on a graph"),
        (("eval", "--noise", "state"), "noise: has no effect on a graph"),
        (("eval", "--priority", "roof=2"), "no vertex 'roof'"),
        (("eval", "--steps", 5, "--duration", 5), "only one of the two"),
        (("eval", "--speed", 2, "--speeds", "1,3"), "only one of the two"),
        (("eval", "--speeds", "1,x"), "speeds_m_s"),
        (("size",), "cannot be flown"),
        (("rehearse",), "cannot be flown"),
        (("train", "neat"), "cannot be on a graph"),
    ],
)
def test_what_needs_hexes_or_ground_says_so(hexpatrol, words, cause):
    outcome = hexpatrol(*words, "--site", OFFICES)
    assert outcome.status == 2 and cause in outcome.err


def test_site_describes_a_graph(hexpatrol, tmp_path):
    facts = hexpatrol("site", OFFICES, "--plot", tmp_path / "map.png", "--json").json
    assert (facts["vertices"], facts["edges"], facts["steps"]) == (17, 20, 3600)
    assert (tmp_path / "map.png").stat().st_size
