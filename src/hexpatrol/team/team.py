"""All the agents of a batch of episodes, each under its own policy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.policies.base import Snapshots
from hexpatrol.policies.catalogue import PolicySpec
from hexpatrol.policies.intents import Intents
from hexpatrol.team.channel import gather_intents
from hexpatrol.team.runner import PolicyRunner
from hexpatrol.world import failures
from hexpatrol.world.arena import Arena
from hexpatrol.world.scenario import Scenario
from hexpatrol.world.world import World


@dataclass
class _Group:
    """Agents with the same policy that come and go together, and so can share one batch."""

    spec: PolicySpec
    agents: Ints
    columns: slice | Ints
    runner: PolicyRunner | None = None


class Team:
    def __init__(
        self, world: World, policies: Sequence[PolicySpec], stations: int | None = None
    ) -> None:
        self._world, self._stations = world, stations
        roster = failures.Roster(world.scenario)
        members = defaultdict(list)
        for agent, spec in enumerate(policies):
            members[spec, roster.events(agent)].append(agent)
        self._groups = [
            _Group(spec, np.array(agents), slice(None) if len(members) == 1 else np.array(agents))
            for (spec, _), agents in members.items()
        ]
        self._sights = {spec.sees for spec in policies}
        self._sent: list[tuple[Ints, Intents]] = []

    def decide(self) -> Floats:
        """Everyone's velocity for the world's next step."""
        world = self._world
        values = world.observe()
        pinned = world.pinned if world.arena.site else None
        positions_m = None if self._sights == {"local"} else world.measured_positions_m
        shared = self._snapshots() if "shared" in self._sights else None
        velocities_m_s = np.zeros((*world.stuck.shape, 2))
        for group in self._groups:
            if not world.present[group.agents[0]]:
                group.runner = None  # an agent comes back as if restarted
                continue
            if group.runner is None:
                arena, batch = world.arena, (world.episodes, group.agents)
                group.runner = PolicyRunner(
                    group.spec, world.scenario, arena.rules, arena, *batch, self._stations
                )
            columns, rows = group.columns, group.runner.rows
            velocities_m_s[:, columns] = group.runner.decide(
                world.step,
                values[:, columns].reshape(rows, -1),
                None if pinned is None else pinned[:, columns].ravel(),
                None if positions_m is None else positions_m[:, columns].reshape(rows, 2),
                shared,
            ).reshape(len(world.episodes), -1, 2)
        self._sent = [
            (group.agents, group.runner.intents)
            for group in self._groups
            if group.runner and group.runner.intents
        ]
        return velocities_m_s

    def _snapshots(self) -> Snapshots:
        world = self._world
        positions_m = world.measured_positions_m
        intents = gather_intents(self._sent, world.present, len(world.episodes))
        if not failures.drops_shared_data(world.scenario):
            return Snapshots(positions_m, intents, world.scores, world.idleness_s)
        # These will be read at later steps, when the world has moved on.
        scores, idleness_s = world.scores(), world.idleness_s()
        return Snapshots(positions_m, intents, lambda: scores, lambda: idleness_s)


def warm_up(
    arena: Arena, scenario: Scenario, policies: Sequence[PolicySpec], stations: int | None = None
) -> World:
    """Play two steps in a scratch world, so that compiling and planning are done before a flight.

    A user's policy is left out: it runs in its own node only, and may keep state outside itself.
    """
    world = World(arena, scenario, details=True)
    if any(spec.sees != "local" for spec in policies):
        arena.router.prepare()
    if not any(spec.is_users_code for spec in policies):
        team = Team(world, policies, stations)
        for _ in range(2):
            world.advance(team.decide())
    world.observe()
    world.scores()
    return world
