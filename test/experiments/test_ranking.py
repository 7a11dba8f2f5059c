"""`hexpatrol rank`."""

import hashlib
import json
import re
import shlex
import shutil

import networkx
import pytest
from scipy import stats

import hexpatrol as api
from graph_maps import OFFICES, write_graph
from hexpatrol.policies.catalogue import builtin_names
from hexpatrol.resources import config_dir, share_dir
from hexpatrol.world.scenario import DEFAULT_SITE_POLICY

QUICK = ("rank", "--episodes", 2, "--agents", 8, "--workers", 1)


def test_the_page_ranks_by_worst_idleness_and_names_a_choice(hexpatrol, tmp_path):
    site = tmp_path / "a|<b>*c*.geojson"
    shutil.copy(config_dir() / "sites" / "canal.geojson", site)
    out = tmp_path / "ranking.md"
    result = hexpatrol(
        *QUICK, "--policy", "random,tour", "--site", site, "--out", out, "--json"
    ).json
    assert result["order"] == ["tour", "random"]
    calm, failing = (row for row in result["results"] if row["policy"] == "tour")
    assert failing["failures"] and failing["worst_idleness_s"] > calm["worst_idleness_s"]
    assert failing["steady"] < calm["steady"]

    page = out.read_text(encoding="utf-8")
    assert "| No spot left long | **tour** | 1.00× |" in page
    assert "| No spot left long, without messages | **random** |" in page
    assert f"| tour | {calm['worst_idleness_s']:,.0f} ± " in page
    assert f"{result['places'][0]['uncovered_share']:.1%} of the area lies in no cell" in page
    assert "## a&#124;&#60;b&#62;&#42;c&#42;.geojson" in page


def test_by_default_it_covers_the_papers_world_and_three_sites(hexpatrol, tmp_path):
    result = hexpatrol(*QUICK, "--policy", "greedy", "--out", tmp_path / "page.md", "--json").json
    assert [row["place"] for row in result["results"][::2]] == [
        "paper",
        "example",
        "canal",
        "depot",
    ]


def test_the_shipped_page_holds_every_policy_and_is_led_by_the_default():
    page = (share_dir() / "docs" / "ranking.md").read_text(encoding="utf-8")
    ranked = re.findall(r"^\| \d+ \| (\w+) \|", page, re.MULTILINE)
    assert sorted(ranked) == builtin_names()
    assert ranked[0] == DEFAULT_SITE_POLICY


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (("--policy", "tuor"), "tour"),
        (("--site", "nowhere.kml"), "nowhere.kml"),
        (("--agents", "1"), "agents"),
        (("--out", "site.geojson"), ".md"),
    ],
)
def test_a_mistake_is_named_before_any_work(hexpatrol, flags, named):
    outcome = hexpatrol("rank", *flags)
    assert outcome.status == 2
    assert named in outcome.err


def test_one_command_makes_a_papers_tables_and_all_that_repeats_them(hexpatrol, tmp_path):
    site, out = tmp_path / "a_b&c.graphml", tmp_path / "paper.md"
    shutil.copy(OFFICES, site)
    result = hexpatrol(
        *("rank", "--site", site, "--agents", "2,3", "--radio-range", "none,30", "--duration", 300),
        *("--policy", "sebs:saturation=9,reactive", "--episodes", 4, "--workers", 1, "--out", out),
        "--json",
    ).json
    assert len(result["results"]) == 16 and result["baseline"] == "sebs(saturation=9)"
    row = result["results"][-3]
    assert (row["agents"], row["radio_range_m"], row["policy"]) == (3, 30, "reactive")
    same = {"site": site, "agents": 3, "radio_range_m": 30, "steps": 300, "episodes": 4}
    own, base = (api.evaluate(name, **same).metrics for name in ("reactive", "sebs:saturation=9"))
    paired = stats.ttest_rel(
        own["worst_idleness_s"], base["worst_idleness_s"]
    ).confidence_interval()
    mean, ci95 = (row[key]["worst_idleness_s"] for key in ("difference", "difference_ci95"))
    assert (mean - ci95, mean + ci95) == pytest.approx(paired)

    latex = (tmp_path / "paper-tables.tex").read_text()
    assert latex.count(r"\begin{tabular}") == 8 and r"Policy & a\_b\&c \\" in latex
    assert rf"reactive & ${mean:+.1f} \pm {ci95:.1f}$" in latex
    assert "<path" in (tmp_path / "paper-worst_idleness.svg").read_text()
    record = json.loads((tmp_path / "paper-repeat.json").read_text())
    assert [*record["inputs_sha256"].values()] == [hashlib.sha256(site.read_bytes()).hexdigest()]
    episodes = (tmp_path / "paper-episodes.csv").read_text()
    assert hexpatrol(*shlex.split(record["command"])[1:], "--workers", 1).status == 0
    assert (tmp_path / "paper-episodes.csv").read_text() == episodes


def test_by_default_it_leaves_out_the_policies_that_need_hexes(hexpatrol, tmp_path):
    flags = "--site", OFFICES, "--duration", 20, "--out", tmp_path / "page.md", "--json"
    order = hexpatrol(*QUICK, *flags).json["order"]
    assert set(order) == {"tour", "reactive", "sebs", "partition", "hpcc", "cbls", "dtap", "mappo"}


def test_on_a_graph_with_priorities_it_ranks_by_weighted_idleness(hexpatrol, tmp_path):
    graph = networkx.read_graphml(OFFICES)
    graph.nodes["gate"]["priority"] = 20
    site = write_graph(tmp_path / "gate.graphml", graph)
    flags = "--site", site, "--duration", 600, "--policy", "sebs,tour", "--out", tmp_path / "p.md"
    assert hexpatrol(*QUICK, *flags, "--agents", 4, "--json").json["order"] == ["tour", "sebs"]
    assert "Worst idleness times priority" in (tmp_path / "p-tables.tex").read_text()
