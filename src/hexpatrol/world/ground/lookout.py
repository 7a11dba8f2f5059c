"""From where a team looks at the ground."""

from dataclasses import dataclass

from hexpatrol.world.ground.camera import Camera
from hexpatrol.world.ground.relief import Relief


@dataclass(frozen=True, eq=False)
class Lookout:
    """A plan must hold for any drone of the team, so it is made for the worst of each kind."""

    relief: Relief
    cameras: tuple[Camera, ...]  # one an agent, or one for all
    layers_m: tuple[float, ...]  # over the floor, likewise
    margin_m: float = 0.0  # that drones keep from the edge of the area

    @property
    def radius_m(self) -> float:
        """Of the narrowest view, on level ground."""
        pairs = zip(self.cameras, self.layers_m, strict=True)
        return min(camera.spread * layer_m for camera, layer_m in pairs)
