"""GPX 1.0 and 1.1: a walked track, a route, and waypoints."""

from xml.etree.ElementTree import Element

import numpy as np

from hexpatrol.sites.geometry.drawing import Drawing, is_ring
from hexpatrol.sites.geometry.shapes import Role, Shape, Stroke, clean_name, corner_count

_POINT_TAGS = {"wpt": "wpt", "rte": "rtept", "trk": "trkpt"}


def read_gpx(root: Element, drawing: Drawing) -> None:
    for feature in root:
        if tag := _POINT_TAGS.get(feature.tag):
            name = clean_name(feature.findtext("name"))
            segments = feature.findall("trkseg") or [feature]
            rows = [[(p.get("lat"), p.get("lon")) for p in part.iter(tag)] for part in segments]
            parts = [drawing.stroke(part, drawing.where(name)) for part in rows if part]
            strokes = [part for part in parts if is_ring(part.points_deg)]
            # The other segments are one walk, broken where the receiver lost its fix.
            if walk := [part.points_deg for part in parts if not is_ring(part.points_deg)]:
                joined = np.concatenate(walk)
                strokes.append(Stroke(joined if corner_count(joined) > 1 else joined[:1]))
            drawing.add(Shape(name, Role.UNCLEAR, strokes=strokes), {})
