"""Strict JSON, for GeoJSON, geozones and QGroundControl plans."""

import json
from collections import Counter
from typing import Any

from hexpatrol.errors import UserError
from hexpatrol.sites.geometry.shapes import MAX_DEPTH

_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


def parse_json(text: str) -> dict[str, Any]:
    too_deep = UserError(f"nested deeper than the limit of {MAX_DEPTH} levels")
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise UserError(f"not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise UserError("expected a JSON object: GeoJSON, geozones or a QGroundControl plan")
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise too_deep
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # JSON would keep the last, and so drop a zone without a word.
    result = dict(pairs)
    if len(result) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise UserError(f"the key {key!r:.40} appears twice in one object")
    return result


def member(holder: Any, key: str, kind: type, default: Any = None) -> Any:
    """`holder[key]`, which must be of this kind. With a default, it may be absent or null."""
    if not isinstance(holder, dict):
        raise UserError(f"expected an object that holds '{key}', not {holder!r:.40}")
    value = holder.get(key)
    if value is None and default is not None:
        return default
    if value is None:
        raise UserError(f"'{key}' is missing")
    if not isinstance(value, kind):
        raise UserError(f"'{key}' must be {_KINDS[kind]}, not {value!r:.40}")
    return value
