"""Whether a vehicle that we steer should go on: its battery, the wind, its heights, its relief."""

import math

from hexpatrol.flight.beacon import Beacon, State
from hexpatrol.flight.link import Vector
from hexpatrol.flight.reasons import Code, Reason
from hexpatrol.flight.returns import RETURN_M_S
from hexpatrol.flight.safety.battery import Reserve
from hexpatrol.flight.safety.drone import Drone
from hexpatrol.flight.safety.sortie import Goal

_LANDING_S = 12.0
_LEAST_HEADWAY_M_S = 1.0
_GALE_S = 15.0
# Of the layer spacing, what must be left when the height sources drift: to alert, and to return.
_WARY_M, _LEAST_M = 5.0, 3.0


def mind_fitness(drone: Drone, own: Beacon) -> None:
    sortie = drone.sortie
    _mind_battery(drone)
    unfit = _gale(drone) or _height_drift(drone)
    if drone.seen.throttle_down:
        drone.alert(Reason(Code.THROTTLE_DOWN))
    if sortie.goal is not Goal.PATROL:
        return
    if unfit:
        drone.retire(unfit)
    elif own.on_station and (reason := sortie.rotation.reason_to_leave(own, drone.now_s)):
        drone.retire(reason)


def way_home_s(drone: Drone, place: Vector) -> tuple[float, float]:
    """From a place over the floor to touch-down on the pad: in this wind, and in a calm."""
    sortie, airframe, (x, y, z) = drone.sortie, drone.airframe, place
    height_m = max(z, sortie.level_m) - drone.vehicle.pad.height_m
    height_m += drone.airspace.pad_floors_m[drone.index]
    down_s = height_m / airframe.descent_m_s + _LANDING_S
    legs_m = drone.airspace.legs_home_m(drone.index, (x, y))
    if contour := sortie.navigator.contour:
        down_s += contour.delay_s(legs_m, drone.pad)
    calm_s = sum(math.hypot(*leg) for leg in legs_m) / airframe.max_speed_m_s
    return sortie.wind.seconds_over(legs_m, airframe.max_speed_m_s) + down_s, calm_s + down_s


def _mind_battery(drone: Drone) -> None:
    sortie, battery = drone.sortie, drone.senses.battery
    home_s, calm_s = way_home_s(drone, drone.place)
    slack_s, urgent, _ = battery.reserve(home_s)
    # However bad the wind, it may drop: fly on for as long as a calm would bring it home.
    reserve = Reserve(slack_s, urgent, battery.reserve(calm_s).stranded)
    sortie.reserve, sortie.navigator.urgent = reserve, reserve.urgent
    if reserve.stranded and sortie.goal is not Goal.LAND and drone.state is not State.DESCEND:
        drone.pursue(Goal.LAND, Reason(Code.STRANDED, f"{battery.charge:.0%}"))
        drone.alert(sortie.why)
    elif sortie.goal in (Goal.PATROL, Goal.HOLD) and (
        reserve.urgent or (reserve.slack_s <= 0 and not sortie.held_low)
    ):
        detail = f"{battery.charge:.0%}: the reserve for {home_s:.0f} s home"
        drone.pursue(Goal.HOME, Reason(Code.RESERVE, detail))


def _gale(drone: Drone) -> Reason | None:
    sortie = drone.sortie
    headway_m_s = sortie.wind.headway_m_s
    if not sortie.wind.measured or headway_m_s >= RETURN_M_S:
        sortie.gale_since_s = None
        return None
    if sortie.gale_since_s is None:
        sortie.gale_since_s = drone.now_s
    if drone.now_s - sortie.gale_since_s < _GALE_S:
        return None
    reason = Reason(Code.TOO_WINDY, f"{max(0.0, headway_m_s):.1f}")
    drone.alert(reason)
    return reason if headway_m_s < _LEAST_HEADWAY_M_S else None


def _height_drift(drone: Drone) -> Reason | None:
    drift_m = drone.seen.height_drift_m
    left_m = drone.limits.layer_spacing_m - drift_m
    if left_m >= _WARY_M:
        return None
    reason = Reason(Code.HEIGHT_DRIFT, f"{drift_m:.1f}")
    drone.alert(reason)
    return reason if left_m < _LEAST_M else None
