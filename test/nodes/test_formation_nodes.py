import json
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

from hexpatrol.errors import UserError
from hexpatrol.formation.policy import Agent, load_policy, shipped_model_path
from hexpatrol.formation.rollout import trail
from hexpatrol.formation.rules import MOVES, NEIGHBOURS, STAY
from hexpatrol.formation.run import load_grid
from hexpatrol.nodes.formation.plans import plan_formation
from hexpatrol.nodes.launch.rviz import fitted_layout

pytest.importorskip("rclpy")
from std_msgs.msg import String
from std_srvs.srv import Trigger

from hexpatrol.nodes import topics
from hexpatrol.nodes.formation import protocol
from hexpatrol.nodes.messages import new_cloud, stamp_ns, to_stamp


def test_a_plan_has_a_world_and_a_policy_for_each_cell_of_the_shape():
    plan = plan_formation({"shape": "ring", "cell_size": "2", "rviz": "true", "layout": ""})
    names = [name for process in plan.processes for name in process.node_names]
    assert names == ["/world", *(f"/agent_{agent}/policy" for agent in range(8))]
    assert all(process.parameters == {"model": "ring"} for process in plan.processes[1:])
    view = yaml.safe_load(fitted_layout(plan.rviz))["Visualization Manager"]
    assert view["Views"]["Current"]["X"] == 6  # the middle one of seven cells, 2 m apart
    assert view["Displays"][0]["Topic"]["Value"] == topics.MARKERS.name


def test_a_bad_launch_is_refused_before_anything_starts():
    with pytest.raises(UserError, match="fits nowhere"):
        plan_formation({"shape": "line", "size": "3"})


def test_a_velocity_is_read_as_its_nearest_move():
    moves = [
        protocol.nearest_move(*protocol.velocity_m_s(move, 2.5), 2.5) for move in range(len(MOVES))
    ]
    assert moves == list(range(len(MOVES)))
    assert protocol.nearest_move(0.4, -0.3, 1.0) == STAY
    assert protocol.nearest_move(30.0, -50.0, 1.0) == 2
    assert protocol.nearest_move(np.nan, 0.0, 1.0) is None


def test_sim_makes_the_same_run_as_eval(graph, hexpatrol, tmp_path):
    run = ["--shape", "block", "--layout", "vertical", "--seed", 4, "--json"]
    sim = graph.hexpatrol("formation", "sim", *run, "--rate", 0, "--trace", tmp_path / "sim.csv")
    score = hexpatrol("formation", "eval", *run, "--episodes", 1, "--trace", tmp_path / "eval.csv")
    assert sim.summary == score.json | {"missed_actions": 0, "faults": {}, "never_acted": []}
    assert (tmp_path / "sim.csv").read_text() == (tmp_path / "eval.csv").read_text()


def test_light_agents_in_their_own_processes_follow_eval_across_a_reset(graph):
    summaries, markers = graph.listen(topics.SUMMARY), graph.listen(topics.MARKERS)
    poses, runs = graph.listen(topics.POSES), graph.listen(topics.RUN)
    world = graph.node(
        "formation_world",
        shape="pair",
        seed=2,
        cell_size=2.5,
        rate=0,
        stay=True,
        action_deadline=60,
    )
    graph.until(lambda: runs)  # poses are not latched, and four steps can outrun discovery
    agents = [graph.node("formation_agent", f"/agent_{agent}") for agent in range(2)]
    graph.until(lambda: summaries)
    assert graph.call(Trigger, topics.RESET_SERVICE).success
    graph.until(lambda: len(summaries) == 2)

    trails = [trail(load_policy("pair"), load_grid("pair"), 2, episode) for episode in range(2)]
    assert [json.loads(s.data)["worst"] for s in summaries] == [len(t) - 1 for t in trails]
    end_m = (trails[1][-1] * 2.5).tolist()
    graph.until(lambda: [[p.position.x, p.position.y] for p in poses[-1].poses] == end_m)

    def drawn_m():
        bodies = [m.pose.position for m in markers[-1].markers if m.ns == "agents"]
        return [[body.x, body.y] for body in bodies]

    graph.until(lambda: markers and drawn_m() == end_m)

    def heard():
        return {name for name, _ in subscriptions("policy", "/agent_0")}

    subscriptions = graph.probe.get_subscriber_names_and_types_by_node
    graph.until(lambda: ("policy", "/agent_0") in graph.probe.get_node_names_and_namespaces())
    graph.until(lambda: heard() == {"/world/run", "/agent_0/observation"})
    libraries = [Path(m.path).name for m in psutil.Process(agents[0].process.pid).memory_maps()]
    assert not [name for name in libraries if "llvmlite" in name or "torch" in name]
    for child in (world, *agents):
        child.send(signal.SIGINT)
        assert (child.wait(), "Traceback" in child.err) == (0, False)


def test_an_agent_answers_a_repeated_observation_alike_and_opens_no_file_it_is_sent(graph):
    commands = graph.listen(topics.CMD_VEL, "/agent_1")
    runs = topics.RUN.publisher(graph.probe, "/")
    observations = topics.OBSERVATION.publisher(graph.probe, "/agent_1")
    agent = graph.node("formation_agent", "/agent_1")
    info = {"run_id": 9, "seed": 1, "episode": 0, "shape": "##\n##", "layout": "", "cell_size_m": 1}
    for_a_file = protocol.RunInfo(model=str(shipped_model_path("square")), **info)
    runs.publish(String(data=for_a_file.model_dump_json()))
    graph.until(lambda: "pass it here as model:=FILE" in agent.err)
    runs.publish(String(data=protocol.RunInfo(model="square", **info).model_dump_json()))

    twin = Agent(load_policy("square"), 1, 0, 1)
    seen = np.zeros(len(NEIGHBOURS), protocol.OBSERVATION)
    seen["run"] = 9
    for step in range(8):
        # Walls on alternate sides make each move depend on the one before.
        view = 2 * 3 ** (step % 4 * 2)
        seen["step"], seen["content"] = step, np.roll([2, 0, 0, 0, 0, 0, 0, 0], step % 4 * 2)
        cloud = new_cloud(seen, "agent_1/cell")
        cloud.header.stamp = to_stamp(step)

        def answers(cloud=cloud, step=step):
            observations.publish(cloud)
            moves = [c.twist.linear for c in commands if stamp_ns(c) == step]
            return len(moves) >= 3 and {protocol.nearest_move(v.x, v.y, 1) for v in moves}

        assert graph.until(answers) == {twin.act(view, step)}


def test_the_launch_file_makes_the_same_run_as_eval(launcher, hexpatrol):
    launch = launcher.launch("formation.launch.py", shape="square", seed=6, rate=0, json=True)
    score = hexpatrol("formation", "eval", "--seed", 6, "--episodes", 1, "--json").json
    assert launch.summary == score | {"missed_actions": 0, "faults": {}, "never_acted": []}
    assert not launch.survivors()
