"""The parameters that ArduCopter needs, and why."""

import math

from hexpatrol.flight.link import GRAVITY_M_S2
from hexpatrol.flight.mavlink.profiles import commander_id
from hexpatrol.flight.preflight.geofence import MARGIN_M
from hexpatrol.flight.preflight.rules.audit import (
    EMPTY,
    HEADROOM_M,
    HEIGHT,
    LANDS,
    NO_POSITION,
    NODE_DIES,
    OWN_LAYER,
    OWN_PAD,
    RADIO,
    SETS_OFF,
    TRAFFIC,
    Findings,
)
from hexpatrol.flight.returns import FAILSAFE_DELAY_S

_ACCELERATION = "WP_ACC|WPNAV_ACCEL*100"
_DESCENT = "WP_SPD_DN|WPNAV_SPEED_DN*100"
_CEILING, _CIRCLE, _POLYGONS, _FLOOR = 1, 2, 4, 8  # FENCE_TYPE
# Barometer, compass, GPS, inertial sensors, parameters, battery and system.
_ARMING_CHECKS = sum(1 << bit for bit in (1, 2, 3, 4, 5, 8, 13))


def check(audit: Findings) -> None:
    _path_planner(audit)  # first, since it can allow returns
    for rules in (_braking, _fence, _link_loss, _failsafes, _battery, _return, _landing, _pilot):
        rules(audit)


def _path_planner(audit: Findings) -> None:
    needs = audit.needs
    if needs.may_return and not needs.alone:
        audit.one_of("OA_TYPE?", (0,), "its team-mates count on a straight return")
    elif needs.alone and needs.needs_detour:
        audit.may_return = audit.value("OA_TYPE?") in (2, 3)  # Dijkstra's steers round the zones


def _braking(audit: Findings) -> None:
    airframe, spacing_m = audit.needs.airframe, audit.needs.limits.layer_spacing_m
    audit.drops_setpoints("GUID_TIMEOUT")
    audit.bits("GUID_OPTIONS", "it must hold the velocity that we ask for", off=1 << 5)
    audit.brakes(_ACCELERATION, "PSC_JERK_NE|PSC_JERK_XY")
    _attitude(audit)
    audit.keeps_up("WP_SPD|WPNAV_SPEED*100", "WP_SPD_UP|WPNAV_SPEED_UP*100", _DESCENT)
    fastest_m_s = max(airframe.climb_m_s, airframe.descent_m_s)
    why = "a climb must stop within half the space between layers"
    audit.at_least("WP_ACC_Z|WPNAV_ACCEL_Z*100", fastest_m_s**2 / spacing_m, why)


def _attitude(audit: Findings) -> None:
    """The position controller lowers its jerk to what roll and pitch can follow."""
    why, jerk_m_s3 = audit.slow_to_brake, audit.least_jerk_m_s3
    snap_m_s4 = 4 * jerk_m_s3**2 / audit.needs.airframe.braking_m_s2
    for axis in "RP":
        for names, needed in (
            (f"ATC_RATE_{axis}_MAX", jerk_m_s3),
            (f"ATC_ACC_{axis}_MAX|ATC_ACCEL_{axis}_MAX*100", snap_m_s4),
        ):
            degrees = math.ceil(math.degrees(needed / GRAVITY_M_S2))
            audit.at_least(names, degrees, why, off=audit.value(names) == 0)
    longest_s = audit.needs.airframe.reaction_s / 3
    audit.within("ATC_INPUT_TC", 0, longest_s, math.floor(100 * longest_s) / 100, why)

    general, own = "ATC_ANGLE_MAX|ANGLE_MAX*100", "PSC_ANGLE_MAX"
    has_own = audit.value(own) > 0
    audit.leans(own, off=not has_own)
    audit.leans(general, off=has_own)
    audit.max_lean_rad = math.radians(audit.value(own if has_own else general)) or None


def _fence(audit: Findings) -> None:
    needs = audit.needs
    audit.one_of("FENCE_ENABLE", (1,), "an uploaded fence does nothing until it is enabled")
    audit.one_of("FENCE_AUTOENABLE?", (0,), "it would switch the fence on and off by itself")
    audit.bits("FENCE_TYPE", "the polygon fence must be on", on=_POLYGONS)
    audit.bits("FENCE_TYPE", "a floor would stop our descents", off=_FLOOR)
    # FS_OPTIONS does not shield a landing from the fence's action.
    audit.one_of("FENCE_ACTION", (2,), "a breach must end the flight, and never undo a landing")
    audit.bits("FENCE_OPTIONS?", "a breach must not lock the pilot out", off=1)
    kinds = int(audit.value("FENCE_TYPE"))
    audit.reaches("FENCE_RADIUS", needs.reach_m + MARGIN_M, off=not kinds & _CIRCLE)
    top_m = needs.return_height_m + HEADROOM_M
    audit.reaches("FENCE_ALT_MAX", top_m, off=not kinds & _CEILING)
    why = "its ceiling must count from its pad"
    audit.require("FENCE_ALT_MAX_TP?", lambda frame: frame == 1 or not kinds & _CEILING, 1, why)
    why = "it keeps this far from the fence, which would hold it off its layer or its way"
    audit.within("FENCE_MARGIN", 0, min(needs.limits.fence_margin_m, HEADROOM_M - 1), 2, why)
    audit.within("FENCE_MARGIN_XY?", 0, needs.limits.fence_margin_m, 0, why)


def _link_loss(audit: Findings) -> None:
    audit.ends_all_flights("FS_GCS_ENABLE", 1, 5, NODE_DIES)
    own_id = commander_id(audit.needs.vehicle.system_id or 0)
    why = "the link-loss failsafe must watch our heartbeat, not a ground station's"
    audit.one_of("MAV_GCS_SYSID|SYSID_MYGCS", (own_id,), why)
    audit.within("MAV_GCS_SYSID_HI?", 0, own_id, 0, why)
    audit.within("FS_GCS_TIMEOUT", 2, FAILSAFE_DELAY_S, 5, NODE_DIES)
    audit.ends_all_flights("FS_THR_ENABLE", 1, 3, RADIO, 0)


def _failsafes(audit: Findings) -> None:
    audit.bits("FS_OPTIONS", "a failsafe must not undo a landing or overrule the pilot", on=8 | 16)
    audit.one_of("FS_EKF_ACTION", (1, 3), NO_POSITION)
    audit.within("FS_EKF_THRESH", 0.1, 1, 0.8, NO_POSITION)
    audit.ends_flight("FS_DR_ENABLE", 2, 1, NO_POSITION, 0)
    audit.one_of("FS_VIBE_ENABLE", (1,), "heavy vibration would make it climb through the layers")
    audit.one_of("AVD_F_ACTION?", (1, 0), TRAFFIC)
    why = "its checks of sensors, parameters and battery must run before it arms"
    names = "ARMING_SKIPCHK|ARMING_CHECK"
    if audit.spelling(names) == "ARMING_CHECK":
        every = _ARMING_CHECKS
        audit.require(names, lambda on: bool(int(on) & 1) or int(on) & every == every, 1, why)
    else:
        audit.require(names, lambda skipped: not int(skipped) & _ARMING_CHECKS, 0, why)


def _battery(audit: Findings) -> None:
    audit.ends_flight("BATT_FS_LOW_ACT", 2, 1, EMPTY)
    audit.ends_flight("BATT_FS_CRT_ACT", 2, 1, EMPTY, 0)
    for pack in ("BATT2", "BATT3"):
        audit.ends_flight(f"{pack}_FS_LOW_ACT?", 2, 1, EMPTY, 0)
        audit.ends_flight(f"{pack}_FS_CRT_ACT?", 2, 1, EMPTY, 0)
    cells, counts_charge = (
        audit.needs.airframe.battery_cells or 0,
        audit.value("BATT_LOW_MAH") > 0,
    )
    audit.require(
        "BATT_LOW_VOLT",
        lambda volts: counts_charge or volts >= 3.2 * cells,
        3.45 * cells,
        f"{cells} cells are empty before they fall that low",
    )
    audit.require("BATT_LOW_TIMER", lambda seconds: counts_charge or 0 < seconds <= 20, 10, EMPTY)


def _return(audit: Findings) -> None:
    audit.measures_height("EK3_SRC1_POSZ", (1, 3), gps=3)
    audit.within("EK3_RNG_USE_HGT", -1, 0, -1, HEIGHT)
    audit.returns_on_layer("RTL_ALT_M|RTL_ALT*100")
    audit.returns_without_cone("RTL_CONE_SLOPE")
    audit.one_of("RTL_ALT_TYPE", (0,), OWN_LAYER)
    audit.one_of("RTL_CLIMB_MIN_M|RTL_CLIMB_MIN", (0,), OWN_LAYER)
    audit.one_of("RTL_ALT_FINAL_M|RTL_ALT_FINAL", (0,), LANDS)
    speed = "RTL_SPEED_MS|RTL_SPEED*100"
    audit.returns_briskly(speed, off=audit.value(speed) == 0)  # zero stands for WP_SPD
    audit.at_least("WP_JERK|WPNAV_JERK", 1, SETS_OFF)
    audit.waits_over_pad("RTL_LOIT_TIME*1000")


def _landing(audit: Findings) -> None:
    own = "LAND_SPD_HIGH_MS|LAND_SPEED_HIGH*100"
    audit.descends(own if audit.value(own) > 0 else _DESCENT)
    audit.touches_down("LAND_SPD_MS|LAND_SPEED*100", "LAND_ALT_LOW_M|LAND_ALT_LOW*100")
    audit.one_of("PLND_ENABLED?", (0,), OWN_PAD)
    audit.one_of("FS_CRASH_CHECK", (1,), "its motors must stop if it topples on landing")
    audit.disarms_unflown("DISARM_DELAY")


def _pilot(audit: Findings) -> None:
    audit.bits("RC_OPTIONS", "it must hear the pilot's radio, and notice its loss", off=1 | 4)
    # With the stick down, a takeover descends. It still checks the stick in the pilot's modes.
    sprung = int(audit.value("PILOT_THR_BHV")) & 1  # this lifts the same check
    why = "it must arm with the throttle stick at the middle, where a takeover holds its height"
    audit.bits("RC_OPTIONS", why, off=0 if sprung else 1 << 5)
    audit.mode_channel = int(audit.value("FLTMODE_CH"))
    audit.throttle_channel = int(audit.value("RCMAP_THROTTLE"))
