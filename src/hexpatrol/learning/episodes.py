"""Patrol as a learning task. The environments and the trainers all step the world through this."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hexpatrol.arrays import Floats
from hexpatrol.errors import UserError
from hexpatrol.policies import Briefing, Policy, View
from hexpatrol.policies.catalogue import PolicySpec
from hexpatrol.team.runner import PolicyRunner
from hexpatrol.world.arena import Arena, load_arena
from hexpatrol.world.rules import OBSERVATION_SIZE
from hexpatrol.world.run_options import refuse_settings
from hexpatrol.world.scenario import Scenario
from hexpatrol.world.world import World

_MESSAGE_FIELDS = ("message_loss", "message_delay_steps", "blackout", "stale_after_steps")


def check_learnable(scenario: Scenario) -> None:
    if scenario.fail or scenario.join:
        raise UserError("fail, join: agents cannot come and go in a learning environment")
    reasons = dict.fromkeys(_MESSAGE_FIELDS, "a learner gets no messages")
    reasons["position_error_m"] = "a learner is not told its position"
    reasons |= dict.fromkeys(("revisit", "terrain", "terrain_error_m"), "the reward is of cells")
    for kind in ("state", "action"):
        if scenario.noise not in (kind, "both"):
            reasons[f"{kind}_noise"] = f"it needs noise='{kind}' or 'both'"
    refuse_settings(scenario, "a learning environment", reasons)


def learning_arena(scenario: Scenario) -> Arena:
    """Without the lookout that limits in a site's file would bring."""
    return replace(load_arena(scenario), lookout=None)


class _Relay(Policy):
    """Passes a learner's headings to a runner, which adds what it adds to any policy's."""

    headings: Floats

    def act(self, view: View) -> Floats:
        return self.headings


class Episodes:
    """Some episodes, in step, with a row for each agent of each. Noise is off unless set."""

    def __init__(self, arena: Arena, scenario: Scenario, numbers: ArrayLike) -> None:
        self.world = World(arena, scenario, numbers)
        self._relay = _Relay(Briefing(self.world.stuck.size, arena.rules))
        spec = PolicySpec("learner", "learner", "local", "none", lambda briefing: self._relay)
        agents = np.arange(scenario.agents)
        self._runner = PolicyRunner(spec, scenario, arena.rules, None, self.world.episodes, agents)
        self._values = self.world.observe().reshape(-1, OBSERVATION_SIZE)

    @property
    def finished(self) -> bool:
        return self.world.step >= self.world.steps

    def observe(self) -> Floats:
        """A network's seven inputs for each row."""
        seen = self._runner.seen(self.world.step, self._values)
        return seen / self.world.arena.rules.obstacle_value

    def step(self, headings: Floats) -> Floats:
        """Fly each row's (east, north) heading, and return the paper's rewards."""
        world = self.world
        self._relay.headings = headings
        pinned = world.pinned.ravel() if world.arena.site else None
        hexes = world.hexes
        before = world.neighbourhood_scores(hexes)
        world.advance(self._runner.decide(world.step, self._values, pinned))
        self._values = world.observe().reshape(-1, OBSERVATION_SIZE)
        return (world.neighbourhood_scores(hexes) - before).ravel()
