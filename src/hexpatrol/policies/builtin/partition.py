"""A region for each agent, toured alone, and divided afresh when the team changes."""

from typing import Any

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.regions import region_tour
from hexpatrol.policies import Briefing, Claims, Policy, View
from hexpatrol.policies.peers import Peers
from hexpatrol.policies.places import Arrivals, PlacePolicy, guidance_for

_STOPS_SHOWN = 6
_STOPS_A_STEP = 4


class _Regions:
    """The lowest-numbered agent takes the first region, and so on, so none need negotiate."""

    def __init__(self, briefing: Briefing) -> None:
        self._briefing, self.peers = briefing, Peers(briefing)
        self._shares = np.zeros((briefing.rows, 2), np.int64)  # the team's size, and own region
        # The rows' tours lie end to end in one array.
        self._cells = np.zeros(0, np.int64)
        self._firsts, self._lengths, self.stops = np.zeros((3, briefing.rows), np.int64)

    def ahead(self, count: int) -> Ints:
        stops = (self.stops[:, None] + np.arange(count)) % self._lengths[:, None]
        return np.asarray(self._cells[self._firsts[:, None] + stops])

    def divide(self, view: View, anchors_m: Floats, position_m: Floats) -> None:
        members = self.peers.listen(view.shared)[1]
        ranks = members.cumsum(axis=1)[np.arange(len(members)), self._briefing.agents] - 1
        shares = np.stack([members.sum(axis=1), ranks], axis=1)
        if not (changed := (shares != self._shares).any(axis=1)).any():
            return
        distinct, which = np.unique(shares, axis=0, return_inverse=True)
        which = which.ravel()
        tours = [region_tour(self._briefing.arena, *share) for share in distinct.tolist()]
        lengths = np.array([len(tour) for tour in tours])
        self._cells = np.concatenate(tours)
        self._firsts, self._lengths = (lengths.cumsum() - lengths)[which], lengths[which]
        for row in np.flatnonzero(changed):
            self.stops[row] = np.hypot(*(anchors_m[tours[which[row]]] - position_m[row]).T).argmin()
        self._shares = shares


class _OnGraph(PlacePolicy):
    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        self._regions = _Regions(briefing)

    def listen(self, view: View) -> None:
        self._regions.divide(view, self.graph.centres_m, view.position_m)

    def choose(self, view: View, at: Arrivals) -> Ints:
        regions = self._regions
        regions.stops[at.rows] += regions.ahead(1)[at.rows, 0] == at.places
        return np.asarray(self.graph.next_hops[at.places, regions.ahead(1)[at.rows, 0]])


class Partition(Policy):
    sees = "shared"
    default_noise = "none"

    def __new__(cls, briefing: Briefing) -> Any:
        return _OnGraph(briefing) if briefing.arena.graph else super().__new__(cls)

    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        self._guidance = guidance_for(briefing)
        self._regions = _Regions(briefing)

    def act(self, view: View) -> Floats:
        guidance = self._guidance
        guidance.observe(view.position_m, view.shared)
        self._regions.divide(view, guidance.roadmap.anchors_m, guidance.estimator.position_m)
        for _ in range(_STOPS_A_STEP):
            reached = guidance.reached(self._regions.ahead(1)[:, 0])
            if not reached.any():
                break
            self._regions.stops += reached
        ahead = self._regions.ahead(_STOPS_SHOWN)
        headings = guidance.fly(ahead[:, 0], view.random()[:, 0])
        self.routes_m = guidance.roadmap.anchors_m[ahead]
        stalled = self._regions.peers.stalled(guidance.estimator)
        self.intents_m = np.where(stalled[:, None, None], np.nan, self.routes_m)
        self.intent_claims = Claims(np.where(stalled, -1, ahead[:, 0]))
        return headings
