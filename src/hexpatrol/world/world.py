"""The patrol world. The batch simulator, the trainers, the world node and flight all run this."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.errors import UserError
from hexpatrol.world import failures, kernels
from hexpatrol.world.arena import Arena
from hexpatrol.world.draws import Draws, Stream
from hexpatrol.world.ground.watch import Watch
from hexpatrol.world.rules import OBSERVATION_SIZE
from hexpatrol.world.scenario import Scenario

PINNED_STEPS = 2
_NO_WIND = np.zeros((0, 0, 2))


def _constants(arena: Arena) -> kernels.Constants:
    rules = arena.rules
    priorities, decay_class = np.unique(arena.priority, return_inverse=True)
    log_decay = math.log(0.5) * rules.tick_s / rules.half_life_s * priorities
    return kernels.Constants(
        lattice=arena.grid.lattice,
        offsets=arena.grid.lattice.offsets,
        cell_of_hex=arena.grid.cell_of_hex,
        decay_class=decay_class.astype(np.uint16),
        decay_powers=np.exp(log_decay[:, None] * np.arange(kernels.POWER_TABLE_TICKS)),
        log_decay=log_decay,
        on_site=arena.site is not None,
        width_m=arena.area.bounds[2],
        height_m=arena.area.bounds[3],
        speed_m_s=rules.speed_m_s,
        may_slow=arena.lookout is not None,
        tick_s=rules.tick_s,
        step_m=rules.step_m,
        gain=rules.gain,
        max_score=rules.max_score,
        obstacle_value=rules.obstacle_value,
    )


def check_events(scenario: Scenario, steps: int) -> None:
    planned = [("fail, join", event.step) for event in scenario.fail + scenario.join]
    planned += [("blackout", blackout.start) for blackout in scenario.blackout]
    for name, step in planned:
        if step >= steps:
            raise UserError(f"{name}: step {step} never comes: the episode has {steps} steps")


class World:
    """Some episodes of one scenario, in step. Arrays are shaped (episodes, agents or cells, ...).

    `episodes` lists their numbers, which may repeat. `details` also tracks each cell's visits
    and worst idleness.
    """

    def __init__(
        self, arena: Arena, scenario: Scenario, episodes: ArrayLike = 0, *, details: bool = False
    ) -> None:
        self.arena = arena
        self.scenario = scenario
        self.episodes: Ints = np.array(episodes, np.int64, ndmin=1)
        self.steps = arena.episode_steps(scenario)
        self.step = 0
        self.tick = 0
        # Most metrics count after this tick: as in the papers, in the second half.
        self.settled_tick = self.steps // 2 * arena.rules.ticks_per_step
        self.invalid_actions = 0

        shape = (len(self.episodes), scenario.agents)
        self.velocities_m_s = np.zeros((*shape, 2))
        self.stuck: Bools = np.zeros(shape, bool)
        self._draws = Draws(scenario.seed, self.episodes[:, None], np.arange(scenario.agents))
        self._roster = failures.Roster(scenario)
        self._constants = _constants(arena)
        self._tick_hexes = np.zeros((shape[0], arena.rules.ticks_per_step, shape[1]), np.int64)
        starts_m = arena.points_from_draws(self._draws.uniform(Stream.START, 0, 3))
        self._state = kernels.State(
            positions_m=np.ascontiguousarray(starts_m).reshape(*shape, 2),
            present=np.array(
                [self._roster.present_since(agent, 0) is not None for agent in range(shape[1])]
            ),
            hexes=np.zeros((*shape, kernels.STUCK_STEPS), np.int64),
            stalled_steps=np.zeros(shape, np.int64),
            cells=np.zeros((shape[0], len(arena.grid), 2)),
            details=np.zeros((shape[0] if details else 0, len(arena.grid), 3)),
            class_totals=np.zeros((shape[0], len(self._constants.log_decay))),
            counters=np.zeros((shape[0], 5)),
            first_in_hex=np.full(arena.grid.lattice.hex_count, -1, np.int16),
            next_in_hex=np.zeros(shape[1], np.int16),
        )
        self._steps_present = np.zeros(shape[1], np.int64)
        kernels.locate(self._constants, self._state)
        # One for each episode, where the ground is scored.
        self.watches = [Watch(arena.spots, shape[1]) for _ in self.episodes] if arena.spots else []

    @property
    def present(self) -> Bools:
        """Shaped (agents,)."""
        return self._state.present

    @property
    def positions_m(self) -> Floats:
        """True positions, NaN for an absent agent."""
        return np.where(self.present[:, None], self._state.positions_m, np.nan)

    @property
    def measured_positions_m(self) -> Floats:
        """What the agents are told."""
        if not self.scenario.position_error_m:
            return self.positions_m
        error_m = failures.position_error_m(self.scenario, self._draws, self.step)
        return self.positions_m + error_m.reshape(self.velocities_m_s.shape)

    @property
    def pinned(self) -> Bools:
        """Whether a site's boundary has stopped an agent's last moves almost at once."""
        return self._state.stalled_steps >= PINNED_STEPS

    @property
    def hexes(self) -> Ints:
        """A copy of the number of each agent's hex, for `neighbourhood_scores`."""
        return self._state.hexes[:, :, 0].copy()

    @property
    def time_s(self) -> float:
        return self.tick * self.arena.rules.tick_s

    @property
    def totals(self) -> Floats:
        return np.asarray(self._state.class_totals.sum(axis=1))

    def scores(self) -> Floats:
        scores = np.empty(self._state.cells.shape[:2])
        kernels.all_scores(self._constants, self._state.cells, self.tick, scores)
        return scores

    def idleness_s(self) -> Floats:
        return (self.tick - self._state.cells[:, :, kernels.HELD_TICK]) * self.arena.rules.tick_s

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

    def advance(self, headings: ArrayLike) -> None:
        """Hold each (east, north) heading for a step. A zero or non-finite one hovers.

        Where the ground is scored, a heading is a velocity, and may be below the full speed.
        """
        before_m = self.positions_m if self.watches else None
        self.velocities_m_s = np.array(headings, float, order="C").reshape(*self.stuck.shape, 2)
        wind_m_s = _NO_WIND
        if self.scenario.wind_m_s or self.scenario.gust_m_s:
            wind_m_s = failures.wind_m_s(self.scenario, self._draws, self.step)
            wind_m_s = wind_m_s.reshape(self.velocities_m_s.shape)
        self.invalid_actions += kernels.move(
            self._constants,
            self.arena.boundary,
            self._state,
            self.velocities_m_s,
            wind_m_s,
            self._tick_hexes,
        )
        if before_m is not None:
            self._look(before_m, self.velocities_m_s + (wind_m_s if len(wind_m_s) else 0))
        self._score(self._tick_hexes)
        kernels.find_stuck(self._state, self._tick_hexes, self.stuck)
        self._steps_present = (self._steps_present + 1) * self.present
        if self.step < kernels.STUCK_STEPS or self._roster.changes:
            self.stuck &= self._steps_present >= kernels.STUCK_STEPS
        self.step += 1
        for agent, joins in self._roster.changes.get(self.step, ()):
            self.present[agent] = joins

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
        self._score(self.hexes[:, None, :].copy())

    def _score(self, tick_hexes: Ints) -> None:
        kernels.score_ticks(self._constants, self._state, tick_hexes, self.tick, self.settled_tick)
        self.tick += tick_hexes.shape[1]

    def restart_idleness(self) -> None:
        """Count mean and worst idleness from this tick on."""
        self.settled_tick = self.tick
        self._state.counters[:, [kernels.IDLE_TICK_SUM, kernels.WORST_IDLE_TICKS]] = 0
        self._state.details[:, :, kernels.WORST_TICKS] = 0

    def never_visited(self) -> Floats:
        return len(self.arena.grid) - self._state.counters[:, kernels.CELLS_VISITED]

    def mean_idleness_s(self) -> Floats:
        """Over all cells and every tick after `settled_tick`."""
        samples = max(self.tick - self.settled_tick, 1) * len(self.arena.grid)
        return self._state.counters[:, kernels.IDLE_TICK_SUM] / samples * self.arena.rules.tick_s

    def worst_idleness_s(self, *, whole_run: bool = False) -> Floats:
        """Over all cells and every tick after `settled_tick`, or of the `whole_run`."""
        oldest_tick = np.zeros(len(self.episodes))
        for episode in np.flatnonzero(self.never_visited() == 0):
            oldest_tick[episode] = self._state.cells[episode, :, kernels.HELD_TICK].min()
        column = kernels.RUN_WORST_IDLE_TICKS if whole_run else kernels.WORST_IDLE_TICKS
        ended_ticks = self._state.counters[:, column]
        return np.maximum(ended_ticks, self.tick - oldest_tick) * self.arena.rules.tick_s

    def cell_worst_idleness_s(self, *, whole_run: bool = False) -> Floats:
        """The same for each cell. Needs `details`."""
        column = kernels.RUN_WORST_TICKS if whole_run else kernels.WORST_TICKS
        ended_s = self._state.details[:, :, column] * self.arena.rules.tick_s
        return np.maximum(ended_s, self.idleness_s())

    def cell_visits(self) -> Ints:
        """How often each cell went from empty to held. Needs `details`."""
        return self._state.details[:, :, kernels.VISITS].astype(np.int64)
