"""A site's terrain as a few bytes, for a worker that has none of its files."""

import io
import zlib

import numpy as np

from hexpatrol.sites.terrain.heights import HeightMap, Terrain


def packed(terrain: Terrain) -> bytes:
    """The same heights always give the same bytes."""
    content = io.BytesIO()
    np.save(content, [*terrain.surface[:3], terrain.coarseness_m, terrain.error_m])
    np.save(content, [terrain.surface.heights_m, terrain.peaks_m, terrain.lows_m])
    return zlib.compress(content.getvalue(), 1)


def unpacked_terrain(content: bytes) -> Terrain:
    arrays = io.BytesIO(zlib.decompress(content))
    west_m, south_m, pitch_m, coarseness_m, error_m = np.load(arrays).tolist()
    heights_m, peaks_m, lows_m = np.load(arrays)
    surface = HeightMap(west_m, south_m, pitch_m, heights_m)
    return Terrain(surface, peaks_m, lows_m, coarseness_m, error_m)
