"""The patrol world on hexes. The batch simulator, trainers, world node and flight all run this."""

import numpy as np
from numpy.typing import ArrayLike

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.world import failures, kernels
from hexpatrol.world.base import BaseWorld, Stays
from hexpatrol.world.draws import Stream
from hexpatrol.world.ground.watch import Watch
from hexpatrol.world.rules import OBSERVATION_SIZE

PINNED_STEPS = 2
_NO_WIND = np.zeros((0, 0, 2))


class World(BaseWorld):
    def _start(self) -> None:
        arena, rules, decay, shape = self.arena, self.arena.rules, self._decay, self.stuck.shape
        self._constants = kernels.Constants(
            lattice=arena.hexes.lattice,
            offsets=arena.hexes.lattice.offsets,
            cell_of_hex=arena.hexes.cell_of_hex,
            decay_class=decay.classes,
            decay_powers=np.exp(decay.logs[:, None] * np.arange(kernels.POWER_TABLE_TICKS)),
            log_decay=decay.logs,
            priorities=decay.priorities,
            on_site=arena.site is not None,
            width_m=arena.area.bounds[2],
            height_m=arena.area.bounds[3],
            speeds_m_s=np.array(self.scenario.agent_speeds_m_s),
            may_slow=arena.lookout is not None,
            tick_s=rules.tick_s,
            gain=rules.gain,
            max_score=rules.max_score,
            obstacle_value=rules.obstacle_value,
        )
        self._tick_hexes = np.zeros((rules.ticks_per_step, *shape), np.int32)
        self._ticks_m = np.zeros((*shape, 2))
        starts_m = arena.points_from_draws(self._draws.uniform(Stream.START, 0, 3))
        self._positions_m[:] = starts_m.reshape(*shape, 2)
        self._state = kernels.State(
            positions_m=self._positions_m,
            present=self.present,
            hexes=np.zeros((*shape, kernels.STUCK_STEPS), np.int64),
            stalled_steps=np.zeros(shape, np.int64),
            **self._ledger._asdict(),
            first_in_hex=np.full(arena.hexes.lattice.hex_count, -1, np.int16),
            next_in_hex=np.zeros(shape[1], np.int16),
        )
        kernels.locate(self._constants, self._state)
        self.watches = [Watch(arena.spots, shape[1]) for _ in self.episodes] if arena.spots else []
        self._moved = np.zeros_like(self.present)

    @property
    def pinned(self) -> Bools:
        return self._state.stalled_steps >= PINNED_STEPS

    @property
    def hexes(self) -> Ints:
        """A copy of the number of each agent's hex, for `neighbourhood_scores`."""
        return self._state.hexes[:, :, 0].copy()

    @property
    def stays(self) -> Stays:
        """An agent holds a cell for the whole of each tick that it ends there."""
        cells = self.arena.hexes.cell_of_hex[self._tick_hexes.transpose(1, 2, 0)]
        held = np.where(self._moved[:, None], cells, -1).astype(np.int64, order="C")
        ends = self.tick - np.arange(cells.shape[2])[::-1] + np.zeros(cells.shape)
        return Stays(held, ends - 1, ends)

    def scores(self) -> Floats:
        scores = np.empty(self._state.cells.shape[:2])
        kernels.all_scores(self._constants, self._state.cells, self.tick, scores)
        return scores

    def neighbourhood_scores(self, hexes: Ints) -> Floats:
        """True scores summed over the seven hexes around each. A reward is a step's change."""
        sums = np.zeros(hexes.shape)
        kernels.add_neighbourhood_scores(self._constants, self._state, self.tick, hexes, sums)
        return sums

    def observe(self) -> Floats:
        """Each agent's seven values, before noise. NaN for an absent agent."""
        # Value-major in memory, which makes a policy's work across the seven values fast.
        values = np.empty((OBSERVATION_SIZE, *self.stuck.shape))
        kernels.observe(self._constants, self._state, self.tick, values)
        if self._constants.on_site:
            kernels.hide_unreachable(self._constants, self.arena.boundary, self._state, values)
        return values.transpose(1, 2, 0)

    def _move(self) -> None:
        before_m = self.positions_m if self.watches else None
        self._moved[:] = self.present
        wind_m_s = _NO_WIND
        if self.scenario.wind_m_s or self.scenario.gust_m_s:
            wind_m_s = failures.wind_m_s(self.scenario, self._draws, self.step)
            wind_m_s = wind_m_s.reshape(self.velocities_m_s.shape)
        constants, ticks_m, hexes = self._constants, self._ticks_m, self._tick_hexes
        self.invalid_actions += kernels.set_velocities(
            constants, self.present, self.velocities_m_s, wind_m_s, ticks_m
        )
        if constants.on_site:
            motion = self.velocities_m_s, ticks_m, hexes
            kernels.move_on_site(constants, self.arena.boundary, self._state, *motion)
        else:
            flat = self._positions_m.ravel(), ticks_m.ravel(), hexes.reshape(len(hexes), -1)
            kernels.move_in_rectangle(constants, *flat)
        if before_m is not None:
            self._look(before_m, self.velocities_m_s + (wind_m_s if len(wind_m_s) else 0))
        self._score(self._tick_hexes)
        kernels.find_stuck(self._state, self._tick_hexes, self.stuck)

    def _look(self, before_m: Floats, velocities_m_s: Floats) -> None:
        """Show the watches the ways of the step that is being made."""
        lookout, rules = self.arena.lookout, self.arena.rules
        assert lookout is not None
        looks = lookout.looks_along(rules.step_m + self.scenario.wind_m_s * rules.step_s)
        shares, ends_m = np.arange(1, looks + 1) / looks, self.positions_m
        if self.arena.site is None:  # there an agent slides along the edge
            moved = (ends_m != before_m).any(axis=-1, keepdims=True)
            ends_m = before_m + velocities_m_s * rules.step_s * moved
        ways_m = before_m[:, None] + shares[:, None, None] * (ends_m - before_m)[:, None]
        ways_m = ways_m.clip(self.arena.area.bounds[:2], self.arena.area.bounds[2:])
        heights_m = lookout.relief.floor.at(ways_m) + lookout.layers_m
        eyes_m = np.concatenate([ways_m, heights_m[..., None]], axis=-1)
        times_s = self.time_s + shares * rules.step_s
        for watch, own_m in zip(self.watches, eyes_m, strict=True):
            watch.follow(own_m, times_s)

    def place(self, positions_m: ArrayLike) -> None:
        """Put the agents at measured positions. One at NaN is absent, and scores nothing."""
        positions = np.reshape(positions_m, self._state.positions_m.shape)
        self.present[:] = np.isfinite(positions).all(axis=(0, 2))
        self._state.positions_m[:, self.present] = positions[:, self.present]
        kernels.locate(self._constants, self._state)

    def hold_tick(self) -> None:
        """Score one tick with the agents where they are."""
        self._score(self.hexes[None].astype(np.int32))

    def _score(self, tick_hexes: kernels.Hexes) -> None:
        kernels.score_ticks(self._constants, self._state, tick_hexes, self.tick, self.settled_tick)
        self.tick += len(tick_hexes)

    def mean_idleness_s(self) -> Floats:
        samples = max(self.tick - self.settled_tick, 1) * len(self.arena.grid)
        return self._state.counters[:, kernels.IDLE_TICK_SUM] / samples * self.arena.rules.tick_s
