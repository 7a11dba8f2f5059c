"""Near-shortest closed tours of some cells, the same on every machine.

The search starts from a ploughing pattern, whose long lanes suit a drone. It changes that only
around legs longer than one hex, with chains of 2-opt moves (after Lin and Kernighan, "An
Effective Heuristic Algorithm for the Traveling-Salesman Problem"). It counts work, never time.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit

from hexpatrol.arrays import Ints
from hexpatrol.navigation.roadmap import HEX_COST, Graph, Roadmap, flood

_CHAIN_MOVES = 40
_IDLE_PASSES = 60
_MAX_WORK = 1_000_000_000  # about one for each cell that is moved or measured


class Circuit(NamedTuple):
    cells: Ints
    legs: Ints  # the cost from each cell to the next


@njit(cache=True, _nrt=False)
def _exchange(circuit: Circuit, places: Ints, one: int, other: int, near: int, far: int) -> int:
    """Cut two legs, join their starts at cost `near` and their ends at `far`. Returns the work."""
    cells, legs, count = circuit.cells, circuit.legs, len(circuit.cells)
    if 2 * ((other - one) % count) > count:
        one, other = other, one
    span = (other - one) % count
    for offset in range(span // 2):
        low, high = (one + 1 + offset) % count, (other - offset) % count
        cells[low], cells[high] = cells[high], cells[low]
        places[cells[low]], places[cells[high]] = low, high
        legs[low], legs[high - 1] = legs[high - 1], legs[low]
    legs[one], legs[other] = near, far
    return span


@njit(cache=True)
def _chain(
    graph: Graph, circuit: Circuit, places: Ints, fixed: int, loose: int, salt: int
) -> tuple[int, int]:
    """Open the leg between two cells, and move its loose end about. Returns the gain and work."""
    cells, legs, count = circuit.cells, circuit.legs, len(circuit.cells)
    closing = flood(graph, fixed, loose, 4 * HEX_COST)
    moves = np.empty((_CHAIN_MOVES, 6), np.int64)
    gain = best_gain = made = kept = 0
    work = len(places) // 8 + min(len(places), (closing[loose] // HEX_COST + 4) ** 2) * 40
    while made < _CHAIN_MOVES:
        forward = cells[(places[fixed] + 1) % count] == loose
        opened = places[fixed] if forward else places[loose]
        best_rating, best_link, best_cut, best_freed = -(1 << 30), -1, 0, 0
        for link in range(graph.starts[loose], graph.starts[loose + 1]):
            joined = graph.cells[link]
            cut = (places[joined] - forward) % count
            freed = cells[(cut + 1 - forward) % count]
            usable = places[joined] >= 0 and joined != fixed and freed != loose
            for move in range(made):
                usable &= moves[move, 4] + moves[move, 5] != joined + freed or (
                    moves[move, 4] != joined and moves[move, 4] != freed
                )
            salt = (salt * 1103515245 + 12345) % (1 << 31)
            rating = 3 * (legs[cut] - graph.costs[link]) - closing[freed] + (salt >> 8) % 300
            if usable and gain + legs[opened] > graph.costs[link] and rating > best_rating:
                best_rating, best_link, best_cut, best_freed = rating, link, cut, freed
        if best_link < 0:
            break
        added, closed = graph.costs[best_link], closing[best_freed]
        gain += legs[opened] + legs[best_cut] - added - closed
        moves[made, 0], moves[made, 1] = opened, best_cut
        moves[made, 2], moves[made, 3] = legs[opened], legs[best_cut]
        moves[made, 4], moves[made, 5] = loose, graph.cells[best_link]
        near, far = (closed, added) if forward else (added, closed)
        work += 2 * _exchange(circuit, places, opened, best_cut, near, far) + 100
        loose, made = best_freed, made + 1
        if gain > best_gain:
            best_gain, kept = gain, made
    for move in range(made - 1, kept - 1, -1):
        _exchange(circuit, places, moves[move, 0], moves[move, 1], 0, 0)
        legs[moves[move, 0]], legs[moves[move, 1]] = moves[move, 2], moves[move, 3]
    return best_gain, work


def _ploughed(roadmap: Roadmap, cells: Ints) -> Circuit:
    graph = roadmap.graph
    columns, rows = roadmap.arena.hexes.coordinates[cells].T
    cells = cells[np.lexsort((np.where(columns % 2, -rows, rows), columns))]
    following = np.roll(cells, -1)
    legs = np.full(len(cells), HEX_COST)
    for leg in np.flatnonzero((roadmap.adjacent[cells] != following[:, None]).all(axis=1)):
        legs[leg] = flood(graph, cells[leg], following[leg], 0)[following[leg]]
    return Circuit(cells, legs)


def shortest_circuit(roadmap: Roadmap, cells: Ints) -> Circuit:
    """Its arrays are shared between callers."""
    return _shortest_circuit(roadmap, cells.astype(np.int64).tobytes())


@lru_cache(maxsize=16)
def _shortest_circuit(roadmap: Roadmap, packed: bytes) -> Circuit:
    cells = np.frombuffer(packed, np.int64)
    circuit = _ploughed(roadmap, cells)
    count = len(cells)
    places = np.full(len(roadmap.anchors_m), -1)
    places[circuit.cells] = np.arange(count)
    work = tries = idle_passes = 0
    while count > 3 and idle_passes < _IDLE_PASSES:
        idle_passes += 1
        longest = np.argsort(-circuit.legs, kind="stable")[: (circuit.legs > HEX_COST).sum()]
        for ends in circuit.cells[np.stack([longest, (longest + 1) % count], axis=1)].tolist():
            if work > _MAX_WORK:
                return circuit
            if abs(places[ends[0]] - places[ends[1]]) in (1, count - 1):
                tries += 1
                fixed, loose = ends[:: 1 if idle_passes % 2 else -1]
                gain, spent = _chain(roadmap.graph, circuit, places, fixed, loose, tries)
                work += spent + 2_000
                idle_passes = idle_passes % 2 if gain else idle_passes
    return circuit
