"""The hex that a camera covers when it looks straight down."""

import math

DEFAULT_FOV_DEG = 60.0


def hex_share(fov_deg: float, overlap: float) -> float:
    """Its size for each metre of height."""
    # However small the overlap, a hex must fit in the image from corner to corner.
    return 2 * math.tan(math.radians(fov_deg) / 2) * min(1 - overlap, math.sqrt(3) / 2)
