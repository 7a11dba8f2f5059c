"""Places on a site as people type them: a zone's name, or a latitude and longitude."""

import re

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.errors import UserError, unknown_name
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.site import Site

_FAR_M = 1000.0
_DEGREES = r"([-+]?\d+(?:\.\d*)?) ?°? ?"
_LAT_LON = re.compile(rf"\(?{_DEGREES}([NS]?) ?[,; ] ?{_DEGREES}([EW]?)\)?", re.IGNORECASE)


def find_place(site: Site, text: str) -> BaseGeometry:
    """In metres. All the zones that share a name are one place."""
    zones, text = site.zones, " ".join(text.split())
    if named := [z.shape for z in zones if " ".join(z.name.casefold().split()) == text.casefold()]:
        return shapely.union_all(named)
    if match := _LAT_LON.fullmatch(text.replace("\N{MINUS SIGN}", "-")):
        return _point(site, match)
    names = {zone.name for zone in zones}
    unknown = unknown_name("zone", text, names) if names else f"the site has no zone '{text}'."
    raise UserError(f"{unknown} For a point, give LAT,LON in decimal degrees.")


def place_words(frame: GeoFrame | None, x_m: float, y_m: float) -> str:
    if frame is None:
        return f"x {x_m:.0f}, y {y_m:.0f}"
    return "{:.5f}, {:.5f}".format(*frame.to_degrees((x_m, y_m)))


def _point(site: Site, match: re.Match[str]) -> shapely.Point:
    latitude, longitude = (
        -abs(float(number)) if side.upper() in ("S", "W") else float(number)
        for number, side in (match.group(1, 2), match.group(3, 4))
    )
    if site.frame is None:
        raise UserError(f"{site.name} has no place on Earth: name a zone")
    point_m = site.frame.to_metres(latitude, longitude)
    if not (np.isfinite(point_m).all() and site.outline.distance(shapely.Point(point_m)) < _FAR_M):
        raise UserError(
            f"{latitude:g},{longitude:g} is nowhere near {site.name}, which lies at "
            f"{site.frame.latitude_deg:g},{site.frame.longitude_deg:g}. The latitude comes first."
        )
    return shapely.Point(point_m)
