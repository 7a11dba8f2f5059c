"""Runs independent jobs on all cores or elsewhere, and keeps each result for a resume."""

import hashlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from hexpatrol.errors import UserError
from hexpatrol.files import read_bytes
from hexpatrol.policies.model_file import MAX_MODEL_BYTES, Model, load_model, save_model

# The cores are shared out by process, so threads within one would only contend.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_PART_NAMES = "[0-9a-f]" * 64 + ".part"

Job = TypeVar("Job")
Arrays = Mapping[str, NDArray[Any]]
Finished = Generator[tuple[str, Arrays], None, None]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def digest(paths: Iterable[Path]) -> str:
    """Of the files' contents, for a job's key."""
    parts = [hashlib.sha256(read_bytes(path, MAX_MODEL_BYTES)).digest() for path in paths]
    return hashlib.sha256(b"".join(parts)).hexdigest()


class Store:
    """A folder with a file for each finished job, named by a hash of the job's key."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._asked: set[Path] = set()

    def _path(self, key: str) -> Path:
        return self.folder / f"{hashlib.sha256(key.encode()).hexdigest()}.part"

    def read(self, key: str) -> Arrays | None:
        self._asked.add(self._path(key))
        try:
            return load_model(self._path(key), "checkpoint").arrays
        except UserError:  # missing or damaged: the job runs again
            return None

    def write(self, key: str, arrays: Arrays) -> None:
        save_model(self._path(key), Model("checkpoint", "job", arrays, {}))

    def discard(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._path(key).unlink(missing_ok=True)

    def clear(self) -> None:
        for path in self.folder.glob(_PART_NAMES):
            path.unlink()

    def clear_unused(self) -> None:
        """Discard the jobs that this run has not asked for."""
        for path in {*self.folder.glob(_PART_NAMES)} - self._asked:
            path.unlink()


def start_worker(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and end the moment that it lets go or is killed."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # standard output is for results
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def processes(
    work: Callable[[Job], Arrays], workers: int
) -> Iterator[Callable[[Mapping[str, Job]], Finished]]:
    """Local workers that stay for several rounds of jobs, as the `elsewhere` of `run_jobs`."""
    if workers <= 1:
        yield lambda jobs: ((key, work(job)) for key, job in jobs.items())
        return
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, start_worker, (lifeline,))

    def finished(jobs: Mapping[str, Job]) -> Finished:
        try:
            with _environment(ONE_THREAD):  # workers start as jobs are submitted
                keys = {pool.submit(work, job): key for key, job in jobs.items()}
            for future in as_completed(keys):
                yield keys.pop(future), future.result()
        except BrokenProcessPool:
            raise UserError(
                "a worker process died, perhaps for lack of memory. Try fewer --workers."
            ) from None

    with lifeline, pool, held:
        yield finished
        pool.shutdown()


def _in_processes(work: Callable[[Job], Arrays], jobs: Mapping[str, Job], workers: int) -> Finished:
    with processes(work, min(workers, len(jobs))) as finished:
        yield from finished(jobs)


def run_jobs(
    work: Callable[[Job], Arrays],
    jobs: Mapping[str, Job],
    *,
    store: Store | None = None,
    workers: int | None = None,
    elsewhere: Callable[[Mapping[str, Job]], Finished] | None = None,
    progress: Callable[[str, bool], None] = lambda key, was_stored: None,
) -> dict[str, Arrays]:
    """`work(job)` for each job, started in the order given, so put the longest first.

    `work` is a module's own function. A key must spell out everything that decides its result.
    `elsewhere` does the jobs that are left, in place of local processes.
    """
    results: dict[str, Arrays] = {}
    for key in jobs:
        if store and (stored := store.read(key)) is not None:
            results[key] = stored
            progress(key, True)
    waiting = {key: job for key, job in jobs.items() if key not in results}
    if elsewhere and waiting:
        finished = elsewhere(waiting)
    else:
        finished = _in_processes(work, waiting, workers or usable_cores())
    with closing(finished):
        for key, arrays in finished:
            if store:
                store.write(key, arrays)
            results[key] = arrays
            progress(key, False)
    return {key: results[key] for key in jobs}
