"""Made-up pads, layers and vehicles for any site, for rehearsals, sizing and benchmarks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from typing import Any

import numpy as np
import shapely

from hexpatrol.errors import UserError
from hexpatrol.flight.airspace import PAD_ROOM_M, Airspace, obstacle_room_m
from hexpatrol.flight.fleet import MAX_VEHICLES, Airframe, Fleet, Limits
from hexpatrol.flight.motion import Point
from hexpatrol.flight.terrain import overflying, suits_a_pad, top_layer_m
from hexpatrol.settings import validate
from hexpatrol.sites.site import Site
from hexpatrol.world.ground.camera import Camera

_LOWEST_LAYER_M = 15.0
_PAD_ROWS = 6  # on each side of a fleet's own pads
_DEGREE_DIGITS = 7  # a centimetre


def _pad_spacing_m(limits: Limits) -> float:
    return limits.separation_m + PAD_ROOM_M + 3


def _pad_clearance_m(limits: Limits) -> float:
    return limits.fence_margin_m + PAD_ROOM_M + 2


def _spaced(
    points: Iterable[Point], site: Site, limits: Limits, taken: Sequence[Point] = ()
) -> Iterator[Point]:
    """Those of the points that are apart, on gentle ground, and clear of obstacles."""
    pads, room_m = list(taken), obstacle_room_m(limits) + 1
    obstacles = shapely.union_all([zone.shape for zone in site.overflown])
    for point in points:
        if (
            all(math.dist(point, pad) >= _pad_spacing_m(limits) - 1e-6 for pad in pads)
            and not obstacles.dwithin(shapely.Point(point), room_m)
            and suits_a_pad(site, point)
        ):
            pads.append(point)
            yield point


def _edge_pads(site: Site, area: shapely.Polygon, limits: Limits) -> Iterator[Point]:
    """A row of pads just inside the edge of the area, from where that is nearest to its middle."""
    inset = area.buffer(-_pad_clearance_m(limits))
    if inset.is_empty:
        raise UserError("the area is too narrow for a pad")
    edge = max(shapely.get_parts(inset), key=lambda part: part.area).exterior
    middle_m, steps_m = edge.project(area.centroid), np.arange(0, edge.length / 2)
    alongs_m = np.stack([middle_m + steps_m, middle_m - steps_m], axis=1).ravel() % edge.length
    pads = _spaced((edge.interpolate(m).coords[0] for m in alongs_m), site, limits)
    if (first := next(pads, None)) is None:
        raise UserError("the edge of the area is too steep for a pad: give pads in a fleet file")
    return chain([first], pads)


def _pads_beside(site: Site, airspace: Airspace) -> Iterator[Point]:
    """The nearest first. If the pads that are there lie in the area, so do these."""
    limits, pads = airspace.limits, airspace.pads
    offsets_m = _pad_spacing_m(limits) * np.arange(-_PAD_ROWS, _PAD_ROWS + 1)
    places = shapely.points(np.dstack(np.meshgrid(offsets_m, offsets_m)).reshape(-1, 2) + pads[-1])
    own, clearance_m = shapely.MultiPoint(pads), _pad_clearance_m(limits)
    usable = ~shapely.dwithin(airspace.no_fly, places, clearance_m)
    usable &= shapely.dwithin(airspace.area, places, limits.max_pad_distance_m - 1)
    if airspace.area.covers(own):
        usable &= shapely.covers(airspace.area.buffer(-clearance_m), places)
    nearest = sorted(places[usable], key=own.centroid.distance)
    return _spaced(((place.x, place.y) for place in nearest), site, limits, pads)


def made_up_fleet(
    area: shapely.Polygon,
    vehicles: int,
    spares: int = 0,
    autopilot: str | Sequence[str] = "px4",
    airframe: Airframe | None = None,
    *,
    site: Site | None = None,
    lowest_m: float = _LOWEST_LAYER_M,
    camera: Camera | None = None,
) -> Fleet:
    """`vehicles` includes the spares. Several autopilots take turns.

    As in `first_of`, the highest of the starters takes off first. With the `site` of the area, the
    pads fit its terrain, which gives their heights.
    """
    if vehicles > MAX_VEHICLES:
        raise UserError(f"a fleet has at most {MAX_VEHICLES} vehicles, not {vehicles}")
    site, limits = overflying(site or Site("area", area), lowest_m), Limits()
    pads = list(islice(_edge_pads(site, area, limits), vehicles))
    if len(pads) < vehicles:
        raise UserError(f"the edge of the area has room for {len(pads)} pads, not {vehicles}")
    autopilots = [autopilot] if isinstance(autopilot, str) else autopilot
    layers = [*reversed(range(vehicles - spares)), *range(vehicles - spares, vehicles)]
    entries = [
        {
            "name": f"drone{index}",
            "system_id": index + 1,
            "autopilot": autopilots[index % len(autopilots)],
            "airframe": "quad",
            "altitude_m": lowest_m + layer * limits.layer_spacing_m,
            "pad": dict(zip("xy", pads[layer], strict=True)),
            "spare": index >= vehicles - spares,
        }
        for index, layer in enumerate(layers)
    ]
    airframe = airframe or Airframe(battery_cells=4)
    airframes = {"quad": airframe.model_copy(update={"camera": camera}) if camera else airframe}
    datum = {} if site.terrain else {"datum_amsl_m": 0.0}
    return validate(Fleet, datum | {"airframes": airframes, "vehicles": entries})


def _pad_entry(site: Site, point: Point) -> dict[str, float]:
    if site.frame is None:
        return {"x": round(point[0], 2), "y": round(point[1], 2)}
    lat, lon = site.frame.to_degrees(point).round(_DEGREE_DIGITS).tolist()
    return {"lat": lat, "lon": lon}


def _with_more(fleet: dict[str, Any], site: Site, pads: Iterable[Point], top_m: float) -> Fleet:
    """Add vehicles like the last, each a layer higher, while there are pads and layers."""
    vehicles, spacing_m = fleet["vehicles"], Limits(**fleet.get("limits", {})).layer_spacing_m
    for point in islice(pads, MAX_VEHICLES - len(vehicles)):
        altitude_m = round(max(entry["altitude_m"] for entry in vehicles) + spacing_m, 9)
        if altitude_m > top_m:
            break
        last = vehicles[-1]
        names = {entry["name"].lower() for entry in vehicles}
        ids = {entry.get("system_id") for entry in vehicles}
        height = {key: value for key, value in last["pad"].items() if key == "height_m"}
        height = {} if site.terrain else height
        new = {
            "name": next(f"drone{n}" for n in count(len(vehicles)) if f"drone{n}" not in names),
            "system_id": next(n for n in count(1) if n not in ids),
            "altitude_m": altitude_m,
            "pad": _pad_entry(site, point) | height,
        }
        vehicles.append({key: last[key] for key in ("autopilot", "airframe") if key in last} | new)
    return validate(Fleet, fleet)


def fullest_fleet(
    site: Site,
    area: shapely.Polygon,
    airframe: Airframe,
    limits: Limits,
    lowest_m: float = _LOWEST_LAYER_M,
) -> Fleet:
    """As many made-up vehicles as there are layers for, and pads along the edge of `area`."""
    site = overflying(site, lowest_m)
    pads = _edge_pads(site, area, limits)
    first = {"name": "drone0", "system_id": 1, "autopilot": "px4", "airframe": "quad"}
    fleet = {
        "airframes": {"quad": airframe},
        "limits": limits.model_dump(exclude_unset=True),
        "vehicles": [first | {"altitude_m": lowest_m, "pad": _pad_entry(site, next(pads))}],
    }
    return _with_more(fleet, site, pads, top_layer_m(site, site.area, airframe, limits))


def filled_up(fleet: Fleet, site: Site, ceiling_m: float | None = None) -> Fleet:
    """`fleet`, then as many more vehicles as fit above its layers and beside its pads."""
    site, limits = overflying(site, fleet.lowest_layer_m), fleet.limits
    airspace = Airspace.of(site, fleet)
    site = site.covering(airspace.region)
    capped = limits.model_copy(update={"ceiling_m": min(limits.ceiling_m, ceiling_m or math.inf)})
    top_m = top_layer_m(site, airspace.region, fleet.airframe_of(fleet.vehicles[-1]), capped)
    if site.terrain is None:
        top_m = min(top_m, *(limits.ceiling_m + vehicle.pad.height_m for vehicle in fleet.vehicles))
    data = fleet.model_dump(mode="json", exclude_unset=True)
    full = _with_more(data, site, _pads_beside(site, airspace), top_m)
    while site.terrain:  # the ways to the new pads may cross steeper or unknown ground
        try:
            Airspace.of(site, full)
            break
        except UserError:
            full = full.model_copy(update={"vehicles": full.vehicles[:-1]})
    return full


def first_of(fleet: Fleet, on_station: int, spares: int) -> Fleet:
    """The fleet's first vehicles, of which the last ones are the spares.

    Vehicles take off in their order. With the longest climb first, all are on station sooner.
    """
    starters = sorted(fleet.vehicles[:on_station], key=lambda vehicle: -vehicle.altitude_m)
    vehicles = tuple(
        vehicle.model_copy(update={"spare": index >= on_station})
        for index, vehicle in enumerate([*starters, *fleet.vehicles[on_station:][:spares]])
    )
    return fleet.model_copy(update={"vehicles": vehicles})
