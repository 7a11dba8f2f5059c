"""A thread for a user's policy, so that one that hangs takes no team-mate with it."""

import threading
from collections import deque
from collections.abc import Callable

_STOP_WAIT_S = 0.05


class Worker:
    """Runs the newest job. One that was still waiting when a newer came is dropped."""

    def __init__(self) -> None:
        self._jobs: deque[Callable[[], None]] = deque(maxlen=1)
        self._wake = threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.append(job)
        self._wake.set()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()
        self._thread.join(_STOP_WAIT_S)

    def _work(self) -> None:
        while self._wake.wait() and not self._stopped:
            self._wake.clear()
            try:
                if self._jobs:
                    self._jobs.pop()()
            except Exception:
                # A job that outlives `stop` finds its publishers gone.
                if not self._stopped:
                    raise
