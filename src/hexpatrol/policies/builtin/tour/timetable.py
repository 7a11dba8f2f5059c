"""A team's timetable on a graph: closed walks, and evenly spaced slots that move along them."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.covers import Cover, find_cover
from hexpatrol.sites.graph import PlaceGraph

PHASES = 16
_TIMES_TRIED = 48
_UNHEARD_LAPS = 2  # of one agent


class Walk(NamedTuple):
    stops: Ints  # each a neighbour of the last
    times_s: Floats  # from the first stop to each, and then back to the first
    speed_m_s: float
    crew: int

    @property
    def lap_s(self) -> float:
        return float(self.times_s[-1])


@dataclass(frozen=True, eq=False)
class Timetable:
    """A slot is at the start of its walk `lead_s` before time 0, and again after each lap."""

    graph: PlaceGraph
    walks: tuple[Walk, ...]
    slots: tuple[tuple[int, int], ...]  # a walk, and a rank in its crew

    def lead_s(self, slot: int, phase: int) -> float:
        walk, rank = self.walks[self.slots[slot][0]], self.slots[slot][1]
        return (rank + phase / PHASES) * walk.lap_s / walk.crew

    def walk_of(self, slot: int) -> Walk:
        return self.walks[self.slots[slot][0]]

    def places_m(self, slot: int, phase: int, times_s: Floats) -> Floats:
        walk = self.walk_of(slot)
        along_s = (times_s + self.lead_s(slot, phase)) % (walk.lap_s or 1)
        corners_m = self.graph.centres_m[np.append(walk.stops, walk.stops[0])]
        return np.stack([np.interp(along_s, walk.times_s, axis) for axis in corners_m.T], axis=-1)


def _walk(graph: PlaceGraph, places: Ints, speed_m_s: float, crew: int) -> Walk:
    stops = [int(places[0])]
    for goal in np.roll(places, -1).tolist():
        while stops[-1] != goal:
            stops.append(int(graph.next_hops[stops[-1], goal]))
    legs_m = [graph.distances_m[leg] for leg in pairwise(stops)] or [0.0]
    return Walk(np.array(stops[:-1] or stops), np.cumsum([0, *legs_m]) / speed_m_s, speed_m_s, crew)


def _timetable(graph: PlaceGraph, cover: Cover, speeds_m_s: tuple[float, ...]) -> Timetable:
    walks = [
        _walk(graph, places, speeds_m_s[crew.max()], len(crew))
        for places, crew in zip(cover.cycles, cover.crews, strict=True)
    ]
    # An agent that the search found no use for joins the slowest lap that it can keep up with.
    for agent in np.setdiff1d(np.arange(len(speeds_m_s)), np.concatenate(cover.crews)):
        speed_m_s = speeds_m_s[agent]
        gaps_s = [(w.speed_m_s <= speed_m_s) * (1 + w.lap_s / w.crew) for w in walks]
        if gaps_s[index := int(np.argmax(gaps_s))]:
            walks[index] = walks[index]._replace(crew=walks[index].crew + 1)
        else:
            walks.append(_walk(graph, np.array([graph.priority.argmax()]), speed_m_s, 1))
    slots = tuple((index, rank) for index, walk in enumerate(walks) for rank in range(walk.crew))
    return Timetable(graph, tuple(walks), slots)


def _stays_in_touch(timetable: Timetable, range_m: float) -> bool:
    """Whether word can get from any slot to any other, as they pass."""
    times_s = np.linspace(0, 2.9 * max(walk.lap_s for walk in timetable.walks), _TIMES_TRIED)
    places_m = [timetable.places_m(slot, 0, times_s) for slot in range(len(timetable.slots))]
    near = sum(cdist(at_m, at_m) <= range_m for at_m in np.stack(places_m, axis=1))
    return bool(connected_components(near)[0] == 1)


@lru_cache(maxsize=256)
def timetable_of(
    graph: PlaceGraph, speeds_m_s: tuple[float, ...], range_m: float, unheard_s: float
) -> Timetable:
    """For agents of these speeds, the fastest first, who notice a loss in range within `unheard_s`.

    If a crew could be lost unheard, its places would wait for ever. All then share one walk.
    """
    cover = find_cover(graph.distances_m, speeds_m_s, priority=graph.priority)
    timetable = _timetable(graph, cover, speeds_m_s)
    if len(timetable.walks) == 1:
        return timetable
    one = _timetable(graph, find_cover(graph.distances_m, speeds_m_s, one_cycle=True), speeds_m_s)
    soon = unheard_s < _UNHEARD_LAPS * one.walks[0].lap_s
    return timetable if soon and _stays_in_touch(timetable, range_m) else one
