"""A firmware through its restarts, and its time, which follows our clock."""

import math
import select
import threading
from collections.abc import Callable, Sequence

from hexpatrol.errors import UserError
from hexpatrol.flight.link import Clock
from hexpatrol.simulation.firmware.process import Process

TICK_S = 0.05  # between two reports of the true state
SAVE_S = 2.5  # PX4 saves parameters at most every two seconds
BOOT_S = 3.0  # a fleet in real time flies on while one of its vehicles starts
SILENCE_LIMIT_S = 60.0  # of the real clock, without the firmware's time moving
_POLL_S = 0.02


class Instance:
    """`on_station` is given the datagrams of the second link, and calls `tick` for the time."""

    def __init__(
        self,
        start: Callable[[], Process],
        clock: Clock,
        lock: threading.RLock,
        on_station: Callable[[bytes], None],
        on_link: Callable[[list[bytes]], None],
    ) -> None:
        self.lock = lock
        self._new_process, self._on_station, self._on_link = start, on_station, on_link
        self.time_s = clock()  # how far the firmware has got, on our clock
        self.lead_s = 0.0  # the most that a step has left it ahead of the clock
        self._off_s = math.inf
        self._uptime_s: float | None = None  # until it has started
        self._failure: UserError | None = None
        self._start()

    @property
    def up(self) -> bool:
        return self._uptime_s is not None and self._off_s == math.inf

    def tick(self, uptime_s: float) -> float:
        """Note the firmware's own time, and return how much of it has passed."""
        passed_s = 0.0 if self._uptime_s is None else max(0.0, uptime_s - self._uptime_s)
        self._uptime_s = uptime_s
        self.time_s += passed_s
        return passed_s

    def restart(self) -> None:
        """Fall silent now, and start again once what it was told has been saved."""
        self._off_s = min(self._off_s, self.time_s + SAVE_S)

    def run_until(self, reached: Callable[[], bool], limit_s: float) -> bool:
        """Run ahead of the clock, which later steps then wait for."""
        with self.lock:
            _run([self], lambda _: self._uptime_s is not None)
            end_s = self.time_s + limit_s
            _run([self], lambda _: reached() or self.time_s >= end_s)
            return reached()

    def close(self) -> None:
        self._failure = self._failure or UserError("the firmware has been closed")
        self.process.close()

    def _start(self) -> None:
        self._uptime_s = None
        self.process = self._new_process()

    def _read(self) -> None:
        datagrams = self.process.link.read()
        if self.up:
            self._on_link(datagrams)
        for data in self.process.station.read():
            self._on_station(data)

    def _switch_if_due(self) -> None:
        if self.time_s >= self._off_s:
            self.process.close()
            self.time_s, self._off_s = self.time_s + BOOT_S, math.inf
            self._start()


def catch_up(instances: Sequence[Instance], now_s: float) -> None:
    """Run them side by side, each to its report that is nearest to `now_s`."""
    for instance in instances:
        instance._switch_if_due()
        if instance._uptime_s is None and not instance._failure:
            instance._read()
            instance.process.resume()
    behind = [instance for instance in instances if instance.time_s < now_s - TICK_S / 2]
    _run(behind, lambda instance: instance.time_s >= now_s - TICK_S / 2)
    for instance in behind:
        instance.lead_s = max(instance.lead_s, instance.time_s - now_s)


def _run(instances: Sequence[Instance], done: Callable[[Instance], bool]) -> None:
    for instance in instances:
        if instance._failure:
            raise instance._failure
    running = [instance for instance in instances if not done(instance)]
    heard: list[Instance] = running
    progress = {instance: (instance.time_s, 0.0) for instance in running}
    while running:
        # After a quiet poll all are resumed: a stop can land just after the resume meant for it.
        for instance in heard or running:
            instance.process.resume()
        watch = select.poll()
        for instance in running:
            watch.register(instance.process.station.socket, select.POLLIN)
            watch.register(instance.process.lifeline, select.POLLIN)
        ready = dict(watch.poll(1000 * _POLL_S))
        for instance in running:
            process, (time_s, silent_s) = instance.process, progress[instance]
            if process.station.socket.fileno() in ready or not ready:
                instance._read()
            # Polls are counted, since the real clock runs on while we are suspended.
            silent_s += _POLL_S if not ready else _POLL_S / 100
            progress[instance] = instance.time_s, silent_s if instance.time_s == time_s else 0.0
            if process.lifeline.fileno() in ready:
                instance._failure = process.death()
            elif silent_s > SILENCE_LIMIT_S:
                instance._failure = process.failure("does not report its simulator's state")
            if instance._failure:
                raise instance._failure
        running = [instance for instance in running if not done(instance)]
        heard = [each for each in running if each.process.station.socket.fileno() in ready]
