"""`hexpatrol site`, and the export of cells."""

import csv
import json
import os
import subprocess
import sys
from itertools import combinations

import pytest
import shapely
from matplotlib.image import imread
from shapely.geometry import shape

import site_drawings as draw
from hexpatrol.experiments.site_survey import survey
from hexpatrol.reports.figures.site import draw_site
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.world.arena import load_arena, read_site
from hexpatrol.world.scenario import load_scenario
from site_drawings import box, feature, geojson, save
from terrain_files import pit, write_terrain

FIELD = box(-100, -50, 100, 50)
NAME = "=1+1 [bold]$\\x$ 门"


@pytest.fixture
def farm(tmp_path):
    text = geojson(
        feature(FIELD),
        feature(box(80, 0, 120, 30), name="Barn", role="no_fly"),
        feature(box(-60, -20, 0, 20), name=NAME, role="priority", priority=2),
    )
    return save(tmp_path / "farm.geojson", text)


def test_the_figures_of_a_site(hexpatrol, farm):
    facts = hexpatrol("site", farm, "--json").json
    arena = load_arena(load_scenario(site=farm))
    hexes = shapely.union_all(shapely.polygons(arena.corners_m))
    assert facts["area_m2"] == pytest.approx(19_400, rel=1e-4)
    assert facts["cells"] == len(arena.grid)
    assert facts["uncovered_m2"] == pytest.approx(arena.area.difference(hexes).area)
    assert facts["no_fly"][0]["inside_m2"] == pytest.approx(600, rel=1e-3)
    assert facts["priority"][0]["cells"] == (arena.priority == 2).sum()
    assert facts["notes"] == []


def test_it_draws_the_site_and_names_stay_text(hexpatrol, farm, tmp_path):
    status, out, _ = hexpatrol(
        "site", farm, "--plot", tmp_path / "a.png", "--cells", tmp_path / "a.csv"
    )
    assert status == 0
    assert NAME in out
    assert "++++" in out
    assert "xxxx" in out
    assert imread(tmp_path / "a.png").std() > 0.05
    with (tmp_path / "a.csv").open(encoding="utf-8") as file:
        assert {row["zone"] for row in csv.DictReader(file)} == {"", f"'{NAME}"}


def test_it_names_ground_that_cannot_be_seen_or_followed(hexpatrol, tmp_path):
    text = geojson(feature(FIELD), draw.circle((0, 100), name="Pump", revisit_s=60))
    site, frame = save(tmp_path / "a.geojson", text), GeoFrame(*draw.WALES)
    shaft = pit(150, 20, 25, centre_m=(40, 0))
    flags = (
        site,
        "--terrain",
        write_terrain(tmp_path / "a.tif", frame, shaft, (-150, -150, 150, 150)),
    )
    facts = hexpatrol("site", *flags, "--json").json
    assert (facts["terrain"]["lowest_m"], facts["terrain"]["highest_m"]) == (150, 300)
    (steep,) = facts["too_steep"]
    assert (
        shapely.Point(40, 0).distance(shapely.Point(frame.to_metres(steep["lat"], steep["lon"])))
        < 30
    )
    assert ("Pump", "too_far") in [(patch["zone"], patch["cause"]) for patch in facts["unseeable"]]
    out = hexpatrol("site", *flags).out
    assert "Too steep to follow" in out and "150 to 300 m" in out and out.count("Pump") >= 2


def test_a_fleet_sets_the_cells_and_overflies_what_it_clears(hexpatrol, tmp_path):
    zones = [
        feature(box(x, 0, x + 10, 10), name=name, role="no_fly", height_m=height_m)
        for x, name, height_m in ((0, "Shed", 5), (40, "Mast", 60))
    ]
    site = save(tmp_path / "a.geojson", geojson(feature(FIELD), *zones))
    drone = {
        "name": "a",
        "system_id": 1,
        "autopilot": "px4",
        "altitude_m": 40,
        "pad": {"x": -50, "y": 0},
    }
    fleet = save(tmp_path / "fleet.yaml", json.dumps({"datum_amsl_m": 0, "vehicles": [drone]}))
    facts = hexpatrol("site", site, "--fleet", fleet, "--json").json
    assert (facts["layer_m"], round(facts["hex_size_m"])) == (40, 37)
    assert [[zone["name"] for zone in facts[kind]] for kind in ("overflown", "no_fly")] == [
        ["Shed"],
        ["Mast"],
    ]


def test_a_fleet_that_cannot_follow_the_ground_is_shown_where(hexpatrol, farm, tmp_path):
    shaft = write_terrain(
        tmp_path / "a.tif", GeoFrame(*draw.WALES), pit(70, 20, 25), (-150, -99, 150, 99)
    )
    drone = {"name": "a", "system_id": 1, "autopilot": "px4", "pad": {"x": -80, "y": 0}}
    for altitude_m, flies in ((30, True), (100, False)):
        text = json.dumps({"vehicles": [drone | {"altitude_m": altitude_m}]})
        flags = "--terrain", shaft, "--fleet", save(tmp_path / "fleet.yaml", text)
        facts = hexpatrol("site", farm, *flags, "--json").json
        assert (not facts["too_steep"], not facts["notes"]) == (flies, flies)


def test_names_that_crowd_together_do_not_cover_each_other(tmp_path):
    pins = [draw.circle((90 + n, 45), name=f"Valve number {n}", revisit_s=60) for n in range(6)]
    scenario = load_scenario(site=save(tmp_path / "a.geojson", geojson(feature(FIELD), *pins)))
    (axes,) = draw_site(survey(read_site(scenario), scenario)).axes
    boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) == 6 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_a_terminal_without_unicode(farm):
    command = [sys.executable, "-m", "hexpatrol", "site", farm]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"19,400" in subprocess.run(command, env=environment, capture_output=True).stdout


def test_a_chosen_part_keeps_its_zones_and_names_the_rest(hexpatrol, tmp_path):
    road = draw.line([(60, -60), (60, 60)], role="no_fly", width=10)
    text = geojson(feature(FIELD), feature(box(0, 0, 20, 30), role="no_fly"), road)
    facts = hexpatrol("site", save(tmp_path / "a.geojson", text), "--part", 1, "--json").json
    assert facts["no_fly"][0]["inside_m2"] == pytest.approx(600, rel=1e-3)
    assert "the other 3,49" in facts["left_out"][0]


def test_it_tells_of_necks(hexpatrol, tmp_path):
    path = save(tmp_path / "a.geojson", geojson(feature(draw.dumbbell(2))))
    assert hexpatrol("site", path, "--json").json["cell_groups"] == 2
    assert "Necks narrower" in hexpatrol("site", path).out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--hex-size", 0.2), "past the limit of 250,000"),
        (("--cells", "cells.xlsx"), ".csv or .geojson"),
        (("--no-fly", "missing.kml"), "missing.kml: No such file"),
    ],
)
def test_mistakes(hexpatrol, farm, flags, cause):
    status, out, err = hexpatrol("site", farm, *flags)
    assert (status, out) == (2, "")
    assert cause in err


def test_an_export_never_replaces_the_site(hexpatrol, farm):
    before = farm.read_bytes()
    assert hexpatrol("site", farm, "--cells", farm).status == 2
    assert farm.read_bytes() == before


@pytest.mark.parametrize("origin", [draw.WALES, (-16.8, 179.9998)])
def test_cells_as_geojson(hexpatrol, tmp_path, origin):
    site = save(tmp_path / "a.geojson", geojson(feature(FIELD, origin=origin)))
    cells = hexpatrol("site", site, "--cells", tmp_path / "b.geojson", "--json").json["cells"]
    features = json.loads((tmp_path / "b.geojson").read_text())["features"]
    assert len(features) == cells
    areas = [shape(cell["geometry"]).area for cell in features]
    assert max(areas) == pytest.approx(min(areas), rel=0.01)
    for cell in features:
        outline, row = shape(cell["geometry"]), cell["properties"]
        assert outline.intersects(shapely.Point(row["lon"], row["lat"]))
        assert all(part.exterior.is_ccw for part in shapely.get_parts(outline))
