"""Files in which a zone is one small step from being lost."""

import pytest
import shapely

from hexpatrol.errors import UserError
from site_drawings import box, circle, feature, geojson, gpx, lat_lon, line, read, save

YARD = box(-200, -150, 200, 150)
MASTS = [(-100, -50), (0, 20), (100, -50)]


@pytest.fixture
def yard(tmp_path):
    return save(tmp_path / "yard.geojson", geojson(feature(YARD)))


def table(path, column, values, points_m):
    rows = [
        f"{value},{lat},{lon}" for value, (lat, lon) in zip(values, lat_lon(points_m), strict=True)
    ]
    return save(path, "\n".join([f"{column},lat,lon", *rows]))


@pytest.mark.parametrize(
    ("values", "more_m"),
    [
        (["Yard"] * 4 + ["Magazine"] * 4, box(250, -50, 300, 50)),
        ([1] * 4 + [2] * 4, box(250, -50, 300, 50)),
        (["corner"] * 4 + ["no-fly"], [(0, 0)]),
    ],
)
def test_a_column_that_sorts_the_rows_is_not_passed_over(tmp_path, values, more_m):
    with pytest.raises(UserError, match="line 6: the column 'zone'"):
        read(table(tmp_path / "a.csv", "zone", values, YARD + more_m))


@pytest.mark.parametrize("values", [["SW", "SE", "NE", "NW"], [310, 310, 311, 310], ["fence"] * 4])
def test_a_column_that_describes_corners_does_no_harm(tmp_path, values):
    site = read(table(tmp_path / "a.csv", "note", values, YARD))
    assert site.area.area == pytest.approx(120_000, rel=1e-3)


def test_rows_that_may_be_masts_are_refused_or_kept_clear_of(yard, tmp_path):
    with pytest.raises(UserError, match="separate places"):
        read(yard, no_fly=[table(tmp_path / "a.csv", "obstacle", "ABC", MASTS)], clearance_m=25)
    pylons = table(tmp_path / "b.csv", "name", ["Pylon"] * 3, MASTS)
    area = read(yard, no_fly=[pylons], clearance_m=25).area
    assert area.distance(shapely.LineString(MASTS)) == pytest.approx(25, abs=0.5)


@pytest.mark.parametrize("key", ["radius_meters", "Radius (metres)", "radius_met", "radius in m"])
def test_a_radius_in_metres_is_read_however_that_is_spelt(yard, tmp_path, key):
    zones = save(tmp_path / "z.geojson", geojson(circle((0, 0), **{key: 100})))
    area = read(yard, no_fly=[zones], clearance_m=25).area
    assert area.distance(shapely.Point(0, 0)) == pytest.approx(100, abs=0.5)


@pytest.mark.parametrize("key", ["radius_mi", "radius_chains", "diameter"])
def test_any_other_size_is_refused(yard, tmp_path, key):
    zones = save(tmp_path / "z.geojson", geojson(circle((0, 0), **{key: 100})))
    with pytest.raises(UserError, match="give the radius in metres"):
        read(yard, no_fly=[zones], clearance_m=25)


def test_a_zone_around_the_site_is_never_lost(yard, tmp_path):
    wall, shed = box(-300, -300, 300, 300), box(400, 400, 500, 500)
    for name, text in {
        "a.geojson": geojson(line([*wall, wall[0]], width=2)),
        "a.gpx": gpx([*wall, wall[0]], [*shed, shed[0]]),
    }.items():
        with pytest.raises(UserError, match="cover all of it"):
            read(yard, no_fly=[save(tmp_path / name, text)])
    both = geojson(feature(YARD, role="area"), feature(wall, name="Prison", role="no_fly_zone"))
    with pytest.raises(UserError, match="Prison"):
        read(save(tmp_path / "b.geojson", both))
