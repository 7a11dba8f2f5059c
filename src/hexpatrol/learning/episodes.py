"""Patrol as a learning task. The environments and the trainers all step the world through this."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hexpatrol.arrays import Floats, Ints
from hexpatrol.errors import UserError
from hexpatrol.navigation.roadmap import graph_of
from hexpatrol.policies import Policy, View
from hexpatrol.policies.catalogue import PolicySpec
from hexpatrol.policies.features import FEATURES, edge_features
from hexpatrol.policies.places import Arrivals, PlacePolicy
from hexpatrol.team.team import Team, Turn
from hexpatrol.world.arena import Arena, load_arena
from hexpatrol.world.rules import OBSERVATION_SIZE
from hexpatrol.world.run_options import refuse_settings
from hexpatrol.world.scenario import Scenario
from hexpatrol.world.world import World
from hexpatrol.world.worlds import new_world

Sees = Literal["local", "shared"]
_MESSAGE_FIELDS = (
    *("message_loss", "message_delay_steps", "blackout", "stale_after_steps", "radio_range_m"),
)


def check_learnable(scenario: Scenario, sees: Sees = "local", team: bool = False) -> None:
    if (scenario.fail or scenario.join) and not team:
        raise UserError("fail, join: an agent that learns alone cannot come and go")
    reasons = dict.fromkeys(("revisit", "terrain", "terrain_error_m"), "the reward is of cells")
    if sees == "local":
        if scenario.on_graph:
            raise UserError("site: a learner that sees the hexes around it cannot be on a graph")
        reasons |= dict.fromkeys(_MESSAGE_FIELDS, "a local learner gets no messages")
        reasons["position_error_m"] = "a local learner is not told its position"
    for kind in ("state", "action"):
        if scenario.noise not in (kind, "both"):
            reasons[f"{kind}_noise"] = f"it needs noise='{kind}' or 'both'"
    if sees == "shared" and scenario.noise in ("state", "both"):
        raise UserError("noise: that of the state is only on the hexes that a local learner sees")
    refuse_settings(scenario, "a learning environment", reasons)


def learning_arena(scenario: Scenario) -> Arena:
    """Without the lookout that limits in a site's file would bring."""
    return replace(load_arena(scenario), lookout=None)


class _HeadingRelay(Policy):
    """Passes a learner's actions to a runner, which adds what it adds to any policy's."""

    actions: NDArray[Any]

    def observe(self, view: View) -> Floats:
        return view.values / self.briefing.rules.obstacle_value

    def act(self, view: View) -> Floats:
        return self.actions


class _EdgeRelay(PlacePolicy):
    """An agent that is not about to arrive is shown one edge, so that it has nothing to learn."""

    actions: NDArray[Any]

    def observe(self, view: View) -> Floats:
        self._at, self._chosen = self._arrive(view), False
        shape = self.briefing.rows, self.graph.neighbours.shape[1], len(FEATURES)
        seen = np.zeros(shape)
        seen[:, 0, 0] = 1
        seen[self._at.rows] = edge_features(self, view, self._at)
        return seen

    def act(self, view: View) -> Floats:
        return self._depart(view, self._at)

    def choose(self, view: View, at: Arrivals) -> Ints:
        """It waits if there is no such edge, or if it arrives a second time in one step."""
        goals = self.graph.neighbours[at.places, self.actions[at.rows]]
        waits, self._chosen = (goals < 0) | self._chosen, True
        return np.where(waits, at.places, goals)


class Episodes:
    """Some episodes, in step, with a row for each agent of each. Noise is off unless set."""

    def __init__(
        self,
        arena: Arena,
        scenario: Scenario,
        numbers: ArrayLike,
        sees: Sees = "local",
        seeds: ArrayLike | None = None,
    ) -> None:
        self.world = new_world(arena, scenario, numbers, seeds=seeds)
        relay = _HeadingRelay if sees == "local" else _EdgeRelay
        spec = PolicySpec("learner", "learner", sees, "none", relay)
        self._team, self._shape = (
            Team(self.world, [spec] * scenario.agents),
            seen_shape(arena, sees),
        )
        self._look()

    @property
    def finished(self) -> bool:
        return self.world.step >= self.world.steps

    def observe(self) -> Floats:
        """A network's inputs for each row. They are 0 for an absent agent."""
        return self._seen

    def step(self, actions: NDArray[Any]) -> Floats:
        """Like `advance`, and returns the paper's rewards."""
        world = self.world
        assert isinstance(world, World)
        hexes, present = world.hexes, world.present.copy()
        before = world.neighbourhood_scores(hexes)
        self.advance(actions)
        return np.asarray(((world.neighbourhood_scores(hexes) - before) * present).ravel())

    def advance(self, actions: NDArray[Any]) -> None:
        """Fly each row's (east, north) heading or, with shared data, take its edge."""
        actions = actions.reshape(*self.world.stuck.shape, *actions.shape[1:])
        for turn in self._turns:
            own = actions[:, turn.columns]
            _relay(turn).actions = own.reshape(turn.runner.rows, *actions.shape[2:])
        self.world.advance(self._team.respond(self._turns))
        self._look()

    def _look(self) -> None:
        self._turns, shape = self._team.look(), self.world.stuck.shape
        parts = [_relay(turn).observe(turn.view) for turn in self._turns]
        if len(parts) == 1 and self.world.present.all():
            self._seen = parts[0]
            return
        seen = np.zeros((*shape, *self._shape))
        for turn, part in zip(self._turns, parts, strict=True):
            seen[:, turn.columns] = part.reshape(shape[0], -1, *self._shape)
        self._seen = seen.reshape(-1, *self._shape)


def seen_shape(arena: Arena, sees: Sees) -> tuple[int, ...]:
    if sees == "local":
        return (OBSERVATION_SIZE,)
    return graph_of(arena).neighbours.shape[1], len(FEATURES)


def _relay(turn: Turn) -> _HeadingRelay | _EdgeRelay:
    assert isinstance(turn.runner.policy, _HeadingRelay | _EdgeRelay)
    return turn.runner.policy
