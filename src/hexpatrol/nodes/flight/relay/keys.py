"""The file of a fleet's keys."""

import re
import secrets
from pathlib import Path
from typing import Literal

from pydantic import field_validator

from hexpatrol.errors import UserError
from hexpatrol.files import atomic_path
from hexpatrol.settings import Settings, check_version, read_yaml, validate

KEYS_VERSION = 1
_KEY_BYTES = 32
HOW_TO_MAKE = "Make them with `hexpatrol fleet keys FILE`, and copy that file to each computer."


class KeyFile(Settings):
    version: Literal[1]
    fleet_key: str

    @field_validator("fleet_key")
    @classmethod
    def _check_key(cls, text: str) -> str:
        if not re.fullmatch(f"[0-9a-fA-F]{{{2 * _KEY_BYTES}}}", text.strip()):
            raise ValueError(f"expected {2 * _KEY_BYTES} hexadecimal digits. {HOW_TO_MAKE}")
        return text.strip()


def make_keys(path: Path) -> None:
    """Readable by its owner alone. It never replaces a file, as that could lock a fleet out."""
    if path.exists():
        raise UserError(f"{path} exists already. For new keys, delete it or choose another name.")
    text = (
        "# Whoever has this file can command the fleet. Keep it secret.\n"
        f"version: {KEYS_VERSION}\nfleet_key: '{secrets.token_hex(_KEY_BYTES)}'\n"
    )
    with atomic_path(path) as scratch:
        scratch.chmod(0o600)
        scratch.write_text(text, encoding="utf-8")


def read_key(path: Path) -> bytes:
    data = read_yaml(path)
    check_version(data, KEYS_VERSION, path)
    if "fleet_key" not in data:
        raise UserError(f"{path} holds no fleet's keys. {HOW_TO_MAKE}")
    return bytes.fromhex(validate(KeyFile, data, str(path)).fleet_key)
