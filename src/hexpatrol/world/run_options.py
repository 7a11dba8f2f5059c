"""The scenario settings that are also flags, launch arguments and ROS parameters."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from hexpatrol.errors import UserError
from hexpatrol.world.scenario import DEFAULT_SCENARIO, Scenario, load_scenario


class RunOption(NamedTuple):
    field: str
    metavar: str
    repeats: bool = False

    @property
    def description(self) -> str:
        field = Scenario.model_fields[self.field]
        shown = f" Default: {field.default:g}." if isinstance(field.default, int | float) else ""
        return f"{field.description}{shown}"


SCENARIO_DESCRIPTION = f"Scenario name or YAML file. Default: {DEFAULT_SCENARIO}."
RUN_OPTIONS = {
    "site": RunOption("site", "FILE"),
    "no_fly": RunOption("no_fly", "FILE", repeats=True),
    "area": RunOption("site_area", "NAME", repeats=True),
    "avoid": RunOption("avoid", "NAME", repeats=True),
    "ignore": RunOption("ignore", "NAME", repeats=True),
    "priority": RunOption("priority", "NAME[=FACTOR]", repeats=True),
    "priority_zones": RunOption("priority_zones", "FILE", repeats=True),
    "revisit": RunOption("revisit", "[NAME=]S", repeats=True),
    "part": RunOption("part", "N"),
    "clearance": RunOption("clearance_m", "M"),
    "ceiling": RunOption("ceiling_m", "M"),
    "terrain": RunOption("terrain", "FILE|flat", repeats=True),
    "terrain_error": RunOption("terrain_error_m", "M"),
    "hex_size": RunOption("hex_size_m", "M"),
    "fov": RunOption("fov_deg", "DEG"),
    "altitude": RunOption("altitude_m", "M"),
    "overlap": RunOption("overlap", "SHARE"),
    "speed": RunOption("speed_m_s", "M/S"),
    "speeds": RunOption("speeds_m_s", "M/S,M/S"),
    "half_life": RunOption("half_life_s", "S"),
    "policy": RunOption("policy", "NAME|FILE"),
    "agents": RunOption("agents", "N"),
    "noise": RunOption("noise", "KIND"),
    "steps": RunOption("steps", "N"),
    "duration": RunOption("duration_s", "S"),
    "seed": RunOption("seed", "N"),
    "level": RunOption("level", "SCORE"),
    "fail": RunOption("fail", "AGENT@STEP", repeats=True),
    "join": RunOption("join", "AGENT@STEP", repeats=True),
    "radio_range": RunOption("radio_range_m", "M"),
    "message_loss": RunOption("message_loss", "SHARE"),
    "message_delay": RunOption("message_delay_steps", "STEPS"),
    "blackout": RunOption("blackout", "START:END", repeats=True),
    "position_error": RunOption("position_error_m", "M"),
    "wind": RunOption("wind_m_s", "M/S"),
    "wind_from": RunOption("wind_from_deg", "DEG"),
    "gust": RunOption("gust_m_s", "M/S"),
}


def scenario_from_options(options: Mapping[str, Any]) -> Scenario:
    """Read flags, launch arguments or ROS parameters. Those absent or empty keep their default."""
    given = {name: value for name, value in options.items() if value not in (None, "", [], ())}
    settings = {RUN_OPTIONS[name].field: given[name] for name in given if name in RUN_OPTIONS}
    name = given.get("scenario")
    return load_scenario(None if name is None else str(name), **settings)


def options_of(fields: Iterable[str]) -> frozenset[str]:
    """The run options that set these fields."""
    wanted = set(fields)
    return frozenset(name for name, option in RUN_OPTIONS.items() if option.field in wanted)


def refuse_settings(
    scenario: Scenario, place: str, reasons: Mapping[str, str], **in_force: object
) -> None:
    """Refuse by name each field in `reasons` that was set, since `place` would ignore it.

    One that only repeats its default, or the value that is `in_force` there, can do no harm.
    """
    for field, reason in reasons.items():
        harmless = in_force.get(field, Scenario.model_fields[field].default)
        if field in scenario.model_fields_set and getattr(scenario, field) != harmless:
            raise UserError(f"{field}: has no effect in {place}: {reason}")


def option_values(scenario: Scenario) -> dict[str, Any]:
    """The run options that hold a plain number or name, as the scenario has them."""
    values = {name: getattr(scenario, option.field) for name, option in RUN_OPTIONS.items()}
    plain = {name: value for name, value in values.items() if isinstance(value, int | float | str)}
    return plain | {"policy": ",".join(scenario.policy_names)}
