"""Which cells to point out as the ones left longest."""

from typing import NamedTuple

import numpy as np

from hexpatrol.arrays import Floats, Ints

_STANDS_OUT = 1.1  # times the median wait
_TIE_S = 1e-3


class Neglect(NamedTuple):
    cells: list[int]  # the worst first
    tied: int  # more cells, as bad as the last of these


def most_neglected(
    waits_s: Floats, visits: Ints, priorities: Floats, centres_m: Floats, count: int
) -> Neglect:
    """Cells that were never visited come first. Of equals, the most urgent and the furthest apart.

    Neighbours have neighbouring numbers, so the first few equals would look like a hot spot.
    """
    unvisited = visits == 0
    left = unvisited | (waits_s > _STANDS_OUT * np.median(waits_s))
    apart_m, cells = np.full(len(waits_s), np.inf), list[int]()
    equals = left
    while left.any() and len(cells) < count:
        equals = left
        for key in (unvisited.astype(float), waits_s, priorities):
            equals = equals & (key >= key[equals].max() - _TIE_S)
        cells.append(cell := int(np.where(equals, apart_m, -1).argmax()))
        apart_m = np.minimum(apart_m, np.hypot(*(centres_m - centres_m[cell]).T))
        left[cell] = False
    return Neglect(cells, int((left & equals).sum()))
