import json

import pytest
import shapely
from pymavlink import mavwp
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hexpatrol.errors import UserError
from hexpatrol.flight.emulator import Conditions
from hexpatrol.flight.mavlink.missions import FENCE, Item, download, upload_fence
from hexpatrol.flight.mavlink.tasks import LinkError
from hexpatrol.flight.preflight.preparation import prepare
from wire import AUTOPILOTS, Wire, make_fleet

both = pytest.mark.parametrize("autopilot", AUTOPILOTS)
THEIRS = [
    Item(5001, 3, 465_400_000, 79_700_000),
    Item(5001, 3, 465_400_000, 80_000_000),
    Item(5001, 3, 465_800_000, 79_700_000),
    Item(5004, 12.5, 465_600_000, 79_710_000),
]


def verdict(wire):
    inspector = wire.inspectors[0]
    inspector.begin()
    wire.until(lambda: inspector.verdict() is not None)
    return inspector.verdict()


def run(wire, folder, replaces=False, sets=False):
    return prepare(wire.inspectors, wire.wait, folder, lambda name, saved: replaces, sets)[0]


def rally(vehicle):
    point = mavlink.MAVLink_mission_item_int_message(0, 0, 0, 3, 5100, *[0] * 9, 2)
    vehicle.missions.items[2] = [point]


@both
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda v: setattr(v, "link_cut", True), "no heartbeat from system 1 on udpout:127.0.0.1"),
        (lambda v: setattr(v, "gps_lost", True), "no 3D GPS fix"),
        (lambda v: setattr(v, "gps_lost", True), "estimator has no sound position"),
        (lambda v: v.swap_battery(0.3), "below 60%"),
        (lambda v: setattr(v.aircraft, "cells", 6), "does not fit battery_cells: 4"),
        (lambda v: v.carry_to(-20, -27), "8 m from its pad, at lat 46.549"),
        (lambda v: v.carry_to(-20, 2000), "m from the site, over the limit of 500 m"),
        (lambda v: v.parameters.update(MAV_TYPE=1), "no multicopter"),
        (lambda v: v.autopilot.start_motors(), "it is armed"),
        (rally, "1 rally points"),
    ],
)
def test_reasons_for_no_go(autopilot, fault, reason):
    with Wire(make_fleet(autopilot), conditions=Conditions(gps_noise_m=0)) as wire:
        fault(wire.commission().vehicles[0])
        assert reason in "; ".join(verdict(wire.connect()))


def test_a_wrong_datum_is_named_with_the_height_measured():
    with Wire(make_fleet("px4"), conditions=Conditions(gps_noise_m=0)) as wire:
        wire.commission().fleet = wire.fleet.model_copy(update={"datum_amsl_m": 2013.0})
        [reason] = verdict(wire.connect())
        assert reason.startswith("it reads 2061.0 m above sea level")


def test_arducopter_needs_its_cells_counted_and_its_fence_switched_on():
    with Wire(make_fleet("arducopter", battery_cells=None)) as wire:
        with pytest.raises(UserError, match="battery_cells"):
            wire.commission()
        wire.connect().run(0.5)
        wire.links[0].channel.send_command(207, 0)  # leaves FENCE_ENABLE at 1
        assert "it reports that its fence is not enabled" in verdict(wire)


@both
def test_the_operators_fence_is_saved_and_replaced_only_with_consent(autopilot, tmp_path):
    with Wire(make_fleet(autopilot)) as wire:
        [link] = wire.commission().connect().links
        wire.complete(upload_fence(link, THEIRS))
        refused = run(wire, tmp_path)
        assert any("fence is not this site's" in reason for reason in refused.reasons)
        assert wire.complete(download(link, FENCE)) == THEIRS

        saved = json.loads(refused.saved_fence.read_text())["geoFence"]
        assert saved["polygons"][0]["polygon"] == [[46.54, 7.97], [46.54, 8.0], [46.58, 7.97]]
        assert saved["circles"][0]["circle"] == {"center": [46.56, 7.971], "radius": 12.5}
        loader = mavwp.MAVWPLoader()
        loader.load(str(refused.saved_fence.with_suffix(".waypoints")))
        rows = [(p.command, p.param1, round(p.x * 1e7), round(p.y * 1e7)) for p in loader.wpoints]
        assert rows == THEIRS

        assert run(wire, tmp_path, replaces=True).reasons == []
        assert len(list(tmp_path.glob("*.plan"))) == 2
        assert run(wire, tmp_path).changes == []


@both
def test_an_armed_vehicle_is_never_changed(autopilot, tmp_path):
    with Wire(make_fleet(autopilot)) as wire:
        [vehicle] = wire.connect().take_off().vehicles
        assert "it is armed" in run(wire, tmp_path, replaces=True, sets=True).reasons
        assert vehicle.heard["PARAM_SET"] == vehicle.heard["MISSION_COUNT"] == 0


@both
def test_a_fence_that_does_not_fit_is_a_no_go(autopilot, tmp_path):
    with Wire(make_fleet(autopilot), area=shapely.Point(0, 0).buffer(300)) as wire:
        [vehicle] = wire.connect().vehicles
        vehicle.missions.capacity = 10
        assert "never enlarged" in run(wire, tmp_path, sets=True).reasons[0]
        assert not vehicle.missions.fence
        vehicle.missions.capacity = 40  # still less than the profile hopes for
        assert run(wire, tmp_path, sets=True).reasons == []


@both
@pytest.mark.parametrize("seed", range(4))
def test_a_fence_goes_up_whole_through_heavy_loss(autopilot, seed):
    with Wire(make_fleet(autopilot), seed=seed) as wire:
        wire.vehicles[0].loss = 0.4
        [link] = wire.connect().links
        wire.complete(upload_fence(link, THEIRS))
        assert wire.complete(download(link, FENCE)) == THEIRS


def test_a_fence_that_the_vehicle_refuses_is_an_error():
    with Wire(make_fleet("px4")) as wire, pytest.raises(LinkError, match="refused the fence"):
        wire.complete(upload_fence(wire.connect().links[0], THEIRS[1:]))
