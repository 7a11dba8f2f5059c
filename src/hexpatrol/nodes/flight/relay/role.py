"""A relay's parameters: which parts of the flight run on its computer."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from hexpatrol.flight.fleet import MAX_VEHICLES
from hexpatrol.settings import Settings
from hexpatrol.world.scenario import File, listed


class RelayRole(Settings):
    keys: File = Field(description="The fleet's keys.")
    vehicles: int = Field(ge=1, le=MAX_VEHICLES, description="The number of vehicles in the fleet.")
    here: Annotated[tuple[int, ...], BeforeValidator(listed)] = Field(
        (), description="Numbers of those whose nodes run on this computer."
    )
    world: bool = Field(False, description="Whether the world runs on this computer.")
