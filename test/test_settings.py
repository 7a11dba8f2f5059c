"""YAML as people type it."""

import pytest

from hexpatrol.errors import UserError
from hexpatrol.experiments.sweep import load_sweep
from hexpatrol.flight.fleet import load_fleet
from hexpatrol.settings import read_yaml
from hexpatrol.world.scenario import load_scenario

NAMES = ["007", "no", "On", "1e3", "1_000", "0x1F", "2025-05-01"]


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "mine.yaml").write_text(text)
        return tmp_path / "mine.yaml"

    return write


@pytest.mark.parametrize("name", NAMES)
def test_a_fleets_names_stay_as_typed(file, name):
    vehicle = (
        f"{{name: {name}, airframe: {name}, altitude_m: 020, spare: no, pad: {{x: 1e1, y: 0}}}}"
    )
    fleet = load_fleet(file(f"airframes: {{{name}: {{}}}}\nvehicles: [{vehicle}]"))
    (read,) = fleet.vehicles
    assert (read.name, read.airframe, *fleet.airframes) == (name,) * 3
    assert (read.altitude_m, read.spare, read.pad.x) == (20, False, 10)


@pytest.mark.parametrize("name", [*NAMES, "1.10", ".5", "+1", "2025-13-45"])
def test_a_scenarios_names_stay_as_typed(file, name):
    keys = f"site: {name}\navoid: {name}\nignore: [{name}]\npriority: [{name}, {{name: {name}}}]"
    read = load_scenario(str(file(keys)))
    names = read.site.name, *read.avoid, *read.ignore, *(zone.name for zone in read.priority)
    assert names == (name,) * 5


def test_a_sweeps_names_stay_as_typed_and_its_numbers_are_numbers(file):
    sweep = load_sweep(file("settings: {site: example}\ngrid: {avoid: [007, 7], gain: [1.10]}"))
    assert sweep.axes == {"avoid": ["007", "7"], "gain": [1.1]}
    assert [scenario.avoid for scenario in sweep.scenarios] == [("007",), ("7",)]


def test_one_anchor_can_be_a_name_and_a_number(file):
    assert read_yaml(file("avoid: &n 007\nagents: *n")) == {"avoid": "007", "agents": 7}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("grid: {agents: &a [*a]}", r"\*a is used inside itself"),
        ("&a {area: {<<: *a}}", r"\*a is used inside itself"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(30)), "nested"),
        ("agents: !!bool maybe", "does not fit"),
        ("agents: !!timestamp 3", "does not fit"),
    ],
)
def test_yaml_that_cannot_be_built_is_refused(file, text, cause):
    with pytest.raises(UserError, match=cause):
        read_yaml(file(text))
