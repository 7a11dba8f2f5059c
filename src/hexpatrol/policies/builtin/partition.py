"""A region for each agent, toured alone, and divided afresh when the team changes."""

import numpy as np

from hexpatrol.arrays import Floats, Ints
from hexpatrol.navigation.guidance import Guidance
from hexpatrol.navigation.regions import region_tour
from hexpatrol.policies import Briefing, Claims, Policy, View
from hexpatrol.policies.peers import Peers

_STOPS_SHOWN = 6
_STOPS_A_STEP = 4


class Partition(Policy):
    """The lowest-numbered agent takes the first region, and so on, so none need negotiate."""

    sees = "shared"
    default_noise = "none"

    def __init__(self, briefing: Briefing) -> None:
        super().__init__(briefing)
        self._guidance = Guidance(briefing.arena, briefing.rows, briefing.stations is not None)
        self._peers = Peers(briefing)
        self._shares = np.zeros((briefing.rows, 2), np.int64)  # the team's size, and own region
        # The rows' tours lie end to end in one array.
        self._cells = np.zeros(0, np.int64)
        self._firsts, self._lengths, self._stops = np.zeros((3, briefing.rows), np.int64)

    def act(self, view: View) -> Floats:
        guidance = self._guidance
        guidance.observe(view.position_m, view.shared)
        members = self._peers.listen(view.shared)[1]
        ranks = members.cumsum(axis=1)[np.arange(len(members)), self.briefing.agents] - 1
        shares = np.stack([members.sum(axis=1), ranks], axis=1)
        if (shares != self._shares).any():
            self._redivide(shares)
        for _ in range(_STOPS_A_STEP):
            reached = guidance.reached(self._ahead(1)[:, 0])
            if not reached.any():
                break
            self._stops += reached
        ahead = self._ahead(_STOPS_SHOWN)
        headings = guidance.fly(ahead[:, 0], view.random()[:, 0])
        self.routes_m = guidance.roadmap.anchors_m[ahead]
        stalled = self._peers.stalled(guidance.estimator)
        self.intents_m = np.where(stalled[:, None, None], np.nan, self.routes_m)
        self.intent_claims = Claims(np.where(stalled, -1, ahead[:, 0]))
        return headings

    def _ahead(self, count: int) -> Ints:
        stops = (self._stops[:, None] + np.arange(count)) % self._lengths[:, None]
        return np.asarray(self._cells[self._firsts[:, None] + stops])

    def _redivide(self, shares: Ints) -> None:
        distinct, which = np.unique(shares, axis=0, return_inverse=True)
        which = which.ravel()
        tours = [region_tour(self.briefing.arena, *share) for share in distinct.tolist()]
        lengths = np.array([len(tour) for tour in tours])
        self._cells = np.concatenate(tours)
        self._firsts, self._lengths = (lengths.cumsum() - lengths)[which], lengths[which]
        anchors_m, position_m = (
            self._guidance.roadmap.anchors_m,
            self._guidance.estimator.position_m,
        )
        for row in np.flatnonzero((shares != self._shares).any(axis=1)):
            self._stops[row] = np.hypot(
                *(anchors_m[tours[which[row]]] - position_m[row]).T
            ).argmin()
        self._shares = shares
