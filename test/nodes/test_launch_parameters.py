"""Parameter files, and launch files that are included in others."""

import json
import signal
import subprocess
import sys

import pytest

from hexpatrol.errors import UserError
from hexpatrol.nodes.flight.plans import FLIGHT_LAUNCH
from hexpatrol.nodes.launch.planner import LAUNCH_FILES, Request, make_plan
from hexpatrol.nodes.parameter_files import Section
from hexpatrol.nodes.patrol.plans import AGENT_LAUNCH, SIM_LAUNCH
from ros_graph import ROOT

FIVE = "{ros__parameters: {agents: 5}}"


@pytest.fixture
def written(tmp_path):
    def write(text, name="params.yaml"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


def agents(plan):
    world, *others = plan.processes
    assert int(world.parameters.get("agents", 3)) == len(others)
    return len(others)


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("/**", 3),
        ("**", 3),
        ("/**/world", 3),
        ("/*/world", 1),
        ("world", 1),
        ("/a/**", 2),
        ("/*", 1),
    ],
)
def test_wildcards_match_as_in_rcl(pattern, matched):
    assert (
        sum(map(Section("", pattern, {}).matches, ["/world", "/a/world", "/a/b/world"])) == matched
    )


@pytest.mark.parametrize("text", [f"/**: {FIVE}", f"/lab/world: {FIVE}", f"lab: {{world: {FIVE}}}"])
def test_a_file_sizes_the_world_and_the_launch_alike(written, text):
    given = {"namespace": "lab"}
    assert agents(make_plan(SIM_LAUNCH, Request(given | {"params_file": written(text)}))) == 5
    assert agents(make_plan(SIM_LAUNCH, Request(given, [written(text)], included=True))) == 5


def test_an_argument_overrides_the_file_and_that_the_parent(written):
    given, parent = (
        {"params_file": written(f"world: {FIVE}")},
        [["agents", 4], ["use_sim_time", True]],
    )
    assert agents(make_plan(SIM_LAUNCH, Request({}, parent))) == 4
    assert agents(make_plan(SIM_LAUNCH, Request(given, parent))) == 5
    plan = make_plan(SIM_LAUNCH, Request(given | {"agents": "2"}, parent))
    assert (agents(plan), plan.reach.use_sim_time) == (2, True)


def test_other_nodes_parameters_are_left_alone_and_a_likely_slip_is_named(written, capsys):
    text = "/**: {ros__parameters: {robot_radius: 1, agnets: 2, policy: [greedy, trail]}}\n"
    file = written(text + "amcl: {ros__parameters: {agents: 9}}")
    plan = make_plan(SIM_LAUNCH, Request({"params_file": file}))
    assert (agents(plan), plan.processes[1].parameters) == (3, {"policy": "greedy,trail"})
    assert capsys.readouterr().err.count("Did you mean 'agents'") == 1
    nav2 = {"params_file": written("amcl: {ros__parameters: {rate: 9}}")}
    assert agents(make_plan(SIM_LAUNCH, Request(nav2, included=True))) == 3


def test_every_launch_takes_a_file(written):
    file = written("/agent_2/policy: {ros__parameters: {policy: trail}}")
    [agent] = make_plan(AGENT_LAUNCH, Request({"params_file": file, "agent": "2"})).processes
    assert agent.parameters == {"policy": "trail"}
    values = {"fleet": str(ROOT / "examples" / "rovers.yaml"), "backend": "topics", "speed": 1}
    values |= {"use_sim_time": True, "out": file + ".out"}
    file = written(json.dumps({"world": {"ros__parameters": values}}))
    plan = make_plan(FLIGHT_LAUNCH, Request({"params_file": file}))
    assert plan.reach.use_sim_time
    assert [p.parameters["speed"] for p in plan.processes if p.executable == "vehicle"] == ["1"] * 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("world: {ros__parameters: {agnets: 5}}", "Did you mean 'agents'"),
        ("world: {ros__parameters: {namespace: lab}}", "as a launch argument"),
        ("wolrd: {ros__parameters: {agents: 5}}", "no parameters for /world"),
        ("world: {ros_parameters: {agents: 5}}", "ros__parameters"),
        ("world: {ros__parameters: [5]}", "name: value"),
        ("agents: 5", "scenario:=FILE"),
        (f"world: {FIVE}\n/agent_1/policy: {{ros__parameters: {{policy: trail}}}}", "of its own"),
    ],
)
def test_a_file_that_cannot_mean_what_it_says_is_refused(written, text, cause):
    with pytest.raises(UserError, match=cause):
        make_plan(SIM_LAUNCH, Request({"params_file": written(text)}))


def test_the_planner_answers_for_every_launch_file_in_json(written):
    assert set(LAUNCH_FILES) == {path.name for path in (ROOT / "launch").glob("*.py")}
    policy = written(
        "from hexpatrol.policies.builtin.greedy import Greedy\nprint('hi')\n"
        "class Mine(Greedy): pass",
        "mine.py",
    )
    request = {"arguments": {"policy": policy, "namespace": "planned", "use_sim_time": "true"}}
    command = [sys.executable, "-m", "hexpatrol.nodes.launch.planner", "sim.launch.py", "plan"]
    nodes = json.loads(subprocess.check_output(command, input=json.dumps(request).encode()))[
        "nodes"
    ]
    assert [node["essential"] for node in nodes] == [True, False, False, False]
    assert all(node["parameters"]["use_sim_time"] is True for node in nodes)


def summaries(child):
    return [json.loads(line[line.index("{") :]) for line in child.out.splitlines() if "] {" in line]


def test_two_teams_end_by_themselves_and_leave_their_parent_running(launcher, written):
    parent = f"""
from launch import LaunchDescription
from launch.actions import ExecuteProcess, IncludeLaunchDescription
from launch_ros.actions import SetParameter

def generate_launch_description():
    return LaunchDescription([
        SetParameter("use_sim_time", True),
        SetParameter("robot_radius", 0.2),
        ExecuteProcess(cmd=["sleep", "1000"]),
        IncludeLaunchDescription("{ROOT / "examples" / "two_teams.launch.py"}"),
    ])
"""
    child = launcher.run("ros2", "launch", written(parent, "parent.launch.py"))
    launcher.until(lambda: child.out.count("process has finished cleanly") == 7)
    results = sorted((s["agents"], s["steps"], s["missed_actions"]) for s in summaries(child))
    assert results == [(2, 40, 0), (3, 200, 0)]
    assert "sleep" in [process.name() for process in child.survivors()]
    child.send(signal.SIGINT)
    child.wait()
    assert "Traceback" not in child.out + child.err


def test_a_launch_fails_with_its_run(launcher, written):
    file = written("/**: {ros__parameters: {agents: 1, external: 0, steps: 3, start_deadline: 1}}")
    child = launcher.launch("sim.launch.py", params_file=file, use_sim_time=True, rate=0)
    assert child.wait() == 1
    assert "agent_0 never acted" in child.out
