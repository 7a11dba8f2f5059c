"""The `revisit` setting: a limit for all the ground, and limits for zones by name."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from hexpatrol.settings import Settings
from hexpatrol.sites.options import revisit_seconds

_DEFAULT_KEY = "default"  # in a mapping, for the ground that lies in no named zone
_NUMBER = re.compile(r"\s*[-+]?[\d.]+([eE][-+]?\d+)?\s*s?\s*")
# 1,200 and 90,5 are each one number to whoever typed them.
_COMMA_IN_A_NUMBER = re.compile(r"(^|=)\s*(\d,\d+|\d+,\d)\s*($|,)")


class ZoneLimit(Settings):
    name: str
    limit_s: float


def _split(text: str) -> Iterator[tuple[str | None, str]]:
    """Read `600,Gate=120`. A name may hold commas."""
    if _COMMA_IN_A_NUMBER.search(text):
        raise ValueError(f"write seconds without a comma in them, not {text!r:.60}")
    item = ""
    for part in text.split(","):
        item += part
        if "=" in item or _NUMBER.fullmatch(item):
            name, separator, limit = item.rpartition("=")
            yield (name if separator else None), limit
            item = ""
        elif item:
            item += ","
    if item:
        yield None, item[:-1]


def _pairs(value: Any) -> Iterator[tuple[str | None, Any]]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _pairs(item)
    elif isinstance(value, ZoneLimit):
        yield value.name, value.limit_s
    elif isinstance(value, Mapping) and value.keys() == ZoneLimit.model_fields.keys():
        yield str(value["name"]), value["limit_s"]
    elif isinstance(value, Mapping):
        yield from ((None if key == _DEFAULT_KEY else str(key), v) for key, v in value.items())
    elif isinstance(value, str):
        yield from _split(value)
    else:
        yield None, value


def _limits(value: Any) -> list[float | ZoneLimit]:
    limits_s: dict[str | None, float] = {}
    for written_name, written in () if value is None else _pairs(value):
        name = written_name and written_name.strip()
        if name == "":
            raise ValueError("write a zone's name before the '=', as in Gate=120")
        whose = f"{name!r:.60}" if name else "the site"
        limit_s = revisit_seconds(written, f"the limit of {whose}")
        if limits_s.setdefault(name, limit_s) != limit_s:
            raise ValueError(f"{whose} is given two limits: {limits_s[name]:g} s and {limit_s:g} s")
    return [ZoneLimit(name=name, limit_s=s) if name else s for name, s in limits_s.items()]


Revisits = Annotated[tuple[float | ZoneLimit, ...], BeforeValidator(_limits)]
