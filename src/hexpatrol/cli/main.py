"""Finds the commands and turns users' mistakes into exit status 2.

Every module under `commands/` that defines `command` is a command, and every package a group.
A module's `CONTEXT` holds Click's context settings for its command.
"""

import functools
import importlib
import io
import pkgutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import typer

from hexpatrol import __version__
from hexpatrol.cli import commands
from hexpatrol.errors import exit_on_mistake
from hexpatrol.files import user_path


def _with_user_paths(command: Callable[..., None]) -> Callable[..., None]:
    """A shell leaves the `~` of `--out=~/x` alone, so every command has its paths expanded here."""

    def expanded(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(expanded, value))
        return user_path(value) if isinstance(value, Path) else value

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(**{name: expanded(value) for name, value in values.items()})

    return run


def _group(package: ModuleType, words: Sequence[str]) -> typer.Typer:
    group = typer.Typer(
        help=package.__doc__,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    group.callback()(lambda: None)  # keeps a group of one command a group
    members = list(pkgutil.iter_modules(package.__path__))
    # Importing only the command that was asked for keeps start-up short.
    for member in [m for m in members if words and m.name == words[0]] or members:
        module = importlib.import_module(f"{package.__name__}.{member.name}")
        if member.ispkg:
            group.add_typer(_group(module, words[1:]), name=member.name)
        elif hasattr(module, "command"):
            settings = getattr(module, "CONTEXT", None)
            group.command(member.name, context_settings=settings)(_with_user_paths(module.command))
    return group


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name or "m²" in a terminal without UTF-8
    with exit_on_mistake():
        if words == ["--version"]:
            print(f"hexpatrol {__version__}")
        else:
            _group(commands, words)(args=words, prog_name="hexpatrol")
