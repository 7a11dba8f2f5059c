"""Each drone's flights, from take-off to landing, and their tracks as GeoJSON or KML."""

import json
import math
from collections.abc import Iterator
from datetime import timezone
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.files import marked, write_text
from hexpatrol.flight.beacon import ON_GROUND
from hexpatrol.flight.reasons import Event
from hexpatrol.reports.cell_table import DEGREE_DECIMALS
from hexpatrol.reports.flight_journal import FlightRecord
from hexpatrol.reports.shift.log import ShiftLog

TRACKS_VERSION = 1
_BREAK_S = 3.0  # no line is drawn across a longer time without a position
_ON_GROUND = {state.value for state in ON_GROUND}
_MAKER = "Flights exported by hexpatrol"
is_tracks = marked(_MAKER)


def find_flights(log: ShiftLog) -> list[dict[str, Any]]:
    """By drone. What is not on record, such as a landing after its node died, is None."""
    flights: list[dict[str, Any]] = []
    aloft: dict[str, dict[str, Any]] = {}
    for entry in (entry for entry in log.entries if entry.event == Event.STATE):
        name, down = entry.subject, entry.state in _ON_GROUND
        if name not in aloft and not down:
            number = 1 + sum(flight["drone"] == name for flight in flights)
            aloft[name] = {"drone": name, "flight": number, "takeoff_s": entry.time_s}
            aloft[name] |= {"takeoff_battery": entry.battery, "landing_s": None}
            flights.append(aloft[name])
            aloft[name] |= {"landing_battery": None, "ended": entry.reason}
        elif name in aloft and down:
            aloft.pop(name).update(landing_s=entry.time_s, landing_battery=entry.battery)
        elif name in aloft:
            aloft[name]["ended"] = entry.reason
    return sorted(flights, key=lambda flight: flight["drone"])


class _Line(NamedTuple):
    drone: str
    flight: int
    times_utc: list[str]
    lon_lat: Floats
    up_m: Floats


def _lines(record: FlightRecord, log: ShiftLog) -> Iterator[_Line]:
    """A position a second."""
    track, frame, flights = record.whole_track, record.run.arena.ground.frame, find_flights(log)
    assert track and frame
    kept = np.unique(np.floor(track.times_s + 1e-6), return_index=True)[1]
    times_s = track.times_s[kept]
    for agent, name in enumerate(record.names):
        positions_m = track.positions_m[kept, agent]
        own = [flight for flight in flights if flight["drone"] == name]
        if not log.changes_of(name):  # its journal is on its own computer
            own = [{"flight": 1, "takeoff_s": -math.inf, "landing_s": None}]
        for flight in own:
            during = (times_s >= flight["takeoff_s"]) & (
                times_s <= (flight["landing_s"] or math.inf)
            )
            looks = np.flatnonzero(during & np.isfinite(positions_m[:, 0]))
            lon_lat = frame.to_degrees(positions_m[looks, :2])[:, ::-1].round(DEGREE_DECIMALS)
            # RFC 7946 asks for a cut at the date line too.
            cuts = (np.diff(times_s[looks]) > _BREAK_S) | (np.abs(np.diff(lon_lat[:, 0])) > 180)
            for part in np.split(np.arange(len(looks)), np.flatnonzero(cuts) + 1):
                moments = (
                    record.local_time(s, timezone.utc) for s in times_s[looks[part]].tolist()
                )
                stamps = [f"{moment:%Y-%m-%dT%H:%M:%SZ}" for moment in moments]
                if len(part) > 1:
                    up_m = positions_m[looks[part], 2]
                    yield _Line(name, flight["flight"], stamps, lon_lat[part], up_m)


def check_tracks(path: Path, record: FlightRecord) -> None:
    if path.suffix.lower() not in (".geojson", ".kml"):
        raise UserError(f"flights: the name of {path} must end in .geojson or .kml")
    if not record.run.arena.ground.frame:
        raise UserError("flights: the flight had no site, so it has no place on Earth")
    if not record.whole_track:
        raise UserError("flights: this record is of version 1 or 2, which holds no tracks")


def write_tracks(path: Path, record: FlightRecord, log: ShiftLog) -> None:
    lookout = record.run.arena.lookout
    datum_m = lookout.relief.datum_amsl_m if lookout else None
    write = _kml if path.suffix.lower() == ".kml" else _geojson
    write_text(path, write(list(_lines(record, log)), record.rehearsed, datum_m))


def _geojson(lines: list[_Line], rehearsed: bool, datum_m: float | None) -> str:
    """A third coordinate would have to be over the ellipsoid, so heights are a property."""
    features = [
        {
            "type": "Feature",
            "properties": {
                "name": f"{line.drone}, flight {line.flight}",
                "drone": line.drone,
                "flight": line.flight,
                "rehearsed": rehearsed,
                "datum_amsl_m": datum_m,
                "times": line.times_utc,
                "up_m": line.up_m.round(1).tolist(),
            },
            "geometry": {"type": "LineString", "coordinates": line.lon_lat.tolist()},
        }
        for line in lines
    ]
    document = {"type": "FeatureCollection", "name": _MAKER, "version": TRACKS_VERSION}
    return json.dumps(document | {"features": features}, ensure_ascii=False) + "\n"


def _kml(lines: list[_Line], rehearsed: bool, datum_m: float | None) -> str:
    def add(parent: Element, tag: str, text: str | None = None) -> Element:
        (element := SubElement(parent, tag)).text = text
        return element

    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = add(root, "Document")
    add(document, "name", "Rehearsed flights" if rehearsed else "Flights")
    add(document, "description", f"{_MAKER}, version {TRACKS_VERSION}")
    for line in lines:
        mark = add(document, "Placemark")
        add(mark, "name", f"{line.drone}, flight {line.flight}")
        span = add(mark, "TimeSpan")
        add(span, "begin", line.times_utc[0])
        add(span, "end", line.times_utc[-1])
        way = add(mark, "LineString")
        add(way, "altitudeMode", "relativeToGround" if datum_m is None else "absolute")
        rows = np.column_stack([line.lon_lat, line.up_m + (datum_m or 0)]).tolist()
        add(way, "coordinates", " ".join("{:.7f},{:.7f},{:.1f}".format(*row) for row in rows))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
