"""Latitude and longitude of points of the emulator's map."""

import math

EQUATORIAL_RADIUS_M = 6_378_137.0
ECCENTRICITY_SQUARED = 6.69437999014e-3


class Ground:
    """A plane that touches the WGS 84 ellipsoid, by a series good to centimetres over 5 km."""

    def __init__(self, latitude_deg: float, longitude_deg: float, datum_amsl_m: float) -> None:
        self.datum_amsl_m = datum_amsl_m
        self._latitude = math.radians(latitude_deg)
        self._longitude_deg = longitude_deg
        squash = 1 - ECCENTRICITY_SQUARED * math.sin(self._latitude) ** 2
        self._east_radius_m = EQUATORIAL_RADIUS_M / math.sqrt(squash)
        self._north_radius_m = self._east_radius_m * (1 - ECCENTRICITY_SQUARED) / squash
        # Parallels curve towards the pole, away from a straight line that starts due east.
        self._curve_per_m = math.tan(self._latitude) / (2 * self._east_radius_m)

    def to_e7(self, east_m: float, north_m: float) -> tuple[int, int]:
        """Latitude and longitude in MAVLink's ten-millionths of a degree."""
        latitude = self._latitude + (north_m - self._curve_per_m * east_m**2) / self._north_radius_m
        turn_deg = math.degrees(east_m / (self._east_radius_m * math.cos(latitude)))
        longitude_deg = math.remainder(self._longitude_deg + turn_deg, 360)
        return round(math.degrees(latitude) * 1e7), round(longitude_deg * 1e7)

    def from_e7(self, latitude_e7: float, longitude_e7: float) -> tuple[float, float]:
        latitude = math.radians(latitude_e7 / 1e7)
        turn = math.radians(math.remainder(longitude_e7 / 1e7 - self._longitude_deg, 360))
        east_m = turn * self._east_radius_m * math.cos(latitude)
        north_m = (latitude - self._latitude) * self._north_radius_m
        return east_m, north_m + self._curve_per_m * east_m**2
