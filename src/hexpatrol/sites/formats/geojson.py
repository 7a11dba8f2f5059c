"""GeoJSON (RFC 7946), with the older `crs` member and the members that DJI and geozones add."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hexpatrol.errors import UserError
from hexpatrol.sites.formats import geozones
from hexpatrol.sites.geometry.drawing import Drawing, label_key
from hexpatrol.sites.geometry.shapes import GROUND, Floor, Rings, Role, Shape, Stroke, clean_name
from hexpatrol.sites.geometry.systems import EXPORT, System, named_system
from hexpatrol.sites.parsing.json_text import member

_DJI_ROLES = {"dfence": Role.AREA, "nfz": Role.NO_FLY}
_SINGLE = ("Point", "LineString", "Polygon")


def read_geojson(document: dict[str, Any], drawing: Drawing) -> None:
    if document.get("type") == "FeatureCollection":
        features = member(document, "features", list)
    elif document.get("type") == "Feature":
        features = [document]
    else:
        features = [{"geometry": document}]
    system = _system(document, System())
    for feature in features:
        add_feature(feature, _system(feature, system), drawing)


def read_ed_269(zones: list[Any], drawing: Drawing) -> None:
    for zone in zones:
        add_feature(geozones.as_ed_318(zone), System(), drawing)


def add_feature(
    feature: Any, system: System, drawing: Drawing, folders: tuple[str, ...] = ()
) -> None:
    labels = {label_key(key): v for key, v in member(feature, "properties", dict, {}).items()}
    # A feature without a geometry must say so with null, or it is a bare geometry astray.
    geometry = feature.get("geometry", feature)
    if geometry is None and not labels and "geofence_type" not in feature:
        return
    shape = Shape(geozones.name_in(labels.get("name")), Role.UNCLEAR, folders=folders)
    shape = _as_flight_area(geozones.as_geozone(shape, labels), feature, labels)
    by_floor: dict[Floor, list[Rings | Stroke]] = defaultdict(list)
    if geometry is not None:
        for floor, part in _parts(geometry, system, GROUND, drawing.where(shape.name), drawing):
            by_floor[floor].append(part)
    for floor, parts in (by_floor or {GROUND: []}).items():
        drawing.add(replace(shape, floor=floor).made_of(parts), labels)


def _as_flight_area(shape: Shape, feature: dict[str, Any], labels: dict[str, Any]) -> Shape:
    """DJI's custom flight areas. A GIS that saves one again moves the type among the properties."""
    kind = feature.get("geofence_type", labels.get("geofencetype"))
    role = _DJI_ROLES.get(label_key(kind))
    if role is None:
        return shape if kind is None or "role" in labels else replace(shape, role=Role.FOREIGN)
    if labels.get("enable") is False:
        role = Role.IGNORE
    return replace(shape, name=shape.name or clean_name(feature.get("id")), role=role)


def _system(holder: Any, inherited: System) -> System:
    if not (crs := member(holder, "crs", dict, {})):
        return inherited
    properties = member(crs, "properties", dict, {})
    if "href" in properties:
        raise UserError(f"its crs is a link, which is not followed. {EXPORT}")
    name = properties.get("name") or f"{crs.get('type')}:{properties.get('code', '')}"
    return named_system(clean_name(name))


def _parts(
    geometry: Any, system: System, floor: Floor, where: str, drawing: Drawing
) -> Iterator[tuple[Floor, Rings | Stroke]]:
    system, floor = _system(geometry, system), geozones.floor_of(geometry, floor)
    kind = member(geometry, "type", str)
    if kind == "GeometryCollection":
        for part in member(geometry, "geometries", list):
            yield from _parts(part, system, floor, where, drawing)
        return
    if (single := kind.removeprefix("Multi")) not in _SINGLE:
        raise UserError(f"{where}: '{clean_name(kind)}' is not a GeoJSON geometry")

    def rows(written: Any) -> Any:
        if not isinstance(written, list | tuple):
            raise UserError(f"{where}: expected a list of coordinates, not {written!r:.40}")
        drawing.check_room(len(written))
        return system.to_wgs_84(written, where)

    coordinates = member(geometry, "coordinates", list)
    extent = member(geometry, "extent", dict, {})
    for part in [coordinates] if kind == single else coordinates:
        if part == []:
            continue
        if single == "Polygon":
            if not isinstance(part, list):
                raise UserError(f"{where}: a polygon's coordinates must be a list of rings")
            yield floor, [drawing.ring(rows(ring), where, longitude_first=True) for ring in part]
        elif single == "Point" and extent:
            radius = extent.get("radius")
            yield floor, drawing.circle(rows([part])[0], radius, where, longitude_first=True)
        else:
            line = rows([part] if single == "Point" else part)
            yield floor, drawing.stroke(line, where, longitude_first=True)
