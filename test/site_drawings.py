"""Draws site files for tests, in metres around a place on Earth."""

import cmath
import json
import math
import zipfile
from xml.sax.saxutils import escape

from pyproj import Geod, Transformer

from hexpatrol.sites.assembly import load_site
from hexpatrol.world.scenario import load_scenario
from hexpatrol.world.site_options import site_options

WALES = (52.41, -3.62)


def box(west, south, east, north):
    return [(west, south), (east, south), (east, north), (west, north)]


def dumbbell(neck_m):
    """Two 90 m squares, joined by a 40 m long neck that runs between rows of cells."""
    low, high = 3, 3 + neck_m
    return [
        *[(-110, -45), (-20, -45), (-20, low), (20, low), (20, -45), (110, -45)],
        *[(110, 45), (20, 45), (20, high), (-20, high), (-20, 45), (-110, 45)],
    ]


def lat_lon(points_m, origin=WALES):
    points = []
    for east, north in points_m:
        point = complex(north, east)
        longitude, latitude, _ = Geod(ellps="WGS84").fwd(
            origin[1], origin[0], math.degrees(cmath.phase(point)), abs(point)
        )
        points.append([latitude, longitude])
    return points


def lon_lat(points_m, origin=WALES):
    """A closed ring, in the order of GeoJSON and KML."""
    return [point[::-1] for point in lat_lon([*points_m, points_m[0]], origin)]


def feature(*rings_m, origin=WALES, **properties):
    geometry = {"type": "Polygon", "coordinates": [lon_lat(ring, origin) for ring in rings_m]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def circle(centre_m, **properties):
    """A point, which a `radius` makes a circle."""
    geometry = {"type": "Point", "coordinates": lon_lat([centre_m])[0]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def line(points_m, **properties):
    geometry = {"type": "LineString", "coordinates": lon_lat(points_m)[:-1]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def crs(name):
    return {"type": "name", "properties": {"name": name}}


def projected(polygon, epsg):
    way = Transformer.from_crs(4326, epsg, always_xy=True)
    rings = [list(way.itransform(ring)) for ring in polygon["geometry"]["coordinates"]]
    return polygon | {"geometry": {"type": "Polygon", "coordinates": rings}}


def ed_circle(centre_m, radius_m, **layer):
    extent = {"subType": "Circle", "radius": radius_m}
    ground = {"lower": 0, "lowerReference": "AGL", "upper": 900, "upperReference": "AGL"}
    return circle(centre_m)["geometry"] | {"extent": extent, "layer": ground | layer}


def ed_318(name, *geometries, **properties):
    names = [{"text": "Parth", "lang": "cy"}, {"text": name, "lang": "en-GB"}]
    several = {"type": "GeometryCollection", "geometries": geometries}
    return {
        "type": "Feature",
        "properties": {"identifier": "Z1", "name": names, "type": "PROHIBITED"} | properties,
        "geometry": several if len(geometries) > 1 else geometries[0],
    }


def geojson(*features, **members):
    return json.dumps({"type": "FeatureCollection", "features": features, **members})


def kml_coordinates(ring_m):
    return f"<coordinates>{' '.join(f'{x},{y},0' for x, y in lon_lat(ring_m))}</coordinates>"


def kml_polygon(outer_m, *holes_m):
    rings = [("outerBoundaryIs", outer_m), *(("innerBoundaryIs", hole) for hole in holes_m)]
    parts = [f"<{tag}><LinearRing>{kml_coordinates(r)}</LinearRing></{tag}>" for tag, r in rings]
    return f"<Polygon>{''.join(parts)}</Polygon>"


def kml_pin(east_m, north_m):
    longitude, latitude = lon_lat([(east_m, north_m)])[0]
    return f"<Point><coordinates>{longitude},{latitude}</coordinates></Point>"


def kml_path(points_m):
    words = " ".join(f"{x},{y}" for x, y in lon_lat(points_m)[:-1])
    return f"<LineString><coordinates>{words}</coordinates></LineString>"


def placemark(name, *content):
    return f"<Placemark><name>{escape(name)}</name>{''.join(content)}</Placemark>"


def kml(*content):
    root = '<kml xmlns="http://www.opengis.net/kml/2.2">'
    return f"{root}<Document>{''.join(content)}</Document></kml>"


def plan(polygons=(), circles=(), patterns=()):
    """Rows are (inclusion, ring), (inclusion, centre, radius) and (type, ring)."""
    fence = {
        "version": 2,
        "polygons": [{"inclusion": keep, "polygon": lat_lon(ring)} for keep, ring in polygons],
        "circles": [
            {"inclusion": keep, "circle": {"center": lat_lon([centre])[0], "radius": radius}}
            for keep, centre, radius in circles
        ],
    }
    items = [
        {"type": "ComplexItem", "complexItemType": kind, "polygon": lat_lon(ring)}
        for kind, ring in patterns
    ]
    document = {"fileType": "Plan", "version": 1, "geoFence": fence, "mission": {"items": items}}
    return json.dumps(document)


def corridor_plan(points_m, width_m):
    item = {"complexItemType": "CorridorScan", "CorridorWidth": width_m}
    items = [item | {"polyline": lat_lon(points_m)}]
    return json.dumps({"fileType": "Plan", "version": 1, "mission": {"items": items}})


def gpx(*segments_m):
    points = ["".join(f'<trkpt lat="{y}" lon="{x}"/>' for y, x in lat_lon(s)) for s in segments_m]
    track = "".join(f"<trkseg>{segment}</trkseg>" for segment in points)
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk>{track}</trk></gpx>'


def point_lines(points_m, separator=" "):
    return "".join(f"{lat}{separator}{lon}\n" for lat, lon in lat_lon(points_m))


def waypoints(*runs):
    """Each run is (command, first parameter, points)."""
    rows = [(command, size, *point) for command, size, points in runs for point in lat_lon(points)]
    lines = [
        f"{index}\t0\t0\t{command}\t{size}\t0\t0\t0\t{lat}\t{lon}\t0\t1\n"
        for index, (command, size, lat, lon) in enumerate(rows)
    ]
    return "QGC WPL 110\n" + "".join(lines)


def save(path, text, inner="doc.kml"):
    if path.suffix == ".kmz":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(inner, text)
    else:
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read(path, **settings):
    return load_site(site_options(load_scenario(site=path, **settings)))
