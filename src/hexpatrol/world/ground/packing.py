"""A lookout as JSON, from which a policy's node and a flight's report find the very same spots."""

import base64
import zlib
from typing import Any

import numpy as np

from hexpatrol.sites.site import Site
from hexpatrol.sites.terrain.heights import HeightMap
from hexpatrol.world.ground.camera import Camera
from hexpatrol.world.ground.lookout import HEIGHT_STEP_M, Lookout
from hexpatrol.world.ground.relief import Relief

_UNKNOWN = np.iinfo(np.int32).min
_MAX_NODES = 10_000_000


def _pack(heights: HeightMap) -> dict[str, Any]:
    steps = np.where(np.isnan(heights.heights_m), _UNKNOWN, heights.heights_m / HEIGHT_STEP_M)
    rises = np.diff(steps.astype("<i4").ravel(), prepend=np.int32(0))
    return {
        "grid_m": heights[:3],
        "shape": steps.shape,
        "rises": base64.b64encode(zlib.compress(rises.tobytes(), 4)).decode(),
    }


def _unpack(data: dict[str, Any]) -> HeightMap:
    try:
        rises = zlib.decompressobj().decompress(base64.b64decode(data["rises"]), 4 * _MAX_NODES)
    except zlib.error as error:
        raise ValueError(error) from None
    steps = np.frombuffer(rises, "<i4").cumsum(dtype=np.int32).reshape(data["shape"])
    west_m, south_m, pitch_m = map(float, data["grid_m"])
    if steps.ndim != 2 or min(steps.shape) < 2 or not pitch_m > 0:
        raise ValueError("not a map of heights")
    heights_m = np.where(steps == _UNKNOWN, np.nan, steps * HEIGHT_STEP_M)
    return HeightMap(west_m, south_m, pitch_m, heights_m)


def pack_lookout(lookout: Lookout | None) -> dict[str, Any] | None:
    if lookout is None:
        return None
    return {
        "cameras": [camera.model_dump() for camera in lookout.cameras],
        "layers_m": lookout.layers_m,
        "margin_m": lookout.margin_m,
        "datum_amsl_m": lookout.relief.datum_amsl_m,
        "lowest_m": lookout.relief.lowest_m,
        "surface": _pack(lookout.relief.surface),
        "floor": _pack(lookout.relief.floor),
    }


def unpack_lookout(data: dict[str, Any] | None, site: Site | None) -> Lookout | None:
    """Raises `KeyError`, `TypeError` or `ValueError` for anything else."""
    if data is None:
        return None
    maps, obstacles = (_unpack(data["surface"]), _unpack(data["floor"])), site and site.overflown
    relief = Relief(*maps, data["datum_amsl_m"], data["lowest_m"], obstacles or ())
    cameras = tuple(map(Camera.model_validate, data["cameras"]))
    lookout = Lookout(relief, cameras, tuple(map(float, data["layers_m"])), float(data["margin_m"]))
    if not lookout.views:
        raise ValueError("no camera flies")
    return lookout
