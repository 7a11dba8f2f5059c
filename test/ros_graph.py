"""Real nodes in real processes, on a ROS domain of their own, and a node to watch them with."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parents[1]
PATIENCE_S = 120
PLAIN_ROS = [
    *("env", "-u", "FASTRTPS_DEFAULT_PROFILES_FILE", "-u", "FASTDDS_DEFAULT_PROFILES_FILE"),
    "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET",
]


def free_domain():
    """A domain that no other test has, and the socket that keeps it so."""
    for domain in random.SystemRandom().sample(range(20, 100), 80):
        lock = socket.socket(socket.AF_UNIX)
        try:
            lock.bind(f"\0hexpatrol test domain {domain}")
        except OSError:
            lock.close()
        else:
            return domain, lock
    raise RuntimeError("no free ROS domain")


def node_command(executable, namespace="/", flags=(), **parameters):
    words = [sys.executable, ROOT / "scripts" / executable, *flags]
    words += ["--ros-args", "-r", f"__ns:={namespace}"]
    for name, value in parameters.items():
        words += ["-p", f"{name}:={json.dumps(str(value))}"]
    return words


class Child:
    """A process in a group of its own, as in a terminal, with its output in files."""

    def __init__(self, words, environment, log):
        self._out, self._err = log.with_suffix(".out"), log.with_suffix(".err")
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                list(map(str, words)),
                env=environment,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    @property
    def summary(self):
        """The JSON object that it printed, once it has ended well."""
        assert self.wait() == 0, self.out + self.err
        return json.loads(self.out[self.out.index("{") :].splitlines()[0])

    def send(self, number):
        os.killpg(self.process.pid, number)

    def wait(self):
        return self.process.wait(PATIENCE_S)

    def survivors(self):
        """The processes of its group that still run."""
        alive = []
        for process in psutil.process_iter():
            try:
                if os.getpgid(process.pid) == self.process.pid and process.status() != "zombie":
                    alive.append(process)
            except (ProcessLookupError, psutil.NoSuchProcess):
                continue
        return alive

    def kill(self):
        if self.survivors():
            self.send(signal.SIGKILL)
        self.process.wait()


class Graph:
    def __init__(self, folder):
        self.domain, self._lock = free_domain()
        self.folder = folder
        self.environment = os.environ | {
            "ROS_DOMAIN_ID": str(self.domain),
            "ROS_LOG_DIR": str(folder / "ros_log"),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        }
        self._children = []
        self._probe = None

    def run(self, *words, **environment):
        log = self.folder / f"process_{len(self._children)}"
        self._children.append(Child(words, self.environment | environment, log))
        return self._children[-1]

    def node(self, executable, namespace="/", flags=(), **parameters):
        return self.run(*node_command(executable, namespace, flags, **parameters))

    def start(self, plan, computer=()):
        """A launch plan's processes, without launch, by their first node's name."""
        children = {}
        for part in plan.processes:
            words = node_command(part.executable, *part.namespaces, **part.parameters)
            words += ["-p", "use_sim_time:=true"] * plan.reach.use_sim_time
            children[part.node_names[0]] = self.run(*computer, *words)
        return children

    def hexpatrol(self, *arguments):
        return self.run(sys.executable, "-m", "hexpatrol", *arguments)

    def launch(self, file, **arguments):
        """Under the real `ros2 launch`."""
        pairs = [f"{name}:={value}" for name, value in arguments.items()]
        return self.run("ros2", "launch", "hexpatrol", file, *pairs)

    @property
    def probe(self):
        if self._probe is None:
            import rclpy
            from rclpy.executors import SingleThreadedExecutor

            from hexpatrol.nodes.process.network import discovery_environment

            os.environ.update(discovery_environment(network=False))
            context = rclpy.Context()
            context.init(args=[], domain_id=self.domain, initialize_logging=False)
            self._probe = rclpy.create_node("probe", context=context, enable_rosout=False)
            self._executor = SingleThreadedExecutor(context=context)
            self._executor.add_node(self._probe)
        return self._probe

    def listen(self, topic, under="/"):
        """A list that fills with the topic's messages while `until` runs."""
        messages = []
        topic.subscribe(self.probe, messages.append, under)
        return messages

    def until(self, condition, patience_s=PATIENCE_S):
        deadline_s = time.monotonic() + patience_s
        while not (result := condition()):
            assert time.monotonic() < deadline_s, "\n".join(c.out + c.err for c in self._children)
            if self._probe is None:
                time.sleep(0.05)
            else:
                self._executor.spin_once(timeout_sec=0.05)
        return result

    def call(self, kind, name, **fields):
        client = self.probe.create_client(kind, name)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        self.probe.destroy_client(client)
        return future.result()

    def close(self):
        for child in self._children:
            child.kill()
        if self._probe is not None:
            self._executor.shutdown()
            self._probe.destroy_node()
            self._probe.context.try_shutdown()
        self._lock.close()


@contextmanager
def joined_computers(count):
    """Network namespaces on one switch and joined to nothing else.

    For each, the words that run a command on it, in a sourced ROS's environment.
    """
    switch, *names = (f"hexpatrol{os.getpid()}_{number}" for number in range(count + 1))
    if not shutil.which("ip") or subprocess.call(["ip", "netns", "add", switch]):
        pytest.skip("network namespaces need iproute2 and root")
    try:
        lines = [f"-n {switch} link add switch type bridge", f"-n {switch} link set switch up"]
        for number, name in enumerate(names, 1):
            lines += [
                f"netns add {name}",
                f"link add cable netns {name} type veth peer name port{number} netns {switch}",
                f"-n {switch} link set port{number} master switch up",
                f"-n {name} address add 192.0.2.{number}/24 dev cable",
                f"-n {name} link set lo up",
                f"-n {name} link set cable up",
                f"-n {name} route add default dev cable",
            ]
        for line in lines:
            subprocess.check_call(["ip", *line.split()])
        yield [["ip", "netns", "exec", name, *PLAIN_ROS] for name in names]
    finally:
        for name in (*names, switch):
            subprocess.call(["ip", "netns", "delete", name])
