"""`hexpatrol console`."""

import os
from typing import Any

from hexpatrol.cli.commands.fleet.ordering import Namespace
from hexpatrol.cli.display import console
from hexpatrol.cli.options import settings_options
from hexpatrol.console.settings import ConsoleSettings, require_console
from hexpatrol.nodes.flight.connect import DISCOVERY_S
from hexpatrol.nodes.flight.names import FLIGHT_NAMESPACE
from hexpatrol.nodes.launch.composed import require_ros
from hexpatrol.nodes.names import absolute_namespace
from hexpatrol.nodes.reservations import ros_domain
from hexpatrol.settings import validate

_FILES = dict.fromkeys(("certificate", "private_key", "secrets", "orthophoto"), "FILE")


@settings_options(ConsoleSettings, host="NAME", port="N", **_FILES, tiles="URL", attribution="TEXT")
def command(options: dict[str, Any], namespace: Namespace = FLIGHT_NAMESPACE) -> None:
    """Show a flight on a map in your browser, with its alerts and orders.

    It runs on the computer of the flight's world node. Ctrl-C leaves the flight as it is.
    """
    validate(ConsoleSettings, options)
    namespace = absolute_namespace(namespace)
    require_ros()
    require_console()
    from hexpatrol.nodes.flight.console_node import ConsoleNode
    from hexpatrol.nodes.process.host import hosting

    def mind_silence() -> None:
        timer.cancel()
        if not node.names:
            console(stderr=True).print(
                f"No vehicle is heard yet in {namespace}, ROS domain {ros_domain()}. Waiting."
            )

    with hosting() as host:
        place = {"namespace": namespace, "parameters": options, "lean": True}
        node = host.add(ConsoleNode(f"console_{os.getpid()}", **place))
        timer = node.every(DISCOVERY_S, mind_silence)
        host.spin(until=lambda: host.interrupted)
