"""The topics, services and parameters, as another program sees them."""

import json
import math

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.highlevel import AnyReader
from std_srvs.srv import SetBool, Trigger

from hexpatrol.nodes import topics
from hexpatrol.nodes.messages import new_cloud, stamp_ns
from hexpatrol.nodes.patrol.clouds import OBSERVATION, ObservationReader
from hexpatrol.nodes.serialised import Mould, pack_command, read_command
from hexpatrol.world.arena import load_arena
from hexpatrol.world.rules import DIRECTIONS
from hexpatrol.world.scenario import load_scenario


def field(cloud, name):
    """By the cloud's own description, as any reader would."""
    (found,) = [one for one in cloud.fields if one.name == name]
    kind = {found.FLOAT32: "<f4", found.FLOAT64: "<f8"}[found.datatype]
    return np.ndarray(cloud.width, kind, bytes(cloud.data), found.offset, (cloud.point_step,))


def test_a_paused_world_shows_its_state_and_obeys_its_services(graph):
    graph.node("world", "/lab", agents=2, seed=4, paused=True, stay=True, steps=20, rate=1)
    agents = [graph.node("agent", f"/lab/agent_{agent}") for agent in range(2)]
    runs, scores, totals, markers, summaries = (
        graph.listen(topic, "/lab")
        for topic in (topics.RUN, topics.SCORES, topics.TOTAL_SCORE, topics.MARKERS, topics.SUMMARY)
    )
    seen, poses, commands = (
        graph.listen(topic, "/lab/agent_1")
        for topic in (topics.OBSERVATION, topics.POSE, topics.CMD_VEL)
    )
    clocks = graph.listen(topics.CLOCK)
    graph.until(lambda: runs and scores and markers)
    graph.until(lambda: graph.probe.count_publishers("/lab/agent_1/cmd_vel"))
    assert json.loads(runs[0].data)["seed"] == 4
    assert not field(scores[0], "score").any()

    def step():
        wanted_s = scores[-1].header.stamp.sec + 3
        assert graph.call(Trigger, "/lab/world/step").success
        graph.until(lambda: scores[-1].header.stamp.sec == wanted_s)
        return wanted_s

    while not (commands and seen and poses and totals and clocks):
        step()
    before_s = step()
    graph.until(lambda: commands[-1].header.stamp.sec == before_s)  # or the next may replace it
    now_s = step()
    graph.until(lambda: all(m[-1].header.stamp.sec == now_s for m in (seen, poses, commands)))
    graph.until(lambda: clocks[-1].clock.sec == now_s)
    graph.until(lambda: totals[-1].data == pytest.approx(field(scores[-1], "score").sum()))
    assert field(scores[-1], "idle").max() == now_s
    places_m = np.stack([field(seen[-1], "x"), field(seen[-1], "y")], axis=1)
    np.testing.assert_allclose(places_m, [(0, 0), *15 * DIRECTIONS], atol=1e-5)
    assert set(field(seen[-1], "score")) <= {25, *field(scores[-1], "score")}
    flown = next(c.twist.linear for c in commands if c.header.stamp.sec == now_s - 3)
    turn = poses[-1].pose.orientation
    yaw_rad = 2 * math.atan2(turn.z, turn.w)
    assert (5 * math.cos(yaw_rad), 5 * math.sin(yaw_rad)) == pytest.approx((flown.x, flown.y))
    groups = {marker.ns for marker in markers[-1].markers}
    assert groups >= {"cells", "boundary", "agents", "labels", "trails", "total_score", "stuck"}

    def set_parameter(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        reply = graph.call(SetParameters, "/lab/world/set_parameters", parameters=parameters)
        return reply.results[0].successful

    assert [set_parameter(*pair) for pair in [("rate", -1), ("agents", 5), ("rate", 0)]] == [
        *(False, False, True)
    ]
    values = graph.call(GetParameters, "/lab/world/get_parameters", names=["agents"]).values
    assert values[0].integer_value == 2

    graph.call(SetBool, "/lab/world/pause", data=False)
    graph.until(lambda: summaries)
    assert not graph.call(Trigger, "/lab/world/step").success
    assert graph.call(Trigger, "/lab/world/reset").success
    graph.until(lambda: len(summaries) == 2 and len(runs) == 2)
    first, second = (json.loads(summary.data) for summary in summaries)
    assert json.loads(runs[1].data)["episode"] == 1
    assert first["missed_actions"] == second["missed_actions"] == 0
    assert first["final"] != second["final"]

    loaded = " ".join(one.path for one in psutil.Process(agents[0].process.pid).memory_maps())
    assert "rclpy" in loaded
    assert not any(heavy in loaded for heavy in ("numba", "llvmlite", "torch"))


def test_a_bag_holds_every_step(graph):
    options = ["--steps", 25, "--rate", 0, "--namespace", "lab", "--record", "bag", "--json"]
    summary = graph.hexpatrol("sim", *options).summary
    assert [path.suffix for path in (graph.folder / "bag").glob("bag*")] == [".mcap"]
    with AnyReader([graph.folder / "bag"]) as reader:
        counts = {name: topic.msgcount for name, topic in reader.topics.items()}
        last = {connection.topic: (connection, raw) for connection, _, raw in reader.messages()}
        for connection, raw in last.values():
            reader.deserialize(raw, connection.msgtype)
    assert counts["/lab/world/total_score"] == counts["/lab/world/scores"] == counts["/clock"] == 26
    assert counts["/lab/agent_2/cmd_vel"] >= 25
    assert counts["/lab/world/markers"] >= counts["/lab/world/run"] == 1
    total = deserialize_message(bytes(last["/lab/world/total_score"][1]), topics.TOTAL_SCORE.kind)
    assert total.data == summary["final"]
    assert graph.hexpatrol("sim", *options).wait() == 2


def test_an_absent_agent_spoils_no_pose_and_the_grid_shows_idleness(graph):
    kinds = topics.POSES, topics.POSITIONS, topics.SCORES, topics.IDLENESS
    poses, positions, scores, grids = map(graph.listen, kinds)
    odometry, fixes = (graph.listen(t, "/agent_2") for t in (topics.ODOMETRY, topics.FIX))
    options = ["--site", "example", "--policy", "trail", "--fail", "1@2", "--steps", 10**6]
    graph.hexpatrol("sim", *options, "--rate", 30)

    def of_one_step(*lists):
        stamps = set.intersection(*({stamp_ns(m) for m in messages} for messages in lists))
        late = max(stamps, default=0)
        return late > 30e9 and [next(m for m in each if stamp_ns(m) == late) for each in lists]

    pose, place, moving, fix = graph.until(lambda: of_one_step(poses, positions, odometry, fixes))
    east_m = field(place, "x")
    assert np.isnan(east_m[1])
    assert [p.position.x for p in pose.poses] == [east_m[0], east_m[2]]
    assert (moving.pose.pose.position.x, moving.child_frame_id) == (east_m[2], "agent_2/base_link")
    frame = load_arena(load_scenario(site="example")).site.frame
    assert frame.to_metres(fix.latitude, fix.longitude)[0] == pytest.approx(east_m[2], abs=0.01)

    cells, grid = graph.until(lambda: of_one_step(scores, grids))
    info, pixels = grid.info, np.reshape(grid.data, (grid.info.height, grid.info.width))
    columns = (field(cells, "x") - info.origin.position.x) // info.resolution
    rows = (field(cells, "y") - info.origin.position.y) // info.resolution
    wanted = (100 * field(cells, "idle") / (2 * 3 * cells.width / 3)).clip(0, 100)
    np.testing.assert_allclose(pixels[rows.astype(int), columns.astype(int)], wanted, atol=1)
    assert pixels.min() == -1


def test_a_packed_team_still_has_a_node_and_a_health_for_each_agent(graph):
    diagnostics = graph.listen(topics.DIAGNOSTICS)
    graph.hexpatrol("sim", "--agents", 20, "--steps", 10**6, "--rate", 10)
    wanted = {f"/agent_{agent}/policy" for agent in range(20)}
    graph.until(lambda: {s.hardware_id for m in diagnostics for s in m.status} >= wanted)
    nodes = graph.probe.get_node_names_and_namespaces
    graph.until(lambda: {f"{space}/{name}" for name, space in nodes()} >= wanted)


@given(st.integers(0, 2 * 10**18), st.floats(), st.floats(), st.text("abc/", max_size=12))
def test_serialised_messages_are_those_that_rclpy_makes(time_ns, east, north, frame):
    command = deserialize_message(pack_command(time_ns, east, north), topics.CMD_VEL.kind)
    assert (stamp_ns(command), command.header.frame_id) == (time_ns, "map")
    np.testing.assert_equal((command.twist.linear.x, command.twist.linear.y), (east, north))
    command.header.frame_id = frame
    np.testing.assert_equal(read_command(serialize_message(command)), (time_ns, (east, north)))

    reader, points = ObservationReader(), np.zeros(7, OBSERVATION)
    mould = Mould.of_cloud(new_cloud(points, frame))
    for step in range(3):
        points["step"], points["score"] = step, east if step else 0
        raw = mould.pack(time_ns, points.tobytes())
        assert bytes(deserialize_message(raw, topics.OBSERVATION.kind).data) == points.tobytes()
        np.testing.assert_equal(reader.read(raw), (time_ns, 0, step, False, points["score"][None]))
