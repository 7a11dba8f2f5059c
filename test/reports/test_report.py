"""The report page, in a real browser where there is one."""

import csv
import json
import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest
import shapely
from matplotlib import colormaps

from hexpatrol.experiments.batch import evaluate, record
from hexpatrol.experiments.run import prepare
from hexpatrol.reports.run_page import write_report
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.world.scenario import load_scenario
from site_drawings import WALES, box, feature, geojson, save
from terrain_files import slope, write_terrain

NAME = "</script><img src=x> {{ 7 }}"
BROWSER = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
# Runs after the page's own script, in its scope, and uses the controls as a person would.
USE_THE_PAGE = """
const seen = { marks: document.querySelectorAll("img").length, frames: [] };
for (const frame of [0, 40, slider.max]) {
  slider.value = frame;
  slider.dispatchEvent(new Event("input"));
  const pen = byId("replay").getContext("2d");
  const colour = (cell) => [...pen.getImageData(...centreOf(cell), 1, 1).data.slice(0, 3)];
  seen.frames.push({ clock: byId("clock").textContent, colours: [...worst.keys()].map(colour) });
}
const area = byId("worst").getBoundingClientRect();
const [x, y] = centreOf(data.longest[0]).map((pixel) => (pixel * area.width) / WIDTH);
byId("worst").dispatchEvent(
  new PointerEvent("pointermove", { clientX: area.left + x, clientY: area.top + y }),
);
seen.tip = byId("tip").textContent;
byId("play").click();
seen.playing = [byId("play").textContent, slider.value];
byId("play").click();
document.body.dataset.seen = JSON.stringify(seen);
"""
POINT_AT_THE_GROUND = """
const area = byId("ground").getBoundingClientRect();
const tips = [[0, 0], [0, 130]].map((place) => {
  const [x, y] = toPixel(...place).map((pixel) => (pixel * area.width) / WIDTH);
  byId("ground").dispatchEvent(
    new PointerEvent("pointermove", { clientX: area.left + x, clientY: area.top + y }),
  );
  return byId("tip").textContent;
});
const lines = [...byId("profile-0").querySelectorAll("polyline")].map((line) => line.classList[0]);
document.body.dataset.seen = JSON.stringify({ tips, lines });
"""


@pytest.fixture
def site(tmp_path):
    zone = feature(box(-120, -60, 120, 60), name=NAME, role="priority")
    return save(tmp_path / "a<b>.geojson", geojson(feature(box(-100, -50, 100, 50)), zone))


def test_the_page_and_the_cells_agree_with_the_summary(hexpatrol, site, tmp_path):
    page, cells = tmp_path / "a.html", tmp_path / "a.csv"
    flags = ("--policy", "trail", "--episodes", 1, "--report", page, "--cells", cells, "--json")
    summary = hexpatrol("eval", "--site", site, *flags).json
    with cells.open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == summary["cells"]
    assert sum(float(row["score"]) for row in rows) == pytest.approx(summary["final"], abs=0.1)
    assert max(float(row["worst_idleness_s"]) for row in rows) == summary["worst_idleness_s"]

    text = page.read_text(encoding="utf-8")
    assert NAME in unescape(text)
    assert "<img" not in text
    assert "<b>" not in text
    assert not re.search("https?:", text)


@pytest.mark.parametrize("flags", [("--report", "a.txt"), ("--cells", "a.geojson")])
def test_a_wrong_destination_is_refused(hexpatrol, tmp_path, flags):
    assert hexpatrol("eval", flags[0], tmp_path / flags[1]).status == 2
    assert not list(tmp_path.iterdir())


def headline(page):
    pairs = re.findall(r"<dt>(.*?)</dt>\s*<dd.*?>(.*?)</dd>", page.read_text(encoding="utf-8"))
    return dict(pairs)


def test_the_headline_is_of_every_episode_and_shows_an_early_loss(hexpatrol, site, tmp_path):
    page, cells = tmp_path / "a.html", tmp_path / "a.csv"
    loss = ("--agents", 1, "--fail", "0@5", "--join", "0@200", "--steps", 900, "--seed", 3)
    flags = ("--policy", "trail", "--episodes", 5, "--report", page, "--cells", cells, "--json")
    summary = hexpatrol("eval", "--site", site, *loss, *flags).json
    assert summary["longest_wait_s"] > summary["run_worst_idleness_s"] > 195 * summary["step_s"]
    assert summary["worst_idleness_s"] < 195 * summary["step_s"]
    assert summary["worst_episode"] != 0
    shown = headline(page)
    longest, settled = summary["longest_wait_s"], summary["worst_idleness_s"]
    assert shown["Worst idleness, whole run, in any episode"] == f"{longest:,.0f} s"
    assert shown["Worst idleness, second half, mean of 5 episodes"] == f"{settled:,.0f} s"
    with cells.open() as file:
        assert max(float(row["run_worst_idleness_s"]) for row in csv.DictReader(file)) == longest


def test_every_verdict_states_the_ground_in_no_cell(hexpatrol, tmp_path):
    # A yard, and a lane too narrow to hold the centre of any hex.
    ground = shapely.box(-60, -60, 60, 60) | shapely.box(59, 4, 2059, 7)
    outline = feature(list(ground.exterior.coords)[:-1])
    site, page = save(tmp_path / "a.geojson", geojson(outline)), tmp_path / "a.html"
    arena = prepare(load_scenario(site=site)).arena
    hexes = shapely.union_all(shapely.polygons(arena.grid.corners_m))
    share = arena.site.area.difference(hexes).area / arena.site.area.area
    assert share > 0.15
    said = f"{share:.1%} of the area lies in no cell"

    assert said in hexpatrol("eval", "--site", site, "--episodes", 1, "--report", page).out
    assert said in page.read_text(encoding="utf-8")


def use(page, script):
    before, _, after = page.read_text(encoding="utf-8").rpartition("</script>")
    page.write_text(f"{before}{script}</script>{after}", encoding="utf-8")
    quiet = "gpu quic background-networking component-update sync"
    command = [
        BROWSER,
        "--headless",
        "--no-first-run",
        f"--user-data-dir={page.parent / 'profile'}",
    ]
    command += [f"--disable-{feature}" for feature in quiet.split()]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    command += ["--virtual-time-budget=60000", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    return json.loads(unescape(re.search('data-seen="(.*?)"', dom)[1]))


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_replay_in_a_browser(site, tmp_path):
    run = prepare(load_scenario(site=site, policy="trail", agents=2, fail="1@20"))
    recording, page = record(run), tmp_path / "a.html"
    write_report(page, recording, NAME, evaluate(run, [0]).summary())
    seen = use(page, USE_THE_PAGE)

    for shown, index in zip(seen["frames"], (0, 40, -1), strict=True):
        frame = recording.frames.items[index]
        assert shown["clock"] == f"{frame.time_s:,.0f} s"
        expected = colormaps["viridis"](frame.scores / 20, bytes=True)[:, :3]
        # Agents and their trails hide some cells.
        assert (np.abs(np.array(shown["colours"]) - expected).max(axis=1) < 5).mean() > 0.7
    assert f"left for {recording.world.worst_idleness_s(whole_run=True)[0]:,.0f} s" in seen["tip"]
    assert NAME in seen["tip"]
    assert seen["marks"] == 0
    assert seen["playing"] == ["Pause", "0"]


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_ground_and_the_heights_in_a_browser(hexpatrol, tmp_path):
    beyond = feature(box(-20, 110, 20, 150), name=NAME, revisit_s=60)
    site = save(tmp_path / "a.geojson", geojson(feature(box(-100, -50, 100, 50)), beyond))
    terrain = write_terrain(tmp_path / "a.tif", GeoFrame(*WALES), slope(0.1), pixel_m=5)
    page, flags = tmp_path / "a.html", ("--policy", "trail", "--episodes", 1, "--steps", 30)
    assert not hexpatrol(
        "eval", "--site", site, "--terrain", terrain, *flags, "--report", page
    ).status
    seen = use(page, POINT_AT_THE_GROUND)
    assert re.fullmatch(r"Waited \d+ s", seen["tips"][0])
    assert seen["tips"][1] == f"Cannot be seen\n{NAME} (own limit)"
    assert seen["lines"] == ["drone", "ground", "floor", "ceiling"]
