"""The processes that a launch starts, as plain data. Nothing here needs ROS."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hexpatrol.errors import UserError
from hexpatrol.files import check_writable, refusal_to_replace
from hexpatrol.nodes.names import absolute_namespace, agent_name, join
from hexpatrol.nodes.settings import Layout, Reach

MAX_UNPACKED_AGENTS = 16
PACKED_PROCESSES = 4


@dataclass(frozen=True)
class Process:
    executable: str  # in lib/hexpatrol
    node_name: str
    namespaces: tuple[str, ...]  # absolute; the process runs a node in each
    parameters: Mapping[str, object] = field(default_factory=dict)
    essential: bool = False  # its end ends the team's other processes
    respawns: bool = False

    @property
    def node_names(self) -> list[str]:
        return [join(namespace, self.node_name) for namespace in self.namespaces]


@dataclass(frozen=True)
class RvizView:
    layout: Path
    bounds_m: tuple[float, float, float, float]  # west, south, east, north


@dataclass(frozen=True)
class LaunchPlan:
    reach: Reach
    processes: Sequence[Process]
    rviz: RvizView | None = None


class LaunchFile(NamedTuple):
    arguments: Mapping[str, str]  # with their descriptions
    plan: Callable[[Mapping[str, str]], LaunchPlan]
    namespace: str = ""  # unless one is given
    # The node whose parameters are the team's, from the arguments.
    lead: Callable[[Mapping[str, str]], str] = lambda arguments: "world"


def world_process(
    layout: Layout, executable: str, options: Mapping[str, object], parameters: Iterable[str]
) -> Process:
    """The world, with those of its `parameters` that the user gave. Its end ends the team."""
    given = {name: options[name] for name in parameters if options.get(name) not in (None, "", [])}
    team = absolute_namespace(layout.namespace)
    return Process(executable, "world", (team,), {"stay": layout.rviz} | given, essential=True)


def agent_processes(
    layout: Layout, agents: int, executable: str, parameters: Mapping[str, object]
) -> list[Process]:
    """A process for each agent or, as each costs 70 MB and slows discovery, a few for many."""
    for agent in layout.external:
        if agent >= agents:
            raise UserError(f"external: there is no agent {agent}: the {agents} count from 0")
    team = absolute_namespace(layout.namespace)
    local = [join(team, agent_name(a)) for a in range(agents) if a not in layout.external]
    automatic = len(local) if len(local) <= MAX_UNPACKED_AGENTS else PACKED_PROCESSES
    count = min(layout.processes or automatic, len(local))
    return [
        Process(executable, "policy", tuple(local[first::count]), parameters)
        for first in range(count)
    ]


def check_bag_folder(folder: Path, replace: bool) -> list[Path]:
    """Returns the files of the bag that is to be replaced. No other file is ever deleted."""
    files = list(folder.iterdir()) if folder.is_dir() else []
    if folder.is_file() or any(f.suffix != ".mcap" and f.name != "metadata.yaml" for f in files):
        raise UserError(f"record: {folder} exists already, and is not a bag. Name a new folder.")
    if files and not replace:
        raise refusal_to_replace(folder, "holds a bag already")
    check_writable(folder.with_name(f"{folder.name}.probe"))
    return files
