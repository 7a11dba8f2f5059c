"""What a patrol world is on any map: who is present, and how long each cell has waited."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.errors import UserError
from hexpatrol.world import failures, kernels
from hexpatrol.world.arena import Arena
from hexpatrol.world.draws import Draws
from hexpatrol.world.ground.watch import Watch
from hexpatrol.world.rules import RECENT_VISITS
from hexpatrol.world.scenario import Scenario


class Stays(NamedTuple):
    """Where agents were during a step, in order. Each is shaped (episodes, agents, most stays)."""

    cells: Ints  # padded with -1
    from_ticks: Floats
    to_ticks: Floats


def check_events(scenario: Scenario, steps: int) -> None:
    planned = [("fail, join", event.step) for event in scenario.fail + scenario.join]
    planned += [("blackout", blackout.start) for blackout in scenario.blackout]
    for name, step in planned:
        if step >= steps:
            raise UserError(f"{name}: step {step} never comes: the episode has {steps} steps")


@njit(cache=True)
def _note_visits(recent: Floats, stays: Stays, cells: Floats, log_decay: Floats) -> None:
    for episode, agent, stay in np.ndindex(stays.cells.shape):
        cell = stays.cells[episode, agent, stay]
        if cell >= 0:
            own, tick = recent[episode, agent], stays.to_ticks[episode, agent, stay]
            if own[0, 0] != cell:
                own[1:] = own[:-1].copy()
            # A team-mate may have been there later in the step.
            later = cells[episode, cell, kernels.HELD_TICK] - tick
            own[0, 0], own[0, 1] = cell, tick
            own[0, 2] = cells[episode, cell, kernels.SCORE] * np.exp(log_decay[cell] * later)


class BaseWorld(ABC):
    """Some episodes of one scenario, in step. Arrays are shaped (episodes, agents or cells, ...).

    `episodes` lists their numbers, which may repeat, and `seeds` replaces the scenario's for each.
    `details` also tracks each cell's visits and worst idleness.
    """

    def __init__(
        self,
        arena: Arena,
        scenario: Scenario,
        episodes: ArrayLike = 0,
        *,
        details: bool = False,
        seeds: ArrayLike | None = None,
    ) -> None:
        self.arena = arena
        self.scenario = scenario
        self.episodes: Ints = np.array(episodes, np.int64, ndmin=1)
        self.seeds: Ints = np.full(len(self.episodes), scenario.seed if seeds is None else seeds)
        self.steps = arena.episode_steps(scenario)
        self.step = 0
        self.tick = 0
        # Most metrics count after this tick: as in the papers, in the second half.
        self.settled_tick = self.steps // 2 * arena.rules.ticks_per_step
        self.invalid_actions = 0
        self.watches: list[Watch] = []  # one for each episode, where the ground is scored

        shape = (len(self.episodes), scenario.agents)
        self.velocities_m_s = np.zeros((*shape, 2))
        self.stuck: Bools = np.zeros(shape, bool)
        self.sent_bytes = np.zeros((shape[0], 2))  # in all, and in the policies' own messages
        # For the radio: each agent's newest visits first, as cell, tick and score.
        self.recent_visits: Floats | None = None
        if scenario.radio_range_m is not None:
            self.recent_visits = np.full((*shape, RECENT_VISITS, 3), -1.0)
        agents = np.arange(scenario.agents)
        self._draws = Draws(self.seeds[:, None], self.episodes[:, None], agents)
        self._roster = failures.Roster(scenario)
        self.present: Bools = np.array(  # shaped (agents,)
            [self._roster.present_since(agent, 0) is not None for agent in range(shape[1])]
        )
        self._positions_m = np.zeros((*shape, 2))
        self._decay = kernels.decay_of(arena.rules, arena.priority)
        self._ledger = kernels.Ledger(
            cells=np.zeros((shape[0], len(arena.grid), 2)),
            details=np.zeros((shape[0] if details else 0, len(arena.grid), 3)),
            class_totals=np.zeros((shape[0], len(self._decay.logs))),
            counters=np.zeros((shape[0], kernels.COUNTERS)),
        )
        self._steps_present = np.zeros(shape[1], np.int64)
        self._start()

    @abstractmethod
    def _start(self) -> None:
        """Put the agents at their first places."""

    @abstractmethod
    def _move(self) -> None:
        """Make and score a step at `velocities_m_s`, and mark the agents that are `stuck`."""

    @abstractmethod
    def observe(self) -> Floats:
        """What each agent senses for itself, before noise. NaN for an absent agent."""

    @property
    @abstractmethod
    def stays(self) -> Stays:
        """Of the last step."""

    @property
    @abstractmethod
    def hexes(self) -> Ints:
        """A number for where each agent is, which those that are together share."""

    @abstractmethod
    def mean_idleness_s(self) -> Floats:
        """Over all cells, and all the time after `settled_tick`."""

    @property
    def pinned(self) -> Bools:
        """Whether a site's boundary has stopped an agent's last moves almost at once."""
        return np.zeros_like(self.stuck)

    def advance(self, headings: ArrayLike) -> None:
        """Hold each (east, north) heading for a step. A zero or non-finite one hovers.

        On a graph, and where the ground is scored, it is a velocity, and may be below full speed.
        """
        self.velocities_m_s = np.array(headings, float, order="C").reshape(*self.stuck.shape, 2)
        self._move()
        self._report_visits()
        self._steps_present = (self._steps_present + 1) * self.present
        if self.step < kernels.STUCK_STEPS or self._roster.changes:
            self.stuck &= self._steps_present >= kernels.STUCK_STEPS
        self.step += 1
        for agent, joins in self._roster.changes.get(self.step, ()):
            self.present[agent] = joins

    def _report_visits(self) -> None:
        if self.recent_visits is not None:
            log_decay = self._decay.logs[self._decay.classes]
            _note_visits(self.recent_visits, self.stays, self._ledger.cells, log_decay)

    @property
    def positions_m(self) -> Floats:
        """True positions, NaN for an absent agent."""
        positions_m = self._positions_m.copy()
        positions_m[:, ~self.present] = np.nan
        return positions_m

    @property
    def measured_positions_m(self) -> Floats:
        """What the agents are told."""
        if not self.scenario.position_error_m:
            return self.positions_m
        error_m = failures.position_error_m(self.scenario, self._draws, self.step)
        return self.positions_m + error_m.reshape(self.velocities_m_s.shape)

    @property
    def time_s(self) -> float:
        return self.tick * self.arena.rules.tick_s

    @property
    def totals(self) -> Floats:
        return np.asarray(self._ledger.class_totals.sum(axis=1))

    @abstractmethod
    def scores(self) -> Floats: ...

    def idleness_s(self) -> Floats:
        return (self.tick - self._ledger.cells[:, :, kernels.HELD_TICK]) * self.arena.rules.tick_s

    def restart_idleness(self) -> None:
        """Count mean and worst idleness from this tick on."""
        self.settled_tick = self.tick
        restarted = [kernels.IDLE_TICK_SUM, kernels.WORST_IDLE_TICKS, kernels.WEIGHTED_TICKS]
        self._ledger.counters[:, restarted] = 0
        self._ledger.details[:, :, kernels.WORST_TICKS] = 0

    def never_visited(self) -> Floats:
        return len(self.arena.grid) - self._ledger.counters[:, kernels.CELLS_VISITED]

    def worst_idleness_s(self, *, whole_run: bool = False) -> Floats:
        """Over all cells and every tick after `settled_tick`, or of the `whole_run`."""
        oldest_tick = np.zeros(len(self.episodes))
        whole = self.never_visited() == 0
        oldest_tick[whole] = self._ledger.cells[whole, :, kernels.HELD_TICK].min(axis=1)
        column = kernels.RUN_WORST_IDLE_TICKS if whole_run else kernels.WORST_IDLE_TICKS
        ended_ticks = self._ledger.counters[:, column]
        return np.maximum(ended_ticks, self.tick - oldest_tick) * self.arena.rules.tick_s

    def weighted_worst_idleness_s(self) -> Floats:
        """The same, of each cell's idleness times its priority."""
        if len(priorities := self._decay.priorities) == 1:
            return np.asarray(self.worst_idleness_s() * priorities[0])
        ended_s = self._ledger.counters[:, kernels.WEIGHTED_TICKS] * self.arena.rules.tick_s
        return np.maximum(ended_s, (self.idleness_s() * self.arena.priority).max(axis=1))

    def intervals_s(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of all the times between two visits to a cell."""
        count, ticks, squares = self._ledger.counters[:, kernels.INTERVALS :].T
        count = np.where(count > 0, count, np.nan)
        spread = np.sqrt((squares / count - (ticks / count) ** 2).clip(0))
        return ticks / count * self.arena.rules.tick_s, spread * self.arena.rules.tick_s

    def cell_worst_idleness_s(self, *, whole_run: bool = False) -> Floats:
        """The worst idleness of each cell. Needs `details`."""
        column = kernels.RUN_WORST_TICKS if whole_run else kernels.WORST_TICKS
        ended_s = self._ledger.details[:, :, column] * self.arena.rules.tick_s
        return np.maximum(ended_s, self.idleness_s())

    def cell_visits(self) -> Ints:
        """How often each cell was visited. Needs `details`."""
        return self._ledger.details[:, :, kernels.VISITS].astype(np.int64)
