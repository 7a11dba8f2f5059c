"""The sweep file, and the scenarios that it spans."""

import itertools
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from hexpatrol.errors import UserError, unknown_name
from hexpatrol.files import user_path
from hexpatrol.settings import Settings, check_version, read_yaml, validate
from hexpatrol.world.metrics import ALL_METRICS
from hexpatrol.world.run_options import RUN_OPTIONS
from hexpatrol.world.scenario import (
    Scenario,
    anchor_files,
    is_file_name,
    listed,
    load_scenario,
    with_settings,
)

FORMAT_VERSION = 1
MAX_POINTS = 10_000
MAX_TOTAL_EPISODES = 5_000_000
_NAMES = {"scenario", *Scenario.model_fields} - {"version"}
_PARAMETER = re.compile(r"policy\.(\w+)")


class SweepFile(Settings):
    version: Literal[1] = 1
    settings: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    grid: dict[str, Any] = Field(min_length=1)
    plots: Annotated[tuple[str, ...], BeforeValidator(listed)] = ("steady", "worst_idleness_s")

    @model_validator(mode="before")
    @classmethod
    def _no_loose_settings(cls, data: Any) -> Any:
        for name in sorted(_NAMES & set(data)):
            raise ValueError(f"{name} belongs under 'settings' or 'grid'")
        return {name: value for name, value in data.items() if value is not None}

    @field_validator("settings", "grid")
    @classmethod
    def _known_settings(cls, values: dict[str, Any]) -> dict[str, Any]:
        for name in (name for name in values if not _PARAMETER.fullmatch(name)):
            if name not in _NAMES and name in RUN_OPTIONS:
                raise ValueError(f"in a file, {name} is called {RUN_OPTIONS[name].field}")
            if name not in _NAMES:
                raise ValueError(unknown_name("setting", name, _NAMES))
        return values

    @model_validator(mode="after")
    def _consistent(self) -> "SweepFile":
        for name, values in self.grid.items():
            if name in self.settings:
                raise ValueError(f"{name} is under both 'settings' and 'grid'")
            if not isinstance(values, list) or not values:
                raise ValueError(f"grid: {name}: write a list of values, as in [a, b]")
            labels = [label(value) for value in values]
            if len(set(labels)) < len(labels):
                raise ValueError(f"grid: {name}: a value appears twice")
        for name in self.plots:
            if name not in ALL_METRICS:
                raise ValueError(f"plots: {unknown_name('metric', name, ALL_METRICS)}")
        return self


Label = str | int | float


def label(value: Any) -> Label:
    """A grid value, as tables and plots show it."""
    if isinstance(value, Label):
        return value
    if isinstance(value, list):
        return ",".join(str(label(item)) for item in value) or "none"
    return "default" if value is None else json.dumps(value, default=str)


@dataclass(frozen=True)
class Sweep:
    axes: dict[str, list[Label]]
    scenarios: list[Scenario]  # one for each of `points`
    plots: tuple[str, ...]

    @property
    def points(self) -> list[dict[str, Label]]:
        combinations = itertools.product(*self.axes.values())
        return [dict(zip(self.axes, values, strict=True)) for values in combinations]

    @property
    def compared_axis(self) -> str:
        """Each point is compared with the one that has this axis's first value."""
        varied = [name for name, values in self.axes.items() if len(values) > 1]
        return "policy" if "policy" in varied else (varied or list(self.axes))[0]


def _scenario(settings: dict[str, Any], folder: Path) -> Scenario:
    given = anchor_files({k: v for k, v in settings.items() if v is not None}, folder)
    name = str(given.pop("scenario", ""))
    if is_file_name(name):
        name = str(folder / user_path(name))
    matches = filter(None, map(_PARAMETER.fullmatch, list(given)))
    tail = "".join(f":{match[1]}={label(given.pop(match[0]))}" for match in matches)
    scenario = load_scenario(name, **given)
    policy = [name + tail for name in scenario.policy_names]
    return with_settings(scenario, policy=policy) if tail else scenario


def load_sweep(path: Path) -> Sweep:
    data = read_yaml(path)
    check_version(data, FORMAT_VERSION, path)
    file = validate(SweepFile, data, str(path))
    count = math.prod(map(len, file.grid.values()))
    if count > MAX_POINTS:
        raise UserError(f"{path}: the grid has {count:,} points, past the limit of {MAX_POINTS:,}")
    scenarios = []
    for values in itertools.product(*file.grid.values()):
        point = dict(zip(file.grid, values, strict=True))
        try:
            scenarios.append(_scenario(file.settings | point, path.parent))
        except UserError as error:
            place = ", ".join(f"{name} {label(value)}" for name, value in point.items())
            raise UserError(f"{path}: at {place}: {error}") from None
    episodes = sum(scenario.episodes for scenario in scenarios)
    if episodes > MAX_TOTAL_EPISODES:
        raise UserError(f"{path}: {episodes:,} episodes, past the limit of {MAX_TOTAL_EPISODES:,}")
    axes = {name: [label(value) for value in values] for name, values in file.grid.items()}
    return Sweep(axes, scenarios, file.plots)
