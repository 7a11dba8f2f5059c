"""The parameters that ArduCopter needs, and why."""

import math

from hexpatrol.flight.mavlink.profiles import commander_id
from hexpatrol.flight.preflight.geofence import MARGIN_M
from hexpatrol.flight.preflight.rules.audit import (
    BREACH,
    EMPTY,
    HEADROOM_M,
    LANDS,
    NODE_DIES,
    OWN_LAYER,
    RADIO,
    Findings,
)


def check(audit: Findings) -> None:
    plan = audit.plan
    if not plan.may_return:  # Dijkstra's planner steers the return around the fence's zones
        audit.may_return = audit.value("OA_TYPE", optional=True) in (2, 3)
    audit.ends_flight("FS_GCS_ENABLE", 1, 5, NODE_DIES)
    audit.one_of(
        "MAV_GCS_SYSID|SYSID_MYGCS",
        (commander_id(plan.vehicle.system_id or 0),),
        "the link-loss failsafe must watch our heartbeat, not a ground station's",
    )
    audit.within("FS_GCS_TIMEOUT", 2, 10, 5, NODE_DIES)
    audit.bits("FS_OPTIONS", 8 | 16, "a failsafe must not undo a landing or overrule the pilot")
    audit.drops_setpoints("GUID_TIMEOUT")
    audit.one_of("FS_EKF_ACTION", (1, 3), "it must land when it loses its position")
    audit.ends_flight("FS_THR_ENABLE", 1, 3, RADIO, 0)
    _arducopter_battery(audit)
    audit.one_of("FENCE_ENABLE", (1,), "an uploaded fence does nothing until it is enabled")
    audit.bits("FENCE_TYPE", 4, "the polygon fence must be on")
    audit.ends_flight("FENCE_ACTION", 1, 2, BREACH)
    kinds = int(audit.value("FENCE_TYPE"))
    audit.reaches("FENCE_ALT_MAX", plan.vehicle.return_height_m + HEADROOM_M, off=not kinds & 1)
    audit.reaches("FENCE_RADIUS", plan.reach_m + MARGIN_M, off=not kinds & 2)
    audit.returns_on_layer("RTL_ALT_M|RTL_ALT", 1 if audit.has("RTL_ALT_M") else 100)
    audit.one_of("RTL_ALT_TYPE", (0,), OWN_LAYER)
    audit.one_of("RTL_CLIMB_MIN_M|RTL_CLIMB_MIN", (0,), OWN_LAYER)
    audit.one_of("RTL_ALT_FINAL_M|RTL_ALT_FINAL", (0,), LANDS)
    per_degree = 1 if audit.has("ATC_ANGLE_MAX") else 100
    audit.max_lean_rad = math.radians(audit.value("ATC_ANGLE_MAX|ANGLE_MAX") / per_degree) or None
    audit.mode_channel = int(audit.value("FLTMODE_CH"))
    audit.throttle_channel = int(audit.value("RCMAP_THROTTLE"))


def _arducopter_battery(audit: Findings) -> None:
    audit.ends_flight("BATT_FS_LOW_ACT", 2, 1, EMPTY)
    audit.ends_flight("BATT_FS_CRT_ACT", 2, 1, EMPTY, 0)
    cells, counts_charge = audit.plan.airframe.battery_cells or 0, audit.value("BATT_LOW_MAH") > 0
    audit.require(
        "BATT_LOW_VOLT",
        lambda volts: counts_charge or volts >= 3.2 * cells,
        round(3.45 * cells, 2),
        f"{cells} cells are empty before they fall that low",
    )
