"""Fixtures that any test may use."""

import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

# Two test workers share the cores, so more threads each would only slow both.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def hexpatrol(capsys):
    """Run the command line in this process."""
    from hexpatrol.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def real_sites():
    """A folder of other projects' site files, whose licences keep them out of this one."""
    folder = Path(os.environ.get("HEXPATROL_REAL_SITES", ROOT.parent / "shared" / "sites"))
    if not folder.is_dir():
        pytest.skip("no folder of real site files")
    return folder


@pytest.fixture
def sitl_program():
    """Gives the SITL program of an autopilot, from HEXPATROL_ARDUCOPTER or HEXPATROL_PX4."""

    def find(autopilot):
        variable = f"HEXPATROL_{autopilot.upper()}"
        return Path(os.environ.get(variable) or pytest.skip(f"{variable} is not set"))

    return find


@pytest.fixture
def graph(tmp_path):
    """Starts and watches real nodes, and ends them all afterwards."""
    pytest.importorskip("rclpy")
    from ros_graph import Graph

    made = Graph(tmp_path)
    yield made
    made.close()


@pytest.fixture(params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    from browsers import open_browser

    with open_browser(request.param, tmp_path_factory.mktemp("browser")) as opened:
        yield opened


@pytest.fixture
def computers(graph):
    """Makes so many computers on a network of their own."""
    from ros_graph import joined_computers

    with ExitStack() as cleanup:
        yield lambda count: cleanup.enter_context(joined_computers(count))


@pytest.fixture
def launcher(graph):
    """`graph`, where the real `ros2 launch` is installed and can find this package."""
    pytest.importorskip("launch_ros")
    from ament_index_python.packages import get_packages_with_prefixes

    if not shutil.which("ros2") or "hexpatrol" not in get_packages_with_prefixes():
        pytest.skip("source a workspace in which colcon has built hexpatrol")
    return graph


def pytest_collection_modifyitems(items):
    for item in items:
        if "graph" in item.fixturenames:
            item.add_marker("ros")
        if "browser" in item.fixturenames:
            item.add_marker("slow")
