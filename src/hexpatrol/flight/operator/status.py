"""What an operator knows of a vehicle, from the last beacon that was heard."""

import math
from typing import NamedTuple

from hexpatrol.flight.beacon import SILENCE_S, UNKNOWN_AGE_S, Beacon, State
from hexpatrol.flight.link import Vector
from hexpatrol.flight.reasons import Code, Reason

STALE_S = 2 * SILENCE_S


class Heard(NamedTuple):
    beacon: Beacon
    mode_name: str
    time_s: float  # on the listener's clock
    link_age_s: float = 0.0  # since the node had heard its vehicle
    gps_trouble: str = ""


class VehicleStatus(NamedTuple):
    """One vehicle now. What is not known is None.

    Attributes:
        name: As in the fleet file.
        state: None while its node is silent.
        code: Why it is in that state. Decide on this, not on `reason`.
        reason: The same in words.
        mode: The autopilot's own name for its mode.
        waits_for: What ends the state, in words.
        alert: What an operator should look at now, in words.
        leaves_in_s: Seconds until its battery sends it home, while it is on duty.
        position_m: Metres east, north and up, in the `map` frame.
        speed_m_s: Over the ground, in m/s.
        battery: Charge, from 0 to 1.
        pose_age_s: How many seconds old the position is.
        link_ok: Whether its node hears the vehicle.
        gps_trouble: What is wrong with its position, in words, or "" if nothing is.
    """

    name: str
    state: State | None
    code: Code
    reason: str
    mode: str | None = None
    waits_for: str | None = None
    alert: str | None = None
    leaves_in_s: float | None = None
    position_m: Vector | None = None
    speed_m_s: float | None = None
    battery: float | None = None
    pose_age_s: float | None = None
    link_ok: bool | None = None
    gps_trouble: str | None = None


def vehicle_status(name: str, heard: Heard | None, now_s: float) -> VehicleStatus:
    if heard is None:
        return VehicleStatus(name, None, Code.NOT_HEARD, str(Reason(Code.NOT_HEARD)))
    beacon, silent_s = heard.beacon, now_s - heard.time_s
    if silent_s > STALE_S:
        reason = Reason(Code.FELL_SILENT, f"{silent_s:.0f} s ago, in {beacon.state.value}")
        status = VehicleStatus(name, None, reason.code, str(reason))
    else:
        status = VehicleStatus(
            name,
            beacon.state,
            beacon.code,
            beacon.reason,
            heard.mode_name,
            beacon.waits_for,
            beacon.alert or None,
            max(beacon.slack_s, 0.0) if beacon.on_duty else None,
            link_ok=(link_ok := heard.link_age_s <= STALE_S),
            gps_trouble=heard.gps_trouble if link_ok else None,
        )
    if beacon.pose_age_s >= UNKNOWN_AGE_S:
        return status
    return status._replace(
        position_m=beacon.position,
        speed_m_s=math.hypot(*beacon.velocity[:2]),
        battery=beacon.battery,
        pose_age_s=beacon.pose_age_s + silent_s,
    )
