"""One elevation file: where its pixels lie, and their heights in metres.

GDAL follows what a file says, to other files and to addresses. So only two drivers that cannot do
so get to open one, and they are shown nothing that lies beside it.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from pyproj import CRS, Transformer
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.geometry.drawing import label_key
from hexpatrol.sites.geometry.shapes import FOOT_M, clean_name
from hexpatrol.sites.geometry.systems import fixed_way

MAX_BLOCK_PIXELS = 64_000_000
LOWEST_M, HIGHEST_M = -500.0, 9_000.0  # of any land
_SENTINELS = (-999, -9_999, -32_767)  # that programs write for a void without declaring it
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GDAL = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": False,
    "GDAL_GEOREF_SOURCES": "INTERNAL",
    "GDAL_CACHEMAX": 64_000_000,
    "GTIFF_REPORT_COMPD_CS": True,  # with the unit of the heights
    "GTIFF_POINT_GEO_IGNORE": False,  # so that a transform is always of the pixels' corners
    "GTIFF_IGNORE_READ_ERRORS": False,
}
_UNITS_M = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("cm", "centimetre", "centimeter"), 0.01),
    **dict.fromkeys(("mm", "millimetre", "millimeter"), 0.001),
    **dict.fromkeys(("ft", "foot", "feet", "internationalfoot"), FOOT_M),
    **dict.fromkeys(("ftus", "usft", "footus", "ussurveyfoot", "ussurveyfeet"), 1200 / 3937),
}


@dataclass(frozen=True, eq=False)
class Raster:
    """Pixels are counted as (column, row), with whole numbers at their centres."""

    dataset: Any
    crs: CRS
    frame: GeoFrame
    way: Transformer  # from longitude and latitude to the file's system
    unit_m: float | None  # of its heights, if it says

    @property
    def size(self) -> tuple[int, int]:
        return self.dataset.width, self.dataset.height

    @property
    def may_be_feet(self) -> bool:
        on_a_map_in_feet = (
            self.crs.is_projected and self.crs.axis_info[0].unit_conversion_factor < 1
        )
        return self.unit_m is None and on_a_map_in_feet

    @property
    def _placing(self) -> tuple[Floats, Floats]:
        """In the file's system: a step to the next column and to the next row, and its corner."""
        matrix = np.reshape(self.dataset.transform, (3, 3))[:2].T
        return matrix[:2], matrix[2]

    def to_pixels(self, points_m: Floats) -> Floats:
        latitudes, longitudes = np.moveaxis(self.frame.to_degrees(points_m), -1, 0)
        x, y = self.way.transform(longitudes, latitudes)
        steps, corner = self._placing
        with np.errstate(invalid="ignore"):  # a place outside the system is infinite
            if self.crs.is_geographic:  # its longitudes may count on past the date line
                turn = round(2 * np.pi / self.crs.axis_info[0].unit_conversion_factor)
                middle, _ = corner + np.divide(self.size, 2) @ steps
                x = x - turn * np.rint((x - middle) / turn)
            return np.asarray((np.stack([x, y], axis=-1) - corner) @ np.linalg.inv(steps) - 0.5)

    def to_metres(self, pixels: Floats) -> Floats:
        steps, corner = self._placing
        x, y = np.moveaxis(corner + (pixels + 0.5) @ steps, -1, 0)
        longitudes, latitudes = self.way.transform(x, y, direction="INVERSE")
        return self.frame.to_metres(latitudes, longitudes)

    def heights_m(self, columns: range, rows: range) -> Floats:
        """Shaped (rows, columns), and NaN in a void. Never from an overview, which averages."""
        dataset, window = self.dataset, Window(columns.start, rows.start, len(columns), len(rows))
        written = dataset.read(1, window=window)
        with np.errstate(invalid="ignore", over="ignore"):
            heights_m = written.astype(float)
            heights_m *= dataset.scales[0] * (self.unit_m or 1)
            heights_m += dataset.offsets[0] * (self.unit_m or 1)
        void = ~((heights_m >= LOWEST_M) & (heights_m <= HIGHEST_M))
        marks = [*_SENTINELS, *([] if dataset.nodata is None else [dataset.nodata])]
        if written.dtype.kind in "iu":
            limits = np.iinfo(written.dtype)
            marks += [limits.max, limits.min or limits.max]
        with np.errstate(over="ignore"):
            for mark in marks:
                void |= written == mark
        if dataset.count == 2:
            void |= dataset.read(2, window=window) == 0
        if MaskFlags.per_dataset in dataset.mask_flag_enums[0]:
            void |= dataset.read_masks(1, window=window) == 0
        heights_m[void] = np.nan
        return np.asarray(heights_m)


@contextmanager
def opened(path: Path, frame: GeoFrame) -> Iterator[Raster]:
    """Any fault of the file, also while it is read, becomes a `UserError` that names it."""
    try:
        driver = _driver(path)
        with rasterio.Env(**_GDAL), warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            with rasterio.open(path.absolute(), driver=driver) as dataset:
                _check_heights(dataset)
                crs = _system(dataset)
                way = fixed_way(crs, frame.latitude_deg, frame.longitude_deg)
                yield Raster(dataset, crs, frame, way, _unit_m(dataset, crs))
    except (RasterioError, CRSError):
        hint = " An SRTM tile must keep its name, such as N44W072.hgt." * (driver == "SRTMHGT")
        raise UserError(f"{path}: it is damaged or cut short.{hint}") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _driver(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise UserError("it is not a file. Give each tile with a --terrain of its own.")
    with path.open("rb") as file:
        start = file.read(4)
    if start in _TIFF_MAGIC:
        return "GTiff"
    if path.suffix.lower() == ".hgt":
        return "SRTMHGT"
    if start.startswith((b"PK", b"\x1f\x8b")):
        raise UserError("it is an archive. Unpack it first.")
    raise UserError("terrain must be a GeoTIFF or an SRTM .hgt file")


def _check_heights(dataset: Any) -> None:
    bands = [band for band in dataset.colorinterp if band is not ColorInterp.alpha]
    kind = dataset.dtypes[0]
    is_grey = kind in ("uint8", "int8") and (dataset.scales[0], dataset.offsets[0]) == (1, 0)
    if len(bands) != 1 or bands == [ColorInterp.palette] or is_grey or "complex" in kind:
        raise UserError(
            f"it is a picture, with {dataset.count} band{'s' * (dataset.count > 1)} of {kind}, and "
            "holds no heights. Give an elevation model (DSM or DEM), which has one band."
        )
    if np.prod(dataset.block_shapes[0]) > MAX_BLOCK_PIXELS:
        raise UserError("it is stored in one huge block. Save it again as a tiled GeoTIFF.")


def _system(dataset: Any) -> CRS:
    transform = dataset.transform
    is_placed = np.isfinite(transform).all() and not (
        transform.is_identity or not transform.determinant
    )
    if not dataset.crs or not is_placed:
        raise UserError(
            "it does not say where on Earth it lies. Save it again with its coordinate system and "
            "position inside it: .tfw, .prj and .aux.xml files are not read."
        )
    return CRS.from_wkt(dataset.crs.to_wkt(version="WKT2_2019"))


def _unit_m(dataset: Any, crs: CRS) -> float | None:
    """The band's own unit comes first, as it is what a conversion of the heights changes."""
    if (unit := label_key(dataset.units[0] or "")) not in ("", "unknown", "unspecified"):
        if unit not in _UNITS_M:
            raise UserError(
                f"its values are in '{clean_name(dataset.units[0])}', not metres or feet"
            )
        return _UNITS_M[unit]
    upward = [axis for axis in crs.axis_info if axis.direction == "up"]
    return upward[0].unit_conversion_factor if upward else None
