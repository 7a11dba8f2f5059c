"""Run grid.yaml on a Ray cluster as it grows and falls apart, and print each sweep's exit status.

Only for fresh network and process namespaces. The nodes start as in docs/sweeps.md, and none can
see the working folder.
"""

import contextlib
import fcntl
import json
import os
import secrets
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from hexpatrol.cli.main import main
from hexpatrol.experiments import batch

SET_INTERFACE_FLAGS, UP = 0x8914, 1
HOST = "127.0.0.2"  # Ray would swap 127.0.0.1 for an outside address
HEAD = f"{HOST}:6379"


def start(name, *flags, mounts=""):
    setup = f'hostname $NODE; mount -t tmpfs none "$PWD"; {mounts} cd /; exec "$@"'
    ray = [sys.executable, "-m", "ray.scripts.scripts", "start", "--disable-usage-stats", *flags]
    ray += [f"--node-ip-address={HOST}", "--object-store-memory=80000000"]
    command = ["unshare", "--mount", "--uts", "sh", "-ec", setup, "_", *ray]
    environment = os.environ | {"NODE": name, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
    with (scratch / f"{name}.log").open("w+") as log:
        status = subprocess.call(command, env=environment, stdout=log, stderr=log)
    assert status == 0, Path(log.name).read_text()


def kill_when_busy(node):
    while not (scratch / "busy").exists():
        time.sleep(0.05)
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.environ().get("NODE") == node:
                process.kill()


def sweep(out, doomed=None):
    if doomed:
        threading.Thread(target=kill_when_busy, args=[doomed], daemon=True).start()
    try:
        main(["sweep", "grid.yaml", "--out", out, "--cluster", HEAD, "--json"])
    except SystemExit as stop:
        print(json.dumps({"status": stop.code or 0}), flush=True)


if __name__ == "__main__":
    assert os.getpid() == 1, "run this under `unshare --net --pid`"
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    scratch = Path(tempfile.mkdtemp())  # short enough for Ray's sockets
    os.environ.update(
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # keeps the sweep's own process on loopback
        RAY_TMPDIR=str(scratch),
        SIGNALS=str(scratch),
        PYTHONDONTWRITEBYTECODE="1",
    )
    try:
        start("head", "--head", "--num-cpus=0", "--include-dashboard=false")
        sweep("no-cpus")

        code, edited = Path(batch.__file__), scratch / "batch.py"
        edited.write_text(code.read_text() + "# edited\n")
        start("doomed", f"--address={HEAD}", "--num-cpus=1", mounts=f"mount -B {edited} '{code}';")
        sweep("edited")
        edited.write_text(code.read_text())

        start("steady", f"--address={HEAD}", "--num-cpus=1")
        sweep("out", doomed="doomed")

        (scratch / "busy").rename(scratch / "stall")
        sweep("headless", doomed="head")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)  # the namespace ends, and takes all of Ray with it
