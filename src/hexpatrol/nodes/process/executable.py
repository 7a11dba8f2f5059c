"""The start of every node executable."""

import os
import pkgutil
import signal

from hexpatrol.interpreter import switch_interpreter


def run(node_class: str) -> None:
    """Run "module:Class". It is named, not passed, so that Ctrl-C during imports is quiet too."""
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    # A node works on one small array at a time, and a pool of threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    switch_interpreter()
    from hexpatrol.nodes.process.host import main

    main(pkgutil.resolve_name(node_class))
