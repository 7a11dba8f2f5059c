"""UAS geographical zones: EUROCAE's ED-318, which is GeoJSON, and its forerunner ED-269.

A run has no date, so a zone's times are not read: it is always in force.
"""

import math
from dataclasses import replace
from typing import Any

from hexpatrol.sites.geometry.drawing import label_key
from hexpatrol.sites.geometry.shapes import FOOT_M, GROUND, Floor, Role, Shape, clean_name
from hexpatrol.sites.parsing.json_text import member

_PROHIBITED = "prohibited"
# ED-269 spells authorisation with an s, and ED-318 with a z.
_BY_PERMIT = ("reqauthorisation", "reqauthorization", "conditional", "norestriction", "uspace")
_METRES = {"m": 1.0, "ft": FOOT_M}


def name_in(value: Any) -> str:
    """A plain name, or one of ED-318's list of translations: the English, or else the first."""
    texts = [text for text in (value if isinstance(value, list) else [value]) if text is not None]
    texts = [text if isinstance(text, dict) else {"text": text} for text in texts]
    texts.sort(key=lambda text: not str(text.get("lang")).lower().startswith("en"))
    return next(filter(None, (clean_name(text.get("text")) for text in texts)), "")


def as_geozone(shape: Shape, labels: dict[str, Any]) -> Shape:
    kinds = {label_key(labels.get(key)) for key in ("type", "restriction")}
    if not kinds & {_PROHIBITED, *_BY_PERMIT} and "zoneauthority" not in labels:
        return shape
    by_permit = _PROHIBITED not in kinds and not kinds.isdisjoint(_BY_PERMIT)
    name = shape.name or clean_name(labels.get("identifier"))
    return replace(shape, name=name, role=Role.NO_FLY, optional=by_permit)


def floor_of(geometry: dict[str, Any], inherited: Floor) -> Floor:
    """Only a height above the ground, in known units, proves that there is room under a zone."""
    if not (layer := member(geometry, "layer", dict, {})):
        return inherited
    lower, reference, unit = layer.get("lower"), layer.get("lowerReference"), layer.get("uom", "m")
    if type(lower) not in (int, float) or not 0 < lower < 1e6:  # type: ignore[operator]
        return GROUND
    written = clean_name(f"{lower:g} {str(unit).lower()} {reference or 'with no reference'}")
    above_ground_m = lower * _METRES.get(label_key(unit), math.nan)  # type: ignore[operator]
    if label_key(reference) != "agl" or math.isnan(above_ground_m):
        return Floor(0.0, f"{written}, which is no known height above the ground")
    return Floor(above_ground_m, written)


def ed_269_zones(document: dict[str, Any]) -> list[Any] | None:
    """The zones of an ED-269 document, which is published in several wrappers."""
    if "UASZoneList" in document:
        return list(member(document, "UASZoneList", list))
    zones = document.get("features", [document])
    if not isinstance(zones, list):
        return None
    has_volumes = (isinstance(z, dict) and isinstance(z.get("geometry"), list) for z in zones)
    return zones if any(has_volumes) else None


def as_ed_318(zone: Any) -> dict[str, Any]:
    geometries = []
    for volume in member(zone, "geometry", list):
        geometry = member(volume, "horizontalProjection", dict)
        if geometry.get("type") == "Circle":
            # In metres even where the heights are in feet: of the two readings, it is the larger.
            extent = {"radius": geometry.get("radius")}
            centre = member(geometry, "center", list)
            geometry = {"type": "Point", "coordinates": centre, "extent": extent}
        layer = {
            "lower": volume.get("lowerLimit"),
            "lowerReference": volume.get("lowerVerticalReference"),
            "uom": volume.get("uomDimensions") or "unstated units",
        }
        geometries.append(geometry | {"layer": layer})
    properties = {key: zone.get(key) for key in ("identifier", "name", "restriction")}
    return {
        "properties": properties | {"zoneAuthority": zone.get("zoneAuthority")},
        "geometry": {"type": "GeometryCollection", "geometries": geometries},
    }
