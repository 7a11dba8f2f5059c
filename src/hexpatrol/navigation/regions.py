"""Divides the cells into compact regions of equal size, by repeated bisection of their graph."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.circuits import shortest_circuit
from hexpatrol.navigation.covers import find_cover
from hexpatrol.navigation.roadmap import HEX_COST, Roadmap, flood, roadmap_of
from hexpatrol.world.arena import Arena


def _costs(roadmap: Roadmap, source: int, cells: Ints) -> Ints:
    """From one cell to some others, without flooding much more of the site than they take up."""
    reach = 2 * HEX_COST * math.isqrt(len(cells))
    while (costs := flood(roadmap.graph, source, source, reach)[cells]).max() > reach:
        reach *= 2
    return costs


def _bisected(costs: Callable[[int, Ints], Ints | Floats], cells: Ints, count: int) -> list[Ints]:
    if count == 1 or len(cells) == 1:
        return [cells] * count
    # Sort the cells from one end of the region to the other, by the way round any walls.
    one_end = cells[costs(cells[0], cells).argmax()]
    from_one = costs(one_end, cells)
    from_other = costs(cells[from_one.argmax()], cells)
    cells = cells[np.lexsort((from_one, from_other - from_one))]
    half = count // 2
    cut = max(round(len(cells) * half / count), 1)
    return _bisected(costs, cells[:cut], half) + _bisected(costs, cells[cut:], count - half)


@lru_cache(maxsize=64)
def regions_of(arena: Arena, count: int) -> list[Ints]:
    """The cells of each region. Regions share cells only where there are too few to go round."""
    if graph := arena.graph:
        ways_m = graph.distances_m.round(6)
        return _bisected(lambda source, cells: ways_m[source, cells], np.arange(len(graph)), count)
    roadmap = roadmap_of(arena)
    return _bisected(partial(_costs, roadmap), roadmap.cells, count)


@lru_cache(maxsize=2048)
def region_tour(arena: Arena, count: int, region: int) -> Ints:
    cells = regions_of(arena, count)[region]
    if graph := arena.graph:
        return np.asarray(cells[find_cover(graph.distances_m[np.ix_(cells, cells)], [1]).cycles[0]])
    return shortest_circuit(roadmap_of(arena), cells).cells
