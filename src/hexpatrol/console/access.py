"""Who may do what. Each role has a secret of its own."""

import json
import secrets
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from hexpatrol.errors import UserError
from hexpatrol.files import atomic_path
from hexpatrol.settings import Settings, check_version, read_yaml, validate

SECRETS_VERSION = 1
Secret = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{22,200}$")]


class Role(str, Enum):
    OPERATOR = "operator"
    WATCHER = "watcher"
    PANEL = "panel"  # raises alarms, and sees nothing


class Secrets(Settings):
    version: Literal[1] = 1
    operator: Secret
    watcher: Secret
    panel: Secret

    def role_of(self, secret: str) -> Role | None:
        given = secret.encode(errors="replace")
        matches = (r for r in Role if secrets.compare_digest(given, getattr(self, r).encode()))
        return next(matches, None)


def load_secrets(path: Path | None) -> Secrets:
    """New ones, unless the file holds some. A file that is not there yet gets them."""
    if path and path.exists():
        check_version(data := read_yaml(path), SECRETS_VERSION, path)
        if data.keys() - {"version"} != {role.value for role in Role}:
            raise UserError(f"{path}: not a console's secrets. Name a new file, to have them made.")
        stored = validate(Secrets, data, str(path))
        if len({stored.operator, stored.watcher, stored.panel}) < len(Role):
            raise UserError(f"{path}: each role needs a secret of its own")
        return stored
    made = Secrets.model_validate({role.value: secrets.token_urlsafe(24) for role in Role})
    if path:
        with atomic_path(path) as scratch:
            scratch.chmod(0o600)
            scratch.write_text(json.dumps(made.model_dump(), indent=1) + "\n", encoding="utf-8")
    return made
