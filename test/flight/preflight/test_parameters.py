import math

import pytest
import shapely

from hexpatrol.flight.mavlink.parameters import Parameter, read_parameters
from hexpatrol.flight.mavlink.tasks import LinkError
from hexpatrol.flight.preflight.preparation import prepare
from hexpatrol.flight.preflight.rules import Audit
from wire import AUTOPILOTS, Wire, make_fleet

both = pytest.mark.parametrize("autopilot", AUTOPILOTS)
REAL32 = 9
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


# Each is unsafe by itself, for the upper drone of two that return.
UNSAFE = {
    "px4": """
        MAV_FWDEXTSP=0 COM_OF_LOSS_T=5 COM_OF_LOSS_T=0 MPC_XY_VEL_P_ACC=1.2 MPC_ACC_HOR=1
        MPC_JERK_AUTO=1 MPC_TILTMAX_AIR=20 MPC_XY_VEL_MAX=4 MPC_Z_VEL_MAX_UP=1 MPC_Z_VEL_MAX_DN=1
        GF_ACTION=4 GF_PREDICT=1 GF_MAX_HOR_DIST=60 GF_MAX_VER_DIST=22 LNDMC_ALT_MAX=15
        COM_OBL_RC_ACT=5 COM_OBL_RC_ACT=4 NAV_RCL_ACT=6 NAV_RCL_ACT=3 NAV_DLL_ACT=3
        COM_FAIL_ACT_T=25 COM_POS_FS_ACT=1 COM_POS_FS_EPH=-1 NAV_TRAFF_AVOID=2 COM_ACT_FAIL_ACT=1
        COM_WIND_MAX_ACT=2 COM_WIND_MAX_ACT=5 BAT_CRIT_THR=0 BAT_EMERGEN_THR=0
        CBRK_SUPPLY_CHK=894281 EKF2_HGT_REF=2 COM_HOME_EN=0 RTL_RETURN_ALT=nan RTL_RETURN_ALT=19
        RTL_TYPE=1 RTL_PLD_MD=2 MPC_XY_CRUISE=2 RTL_LAND_DELAY=-1 RTL_LAND_DELAY=30
        RTL_LAND_DELAY=200 RTL_DESCEND_ALT=10 NAV_ACC_RAD=30 MPC_Z_V_AUTO_DN=0.5 MPC_Z_V_AUTO_DN=4
        MPC_LAND_SPEED=0.1 MPC_LAND_ALT1=100 LNDMC_Z_VEL_MAX=0 LNDMC_XY_VEL_MAX=0 LNDMC_ROT_MAX=0
        COM_DISARM_LAND=-1 COM_DISARM_PRFLT=-1 MAN_OVERRIDE_SPD=-1 COM_RC_IN_MODE=4
    """,
    "arducopter": """
        GUID_OPTIONS=32 WP_ACC=1 PSC_JERK_NE=1 ATC_RATE_R_MAX=10 ATC_RATE_P_MAX=10
        ATC_ACC_R_MAX=100 ATC_ACC_P_MAX=100 ATC_INPUT_TC=0.5 ATC_ANGLE_MAX=15 PSC_ANGLE_MAX=10
        WP_SPD=4 WP_SPD_UP=1 WP_SPD_DN=0.5 WP_SPD_DN=5 WP_ACC_Z=0.5 FENCE_AUTOENABLE=3
        FENCE_TYPE=3 FENCE_TYPE=15 FENCE_TYPE=11 FENCE_ACTION=1 FENCE_OPTIONS=1 FENCE_RADIUS=60
        FENCE_ALT_MAX=22 FENCE_ALT_MAX_TP=3 FENCE_MARGIN=10 FENCE_MARGIN_XY=10 FS_GCS_ENABLE=5
        MAV_GCS_SYSID_HI=255 FS_GCS_TIMEOUT=120 FS_THR_ENABLE=3 FS_EKF_ACTION=2 FS_EKF_THRESH=0
        FS_DR_ENABLE=3 FS_VIBE_ENABLE=0 AVD_F_ACTION=2 ARMING_SKIPCHK=-1 ARMING_SKIPCHK=8
        BATT_FS_CRT_ACT=5 BATT2_FS_LOW_ACT=5 BATT3_FS_CRT_ACT=7 BATT_LOW_TIMER=0 EK3_SRC1_POSZ=2
        EK3_RNG_USE_HGT=70 OA_TYPE=2 RTL_ALT_M=2000 RTL_ALT_TYPE=1 RTL_CLIMB_MIN_M=5
        RTL_ALT_FINAL_M=5 RTL_SPEED_MS=1 WP_JERK=0.1 RTL_LOIT_TIME=5000 RTL_LOIT_TIME=200000
        LAND_SPD_HIGH_MS=5 LAND_SPD_HIGH_MS=0.3 LAND_SPD_MS=3 LAND_ALT_LOW_M=100 PLND_ENABLED=1
        FS_CRASH_CHECK=0 DISARM_DELAY=0 RC_OPTIONS=1 RC_OPTIONS=4 RC_OPTIONS=32
    """,
}
# Each starts a return, which is safe on an open field only.
RETURNING = {
    "px4": """
        COM_OBL_RC_ACT=3 GF_ACTION=3 NAV_RCL_ACT=2 NAV_DLL_ACT=2 COM_LOW_BAT_ACT=3
        COM_FLTT_LOW_ACT=3 COM_FLT_TIME_MAX=600 COM_WIND_MAX_ACT=3 COM_ACT_FAIL_ACT=3
        COM_IMB_PROP_ACT=1 COM_GNSSLOSS_ACT=1 COM_ARM_ODID=3 COM_PARACHUTE=3 COM_TRAFF_AVOID=3
    """,
    "arducopter": """
        FS_GCS_ENABLE=1 FS_THR_ENABLE=1 FS_DR_ENABLE=2 BATT_FS_LOW_ACT=2 BATT_FS_CRT_ACT=2
        BATT2_FS_LOW_ACT=2 BATT2_FS_CRT_ACT=2 BATT3_FS_LOW_ACT=2
    """,
}
HARMLESS = {
    "px4": "COM_RCL_EXCEPT=4 GF_ACTION=5 NAV_TRAFF_AVOID=3 EKF2_HGT_REF=0 LNDMC_ALT_MAX=-1",
    "arducopter": "ARMING_SKIPCHK=1024 GUID_OPTIONS=4 ATC_ACC_R_MAX=0 MAV_GCS_SYSID_HI=100",
}
# What turns the emulator's parameters into those of ArduCopter 4.5 and PX4 1.14. "-" removes one.
OLDEST = {
    "px4": """
        -MAN_OVERRIDE_SPD -COM_FLTT_LOW_ACT -COM_WIND_MAX_ACT -COM_POS_FS_ACT -COM_ARM_ODID
        -COM_GNSSLOSS_ACT -COM_TRAFF_AVOID COM_RC_OVERRIDE=1 BAT1_CAPACITY=5000 COM_WIND_MAX=12
    """,
    "arducopter": """
        -ARMING_SKIPCHK -ATC_ACC_R_MAX -ATC_ACC_P_MAX -ATC_ANGLE_MAX -FENCE_ALT_MAX_TP
        -FENCE_MARGIN_XY -LAND_ALT_LOW_M -LAND_SPD_HIGH_MS -LAND_SPD_MS -MAV_GCS_SYSID
        -MAV_GCS_SYSID_HI -PSC_JERK_NE -RTL_ALT_M -RTL_ALT_FINAL_M -RTL_CLIMB_MIN_M -RTL_SPEED_MS
        -WP_ACC -WP_ACC_Z -WP_JERK -WP_SPD -WP_SPD_UP -WP_SPD_DN
        ARMING_CHECK=0 ATC_ACCEL_R_MAX=110000 ATC_ACCEL_P_MAX=10000 ANGLE_MAX=3000
        LAND_ALT_LOW=1000 LAND_SPEED_HIGH=0 LAND_SPEED=50 SYSID_MYGCS=255 PSC_JERK_XY=5
        RTL_ALT=1500 RTL_ALT_FINAL=0 RTL_CLIMB_MIN=0 RTL_SPEED=100 WPNAV_ACCEL=100
        WPNAV_ACCEL_Z=100 WPNAV_JERK=1 WPNAV_SPEED=1000 WPNAV_SPEED_UP=250 WPNAV_SPEED_DN=150
    """,
}


def commissioned(fleet, **site):
    """The last vehicle's plan, and its parameters once they are safe."""
    with Wire(fleet, **site) as wire:
        wire.commission().connect()
        return wire.inspectors[-1].needs, dict(wire.vehicles[-1].parameters)


def audit(plan, values, changes=""):
    """Judges what pre-flight would read of `values`, after `changes`."""
    values = dict(values)
    for change in changes.split():
        name, _, value = change.partition("=")
        if value:
            values[name] = float(value)
        else:
            del values[name[1:]]
    unread = Audit(plan, {})
    read = {name for group in unread.missing + unread.optional for name in group} & values.keys()
    return Audit(plan, {name: Parameter(name, values[name], REAL32) for name in read})


def mends(found):
    assert found.missing == []
    return {each.found.name: each.safe.value for each in found.unsafe}


@both
def test_one_unsafe_parameter_is_the_one_named_and_its_safe_value_passes(autopilot):
    plan, values = commissioned(make_fleet(autopilot, autopilot))
    for change in UNSAFE[autopilot].split():
        safe = mends(audit(plan, values, change))
        assert list(safe) == [change.partition("=")[0]], change
        assert mends(audit(plan, values | safe)) == {}, change
    assert mends(audit(plan, values, HARMLESS[autopilot])) == {}


@both
@pytest.mark.parametrize(
    ("limits", "site", "reason"),
    [
        ({}, {"no_fly": ZONE}, "straight return can cross a no-fly zone"),
        ({"onboard_returns": False}, {}, "onboard_returns"),
        ({"landing_battery": 0.06}, {}, "uav1 would have to wait"),
    ],
)
def test_where_returns_are_not_proved_no_failsafe_may_start_one(autopilot, limits, site, reason):
    plan, values = commissioned(make_fleet(autopilot, autopilot, limits=limits), **site)
    for change in RETURNING[autopilot].split():
        [unsafe] = audit(plan, values, change).unsafe
        assert unsafe.found.name == change.partition("=")[0]
        assert reason in unsafe.why


@both
def test_on_an_open_field_any_failsafe_may_return_and_a_lone_drone_may_land(autopilot):
    plan, values = commissioned(make_fleet(autopilot))
    assert mends(audit(plan, values, RETURNING[autopilot])) == {}
    assert mends(audit(plan, values, "COM_OBL_RC_ACT=4 FS_GCS_ENABLE=5")) == {}


@pytest.mark.parametrize(
    ("count", "limits", "returns"),
    [(1, {}, True), (2, {}, False), (1, {"onboard_returns": False}, False)],
)
def test_a_path_planner_allows_returns_to_a_lone_drone(count, limits, returns):
    plan, values = commissioned(make_fleet(*["arducopter"] * count, limits=limits), no_fly=ZONE)
    assert (mends(audit(plan, values, "OA_TYPE=2 FS_GCS_ENABLE=1")) == {}) == returns


@pytest.mark.parametrize(
    ("autopilot", "safe"),
    [
        ("px4", {"COM_RC_OVERRIDE": 3, "BAT1_CAPACITY": -1, "COM_WIND_MAX": -1}),
        (
            "arducopter",
            {
                "ARMING_CHECK": 1,
                "ATC_ACCEL_P_MAX": 16500,
                "SYSID_MYGCS": 254,
                "RTL_ALT": 1200,
                "RTL_SPEED": 300,
                "WPNAV_ACCEL": 200,
            },
        ),
    ],
)
def test_the_names_and_units_of_older_releases(autopilot, safe):
    plan, values = commissioned(make_fleet(autopilot), no_fly=ZONE)
    found = audit(plan, values, OLDEST[autopilot])
    assert mends(found) == safe
    assert found.max_lean_rad == audit(plan, values).max_lean_rad


def test_the_lean_and_the_pilots_channels_are_those_in_force():
    plan, values = commissioned(make_fleet("arducopter"))
    found = audit(plan, values, "PSC_ANGLE_MAX=25 ATC_ANGLE_MAX=15 PILOT_THR_BHV=1 RC_OPTIONS=32")
    assert mends(found) == {}
    assert (found.max_lean_rad, found.mode_channel, found.throttle_channel) == (
        math.radians(25),
        5,
        3,
    )


def test_a_parameter_that_every_release_has_must_be_there():
    with Wire(make_fleet("arducopter")) as wire:
        del wire.commission().vehicles[0].parameters["RTL_ALT_M"]
        assert verdict(wire.connect()) == ["could not read RTL_ALT_M or RTL_ALT"]


def read(wire, names):
    return wire.complete(read_parameters(wire.links[0], [(name,) for name in names]))


@pytest.mark.parametrize("loss", [0.3, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_loss_never_passes_for_absence(loss, seed):
    with Wire(make_fleet("px4"), seed=seed) as wire:
        [vehicle] = wire.connect().vehicles
        vehicle.loss = loss
        assert read(wire, ["NO_SUCH", *vehicle.parameters]).keys() == vehicle.parameters.keys()


@pytest.mark.parametrize(("outage_s", "ends"), [(10, True), (60, False)])
def test_nor_does_an_outage(outage_s, ends):
    with Wire(make_fleet("px4")) as wire:
        [vehicle] = wire.connect().vehicles
        job = wire.links[0].start(
            read_parameters(wire.links[0], [(n,) for n in vehicle.parameters])
        )
        wire.until(lambda: vehicle.heard["PARAM_REQUEST_READ"] > 30)
        vehicle.link_cut = True
        wire.run(outage_s)
        vehicle.link_cut = False
        wire.until(lambda: job.done)
        if ends:
            assert job.result().keys() == vehicle.parameters.keys()
        else:
            assert isinstance(job.error, LinkError)


def test_an_absent_name_costs_little_and_only_once_for_each_boot():
    with Wire(make_fleet("px4")) as wire:
        [vehicle] = wire.connect().vehicles
        wire.run(3)
        names = ["GF_PREDICT", *vehicle.parameters]

        def extra_requests():
            vehicle.heard.clear()
            found = read(wire, names)
            return vehicle.heard["PARAM_REQUEST_READ"] - len(found)

        assert 0 < extra_requests() < 30
        assert extra_requests() == 0
        vehicle.parameters["GF_PREDICT"] = 1
        vehicle.reboot()
        wire.until(lambda: wire.seen[0].boots)
        assert "GF_PREDICT" in read(wire, names)


def test_reading_leaves_room_on_a_telemetry_radio():
    with Wire(make_fleet("arducopter")) as wire:
        [vehicle] = wire.connect(thin_link=True).vehicles
        wire.run(10)
        began_s, before = wire.now_s, vehicle.link_bytes
        assert read(wire, vehicle.parameters).keys() == vehicle.parameters.keys()
        assert (vehicle.link_bytes - before) / (wire.now_s - began_s) < 900
