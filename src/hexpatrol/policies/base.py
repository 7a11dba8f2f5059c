"""What a policy is, and what each class of policy is shown."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.world.rules import Rules

if TYPE_CHECKING:  # a local policy's process must not load numba
    from hexpatrol.policies.model_file import Model
    from hexpatrol.world.arena import Arena
    from hexpatrol.world.scenario import Noise

Sight = Literal["local", "position", "shared"]
MAX_INTENT_POINTS = 64


@dataclass(frozen=True)
class Briefing:
    """What a policy is told once, before its first step."""

    rows: int  # agents in the batch, each with its own memory; a node has one
    rules: Rules
    _arena: Arena | None = None
    _agents: Ints | None = None

    @property
    def arena(self) -> Arena:
        """The map."""
        if self._arena is None:
            raise AttributeError("a local policy has no map: declare sees = 'position'")
        return self._arena

    @property
    def agents(self) -> Ints:
        """Each row's number in its team."""
        if self._agents is None:
            raise AttributeError("an agent's number is shared data: declare sees = 'shared'")
        return self._agents


@dataclass(frozen=True)
class Snapshots:
    """The shared data of one step, for some episodes. Cell arrays are made when first read."""

    positions_m: Floats  # (snapshots, agents, 2), NaN for an absent agent
    intents_m: Floats  # (snapshots, agents, points, 2) from the step before, padded with NaN
    read_scores: Callable[[], Floats]
    read_idleness_s: Callable[[], Floats]

    @cached_property
    def scores(self) -> Floats:
        """Shaped (snapshots, cells)."""
        return self.read_scores()

    @cached_property
    def idleness_s(self) -> Floats:
        """Shaped (snapshots, cells)."""
        return self.read_idleness_s()


@dataclass(frozen=True)
class SharedView(Snapshots):
    """The newest shared data that each row holds: row i reads `scores[snapshot[i]]`, and so on."""

    snapshot: Ints
    age_steps: Ints
    fresh: Bools  # no older than the scenario's `stale_after_steps`


@dataclass(slots=True)
class View:
    """What the rows see at one step."""

    step: int
    values: Floats  # (rows, 7): the own hex, then the neighbours along DIRECTIONS
    _draw: Callable[[int, int], Floats]
    _position_m: Floats | None = None
    _shared: SharedView | None = None
    _drawn: int = field(default=0, init=False)

    def random(self, count: int = 1) -> Floats:
        """New uniform draws in [0, 1), shaped (rows, count), which repeat under a seed."""
        self._drawn += count
        return self._draw(count, self._drawn - count)

    @property
    def position_m(self) -> Floats:
        """Shaped (rows, 2)."""
        if self._position_m is None:
            raise AttributeError("a local policy has no position: declare sees = 'position'")
        return self._position_m

    @property
    def shared(self) -> SharedView:
        if self._shared is None:
            raise AttributeError("this policy has no shared data: declare sees = 'shared'")
        return self._shared


class Policy(ABC):
    """Decides for a batch of agents, one a row. No row's result may depend on another row."""

    sees: ClassVar[Sight] = "local"
    default_noise: ClassVar[Noise] = "state"
    # A shared policy may set this in `act`: (rows, points, 2), which team-mates get next step.
    intents_m: Floats | None = None

    def __init__(self, briefing: Briefing) -> None:
        self.briefing = briefing

    @abstractmethod
    def act(self, view: View) -> Floats:
        """A heading (east, north) for each row, of any length. Zero hovers."""


class ModelPolicy(Policy):
    """A policy that runs trained arrays. Its module's name is the `kind` of its model files."""

    def __init__(self, briefing: Briefing, model: Model) -> None:
        super().__init__(briefing)
        self.model = model

    @classmethod
    @abstractmethod
    def check(cls, model: Model) -> None:
        """Raise ValueError, with the reason, unless the arrays are what `act` needs."""
