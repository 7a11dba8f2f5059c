"""The patrol world on a graph. Agents decide at each step, and arrive at exact times within it.

An agent is always at a vertex or bound for one. It finishes an edge before it takes another.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from hexpatrol.arrays import Bools, Floats, Ints
from hexpatrol.world import kernels
from hexpatrol.world.base import BaseWorld, Stays
from hexpatrol.world.draws import Stream
from hexpatrol.world.kernels import HELD_TICK, SCORE, Decay, Ledger
from hexpatrol.world.rules import ROUTE_PLACES

NEAR_M = 1e-7  # sums of lengths are not exact


class _Map(NamedTuple):
    centres_m: Floats
    neighbours: Ints
    lengths_m: Floats


class _Agents(NamedTuple):
    """Shaped (episodes, agents), but for the first three."""

    present: Bools  # (agents,)
    speeds_m_s: Floats  # (agents,)
    positions_m: Floats  # (episodes, agents, 2)
    behind: Ints  # the vertex that it last left
    ahead: Ints  # and the one that it is bound for, or at
    edge_m: Floats
    to_go_m: Floats
    together_steps: Ints


@njit(cache=True, inline="always")
def _edge_towards(graph: _Map, vertex: int, east: float, north: float) -> int:
    best, best_edge = -np.inf, 0
    for edge in range(graph.neighbours.shape[1]):
        end = graph.neighbours[vertex, edge]
        if end >= 0:
            x_m = graph.centres_m[end, 0] - graph.centres_m[vertex, 0]
            y_m = graph.centres_m[end, 1] - graph.centres_m[vertex, 1]
            along = (x_m * east + y_m * north) / math.sqrt(x_m * x_m + y_m * y_m)
            if along > best:
                best, best_edge = along, edge
    return best_edge


@njit(cache=True, inline="always")
def _edge_to(graph: _Map, vertex: int, end: int) -> int:
    found = -1
    for edge in range(graph.neighbours.shape[1]):
        if graph.neighbours[vertex, edge] == end:
            found = edge
    return found


@njit(cache=True, error_model="numpy", _nrt=False)
def _walk(
    graph: _Map,
    agents: _Agents,
    velocities_m_s: Floats,
    routes: Ints,
    stays: Stays,
    tick: int,
    tick_s: float,
) -> int:
    """Move through a step. The first stay is at the vertex where an agent began it, if any.

    Returns how many actions were not finite, or left the edges.
    """
    invalid = 0
    for episode in range(len(routes)):
        for agent in range(len(agents.present)):
            at = episode, agent
            stays.cells[episode, agent, 0] = stays.cells[episode, agent, 1] = -1
            if not agents.present[agent]:
                continue
            east, north = velocities_m_s[episode, agent, 0], velocities_m_s[episode, agent, 1]
            asked_m_s, top_m_s = math.sqrt(east * east + north * north), agents.speeds_m_s[agent]
            speed_m_s = top_m_s if asked_m_s > (1 - 1e-9) * top_m_s else asked_m_s
            speed_m_s = speed_m_s if asked_m_s < np.inf else 0.0
            invalid += not asked_m_s < np.inf
            step_m = left_m = speed_m_s * tick_s
            vertex, to_go_m = agents.ahead[at], agents.to_go_m[at]
            stay, stop, now = int(to_go_m > 0), 0, float(tick)
            while to_go_m <= left_m + NEAR_M and (step_m > 0 or to_go_m == 0):
                if to_go_m > 0:
                    left_m, to_go_m = left_m - to_go_m, 0.0
                    now = tick + 1 - (left_m / step_m if left_m > NEAR_M else 0.0)
                stays.cells[episode, agent, stay] = vertex
                stays.from_ticks[episode, agent, stay] = now
                while stop < ROUTE_PLACES and routes[episode, agent, stop] == vertex:
                    stop += 1
                edge = -1
                if left_m > NEAR_M and stay < ROUTE_PLACES:
                    if routes[episode, agent, 0] < 0:
                        edge = _edge_towards(graph, vertex, east, north)
                    elif stop < ROUTE_PLACES and routes[episode, agent, stop] >= 0:
                        edge = _edge_to(graph, vertex, routes[episode, agent, stop])
                        invalid += edge < 0
                stays.to_ticks[episode, agent, stay] = now if edge >= 0 else tick + 1
                stay += 1
                if edge < 0:
                    left_m = 0.0
                    break
                agents.behind[at] = vertex
                agents.edge_m[at] = to_go_m = graph.lengths_m[vertex, edge]
                vertex = graph.neighbours[vertex, edge]
            if stay <= ROUTE_PLACES:
                stays.cells[episode, agent, stay] = -1
            agents.ahead[at], agents.to_go_m[at] = vertex, to_go_m - left_m
    return invalid


@njit(cache=True, error_model="numpy", _nrt=False)
def _locate(graph: _Map, agents: _Agents, velocities_m_s: Floats, tick_s: float) -> None:
    """An edge is drawn straight, however long it is. Velocities become those of the step."""
    for episode in range(len(velocities_m_s)):
        for agent in range(len(agents.present)):
            at = episode, agent
            share = agents.to_go_m[at] / agents.edge_m[at]
            for axis in range(2):
                end_m = graph.centres_m[agents.ahead[at], axis]
                end_m += share * (graph.centres_m[agents.behind[at], axis] - end_m)
                moved_m = end_m - agents.positions_m[episode, agent, axis]
                velocities_m_s[episode, agent, axis] = moved_m / tick_s
                agents.positions_m[episode, agent, axis] = end_m


@njit(cache=True, error_model="numpy")
def _score(
    stays: Stays, ledger: Ledger, decay: Decay, seen: Bools, top: float, tick: int, settled: int
) -> None:
    """A visit fills a vertex's score. Stays are taken in the order in which they began."""
    cells, counters, totals = ledger.cells, ledger.counters, ledger.class_totals
    agents, most = stays.cells.shape[1:]
    order, fading = np.empty((agents * most, 2), np.int64), np.exp(decay.logs)
    for episode in range(len(cells)):
        for kind in range(len(fading)):
            totals[episode, kind] *= fading[kind]
        count = 0
        for agent in range(agents):
            stay = int(stays.cells[episode, agent, 0] < 0)
            while stay < most and stays.cells[episode, agent, stay] >= 0:
                place, came = count, stays.from_ticks[episode, agent, stay]
                while (
                    place
                    and stays.from_ticks[episode, order[place - 1, 0], order[place - 1, 1]] > came
                ):
                    order[place, 0], order[place, 1] = order[place - 1, 0], order[place - 1, 1]
                    place -= 1
                order[place, 0], order[place, 1] = agent, stay
                count, stay = count + 1, stay + 1
        for place in range(count):
            at = episode, order[place, 0], order[place, 1]
            cell, came = stays.cells[at], stays.from_ticks[at]
            kind, held = decay.classes[cell], cells[episode, cell, HELD_TICK]
            waited, first = max(came - held, 0.0), not seen[episode, cell]
            if order[place, 1] or waited or first:  # or it only stays on
                priority, late = decay.priorities[kind], came > settled
                kernels.end_wait(
                    counters, ledger.details, episode, cell, waited, late, priority, first
                )
                if late:
                    before = max(settled - held, 0.0)
                    counters[episode, kernels.IDLE_TICK_SUM] += (waited**2 - before**2) / 2
            left = max(held, stays.to_ticks[at])
            old = cells[episode, cell, SCORE] * math.exp((tick - held) * decay.logs[kind])
            totals[episode, kind] += top * math.exp((tick - left) * decay.logs[kind]) - old
            cells[episode, cell, SCORE], cells[episode, cell, HELD_TICK] = top, left
            seen[episode, cell] = True


@njit(cache=True, _nrt=False)
def _find_stuck(agents: _Agents, step_m: float, stuck: Bools) -> None:
    """Agents are together if they come from one vertex to another, under a step apart."""
    for episode in range(len(stuck)):
        for agent in range(len(agents.present)):
            together = False
            for other in range(len(agents.present)):
                if agents.ahead[episode, other] == agents.ahead[episode, agent] and other != agent:
                    gap_m = abs(agents.to_go_m[episode, other] - agents.to_go_m[episode, agent])
                    along = agents.behind[episode, other] == agents.behind[episode, agent]
                    together |= along and gap_m < step_m and agents.present[other]
            together &= agents.present[agent]
            steps = (agents.together_steps[episode, agent] + 1) * together
            agents.together_steps[episode, agent] = steps
            stuck[episode, agent] = steps >= kernels.STUCK_STEPS


class GraphWorld(BaseWorld):
    """Before `advance`, put into `routes` the vertices that each agent is to pass, or leave -1.

    An agent without a route takes, at each vertex, the edge that lies nearest to its heading.
    """

    def _start(self) -> None:
        graph, shape = self.arena.graph, self.stuck.shape
        assert graph is not None
        self._map = _Map(graph.centres_m, graph.neighbours, graph.lengths_m)
        starts = self._starts()
        self._positions_m[:] = graph.centres_m[starts]
        self._agents = _Agents(
            self.present,
            np.array(self.scenario.agent_speeds_m_s),
            self._positions_m,
            starts,
            starts.copy(),
            np.ones(shape),
            np.zeros(shape),
            np.zeros(shape, np.int64),
        )
        self.routes: Ints = np.full((*shape, ROUTE_PLACES), -1)
        most = (*shape, ROUTE_PLACES + 1)
        self._stays = Stays(np.full(most, -1), np.zeros(most), np.zeros(most))
        self._seen = np.zeros((shape[0], len(graph)), bool)

    def _starts(self) -> Ints:
        """All different, as far as they can be. A larger team keeps those of a smaller."""
        episodes, count = np.arange(len(self.episodes)), len(self.arena.grid)
        uniforms = self._draws.uniform(Stream.START, 0, 1).reshape(self.stuck.shape)
        free = np.tile(np.arange(count), (len(episodes), 1))
        starts = np.empty(self.stuck.shape, np.int64)
        for agent, draws in enumerate(uniforms.T):
            taken = agent % count
            chosen = taken + (draws * (count - taken)).astype(np.int64)
            starts[:, agent] = free[episodes, chosen]
            free[episodes, chosen], free[:, taken] = free[:, taken].copy(), starts[:, agent]
        return starts

    def observe(self) -> Floats:
        """The vertex that each agent is at or bound for, and its metres to go."""
        values = np.stack([self._agents.ahead, self._agents.to_go_m], axis=-1)
        values[:, ~self.present] = np.nan
        return values

    @property
    def hexes(self) -> Ints:
        return np.where(self.stuck, self._agents.ahead, -1 - np.arange(len(self.present)))

    @property
    def stays(self) -> Stays:
        cells = self._stays.cells.copy()
        cells[..., 1:][np.logical_or.accumulate(cells[..., 1:] < 0, axis=-1)] = -1
        return self._stays._replace(cells=cells)

    def _move(self) -> None:
        rules, agents, stays = self.arena.rules, self._agents, self._stays
        self.invalid_actions += _walk(
            self._map, agents, self.velocities_m_s, self.routes, stays, self.tick, rules.tick_s
        )
        _locate(self._map, agents, self.velocities_m_s, rules.tick_s)
        self.routes[:, :, 0] = -1
        self.tick += 1
        _score(
            stays,
            self._ledger,
            self._decay,
            self._seen,
            rules.max_score,
            self.tick,
            self.settled_tick,
        )
        _find_stuck(agents, rules.step_m, self.stuck)

    def scores(self) -> Floats:
        cells, decay = self._ledger.cells, self._decay
        ages = self.tick - cells[:, :, HELD_TICK]
        return np.asarray(cells[:, :, SCORE] * np.exp(ages * decay.logs[decay.classes]))

    def mean_idleness_s(self) -> Floats:
        held = self._ledger.cells[:, :, HELD_TICK]
        waiting = ((self.tick - held) ** 2 - (self.settled_tick - held).clip(0) ** 2).sum(axis=1)
        area = self._ledger.counters[:, kernels.IDLE_TICK_SUM] + waiting / 2
        span = max(self.tick - self.settled_tick, 1) * held.shape[1]
        return np.asarray(area / span * self.arena.rules.tick_s)
