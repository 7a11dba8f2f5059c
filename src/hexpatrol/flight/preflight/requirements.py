"""What one vehicle is checked against."""

from dataclasses import dataclass

from shapely.geometry.base import BaseGeometry

from hexpatrol.flight.fleet import Airframe, Limits, Vehicle
from hexpatrol.flight.mavlink.missions import Item


@dataclass(frozen=True)
class Requirements:
    vehicle: Vehicle
    airframe: Airframe
    limits: Limits
    pad: tuple[float, float]
    area: BaseGeometry
    fences: list[list[Item]]  # any of them will do; the finest comes first
    reach_m: float  # from the pad to the farthest point of the airspace
    return_refusal: str  # why its failsafes must land it where it is; empty if they may return
    return_wait_s: int  # over its pad, for the team-mates that return below it
    alone: bool  # no other vehicle of its fleet flies

    @property
    def may_return(self) -> bool:
        return not self.return_refusal
