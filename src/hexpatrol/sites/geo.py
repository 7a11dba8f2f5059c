"""The local frame of a real site: metres east and north of a point on the WGS 84 ellipsoid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from pyproj import Proj

from hexpatrol.arrays import Floats


@dataclass(frozen=True)
class GeoFrame:
    """An azimuthal equidistant projection, which holds at the poles and on the date line."""

    latitude_deg: float
    longitude_deg: float

    @classmethod
    def around(cls, latitudes_deg: ArrayLike, longitudes_deg: ArrayLike) -> "GeoFrame":
        """Centred on the points' bounding box, whatever their order or repeats."""
        latitudes, longitudes = np.radians(latitudes_deg), np.radians(longitudes_deg)
        east, north = np.sin(longitudes) * np.cos(latitudes), np.sin(latitudes)
        points = np.stack([np.cos(longitudes) * np.cos(latitudes), east, north])
        x, y, z = points.min(axis=1) + points.max(axis=1)
        latitude, longitude = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        return cls(round(float(latitude), 5), round(float(longitude), 5))

    @cached_property
    def _projection(self) -> Proj:
        return Proj(proj="aeqd", lat_0=self.latitude_deg, lon_0=self.longitude_deg, ellps="WGS84")

    @property
    def crs(self) -> str:
        return self._projection.srs

    def to_metres(self, latitudes_deg: ArrayLike, longitudes_deg: ArrayLike) -> Floats:
        """East and north, along a new last axis."""
        return np.stack(self._projection(longitudes_deg, latitudes_deg), axis=-1)

    def to_degrees(self, points_m: ArrayLike) -> Floats:
        """Latitude and longitude, along the last axis."""
        east, north = np.moveaxis(np.asarray(points_m, dtype=float), -1, 0)
        longitudes, latitudes = self._projection(east, north, inverse=True)
        return np.stack([latitudes, longitudes], axis=-1)
