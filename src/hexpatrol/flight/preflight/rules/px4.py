"""The parameters that PX4 needs, and why."""

import math

from hexpatrol.flight.preflight.geofence import MARGIN_M
from hexpatrol.flight.preflight.rules.audit import (
    BREACH,
    EMPTY,
    HEADROOM_M,
    HEIGHT,
    NO_POSITION,
    NODE_DIES,
    OWN_PAD,
    RADIO,
    TRAFFIC,
    Findings,
)
from hexpatrol.flight.returns import FAILSAFE_DELAY_S

_SUPPLY_CHECK_OFF = 894281


def check(audit: Findings) -> None:
    for rules in (
        _braking,
        _fence,
        _failsafes,
        _battery,
        _other_returns,
        _return,
        _landing,
        _pilot,
    ):
        rules(audit)


def _braking(audit: Findings) -> None:
    audit.one_of("MAV_FWDEXTSP", (1,), "it would ignore our set-points")
    audit.drops_setpoints("COM_OF_LOSS_T")
    # Offboard passes our velocity straight to this gain, the inverse of a time constant.
    audit.at_least("MPC_XY_VEL_P_ACC", 1 / audit.needs.airframe.reaction_s, audit.slow_to_brake)
    audit.brakes("MPC_ACC_HOR", "MPC_JERK_AUTO")  # once a failsafe has taken over
    audit.leans("MPC_TILTMAX_AIR")
    audit.max_lean_rad = math.radians(audit.value("MPC_TILTMAX_AIR")) or None
    audit.keeps_up("MPC_XY_VEL_MAX", "MPC_Z_VEL_MAX_UP", "MPC_Z_VEL_MAX_DN")


def _fence(audit: Findings) -> None:
    needs = audit.needs
    audit.ends_flight("GF_ACTION", 3, 5, BREACH)
    audit.one_of("GF_PREDICT?", (0,), "it would take our approach to the edge for a breach")
    top_m = needs.return_height_m + HEADROOM_M
    for names, metres in (
        ("GF_MAX_HOR_DIST", needs.reach_m + MARGIN_M),
        ("GF_MAX_VER_DIST", top_m),
        ("LNDMC_ALT_MAX?", top_m),
    ):
        audit.reaches(names, metres, off=audit.value(names) <= 0)


def _failsafes(audit: Findings) -> None:
    audit.ends_all_flights("COM_OBL_RC_ACT", 3, 4, NODE_DIES)
    audit.ends_all_flights("NAV_RCL_ACT", 2, 3, RADIO)
    audit.ends_all_flights("NAV_DLL_ACT", 2, 3, "losing a ground station must not strand it", 0)
    why = "it would take our question for a ground station for too long"
    audit.within("COM_DL_LOSS_T", 0, 30 if audit.value("NAV_DLL_ACT") else math.inf, 10, why)
    longest_s = FAILSAFE_DELAY_S - audit.needs.limits.coast_s
    audit.within("COM_FAIL_ACT_T", 0, longest_s, 5, "it hovers this long before a failsafe acts")
    audit.one_of("COM_POS_FS_ACT?", (0,), NO_POSITION)
    audit.within("COM_POS_FS_EPH", 1, 10, 5, NO_POSITION)
    # It returns by a command of its own, which ends a landing.
    audit.one_of("NAV_TRAFF_AVOID", (1, 0, 3), TRAFFIC)
    audit.ends_flight("COM_ACT_FAIL_ACT", 3, 2, "it must not hover on a failed motor", 0, 4)
    audit.ends_all_flights("COM_WIND_MAX_ACT?", 3, 5, "wind must not strand or drop it", 0, 1)


def _battery(audit: Findings) -> None:
    audit.ends_flight("COM_LOW_BAT_ACT", 3, 2, EMPTY)
    audit.at_least("BAT_CRIT_THR", 0.05, EMPTY)
    audit.at_least("BAT_EMERGEN_THR", 0.03, EMPTY)
    why = "it switches the battery failsafe off"
    audit.require("CBRK_SUPPLY_CHK", lambda key: key != _SUPPLY_CHECK_OFF, 0, why)


def _other_returns(audit: Findings) -> None:
    """Where returns are forbidden, no rarer failsafe may start one either."""
    if audit.may_return:
        return
    for names, returns, instead in (
        ("COM_FLTT_LOW_ACT?", 3, 1),
        ("COM_IMB_PROP_ACT?", 1, 2),
        ("COM_GNSSLOSS_ACT?", 1, 2),
        ("COM_ARM_ODID?", 3, 4),
        ("COM_PARACHUTE", 3, 4),
        ("COM_TRAFF_AVOID?", 3, 4),
    ):
        audit.only_safe_returns(names, returns, instead)
    # These start a return whose action cannot be chosen: the last two in 1.14 only.
    for names, action in (
        ("COM_FLT_TIME_MAX", ""),
        ("COM_WIND_MAX", audit.spelling("COM_WIND_MAX_ACT?")),
        ("BAT1_CAPACITY?", audit.spelling("COM_FLTT_LOW_ACT?")),
    ):
        why = f"it starts a return, but {audit.needs.return_refusal}"
        audit.within(names, -math.inf, math.inf if action else 0, -1, why)


def _return(audit: Findings) -> None:
    needs = audit.needs
    audit.measures_height("EKF2_HGT_REF", (1, 0), gps=1)
    audit.one_of("COM_HOME_EN", (1,), "its return and its fence need a home on its pad")
    audit.returns_on_layer("RTL_RETURN_ALT")
    audit.returns_without_cone("RTL_CONE_ANG")
    if not needs.relief.plain:  # the conditional use ends below our clearance
        audit.one_of("EKF2_RNG_CTRL?", (1, 0), HEIGHT)
    audit.one_of("RTL_TYPE", (0,), "it must return to its own pad")
    audit.one_of("RTL_PLD_MD", (0,), OWN_PAD)
    audit.returns_briskly("MPC_XY_CRUISE")
    audit.waits_over_pad("RTL_LAND_DELAY")
    if needs.return_wait_s:
        why = "it descends to this height before it waits, and must wait on its layer"
        audit.at_least("RTL_DESCEND_ALT", audit.value("RTL_RETURN_ALT"), why)
    if needs.may_return and not (needs.alone and needs.relief.plain):
        # It starts down this far from the pad.
        audit.within("NAV_ACC_RAD", 0.5, 10, 2, OWN_PAD)


def _landing(audit: Findings) -> None:
    audit.descends("MPC_Z_V_AUTO_DN")
    audit.touches_down("MPC_LAND_SPEED", "MPC_LAND_ALT1")
    for name, least in (("LNDMC_Z_VEL_MAX", 0.1), ("LNDMC_XY_VEL_MAX", 0.5), ("LNDMC_ROT_MAX", 5)):
        audit.at_least(name, least, "it might never notice that it has landed")
    audit.within("COM_DISARM_LAND", 0.1, 10, 2, "its motors must stop once it has landed")
    audit.disarms_unflown("COM_DISARM_PRFLT")


def _pilot(audit: Findings) -> None:
    sticks = "moving the sticks must give the pilot control"
    names = "MAN_OVERRIDE_SPD|COM_RC_OVERRIDE"
    if audit.spelling(names) == "COM_RC_OVERRIDE":
        audit.bits(names, sticks, on=3)
    else:
        audit.within(names, 0, math.inf, 1, sticks)
    audit.require("COM_RC_IN_MODE", lambda mode: mode != 4, 3, sticks)
    audit.mode_channel = int(audit.value("RC_MAP_FLTMODE"))
    audit.throttle_channel = int(audit.value("RC_MAP_THROTTLE"))
