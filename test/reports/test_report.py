"""The report page, in real browsers where there are some."""

import csv
import io
import json
import re
import subprocess

import numpy as np
import pytest
import shapely
from matplotlib import colormaps
from PIL import Image

from browsers import pdf_pages
from hexpatrol.experiments.batch import evaluate, record
from hexpatrol.experiments.run import prepare
from hexpatrol.reports.neglect import most_neglected
from hexpatrol.reports.run_page import write_report
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.world.scenario import load_scenario
from site_drawings import WALES, box, feature, geojson, save
from terrain_files import slope, write_terrain

NAME = "</script><img src=x> {{ 7 }}"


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
    assert json.loads(re.search(r'"zones": (.*)}</script>', text)[1])[0]["name"] == NAME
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
    hexes = shapely.union_all(shapely.polygons(arena.corners_m))
    share = arena.site.area.difference(hexes).area / arena.site.area.area
    assert share > 0.15
    said = f"{share:.1%} of the area lies in no cell"

    assert said in hexpatrol("eval", "--site", site, "--episodes", 1, "--report", page).out
    assert said in page.read_text(encoding="utf-8")


def test_ties_make_no_hot_spot_and_hide_no_unvisited_priority_cell():
    centres_m = np.indices((20, 20)).reshape(2, -1).T * 10.0
    waits_s, visits, priorities = np.full(400, 50.0), np.ones(400, int), np.ones(400)
    assert most_neglected(waits_s, visits, priorities, centres_m, 10) == ([], 0)

    waits_s[:150], visits[100:150], priorities[[140, 149]] = 900, 0, 4
    cells, tied = most_neglected(waits_s, visits, priorities, centres_m, 10)
    assert sorted(cells[:2]) == [140, 149]
    assert not visits[cells].any()
    assert tied == 40
    assert np.ptp(centres_m[cells[2:], 1]) >= 150


def test_the_page_names_the_trouble_that_a_run_was_given(hexpatrol, tmp_path):
    trouble = "--wind", 2, "--wind-from", 90, "--fail", "1@10", "--blackout", "20:30"
    flags = "--policy", "tour", "--agents", 2, "--episodes", 1, "--report", tmp_path / "a.html"
    assert not hexpatrol("eval", "--site", "canal", *trouble, *flags).status
    text = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "2 m/s of wind from 90°. Agent 1 failed at 30 s. No message got through from 60" in text


def spot_of(page, canvas, x_m, y_m):
    """Where a place is on the screen, by the map's own scale bar and the area's middle."""
    west, _, east, north = page.value('JSON.parse(one("#data").textContent).bounds')
    x, y = page.spot(canvas, 0.5, 0)
    bar = f'one("{canvas} ~ .scale")'
    scale = page.value(f"{bar}.getBoundingClientRect().width / parseFloat({bar}.textContent)")
    return round(x + scale * (x_m - (west + east) / 2)), round(y + scale * (north - y_m))


def test_the_replay_in_a_browser(browser, site, tmp_path):
    run = prepare(load_scenario(site=site, policy="trail", agents=2, fail="1@20"))
    recording, path = record(run), tmp_path / "a.html"
    write_report(path, recording, NAME, evaluate(run, [0]).summary())
    centres_m, longest_s = (
        run.arena.grid.centres_m,
        recording.world.cell_worst_idleness_s(whole_run=True)[0],
    )
    with browser.page(path.as_uri()) as page:
        page.until(lambda: page.value("document.body.dataset.drawn"))
        assert not page.value('all("img").length')
        assert NAME in page.text(".zone")
        for across, frame in ((0.002, recording.frames.items[0]), (1, recording.frames.items[-1])):
            start = page.spot("#score-curve")
            page.point(
                start, np.add(page.spot("#score-curve", across), (5 * (across == 1), 0)).tolist()
            )
            assert page.text("#clock") == f"{frame.time_s:,.0f} s"
            spot_of(page, "#replay", 0, 0)
            screen, (x, y) = (
                Image.open(io.BytesIO(page.screenshot())),
                spot_of(page, "#replay", 0, 0),
            )
            scale = (spot_of(page, "#replay", 1000, 0)[0] - x) / 1000
            shown = [screen.getpixel((x + scale * e, y - scale * n))[:3] for e, n in centres_m]
            expected = colormaps["viridis"](frame.scores / 20, bytes=True)[:, :3]
            # Agents, their trails and the names hide some cells.
            assert (np.abs(np.array(shown) - expected).max(axis=1) < 5).mean() > 0.6

        page.point(spot_of(page, "#worst", *centres_m[longest_s.argmax()]), pressed=False)
        assert f"left for {longest_s.max():,.0f} s" in page.text("#tip")
        assert NAME in page.text("#tip")

        page.click("#replay ~ .agent")
        assert page.value('one("#follow").selectedOptions[0].text') == "Follow 0"
        assert (
            page.value('one("#replay").getBoundingClientRect().width / one("#replay").clientWidth')
            > 1.9
        )
        page.click("#play")
        page.point(page.spot(".map:has(#replay)", 0.4, 0.6), pressed=False)
        first = page.until(lambda: page.text("#tip"))
        page.until(lambda: page.text("#tip") not in ("", first))


def test_the_ground_on_a_phone_and_on_paper(browser, hexpatrol, tmp_path):
    beyond = feature(box(-20, 110, 20, 150), name=NAME, revisit_s=60)
    area = feature(box(-100, -50, 100, 50), box(40, -20, 80, 20))
    site = save(tmp_path / "a.geojson", geojson(area, beyond))
    terrain = write_terrain(tmp_path / "a.tif", GeoFrame(*WALES), slope(0.1), pixel_m=5)
    path, flags = tmp_path / "a.html", ("--policy", "trail", "--episodes", 1, "--steps", 30)
    assert not hexpatrol(
        "eval", "--site", site, "--terrain", terrain, *flags, "--report", path
    ).status
    with browser.page(path.as_uri(), width=390) as page:
        page.until(lambda: page.value("document.body.dataset.drawn"))
        assert page.value("document.documentElement.scrollWidth") <= 390
        heights = 'all("svg text, .map span").map((each) => each.getBoundingClientRect().height)'
        assert min(filter(None, page.value(heights))) >= 12
        tips = []
        for place_m in ((-50, 0), (0, 130), (60, 0)):
            page.point(spot_of(page, "#ground", *place_m), by="touch")
            tips.append(page.text("#tip"))
        assert re.fullmatch(r"Waited \d+ s", tips[0])
        assert tips[1] == f"Cannot be seen\n{NAME} (own limit)"
        assert tips[2].endswith("No-fly (no-fly)")
        lines = page.value('all("#profile-0 polyline").map((line) => line.classList[0])')
        assert lines == ["drone", "ground", "floor", "ceiling"]
        drag = [page.spot("#profile-0", across) for across in (0.9, 0.7, 0.52)]
        page.point(*drag, by="touch")
        assert page.text("#clock") == "45 s"

        paper = page.pdf()
    text = " ".join(pdf_pages(paper))
    for words in ("near enough", "Score 0", "Final score"):
        assert words in text
    assert "Play" not in text
    subprocess.run(["pdftoppm", "-r", "50", "-png", "-", tmp_path / "page"], input=paper)
    pixels = np.vstack(
        [np.reshape(Image.open(each), (-1, 3)).astype(int) for each in tmp_path.glob("page*.png")]
    )
    for shade in colormaps["viridis"](np.linspace(0, 1, 12), bytes=True)[:, :3]:
        assert (np.abs(pixels - shade).max(axis=1) < 8).any()


def test_an_even_patrol_is_not_drawn_as_a_neglected_one(hexpatrol, tmp_path):
    flags = (
        "--policy",
        "trail",
        "--agents",
        1,
        "--episodes",
        1,
        "--report",
        tmp_path / "a.html",
        "--json",
    )
    summary = hexpatrol("eval", *flags).json
    text = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "None stands out" in text
    assert float(re.search(r'"topWorst": ([\d.]+)', text)[1]) > 1.8 * summary["longest_wait_s"]
