"""The gimbal and the camera, judged from what the emulated ones really do."""

import math
from contextlib import ExitStack
from unittest import mock

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.emulator.payload import Gimbal, MavlinkCamera, ShutterCamera
from hexpatrol.flight.reasons import Code, Reason
from recorded_patrol import Recorded
from wire import AUTOPILOTS, make_fleet
from wired_patrol import Patrol

both = pytest.mark.parametrize("autopilot", AUTOPILOTS)


@pytest.fixture
def fly(tmp_path):
    def start(autopilot, camera=None, prepare=lambda vehicle: None, **entry):
        patrol = cleanup.enter_context(Patrol(make_fleet({"autopilot": autopilot, **entry})))
        [vehicle] = patrol.vehicles
        if camera:
            vehicle.refit(Gimbal(strict=autopilot == "px4"), camera)
        prepare(vehicle)
        patrol.await_positions()
        flight = Recorded(patrol.commission().start_nodes(), tmp_path)
        return patrol.start(), vehicle, flight

    with ExitStack() as cleanup:
        yield start


@both
def test_a_camera_that_restarts_or_is_out_of_reach_records_again(fly, autopilot):
    patrol, vehicle, flight = fly(autopilot)
    vehicle.camera.restart()
    patrol.until(lambda: vehicle.camera.filming, 20)
    vehicle.loss = 0.3
    patrol.run(20)
    vehicle.loss, vehicle.link_cut = 0, True
    vehicle.camera.restart()
    patrol.run(0.8)
    vehicle.link_cut = False
    patrol.until(lambda: vehicle.camera.filming, 45)
    patrol.run(5)
    patrol.order(Order.RETURN)
    patrol.until(lambda: not flight.recorder.log.recording, 10)
    lengths_s = [each.confirmed_s for each in flight.recordings]
    assert lengths_s == pytest.approx(vehicle.camera.videos_s, abs=3)
    assert len(lengths_s) == 3


@both
def test_a_full_card_is_an_alert_and_is_asked_ever_less(fly, autopilot):
    patrol, vehicle, flight = fly(autopilot, thin_link=True)
    vehicle.camera.card_full = True
    patrol.until(lambda: flight.alerts, 30)
    assert flight.alerts == [Code.CAMERA_FAILS]
    assert ("card full" in patrol.decisions[0][-1].reason) == (autopilot == "px4")
    patrol.run(20)
    before = vehicle.heard["COMMAND_LONG"]
    patrol.run(60)
    assert vehicle.heard["COMMAND_LONG"] - before < 25
    assert [each.ended for each in flight.recordings] == [True]
    assert patrol.machines[0].state is State.PATROL
    assert not flight.recorder.looks_away

    patrol.machines[0].alert(graver := Reason(Code.THROTTLE_DOWN))
    patrol.run(5)
    assert patrol.machines[0].beacon.alert == str(graver)


def test_a_standing_alert_does_not_keep_a_fault_off_the_record(fly):
    patrol, vehicle, flight = fly("arducopter")
    vehicle.camera.card_full, graver = True, Reason(Code.THROTTLE_DOWN)
    patrol.until(lambda: flight.alerts, 35, lambda: patrol.machines[0].alert(graver))
    patrol.run(1, lambda: patrol.machines[0].alert(graver))
    assert patrol.machines[0].beacon.alert == str(graver)


def test_a_gimbal_that_is_stuck_or_turned_away_sees_no_ground(fly):
    patrol, vehicle, flight = fly("px4", prepare=lambda v: setattr(v.gimbal, "stuck", True))
    assert flight.recorder.looks_away
    assert flight.alerts == [Code.GIMBAL_ASTRAY]
    vehicle.gimbal.stuck = False
    patrol.until(lambda: not flight.recorder.looks_away, 5)

    vehicle.gimbal.controller, vehicle.gimbal.target_deg = (255, 190), -20  # by an operator
    patrol.until(lambda: flight.recorder.looks_away, 6)
    assert patrol.until(lambda: vehicle.gimbal.target_deg == -90, 35) > 25


def test_a_gimbal_that_is_heard_but_has_no_manager_sees_no_ground(fly):
    patrol, vehicle, flight = fly("px4", prepare=lambda v: v.autopilot.reports.pop(280))
    assert not flight.recorder.looks_away  # as far as it knows, its camera is fixed
    beat = mavlink.MAVLink_heartbeat_message(mavlink.MAV_TYPE_GIMBAL, 8, 0, 0, 4, 3)
    vehicle.camera._send(beat)
    patrol.until(lambda: flight.alerts, 15)
    assert flight.alerts == [Code.GIMBAL_ASTRAY]
    assert flight.recorder.looks_away


def test_nothing_is_sent_under_a_pilot_and_the_recording_runs_on(fly):
    patrol, vehicle, flight = fly("arducopter")
    vehicle.pilot_takes_over()
    patrol.reach(State.OVERRIDDEN)
    vehicle.gimbal.target_deg = 0
    channel = patrol.links[0].channel
    with mock.patch.object(channel, "send_command", wraps=channel.send_command) as send:
        patrol.run(40)
    assert {call.args[:2] for call in send.call_args_list} <= {(512, 0)}  # its heartbeat
    assert vehicle.camera.filming
    assert Code.GIMBAL_ASTRAY not in flight.alerts
    patrol.order(Order.RESUME)
    patrol.until(lambda: vehicle.gimbal.pitch_deg == -90, 8)

    vehicle.pilot_takes_over(mode="LAND")
    patrol.down()
    patrol.until(lambda: not vehicle.camera.filming, 10)  # before anyone pulls the battery


@both
def test_a_restarted_node_stops_the_recording_that_it_finds(fly, autopilot):
    patrol, vehicle, flight = fly(autopilot)
    patrol.restart_node(0)
    flight.start_recorder()
    patrol.down()
    patrol.until(lambda: not vehicle.camera.filming, 10)
    patrol.run(3)
    before, after = sorted(flight.recordings, key=lambda each: each.last_s)
    assert (before.ended, after.ended) == (False, True)
    assert after.start_seen == (autopilot == "px4")  # only a camera of its own tells since when


@pytest.mark.parametrize(
    ("autopilot", "camera", "file"),
    [("arducopter", ShutterCamera(), ""), ("px4", MavlinkCamera(video=False), "IMG_0000.JPG")],
)
def test_a_camera_without_video_takes_pictures(fly, autopilot, camera, file):
    patrol, _, flight = fly(autopilot, camera)
    patrol.order(Order.RETURN)
    patrol.until(lambda: not flight.recorder.log.recording, 10)
    [recording] = flight.recordings
    assert not camera.capturing
    assert len(recording.pictures) == camera.pictures >= 5
    assert recording.pictures[0].file == file
    assert not flight.alerts


@pytest.mark.parametrize(
    ("optics", "worse"),
    [
        ((4.0, 6.2, 4.6, 3840, 2160), False),
        ((8.0, 6.2, 4.6, 3840, 2160), True),  # narrower
        ((3.0, 6.2, 4.6, 3840, 2160), False),  # wider, and still sharp enough
        ((2.0, 6.2, 4.6, 3840, 2160), True),  # too wide for that
        ((math.nan, math.nan, math.nan, 1920, 1080), True),
    ],
)
def test_a_camera_worse_than_stated_is_named_on_the_ground(tmp_path, optics, worse):
    with Patrol(make_fleet("px4")) as patrol:
        patrol.vehicles[0].camera.optics = optics
        patrol.await_positions()
        flight = Recorded(patrol.commission().start_nodes(), tmp_path)
        patrol.run(15)
        assert flight.alerts == [Code.CAMERA_WORSE] * worse
        patrol.start()
        patrol.run(10)
        assert flight.recorder.looks_away == worse


def test_a_camera_alone_does_not_pass_for_a_live_autopilot(fly):
    patrol, vehicle, _ = fly("px4")
    patrol.exempt.add(0)
    vehicle.autopilot.board.send = lambda message: None
    patrol.until(lambda: not patrol.links[0].in_touch, 1.5)
    assert not patrol.run(5, until=lambda: patrol.links[0].in_touch)
