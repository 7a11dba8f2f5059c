"""The settings of a simulation that are not part of its scenario. None changes its result."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hexpatrol.files import REPLACE_DESCRIPTION
from hexpatrol.settings import Settings, SettingsT, validate
from hexpatrol.world.scenario import File, listed

WATCHABLE_EPISODE_S = 30.0
MAX_PROCESSES = 24
RECORD_DESCRIPTION = "Write a rosbag2 MCAP bag to this new folder."


class Pace(Settings):
    """Parameters of any lock-step world."""

    rate: float | None = Field(
        None,
        ge=0,
        description="Times real time; 0 is flat out. "
        f"Default: 1, or enough for a patrol to take about {WATCHABLE_EPISODE_S:g} s.",
    )
    paused: bool = Field(False, description="Start paused.")
    stay: bool = Field(False, description="Stay up after the episode, ready for a reset.")
    start_deadline: float = Field(
        60.0, gt=0, description="Seconds to wait for an agent's first action."
    )
    action_deadline: float = Field(
        5.0, gt=0, description="Seconds to wait for a later action, before the agent hovers."
    )
    record: File | None = Field(None, description=RECORD_DESCRIPTION)
    replace: bool = Field(False, description=REPLACE_DESCRIPTION)
    prints_json: bool = Field(False, alias="json", description="Print the summary as JSON.")


class Reach(Settings):
    """Where any launch puts its nodes."""

    namespace: str = Field("", description="Namespace of every node and topic.")
    network: bool = Field(False, description="Let other computers reach the nodes.")
    log_level: str = Field(
        "info",
        pattern="(?i)^(debug|info|warn|error|fatal)$",
        description="debug, info, warn, error or fatal.",
    )
    use_sim_time: bool = Field(
        False, description="Stamp diagnostics by /clock. Results stay the same."
    )
    params_file: File | None = Field(
        None, description="A ROS 2 parameter file that gives any of these, under `world` or `/**`."
    )


class Layout(Reach):
    """How a simulation's launch spreads its agents over processes."""

    rviz: bool = Field(False, description="Open RViz, and stay up after the episode.")
    processes: int | None = Field(
        None,
        ge=1,
        le=MAX_PROCESSES,
        description="Processes that share the agents. Default: one each, or four for over 16.",
    )
    external: Annotated[tuple[Annotated[int, Field(ge=0)], ...], BeforeValidator(listed)] = Field(
        (), description="Numbers of the agents that you start yourself, with commas."
    )


def describe(model: type[Settings]) -> dict[str, str]:
    """Each field's description, with its default."""
    return {
        field.alias or name: f"{field.description}"
        + (
            f" Default: {str(field.default).lower()}."
            if field.default not in (None, "", ())
            else ""
        )
        for name, field in model.model_fields.items()
    }


def pick(model: type[SettingsT], options: Mapping[str, Any]) -> SettingsT:
    """Validate those options that are fields of `model`. Empty ones keep their default."""
    given = {name: options.get(name) for name in describe(model)}
    return validate(model, {name: v for name, v in given.items() if v not in (None, "", [])})
