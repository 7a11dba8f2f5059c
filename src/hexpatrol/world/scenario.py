"""The scenario schema: every setting of a run, and the one home of its default."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, model_validator

from hexpatrol.errors import UserError, unknown_name
from hexpatrol.files import user_path
from hexpatrol.resources import config_dir
from hexpatrol.settings import Settings, check_version, read_yaml, validate
from hexpatrol.sites.options import DEFAULT_PRIORITY, MAX_PRIORITY
from hexpatrol.world.footprint import DEFAULT_FOV_DEG, hex_share
from hexpatrol.world.revisit import Revisits, ZoneLimit

FORMAT_VERSION = 1
DEFAULT_SCENARIO = "paper"
DEFAULT_POLICY = "greedy"
DEFAULT_SITE_POLICY = "tour"
MAX_AGENTS = 1_000
MAX_STEPS = 10_000_000
MAX_EPISODES = 1_000_000
EXAMPLE_SITE = "example"
SHIPPED_SITES = (EXAMPLE_SITE, "depot", "canal")
DEFAULT_CEILING_M = 120.0
DEFAULT_HEX_SIZE_M = 15.0
DEFAULT_ALTITUDE_M = 30.0
DEFAULT_OVERLAP = 0.2
FLAT = "flat"
MAX_TERRAIN_FILES = 200
GRAPH_SUFFIXES = (".graph", ".graphml")
GRAPH_SPEED_M_S = 1.0  # as in patrolling_sim

Noise = Literal["none", "action", "state", "both"]


def listed(value: Any) -> Any:
    """Accept `a,b` and a lone value where a list is expected."""
    items = []
    for item in value if isinstance(value, list | tuple) else [value]:
        splits = isinstance(item, str) and not os.path.isfile(item)  # noqa: PTH113 (never raises)
        items += [part.strip() for part in item.split(",")] if splits else [item]
    return items


def _noise_name(value: Any) -> Any:
    name = value.strip().lower() if isinstance(value, str) else value
    if name not in get_args(Noise):
        raise ValueError(unknown_name("noise", value, get_args(Noise)))
    return name


def _pair(text: Any, separator: str, keys: tuple[str, str]) -> Any:
    if not isinstance(text, str):
        return text
    if text.count(separator) != 1:
        raise ValueError(f"write {separator.join(keys).upper()}, not '{text}'")
    return dict(zip(keys, text.split(separator), strict=True))


class Event(Settings):
    agent: int = Field(ge=0)
    step: int = Field(ge=0)


class Blackout(Settings):
    """Steps from `start` up to, but not including, `end`."""

    start: int = Field(ge=0)
    end: int = Field(ge=0)

    @model_validator(mode="after")
    def _ordered(self) -> "Blackout":
        if self.end <= self.start:
            raise ValueError(f"the end ({self.end}) must come after the start ({self.start})")
        return self


class Priority(Settings):
    name: str
    factor: float | None = Field(None, ge=1, le=MAX_PRIORITY)


def _priority(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    name, separator, factor = text.rpartition("=")
    return {"name": name, "factor": factor} if separator else {"name": text}


def _site_path(value: Any, suffix: str = ".geojson") -> Any:
    shipped = SHIPPED_SITES if suffix == ".geojson" else (EXAMPLE_SITE,)
    return config_dir() / "sites" / f"{value}{suffix}" if value in shipped else value


def _is_flat(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == FLAT


def _terrain(value: Any) -> Any:
    items = [] if value is None else listed(value)
    if items and all(map(_is_flat, items)):
        return FLAT
    if any(map(_is_flat, items)):
        raise ValueError(f"give files or '{FLAT}', not both")
    if not all(item and isinstance(item, str | Path) for item in items):
        raise ValueError(f"give the names of files, or '{FLAT}'")
    if len(items) > MAX_TERRAIN_FILES:
        raise ValueError(f"more than the limit of {MAX_TERRAIN_FILES} files")
    return tuple(dict.fromkeys(user_path(_site_path(item, ".tif")).absolute() for item in items))


def split_policy(text: str) -> tuple[str, str]:
    """`sebs:saturation=9` is the name or file, and then the parameters from their first colon."""
    match = re.search(r"(:\s*\w+\s*=[^:=]*)+$", text)
    return (text[: match.start()], match[0]) if match else (text, "")


def _policy_source(name: str) -> str:
    user_path(split_policy(name)[0])  # refuses a name that no file can have
    return name


def _names(value: Any) -> Any:
    """Accept a lone name where a list is expected. A name may hold commas, or be a number."""
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if isinstance(item, int) else item for item in items]


def _priorities(value: Any) -> Any:
    """Also accept `a=2,b=3`."""
    items: list[Any] = []
    for item in _names(value):
        is_text = isinstance(item, str)
        items += re.sub(r"(=[\d. ]+),(?=.*=)", "\\1\n", item).split("\n") if is_text else [item]
    return items


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Priorities = Annotated[
    tuple[Annotated[Priority, BeforeValidator(_priority)], ...], BeforeValidator(_priorities)
]
# Absolute, so that a scenario means the same in a process with another working folder.
File = Annotated[Path, AfterValidator(lambda path: user_path(path).absolute())]
Files = Annotated[tuple[File, ...], BeforeValidator(listed)]
PolicySource = Annotated[str, AfterValidator(_policy_source)]
Events = Annotated[
    tuple[Annotated[Event, BeforeValidator(lambda text: _pair(text, "@", ("agent", "step")))], ...],
    BeforeValidator(listed),
]
Blackouts = Annotated[
    tuple[
        Annotated[Blackout, BeforeValidator(lambda text: _pair(text, ":", ("start", "end")))], ...
    ],
    BeforeValidator(listed),
]


class Rectangle(Settings):
    """The area when there is no site. Without `columns` and `rows`, the hexes fill it."""

    width_m: float = Field(default=100.0, ge=0.01, le=100_000)
    height_m: float = Field(default=100.0, ge=0.01, le=100_000)
    origin_m: tuple[float, float] = (0.0, 0.0)
    columns: int | None = Field(default=None, ge=1, le=100_000)
    rows: int | None = Field(default=None, ge=1, le=100_000)

    @model_validator(mode="after")
    def _consistent(self) -> "Rectangle":
        if (self.columns is None) != (self.rows is None):
            raise ValueError("give both columns and rows, or neither")
        if abs(self.origin_m[0]) > self.width_m or abs(self.origin_m[1]) > self.height_m:
            raise ValueError("origin_m lies far outside the area")
        return self


SITE_FIELDS = (
    "no_fly",
    "site_area",
    "avoid",
    "ignore",
    "priority",
    "priority_zones",
    "part",
    "clearance_m",
    "ceiling_m",
    "fov_deg",
    "altitude_m",
)

_NOT_ON_A_GRAPH = (
    *(field for field in SITE_FIELDS if field != "priority"),
    *("revisit", "terrain", "terrain_error_m", "overlap", "hex_size_m", "ticks_per_step", "gain"),
    *("obstacle_value", "state_noise", "action_noise", "position_error_m"),
    *("wind_m_s", "wind_from_deg", "gust_m_s"),
)
Speed = Annotated[float, Field(ge=0.001, le=1_000)]
_SPEEDS = TypeAdapter(tuple[Speed, ...])


def _is_graph(site: Any) -> bool:
    return str(site).lower().endswith(GRAPH_SUFFIXES)


class Scenario(Settings):
    version: Literal[1] = 1

    area: Rectangle = Rectangle()
    site: Annotated[File, BeforeValidator(_site_path)] | None = Field(
        None,
        description="Area file or graph that replaces the scenario's area, or a made-up site: "
        f"{', '.join(SHIPPED_SITES)}.",
    )
    no_fly: Files = Field((), description="File of no-fly zones.")
    site_area: Names = Field((), description="Shape of the site file to patrol.")
    avoid: Names = Field((), description="Shape of the site file that is a no-fly zone.")
    ignore: Names = Field((), description="Shape to leave out.")
    priority: Priorities = Field(
        (),
        description="Shape whose cells decay FACTOR times as fast, or a graph's vertex "
        f"({DEFAULT_PRIORITY:g} if not given).",
    )
    priority_zones: Files = Field((), description="File of priority zones.")
    revisit: Revisits = Field(
        (),
        description="Seconds within which a camera must see all the ground again, or with NAME, "
        "that shape of the site.",
    )
    part: int | None = Field(
        None, ge=1, description="Which of a site's separate parts to patrol; 1 is the largest."
    )
    clearance_m: float | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Metres to keep from a no-fly point or line whose file gives it no size.",
    )
    ceiling_m: float | None = Field(
        None,
        gt=0,
        le=1_000,
        description="Greatest height of the flight above the ground, in metres. Geozones well "
        f"above it are left out. Default: {DEFAULT_CEILING_M:g}; a fleet file can raise it.",
    )
    terrain: Annotated[Literal["flat"] | tuple[Path, ...], BeforeValidator(_terrain)] = Field(
        (),
        description=f"GeoTIFF or SRTM .hgt file of the ground's heights, '{FLAT}', or "
        f"'{EXAMPLE_SITE}'.",
    )
    terrain_error_m: float | None = Field(
        None,
        ge=0,
        le=100,
        description="Metres by which the terrain's heights may be off, relative to the pads. "
        "Default: a fifth of a pixel, from 1 to 10.",
    )
    fov_deg: float | None = Field(
        None,
        ge=1,
        le=170,
        description="Field of view across the image's short side. With the altitude, it sets "
        "the hex size.",
    )
    altitude_m: float | None = Field(
        None, ge=1, le=1_000, description="Height of the camera above the ground, in metres."
    )
    overlap: float = Field(
        DEFAULT_OVERLAP,
        ge=0,
        le=0.95,
        description="Share of an image that the next cell's image repeats.",
    )
    hex_size_m: float | None = Field(
        None,
        ge=0.01,
        le=10_000,
        description="Height of a hex in metres, flat edge to flat edge. "
        f"Default: what the camera sees or, without one, {DEFAULT_HEX_SIZE_M:g}.",
    )

    speed_m_s: Speed = Field(
        5.0, description=f"Speed of an agent in m/s ({GRAPH_SPEED_M_S:g} on a graph)."
    )
    speeds_m_s: Annotated[tuple[Speed, ...], BeforeValidator(listed)] = Field(
        (), description="Several speeds in m/s, with commas, which are dealt out in turn."
    )
    tick_s: float | None = Field(None, ge=0.001, le=3_600)
    ticks_per_step: int = Field(3, ge=1, le=100)
    gain: float = Field(5.0, gt=0, le=1e9)
    max_score: float = Field(20.0, gt=0, le=1e9)
    obstacle_value: float = Field(25.0, gt=0, le=1e9)
    half_life_s: float | None = Field(
        None,
        ge=0.001,
        description="Seconds in which an unwatched cell loses half its score. "
        "Default: 120, or on a site in proportion to its size.",
    )

    policy: Annotated[tuple[PolicySource, ...], BeforeValidator(listed)] = Field(
        (),
        description="Name, Python file or model file, with any parameters, as in "
        "sebs:saturation=9. Several, with commas, are dealt out in turn. "
        f"Default: {DEFAULT_POLICY}, or {DEFAULT_SITE_POLICY} on a site or a graph.",
    )
    agents: int = Field(3, ge=1, le=MAX_AGENTS, description="Size of the team.")
    noise: Annotated[Noise, BeforeValidator(_noise_name)] | None = Field(
        None, description="none, action, state or both. Default: the policy's own, mostly state."
    )
    state_noise: float = Field(1.0, ge=0, le=1e9)
    action_noise: float = Field(0.1, ge=0, le=1e9)

    steps: int | None = Field(
        None,
        ge=1,
        le=MAX_STEPS,
        description="Steps in an episode. Default: 200, or on a site at least four laps.",
    )
    duration_s: float | None = Field(
        None, gt=0, le=1e9, description="Seconds in an episode, in place of its steps."
    )
    episodes: int = Field(100, ge=1, le=MAX_EPISODES, description="Episodes to run.")
    seed: int = Field(0, ge=0, lt=2**63, description="Seed of every random draw.")
    level: float | None = Field(
        None, ge=0, description="Total score to time the team to. Default: half the maximum."
    )

    fail: Events = Field((), description="Remove an agent at a step.")
    join: Events = Field((), description="Add an agent at a step, or bring one back.")
    radio_range_m: float | None = Field(
        None,
        ge=0,
        le=1e9,
        description="Metres within which agents hear each other. Each then knows only what it saw "
        "and heard. Default: a base station tells all.",
    )
    message_loss: float = Field(
        0.0,
        ge=0,
        le=1,
        description="Chance that an agent misses a step's shared data or, with a radio range, "
        "that one link loses it.",
    )
    message_delay_steps: int = Field(
        0, ge=0, le=100, description="Steps by which shared data arrives late."
    )
    blackout: Blackouts = Field((), description="Steps in which no shared data gets through.")
    stale_after_steps: int = Field(3, ge=0, le=100)
    position_error_m: float = Field(
        0.0, ge=0, le=1_000, description="Standard deviation of each measured coordinate, metres."
    )
    wind_m_s: float = Field(0.0, ge=0, le=100, description="Drift of a moving agent in m/s.")
    wind_from_deg: float = Field(
        270.0, ge=0, le=360, description="Where the wind comes from, clockwise from north."
    )
    gust_m_s: float = Field(
        0.0, ge=0, le=100, description="Standard deviation of each component of the wind, m/s."
    )

    @property
    def tile_size_m(self) -> float:
        """The hex size in force: the one given, or else the camera's if anything is said of it."""
        if self.hex_size_m or not (
            self.fov_deg or self.altitude_m or self.overlap != DEFAULT_OVERLAP
        ):
            return self.hex_size_m or DEFAULT_HEX_SIZE_M
        share = hex_share(self.fov_deg or DEFAULT_FOV_DEG, self.overlap)
        return (self.altitude_m or DEFAULT_ALTITUDE_M) * share

    @property
    def top_m(self) -> float:
        """The ceiling in force: a camera above it raises it."""
        return max(self.ceiling_m or DEFAULT_CEILING_M, self.altitude_m or 0)

    @property
    def on_graph(self) -> bool:
        return _is_graph(self.site)

    @property
    def agent_speeds_m_s(self) -> list[float]:
        speeds_m_s = self.speeds_m_s or (self.speed_m_s,)
        return [speeds_m_s[agent % len(speeds_m_s)] for agent in range(self.agents)]

    @model_validator(mode="before")
    @classmethod
    def _fill_in_speed(cls, data: Any) -> Any:
        if not isinstance(data, Mapping) or "speed_m_s" in data:
            return data
        if data.get("speeds_m_s"):
            with suppress(ValueError):  # the field's own check names the fault
                return {
                    **data,
                    "speed_m_s": max(_SPEEDS.validate_python(listed(data["speeds_m_s"]))),
                }
        return {**data, "speed_m_s": GRAPH_SPEED_M_S} if _is_graph(data.get("site")) else data

    @model_validator(mode="after")
    def _fits_graph(self) -> "Scenario":
        for field in _NOT_ON_A_GRAPH if self.on_graph else ():
            if getattr(self, field) != Scenario.model_fields[field].default:
                raise ValueError(f"{field}: has no effect on a graph, whose agents keep to edges")
        if self.on_graph and self.noise not in (None, "none"):
            raise ValueError("noise: has no effect on a graph, whose agents keep to edges")
        return self

    @model_validator(mode="after")
    def _fits_site(self) -> "Scenario":
        if self.overlap != DEFAULT_OVERLAP and (self.hex_size_m or not self.site):
            raise ValueError("overlap sets the hex size on a site, where none is given")
        if self.terrain_files and not self.site:
            raise ValueError("terrain needs a site")
        if self.terrain_error_m is not None and not self.terrain_files:
            raise ValueError("terrain_error_m: this needs a terrain file")
        for field in SITE_FIELDS:
            if getattr(self, field) and not self.site:
                raise ValueError(f"{field} needs a site")
        if self.zone_limits and not self.site:
            raise ValueError(f"revisit: the zone {self.zone_limits[0].name!r:.60} needs a site")
        return self

    @property
    def revisit_s(self) -> float | None:
        """The limit that names no zone. `Site.revisit_s` also knows the one in the site's file."""
        return next((limit for limit in self.revisit if isinstance(limit, float)), None)

    @property
    def zone_limits(self) -> tuple[ZoneLimit, ...]:
        return tuple(limit for limit in self.revisit if isinstance(limit, ZoneLimit))

    @property
    def states_ground(self) -> bool:
        """Whether the user has said what the ground is like: a file, or flat."""
        return bool(self.terrain)

    @property
    def terrain_files(self) -> tuple[Path, ...]:
        return () if isinstance(self.terrain, str) else self.terrain

    @property
    def drawing_paths(self) -> tuple[Path, ...]:
        return (self.site, *self.no_fly, *self.priority_zones) if self.site else ()

    @property
    def site_paths(self) -> tuple[Path, ...]:
        """The terrain's may be far too large to read whole."""
        return *self.drawing_paths, *self.terrain_files

    @property
    def policy_names(self) -> tuple[str, ...]:
        return self.policy or (DEFAULT_SITE_POLICY if self.site else DEFAULT_POLICY,)

    @model_validator(mode="after")
    def _consistent(self) -> "Scenario":
        if len(self.policy) > self.agents:
            raise ValueError(f"{len(self.policy)} policies need as many agents, not {self.agents}")
        if self.steps and self.duration_s:
            raise ValueError("steps, duration_s: give only one of the two")
        if self.speeds_m_s and max(self.speeds_m_s) != self.speed_m_s:
            raise ValueError("speed_m_s, speeds_m_s: give only one of the two")
        if len(self.speeds_m_s) > self.agents:
            raise ValueError(f"speeds_m_s: there are more of them than the {self.agents} agents")
        if self.obstacle_value <= self.max_score and not self.on_graph:
            raise ValueError("obstacle_value must be above max_score")
        for event in self.fail + self.join:
            if event.agent >= self.agents:
                raise ValueError(
                    f"fail, join: there is no agent {event.agent}: "
                    f"the {self.agents} agents count from 0"
                )
        for event in set(self.fail) & set(self.join):
            raise ValueError(f"agent {event.agent} both fails and joins at step {event.step}")
        return self


FILE_FIELDS = ("site", "no_fly", "priority_zones", "terrain", "policy")


def is_file_name(text: str) -> bool:
    """Whether a NAME|FILE value is a file: built-in names have no suffix and no folder."""
    name = split_policy(text)[0]
    return "." in name or "/" in name


def _scenario_path(name_or_file: str) -> Path:
    if is_file_name(name_or_file):
        return user_path(name_or_file)
    shipped = {path.stem: path for path in (config_dir() / "scenarios").glob("*.yaml")}
    name = name_or_file.strip().lower()
    if name not in shipped:
        raise UserError(unknown_name("scenario", name_or_file, shipped))
    return shipped[name]


def anchor_files(data: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Make the relative paths among settings read from a file start at that file's folder."""

    def anchored(field: str, value: Any) -> Any:
        if not isinstance(value, str) or (field == "policy" and not is_file_name(value)):
            return value
        if field == "terrain" and (_is_flat(value) or value == EXAMPLE_SITE):
            return value
        return str(folder.absolute() / user_path(value))

    result = dict(data)
    for field in FILE_FIELDS:
        if field == "site" and field in data:
            result[field] = anchored(field, _site_path(data[field]))
        elif data.get(field) is not None:
            result[field] = [anchored(field, value) for value in listed(data[field])]
    return result


def _overlaid(data: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` win. They also replace what the data says of the same thing in another way."""
    outdated = {
        "overlap": settings.get("hex_size_m"),
        "steps": settings.get("duration_s"),
        "duration_s": settings.get("steps"),
        "speed_m_s": settings.get("speeds_m_s"),
        "speeds_m_s": settings.get("speed_m_s"),
        "hex_size_m": settings.get("fov_deg") and settings.get("altitude_m"),
        "terrain_error_m": any(map(_is_flat, listed(settings.get("terrain")))),
    }
    return {key: value for key, value in data.items() if not outdated.get(key)} | settings


def as_saved(data: Mapping[str, Any]) -> dict[str, Any]:
    """Files have long listed the default hex size beside a whole camera, which then sets it."""
    has_camera = data.get("fov_deg") and data.get("altitude_m")
    is_default = data.get("hex_size_m") == DEFAULT_HEX_SIZE_M
    return dict(data) | ({"hex_size_m": None} if has_camera and is_default else {})


def with_settings(scenario: Scenario, **settings: Any) -> Scenario:
    """A validated copy with some fields replaced."""
    data = scenario.model_dump(exclude_unset=True, exclude_none=True)
    changed = validate(Scenario, _overlaid(data, settings))
    if changed.site or changed.tile_size_m == scenario.tile_size_m or "area" in settings:
        return changed
    # An origin and a count of columns and rows hold for one hex size only.
    area = Rectangle(width_m=scenario.area.width_m, height_m=scenario.area.height_m)
    return changed.model_copy(update={"area": area})


def reaching(scenario: Scenario, ceiling_m: float) -> Scenario:
    """The scenario for a fleet that may climb this high, which may bring geozones into force."""
    raised = scenario.site is not None and ceiling_m > scenario.top_m
    return with_settings(scenario, ceiling_m=ceiling_m) if raised else scenario


def load_scenario(name_or_file: str | None = None, **settings: Any) -> Scenario:
    """A shipped scenario or a YAML file, with `settings` replacing its fields."""
    path = _scenario_path(name_or_file or DEFAULT_SCENARIO)
    data = read_yaml(path)
    check_version(data, FORMAT_VERSION, path)
    data = anchor_files(as_saved(data), path.parent)
    # The file may lean on the settings, as when it lists failures but leaves the team size open.
    try:
        return with_settings(validate(Scenario, data, str(path)), **settings)
    except UserError as error:
        try:
            return validate(Scenario, _overlaid(data, settings))
        except UserError:
            raise error from None
