"""Finding, isolating and ending SITL programs. Small scripts stand in for the firmware."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from hexpatrol.errors import UserError
from hexpatrol.simulation.firmware import FirmwareFleet, find_programs
from hexpatrol.simulation.firmware.process import STATION_PORT, Launch, Process
from hexpatrol.simulation.firmware.programs import MARKS
from wire import make_fleet

# It tells what it sees, and then sends a datagram for each line that it adds to a file.
TALKER = f"""
import json, os, socket, subprocess, time
child = subprocess.Popen(["sleep", "60"])
seen = {{"pids": [os.getpid(), child.pid], "network": os.readlink("/proc/self/ns/net")}}
seen |= {{"interfaces": [name for _, name in socket.if_nameindex()], "tmp": os.stat("/tmp").st_dev}}
open("seen.json", "w").write(json.dumps(seen))
open("ready", "w")
while not os.path.exists("go"):
    time.sleep(0.01)
for count in range(1000):
    open("sent", "a").write("x")
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"%d" % count, ("127.0.0.1", {STATION_PORT}))
"""
OWNER = """
import os, sys, time
from pathlib import Path
from hexpatrol.simulation.firmware.process import Launch, Process
folder = Path(sys.argv[1])
launch = Launch([os.path.realpath(sys.executable), "-c", sys.argv[2]], {}, [])
process = Process("it", launch, folder, folder / "log")
(folder / "go").touch()
try:
    time.sleep(60)
except KeyboardInterrupt:
    print("interrupted", flush=True)
    time.sleep(60)
"""


def unshare_works():
    return subprocess.run(["unshare", "-Urnm", "true"], check=False).returncode == 0


needs_namespaces = pytest.mark.skipif(not unshare_works(), reason="no user namespaces here")


def stand_in(path, autopilot, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"#!/bin/sh\n# %s\n%s\n" % (b" ".join(MARKS[autopilot]), script.encode()))
    path.chmod(0o755)
    return path


def start(program, folder, *vehicles):
    fleet = make_fleet(*vehicles)
    pads = [(vehicle.pad.x, vehicle.pad.y) for vehicle in fleet.vehicles]
    return FirmwareFleet(program, fleet, pads, (47.0, 8.0), lambda: 0.0, folder=folder)


def wait_until(reached):
    deadline_s = time.monotonic() + 30
    while not reached():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "gone"


def seen_in(folder):
    wait_until((folder / "ready").exists)
    return json.loads((folder / "seen.json").read_text())


def test_a_program_is_known_by_its_contents(tmp_path):
    misnamed = stand_in(tmp_path / "px4", "arducopter")
    assert list(find_programs(misnamed)) == ["arducopter"]
    with pytest.raises(UserError, match="both arducopter"):
        find_programs([misnamed, stand_in(tmp_path / "other", "arducopter")])
    with pytest.raises(UserError, match="uav1 has the autopilot px4"):
        start(misnamed, tmp_path, "arducopter", "px4")


def test_what_is_no_sitl_program_is_refused_and_never_run(tmp_path):
    board = tmp_path / "arducopter"
    board.write_text(f"#!/bin/sh\n# ArduCopter V4.7.0\ntouch {tmp_path}/ran\n")
    board.chmod(0o755)
    (tmp_path / "empty").touch()
    stand_in(tmp_path / "plain", "arducopter").chmod(0o644)
    stand_in(tmp_path / "bin" / "px4", "px4")
    for name, message in {
        "missing": "does not exist",
        "bin": "is not a file",
        "empty": "neither ArduCopter SITL nor PX4",
        "arducopter": "neither ArduCopter SITL nor PX4",
        "plain": "not executable",
        "bin/px4": "needs .*etc/init.d-posix/rcS",
    }.items():
        with pytest.raises(UserError, match=message):
            start(tmp_path / name, tmp_path, "arducopter")
    assert not (tmp_path / "ran").exists()


@needs_namespaces
def test_a_program_that_dies_is_quoted(tmp_path):
    program = stand_in(tmp_path / "arducopter", "arducopter", "echo no such model; exit 3")
    with pytest.raises(UserError, match=r"(?s)uav0: .* exit status 3.*uav0.log.*no such model"):
        start(program, tmp_path / "logs", "arducopter", "arducopter")


@needs_namespaces
def test_a_program_that_says_nothing_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr("hexpatrol.simulation.firmware.instance.SILENCE_LIMIT_S", 0.3)
    program = stand_in(tmp_path / "arducopter", "arducopter", "echo $$; exec sleep 60")
    with pytest.raises(UserError, match="does not report"):
        start(program, tmp_path, "arducopter")
    assert state(int((tmp_path / "uav0.log").read_text())) == "gone"


@needs_namespaces
def test_forbidden_namespaces_are_named(tmp_path):
    forbid = 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"'  # inside our own only
    owner = [sys.executable, "-c", OWNER, tmp_path, TALKER]
    ended = subprocess.run(
        ["unshare", "-Urn", "sh", "-c", forbid, "sh", *owner], capture_output=True, check=False
    )
    assert b"UserError: it could not start" in ended.stderr
    assert b"Allow user namespaces" in ended.stderr
    assert not (tmp_path / "ready").exists()


@needs_namespaces
def test_it_is_isolated_and_runs_only_to_its_next_datagram(tmp_path):
    # The virtual environment may lie in /tmp, which it cannot see.
    launch = Launch([os.path.realpath(sys.executable), "-c", TALKER], {}, [])
    with closing(Process("it", launch, tmp_path, tmp_path / "log")) as process:
        seen = seen_in(tmp_path)
        assert "lo" in seen["interfaces"]
        assert seen["network"] != str(Path("/proc/self/ns/net").readlink())
        assert seen["tmp"] != Path("/tmp").stat().st_dev
        (tmp_path / "go").touch()
        for count in range(3):
            wait_until(lambda: state(process.pid) == "T")
            assert process.station.read() == [b"%d" % count]
            assert (tmp_path / "sent").read_text() == "x" * (count + 1)
            process.resume()
    wait_until(lambda: {state(pid) for pid in seen["pids"]} <= {"gone", "Z"})


@needs_namespaces
def test_it_outlives_ctrl_c_but_not_its_owner(tmp_path):
    command = [sys.executable, "-c", OWNER, tmp_path, TALKER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as owner:
        try:
            pids = seen_in(tmp_path)["pids"]
            wait_until(lambda: state(pids[0]) == "T")
            os.killpg(owner.pid, signal.SIGINT)  # as a terminal does
            assert owner.stdout.readline() == b"interrupted\n"
            assert [state(pid) for pid in pids] in (["T", "S"], ["T", "R"])
        finally:
            owner.kill()
    wait_until(lambda: {state(pid) for pid in pids} <= {"gone", "Z"})
