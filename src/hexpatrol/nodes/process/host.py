"""Runs nodes in this process, and ends them quietly."""

import argparse
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from rclpy.utilities import remove_ros_args

from hexpatrol.errors import exit_on_mistake
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.process.network import discovery_environment
from hexpatrol.nodes.reservations import release_reservations

try:  # a quarter of the CPU a message, where the distribution has it
    from rclpy.experimental import EventsExecutor as Executor
except ImportError:
    Executor = SingleThreadedExecutor

_SLICE_S = 0.05
_LEAVING_CPU_S = 1.0
NodeT = TypeVar("NodeT", bound=HexNode)


@contextmanager
def bounded_leaving(handle: AbstractContextManager[Any]) -> Iterator[None]:
    """Hold a node's handle to the last, and end the process if letting go of it spins.

    That is when the process leaves the graph. If a peer leaves in the same instant, Fast DDS 2.14
    can spin for ever with the GIL held, so only the kernel can help. All files are closed by then.
    """
    with ExitStack() as steps:
        steps.callback(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
        steps.enter_context(handle)
        steps.callback(signal.setitimer, signal.ITIMER_VIRTUAL, _LEAVING_CPU_S)
        steps.callback(lambda: sys.stdout.flush())  # not the one that is redirected now
        yield


class Host:
    def __init__(self, cleanup: ExitStack, catch_signals: bool) -> None:
        self.interrupted = False
        self._cleanup = cleanup
        self._nodes: list[HexNode] = []
        self._executor = Executor()
        self._slice = Future()
        self._slice_end_s = 0.0
        self._last_cleanup = cleanup.enter_context(ExitStack())
        cleanup.callback(self._executor.shutdown)
        # A flag, not an exception: Ctrl-C can come twice, and in the middle of anything.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if catch_signals else ():
            signal.signal(number, self._on_signal)

    def _on_signal(self, *_: Any) -> None:
        self.interrupted = True

    def add(self, node: NodeT) -> NodeT:
        if not self._nodes:
            node.every(_SLICE_S / 2, self._end_slice_if_due)
            self._last_cleanup.enter_context(bounded_leaving(node.handle))
        self._nodes.append(node)
        self._executor.add_node(node)
        self._cleanup.callback(node.destroy_node)
        self._cleanup.callback(self._executor.remove_node, node)
        self._cleanup.callback(node.close)
        return node

    def before_leaving(self, callback: Callable[[], None]) -> None:
        """To print results, after the nodes have closed their files and before DDS can hang."""
        self._last_cleanup.callback(callback)

    def spin_briefly(self, duration_s: float = _SLICE_S) -> None:
        self._slice, self._slice_end_s = Future(), time.monotonic() + duration_s
        self._executor.spin_until_future_complete(self._slice, duration_s)

    def _end_slice_if_due(self) -> None:
        # The events executor looks at its timeout only when idle, which flat out it never is.
        if time.monotonic() > self._slice_end_s and not self._slice.done():
            self._slice.set_result(None)

    def spin(self, until: Callable[[], bool] = lambda: False) -> None:
        """Until every node is done, or `until` says so. It is asked 20 times a second."""
        told = False
        while not (until() or all(node.done for node in self._nodes)):
            self.spin_briefly()
            if self.interrupted and not told:
                told = True
                for node in self._nodes:
                    node.interrupt()


@contextmanager
def hosting(
    network: bool = False, arguments: list[str] | None = None, *, catch_signals: bool = True
) -> Iterator[Host]:
    """`arguments` are the ROS arguments, if any. A user's script keeps its own signal handlers."""
    environment = discovery_environment(network)
    os.environ.clear()
    os.environ.update(environment)
    with ExitStack() as cleanup:
        cleanup.callback(release_reservations)
        rclpy.init(args=arguments or [], signal_handler_options=SignalHandlerOptions.NO)
        cleanup.callback(rclpy.try_shutdown)
        yield Host(cleanup, catch_signals)


def main(node_class: Callable[..., HexNode]) -> None:
    """The whole of an executable: one node, or one in each of several namespaces."""
    parser = argparse.ArgumentParser(description=node_class.__doc__)
    parser.add_argument("--network", action="store_true", help="let other computers reach it")
    parser.add_argument("--namespaces", nargs="+", help="run a node in each")
    flags = parser.parse_args(remove_ros_args(sys.argv)[1:])
    try:
        with exit_on_mistake(), hosting(flags.network, sys.argv) as host:
            leader, lean = None, bool(flags.namespaces)
            for namespace in flags.namespaces or [None]:
                if not host.interrupted:
                    node = host.add(node_class(namespace=namespace, lean=lean, leader=leader))
                    leader = leader or node
            host.spin()
    finally:
        # Python restores the default at exit, and a second Ctrl-C would then look like a crash.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
