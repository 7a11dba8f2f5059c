"""Keeps a trainer from replacing a model that it would not make again."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hexpatrol.errors import UserError
from hexpatrol.files import check_output, refusal_to_replace
from hexpatrol.policies.model_file import load_model


def check_model_output(
    path: Path,
    task: str,
    same: Mapping[str, Any],
    inputs: Iterable[Path | str] = (),
    *,
    replace: bool = False,
) -> None:
    """A model at `path` must be for `task`, and have all of `same` in its metadata."""

    def is_earlier(found: Path) -> bool:
        try:
            metadata = load_model(found, task).metadata
        except UserError:
            return False
        if any(metadata.get(key) != value for key, value in json.loads(json.dumps(same)).items()):
            maker = metadata.get("command", "another command")
            raise refusal_to_replace(path, f"holds a model trained in another way, by `{maker}`")
        return True

    check_output(path, is_earlier, inputs, replace=replace)
