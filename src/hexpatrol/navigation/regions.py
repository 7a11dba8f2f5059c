"""Divides the cells into compact regions of equal size, by repeated bisection of their graph."""

import math
from functools import lru_cache

import numpy as np

from hexpatrol.arrays import Ints
from hexpatrol.navigation.circuits import shortest_circuit
from hexpatrol.navigation.roadmap import HEX_COST, Roadmap, flood, roadmap_of
from hexpatrol.world.arena import Arena


def _costs(roadmap: Roadmap, source: int, cells: Ints) -> Ints:
    """From one cell to some others, without flooding much more of the site than they take up."""
    reach = 2 * HEX_COST * math.isqrt(len(cells))
    while (costs := flood(roadmap.graph, source, source, reach)[cells]).max() > reach:
        reach *= 2
    return costs


def _bisected(roadmap: Roadmap, cells: Ints, count: int) -> list[Ints]:
    if count == 1 or len(cells) == 1:
        return [cells] * count
    # Sort the cells from one end of the region to the other, by the way round any walls.
    one_end = cells[_costs(roadmap, cells[0], cells).argmax()]
    from_one = _costs(roadmap, one_end, cells)
    from_other = _costs(roadmap, cells[from_one.argmax()], cells)
    cells = cells[np.lexsort((from_one, from_other - from_one))]
    half = count // 2
    cut = max(round(len(cells) * half / count), 1)
    return _bisected(roadmap, cells[:cut], half) + _bisected(roadmap, cells[cut:], count - half)


@lru_cache(maxsize=64)
def regions_of(arena: Arena, count: int) -> list[Ints]:
    """The cells of each region. Regions share cells only where there are too few to go round."""
    roadmap = roadmap_of(arena)
    return _bisected(roadmap, roadmap.cells, count)


@lru_cache(maxsize=2048)
def region_tour(arena: Arena, count: int, region: int) -> Ints:
    return shortest_circuit(roadmap_of(arena), regions_of(arena, count)[region]).cells
