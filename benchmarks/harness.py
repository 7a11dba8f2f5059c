"""What the benchmarks share: a CPU clock, and a table of figures against their targets."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

# The plain-Python versions of the rules live with the tests, whose oracles they are.
sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of some runs."""
    times_s = []
    for _ in range(repeats):
        start_s = time.process_time()
        work()
        times_s.append(time.process_time() - start_s)
    return min(times_s)


class Scoreboard:
    def __init__(self) -> None:
        self._table = Table("What", "Measured", "Target", "", box=box.MARKDOWN)
        self._all_met = True

    def add(self, what: str, measured: str, target: str, met: bool) -> None:
        self._table.add_row(what, measured, target, "met" if met else "MISSED")
        self._all_met &= bool(met)

    def note(self, what: str, measured: str) -> None:
        """Add a figure that has no target."""
        self._table.add_row(what, measured)

    def finish(self) -> None:
        """Print the table, and exit with status 1 if a target was missed."""
        Console(width=160, markup=False, highlight=False).print(self._table)
        sys.exit(0 if self._all_met else 1)
