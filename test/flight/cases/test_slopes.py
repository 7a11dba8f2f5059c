"""Flights over terrain. A firmware's own ground is level with its pad, so the pads lie lowest."""

import numpy as np
import pytest

from hexpatrol.flight.beacon import Order, State
from hexpatrol.sites.site import Site
from hexpatrol.sites.site_terrain import with_terrain
from terrain_files import write_terrain
from wire import AUTOPILOTS, DATUM_AMSL_M, FIELD, GEOGRAPHY, make_fleet

pytestmark = pytest.mark.parametrize("autopilot", AUTOPILOTS)
case = pytest.mark.case
CEILING_M = 40


def hillside_m(east_m, north_m):
    return 0.1 * (east_m + 20) + np.interp(north_m, [-20, 50], [0, 28])


def ridge_m(east_m, north_m):
    return np.interp(north_m, [-20, 5, 30], [0, 30, 0])


def site_of(height_m, folder):
    path = write_terrain(folder / "hill.tif", GEOGRAPHY, lambda *at: DATUM_AMSL_M + height_m(*at))
    return with_terrain(Site("hill", FIELD, GEOGRAPHY), (path,), None)


def heights_m(patrol, height_m):
    """Above the ground, of the vehicles that are away from their pads."""
    return [
        vehicle.position[2] - height_m(*vehicle.position[:2])
        for index, vehicle in enumerate(patrol.vehicles)
        if patrol.referee.from_pad_m(index) > 10
    ]


@case("a slope")
def test_two_drones_follow_a_hillside_under_the_ceiling(ready, autopilot, tmp_path, tell):
    higher = {"autopilot": autopilot, "pad": {"x": 0, "y": -35, "height_m": 2}}
    fleet = make_fleet(autopilot, higher, limits={"ceiling_m": CEILING_M})
    patrol = ready(fleet, site=site_of(hillside_m, tmp_path)).start()
    flown_m, off_layer_m, top_m = [], [], []

    def measure():
        flown_m.extend(heights_m(patrol, hillside_m))
        for vehicle, entry in zip(patrol.vehicles, fleet.vehicles, strict=True):
            _, _, height_m = patrol.airspace.relief.over_floor(vehicle.position)
            off_layer_m.append(abs(height_m - entry.altitude_m))
        top_m.append(patrol.vehicles[0].position[2])

    for north_m in (42, -20, 42):
        patrol.aim(0, -25, north_m)
        patrol.aim(1, 25, north_m)
        patrol.run(30, measure)
    patrol.order(Order.RETURN)
    patrol.until(
        lambda: not any(vehicle.armed for vehicle in patrol.vehicles),
        150,
        lambda: flown_m.extend(heights_m(patrol, hillside_m)),
    )
    tell(f"{min(flown_m):.1f} to {max(flown_m):.1f} m up, {max(off_layer_m):.1f} m off its layer")
    assert 8 < min(flown_m) < max(flown_m) < CEILING_M
    assert max(off_layer_m) < 2
    assert max(top_m) - min(top_m) > 15
    assert patrol.down() < 2


@case("a lone return over a ridge")
def test_its_own_return_clears_a_ridge(ready, autopilot, tmp_path, tell):
    quick = make_fleet(autopilot, limits={"layer_spacing_m": 10, "ceiling_m": 52})
    patrol = ready(quick, site=site_of(ridge_m, tmp_path)).start()
    [vehicle], flown_m = patrol.vehicles, []
    patrol.fly_to(0, -20, 44)
    assert patrol.machines[0].state is State.PATROL
    start_m, vehicle.link_cut = vehicle.position[2], True
    patrol.until(lambda: not vehicle.armed, 240, lambda: flown_m.extend(heights_m(patrol, ridge_m)))
    tell(f"{min(flown_m):.1f} to {max(flown_m):.1f} m up")
    assert 14 < min(flown_m) < max(flown_m) < 52
    assert start_m - 30 < 12  # straight home from there would have been too low
    assert patrol.down() < 3
