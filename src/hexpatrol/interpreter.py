"""The Python that has hexpatrol's dependencies.

A ROS workspace runs the system's Python, whose packages are too old for us. Ours stay in a venv,
since on PYTHONPATH they would shadow those of every other node. Only the standard library is used.
"""

import os
import sys
from pathlib import Path

_RESOURCE = Path("share", "hexpatrol", "interpreter")  # setup.py installs it under colcon


def interpreter() -> str:
    """That of the venv with which a sourced workspace was built, or else this one."""
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if (record := prefix / _RESOURCE).is_file():
            python = record.read_text(encoding="utf-8").strip()
            if not Path(python).is_file():
                sys.exit(
                    f"hexpatrol: {python} is gone. Run `make install` and `colcon build` again."
                )
            return python
    return sys.executable


def switch_interpreter() -> None:
    """Start this program again under `interpreter`, unless that is running it."""
    python = interpreter()
    if python != sys.executable and Path(python).parents[1].resolve() != Path(sys.prefix).resolve():
        os.execv(python, [python, *sys.argv])
