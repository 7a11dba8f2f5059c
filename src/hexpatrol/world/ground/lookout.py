"""From where a team looks at the ground."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hexpatrol.sites.site import Site
from hexpatrol.world.ground.camera import Camera
from hexpatrol.world.ground.relief import Relief
from hexpatrol.world.scenario import DEFAULT_ALTITUDE_M, Scenario

HEIGHT_STEP_M = 1 / 64
LEAST_LAYER_M = 15.0
_IDEAL_SLOPE = 0.2  # that the default airframe follows at its full speed
_STRIDE_SHARE = 0.3  # of a view's radius between two looks, so that a turn is within half of it


@dataclass(frozen=True, eq=False)
class Lookout:
    """A plan must hold for any drone of the team, so it is made for the worst of each kind."""

    relief: Relief
    cameras: tuple[Camera, ...]  # one an agent, or one for all
    layers_m: tuple[float, ...]  # over the floor, likewise; 0 for a ground robot, which sees none
    margin_m: float = 0.0  # that drones keep from the edge of the area

    def __post_init__(self) -> None:
        """Heights are kept in whole steps, in which they can be sent and stored without loss."""
        surface, floor = (
            each._replace(heights_m=np.rint(each.heights_m / HEIGHT_STEP_M) * HEIGHT_STEP_M)
            for each in (self.relief.surface, self.relief.floor)
        )
        object.__setattr__(self, "relief", replace(self.relief, surface=surface, floor=floor))

    @property
    def views(self) -> list[tuple[Camera, float]]:
        """Each camera and layer that flies, once."""
        pairs = dict.fromkeys(zip(self.cameras, self.layers_m, strict=True))
        return [(camera, layer_m) for camera, layer_m in pairs if layer_m > 0]

    @property
    def radius_m(self) -> float:
        """Of the narrowest view, on level ground."""
        return min(camera.spread * layer_m for camera, layer_m in self.views)

    def looks_along(self, distance_m: float) -> int:
        """How many looks it takes to see the whole swath of a way that long."""
        return math.ceil(distance_m / (_STRIDE_SHARE * self.radius_m))


def scenario_camera(scenario: Scenario) -> Camera:
    """That of ideal agents and of made-up drones."""
    return Camera(fov_deg=scenario.fov_deg) if scenario.fov_deg else Camera()


def has_own_hex_size(scenario: Scenario) -> bool:
    """If not, a flight's lowest layer sets it."""
    return bool(scenario.hex_size_m or scenario.altitude_m or not scenario.site)


def _covering_height_m(scenario: Scenario) -> float:
    return scenario.tile_size_m / scenario_camera(scenario).hex_share(scenario.overlap)


def lowest_layer_m(scenario: Scenario) -> float:
    """Of a made-up fleet."""
    if not has_own_hex_size(scenario):
        return DEFAULT_ALTITUDE_M
    covering_m = math.ceil(10 * _covering_height_m(scenario)) / 10
    return scenario.altitude_m or max(covering_m, LEAST_LAYER_M)


def ideal_lookout(scenario: Scenario, site: Site) -> Lookout:
    """Ideal agents share one layer, and keep no margin."""
    relief = Relief.flat()
    if terrain := site.terrain:
        lowest_m = float(np.nanmin(terrain.surface.heights_m))
        relief = Relief.of(terrain, site.outline, _IDEAL_SLOPE, lowest_m)
    layer_m = scenario.altitude_m or _covering_height_m(scenario)
    return Lookout(relief, (scenario_camera(scenario),), (layer_m,))
