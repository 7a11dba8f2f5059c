"""A fleet client for a command or a script. Importing this needs no ROS."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from hexpatrol.errors import UserError
from hexpatrol.files import user_path
from hexpatrol.flight.beacon import SILENCE_S
from hexpatrol.flight.operator.client import FleetClient
from hexpatrol.nodes.flight.names import FLIGHT_NAMESPACE
from hexpatrol.nodes.launch.composed import require_ros
from hexpatrol.nodes.names import absolute_namespace
from hexpatrol.nodes.reservations import ros_domain

DISCOVERY_S = 10.0


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """The executor would log a KeyboardInterrupt in one of its callbacks as a fatal error."""
    if threading.current_thread() is not threading.main_thread():  # no handler runs here
        yield
        return
    caught: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if caught:
        signal.raise_signal(signal.SIGINT)


@contextmanager
def connect_fleet(
    namespace: str = FLIGHT_NAMESPACE, *, keys: str | Path | None = None
) -> Iterator[FleetClient]:
    """Find a running flight, and give a `FleetClient` for a `with` block.

    Leaving the block, or Ctrl-C, leaves the flight as it is.

    Args:
        namespace: The flight's ROS namespace.
        keys: The fleet's keys, on a computer that runs no part of the flight.

    Raises:
        UserError: No vehicle is heard within 10 s.
    """
    namespace = absolute_namespace(namespace)
    require_ros()
    from hexpatrol.nodes.flight.relay.transport import SealedTransport
    from hexpatrol.nodes.flight.transport import RosTransport
    from hexpatrol.nodes.process.host import hosting

    with hosting(catch_signals=False) as host:
        name = f"operator_{os.getpid()}"
        create = partial(SealedTransport, keys=user_path(keys)) if keys else RosTransport
        transport = host.add(create(name, namespace=namespace, lean=True))
        listened_s = time.monotonic()

        def pause() -> None:
            nonlocal listened_s
            was_away = time.monotonic() - listened_s > SILENCE_S  # as in a script's own sleep
            transport.queued_since_s = listened_s if was_away else None
            with _ctrl_c_deferred():
                host.spin_briefly()
            listened_s = time.monotonic()

        client = FleetClient(transport, time.monotonic, pause)
        if not client.wait(DISCOVERY_S, until=lambda: client.names):
            raise UserError(
                f"no vehicle node is heard in {namespace}, ROS domain "
                f"{ros_domain()}. Is uav.launch.py running?"
                + (" Does it have these keys?" if keys else " If it runs elsewhere, give its keys.")
            )
        yield client
