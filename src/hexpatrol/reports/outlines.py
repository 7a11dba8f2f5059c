"""A site's zones as a page draws them."""

from typing import Any

import shapely
from shapely.geometry.base import BaseGeometry

from hexpatrol.sites.site import Site, Zone

_THIN_M = 1.5  # a line or a point is given this much width to each side


def rings_of(geometry: BaseGeometry) -> list[list[list[float]]]:
    rings = shapely.get_rings(shapely.get_parts(geometry))
    return [shapely.get_coordinates(ring).round(2).tolist() for ring in rings]


def outlines(site: Site, view: BaseGeometry) -> list[dict[str, Any]]:
    """Of the zones in the `view`, each with its kind and a place for its name."""
    inner = [ring for part in shapely.get_parts(site.outline) for ring in part.interiors]
    groups = {
        "no-fly": (*(Zone("No-fly", shapely.Polygon(ring)) for ring in inner), *site.no_fly),
        "obstacle": site.overflown,
        "priority": site.priority,
        "own limit": site.watched,
    }
    drawn = []
    for kind, zones in groups.items():
        for zone in zones:
            shape = zone.shape if zone.shape.area else zone.shape.buffer(_THIN_M, quad_segs=2)
            if (shape := shape.intersection(view)).area:
                label_m = shapely.get_coordinates(shape.representative_point())[0].round(1).tolist()
                drawn.append(
                    {"kind": kind, "name": zone.name, "rings": rings_of(shape), "label": label_m}
                )
    return drawn
