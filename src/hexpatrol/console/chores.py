"""What the crew must do next, and the pre-flight results, in plain words."""

import math
from collections.abc import Callable, Sequence

from hexpatrol.flight.beacon import WAITING, State
from hexpatrol.flight.operator.situation import Situation
from hexpatrol.flight.operator.status import VehicleStatus
from hexpatrol.flight.reasons import Code

_OFF_PAD_M = 5.0
_FULL = 0.9
_SOON_S = 300.0
_HOMING = State.RETURN, State.DESCEND, State.LANDING


def preflight(status: VehicleStatus) -> tuple[str, list[str]]:
    """A verdict, and what stands in the way."""
    if status.code in (Code.NO_GO, Code.NOT_READY):
        verdict = "Failed its checks" if status.code is Code.NO_GO else "Not ready"
        return verdict, status.reason.removeprefix(status.code.value.format("")).split("; ")
    if status.state is State.CHECKING:
        return "Being checked", []
    if status.state in WAITING:
        return "Passed its checks", []
    return ("Ready to be checked" if status.code is Code.READY else ""), []


def _on_ground(status: VehicleStatus, off_pad_m: float, least: float, where: str) -> str:
    least = max(least, _FULL) if status.code is Code.DOWN else least  # reliefs count on full ones
    name, low = status.name, status.battery is not None and status.battery < least
    if off_pad_m > _OFF_PAD_M:
        return f"Bring {name} back to its pad. It is {off_pad_m:,.0f} m away, at {where}."
    if low and status.link_ok:
        return f"Swap the battery of {name}, stand clear, and release it."
    if status.code is Code.NO_GO:
        return f"Mend what the checks of {name} found, and release it."
    return f"Switch on {name}, or check its radio." if not status.link_ok else ""


def chores(
    statuses: Sequence[VehicleStatus],
    situation: Situation,
    started: bool,
    place_words: Callable[[float, float], str],
) -> list[str]:
    """The most pressing first."""
    pressing, routine, idle = [], [], []
    for status, pad_m in zip(statuses, situation.pads_m, strict=False):
        name, place_m = status.name, (status.position_m or pad_m)[:2]
        if status.state is None:
            seen = f" It was last at {place_words(*place_m)}." if status.position_m else ""
            pressing.append(f"Find out why the node of {name} is silent.{seen}")
        elif status.state is State.OVERRIDDEN:
            pressing.append(f"Let {name} land, or take it back with Resume.")
        elif status.state in _HOMING:
            routine.append(f"Keep clear of {name}, which is coming in to land.")
        elif status.state is State.GROUNDED:
            needs = math.dist(place_m, pad_m), situation.takeoff_battery, place_words(*place_m)
            if chore := _on_ground(status, *needs):
                routine.append(chore)
            elif status.code is not Code.NOT_READY:
                idle.append(name)
    released = [status.name for status in statuses if status.state in WAITING]
    on_duty = [(s.leaves_in_s, s.name) for s in statuses if s.leaves_in_s is not None]
    leaves_in_s, first = min(on_duty, default=(math.inf, ""))
    unrelieved = not released and len(on_duty) <= situation.stations < len(statuses)
    if unrelieved and leaves_in_s < _SOON_S:
        pressing.append(f"Get a spare released: {first} must soon leave for its battery.")
    if idle and started:
        routine.append(f"Stand clear of {', '.join(idle)}, and release when ready.")
    elif idle:
        routine.append("Stand clear of the pads, and start the patrol when ready.")
    if released:
        routine.append(f"Keep away from {', '.join(released)}: released, and may take off.")
    return pressing + routine
