"""The pictures under the map: an orthophoto or the terrain's relief, and the overdue ground."""

import io
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from matplotlib.colors import LightSource, LinearSegmentedColormap
from numpy.typing import NDArray
from PIL import Image
from rasterio.enums import ColorInterp, Resampling
from rasterio.transform import from_bounds
from rasterio.vrt import WarpedVRT

from hexpatrol.errors import UserError
from hexpatrol.palette import OVERDUE_COLOURS
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.terrain.heights import HeightMap

MAX_PHOTO_PIXELS = 4096  # along a side, which any tablet can show
_RELIEF_GREYS = "#2B3036", "#7C838B"  # any colour would be taken for a wait
Bounds = tuple[float, float, float, float]  # west, south, east and north, in metres
# For each percent of the limit. Fresh ground is nearly clear, so that the photo shows.
_PERCENTS = np.arange(101) / 100
OVERDUE_RGBA = LinearSegmentedColormap.from_list("", OVERDUE_COLOURS[:-1])(_PERCENTS, bytes=True)
OVERDUE_RGBA[:, 3] = 55 + 145 * _PERCENTS
OVERDUE_RGBA[100] = [*bytes.fromhex(OVERDUE_COLOURS[-1][1:]), 215]


class Picture(NamedTuple):
    content: bytes
    kind: str
    bounds_m: Bounds


def _picture(pixels: NDArray[np.uint8], bounds_m: Bounds, kind: str) -> Picture:
    buffer = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(buffer, kind, compress_level=1, method=0)
    return Picture(buffer.getvalue(), f"image/{kind}", bounds_m)


def overdue_picture(percents: NDArray[np.int8], bounds_m: Bounds) -> Picture:
    """`percents` has its rows from the south, and -1 where there is no ground."""
    colours = np.vstack([OVERDUE_RGBA, np.zeros(4, np.uint8)])
    return _picture(colours[percents[::-1].clip(-1, 100)], bounds_m, "png")


def relief_picture(surface: HeightMap) -> Picture | None:
    """None for level ground."""
    heights_m, pitch_m = surface.heights_m[::-1], surface.pitch_m
    known = np.isfinite(heights_m)
    if not known.any() or np.ptp(heights_m[known]) == 0:
        return None
    colours = LinearSegmentedColormap.from_list("", _RELIEF_GREYS)
    filled_m = np.where(known, heights_m, heights_m[known].min())
    shaded = LightSource().shade(filled_m, colours, None, "soft", dx=pitch_m, dy=pitch_m)
    shaded[..., 3] = known
    west_m, south_m = surface.west_m - pitch_m / 2, surface.south_m - pitch_m / 2
    rows, columns = heights_m.shape
    bounds_m = west_m, south_m, west_m + columns * pitch_m, south_m + rows * pitch_m
    return _picture((255 * shaded).astype(np.uint8), bounds_m, "png")


def open_orthophoto(path: Path) -> Any:
    """Only as a GeoTIFF: other formats can name further files, or addresses."""
    if not path.is_file():
        raise UserError(f"orthophoto: {path} is not a file")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            photo = rasterio.open(path.absolute(), driver="GTiff")
    except rasterio.errors.RasterioError:
        raise UserError(f"orthophoto: {path} is not a GeoTIFF") from None
    if photo.crs is None:
        raise UserError(f"orthophoto: {path} does not say where on Earth it lies")
    if photo.dtypes[0] != "uint8":
        raise UserError(f"orthophoto: {path} holds {photo.dtypes[0]} values, and not 8-bit colours")
    return photo


def orthophoto_picture(path: Path, frame: GeoFrame, bounds_m: Bounds) -> Picture:
    west, south, east, north = bounds_m
    pixel_m = max(east - west, north - south) / MAX_PHOTO_PIXELS
    width, height = round((east - west) / pixel_m), round((north - south) / pixel_m)
    grid = {"width": width, "height": height, "transform": from_bounds(*bounds_m, width, height)}
    with open_orthophoto(path) as photo:
        indexed, has_alpha = (
            c in photo.colorinterp for c in (ColorInterp.palette, ColorInterp.alpha)
        )
        resampling = Resampling.nearest if indexed else Resampling.bilinear
        try:
            with WarpedVRT(
                photo, crs=frame.crs, resampling=resampling, add_alpha=not has_alpha, **grid
            ) as warped:
                colours = np.moveaxis(warped.read([1, 2, 3] if photo.count > 2 else [1] * 3), 0, -1)
                opacity = warped.read(warped.colorinterp.index(ColorInterp.alpha) + 1)
        except rasterio.errors.RasterioError as error:
            raise UserError(f"orthophoto: cannot read {path}: {error}") from None
        if indexed:
            table = photo.colormap(1)
            colours = np.array([table.get(k, (0,) * 4)[:3] for k in range(256)], np.uint8)[
                colours[..., 0]
            ]
    if not opacity.any():
        raise UserError(f"orthophoto: {path} shows nothing of this site")
    return _picture(np.dstack([colours, opacity]), bounds_m, "webp")
