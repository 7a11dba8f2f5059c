"""Jobs on a running Ray cluster. Ray runs a job again if its node dies.

Ray's driver lives in a process of its own. Without a head it blocks in native code, prints log
lines and at last ends its process, so only from outside can it be given up on cleanly.
"""

import multiprocessing
import os
import pickle
import socket
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hexpatrol.errors import UserError, require_extra
from hexpatrol.experiments.parallel.fingerprint import fingerprint
from hexpatrol.experiments.parallel.pool import Arrays, Finished, Job, start_worker
from hexpatrol.files import read_bytes
from hexpatrol.policies.model_file import MAX_MODEL_BYTES

CONNECT_TIMEOUT_S = 5
SILENCE_S = 30.0
BEAT_S = 1.0
MAX_RETRIES = 10
QUEUED_PER_CPU = 4
# Left to itself, Ray tries a wrong port for many minutes.
_DRIVER_ENVIRONMENT = {
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_py_gcs_connect_timeout_s": str(CONNECT_TIMEOUT_S),
    "RAY_USAGE_STATS_ENABLED": "0",
}
_HTTP2_PREFACE, _HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"  # RFC 9113
_WHICH_ADDRESS = "Give the address that `ray start --head` printed, usually with port 6379."

Parcels = Mapping[str, tuple[bytes, Sequence[Path]]]  # each job, pickled, and its files


def _host_and_port(address: str) -> tuple[str, int]:
    """Ray would take "local" as an order to start a cluster."""
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise UserError(f"write HOST:PORT or auto, not '{address}'")


def _is_listening(address: str) -> bool:
    try:
        socket.create_connection(_host_and_port(address), CONNECT_TIMEOUT_S).close()
    except OSError:
        return False
    return True


def _check_port(address: str) -> None:
    """A head speaks gRPC, so it greets a client with HTTP/2 settings."""
    try:
        connection = socket.create_connection(_host_and_port(address), CONNECT_TIMEOUT_S)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"nothing answers at {address}: {reason}") from None
    with connection, suppress(OSError):
        if os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true"):
            return
        connection.sendall(_HTTP2_PREFACE)
        if connection.recv(len(_HTTP2_PREFACE))[3:4] == _HTTP2_SETTINGS:
            return
    raise UserError(f"no Ray head answers at {address}. {_WHICH_ADDRESS}")


def _join(address: str) -> str:
    """Return the head's address."""
    import ray

    try:
        return str(ray.init(address=address, log_to_driver=False).address_info["gcs_address"])
    except Exception as error:
        causes = f"{type(error).__name__} {error} {error.__cause__}"
    if "Authentication" in causes:
        raise UserError(
            f"this machine lacks the token of the cluster at {address}. Copy ~/.ray/auth_token "
            "from the head, and give RAY_AUTH_MODE the same value as there."
        )
    raise UserError(
        f"cannot join Ray at {address}. {_WHICH_ADDRESS} This machine must be a node too, with "
        "the head's versions of Ray and Python."
    )


def _remote_task(libraries: Collection[str]) -> Any:
    import ray

    ours = fingerprint(libraries)

    # A nested function travels as code, so it can name even a node that has no hexpatrol.
    def task(parcel: bytes, *contents: bytes) -> Arrays | str:
        node = f"{socket.gethostname()} ({ray.util.get_node_ip_address()})"
        try:
            from hexpatrol.experiments.parallel.fingerprint import differences

            changes = differences(ours, libraries)
        except ImportError as error:
            changes = [str(error)]
        if changes:
            listing = "; ".join(changes[:3]) + "; and more" * (len(changes) > 3)
            return f"on {node}, {listing}. Install the same code there as here."
        try:
            work, job = pickle.loads(parcel)
            return dict(work(job, contents))
        except Exception as error:
            return f"on {node}: {str(error) or type(error).__name__}"

    return ray.remote(num_cpus=1, max_retries=MAX_RETRIES)(task)


def _hand_out(parcels: Parcels, libraries: Collection[str], report: Connection) -> None:
    import ray

    task = _remote_task(libraries)
    stored = cache(lambda path: ray.put(read_bytes(path, MAX_MODEL_BYTES)))
    waiting = iter(parcels.items())
    running: dict[Any, str] = {}
    while True:
        cpus = int(ray.cluster_resources().get("CPU", 0))
        if not cpus:
            raise UserError("the cluster has no CPUs. Add a node with `ray start --address`.")
        for key, (parcel, paths) in islice(waiting, max(0, QUEUED_PER_CPU * cpus - len(running))):
            running[task.remote(parcel, *map(stored, paths))] = key
        if not running:
            return
        report.send(("alive", None))
        ray.wait(list(running), timeout=BEAT_S)
        for ready in ray.wait(list(running), num_returns=len(running), timeout=0)[0]:
            if isinstance(outcome := ray.get(ready), str):
                raise UserError(outcome)
            report.send(("result", (running.pop(ready), outcome)))


def _drive(
    address: str,
    parcels: Parcels,
    libraries: Collection[str],
    report: Connection,
    lifeline: Connection,
) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Ray keeps its own log files
    start_worker(lifeline)
    os.environ.update(_DRIVER_ENVIRONMENT)
    try:
        import ray

        report.send(("alive", None))
        report.send(("joined", _join(address)))
        _hand_out(parcels, libraries, report)
        ray.shutdown()
        report.send(("done", None))
    except UserError as error:
        report.send(("failed", str(error)))
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        report.send(("failed", f"Ray failed: {reason}"))


def _listen(report: Connection, address: str) -> Finished:
    heard_s, head = time.monotonic(), None
    content: Any
    while True:
        try:
            kind, content = report.recv() if report.poll(2 * BEAT_S) else ("silence", None)
        except EOFError:
            kind, content = "failed", "Ray's driver died. Ray's own logs may say why."
        if kind == "done":
            return
        if kind == "joined":
            head = content
        elif kind == "result":
            yield content
        if kind not in ("silence", "failed"):
            heard_s = time.monotonic()
            continue
        overdue = time.monotonic() - heard_s > SILENCE_S
        if head and (overdue or not _is_listening(head)):
            raise UserError(
                f"Ray's head at {head} stopped answering. Finished jobs are saved: to resume, "
                "run the sweep again, with or without a cluster."
            )
        if content or overdue:
            raise UserError(content or f"no Ray head answers at {address}. {_WHICH_ADDRESS}")


def on_ray(
    work: Callable[[Job, Sequence[bytes]], Arrays],
    jobs: Mapping[str, Job],
    *,
    address: str,
    files_of: Callable[[Job], Sequence[Path]],
    libraries: Collection[str],
) -> Finished:
    """`work` also gets the contents of the job's files. Each node must match our fingerprint."""
    require_extra("cluster", "ray")
    context = multiprocessing.get_context("spawn")
    (report, reporter), (lifeline, held) = context.Pipe(duplex=False), context.Pipe(duplex=False)
    parcels = {key: (pickle.dumps((work, job)), files_of(job)) for key, job in jobs.items()}
    driver = context.Process(target=_drive, args=(address, parcels, libraries, reporter, lifeline))
    try:
        with report, reporter, lifeline, held:
            if address != "auto":
                _check_port(address)
            driver.start()
            reporter.close()
            yield from _listen(report, address)
    except UserError as error:
        raise UserError(f"--cluster: {error}") from None
    finally:
        if driver.pid:
            driver.kill()
            driver.join()
