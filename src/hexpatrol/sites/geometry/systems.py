"""Stated coordinate systems. A definition may not name a file, and no grid is fetched."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from pyproj import CRS, Transformer
from pyproj.aoi import AreaOfInterest
from pyproj.exceptions import ProjError
from pyproj.network import is_network_enabled, set_network_enabled  # type: ignore[attr-defined]
from pyproj.transformer import TransformerGroup

from hexpatrol.errors import UserError
from hexpatrol.sites.geometry.shapes import clean_name, positions

_WGS_84 = re.compile(r"(CRS:?84h?|EPSG\b.*\b(4326|4979)|^WGS ?84)$", re.IGNORECASE)
_CODE = re.compile(r"\b(EPSG|ESRI)[:/]+(?:[\d.]+[:/])?(\d{1,6})$", re.IGNORECASE)
# The ways in which well-known text carries a PROJ string or the name of a grid.
_NAMES_A_FILE = re.compile(r'EXTENSION|PARAMETERFILE|MODEL\s*[\[(]|["“]\s*PROJ\d?\b|=', re.I)
_NAMES_A_GRID = re.compile(r"PARAMETERFILE|(grids|init|file|model)\s*=", re.I)
_MAX_DEFINITION_CHARACTERS = 20_000
_EDGE_M = 1_000
_MAX_NEW_VERTICES = 64
EXPORT = "Export it again as EPSG:4326."


class System:
    """Brings positions, east first, to WGS 84 longitude and latitude."""

    def __init__(self, crs: CRS | None = None) -> None:
        self._crs = crs
        if crs is None:
            return
        if not (crs.is_projected or crs.is_geographic):
            raise UserError(f"its coordinate system has no place on the Earth. {EXPORT}")
        with _offline():
            # A ballpark figure ignores the datum, which can be hundreds of metres.
            self._way = Transformer.from_crs(
                crs.to_2d(), "EPSG:4326", always_xy=True, allow_ballpark=False
            )

    def to_wgs_84(self, rows: Any, where: str) -> Any:
        if self._crs is None or not len(rows):
            return rows
        points = positions(rows, where, "east, north")
        if self._crs.is_projected and np.abs(points).max() <= 180 and np.ptp(points, 0).max() < 5:
            raise UserError(
                f"{where} looks like degrees, but its stated system is "
                f"{clean_name(self._crs.name)}. {EXPORT}"
            )
        if self._crs.is_projected and len(points) > 1 and np.abs(points).max() < 1e9:
            line = shapely.LineString(points)  # its edges are straight on that map, not in degrees
            longest = max(_EDGE_M, line.length / _MAX_NEW_VERTICES)
            points = shapely.get_coordinates(line.segmentize(longest)) if line.length else points
        with _offline():
            result = np.stack(self._way.transform(*points.T.tolist()), axis=1)
        if not np.isfinite(result).all():
            raise UserError(f"{where} lies outside {clean_name(self._crs.name)}, its stated system")
        return result.tolist()


@contextmanager
def _offline() -> Iterator[None]:
    was_online = is_network_enabled()
    set_network_enabled(False)
    try:
        yield
    finally:
        set_network_enabled(was_online)


def _unknown(name: str) -> UserError:
    return UserError(
        f"its coordinate system '{clean_name(name)}' is unknown, or has no known relation to "
        f"WGS 84. {EXPORT}"
    )


@lru_cache(maxsize=16)
def named_system(name: str) -> System:
    """From a code, as in "EPSG:27700" or "urn:ogc:def:crs:EPSG::27700"."""
    if _WGS_84.search(name):
        return System()
    if not (code := _CODE.search(name)):
        raise _unknown(name)
    try:
        return System(CRS.from_authority(code[1].upper(), code[2]))
    except ProjError:
        raise _unknown(name) from None


@lru_cache(maxsize=16)
def fixed_way(crs: CRS, latitude_deg: float, longitude_deg: float) -> Transformer:
    """From WGS 84 at this place. It uses no grid, since computers differ in those they have."""
    if not (crs.is_projected or crs.is_geographic):
        raise UserError(f"its coordinate system has no place on the Earth. {EXPORT}")
    if _NAMES_A_GRID.search(crs.to_wkt()):
        raise UserError(f"its coordinate system may refer to other files. {EXPORT}")
    here: Any = AreaOfInterest(longitude_deg, latitude_deg, longitude_deg, latitude_deg)
    with _offline(), warnings.catch_warnings(), suppress(ProjError):
        warnings.simplefilter("ignore")  # of the grids that are missing
        for area in (here, None):  # the file may be of another country, which is told later
            group = TransformerGroup(
                "EPSG:4326", crs.to_2d(), True, area_of_interest=area, allow_ballpark=False
            )
            for way in group.transformers:
                if "grids=" not in way.definition:
                    return Transformer.from_pipeline(way.definition)
    raise _unknown(crs.name)


def defined_system(text: str) -> System:
    """From well-known text, as in a shapefile's `.prj`."""
    if len(text) > _MAX_DEFINITION_CHARACTERS or _NAMES_A_FILE.search(text):
        raise UserError(f"its coordinate system may refer to other files. {EXPORT}")
    try:
        return System(CRS.from_wkt(text.strip()))
    except ProjError:
        raise _unknown(text[:60]) from None
