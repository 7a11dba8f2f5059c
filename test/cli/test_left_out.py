"""Every command names what it leaves out of a site, and a flight counts what it could meet."""

import subprocess
import sys

import pytest
import yaml

import site_drawings as draw
from hexpatrol.errors import UserError
from hexpatrol.nodes.flight.plans import read_flight
from site_drawings import box, feature, geojson, save

FIELD = feature(box(-60, -40, 60, 40), role="area")


@pytest.fixture
def files(tmp_path):
    shelf = draw.ed_318("Shelf", draw.ed_circle((30, 0), 15, lower=150))
    return {
        "site": save(tmp_path / "site.geojson", geojson(FIELD)),
        "no_fly": save(tmp_path / "zones.json", geojson(shelf)),
    }


def flags(files):
    return ["--site", files["site"], "--no-fly", files["no_fly"]]


def fleet(folder, pad_x_m=-40, ceiling_m=120):
    vehicle = {"name": "a", "altitude_m": 30, "pad": {"x": pad_x_m, "y": 0}}
    text = yaml.safe_dump({"limits": {"ceiling_m": ceiling_m}, "vehicles": [vehicle]})
    return save(folder / "fleet.yaml", text)


def flight(files, fleet_file, **options):
    out = fleet_file.parent / "out"
    launch = {"fleet": fleet_file, "backend": "topics", "terrain": "flat", "out": out}
    return read_flight(files | options | launch)


def test_site_prints_it(hexpatrol, files):
    out = hexpatrol("site", *flags(files)[1:]).out
    assert "WARNING: NOTHING in zones.json is used" in out
    assert "passing overhead, well above the ceiling of 120 m: 'Shelf' (from 150 m AGL)" in out
    assert len(hexpatrol("site", *flags(files)[1:], "--json").json["left_out"]) == 2


def test_a_command_says_it_once(hexpatrol, files, caplog):
    assert hexpatrol("eval", *flags(files), "--episodes", 1, "--steps", 2).status == 0
    assert caplog.text.count("'Shelf'") == caplog.text.count("NOTHING") == 1


def test_it_goes_to_standard_error_and_children_do_not_repeat_it(files, tmp_path):
    script = """
import subprocess, sys
from hexpatrol.sites.assembly import load_site
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.site_options import site_options
site = load_site(site_options(load_scenario(site=sys.argv[1], no_fly=sys.argv[2])))
print(len(site.left_out))
if len(sys.argv) == 3:
    subprocess.run([sys.executable, *sys.argv, "child"])
"""
    command = [sys.executable, save(tmp_path / "a.py", script), *files.values()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.stderr.count("'Shelf'")) == ("2\n2\n", 1)


@pytest.mark.parametrize(("ceiling_m", "zones"), [(120, []), (140, ["Shelf"])])
def test_a_fleet_that_climbs_higher_counts_the_zone_again(files, tmp_path, ceiling_m, zones):
    planned = flight(files, fleet(tmp_path, ceiling_m=ceiling_m), ceiling=100)
    for site in (planned.site, planned.prepare().arena.site):
        assert [zone.name for zone in site.no_fly] == zones
    assert planned.airspace.no_fly.is_empty == (not zones)


def test_so_does_preflight(hexpatrol, files, tmp_path):
    pytest.importorskip("pymavlink")
    save(files["no_fly"], geojson(draw.ed_318("Shelf", draw.ed_circle((0, 0), 900, lower=150))))
    result = hexpatrol("preflight", *flags(files), "--fleet", fleet(tmp_path, ceiling_m=140))
    assert result.status == 2
    assert "cover all of it:\n  'Shelf'" in result.err


def test_the_way_to_a_pad_crosses_nothing_without_a_role(hexpatrol, files, tmp_path):
    save(files["site"], geojson(FIELD, feature(box(-110, -9, -100, 9), name="Barn")))
    assert flight(files, fleet(tmp_path)).site.no_fly == ()
    far = fleet(tmp_path, pad_x_m=-150)
    with pytest.raises(UserError, match="way to a pad crosses 'Barn'"):
        flight(files, far)
    assert flight(files, far, avoid="Barn").airspace.no_fly.area == pytest.approx(180, rel=0.01)
    pytest.importorskip("pymavlink")
    assert "crosses 'Barn'" in hexpatrol("preflight", *flags(files), "--fleet", far).err
