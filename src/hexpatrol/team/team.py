"""All the agents of a batch of episodes, each under its own policy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.policies.base import Snapshots, View
from hexpatrol.policies.catalogue import PolicySpec
from hexpatrol.policies.intents import Intents
from hexpatrol.team.channel import count_bytes, gather_intents
from hexpatrol.team.runner import PolicyRunner
from hexpatrol.world import failures
from hexpatrol.world.arena import Arena
from hexpatrol.world.base import BaseWorld
from hexpatrol.world.graph_world import GraphWorld
from hexpatrol.world.rules import ROUTE_PLACES
from hexpatrol.world.scenario import Scenario
from hexpatrol.world.world import World


@dataclass
class _Group:
    """Agents with the same policy that come and go together, and so can share one batch."""

    spec: PolicySpec
    agents: Ints
    columns: slice | Ints
    runner: PolicyRunner | None = None


class Turn(NamedTuple):
    agents: Ints
    columns: slice | Ints
    runner: PolicyRunner
    view: View


class Team:
    def __init__(
        self, world: BaseWorld, policies: Sequence[PolicySpec], stations: int | None = None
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
        """Everyone's velocity for the world's next step. On a graph, the world gets the routes."""
        return self.respond(self.look())

    def look(self) -> list[Turn]:
        """The first half of `decide`: what the agents that are present are shown."""
        world = self._world
        values = world.observe()
        positions_m = None if self._sights == {"local"} else world.measured_positions_m
        shared = self._snapshots() if "shared" in self._sights else None
        turns = []
        for group in self._groups:
            if not world.present[group.agents[0]]:
                group.runner = None  # an agent comes back as if restarted
                continue
            if group.runner is None:
                arena, batch = world.arena, (world.episodes, group.agents)
                group.runner = PolicyRunner(
                    group.spec,
                    world.scenario,
                    arena.rules,
                    arena,
                    *batch,
                    self._stations,
                    world.seeds,
                )
            columns, rows = group.columns, group.runner.rows
            own_m = None if positions_m is None else positions_m[:, columns].reshape(rows, 2)
            view = group.runner.look(
                world.step, values[:, columns].reshape(rows, -1), own_m, shared
            )
            turns.append(Turn(group.agents, columns, group.runner, view))
        return turns

    def respond(self, turns: Sequence[Turn]) -> Floats:
        world, episodes = self._world, len(self._world.episodes)
        pinned = world.pinned if world.arena.site else None
        velocities_m_s = np.zeros((*world.stuck.shape, 2))
        for _, columns, runner, view in turns:
            own_m_s = runner.respond(view, None if pinned is None else pinned[:, columns].ravel())
            velocities_m_s[:, columns] = own_m_s.reshape(episodes, -1, 2)
            if isinstance(world, GraphWorld):
                world.routes[:, columns] = runner.routes.reshape(episodes, -1, ROUTE_PLACES)
        self._sent = [(turn.agents, turn.runner.intents) for turn in turns if turn.runner.intents]
        for agents, intents in self._sent:
            note_sent(world, agents, intents)
        return velocities_m_s

    def _snapshots(self) -> Snapshots:
        world = self._world
        positions_m = world.measured_positions_m
        intents = gather_intents(self._sent, world.present, len(world.episodes))
        if world.recent_visits is not None:
            visits = world.recent_visits.copy()
            return Snapshots(positions_m, intents, world.scores, world.idleness_s, visits=visits)
        if not failures.drops_shared_data(world.scenario):
            return Snapshots(positions_m, intents, world.scores, world.idleness_s)
        # These will be read at later steps, when the world has moved on.
        scores, idleness_s = world.scores(), world.idleness_s()
        return Snapshots(positions_m, intents, lambda: scores, lambda: idleness_s)


def note_sent(world: BaseWorld, agents: Ints | Sequence[int], intents: Intents) -> None:
    visits = None if world.recent_visits is None else world.recent_visits[:, agents]
    world.sent_bytes += count_bytes(intents, visits)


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
