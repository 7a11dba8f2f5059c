"""What one vehicle is checked against."""

from dataclasses import dataclass, field

from shapely.geometry.base import BaseGeometry

from hexpatrol.flight.fleet import Airframe, Limits, Vehicle
from hexpatrol.flight.mavlink.missions import Item
from hexpatrol.world.ground.relief import Relief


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
    needs_detour: bool = False  # a return that steers round the zones would be safe
    relief: Relief = field(default_factory=Relief.flat)
    tie_m: float | None = None  # how far the terrain may be off, if it gave the datum or the pad
    height_from_file: bool = False  # of its pad
    rise_m: float = 0.0  # the most that the floor or the ground lies above or below any pad

    @property
    def return_height_m(self) -> float:
        """Above its pad: the highest part of its layer."""
        return self.vehicle.return_height_m + self.relief.floors_m[1]

    @property
    def may_return(self) -> bool:
        return not self.return_refusal
