"""The question put to `hexpatrol size`. The drone's defaults are those of a fleet file."""

from pydantic import Field

from hexpatrol.flight.fleet import Airframe, Limits
from hexpatrol.settings import Settings
from hexpatrol.world.scenario import File

MAX_ENDURANCE_S = 14_400  # each trial flies through two batteries
MAX_LIMIT_S = 86_400  # and through twice the longest limit


class SizingSettings(Settings):
    fleet: File | None = Field(
        None, description="Take the pads, airframes and limits from this fleet file."
    )
    response: float | None = Field(
        None, ge=1, le=600, description="Seconds within which a drone must be at any alarm."
    )
    endurance: float = Field(
        Airframe.model_fields["endurance_s"].default,
        ge=60,
        le=MAX_ENDURANCE_S,
        description="Seconds of flight on a full battery.",
    )
    reserve: float = Field(
        Limits.model_fields["landing_battery"].default,
        ge=0.05,
        le=0.5,
        description="Share of the battery left on landing.",
    )
    swap: float = Field(
        Limits.model_fields["swap_s"].default,
        ge=0,
        le=86_400,
        description="Seconds from landing to ready again.",
    )
    episodes: int = Field(
        2, ge=1, le=100, description="Flights of each fleet, all at once; the worst one counts."
    )
