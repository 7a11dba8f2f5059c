"""The way out of each state whose deadline has passed."""

from hexpatrol.flight.beacon import WAITING, State
from hexpatrol.flight.reasons import Code, Reason
from hexpatrol.flight.safety.drone import Drone
from hexpatrol.flight.safety.handover import failsafe_is_idle
from hexpatrol.flight.safety.sortie import Goal
from hexpatrol.flight.safety.states import TABLE


def give_up_waiting(drone: Drone) -> None:
    state, sortie = drone.state, drone.sortie
    overdue = Reason(Code.OVERDUE, TABLE[state].waits_for)
    if state in WAITING:
        drone.enter(State.GROUNDED, Reason(Code.NO_GO, str(overdue)))
    elif state is State.TAKEOFF:
        drone.land_now(Reason(Code.TAKEOFF_FAILED, str(overdue)))
    elif state is State.GLITCH:
        if not drone.senses.pose.glitch:
            return  # it is over, and about to be left
        drone.land_now(Reason(Code.GLITCH_LASTS, drone.senses.pose.glitch))
    elif state is State.BLIND:
        drone.abandon("no position for too long")
    elif state is State.RESUMING:
        drone.stand_aside(Reason(Code.NOT_REGAINED, str(overdue)))
    elif state is State.FAILSAFE and failsafe_is_idle(drone):
        drone.land_now(Reason(Code.FAILSAFE_IDLE))
    elif state in (State.LANDING, State.FAILSAFE, State.OVERRIDDEN):
        # It may still be in the air, so only a person may stop its motors.
        sortie.given_up = True
        drone.alert(overdue)
        return
    elif state is State.DESCEND:
        drone.land_now(overdue)
    elif sortie.goal is Goal.HOME:
        drone.pursue(Goal.LAND, overdue)
    else:
        drone.retire(overdue)
    drone.alert(drone.reason)
