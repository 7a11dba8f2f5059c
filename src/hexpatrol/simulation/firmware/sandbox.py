"""A script that runs one program with a network and a /tmp of its own, for as long as we live.

Its standard input is a socket. It reads the job from there, and answers with the program's process
id and with UDP sockets inside the new network, the only way in. Later it tells of the program's
exit. When the other end closes, for whatever reason, it kills the program and its children.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x2_0000, 0x1000_0000, 0x4000_0000
MS_BIND, MS_REC = 0x1000, 0x4000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
PR_SET_PDEATHSIG = 1
TMP = Path("/tmp")
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _mount(source: str, target: Path, kind: str, flags: int) -> None:
    _check(_libc.mount(source.encode(), bytes(target), kind.encode(), ctypes.c_ulong(flags), None))


def isolate(needed: list[Path]) -> None:
    """Those of the `needed` paths that lie in /tmp stay visible."""
    user, group = os.geteuid(), os.getegid()
    _check(_libc.unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    hidden = {path: os.open(path, os.O_PATH) for path in needed if TMP in path.parents}
    _mount("tmpfs", TMP, "tmpfs", 0)
    for path, descriptor in hidden.items():
        source = f"/proc/self/fd/{descriptor}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            (path.mkdir if Path(source).is_dir() else path.touch)()
        _mount(source, path, "", MS_BIND | MS_REC)


def _tell_of_exit(owner: socket.socket, pid: int) -> None:
    # Left unreaped, so that its id cannot pass to another process while the owner signals it.
    with suppress(OSError):
        end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        assert end is not None
        how = "exit status" if end.si_code == os.CLD_EXITED else "signal"
        owner.send(f"ended with {how} {end.si_status}".encode())


def main() -> None:
    owner = socket.socket(fileno=0)
    job = json.loads(owner.recv(65536))
    try:
        isolate([Path(path) for path in job["needed"]])
    except OSError as error:
        sys.exit(
            f"It needs a network namespace, and this system forbids one ({error.strerror}). "
            "Allow user namespaces: see the sysctl settings user.max_user_namespaces and "
            "kernel.apparmor_restrict_unprivileged_userns, or your container's seccomp profile."
        )
    ends = [socket.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in job["ports"]]
    for end, port in zip(ends, job["ports"], strict=True):
        end.bind(("127.0.0.1", port))
    try:
        program = subprocess.Popen(
            job["command"],
            cwd=job["folder"],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=lambda: _libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    except OSError as error:
        sys.exit(str(error))
    with suppress(OSError):
        socket.send_fds(owner, [str(program.pid).encode()], [end.fileno() for end in ends])
        threading.Thread(target=_tell_of_exit, args=(owner, program.pid), daemon=True).start()
        owner.recv(1)
    os.killpg(program.pid, signal.SIGKILL)
    program.wait()


if __name__ == "__main__":
    main()
