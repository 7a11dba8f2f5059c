"""A closed list of stops that agents follow, with extra rounds of some zones."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.spatial import KDTree

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.circuits import Circuit, shortest_circuit
from hexpatrol.navigation.roadmap import HEX_COST, Roadmap, flood, roadmap_of
from hexpatrol.navigation.strides import strides
from hexpatrol.navigation.survey import Survey
from hexpatrol.navigation.track import Course, flown_course
from hexpatrol.navigation.viewpoints import covering_route
from hexpatrol.world.arena import Arena

MAX_ROUNDS = 4
_PLACES_TRIED = 400
_SWEEPS = 4
_SHORT_TRIP_CELLS = 10


@dataclass(frozen=True, eq=False)
class Itinerary:
    cells: Ints  # of each stop. A viewpoint has the nearest
    visits: Ints  # which of its cell's stops each is, from 0
    trips: Ints  # which round of a zone each belongs to, from 1. Else 0
    stop_of: Ints  # shaped (all cells, most visits): the other way round
    course: Course
    served: tuple[Ints, ...]  # the cells that each trip is flown for. It passes others on its way

    @property
    def times(self) -> Floats:
        """Steps from the first stop to each, and at the end back to the first."""
        return self.course.times

    @property
    def lap(self) -> float:
        return float(self.times[-1])

    def stops(self, cells: Ints, visits: Ints) -> Ints:
        return np.asarray(self.stop_of[cells, visits.clip(0, self.stop_of.shape[1] - 1)])


class _Zone:
    """The cells that share a number of rounds, as a detour from any stop of the main circuit."""

    def __init__(self, roadmap: Roadmap, cells: Ints, rounds: int, main: Circuit) -> None:
        self.rounds = rounds
        circuit = shortest_circuit(roadmap, cells)
        # Leave out its longest leg, if it has a long one, and else come in nearest the rest.
        nearness = flood(roadmap.graph, main.cells[len(main.cells) // 2], -1, 0)[circuit.cells]
        first = np.lexsort((nearness, -circuit.legs))[0] + 1
        self.cells, self.legs = np.roll(circuit.cells, -first), np.roll(circuit.legs, -first)[:-1]
        self.from_first = flood(roadmap.graph, self.cells[0], -1, 0)
        self.from_last = flood(roadmap.graph, self.cells[-1], -1, 0)
        self.lead_in = self.from_first[main.cells]
        self.lead_out = self.from_last[np.roll(main.cells, -1)]
        self.detours = self.lead_in + self.legs.sum() + self.lead_out - main.legs


class Layout:
    """Some cells, and how often in a lap each is to be visited. Some must have one round."""

    def __init__(self, roadmap: Roadmap, cells: Ints, rounds: Ints) -> None:
        self.roadmap, self.cells, self.rounds = roadmap, cells, rounds
        self.main = shortest_circuit(roadmap, cells[rounds == 1])

    @cached_property
    def zones(self) -> list[_Zone]:
        return [
            _Zone(self.roadmap, self.cells[self.rounds == rounds], int(rounds), self.main)
            for rounds in np.unique(self.rounds)[1:]
        ]

    def places(self, agents: int) -> tuple[list[_Zone], Ints]:
        """Each round of a zone, and the stop of the main circuit after which it is flown.

        Evenly spaced rounds would not do: two agents on a tour with two rounds would always
        enter the zone together. So search for places that the team reaches at even intervals.
        """
        trips = [zone for zone in self.zones for _ in range(zone.rounds)]
        count = len(self.main.cells)
        shares = np.array([(n + 0.5) / z.rounds for z in self.zones for n in range(z.rounds)])
        places = (shares * count).astype(np.int64)
        options = np.arange(0, count, max(count // _PLACES_TRIED, 1))
        for trip in list(range(len(trips))) * _SWEEPS:
            tried = np.tile(places, (len(options) + 1, 1))
            tried[1:, trip] = options
            places = tried[self._faults(trips, tried, agents).argmin()]
        return trips, places

    def _faults(self, trips: list[_Zone], places: Ints, agents: int) -> Ints:
        """For each row of places: the lap, plus each zone's longest wait times its rounds."""
        detours = np.stack([zone.detours[at] for zone, at in zip(trips, places.T, strict=True)], 1)
        lead_in = np.stack([zone.lead_in[at] for zone, at in zip(trips, places.T, strict=True)], 1)
        order = places * len(trips) + np.arange(len(trips))
        earlier = order[:, None, :] < order[:, :, None]
        starts = (self.main.legs.cumsum() - self.main.legs)[places] + lead_in
        starts += (earlier * detours[:, None, :]).sum(axis=2)
        lap = np.maximum(self.main.legs.sum() + detours.sum(axis=1, keepdims=True), 1)
        phases = starts * agents % lap
        faults = 2 * lap[:, 0]
        for zone in self.zones:
            own = np.sort(phases[:, [trip is zone for trip in trips]], axis=1)
            faults += zone.rounds * np.diff(own, axis=1, append=own[:, :1] + lap).max(axis=1)
        return np.asarray(faults)

    def itinerary(self, agents: int) -> Itinerary:
        cells, legs, rules = self.main.cells, self.main.legs.copy(), self.roadmap.arena.rules
        visits, numbers = np.zeros((2, len(cells)), np.int64)
        trips, places = self.places(agents)
        left = {zone: zone.rounds for zone in self.zones}
        # From the back, so that the places still to come do not move.
        for trip in np.argsort(places, kind="stable")[::-1]:
            zone, after = trips[trip], places[trip] + 1
            left[zone] -= 1
            legs[after - 1] = zone.from_first[cells[after - 1]]
            lead_out = zone.from_last[cells[after % len(cells)]]
            legs = np.insert(legs, after, np.append(zone.legs, lead_out))
            visits = np.insert(visits, after, np.full(len(zone.cells), left[zone]))
            numbers = np.insert(numbers, after, np.full(len(zone.cells), trip + 1))
            cells = np.insert(cells, after, zone.cells)
        stop_of = np.zeros((len(self.roadmap.anchors_m), visits.max() + 1), np.int64)
        stop_of[cells, visits] = np.arange(len(cells))
        steps = np.maximum(legs, HEX_COST) * (rules.hex_size_m / rules.step_m / HEX_COST)
        course = Course(self.roadmap.anchors_m[cells], np.append(0, steps.cumsum()))
        served = self.main.cells, *(zone.cells for zone in trips)
        return Itinerary(cells, visits, numbers, stop_of, course, served)


@lru_cache(maxsize=4)
def priority_layout(arena: Arena) -> Layout:
    """All the cells. The mean score is highest when visits go as the root of the rate of decay."""
    roadmap = roadmap_of(arena)
    relative = arena.priority[roadmap.cells] / arena.priority[roadmap.cells].min()
    rounds = np.where(relative > 1, np.rint(np.sqrt(relative)).clip(2, MAX_ROUNDS), 1)
    return Layout(roadmap, roadmap.cells, rounds)


@lru_cache(maxsize=64)
def itinerary_of(arena: Arena, agents: int) -> Itinerary:
    """Through the cells alone."""
    return priority_layout(arena).itinerary(agents)


def with_viewpoints(itinerary: Itinerary, survey: Survey, spots: Ints, flown: bool) -> Itinerary:
    """One that also sees these spots, on each trip those that need it."""
    cells, halves, rules = itinerary.cells, 2 * itinerary.trips, survey.arena.rules
    loosest_s, duties = survey.limits_s[cells].max(), {0: spots}
    for trip, served in enumerate(itinerary.served[1:], start=1):
        # A ring ends where it began. Seen early on one trip and late on the next, that would wait.
        if len(served) > _SHORT_TRIP_CELLS:
            halves[np.flatnonzero(itinerary.trips == trip)[: len(served) // 2]] -= 1
    urgent = spots[survey.spots.limits_s[spots] < loosest_s]
    for half in np.unique(halves[halves > 0]).tolist():
        if len(own := urgent[np.isin(survey.homes[urgent], cells[halves == half])]):
            duties[half] = own
    route = covering_route(survey, cells, halves, duties)
    if flown:
        course = flown_course(route, rules, survey.radius_m)
    else:
        route = strides(survey, route, duties)
        course = Course(route.points_m, np.arange(len(route.cells) + 1.0))

    homes = survey.nearest_cells(route.points_m, np.unique(cells))
    order, visits = homes.argsort(kind="stable"), np.empty_like(homes)
    visits[order] = np.arange(len(homes)) - homes[order].searchsorted(homes[order])
    nearest = KDTree(route.points_m).query(survey.anchors_m)[1]
    stop_of = nearest[:, None].repeat(visits.max() + 1, axis=1)
    stop_of[homes, visits] = np.arange(len(homes))
    return Itinerary(homes, visits, (route.trips + 1) // 2, stop_of, course, itinerary.served)
