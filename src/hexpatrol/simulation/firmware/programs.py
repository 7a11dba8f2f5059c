"""Which firmware a SITL program is. It is read, never run: a real board's build drives motors."""

import mmap
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hexpatrol.errors import UserError
from hexpatrol.files import user_path
from hexpatrol.flight.fleet import Autopilot

# Text that only a build for the autopilot's own simulator holds.
MARKS: dict[Autopilot, tuple[bytes, ...]] = {
    "arducopter": (b"ArduCopter V", b"set simulation speedup"),
    "px4": (b"simulator_sih", b"PX4_SIM_SPEED_FACTOR"),
}


class Program(NamedTuple):
    path: Path
    autopilot: Autopilot

    @property
    def etc(self) -> Path:
        """PX4's start-up scripts, which a build and a package both keep beside `bin`."""
        return self.path.parent.parent / "etc"


def find_programs(paths: Path | Sequence[Path]) -> dict[Autopilot, Program]:
    """By autopilot, in the order given."""
    if sys.platform != "linux":
        raise UserError("SITL programs are run in network namespaces, which only Linux has")
    programs: dict[Autopilot, Program] = {}
    for program in map(_identify, [paths] if isinstance(paths, Path) else paths):
        other = programs.setdefault(program.autopilot, program)
        if other != program:
            raise UserError(f"{other.path} and {program.path} are both {other.autopilot}: give one")
    return programs


def _identify(given: Path) -> Program:
    path = Path(os.path.realpath(user_path(given)))
    expected = "Give the arducopter or px4 program of a SITL build."
    try:
        if not path.is_file():
            problem = "is not a file" if path.exists() else "does not exist"
            raise UserError(f"{given} {problem}. {expected}")
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
            found = [name for name, marks in MARKS.items() if min(map(text.find, marks)) >= 0]
    except ValueError:  # it is empty
        found = []
    except OSError as error:
        raise UserError(f"{given}: {error.strerror}") from error
    if not found:
        raise UserError(f"{given} is neither ArduCopter SITL nor PX4 SITL with SIH. {expected}")
    if not os.access(path, os.X_OK):
        raise UserError(f"{given} is not executable. Try: chmod +x {given}")
    program = Program(path, found[0])
    if program.autopilot == "px4":
        for needed in (program.etc / "init.d-posix" / "rcS", path.with_name("px4-alias.sh")):
            if not needed.is_file():
                raise UserError(f"{given} needs {needed}: leave it in its build or package folder")
    return program
