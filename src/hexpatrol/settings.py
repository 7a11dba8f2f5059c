"""Strict settings files: YAML in, a validated model or a message that names the field out."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from hexpatrol.errors import UserError, unknown_name
from hexpatrol.files import MEGABYTE, read_bytes

MAX_YAML_BYTES = 1 * MEGABYTE
MAX_YAML_DEPTH = 20
MAX_YAML_VALUES = 100_000
_TAG = "tag:yaml.org,2002:"
_GUESSED_TAGS = {f"{_TAG}{kind}" for kind in ("int", "float", "bool", "timestamp", "value")}


class Settings(BaseModel):
    """Base of every settings model: immutable, finite numbers, no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key, value in data.items() if isinstance(data, Mapping) else ():
            if key not in fields:
                raise ValueError(unknown_name("key", key, fields))
            # pydantic would take `agents: yes` for 1.
            if isinstance(value, bool) and "bool" not in str(fields[key].annotation):
                raise ValueError(f"{key}: true or false makes no sense here")
        return data


SettingsT = TypeVar("SettingsT", bound=Settings)


def validate(model: type[SettingsT], data: object, source: str = "") -> SettingsT:
    """Build `model` from `data`. `source` names the file in any message."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("value_error", "missing"):
            message = f"{message[0].lower()}{message[1:]}, not {problem['input']!r:.60}"
        field = ".".join(str(part) for part in problem["loc"])
        raise UserError(": ".join(filter(None, (source, field, message)))) from None


def check_version(data: Mapping[str, Any], newest: int, source: object) -> None:
    """Refuse a document written for a later release, before its keys confuse anyone."""
    version = data.get("version", newest)
    if isinstance(version, int) and version > newest:
        raise UserError(
            f"{source}: format version {version} is newer than this hexpatrol reads "
            f"({newest}). Upgrade hexpatrol."
        )


def _takes_numbers(annotation: Any) -> bool:
    is_number = annotation in (int, float, bool) or isinstance(annotation, int)  # or Literal[1]
    return is_number or any(map(_takes_numbers, get_args(annotation)))


def _text_keys(models: Iterable[type[Settings]]) -> set[str]:
    """The keys of these models, and of those made from them, that take no number or truth value."""
    keys = set()
    for model in models:
        keys |= {key for key, f in model.model_fields.items() if not _takes_numbers(f.annotation)}
        keys |= _text_keys(model.__subclasses__())
    return keys


def _as_typed(node: yaml.Node) -> yaml.Node:
    """A copy in which 007, 1.10, no and dates stay text. An alias elsewhere keeps its meaning."""
    if isinstance(node, yaml.SequenceNode):
        return yaml.SequenceNode(node.tag, list(map(_as_typed, node.value)), node.start_mark)
    if isinstance(node, yaml.ScalarNode) and node.tag in _GUESSED_TAGS:
        return yaml.ScalarNode(f"{_TAG}str", node.value, node.start_mark)
    return node


class _Loader(yaml.SafeLoader):
    """Keeps keys and text as typed, and refuses repeated keys, of which YAML keeps the last."""

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._text_keys = _text_keys([Settings])

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for index, (key, value) in enumerate(node.value):
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key '{key.value}' appears twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
                is_text = key.value in self._text_keys
                node.value[index] = _as_typed(key), _as_typed(value) if is_text else value
        return node


def _decimal(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> int | str:
    # YAML 1.1 reads 010 as 8 and 1:30 as 90, which nobody who types them means.
    text = loader.construct_scalar(node)
    return int(text) if re.fullmatch(r"[-+]?\d+(_\d+)*", text) else text


def _real(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> float | str:
    return node.value if ":" in node.value else loader.construct_yaml_float(node)


_Loader.add_constructor(f"{_TAG}int", _decimal)
_Loader.add_constructor(f"{_TAG}float", _real)
# YAML 1.1 takes 1e-3 for text, which a sweep would plot as a name.
_Loader.add_implicit_resolver(  # type: ignore[no-untyped-call]
    f"{_TAG}float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def _check_extent(content: bytes, path: Path) -> None:
    """Count values and levels with aliases expanded, before anything is built from them."""
    count = 0
    open_nodes: list[tuple[str | None, int]] = []  # each with its anchor and the count before it
    deepest = [0]  # the deepest level so far in the file, and in each open node
    anchored: dict[str | None, tuple[int, int]] = {}  # values and levels
    for event in yaml.parse(content, Loader=yaml.SafeLoader):
        values, levels = 1, 0
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_nodes):
                raise UserError(f"{path}: the alias *{event.anchor} is used inside itself")
            values, levels = anchored.get(event.anchor, (1, 0))
        count += values
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, count))
            deepest.append(0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_before = open_nodes.pop()
            levels = deepest.pop() - len(open_nodes)
            anchored[anchor] = count - count_before, levels
        deepest[-1] = max(deepest[-1], len(open_nodes) + levels)
        if deepest[-1] > MAX_YAML_DEPTH:
            raise UserError(f"{path}: nested deeper than the limit of {MAX_YAML_DEPTH} levels")
        if count > MAX_YAML_VALUES:
            raise UserError(f"{path}: more than the limit of {MAX_YAML_VALUES:,} values")


def read_yaml(path: Path) -> dict[str, Any]:
    content = read_bytes(path, MAX_YAML_BYTES)
    try:
        _check_extent(content, path)
        data = yaml.load(content, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        raise UserError(f"{path}:{line} {error.problem}") from None
    except (LookupError, AttributeError):  # PyYAML's answer to `!!bool maybe`
        raise UserError(f"{path}: a value does not fit its !! tag") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path}: not YAML in UTF-8: {str(error).splitlines()[0]}") from None
    if not isinstance(data, dict):
        raise UserError(f"{path}: expected lines of 'key: value'")
    return data
