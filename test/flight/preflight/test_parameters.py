import pytest
import shapely

from hexpatrol.flight.preflight.preparation import prepare
from wire import AUTOPILOTS, Wire, make_fleet

both = pytest.mark.parametrize("autopilot", AUTOPILOTS)
ZONE = shapely.box(-10, 0, 10, 15)


def verdict(wire):
    inspector = wire.inspectors[0]
    inspector.begin()
    wire.until(lambda: inspector.verdict() is not None)
    return inspector.verdict()


def named(reasons):
    return {reason.split()[0] for reason in reasons if "should be" in reason}


def run(wire, folder, replaces=False, sets=False):
    return prepare(wire.inspectors, wire.wait, folder, lambda name, saved: replaces, sets)[0]


@pytest.mark.parametrize(
    ("autopilot", "names"),
    [
        ("px4", "COM_OBL_RC_ACT GF_ACTION COM_LOW_BAT_ACT RTL_RETURN_ALT"),
        (
            "arducopter",
            "FS_GCS_ENABLE MAV_GCS_SYSID FS_OPTIONS GUID_TIMEOUT BATT_FS_LOW_ACT BATT_LOW_VOLT "
            "FENCE_ENABLE FENCE_ACTION RTL_ALT_M RC_OPTIONS",
        ),
    ],
)
def test_factory_settings_are_named_and_left_alone(autopilot, names, tmp_path):
    with Wire(make_fleet(autopilot)) as wire:
        [vehicle] = wire.connect().vehicles
        reasons = verdict(wire)
        assert named(reasons) == set(names.split())
        assert any("fence is missing" in reason for reason in reasons)
        assert vehicle.heard["MISSION_COUNT"] == 0

        assert named(run(wire, tmp_path).reasons) == set(names.split())
        assert vehicle.missions.fence
        assert vehicle.heard["PARAM_SET"] == vehicle.orders == 0
        assert run(wire, tmp_path, sets=True).reasons == []


@pytest.mark.parametrize(
    ("autopilot", "name", "value"),
    [
        ("px4", "COM_OBL_RC_ACT", 5),
        ("px4", "COM_OF_LOSS_T", 5.0),
        ("px4", "COM_OF_LOSS_T", 0.0),
        ("px4", "GF_ACTION", 4),
        ("px4", "GF_MAX_HOR_DIST", 60.0),
        ("px4", "GF_MAX_VER_DIST", 12.0),
        ("px4", "NAV_RCL_ACT", 6),
        ("px4", "RTL_LAND_DELAY", -1.0),
        ("px4", "RTL_RETURN_ALT", float("nan")),
        ("px4", "RTL_TYPE", 1),
        ("arducopter", "BATT_FS_CRT_ACT", 5),
        ("arducopter", "FENCE_ALT_MAX", 10.0),
        ("arducopter", "FENCE_RADIUS", 60.0),
        ("arducopter", "FENCE_TYPE", 3),
        ("arducopter", "FS_EKF_ACTION", 2),
        ("arducopter", "FS_GCS_TIMEOUT", 120.0),
        ("arducopter", "RTL_ALT_M", 1200),  # metres, typed as centimetres
        ("arducopter", "RTL_ALT_FINAL_M", 5),
    ],
)
def test_one_unsafe_parameter_is_the_one_named(autopilot, name, value):
    with Wire(make_fleet(autopilot)) as wire:
        wire.commission().connect().vehicles[0].parameters[name] = value
        [reason] = verdict(wire)
        assert reason.startswith(f"{name} is {value:g}, should be")


@pytest.mark.parametrize(
    ("autopilot", "old", "new", "before", "after"),
    [
        ("arducopter", "RTL_ALT_M", "RTL_ALT", 1500, 1200),
        ("px4", "MAN_OVERRIDE_SPD", "COM_RC_OVERRIDE", 1, 3),
    ],
)
def test_the_names_of_other_releases(autopilot, old, new, before, after):
    with Wire(make_fleet(autopilot)) as wire:
        parameters = wire.vehicles[0].parameters
        del parameters[old]
        [reason] = [text for text in verdict(wire.connect()) if text.startswith("could not read")]
        assert {old, new} < set(reason.split())
        wire.disconnect()
        parameters[new] = before
        wire.commission()
        assert parameters[new] == after


@both
def test_where_the_straight_return_can_cross_a_zone_it_must_land(autopilot, tmp_path):
    with (
        Wire(make_fleet(autopilot)) as open_field,
        Wire(make_fleet(autopilot), no_fly=ZONE) as wire,
    ):
        [vehicle] = wire.commission().connect().vehicles
        assert verdict(wire) == []
        vehicle.parameters.update(open_field.commission().vehicles[0].parameters)
        reasons = verdict(wire)
        assert len(reasons) == 4
        assert all("straight return can cross a no-fly zone" in reason for reason in reasons)
        if autopilot == "arducopter":
            vehicle.parameters["OA_TYPE"] = 2
            assert verdict(wire) == []
