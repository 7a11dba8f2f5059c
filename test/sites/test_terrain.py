"""Elevation files, with the traps that real ones hold."""

import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from rasterio.transform import Affine

from hexpatrol.errors import UserError
from hexpatrol.sites.geo import GeoFrame
from hexpatrol.sites.terrain import sampling
from hexpatrol.world.scenario import load_scenario, with_settings
from site_drawings import WALES, box, feature, geojson, read, save
from terrain_files import example_hill, slope, write_terrain

FRAME = GeoFrame(*WALES)
FIELD = feature(box(-60, -40, 60, 40), role="area")
AROUND = (-90, -70, 90, 70)
PLANE = slope(0.3, -0.2)
PLACES_M = np.random.default_rng(0).uniform((-60, -40), (60, 40), (500, 2))


@pytest.fixture
def tiff(tmp_path):
    def write(height_m=PLANE, bounds_m=AROUND, name="ground.tif", **profile):
        return write_terrain(tmp_path / name, FRAME, height_m, bounds_m, **profile)

    return write


@pytest.fixture
def site(tmp_path):
    def site(*files, drawn=(FIELD,), **settings):
        return read(save(tmp_path / "site.geojson", geojson(*drawn)), terrain=files, **settings)

    return site


def worst_m(site, height_m=PLANE):
    return np.abs(site.terrain.surface.at(PLACES_M) - height_m(*PLACES_M.T)).max()


def place_in(error):
    degrees = re.search(r"latitude (\S+), longitude (-?\d+\.\d+)", str(error.value)).groups()
    return FRAME.to_metres(*map(float, degrees))


def patched(value, east_m=21, north_m=11, reach_m=1.0, ground=PLANE):
    return lambda x, y: np.where(np.hypot(x - east_m, y - north_m) < reach_m, value, ground(x, y))


@pytest.mark.parametrize(
    "profile",
    [
        {},
        {"crs": "EPSG:32630", "pixel_m": 10},
        {"crs": "EPSG:3857", "tiled": True, "compress": "deflate"},
        {"crs": "EPSG:4326", "pixel_m": 1e-4, "tags": {"AREA_OR_POINT": "Point"}},
        {"turn": Affine.rotation(33)},
        {"turn": Affine.scale(1, -1)},
    ],
)
def test_heights_lie_where_the_file_puts_them(site, tiff, profile):
    assert worst_m(site(tiff(**profile))) < 0.02


def test_another_datum_is_shifted(site, tiff):
    assert worst_m(site(tiff(crs="EPSG:27700"))) < 1  # ignoring it would cost 25 m


@pytest.mark.parametrize(
    ("written", "profile"),
    [
        (lambda m: m / 0.3048, {"units": "ft"}),
        (lambda m: m / 0.3048, {"crs": "EPSG:32630+8228"}),
        (lambda m: np.rint((m - 200) * 100), {"dtype": "int16", "scales": 0.01, "offsets": 200}),
    ],
)
def test_declared_units_and_scales_are_applied(site, tiff, written, profile):
    assert worst_m(site(tiff(lambda x, y: written(PLANE(x, y)), **profile))) < 0.02


@pytest.mark.parametrize(
    ("value", "profile"),
    [
        (np.nan, {}),
        (-9999, {}),
        (-3.4e38, {}),
        (0, {}),
        (-32768, {"dtype": "int16"}),
        (65535, {"dtype": "uint16", "scales": 0.1}),
        (123, {"nodata": 123}),
    ],
)
def test_a_void_is_refused_with_its_place(site, tiff, value, profile):
    with pytest.raises(UserError, match=r"ground\.tif has a void") as error:
        site(tiff(patched(value), **profile))
    assert place_in(error) == pytest.approx((21, 11), abs=3)


def test_a_masked_pixel_is_a_void_and_the_sea_is_not(site, tiff):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(path := tiff(), "r+") as file:
        file.write_mask(np.indices(file.shape)[0] != 30)
    with pytest.raises(UserError, match="void"):
        site(path)
    assert site(tiff(lambda x, y: x.clip(0))).terrain.surface.at([-30, 0]) == 0


def test_a_void_that_no_drone_meets_stays_unknown(site, tiff):
    lake = feature(box(0, -10, 40, 30), role="no_fly")
    found = site(tiff(patched(np.nan)), drawn=(FIELD, lake))
    assert np.isnan(found.terrain.surface.at([[21, 11], [120, 0]])).all()
    with pytest.raises(UserError, match="void"):
        found.covering(shapely.LineString([(-50, 11), (50, 11)]))
    lake["properties"]["height_m"] = 10
    with pytest.raises(UserError, match="void"):
        site(tiff(patched(np.nan)), drawn=(FIELD, lake))


def test_ground_outside_the_files_is_refused_with_its_place(site, tiff):
    with pytest.raises(UserError, match=r"outside ground\.tif") as error:
        site(tiff(bounds_m=(-90, -70, 30, 70)))
    assert place_in(error)[0] >= 29
    with pytest.raises(UserError, match="All of the ground"):
        site(tiff(bounds_m=(5000, 0, 5100, 100)))


def test_terrain_widens_to_a_pad_and_keeps_its_heights(site, tiff):
    near = pickle.loads(pickle.dumps(site(tiff(bounds_m=(-90, -70, 520, 70)))))
    wide = near.covering(shapely.LineString([(0, 0), (500, 0)]))
    assert wide.terrain.surface.at([500, 0]) == pytest.approx(PLANE(500, 0), abs=0.02)
    assert wide.terrain.surface.at(PLACES_M) == pytest.approx(near.terrain.surface.at(PLACES_M))
    with pytest.raises(UserError, match="outside"):
        near.covering(shapely.Point(0, 300))


@pytest.mark.parametrize("overlap_m", [0, 20])
def test_tiles_leave_no_seam_in_any_order(site, tiff, overlap_m):
    sides = {"a": (-100, 0 + overlap_m), "b": (0, 100)}
    tiles = [
        tiff(bounds_m=(west, south, east, north), name=f"{x}{y}.tif", pixel_m=20)
        for x, (west, east) in sides.items()
        for y, (south, north) in sides.items()
    ]
    found = site(*tiles)
    assert worst_m(found) < 0.02
    np.testing.assert_array_equal(found.terrain.peaks_m, site(*tiles[::-1]).terrain.peaks_m)


def test_the_finer_file_wins_and_the_coarser_fills_it_in(site, tiff):
    coarse = tiff(patched(400, 15, 15), (-300, -300, 300, 300), "coarse.tif", pixel_m=30)
    found = site(coarse, tiff())
    assert worst_m(found) < 0.02 and np.nanmax(found.terrain.peaks_m) < 400
    assert (found.terrain.coarseness_m, found.terrain.error_m) == (2, 1)
    wide = found.covering(shapely.Point(200, 0)).terrain
    assert (wide.coarseness_m, wide.error_m) == (30, 6)
    assert site(coarse, terrain_error_m=2.5).terrain.error_m == 2.5
    other_datum = tiff(slope(0.3, -0.2, 350), (-90, -70, 0, 70))
    assert site(coarse, other_datum).terrain.error_m == pytest.approx(56, abs=0.1)


@pytest.mark.parametrize("pixel_m", [0.1, 1, 10])
def test_every_pixel_lies_between_its_nodes_low_and_peak(site, tiff, monkeypatch, pixel_m):
    monkeypatch.setattr(sampling, "PIECE_PIXELS", int(2000 / pixel_m**2))
    random = np.random.default_rng(1)

    def masts_and_shafts(x, _):
        return 300 + random.choice([0, 60, -60], x.shape, p=[0.998, 0.001, 0.001]) * random.random()

    small = (feature(box(-20, -10, 20, 10)),)
    path = tiff(masts_and_shafts, (-40, -30, 40, 30), pixel_m=pixel_m, turn=Affine.rotation(20))
    terrain = site(path, drawn=small).terrain
    with rasterio.open(path) as file:
        heights_m, (rows, columns) = file.read(1).ravel(), np.indices(file.shape).reshape(2, -1)
        x, y = np.reshape(file.transform, (3, 3))[:2] @ [columns + 0.5, rows + 0.5, rows**0]
    west_m, south_m, pitch_m, _ = terrain.surface
    inside = (np.abs(x) < 30) & (np.abs(y) < 20)
    nodes = tuple(np.rint(m[inside] / pitch_m).astype(int) for m in (y - south_m, x - west_m))
    assert (terrain.peaks_m[nodes] >= heights_m[inside] - 1e-3).all()
    assert (terrain.lows_m[nodes] <= heights_m[inside] + 1e-3).all()
    assert np.nanmedian(terrain.peaks_m) == 300


def test_what_holds_no_heights_is_refused_by_name(site, tiff, tmp_path):
    vrt = f"<VRTDataset><SourceFilename>{tiff()}</SourceFilename></VRTDataset>"
    nowhere = tiff(name="nowhere.tif")
    with rasterio.open(nowhere, "r+") as file:
        file.crs = rasterio.CRS()
    for path, message in {
        tiff(name="rgb.tif", count=3, dtype="uint16"): "picture",
        tiff(slope(0, 0, 100), name="shade.tif", dtype="uint8"): "picture",
        tiff(name="slope.tif", units="degree"): "not metres or feet",
        nowhere: "where on Earth",
        save(tmp_path / "vrt.tif", vrt): "must be a GeoTIFF",
        save(tmp_path / "vrt.hgt", vrt): "damaged",
        save(tmp_path / "cut.tif", tiff().read_bytes()[:9000]): "damaged",
        tmp_path / "missing.tif": "No such file",
        tmp_path: "not a file",
    }.items():
        with pytest.raises(UserError, match=f"{path.name}: .*{message}"):
            site(path)


def test_nothing_beside_the_file_is_read_and_an_edit_is_noticed(site, tiff):
    path = tiff()
    band = '<PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand>'
    Path(f"{path}.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert worst_m(site(path)) < 0.02
    assert worst_m(site(tiff(slope())), slope()) < 0.02


@pytest.mark.parametrize("origin", [(52.5, -3.0), (-16.5, 180.0)])
def test_srtm_tiles_meet_also_on_the_date_line(site, tmp_path, origin):
    names = ("N52W004", "N52W003") if origin[0] > 0 else ("S17E179", "S17W180")
    for first, name in zip((0, 1200), names, strict=True):
        np.tile(np.arange(first, first + 1201), (1201, 1)).astype(">i2").tofile(
            tmp_path / f"{name}.hgt"
        )
    found = site(*tmp_path.glob("*.hgt"), drawn=[feature(box(-200, -50, 200, 50), origin=origin)])
    east_deg = (found.frame.to_degrees(PLACES_M)[:, 1] - origin[1] + 180) % 360 - 180
    assert found.terrain.surface.at(PLACES_M) == pytest.approx(1200 + 1200 * east_deg, abs=0.02)
    assert found.terrain.error_m == 10


def test_the_example_site_has_a_hill():
    assert worst_m(read("example", terrain="example"), example_hill) < 0.1


def test_the_ground_is_stated_by_files_or_as_flat(tmp_path):
    assert not load_scenario().states_ground
    path = save(tmp_path / "s.yaml", "{site: example, terrain: [a.tif, b.hgt], terrain_error_m: 2}")
    scenario = load_scenario(str(path))
    assert scenario.terrain_files == (tmp_path / "a.tif", tmp_path / "b.hgt")
    for flat in (
        with_settings(scenario, terrain=["Flat"]),
        load_scenario(str(save(path, "terrain: flat")), agents=2),
    ):
        assert flat.states_ground and not flat.terrain_files
    for settings, message in (
        ({"terrain": "a.tif"}, "needs a site"),
        ({"terrain": "a.tif,flat"}, "not both"),
        ({"terrain": "flat", "terrain_error_m": 1}, "needs a terrain file"),
    ):
        with pytest.raises(UserError, match=message):
            load_scenario(**settings)


@pytest.mark.parametrize(
    ("name", "origin", "height_m"),
    [
        ("N44W072.hgt", (44.27, -71.3033333), 1906),
        ("N44W072.hgt", (44.5, -71.5), 315),
        ("davosdorf.tif", (46.81, 9.84), 1575.9),
        ("davosdorf.tif", (46.82, 9.81), 2448.5),
    ],
)
def test_real_files(site, name, origin, height_m):
    if not (folder := os.environ.get("HEXPATROL_REAL_TERRAIN")):
        pytest.skip("HEXPATROL_REAL_TERRAIN names no folder of other projects' elevation files")
    found = site(Path(folder, name), drawn=[feature(box(-30, -30, 30, 30), origin=origin)])
    assert found.terrain.surface.at(found.frame.to_metres(*origin)) == pytest.approx(
        height_m, abs=1
    )
