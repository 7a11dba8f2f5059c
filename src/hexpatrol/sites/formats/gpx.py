"""GPX 1.0 and 1.1: a walked track, a route, and waypoints."""

from xml.etree.ElementTree import Element

from hexpatrol.sites.geometry.drawing import Drawing
from hexpatrol.sites.geometry.shapes import Role, Shape, clean_name

_POINT_TAGS = {"wpt": "wpt", "rte": "rtept", "trk": "trkpt"}


def read_gpx(root: Element, drawing: Drawing) -> None:
    for feature in root:
        if tag := _POINT_TAGS.get(feature.tag):
            name = clean_name(feature.findtext("name"))
            # A track's segments are one walk, broken where the receiver lost its fix.
            rows = [(point.get("lat"), point.get("lon")) for point in feature.iter(tag)]
            strokes = [drawing.stroke(rows, drawing.where(name))] if rows else []
            drawing.add(Shape(name, Role.UNCLEAR, strokes=strokes), {})
