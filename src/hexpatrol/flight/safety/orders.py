"""What an operator's order does in each state."""

from typing import NamedTuple

from hexpatrol.flight.beacon import ON_GROUND, WAITING, Order, State
from hexpatrol.flight.link import Request
from hexpatrol.flight.reasons import Code, Reason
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


class Answer(NamedTuple):
    accepted: bool
    reason: str


def obey(drone: Drone, launching: Launching, order: Order) -> Answer:
    stops_motors = order is Order.KILL and drone.seen.touched_down
    if drone.state is State.OVERRIDDEN and order is not Order.RESUME and not stops_motors:
        return Answer(False, f"not ours to command ({drone.reason}): resume it first")
    if drone.state in ON_GROUND:
        return _on_ground(drone, launching, order)
    if order is Order.KILL:
        drone.request(Request.KILL)
        drone.started = False
        drone.set_goal(Goal.LAND, Reason(Code.KILLED))
        drone.enter(State.LANDING, Reason(Code.KILLED))
        return Answer(True, "stopping the motors")
    return _in_flight(drone, order)


def _on_ground(drone: Drone, launching: Launching, order: Order) -> Answer:
    if order is Order.RESUME:
        until = "needed" if drone.state in WAITING else "it is released"
        return Answer(True, f"stays on the ground until {until}")
    if order not in (Order.START, Order.RELEASE):
        drone.started &= order is Order.HOLD
        if order is Order.KILL:  # its motors may run without our having heard
            drone.request(Request.KILL)
        if drone.state in WAITING:
            launching.withdraw(f"ordered to {order.value}")
            return Answer(True, "release withdrawn: stays on the ground until released again")
        return Answer(True, "stays on the ground")
    if drone.closing:
        return Answer(False, "its node is shutting down")
    if order is Order.START and drone.vehicle.spare:
        drone.started = True
        return Answer(True, "a spare: flies when it is released and needed")
    if drone.state is State.GROUNDED:
        drone.senses.battery.replace()
        drone.senses.battery.update(drone.seen.battery, False, drone.now_s)
        if problems := launching.objections():
            return Answer(False, f"no-go: {'; '.join(problems)}")
        drone.begin_sortie()
        drone.enter(State.CHECKING, Reason(Code.ORDERED, order.value))
    drone.started |= order is Order.START
    return Answer(True, "running pre-flight checks")


def _in_flight(drone: Drone, order: Order) -> Answer:
    if order in (Order.START, Order.RELEASE):
        return Answer(False, "it is already flying")
    if refusal := _refusal(drone, order):
        return Answer(False, refusal)
    sortie, goal, reason = drone.sortie, _GOALS[order], Reason(Code.ORDERED, order.value)
    note = ""
    if order is not Order.RESUME:
        drone.started &= order is Order.HOLD
    elif drone.closing or sortie.retired:
        goal, reason = Goal.HOME, sortie.retired or reason
        note = f": {sortie.retired}" if sortie.retired else ""
    else:
        drone.started, sortie.unanswered_s = True, 0.0
    sortie.held_low = order is Order.HOLD and sortie.reserve.slack_s <= 0
    if drone.state in (State.OVERRIDDEN, State.LANDING):
        if order is Order.LAND:
            return Answer(True, "already landing")
        take_back(drone, Request.CONTROL, Reason(Code.ORDERED, order.value))
    drone.pursue(goal, reason)
    return Answer(True, sortie.goal.value + note)


def _refusal(drone: Drone, order: Order) -> str:
    sortie = drone.sortie
    if drone.state is State.FAILSAFE:
        return "its position is unknown, so it is left to its onboard failsafe"
    if order is Order.LAND:
        return ""
    if drone.state in (State.OVERRIDDEN, State.LANDING):
        return why_not_ours(drone)
    if order is not Order.RETURN and sortie.reserve.urgent:
        return "its battery is too low"
    if order is Order.RESUME and sortie.goal is not Goal.HOLD and sortie.reserve.slack_s < 0:
        return "its battery is down to the reserve"
    return ""
