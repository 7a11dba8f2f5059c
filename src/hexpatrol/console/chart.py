"""All of the map that does not change in a flight."""

import math
from typing import Any

import shapely

from hexpatrol.console.backdrop import (
    OVERDUE_RGBA,
    Picture,
    orthophoto_picture,
    relief_picture,
)
from hexpatrol.console.settings import ConsoleSettings
from hexpatrol.errors import UserError
from hexpatrol.reports.outlines import outlines, rings_of
from hexpatrol.sites.site import Site
from hexpatrol.world.ground.lookout import Lookout

_AROUND_M = 150.0
_EARTH_M = 6_378_137.0  # the radius of Web Mercator's sphere


class Chart:
    """Making one can take seconds, for an orthophoto."""

    def __init__(self, site: Site, lookout: Lookout | None, settings: ConsoleSettings) -> None:
        self.site, self.trouble, self._settings = site, "", settings
        self._view = shapely.box(*site.outline.buffer(_AROUND_M).bounds)
        self.open_ground = site.area.buffer(1)
        shapely.prepare(self.open_ground)
        self.backdrop: Picture | None = None
        try:
            if (settings.orthophoto or settings.tiles) and not site.frame:
                raise UserError("the flight has no place on Earth, so no photo or tiles are shown")
            if settings.orthophoto and site.frame:
                self.backdrop = orthophoto_picture(
                    settings.orthophoto, site.frame, self._view.bounds
                )
        except UserError as error:  # the console is still of use
            self.trouble = str(error)
        if lookout and not (self.backdrop or settings.tiles):
            self.backdrop = relief_picture(lookout.relief.surface)

    def to_json(self) -> dict[str, Any]:
        site, settings = self.site, self._settings
        # Without tiles, the map lies on the equator, where Mercator is true at any site.
        origin, degrees_a_metre = [0.0, 0.0], [math.degrees(1 / _EARTH_M)] * 2
        if tiles := site.frame and settings.tiles:
            assert site.frame
            here, north, east = site.frame.to_degrees([(0, 0), (0, 1), (1, 0)]).tolist()
            origin, degrees_a_metre = here, [north[0] - here[0], (east[1] - here[1]) % 360]
        return {
            "name": site.title,
            "origin": origin,
            "degrees_a_metre": degrees_a_metre,
            "bounds_m": site.outline.bounds,
            "boundary": rings_of(site.outline),
            "zones": outlines(site, self._view),
            "places": sorted({zone.name for zone in site.zones}),
            "backdrop_m": self.backdrop and self.backdrop.bounds_m,
            "tiles": tiles,
            "attribution": settings.attribution,
            "overdue_rgba": OVERDUE_RGBA.tolist(),
        }
