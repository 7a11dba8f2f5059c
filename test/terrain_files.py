"""Writes made-up elevation files for tests and benchmarks."""

import numpy as np
import rasterio
from pyproj import Transformer
from rasterio.transform import Affine
from rasterio.windows import Window

_ROWS = 256


def write_terrain(
    path,
    frame,
    height_m,
    bounds_m=(-400, -400, 400, 400),
    pixel_m=2.0,
    crs=None,
    turn=None,
    **profile,
):
    """Write `height_m(east, north)`, a function of arrays in the map `frame`, as a GeoTIFF.

    It covers `bounds_m` (west, south, east, north). Without a `crs` it is in the frame's own
    projection. `pixel_m` is in the units of the `crs`, and `turn` is an `Affine` that turns or
    flips the pixels. The rest goes to rasterio, as do `scales`, `offsets`, `units` and `tags`.
    """
    own = f"+proj=aeqd +lat_0={frame.latitude_deg} +lon_0={frame.longitude_deg} +datum=WGS84"
    way = Transformer.from_crs(own, crs, always_xy=True) if crs else None
    west, south, east, north = bounds_m
    corners = np.array([[west, west, east, east], [south, north, south, north]], float)
    axes = np.diag([pixel_m, -pixel_m]) @ np.reshape(turn or Affine.identity(), (3, 3))[:2, :2]
    pixels = np.linalg.solve(axes, way.transform(*corners) if way else corners).round(6)
    first = np.floor(pixels.min(axis=1))
    width, height = (np.ceil(pixels.max(axis=1)) - first).astype(int).tolist()
    transform = Affine(*np.column_stack([axes, axes @ first]).ravel())
    later = {key: profile.pop(key) for key in ("scales", "offsets", "units") if key in profile}
    tags = profile.pop("tags", {})
    profile = {"dtype": "float32", "count": 1, "crs": crs or own, "transform": transform} | profile
    with rasterio.open(path, "w", "GTiff", width, height, **profile) as file:
        file.update_tags(**tags)
        for key, value in later.items():
            setattr(file, key, [value])
        for top in range(0, height, _ROWS):
            rows = np.arange(top, min(top + _ROWS, height))
            x, y = np.tensordot(
                axes, np.meshgrid(first[0] + np.arange(width) + 0.5, first[1] + rows + 0.5), 1
            )
            places = way.transform(x, y, direction="INVERSE") if way else (x, y)
            values = np.broadcast_to(height_m(*places), x.shape).astype(profile["dtype"])
            file.write(values, 1, window=Window(0, top, width, len(rows)))
    return path


def slope(east=0.1, north=0.0, base_m=300.0):
    return lambda east_m, north_m: base_m + east * east_m + north * north_m


def example_hill(east_m, north_m):
    """What `config/sites/example.tif` holds, in decimetres at 5 m a pixel."""
    hill_m = 35 * np.exp(-((east_m - 70) ** 2 + (north_m - 40) ** 2) / 150**2)
    return 320 + 0.02 * east_m + hill_m


def pit(depth_m=45.0, floor_m=50.0, rim_m=130.0, centre_m=(0.0, 0.0), top_m=300.0):
    """A round pit in level ground, with a level floor. `floor_m` and `rim_m` are radii."""

    def height_m(east_m, north_m):
        out_m = np.hypot(east_m - centre_m[0], north_m - centre_m[1])
        return np.interp(out_m, [floor_m, rim_m], [top_m - depth_m, top_m])

    return height_m
