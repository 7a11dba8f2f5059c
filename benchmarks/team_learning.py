"""The vectorised team's speed against the lone agent's, and the score of a MAPPO model."""

import argparse
from typing import Any

import gymnasium
import numpy as np
from harness import Scoreboard, cpu_seconds

import hexpatrol
from hexpatrol.learning.envs import ENVIRONMENT_ID, TEAM_ID

ROWS, STEPS = 768, 400
GRAPH = "examples/offices.graphml"


def decisions_a_second(name: str, agents: int, state: bool = False, **settings: Any) -> float:
    """Each environment has as many agents in all, and its resets count."""
    env = gymnasium.make_vec(name, ROWS // agents, agents=agents, **settings)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(20)]

    def play() -> None:
        env.reset(seed=0)
        for step in range(STEPS):
            env.step(actions[step % len(actions)])
            if state:
                env.unwrapped.state()

    return ROWS * STEPS / cpu_seconds(play, repeats=5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="mappo", help="a file from examples/mappo.py")
    model, board = parser.parse_args().model, Scoreboard()
    alone = decisions_a_second(ENVIRONMENT_ID, 1)
    board.note("One agent: decisions a second", f"{alone:,.0f}")
    for what, agents, state in (
        ("3 agents", 3, False),
        ("12 agents", 12, False),
        ("3 agents, with state()", 3, True),
    ):
        team = decisions_a_second(TEAM_ID, agents, state)
        board.add(what, f"{team:,.0f}, {team / alone:.2f} ×", "at least 0.5 ×", team >= alone / 2)
    others = {
        "with shared data": {"sees": "shared"},
        "on a graph, counting the steps along edges": {"site": GRAPH},
        "and with a radio range": {"site": GRAPH, "radio_range_m": 40},
    }
    for what, settings in others.items():
        team, lone = (
            decisions_a_second(*each, **settings) for each in ((TEAM_ID, 3), (ENVIRONMENT_ID, 1))
        )
        board.note(f"3 agents {what}", f"{team:,.0f}, {team / lone:.2f} × one such agent")
    learnt, greedy = (hexpatrol.evaluate(name).metrics["steady"] for name in (model, "greedy"))
    figure, target = f"{np.mean(learnt):.1f}", f"above greedy's {np.mean(greedy):.1f}"
    board.add("Steady score of 3 agents on paper", figure, target, learnt.mean() > greedy.mean())
    board.finish()


if __name__ == "__main__":
    main()
