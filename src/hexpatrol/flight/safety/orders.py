"""What an operator's order does in each state."""

from hexpatrol.flight.beacon import ON_GROUND, WAITING, Order, State
from hexpatrol.flight.link import Request
from hexpatrol.flight.reasons import Answer, Code, Reason, accept, refuse
from hexpatrol.flight.safety.drone import Drone
from hexpatrol.flight.safety.handover import take_back, why_not_ours
from hexpatrol.flight.safety.launching import Launching
from hexpatrol.flight.safety.sortie import Goal

_GOALS = {
    Order.HOLD: Goal.HOLD,
    Order.RESUME: Goal.PATROL,
    Order.RETURN: Goal.HOME,
    Order.LAND: Goal.LAND,
}
_PURSUING = {
    Goal.HOLD: Code.HOLDING,
    Goal.PATROL: Code.PATROLLING,
    Goal.HOME: Code.FLYING_HOME,
    Goal.LAND: Code.LANDING_HERE,
}


def obey(drone: Drone, launching: Launching, order: Order, named: bool) -> Answer:
    """Only a `resume` that `named` the vehicle takes it from a pilot or a failsafe."""
    takes_back = order is Order.RESUME and named
    stops_motors = order is Order.KILL and drone.seen.touched_down
    if drone.state is State.OVERRIDDEN and not (takes_back or stops_motors):
        return refuse(Code.NOT_OURS, str(drone.reason))
    if drone.state in ON_GROUND:
        return _on_ground(drone, launching, order)
    if order is Order.KILL:
        drone.request(Request.KILL)
        drone.started = False
        drone.set_goal(Goal.LAND, Reason(Code.KILLED))
        drone.enter(State.LANDING, Reason(Code.KILLED))
        return accept(Code.STOPPING_MOTORS)
    return _in_flight(drone, order)


def _on_ground(drone: Drone, launching: Launching, order: Order) -> Answer:
    if order is Order.RESUME:
        until = "needed" if drone.state in WAITING else "it is released"
        return accept(Code.STAYS_DOWN_UNTIL, until)
    if order not in (Order.START, Order.RELEASE):
        drone.started &= order is Order.HOLD
        if order is Order.KILL:  # its motors may run without our having heard
            drone.request(Request.KILL)
        if drone.state in WAITING:
            launching.withdraw(f"ordered to {order.value}")
            return accept(Code.STOOD_DOWN)
        return accept(Code.STAYS_DOWN)
    if drone.closing:
        return refuse(Code.SHUTTING_DOWN)
    if order is Order.START and drone.vehicle.spare:
        drone.started = True
        return accept(Code.SPARE)
    if drone.state is State.GROUNDED:
        drone.senses.battery.replace()
        drone.senses.battery.update(drone.seen.battery, False, drone.now_s)
        if problems := launching.objections():
            return refuse(Code.NO_GO, "; ".join(problems))
        drone.begin_sortie()
        drone.enter(State.CHECKING, Reason(Code.ORDERED, order.value))
    drone.started |= order is Order.START
    return accept(Code.CHECKING)


def _in_flight(drone: Drone, order: Order) -> Answer:
    if order in (Order.START, Order.RELEASE):
        return refuse(Code.ALREADY_FLYING)
    if refusal := _refusal(drone, order):
        return refusal
    sortie, goal, reason = drone.sortie, _GOALS[order], Reason(Code.ORDERED, order.value)
    if order is not Order.RESUME:
        drone.started &= order is Order.HOLD
    elif drone.closing or sortie.retired:
        goal, reason = Goal.HOME, sortie.retired or reason
    else:
        drone.started, sortie.unanswered_s = True, 0.0
    sortie.held_low = order is Order.HOLD and sortie.reserve.slack_s <= 0
    if drone.state in (State.OVERRIDDEN, State.LANDING):
        if order is Order.LAND:
            return accept(Code.ALREADY_LANDING)
        take_back(drone, Request.CONTROL, Reason(Code.ORDERED, order.value))
    drone.pursue(goal, reason)
    if order is Order.RESUME and sortie.retired:
        return accept(Code.RETIRED, str(sortie.retired))
    return accept(_PURSUING[sortie.goal])


def _refusal(drone: Drone, order: Order) -> Answer | None:
    sortie = drone.sortie
    if drone.state is State.FAILSAFE:
        return refuse(Code.POSITION_UNKNOWN)
    if order is Order.LAND:
        return None
    if drone.state in (State.OVERRIDDEN, State.LANDING):
        if why := why_not_ours(drone):
            return refuse(Code.CANNOT_TAKE_BACK, why)
        if drone.state is State.OVERRIDDEN:  # however low its battery, we can bring it down
            return None
    if order is not Order.RETURN and sortie.reserve.urgent:
        return refuse(Code.BATTERY_TOO_LOW)
    if order is Order.RESUME and sortie.goal is not Goal.HOLD and sortie.reserve.slack_s < 0:
        return refuse(Code.BATTERY_AT_RESERVE)
    return None
