"""The table of states: what each waits for, for how long, and where it may lead."""

from typing import NamedTuple

from hexpatrol.flight.beacon import STEERED, State
from hexpatrol.flight.fleet import Fleet
from hexpatrol.flight.safety.separation import LANDING_M_S

GLITCH_S = 3.0
_REPORTING_S = 3.0  # a receiver's recovery, and reports that come once a second


class Rule(NamedTuple):
    waits_for: str
    leads_to: frozenset[State]


def _rule(waits_for: str, *leads_to: State) -> Rule:
    return Rule(waits_for, frozenset(leads_to))


_ENDS = State.GROUNDED, State.OVERRIDDEN  # it can disarm, or be taken from us, at any time
_TOWARDS_A_GOAL = State.CLIMB, State.TRANSIT, State.HOLD, State.RETURN, State.DESCEND
_FLYING = *_ENDS, *_TOWARDS_A_GOAL, State.INVESTIGATE, State.LANDING
_STEERED = *_FLYING, State.GLITCH, State.BLIND

TABLE = {
    State.GROUNDED: _rule("an order", State.CHECKING, State.OVERRIDDEN),
    State.CHECKING: _rule("the pre-flight checks", *_ENDS, State.STANDBY),
    State.STANDBY: _rule("a station to need it", *_ENDS, State.LAUNCH),
    State.LAUNCH: _rule("its turn to take off", *_ENDS, State.STANDBY, State.TAKEOFF),
    State.TAKEOFF: _rule("it to arm and lift off", *_FLYING, State.FAILSAFE),
    State.CLIMB: _rule("it to reach its layer", *_STEERED),
    State.TRANSIT: _rule("it to reach its station", *_STEERED, State.PATROL),
    State.PATROL: _rule("a relief or its battery's reserve", *_STEERED),
    State.INVESTIGATE: _rule("the end of its alarm", *_STEERED),
    State.HOLD: _rule("an order or its policy", *_STEERED, State.PATROL),
    State.RETURN: _rule("it to reach its pad", *_STEERED),
    State.DESCEND: _rule("it to come down", *_STEERED),
    State.LANDING: _rule("it to land and disarm", *_ENDS, State.FAILSAFE, State.RESUMING),
    State.GLITCH: _rule("its GPS to recover", *_FLYING, State.BLIND),
    State.BLIND: _rule("its position", *_FLYING, State.GLITCH, State.FAILSAFE),
    State.FAILSAFE: _rule("its onboard failsafe", *_ENDS, State.LANDING, State.RESUMING),
    State.OVERRIDDEN: _rule("it to land, or a resume", *_ENDS, State.LANDING, State.RESUMING),
    State.RESUMING: _rule("it to follow us again", *_FLYING),
}


def diagram() -> str:
    """The table as a Mermaid diagram, with the steered states as one.

    Every state leads to `_ENDS`, so only a landing's way there is drawn.
    """

    def box(state: State) -> str:
        return "steered" if state in STEERED else state.value

    arrows = dict.fromkeys(
        f"    {box(state)} --> {box(target)}"
        for state, rule in TABLE.items()
        for target in State
        if target in rule.leads_to
        and box(state) != box(target)
        and (target not in _ENDS or (state, target) == (State.LANDING, State.GROUNDED))
    )
    steered = ", ".join(state.value for state in State if state in STEERED)
    return "\n".join(["stateDiagram-v2", f"    steered: {steered}", *arrows])


def deadlines_s(
    fleet: Fleet, index: int, extent_m: float, relief_m: float = 0.0
) -> dict[State, float]:
    """How long a vehicle may stay in each state.

    `extent_m` is the length of its airspace, and `relief_m` the rise from its lowest ground to the
    top of its floor.
    """
    vehicle, limits = fleet.vehicles[index], fleet.limits
    airframe, height_m = fleet.airframe_of(vehicle), vehicle.return_height_m
    if relief_m:
        height_m = vehicle.altitude_m + relief_m
    # The battery ends these long before, unless its gauge has stuck.
    flight_s = 2 * airframe.endurance_s
    return dict.fromkeys((*STEERED, State.OVERRIDDEN), flight_s) | {
        State.CHECKING: 120.0,
        State.STANDBY: max(3600.0, flight_s),
        State.LAUNCH: 180.0,
        State.TAKEOFF: 45.0,
        State.CLIMB: 120 + 2 * height_m / airframe.climb_m_s,
        State.TRANSIT: 120
        + 4 * (extent_m / airframe.max_speed_m_s + relief_m / airframe.descent_m_s),
        State.DESCEND: 180 + 2 * height_m / airframe.descent_m_s,
        State.LANDING: 30 + height_m / LANDING_M_S,
        State.GLITCH: GLITCH_S + _REPORTING_S,
        State.BLIND: limits.hold_timeout_s,
        State.FAILSAFE: limits.hold_timeout_s,
        State.RESUMING: 20.0,
    }
