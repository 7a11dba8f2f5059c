"""What `import hexpatrol` gives, and the Python that the manuals show."""

import ast
import enum
import inspect
import operator
import pkgutil
import re
import subprocess
import sys
import traceback

import numpy as np
import pytest

import hexpatrol as api
from conftest import ROOT
from hexpatrol.world.rules import Rules

TINY = {"episodes": 3, "steps": 20, "agents": 2}
LOWEST = """
import hexpatrol

class Lowest(hexpatrol.Policy):
    def __init__(self, briefing, sign=1):
        super().__init__(briefing)
        self.sign = sign

    def act(self, view):
        return hexpatrol.DIRECTIONS[(self.sign * view.values[:, 1:]).argmin(axis=1)]
"""
UNITS = {"_m_s": "m/s", "_m": "metres", "_s": "seconds"}


def blocks(path):
    return re.findall(r"```python\n(.*?)```", (ROOT / path).read_text(), re.DOTALL)


def run(code):
    names = {"__name__": "__main__"}
    exec(code, names)
    return names


def test_a_name_scores_as_it_does_on_the_command_line(hexpatrol):
    printed = hexpatrol(
        "eval", "--policy", "trail", *(f"--{k}={v}" for k, v in TINY.items()), "--json"
    )
    assert api.evaluate("trail", **TINY).summary() == printed.json


def test_a_class_scores_as_its_file_does_and_both_take_parameters(tmp_path):
    (tmp_path / "lowest.py").write_text(LOWEST)
    steady = {}
    for sign in (1, -1):
        of_class, of_file = (
            api.evaluate(policy, parameters={"sign": sign}, **TINY)
            for policy in (run(LOWEST)["Lowest"], tmp_path / "lowest.py")
        )
        assert np.array_equal(of_class.total_curves, of_file.total_curves)
        assert of_class.summary()["policy"] == f"Lowest(sign={sign})"
        steady[sign] = of_class.summary()["steady"]
    assert steady[1] > steady[-1]


def test_a_classs_mistake_comes_with_its_own_traceback():
    class Broken(api.Policy):
        def act(self, view):
            return view.values[:, 7]

    with pytest.raises(IndexError) as caught:
        api.evaluate(Broken, **TINY)
    assert traceback.extract_tb(caught.tb)[-1].line == "return view.values[:, 7]"


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ("gredy", {}, "Did you mean 'greedy'"),
        ("greedy", {"hex_size": 20}, "hex_size_m"),
        ("greedy", {"parameters": {"whim": 1}}, "constructor of greedy.*whim"),
        ("greedy,trail", {"parameters": {"whim": 1}}, "several policies"),
        (object(), {}, "the class, not an instance"),
        (type("Seer", (api.Policy,), {"sees": "all"}), {}, "unknown sees 'all'"),
    ],
)
def test_any_other_mistake_is_named(policy, options, message):
    with pytest.raises(api.UserError, match=message):
        api.evaluate(policy, **TINY, **options)


def test_results_show_as_a_table_in_which_names_stay_text():
    greedy = type("Greedy", (run(LOWEST)["Lowest"],), {"__init__": api.Policy.__init__, "sign": 1})
    assert api.evaluate(greedy, **TINY).summary()["policy"].endswith(".Greedy")
    greedy.__name__ = "<i>"
    results = api.evaluate(greedy, **TINY)
    steady = f"{results.metrics['steady'].mean():,.1f}"
    assert re.search(rf"^Steady score.* {steady} ± ", repr(results), re.MULTILINE)
    assert f"<td>{steady}</td>" in results._repr_html_()
    assert "<i>" not in results._repr_html_()


def test_a_policy_or_a_fleet_script_loads_nothing_heavy():
    code = (
        "import sys, hexpatrol\n"
        "assert 'numpy' not in sys.modules\n"
        "from hexpatrol import DIRECTIONS, Briefing, Policy, SharedView, View, connect_fleet\n"
        "sys.exit(', '.join({'numba', 'torch', 'rclpy'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_type_checkers_see_the_same_names():
    imports = [
        n for n in ast.walk(ast.parse(inspect.getsource(api))) if isinstance(n, ast.ImportFrom)
    ]
    homes = {name.asname: each.module for each in imports for name in each.names if name.asname}
    assert homes == api._HOMES


def entry(name, docstring):
    """What a section such as `Args:` says of a name."""
    found = re.search(rf"^( +)\**{name}: (.*(\n\1 .*)*)", docstring or "", re.MULTILINE)
    return found[2] if found else ""


def members(cls):
    """Each public member's name, type and documentation."""
    for owner in (c for c in cls.__mro__ if c.__module__.startswith("hexpatrol")):
        fields = inspect.get_annotations(owner)
        for name, kind in fields.items():
            yield name, kind, entry(name, owner.__doc__)
        for name, member in vars(owner).items():
            code = getattr(member, "fget", None) or getattr(member, "func", member)
            if name not in fields and not isinstance(member, enum.Enum):
                yield name, getattr(code, "__annotations__", {}).get("return"), code.__doc__


@pytest.mark.parametrize("name", [*api.__all__, "Rules"])
def test_every_public_name_is_documented_with_shapes_and_units(name):
    thing = Rules if name == "Rules" else getattr(api, name)
    if isinstance(thing, np.ndarray):
        assert f"shaped {thing.shape}" in entry(name, api.__doc__)
        return
    assert thing.__doc__
    assert not thing.__doc__.startswith(f"{name}(")  # which a dataclass makes up
    if not inspect.isclass(thing):
        assert all(entry(each, thing.__doc__) for each in inspect.signature(thing).parameters)
        return
    for member, kind, text in members(thing):
        if not member.startswith("_"):
            assert text, member
            if re.search("Floats|Ints|Bools|ndarray|NDArray", str(kind)):
                assert "shaped (" in text.lower(), member
            unit = next((unit for end, unit in UNITS.items() if member.endswith(end)), "")
            assert unit in text.lower(), member


def test_the_manuals_example_runs(capsys):
    [block] = blocks("docs/evaluation.md")
    assert run(block)["results"].metrics["peak"].shape == (20,)
    assert "trail, 3 agents" in capsys.readouterr().out


def released_block(words):
    [block] = [block for block in blocks("test/released/manual.md") if words in block]
    return block


def test_the_released_manuals_evaluation_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    assert run(released_block("prepare("))["results"].summary()["steady"] > 800
    run(released_block("load_model"))
    assert "hexpatrol train neat" in capsys.readouterr().out
    for name in ("builtin.ddpg:actor_model", "model_file:Model", "model_file:save_model"):
        assert callable(pkgutil.resolve_name(f"hexpatrol.policies.{name}"))


def test_the_released_manuals_policy_runs_and_sees_all_that_it_was_promised():
    shapes = {}

    class Watcher(run(released_block("class Lowest"))["Lowest"]):
        sees = "shared"

        def act(self, view):
            self.view, self.intents_m = view, view.position_m[:, None]
            shapes.update({name: np.shape(operator.attrgetter(name)(self)) for name in promised})
            assert len(self.briefing.arena.router.path((5.0, 5.0), (20.0, 20.0)))
            assert self.briefing.arena.area.area > self.briefing.rules.hex_size_m
            assert view.random(4).shape == (self.briefing.rows, 4)
            return super().act(view)

    promised = {
        "briefing.agents": (6,),
        "briefing.arena.grid.centres_m": (56, 2),
        "briefing.arena.grid.neighbours": (56, 6),
        "briefing.arena.priority": (56,),
        "view.step": (),
        "view.values": (6, 7),
        "view.shared.scores": (3, 56),
        "view.shared.idleness_s": (3, 56),
        "view.shared.positions_m": (3, 2, 2),
        "view.shared.intents_m": (3, 2, 1, 2),
        "view.shared.snapshot": (6,),
        "view.shared.age_steps": (6,),
    }
    api.evaluate(Watcher, **TINY)
    assert shapes == promised


def test_the_released_manuals_environments_run():
    pytest.importorskip("pettingzoo")
    assert not run(released_block("FormationEnv"))["env"].agents
    made = run(released_block("gymnasium"))
    assert made["one"].reset(seed=0)[0].shape == (7,)
    assert made["many"].reset(seed=0)[0].shape == (256, 7)
    assert list(made["team"].reset(seed=0)[0]) == ["agent_0", "agent_1", "agent_2"]
    assert made["one"].spec.id == pkgutil.resolve_name("hexpatrol.learning.envs:ENVIRONMENT_ID")


def test_the_released_manuals_emulator_runs(tmp_path, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    (tmp_path / "fleet.yaml").write_text((ROOT / "config/fleets/example.yaml").read_text())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("time.sleep", interrupt)
    names = {}
    with pytest.raises(KeyboardInterrupt):
        exec(released_block("EmulatedFleet"), names)
    names["emulator"].close()
    shown = """position velocity armed airborne crashed charge mode_name parameters link_cut loss
        drop_acks garbage gps_lost jump_gps reboot sag_battery swap_battery pilot_takes_over
        require_signing"""
    assert set(shown.split()) <= set(dir(names["emulator"].vehicles[0]))
