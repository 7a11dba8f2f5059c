"""The closed list of stops that a whole team follows, with extra rounds of priority zones."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.circuits import Circuit, shortest_circuit
from hexpatrol.navigation.roadmap import HEX_COST, Roadmap, flood, roadmap_of
from hexpatrol.world.arena import Arena

MAX_ROUNDS = 4
_PLACES_TRIED = 400
_SWEEPS = 4


@dataclass(frozen=True)
class Itinerary:
    cells: Ints  # of each stop
    rounds: Ints  # which of its cell's stops each is, from 0
    times: Floats  # steps from the first stop to each, and at the end back to the first
    stop_of: Ints  # shaped (all cells, MAX_ROUNDS): the other way round, with 0 for no stop

    @property
    def lap(self) -> float:
        return float(self.times[-1])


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


class _Layout:
    def __init__(self, arena: Arena) -> None:
        self.roadmap = roadmap = roadmap_of(arena)
        # The mean score is highest when visits go as the square root of the rate of decay.
        relative = arena.priority[roadmap.cells] / arena.priority[roadmap.cells].min()
        self.rounds = np.where(relative > 1, np.rint(np.sqrt(relative)).clip(2, MAX_ROUNDS), 1)
        self.main = shortest_circuit(roadmap, roadmap.cells[self.rounds == 1])

    @cached_property
    def zones(self) -> list[_Zone]:
        return [
            _Zone(self.roadmap, self.roadmap.cells[self.rounds == rounds], int(rounds), self.main)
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


_layout = lru_cache(maxsize=4)(_Layout)


def depends_on_team(arena: Arena) -> bool:
    return bool(_layout(arena).zones)


@lru_cache(maxsize=64)
def itinerary_of(arena: Arena, agents: int) -> Itinerary:
    layout = _layout(arena)
    cells, legs = layout.main.cells, layout.main.legs.copy()
    rounds = np.zeros(len(cells), np.int64)
    trips, places = layout.places(agents)
    left = {zone: zone.rounds for zone in layout.zones}
    # From the back, so that the places still to come do not move.
    for trip in np.argsort(places, kind="stable")[::-1]:
        zone, after = trips[trip], places[trip] + 1
        left[zone] -= 1
        legs[after - 1] = zone.from_first[cells[after - 1]]
        lead_out = zone.from_last[cells[after % len(cells)]]
        legs = np.insert(legs, after, np.append(zone.legs, lead_out))
        rounds = np.insert(rounds, after, np.full(len(zone.cells), left[zone]))
        cells = np.insert(cells, after, zone.cells)
    stop_of = np.zeros((len(arena.grid), MAX_ROUNDS), np.int64)
    stop_of[cells, rounds] = np.arange(len(cells))
    steps = np.maximum(legs, HEX_COST) * (arena.rules.hex_size_m / arena.rules.step_m / HEX_COST)
    return Itinerary(cells, rounds, np.append(0, steps.cumsum()), stop_of)
