"""Every way into hexpatrol, each reduced to a quick answer that its settings must bear on.

What is too slow to run for every setting is stopped where its work begins, and the answer is
worked out from what it was about to run.
"""

import json
from collections.abc import Callable, Collection
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import Mock, patch

import numpy as np
import pytest
import shapely
import typer

from hexpatrol.cli.main import _group, commands
from hexpatrol.console.settings import ConsoleSettings
from hexpatrol.experiments.batch import evaluate
from hexpatrol.experiments.run import prepare
from hexpatrol.experiments.sizing.trial import fly_mission
from hexpatrol.experiments.sweep import load_sweep
from hexpatrol.flight.measured import MeasuredWorld
from hexpatrol.nodes.flight import plans as flight
from hexpatrol.nodes.flight.relay.role import RelayRole
from hexpatrol.nodes.formation import plans as formation
from hexpatrol.nodes.patrol import plans as patrol
from hexpatrol.nodes.settings import describe
from hexpatrol.team.team import Team
from hexpatrol.world.ground.relief import Relief
from hexpatrol.world.metrics import Tally
from hexpatrol.world.run_options import RUN_OPTIONS
from hexpatrol.world.scenario import Scenario

STEPS = 12
_AIRSPACE = "hexpatrol.flight.airspace.Airspace.of"
_OF_TERRAIN = {"terrain", "terrain_error_m"}
FIELD_OF = {name: name for name in Scenario.model_fields if name != "area"} | {
    name: option.field for name, option in RUN_OPTIONS.items()
}
OPTION_OF = {field: name for name, field in FIELD_OF.items()}


class Entry(NamedTuple):
    answer: Callable  # of a scenario file, and the settings that are given directly
    direct: Collection[str]  # the fields that it takes as flags, arguments or keywords
    needs_site: bool = False


class StoppedError(BaseException):
    """Carries the arguments of the call at which an entry point was stopped."""


def stopped_at(target, action):
    def stop(*arguments, **_):
        raise StoppedError(*arguments)

    with patch(target, stop), pytest.raises(StoppedError) as stopped:
        action()
    return stopped.value.args


@cache
def all_commands():
    def leaves(command, *words):
        if not hasattr(command, "commands"):
            return {" ".join(words): command}
        members = [leaves(member, *words, name) for name, member in command.commands.items()]
        return {name: leaf for found in members for name, leaf in found.items()}

    return leaves(typer.main.get_command(_group(commands, [])))


def flags_of(name):
    parameters = all_commands()[name].params
    return {p.opts[0][2:].replace("-", "_") for p in parameters if p.opts[0].startswith("--")}


def fields_among(names):
    return {FIELD_OF[name] for name in names if name in FIELD_OF}


def as_options(file, direct):
    options = {OPTION_OF[field]: str(value) for field, value in direct.items()}
    return options | ({"scenario": str(file)} if file else {})


def call(name, file, direct, *words):
    flags = [f"--{key.replace('_', '-')}={text}" for key, text in as_options(file, direct).items()]
    all_commands()[name].main([*map(str, words), *flags], standalone_mode=False)


def command_until(target, name, *words):
    return lambda file, direct: stopped_at(target, lambda: call(name, file, direct, *words))


def printed(name, file, direct, *words):
    module = f"hexpatrol.cli.commands.{name.replace(' ', '.')}"
    return command_until(f"{module}.print_json", name, "--json", *words)(file, direct)[0]


def scores(run, episodes=None):
    results = evaluate(run, episodes)
    return repr({name: row.tolist() for name, row in (results.metrics | results.by_zone).items()})


def _eval(file, direct):
    summary = printed("eval", file, direct)
    return [
        summary.get(key)
        for key in ("steady", "mean_idleness_s", "time_to_level_s", "seen_share", "zones")
    ]


def _site(file, direct):
    """The team bears on the length of an episode where no `steps` fix it."""
    scenario, open_ended = json.loads(file.read_text()), Path("open_ended.yaml")
    open_ended.write_text(json.dumps(scenario | {"steps": None}))
    return [printed("site", path, direct, scenario["site"]) for path in (file, open_ended)]


def _sweep(file, direct):
    path = Path("sweep.yaml")
    path.write_text(json.dumps({"settings": direct, "grid": {"scenario": [str(file)]}}))
    return scores(prepare(*load_sweep(path).scenarios))


def _world_node(plan):
    return scores(patrol.read_world_options(plan.processes[0].parameters)[0], [0])


def _composed(name):
    pytest.importorskip("rclpy")
    return command_until("hexpatrol.nodes.launch.composed.composed", name, "--namespace", "walk")


def _size(file, direct):
    """The flights of the first fleet that it tries."""
    sizing = "hexpatrol.experiments.sizing"
    until = command_until(f"{sizing}.search.run_jobs", "size", "--workers=1")
    limit = {} if "revisit" in json.loads(file.read_text()) | direct else {"revisit": 60}
    first, *others = until(file, direct | limit)[1].values()
    flown = "hexpatrol.simulation.patrol.FlownPatrol.__init__"
    _, world, policies, fleet, _, wind_m_s = stopped_at(flown, lambda: fly_mission(first))
    return _measured(world, policies, Team)[0], _ground(world.arena), fleet, wind_m_s, len(others)


class _TeamOnARealNetwork(Team):
    def _snapshots(self):
        return None if self._world.step % 4 > 1 else super()._snapshots()


def _flown(world, team, advance):
    seen = []
    for _ in range(STEPS):
        advance(world, team.decide())
        seen.append((world.positions_m.tobytes(), world.totals.tolist()))
    return seen


def _flight(flying):
    """The flight's own world, with vehicles that do just as they are told."""
    run = flying.prepare()
    return _measured(MeasuredWorld(run.arena, run.scenario), run.policies, _TeamOnARealNetwork)


def _measured(world, policies, team):
    rules = world.arena.rules
    world.steps = STEPS  # as its report does
    world.place(world.arena.grid.centres_m[: world.scenario.agents])
    tally = Tally(world)

    def fly(_, velocities_m_s):
        while not world.measure(world.positions_m[0] + velocities_m_s[0] * rules.tick_s):
            pass
        tally.add()

    flown = _flown(world, team(world, policies), fly)
    return flown, repr(tally.metrics()["time_to_level_s"]), _ground(world.arena)


def _ground(arena):
    """What a flight's cameras are judged against."""
    if arena.spots is None:
        return None
    return set(arena.spots.limits_s), arena.lookout.views, arena.lookout.relief.summary


def _has_terrain(file, direct):
    return "terrain" in json.loads(file.read_text()) | direct


def _any_airspace(file, direct):
    """The walk's oddest sites have no room for pads, but its terrain is that of a plain one."""
    airspace = Mock(relief=Relief.flat(), region=shapely.Polygon())
    return nullcontext() if _has_terrain(file, direct) else patch(_AIRSPACE, return_value=airspace)


def _stated(file, direct):
    return direct if _has_terrain(file, direct) else direct | {"terrain": "flat"}


def _uav(file, direct):
    with _any_airspace(file, direct):
        options = as_options(file, _stated(file, direct))
        plan = flight.plan_flight(options | {"fleet": "fleet.yaml"})
        return _flight(flight.read_flight(plan.processes[0].parameters))


def _rehearse(file, direct):
    pytest.importorskip("rclpy")
    rehearsal = "hexpatrol.nodes.flight.rehearsal"
    with patch(f"{rehearsal}.enter_private_domain"), _any_airspace(file, direct):
        flying, *conditions = command_until(f"{rehearsal}.rehearsing", "rehearse")(file, direct)
    return _flight(flying), conditions


def _preflight(file, direct):
    target = "hexpatrol.flight.connect.open_links" if _has_terrain(file, direct) else _AIRSPACE
    given = command_until(target, "preflight", "--fleet=fleet.yaml")(file, _stated(file, direct))
    return (given[0].area.wkb, given[1]) if target == _AIRSPACE else given[2].relief.summary


def _train(kind, module, *words):
    def answer(file, direct):
        pytest.importorskip(module)
        until = command_until("hexpatrol.learning.training.train", f"train {kind}", *words)
        learner, plan, validate, _ = until(file, direct)
        with patch("hexpatrol.learning.solo.VALIDATION_EPISODES", 16):
            return validate(learner.model()), plan.rounds

    return answer


def _environment(name, **fixed):
    def answer(file, direct):
        env = getattr(pytest.importorskip("hexpatrol.learning.envs"), name)
        env = env(scenario=str(file), **fixed, **direct)
        seen, over = [env.reset()], False
        while not over:
            action = np.float32([np.sin(len(seen) // 3), np.cos(len(seen) // 3)])
            if agents := getattr(env, "agents", None):
                seen.append(env.step(dict.fromkeys(agents, action)))
                over = not env.agents
            else:
                seen.append(env.step(np.broadcast_to(action, env.action_space.shape)))
                over = np.all(seen[-1][3])
        return [_plain(part) for part in seen]

    return answer


def _plain(value):
    return json.dumps(value, default=lambda array: array.tolist())


def _formation_world(plan):
    from hexpatrol.formation.rollout import trail

    run, grid, _ = formation.read_world_options(plan.processes[0].parameters)
    return trail(run.load()[0], grid, run.seed, 0, run.steps).tolist()


def _scout(file, direct):
    learner, *_ = command_until("hexpatrol.learning.training.train", "train scout")(file, direct)
    return _plain(dict(learner.model().arrays))


def _formation_train(file, direct):
    training = "hexpatrol.formation.training"
    with patch(f"{training}.compile_learners"):
        return command_until(f"{training}.train", "formation train", "--out=m")(file, direct)[1:-1]


def _command(name, answer, needs_site=False):
    return {name: Entry(answer, fields_among(flags_of(name)), needs_site)}


def _launch(name, arguments, planner, answer):
    def launch(file, direct):
        return answer(planner(as_options(file, direct)))

    return {name: Entry(launch, fields_among(arguments))}


WITH_SCENARIO = {
    **_command("eval", _eval),
    **_command("sim", lambda *given: _world_node(_composed("sim")(*given)[0])),
    **_command("size", _size),
    **_command("site", _site, needs_site=True),
    **_command("preflight", _preflight, needs_site=True),
    # Its --duration is the script's, and not the scenario's.
    "rehearse": Entry(_rehearse, fields_among(flags_of("rehearse") - {"duration"}), True),
    **_command("train neat", _train("neat", "neat", "--population=4")),
    **_command("train ddpg", _train("ddpg", "torch", "--layers=4", "--replay-size=1000")),
    **_launch("sim.launch.py", patrol.SIM_ARGUMENTS, patrol.plan_sim, _world_node),
    "uav.launch.py": Entry(_uav, fields_among(flight.FLIGHT_ARGUMENTS), needs_site=True),
    "sweep": Entry(_sweep, set(Scenario.model_fields)),
    "PatrolEnv": Entry(_environment("PatrolEnv"), set(Scenario.model_fields)),
    "PatrolVectorEnv": Entry(
        _environment("PatrolVectorEnv", num_envs=2), set(Scenario.model_fields)
    ),
    "PatrolTeamEnv": Entry(_environment("PatrolTeamEnv", num_envs=2), set(Scenario.model_fields)),
    "PatrolParallelEnv": Entry(_environment("PatrolParallelEnv"), set(Scenario.model_fields)),
}

_CAMPAIGN = "hexpatrol.experiments.parallel.runs.Campaign.__init__"
_formation_eval = partial(printed, "formation eval")


def _rank(file, direct):
    until = command_until(_CAMPAIGN, "rank", "--policy=trail", "--site=site.geojson")
    ground = {"revisit": 60, "terrain": "gentle.tif"} if direct.keys() & _OF_TERRAIN else {}
    return until(file, ground | direct)


# These take no scenario, but have settings of their own under a run option's name.
WITHOUT_SCENARIO = {
    **_command("rank", lambda *given: _rank(*given)[1:]),
    **_command("reproduce patrol", lambda *g: command_until(_CAMPAIGN, "reproduce patrol")(*g)[1:]),
    **_command(
        "reproduce formation",
        lambda *given: command_until(
            "hexpatrol.papers.formation.study.run_study", "reproduce formation"
        )(*given)[0],
    ),
    **_command("train scout", _scout),
    **_command("formation eval", lambda *given: _formation_eval(*given)["mean"]),
    **_command("formation sim", lambda *g: _formation_world(_composed("formation sim")(*g)[0])),
    **_command("formation train", _formation_train),
    **_launch(
        "formation.launch.py",
        formation.LAUNCH_ARGUMENTS,
        formation.plan_formation,
        _formation_world,
    ),
    **_launch("agent.launch.py", patrol.AGENT_ARGUMENTS, patrol.plan_agent, lambda p: p.processes),
}

# A launch's answer comes from what its nodes make of their parameters. A node refuses any other.
NODES = {
    "world": (patrol.WORLD_PARAMETERS, "sim.launch.py"),
    "agent": (patrol.AGENT_PARAMETERS, "agent.launch.py"),
    "flight_world": (flight.FLIGHT_PARAMETERS, "uav.launch.py"),
    "vehicle": (flight.FLIGHT_PARAMETERS, "uav.launch.py"),
    "fleet": ({}, None),
    "console": (describe(ConsoleSettings), None),
    "relay": (describe(RelayRole), None),
    "flight_bag": (describe(flight.BagRole), None),
    "formation_world": (formation.WORLD_PARAMETERS, "formation.launch.py"),
    "formation_agent": (formation.AGENT_PARAMETERS, None),
}
