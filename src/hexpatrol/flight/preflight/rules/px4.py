"""The parameters that PX4 needs, and why."""

import math

from hexpatrol.flight.preflight.geofence import MARGIN_M
from hexpatrol.flight.preflight.rules.audit import (
    BREACH,
    EMPTY,
    HEADROOM_M,
    LANDS,
    NODE_DIES,
    RADIO,
    Findings,
)


def check(audit: Findings) -> None:
    plan = audit.plan
    audit.ends_flight("COM_OBL_RC_ACT", 3, 4, NODE_DIES)
    audit.drops_setpoints("COM_OF_LOSS_T")
    audit.ends_flight("GF_ACTION", 3, 5, BREACH)
    audit.ends_flight("COM_LOW_BAT_ACT", 3, 2, EMPTY)
    audit.ends_flight("NAV_RCL_ACT", 2, 3, RADIO)
    audit.ends_flight("NAV_DLL_ACT", 2, 3, "losing a ground station must not strand it", 0)
    audit.returns_on_layer("RTL_RETURN_ALT", 1)
    audit.one_of("RTL_TYPE", (0,), "it must return to its own pad")
    audit.within("RTL_LAND_DELAY", 0, 30, 0, LANDS)
    for name, metres in (
        ("GF_MAX_HOR_DIST", plan.reach_m + MARGIN_M),
        ("GF_MAX_VER_DIST", plan.vehicle.return_height_m + HEADROOM_M),
    ):
        audit.reaches(name, metres, off=audit.value(name) == 0)
    sticks = "moving the sticks must give the pilot control"
    if audit.has("MAN_OVERRIDE_SPD"):
        audit.within("MAN_OVERRIDE_SPD", 0, math.inf, 1, sticks)
    else:
        audit.bits("COM_RC_OVERRIDE|MAN_OVERRIDE_SPD", 3, sticks)
    audit.max_lean_rad = math.radians(audit.value("MPC_TILTMAX_AIR")) or None
    audit.mode_channel = int(audit.value("RC_MAP_FLTMODE"))
    audit.throttle_channel = int(audit.value("RC_MAP_THROTTLE"))
