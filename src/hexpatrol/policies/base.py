"""What a policy is, and what each class of policy is shown."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

import numpy as np

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.policies.intents import Claims, Intents
from hexpatrol.world.rules import Rules

if TYPE_CHECKING:  # a local policy's process must not load numba
    from hexpatrol.policies.model_file import Model
    from hexpatrol.world.arena import Arena
    from hexpatrol.world.scenario import Noise

Sight = Literal["local", "position", "shared"]


class Radio(NamedTuple):
    """What agents know of their own radios.

    Attributes:
        range_m: Metres within which two agents can hear each other.
        delay_steps: How many steps a beacon takes.
        stale_steps: The age past which a team-mate's word is no longer fresh.
        silence_steps: So many beacons are all but never lost in a row, within range.
        spans_map: Whether no agent can be out of range.
        alike: For each agent, whether it was given the same policy.
    """

    range_m: float
    delay_steps: int
    stale_steps: int
    silence_steps: int
    spans_map: bool
    alike: tuple[bool, ...]


@dataclass(frozen=True)
class Briefing:
    """What a policy is told once, before its first step.

    Attributes:
        rows: How many agents are in the batch, each with its own memory. A node has one.
        rules: The world's constants, such as `hex_size_m`, `speed_m_s` and `step_s`.
        stations: In a flight, how many drones are to patrol at once. None in a simulation.
        policy: The name under which it is scored, and which its intents carry.
        paces: Each row's top speed as a share of `rules.speed_m_s`, shaped (rows,).
        team_speeds_m_s: Each agent's top speed in m/s, if `sees = "shared"`.
        radio: None, unless the run has a radio range.
        message_loss: The share of the shared data that is expected to be lost.
    """

    rows: int
    rules: Rules
    _arena: Arena | None = None
    _agents: Ints | None = None
    stations: int | None = None
    policy: str = ""
    paces: Floats = field(default_factory=lambda: np.ones(1))
    team_speeds_m_s: tuple[float, ...] = ()
    radio: Radio | None = None
    message_loss: float = 0.0

    @property
    def arena(self) -> Arena:
        """The map, in metres east and north. Needs `sees` to be "position" or "shared".

        It has `grid.centres_m` (cells, 2), `grid.neighbours` (cells, 6), `priority` (cells,), the
        shapely polygon `area`, and `router.path(start, goal)`, a way round the no-fly zones.
        On a graph, the cells are its vertices, and `graph` has the lengths of its edges and ways.
        """
        if self._arena is None:
            raise AttributeError("a local policy has no map: declare sees = 'position'")
        return self._arena

    @property
    def agents(self) -> Ints:
        """Each row's number in its team, shaped (rows,). Needs `sees = "shared"`."""
        if self._agents is None:
            raise AttributeError("an agent's number is shared data: declare sees = 'shared'")
        return self._agents


@dataclass(frozen=True)
class Snapshots:
    """The shared data of one step, for some episodes. Cell arrays are made when first read.

    Attributes:
        positions_m: Metres east and north, shaped (snapshots, agents, 2). NaN for an absent agent.
        intents: What each agent said at the step before.
        read_scores: Makes `scores`, shaped (snapshots, cells), anew on each call.
        read_idleness_s: Makes `idleness_s`, in seconds and shaped (snapshots, cells), likewise.
        visits: The last visits that each agent's radio would report, which no policy is shown.
            Shaped (snapshots, agents, visits, 3).
    """

    positions_m: Floats
    intents: Intents
    read_scores: Callable[[], Floats]
    read_idleness_s: Callable[[], Floats]
    visits: Floats | None = field(default=None, kw_only=True)

    @property
    def intents_m(self) -> Floats:
        """`intents.points_m`: metres east and north, shaped (snapshots, agents, points, 2)."""
        return self.intents.points_m

    @cached_property
    def scores(self) -> Floats:
        """Each cell's score, from 0 to `rules.max_score`, shaped (snapshots, cells)."""
        return self.read_scores()

    @cached_property
    def idleness_s(self) -> Floats:
        """Seconds since each cell last held an agent, shaped (snapshots, cells)."""
        return self.read_idleness_s()


@dataclass(frozen=True)
class SharedView(Snapshots):
    """The newest shared data that each row holds: row i reads `scores[snapshot[i]]`, and so on.

    With a radio range, each row has a snapshot of its own: its belief, from what it saw and heard.

    Attributes:
        snapshot: Which snapshot each row holds, shaped (rows,).
        age_steps: How many steps old that is, shaped (rows,).
        fresh: Whether it is no older than the scenario's `stale_after_steps`, shaped (rows,).
        silent_steps: How many steps older than the snapshot each agent's position and intent are,
            shaped (snapshots, agents). It is 0 without a radio range.
    """

    snapshot: Ints
    age_steps: Ints
    fresh: Bools
    silent_steps: Ints


@dataclass(slots=True)
class View:
    """What the rows see at one step.

    Attributes:
        step: Counted from 0. Each lasts `rules.step_s` seconds.
    """

    step: int
    _sensed: Floats
    _draw: Callable[..., Floats]  # of a count, a first draw and, if not all, the rows
    _position_m: Floats | None = None
    _shared: SharedView | None = None
    _on_graph: bool = False
    _drawn: int = field(default=0, init=False)

    @property
    def values(self) -> Floats:
        """Scores, with the run's noise, shaped (rows, 7): the own hex, then its neighbours.

        They lie along `DIRECTIONS`. A hex that cannot be entered has `rules.obstacle_value`.
        """
        if self._on_graph:
            raise AttributeError("view.values needs hexes, and this map is a graph")
        return self._sensed

    @values.setter
    def values(self, values: Floats) -> None:
        self._sensed = values

    @property
    def vertex(self) -> Ints:
        """On a graph, the vertex that each row is at or bound for, shaped (rows,)."""
        return self._of_graph(0).astype(np.int64)

    @property
    def to_go_m(self) -> Floats:
        """On a graph, each row's metres to that vertex, shaped (rows,)."""
        return self._of_graph(1).copy()

    def _of_graph(self, column: int) -> Floats:
        if not self._on_graph:
            raise AttributeError("vertices need a graph, and this map has hexes")
        return self._sensed[:, column]

    def random(self, count: int = 1) -> Floats:
        """New uniform draws in [0, 1), shaped (rows, count), which repeat under a seed."""
        self._drawn += count
        return self._draw(count, self._drawn - count)

    @property
    def position_m(self) -> Floats:
        """Metres east and north, shaped (rows, 2). Needs `sees` to be "position" or "shared"."""
        if self._position_m is None:
            raise AttributeError("a local policy has no position: declare sees = 'position'")
        return self._position_m

    @property
    def shared(self) -> SharedView:
        """What the team shares, as far as it has reached each row. Needs `sees = "shared"`."""
        if self._shared is None:
            raise AttributeError("this policy has no shared data: declare sees = 'shared'")
        return self._shared


class Policy(ABC):
    """Decides for a batch of agents, one a row. No row's result may depend on another row.

    A subclass may add keyword arguments to its constructor, which are then its parameters.

    Attributes:
        sees: What it is shown: "local", "position" or "shared". Set it on the class.
        default_noise: "none", "action", "state" or "both", for a run that names no noise.
        needs_hexes: Whether to refuse a graph. A local policy always does.
        max_cells: It refuses a map with more cells than this, if it is set.
        intents_m: A shared policy may set this in `act`, and team-mates get it at the next step.
            Metres east and north, shaped (rows, points, 2), with up to 64 points.
        intent_claims: It may set this too, to say which cell each row takes on.
        messages: And this, to send up to 256 numbers, shaped (rows, numbers). NaN is not sent.
        routes: On a graph, the vertices that each row is to pass, from `view.vertex` on.
            Shaped (rows, up to 9), and padded with -1. Without it, a row takes the edges nearest
            to its heading.
        routes_m: A policy with a position may set this in `act`. A drone then flies through these
            waypoints, and takes from the heading only whether to hover. Metres east and north,
            shaped (rows, points, 2). It is read up to the first NaN, and for at most 8 points.
        paces: It may set this to fly more slowly: shares of the speed, shaped (rows,). That works
            in a flight, on a graph, and in a simulation with a revisit limit.
        briefing: What it was told at the start.
    """

    sees: ClassVar[Sight] = "local"
    default_noise: ClassVar[Noise] = "state"
    needs_hexes: ClassVar[bool] = False
    max_cells: ClassVar[int | None] = None
    intents_m: Floats | None = None
    intent_claims: Claims = Claims()
    messages: Floats | None = None
    routes: Ints | None = None
    routes_m: Floats | None = None
    paces: Floats | None = None

    def __init__(self, briefing: Briefing) -> None:
        self.briefing = briefing

    @abstractmethod
    def act(self, view: View) -> Floats:
        """A heading (east, north) for each row, shaped (rows, 2), of any length. Zero hovers."""


class ModelPolicy(Policy):
    """A policy that runs trained arrays. Its module's name is the `kind` of its model files."""

    def __init__(self, briefing: Briefing, model: Model) -> None:
        super().__init__(briefing)
        self.model = model

    @classmethod
    @abstractmethod
    def check(cls, model: Model) -> None:
        """Raise ValueError, with the reason, unless the arrays are what `act` needs."""
