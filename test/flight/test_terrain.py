import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from airfield import SQUARE, Airfield, fleet_data, hilly
from hexpatrol.errors import UserError
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.beacon import Order, State
from hexpatrol.flight.fleet import Airframe, Fleet, Limits
from hexpatrol.flight.layout import filled_up, fullest_fleet, made_up_fleet
from hexpatrol.flight.link import Mode
from hexpatrol.flight.returns import plan_returns
from hexpatrol.flight.safety.contour import Contour
from hexpatrol.flight.terrain import overflying, steepest_slope, too_steep
from hexpatrol.simulation.firmware.fleet import check_simulated_ground
from hexpatrol.simulation.missions import Mission
from hexpatrol.simulation.referee import Violation
from hexpatrol.sites.site import Site, Zone
from hexpatrol.world.ground.camera import Camera
from hexpatrol.world.ground.relief import HEIGHT_ERROR_M
from terrain_files import pit, slope

PIT = hilly(pit(45, floor_m=35, rim_m=60, centre_m=(100, 120)))
HILLSIDE = hilly(lambda x, y: 300 + np.interp(y, [30, 200], [0, 85]))
BARN = Zone("Barn", shapely.box(60, 80, 140, 140), height_m=12.0)


def fleet_of(count=2, datum_m=None, heights_m=(), lowest_m=15, **limits):
    data = fleet_data(count, **limits) | {"datum_amsl_m": datum_m}
    for vehicle in data["vehicles"]:
        vehicle["altitude_m"] += lowest_m - 15
    for vehicle, height_m in zip(data["vehicles"], heights_m, strict=False):
        vehicle["pad"]["height_m"] = height_m
    return Fleet.model_validate(data)


def field_on(site, count=1, **options):
    data = fleet_of(count, **options).model_dump(exclude_unset=True)
    return Airfield(data=data, site=site)


def rugged(seed):
    """Hills and hollows with slopes of up to about 0.8."""
    waves = np.random.default_rng(seed).normal(size=(4, 3)) * (0.025, 0.025, 3)
    return lambda x, y: (
        500
        + sum(7 * np.sin(a * x + b * y + c) for a, b, c in waves) * np.interp(y, [25, 60], [0, 1])
    )


# The floor


@pytest.mark.parametrize("seed", range(6))
def test_the_floor_is_over_the_ground_under_the_ceiling_and_not_too_steep(seed):
    ground_m, fleet = rugged(seed), fleet_of(3, ceiling_m=62 + 3 * seed)
    relief = Airspace.of(hilly(ground_m), fleet).relief
    draw = np.random.default_rng(seed)
    points, strays = draw.uniform(0, 200, (3000, 2)), draw.uniform(-2, 2, (3000, 2))
    gaps_m = relief.floor.at(points) + relief.datum_amsl_m - ground_m(*(points + strays).T)
    assert 3 < gaps_m.min() < gaps_m.max() < fleet.limits.ceiling_m - 31 - 5
    ways = 8 * np.exp(1j * draw.uniform(0, math.tau, 3000))
    rises_m = relief.floor.at(points + np.c_[ways.real, ways.imag]) - relief.floor.at(points)
    assert np.abs(rises_m).max() / 8 <= steepest_slope(fleet.limits) + 0.01


def test_the_floor_steepens_only_as_far_as_the_ceiling_needs():
    slopes = [Airspace.of(HILLSIDE, fleet_of(ceiling_m=m)).relief.steepest for m in (120, 75, 50)]
    assert slopes[0] == pytest.approx(0.8 * 1.5 / 6)
    assert slopes[0] < slopes[1] < slopes[2] <= steepest_slope(Limits())


def test_ground_too_steep_to_follow_is_named_with_the_layers_that_fit():
    with pytest.raises(UserError, match=r"x \d+, y \d+ is too steep.*under (\d+) m") as refusal:
        Airspace.of(PIT, fleet_of(lowest_m=75))
    fitting_m = int(str(refusal.value).split("at or under ")[1].split()[0])
    Airspace.of(PIT, fleet_of(lowest_m=fitting_m - 8))
    steep = too_steep(PIT, 83, Airframe(), Limits())
    assert steep.contains(shapely.Point(100, 150))
    assert steep.within(shapely.Point(100, 120).buffer(55))
    assert too_steep(PIT, fitting_m, Airframe(), Limits()).is_empty


def test_a_coarse_or_doubtful_file_raises_the_floor_which_is_level_over_little_relief():
    def floor_m(**file):
        relief = Airspace.of(hilly(slope(0.02), **file), fleet_of()).relief
        assert relief.level
        return relief.floors_m[1] + relief.datum_amsl_m

    assert floor_m() == pytest.approx(304 + 3.2, abs=0.2)
    assert floor_m(error_m=6, coarseness_m=32) - floor_m() == pytest.approx(5 + 3)
    assert not Airspace.of(hilly(slope(0.02)), fleet_of(level_ground_m=3)).relief.level


def test_unknown_ground_on_the_way_to_a_pad_is_refused_with_its_place():
    site = hilly(lambda x, y: np.where((abs(x - 20) < 3) & (abs(y + 30) < 3), np.nan, 300.0))
    Airspace.of(site, fleet_of())
    with pytest.raises(UserError, match="over x 18, y -32, where the files have no height"):
        Airspace.of(site, fleet_of(pad_y=-60))
    with pytest.raises(UserError, match="no height"):
        Airspace.of(hilly(slope()), fleet_of(pad_y=-150))


# The tie


def test_the_file_is_shifted_as_a_whole_to_the_surveyed_pads():
    site, fleet = hilly(slope(0.1)), fleet_of(3, datum_m=305, heights_m=(0, 2.5))
    airspace = Airspace.of(site, fleet)  # the file has 302, 303.5 and 305 m at the pads
    heights_m = [vehicle.pad.height_m for vehicle in airspace.settled(fleet).vehicles]
    assert heights_m == pytest.approx([0, 2.5, 3.5])
    assert airspace.relief.surface.at((100, 100)) == pytest.approx(8.5)
    assert airspace.heights_from_file == [False, False, True]
    assert airspace.relief.summary != Airspace.of(hilly(slope(0.12)), fleet).relief.summary


@pytest.mark.parametrize(
    ("file_m", "datum_m", "heights_m", "cause"),
    [
        (984, 300, (), "file seems to be in feet"),
        (300, 984, (0, 0), "datum_amsl_m seems to be in feet"),
        (300, 348, (), "ellipsoid"),
        (300, 306.5, (0,), "may differ by 6 m"),
        (300, 0, (), "Check datum_amsl_m"),
        (300, 300, (0, 0, 9), "drone2's pad .* Check its height_m"),
    ],
)
def test_a_file_far_from_the_pads_is_a_no_go_that_names_the_cause(
    file_m, datum_m, heights_m, cause
):
    with pytest.raises(UserError, match=f"no-go: .*{cause}"):
        Airspace.of(hilly(lambda x, y: file_m), fleet_of(3, datum_m, heights_m))


def test_only_on_flat_ground_must_the_layers_clear_the_pads():
    fleet = fleet_of(6, heights_m=(0, 3, 6, 9, 12, 15))
    Airspace.of(hilly(slope(0.2)), fleet)
    with pytest.raises(UserError, match="10 m above the ground and the highest pad"):
        Airspace.of(Site("flat", SQUARE), fleet)


def test_a_pad_under_steep_ground_or_by_an_obstacle_is_refused():
    with pytest.raises(UserError, match=r"drone0: the ground within 10 m .* rises by 5\.0 m"):
        Airspace.of(HILLSIDE, fleet_of(pad_y=100))
    shed = Zone("Shed", shapely.box(40, 20, 50, 30), height_m=3.0)
    with pytest.raises(UserError, match="drone1: its pad is within 10 m of 'Shed'"):
        Airspace.of(Site("yard", SQUARE, no_fly=(shed,)), fleet_of())


# Made-up fleets


@pytest.mark.parametrize("camera", [Camera(), Camera(resolution_m=0.05)])
def test_a_made_up_fleet_has_all_the_layers_that_fit_and_no_more(camera):
    fleet = fullest_fleet(PIT, SQUARE, Airframe(camera=camera), Limits(), lowest_m=30)
    assert fleet.lowest_layer_m == 30
    assert not any(vehicle.pad.surveyed for vehicle in fleet.vehicles)
    Airspace.of(PIT, fleet)
    raised = [v.model_copy(update={"altitude_m": v.altitude_m + 8}) for v in fleet.vehicles]
    with pytest.raises(UserError, match="ceiling" if camera == Camera() else "camera"):
        Airspace.of(PIT, fleet.model_copy(update={"vehicles": raised}))
    first = fleet.model_copy(update={"vehicles": fleet.vehicles[:1]})
    assert len(filled_up(first, PIT).vehicles) == len(fleet.vehicles)


def test_made_up_pads_find_gentle_ground_and_the_highest_starter_goes_first():
    fleet = made_up_fleet(SQUARE, 4, 1, site=HILLSIDE, lowest_m=20)
    assert [vehicle.altitude_m for vehicle in fleet.vehicles] == [36, 28, 20, 44]
    assert all(y < 30 for _, y in Airspace.of(HILLSIDE, fleet).pads)
    with pytest.raises(UserError, match="too steep for a pad"):
        made_up_fleet(SQUARE, 1, site=hilly(slope(0.5)))


# Returns


def test_autopilots_return_only_where_a_level_flight_is_safe():
    def refusal(site, count, **limits):
        fleet = fleet_of(count, **limits)
        return plan_returns(fleet, Airspace.of(site, fleet)).refusal

    assert not refusal(hilly(slope(0.02)), 2)
    assert "layers, which slope" in refusal(HILLSIDE, 2)
    assert not refusal(HILLSIDE, 1)
    assert "over the ceiling" in refusal(HILLSIDE, 1, ceiling_m=100)


def test_firmware_is_not_flown_below_its_own_level_ground():
    fleet = fleet_of()
    check_simulated_ground(fleet, Airspace.of(HILLSIDE, fleet))
    with pytest.raises(UserError, match="drone0 would hit its simulator's ground"):
        check_simulated_ground(fleet, Airspace.of(hilly(slope(0, -0.2)), fleet))


# In flight


def test_a_drone_slows_for_a_slope_that_it_could_not_follow_and_keeps_its_layer():
    field = field_on(HILLSIDE, ceiling_m=36).launch()
    [vehicle], off_m, speeds_m_s = field.vehicles, [], {}
    for north_m in (190, 20):
        field.aim(0, (20, north_m))
        while abs(vehicle.position[1] - north_m) > 3:
            field.tick()
            off_m.append(abs(field.airspace.relief.over_floor(vehicle.position)[2] - 15))
            if abs(vehicle.position[1] - 110) < 2:
                speeds_m_s[north_m] = abs(vehicle.velocity[1])
    assert max(off_m) < 1.5
    assert speeds_m_s == pytest.approx({190: 2 / 0.46, 20: 1.2 / 0.46}, rel=0.2)
    verdict = field.referee.verdict(patrolled=True)
    assert 15 < verdict["least_clearance_m"] < verdict["greatest_height_m"] < 36


def test_a_low_battery_brings_it_down_a_slope_with_its_reserve():
    field = field_on(HILLSIDE, ceiling_m=36).launch()
    field.fly_to(0, (20, 190))
    field.vehicles[0].charge = 0.3
    field.reach(State.GROUNDED, within_s=300)
    assert field.on_pad()
    assert field.vehicles[0].charge > 0.15


def test_a_pilot_can_fly_into_the_hill_and_a_drone_handed_back_low_climbs_first():
    field = field_on(HILLSIDE).launch()
    [vehicle], ground_m = field.vehicles, field.airspace.relief.surface_at
    field.fly_to(0, (100, 60))
    vehicle.pilot_takes_over((0, 0, -1.5))
    field.run(100, lambda: vehicle.position[2] - ground_m(*vehicle.position[:2]) < 5)
    vehicle.stick, handed = (0, 0, 0), vehicle.position
    field.run(2)
    field.aim(0, (100, 190))
    field.order(0, Order.RESUME)
    field.order(0, Order.HOLD)
    field.run(60)
    assert math.dist(vehicle.position[:2], handed[:2]) < 3
    assert vehicle.position[2] - ground_m(*handed[:2]) > 12
    assert not field.referee.violations
    vehicle.pilot_takes_over((0, 6, 0))
    assert field.run(60, lambda: vehicle.crashed)
    assert vehicle.position[2] == pytest.approx(ground_m(*vehicle.position[:2]))


@pytest.mark.parametrize("tethered", [True, False])
def test_a_low_drone_is_not_driven_off_its_pad(monkeypatch, tethered):
    if not tethered:
        monkeypatch.setattr(Contour, "tether", lambda *_: None)
    field = field_on(hilly(slope(0, 0.25)), count=2, spares=1)
    field.order_all(Order.START)
    field.reach(State.CLIMB)
    field.vehicles[0].climb_m_s = 0.1
    intruder = field.vehicles[1]
    intruder.position = 20.0, 7.0, 5.0
    field.run(1)  # or its node would take the move for a glitch
    intruder.armed = intruder.airborne = True
    intruder.pilot_takes_over((0, 0.5, 0.125))
    field.referee.is_exempt = lambda index: index == 1
    field.run(25)
    assert (Violation.TOO_LOW in field.referee.violations) != tethered


def test_the_berth_of_a_pilots_drone_does_not_herd_the_others_above_each_other():
    field = field_on(hilly(slope(0.1)), count=3).launch()
    for index, place in enumerate([(5, 5), (15, 15), (28, 28)]):
        field.aim(index, place)
    field.run(40)
    field.vehicles[2].pilot_takes_over()
    first, second, _ = field.vehicles
    assert not field.run(60, lambda: math.dist(first.position[:2], second.position[:2]) < 7)


def test_an_obstacle_is_overflown_only_with_clearance_and_never_landed_on():
    site = Site("farm", SQUARE, no_fly=(BARN,))
    assert not Airspace.of(site, fleet_of(lowest_m=21.9)).region_boundary.holds(100, 100)
    assert overflying(overflying(site, 22), 21.9) == site
    field = field_on(site, lowest_m=22).launch()
    field.fly_to(0, (100, 100))
    field.order(0, Order.LAND)
    field.reach(State.GROUNDED)
    *place, height_m = field.vehicles[0].position
    assert 3 < BARN.shape.distance(shapely.Point(place)) < 12
    assert height_m == 0
    assert field.referee.least_clearance_m == pytest.approx(10, abs=1.5)
    assert not field.referee.violations


@pytest.mark.parametrize(
    ("rise_m", "violation"), [(-14, Violation.TOO_LOW), (110, Violation.OVER_CEILING)]
)
def test_the_referee_judges_from_the_ground_and_not_from_the_floor(rise_m, violation):
    field = field_on(hilly(slope(0.02))).launch()
    field.fly_to(0, (190, 100))
    x, y, z = field.vehicles[0].position
    field.vehicles[0].position = x, y, z + rise_m
    field.referee.watch(0.2)
    assert field.referee.violations == {violation: 1}


@pytest.mark.parametrize("seed", range(8))
def test_a_faulty_mission_over_rugged_ground_stays_safe(seed):
    place = hilly(rugged(seed), shapely.box(0, -60, 300, 250))
    outcome = Mission(seed, places=[replace(place, name="rugged")]).fly()
    assert not outcome.violations, outcome
    assert outcome.least_clearance_m < math.inf


def test_a_drone_that_is_taken_back_low_is_pardoned_only_for_a_while():
    field = field_on(hilly(slope(0.02))).launch()
    field.fly_to(0, (190, 100))
    vehicle, referee = field.vehicles[0], field.referee
    vehicle.position, vehicle.mode = (*vehicle.position[:2], vehicle.position[2] - 14), Mode.MANUAL
    referee.watch(0.2)
    vehicle.mode = Mode.EXTERNAL
    referee.watch(19)
    assert (referee.excused, referee.violations) == ({Violation.TOO_LOW: 1}, {})
    referee.watch(2)
    assert referee.violations == {Violation.TOO_LOW: 1}


def test_a_file_that_is_too_high_only_at_the_pads_costs_no_clearance():
    site = hilly(lambda x, y: np.where(y < 25, 305.9, 300.0) + 0.1 * np.maximum(y - 25, 0))
    relief = Airspace.of(site, fleet_of(datum_m=300, heights_m=(0, 0))).relief
    assert relief.floor.at((100, 195)) > 0.1 * (195 - 25) + HEIGHT_ERROR_M


@pytest.mark.parametrize("site", [None, HILLSIDE, PIT], ids=["flat", "hillside", "pit"])
@pytest.mark.parametrize(("off_m", "fix"), [(0, True), (3, True), (-4, True), (1, False)])
def test_a_drone_lands_beside_a_team_mate_that_has_come_down_on_its_pad(site, off_m, fix):
    field = field_on(site, 2).launch()
    field.fly_to(0, (60, 100))
    field.fly_to(1, (20 + off_m, 15))
    field.policies[1] = 0.0, 0.0
    if fix:
        field.machines[1].order(Order.LAND)
    else:  # its last position is then in the air
        field.vehicles[1].gps_lost = True
    field.reach(State.GROUNDED, 1)
    field.machines[0].order(Order.RETURN)
    field.reach(State.GROUNDED, within_s=130)
    assert "drone1 stands on its pad" in field.machines[0].reason
    assert math.dist(*(vehicle.position for vehicle in field.vehicles)) > 5
    assert field.referee.from_pad_m(0) < 25
    assert not field.referee.violations
