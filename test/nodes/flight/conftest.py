import os
import signal
from contextlib import ExitStack

import pytest


@pytest.fixture
def stack():
    """A private domain for nodes in this process. Puts back what hosting them changes."""
    pytest.importorskip("rclpy")
    from hexpatrol.nodes.flight.rehearsal import enter_private_domain

    with ExitStack() as cleanup:
        cleanup.callback(os.environ.update, dict(os.environ))
        cleanup.callback(os.environ.clear)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            cleanup.callback(signal.signal, number, signal.getsignal(number))
        enter_private_domain()
        yield cleanup


@pytest.fixture
def ros_host(stack):
    from hexpatrol.nodes.process.host import hosting

    return stack.enter_context(hosting())
