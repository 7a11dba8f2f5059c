"""ROS 2 parameter files, read as rcl reads them, so that a launch can plan by them."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hexpatrol.errors import UserError, unknown_name
from hexpatrol.settings import read_yaml

ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")
_KEY = "ros__parameters"
_WILDCARDS = {"*": r"/\w+", "**": r"(/\w+)*"}


class Section(NamedTuple):
    """The parameters for the nodes that match a pattern, such as `/**` or `lab/world`."""

    source: str
    pattern: str
    values: Mapping[str, Any]

    @property
    def for_many(self) -> bool:
        """Whether it may also be meant for other packages' nodes."""
        return self.pattern.endswith("*")

    def matches(self, node: str) -> bool:
        words = filter(None, self.pattern.split("/"))
        regex = "".join(_WILDCARDS.get(word, f"/{re.escape(word)}") for word in words)
        return re.fullmatch(regex, node) is not None


def read_sections(path: Path) -> list[Section]:
    """In the file's order. A later one overrides an earlier one."""

    def walk(pattern: str, data: Any) -> Iterator[Section]:
        if not isinstance(data, dict) or (not pattern and _KEY in data):
            raise UserError(
                f"{path}: expected a node's name such as 'world:', then '{_KEY}:', and then its "
                "parameters. Give a scenario file as scenario:=FILE."
            )
        for key, value in data.items():
            if key != _KEY:
                yield from walk(f"{pattern}/{key}" if pattern else str(key), value)
            elif isinstance(value or {}, dict):
                yield Section(str(path), pattern, value or {})
            else:
                raise UserError(f"{path}: {pattern}: expected lines of 'name: value' under {_KEY}")

    return list(walk("", read_yaml(path)))


def likely_typo(name: str, known: Iterable[str]) -> str:
    """A warning, if an unknown parameter is more likely a slip than another node's."""
    if not (nearest := difflib.get_close_matches(name, known, n=1, cutoff=0.8)):
        return ""
    return f"ignoring an {unknown_name('parameter', name, nearest)}"
