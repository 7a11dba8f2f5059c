"""From where a drone watches a place."""

import math

import numpy as np
import shapely

from hexpatrol.errors import UserError
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.alarms.alarm import Target
from hexpatrol.flight.motion import Point
from hexpatrol.sites.places import find_place, place_words
from hexpatrol.sites.site import Site
from hexpatrol.world.ground.spots import Spots, on_ground_m

MAX_STANDOFF_M = 50.0


def find_target(site: Site, airspace: Airspace, spots: Spots | None, place: str | Point) -> Target:
    """A zone is watched at its middle. Raises a `UserError` for a place that no drone gets near."""
    if isinstance(place, str):
        shape, label = find_place(site, place), " ".join(place.split())
        middle = shape.centroid if shape.covers(shape.centroid) else shape.representative_point()
        spot = middle.x, middle.y
    elif math.hypot(*place) < 1e6:
        spot, label = place, place_words(site.frame, *place)
    else:
        raise UserError("that point is nowhere near the site")
    post, in_view = spot, None
    if spots:
        ground_m = on_ground_m(site, spots.scene.surface, np.array([spot]))
        x, y = spots.viewpoints_of(ground_m)[0].tolist()
        if in_view := math.isfinite(x):
            post = x, y
    target = Target(label, spot, airspace.nearest_safe(post), in_view)
    if target.standoff_m > MAX_STANDOFF_M and not in_view:
        inside = airspace.no_fly.covers(shapely.Point(spot))
        raise UserError(
            f"{label} lies {'in a no-fly zone' if inside else 'outside the area'}, "
            f"{target.standoff_m:,.0f} m from the nearest place where a drone may fly. "
            f"The limit is {MAX_STANDOFF_M:g} m."
        )
    return target
