"""A fleet on a site: where it may fly, its cells, and the ground that its cameras are to see."""

import math
from dataclasses import dataclass

from hexpatrol.errors import UserError
from hexpatrol.flight.airspace import Airspace
from hexpatrol.flight.fleet import Airframe, Fleet, Limits, Vehicle
from hexpatrol.flight.terrain import overflying, top_layer_m
from hexpatrol.sites.site import Site
from hexpatrol.world.arena import (
    Arena,
    build_arena,
    has_limits,
    load_arena,
    read_site,
    rectangle_site,
)
from hexpatrol.world.ground.lookout import (
    LEAST_LAYER_M,
    Lookout,
    has_own_hex_size,
    lowest_layer_m,
    scenario_camera,
)
from hexpatrol.world.scenario import (
    DEFAULT_ALTITUDE_M,
    DEFAULT_CEILING_M,
    Scenario,
    reaching,
    with_settings,
)
from hexpatrol.world.site_options import refuse_graph


@dataclass(frozen=True)
class Deployment:
    scenario: Scenario  # with the fleet's size and ceiling, and the hex size in force
    fleet: Fleet  # with the scenario's field of view, where its file gives none
    airspace: Airspace
    arena: Arena

    @property
    def site(self) -> Site:
        return self.arena.ground


def deploy(scenario: Scenario, fleet: Fleet, arena: Arena | None = None) -> Deployment:
    """Raises a `UserError` if the two do not fit. An `arena` lends its site and its hex size."""
    refuse_graph(scenario)
    fleet = _with_field_of_view(fleet, scenario.fov_deg)
    _check_layers(scenario, fleet)
    if scenario.terrain_files and (scenario.ceiling_m or math.inf) < fleet.limits.ceiling_m:
        # Over a slope, low layers do not suffice: the floor must be fitted under it.
        limits = fleet.limits.model_copy(update={"ceiling_m": scenario.ceiling_m})
        fleet = fleet.model_copy(update={"limits": limits})
    size_m = arena.rules.hex_size_m if arena else _hex_size_m(scenario, fleet)
    scenario = reaching(scenario, fleet.limits.ceiling_m)
    scenario = with_settings(scenario, agents=len(fleet.vehicles), hex_size_m=size_m)
    site = arena.site if arena else read_site(scenario)
    site = site and overflying(site, fleet.lowest_layer_m)
    ground = site or rectangle_site(scenario)
    airspace = Airspace.of(ground, fleet)
    ground.check_clear(airspace.region)
    lookout = _lookout(ground, fleet, airspace)
    return Deployment(scenario, fleet, airspace, build_arena(scenario, site, lookout))


def made_up_arena(scenario: Scenario) -> Arena:
    """The cells of a fleet that is yet to be made up for this scenario."""
    refuse_graph(scenario)
    if has_own_hex_size(scenario):
        return load_arena(scenario)
    size_m = DEFAULT_ALTITUDE_M * scenario_camera(scenario).hex_share(scenario.overlap)
    return load_arena(with_settings(scenario, hex_size_m=size_m))


def made_up_layer_m(scenario: Scenario, arena: Arena, vehicles: int) -> float:
    """The lowest layer. Unless it is given, it sinks as far as it must for the highest to fit."""
    if scenario.altitude_m:
        return scenario.altitude_m
    limits = Limits(ceiling_m=min(scenario.top_m, DEFAULT_CEILING_M))
    airframe = Airframe(camera=scenario_camera(scenario))
    top_m = top_layer_m(arena.ground, arena.area, airframe, limits)
    fitting_m = math.floor(top_m - (vehicles - 1) * limits.layer_spacing_m)
    return min(lowest_layer_m(scenario), max(fitting_m, LEAST_LAYER_M))


def check_speed(scenario: Scenario, fleet: Fleet) -> None:
    for vehicle in fleet.vehicles:
        if scenario.speed_m_s > (fastest := fleet.airframe_of(vehicle).max_speed_m_s):
            raise UserError(
                f"speed: {scenario.speed_m_s:g} m/s is above {vehicle.name}'s "
                f"max_speed_m_s of {fastest:g}"
            )


def _drones(fleet: Fleet) -> list[Vehicle]:
    """The vehicles that fly, the lowest first."""
    return sorted((v for v in fleet.vehicles if v.flies), key=lambda vehicle: vehicle.altitude_m)


def _with_field_of_view(fleet: Fleet, fov_deg: float | None) -> Fleet:
    if fov_deg is None:
        return fleet
    airframes = {}
    for name, airframe in (fleet.airframes or {"quad": Airframe()}).items():
        camera = airframe.camera
        if "fov_deg" in camera.model_fields_set and camera.fov_deg != fov_deg:
            raise UserError(
                f"fov: {fov_deg:g}° is not the {camera.fov_deg:g}° that the fleet file gives the "
                f"camera of '{name}'. Leave out fov, or change the file."
            )
        camera = camera.model_copy(update={"fov_deg": fov_deg})
        airframes[name] = airframe.model_copy(update={"camera": camera})
    return fleet.model_copy(update={"airframes": airframes})


def _check_layers(scenario: Scenario, fleet: Fleet) -> None:
    by_height = _drones(fleet) or fleet.vehicles
    lowest, highest = by_height[0], by_height[-1]
    if scenario.ceiling_m and highest.altitude_m > scenario.ceiling_m:
        raise UserError(
            f"ceiling: {scenario.ceiling_m:g} m is below {highest.name}'s layer at "
            f"{highest.altitude_m:g} m. The fleet file sets the heights."
        )
    if scenario.altitude_m and lowest.altitude_m < scenario.altitude_m:
        raise UserError(
            f"altitude: {scenario.altitude_m:g} m is above {lowest.name}'s layer at "
            f"{lowest.altitude_m:g} m, whose camera would not cover such cells. Leave out "
            "altitude, or raise the layers in the fleet file."
        )


def _hex_size_m(scenario: Scenario, fleet: Fleet) -> float:
    """What the narrowest view covers. A given altitude stands for every drone's layer."""
    if scenario.site is None or scenario.hex_size_m:
        return scenario.tile_size_m
    sizes_m = (
        (scenario.altitude_m or drone.altitude_m)
        * fleet.airframe_of(drone).camera.hex_share(scenario.overlap)
        for drone in _drones(fleet)
    )
    return min(sizes_m, default=scenario.tile_size_m)


def _lookout(site: Site, fleet: Fleet, airspace: Airspace) -> Lookout | None:
    if not (drones := _drones(fleet)):
        if has_limits(site):
            raise UserError("revisit: ground robots have no camera that looks down on the ground")
        return None
    cure = "Lower the layers, or change the camera's resolution_m, pixels or fov_deg"
    for drone in reversed(drones):
        fleet.airframe_of(drone).camera.check_sharp(drone.altitude_m, drone.name, cure)
    cameras = tuple(fleet.airframe_of(vehicle).camera for vehicle in fleet.vehicles)
    layers_m = tuple(vehicle.altitude_m for vehicle in fleet.vehicles)
    return Lookout(airspace.relief, cameras, layers_m, fleet.limits.fence_margin_m)
