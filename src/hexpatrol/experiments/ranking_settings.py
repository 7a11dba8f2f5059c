"""The settings of a ranking, apart from it, so that `--help` stays quick."""

from itertools import product
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from hexpatrol.settings import Settings
from hexpatrol.world.scenario import MAX_AGENTS, listed

_SEVERAL = BeforeValidator(listed)
_MAX_VALUES = 50


def _range(value: Any) -> Any:
    return None if str(value).lower() == "none" else value


Team = Annotated[int, Field(ge=2, le=MAX_AGENTS)]
Range = Annotated[Annotated[float, Field(ge=0, le=1e9)] | None, BeforeValidator(_range)]
Loss = Annotated[float, Field(ge=0, le=1)]
Delay = Annotated[int, Field(ge=0, le=100)]


class Condition(NamedTuple):
    """Each field is a scenario's."""

    agents: int
    radio_range_m: float | None
    message_loss: float
    message_delay_steps: int

    def __str__(self) -> str:
        parts = {
            f"{self.agents} agents": True,
            f"a range of {self.radio_range_m or 0:g} m": self.radio_range_m is not None,
            f"{100 * self.message_loss:g}% loss": self.message_loss > 0,
            f"{self.message_delay_steps}-step delay": self.message_delay_steps > 0,
        }
        return ", ".join(words for words, given in parts.items() if given)


class RankSettings(Settings):
    agents: Annotated[tuple[Team, ...], _SEVERAL] = Field(
        (4,), max_length=_MAX_VALUES, description="Sizes of the team, with commas."
    )
    radio_range: Annotated[tuple[Range, ...], _SEVERAL] = Field(
        (None,),
        max_length=_MAX_VALUES,
        description="Ranges of the radios in metres, with commas; none is a base station.",
    )
    message_loss: Annotated[tuple[Loss, ...], _SEVERAL] = Field(
        (0,), max_length=_MAX_VALUES, description="Shares of the messages lost, with commas."
    )
    message_delay: Annotated[tuple[Delay, ...], _SEVERAL] = Field(
        (0,), max_length=_MAX_VALUES, description="Delays of the messages in steps, with commas."
    )
    episodes: int = Field(20, ge=2, le=10_000, description="Episodes behind each figure.")
    seed: int = Field(0, ge=0, lt=2**63, description="Seed of every random draw.")

    @property
    def conditions(self) -> list[Condition]:
        """Every combination, each once."""
        values = product(self.agents, self.radio_range, self.message_loss, self.message_delay)
        return list(dict.fromkeys(map(Condition._make, values)))
