"""Agents and worlds that start late, hang, die and come back."""

import json
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("rclpy")
from hexpatrol.experiments.run import prepare
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import ERROR, OK
from hexpatrol.nodes.messages import stamp_ns
from hexpatrol.nodes.patrol.broadcast import Broadcast
from hexpatrol.nodes.patrol.intents import team_intents
from hexpatrol.nodes.patrol.paths import new_path, path_points_m
from hexpatrol.nodes.patrol.run_info import RunInfo
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.world import World
from ros_graph import ROOT, node_command

MISBEHAVING = """
import time
from hexpatrol.policies import Policy

class Misbehaving(Policy):
    def act(self, view):
        if view.step >= 5:
            {fault}
        return [(1.0, 0.0)]
"""


def level(diagnostics, name):
    levels = [s.level for message in diagnostics for s in message.status if s.name == name]
    return levels[-1] if levels else None


def places(poses, agent):
    return [(message.poses[agent].position.x, message.poses[agent].position.y) for message in poses]


def test_an_agent_hovers_while_it_is_away_and_rejoins(graph):
    diagnostics, poses = graph.listen(topics.DIAGNOSTICS), graph.listen(topics.POSES)
    world = graph.node(
        "world",
        agents=2,
        policy="greedy,trail",
        steps=10**6,
        rate=150,
        start_deadline=1,
        action_deadline=1,
    )
    graph.node("agent", "/agent_0")

    def expect(wanted):
        graph.until(lambda: level(diagnostics, "/agent_0") == OK)
        graph.until(lambda: level(diagnostics, "/agent_1") == wanted)
        poses.clear()
        graph.until(lambda: len(poses) > 25)
        assert (len(set(places(poses[-10:], 1))) == 1) == (wanted == ERROR)
        assert len(set(places(poses, 0))) > 1

    expect(ERROR)
    agent = graph.node("agent", "/agent_1")
    expect(OK)
    agent.send(signal.SIGSTOP)
    expect(ERROR)
    agent.send(signal.SIGCONT)
    expect(OK)
    agent.kill()
    expect(ERROR)
    graph.node("agent", "/agent_1")
    expect(OK)
    assert "agent_1 does not answer" in world.err
    assert "agent_1 has rejoined" in world.err


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("time.sleep(1000)", "missed"),
        ("return [(float('nan'), 0.0)]", "invalid"),
        ("raise KeyError('oops')", "invalid"),
    ],
)
def test_a_bad_policy_harms_no_one_even_in_the_same_process(graph, fault, kind):
    (graph.folder / "bad.py").write_text(MISBEHAVING.format(fault=fault))
    options = ["--policy", "greedy,bad.py", "--steps", 30, "--action-deadline", 2, "--rate", 0]
    child = graph.hexpatrol("sim", *options, "--json", "--trace", "trace.csv")
    assert child.summary["faults"] == {"agent_1": {kind: 25}}
    assert child.summary["missed_actions"] == 25
    assert "nan" not in (graph.folder / "trace.csv").read_text()
    assert "Traceback" not in child.err


def test_agents_survive_a_restart_of_the_world(graph, hexpatrol):
    totals = graph.listen(topics.TOTAL_SCORE)
    agents = [graph.node("agent", f"/agent_{agent}") for agent in range(2)]
    first = graph.node("world", agents=2, steps=10**6, rate=100)
    graph.until(lambda: len(totals) > 10)
    first.kill()
    second = graph.node("world", agents=2, seed=5, policy="trail,random", rate=0, json=True)
    options = ["--agents", 2, "--seed", 5, "--policy", "trail,random", "--episodes", 1, "--json"]
    assert second.summary["final"] == hexpatrol("eval", *options).json["final"]
    for agent in agents:
        agent.send(signal.SIGINT)
        agent.send(signal.SIGINT)
        assert (agent.wait(), agent.err) == (0, "")


def test_an_outside_agent_that_sends_only_a_path_is_signed_for_and_claims_nothing(graph):
    points, claims = graph.listen(topics.INTENTS), graph.listen(topics.CLAIMS)
    path, command = (t.publisher(graph.probe, "/agent_1") for t in (topics.INTENT, topics.CMD_VEL))

    def answer(observation):
        path.publish(new_path(observation.header, np.array([[30.0, 40.0]])))
        command.publish(topics.CMD_VEL.kind(header=observation.header))

    topics.OBSERVATION.subscribe(graph.probe, answer, "/agent_1")
    graph.node("world", agents=2, policy="partition,tour", steps=10**6, rate=100)
    graph.node("agent", "/agent_0")
    graph.until(lambda: points and claims and min(stamp_ns(points[-1]), stamp_ns(claims[-1])) > 0)
    intents, _ = team_intents(points[-1], claims[-1], ["partition", "tour"])
    assert (intents.sender.tolist(), intents.policy.tolist()) == ([[0, 1]], [["partition", "tour"]])
    assert intents.cell[0, 0] > intents.cell[0, 1] == -1
    assert intents.points_m[0, 1, 0].tolist() == [30, 40]


def test_an_agent_never_runs_a_file_that_the_world_names(graph):
    mine = graph.folder / "mine.py"
    mine.write_text(MISBEHAVING.format(fault="pass"))
    graph.node("world", agents=1, policy=mine)
    agent = graph.node("agent", "/agent_0")
    assert graph.until(lambda: "pass it here as policy:=FILE" in agent.err)


def test_an_agent_is_never_scored_under_another_policys_name(graph):
    graph.node("world", agents=1, policy="greedy")
    agent = graph.node("agent", "/agent_0", policy="random")
    assert graph.until(lambda: "score this agent as greedy, but it was given random" in agent.err)


AGE_TELLER = """
import numpy as np
from hexpatrol.policies import Policy

class AgeTeller(Policy):
    sees = "shared"

    def act(self, view):
        shared = view.shared
        self.intents_m = np.array([[[shared.age_steps[0], shared.idleness_s.max()]]])
        return [(1.0, 0.0)]
"""


def test_in_flight_a_policy_acts_on_no_data_or_late_data_and_knows_its_age(graph):
    (graph.folder / "teller.py").write_text(AGE_TELLER)
    run = prepare(load_scenario(policy=str(graph.folder / "teller.py"), agents=1))
    graph.node("agent", "/agent_0", policy=graph.folder / "teller.py")
    intents, commands = (graph.listen(t, "/agent_0") for t in (topics.INTENT, topics.CMD_VEL))
    graph.probe.every = lambda *_: None
    odometry = topics.ODOMETRY.publisher(graph.probe, "/agent_0")
    prompt, slow = (Broadcast(graph.probe, run.arena, 1) for _ in range(2))
    prompt.publish_run(RunInfo.of(run, 0, stations=1))
    prompt._scores = SimpleNamespace(publish=lambda cloud: None)
    slow._sharing = True
    worlds = [World(run.arena, run.scenario) for _ in range(2)]

    def told(step):
        """Ask until there is an answer. The scores come only by `slow`."""
        while worlds[0].step < step:
            worlds[0].advance([(0, 0)])
        prompt.publish_state(worlds[0], step + 1, np.zeros(1), {})
        while not (intents and stamp_ns(intents[-1]) == step + 1):
            odometry.publish(topics.ODOMETRY.kind())
            prompt.publish_observations([0])
            again_s = time.monotonic() + 0.3
            graph.until(lambda again_s=again_s: time.monotonic() > again_s)
            assert time.monotonic() < deadline_s
        return path_points_m(intents[-1])[0].tolist()

    deadline_s = time.monotonic() + 120
    assert told(1) == [2, 0]
    worlds[1].advance([(0, 0)])
    for step in range(2, 30):
        slow.publish_state(worlds[1], 2, np.zeros(1), {})
        if (answer := told(step)) != [step + 1, 0]:
            break
    assert answer == [step - 1, 3]
    assert {(c.twist.linear.x, c.twist.linear.y) for c in commands} == {(5, 0)}


@pytest.mark.parametrize("rate", [100, 0])
def test_ctrl_c_ends_a_sim_quietly_and_keeps_its_trace(graph, rate):
    totals = graph.listen(topics.TOTAL_SCORE)
    child = graph.hexpatrol("sim", "--steps", 10**7, "--rate", rate, "--trace", "trace.csv")
    graph.until(lambda: len(totals) > 5)
    child.send(signal.SIGINT)
    child.send(signal.SIGINT)
    assert child.wait() == 130
    assert "Traceback" not in child.err
    assert not child.survivors()
    assert len((graph.folder / "trace.csv").read_text().splitlines()) % 3 == 1


def test_ctrl_c_ends_a_launch_quietly(launcher):
    totals = launcher.listen(topics.TOTAL_SCORE)
    child = launcher.launch("sim.launch.py", agents=2, external=1, noise="State", rate=1)
    lone = launcher.launch("agent.launch.py", agent=1)
    launcher.until(lambda: any(total.data > 0 for total in totals))
    for launch in (child, lone):
        launch.send(signal.SIGINT)
        launch.wait()
        assert not launch.survivors()
        assert not any(word in launch.out + launch.err for word in ("Traceback", "ERROR", "hovers"))


@pytest.mark.parametrize("mistake", [{"agnets": 3}, {"agents": -1}, {"policy": "gredy"}])
def test_a_launch_refuses_a_mistake_before_any_node_starts(launcher, mistake):
    child = launcher.launch("sim.launch.py", **mistake)
    assert child.wait() == 2
    assert "process started" not in child.out
    assert len(child.err.splitlines()) == 1


def test_a_node_refuses_a_bad_parameter(graph):
    children = {
        "Did you mean 'agents'": graph.node("world", agnets=3),
        "rate": graph.node("world", rate=-1),
        "must end in agent_N": graph.node("agent"),
    }
    for cause, child in children.items():
        assert child.wait() == 2
        assert cause in child.err


def test_a_process_that_spins_as_it_leaves_the_graph_is_ended():
    program = (
        "import contextlib, itertools\n"
        "from hexpatrol.nodes.process import host\n"
        "host._LEAVING_CPU_S = 0.01\n"
        "with host.bounded_leaving(contextlib.nullcontext()): pass\n"
        "sum(range(3_000_000))\n"
        "print('left', flush=True)\n"
        "handle = contextlib.ExitStack()\n"
        "handle.callback(any, itertools.repeat(0))\n"
        "with host.bounded_leaving(handle): pass"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stdout) == (-signal.SIGVTALRM, b"left\n")


SPINNING_AT_EXIT = """
import contextlib, itertools, sys
from hexpatrol.cli.main import main
from hexpatrol.nodes.process import host

def spinning(_, bounded=host.bounded_leaving):
    handle = contextlib.ExitStack()
    handle.callback(any, itertools.repeat(0))
    return bounded(handle)

host._LEAVING_CPU_S, host.bounded_leaving = 0.05, spinning
main(sys.argv[1:])
"""


@pytest.mark.parametrize("command", ["sim --steps 5", "formation sim"])
def test_a_summary_is_printed_before_the_middleware_can_hang(graph, command):
    words = *command.split(), "--rate", 0, "--json"
    child = graph.run(sys.executable, "-c", SPINNING_AT_EXIT, *words, PYTHONUNBUFFERED="")
    assert child.wait() == -signal.SIGVTALRM
    assert json.loads(child.out)["missed_actions"] == 0


@pytest.mark.parametrize("policy", ["tour", "greedy"])
def test_an_agent_of_ones_own_needs_to_send_only_an_action(graph, policy):
    graph.run(
        sys.executable, ROOT / "examples" / "own_agent.py", "--ros-args", "-r", "__ns:=/agent_0"
    )
    options = ["--site", "example", "--agents", 1, "--external", 0, "--policy", policy]
    summary = graph.hexpatrol("sim", *options, "--steps", 40, "--rate", 0, "--json").summary
    assert (summary["missed_actions"], summary["never_acted"]) == (0, [])
    assert summary["never_visited"] < summary["cells"] - 30


def test_a_run_in_which_an_agent_never_acted_fails(graph):
    options = ["--agents", 2, "--external", 1, "--start-deadline", 3, "--steps", 5, "--rate", 0]
    child = graph.hexpatrol("sim", *options, "--json")
    assert child.wait() == 1
    assert json.loads(child.out)["never_acted"] == ["agent_1"]
    assert "agent_1 never acted" in child.err


def test_a_world_leaves_the_clock_to_a_simulator(graph):
    topics.CLOCK.publisher(graph.probe)
    own = graph.listen(topics.CLOCK._replace(name="/world/clock"))
    graph.hexpatrol("sim", "--steps", 10**6, "--rate", 100)
    graph.until(lambda: own and graph.probe.count_publishers("/clock") == 1)


def test_a_parameter_file_for_every_node_stops_none(graph):
    file = graph.folder / "all.yaml"
    file.write_text("/**: {ros__parameters: {agents: 1, steps: 5, robot_radius: 0.2}}")
    agent = graph.run(*node_command("agent", "/agent_0"), "--params-file", file)
    world = graph.run(*node_command("world", rate=0, json=True), "--params-file", file)
    assert (world.summary["agents"], world.summary["missed_actions"]) == (1, 0)
    assert "robot_radius" not in world.err + agent.err
