"""What the nodes cost: a step against bare topics, a policy's memory, and a large team's time."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from harness import Scoreboard

import hexpatrol
from hexpatrol.experiments.parallel.pool import ONE_THREAD
from hexpatrol.nodes import topics
from hexpatrol.nodes.base import HexNode
from hexpatrol.nodes.launch.composed import composed
from hexpatrol.nodes.messages import new_cloud
from hexpatrol.nodes.names import agent_name
from hexpatrol.nodes.patrol import clouds
from hexpatrol.nodes.patrol.plans import plan_sim
from hexpatrol.nodes.patrol.policy_node import PolicyNode
from hexpatrol.nodes.patrol.world_node import WorldNode
from hexpatrol.nodes.process.host import Host, hosting

AGENTS = 10
TIMED_STEPS = 2_000
MEMORY_STEPS = 100_000
NAMESPACE = "/benchmark"
LARGE_TEAM, LARGE_SPEEDUP = 1_000, 3
# Both versions are timed by this one program, each in a new process.
TIMER = """
import os, sys, time
try:
    from hexpatrol.nodes.launch.composed import composed
except ImportError:
    from hexpatrol.nodes.composed import composed
from hexpatrol.nodes.patrol.plans import plan_sim
from hexpatrol.nodes.patrol.policy_node import PolicyNode
from hexpatrol.nodes.patrol.world_node import WorldNode
plan = plan_sim({"agents": sys.argv[1], "rate": 0, "steps": 10**6, "start_deadline": 600})
with composed(plan, {"world": WorldNode, "agent": PolicyNode}) as (host, [world, *_]):
    host.spin(lambda: world.step >= 1)
    start_s, first = time.process_time(), world.step
    host.spin(lambda: world.step >= first + 30)
    assert not world.turns.missed_actions
    step_s = (time.process_time() - start_s) / (world.step - first)
    print(start_s, step_s, file=sys.__stdout__, flush=True)
    os._exit(0)
"""


class BareWorld(HexNode):
    """The same messages on the same topics, with nothing computed or converted."""

    def __init__(self) -> None:
        super().__init__("world", namespace=NAMESPACE)
        self.step = self._answers = 0
        poses = topics.POSES.kind(poses=[topics.POSE.kind().pose] * AGENTS)
        self._messages = [
            (topics.CLOCK._replace(name="clock").publisher(self), topics.CLOCK.kind()),
            (topics.TOTAL_SCORE.publisher(self), topics.TOTAL_SCORE.kind()),
            (topics.SCORES.publisher(self), new_cloud(np.zeros(56, clouds.SCORES), "map")),
            (topics.POSES.publisher(self), poses),
        ]
        seen = new_cloud(np.zeros(7, clouds.OBSERVATION), "hex")
        for name in map(agent_name, range(AGENTS)):
            self._messages.append((topics.POSE.publisher(self, name), topics.POSE.kind()))
            self._messages.append((topics.OBSERVATION.publisher(self, name), seen))
            topics.CMD_VEL.subscribe(self, self._count, name)

    def _count(self, _: Any) -> None:
        self._answers += 1
        if self._answers % AGENTS == 0:
            self.publish()

    def publish(self) -> None:
        self.step += 1
        for publisher, message in self._messages:
            publisher.publish(message)


def bare_agent(agent: int) -> HexNode:
    node = HexNode("policy", namespace=f"{NAMESPACE}/{agent_name(agent)}")
    publisher, command = topics.CMD_VEL.publisher(node), topics.CMD_VEL.kind()
    topics.OBSERVATION.subscribe(node, lambda _: publisher.publish(command))
    return node


def step_ms(host: Host, step: Callable[[], int]) -> float:
    """The least of three stretches, after start-up."""
    host.spin(lambda: step() > 100)
    costs_ms = []
    for _ in range(3):
        first, start_s = step(), time.process_time()
        host.spin(lambda first=first: step() > first + TIMED_STEPS)
        costs_ms.append(1e3 * (time.process_time() - start_s) / (step() - first))
    return min(costs_ms)


def add_cpu(board: Scoreboard, heard: bool) -> None:
    """The world leaves out poses that nobody hears, so it is timed with listeners too."""

    def hear_poses(world: HexNode) -> None:
        for topic in (topics.POSES, *map(topics.POSE.of_agent, range(AGENTS))) if heard else ():
            topic.subscribe(world, lambda _: None, raw=True)

    with hosting() as host:
        bare = host.add(BareWorld())
        hear_poses(bare)
        for agent in range(AGENTS):
            host.add(bare_agent(agent))
        host.spin_briefly(2.0)
        bare.publish()
        bare_ms = step_ms(host, lambda: bare.step)
    plan = plan_sim({"agents": AGENTS, "rate": 0, "steps": 10**6, "namespace": NAMESPACE})
    with composed(plan, {"world": WorldNode, "agent": PolicyNode}) as (host, nodes):
        hear_poses(nodes[0])
        sim_ms = step_ms(host, lambda: nodes[0].step)
    measured = f"{sim_ms / bare_ms:.2f} × ({sim_ms:.2f} ms against {bare_ms:.2f} ms)"
    label = f"CPU a step, 10 agents{', with every pose heard' * heard}"
    board.add(label, measured, "at most 2 ×", sim_ms <= 2 * bare_ms)


def add_memory(board: Scoreboard) -> None:
    script = Path(__file__).resolve().parents[1] / "scripts" / "agent"
    agent = subprocess.Popen([sys.executable, script, "--namespaces", f"{NAMESPACE}/agent_0"])
    try:
        with hosting() as host:
            parameters = {"agents": 1, "rate": 0, "steps": 10**6}
            world = host.add(WorldNode(namespace=NAMESPACE, parameters=parameters))
            sizes_mb = []
            for step in (1_000, 1_000 + MEMORY_STEPS):
                host.spin(lambda step=step: world.step >= step)
                sizes_mb.append(psutil.Process(agent.pid).memory_info().rss / 1e6)
            assert world.turns.missed_actions == 0
    finally:
        agent.terminate()
        agent.wait()
    growth_mb = sizes_mb[1] - sizes_mb[0]
    board.add(
        "A local policy's process", f"{sizes_mb[1]:.0f} MB", "under 120 MB", sizes_mb[1] < 120
    )
    board.add(
        "Its growth over 100,000 steps", f"{growth_mb:.2f} MB", "none (0.5 MB)", growth_mb < 0.5
    )


def add_large_team(board: Scoreboard, other: Path) -> None:
    # In turn. At once, the slower would have the machine to itself for most of its run.
    command, times_s = [sys.executable, "-c", TIMER, str(LARGE_TEAM)], []
    for source in (Path(hexpatrol.__file__).parents[1], other / "src"):
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(source)}
        times_s.append(map(float, subprocess.check_output(command, env=environment).split()))
    for what, ours_s, theirs_s in zip(("to the first step", "a step"), *times_s, strict=True):
        board.add(
            f"CPU seconds {what}, {LARGE_TEAM:,} agents",
            f"{ours_s:.3g} against {theirs_s:.3g}: {theirs_s / ours_s:.1f} × as fast",
            f"{LARGE_SPEEDUP} ×",
            theirs_s >= LARGE_SPEEDUP * ours_s,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="another checkout, to time a large team with")
    against, scoreboard = parser.parse_args().against, Scoreboard()
    if against:
        add_large_team(scoreboard, against)
    add_cpu(scoreboard, heard=False)
    add_cpu(scoreboard, heard=True)
    add_memory(scoreboard)
    scoreboard.finish()
