import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from hexpatrol.sites.site import Site, Zone
from hexpatrol.sites.terrain.heights import HeightMap, Terrain
from hexpatrol.world.ground.camera import Camera
from hexpatrol.world.ground.lookout import Lookout
from hexpatrol.world.ground.relief import Relief
from hexpatrol.world.ground.spots import REST, Spots
from hexpatrol.world.ground.watch import Watch

FIELD = Site("field", shapely.box(0, 0, 100, 100))


def spots_of(site, relief=None, camera=None, layer_m=30.0):
    lookout = Lookout(relief or Relief.flat(), (camera or Camera(),), (layer_m,), margin_m=4.0)
    return Spots.of(site, site.area, lookout)


def seen_from(spots, *eye_m):
    watch = Watch(spots, 1)
    watch.look(np.array([eye_m], float), 10.0)
    return watch.waits_s == 0


def wall(height_m):
    heights_m = np.zeros((101, 101))
    heights_m[:, 50] = height_m
    surface = HeightMap(0.0, 0.0, 1.0, heights_m)
    return Terrain(surface, heights_m, heights_m, coarseness_m=1.0, error_m=0.0)


@pytest.mark.parametrize("seed", range(5))
def test_on_level_ground_a_camera_sees_the_disc_of_its_true_height(seed):
    spots = spots_of(FIELD)
    x, y, z = np.random.default_rng(seed).uniform((-20, -20, 5), (120, 120, 100))
    distances_m = np.hypot(*(spots.points_m[:, :2] - (x, y)).T)
    assert (seen_from(spots, x, y, z) == (distances_m <= z * math.tan(math.radians(30)))).all()


def test_ground_that_is_too_coarse_in_the_image_is_not_seen():
    spots = spots_of(FIELD, camera=Camera(fov_deg=90, pixels=1000, resolution_m=0.1))
    assert seen_from(spots, 50, 50, 49.9).any()
    assert not seen_from(spots, 50, 50, 50.1).any()


def test_a_wall_hides_the_ground_in_its_shadow():
    spots = spots_of(FIELD, Relief.of(wall(20), FIELD.area, 0.25, 0.0), Camera(fov_deg=120))
    x_m = spots.points_m[seen_from(spots, 40, 50, 40), 0]
    assert not ((x_m > 51) & (x_m < 59)).any()
    assert (x_m > 61).any()


def test_the_floor_clears_the_ground_and_keeps_its_slope():
    terrain = wall(20)
    floor_m = Relief.of(terrain, FIELD.area, 0.25, 0.0).floor.at(terrain.surface.nodes_m)
    assert (floor_m >= terrain.peaks_m).all()
    assert np.abs(np.diff(floor_m)).max() == pytest.approx(0.24, abs=0.01)


def test_each_zone_gets_its_own_verdict():
    gate = Zone("Gate", shapely.Point(10, 10), revisit_s=20.0)
    far = Zone("Mast", shapely.Point(200, 10), revisit_s=20.0)
    watch = Watch(spots_of(replace(FIELD, watched=(gate, far), revisit_s=500.0)), 1)
    for time_s in range(1, 101):
        watch.look(
            np.array([[10, 10, 30] if time_s in (30, 45, 80) else [np.nan] * 3], float), time_s
        )
    assert watch.verdicts() == [
        ("Gate", 20, 35, 2, 0, 100),
        ("Mast", 20, 0, 0, 1, 100),
        (REST, 500, 100, 0, 0, 100),
    ]
    assert [v.outcome.value for v in watch.verdicts()] == ["late", "unseeable", "untested"]
