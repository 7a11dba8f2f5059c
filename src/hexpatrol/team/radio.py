"""Radios of limited range: each link loses and delays by itself, and each agent has its own belief.

At each step, every sharing agent sends a beacon with its position, its intent and its last few
visits. Nothing is relayed, unless a policy does that with its own messages.
"""

import math
from dataclasses import fields, replace

import numpy as np
from numba import njit

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.policies.base import Radio, SharedView, Snapshots
from hexpatrol.policies.intents import Intents, silence
from hexpatrol.world import failures
from hexpatrol.world.arena import Arena
from hexpatrol.world.draws import Draws, Stream
from hexpatrol.world.kernels import decay_of
from hexpatrol.world.scenario import Scenario

_UNLIKELY = 1e-7
_BLANKS = {"sender": -1, "policy": "", "cell": -1, "visit": 0, "detour_steps": 0}


def _radio_of(scenario: Scenario, arena: Arena, agent: int) -> Radio:
    assert scenario.radio_range_m is not None
    loss = min(max(scenario.message_loss, _UNLIKELY), 1 - _UNLIKELY)
    run = math.ceil(math.log(_UNLIKELY) / math.log(loss))
    names = [name.strip() for name in scenario.policy_names]
    corners_m = arena.grid.centres_m if arena.graph else np.reshape(arena.area.bounds, (2, 2))
    return Radio(
        range_m=scenario.radio_range_m,
        delay_steps=scenario.message_delay_steps,
        stale_steps=scenario.stale_after_steps,
        silence_steps=run + scenario.stale_after_steps,
        spans_map=bool(np.hypot(*np.ptp(corners_m, axis=0)) <= scenario.radio_range_m),
        alike=tuple(
            names[n % len(names)] == names[agent % len(names)] for n in range(scenario.agents)
        ),
    )


@njit(cache=True, _nrt=False)
def _learn(ticks: Floats, scores: Floats, visits: Floats, episodes: Ints, links: Bools) -> None:
    for row in range(len(links)):
        for agent in range(links.shape[1]):
            for visit in range(visits.shape[2] if links[row, agent] else 0):
                cell, tick, score = visits[episodes[row], agent, visit]
                if cell >= 0 and tick >= ticks[row, int(cell)]:
                    ticks[row, int(cell)], scores[row, int(cell)] = tick, score


def _widened(values: Floats, size: int) -> Floats:
    if (more := size - values.shape[2]) <= 0:
        return values
    widths = [(0, more * (axis == 2)) for axis in range(values.ndim)]
    return np.pad(values, widths, constant_values=np.nan)


class RadioChannel:
    """It filters the world's shared data, so it needs that of every step."""

    def __init__(
        self, scenario: Scenario, arena: Arena, draws: Draws, episodes: Ints, agents: Ints
    ) -> None:
        """`episodes` and `agents` say where each row is in the world's data."""
        self._scenario, self._rules, self._draws = scenario, arena.rules, draws
        self.radio, self._episodes, self._agents = (
            _radio_of(scenario, arena, agents[0]),
            episodes,
            agents,
        )
        decay = decay_of(arena.rules, arena.priority)
        self._log_decay = decay.logs[decay.classes]
        self._own = agents[:, None] == np.arange(scenario.agents)
        self._in_flight: dict[int, Snapshots] = {}
        self._briefed = False
        self._sent_steps = np.zeros(self._own.shape, np.int64)  # of each agent's last beacon
        self._positions_m = np.full((*self._own.shape, 2), np.nan)
        self._intents = silence(*self._own.shape)
        # When each cell was last held, as far as a row knows, and its score then.
        self._ticks, self._scores = np.zeros((2, len(agents), len(arena.grid)))

    def view(self, step: int, latest: Snapshots | None, late_steps: int = 0) -> SharedView:
        assert latest is not None and not late_steps
        tick, delay = step * self._rules.ticks_per_step, self._scenario.message_delay_steps
        if not self._briefed:  # an agent's first data comes with its briefing
            self._briefed, idle_ticks = True, latest.idleness_s / self._rules.tick_s
            self._ticks = (tick - idle_ticks)[self._episodes]
            unfaded = np.exp(np.minimum(-self._log_decay * idle_ticks, 700))
            self._scores = (latest.scores * unfaded)[self._episodes]
            self._hear(latest, np.ones_like(self._own), step)
        self._in_flight[step] = latest
        if sent := self._in_flight.pop(step - delay, None):
            self._hear(
                sent, self._links(sent, step - delay) | self._own * (not delay), step - delay
            )
        if delay:
            self._hear(latest, self._own, step)

        silent_steps = step - self._sent_steps
        gone = silent_steps > self.radio.silence_steps + delay
        if gone.any():
            self._positions_m[gone] = np.nan
            for field in fields(Intents):
                getattr(self._intents, field.name)[gone] = _BLANKS.get(field.name, np.nan)
        return SharedView(
            positions_m=self._positions_m.copy(),
            intents=Intents(**{name: part.copy() for name, part in vars(self._intents).items()}),
            read_scores=lambda: self._scores * np.exp(self._log_decay * (tick - self._ticks)),
            read_idleness_s=lambda: (tick - self._ticks) * self._rules.tick_s,
            snapshot=np.arange(len(gone)),
            age_steps=np.zeros(len(gone), np.int64),
            fresh=np.ones(len(gone), bool),
            silent_steps=silent_steps,
        )

    def _links(self, sent: Snapshots, step: int) -> Bools:
        """For each row, whose beacon of that step reaches it."""
        if failures.blacked_out(self._scenario, step):
            return np.zeros_like(self._own)
        spans_m = sent.positions_m[self._episodes]
        spans_m -= sent.positions_m[self._episodes, self._agents, None]
        links = np.hypot(spans_m[..., 0], spans_m[..., 1]) <= self.radio.range_m
        if loss := self._scenario.message_loss:
            links &= self._draws.uniform(Stream.LINK_LOSS, step, links.shape[1]) >= loss
        return np.asarray(links & (sent.intents.sender >= 0)[self._episodes] & ~self._own)

    def _hear(self, sent: Snapshots, links: Bools, step: int) -> None:
        links = np.ascontiguousarray(links & (self._sent_steps <= step))
        rows, agents = np.nonzero(links)
        source, told = (self._episodes[rows], agents), sent.intents
        self._sent_steps[rows, agents] = step
        self._positions_m[rows, agents] = sent.positions_m[source]
        self._intents = kept = replace(
            self._intents,
            points_m=_widened(self._intents.points_m, told.points_m.shape[2]),
            message=_widened(self._intents.message, told.message.shape[2]),
        )
        for name, part in vars(told).items():
            own = getattr(kept, name)
            own[rows, agents] = (part if part.ndim == 2 else _widened(part, own.shape[2]))[source]
        assert sent.visits is not None
        _learn(self._ticks, self._scores, sent.visits, self._episodes, links)
