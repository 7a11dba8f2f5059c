"""What decides a result besides its settings: our code, its libraries and a policy's own files."""

import ast
import hashlib
import json
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

import hexpatrol

PACKAGE = Path(hexpatrol.__file__).resolve().parent
# Those that compute, or read a site. The rest only parse settings, draw and print.
LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "llvmlite",
    "shapely",
    "pyproj",
    "pyogrio",
)  # terrain travels as heights

_listeners: list[set[str]] = []


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "missing"


def fingerprint(libraries: Iterable[str] = ()) -> dict[str, str]:
    """Versions, and a hash of every module: a list of those that matter would go out of date."""
    parts = {"Python": sysconfig.get_python_version()}
    parts |= {name: _version(name) for name in (*LIBRARIES, *sorted(libraries))}
    for path in sorted(PACKAGE.rglob("[!.]*.py")):
        name = path.relative_to(PACKAGE.parent).as_posix()
        parts[name] = hashlib.sha256(path.read_bytes()).hexdigest()
    return parts


def code_digest(libraries: Iterable[str] = ()) -> str:
    """For a job's key."""
    return hashlib.sha256(json.dumps(fingerprint(libraries)).encode()).hexdigest()


def differences(theirs: Mapping[str, str], libraries: Iterable[str] = ()) -> list[str]:
    """How this installation differs from the one with that fingerprint."""
    ours = fingerprint(libraries)
    return [
        f"{name} differs" if name.endswith(".py") else f"{name} is {ours[name]}, not {theirs[name]}"
        for name in ours | dict(theirs)
        if ours.get(name) != theirs.get(name)
    ]


def imported_libraries(paths: Iterable[Path]) -> set[str]:
    """The installed libraries that the Python files among `paths` import, besides ours."""
    names: list[str] = []
    for path in (path for path in paths if path.suffix == ".py"):
        with suppress(SyntaxError):  # then it was read as data
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    names += [alias.name for alias in node.names]
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    names.append(node.module)
    modules = {name.partition(".")[0] for name in names}
    modules -= {hexpatrol.__name__, *LIBRARIES, *sys.stdlib_module_names}
    owners = metadata.packages_distributions() if modules else {}  # slow
    return {library for module in modules for library in owners.get(module, ())}


@cache
def _listen() -> None:
    """Once, since an audit hook cannot be taken away."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if _listeners and event == "open":
            name, _, flags = arguments
            if not isinstance(name, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                _listeners[-1].add(os.path.realpath(os.fsdecode(name)))

    sys.addaudithook(hear)


def _is_installed(path: Path) -> bool:
    homes = PACKAGE, Path(sysconfig.get_path("stdlib")).resolve()
    in_library = {"site-packages", "dist-packages", "__pycache__"} & set(path.parts)
    return bool(in_library) or any(path.is_relative_to(home) for home in homes)


@contextmanager
def noting_reads(folder: Path, found: set[Path]) -> Iterator[None]:
    """Add to `found` the files in or below `folder` that the block reads or imports.

    Hidden ones are left out: a library may read its user's credentials, which must not travel.
    """
    _listen()
    _listeners.append(set())
    try:
        yield
    finally:
        names = _listeners.pop()
    for name in names:
        with suppress(ValueError):  # outside the folder
            path = Path(util.source_from_cache(name) if name.endswith(".pyc") else name)
            inside = path.relative_to(folder.resolve())
            hidden = any(part.startswith(".") for part in inside.parts)
            if path.is_file() and not hidden and not _is_installed(path):
                found.add(folder / inside)
