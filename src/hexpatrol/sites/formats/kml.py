"""KML 2.2. Nothing is fetched."""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from xml.etree.ElementTree import Element

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.sites.geometry.drawing import Drawing, label_key
from hexpatrol.sites.geometry.shapes import (
    MAX_FILE_VERTICES,
    Rings,
    Role,
    Shape,
    Stroke,
    clean_name,
)

ROOT_TAGS = ("kml", "Document", "Folder", "Placemark")
_CONTENT = (
    *("Point", "LineString", "LinearRing", "Polygon", "MultiGeometry"),
    *("Model", "Track", "MultiTrack", "ExtendedData"),
)


def read_kml(root: Element, drawing: Drawing, packed: Collection[str] = ()) -> None:
    """`packed` names the documents of the same KMZ, which are all read."""
    if root.tag not in ROOT_TAGS:
        raise UserError(f"not KML: it starts with <{clean_name(root.tag)}>")
    _read_feature(root, (), packed, drawing)


def _read_feature(
    feature: Element, folders: tuple[str, ...], packed: Collection[str], drawing: Drawing
) -> None:
    name = clean_name(feature.findtext("name"))
    if feature.tag == "NetworkLink":
        target = feature.findtext(".//href", "").strip().removeprefix("./")
        if not target or target not in packed:
            raise UserError(
                f"it links to '{clean_name(target)}', which is not fetched, so polygons may be "
                "missing. Save the linked content itself as KML."
            )
    elif feature.tag == "Placemark" and all(child.tag not in _CONTENT for child in feature):
        drawing.remarks.append(name or "a note")
    elif feature.tag == "Placemark":
        parts = list(_parts(feature, drawing.where(name), drawing))
        shape = Shape(name, Role.UNCLEAR, folders=folders).made_of(parts)
        # KML programs draw an outline as a closed path as often as a polygon.
        ends = (
            stroke.points_deg[[0, -1]] for stroke in shape.strokes if len(stroke.points_deg) > 3
        )
        is_outline = any((first == last).all() for first, last in ends)
        drawing.add(shape, _labels(feature), "polygon" * is_outline)
    elif feature.tag == "GroundOverlay":
        drawing.remarks.append(name or "a picture")
    else:
        inside = (*folders, name) if feature.tag == "Folder" and name else folders
        for child in feature:
            _read_feature(child, inside, packed, drawing)


def _labels(placemark: Element) -> dict[str, str | None]:
    values = [(data, data.findtext("value")) for data in placemark.iter("Data")]
    values += [(data, data.text) for data in placemark.iter("SimpleData")]
    return {label_key(data.get("name")): value for data, value in values}


def _parts(holder: Element, where: str, drawing: Drawing) -> Iterator[Rings | Stroke]:
    walls, has_roof = [], False
    for geometry in holder:
        if geometry.tag in ("MultiGeometry", "MultiTrack"):
            yield from _parts(geometry, where, drawing)
        elif geometry.tag == "Polygon":
            outer = geometry.findall("outerBoundaryIs//coordinates")
            if len(outer) != 1:
                raise UserError(f"{where}: a polygon needs one outer boundary, not {len(outer)}")
            inner = geometry.findall("innerBoundaryIs//coordinates")
            positions = _positions(outer[0], where)
            if holder.tag == "MultiGeometry" and len({tuple(p[:2]) for p in positions}) == 2:
                walls.append(positions)
                continue
            has_roof = True
            holes = (_positions(ring, where) for ring in inner)
            yield [_ring(ring, where, drawing) for ring in chain([positions], holes)]
        elif positions := _path(geometry, where):
            if geometry.tag == "LinearRing":
                yield [_ring(positions, where, drawing)]
            else:
                yield drawing.stroke(positions, where, longitude_first=True)
    if not has_roof:  # the roof of a solid, such as an airspace, gives its outline
        yield from (drawing.stroke(wall, where, longitude_first=True) for wall in walls)


def _path(geometry: Element, where: str) -> list[list[str]]:
    if geometry.tag == "Track":
        return [(coord.text or "").split() for coord in geometry.iter("coord")]
    if geometry.tag == "Model":
        return [[geometry.findtext(f"Location/{axis}", "") for axis in ("longitude", "latitude")]]
    return _positions(geometry.find("coordinates"), where)


def _positions(coordinates: Element | None, where: str) -> list[list[str]]:
    text = " ".join((coordinates.text or "").split()) if coordinates is not None else ""
    # The standard forbids spaces around the commas, but people type them.
    words = re.sub(" ?, ?", ",", text).split(maxsplit=MAX_FILE_VERTICES)
    positions = [word.split(",", 3) for word in words]
    for word, position in zip(words[:MAX_FILE_VERTICES], positions, strict=False):
        if len(position) > 3:
            raise UserError(f"{where}: expected longitude,latitude[,altitude], not {word!r:.60}")
    return positions


def _ring(positions: list[list[str]], where: str, drawing: Drawing) -> Floats:
    return drawing.ring(positions, where, longitude_first=True)
