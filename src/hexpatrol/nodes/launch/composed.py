"""Runs a whole plan in this one process, without launch."""

import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from hexpatrol.errors import require_extra
from hexpatrol.nodes.launch.plan import MAX_UNPACKED_AGENTS, LaunchPlan
from hexpatrol.nodes.names import join
from hexpatrol.nodes.reservations import reserve

if TYPE_CHECKING:
    from hexpatrol.nodes.base import HexNode
    from hexpatrol.nodes.process.host import Host


def require_ros() -> None:
    require_extra("ros", "rclpy", "nav_msgs", "sensor_msgs", "std_srvs", "visualization_msgs")


def free_namespace() -> str:
    """The root or, while other simulations run on this computer, one of our own."""
    spares = (f"/sim_{number}" for number in itertools.count(2))
    namespace = next(n for n in itertools.chain("/", spares) if reserve(join(n, "world")))
    if namespace != "/":
        print(f"Another world is running, so this one is under {namespace}.", file=sys.stderr)
    return namespace


@contextmanager
def composed(
    plan: LaunchPlan, classes: Mapping[str, Callable[..., "HexNode"]]
) -> Iterator[tuple["Host", list["HexNode"]]]:
    """Start every node of the plan. `classes` gives the node of each executable.

    The first is the world, and all the others are its agents.
    """
    from hexpatrol.nodes.process.host import hosting

    placed = [(part, namespace) for part in plan.processes for namespace in part.namespaces]
    crowded = len(placed) > MAX_UNPACKED_AGENTS + 1
    arguments = ["--ros-args", "--log-level", plan.reach.log_level.lower()]
    # Standard output is for the results, whatever a user's policy prints.
    with hosting(plan.reach.network, arguments) as host, redirect_stdout(sys.stderr):
        nodes: list[HexNode] = []
        for part, namespace in placed:
            if not (nodes and host.interrupted):
                create, lean = classes[part.executable], crowded and not part.essential
                leader = nodes[1] if lean and len(nodes) > 1 else None
                placement = {"namespace": namespace, "lean": lean, "leader": leader}
                nodes.append(host.add(create(parameters=part.parameters, **placement)))
        yield host, nodes
