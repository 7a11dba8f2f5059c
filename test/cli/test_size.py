"""`hexpatrol size`."""

import json
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from hexpatrol.experiments.run import prepare
from hexpatrol.experiments.sizing.answer import Trial
from hexpatrol.experiments.sizing.search import Search
from hexpatrol.experiments.sizing.trial import Outcome
from hexpatrol.flight.fleet import load_fleet
from hexpatrol.flight.layout import first_of
from hexpatrol.simulation import referee
from hexpatrol.simulation.patrol import fly_patrol
from hexpatrol.world.scenario import load_scenario
from site_drawings import box, feature, geojson, lat_lon, save

BRIEF = ("--endurance", 240, "--swap", 60, "--episodes", 1)


@pytest.fixture
def field(tmp_path):
    return save(tmp_path / "a.geojson", geojson(feature(box(-50, -35, 50, 35))))


@pytest.fixture
def size(hexpatrol, field):
    return lambda *flags: hexpatrol("size", "--site", field, "--hex-size", 25, *BRIEF, *flags)


def test_the_written_fleet_is_the_one_flown_and_one_fewer_fails(size, field, tmp_path):
    path, plot = tmp_path / "fleet.yaml", tmp_path / "a.png"
    flags = ("--wind", 3, "--seed", 4, "--write-fleet", path, "--plot", plot, "--json")
    answer, fleet = size("--revisit", 100, *flags).json, load_fleet(path)
    assert (answer["fleet"], answer["on_station"]) == (len(fleet.vehicles), fleet.on_station)

    def worst_s(fleet):
        run = prepare(load_scenario(site=field, hex_size_m=25, agents=len(fleet.vehicles)))
        arguments = run.arena, run.scenario, run.policies, fleet, 480
        return fly_patrol(*arguments, seed=4, wind_m_s=(3, 0)).world.watches[0].by_zone()[0, 0]

    assert answer["worst_idleness_s"] == worst_s(fleet) < 98
    assert worst_s(first_of(fleet, answer["fleet"] - 1, 0)) > 100
    failed = [trial for trial in answer["trials"] if trial["outcome"] == "empty_station"]
    assert failed and all(trial["flown_s"] < 400 for trial in failed)
    assert imread(plot).std() > 0.05


def test_a_loss_is_flown(size, tmp_path):
    path = tmp_path / "fleet.yaml"
    answer = size("--revisit", 100, "--loss", "--write-fleet", path, "--json").json
    one_lost, through = answer["one_lost"], answer["through_loss"]
    assert answer["fleet"] < one_lost["fleet"] <= through["fleet"] == len(load_fleet(path).vehicles)
    assert one_lost["worst_during_loss_s"] > one_lost["worst_recovered_s"] > 0
    assert max(one_lost["worst_recovered_s"], through["worst_during_loss_s"]) < 98
    assert through["margin"] == pytest.approx(1 - through["worst_during_loss_s"] / 100)


@pytest.fixture
def gated(hexpatrol, tmp_path):
    gate = feature(box(-50, -35, -40, -25), name="Gate")
    site = save(tmp_path / "c.geojson", geojson(feature(box(-50, -35, 50, 35)), gate))
    return lambda *flags: hexpatrol("size", "--site", site, *BRIEF, *flags)


def test_each_zone_has_its_verdict_through_a_loss(gated):
    out = gated("--revisit", 200, "--revisit", "Gate=100", "--loss").out
    assert re.search(r"One lost +Gate +100 +\d+ +\d+ +(in time|LATE)", out)


def test_a_zone_too_far_for_its_first_visit_asks_for_nearer_pads(gated):
    err = gated("--revisit", "Gate=5", "--ceiling", 40).err
    assert "pads nearer to Gate" in " ".join(err.split())


def test_an_operators_additions_to_a_written_fleet_are_never_lost(size, tmp_path):
    path = tmp_path / "fleet.yaml"
    words = ("--revisit", 240, "--write-fleet", path)
    assert [size(*words).status for _ in range(2)] == [0, 0]
    edited = path.read_text().replace("# connection: udpin:HOST:PORT", "connection: tcp:drone:5760")
    path.write_text(edited := edited.replace("# datum_amsl_m: METRES", "datum_amsl_m: 310"))
    load_fleet(path).require_mavlink()
    assert "--replace" in size(*words).err
    assert "an input of this command" in size(*words, "--fleet", path, "--replace").err
    assert path.read_text() == edited


def test_limits_come_from_the_site_file_and_each_zone_has_its_verdict(hexpatrol, tmp_path):
    gate = feature(box(-50, -35, -40, -25), name="[b]Gate", revisit_s=70)
    beyond = feature(box(90, 0, 100, 10), name="Mast", revisit_s=200)
    site = save(tmp_path / "b.geojson", geojson(feature(box(-50, -35, 50, 35)), gate, beyond))
    status, out, _ = hexpatrol("size", "--site", site, *BRIEF)
    rows = {line.split()[0]: line for line in map(str.strip, out.splitlines()) if line}
    assert status == 0
    assert "keeps one zone's limit" in out
    assert "in time" in rows["[b]Gate"]
    assert "CANNOT BE SEEN" in rows["Mast"]
    assert "In Mast" in out


def test_a_template_gives_the_pads_and_the_airframe(size, tmp_path):
    (lat, lon), path = lat_lon([(-150, 0)])[0], tmp_path / "fleet.yaml"
    own = {"name": "007", "altitude_m": 20, "pad": {"lat": lat, "lon": lon, "height_m": 2}}
    own |= {"connection": "tcp:drone:5760", "system_id": 1, "autopilot": "arducopter"}
    template = {"airframes": {"hexa": {"climb_m_s": 3, "endurance_s": 900}}, "vehicles": [own]}
    mine = save(tmp_path / "mine.yaml", json.dumps(template))
    assert size("--revisit", 120, "--fleet", mine, "--write-fleet", path).status == 0
    fleet = load_fleet(path)
    first, added = sorted(fleet.vehicles, key=lambda vehicle: vehicle.altitude_m)[:2]
    assert first == load_fleet(mine).vehicles[0]
    assert (added.connection, added.system_id, added.autopilot) == (None, 2, "arducopter")
    assert (added.altitude_m, added.pad.height_m) == (28, 2)
    assert math.dist((added.pad.lat, added.pad.lon), (lat, lon)) < 0.0003
    assert (fleet.airframe_of(added).climb_m_s, fleet.airframe_of(added).endurance_s) == (3, 240)


def test_an_unsafe_fleet_fails(size, monkeypatch):
    monkeypatch.setattr(referee, "MIN_DISTANCE_M", 500)
    assert "the flight was not safe" in size("--revisit", 100, "--ceiling", 37).err


def test_a_policy_that_never_arrives_is_not_passed_by_a_short_flight(size, tmp_path):
    idle = save(
        tmp_path / "idle.py",
        "from hexpatrol.policies import Policy\n"
        "class Idle(Policy):\n"
        "    def act(self, view):\n"
        "        return 0 * view.random(2)\n",
    )
    status, _, err = size("--policy", idle, "--revisit", 600, "--ceiling", 30)
    assert status == 2
    assert "waited longest" in err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "revisit"),
        (("--revisit", "nan"), "revisit"),
        (("--revisit", 2), "pads and layers for only 12"),
        (("--revisit", 300, "--endurance", 25), "endurance"),
        (("--revisit", 300, "--endurance", 60, "--reserve", 0.5), "in seconds"),
        (("--revisit", 300, "--ceiling", 10), "ceiling"),
        (("--revisit", 300, "--speed", 30), "speed"),
    ],
)
def test_mistakes(size, flags, cause):
    status, _, err = size(*flags)
    assert status == 2
    assert cause in err


@given(*[st.integers(1, 12)] * 3, st.floats(0, 2), st.floats(1, 3))
def test_the_search_finds_the_smallest_fleet(first_lap, later_laps, guess, spares_each, expected):
    def fly(stations, spares):
        outcome = Outcome.KEPT
        if stations < first_lap:
            outcome = Outcome.SLOW_FIRST_LAP
        elif spares < math.ceil(spares_each * stations):
            outcome = Outcome.EMPTY_STATION
        elif stations < later_laps:
            outcome = Outcome.SLOW_LAP
        return Trial(stations + spares, stations, outcome, 0, 0.1)

    stations = max(first_lap, later_laps)
    needed = stations + math.ceil(spares_each * stations)
    found = Search(fly, expected).smallest(guess, 1, 14)
    assert (found and found.fleet) == (needed if needed <= 14 else None)


@pytest.mark.parametrize(
    ("margins", "answer"),
    [
        ({(4, 2): 0.06}, (4, 2)),
        ({(4, 2): 0.03, (5, 2): 0.2}, (5, 2)),
        ({(4, 2): 0.01, (4, 3): 0.03, (5, 3): 0.2}, (4, 3)),
        ({(4, 2): 0.01, (4, 3): 0.01, (5, 3): 0.2}, (5, 3)),
    ],
)
def test_a_full_margin_costs_at_most_one_drone(margins, answer):
    def fly(stations, spares):
        outcome = Outcome.SLOW_FIRST_LAP if stations < 4 else Outcome.EMPTY_STATION
        margin = margins.get((stations, spares), -1)
        return Trial(
            stations + spares, stations, Outcome.KEPT if margin > 0 else outcome, 0, margin
        )

    found = Search(fly, 1.5).smallest(5, 1, 14)
    assert (found.on_station, found.fleet - found.on_station) == answer


def test_a_shorter_response_takes_more_drones(hexpatrol, tmp_path):
    site = save(tmp_path / "a.geojson", geojson(feature(box(-150, -30, 150, 30))))
    flags = "--site", site, "--endurance", 600, "--swap", 60, "--episodes", 1, "--json"
    slow, quick = (hexpatrol("size", *flags, "--response", limit_s).json for limit_s in (90, 35))
    assert 2 <= slow["fleet"] < quick["fleet"]
    assert 10 < quick["worst_response_s"] < 35 < slow["worst_response_s"] < 90
    assert "slow_response" in {trial["outcome"] for trial in quick["trials"]}
