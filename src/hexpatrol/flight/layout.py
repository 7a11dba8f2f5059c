"""A made-up fleet for any site, for rehearsals and benchmarks."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from hexpatrol.errors import UserError
from hexpatrol.flight.airspace import PAD_ROOM_M
from hexpatrol.flight.fleet import MAX_VEHICLES, Airframe, Fleet, Limits
from hexpatrol.flight.motion import Point
from hexpatrol.settings import validate

_LOWEST_LAYER_M = 15.0
LAYERS = int((Limits().ceiling_m - _LOWEST_LAYER_M) // Limits().layer_spacing_m) + 1


def edge_pads(area: shapely.Polygon, count: int, limits: Limits) -> list[Point]:
    """A row of pads just inside the edge of the area, where that is nearest to its middle."""
    spacing_m = limits.separation_m + PAD_ROOM_M + 3
    inset = area.buffer(-(limits.fence_margin_m + PAD_ROOM_M + 2))
    if inset.is_empty:
        raise UserError("the area is too narrow for a pad")
    edge = max(shapely.get_parts(inset), key=lambda part: part.area).exterior
    middle_m = edge.project(area.centroid)
    steps_m = np.arange(0, min(edge.length / 2, 3 * count * spacing_m))
    pads: list[Point] = []
    for along_m in np.stack([middle_m + steps_m, middle_m - steps_m], axis=1).ravel():
        point = edge.interpolate(along_m % edge.length).coords[0]
        if all(math.dist(point, pad) >= spacing_m for pad in pads):
            pads.append(point)
        if len(pads) == count:
            return pads
    raise UserError(f"the edge of the area has room for {len(pads)} pads, not {count}")


def made_up_fleet(
    area: shapely.Polygon,
    vehicles: int,
    spares: int = 0,
    autopilot: str | Sequence[str] = "px4",
    airframe: Airframe | None = None,
) -> Fleet:
    """`vehicles` includes the spares. Several autopilots take turns."""
    if vehicles > MAX_VEHICLES:
        raise UserError(f"a fleet has at most {MAX_VEHICLES} vehicles, not {vehicles}")
    limits = Limits()
    autopilots = [autopilot] if isinstance(autopilot, str) else autopilot
    entries = [
        {
            "name": f"drone{index}",
            "system_id": index + 1,
            "autopilot": autopilots[index % len(autopilots)],
            "airframe": "quad",
            "altitude_m": _LOWEST_LAYER_M + index * limits.layer_spacing_m,
            "pad": {"x": x, "y": y},
            "spare": index >= vehicles - spares,
        }
        for index, (x, y) in enumerate(edge_pads(area, vehicles, limits))
    ]
    airframes = {"quad": airframe or Airframe(battery_cells=4)}
    return validate(Fleet, {"datum_amsl_m": 0.0, "airframes": airframes, "vehicles": entries})
