import json
import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from hexpatrol.sites.site import Site, Zone
from hexpatrol.sites.terrain.heights import HeightMap, Terrain
from hexpatrol.world.ground.camera import Camera
from hexpatrol.world.ground.lookout import Lookout
from hexpatrol.world.ground.packing import pack_lookout, unpack_lookout
from hexpatrol.world.ground.patches import Cause, unseeable_patches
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


@pytest.mark.parametrize("seed", range(5))
def test_waits_and_late_spells_are_those_of_a_plain_count(seed):
    yard = Zone("Yard", shapely.box(20, 20, 45, 40), revisit_s=9.0)
    spots = spots_of(replace(FIELD, watched=(yard,), revisit_s=25.0))
    watch, generator = Watch(spots, 2), np.random.default_rng(seed)
    seen_s, history_s = np.zeros(len(spots)), []
    for time_s in range(1, 300):
        eyes_m = generator.uniform((0, 0, 30), (100, 100, 70), (2, 3))
        watch.look(eyes_m, time_s)
        history_s.append(time_s - seen_s)
        for x, y, z in eyes_m:
            seen_s[np.hypot(*(spots.points_m[:, :2] - (x, y)).T) <= z / math.sqrt(3)] = time_s
    waits_s = np.array(history_s)
    for zone, verdict in zip(spots.zones, watch.verdicts(), strict=True):
        late = (waits_s[:, zone.spots] > zone.limit_s).any(axis=1)
        assert verdict.times_late == (late[1:] & ~late[:-1]).sum() > 0
        assert verdict.longest_wait_s == waits_s[:, zone.spots].max()
        assert (zone.name in watch.late) == late[-1]
    assert watch.mean_idleness_s == pytest.approx(waits_s.mean() - 0.5)


@pytest.mark.parametrize("seed", range(5))
def test_an_obstacle_hides_what_lies_behind_it_and_shows_its_roof(seed):
    generator = np.random.default_rng(seed)
    shed = shapely.affinity.rotate(shapely.box(35, 40, 65, 60), generator.uniform(0, 180))
    site = replace(FIELD, overflown=(Zone("Shed", shed, height_m=12.0),))
    spots = spots_of(site, camera=Camera(fov_deg=150, resolution_m=1), layer_m=10)
    eye_m, points_m = generator.uniform((0, 0, 20), (100, 100, 30)), spots.points_m
    on_roof = shapely.contains_xy(shed.buffer(-0.01), points_m[:, :2])
    assert (points_m[:, 2] == 12 * on_roof).all()
    # The part of each line of sight that is below the roof.
    low_ends_m = points_m[:, :2] + (eye_m[:2] - points_m[:, :2]) * 11.7 / eye_m[2]
    hidden = shapely.intersects(
        shed.buffer(-0.01), shapely.linestrings(np.stack([points_m[:, :2], low_ends_m], 1))
    )
    distances_m = np.hypot(*(points_m[:, :2] - eye_m[:2]).T)
    in_image = distances_m <= (eye_m[2] - points_m[:, 2]) * math.tan(math.radians(75))
    assert (in_image & hidden & ~on_roof).any()
    assert (seen_from(spots, *eye_m) == in_image & (on_roof | ~hidden)).all()


def test_the_foot_of_a_tower_lies_on_the_ground_and_is_seen_from_its_own_side_only():
    tower = Zone("Tower", shapely.box(45, 45, 55, 55), height_m=100.0)
    spots = spots_of(replace(FIELD, no_fly=(tower,)))
    assert spots.seeable.all()
    assert not spots.points_m[:, 2].any()
    at_foot = shapely.intersects_xy(tower.shape, spots.points_m[:, :2])
    assert set(spots.points_m[at_foot & seen_from(spots, 40, 50, 40), 0]) == {45}


def test_the_spots_fill_a_shape_evenly_and_a_far_zone_costs_nothing():
    ring = shapely.Point(0, 0).buffer(200) - shapely.box(-50, -80, 90, 60)
    spots = spots_of(Site("ring", ring, watched=(Zone("Far", shapely.Point(9e3, 9e3), 1, 60.0),)))
    inner_m = spots.points_m[spots.areas_m2 > 0, :2]
    assert shapely.intersects_xy(ring.buffer(1e-6), inner_m).all()
    assert spots.areas_m2.sum() == pytest.approx(ring.area, rel=0.01)


def test_ground_that_cannot_be_seen_is_named_with_its_cause_and_is_no_pass():
    lane = shapely.box(99, 48, 200, 52)  # too narrow to fly
    bunker = Zone("Bunker", shapely.box(0, 70, 30, 100), height_m=80.0)
    fence = Zone("Fence", shapely.LineString([(50, 20), (50, -60)]), revisit_s=5.0)
    site = Site("yard", FIELD.outline | lane, no_fly=(bunker,), watched=(fence,))
    spots = spots_of(site)
    lane_end, fence_end = unseeable_patches(spots)
    assert (lane_end.zone, lane_end.cause, fence_end.zone) == (REST, Cause.TOO_FAR, "Fence")
    assert lane_end.area_m2 == pytest.approx(4 * 89, rel=0.5)
    assert lane_end.shape.buffer(1e-6).covers(shapely.multipoints(lane_end.points_m))
    assert lane_end.place_m == pytest.approx((155, 50), abs=5)
    watch = Watch(spots, 1)
    for time_s in range(1, 20):
        watch.look(np.array([[50, 4, 40.0]]), time_s)
    assert (watch.verdicts()[0].times_late, watch.verdicts()[0].outcome) == (0, "partly_unseeable")


def test_a_packed_lookout_gives_the_very_same_spots():
    terrain = wall(20.123)
    terrain.surface.heights_m[:] += np.random.default_rng(0).normal(0, 0.3, (101, 101))
    relief = Relief.of(terrain, FIELD.area, 0.25, -3.21)
    relief.surface.heights_m[:4, :4] = np.nan
    spots = spots_of(FIELD, relief, Camera(fov_deg=90))
    sent = json.loads(json.dumps(pack_lookout(spots.lookout)))
    again = Spots.of(FIELD, FIELD.area, unpack_lookout(sent, FIELD))
    np.testing.assert_array_equal(again.points_m, spots.points_m)
    np.testing.assert_array_equal(again.viewpoints_m, spots.viewpoints_m)
    np.testing.assert_array_equal(again.lookout.relief.floor[3], spots.lookout.relief.floor[3])
    assert Cause.NO_TERRAIN in {patch.cause for patch in unseeable_patches(again)}
