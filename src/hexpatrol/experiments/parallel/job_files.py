"""A job's files on a machine that does not share ours: copies, laid out as the originals are."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from hexpatrol.errors import UserError
from hexpatrol.world.scenario import Scenario, is_file_name, split_policy

# The same for each job of a process, which keeps maps and imported modules between jobs.
_FOLDER_NAME = f"hexpatrol-{secrets.token_hex(8)}"

Mover = Callable[[Path], Path]


def moved(scenario: Scenario, move: Mover) -> Scenario:
    """The scenario, with each of its files somewhere else."""
    parts = map(split_policy, scenario.policy)
    policy = tuple(f"{move(Path(n)) if is_file_name(n) else n}{tail}" for n, tail in parts)
    zones = {
        name: tuple(map(move, getattr(scenario, name))) for name in ("no_fly", "priority_zones")
    }
    if scenario.terrain_files:
        zones["terrain"] = tuple(map(move, scenario.terrain_files))
    site = scenario.site and move(scenario.site)
    return scenario.model_copy(update={"site": site, "policy": policy, **zones})


@contextmanager
def unpacked(files: Mapping[Path, bytes], home: Path, imports: Sequence[Path]) -> Iterator[Mover]:
    """Work in a copy of `home`, importing from copies of `imports`. Yields where each copy is."""
    root = Path(tempfile.gettempdir(), _FOLDER_NAME)

    def copy_of(path: Path) -> Path:
        return root / os.path.normpath(home / path).lstrip("/")

    folder_before, imports_before = Path.cwd(), list(sys.path)
    root.mkdir(mode=0o700)
    try:
        for path, content in files.items():
            copy_of(path).parent.mkdir(parents=True, exist_ok=True)
            copy_of(path).write_bytes(content)
        copy_of(home).mkdir(parents=True, exist_ok=True)
        os.chdir(copy_of(home))
        sys.path[:0] = [str(copy_of(folder)) for folder in imports]
        yield copy_of
    except UserError as error:
        raise UserError(str(error).replace(str(root), "")) from None
    finally:
        sys.path[:] = imports_before
        os.chdir(folder_before)
        shutil.rmtree(root)
