"""`hexpatrol rank`."""

import re
import shutil

import pytest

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
