"""Runs a policy: shows it what its class allows, adds the noise, and returns velocities."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.errors import UserError
from hexpatrol.policies.base import Briefing, Snapshots, View
from hexpatrol.policies.catalogue import PolicySpec, describe_failure
from hexpatrol.policies.intents import MAX_INTENT_POINTS, Intents, compose
from hexpatrol.team.channel import Channel, blank_data
from hexpatrol.world.draws import Draws, Stream
from hexpatrol.world.rules import ROUTE_PLACES, Rules
from hexpatrol.world.scenario import Scenario

if TYPE_CHECKING:
    from hexpatrol.team.radio import RadioChannel
    from hexpatrol.world.arena import Arena

_COMPILED_ROWS = 64  # a node, with its one row, must not load numba


@contextmanager
def _blamed_on(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UserError(describe_failure(error, source)) from None


def _scaled(headings: Floats, lengths: Floats) -> Floats:
    """Zero stays zero, and what is not finite stays so."""
    if len(headings) >= _COMPILED_ROWS:
        from hexpatrol.team.compiled import scaled

        return scaled(np.ascontiguousarray(headings), lengths)
    east, north = headings.T
    norms = np.sqrt(east * east + north * north)
    return headings * (lengths / np.maximum(norms, 1e-300))[:, None]


class PolicyRunner:
    """One policy for some agents in some episodes. Rows run episode by episode.

    In a flight, `stations` is how many drones are to patrol at once. `seeds` replaces the
    scenario's for each episode.
    """

    _channel: Channel | RadioChannel

    def __init__(
        self,
        spec: PolicySpec,
        scenario: Scenario,
        rules: Rules,
        arena: Arena | None,
        episodes: ArrayLike,
        agents: ArrayLike,
        stations: int | None = None,
        seeds: Ints | None = None,
    ) -> None:
        episode_of_row, agent_of_row = np.meshgrid(episodes, agents, indexing="ij")
        self.spec = spec
        self.rows = episode_of_row.size
        self.intents: Intents | None = None  # of the last step, if the policy shares
        self.routes_m = np.zeros((self.rows, 0, 2))
        self.stale: Bools = np.zeros(self.rows, bool)  # whose shared data was old at the last step
        self._scenario, self._flown = scenario, stations is not None
        self._agents = agents
        self._on_graph = scenario.on_graph
        self.routes = np.full((self.rows * self._on_graph, ROUTE_PLACES), -1)
        team_speeds_m_s = scenario.agent_speeds_m_s
        self._speeds_m_s = np.array(team_speeds_m_s)[agent_of_row.ravel()]
        self._noise = "none" if self._on_graph else scenario.noise or spec.default_noise
        seed = scenario.seed if seeds is None else seeds[:, None]
        self._draws = Draws(seed, episode_of_row, agent_of_row)
        radio, sharing = None, spec.sees == "shared"
        if sharing:
            assert arena is not None
            snapshots = np.arange(self.rows) // np.size(agents)
            if scenario.radio_range_m is None:
                blank = blank_data(len(arena.grid), scenario.agents, np.size(episodes))
                self._channel = Channel(scenario, self._draws, snapshots, blank, spec.is_users_code)
            else:
                from hexpatrol.team.radio import RadioChannel  # which needs numba

                rows = snapshots, agent_of_row.ravel()
                self._channel = RadioChannel(scenario, arena, self._draws, *rows)
                radio = self._channel.radio
        # A file's mistake is put into one line. A class from a notebook keeps its traceback.
        self._guard = partial(_blamed_on, spec.origin) if spec.is_file else nullcontext
        briefing = Briefing(
            self.rows,
            rules,
            None if spec.sees == "local" else arena,
            agent_of_row.ravel() if sharing else None,
            stations,
            spec.name,
            self._speeds_m_s / rules.speed_m_s,
            tuple(team_speeds_m_s) if sharing else (),
            radio,
            scenario.message_loss,
        )
        with self._guard():
            self.policy = spec.create(briefing)

    def decide(
        self,
        step: int,
        values: Floats,
        pinned: Bools | None = None,
        position_m: Floats | None = None,
        shared: Snapshots | None = None,
        late_steps: int = 0,
    ) -> Floats:
        """Each row's velocity in m/s. `pinned` rows turn away from the boundary that holds them.

        `shared` is the newest data sent, `late_steps` ago, or None if none has come.
        """
        return self.respond(self.look(step, values, position_m, shared, late_steps), pinned)

    def look(
        self,
        step: int,
        values: Floats,
        position_m: Floats | None = None,
        shared: Snapshots | None = None,
        late_steps: int = 0,
    ) -> View:
        """The first half of `decide`: what the policy is shown."""
        draw = partial(self._draws.uniform, Stream.POLICY, step)
        view = View(step, self._seen(step, values), draw, _on_graph=self._on_graph)
        if self.spec.sees != "local" and position_m is not None:
            view._position_m = position_m.copy()  # team-mates read the original
        if self.spec.sees == "shared":
            view._shared = self._channel.view(step, shared, late_steps)
            self.stale = ~view._shared.fresh
        return view

    def respond(self, view: View, pinned: Bools | None = None) -> Floats:
        step, headings = view.step, self._act(view)
        if self._on_graph:
            self._take_routes()
        if self.spec.sees == "shared":
            points_m = self._points_m("intents_m")[:, :MAX_INTENT_POINTS]
            with self._guard():
                said = points_m, self.policy.intent_claims, self.policy.messages
                self.intents = compose(self._agents, self.spec.name, *said)
        # Noise on a heading would not touch a route, so under it a drone flies the heading.
        if self._flown and self.spec.sees != "local" and self._noise not in ("action", "both"):
            self.routes_m = self._points_m("routes_m")
        if self._noise in ("action", "both"):
            noise = 2 * self._draws.uniform(Stream.ACTION_NOISE, step, 2) - 1
            moving = headings.any(axis=1, keepdims=True)
            headings = (
                _scaled(headings, np.ones(self.rows)) + self._scenario.action_noise * noise * moving
            )
        if pinned is not None and pinned.any():
            headings = np.where(pinned[:, None], self._turned_back(step, headings), headings)
        return _scaled(headings, self._paced_m_s())

    def _seen(self, step: int, values: Floats) -> Floats:
        if self._noise not in ("state", "both"):
            return values
        if self.rows >= _COMPILED_ROWS:
            from hexpatrol.team.compiled import with_noise

            words = self._draws.words(Stream.STATE_NOISE, step)
            return with_noise(values.T, words, 2.0 * self._scenario.state_noise).T
        noisy = self._draws.uniform(Stream.STATE_NOISE, step, values.shape[1])
        noisy -= 0.5
        noisy *= 2 * self._scenario.state_noise
        noisy += values
        return noisy

    def _act(self, view: View) -> Floats:
        with self._guard():
            headings = np.asarray(self.policy.act(view), dtype=float)
            if headings.shape != (self.rows, 2):
                raise ValueError(f"act must return shape ({self.rows}, 2), not {headings.shape}")
        if self.spec.is_users_code:
            # Any length will do, even one whose square overflows. A power of two scales exactly.
            headings = np.ldexp(headings, -np.frexp(np.abs(headings).max(axis=1))[1][:, None])
        return headings

    def _take_routes(self) -> None:
        self.routes[:] = -1
        if self.policy.routes is not None:
            with self._guard():
                routes = np.asarray(self.policy.routes)
                if routes.dtype.kind not in "iu" or routes.ndim != 2 or len(routes) != self.rows:
                    raise ValueError(f"routes must be whole numbers, shaped ({self.rows}, n)")
            self.routes[:, : routes.shape[1]] = routes[:, :ROUTE_PLACES]

    def _paced_m_s(self) -> Floats:
        if self.policy.paces is None:
            return self._speeds_m_s
        with self._guard():
            paces = np.asarray(self.policy.paces, dtype=float)
            if paces.shape != (self.rows,):
                raise ValueError(f"paces must be ({self.rows},), not {paces.shape}")
        return np.asarray(self._speeds_m_s * paces.clip(0, 1))

    def _points_m(self, name: str) -> Floats:
        if (points := getattr(self.policy, name)) is None:
            return np.zeros((self.rows, 0, 2))
        with self._guard():
            points_m = np.array(points, dtype=float)
            if points_m.ndim != 3 or points_m.shape[::2] != (self.rows, 2):
                raise ValueError(f"{name} must be ({self.rows}, n, 2), not {points_m.shape}")
        return points_m

    def _turned_back(self, step: int, headings: Floats) -> Floats:
        turn = np.pi * (0.5 + self._draws.uniform(Stream.BOUNCE, step, 1)[:, 0])
        east, north = headings.T
        cos, sin = np.cos(turn), np.sin(turn)
        return np.stack([east * cos - north * sin, east * sin + north * cos], axis=1)
