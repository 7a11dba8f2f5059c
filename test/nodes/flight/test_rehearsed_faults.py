"""The nodes over DDS and MAVLink on the rehearsal's clock, judged from the emulator's truth."""

import json
import math
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from flight_graph import small_fleet, write_site
from full_disk import files_limited_to
from hexpatrol.cli.main import main
from hexpatrol.errors import UserError
from hexpatrol.flight.beacon import Order, State
from hexpatrol.nodes.flight.plans import Flight
from hexpatrol.simulation.ground_crew import GroundCrew
from hexpatrol.simulation.patrol import fly_patrol
from hexpatrol.world.arena import load_arena
from hexpatrol.world.scenario import load_scenario
from terrain_files import slope, write_terrain

pytestmark = pytest.mark.ros


@pytest.fixture
def rehearse(stack, tmp_path):
    from hexpatrol.nodes.flight.rehearsal import rehearsing

    def start(*autopilots, policy="greedy", **settings):
        scenario = load_scenario(site=write_site(tmp_path), policy=policy, **settings)
        flight = Flight.of(scenario, small_fleet(*autopilots), "mavlink", tmp_path / "records")
        rehearsal = stack.enter_context(rehearsing(flight, speedup=0, wind_m_s=(3, -1)))
        rehearsal.crew.start()
        assert rehearsal.run(60, lambda: rehearsal.world.world.present.all())
        rehearsal.run(10)
        return rehearsal

    return start


def comes_home(rehearsal, agent):
    truth = rehearsal.simulator.vehicles[agent]
    rehearsal.run(150, lambda: not truth.armed)
    return not truth.armed and rehearsal.verdict()["vehicles"][agent]["from_pad_m"] < 3


@pytest.mark.parametrize("autopilot", ["px4", "arducopter"])
def test_each_node_dies_in_turn_and_every_drone_comes_home(rehearse, autopilot):
    rehearsal = rehearse(*[autopilot] * 3)
    truth, world = rehearsal.simulator.vehicles, rehearsal.world
    states = [lambda node=node: node.machine.state for node in rehearsal.vehicles]
    rehearsal.answer_limit_s = 0.02

    frozen = rehearsal.policies[0]
    for subscription in list(frozen.subscriptions):
        frozen.destroy_subscription(subscription)
    rehearsal.vehicles[1].done = True
    rehearsal.run(3)
    assert world.world.present.tolist() == [True, False, True]
    assert rehearsal.run(5, lambda: states[0]() is State.HOLD)
    assert rehearsal.run(12, lambda: states[0]() is not State.HOLD)
    rehearsal.answer_limit_s = 30
    assert comes_home(rehearsal, 0)
    assert comes_home(rehearsal, 1)
    assert states[2]() is State.PATROL
    assert world.world.present.tolist() == [False, False, True]

    world.done = True
    rehearsal.run(10)
    assert math.hypot(*truth[2].velocity) < 1
    assert comes_home(rehearsal, 2)
    assert "no world node" in rehearsal.vehicles[0].order(Order.RELEASE).reason
    assert rehearsal.verdict()["safe"]


def test_a_tour_is_flown_as_a_route(rehearse):
    rehearsal = rehearse("px4", policy="tour")
    run, fleet = rehearsal.world.run, rehearsal.flight.fleet
    flown = fly_patrol(run.arena, run.scenario, run.policies, fleet, 600).world.watch
    lap_s, watch = flown.longest_waits_s[flown.spots.seeable].max(), rehearsal.world.world.watch
    assert lap_s < 500
    assert rehearsal.run(1.1 * lap_s, lambda: watch.seen_share == 1)


def test_no_drone_is_ready_while_its_policy_still_plans(rehearse, monkeypatch):
    from hexpatrol.nodes.patrol.policy_node import PolicyNode

    publishers, on_run = [], PolicyNode._on_run

    def planning(node, message):
        publishers.append(node.count_publishers(f"{node.get_namespace()}/cmd_vel"))
        on_run(node, message)

    monkeypatch.setattr(PolicyNode, "_on_run", planning)
    rehearse("px4")
    assert publishers[0] == 0


def test_a_zone_is_named_on_diagnostics_once_it_is_late(rehearse):
    rehearsal = rehearse("px4", revisit=20)
    assert "LATE" not in rehearsal.world.health()[0].message
    rehearsal.run(12)
    assert "LATE: the rest" in rehearsal.world.health()[0].message


def test_a_rehearsal_over_a_slope_ends_when_a_zone_is_late(stack, tmp_path, capfd):
    site = write_site(tmp_path)
    frame = load_arena(load_scenario(site=site)).site.frame
    terrain = write_terrain(tmp_path / "slope.tif", frame, slope(0.15), pixel_m=4)
    flags = f"--site {site} --terrain {terrain} --agents 1 --revisit 15 --out {tmp_path / 'out'}"
    with pytest.raises(SystemExit, match="1"):
        main(["rehearse", *flags.split(), "--speedup", "0", "--until-late", "--json"])
    summary = json.loads(capfd.readouterr().out.splitlines()[-1])
    assert 15 < summary["flight"]["duration_s"] < 15 + 2 * summary["step_s"]
    assert (summary["safe"], summary["zones"][0]["outcome"]) == (True, "late")
    assert 8 < summary["least_clearance_m"] < summary["greatest_height_m"] < 50


def test_a_rehearsal_fails_if_a_zone_with_a_limit_cannot_be_seen(stack, tmp_path, capfd):
    path = write_site(tmp_path)
    site = load_arena(load_scenario(site=path)).site
    latitude, longitude = site.frame.to_degrees((site.outline.bounds[2] + 80, 0))
    gate = tmp_path / "gate.csv"
    gate.write_text(f"name,lat,lon,revisit_s\nGate,{latitude},{longitude},60\n")
    flags = f"--site {path} --priority-zones {gate} --agents 1 --out {tmp_path / 'out'}"
    with pytest.raises(SystemExit, match="1"):
        main(["rehearse", *flags.split(), "--speedup", "0", "--duration", "5", "--json"])
    summary = json.loads(capfd.readouterr().out.splitlines()[-1])
    assert (summary["safe"], summary["zones"][0]["outcome"]) == (True, "unseeable")


def test_the_footage_of_a_place_is_found_at_its_offset(rehearse, stack, capfd):
    rehearsal = rehearse("arducopter", policy="tour")
    [truth], flight = rehearsal.simulator.vehicles, rehearsal.flight
    rehearsal.run(12)
    place, offset_s = flight.site.frame.to_degrees(truth.position[:2]), truth.camera.videos_s[-1]
    rehearsal.run(8)
    truth.gimbal.stuck, truth.gimbal.pitch_deg = True, 0
    rehearsal.run(6)
    unseen = flight.site.frame.to_degrees(truth.position[:2])
    rehearsal.run(6)
    assert rehearsal.world.world.present.all()
    stack.close()

    def find(degrees):
        with pytest.raises(SystemExit, match="0"):
            main(["fleet", "footage", str(flight.out), *map(str, degrees), "--json"])
        return json.loads(capfd.readouterr().out.splitlines()[-1])["footage"]

    assert any(clip["from_offset_s"] < offset_s < clip["to_offset_s"] for clip in find(place))
    assert not any(clip["to_offset_s"] >= offset_s + 14 for clip in find(unseen))


def test_a_world_that_fails_has_not_ended_the_patrol(rehearse, stack):
    world = rehearse("px4").world
    stack.close()
    assert not world.summary["flight"]["ended_by_operator"]


def test_records_outlast_a_full_disk_and_the_report_an_empty_sky(rehearse, stack):
    from pymavlink import mavutil

    rehearsal = rehearse("arducopter")
    node, world, records = rehearsal.vehicles[0], rehearsal.world, rehearsal.flight.out
    with files_limited_to(world.journal.path.stat().st_size + 30):
        rehearsal.run(5)
        assert "cannot write uav0.tlog" in node.machine.beacon.alert
        assert "cannot write coverage.jsonl" in world.health()[0].message
    rehearsal.simulator.vehicles[0].sag_battery(0.17)
    assert comes_home(rehearsal, 0)
    rehearsal.run(30)
    ended_s = world.world.time_s
    node.order(Order.RETURN)
    rehearsal.run(20)
    stack.close()

    flight = world.summary["flight"]
    assert flight["duration_s"] == pytest.approx(ended_s, abs=3)
    assert [(gap["to_s"], gap["recorded"]) for gap in flight["gaps"]] == [
        (flight["duration_s"], True)
    ]
    assert flight["unwatched_s"] > 30
    assert world.summary["lapses"][0]["causes"] == [{"cause": "battery", "drone": "uav0"}]
    assert "not_recording" in {incident["code"] for incident in world.summary["incidents"]}
    assert '"code": "not_recording"' in (records / "uav0.decisions.jsonl").read_text()
    with closing(mavutil.mavlink_connection(str(records / "uav0.tlog"))) as log:
        messages = list(iter(log.recv_msg, None))
    assert "BAD_DATA" not in {message.get_type() for message in messages}
    stamps_s = np.array([message._timestamp for message in messages])
    assert np.diff(stamps_s).max() < 2
    assert np.ptp(stamps_s) > ended_s


def test_a_second_rehearsal_with_no_patrol_is_not_safe_and_shows_no_old_report(
    stack, capfd, tmp_path, monkeypatch
):
    out = shutil.copytree(Path(__file__).parents[2] / "released" / "flight", tmp_path / "out")
    earlier = sorted(path.name for path in out.iterdir())
    (out / "mine.tlog").touch()
    monkeypatch.setattr(GroundCrew, "start", lambda self: signal.raise_signal(signal.SIGINT))
    with pytest.raises(SystemExit, match="130"):
        main(["rehearse", "--site", "example", "--agents", "1", "--out", str(out)])
    said = " ".join(capfd.readouterr().out.split())
    assert all(words in said for words in ("NO VERDICT", "no shift report", "LANDS WHERE IT IS"))
    assert "Safe" not in said
    assert sorted(path.name for path in out.glob("earlier/*/*")) == earlier
    assert {path.name for path in out.glob("*.*")} == {
        "mine.tlog",
        "drone0.tlog",
        "drone0.decisions.jsonl",
        "drone0.footage.jsonl",
    }


def test_a_second_commander_or_a_simulated_world_is_not_obeyed(rehearse):
    from geometry_msgs.msg import TwistStamped
    from std_msgs.msg import String

    from hexpatrol.nodes import topics
    from hexpatrol.nodes.base import HexNode

    rehearsal = rehearse("px4")
    machine, policy = rehearsal.vehicles[0].machine, rehearsal.policies[0]
    other = rehearsal.host.add(HexNode("other", namespace=policy.get_namespace()))

    runs = []
    topics.RUN.subscribe(other, lambda run: runs.append(json.loads(run.data)), "/rehearsal")
    assert rehearsal.run(30, lambda: runs)
    simulated = runs[0] | {"run_id": 1, "lock_step": True}
    topics.RUN.publisher(other, "/rehearsal").publish(String(data=json.dumps(simulated)))
    rehearsal.run(12)
    assert runs[-1] == runs[0]
    assert machine.state is State.PATROL

    commands = topics.CMD_VEL.publisher(other)
    topics.OBSERVATION.subscribe(other, lambda o: commands.publish(TwistStamped(header=o.header)))
    assert rehearsal.run(20, lambda: machine.state is State.HOLD)
    assert comes_home(rehearsal, 0)
    decisions = (rehearsal.flight.out / "uav0.decisions.jsonl").read_text()
    assert "two commanders" in decisions


def test_the_fleets_services_keep_the_clients_rules(rehearse):
    from std_srvs.srv import Trigger

    rehearsal = rehearse("arducopter")
    truth, node = rehearsal.simulator.vehicles[0], rehearsal.vehicles[0]

    def call(service):
        client = node.create_client(Trigger, f"/rehearsal/fleet/{service}")
        assert rehearsal.run(600, client.service_is_ready)
        future = client.call_async(Trigger.Request())
        while not future.done():
            rehearsal.host.spin_briefly()
        said.append(future.result().message)
        return future.result().success

    said = []
    assert not call("release")
    assert "fleet/release_all" in said[-1]
    assert not call("release_all")
    assert said[-1] == "uav0: it is already flying [already_flying]"

    truth.pilot_takes_over((0.0, 0.0, 0.0))
    assert rehearsal.run(5, lambda: node.machine.state is State.OVERRIDDEN)
    assert not call("resume")
    assert said[-1].endswith("[not_ours]")
    assert call("resume_all")
    assert rehearsal.run(20, lambda: node.machine.state is State.PATROL)

    assert not call("kill")
    assert call("unlock_kill")
    rehearsal.run(6)
    assert not call("kill")
    assert truth.armed
    assert call("unlock_kill")
    assert call("kill")
    assert rehearsal.run(3, lambda: not truth.armed)


def test_a_script_keeps_its_ctrl_c_and_takes_no_queued_beacon_for_a_fresh_one(
    stack, capfd, monkeypatch
):
    from hexpatrol.flight.beacon import Beacon
    from hexpatrol.nodes.flight import protocol, transport
    from hexpatrol.nodes.flight.connect import connect_fleet

    beacon = protocol.encode(protocol.Report(Beacon(0, State.PATROL), ("uav0",), "", 1, 0.0, ""))
    made = []

    class WithAVehicle(transport.RosTransport):
        def __init__(self, *arguments, **placement):
            super().__init__(*arguments, **placement)
            publisher = protocol.BEACONS.publisher(self)
            made.extend([self, publisher, self.every(0.02, lambda: publisher.publish(beacon))])

    monkeypatch.setattr(transport, "RosTransport", WithAVehicle)
    with connect_fleet() as fleet:
        node, publisher, timer = made
        assert fleet.status()[0].state is State.PATROL
        timer.cancel()
        publisher.publish(beacon)
        time.sleep(2.1)
        assert fleet.status(wait_s=0.1)[0].state is None

        node.every(0.02, lambda: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            fleet.wait(10)
    assert "FATAL" not in capfd.readouterr().err


@pytest.mark.parametrize("source", ["flags", "file"])
def test_the_wind_blows_on_the_vehicles(stack, capfd, tmp_path, monkeypatch, source):
    def report_wind(*arguments):
        raise UserError("towards {:.1f} east, {:.1f} north".format(*arguments[-2].wind_m_s))

    monkeypatch.setattr("hexpatrol.nodes.flight.rehearsal.EmulatedFleet", report_wind)
    monkeypatch.setattr("hexpatrol.nodes.flight.rehearsal.enter_private_domain", lambda: 0)
    (tmp_path / "windy.yaml").write_text("wind_m_s: 4\nwind_from_deg: 30\n")
    wind = {
        "flags": ["--wind", "4", "--wind-from", "30"],
        "file": ["--scenario", str(tmp_path / "windy.yaml")],
    }
    with pytest.raises(SystemExit, match="2"):
        main(["rehearse", "--site", "example", "--out", str(tmp_path), *wind[source]])
    assert "towards -2.0 east, -3.5 north" in capfd.readouterr().err


def test_both_firmwares_fly_together_and_ctrl_c_brings_them_home(graph, sitl_program, tmp_path):
    programs = ["--sitl", sitl_program("arducopter"), "--sitl", sitl_program("px4")]
    flags = ["--agents", 2, "--policy", "greedy", "--speedup", 0, "--out", "out", "--json"]
    run = graph.hexpatrol("rehearse", "--site", write_site(tmp_path), *programs, *flags)
    graph.until((tmp_path / "out" / "coverage.jsonl").exists, 300)
    run.send(signal.SIGINT)
    assert run.wait() == 130
    verdict = json.loads(run.out)
    assert verdict["safe"]
    assert [name.split()[0] for name in verdict["firmware"]] == ["ArduCopter", "PX4"]
    assert all(vehicle["flew"] and vehicle["from_pad_m"] < 3 for vehicle in verdict["vehicles"])
    assert (tmp_path / "out" / "firmware" / "drone1.log").stat().st_size


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 1, "beacon": 3}'])
def test_an_unreadable_message_is_dropped(text):
    pytest.importorskip("rclpy")
    from hexpatrol.nodes.flight.protocol import read_pulse, read_report

    assert read_report(text) is None
    assert read_pulse(text) is None


def test_each_vehicle_is_published_as_other_ros_software_expects(rehearse):
    from hexpatrol.nodes import topics

    rehearsal = rehearse("px4")
    [node], [truth], heard = rehearsal.vehicles, rehearsal.simulator.vehicles, {}
    for topic in (topics.ODOMETRY, topics.FIX, topics.BATTERY_STATE, topics.POSE):
        topic.subscribe(node, partial(heard.__setitem__, topic.name))
    assert rehearsal.run(60, lambda: len(heard) == 4 and math.hypot(*truth.velocity) > 4)
    odometry, fix = heard["odometry"], heard["fix"]
    at, turn, ahead = (
        odometry.pose.pose.position,
        odometry.pose.pose.orientation,
        odometry.twist.twist.linear,
    )
    assert (odometry.header.frame_id, odometry.child_frame_id) == (
        "map",
        "rehearsal/agent_0/base_link",
    )
    assert (at.x, at.y, at.z) == pytest.approx(truth.position, abs=3)
    over_ground = complex(ahead.x, ahead.y) * complex(turn.w, turn.z) ** 2
    assert over_ground == pytest.approx(complex(*truth.velocity[:2]), abs=1.5)
    place_m = rehearsal.flight.site.frame.to_metres(fix.latitude, fix.longitude)
    assert (*place_m, fix.altitude - 2061) == pytest.approx(truth.position, abs=3)
    assert heard["battery_state"].percentage == pytest.approx(truth.charge, abs=0.03)


def test_alarms_from_the_command_and_the_topic_and_the_gaps_that_they_leave(rehearse, stack):
    from geometry_msgs.msg import Point, PointStamped
    from std_msgs.msg import Header

    from hexpatrol.nodes.flight import protocol

    rehearsal = rehearse("px4", "arducopter")
    world, dispatcher = rehearsal.world, rehearsal.world.desk.dispatcher
    topic = protocol.ALARM.publisher(rehearsal.policies[0], "/rehearsal")
    for frame, x_m in (("odom", -30.0), ("map", math.nan), ("map", 30.0)):
        topic.publish(PointStamped(header=Header(frame_id=frame), point=Point(x=x_m, y=30.0)))
    assert rehearsal.run(40, lambda: dispatcher.open and dispatcher.open[0].response_s)
    assert [alarm.target.spot for alarm in dispatcher.open] == [(30, 30)]

    place = "{},{}".format(*rehearsal.flight.site.frame.to_degrees((-30, 30)))
    flags = "--until-dismissed", "--stay", "0", "--namespace", "/rehearsal"
    words = sys.executable, "-m", "hexpatrol", "fleet", "investigate", place, *flags
    rehearsal.speedup = 2
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as command:
        assert rehearsal.run(120, lambda: command.poll() is not None)
        assert re.match(r"alarm 2: uav\d is on its way", command.stdout.read())
    rehearsal.speedup = 0
    assert rehearsal.run(90, lambda: len(dispatcher.open) == 1)
    rehearsal.run(20)
    rehearsal.crew.recall()
    assert rehearsal.verdict()["safe"]
    stack.close()

    alarms = world.summary["alarms"]
    assert [(a["source"], a["stage"]) for a in alarms] == [
        ("topic", "watched"),
        ("operator", "cut_short"),
    ]
    assert alarms[0]["closed_s"] == pytest.approx(
        alarms[0]["raised_s"] + alarms[0]["response_s"] + 60, abs=0.5
    )
    [lapse] = world.summary["lapses"]
    assert lapse["from_s"] == pytest.approx(alarms[1]["raised_s"], abs=3)
    assert {cause["cause"] for cause in lapse["causes"]} == {"alarm"}


@pytest.mark.parametrize(
    ("alarm", "words"),
    [
        ("Gate", "LAT,LON@SECONDS"),
        ("Gate@300", "within the --duration"),
        ("Gaet@10", "unknown zone"),
        ("-3.68,52.38@10", "latitude comes first"),
    ],
)
def test_an_alarm_that_cannot_be_rehearsed_is_refused_at_once(hexpatrol, tmp_path, alarm, words):
    pytest.importorskip("rclpy")
    refusal = hexpatrol("rehearse", "--site", "depot", "--alarm", alarm, "--out", tmp_path)
    assert refusal.status == 2
    assert words in refusal.err
