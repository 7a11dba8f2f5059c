"""Between an autopilot's global position and north-east-down axes, and the fleet's frame."""

import cmath
import math

from hexpatrol.flight.link import Vector
from hexpatrol.sites.geo import GeoFrame


class FleetFrame:
    """The site's map with one altitude datum. No vehicle's own origin or home enters it."""

    def __init__(self, geography: GeoFrame, datum_amsl_m: float, near: tuple[float, float]) -> None:
        self._geography = geography
        self.datum_amsl_m = datum_amsl_m
        # True north leans from the map's y axis away from the projection's centre.
        latitude_e7, longitude_e7 = self.to_global(*near)
        here = complex(*self.to_map(latitude_e7, longitude_e7))
        north = complex(*self.to_map(latitude_e7 + 1000, longitude_e7)) - here
        self._lean = north / abs(north) / 1j

    def to_map(self, latitude_e7: int, longitude_e7: int) -> tuple[float, float]:
        x, y = self._geography.to_metres(latitude_e7 / 1e7, longitude_e7 / 1e7).tolist()
        return x, y

    def to_global(self, x: float, y: float) -> tuple[int, int]:
        latitude, longitude = self._geography.to_degrees((x, y)).tolist()
        return round(latitude * 1e7), round(longitude * 1e7)

    def from_ned(self, north: float, east: float, down: float) -> Vector:
        level = complex(east, north) * self._lean
        return level.real, level.imag, -down

    def to_ned(self, vector: Vector) -> Vector:
        level = complex(vector[0], vector[1]) / self._lean
        return level.imag, level.real, -vector[2]

    def swap_yaw(self, angle: float) -> float:
        """Yaw in the map to a compass heading, or back: the mirror is its own inverse."""
        return math.remainder(math.pi / 2 + cmath.phase(self._lean) - angle, math.tau)
