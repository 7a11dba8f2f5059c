"""No entry point accepts a setting that it ignores."""

import importlib
import inspect
import json
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import ROOT
from entry_points import (
    NODES,
    STEPS,
    WITH_SCENARIO,
    WITHOUT_SCENARIO,
    all_commands,
    fields_among,
    flags_of,
)
from hexpatrol import learning
from hexpatrol.errors import UserError
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.world.scenario import Scenario, load_scenario
from site_drawings import WALES, box, feature, geojson, lat_lon, lon_lat
from terrain_files import slope, write_terrain

# Any change in what it sees sends it another way.
PROBE = """
import zlib
import numpy as np
from hexpatrol.policies import Policy

class Probe(Policy):
    sees = "shared"

    def act(self, view):
        shared = view.shared
        seen = np.column_stack([view.values, view.position_m, shared.age_steps, shared.fresh])
        seen[:, 0] += shared.silent_steps[shared.snapshot].sum(axis=1)
        turns = np.array([zlib.crc32(row.tobytes()) % 1000 for row in seen.round(4) + 0.0])
        return np.column_stack([np.cos(turns), np.sin(turns)])
"""

# Two values for each setting. The first ones together make a scenario in which all of them matter.
ANYWHERE = {
    "speed_m_s": (4, 3),
    "tick_s": (0.5, 0.75),
    "ticks_per_step": (2, 4),
    "gain": (2, 3),
    "max_score": (10, 11),
    "obstacle_value": (30, 15),
    "half_life_s": (20, 40),
    "policy": ("probe.py", "trail"),
    "agents": (2, 4),
    "noise": ("both", "none"),
    "state_noise": (2, 6),
    "action_noise": (0.2, 0.6),
    "steps": (STEPS, STEPS + 1),
    "episodes": (2, 3),
    "seed": (1, 2),
    "level": (3, 15),
    "fail": ("0@2", "0@4"),
    "join": ("0@6", "0@8"),
    "message_loss": (0.3, 0.7),
    "message_delay_steps": (1, 2),
    "blackout": ("3:7", "2:9"),
    "stale_after_steps": (1, 2),
    "position_error_m": (1, 2),
    "wind_m_s": (1, 2),
    "wind_from_deg": (90, 180),
    "gust_m_s": (0.5, 1),
}
# These replace or reshape settings of the first walk.
APART = {
    "speeds_m_s": ("4,3", "4,2"),
    "duration_s": (36, 42),
    "radio_range_m": (0, 500),
}
IN_A_RECTANGLE = {
    "area": ({"width_m": 60, "height_m": 40}, {"width_m": 45, "height_m": 40}),
    "hex_size_m": (14, 12),
    "revisit": (60, 5),
}
ON_A_SITE = {
    "site": ("site.geojson", "wider.geojson"),
    "no_fly": ("west.geojson", "east.geojson"),
    "site_area": ("field", "farm"),
    "avoid": ("pond", "lake"),
    "ignore": ("inner", "outer"),
    "priority": ("gate=2", "gate=9"),
    "priority_zones": ("north.geojson", "south.geojson"),
    "part": (1, 2),
    "clearance_m": (2, 14),
    "ceiling_m": (120, 200),
    "fov_deg": (60, 50),
    "altitude_m": (20, 17),
    "overlap": (0.3, 0.4),
}
ON_TERRAIN = {
    "revisit": ("90,gate=60", "90,gate=8"),
    "terrain": ("gentle.tif", "steep.tif"),
    "terrain_error_m": (1, 9),
}
MAST = {"type": "Point", "coordinates": lon_lat([(40, 0)])[0]}
SHELF = feature(box(0, 15, 18, 50), name="shelf", type="PROHIBITED")
SHELF["geometry"]["layer"] = {"lower": 180, "lowerReference": "AGL", "uom": "m"}

SCORING = ("gain", "max_score", "obstacle_value", "level")
PATROLLING = ("policy", "noise", "state_noise", "action_noise", "seed", "stale_after_steps")
FAULTS = ("fail", "join", "message_loss", "message_delay_steps", "blackout", "position_error_m")
FAULTS += ("radio_range_m",)
WEATHER = ("wind_m_s", "wind_from_deg", "gust_m_s")
ONE_EPISODE = {"episodes": "it runs one episode, and the number is there for eval"}
LEARNING = {
    "policy": "the learner is the policy",
    "episodes": "the number is there for eval",
    "level": "nothing is timed",
}
ALONE = LEARNING | {"agents": "one agent learns alone, for a team of any size"}
# What a scenario file that is shared between commands may hold to no effect, and why.
CANNOT_BEAR = {
    "sim": ONE_EPISODE,
    "sim.launch.py": ONE_EPISODE,
    "rehearse": ONE_EPISODE,
    "uav.launch.py": ONE_EPISODE | {"wind_from_deg": "there is no wind, which is refused"},
    "size": {
        "agents": "the size of the team is the question",
        "steps": "a trial must outlast the revisit time",
        "level": "nothing is timed",
    },
    "site": dict.fromkeys(
        (*SCORING, *PATROLLING, *FAULTS, *WEATHER, "episodes", "tick_s", "ticks_per_step"),
        "it describes the ground, and nothing patrols",
    )
    | {"speeds_m_s": "only the fastest bears on a lap"},
    "preflight": dict.fromkeys(
        (
            *(*SCORING, *PATROLLING, "agents", "steps", "episodes", "wind_from_deg"),
            *("tick_s", "ticks_per_step", "half_life_s", "priority", "priority_zones"),
            *("hex_size_m", "altitude_m", "overlap", "revisit", "duration_s", "speeds_m_s"),
        ),
        "it checks the vehicles and the fence, and nothing patrols",
    )
    | {"speed_m_s": "any speed that the vehicles can fly is a go"},
    "train neat": ALONE,
    "train ddpg": {key: reason for key, reason in ALONE.items() if key != "episodes"},
    "PatrolEnv": ALONE,
    "PatrolVectorEnv": ALONE,
    "PatrolTeamEnv": LEARNING,
    "PatrolParallelEnv": LEARNING,
}
# Flags that can only lead to a refusal, which a test of their own shows.
ONLY_CHECKED = {"preflight": ("altitude_m", "hex_size_m")}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("probe.py").write_text(PROBE)
    for name, east_m in (("site", 75), ("wider", 90)):
        drawn = [
            feature(box(-60, -30, east_m, 30), name="field", role="area"),
            feature(box(-60, -30, east_m, 45), name="farm", role="area"),
            feature(box(-10, -50, -5, 50), name="road", role="no_fly"),
            feature(box(-60, -50, east_m - 15, 50), name="inner", role="fence"),
            feature(box(-60, -50, east_m, 50), name="outer", role="fence"),
            {"type": "Feature", "properties": {"role": "no_fly"}, "geometry": MAST},
            SHELF,
            feature(box(20, -35, 35, -20), name="pond", role="ignore"),
            feature(box(45, 18, 65, 35), name="lake", role="ignore"),
            feature(box(-70, -40, 100, 50), name="gate", role="ignore"),
        ]
        Path(f"{name}.geojson").write_text(geojson(*drawn))
    zones = {"west": (-4, -31, 8, -20), "east": (66, -31, 91, -15)}
    for name, bounds in (zones | {"north": (-70, 0, 100, 50), "south": (-70, -50, 100, 0)}).items():
        Path(f"{name}.geojson").write_text(geojson(feature(box(*bounds), name=name)))
    yard = (
        feature(box(0, -25, 70, 25), role="area"),
        feature(box(5, 5, 15, 15), name="gate", role="priority"),
    )
    Path("yard.geojson").write_text(geojson(*yard))
    for name, east in (("gentle", 0.01), ("steep", 0.2)):
        write_terrain(
            f"{name}.tif", GeoFrame(*WALES), slope(east, 0, -30 * east), (-80, -100, 150, 100), 5
        )
    vehicles = [
        {"name": f"drone{n}", "altitude_m": 20 + 10 * n, "pad": {"lat": lat, "lon": lon}}
        | {"system_id": n + 1, "autopilot": "px4", "connection": "serial:/dev/null:57600"}
        for n, (lat, lon) in enumerate(lat_lon([(20, 0), (40, 0)]))
    ]
    Path("fleet.yaml").write_text(json.dumps({"datum_amsl_m": 0, "vehicles": vehicles}))


class Refusal(str):
    """The message with which an entry point refused."""


def ask(entry, in_file, **direct):
    file = Path("scenario.yaml")
    file.write_text(json.dumps(in_file))
    try:
        return entry.answer(file, direct)
    except UserError as error:
        return Refusal(error)


def named_in(answer):
    """The settings with which a refusal begins."""
    return set(answer.split(":")[0].split(", ")) if isinstance(answer, Refusal) else set()


def walk(entry, pairs, walked, passing):
    """The settings among `walked` that the entry point takes, and that change nothing."""
    scenario = {field: first for field, (first, _) in pairs.items()}
    while refused := named_in(usual := ask(entry, scenario)) & scenario.keys():
        refused |= {"terrain_error_m"} if "terrain" in refused else set()
        scenario = {field: value for field, value in scenario.items() if field not in refused}
    assert not isinstance(usual, Refusal)

    def matters(field, answer):
        if isinstance(answer, Refusal):
            return named_in(answer) <= pairs.keys() and field in answer
        return answer != usual

    in_file = scenario.keys() & walked
    # A reason may not stand for a setting that does bear on the answer.
    assert ask(entry, scenario | {field: pairs[field][1] for field in in_file & passing}) == usual
    bearing = in_file - passing
    ignored = {f for f in bearing if not matters(f, ask(entry, scenario | {f: pairs[f][1]}))}

    # Each of these changes the answer from a file. If the answer stays, each came through.
    direct = {field: scenario[field] for field in bearing & entry.direct - ignored}
    others = {field: pairs[field][1] for field in direct}
    assert ask(entry, scenario | others, **direct) == usual
    for field in walked & entry.direct - direct.keys():
        if not matters(field, ask(entry, scenario, **{field: pairs[field][1]})):
            ignored.add(f"{field}, given directly")
    return ignored


@pytest.mark.parametrize("name", WITH_SCENARIO)
def test_every_setting_takes_effect_or_is_refused_by_name(name):
    entry, passing = WITH_SCENARIO[name], CANNOT_BEAR.get(name, {}).keys()
    ground = IN_A_RECTANGLE
    if entry.needs_site:  # which takes the place of the rectangle
        ground = {"site": ("plain.geojson",) * 2, "hex_size_m": (6, 5)}
        Path("plain.geojson").write_text(geojson(feature(box(0, -25, 70, 25), name="field")))
    ignored = walk(entry, ANYWHERE | ground, {*ANYWHERE, *ground} - {"site"}, passing)
    brief = {field: ANYWHERE[field] for field in ("policy", "agents", "steps", "episodes", "seed")}
    timed = {field: pair for field, pair in (brief | ground).items() if field != "steps"}
    ignored |= walk(entry, timed | APART, set(APART), passing)
    ignored |= walk(entry, brief | ON_A_SITE, set(ON_A_SITE), passing)
    yard = {"site": ("yard.geojson",) * 2, "hex_size_m": (15, 15)}
    ignored |= walk(entry, brief | yard | ON_TERRAIN, set(ON_TERRAIN), passing)
    assert ignored == {f"{field}, given directly" for field in ONLY_CHECKED.get(name, ())}


@pytest.mark.parametrize("name", WITHOUT_SCENARIO)
def test_every_setting_of_a_command_without_a_scenario_takes_effect(name):
    entry = WITHOUT_SCENARIO[name]
    Path("site.geojson").write_text(geojson(feature(box(0, 0, 70, 50))))
    Path("wider.geojson").write_text(geojson(feature(box(0, 0, 90, 50))))
    pairs = ANYWHERE | APART | ON_A_SITE | ON_TERRAIN | IN_A_RECTANGLE | {"steps": (1, 2)}
    for field in entry.direct:
        first, second = (entry.answer(None, {field: value}) for value in pairs[field])
        assert first != second, field


def test_the_walk_has_every_setting_and_every_entry_point():
    assert {*ANYWHERE, *APART, *IN_A_RECTANGLE, *ON_A_SITE, *ON_TERRAIN, "version"} == set(
        Scenario.model_fields
    )
    walked = WITH_SCENARIO | WITHOUT_SCENARIO
    for name in all_commands().keys() - WITH_SCENARIO.keys():
        assert "scenario" not in flags_of(name), name
        assert name in walked or not fields_among(flags_of(name)), name
    assert {path.name for path in (ROOT / "launch").glob("*.py")} <= walked.keys()
    assert {path.name for path in (ROOT / "scripts").iterdir()} == NODES.keys()
    for parameters, launch in NODES.values():
        assert fields_among(parameters) == (walked[launch].direct if launch else set())


def test_the_walk_has_every_environment():
    pytest.importorskip("pettingzoo")
    modules = [
        found.name for found in pkgutil.iter_modules(learning.__path__) if "env" in found.name
    ]
    for module in (importlib.import_module(f"{learning.__name__}.{name}") for name in modules):
        for name, env in inspect.getmembers(module, inspect.isclass):
            if env.__module__ == module.__name__ and hasattr(env, "reset"):
                keywords = inspect.signature(env).parameters.keys()
                takes_settings = fields_among(keywords) or keywords & {"scenario", "settings"}
                assert name in WITH_SCENARIO or not takes_settings, name


@pytest.mark.ros
def test_real_nodes_give_evals_answer_with_every_setting_at_once(hexpatrol):
    pytest.importorskip("rclpy")
    scenario = {field: first for field, (first, _) in (ANYWHERE | ON_A_SITE).items()}
    Path("all.yaml").write_text(json.dumps(scenario | {"episodes": 1}))
    batch = hexpatrol("eval", "--scenario", "all.yaml", "--json").json
    command = [
        sys.executable,
        "-m",
        "hexpatrol",
        "sim",
        "--scenario=all.yaml",
        "--rate=0",
        "--json",
    ]
    nodes = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for key in ("steady", "mean_idleness_s", "time_to_level_s"):
        assert nodes[key] == pytest.approx(batch[key])


@pytest.mark.parametrize("name", ["preflight", "uav.launch.py"])
def test_a_speed_or_a_ceiling_that_the_fleet_would_not_keep_is_refused(name):
    entry, site = WITH_SCENARIO[name], {"site": "example"}
    assert "above drone0's max_speed_m_s" in ask(entry, site | {"speed_m_s": 9})
    assert "25 m is below drone1's layer at 30 m" in ask(entry, site | {"ceiling_m": 25})


def test_preflight_refuses_the_cells_and_the_altitude_that_the_launch_would():
    entry, ground = WITH_SCENARIO["preflight"], {"site": "yard.geojson", "terrain": "flat"}
    assert "above drone0's layer" in ask(entry, ground, altitude_m=25)
    assert "past the limit" in ask(entry, ground, hex_size_m=0.05)


def test_a_hex_size_that_is_given_wins_over_the_cameras():
    Path("both.yaml").write_text("{site: example, hex_size_m: 30, fov_deg: 90, altitude_m: 40}")
    assert load_scenario("both.yaml").tile_size_m == 30
    assert load_scenario("both.yaml", hex_size_m=15).altitude_m == 40
    assert load_scenario("both.yaml", fov_deg=90, altitude_m=50).tile_size_m == pytest.approx(80)
    assert load_scenario(site="example", fov_deg=90).tile_size_m == pytest.approx(48)
    Path("old.yaml").write_text("{site: example, hex_size_m: 15, fov_deg: 90, altitude_m: 40}")
    assert load_scenario("old.yaml").tile_size_m == pytest.approx(64)


def test_no_help_shows_a_default_that_is_missing():
    for name, command in all_commands().items():
        assert not any("Undefined" in (option.help or "") for option in command.params), name
