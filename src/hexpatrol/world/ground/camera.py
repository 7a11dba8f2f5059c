"""A camera that looks straight down."""

import math

from pydantic import Field

from hexpatrol.errors import UserError
from hexpatrol.settings import Settings
from hexpatrol.world.footprint import DEFAULT_FOV_DEG, hex_share


class Camera(Settings):
    """Only the largest disc in its image counts, so that the drone's heading does not matter."""

    fov_deg: float = Field(default=DEFAULT_FOV_DEG, ge=1, le=170)  # across the image's short side
    pixels: int = Field(default=2160, ge=16, le=100_000)  # across the same side
    resolution_m: float = Field(default=0.1, gt=0, le=100)  # the most ground to a pixel that counts

    @property
    def spread(self) -> float:
        """The radius of its view for each metre of height."""
        return math.tan(math.radians(self.fov_deg) / 2)

    @property
    def max_height_m(self) -> float:
        """From further above the ground than this, it misses its resolution."""
        return self.resolution_m * self.pixels / (2 * self.spread)

    def check_sharp(self, height_m: float, who: str, cure: str) -> None:
        if height_m > self.max_height_m:
            raise UserError(
                f"{who} would fly {height_m:.0f} m above the ground, and the camera resolves "
                f"{self.resolution_m:g} m only from {self.max_height_m:.0f} m or less. {cure}."
            )

    def hex_share(self, overlap: float) -> float:
        """The size of the hex that it covers, for each metre of height."""
        return hex_share(self.fov_deg, overlap)
